"""Cells that share a condition, a replicate and a block, such as a cell state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from .cells import LEFT_OUT, Cells

MIN_STRATUM_CELLS = 5
"""With fewer, a stratum's own gene means would take most of what its cells can tell."""


def crossed(factors: Sequence[np.ndarray]) -> np.ndarray:
    """Return a code for each combination of codes that occurs, in ascending order."""
    codes = np.zeros(len(factors[0]), np.int64)
    for factor in factors:
        codes = np.unique(codes * (factor.max(initial=0) + 1) + factor, return_inverse=True)[1]
    return codes


def _runs_across(factor: np.ndarray, group: np.ndarray) -> bool:
    """Tell whether most cells of most groups have a label that is common in another too."""
    sizes = (indicator(group) @ indicator(factor).T).toarray()
    common = sizes >= MIN_STRATUM_CELLS
    shared = (sizes * (common.sum(0) - common > 0)).sum(1)
    return bool(np.median((shared / np.maximum(sizes.sum(1), 1))[sizes.any(1)]) > 0.5)


@dataclass(frozen=True)
class Strata:
    """All but ``of_cell`` have an entry per stratum, and these are in the order of their groups."""

    of_cell: np.ndarray
    """Each cell's stratum, or ``LEFT_OUT``."""
    group: np.ndarray
    replicate: np.ndarray
    block: np.ndarray
    """Groups are compared within blocks."""

    @classmethod
    def of(
        cls,
        cells: Cells,
        replicate: np.ndarray | None = None,
        blocking: Sequence[np.ndarray] = (),
        dividing: Sequence[np.ndarray] = (),
        min_cells: int = MIN_STRATUM_CELLS,
    ) -> Self:
        """Cross the groups with the replicates and with other factors, all coded from 0.

        The ``blocking`` factors that run across the groups form the blocks. One that is nested in
        the groups, such as the sample, only divides the strata, as the ``dividing`` factors do.
        """
        replicate = np.zeros_like(cells.group) if replicate is None else replicate
        factors = np.array([cells.group, replicate, *blocking, *dividing], np.int64)
        used = factors.min(0) != LEFT_OUT
        stratum = crossed(list(factors[:, used]))
        _, first, sizes = np.unique(stratum, return_index=True, return_counts=True)
        kept, of_cell = sizes >= min_cells, np.full(len(used), LEFT_OUT)
        of_cell[used] = np.where(kept, kept.cumsum() - 1, LEFT_OUT)[stratum]
        first = np.flatnonzero(used)[first[kept]]
        across = [x[first] for x in blocking if _runs_across(x[used], cells.group[used])]
        return cls(of_cell, cells.group[first], replicate[first], crossed([0 * first, *across]))

    def __len__(self) -> int:
        return len(self.group)

    def total(self, per_cell: np.ndarray) -> np.ndarray:
        """Sum values with a row per cell over each stratum."""
        return indicator(self.of_cell, len(self)) @ per_cell

    @property
    def sizes(self) -> np.ndarray:
        """The number of cells in each stratum."""
        return self.total(np.ones(len(self.of_cell)))


def indicator(codes: np.ndarray, n_codes: int | None = None) -> sparse.csr_array:
    """Return codes by items, which sums the items of each code; negative codes have no row."""
    items = np.flatnonzero(codes >= 0)
    shape = codes.max() + 1 if n_codes is None else n_codes, len(codes)
    return sparse.csr_array((np.ones(len(items), np.float32), (codes[items], items)), shape)
