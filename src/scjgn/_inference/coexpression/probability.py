"""The probability that a pair is correlated at all, by empirical Bayes.

A true correlation is 0, or else drawn from a normal slab. The share that are not 0 is learned, and
depends on how far two genes have the same partners: lowly expressed genes of one programme say
little about each other, but both go with its well-measured genes.
"""

import numpy as np
from scipy.special import expit, logit, softmax

from ..._runtime import gram
from .estimate import Correlations

# Of a typical correlation between true levels, within one cell type.
_SLAB_SD = 0.15
# Pairs share a prior if the cosine between their genes' correlations lies in one of these bins.
_SIMILARITIES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7])
# Correlations that together are smaller than this are chance, and make a gene like no other.
_NO_PARTNER = 0.02
_LOG_ODDS = np.arange(-12, 5.1, 0.25)
# Log Bayes factors are binned, so that fitting costs the same for any number of pairs.
_STEP, _LARGEST = 0.05, 20


def _posterior(log_factor: np.ndarray, stratum: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Return each pair's probability, given the share of its stratum that is correlated."""
    factors = np.exp(np.arange(-_LARGEST, _LARGEST + _STEP / 2, _STEP))
    place = np.rint((log_factor[tested].clip(-_LARGEST, _LARGEST) + _LARGEST) / _STEP)
    cell = stratum[tested].astype(np.int32) * len(factors) + place.astype(np.int32)
    counts = np.bincount(cell, minlength=(len(_SIMILARITIES) + 1) * len(factors))
    share = expit(_LOG_ODDS)
    likelihood = counts.reshape(-1, len(factors)) @ np.log1p(np.outer(factors - 1, share))
    # The share's log has a uniform prior: where pairs are few or say little, it is low but not 0.
    mean = softmax(likelihood + np.log1p(-share), axis=1) @ share
    return expit(log_factor + logit(mean).astype(np.float32)[stratum]) * (tested | tested.T)


def probability_correlated(pairs: Correlations) -> np.ndarray:
    """Return genes by genes, with 1 on the diagonal and 0 for a gene that is not active."""
    tested = np.triu(np.isfinite(pairs.se), 1)
    attenuation = np.outer(np.sqrt(pairs.reliability), np.sqrt(pairs.reliability))
    # A slab narrower than the noise could not be told from a slight fault in the null.
    signal_to_noise = np.maximum(_SLAB_SD * attenuation / pairs.null_sd, 1) ** 2
    shrinkage = signal_to_noise / (1 + signal_to_noise)
    log_factor = (pairs.z**2 * shrinkage - np.log1p(signal_to_noise)) / 2

    stratum = np.zeros(tested.shape, np.int8)
    # Posterior means, of which those between well-measured genes count for more.
    profiles = _posterior(log_factor, stratum, tested) * shrinkage * pairs.corr
    profiles *= np.sqrt(attenuation)
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), _NO_PARTNER)
    profiles[np.abs(profiles) < 1e-12] = 0  # subnormal products are slow
    similarity = np.abs(gram(profiles))
    for edge in _SIMILARITIES:
        stratum += similarity > float(edge)
    probability = _posterior(log_factor, stratum, tested)
    np.fill_diagonal(probability, 1)
    return probability
