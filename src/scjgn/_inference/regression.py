"""Every pair's partial correlation, from each gene's regression on a few neighbours.

Regressing on a few genes rather than all costs few cells, and works with more genes than cells.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._runtime import kernel, row_slices, thread_each

_ENTRY_Z = 3.0
_MAX_CHOSEN = 40
_CELLS_PER_CHOSEN = 5
_GENES_PER_TASK = 128
_LARGEST_CORRELATION = 0.999


@kernel
def _select_forward(
    correlation: np.ndarray, first: int, least_share: float, max_chosen: int, chosen: np.ndarray
) -> None:
    """For each gene, keep adding the gene that explains the largest share of what is left of it."""
    n_genes = len(correlation)
    # Row j: every gene's covariance with the j-th chosen gene, once orthogonal to those before.
    basis = np.empty((max_chosen, n_genes))
    for row in range(len(chosen)):
        gene = first + row
        covariance, variance = correlation[gene].copy(), np.ones(n_genes)
        for j in range(max_chosen):
            best, best_gain = -1, least_share * variance[gene]
            for v in range(n_genes):
                gain = covariance[v] ** 2
                if gain > best_gain * variance[v] and v != gene and not chosen[row, v]:
                    best, best_gain = v, gain / variance[v]
            if best < 0:
                break
            chosen[row, best] = True
            new, scale = basis[j], variance[best] ** -0.5
            for v in range(n_genes):
                new[v] = correlation[best, v]
            for i in range(j):
                for v in range(n_genes):
                    new[v] -= basis[i, best] * basis[i, v]
            loading = new[gene] * scale
            for v in range(n_genes):
                new[v] *= scale
                variance[v] -= new[v] ** 2
                covariance[v] -= loading * new[v]


def choose_neighbours(correlation: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Return a symmetric mask of genes by genes, given the mean of two groups' correlations."""
    least_share = _ENTRY_Z**2 * float(np.sum(1 / dof)) / 4
    max_chosen = min(_MAX_CHOSEN, int(dof.min()) // _CELLS_PER_CHOSEN)
    chosen = np.zeros(correlation.shape, dtype=bool)

    def select(genes: slice) -> None:
        _select_forward(correlation, genes.start, least_share, max_chosen, chosen[genes])

    thread_each(select, row_slices(len(chosen), _GENES_PER_TASK))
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
        degree = np.diff(slopes.indptr)
        for size in np.unique(degree[degree > 0]):
            genes = np.flatnonzero(degree == size)
            entries = slopes.indptr[genes, None] + np.arange(size)
            others = slopes.indices[entries]
            gram = correlation[others[:, :, None], others[:, None, :]]
            cross = correlation[genes[:, None], others]
            slopes.data[entries] = np.linalg.solve(gram, cross[..., None])[..., 0]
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
