"""The variance that Poisson sampling adds to a score, whatever the true levels' distribution.

At a rate m the score f(y) has a variance v(m). If a function g of the count has expectation v(m) at
every rate, then its mean over the cells estimates the noise, and the rates need not be known. For
large counts g(y) = y f'(y)^2 serves, and for small ones it is corrected by least squares.
"""

from functools import cache, partial

import numpy as np
from scipy import stats

from .scores.transforms import Scorer, Scores
from .sources.blocks import Block, as_sparse

# Counts below this are taken one by one, and larger ones in steps of this ratio.
_SMALL, _COUNT_STEP = 32, 1.3
# Cells within this of each other in log depth share their g; the error is of second order.
_DEPTH_STEP = 0.25
# The rates at which small counts hold all the probability.
_RATES = np.geomspace(1e-3, 12, 60)
# Without it, g would swing widely from one count to the next for a gain in the fourth decimal.
_RIDGE = 1e-3


@cache
def _poisson() -> tuple[np.ndarray, np.ndarray]:
    """Return rates by small counts, and the inverse that gives g for a wanted expectation."""
    mass = stats.poisson.pmf(np.arange(_SMALL), _RATES[:, None])
    weighted = mass.T / _RATES.clip(max=1)  # as v is small where the rate is
    return mass, np.linalg.solve(weighted @ mass + _RIDGE * np.eye(_SMALL), weighted)


def _count_bins(counts: np.ndarray) -> np.ndarray:
    bins = np.rint(counts)
    large = bins > _SMALL
    bins[large] = _SMALL + np.rint(np.log(bins[large] / _SMALL) / np.log(_COUNT_STEP))
    return bins.astype(np.int32)


def _histogram(shape: tuple[int, ...], _: int, block: Block, depth_bin: np.ndarray) -> tuple:
    """Return depths by counts by genes: the number of cells."""
    counts, (n_depths, n_bins, n_genes) = as_sparse(block), shape
    place = np.repeat(depth_bin * n_bins, np.diff(counts.indptr)) + _count_bins(counts.data)
    cells = np.bincount(place * n_genes + counts.indices, minlength=np.prod(shape)).reshape(shape)
    cells[:, 0] += np.bincount(depth_bin, minlength=n_depths)[:, None] - cells.sum(1)
    return (cells,)


def _unbiased(scorer: Scorer, counts: np.ndarray, maximum: np.ndarray, depth: float) -> np.ndarray:
    """Return g, counts by genes, at one log depth."""
    counts = np.minimum(counts[:, None], maximum)  # scores are tabulated no further
    scores = scorer(counts, np.full(len(counts), depth)).astype(float)
    steps = np.diff(counts, axis=0, prepend=0).clip(1)
    g = counts * (np.diff(scores, axis=0, prepend=0) / steps) ** 2
    (mass, inverse), small = _poisson(), scores[:_SMALL]
    g[:_SMALL] += inverse @ (mass @ (small**2 - g[:_SMALL]) - (mass @ small) ** 2)
    return g


def poisson_noise(scores: Scores) -> np.ndarray:
    """Pass over counts once, and return the variance of their scores' noise, groups by genes."""
    expression, maximum = scores.expression, np.rint(scores.expression.maximum)
    n_large = int(_count_bins(np.r_[maximum, _SMALL].astype(float)).max()) + 1 - _SMALL
    counts = np.r_[np.arange(_SMALL), np.rint(_SMALL * _COUNT_STEP ** np.arange(n_large))]
    log_depth = np.log(expression.size_factors)
    _, depth_bin = np.unique(np.rint(log_depth / _DEPTH_STEP), return_inverse=True)
    depths = np.bincount(depth_bin, log_depth) / np.bincount(depth_bin)
    shape = len(depths), len(counts), len(maximum)
    noise = np.zeros((expression.cells.n_groups, len(maximum)))
    for k, (cells,) in enumerate(expression.cells.sum(partial(_histogram, shape), depth_bin)):
        for at in np.flatnonzero(cells.any(axis=(1, 2))):
            g = _unbiased(scores.scorers[k], counts, maximum, depths[at])
            noise[k] += (cells[at] * g).sum(0)
    return noise / expression.cells.sizes[:, None]
