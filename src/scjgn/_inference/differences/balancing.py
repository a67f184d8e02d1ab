"""Weights for cells that make two groups alike in their shares of states and of replicates."""

from dataclasses import dataclass

import numpy as np

from ..._counts.cells import LEFT_OUT
from ..._counts.strata import Strata, crossed
from .contrasts import Contrast, Regression

# More replicates than this add memory and almost no power, so they are tested in bundles.
MAX_UNITS = 24


@dataclass(frozen=True)
class Balanced:
    """One contrast's cells, with a stratum for each group and unit."""

    groups: np.ndarray
    """Those that have cells, ascending."""
    weight: np.ndarray
    """Per cell; they sum to 1 in each group."""
    strata: Strata
    """Its groups are positions in ``groups``."""
    regression: Regression

    def per_group(self, per_stratum: np.ndarray) -> np.ndarray:
        """Sum over each group's strata."""
        return np.bincount(self.strata.group, per_stratum)

    @property
    def n_cells(self) -> np.ndarray:
        """Per group: how many cells of equal weight it is worth."""
        return 1 / self.per_group(self.strata.total(self.weight**2))


def _units(replicate: np.ndarray, group: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each stratum's unit. Dealing out by group and size keeps bundles alike."""
    cells = np.bincount(replicate, sizes)
    order = np.lexsort((-cells, np.bincount(replicate, sizes * group) / cells))
    return np.argsort(order)[replicate] % MAX_UNITS


def balance(contrast: Contrast, strata: Strata) -> Balanced | None:
    """Weigh the cells of a contrast. Returns None if its groups share no block."""
    sizes = strata.sizes
    if (fine := Regression.of(contrast, strata, sizes)) is None:
        return None
    groups, group = np.unique(strata.group[fine.strata], return_inverse=True)
    pool, sizes = crossed([group, fine.block]), sizes[fine.strata]
    block_share = np.bincount(fine.block, fine.slope * fine.position)[fine.block]
    share = block_share * fine.weight / np.bincount(pool, fine.weight)[pool]
    share /= np.bincount(group, share)[group]

    unit = _units(fine.replicate, group, sizes)
    merged = crossed([group, unit])
    first = np.unique(merged, return_index=True)[1]
    of_stratum, weight = np.full(len(strata) + 1, LEFT_OUT), np.zeros(len(strata) + 1)
    of_stratum[fine.strata], weight[fine.strata] = merged, share / sizes
    coarse = Strata(of_stratum[strata.of_cell], group[first], unit[first], 0 * first)
    mass = np.bincount(merged, share)
    renumbered = contrast._replace(groups=tuple(np.searchsorted(groups, contrast.groups)))
    n_cells = mass**2 / np.bincount(merged, share**2 / sizes)
    weights = mass * np.bincount(group, fine.weight)[group[first]]
    regression = Regression.of(renumbered, coarse, n_cells, weights)
    assert regression is not None
    return Balanced(groups, weight[strata.of_cell], coarse, regression)
