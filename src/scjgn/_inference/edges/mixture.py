"""The prior on a pair's partial correlations in all groups, learned from the data by EM.

A pair is unlinked, or linked in one of two ways. *Shared*: it has one effect size, and each group
includes the link with a probability of its own. *Separate*: each group includes a link or not, with
a size of its own. Sizes come from a grid of normals, as in ashr (Stephens 2017).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from ..._runtime import kernel, row_slices, thread_map

# Each size on the grid is spread over the step to the next, so that the prior has no gaps.
_GRID_RATIO, _SPREAD = 1.5, 0.33
# The smallest size, in standard errors. Anything smaller could not be told from no link.
_SMALLEST_SIZE = 2.0
# Links of each size that are counted in advance, so that no size is ruled out.
_PRIOR_LINKS = 0.2
# Likelihoods are kept above this, relative to the best, so that no product underflows.
_LEAST_LOG_LIKELIHOOD = -30.0
# The part of its last step that a proportion repeats, once EM moves its log odds by less than this.
_MOMENTUM, _NEAR = 0.85, 0.1
_ENTRIES_PER_TASK = 2**13


class Posterior(NamedTuple):
    """Of each group and pair."""

    probability: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    linked: np.ndarray
    """Per pair: the probability of being linked in either way."""


class _Counts(NamedTuple):
    """Expected numbers of pairs."""

    by_size: np.ndarray
    included: np.ndarray
    """Shared and separate, by groups."""
    by_component: np.ndarray


@kernel
def _expectation(
    z: np.ndarray,
    scale: np.ndarray,
    prior: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    inclusion: np.ndarray,
    shared_fraction: float,
    first: int,
    last: int,
    posterior: Posterior,
    counts: _Counts,
) -> None:
    n_groups, n_sizes = len(z), len(sizes)
    density, precision = np.empty((n_groups, n_sizes)), np.empty((n_groups, n_sizes))
    if_shared, shared = np.empty((n_groups, n_sizes)), np.empty(n_sizes)
    if_separate = np.empty(n_groups)
    for pair in range(first, last):
        unlinked, separate = 1 - prior[pair], prior[pair] * (1 - shared_fraction)
        for j in range(n_sizes):
            shared[j] = prior[pair] * shared_fraction * weights[j]
        for k in range(n_groups):
            top = null = -(z[k, pair] ** 2) / 2
            for j in range(n_sizes):
                centre = sizes[j] * scale[k, pair]
                precision[k, j] = 1 / (1 + (_SPREAD * centre) ** 2)
                density[k, j] = -((z[k, pair] - centre) ** 2) * precision[k, j] / 2
                top = max(top, density[k, j])
            absent, any_size = math.exp(max(null - top, _LEAST_LOG_LIKELIHOOD)), 0.0
            for j in range(n_sizes):
                relative = density[k, j] - top
                is_near = relative > _LEAST_LOG_LIKELIHOOD
                density[k, j] = math.exp(relative) * math.sqrt(precision[k, j]) if is_near else 0.0
                any_size += weights[j] * density[k, j]
            if_separate[k] = inclusion[1, k] * any_size + (1 - inclusion[1, k]) * absent
            unlinked *= absent
            separate *= if_separate[k]
            total = unlinked + separate
            for j in range(n_sizes):
                if_shared[k, j] = inclusion[0, k] * density[k, j] + (1 - inclusion[0, k]) * absent
                shared[j] *= if_shared[k, j]
                total += shared[j]
            unlinked, separate = unlinked / total, separate / total
            for j in range(n_sizes):
                shared[j] /= total

        posterior.linked[pair] = 1 - unlinked
        counts.by_component[0] += 1 - unlinked - separate
        counts.by_component[1] += separate
        for j in range(n_sizes):
            counts.by_size[j] += shared[j]
        for k in range(n_groups):
            in_shared = in_separate = first_moment = second_moment = 0.0
            for j in range(n_sizes):
                one = inclusion[0, k] * density[k, j] * shared[j] / if_shared[k, j]
                own = inclusion[1, k] * density[k, j] * weights[j] * separate / if_separate[k]
                counts.by_size[j] += own
                in_shared, in_separate = in_shared + one, in_separate + own
                variance = (_SPREAD * sizes[j]) ** 2 * precision[k, j]
                mean = precision[k, j] * sizes[j] + variance * scale[k, pair] * z[k, pair]
                first_moment += (one + own) * mean
                second_moment += (one + own) * (mean * mean + variance)
            counts.included[0, k] += in_shared
            counts.included[1, k] += in_separate
            posterior.probability[k, pair] = in_shared + in_separate
            posterior.mean[k, pair] = first_moment
            posterior.variance[k, pair] = second_moment - first_moment * first_moment


@dataclass(frozen=True)
class Mixture:
    """What links are like, given that a pair is linked."""

    sizes: np.ndarray
    """Partial correlations of true levels: the positive ones, then their negatives."""
    weights: np.ndarray
    inclusion: np.ndarray
    """Shared and separate, by groups: the probability that the group has the link."""
    shared_fraction: float
    velocity: np.ndarray | float = 0.0
    """The last step in the proportions' log odds."""

    @classmethod
    def initial(cls, dof: np.ndarray) -> Self:
        """Return an even prior, from the smallest size that the cells could show up to 1."""
        smallest = min(_SMALLEST_SIZE / np.sqrt(dof.sum()), 1 / _GRID_RATIO)
        positive = np.geomspace(smallest, 1, int(-np.log(smallest) / np.log(_GRID_RATIO)) + 2)
        weights = np.full(2 * len(positive), 0.5 / len(positive))
        return cls(np.r_[positive, -positive], weights, np.repeat([[0.9], [0.5]], len(dof), 1), 0.5)

    def step(self, z: np.ndarray, scale: np.ndarray, prior: np.ndarray) -> tuple[Posterior, Self]:
        """Return the posterior, and the EM update.

        A link of some size makes ``z`` normal around that size times ``scale``; both are groups by
        pairs. ``prior`` is each pair's probability of being linked.
        """
        posterior = Posterior._make([*np.empty((3, *z.shape)), np.empty(len(prior))])
        data = [np.ascontiguousarray(x, float) for x in (z, scale, prior)]
        own = self.sizes, self.weights, self.inclusion, self.shared_fraction

        def expect(pairs: slice) -> _Counts:
            counts = _Counts(0 * self.weights, 0 * self.inclusion, np.zeros(2))
            _expectation(*data, *own, pairs.start, pairs.stop, posterior, counts)
            return counts

        tasks = row_slices(len(prior), max(_ENTRIES_PER_TASK // len(z), 1)) or [slice(0, 0)]
        parts = zip(*thread_map(expect, tasks), strict=True)
        by_size, included, by_component = (np.sum(part, axis=0) for part in parts)
        # Signs are taken to be even, or leak, which has the sign of the links, would pass for them.
        weights = by_size + np.roll(by_size, len(by_size) // 2) + _PRIOR_LINKS
        # Proportions have uniform priors, so that none reaches 0 or 1.
        inclusion = (included + 1) / (by_component[:, None] + 2)
        shared_fraction = float(by_component[0] + 1) / (by_component.sum() + 2)
        target = np.r_[weights / weights.sum(), inclusion.ravel(), shared_fraction]
        return posterior, self._towards(target)

    def _towards(self, target: np.ndarray) -> Self:
        """Take the EM step, and go on with the last one as far as they agree, for EM is slow."""
        now = logit(np.r_[self.weights, self.inclusion.ravel(), self.shared_fraction])
        step = logit(target) - now
        step += _MOMENTUM * self.velocity * (step * self.velocity > 0) * (np.abs(step) < _NEAR)
        weights, inclusion, (shared,) = np.split(expit(now + step), [len(self.sizes), -1])
        return type(self)(
            self.sizes, weights / weights.sum(), inclusion.reshape(2, -1), shared, step
        )
