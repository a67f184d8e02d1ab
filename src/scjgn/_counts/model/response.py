"""How a count's copula score responds to the true level, by quadrature.

The true level is log-normal, exp(sd z) with z standard normal, and the count is a Poisson sample
of it. Scores come from the negative binomial that maximum likelihood fits to such counts. All then
depends on that fit's mean and size alone, so it is tabulated once.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import RegularGridInterpolator

# Beyond these the tabulated ratios are constant, to about 1%.
_LOG_MEANS = np.linspace(np.log(1e-3), np.log(300), 22)
_LOG_SIZES = np.linspace(np.log(0.03), np.log(50), 14)
# The step is half the smallest standard deviation of a log level.
_LOG_RATES = np.arange(-24, 13, 0.07)
# The last count of each bin: small counts one by one, and then in steps of 4%.
_COUNTS = np.unique(np.r_[0, np.floor(1.04 ** np.arange(340))])


class Response(NamedTuple):
    """The moments of a score s, and the model behind them."""

    variance: np.ndarray
    """Of s. It is less than 1 by what rounding to whole counts loses."""
    signal: np.ndarray
    """The variance of the expected score given z."""
    covariance: np.ndarray
    """Of s and z."""
    curvature: np.ndarray
    """E[s (z^2 - 1)] / E[s z]: the k for which the expected score goes like exp(k z)."""
    log_sd: np.ndarray
    """The standard deviation of the log level."""


def _bin_scores(mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the copula score of each bin of counts."""
    above = special.betainc(_COUNTS + 1, size, mean / (mean + size))
    above = np.insert(above, 0, 1, axis=-1).clip(1e-12, 1 - 1e-12)
    edges = -special.ndtri(above)
    density, mass = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi), np.diff(-above)
    return np.divide(np.diff(-density), mass, out=edges[..., 1:], where=mass > 1e-11)


def _levels(mean: np.ndarray, log_sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return z at each rate, and the rate's probability."""
    z = (_LOG_RATES - np.log(mean)) / log_sd + log_sd / 2
    weights = np.exp(-(z**2) / 2)
    return z, weights / weights.sum(-1, keepdims=True)


def _matching_log_sd(mean: np.ndarray, size: np.ndarray, given_rate: np.ndarray) -> np.ndarray:
    """Return the log sd at which the likelihood's expected derivative in the size is 0."""
    middle = (_COUNTS + np.r_[0, _COUNTS[:-1] + 1]) / 2
    derivative = special.digamma(middle + size) - special.digamma(size) - np.log1p(mean / size)
    derivative = (derivative + (mean - middle) / (mean + size)) @ given_rate
    low, high = np.full_like(mean, 0.1), np.full_like(mean, 4)
    while (high / low).max() > 1.002:
        log_sd = np.sqrt(low * high)
        too_wide = (derivative * _levels(mean, log_sd)[1]).sum(-1, keepdims=True) < 0
        low, high = np.where(too_wide, low, log_sd), np.where(too_wide, log_sd, high)
    return np.sqrt(low * high)


def _limits(mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return closed forms that go like the response where the mean or the size is extreme."""
    log_sd = np.sqrt(np.log1p(1 / size)) * np.ones_like(mean)
    variance = mean * np.log(np.e + 1 / mean) / (1 + mean)
    signal = variance * mean / (mean + size)
    return np.stack([variance, signal, np.sqrt(signal), log_sd, log_sd], axis=-1)


@cache
def _ratios() -> RegularGridInterpolator:
    """Tabulate the response as a multiple of its limits."""
    mean, size = np.exp(np.meshgrid(_LOG_MEANS, _LOG_SIZES, indexing="ij"))[..., None]
    at_most = special.pdtr(_COUNTS[:, None], np.exp(_LOG_RATES))
    given_rate = np.diff(at_most, axis=0, prepend=0)
    log_sd, scores = _matching_log_sd(mean, size, given_rate), _bin_scores(mean, size)
    z, weights = _levels(mean, log_sd)
    scores -= (weights * (scores @ given_rate)).sum(-1, keepdims=True)
    expected = scores @ given_rate
    integrands = scores**2 @ given_rate, expected**2, expected * z, expected * (z**2 - 1)
    variance, signal, linear, quadratic = ((weights * x).sum(-1) for x in integrands)
    exact = np.stack([variance, signal, linear, quadratic / linear, log_sd[..., 0]], axis=-1)
    ratios = exact / _limits(mean[..., 0], size[..., 0])
    return RegularGridInterpolator((_LOG_MEANS, _LOG_SIZES), ratios)


def response(mean: np.ndarray, size: np.ndarray) -> Response:
    """Return the response of counts that a negative binomial of this mean and size fits."""
    at = np.log(mean).clip(*_LOG_MEANS[[0, -1]]), np.log(size).clip(*_LOG_SIZES[[0, -1]])
    return Response(*np.moveaxis(_ratios()(at) * _limits(mean, size), -1, 0))
