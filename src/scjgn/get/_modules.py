"""The genes of each module."""

from typing import Any

from anndata import AnnData

from .._anndata.columns import column
from .._anndata.names import gene_names
from .._anndata.results.stored_modules import choose_modules


def modules(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
) -> dict[str, list[str]]:
    """Return the genes of each module that :func:`scjgn.tl.modules` found.

    Parameters
    ----------
    adata
        An object that holds modules.
    key
        Their ``key_added``, or their network's. It may be left out if there is only one.
    gene_symbols
        The ``var`` column of gene names. By default ``var_names``, which
        :func:`scanpy.tl.score_genes` needs.
    split, pathway
        Take the modules that were found in this split, or in this gene set's network.

    Returns
    -------
    Gene names by module. This also serves as ``gene_sets=``.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.tl.modules(adata)
    >>> scjgn.get.modules(adata)["0"]
    """
    key = choose_modules(adata, key, pathway=pathway, split=split)
    labels, names = column(adata.var, key, "var"), gene_names(adata, gene_symbols)
    members = labels.groupby(labels, observed=True).groups
    return {str(label): names[genes].tolist() for label, genes in members.items()}
