"""How far each gene belongs to each module."""

from typing import Any

import pandas as pd
from anndata import AnnData

from .._anndata.results.stored_modules import read_modules


def memberships(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
) -> pd.DataFrame:
    """Return every fitted gene's membership in every module of :func:`scjgn.tl.modules`.

    For co-expression it is the correlation of the gene's true level with what drives the module,
    from -1 to 1; that of a lowly expressed gene is as large, but less sure. For an edge network it
    is the share of the gene's positive edges, by weight, that lead into the module.

    Parameters
    ----------
    adata
        An object that holds modules.
    key
        Their ``key_added``, or their network's. It may be left out if there is only one.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used.
    split, pathway
        Take the modules that were found in this split, or in this gene set's network.

    Returns
    -------
    Genes by modules.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.tl.modules(adata)
    >>> scjgn.get.memberships(adata)["0"].nlargest(5)
    """
    modules = read_modules(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    return modules.membership()
