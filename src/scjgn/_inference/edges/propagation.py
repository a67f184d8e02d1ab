"""Expectation propagation (Minka 2001): tests of links and their posterior improve each other.

Each gene is regressed on its candidates' expected true levels. Every slope but the one under test
has a normal prior, its *site*, which stands in for the mixture's posterior of that link.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._counts.moments import Moments
from ..._runtime import stop_if_cancelled, thread_map
from ...ggm._regression import regress
from ..noise import noise_odds
from ..null import PairNull, effective_dof
from .link_prior import LinkPrior
from .mixture import Mixture, Posterior
from .pairs import Pairs
from .screening import Screen

# All pairs move at once, so full steps overshoot. A pair shortens its own step each time it turns
# back (Kesten 1958), and one that swings between two explanations settles between them.
_LONGEST_STEP, _TURNS_TO_HALVE = 0.5, 3
# Slow cycles seldom turn, so time counts too.
_ROUNDS_PER_TURN = 6
# In a programme of a few genes, a partial correlation is about a third of the correlation.
_PROGRAM_SCALE = 0.1
# Standard errors of a correlation that may be chance; and a site's least variance, in squared ones.
_UNCLEAR, _NARROW = 1.5, 1e-3
# A posterior that is wider than the likelihood has no normal site, so sites narrow it to this.
_MAX_VARIANCE_RATIO = 0.9
# The relative error of the leak that calibration takes out, as the noise is not known exactly.
_LEAK_ERROR = 0.5
_MAX_ROUNDS = 300
# A smaller network is held to the tolerance of this many links, a tenth of one by default.
_FEWEST_LINKS = 100


class Estimates(NamedTuple):
    """Groups by pairs, each free of the pair's own site."""

    direct: np.ndarray
    """The partial correlation that is not leak."""
    variance: np.ndarray
    """Its variance, were the scores normal."""
    observed: np.ndarray
    """The posterior partial correlation of the scores, leak and all."""


@dataclass(frozen=True)
class Fit:
    """The fixed point."""

    pcor: np.ndarray
    z: np.ndarray
    probability: np.ndarray
    mixture: Mixture
    n_iter: int
    converged: bool


def _regressions(
    moments: Moments,
    k: int,
    pairs: Pairs,
    site: np.ndarray,
    residual: np.ndarray,
    odds: np.ndarray,
    observed: np.ndarray,
) -> tuple[Estimates, np.ndarray]:
    """Return one group's estimates, and each gene's new residual variance."""
    to_slope = np.sqrt(residual[pairs.response] / residual[pairs.neighbor])
    mean, precision = site[0, pairs.pair] * to_slope, 1 / (site[1, pairs.pair] * to_slope**2)
    fit = regress(
        moments.correlation[k],
        pairs.matrix(mean),
        information=moments.dof[k] / residual,
        prior_mean=mean,
        prior_precision=precision,
        calibration=pairs.matrix(odds[pairs.response] * observed[pairs.pair] * to_slope),
    )
    # Dividing a posterior by its prior leaves what the data say.
    gained = np.maximum(1 / fit.variance - precision, 1e-6)
    estimate = (mean + (fit.slope - mean) / fit.variance / gained) / to_slope
    # The two ends see the same cells, so their mean is no more precise than either.
    weight = np.sqrt(gained) * to_slope
    scale = pairs.mean_by_pair(weight)
    direct = pairs.mean_by_pair(estimate * weight) / scale
    estimates = Estimates(direct, scale**-2, pairs.mean_by_pair(fit.on_scores / to_slope))
    return estimates, fit.residual.clip(max=1)


