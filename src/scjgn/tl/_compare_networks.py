"""Which links, and which genes, differ between conditions."""

from itertools import combinations
from typing import Any

import numpy as np
from anndata import AnnData

from .._anndata import Names, StoredNetwork, check_writable, with_shared_docs
from .._anndata.inputs.old_replicates import (
    choose_replicated,
    read_replicates,
    warn_of_ignored_replicates,
)
from .._anndata.results.differences import write_differences
from .._anndata.results.network_reading import read_networks, read_whole
from .._anndata.results.rereading import reread
from .._counts.reliability import count_reliability, detection_reliability
from .._counts.within_replicates import within_replicates
from .._inference.differences import find_differences
from .._inference.edge_table import stored_qvalue
from .._runtime import listing, n_threads, require_memory, with_progress

MAX_GENES = 5000
# Per entry of a genes-by-genes matrix: for a comparison in hand, and per condition or replicate.
_WORKING_BYTES, _BYTES_PER_MATRIX = 250, 24
_MOST_UNITS = 72


def _group_pairs(network: StoredNetwork, groups: Any, reference: Any) -> list[tuple[int, int]]:
    chosen = set(network.some_groups(groups))
    fixed = set() if reference is None else {network.one_group(reference)}
    pairs = [pair for pair in combinations(sorted(chosen | fixed), 2) if fixed <= set(pair)]
    if not pairs:
        raise ValueError(
            f"A comparison needs two conditions, not only {listing(network.groups[[*chosen]])}. "
            "Fit the network with groupby=, and choose at least two with groups=."
        )
    return pairs


def _check_size(n_genes: int, n_groups: int, n_units: int, n_pairs: int) -> None:
    advice = "Choose fewer with genes=."
    if n_genes > MAX_GENES:
        raise ValueError(f"Up to {MAX_GENES:,} genes can be compared, not {n_genes:,}. {advice}")
    in_hand = min(n_pairs, n_threads()) * (_WORKING_BYTES + _BYTES_PER_MATRIX * n_units)
    n_bytes = (in_hand + _BYTES_PER_MATRIX * n_groups) * n_genes**2
    require_memory(n_bytes, f"Comparing {n_genes:,} genes", advice)


@with_shared_docs
def compare_networks(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    pathway: str | None = None,
    replicate: str | None = None,
    groups: Any = None,
    reference: Any = None,
    genes: Names = None,
    copy: bool = False,
) -> AnnData | None:
    """Test which links, and which genes, differ between conditions.

    Every pair of genes is tested for a change in its partial correlation, whether or not it is an
    edge. A gene that is measured more precisely in one condition (deeper, induced, or with less
    dropout) is first brought down to its precision in the other, so that is no difference. See
    :doc:`/comparing` and :doc:`/methods/differences`.

    The network may come from any estimator. Its data are read again, and must not have changed.
    Where there are counts, their count-copula scores are tested, whatever the network's transform,
    and also for a network of imputed values.

    Parameters
    ----------
    {stored}
    replicate
        The ``obs`` column of donors or samples, which then are the unit of the tests. A label that
        occurs in both conditions is paired. Each condition needs at least 3. Without it, cells are
        the unit, and the result holds only for the samples at hand.
    groups
        The conditions to compare, each with each. By default all.
    reference
        Compare each condition with this one only.
    genes
        Compare the network of these genes only. At most 5,000 genes can be compared.
    copy
        Return a copy with the results, and leave ``adata`` as it is.

    Returns
    -------
    Writes ``uns[key]["differences"]``, which :func:`~scjgn.get.differences` and
    :func:`~scjgn.get.rewiring` read. A second run replaces it, and a new fit removes it. Of
    pathway networks, all are compared unless ``pathway`` names one, each with its own q-values.

    Examples
    --------
    >>> adata = scjgn.datasets.simulate(200, n_donors=6)
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scjgn.tl.compare_networks(adata, replicate="donor")
    >>> scjgn.get.differences(adata).head()
    """
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData object, not a {type(adata).__name__}.")
    networks = read_networks(adata, key, gene_symbols=gene_symbols, pathway=pathway)
    whole = read_whole(adata, networks[0].key, gene_symbols)
    check_writable(adata, whole.key, copy=copy)
    pairs = _group_pairs(whole, groups, reference)
    wanted = np.arange(len(whole.names)) if genes is None else whole.find_genes(genes)
    gene_sets = [np.intersect1d(whole.positions[wanted], each.positions) for each in networks]
    largest = max(map(len, gene_sets))
    if largest < 2:
        raise ValueError("A comparison needs at least two genes of one network.")
    unit = None if replicate is None else read_replicates(adata, replicate)
    n_units = 1 if unit is None else min(unit.max() + 1, _MOST_UNITS)
    _check_size(largest, len(whole.groups), n_units, len(pairs))

    reading, residuals = reread(whole)
    if unit is None:
        warn_of_ignored_replicates(adata, len(whole.groups))
    else:
        pairs, unit = choose_replicated(residuals.cells, unit, pairs, whole.groups)
        residuals = within_replicates(
            residuals.scores, unit, skips_dropouts=reading.transform == "copula"
        )
    if reading.transform == "copula":
        reliability = count_reliability(residuals.measurement)
    else:
        reliability = detection_reliability(reading.expression.cells)

    max_qvalue = stored_qvalue(len(pairs) * sum(len(x) * (len(x) - 1) // 2 for x in gene_sets))
    columns = [np.flatnonzero(np.isin(reading.genes, positions)) for positions in gene_sets]
    found = [
        find_differences(residuals, reliability, own, pairs, unit, max_qvalue=max_qvalue)
        for own in with_progress(columns, "Networks", len(columns))
    ]
    facts = {"replicate": replicate, "max_qvalue": max_qvalue, "matrix": str(reading.slot)}
    places = whole.fitted_index[np.isin(whole.positions, reading.genes)]
    return write_differences(networks, found, places, facts, copy=copy)
