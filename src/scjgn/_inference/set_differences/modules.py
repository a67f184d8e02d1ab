"""Modules to test where no sets are given."""

import numpy as np

from ..._counts.moments import as_correlation
from ..._counts.relative_levels import RelativeLevels
from ..._runtime import require_memory
from ..coexpression import find_modules
from .sets import pooled_products


def pooled_modules(levels: RelativeLevels, min_genes: int, max_genes: float) -> list[np.ndarray]:
    """Return the genes of each module of all groups together, the most central first.

    They come from a pooled matrix that says nothing of how the groups differ.
    """
    n_genes = levels.counts.cells.n_genes
    require_memory(64 * n_genes**2, f"Finding modules of {n_genes:,} genes", "Use fewer genes.")
    correlation = as_correlation(pooled_products(levels, [np.arange(n_genes)])[0])
    # Sparse genes that meet in one cell look correlated, so a pair must also rest on many cells.
    detected = 1 / (1 + levels.n_cells @ levels.variance / levels.n_cells.sum())
    n_together = levels.n_cells.sum() * np.outer(detected, detected)
    by_chance = 2 * np.log(n_genes**2)
    z = correlation * np.sqrt(levels.n_cells.sum() - len(levels.strata))
    # Bernstein's bound on the tail of a sum of bounded terms.
    linked = z * abs(z) > by_chance / 2 * (1 + z / (3 * np.sqrt(n_together)))
    np.fill_diagonal(linked, False)
    if not linked.any():
        return []
    # These correlations are attenuated by noise, and so are the memberships.
    modules = find_modules(
        correlation * linked,
        np.ones(n_genes),
        levels.n_cells.sum(),
        min_genes=min_genes,
        min_membership=0.1,
    )
    ranked = [x[np.argsort(-modules.membership[x, m])] for m, x in enumerate(modules.genes)]
    return [genes for genes in ranked if min_genes <= len(genes) <= max_genes]
