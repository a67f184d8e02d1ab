"""The null distribution of a partial correlation, as the bulk of the pairs shows it.

Most pairs are unlinked (Efron 2004). If their centre is not 0, depth is left over or was taken from
the genes themselves. If they spread more than the cells allow, the cells are not independent.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import blas
from scipy.stats import chi2, median_abs_deviation

from .._counts.moments import Moments
from .._runtime import thread_each
from ..ggm._psi import psi_scores
from .tails import normal_equivalent, pair_cumulants

SMALLEST_EFFECT = 0.008
"""Unlinked pairs have partial correlations of this size, since no count model is exact."""

# Their pairs fix the centre and the spread to about 1%.
_REFERENCE_GENES = 128
# Fewer genes than this may all have been picked from one programme, which is then their bulk.
_LARGEST_PROGRAM = 100
# Before the data, the theoretical null counts as much as this many pairs.
_PRIOR_PAIRS = 50
_TOLERANCE, _MOST_STEPS = 0.05, 100
# Two factors of fewer genes would fit their links too.
_SMALLEST_PANEL = 15
_LINK = 4  # standard deviations


def _common_factor(correlation: np.ndarray, loading: np.ndarray) -> tuple[np.ndarray, float]:
    """Return g and a sign, for the part of the correlations, +-g g', that looks like depth.

    This is a step of power iteration from the loadings on depth, with medians for means. What it
    finds counts as far as it still resembles those loadings.
    """
    genes = np.flatnonzero(loading)
    # A gene that is nearly free of noise has a loading without bound.
    loading = np.minimum(loading, np.quantile(loading[genes], 0.9))
    reference = genes[np.argsort(loading[genes], kind="stable")][
        :: -(-len(genes) // _REFERENCE_GENES)
    ]
    slopes = correlation[np.ix_(genes, reference)] / loading[reference]
    weights = loading[reference] * (genes[:, None] != reference)
    factor = np.zeros(len(loading))
    factor[genes] = np.quantile(slopes, 0.5, axis=1, weights=weights, method="inverted_cdf")
    size = np.linalg.norm(factor) / np.linalg.norm(loading)
    if not size:
        return factor, 0.0
    cosine = factor @ loading / (size * (loading @ loading))
    return factor * abs(cosine) / np.sqrt(size), float(np.sign(cosine))


def _is_closed(correlation: np.ndarray) -> bool:
    """Tell whether the typical pair of a panel's genes is negatively correlated beyond chance."""
    if len(correlation) < _SMALLEST_PANEL:
        return False
    pairs = correlation[np.triu_indices(len(correlation), 1)]
    spread = median_abs_deviation(pairs, scale="normal")
    # Pairs share their genes, so the genes are the independent observations.
    return bool(np.median(pairs) < -2 * spread / np.sqrt(len(correlation)))


