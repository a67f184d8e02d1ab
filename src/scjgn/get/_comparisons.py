"""A row for each comparison: its unit, whether anything differs, and what could have been seen."""

from typing import Any

import pandas as pd
from anndata import AnnData
from scanpy import logging

from .._anndata import read_splits
from .._anndata.inputs.replicates import scope
from .._anndata.records import find_records
from .._anndata.results.differences import (
    compared,
    read_comparisons,
    read_differences,
    read_entry,
    with_labels,
)
from .._anndata.results.set_differences import KIND, read_sets
from .._anndata.results.stored_network import StoredNetwork, over_splits
from .._inference.fdr import benjamini_hochberg
from .._runtime import check_share, listing

_COLUMNS = (
    "split pathway group1 group2 unit holds_for n_cells n_replicates n_tests n_different pvalue "
    "qvalue detectable overdispersion"
)


def limit_of_detection(measure: str, detectable: pd.Series) -> str:
    """Say what size of change could have been seen; format 1 did not store it."""
    if detectable.isna().all():
        return ""
    return f"A change of about {detectable.median():.2g} in {measure} could have been seen."


def explained(table: pd.DataFrame, holds: str, measure: str, detectable: pd.Series) -> pd.DataFrame:
    """Attach to a table of differences what a reader must know, and log why it may be empty."""
    table.attrs = {"scope": holds, "detectable": limit_of_detection(measure, detectable)}
    if table.empty:
        logging.warning(f"No difference was found. {table.attrs['detectable']}")
    return table


def _only_key(adata: AnnData) -> str:
    keys = [*find_records(adata, KIND)]
    for key, record in find_records(adata, "network").items():
        if any("differences" in part for part in [record, *record.get("by_split", {}).values()]):
            keys.append(key)
    if not keys:
        raise KeyError(
            "The object holds no comparison. Run scjgn.tl.compare_networks first, or "
            "scjgn.tl.compare_gene_sets."
        )
    if len(keys) > 1:
        raise ValueError(f"The object holds several comparisons. Pass key=: {listing(keys)}.")
    return keys[0]


def _of_network(network: StoredNetwork, fdr: float, groups: Any) -> pd.DataFrame:
    table = read_comparisons(network, groups)
    keys = list(table.columns.intersection(["pathway", "group1", "group2"]))
    counts = read_differences(network, fdr).value_counts(keys).rename("n_different")
    table = table.join(counts, on=keys).fillna({"n_different": 0}).astype({"n_different": int})
    if "pathway" in table:
        table["pathway"] = network.record["pathways"]["name"].to_numpy()[table["pathway"]]
    return with_labels(network, table)


def comparisons(
    adata: AnnData,
    key: str | None = None,
    *,
    fdr: float = 0.05,
    groups: Any = None,
    split: Any = None,
    pathway: str | None = None,
) -> pd.DataFrame:
    """Return a row for each comparison of gene sets, or of networks.

    Parameters
    ----------
    adata
        An object that holds the result.
    key
        The ``key_added`` of :func:`~scjgn.tl.compare_gene_sets`, or of a network that
        :func:`~scjgn.tl.compare_networks` compared. It may be left out if there is only one.
    fdr
        The largest q-value of a set or pair that counts as different.
    groups
        One condition, for its comparisons with all others, or several, for those among them.
    split
        For a run with ``split_by``: one of its labels. By default all.
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`. By default all.

    Returns
    -------
    ``group1``, ``group2``
        The conditions, or the ends of a trend.
    ``unit``, ``holds_for``
        ``"cells"`` and ``"these cells only"``, or the column of replicates and what that allows.
    ``n_cells``, ``n_replicates``
        How many took part; the second only with ``replicate``.
    ``n_tests``, ``n_different``
        The sets or pairs that were tested, and that differ.
    ``pvalue``, ``qvalue``
        Of whether the two differ at all, with q-values over the rows.
    ``detectable``
        The change that would be reported four times in five, in a typical set or edge.
    ``overdispersion``
        How many times more the null statistics varied than independent cells explain, as when
        cells are repeated or most pairs differ. The tests allow for it.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.compare_gene_sets(adata, "cell_type")
    >>> scjgn.get.comparisons(adata)
    """
    check_share("fdr", fdr)
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData object, not a {type(adata).__name__}.")
    key = _only_key(adata) if key is None else key
    if key in find_records(adata, KIND):
        stored = read_sets(adata, key)
        table, tests = stored.comparisons(groups, split), stored.record["tests"]
        counts = tests["comparison"][tests["qvalue"] <= fdr].value_counts()
        table = table.assign(n_different=counts.reindex(table.index, fill_value=0))
        replicate = stored.record["params"].get("replicate")
    else:
        networks = read_splits(adata, key, split=split, pathway=pathway, all_pathways=True)
        networks = compared(networks, groups)
        table = over_splits(networks, lambda network: _of_network(network, fdr, groups))
        replicate = read_entry(networks[0]).get("replicate")
    table = table.reset_index(drop=True).assign(
        unit="cells" if replicate is None else replicate,
        holds_for="these cells only" if replicate is None else "other replicates like these",
        qvalue=benjamini_hochberg(table["pvalue"].to_numpy(float)),
    )
    table = table.filter([x for x in _COLUMNS.split() if replicate or x != "n_replicates"])
    table.attrs = {"scope": scope(replicate)}
    return table
