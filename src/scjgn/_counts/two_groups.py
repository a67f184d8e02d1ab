"""Empirical Bayes for two hypotheses (Efron 2008): the prior is what all the cases bear out."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit


def two_group_posterior(log_ratio: np.ndarray, in_advance: int = 1) -> np.ndarray:
    """Return each case's probability of the first hypothesis, from its log likelihood ratio.

    So many cases of the first kind, and one of the second, are counted ``in_advance``.
    """

    def loss(prior: float) -> float:
        likelihood = np.logaddexp(np.log(prior) + log_ratio, np.log1p(-prior)).sum()
        return -likelihood - in_advance * np.log(prior) - np.log1p(-prior)

    return expit(log_ratio + logit(minimize_scalar(loss, bounds=(0, 1)).x))
