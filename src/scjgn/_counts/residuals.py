"""Scores with depth and covariates regressed out: the source that every estimator reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._runtime import require_memory, row_slices
from .cells import Cells
from .expression import Expression, Measurement
from .scores.transforms import Scorer, Scores
from .sources.blocks import Block

GATHERED_BYTES = 16
"""Per cell and gene: the blocks, and the array that they are joined into."""
_LOG_DEPTH = 1
_COLLINEAR = 1e-10
# Below this share of its sum of squares, what is left of a gene is rounding error.
_NOTHING_LEFT = 1e-9
_MIN_DOF = 5
# Sums are taken in float64, over so many scores at a time that the copy stays in the cache.
_CACHED_ENTRIES = 2**16


def _standardized(values: np.ndarray, cells: Cells) -> np.ndarray:
    """Return values with mean 0 and variance 1 in each group, or 0 where they do not vary."""
    groups = [values[cells.group == k] for k in range(cells.n_groups)]
    return cells.spread([(x - x.mean()) / x.std() if x.std() > 1e-6 else 0 * x for x in groups])


def _design(expression: Expression) -> sparse.csr_array:
    """Return cells by terms: an intercept, log depth, its square, and the covariates."""
    log_depth = _standardized(np.log(expression.size_factors), expression.cells)
    terms = [sparse.csr_array(np.vander(log_depth, 3, increasing=True))]
    if expression.covariates is not None:
        terms.append(expression.covariates)
    return sparse.hstack(terms, format="csr")


def _regression_sums(
    scorers: Sequence[Scorer], k: int, block: Block, log_depth: np.ndarray, design: sparse.csr_array
) -> tuple:
    scores, terms = scorers[k](block, log_depth), design.toarray()
    n_cells, n_genes = scores.shape
    cross, (squares, overlap) = np.zeros((terms.shape[1], n_genes)), np.zeros((2, n_genes))
    for rows in row_slices(n_cells, max(_CACHED_ENTRIES // n_genes, 4 * len(cross))):
        tile = scores[rows].astype(float)
        cross += terms[rows].T @ tile
        squares += np.einsum("cg,cg->g", tile, tile)
        overlap += tile.mean(1) @ tile
    return terms.T @ terms, cross, squares, overlap


@dataclass(frozen=True)
class _Adjuster:
    """Turns one group's blocks into standardised residuals."""

    scorer: Scorer
    coefficients: np.ndarray
    inverse_sd: np.ndarray

    def __call__(self, block: Block, log_depth: np.ndarray, design: sparse.csr_array) -> np.ndarray:
        scores = self.scorer(block, log_depth)
        dtype = np.result_type(scores, np.float32)
        residuals = design.toarray().astype(dtype) @ self.coefficients.astype(dtype)
        np.subtract(scores, residuals, out=residuals)
        residuals *= self.inverse_sd.astype(dtype)
        return residuals


def _on_residuals(
    adjusters: Sequence[_Adjuster], function: Callable[..., Any], k: int, *arguments: Any
) -> Any:
    return function(k, adjusters[k](*arguments[:3]), *arguments[3:])


