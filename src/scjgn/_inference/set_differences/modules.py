"""Modules to test where no sets are given."""

import numpy as np

from ..._counts.moments import as_correlation
from ..._counts.relative_levels import RelativeLevels
from ..._runtime import require_memory
from ..coexpression import find_modules
from .sets import pooled_products

# Chance leaves 3 pairs in 1,000 above this, too few to form a module.
_LEAST_Z = 3


def pooled_modules(levels: RelativeLevels, min_genes: int, max_genes: float) -> list[np.ndarray]:
    """Return the genes of each module of all groups together, the most central first.

    They come from a pooled matrix that says nothing of how the groups differ.
    """
    n_genes = levels.counts.cells.n_genes
    require_memory(64 * n_genes**2, f"Finding modules of {n_genes:,} genes", "Use fewer genes.")
    correlation = as_correlation(pooled_products(levels, [np.arange(n_genes)])[0])
    n_cells = levels.n_cells.sum() - len(levels.strata)
    # Sparse genes that meet in one cell look correlated, so the more is asked of a pair the fewer
    # cells it rests on, as in Bernstein's inequality.
    share = 1 / (1 + levels.n_cells @ levels.variance / levels.n_cells.sum())
    z, n_together = correlation * np.sqrt(n_cells), n_cells * np.outer(share, share)
    linked = z * z > _LEAST_Z**2 * (1 + abs(z) / (3 * np.sqrt(n_together)))
    # These correlations are attenuated by noise, so no least membership can be asked.
    cores = find_modules(correlation * linked, np.ones(n_genes), n_cells, min_membership=0).genes
    if not cores:
        return []
    # Weak members add power to a test, so each gene joins the core that it follows most surely.
    np.fill_diagonal(z, 0)
    evidence = np.array([z[x].sum(0) / np.sqrt(correlation[np.ix_(x, x)].sum()) for x in cores])
    best = np.where(evidence.max(0) > np.sqrt(2 * np.log(n_genes)), evidence.argmax(0), -1)
    members = [np.flatnonzero(best == m) for m in range(len(cores))]
    ranked = [genes[np.argsort(-own[genes])] for genes, own in zip(members, evidence, strict=True)]
    return sorted((x for x in ranked if min_genes <= len(x) <= max_genes), key=len, reverse=True)
