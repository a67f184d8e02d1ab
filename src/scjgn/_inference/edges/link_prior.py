"""The prior probability of a link, given the links around it and the user's list of known pairs.

Gene networks cluster and have hubs, so a pair is more likely linked if short paths join its genes,
or if they have many other links; and so are genes that vary well beyond their noise. How much more,
if at all, is learned by logistic regression.
"""

import numpy as np
from scipy.special import expit, logit

from .screening import Screen

# The other links' probabilities already hold this pair's evidence, so what they add is partly
# counted twice. Unbounded, a cluster would talk itself into being complete.
_MAX_PRIOR = 0.25
# Probabilities count from here up, which keeps the graph sparse.
_LEAST_PROBABILITY = 0.01
# Numbers of two-step and three-step paths below which more of them hardly matter.
_FEW_PATHS = 0.1, 0.3
# Normal priors: a vague one on the intercept, and standard ones on the slopes.
_PRIOR_PRECISION = np.array([0.01, 1, 1, 1, 1, 1])
_TOLERANCE = 1e-6


class LinkPrior:
    """A regression over the candidates, the known pairs, and a sample that stands for the rest."""

    def __init__(self, screen: Screen, active: np.ndarray, reliability: np.ndarray) -> None:
        used = screen.is_candidate | screen.is_known | screen.is_sampled
        self._pairs = screen.pairs(used, len(active))
        self._is_candidate, self._is_known = screen.is_candidate[used], screen.is_known[used]
        signal = np.log(reliability / np.median(reliability))
        self._signal = signal[self._pairs.source] + signal[self._pairs.target]
        is_sampled = screen.is_sampled[used]
        n_pairs = active.sum() * (active.sum() - 1) / 2
        stands_for = max(n_pairs - np.count_nonzero(~is_sampled), 0) / max(is_sampled.sum(), 1)
        self._weight = np.where(is_sampled, stands_for, 1)
        self.overall = (screen.is_neighbor.sum() + 0.5) / (2 * n_pairs + 1)
        """A rough prior for any pair."""
        self.coefficients = np.r_[logit(self.overall), np.zeros(len(_PRIOR_PRECISION) - 1)]

    def _spread(self, of_candidates: np.ndarray) -> np.ndarray:
        values = np.zeros(len(self._weight))
        values[self._is_candidate] = of_candidates
        return values

    def _features(self, probability: np.ndarray) -> np.ndarray:
        """Return features by pairs, none of which uses the pair's own link."""
        pairs, own = self._pairs, self._spread((probability - _LEAST_PROBABILITY).clip(0))
        ends = np.array([pairs.source, pairs.target])
        two_steps, walks = map(pairs.mean_by_pair, pairs.walks(own, own, own))
        three_steps = walks - own * (pairs.sum_by_gene(own**2)[ends].sum(0) - own**2)
        return np.array(
            [
                np.ones(len(own)),
                np.log1p(two_steps / _FEW_PATHS[0]),
                np.log1p(three_steps.clip(0) / _FEW_PATHS[1]),
                np.log1p(pairs.sum_by_gene(own)[ends] - own).sum(0),
                self._signal,
                self._is_known,
            ]
        )

    def update(self, probability: np.ndarray, linked: np.ndarray) -> np.ndarray:
        """Return each candidate's prior, from its weight in the graph and its posterior."""
        features, outcome = self._features(probability), self._spread(linked)
        gain = np.inf
        while gain > _TOLERANCE:  # Newton's method, in steps that change no odds over twentyfold
            fitted = expit(self.coefficients @ features)
            gradient = features @ (outcome - self._weight * fitted)
            gradient -= _PRIOR_PRECISION * self.coefficients
            curvature = features * (self._weight * fitted * (1 - fitted)) @ features.T
            step = np.linalg.solve(curvature + np.diag(_PRIOR_PRECISION), gradient)
            self.coefficients += step / max(1, np.abs(step @ features).max() / 3)
            gain = step @ gradient
        features = features[:, self._is_candidate]
        surroundings = np.minimum(self.coefficients[:-1] @ features[:-1], logit(_MAX_PRIOR))
        return expit(surroundings + self.coefficients[-1] * features[-1])
