"""How each gene's residual follows its true level, with the noise as measured from its counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .model.measurement import residual_response
from .poisson_noise import poisson_noise
from .residuals import Residuals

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
