"""How much of each score is noise.

The count model gives each gene a least noise, from dropout and rounding, and a greater one if its
counts are also a Poisson sample of its level. Other genes cannot explain noise, so the
variance that they do explain is evidence on which holds.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from .._counts.moments import Moments
from .._counts.residuals import Residuals
from .._counts.responses import model_responses
from .._counts.two_groups import two_group_posterior
from ..ggm._regression import Rows, regress

# A gene whose counts show no signal at all is taken to have this much.
_LEAST_RELIABILITY = 0.05
# Sequencing samples molecules, so that many genes are counted as sampled before the data.
_SAMPLED_IN_ADVANCE = 10
# No count model gives a reliability more exactly than this.
_RELIABILITY_ERROR = 0.03
# Scores bend alike with their levels, and so can share a little more than their linear signal.
_NONLINEAR = 1.3
# Other genes leave at least this fraction of a true level. What they leave is a difference of two
# noisy numbers, and near 0 its errors would swamp the calibration.
_LEAST_UNIQUE = 0.15


def with_measured_noise(residuals: Residuals) -> Residuals:
    """Return the residuals with their sampling noise as measured from the counts, in one pass."""
    sampling = 1 - np.array([own.if_sampled for own in model_responses(residuals)], dtype=float)
    return replace(residuals, measurement=residuals.measurement._replace(sampling_noise=sampling))


def _log_likelihood(explained: np.ndarray, reliability: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Return that of a fraction that is log-uniform from chance level to the reliability."""
    # Of a dispersion, on which the reliability rests, and of the explained variance.
    error = np.sqrt((2 + 4 * explained) / dof + _RELIABILITY_ERROR**2)
    return log_ndtr((_NONLINEAR * reliability - explained) / error) - np.log(
        np.log1p((reliability + error) * dof)
    )


def fit_noise(moments: Moments, neighbors: Rows) -> np.ndarray:
    """Return the more probable fraction of noise, groups by genes, given each gene's neighbours."""
    rounding, sampling = moments.measurement.rounding_noise, moments.measurement.sampling_noise
    dof, n_neighbors = moments.dof[:, None], np.diff(neighbors.indptr)
    residual = np.array([regress(own, neighbors).residual for own in moments.correlation])
    explained = (1 - residual / (1 - n_neighbors / dof).clip(0.1)).clip(0, 1)
    if_sampled, if_not = (_log_likelihood(explained, 1 - x, dof) for x in (sampling, rounding))
    log_ratio = ((if_sampled - if_not) * moments.active).sum(0) * (n_neighbors > 0)
    is_sampled = two_group_posterior(log_ratio, in_advance=_SAMPLED_IN_ADVANCE) > 0.5
    return np.minimum(np.where(is_sampled, sampling, rounding), 1 - _LEAST_RELIABILITY)


def noise_odds(noise: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Return noise over signal, in what other genes leave of each score."""
    return np.minimum(noise, residual) / np.maximum(residual - noise, _LEAST_UNIQUE * (1 - noise))
