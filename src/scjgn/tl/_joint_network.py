"""The main job: one network per condition, estimated jointly."""

from __future__ import annotations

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
from .._anndata.gene_sets.known_pairs import KnownPairs, among, read_known_pairs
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
from .._inference.noise import with_measured_noise
from ._run import edge_options, run


@with_shared_docs
def joint_network(
    adata: AnnData,
    groupby: str | None = None,
    *,
    penalty: PenaltyName | None = None,
    lambda1: ArrayLike | None = None,
    lambda2: ArrayLike | None = None,
    criterion: Criterion | None = None,
    ebic_gamma: float = 0.5,
    weights: str | ArrayLike = "sqrt",
    adaptive_weights: AdaptiveWeights = "continuous",
    prior: KnownPairs = None,
    tol: float = 1e-3,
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

    Counts become Gaussian scores, and depth, cell states and covariates are regressed out. Every
    pair of genes is then tested, with the conditions lending each other strength. No earlier step
    is needed. See :doc:`/methods/scores` and :doc:`/methods/edges`.

    By default the stored matrix is the maximum-likelihood precision on the edges at q <= 0.05.
    With ``criterion``, ``penalty``, ``lambda1`` or ``lambda2`` it is the joint graphical lasso
    (Danaher, Wang and Witten 2014; :doc:`/methods/joint_lasso`). The edges are the same either way.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    penalty
        ``"fused"``, the lasso's default, draws the conditions' values together, ``"group"`` only
        their pattern of zeros, and ``"adaptive"`` fuses less where separate fits differ.
    lambda1, lambda2
        The penalties on edges and on differences: a number, a list to choose from, or None to
        search a grid from the data.
    criterion
        How the lasso's penalties are chosen: ``"aic"``, its default, ``"bic"``, ``"ebic"`` or
        ``"stars"``.
    ebic_gamma
        EBIC's extra cost of an edge, from 0 to 1.
    weights
        Each condition's weight in the lasso: ``"sqrt"`` (the root of its cells), ``"equal"``,
        ``"n_cells"``, all scaled to mean 1, or a number per condition.
    adaptive_weights
        For ``penalty="adaptive"``: ``"continuous"``, or ``"binary"`` as in Lyu et al. (2018).
    prior
        Known pairs, such as STRING's or CollecTRI's: a table or file with two columns of genes.
        They raise a link's prior as far as the data bear the list out, and edges gain a column
        ``in_prior``.
    tol
        The edge test stops when a round moves less than this fraction of all probability of links.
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
    ``obs["joint_network_state"]``
        Each cell's state.
    ``uns["joint_network"]``, ``var["joint_network_gene_index"]``
        The arguments, genes, edge tests, ``convergence``, and a lasso's ``selection`` table.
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
        penalty, lambda1, lambda2, criterion, ebic_gamma, weights, adaptive_weights
    )
    known = read_known_pairs(adata, prior, gene_symbols)
    reading = read_arguments(arguments)
    n_cells = reading.expression.cells.sizes
    for together in reading.groups_by_split:  # refuses wrong weights before the work starts
        options.condition_weights(n_cells[together])
        warn_if_swamped(n_cells[together], reading.groups[together])
    check_joint_size(len(n_cells), len(reading.genes), is_lasso=options.is_lasso)
    if criterion == "stars":
        check_subsample_memory(n_cells, len(reading.genes))

    test = edge_options(reading, tol=tol, known=among(known, reading.genes))

    def estimate(residuals: Residuals) -> Network:
        subsample = Subsampler(residuals) if criterion == "stars" else None
        moments = compute_moments(with_measured_noise(residuals))
        return fit_joint(moments, options, test, subsample, rng)

    return run(
        arguments,
        reading,
        estimate,
        method="joint_network",
        params=options.params,
        selected=("lambda1", "lambda2"),
    )
