"""Every transform, as a replayable source of score blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np

from ..._runtime import require_memory, thread_map
from ..expression import Expression
from ..model import CountModel, estimate_depth, fit_count_models, measurement, totals_as_estimate
from ..shared_depth import without_spurious_depth
from ..sources.blocks import Block, as_dense
from ..sources.sliced import SlicedSource
from .copula import CopulaScorer
from .ranks import nonparanormal, zero_inflated_zscores
from .zeros import tell_zeros_apart

Transform: TypeAlias = Literal[
    "auto", "copula", "nonparanormal", "zi_zscore", "log", "ecdf", "none"
]
TRANSFORMS: tuple[Transform, ...] = get_args(Transform)
COUNT_TRANSFORMS = ("copula", "zi_zscore")
Scorer: TypeAlias = Callable[[Block, np.ndarray], np.ndarray]

# The values, their scores per group, and the scores of all groups together.
_BYTES_PER_GATHERED_ENTRY = 24


@dataclass(frozen=True)
class Scores:
    """Cells, and per group a function from a block and its log depths to dense scores."""

    expression: Expression
    scorers: Sequence[Scorer]
    models: list[CountModel]
    """Per group; empty where the values are not counts."""

    def of_groups(self, groups: np.ndarray) -> "Scores":
        """Return some groups, numbered anew."""
        models = [self.models[k] for k in groups] if self.models else []
        return Scores(self.expression.of_groups(groups), [self.scorers[k] for k in groups], models)

    def gather(self) -> list[np.ndarray]:
        """Return each group's scores, cells by genes."""
        scorers, log_depth = self.scorers, np.log(self.expression.size_factors)
        return self.expression.cells.collect(lambda k, *block: scorers[k](*block), log_depth)


def unchanged(block: Block, _: np.ndarray) -> np.ndarray:
    """Score values that are scores already."""
    return as_dense(block)


def _per_depth(block: Block, log_depth: np.ndarray) -> np.ndarray:
    return as_dense(block) / np.exp(log_depth)[:, None]


def _logged(normalize: Scorer, block: Block, log_depth: np.ndarray) -> np.ndarray:
    return np.log1p(normalize(block, log_depth))


def with_count_models(
    expression: Expression, transform: Transform
) -> tuple[Expression, list[CountModel]]:
    """Fit the count model, and add what it tells about noise and about depth."""
    zi_zscore = transform == "zi_zscore"
    models = fit_count_models(expression, parsimonious=not zi_zscore)
    depth_order = expression.size_factors
    totals = None if expression.depth is None else expression.depth.totals
    if totals is not None and transform == "copula":
        expression = replace(expression, depth=estimate_depth(expression, totals, models))
        models = fit_count_models(expression)
    elif totals is not None:
        depth = totals_as_estimate(expression, totals, models, scores_skip_dropouts=zi_zscore)
        expression = replace(expression, depth=depth)
    if transform == "copula":
        models = tell_zeros_apart(expression, models, depth_order)
    measured = measurement(models)
    if expression.kind == "fractional" and transform not in COUNT_TRANSFORMS:  # nothing is rounded
        measured = measured._replace(rounding_noise=expression.measurement.rounding_noise)
    return replace(expression, measurement=measured), models


def _dropout_probability(
    models: list[CountModel], k: int, block: Block, log_depth: np.ndarray
) -> np.ndarray:
    return models[k].dropout_given_zero(log_depth) * (as_dense(block) <= 0.5)


def gather_dropout_probabilities(
    expression: Expression, models: list[CountModel]
) -> list[np.ndarray]:
    """Return, per group, the probability that each count is a dropout, cells by genes."""
    log_depth = np.log(expression.size_factors)
    return expression.cells.collect(partial(_dropout_probability, models), log_depth)


def _ranked(scores: Scores, transform: Transform, threshold: float) -> Scores:
    expression, cells, groups = scores.expression, scores.expression.cells, scores.gather()
    if transform == "zi_zscore":
        for k, dropout in enumerate(gather_dropout_probabilities(expression, scores.models)):
            groups[k] = zero_inflated_zscores(groups[k], (dropout >= threshold) & (dropout > 0))
    elif expression.fills is not None:
        rank = partial(nonparanormal, truncate=transform == "nonparanormal")
        groups = expression.fills.score(groups, np.log(expression.size_factors), rank)
    else:
        for k, values in enumerate(groups):
            groups[k] = nonparanormal(values, truncate=transform == "nonparanormal")
    cells = replace(cells, source=SlicedSource(cells.spread(groups)))
    ranked = replace(expression, cells=cells, kind="gaussian")
    return Scores(ranked, [unchanged] * cells.n_groups, scores.models)


def make_scores(expression: Expression, transform: Transform, *, threshold: float = 0.5) -> Scores:
    """Fit a transform to each group.

    Parameters
    ----------
    expression
        The cells and genes.
    transform
        Any but ``"auto"``.
    threshold
        For ``"zi_zscore"``: a zero is a dropout from this probability up.
    """
    expression = without_spurious_depth(expression)
    cells = expression.cells
    models: list[CountModel] = []
    if transform == "none":
        return Scores(expression, [unchanged] * cells.n_groups, models)
    if transform not in ("copula", "log"):
        require_memory(
            _BYTES_PER_GATHERED_ENTRY * len(cells.group) * cells.n_genes,
            f"transform={transform!r} ranks all cells at once, which for {cells.n_genes:,} genes",
            "Use fewer cells or genes, or a transform that streams: 'copula' or 'log'.",
        )
    if transform in COUNT_TRANSFORMS or expression.kind in ("counts", "fractional"):
        expression, models = with_count_models(expression, transform)
    if transform == "copula":
        scorers = thread_map(partial(CopulaScorer.from_model, maximum=expression.maximum), models)
        return Scores(expression, list(scorers), models)
    normalize = unchanged if expression.kind in ("normalized", "gaussian") else _per_depth
    if transform == "log":
        return Scores(expression, [partial(_logged, normalize)] * cells.n_groups, models)
    return _ranked(Scores(expression, [normalize] * cells.n_groups, models), transform, threshold)
