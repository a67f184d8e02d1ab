"""Regressing each gene on its neighbours, from correlations alone."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._runtime import add_rows, kernel, row_slices, thread_each

RIDGE = 0.002
"""Noise of this variance is added to every gene, so that identical genes can be regressed on."""
_GENES_PER_TASK = 256
_LEFT_OUT = 1e6
# Most calibration weights are smaller than this, and would cost more than all the rest.
_NEGLIGIBLE_WEIGHT = 1e-3


class Regression(NamedTuple):
    """Each gene's regression, with a value for each of the neighbours' entries."""

    slope: np.ndarray
    variance: np.ndarray
    """The slope's posterior mean and variance."""
    on_scores: np.ndarray
    """The same fit, as slopes on the neighbours' own scores."""
    residual: np.ndarray
    """Per gene: the variance that its neighbours would leave in new cells."""


class Rows(NamedTuple):
    """A CSR matrix, in the types that kernels are compiled for."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: "sparse.csr_array | Rows") -> "Rows":
        """Convert a matrix."""
        parts = (matrix.indptr, np.int64), (matrix.indices, np.uint32), (matrix.data, float)
        return cls._make(np.asarray(*part) for part in parts)


@kernel
def eliminate(table: np.ndarray, n: int, pivots: np.ndarray) -> None:
    """Turn the rows of [A | b | I] into [D L' | inv(L) b | inv(L)], for a definite A = L D L'.

    ``table`` holds them one after another. Row i matters only in the n + 2 columns from i on.
    """
    width = 2 * n + 1
    earlier, factors = np.empty(n, np.uint32), np.empty(n)
    for i in range(n):
        from_column_i = table[i : i + i * width].reshape(i, width)
        row = table[i * width + i : i * width + i + n + 2]
        for j in range(i):
            earlier[j], factors[j] = j, -from_column_i[j, 0] / pivots[j]
        add_rows(from_column_i, earlier[:i], factors, row)
        # Among few cells the matrix may not be definite; such a predictor is left out.
        pivots[i] = row[0] if row[0] > RIDGE / 2 else _LEFT_OUT


@kernel
def _regress(
    correlation: np.ndarray,
    neighbors: Rows,
    calibration: Rows,
    information: np.ndarray,
    prior_mean: np.ndarray,
    prior_precision: np.ndarray,
    first: int,
    last: int,
    result: Regression,
) -> None:
    place = np.full(len(correlation), -1)
    for gene in range(first, last):
        start, n = neighbors.indptr[gene], neighbors.indptr[gene + 1] - neighbors.indptr[gene]
        chosen = neighbors.indices[start : start + n]
        # The neighbours' covariances with each other and, in the last column, with the gene.
        scores = np.empty((n, n + 1))
        for i in range(n):
            place[chosen[i]], others = i, correlation[chosen[i]]
            for j in range(n):
                scores[i, j] = others[chosen[j]]
            scores[i, i], scores[i, n] = 1 + RIDGE, others[gene]

        # Predictor i is its neighbour's score, plus terms in the other neighbours' scores.
        terms, weights = np.empty((n, n), np.uint32), np.empty((n, n))
        n_terms, mixed = np.zeros(n, np.int64), np.zeros((n, n + 1))
        for i in range(n):
            terms[i, 0], weights[i, 0], count = i, 1, 1
            for entry in range(calibration.indptr[chosen[i]], calibration.indptr[chosen[i] + 1]):
                other = place[calibration.indices[entry]]
                if other >= 0 and abs(calibration.data[entry]) > _NEGLIGIBLE_WEIGHT:
                    terms[i, count], weights[i, count] = other, calibration.data[entry]
                    count += 1
            n_terms[i] = count
            add_rows(scores, terms[i, :count], weights[i], mixed[i])
        transposed = np.empty((n, n))
        for i in range(n):
            place[chosen[i]] = -1
            for j in range(n):
                transposed[i, j] = mixed[j, i]

        space, pivots = np.zeros(n * (2 * n + 1)), np.empty(n)
        table = space.reshape(n, 2 * n + 1)
        for i in range(n):
            add_rows(transposed, terms[i, : n_terms[i]], weights[i], table[i, :n])
            penalty = prior_precision[start + i] / information[gene]
            table[i, i] += penalty
            table[i, n], table[i, n + 1 + i] = mixed[i, n] + penalty * prior_mean[start + i], 1
        eliminate(space, n, pivots)
        # As inv(A) = inv(L)' inv(D) inv(L), each row adds to all means and variances.
        slopes, variances = result.slope[start:], result.variance[start:]
        for i in range(n):
            inverse, solved = table[i, n + 1 :], table[i, n] / pivots[i]
            spread = 1 / (pivots[i] * information[gene])
            for j in range(n):
                slopes[j] += inverse[j] * solved
                variances[j] += inverse[j] ** 2 * spread

        residual = 1 + RIDGE
        for i in range(n):
            for term in range(n_terms[i]):
                result.on_scores[start + terms[i, term]] += slopes[i] * weights[i, term]
            # The fit's own residual, and twice its degrees of freedom.
            precision = prior_precision[start + i]
            gradient = precision * (slopes[i] - prior_mean[start + i])
            optimism = 2 * (1 - variances[i] * precision) - slopes[i] * gradient
            residual += optimism / information[gene] - slopes[i] * mixed[i, n]
        result.residual[gene] = max(residual, RIDGE)


def regress(
    correlation: np.ndarray,
    neighbors: sparse.csr_array | Rows,
    *,
    information: np.ndarray | float = np.inf,
    prior_mean: np.ndarray | float = 0.0,
    prior_precision: np.ndarray | float = 0.0,
    calibration: Rows | None = None,
) -> Regression:
    """Regress each gene on its neighbours, by least squares or with a normal prior on each slope.

    Parameters
    ----------
    correlation
        Genes by genes.
    neighbors
        Row u has an entry for each predictor of gene u.
    information
        Per gene: the cells, over its residual variance. By default the correlations are exact.
    prior_mean, prior_precision
        Per entry.
    calibration
        Row w holds what other genes' scores add to gene w's, to predict its true level. Those
        that are neighbours too are added, which is regression calibration (Carroll et al. 2006).
    """
    n_entries, n_genes = len(neighbors.indices), len(correlation)
    result = Regression._make([*np.zeros((3, n_entries)), np.empty(n_genes)])
    arrays = (
        np.ascontiguousarray(correlation, np.float32),
        Rows.of(neighbors),
        Rows.of(calibration or sparse.csr_array((n_genes, n_genes))),
        np.zeros(n_genes) + information,
        np.zeros(n_entries) + prior_mean,
        np.zeros(n_entries) + prior_precision,
    )
    tasks = row_slices(n_genes, _GENES_PER_TASK)
    thread_each(lambda genes: _regress(*arrays, genes.start, genes.stop, result), tasks)
    return result
