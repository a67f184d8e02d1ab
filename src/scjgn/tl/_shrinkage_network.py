"""Networks by Stein-type shrinkage, as in GeneNet and ZIGeneNet."""

from __future__ import annotations

from typing import get_args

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
    note,
    read_arguments,
    with_shared_docs,
)
from .._counts.residuals import Residuals
from .._counts.scores import Transform
from .._inference.edge_table import Network
from .._inference.noise import with_measured_noise
from .._inference.shrinkage import (
    MIN_GENES_FOR_FDRTOOL,
    Test,
    fit_shrinkage,
    require_shrinkage_memory,
)
from .._runtime import check_choice, check_share, draw_seed
from ..ggm._shrinkage import Intensity, check_intensity
from ._run import edge_options, run


@with_shared_docs
def shrinkage_network(
    adata: AnnData,
    groupby: str | None = None,
    *,
    intensity: Intensity = "genenet",
    test: Test = "refit",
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
    threshold: float = 0.5,
    key_added: str = "shrinkage_network",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Estimate a network per condition by shrinking its correlations towards 0.

    The precision matrix is the inverse of (1 - intensity) R + intensity I (Schäfer and Strimmer
    2005). Nothing needs tuning, and genes may far outnumber cells. For ZIGeneNet pass
    ``transform="zi_zscore"``, ``size_factors="pooled"`` and ``cell_states=None``; its paper uses
    ``test="fdrtool"``. See :doc:`/methods/shrinkage`.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions, each fitted and tested by itself. Without it all cells
        are one group.
    intensity
        ``"genenet"`` or ``"fisher2011"`` to estimate it, or a number from 0 to 1.
    test
        ``"refit"`` is the edge test of :func:`joint_network`, by regressions without shrinkage, on
        each condition alone. ``"fdrtool"``, ``"shrunk_v1"`` and ``"shrunk_v2"`` are
        the published tests, which report more false edges than their q-values say.
        ``"fdrtool"`` adds two columns to the edges: ``lfdr``, and ``qvalue_bh`` for
        Benjamini-Hochberg on its p-values.
    {reading}
    {scores}
    {network}
    threshold
        For ``"zi_zscore"``: a zero is a dropout, and scores 0, from this probability up.
    {writing}
    rng
        Seeds the simulations of ``"shrunk_v1"`` and ``"shrunk_v2"``.

    Returns
    -------
    None, or the copy. Read the result with :func:`~scjgn.get.edges` and
    :func:`~scjgn.get.matrix`. Writes:

    ``varp["{key}_precision_{group}"]``, ``varp["{key}_pcor_{group}"]``
        The shrunk matrices. Above 2,000 genes, only the diagonal and the stored tests' pairs.
    ``varm["{key}_factor_{group}"]``
        Above 2,000 genes, with fewer cells than genes: the factor that gives the whole matrix.
    ``uns[key]``
        The tests, the arguments, ``"shrinkage"`` (per group, the intensity and the null's
        parameters) and ``"left_out"`` (per group, what ``varp`` lacks).

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.shrinkage_network(adata, "cell_type")
    >>> scjgn.get.edges(adata).head()
    """
    arguments = dict(locals())
    check_writable(adata, key_added, copy=copy)
    check_intensity(intensity)
    check_choice("test", test, get_args(Test))
    check_share("threshold", threshold)
    seed = draw_seed(rng)  # shared, so groups' order is moot
    reading = read_arguments(arguments)
    require_shrinkage_memory(reading.expression.cells.sizes, len(reading.genes))
    if test == "fdrtool" and reading.expression.measured.sum(1).min() < MIN_GENES_FOR_FDRTOOL:
        raise ValueError(
            f"test='fdrtool' learns its null from the pairs, and needs {MIN_GENES_FOR_FDRTOOL} "
            "usable genes in each condition. Use more genes, or test='refit'."
        )

    def estimate(residuals: Residuals) -> Network:
        residuals = with_measured_noise(residuals) if test == "refit" else residuals
        network = fit_shrinkage(residuals, intensity, test, edge_options(reading), seed)
        for text in set(network.results["left_out"]) - {""}:
            note(text)
        return network

    params = {"intensity": intensity, "test": test, "threshold": threshold}
    return run(
        arguments, reading, estimate, method="shrinkage_network", params=params, threshold=threshold
    )
