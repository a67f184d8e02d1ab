"""Regressing each gene on its neighbours, from correlations alone, and choosing the neighbours."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._runtime import add_rows, kernel, row_slices, thread_each

RIDGE = 0.002
"""Noise of this variance is added to every gene, so that identical genes can be regressed on."""
_GENES_PER_TASK = 256
# With fewer cells than this for each neighbour, a regression fits mostly noise.
_CELLS_PER_NEIGHBOR = 5


class Regression(NamedTuple):
    """Each gene's regression, with a value for each of the neighbours' entries."""

    slope: np.ndarray
    variance: np.ndarray
    """The slope's posterior mean and variance."""
    on_scores: np.ndarray
    """The same fit, as slopes on the neighbours' own scores."""
    left_over: np.ndarray
    """The covariance of the neighbour's score with the residual."""
    residual: np.ndarray
    """Per gene: the variance that its neighbours would leave in new cells."""


class Rows(NamedTuple):
    """A CSR matrix, in the types that kernels are compiled for."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Rows":
        """Convert a matrix."""
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype(float))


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
        pivots[i] = max(row[0], RIDGE)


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
                if other >= 0:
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

        residual, left_over = 1 + RIDGE, result.left_over[start:]
        for i in range(n):
            for term in range(n_terms[i]):
                result.on_scores[start + terms[i, term]] += slopes[i] * weights[i, term]
            for j in range(n):
                left_over[j] -= slopes[i] * mixed[i, j]
            left_over[i] += scores[i, n]
            # The fit's own residual, and twice its degrees of freedom.
            precision = prior_precision[start + i]
            gradient = precision * (slopes[i] - prior_mean[start + i])
            optimism = 2 * (1 - variances[i] * precision) - slopes[i] * gradient
            residual += optimism / information[gene] - slopes[i] * mixed[i, n]
        result.residual[gene] = max(residual, RIDGE)


def regress(
    correlation: np.ndarray,
    neighbors: sparse.csr_array,
    *,
    information: np.ndarray | float = 1.0,
    prior_mean: np.ndarray | float = 0.0,
    prior_precision: np.ndarray | float = 0.0,
    calibration: sparse.csr_array | None = None,
) -> Regression:
    """Regress each gene on its neighbours, by least squares or with a normal prior on each slope.

    Parameters
    ----------
    correlation
        Genes by genes.
    neighbors
        Row u has an entry for each predictor of gene u.
    information
        Per gene: the cells, over its residual variance.
    prior_mean, prior_precision
        Per entry.
    calibration
        Row w holds what other genes' scores add to gene w's, to predict its true level. Those
        that are neighbours too are added, which is regression calibration (Carroll et al. 2006).
    """
    n_entries, n_genes = len(neighbors.indices), len(correlation)
    result = Regression._make([*np.zeros((4, n_entries)), np.empty(n_genes)])
    arrays = (
        np.ascontiguousarray(correlation, np.float32),
        Rows.of(neighbors),
        Rows.of(sparse.csr_array(neighbors.shape) if calibration is None else calibration),
        np.zeros(n_genes) + information,
        np.zeros(n_entries) + prior_mean,
        np.zeros(n_entries) + prior_precision,
    )
    tasks = row_slices(n_genes, _GENES_PER_TASK)
    thread_each(lambda genes: _regress(*arrays, genes.start, genes.stop, result), tasks)
    return result


class PsiScores(NamedTuple):
    """Some genes, each given its neighbourhood, against all genes."""

    pcor: np.ndarray
    """Groups by these genes by all genes. A neighbour's is given the neighbours before it."""
    score: np.ndarray
    """A squared normal score of all groups together or, if that is larger, of a single group."""
    chosen: np.ndarray
    """The neighbours."""


