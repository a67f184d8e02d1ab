"""Networks of whole transcriptomes, by psi-learning."""

from __future__ import annotations

from numbers import Integral

import numpy as np
from anndata import AnnData

from .._anndata import (
    EXCLUDED,
    CellStates,
    GeneMask,
    Labels,
    Names,
    SizeFactors,
    check_writable,
    read_arguments,
    with_shared_docs,
)
from .._counts.residuals import Residuals
from .._counts.scores import Transform
from .._counts.wide_moments import compute_wide_moments
from .._inference.edge_table import Network
from .._inference.psi.fit import check_psi_size, fit_psi
from ._run import run


@with_shared_docs
def psi_network(
    adata: AnnData,
    groupby: str | None = None,
    *,
    max_neighbors: int = 30,
    groups: Labels = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    gene_symbols: str | None = None,
    size_factors: SizeFactors = "auto",
    covariates: Names = None,
    transform: Transform = "auto",
    split_by: str | None = None,
    add_genes: Names = None,
    exclude: Names = EXCLUDED,
    cell_states: CellStates = "auto",
    key_added: str = "psi_network",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Estimate which genes are directly linked, among 10,000 genes or more.

    Psi-learning (Liang, Song and Qiu 2015; Jia et al. 2017) finds each gene's neighbourhood by
    correlation, and takes each pair's partial correlation given the smaller of its two
    neighbourhoods. The pairs that stand out are then tested as in
    :func:`~scjgn.tl.joint_network`, with evidence shared across conditions. Unless genes are named
    or ``var["highly_variable"]`` exists, **all** usable genes are fitted, however many they are.
    See :doc:`/methods/psi`.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    max_neighbors
        The largest neighbourhood. It is also held to n / (2 log n) of the smallest condition.
    {reading}
    {scores}
    {network}
    {writing}
    rng
        Not used: nothing here is random.

    Returns
    -------
    None, or the copy. Read the result with :func:`~scjgn.get.edges`. Writes:

    ``varp["{key}_pcor_{group}"]``, ``varp["{key}_precision_{group}"]``
        Each tested partial correlation times its probability of being a link, and the sparse
        precision matrix that has them. Where needed, all of a condition's entries are scaled down
        by one factor to keep it positive definite.
    ``uns[key]``, ``var["{key}_gene_index"]``
        The tests, the arguments, ``"scaling"`` (that factor, per group) and ``"n_candidates"``.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.psi_network(adata, "cell_type")
    >>> scjgn.get.edges(adata).head()
    """
    arguments = dict(locals())
    check_writable(adata, key_added, copy=copy)
    if not isinstance(max_neighbors, Integral) or max_neighbors < 1:
        raise ValueError(f"max_neighbors must be a positive whole number, not {max_neighbors!r}.")
    reading = read_arguments(arguments, for_network="highly_variable" in adata.var.columns)
    if len(reading.genes) < 2:
        raise ValueError("Only 1 of the chosen genes is usable, and a network needs 2.")
    check_psi_size(len(reading.groups), len(reading.genes))

    def estimate(residuals: Residuals) -> Network:
        fit = fit_psi(compute_wide_moments(residuals), int(max_neighbors))
        details = {"scaling": fit.scaling, "n_candidates": fit.n_candidates}
        return Network.of_precision(fit.precision, fit.tests, details)

    params = {"max_neighbors": max_neighbors}
    return run(arguments, reading, estimate, method="psi_network", params=params)
