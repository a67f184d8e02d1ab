"""The partners of regulators, in the form that decoupler takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.labels import as_list
from .._anndata.results.partners import read_partners


def regulons(
    adata: AnnData,
    regulators: str | Sequence[str],
    key: str | Sequence[str] | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float = 0.05,
) -> pd.DataFrame:
    """Return the partners of some regulators, as the ``net`` that decoupler's methods take.

    The partners are those of :func:`neighbors`. That the regulator is the source is your
    knowledge: the data give no direction.

    Parameters
    ----------
    adata
        An object that holds co-expression, a network of edges, or both.
    regulators
        Gene names. Those that were not fitted are left out with a warning; to fit them, pass them
        as ``add_genes``.
    key
        The ``key_added`` of one result, or a list of one of each sort. By default both are used.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used. decoupler looks
        names up in ``var_names``.
    split
        For a fit with ``split_by``: one of its labels. By default all.
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    group
        One condition or several. By default all.
    fdr
        The largest q-value, over one regulator's pairs in one condition.

    Returns
    -------
    ``source``, ``target`` and ``weight``, with one row per pair. The weight is the correlation of
    true levels, or without co-expression the partial correlation. It is the mean, weighted by their
    cells, over the conditions and splits in which the pair was found.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.get.regulons(adata, ["CD74", "LYZ"]).head()
    """
    if not (wanted := as_list(regulators)):
        raise ValueError("regulators= is empty. It takes gene names.")
    splits = read_partners(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    sources, parts = splits[0].whole.find_genes(wanted), []
    for partners in splits:
        network = partners.whole
        for k in network.some_groups(group):
            for source in sources:
                found = partners.of(source, k, fdr)
                effect = found["corr" if "corr" in found else "pcor"]
                effect = effect.fillna(found["pcor"]) if "pcor" in found else effect
                n_cells = network.record["n_cells"][k]
                ends = {"source": source, "target": found["gene"]}
                parts.append(pd.DataFrame(ends | {"total": n_cells * effect, "n_cells": n_cells}))
    sums = pd.concat(parts).groupby(["source", "target"], as_index=False).sum()
    names, weight = splits[0].whole.names, (sums["total"] / sums["n_cells"]).to_numpy(float)
    ends = {end: names[sums[end].to_numpy(int)] for end in ("source", "target")}
    table = pd.DataFrame(ends | {"weight": weight})
    return table.iloc[np.lexsort((-np.abs(weight), sums["source"]))].reset_index(drop=True)