@kernel
def _select_forward(
    correlation: np.ndarray,
    dof: np.ndarray,
    genes: np.ndarray,
    least_score: float,
    max_neighbors: int,
    result: PsiScores,
) -> None:
    """For each gene, keep adding the gene with the highest score given those before."""
    n_groups, n_genes = correlation.shape[:2]
    one, zero = np.float32(1), np.float32(0)
    # Row j: every gene's covariance with the j-th neighbour, once orthogonal to those before.
    basis = np.empty((n_groups, max_neighbors, n_genes), np.float32)
    covariance = np.empty((n_groups, n_genes), np.float32)
    variance = np.empty((n_groups, n_genes), np.float32)
    pooled, single = np.empty(n_genes, np.float32), np.empty(n_genes, np.float32)
    at_entry, order = np.empty((n_groups, max_neighbors), np.float32), np.empty(max_neighbors, np.int64)
    cost_of_choice, all_dof = np.float32(2 * np.log(n_groups)), dof.sum()
    for row, gene in enumerate(genes):
        score, chosen, n_chosen = result.score[row], result.chosen[row], 0
        for k in range(n_groups):
            for v in range(n_genes):
                covariance[k, v], variance[k, v] = correlation[k, gene, v], 1 + RIDGE
            covariance[k, gene] = 0
        while True:
            for v in range(n_genes):
                pooled[v] = single[v] = 0
            for k in range(n_groups):
                pcor, left, cells = result.pcor[k, row], variance[k], np.float32(dof[k])
                own, weight, cross = left[gene], np.float32(dof[k] / np.sqrt(all_dof)), covariance[k]
                for v in range(n_genes):
                    pcor[v] = cross[v] / np.sqrt(own * left[v])
                    pooled[v] += weight * pcor[v]
                    single[v] = max(single[v], cells * pcor[v] * pcor[v])
            for v in range(n_genes):
                score[v] = max(pooled[v] * pooled[v], single[v] - cost_of_choice)
                score[v] = zero if chosen[v] else score[v]
            best = 0
            for v in range(n_genes):
                best = v if score[v] > score[best] else best
            if score[best] < least_score or n_chosen == max_neighbors:
                break
            chosen[best], order[n_chosen] = True, best
            for k in range(n_groups):
                at_entry[k, n_chosen] = result.pcor[k, row, best]
                if _CELLS_PER_NEIGHBOR * n_chosen >= dof[k]:
                    continue
                new, left, cross = basis[k, n_chosen], variance[k], covariance[k]
                scale = one / np.sqrt(left[best])
                for v in range(n_genes):
                    new[v] = correlation[k, best, v] * scale
                for i in range(n_chosen):
                    earlier, overlap = basis[k, i], basis[k, i, best] * scale
                    for v in range(n_genes):
                        new[v] -= overlap * earlier[v]
                loading = new[gene]
                for v in range(n_genes):
                    left[v] = max(left[v] - new[v] * new[v], np.float32(RIDGE))
                    cross[v] -= loading * new[v]
                cross[gene] = 0
            n_chosen += 1
        for k in range(n_groups):
            for i in range(n_chosen):
                result.pcor[k, row, order[i]] = at_entry[k, i]


def psi_scores(
    correlation: np.ndarray, dof: np.ndarray, genes: np.ndarray, max_neighbors: int
) -> PsiScores:
    """Choose these genes' neighbours by forward selection, in all groups together.

    A gene joins while its score exceeds 2 log p, which the largest of p null scores seldom does
    (Foster and George 1994). ``correlation`` is groups by genes by genes.
    """
    n_groups, n_genes = correlation.shape[:2]
    shape = len(genes), n_genes
    result = PsiScores(
        np.empty((n_groups, *shape), np.float32), np.empty(shape, np.float32), np.zeros(shape, bool)
    )
    arrays = np.ascontiguousarray(correlation, np.float32), dof.astype(float), genes.astype(np.int64)
    _select_forward(*arrays, 2 * np.log(n_genes), max_neighbors, result)
    return result
