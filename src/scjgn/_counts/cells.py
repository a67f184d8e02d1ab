"""Cells in groups, and the two ways to pass over them: summing and collecting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any, Self

import numpy as np

from .sources.blocks import Block
from .sources.protocol import Result, Source

LEFT_OUT = -1


def _run_per_group(
    function: Callable[..., Result], block: Block, group: np.ndarray, *per_cell: Any
) -> dict[int, Result]:
    results = {}
    for k in np.unique(group[group != LEFT_OUT]).tolist():
        rows = np.flatnonzero(group == k)
        parts = (block, *per_cell)
        results[k] = function(k, *(parts if len(rows) == len(group) else (x[rows] for x in parts)))
    return results


def _merge_groups(
    combine: Callable[[Result, Result], Result], a: dict[int, Result], b: dict[int, Result]
) -> dict[int, Result]:
    return a | {k: combine(a[k], result) if k in a else result for k, result in b.items()}


def _add_arrays(a: tuple, b: tuple) -> tuple:
    return tuple(np.add(x, y, dtype=float) for x, y in zip(a, b, strict=True))


def _in_a_list(function: Callable[..., Result], *arguments: Any) -> list[Result]:
    return [function(*arguments)]


@dataclass(frozen=True)
class Cells:
    """A source of blocks, and the group of each of its rows.

    The passes take ``function(k, block, *per_cell)``, which is given cells of group ``k`` alone,
    and arrays with a row per cell, cut to match. Dask may send it to another process, so it
    should hold nothing that has a row per cell.
    """

    source: Source
    group: np.ndarray
    """Each row's group, from 0, or ``LEFT_OUT``."""
    n_groups: int

    @property
    def n_genes(self) -> int:
        """The number of columns."""
        return self.source.shape[1]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of cells in each group."""
        return np.bincount(self.group[self.group != LEFT_OUT], minlength=self.n_groups)

    def select(self, columns: np.ndarray) -> Self:
        """Return the same cells with these genes."""
        return replace(self, source=self.source.select(columns))

    def keep(self, mask: np.ndarray) -> Self:
        """Return the same source, with the cells outside the mask left out."""
        return replace(self, group=np.where(mask, self.group, LEFT_OUT))

    def sample(self, n_cells: int, key: np.ndarray) -> Self:
        """Keep about so many cells of each larger group, evenly spaced in the key's order.

        Cells with equal keys stay or go together, so the order of the rows does not matter.
        """
        mask = np.ones(len(key), dtype=bool)
        for k in np.flatnonzero(self.sizes > n_cells):
            rank = np.unique(key[self.group == k], return_inverse=True)[1]
            mask[self.group == k] = rank % (self.sizes[k] // n_cells) == 0
        return self.keep(mask)

    def of_groups(self, groups: np.ndarray) -> Self:
        """Return the same source with these groups alone, numbered anew."""
        renumbered = np.full(self.n_groups + 1, LEFT_OUT)
        renumbered[groups] = np.arange(len(groups))
        return replace(self, group=renumbered[self.group], n_groups=len(groups))

    def reduce(
        self,
        function: Callable[..., Result],
        combine: Callable[[Result, Result], Result],
        *per_cell: Any,
    ) -> list[Result]:
        """Return the combined results of each group that has cells."""
        run, merge = partial(_run_per_group, function), partial(_merge_groups, combine)
        results = self.source.reduce(run, merge, (self.group, *per_cell))
        return [results[k] for k in sorted(results)]

    def sum(self, function: Callable[..., tuple], *per_cell: Any) -> list[tuple]:
        """Return, per group, the sums in float64 of the arrays that the function returns."""
        sums = self.reduce(function, _add_arrays, *per_cell)
        return [tuple(np.asarray(x, dtype=float) for x in arrays) for arrays in sums]

    def collect(self, function: Callable[..., np.ndarray], *per_cell: Any) -> list[np.ndarray]:
        """Return, per group, the rows that the function returns, in the order of the cells."""
        parts = self.reduce(partial(_in_a_list, function), add, *per_cell)
        return [np.concatenate(blocks) for blocks in parts]

    def spread(self, per_group: list[np.ndarray], fill: float = 0) -> np.ndarray:
        """Put each group's rows back at its cells' places, as one array."""
        first = per_group[0]
        rows = np.full((len(self.group), *first.shape[1:]), fill, dtype=first.dtype)
        for k, values in zip(np.flatnonzero(self.sizes), per_group, strict=True):
            rows[self.group == k] = values
        return rows
