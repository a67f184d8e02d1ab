"""Empirical Bayes for two hypotheses (Efron 2008): the prior is what all the cases bear out."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit


def two_group_posterior(log_ratio: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return each case's probability of the first hypothesis, from its log likelihood ratio.

    One case of each kind is counted in advance, so without evidence the prior is a half.
    """

    def loss(prior: float) -> float:
        likelihood = np.sum(weights * np.logaddexp(np.log(prior) + log_ratio, np.log1p(-prior)))
        return -likelihood - np.log(prior * (1 - prior))

    return expit(log_ratio + logit(minimize_scalar(loss, bounds=(0, 1)).x))
