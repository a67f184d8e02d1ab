"""The documentation of arguments that many public functions share."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = {
    "reading": """
        groups
            Which conditions to use, in this order. By default all.
        layer, use_raw
            The matrix. By default ``X`` if it holds counts, else ``layers["counts"]``, else
            ``raw.X`` if that holds counts, else ``X``.
        mask_var, genes
            A boolean mask or ``var`` column, or else a list of gene names. By default all usable
            genes. For a network the default is ``var["highly_variable"]`` if there is one, and
            otherwise, above 2,000 usable genes, the 1,000 most variable; neither takes genes that
            fewer than 20 cells of each condition have.
        gene_symbols
            The ``var`` column in which names are looked up and shown.
        size_factors
            Each cell's depth: ``"total"`` (counts over all genes), ``"pooled"`` (scran), an ``obs``
            column, an array, or None to ignore depth. ``"auto"`` takes what
            :func:`~scjgn.pp.size_factors` stored, else the depth that the object records
            (``total_counts``, ``n_counts``, ``nCount_RNA``, ``raw``), else ``"total"``.
        """,
    "scores": """
        covariates
            ``obs`` columns, numeric or categorical, to adjust for within each condition.
        transform
            How values become Gaussian scores: ``"copula"``, ``"nonparanormal"``, ``"zi_zscore"``,
            ``"log"``, ``"ecdf"`` or ``"none"``. ``"auto"`` is ``"copula"`` on counts, and
            otherwise ``"nonparanormal"``. See :doc:`/methods/scores`.
        """,
    "network": """
        split_by
            An ``obs`` column, such as the cell type. The conditions are fitted, and later compared,
            within each of its labels. Labels with too few cells are skipped by name.
        add_genes
            Genes to fit beside the default or the chosen ones. All their pairs' tests are stored.
        exclude
            The classes that the default choice of genes leaves out, known by a biotype column of
            ``var`` or by human and mouse names: ``"spike_in"``, ``"pseudogene"``,
            ``"mitochondrial"`` and ``"ribosomal"``. ``genes``, ``mask_var`` and ``add_genes``
            always win.
        cell_states
            ``"auto"`` finds the groups of cells that are really apart within each condition, such
            as cell types and doublets, and adjusts for them. None does not, as in the two papers.
            The name of an ``obs`` column takes its labels as the states. See :doc:`/states`.
        """,
    "writing": """
        key_added
            The name under which results are stored. A second run replaces the first.
        copy
            Return a copy with the results, and leave ``adata`` as it is.
        """,
    "stored": """
        adata
            An object that holds a network.
        key
            The network's ``key_added``. It may be left out if there is only one.
        gene_symbols
            The ``var`` column of gene names. By default the one that the fit used.
        split
            For a fit with ``split_by``: one of its labels. Tables by default hold all, with a
            column ``split``.
        """,
}


def with_shared_docs(function: Function) -> Function:
    """Replace each line such as ``{reading}`` in a docstring by its shared text."""
    text = cleandoc(function.__doc__ or "")
    for name, entry in _SHARED.items():
        text = text.replace(f"{{{name}}}", cleandoc(entry))
    function.__doc__ = text
    return function
