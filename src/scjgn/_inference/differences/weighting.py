"""Where to look for changes: weights for the pairs' p-values, and a test for each gene.

A pair's weight comes from evidence that is independent of its own test if it does not change, so
weighting keeps the false discovery rate, and a wrong prior costs only power.
"""

import numpy as np
from scipy import optimize
from scipy.special import expit, exprel, logit

from .contrasts import simes

# What no weight goes below, so that a change where none is expected can still be found.
_LEAST_WEIGHT = 0.1
# Before the data, a rewired gene changes a third of its links. It shapes the weights alone.
_CHANGED_SHARE = 1 / 3


def _log_bayes_factor(z: np.ndarray) -> np.ndarray:
    """Return that of Johnstone and Silverman's quasi-Cauchy prior, which has no scale to set."""
    half_square = z * z / 2
    return half_square + np.log(exprel(-half_square) / 2)


def _prior_log_odds(log_bayes_factor: np.ndarray, least: float) -> float:
    """Return the log odds of the share that is not null, by maximum likelihood."""
    excess = np.expm1(np.minimum(log_bayes_factor, 50))

    def score(share: float) -> float:
        return float(np.sum(excess / (1 + share * excess)))

    if least >= 0.5 or score(0.5) >= 0:
        return 0
    return logit(least if score(least) <= 0 else optimize.brentq(score, least, 0.5, rtol=1e-3))


def link_weights(probability: np.ndarray) -> np.ndarray:
    """Return weights with mean 1, part of which is spread evenly."""
    return _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * probability / probability.mean()


def link_probability(pooled_z: np.ndarray, n_genes: int) -> np.ndarray:
    """Return each pair's probability of a link, in all groups together."""
    evidence = _log_bayes_factor(pooled_z)
    return expit(evidence + _prior_log_odds(evidence, 1 / n_genes))


def per_gene_sum(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Sum values over each gene's pairs, given arrays of the two ends by pairs."""
    return np.bincount(ends.ravel(), np.broadcast_to(values, ends.shape).ravel())


def gene_weights(
    z: np.ndarray, linked: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for both ends of each pair, a weight for how rewired that gene's other pairs look.

    Also returns the chance that each pair has changed, if one of its genes is rewired.
    """
    n_genes = ends.max() + 1
    prior = _CHANGED_SHARE * (linked + (1 - linked) / n_genes)
    log_odds = _log_bayes_factor(z) + logit(prior)
    evidence = np.log1p(-prior) + np.logaddexp(0, log_odds)
    total = per_gene_sum(evidence, ends)
    rewired = expit(total[ends] - evidence + _prior_log_odds(total, 1 / n_genes))
    return _LEAST_WEIGHT + rewired, expit(log_odds)


def gene_pvalues(pvalues: np.ndarray, weights: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return each gene's weighted Simes p-value, given weights for both ends of each pair."""
    n_genes = ends.max() + 1
    weighted = np.full((n_genes, n_genes), np.inf)
    weighted[ends, ends[::-1]] = pvalues * per_gene_sum(weights, ends)[ends] / weights
    return simes(weighted)
