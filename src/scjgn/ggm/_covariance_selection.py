"""The maximum-likelihood precision matrix on a given graph (Dempster 1972).

Each gene in turn is regressed on its neighbours under the present covariance estimate, as in
Algorithm 17.1 of Hastie, Tibshirani and Friedman (2009).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from .._runtime import add_rows, kernel, stop_if_cancelled, symmetric_matrix
from ._regression import RIDGE, Rows, eliminate

_TOLERANCE = 1e-6
_MAX_SWEEPS = 200


class GraphFit(NamedTuple):
    """A positive definite matrix that is zero off the graph."""

    precision: sparse.csr_array
    ridge: float
    """What was added to each variance."""
    converged: bool


@kernel
def _sweep(covariance: np.ndarray, graph: Rows, slopes: np.ndarray, residual: np.ndarray) -> float:
    """Update each gene's covariances, and return the largest change in a slope."""
    change, fitted = 0.0, np.empty(len(covariance))
    for gene in range(len(covariance)):
        start, n = graph.indptr[gene], graph.indptr[gene + 1] - graph.indptr[gene]
        chosen, space, pivots = (
            graph.indices[start : start + n],
            np.zeros(n * (2 * n + 1)),
            np.empty(n),
        )
        table, new = space.reshape(n, 2 * n + 1), np.zeros(n)
        for i in range(n):
            for j in range(i, n):
                table[i, j] = covariance[chosen[i], chosen[j]]
            table[i, n], table[i, n + 1 + i] = graph.data[start + i], 1
        eliminate(space, n, pivots)
        residual[gene] = covariance[gene, gene]
        for i in range(n):
            residual[gene] -= table[i, n] * table[i, n] / pivots[i]
            for j in range(i + 1):
                new[j] += table[i, n + 1 + j] * table[i, n] / pivots[i]
        for i in range(n):
            change, slopes[start + i] = max(change, abs(new[i] - slopes[start + i])), new[i]
        for other in range(len(fitted)):
            fitted[other] = 0
        add_rows(covariance, chosen, new, fitted)
        fitted[gene] = covariance[gene, gene]
        for other in range(len(fitted)):
            covariance[gene, other] = covariance[other, gene] = fitted[other]
    return change


def _fit_component(
    correlation: np.ndarray, gene: np.ndarray, neighbor: np.ndarray, ridge: float = 0.0
) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """Return the diagonal, the value of each of the sorted entries, the ridge, and convergence."""
    n_genes, covariance = len(correlation), correlation.astype(float)
    covariance[np.diag_indices(n_genes)] += ridge
    indptr = np.searchsorted(gene, np.arange(n_genes + 1))
    graph = Rows(indptr, neighbor.astype(np.uint32), covariance[gene, neighbor])
    slopes, residual = np.zeros(len(gene)), np.empty(n_genes)
    for _ in range(_MAX_SWEEPS):
        stop_if_cancelled()
        converged = _sweep(covariance, graph, slopes, residual) < _TOLERANCE
        is_regular = (residual > RIDGE / 2).all()
        if converged or not is_regular:
            break
    if is_regular:
        one_way = -slopes / residual[gene]
        entries = (one_way + one_way[np.lexsort((gene, neighbor))]) / 2
        covariance[:] = 0  # its memory serves the check
        covariance[gene, neighbor], covariance[np.diag_indices(n_genes)] = entries, 1 / residual
        if not lapack.dpotrf(covariance.T, overwrite_a=True)[1]:
            return 1 / residual, entries, ridge, converged
    # With more neighbours than cells, or identical genes, the likelihood has no maximum.
    return _fit_component(correlation, gene, neighbor, max(4 * ridge, RIDGE))


def fit_on_graph(correlation: np.ndarray, source: np.ndarray, target: np.ndarray) -> GraphFit:
    """Return the precision matrix whose inverse has these correlations on the listed pairs."""
    n_genes = len(correlation)
    ends = source.astype(np.int32), target.astype(np.int32)
    graph = symmetric_matrix(np.ones(len(source)), *ends, n_genes).sorted_indices()
    component, (gene, neighbor) = connected_components(graph, directed=False)[1], graph.nonzero()
    diagonal, ridges, converged = np.ones(n_genes), [0.0], True
    for one in np.unique(component[gene]):
        genes, own = np.flatnonzero(component == one), component[gene] == one
        places = np.searchsorted(genes, [gene[own], neighbor[own]])
        diagonal[genes], graph.data[own], ridge, is_done = _fit_component(
            correlation[np.ix_(genes, genes)], *places
        )
        ridges.append(ridge)
        converged &= is_done
    return GraphFit(sparse.csr_array(graph + sparse.diags_array(diagonal)), max(ridges), converged)
