"""Shrinkage of each group of cells: streamed if it has more cells than genes, else gathered."""

from collections.abc import Iterator

import numpy as np

from ..._counts.moments import Moments
from ..._counts.residuals import Residuals
from ..._runtime import require_memory
from ...ggm._shrinkage import (
    Intensity,
    Shrinkage,
    shrink_cells,
    shrink_correlation,
    sum_squared_products,
)

# Peaks in bytes: per gene and cell, per two cells, and per two genes.
_LOW_RANK_BYTES = 36, 32, 8
_DENSE_BYTES, _DENSE_BYTES_PER_GROUP = 48, 16


def is_streamed(n_cells: np.ndarray, n_genes: int) -> np.ndarray:
    """Tell, per group, whether its correlation matrix is no larger than its cells."""
    return n_cells >= n_genes


def require_shrinkage_memory(n_cells: np.ndarray, n_genes: int) -> None:
    """Refuse groups of these sizes if they cannot be shrunk and tested in memory."""
    streamed = is_streamed(n_cells, n_genes)
    gathered = n_cells[~streamed].astype(float)
    largest = gathered.max(initial=0)
    needed = np.dot(_LOW_RANK_BYTES, [largest * n_genes, largest**2, n_genes**2])
    needed += 8 * gathered.sum() * n_genes + 4 * len(n_cells) * n_genes**2  # for the edge test
    if streamed.any():
        needed += (_DENSE_BYTES + _DENSE_BYTES_PER_GROUP * len(n_cells)) * n_genes**2
    require_memory(
        needed,
        f"A shrinkage network of {n_genes:,} genes and {n_cells.sum():,} cells",
        "Choose fewer genes with mask_var=, or use tl.psi_network.",
    )


def shrink_groups(
    residuals: Residuals, moments: Moments, intensity: Intensity
) -> Iterator[Shrinkage]:
    """Yield each group's fit over its active genes.

    ``moments`` needs its correlations only if some group :func:`is_streamed`.
    """
    cells = residuals.cells
    streamed = is_streamed(cells.sizes, cells.n_genes)
    products = np.zeros(cells.n_groups)
    if streamed.any() and intensity == "genenet":
        sums = residuals.sum(lambda _, block: (sum_squared_products(block),))
        products = np.ravel(sums) / cells.sizes
    for k, active in enumerate(residuals.active):
        dof = int(residuals.dof[k])
        if streamed[k] or not active.any():
            correlation = (
                moments.correlation[k][np.ix_(active, active)] if streamed[k] else np.eye(0)
            )
            yield shrink_correlation(correlation, products[k], dof, intensity)
        else:
            (own,) = residuals.keep(cells.group == k).gather()
            yield shrink_cells(own[:, active], dof, intensity)
