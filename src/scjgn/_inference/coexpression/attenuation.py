"""From the correlation of two genes' scores to that of their true levels.

If a score has squared correlation a^2 with its gene's log level z (its reliability), and its
expectation goes like exp(k z), then levels with correlation rho give scores with correlation

    r = a_u a_v (exp(k_u k_v rho) - 1) / (k_u k_v).

With k = 0 this is Spearman's correction for attenuation.
"""

import numpy as np

from ..._counts.responses import Response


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
