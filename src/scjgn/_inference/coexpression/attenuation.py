"""From the correlation of two genes' scores to that of their true levels.

If a score has squared correlation a^2 with its gene's log level z (its reliability), and its
expectation goes like exp(k z), then levels with correlation rho give scores with correlation

    r = a_u a_v (exp(k_u k_v rho) - 1) / (k_u k_v).

With k = 0 this is Spearman's correction for attenuation.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._counts.model.measurement import residual_response
from ..._counts.poisson_noise import poisson_noise
from ..._counts.residuals import Residuals

# Keeps the formula finite where a score is linear in the level.
_LEAST_CURVATURE = 0.03


class Response(NamedTuple):
    """Per gene of one group: how its residual follows its true level, by the measurement model."""

    if_sampled: np.ndarray
    """The reliability, if counts are a Poisson sample of the level."""
    if_rounded: np.ndarray
    """The reliability, if counts are the level itself."""
    curvature: np.ndarray


def model_responses(residuals: Residuals) -> Iterator[Response]:
    """Yield each group's response. Without counts, scores are taken to be linear in the level."""
    scores, noise = residuals.scores, None
    if scores.models and scores.expression.kind in ("counts", "fractional"):
        noise = poisson_noise(scores) / np.where(residuals.active, residuals.variance, np.inf)
    for k, (rounding, sampling, loading) in enumerate(zip(*residuals.measurement, strict=True)):
        reliability, curvature = 1 - sampling, np.zeros_like(sampling)
        if scores.models:
            # A loading is per standard deviation, so it shows by how much that has shrunk.
            before = scores.expression.measurement.depth_loading[k]
            left = np.divide(before, loading, out=np.ones_like(loading), where=loading > 0) ** 2
            measured = None if noise is None else noise[k]
            reliability, curvature = residual_response(scores.models[k], left, measured)
        arrays = reliability, 1 - rounding, np.maximum(curvature, _LEAST_CURVATURE)
        yield Response._make(x.astype(np.float32) for x in arrays)


def fit_reliability(response: Response, proven: np.ndarray, dof: float) -> np.ndarray:
    """Return each gene's reliability: that of Poisson sampling, unless the data contradict it.

    Noise is not shared, so no pair's correlation can exceed the root of its reliabilities' product.

    Parameters
    ----------
    response
        What the measurement model says.
    proven
        Genes by genes: how large each correlation of scores is at least, or 0.
    dof
        The number of independent cells.
    """
    # A reliability is known to about sqrt(2 / n), and below that cannot be told from 0.
    reliability = np.maximum(response.if_sampled, (2 / dof) ** 0.5)
    impossible = proven**2 > np.outer(response.if_sampled, response.if_sampled)
    if np.count_nonzero(impossible) > np.count_nonzero(proven) / 2:
        # The counts are not a sample of a level, but the level itself.
        reliability = np.maximum(response.if_rounded, reliability)
    needed = proven**2 / np.maximum(reliability, proven)
    return np.maximum(reliability, needed.max(1))


def disattenuate(
    correlation: np.ndarray, reliability: np.ndarray, curvature: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the correlations of true levels, and their derivatives in those of the scores."""
    attenuation = np.outer(np.sqrt(reliability), np.sqrt(reliability))
    bend = np.outer(curvature, curvature)
    growth = np.clip(1 + bend * correlation / attenuation, np.exp(-bend), np.exp(bend))
    return (np.log(growth) / bend).clip(-1, 1), 1 / (attenuation * growth)
