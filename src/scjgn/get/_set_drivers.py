"""The genes and pairs behind a set's change."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.columns import column
from .._anndata.inputs.design import Request
from .._anndata.inputs.reading import Reading, read_expression
from .._anndata.inputs.set_levels import fit_levels, read_log_base
from .._anndata.names import gene_names
from .._anndata.results.rereading import ways_to_read
from .._anndata.results.set_differences import StoredSets, read_sets
from .._counts.relative_levels import Counts
from .._inference.set_differences import find_drivers, measure_sets
from .._runtime import check_choice, listing, single_threaded_blas


def _positions(adata: AnnData, stored: StoredSets) -> np.ndarray:
    """Return where the genes that were read are now; a repeated name keeps its order."""

    def numbered(names: Any) -> pd.MultiIndex:
        series = pd.Series(np.asarray(names, dtype=object))
        return pd.MultiIndex.from_arrays([series, series.groupby(series).cumcount()])

    return numbered(adata.var_names).get_indexer(numbered(stored.record["genes"]))


def _drivers(
    adata: AnnData, stored: StoredSets, reading: Reading, row: pd.Series, gene_set: int, pairs: bool
) -> tuple[pd.DataFrame, float]:
    """Repeat the comparison; return the drivers, and the change that all genes add up to."""
    params, split = stored.record["params"], row.get("split")
    peers, along = stored.comparisons(split=split), params.get("along")
    own = np.flatnonzero(reading.splits == split) if "split" in row else reading.groups_by_split[0]
    contrasts = None if along else list(zip(peers["group1"], peers["group2"], strict=True))
    request = Request.read(
        adata, reading.groups, contrasts=contrasts, along=along, replicate=params.get("replicate")
    )
    states = None
    if (name := f"{stored.key}_state") in stored.record["slots"].get("obs", ()):
        states = pd.Categorical(column(adata.obs, name, "obs"))
    cells = reading.expression.cells.of_groups(own)
    design = request.design(cells, reading.groups[own], params.get("covariates"), states)

    tests, columns = (
        stored.record["tests"],
        np.searchsorted(reading.genes, _positions(adata, stored)),
    )
    tested = np.unique(tests["gene_set"][tests["comparison"].isin(peers.index)])
    fit = partial(fit_levels, design)
    counts = Counts(design.cells, reading.expression.size_factors, read_log_base(adata, reading))
    sets = measure_sets(fit(counts), [columns[stored.members[i]] for i in tested], fit)
    sets = replace(sets, members=[sets.members[np.searchsorted(tested, gene_set)]])
    find = partial(find_drivers, sets, design.contrasts[peers.index.get_loc(row.name)])
    table = find(row["overdispersion"], pairs=False)
    return find(row["overdispersion"], pairs=True) if pairs else table, table["contribution"].sum()


@single_threaded_blas()
def set_drivers(
    adata: AnnData,
    gene_set: str,
    key: str | None = None,
    *,
    level: Literal["genes", "pairs"] = "genes",
    groups: Any = None,
    split: Any = None,
) -> pd.DataFrame:
    """Return the genes, or the pairs, behind one set's change.

    The cells are read again, and must be those that :func:`~scjgn.tl.compare_gene_sets` read.

    Parameters
    ----------
    adata
        An object that holds the result.
    gene_set
        The set's name.
    key
        The result's ``key_added``. It may be left out if there is only one.
    level
        ``"genes"``, or ``"pairs"`` among the set's 60 best measured genes.
    groups, split
        The comparison: two conditions (or the one that was compared with a reference), and a label
        of ``split_by``. Where several remain, the one in which the set differs most surely.

    Returns
    -------
    One row per gene or pair, with those that add most to the set's change first.

    ``gene``, or ``source`` and ``target``; ``group1``, ``group2``
        And ``split``, for a run with ``split_by``.
    ``covariation1``, ``covariation2``
        A gene's mean covariance with the set's other genes, or a pair's covariance.
    ``contribution``
        Its part of the set's change. Those of the genes add up to it.
    ``pvalue``, ``qvalue``
        Of its own change, with the unit of the set's test. The q-values are within this table.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> sets = {"MHC": [name for name in adata.var_names if name.startswith("HLA-")]}
    >>> scjgn.tl.compare_gene_sets(adata, "cell_type", sets)
    >>> scjgn.get.set_drivers(adata, "MHC").head()
    """
    check_choice("level", level, ("genes", "pairs"))
    stored = read_sets(adata, key)
    position, comparisons = stored.find_set(gene_set), stored.comparisons(groups, split)
    tests = stored.record["tests"]
    tests = tests[(tests["gene_set"] == position) & tests["comparison"].isin(comparisons.index)]
    if tests.empty:
        raise KeyError(f"{gene_set!r} was not tested in such a comparison.")
    test = tests.loc[tests["pvalue"].idxmin()]
    row, positions = comparisons.loc[int(test["comparison"])], _positions(adata, stored)

    cause = "values, labels or covariates have changed, or the cells' total counts."
    params = stored.record["params"]
    arguments = {name: params.get(name) for name in ("groupby", "split_by", "covariates")}
    arguments |= {"groups": params.get("groupby") and stored.record["groups"], "keep_rare": True}
    arguments |= {"mask_var": np.isin(np.arange(adata.n_vars), positions), "for_network": False}
    if len(gone := np.asarray(stored.record["genes"])[positions < 0]):
        cause = f"the genes {listing(gone)} were removed."
    for where in [] if len(gone) else ways_to_read(adata, stored.key):
        try:
            reading = read_expression(adata, **arguments, **where)
            table, change = _drivers(adata, stored, reading, row, position, level == "pairs")
        except (KeyError, ValueError, IndexError):
            continue
        if abs(test["covariation2"] - test["covariation1"] - change) <= 0.01 * test["error"]:
            break
    else:
        raise ValueError(
            f"{stored.key!r} is a comparison of other data than the object now holds: {cause} "
            "Run scjgn.tl.compare_gene_sets again, or use the object as it was."
        )
    symbols = params.get("gene_symbols")
    names = gene_names(adata, symbols if symbols in adata.var.columns else None)[reading.genes]
    ends = list(table.columns.intersection(["gene", "source", "target"]))
    table = table.assign(**{end: names[table[end]] for end in ends})
    for i, (name, label) in enumerate(row.filter(["split", "group1", "group2"]).items()):
        table.insert(len(ends) + i, str(name), label)
    table = table.sort_values("contribution", ascending=bool(change < 0), ignore_index=True)
    table.attrs = {"scope": stored.scope}
    return table
