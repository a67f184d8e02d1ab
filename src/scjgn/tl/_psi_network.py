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
from .._inference.joint import fit_on_edges
from .._inference.noise import with_measured_noise
from .._runtime import n_threads, require_memory
from ._run import edge_options, run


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

    Psi-learning (Liang, Song and Qiu 2015; Jia et al. 2017) takes each pair's partial correlation
    given a small neighbourhood, so nothing of genes by genes is inverted. This is the test of
    :func:`~scjgn.tl.joint_network`, laid out to need little memory. Unless genes are named or
    ``var["highly_variable"]`` exists, **all** usable genes are fitted, however many they are.
    See :doc:`/methods/edges`.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    max_neighbors
        The largest neighbourhood.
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
        The maximum-likelihood matrices on the edges at q <= 0.05.
    ``uns[key]``, ``var["{key}_gene_index"]``
        The tests, the arguments and ``convergence``.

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
    n_groups, n_genes = len(reading.groups), len(reading.genes)
    require_memory(
        # The correlations in float32, and for each group in hand a copy and its fit in float64.
        (4 * n_groups + 12 * min(n_groups, n_threads())) * n_genes**2,
        f"Psi-learning on {n_genes:,} genes in {n_groups} condition(s)",
        "Choose fewer genes with mask_var=, or fewer conditions with groups=.",
    )
    test = edge_options(reading, max_neighbors=int(max_neighbors))

    def estimate(residuals: Residuals) -> Network:
        return fit_on_edges(compute_wide_moments(with_measured_noise(residuals)), test)

    params = {"max_neighbors": max_neighbors}
    return run(arguments, reading, estimate, method="psi_network", params=params)