def _closure(correlation: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return what dividing by a panel's own total added: a b' + b a', which is of rank two.

    Genes differ both in their share of the total and in how they respond to it. Links, and the
    diagonal, are left out of the fit.
    """
    fitted, is_pair = start, ~np.eye(len(start), dtype=bool)
    for _ in range(_MOST_STEPS):
        left = (correlation - fitted) * is_pair
        spread = median_abs_deviation(left[is_pair], scale="normal")
        values, vectors = np.linalg.eigh(fitted + left * (np.abs(left) < _LINK * spread))
        before, fitted = fitted, (vectors[:, [0, -1]] * values[[0, -1]]) @ vectors[:, [0, -1]].T
        if np.abs(fitted - before).max() <= _TOLERANCE * spread:
            break
    return fitted


def _recentre(correlation: np.ndarray, loading: np.ndarray, has_fixed_sum: bool) -> None:
    if np.count_nonzero(loading) < 3:
        return
    factor, sign = _common_factor(correlation, loading)
    measured, is_few = np.ix_(loading != 0, loading != 0), len(loading) < _LARGEST_PROGRAM
    is_panel = is_few and len(loading) >= _SMALLEST_PANEL
    if is_panel and (has_fixed_sum or (sign < 0 and _is_closed(correlation[measured]))):
        start = min(sign, 0) * np.outer(factor, factor)[measured]
        correlation[measured] -= _closure(correlation[measured], start)
    elif sign < 0 or not is_few:
        correlation[:] = blas.sger(-sign, factor, factor, a=correlation.T, overwrite_a=True).T
    scale = correlation.diagonal().clip(0.1) ** -0.5
    correlation *= scale
    correlation *= scale[:, None]
    np.fill_diagonal(correlation, 1)


def recentred(moments: Moments) -> Moments:
    """Return the moments with what is left of depth, or of closure, taken from the correlations."""
    correlations = moments.correlation.astype(np.float32, copy=False)
    groups = zip(correlations, moments.measurement.depth_loading * moments.active, strict=True)
    thread_each(lambda own: _recentre(*own, moments.has_fixed_sum), groups)
    return replace(moments, correlation=correlations)


def variance_inflation(moments: Moments, max_neighbors: int) -> np.ndarray:
    """Return, per group, how many times as much unlinked pairs vary as independent cells give."""
    # Genes with light tails, whose median pair tells about the tails too.
    by_tails = np.argsort(np.where(moments.active, moments.kurtosis, np.inf).min(0), kind="stable")
    genes = by_tails[:_REFERENCE_GENES]
    inflation = np.ones(len(moments.dof))
    while True:  # an inflation that is not allowed for makes neighbours, which hide some of it
        psi = psi_scores(moments.correlation, moments.dof / inflation, genes, max_neighbors)
        unlinked = ~psi.chosen[:, genes] & (genes[:, None] != genes)
        before = inflation.copy()
        for k, active in enumerate(moments.active[:, genes]):
            volatility = moments.volatility[k, genes]
            dof = moments.dof[k] - np.minimum(psi.chosen.sum(1), moments.dof[k] / 5)
            squares = psi.pcor[k][:, genes] ** 2 * dof[:, None]
            squares /= np.maximum(1 + volatility @ volatility.T, 1)
            if len(squares := squares[unlinked & active & active[:, None]]):
                n_pairs = len(squares) / 2
                weight = n_pairs / (n_pairs + _PRIOR_PAIRS)
                measured = (np.median(squares) / chi2.median(1)) ** weight
                inflation[k] = max(measured, inflation[k])
        if (inflation <= before * (1 + _TOLERANCE)).all():
            return inflation


def effective_dof(moments: Moments) -> np.ndarray:
    """Return the degrees of freedom that give the null's variance, smallest effect and all."""
    return 1 / (1 / moments.dof + SMALLEST_EFFECT**2)


@dataclass(frozen=True)
class PairNull:
    """How some pairs' null departs from that of normal scores. Arrays are groups by pairs."""

    tested: np.ndarray
    heteroscedasticity: np.ndarray
    """The variance factor of two genes that are noisier in the same cells."""
    cumulants: np.ndarray
    """The third and the fourth."""

    @classmethod
    def of(cls, moments: Moments, source: np.ndarray, target: np.ndarray) -> Self:
        """Look up the pairs' genes."""
        volatility = moments.volatility.astype(np.float32)
        shared = [np.einsum("nt,nt->n", own[source], own[target]) for own in volatility]
        shapes = zip(moments.skewness, moments.kurtosis, moments.dof, strict=True)
        return cls(
            moments.active[:, source] & moments.active[:, target],
            np.maximum(1 + np.array(shared), 1),
            np.stack([pair_cumulants(*shape, source, target) for shape in shapes], axis=1),
        )

    def variance(self, estimate: np.ndarray, if_normal: np.ndarray) -> np.ndarray:
        """Return the variance of the normal that gives each estimate its true tail probability."""
        variance = if_normal * self.heteroscedasticity
        z = estimate / np.sqrt(variance)
        far = np.abs(z) > 0.5  # the tails change nothing nearer, where this would divide 0 by 0
        variance[far] *= (z[far] / normal_equivalent(z[far], *self.cumulants[:, far])) ** 2
        return variance + SMALLEST_EFFECT**2
