"""Which links, and which genes, differ between conditions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging

from .._anndata import Names, StoredNetwork, check_writable, read_splits, with_shared_docs
from .._anndata.inputs.design import MAX_BINS, Contrasts, Request, each_comparable
from .._anndata.inputs.replicates import scope
from .._anndata.results.comparing import Comparer
from .._anndata.results.differences import as_entry, write_differences
from .._anndata.results.network_reading import read_whole
from .._anndata.results.rereading import reread
from .._inference.differences.balancing import MAX_UNITS
from .._inference.differences.tables import Differences
from .._inference.edge_table import MAX_COMPLETE_TESTS, stored_qvalue
from .._runtime import n_threads, require_memory, with_progress

MAX_GENES = 5000
# Per entry of a genes-by-genes matrix: for a group in hand, and for each of its replicates.
_BYTES_PER_GROUP, _BYTES_PER_UNIT = 150, 14
# More pairs than this add nothing to a volcano plot.
_LEADING_PAIRS = 5000


def _check_size(n_genes: int, request: Request) -> None:
    advice = "Choose fewer with genes=."
    if n_genes < 2:
        raise ValueError("A comparison needs at least two genes of one network.")
    if n_genes > MAX_GENES:
        raise ValueError(f"Up to {MAX_GENES:,} genes can be compared, not {n_genes:,}. {advice}")
    n_groups = MAX_BINS if request.along else 2 * min(len(request.pairs), n_threads())
    per_group = _BYTES_PER_GROUP + _BYTES_PER_UNIT * min(len(request.replicate_labels), MAX_UNITS)
    require_memory(n_groups * per_group * n_genes**2, f"Comparing {n_genes:,} genes", advice)


def _networks(split: StoredNetwork, pathway: str | None) -> list[StoredNetwork]:
    """Return a split's network, or that of one pathway, or those of all."""
    names = [pathway]
    if pathway is None and "pathways" in split.record:
        names = list(split.record["pathways"]["name"])
    elif pathway is None:
        return [split]
    return [read_splits(split.adata, split.key, pathway=x, split=split.split)[0] for x in names]


def _to_store(
    comparer: Comparer, genes: np.ndarray, max_qvalue: float, n_leading: int
) -> Differences:
    """Keep the tests up to a q-value, the next few for plots, and all of the added genes."""
    record = comparer.network.record
    added = np.flatnonzero(np.isin(record["genes"], record["params"].get("add_genes", [])))

    def wanted(edges: pd.DataFrame) -> pd.Series:
        rank = (
            edges["pvalue"][edges["pvalue"] < 0.05]
            .groupby([edges["group1"], edges["group2"]])
            .rank()
        )
        leading = rank.reindex(edges.index) <= n_leading
        of_added = edges["source"].isin(added) | edges["target"].isin(added)
        return (edges["qvalue"] <= max_qvalue) | leading | of_added

    found = comparer.test(genes, wanted)
    edges = found.edges[wanted(found.edges)]
    return replace(
        found, edges=edges.assign(qvalue=edges["qvalue"].where(lambda q: q <= max_qvalue))
    )


