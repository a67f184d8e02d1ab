"""Modules of co-expressed genes, by factor analysis.

The leading factors of the correlations are rotated so that each loads on few genes (varimax), and
a gene joins the factor on which it loads most. Unlike a cut through a tree or a graph, this lets a
gene belong in part to several programmes, and changes smoothly with the data.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import linalg

# In genes' variances. Once chance correlations are gone, a factor of this size is never noise.
_SURE_EIGENVALUE = 1.5
# More programmes than this are not read by anyone, and take long to rotate.
_MOST_FACTORS = 100
# In standard errors. A gene's largest loading is one of many, on a factor that it helped to shape.
_LEAST_LOADING = 6
_TOLERANCE = 1e-7


class Modules(NamedTuple):
    """A division of genes, from the largest module down."""

    labels: np.ndarray
    """Per gene: its module, or -1."""
    membership: np.ndarray
    """Genes by modules: the correlation of the gene's true level with what drives the module."""

    @property
    def genes(self) -> list[np.ndarray]:
        """The positions of each module's genes."""
        return [np.flatnonzero(self.labels == m) for m in range(self.membership.shape[1])]


def by_size(labels: np.ndarray, membership: np.ndarray, min_genes: int) -> Modules:
    """Drop the small modules, and number the others by size, and then by their first gene."""
    found, first, sizes = np.unique(labels, return_index=True, return_counts=True)
    order = np.lexsort((first, -sizes))
    kept = found[order][(found[order] >= 0) & (sizes[order] >= min_genes)]
    renumbered = np.full(membership.shape[1] + 1, -1)
    renumbered[kept] = np.arange(len(kept))
    return Modules(renumbered[labels], membership[:, kept])


def pooled_correlation(
    matrices: Iterable[np.ndarray], reliability: np.ndarray, n_cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the groups' correlations and reliabilities as one, each counting as it is measured."""
    weights = reliability * (n_cells / n_cells.sum())[:, None]
    total = sum(corr * np.outer(x, x) for corr, x in zip(matrices, np.sqrt(weights), strict=True))
    scale = np.sqrt(weights.sum(0)) + 1e-12
    return total / np.outer(scale, scale), weights.sum(0)


def _varimax(loadings: np.ndarray) -> np.ndarray:
    """Rotate, to maximise the variance of each factor's squared loadings."""
    rotated, criterion, before = loadings, 0.0, -1.0
    while criterion - before > _TOLERANCE * criterion:
        squares = rotated**2
        left, values, right = linalg.svd(loadings.T @ (rotated * (squares - squares.mean(0))))
        rotated, criterion, before = loadings @ (left @ right), values.sum(), criterion
    return rotated


def _factors(observed: np.ndarray, least_eigenvalue: float, most: int) -> np.ndarray:
    """Return the rotated principal axes, genes by factors. The matrix is overwritten."""
    np.fill_diagonal(observed, 0)
    # What a gene shares with others is taken to be its largest correlation.
    np.fill_diagonal(observed, np.abs(observed).max(1))
    leading = max(len(observed) - most, 0), len(observed) - 1
    values, vectors = linalg.eigh(observed, subset_by_index=leading, overwrite_a=True)
    kept = values > least_eigenvalue
    loadings = (vectors[:, kept] * np.sqrt(values[kept])).astype(float)
    return _varimax(loadings) if kept.any() else loadings


def find_modules(
    corr: np.ndarray,
    reliability: np.ndarray,
    n_cells: float,
    *,
    resolution: float = 1.0,
    min_genes: int = 3,
    min_membership: float = 0.3,
) -> Modules:
    """Divide genes into modules.

    Parameters
    ----------
    corr
        Correlations of true levels, without those that chance explains: weighted by their
        probabilities, or set to 0 where they are not significant.
    reliability
        Per gene: how well it is measured, from 0 to 1. All 1 for correlations as observed.
    n_cells
        The number of cells behind them.
    resolution, min_genes, min_membership
        As in :func:`scjgn.tl.modules`.
    """
    # On the scale of the scores, all pairs are about equally precise.
    attenuation = np.sqrt(reliability)
    observed = (corr * np.outer(attenuation, attenuation)).astype(np.float32)
    by_chance = 2 * np.sqrt(len(corr) / n_cells)  # the edge of the Marchenko-Pastur law
    least = min(by_chance, _SURE_EIGENVALUE) / resolution
    loadings = _factors(observed, least, int(_MOST_FACTORS * max(resolution, 1)))
    if not loadings.size:
        return Modules(np.full(len(corr), -1), loadings)
    # Genes that fall as a factor rises are a module of their own.
    loadings = np.hstack([loadings, -loadings])
    se = np.sqrt((1 + 1 / (loadings**2).sum(0)) / n_cells)
    membership = (loadings / np.where(attenuation > 0, attenuation, np.inf)[:, None]).clip(-1, 1)
    best = loadings.argmax(1)
    joins = loadings.max(1) >= _LEAST_LOADING * se[best]
    joins &= membership.max(1) >= min_membership
    return by_size(np.where(joins, best, -1), membership, min_genes)
