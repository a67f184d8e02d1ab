"""How well counts measure each gene, according to the count model."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, softmax

from ..expression import Measurement
from .response import Response, response
from .zinb import CountModel

# Dispersions (1 / size), from practically Poisson to a gene that is on in few cells.
_LOG_DISPERSIONS = np.linspace(np.log(1e-3), np.log(1e2), 200)
# The means and spreads that the genes' log dispersions may have.
_MEANS, _SPREADS = _LOG_DISPERSIONS[::4], np.geomspace(0.2, 3, 6)
# In standard errors: a measured noise that is nearer than this to the model's agrees with it.
_CONTRADICTION = 3


def _moderated_size(model: CountModel) -> np.ndarray:
    """Return each gene's size, drawn towards the other genes' as far as its counts leave it open.

    A lowly expressed gene's own estimate is often 0 by chance, which would make it all noise. Log
    dispersions get a normal prior, whose mean and spread are learned from all genes.
    """
    mean = model.mean[:, None] * model.average(np.exp(model.grid.nodes))
    n_cells = model.cells_at_node.sum() * (1 - model.dropout[:, None])
    dispersion = np.exp(_LOG_DISPERSIONS)
    # The log of variance / mean is about normal, with a variance that hardly depends on it.
    error = np.log1p(mean / model.size[:, None]) - np.log1p(mean * dispersion)
    variance = 2 * (1 + dispersion / (1 + mean * dispersion)) / n_cells
    likelihood = softmax(-(error**2 / variance + np.log(variance)) / 2, axis=1)
    distance = (_LOG_DISPERSIONS - _MEANS[:, None]) / _SPREADS[:, None, None]
    priors = softmax(-(distance**2) / 2, axis=-1).reshape(-1, len(dispersion))
    evidence = np.log(likelihood @ priors.T + 1e-300).sum(0)
    prior = softmax(evidence) @ priors
    posterior = likelihood * prior + 1e-300
    return np.exp(-posterior @ _LOG_DISPERSIONS / posterior.sum(1))


def _without_off(model: CountModel) -> CountModel:
    """Return the model whose levels have the same mean and variance, and are never off."""
    on = 1 - model.off
    size = on / (1 / model.size + model.off)
    return replace(model, mean=on * model.mean, size=size, off=np.zeros_like(on))


def _share_kept(model: CountModel, variance: np.ndarray) -> np.ndarray:
    """Return the share of a score's variance, and of its covariance, that excess zeros leave.

    Besides the counts that are lost, real zeros count for less, as they may be dropouts; and cells
    in which the gene is off cannot be told apart.
    """
    sampled = np.exp(model.log_zero_probability(model.grid.nodes))
    p_zero = (model.off + (1 - model.off) * sampled).clip(1e-9, 1 - 1e-9)
    edge = ndtri(p_zero)
    density = np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi)
    of_zeros, of_others = density**2 / p_zero, 1 - p_zero + edge * density
    told_apart = np.where(model.off > 0, (of_zeros + of_others) / variance, 1).clip(max=1)
    doubted = model.dropout_given_zero(model.grid.nodes) * (of_zeros / variance).clip(max=1)
    return (1 - model.dropout) * (1 - doubted) * told_apart


def _standardized(model: CountModel, *, moderate: bool) -> tuple[np.ndarray, Response]:
    """Return the score's variance, and at each depth its response once that is scaled to 1."""
    smooth = _without_off(model)
    size = _moderated_size(smooth) if moderate else smooth.size
    at = response(smooth.expected(model.grid.nodes), size)
    kept = _share_kept(model, at.variance)
    variance = model.average(kept * at.variance).clip(1e-12, 1)
    gain = kept / np.sqrt(variance)
    return variance, at._replace(signal=gain**2 * at.signal, covariance=gain * at.covariance)


def _of_group(model: CountModel) -> Measurement:
    variance, at = _standardized(model, moderate=False)
    # Two genes are measured best in the same cells, so squares are averaged over depths.
    return Measurement(
        rounding_noise=1 - variance,
        sampling_noise=1 - model.average(at.covariance**2).clip(0, variance),
        depth_loading=np.sqrt(model.average((at.covariance / at.log_sd) ** 2).clip(0)),
    )


def measurement(models: list[CountModel]) -> Measurement:
    """Return arrays of groups by genes."""
    return Measurement(*np.stack([_of_group(model) for model in models], axis=1))


def residual_response(
    model: CountModel, left: np.ndarray, noise: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return how each gene's residual follows what covariates leave of its log level z.

    Parameters
    ----------
    model
        One group's fit.
    left
        The share of the score's variance that covariates leave. They explain only signal, and the
        less of the level's spread remains, the more nearly linear the score is in it.
    noise
        The share of the residual's variance that is Poisson noise, if that was measured. It wins
        where it contradicts the model, as for a marker, whose level is far from log-normal.

    Returns
    -------
    The reliability, which is their squared correlation; and the curvature k, for which the
    expected residual goes like exp(k z).
    """
    _, at = _standardized(model, moderate=True)
    parts = at.signal, at.covariance**2, at.covariance**2 * at.curvature
    whole, linear, bend = (model.average(x).clip(1e-12) for x in parts)
    signal = 1 - (1 - whole) / left
    if noise is not None:
        gap = (1 - noise) * model.average(_share_kept(model, at.variance)) - signal
        by_chance = _CONTRADICTION * noise * np.sqrt(2 / model.cells_at_node.sum())
        signal += gap * (1 - by_chance**2 / (gap**2 + 1e-12)).clip(0)
    signal = signal.clip(1e-12, 1)
    remaining = signal * left / (signal * left + (1 - left).clip(0))
    return signal * (linear / whole).clip(max=1) ** remaining, bend / linear * np.sqrt(remaining)
