"""A difference or a trend between groups, with cells or replicates as the unit.

Any statistic that has a value in each stratum is regressed on the stratum's position (0 or 1, or
its place along a trend), with an intercept for each block.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ..._counts.strata import Strata, crossed, indicator

SMALLEST_PVALUE = 1e-300


class Contrast(NamedTuple):
    """The groups that one comparison runs over."""

    groups: tuple[int, ...]
    along: np.ndarray | None = None
    """For a trend: each cell's place, from 0 at the low end to 1 at the high end."""


@dataclass(frozen=True)
class Regression:
    """A contrast as linear combinations of the strata that take part in it."""

    strata: np.ndarray
    replicate: np.ndarray
    block: np.ndarray
    position: np.ndarray
    n_cells: np.ndarray
    weight: np.ndarray
    start: np.ndarray
    """Gives the fitted value at position 0, averaged over the blocks as the slope is."""
    slope: np.ndarray

    @classmethod
    def of(
        cls,
        contrast: Contrast,
        strata: Strata,
        n_cells: np.ndarray,
        weight: np.ndarray | None = None,
    ) -> Self | None:
        """Weigh the strata, given their cells. Returns None if the groups share no block."""
        position = (strata.group == contrast.groups[-1]).astype(float)
        if contrast.along is not None:
            position = strata.total(contrast.along) / strata.sizes
        chosen = np.isin(strata.group, contrast.groups)
        blocks, _ = np.unique([strata.block[chosen], strata.group[chosen]], axis=1)
        rows = np.flatnonzero(chosen & np.isin(strata.block, blocks[1:][np.diff(blocks) == 0]))
        if not len(rows):
            return None
        replicate, block = (
            np.unique(x[rows], return_inverse=True)[1] for x in (strata.replicate, strata.block)
        )
        position, n_cells = position[rows], n_cells[rows]
        if weight is None:
            # Replicates differ among themselves, so more cells from one add less and less: a
            # sample of the median size has half the weight that any can have.
            sample = crossed([strata.group[rows], replicate])
            sizes = np.bincount(sample, n_cells)
            weight = n_cells / (sizes[sample] + np.median(sizes)) if replicate.any() else n_cells
        in_block = weight / np.bincount(block, weight)[block]
        centre = np.bincount(block, in_block * position)
        slope = weight * (position - centre[block])
        slope /= slope @ position
        share = np.bincount(block, slope * position)
        start = share[block] * in_block - (share @ centre) * slope
        return cls(rows, replicate, block, position, n_cells, weight, start, slope)

    def cell_variance(
        self,
        observed: np.ndarray,
        independent: np.ndarray,
        row: np.ndarray | None = None,
        own_scale: np.ndarray | float = 1,
    ) -> np.ndarray:
        """Return the slope's variance, with cells as the unit.

        A stratum's own cells guard against its outliers. The pooled cells of its block, and the
        variance under independence, guard against its having missed the rare cells in which genes
        meet.

        Parameters
        ----------
        observed, independent
            Strata by statistics: the variances between cells, and those of independent genes.
        row
            Each stratum's row in those two, if strata share rows.
        own_scale
            Multiplies the estimate from the strata's own cells; see :meth:`skew_correction`.
        """
        row = np.arange(len(self.block)) if row is None else row
        block = self.block[np.unique(row, return_index=True)[1]]
        member = indicator(block).multiply(np.bincount(row, self.n_cells)).tocsr()
        seen, expected = member @ observed, member @ independent
        excess = np.divide(seen, expected, out=np.ones_like(seen), where=expected > 0).clip(1)
        per_cell = np.bincount(row, self.slope**2 / self.n_cells)
        return np.maximum(
            own_scale * (per_cell @ observed), per_cell @ (independent * excess[block])
        )

    def skew_correction(
        self, means: np.ndarray, second: np.ndarray, third: np.ndarray
    ) -> np.ndarray:
        """Return the factor of the variance that gives Hall's transformation of t.

        Where a skewed statistic rises in a small group, its variance rises too, and hides the
        change. The arguments are the strata's means and central moments. A single cell still gives
        t no more than 1.4.
        """
        variance = (self.slope**2 / self.n_cells) @ second
        cumulant = (self.slope**3 / self.n_cells**2) @ third
        bend = (self.slope @ means) * cumulant / np.maximum(3 * variance**2, SMALLEST_PVALUE)
        bend = bend.clip(0)  # the other tail is left to the pooled variance
        return (1 + bend + bend**2 / 3) ** -2.0

    def replicate_variance(self, values: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the slope's variance from how replicates disagree, and its degrees of freedom.

        This is the bias-reduced cluster-robust variance, with Satterthwaite's degrees of freedom.
        Balanced designs give the paired or the two-sample t-test.
        """
        root = np.sqrt(self.weight)
        design = np.column_stack([indicator(self.block).T.toarray(), self.position])
        basis, _ = np.linalg.qr(root[:, None] * design)
        departures = np.zeros((self.replicate.max() + 1, len(root)))
        for unit, row in enumerate(departures):
            own = self.replicate == unit
            left, axes = np.linalg.eigh(np.eye(own.sum()) - basis[own] @ basis[own].T)
            restored = axes * np.where(left > 1e-9, left, np.inf) ** -0.5 @ axes.T
            row[own] = restored @ (self.slope / root)[own]
        departures -= departures @ basis @ basis.T
        spread = departures @ departures.T
        dof = np.trace(spread) ** 2 / max(np.sum(spread**2), SMALLEST_PVALUE)
        return np.square((departures * root) @ values).sum(0), max(float(dof), 1)


def two_sided(t: np.ndarray, dof: np.ndarray | float) -> np.ndarray:
    """Return the p-values of t statistics."""
    return np.maximum(2 * stdtr(dof, -abs(t)), SMALLEST_PVALUE)


def detectable(error: np.ndarray, dof: np.ndarray | float, level: np.ndarray | float) -> np.ndarray:
    """Return the change that a two-sided test at this level finds four times in five."""
    return error * (ndtri(0.8) - stdtrit(dof, level / 2))


def overdispersion(z: np.ndarray) -> float:
    """Return by how much statistics that are mostly null vary more than their errors say.

    Cells that are repeated, or metacells that overlap, inflate all of them alike.
    """
    if not len(z):
        return 1
    # Less two of the median's standard errors, so that chance among few statistics costs no power.
    return max(float(np.median(abs(z)) / ndtri(0.75) * (1 - 2.33 / np.sqrt(len(z)))), 1) ** 2


def simes(pvalues: np.ndarray) -> np.ndarray:
    """Combine p-values over the last axis. Each is already multiplied by their number."""
    ranks = np.arange(1, pvalues.shape[-1] + 1)
    return (np.sort(pvalues, axis=-1) / ranks).min(-1, initial=1)
