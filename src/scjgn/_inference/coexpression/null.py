"""The null distribution of a correlation of scores, as the bulk of the pairs shows it."""

from typing import NamedTuple

import numpy as np

from ..._counts.moments import as_correlation
from ..._runtime import upper_triangle

# Their pairs are enough to fix the null's centre and spread to 1%.
_SAMPLED_GENES = 300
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


def _spread(z: np.ndarray, dof: float) -> float:
    """Return the width of the pairs' peak, once the broad programmes are taken out.

    Repeated cells widen all eigenvalues' spread, whereas a programme is one eigenvalue beyond the
    Marchenko-Pastur edge. That edge falls with the width, so they are taken out in rounds.
    """
    correlation = z / np.sqrt(dof)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    width, n_out = _peak_width(upper_triangle(z)), 0
    while n_out < (beyond := values > (1 + width * np.sqrt(len(z) / dof)) ** 2).sum() < dof / 2:
        n_out, rest = beyond.sum(), vectors[:, ~beyond] * np.sqrt(values[~beyond].clip(0))
        left = upper_triangle(as_correlation(rest @ rest.T)) * np.sqrt(dof - n_out)
        width = min(width, _peak_width(left))
    # The width has a standard error of about 1 / sqrt(pairs); what chance explains is not counted.
    return max(width - np.sqrt(2) / len(z), 1)


def _sample(genes: np.ndarray) -> tuple[np.ndarray, ...]:
    genes = genes[:: -(-len(genes) // _SAMPLED_GENES)]
    return np.ix_(genes, genes)


def fit_null(z: np.ndarray, shift: np.ndarray, genes: np.ndarray, dof: float) -> Null:
    """Measure the null's centre and spread.

    Parameters
    ----------
    z
        Genes by genes: statistics that are standard normal under the theoretical null.
    shift
        Genes by genes: how far an error of variance 1 in log depth moves them.
    genes
        Those that are tested, from the worst measured to the best.
    dof
        The number of cells, less the terms regressed out.
    """
    if len(genes) < 4:
        return Null(0.0, 1.0)
    # The odds that the bulk is null, against one programme's holding it.
    trust = 1 / (1 + (_PROGRAMME_GENES / len(genes)) ** 4)
    centre = _nearest_mode(*(upper_triangle(x[_sample(genes)]).astype(float) for x in (z, shift)))
    # Repeated cells widen all pairs alike, and biology mostly the well-measured ones.
    worse = _sample(genes[: len(genes) // 2])
    spread = _spread((z[worse] - centre * shift[worse]).astype(float), dof)
    return Null(float(trust * centre), float(1 + trust * (spread - 1)))
