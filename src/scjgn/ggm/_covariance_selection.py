"""The maximum-likelihood precision matrix on a given graph (Dempster 1972).

Each gene in turn is regressed on its neighbours under the present covariance estimate, as in
Algorithm 17.1 of Hastie, Tibshirani and Friedman (2009).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from .._runtime import add_rows, kernel, stop_if_cancelled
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


def _fit_component(correlation: np.ndarray, graph: sparse.csr_array, ridge: float) -> GraphFit:
    covariance = correlation.astype(float)
    covariance[np.diag_indices(len(covariance))] += ridge
    rows = Rows.of(graph)._replace(data=covariance[graph.nonzero()])
    slopes, residual, converged = np.zeros(graph.nnz), np.empty(len(covariance)), False
    for _ in range(_MAX_SWEEPS):
        stop_if_cancelled()
        converged = _sweep(covariance, rows, slopes, residual) < _TOLERANCE
        if converged or not (residual > RIDGE / 2).all():
            break
    residual = np.fmax(residual, RIDGE / 2)
    fitted = sparse.csr_array((slopes, graph.indices, graph.indptr), graph.shape)
    half = sparse.diags_array(0.5 / residual) @ (sparse.eye_array(len(residual)) - fitted)
    precision = sparse.csr_array(half + half.T)
    covariance[:] = 0  # its memory serves the check
    if (residual > RIDGE / 2).all() and not lapack.dpotrf(
        precision.toarray(out=covariance).T, overwrite_a=True
    )[1]:
        return GraphFit(precision, ridge, converged)
    # With more neighbours than cells, or identical genes, the likelihood has no maximum.
    return _fit_component(correlation, graph, max(4 * ridge, RIDGE))


def fit_on_graph(correlation: np.ndarray, source: np.ndarray, target: np.ndarray) -> GraphFit:
    """Return the precision matrix whose inverse has these correlations on the listed pairs."""
    n_genes = len(correlation)
    ends = np.array([np.r_[source, target], np.r_[target, source]], dtype=np.int32)
    graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n_genes, n_genes))
    component = connected_components(graph, directed=False)[1]
    entries = [np.array([np.flatnonzero(np.diff(graph.indptr) == 0)] * 2)]
    values, ridges, converged = [np.ones(entries[0].shape[1])], [0.0], True
    for one in np.flatnonzero(np.bincount(component) > 1):
        genes = np.flatnonzero(component == one)
        own = graph[genes][:, genes].sorted_indices()
        fit = _fit_component(correlation[np.ix_(genes, genes)], own, 0.0)
        block = fit.precision.tocoo()
        entries.append(genes[np.array(block.coords)])
        values.append(block.data)
        ridges.append(fit.ridge)
        converged &= fit.converged
    precision = sparse.csr_array((np.concatenate(values), tuple(np.hstack(entries))), graph.shape)
    return GraphFit(precision, max(ridges), converged)