@dataclass(frozen=True)
class Residuals:
    """Blocks in which, per group, each gene has mean 0 and mean square 1.

    They are float32 unless the scores are float64. A gene that is not ``active`` in a group is
    all 0 there.
    """

    scores: Scores
    active: np.ndarray
    """Per group and gene: it is measured, and varies beyond depth and the covariates."""
    dof: np.ndarray
    """Per group: its cells, less the terms regressed out (the intercept among them)."""
    variance: np.ndarray
    """Per group and gene: the scores' residual variance, before it was scaled to 1."""
    measurement: Measurement
    """As shares and units of the residuals."""
    fingerprint: np.ndarray
    """Per group and gene: changes with the data, but not with their order or storage."""
    _adjusters: Sequence[_Adjuster]
    _per_cell: tuple[np.ndarray, sparse.csr_array]

    @property
    def cells(self) -> Cells:
        """The cells, with their groups and sizes."""
        return self.scores.expression.cells

    def keep(self, mask: np.ndarray) -> Self:
        """Return the same residuals, with the cells outside the mask left out."""
        expression = replace(self.scores.expression, cells=self.cells.keep(mask))
        return replace(self, scores=replace(self.scores, expression=expression))

    def of_groups(self, groups: np.ndarray) -> Self:
        """Return some groups, numbered anew."""
        per_group = ("active", "dof", "variance", "fingerprint")
        return replace(
            self,
            scores=self.scores.of_groups(groups),
            measurement=self.measurement.of_groups(groups),
            _adjusters=[self._adjusters[k] for k in groups],
            **{name: getattr(self, name)[groups] for name in per_group},
        )

    def sum(self, function: Callable[..., tuple], *per_cell: Any) -> list[tuple]:
        """Return, per group, the sums of the arrays from ``function(k, residuals, *per_cell)``."""
        run = partial(_on_residuals, self._adjusters, function)
        return self.cells.sum(run, *self._per_cell, *per_cell)

    @property
    def design(self) -> sparse.csr_array:
        """Cells by the terms regressed out, of which the first is the intercept."""
        return self._per_cell[1]

    def collect(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return a number per cell, from ``function(residuals)``; 0 for cells left out."""
        run = partial(_on_residuals, self._adjusters, lambda _, residuals: function(residuals))
        values = self.cells.collect(run, *self._per_cell)
        return self.cells.spread(values)

    def gather(self) -> list[np.ndarray]:
        """Return the residuals, cells by genes, of each group that has cells."""
        cells = self.cells
        n_cells = int(cells.sizes.sum())
        require_memory(
            GATHERED_BYTES * n_cells * cells.n_genes,
            f"Holding the scores of {n_cells:,} cells and {cells.n_genes:,} genes",
            "Use fewer cells or genes, or tl.joint_network with its defaults, which streams.",
        )
        run = partial(_on_residuals, self._adjusters, lambda _, residuals: residuals)
        return cells.collect(run, *self._per_cell)


def _given_back(
    expression: Expression, k: int, slope: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Return how much of the regression on depth to undo, when depth came from these genes.

    Such a depth holds a little of each gene's own noise. Regressing all of it out leaves every
    pair negatively correlated, and with few genes a singular matrix.
    """
    depth = expression.depth
    if depth is None or depth.error is None or depth.own_share is None:
        return np.zeros_like(slope)
    spread = np.log(depth.size_factors[expression.cells.group == k]).var()
    noise_share = depth.error[k] / max(spread, depth.error[k])
    share = depth.own_share[k].clip(0, 0.9)
    return np.sqrt(variance * share / (1 - share)) + np.sqrt(noise_share) * slope


def _of_residuals(measurement: Measurement, variance_left: np.ndarray) -> Measurement:
    """Rescale: covariates explain none of a gene's noise, so it is more of what is left."""
    left = variance_left.clip(0.05, 1)
    rounding, sampling, loading = measurement
    return Measurement(
        (rounding / left).clip(0, 1), (sampling / left).clip(0, 1), loading / left**0.5
    )


def adjust(scores: Scores) -> Residuals:
    """Regress each group's scores on log depth, its square and the covariates, in one pass."""
    expression, cells = scores.expression, scores.expression.cells
    per_cell = np.log(expression.size_factors), _design(expression)
    sums = cells.sum(partial(_regression_sums, scores.scorers), *per_cell)
    adjusters, active, dof, variances, left, fingerprint = [], [], [], [], [], []
    for k, (gram, cross, squares, overlap) in enumerate(sums):
        n_cells = cells.sizes[k]
        coefficients, _, rank, _ = np.linalg.lstsq(gram, cross, rcond=_COLLINEAR)
        if n_cells - rank < _MIN_DOF:
            raise ValueError(
                f"A condition of {n_cells} cells cannot be adjusted for {rank} terms of depth and "
                "covariates. Use fewer covariates, or leave the condition out with groups=."
            )
        variance = np.maximum(squares - (coefficients * cross).sum(0), 0) / n_cells
        varies = expression.measured[k] & (variance > _NOTHING_LEFT * squares / n_cells)
        returned = _given_back(expression, k, coefficients[_LOG_DEPTH], variance)
        coefficients[_LOG_DEPTH] -= returned
        variance += returned**2 * gram[_LOG_DEPTH, _LOG_DEPTH] / n_cells
        inverse_sd = np.where(varies, variance, np.inf) ** -0.5
        adjusters.append(_Adjuster(scores.scorers[k], coefficients, inverse_sd))
        active.append(varies)
        dof.append(n_cells - rank)
        variances.append(variance)
        left.append(variance / np.where(varies, squares / n_cells - (cross[0] / n_cells) ** 2, 1))
        fingerprint.append(variance + overlap / n_cells)
    return Residuals(
        scores,
        np.array(active),
        np.array(dof),
        np.array(variances),
        _of_residuals(expression.measurement, np.array(left)),
        np.array(fingerprint),
        adjusters,
        per_cell,
    )
