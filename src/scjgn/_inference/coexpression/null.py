"""The null distribution of a correlation of scores, as the bulk of the pairs shows it."""

from typing import NamedTuple

import numpy as np

# Enough pairs to fix the null's centre to 1% of its spread.
_SAMPLED_PAIRS = 50_000
# The size of a broad programme. Among as few genes as this, the bulk may be biology.
_PROGRAMME_GENES = 50
_TOLERANCE = 1e-3


class Null(NamedTuple):
    """How independent genes' z statistics depart from the standard normal."""

    depth_variance: float
    """Of the error in log depth, which moves a pair by this times the product of its loadings."""
    spread: float
    """The standard deviation, which is above 1 where cells are not independent."""


def _nearest_mode(z: np.ndarray, shift: np.ndarray) -> float:
    """Return the c nearest 0 at which most of z - c * shift is near 0, by mean shift."""
    centre, step = 0.0, np.inf
    while abs(step) * np.sqrt(np.mean(shift**2)) > _TOLERANCE:
        residual = z - centre * shift
        weights = np.exp(-(residual**2) / 2) * shift
        step = weights @ residual / (weights @ shift + 1)
        centre += step
    return centre


def _peak_width(z: np.ndarray) -> float:
    """Return the standard deviation of the normal peak at 0, which outliers hardly move."""
    width, before = 1.0, np.inf
    while abs(width - before) > _TOLERANCE and width >= 1:
        # These weights halve a normal's variance.
        weights = np.exp(-((z / width) ** 2) / 2)
        before, width = width, np.sqrt(2 * weights @ z**2 / (weights.sum() + 1e-300))
    return width


def fit_null(n_genes: int, z: np.ndarray, shift: np.ndarray, reliability: np.ndarray) -> Null:
    """Measure the null's centre and spread.

    Parameters
    ----------
    n_genes
        The number of genes among which the pairs are.
    z
        Per pair: its statistic, standard normal under the theoretical null.
    shift
        Per pair: how far an error of variance 1 in log depth moves that.
    reliability
        Per pair: the product of its genes'.
    """
    every = slice(None, None, 1 + len(z) // _SAMPLED_PAIRS)
    z, shift, reliability = (x[every].astype(float) for x in (z, shift, reliability))
    # The odds that the bulk is null, against one programme's holding it.
    trust = 1 / (1 + (_PROGRAMME_GENES / n_genes) ** 4)
    centre = _nearest_mode(z, shift)
    # Repeated cells widen all pairs alike, and biology mostly the well-measured ones.
    residual = (z - centre * shift)[reliability <= np.quantile(reliability, 0.25)]
    # The width has a standard error of about 1 / sqrt(n); what chance explains is not counted.
    excess = _peak_width(residual) - 1 - 1 / np.sqrt(len(residual))
    return Null(float(trust * centre), float(1 + trust * max(excess, 0)))
