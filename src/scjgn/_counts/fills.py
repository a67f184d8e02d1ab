"""Rank scores of an imputed layer, in which the imputation itself makes no edges.

A gene's imputed values crowd around its mean, and matrix completion moves each a little along the
other genes. Ranking them all together would spread those small moves over a large part of the
scale, and so amplify every chance correlation. Here the observed values alone set the scale.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._runtime import thread_map
from .cells import Cells
from .sources.blocks import as_dense
from .survey import MIN_DETECTED

_ENTRIES_PER_TASK = 2**17
_PRIOR_CELLS = 10  # pulls a depth trend that rests on few cells towards none


@dataclass(frozen=True)
class Fills:
    """Which entries of a layer were imputed."""

    dropout_prob: Cells
    threshold: float
    """An entry was imputed if its probability of not being a dropout is at most this."""
    weight: float
    """How much of its departure from the gene's other imputed values an entry keeps."""

    def score(
        self,
        groups: list[np.ndarray],
        log_depth: np.ndarray,
        rank: Callable[[np.ndarray], np.ndarray],
    ) -> list[np.ndarray]:
        """Return each group's scores, given its values per depth and a transform of columns."""
        probabilities = self.dropout_prob.collect(lambda _, block: as_dense(block))
        scores = []
        for k, (values, probability) in enumerate(zip(groups, probabilities, strict=True)):
            filled = (probability > 0) & (1 - probability <= self.threshold)
            # Where zeros are more likely real than not, depth alone decides which were imputed,
            # and the gene would become a measure of depth. They all count as zeros.
            real = 2 * probability.sum(0, dtype=float) < np.count_nonzero(probability, axis=0)
            values, filled = np.where(filled & real, 0, values), filled & ~real
            own_depth = log_depth[self.dropout_prob.group == k]
            scores.append(_score_group(values, filled, own_depth, rank, self.weight))
        return scores


def _score_group(
    values: np.ndarray,
    filled: np.ndarray,
    log_depth: np.ndarray,
    rank: Callable[[np.ndarray], np.ndarray],
    weight: float,
) -> np.ndarray:
    def score_genes(genes: np.ndarray) -> list[np.ndarray]:
        return [_score_gene(values[:, g], filled[:, g], log_depth, rank, weight) for g in genes]

    tasks = np.array_split(np.arange(values.shape[1]), 1 + values.size // _ENTRIES_PER_TASK)
    return np.column_stack([gene for task in thread_map(score_genes, tasks) for gene in task])


def _score_gene(
    values: np.ndarray,
    filled: np.ndarray,
    log_depth: np.ndarray,
    rank: Callable[[np.ndarray], np.ndarray],
    weight: float,
) -> np.ndarray:
    scores, observed = np.zeros(len(values)), ~filled
    if observed.sum() < MIN_DETECTED:
        return scores
    scale = rank(values[observed, None])[:, 0]
    if not filled.any():
        return scale
    scale -= scale.mean()
    order = np.argsort(values[observed])
    placed = np.interp(values[filled], values[observed][order], scale[order])
    # Imputed entries have no trend in depth, so the observed ones lose theirs. Lending it to them
    # would make a seldom observed gene a copy of the depth, errors and all.
    depth = log_depth - log_depth[observed].mean()
    spread = depth[observed] @ depth[observed] + _PRIOR_CELLS * log_depth.var()
    slope = depth[observed] @ scale / spread if spread > 1e-12 else 0
    # The fewer cells observe a gene, the more of its variance the completion would otherwise be.
    scores[filled] = weight * observed.mean() * (placed - placed.mean())
    scores[observed] = scale - slope * depth[observed]
    return scores
