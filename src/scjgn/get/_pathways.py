"""An overview of the networks of gene sets."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import StoredNetwork, over_splits, read_splits
from .._anndata.results.differences import has_differences, read_differences
from .._anndata.results.network_reading import choose_key, find_pathway


def _count_pairs(table: pd.DataFrame, n_pathways: int) -> np.ndarray:
    distinct = table.drop_duplicates(["pathway", "source", "target"])
    return np.bincount(distinct["pathway"], minlength=n_pathways)


def _table(network: StoredNetwork, pathway: str | None, fdr: float) -> pd.DataFrame:
    fits, members, edges = network.record["pathways"], network.record["members"], network.edges(fdr)
    names, remaining = fits["name"].tolist(), members["gene"].isin(network.fitted_index)
    table = {
        "pathway": names,
        "n_genes": np.bincount(members["pathway"][remaining], minlength=len(names)),
        "n_edges": _count_pairs(edges, len(names)),
    }
    for k, label in enumerate(network.groups):
        table[f"n_edges_{label}"] = _count_pairs(edges[edges["group"] == k], len(names))
    if has_differences(network):
        compared = np.isin(
            range(len(names)), network.record["differences"]["comparisons"]["pathway"]
        )
        changed = _count_pairs(read_differences(network, fdr), len(names))
        table["n_changed"] = pd.Series(changed, dtype="Int64").where(compared)
    rows = slice(None) if pathway is None else [find_pathway(names, pathway, repr(network.key))]
    return pd.DataFrame(table).join(fits.drop(columns="name")).iloc[rows].reset_index(drop=True)


def pathways(
    adata: AnnData,
    key: str | None = None,
    *,
    split: Any = None,
    pathway: str | None = None,
    fdr: float = 0.05,
) -> pd.DataFrame:
    """Return a row for each network of :func:`~scjgn.tl.pathway_networks`.

    Parameters
    ----------
    adata
        An object that holds pathway networks.
    key
        Their ``key_added``. It may be left out if there is only one.
    split
        For a fit with ``split_by``: one of its labels. By default all.
    pathway
        One gene set. By default all.
    fdr
        The largest q-value of an edge, and of a difference.

    Returns
    -------
    In the order of the sets: ``pathway``; ``n_genes``; ``n_edges``, the pairs linked in any
    condition; ``n_edges_{condition}``; after :func:`~scjgn.tl.compare_networks`, ``n_changed``;
    a lasso's selected ``lambda1`` and ``lambda2``; and ``converged``.

    Examples
    --------
    >>> adata = scjgn.datasets.simulate()
    >>> sets = {"first": adata.var_names[:20], "second": adata.var_names[20:40]}
    >>> scjgn.tl.pathway_networks(adata, "condition", sets)
    >>> scjgn.get.pathways(adata)
    """
    networks = read_splits(
        adata, choose_key(adata, key, by_pathway=True), split=split, all_pathways=True
    )
    return over_splits(networks, lambda network: _table(network, pathway, fdr))