@with_shared_docs
def compare_networks(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    replicate: str | None = None,
    groups: Any = None,
    reference: Any = None,
    contrasts: Contrasts = None,
    along: str | None = None,
    genes: Names = None,
    copy: bool = False,
) -> AnnData | None:
    """Test which links, and which genes, differ between conditions.

    Every pair of genes is tested for a change in its partial correlation, whether or not it is an
    edge; after :func:`coexpression`, for a change in its correlation. After a fit with
    ``split_by``, the conditions are compared within each split. Single pairs need many cells, so
    try :func:`compare_gene_sets` first.

    A gene that is measured more precisely in one condition (deeper, induced, or with less
    dropout) is first brought down to its precision in the other, so that is no difference. Nor
    are other shares of cell states. See :doc:`/comparing` and :doc:`/methods/differences`.

    The network may come from any estimator. Its data are read again, and must not have changed.
    Where there are counts, their count-copula scores are tested, whatever the network's transform,
    and also for a network of imputed values.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`pathway_networks`. By default all, each with its own q-values.
    replicate
        The ``obs`` column of donors or samples, which then are the unit of the tests. A label that
        occurs in both conditions is paired. Each condition needs at least 3. Without it, cells are
        the unit, and the result holds for these cells only.
    groups
        The conditions to compare, each with each. By default all.
    reference
        Compare each condition with this one only.
    contrasts
        The pairs of conditions to compare, such as ``[("ctrl", "stim")]``.
    along
        A numeric ``obs`` column, such as pseudotime, dose or age: test for a linear trend along it.
        The fit's conditions, if it has several, are then adjusted for.
    genes
        Compare the network of these genes only. At most 5,000 genes can be compared.
    copy
        Return a copy with the results, and leave ``adata`` as it is.

    Returns
    -------
    Writes ``uns[key]["differences"]``, which :func:`~scjgn.get.differences`,
    :func:`~scjgn.get.rewiring` and :func:`~scjgn.get.comparisons` read. A second run replaces it,
    and a new fit removes it.

    Examples
    --------
    >>> adata = scjgn.datasets.simulate(200, n_donors=6)
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scjgn.tl.compare_networks(adata, replicate="donor")
    >>> scjgn.get.differences(adata).head()
    """
    where = {"gene_symbols": gene_symbols, "pathway": pathway, "split": split}
    chosen = read_splits(adata, key, all_pathways=True, **where)
    whole = read_whole(adata, chosen[0].key, gene_symbols)
    check_writable(adata, whole.key, copy=copy, replace=False)
    splits = [each for each in whole.splits if split is None or each.split == chosen[0].split]
    labels = np.asarray(pd.unique(whole.groups))
    choices = {"reference": reference, "contrasts": contrasts, "along": along}
    request = Request.read(adata, labels, groups=groups, replicate=replicate, **choices)
    if contrasts is None:  # the conditions keep the order of the fit
        place = {label: k for k, label in enumerate(labels)}
        pairs = sorted(sorted(place[label] for label in pair) for pair in request.pairs)
        request = replace(request, pairs=[tuple(labels[pair]) for pair in pairs])
    wanted = whole.fitted_index if genes is None else whole.fitted_index[whole.find_genes(genes)]
    networks = [_networks(each, pathway) for each in splits]
    gene_sets = [[np.intersect1d(wanted, x.fitted_index) for x in part] for part in networks]
    _check_size(max(map(len, gene_sets[0])), request)
    reading, residuals = reread(whole)

    def compare(i: int) -> dict[str, Any]:
        comparer = Comparer(splits[i], request, reading, residuals)
        n_comparisons = len(comparer.design.contrasts)
        n_tests = n_comparisons * sum(len(x) * (len(x) - 1) // 2 for x in gene_sets[i])
        max_qvalue = stored_qvalue(n_tests)
        n_leading = min(_LEADING_PAIRS, MAX_COMPLETE_TESTS // (n_comparisons * len(networks[i])))
        found = [
            _to_store(comparer, own, max_qvalue, n_leading)
            for own in with_progress(gene_sets[i], "Networks", len(networks[i]))
        ]
        facts: dict[str, Any] = {"replicate": replicate, "max_qvalue": max_qvalue}
        facts |= {"matrix": str(reading.slot), "chosen_genes": None if genes is None else wanted}
        if along is not None:
            facts |= {
                "along": along,
                "ends": comparer.design.labels[0],
                "groups": request.conditions,
            }
        return as_entry(splits[i], networks[i], found, facts)

    entries = each_comparable([each.split for each in splits], compare)
    if replicate is None:
        logging.warning(scope(None))
    first = [each.split for each in whole.splits].index(splits[0].split)
    return write_differences(whole, {first + i: x for i, x in entries.items()}, copy=copy)
