"""Edges as a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import Names, StoredNetwork, over_splits, read_splits, with_shared_docs


def _table(network: StoredNetwork, group: Any, fdr: float, around: Names) -> pd.DataFrame:
    genes = None if around is None else network.find_genes(around)
    added = network.record.get("added", []) if network.effect == "pcor" else []
    if genes is not None and np.isin(network.fitted_index[genes], added).all():
        # All tests of added genes are stored.
        network = replace(network, record={**network.record, "max_qvalue": 1})
    table = network.edges(fdr, group)
    if genes is not None:
        table = table[table[["source", "target"]].isin(genes).any(axis=1)]
    leading = [table[name] for name in ("pvalue", "qvalue", "group", "pathway") if name in table]
    table = table.iloc[np.lexsort((-table[network.effect].abs(), *leading))].reset_index(drop=True)
    if "pathway" in table:
        names = network.record["pathways"]["name"].tolist()
        table["pathway"] = pd.Categorical.from_codes(table["pathway"], names)
    return table.assign(
        group=pd.Categorical.from_codes(table["group"], network.groups),
        source=network.names[table["source"]],
        target=network.names[table["target"]],
    )


@with_shared_docs
def edges(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float = 0.05,
    around: Names = None,
) -> pd.DataFrame:
    """Return the pairs of genes that are linked, directly or within a programme.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`. By default all.
    group
        One condition. By default all.
    fdr
        The largest q-value to report. Up to 0.25 is always stored; for small networks, up to 1.
    around
        Keep only the edges of this gene, or of these.

    Returns
    -------
    One row per edge and condition, the surest first within each condition. Edges have no direction.

    ``group``, ``source``, ``target``
        Preceded by ``split`` for a fit with ``split_by``, and followed by ``pathway`` for all
        pathways together.
    ``pcor``
        The partial correlation that was tested. Co-expression has ``corr`` and ``se`` instead.
    ``pvalue``, ``qvalue``
        The test in this condition's own cells, and the false discovery rate down to this edge.
    ``probability``
        Of a link. It ranks all pairs.
    ``kind``
        ``"direct"``, or ``"program"`` where the genes share a driver that the data cannot resolve.
    ``n_cells``
        The cells in which both genes are detected.
    ``in_prior``
        For a fit with ``prior``: whether the pair is in that list.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> scjgn.get.edges(adata, fdr=0.01).head()
    """
    networks = read_splits(
        adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split, all_pathways=True
    )
    return over_splits(networks, lambda network: _table(network, group, fdr, around))
