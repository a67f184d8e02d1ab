"""What differs between conditions, as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import StoredNetwork, over_splits, read_splits, with_shared_docs
from .._anndata.inputs.design import Request
from .._anndata.inputs.replicates import scope
from .._anndata.labels import as_list
from .._anndata.results.comparing import Comparer
from .._anndata.results.differences import (
    among,
    compared,
    read_comparisons,
    read_differences,
    read_entry,
    read_rewiring,
    with_labels,
)
from .._anndata.results.network_reading import read_whole
from .._anndata.results.rereading import reread
from ._comparisons import explained

MEASURES = {"pcor": "partial correlation", "corr": "correlation"}
_ENDS = ["source", "target"]


def _labelled(network: StoredNetwork, table: pd.DataFrame, *gene_columns: str) -> pd.DataFrame:
    table = table.sort_values(["group1", "group2", "qvalue", "pvalue"], ignore_index=True)
    table = table.assign(**{name: network.names[table[name]] for name in gene_columns})
    return with_labels(network, table)


def _is_among(table: pd.DataFrame, pairs: np.ndarray) -> pd.Series:
    either_way = pd.MultiIndex.from_arrays(np.hstack([pairs.T, pairs.T[::-1]]))
    return pd.Series(pd.MultiIndex.from_frame(table[_ENDS]).isin(either_way), table.index)


def _tested_again(network: StoredNetwork, pairs: np.ndarray, groups: Any) -> pd.DataFrame:
    """Repeat the comparison, for pairs whose tests were too many to store."""
    entry, whole = read_entry(network), read_whole(network.adata, network.key, None)
    split = next(each for each in whole.splits if each.split == network.split)
    sides = with_labels(network, entry["comparisons"])[["group1", "group2"]].to_numpy()
    choices = {name: entry.get(name) for name in ("along", "groups", "replicate")}
    contrasts = None if "along" in entry else list(sides)
    request = Request.read(network.adata, pd.unique(whole.groups), contrasts=contrasts, **choices)
    genes = np.intersect1d(network.fitted_index, entry.get("chosen_genes", network.fitted_index))
    comparer = Comparer(split, request, *reread(whole))
    edges = comparer.test(genes, lambda edges: _is_among(edges, network.fitted_index[pairs])).edges
    return among(network, network.pairs(edges, 1, 1), groups).assign(qvalue=np.nan)


def _looked_up(network: StoredNetwork, pairs: Any, groups: Any) -> pd.DataFrame:
    named = [as_list(pair) for pair in as_list(pairs)]
    named = [as_list(pairs)] if [len(pair) for pair in named] == [1, 1] else named
    if not named or any(len(pair) != 2 or pair[0] == pair[1] for pair in named):
        raise ValueError(f"pairs= takes pairs of two genes, such as [('A', 'B')], not {pairs!r}.")
    found = np.unique(np.sort([[network.find_genes(x)[0] for x in pair] for pair in named]), axis=0)
    table = read_differences(network, None, groups)
    table = table[_is_among(table, found)]
    n_expected = len(found) * len(read_comparisons(network, groups))
    if len(table) < n_expected and read_entry(network)["max_qvalue"] < 1:
        table = pd.concat([table, _tested_again(network, found, groups)])
    return table.drop_duplicates(["group1", "group2", *_ENDS])


@with_shared_docs
def differences(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    groups: Any = None,
    fdr: float = 0.05,
    pairs: Sequence[tuple[str, str]] | tuple[str, str] | None = None,
) -> pd.DataFrame:
    """Return the links that differ between conditions, after :func:`~scjgn.tl.compare_networks`.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    groups
        One condition, for its comparisons with all others, or several, for those among them.
    fdr
        The largest q-value to report. Up to 0.25 is always stored; for small networks, up to 1.
    pairs
        One pair of genes, or a list of them, to look up whatever their q-values. If a test was not
        stored, the cells are read again, and its ``qvalue``, which is above 0.25, is missing. A
        pair has no row where one of its genes is not measured.

    Returns
    -------
    One row per pair of genes and pair of conditions, the surest first within each comparison:
    ``group1``, ``group2``, ``source``, ``target``, ``pcor1``, ``pcor2``, ``pvalue``, ``qvalue``.
    The partial correlations are those that were tested: each gene is brought to the same precision
    of measurement in both conditions, so they can be weaker than in :func:`edges`. For
    co-expression, ``corr1`` and ``corr2`` hold the correlations of true levels. For a trend, the
    groups are the lowest and the highest value of ``along``. ``attrs["scope"]`` says for which
    cells or donors the result holds, and ``attrs["detectable"]`` what change could be seen.

    Examples
    --------
    >>> adata = scjgn.datasets.simulate(1000)
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scjgn.tl.compare_networks(adata)
    >>> scjgn.get.differences(adata).head()
    """
    found = read_splits(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    networks = compared(found, groups)

    def table_of(network: StoredNetwork) -> pd.DataFrame:
        if pairs is None:
            return _labelled(network, read_differences(network, fdr, groups), *_ENDS)
        return _labelled(network, _looked_up(network, pairs, groups), *_ENDS)

    table, holds = over_splits(networks, table_of), scope(read_entry(networks[0]).get("replicate"))
    limits = pd.concat([read_comparisons(network, groups)["detectable"] for network in networks])
    return explained(table, holds, MEASURES[networks[0].effect], limits)


@with_shared_docs
def rewiring(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    groups: Any = None,
) -> pd.DataFrame:
    """Return each gene's test of whether any of its links differ between conditions.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    groups
        One condition, for its comparisons with all others, or several, for those among them.

    Returns
    -------
    One row per gene and pair of conditions, the surest first within each comparison: ``group1``,
    ``group2``, ``gene``, ``rewiring``, ``pvalue``, ``qvalue``. ``rewiring`` is the root of the
    summed squared changes in the gene's partial correlations, each weighted by the chance that it
    is real. A gene that is not measured in both conditions has no row.

    Examples
    --------
    >>> adata = scjgn.datasets.simulate(1000)
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scjgn.tl.compare_networks(adata)
    >>> scjgn.get.rewiring(adata).query("qvalue <= 0.05")
    """
    found = read_splits(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    networks = compared(found, groups)
    table = over_splits(networks, lambda x: _labelled(x, read_rewiring(x, groups), "gene"))
    table.attrs = {"scope": scope(read_entry(networks[0]).get("replicate"))}
    return table
