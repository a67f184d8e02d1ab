"""The sets' genes and their weights, and the mean of any statistic in each stratum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any

import numpy as np

from ..._counts.relative_levels import RelativeLevels
from .covariation import Covariation, ratio

# The best measured genes hold nearly all that is known of a cell's depth.
_BACKGROUND_GENES = 1000
# The pairs of a set's best measured genes hold most of its weight.
_LEADING_GENES = 60
# Fewer genes than this meet in one cell by chance, in some set of any large collection.
_GENES_OF_ODD_CELL = 6


def _moments(
    statistic: Callable[..., np.ndarray], b: int, relative: np.ndarray, weight: np.ndarray
) -> dict[int, np.ndarray]:
    values = statistic(b, relative).astype(float)
    squares = values * values
    return {
        b: np.array(
            [
                values @ weight,
                values @ weight**2,
                squares @ weight**2,
                (squares * values) @ weight**2,
            ]
        )
    }


def _merge(a: dict[int, np.ndarray], b: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    return a | {stratum: a.get(stratum, 0) + sums for stratum, sums in b.items()}


@dataclass(frozen=True)
class WeightedSets:
    """Turns a stratum's relative levels into weighted ones, and those into covariations."""

    weights: np.ndarray
    """Genes by strata: the same throughout a block, but 0 where a stratum lacks the gene."""
    covariation: Covariation

    @cached_property
    def pair_weights(self) -> np.ndarray:
        """As :meth:`Covariation.pair_weights`."""
        return self.covariation.pair_weights(self.weights)

    def __call__(self, b: int, relative: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weighted levels, each set's covariation, and the part taken out of that."""
        values = relative * self.weights[:, b, None]
        within, shared = self.covariation(values, self.pair_weights[..., b, None])
        return values, within - shared, shared

    def null_variance(self, variance: np.ndarray) -> np.ndarray:
        """Return sets by strata: the variance of the covariation of independent genes."""
        return ratio(2 * self.covariation.pair_weights(variance)[0], self.pair_weights[0] ** 2)


@dataclass(frozen=True)
class MeasuredSets:
    """The relative levels of the sets' genes and of the background."""

    levels: RelativeLevels
    genes: np.ndarray
    """The columns that ``levels`` holds, ascending."""
    members: list[np.ndarray]
    """Per set, positions in ``genes``, the best measured first."""
    background: np.ndarray
    """Likewise, the genes that show what all genes share."""

    @property
    def leading(self) -> list[np.ndarray]:
        """Per set, its best measured genes."""
        return [genes[:_LEADING_GENES] for genes in self.members]

    @cached_property
    def block_weights(self) -> np.ndarray:
        """Genes by strata. All groups weigh a gene alike, so they average over the same pairs."""
        block = self.levels.strata.block
        return self.levels.precision(block)[block].T

    @cached_property
    def weighted(self) -> WeightedSets:
        """What a pass over the cells needs; it holds nothing per cell."""
        weights = self.block_weights * (self.levels.inverse_mean.T > 0)
        in_background = np.isin(np.arange(len(weights)), self.background)
        return WeightedSets(weights, Covariation.of(self.members, in_background))

    @cached_property
    def information(self) -> np.ndarray:
        """Strata by sets: in proportion to how precisely a cell of that block measures the set."""
        return self.weighted.covariation.pair_weights(self.block_weights)[0].T.astype(float)

    @property
    def variance(self) -> np.ndarray:
        """Genes by strata: of the weighted levels."""
        return self.weighted.weights**2 * self.levels.variance.T

    def moments(self, statistic: Callable[..., np.ndarray]) -> list[np.ndarray]:
        """Return the means of products, and their second and third central moments, in one pass.

        ``statistic(stratum, relative)`` gives statistics by cells. The results are strata by
        statistics.
        """
        levels, n_cells = self.levels, self.levels.n_cells[:, None]
        sums = levels.reduce(partial(_moments, statistic), _merge, levels.weight)
        total, *powers = np.stack([sums[b] for b in range(len(n_cells))], axis=1)
        mean = total / levels.strata.total(levels.weight)[:, None]
        first, second, third = powers / levels.strata.total(levels.weight**2)[:, None]
        third += 3 * mean * (mean * first - second) - mean**3
        second += mean * (mean - 2 * first)
        # Each product lost a cell's worth to its genes' own means, and so does its variance.
        unbiased = n_cells / (n_cells - 1)
        return [mean * unbiased, second.clip(0) * unbiased**3, third * unbiased**3]


def _largest_squares(weighted: WeightedSets, b: int, relative: np.ndarray, cell: np.ndarray) -> Any:
    values, covariation, _ = weighted(b, relative)
    products = covariation * weighted.pair_weights[0, :, b, None]
    own = weighted.covariation.sums[: len(products)] @ (values * values)
    squares = np.square(products, dtype=float)
    broad = squares * (products > (_GENES_OF_ODD_CELL - 1) * own)
    return squares.sum(1), broad.max(1), cell[broad.argmax(1)]


def _keep_largest(a: tuple, b: tuple) -> tuple:
    return a[0] + b[0], np.maximum(a[1], b[1]), np.where(a[1] >= b[1], a[2], b[2])


def _odd_cells(sets: MeasuredSets) -> np.ndarray:
    """Return the cells that add more to the variance of a set than all other cells together."""
    cell = np.arange(len(sets.levels.weight))
    find = partial(_largest_squares, sets.weighted)
    total, largest, where = sets.levels.reduce(find, _keep_largest, cell)
    return np.unique(where[largest > total - largest])


def measure_sets(
    levels: RelativeLevels, members: Sequence[np.ndarray], refit: Callable[..., RelativeLevels]
) -> MeasuredSets:
    """Keep the genes that are needed, and leave out the cells that would decide a set alone.

    ``refit(counts)`` fits the levels of other counts.
    """
    pooled = levels.precision(np.zeros(len(levels.strata), int))[0]
    order = np.argsort(-pooled, kind="stable")
    rank, background = np.argsort(order), order[:_BACKGROUND_GENES]
    genes = np.unique(np.concatenate([*members, background]))
    ranked = [np.searchsorted(genes, x[np.argsort(rank[x])]) for x in members]
    sets = MeasuredSets(levels.select(genes), genes, ranked, np.searchsorted(genes, background))
    if not len(odd := _odd_cells(sets)):
        return sets
    counts = sets.levels.counts
    cells = counts.cells.keep(~np.isin(np.arange(len(counts.depth)), odd))
    return replace(sets, levels=refit(replace(counts, cells=cells)))


def _products(
    precision: np.ndarray,
    members: Sequence[np.ndarray],
    b: int,
    relative: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    values = relative * precision[b, :, None] * np.sqrt(weight, dtype=np.float32)
    return np.concatenate([(own @ own.T).ravel() for own in (values[x] for x in members)])


def pooled_products(levels: RelativeLevels, members: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the cross-products within each set, over all groups.

    Each group is weighted by its own precision. That makes the sum uncorrelated with differences
    between groups, even if one is noisier, so the same cells can test what it suggests.
    """
    strata = levels.strata
    pool = np.unique(strata.group * len(strata) + strata.block, return_inverse=True)[1]
    multiply = partial(_products, levels.precision(pool)[pool], members)
    flat = levels.reduce(multiply, add, levels.weight).astype(float)
    parts = np.split(flat, np.cumsum([len(genes) ** 2 for genes in members])[:-1])
    return [part.reshape(len(x), len(x)) for part, x in zip(parts, members, strict=True)]
