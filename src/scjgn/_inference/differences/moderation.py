"""Few replicates give poor variances, so pairs share them, as in a moderated t-test."""

import numpy as np
from scipy import optimize
from scipy.special import digamma, polygamma

# A prior that is estimated from n pairs is itself uncertain; beyond 100 degrees, t is normal.
_MAX_PRIOR_DOF, _PAIRS_PER_PRIOR_DOF = 100, 5


def _prior(ratios: np.ndarray, dof: float) -> tuple[float, float]:
    """Return the scale and degrees of freedom of the true ratios, from the moments of the logs."""
    logs = np.log(ratios) - digamma(dof / 2) + np.log(dof / 2)
    excess = logs.var() - polygamma(1, dof / 2)
    prior_dof = min(_MAX_PRIOR_DOF, len(ratios) / _PAIRS_PER_PRIOR_DOF)
    if excess > polygamma(1, prior_dof / 2):
        prior_dof = optimize.brentq(lambda d: polygamma(1, d / 2) - excess, 1e-3, prior_dof)
    return np.exp(logs.mean() + digamma(prior_dof / 2) - np.log(prior_dof / 2)), prior_dof


def moderate(ratios: np.ndarray, dof: float, stratum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink variance ratios towards their stratum's, as in a moderated t-test.

    Returns the ratios, at least 1, and their degrees of freedom.
    """
    moderated, total_dof = np.empty_like(ratios), np.empty_like(ratios)
    for one in np.unique(stratum):
        members = stratum == one
        # Genes that some replicates lack can agree exactly, which would distort the logs.
        own = np.maximum(ratios[members], 1e-3)
        scale, prior_dof = _prior(own, dof)
        moderated[members] = (prior_dof * scale + dof * own) / (prior_dof + dof)
        total_dof[members] = prior_dof + dof
    return np.maximum(moderated, 1), total_dof
