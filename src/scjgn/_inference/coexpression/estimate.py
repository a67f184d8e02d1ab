"""Correlations of true levels, with their standard errors and tests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._counts.moments import Moments, compute_moments
from ..._counts.residuals import Residuals
from ..._counts.responses import Response, model_responses
from ..._runtime import row_blocks, thread_each
from ..tails import normal_equivalent
from .attenuation import disattenuate, fit_reliability
from .null import Null, fit_null

# No count model is exact. Without this, an atlas would report the model's own faults.
_MODEL_ERROR = 0.005


@dataclass(frozen=True)
class Correlations:
    """One group's pairs, as float32 genes by genes. A gene that is not active has none."""

    corr: np.ndarray
    """Of the log levels, unshrunk, with 1 on the diagonal."""
    se: np.ndarray
    """Its standard error; infinite for a gene that is not active."""
    z: np.ndarray
    """The test of independence: standard normal under the null, and 0 on the diagonal."""
    null_sd: np.ndarray
    """The standard deviation of the scores' correlation under the null."""
    reliability: np.ndarray
    """Per gene: the squared correlation of its score and its log level; 0 if it is not active."""
    null: Null


def _cumulants(moments: Moments, k: int, rows: slice) -> tuple[np.ndarray, np.ndarray]:
    """Return those of :func:`~scjgn._inference.tails.pair_cumulants`, for whole rows."""
    skewness, kurtosis, n_cells = moments.skewness[k], moments.kurtosis[k], moments.n_cells[k]
    third = np.outer(skewness[rows], skewness / np.sqrt(n_cells))
    return third, np.outer(kurtosis[rows], kurtosis / n_cells)


def _normal_scores(z: np.ndarray, moments: Moments, k: int) -> np.ndarray:
    """Correct, in place, for the heavy tails of sparse genes."""

    def correct(rows: slice) -> None:
        z[rows] = normal_equivalent(z[rows].astype(float), *_cumulants(moments, k, rows))

    thread_each(correct, row_blocks(len(z)))
    return z


def _of_group(moments: Moments, k: int, response: Response) -> Correlations:
    active, dof = moments.active[k], float(moments.dof[k])
    r, volatility = (x[k].astype(np.float32) for x in (moments.correlation, moments.volatility))
    np.fill_diagonal(r, 0)
    tested = np.outer(active, active)
    # Genes that are noisier in the same cells have a noisier correlation.
    sd = np.sqrt(np.maximum(1 + volatility @ volatility.T, 1) / (dof - 2))
    loading = (moments.measurement.depth_loading[k] * active).astype(np.float32)
    loading = np.outer(loading, loading)

    by_reliability = np.lexsort((moments.kurtosis[k], response.if_sampled))  # whatever their order
    null = fit_null(r / sd, loading / sd, by_reliability[active[by_reliability]], dof)
    r = (r - null.depth_variance * loading).clip(-1 + 1e-6, 1 - 1e-6)
    np.fill_diagonal(r, 0)
    sd = np.hypot(null.spread * sd, _MODEL_ERROR)
    z = _normal_scores(np.arctanh(r) / sd, moments, k)

    # The largest z that chance gives among so many pairs.
    by_chance = float(np.sqrt(2 * np.log(z.size)))
    proven = np.abs(r) * (1 - by_chance / np.maximum(np.abs(z), by_chance))
    reliability = fit_reliability(response, proven, dof)
    corr, slope = disattenuate(r, reliability, response.curvature)
    # The reliabilities are estimates too, each with a standard error of sqrt(2 / n) * noise.
    relative = ((1 - reliability) / reliability) ** 2 / (2 * dof)
    se = np.sqrt((slope * sd * (1 - r**2)) ** 2 + corr**2 * np.add.outer(relative, relative))
    se[~tested] = np.inf
    np.fill_diagonal(corr, 1)
    np.fill_diagonal(se, 0)
    return Correlations(corr, se, z, sd, reliability * active, null)


def true_correlations(residuals: Residuals) -> Iterator[Correlations]:
    """Pass over the cells twice, and yield each group's correlations of true levels."""
    moments = compute_moments(residuals)
    for k, response in enumerate(model_responses(residuals)):
        yield _of_group(moments, k, response)
