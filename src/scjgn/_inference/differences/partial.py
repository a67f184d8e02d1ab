"""Every pair's partial correlation, from each gene's regression on a few neighbours.

Regressing on a few genes rather than all costs few cells, and works with more genes than cells.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._runtime import row_slices, thread_map
from ...ggm._psi import psi_scores
from ...ggm._regression import RIDGE, regress

_MAX_CHOSEN = 40
_GENES_PER_TASK = 128
_LARGEST_CORRELATION = 0.999


def choose_neighbours(pooled: np.ndarray, n_cells: np.ndarray, most: int) -> np.ndarray:
    """Return a symmetric mask of genes by genes, given the mean of the groups' correlations."""
    correlation, genes = pooled[None].astype(np.float32), np.arange(len(pooled))
    dof = np.array([len(n_cells) ** 2 / np.sum(1 / n_cells)])  # of such a mean

    def select(rows: slice) -> np.ndarray:
        return psi_scores(correlation, dof, genes[rows], min(most, _MAX_CHOSEN)).chosen

    chosen = np.vstack(list(thread_map(select, row_slices(len(genes), _GENES_PER_TASK))))
    return chosen | chosen.T


def _fisher_z(correlation: np.ndarray) -> np.ndarray:
    return np.arctanh(correlation.clip(-_LARGEST_CORRELATION, _LARGEST_CORRELATION))


@dataclass(frozen=True)
class Regressions:
    """Row u of ``weights`` turns a cell's scores into gene u's residual."""

    weights: sparse.csr_array

    @classmethod
    def fit(cls, correlation: np.ndarray, neighbours: np.ndarray) -> "Regressions":
        """Regress each gene on its neighbours, by least squares."""
        slopes = sparse.csr_array(neighbours, dtype=float)
        # Scaled as the diagonal is by the ridge, which the caller's own dilution makes needless.
        slopes.data = regress(correlation * (1 + RIDGE), slopes).slope
        return cls(sparse.eye_array(len(correlation), format="csr") - slopes)

    def residuals(self, correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals' correlations and standard deviations, in a group."""
        covariance = self.weights @ (self.weights @ correlation).T
        sd = np.sqrt(covariance.diagonal())
        return covariance / np.outer(sd, sd), sd


def partial_correlations(
    correlation: np.ndarray, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Fisher's z of every partial correlation, and each gene's partial variance.

    Regressing u on v, or v on u, takes the standardised slope's z from that of the residuals'
    correlation. Adding both back is exact for two genes, and right to first order otherwise.
    """
    regressions = Regressions.fit(correlation, neighbours)
    remaining, sd = regressions.residuals(correlation)
    z, weights = _fisher_z(remaining), regressions.weights.tocoo()
    u, v = weights.row, weights.col
    slope = _fisher_z(-weights.data * sd[v] / sd[u])
    z[u, v] += slope
    z[v, u] += slope
    np.fill_diagonal(z, 0)
    return z, sd**2
