"""Over-representation of gene sets, where well-measured genes are chosen more easily."""

import numpy as np
from scipy import special, stats

from .fdr import benjamini_hochberg

# The variance of the normal prior on the trend's coefficients, which keeps them finite.
_PRIOR_VARIANCE = 4.0


def chance_of_choice(is_chosen: np.ndarray, reliability: np.ndarray) -> np.ndarray:
    """Return each gene's chance of being chosen, given only how well it is measured.

    It is a logistic regression on a quadratic in the normal scores of the reliabilities, or a
    constant where AIC prefers that.
    """
    from sklearn.linear_model import LogisticRegression

    flat = np.full(len(is_chosen), is_chosen.sum() / max(len(is_chosen), 1))
    if is_chosen.all() or not is_chosen.any():
        return flat
    x = special.ndtri((stats.rankdata(reliability) - 0.5) / len(reliability))
    terms = np.column_stack([x, x**2])
    model = LogisticRegression(C=_PRIOR_VARIANCE, solver="newton-cholesky", tol=1e-8)
    fitted = model.fit(terms, is_chosen).predict_proba(terms)[:, 1]
    gain = stats.bernoulli.logpmf(is_chosen, fitted) - stats.bernoulli.logpmf(is_chosen, flat)
    return fitted if gain.sum() > terms.shape[1] else flat


def _odds_ratio(
    overlap: np.ndarray, set_size: np.ndarray, n_chosen: int, n_background: int
) -> np.ndarray:
    only_chosen, only_in_set = n_chosen - overlap, set_size - overlap
    neither = n_background - overlap - only_chosen - only_in_set
    with np.errstate(divide="ignore", invalid="ignore"):
        return overlap * neither / (only_chosen * only_in_set)


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Return the log of the binomial coefficient, which is -inf where k is out of range."""
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def over_representation(
    overlap: np.ndarray,
    expected: np.ndarray,
    set_size: np.ndarray,
    n_chosen: int,
    n_background: int,
) -> dict[str, np.ndarray]:
    """Test, for each set, whether the chosen genes hold more of its members than expected.

    The null is Fisher's noncentral hypergeometric distribution, at the odds of the expected table.
    The odds ratio is the sample's over those: infinite or NaN where the table has an empty cell.
    """
    odds = _odds_ratio(expected, set_size, n_chosen, n_background)
    odds = np.where(np.isfinite(odds) & (odds > 0), odds, 1)
    # All sets at once: scipy's distribution takes them one by one, and far more slowly.
    possible, size = np.arange(min(n_chosen, set_size.max()) + 1), set_size[:, None]
    ways = _log_choose(size, possible) + _log_choose(n_background - size, n_chosen - possible)
    mass = special.softmax(ways + np.log(odds)[:, None] * possible, axis=1)
    pvalue = np.where(overlap > 0, (mass * (possible >= overlap[:, None])).sum(1).clip(0, 1), 1)
    return {
        "odds_ratio": _odds_ratio(overlap, set_size, n_chosen, n_background) / odds,
        "pvalue": pvalue,
        "qvalue": benjamini_hochberg(pvalue),
    }
