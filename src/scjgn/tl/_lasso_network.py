"""Lasso networks of one condition at a time."""

from __future__ import annotations

from typing import Literal

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._anndata import (
    EXCLUDED,
    CellStates,
    GeneMask,
    Labels,
    Names,
    SizeFactors,
    check_writable,
    read_arguments,
    warn,
    with_shared_docs,
)
from .._counts.residuals import Residuals
from .._counts.scores import Transform
from .._inference.edge_table import Network
from .._inference.lasso import LassoOptions, fit_separately, require_lasso_memory
from .._inference.noise import with_measured_noise
from .._runtime import draw_seed
from ._run import edge_options, run


@with_shared_docs
def lasso_network(
    adata: AnnData,
    groupby: str | None = None,
    *,
    method: Literal["glasso", "mb"] = "glasso",
    criterion: Literal["aic", "bic", "ebic", "stars", "ric"] = "bic",
    lambda1: ArrayLike | None = None,
    ebic_gamma: float = 0.5,
    rule: Literal["or", "and"] = "or",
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
    key_added: str = "lasso_network",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Estimate a sparse network for each condition by itself.

    The graphical lasso (Friedman, Hastie and Tibshirani 2008) minimises tr(R T) - logdet T +
    lambda1 times the L1 norm off the diagonal.
    Neighbourhood selection (Meinshausen and Bühlmann 2006) runs a
    lasso of each gene on the others. To share evidence between conditions, use
    :func:`joint_network`. See :doc:`/methods/lasso`.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    method
        ``"glasso"``, the graphical lasso, or ``"mb"``, neighbourhood selection.
    criterion
        How each condition's penalty is chosen: by an information criterion, by stability over
        subsamples (``"stars"``), or as the least that leaves shuffled genes unlinked (``"ric"``).
        It decides the stored matrix, and does not change the edges.
    lambda1
        The penalty, a grid to choose from, or None for a grid from the data. ``"ric"`` has no grid.
    ebic_gamma
        For ``"ebic"``: from 0, which is BIC, to 1.
    rule
        For ``"mb"``: keep a pair if either gene chose the other, or only if both did.
    {reading}
    {scores}
    {network}
    {writing}
    rng
        Seeds ``"stars"`` and ``"ric"``.

    Returns
    -------
    None, or the copy. Read the result with :func:`~scjgn.get.edges` and
    :func:`~scjgn.get.matrix`. Writes:

    ``varp["{key}_precision_{group}"]``, ``varp["{key}_pcor_{group}"]``
        The penalised matrices.
    ``uns[key]``
        The tests, the arguments, and per group the chosen ``"lambda1"``, whether its fit
        ``"converged"``, and the ``"selection"`` table's rows.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.lasso_network(adata, "cell_type", method="mb", criterion="stars")
    >>> scjgn.get.edges(adata).head()
    """
    arguments = dict(locals())
    check_writable(adata, key_added, copy=copy)
    options = LassoOptions(method, criterion, lambda1, ebic_gamma, rule)
    seed = draw_seed(rng)  # shared, so groups' order is moot
    reading = read_arguments(arguments)
    require_lasso_memory(len(reading.groups), len(reading.genes))

    def estimate(residuals: Residuals) -> Network:
        network = fit_separately(
            with_measured_noise(residuals), options, edge_options(reading), seed
        )
        if not all(network.results["converged"]):
            warn("The lasso did not converge everywhere. A larger lambda1 is easier to fit.")
        return network

    return run(arguments, reading, estimate, method="lasso_network", params=vars(options))
