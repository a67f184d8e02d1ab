"""The main job: one network per condition, estimated jointly."""

from __future__ import annotations

from dataclasses import asdict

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
    with_shared_docs,
)
from .._anndata.inputs.groups import warn_if_swamped
from .._counts.moments import compute_moments
from .._counts.residuals import Residuals
from .._counts.scores import Transform
from .._counts.subsampling import Subsampler, check_subsample_memory
from .._inference.edge_table import Network
from .._inference.joint import (
    AdaptiveWeights,
    Criterion,
    JointOptions,
    PenaltyName,
    check_joint_size,
    fit_joint,
)
from ._run import run


@with_shared_docs
def joint_network(
    adata: AnnData,
    groupby: str | None = None,
    *,
    penalty: PenaltyName = "fused",
    lambda1: ArrayLike | None = None,
    lambda2: ArrayLike | None = None,
    criterion: Criterion = "aic",
    ebic_gamma: float = 0.5,
    weights: str | ArrayLike = "sqrt",
    adaptive_weights: AdaptiveWeights = "continuous",
    discount: bool | None = None,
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
    key_added: str = "joint_network",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Estimate which genes are directly linked in each condition.

    Counts become Gaussian scores, depth and covariates are regressed out, and the joint graphical
    lasso (Danaher, Wang and Witten 2014) fits all conditions at once. Every pair of genes is then
    tested. No earlier step is needed. See :doc:`/methods/scores`, :doc:`/methods/joint_lasso` and
    :doc:`/methods/edges`.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. One condition gives a plain graphical lasso.
    penalty
        ``"fused"`` draws the conditions' values together, ``"group"`` only their pattern of zeros,
        and ``"adaptive"`` fuses less where separate fits differ.
    lambda1, lambda2
        The penalties on edges and on differences: a number, a list to choose from, or None to
        search a grid from the data.
    criterion
        How penalties are chosen: ``"aic"``, ``"bic"``, ``"ebic"`` or ``"stars"``. It shapes
        :func:`~scjgn.get.matrix`; the edge tests always start from the fit that BIC prefers.
    ebic_gamma
        EBIC's extra cost of an edge, from 0 to 1.
    weights
        Each condition's weight: ``"sqrt"`` (the root of its cells), ``"equal"``, ``"n_cells"``,
        all scaled to mean 1, or a number per condition.
    adaptive_weights
        For ``penalty="adaptive"``: ``"continuous"``, or ``"binary"`` as in Lyu et al. (2018).
    discount
        Multiply each entry of the fitted matrices by its probability of being a link, which ranks
        pairs better. By default this is done unless ``lambda1`` is a single number.
    {reading}
    {scores}
    {network}
    {writing}
    rng
        The seed of StARS's subsamples. Nothing else is random.

    Returns
    -------
    None, or the copy. Read the result with :func:`~scjgn.get.edges`. Writes:

    ``varp["joint_network_precision_{group}"]``, ``varp["joint_network_pcor_{group}"]``
        The fitted matrices.
    ``varp["joint_network_frequency_{group}"]``
        For StARS: the share of subsamples that hold each edge.
    ``uns["joint_network"]``, ``var["joint_network_gene_index"]``
        The arguments, genes, edge tests, the ``selection`` table and ``convergence``.
        See :doc:`/storage`.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> scjgn.get.edges(adata).head()
    """
    arguments = dict(locals())
    check_writable(adata, key_added, copy=copy)
    options = JointOptions(
        penalty, lambda1, lambda2, criterion, ebic_gamma, weights, adaptive_weights, discount
    )
    reading = read_arguments(arguments)
    n_cells = reading.expression.cells.sizes
    options.condition_weights(n_cells)  # refuses wrong weights before the work starts
    check_joint_size(len(n_cells), len(reading.genes))
    if criterion == "stars":
        check_subsample_memory(n_cells, len(reading.genes))
    warn_if_swamped(n_cells, reading.groups)

    def estimate(residuals: Residuals) -> Network:
        subsample = Subsampler(residuals) if criterion == "stars" else None
        selection, tests = fit_joint(compute_moments(residuals), options, subsample, rng)
        fit = selection.fit
        details = {
            "selection": selection.table,
            "convergence": {"converged": fit.converged, "gap": fit.gap, "n_iter": fit.n_iter},
        }
        params.update(lambda1=selection.lambda1, lambda2=selection.lambda2)
        return Network.of_precision(fit.precision, tests, details, frequency=selection.frequency)

    params = asdict(options)
    return run(arguments, reading, estimate, method="joint_network", params=params)
