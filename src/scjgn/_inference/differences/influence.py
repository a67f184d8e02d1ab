"""How much each cell, and each replicate, moves a partial correlation.

With standardised residuals e whose correlation is r, a cell's influence on Fisher's z of r is
(e_u e_v - r (e_u^2 + e_v^2) / 2) / (1 - r^2). Its variance is 1 for normal scores, and far more for
genes that meet in a few cells.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._counts.residuals import Residuals
from ..._runtime import sparse_times_dense, upper_triangle
from .balancing import Balanced
from .effects import Effects


class Influence(NamedTuple):
    """The influences on each pair."""

    means: np.ndarray
    """Strata by pairs: the mean, less that of the stratum's group."""
    variance: np.ndarray
    """Groups by pairs: between cells."""
    normal_variance: np.ndarray
    """The same, if the residuals were normal. Dilution brings it below 1."""


def _sums(
    to_residuals: Sequence[sparse.csr_array],
    correlations: Sequence[np.ndarray],
    genes: np.ndarray,
    starts: np.ndarray,
    k: int,
    block: np.ndarray,
    stratum: np.ndarray,
    weight: np.ndarray,
) -> tuple:
    # Genes by cells. Each influence, being a product of two, carries the cell's weight.
    e = sparse_times_dense(to_residuals[k], block.T[genes]) * np.sqrt(weight, dtype=np.float32)
    r, squares = correlations[k], e * e
    totals = np.zeros((starts[k + 1] - starts[k], len(e) * (len(e) - 1) // 2), dtype=np.float32)
    for one in np.unique(stratum) if len(totals) > 1 else ():
        own = e[:, stratum == one]
        products = own @ own.T
        half = products.diagonal() / 2
        totals[one - starts[k]] = upper_triangle(products - r * (half[:, None] + half))
    even, odd = squares @ squares.T, (squares * e) @ e.T
    fourth = even.diagonal()
    total_square = even - r * (odd + odd.T) + r * r * ((fourth[:, None] + fourth) / 4 + even / 2)
    return totals, upper_triangle(total_square), squares.sum(1)


def sum_influences(
    residuals: Residuals, balanced: Balanced, effects: Effects, genes: np.ndarray
) -> Influence:
    """Pass once over the cells of a contrast's groups, which are those of ``residuals``."""
    strata, n_cells = balanced.strata, balanced.n_cells
    starts = np.searchsorted(strata.group, np.arange(len(n_cells) + 1))
    add_up = partial(_sums, effects.residual_weights, effects.residual_correlation, genes, starts)
    sums, mass = (
        residuals.sum(add_up, strata.of_cell, balanced.weight),
        strata.total(balanced.weight),
    )
    parts = []
    for k, (totals, total_square, second) in enumerate(sums):
        scale = 1 - upper_triangle(effects.residual_correlation[k]) ** 2
        means = (totals / mass[strata.group == k, None] - totals.sum(0)) / scale
        variance, normal = n_cells[k] * total_square / scale**2, np.outer(second, second)
        parts.append((means, variance, upper_triangle(normal)))
    by_stratum, *by_group = zip(*parts, strict=True)
    return Influence(np.concatenate(by_stratum), *map(np.array, by_group))