class _State:
    """What one round hands to the next; arrays are groups by candidates, or by genes."""

    def __init__(
        self, moments: Moments, screen: Screen, noise: np.ndarray, member: np.ndarray
    ) -> None:
        self.moments, self.noise = moments, noise * ~member
        self.pairs = pairs = screen.pairs(screen.is_candidate, len(member))
        self.null = PairNull.of(moments, pairs.source, pairs.target)
        self.is_neighbor = screen.is_neighbor[screen.is_candidate]
        # Pairs of a programme keep a wide site, on the scale of their clear correlation.
        marginal = np.abs(moments.correlation[:, pairs.source, pairs.target])
        clear = (marginal - _UNCLEAR / np.sqrt(moments.dof[:, None])).clip(0)
        width = _PROGRAM_SCALE * clear**2 + _NARROW / moments.dof[:, None]
        self.program_site = np.array([0 * width, width])
        self.in_program = member[pairs.source] | member[pairs.target]

        self.direct, self.observed, self.last_move, self.turns = np.zeros((4, *marginal.shape))
        # At first the screen's neighbours are nearly free, and all other slopes nearly 0.
        start = np.where(self.is_neighbor, 0.1, 0.05 / moments.dof[:, None])
        self.site = np.array([self.direct, start])
        self.has_sites_to_fit = not self.in_program.all()
        self.step = np.ones(marginal.shape)
        self.residual, self.odds = np.ones(noise.shape), np.zeros(noise.shape)

    def estimate(self) -> tuple[Estimates, np.ndarray]:
        """Regress every gene, and return the estimates and their variances under the null."""
        site = np.where(self.in_program, self.program_site, self.site)

        def in_group(k: int) -> tuple[Estimates, np.ndarray]:
            own = site[:, k], self.residual[k], self.odds[k], self.observed[k]
            return _regressions(self.moments, k, self.pairs, *own)

        groups, residual = zip(*thread_map(in_group, range(len(self.odds))), strict=True)
        self.residual += self.step.max(initial=0) * (np.array(residual) - self.residual)
        estimates = Estimates._make(np.stack(groups, axis=1))
        leak_error = _LEAK_ERROR * (self.observed - self.direct)
        return estimates, self.null.variance(estimates.direct, estimates.variance) + leak_error**2

    def attenuation(self) -> np.ndarray:
        """Return how much weaker a link between true levels looks, relative to a typical link."""
        own = (1 + noise_odds(self.noise, self.residual)) ** -0.5
        both = own[:, self.pairs.source] * own[:, self.pairs.target] * self.null.tested
        typical = both[:, self.is_neighbor][self.null.tested[:, self.is_neighbor]]
        return both / (typical.mean() if len(typical) else 1)

    def move(self, estimates: Estimates, variance: np.ndarray, posterior: Posterior) -> None:
        """Move the sites towards those that would give this posterior of the links."""
        attenuation = self.attenuation()
        mean = posterior.mean * attenuation
        ratio = (posterior.variance * attenuation**2 / variance).clip(1e-4, _MAX_VARIANCE_RATIO)
        site = np.array([mean - ratio * estimates.direct, ratio * estimates.variance.clip(max=1)])
        move, is_first = mean - self.direct, not self.last_move.any()
        self.site += self.step * (site / (1 - ratio) - self.site)
        self.direct += self.step * move
        self.observed += self.step * ((mean if is_first else estimates.observed) - self.observed)
        self.turns += move * self.last_move < 0
        self.turns += 1 / _ROUNDS_PER_TURN
        self.step, self.last_move = _LONGEST_STEP / (1 + self.turns / _TURNS_TO_HALVE), move
        self.odds += self.step.max(initial=0) * (noise_odds(self.noise, self.residual) - self.odds)


def propagate(
    moments: Moments, screen: Screen, noise: np.ndarray, member: np.ndarray, tol: float
) -> Fit:
    """Iterate until a round moves less than the fraction ``tol`` of all probability of links."""
    state = _State(moments, screen, noise, member)
    link_prior = LinkPrior(screen, moments.active.sum(0) > 0, 1 - noise.min(0))
    mixture, probability = Mixture.initial(effective_dof(moments)), np.zeros(state.direct.shape)
    prior, graph = np.full(probability.shape[1], link_prior.overall), np.zeros(probability.shape[1])
    for n_iter in range(1, _MAX_ROUNDS + 1):
        stop_if_cancelled()
        # Fixed sites need one round for the residual variances, and one for the estimates.
        if n_iter <= 2 or state.has_sites_to_fit:
            estimates, variance = state.estimate()
        z = estimates.direct / np.sqrt(variance) * state.null.tested
        posterior, mixture = mixture.step(z, state.attenuation() / np.sqrt(variance), prior)
        moved = np.abs(posterior.probability - probability).sum()
        change = moved / max(probability.sum(), _FEWEST_LINKS)
        probability = posterior.probability
        if converged := bool(change < tol and n_iter > 1):
            break
        # A programme has no sparse truth to settle on, so its pairs count by their own evidence.
        odds_ratio = link_prior.overall * (1 - prior) / prior
        own = odds_ratio / (1 - posterior.linked + odds_ratio * posterior.linked)
        target = probability.max(0) * np.where(state.in_program, own, 1)
        graph += np.where(state.in_program, 1, state.step.min(0)) * (target - graph)
        step = np.where(state.in_program, 1, state.step.max(initial=0))
        prior += step * (link_prior.update(graph, posterior.linked) - prior)
        if n_iter == 1 or state.has_sites_to_fit:
            state.move(estimates, variance, posterior)
    return Fit(estimates.direct, z, probability, mixture, n_iter, converged)
