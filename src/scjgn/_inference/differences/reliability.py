"""How precisely each gene is measured in each group.

A score's reliability is the share of its variance that its true level explains. Noise weakens all
of a gene's correlations by the root of that, its attenuation.
"""

from typing import NamedTuple, Self

import numpy as np

from ..._counts.cells import Cells
from ..._counts.regrouping import count_detected
from ..._counts.residuals import Residuals
from ..._counts.responses import model_responses

# A gene's reliability follows its detection rate if it is rare, and the square of that if its zeros
# are dropouts, which ranks mistake for low values.
_DETECTION_POWER = 1.5
# The relative errors of a log ratio of reliabilities: from a count model, and from zeros alone.
_ERROR_OF_COUNTS, _ERROR_OF_DETECTION = 1 / 3, 1.0


class Reliability(NamedTuple):
    """Arrays of groups by genes."""

    if_sampled: np.ndarray
    """If a count is a Poisson sample of the level."""
    if_rounded: np.ndarray
    """If a count is the level itself, but for rounding and dropout."""
    depth_loading: np.ndarray
    """It goes as the root of the mean count, where those two level off."""
    model_error: float

    @classmethod
    def of_counts(cls, residuals: Residuals) -> Self:
        """Return what the measurement model says of count-copula scores."""
        sampled = np.array([each.if_sampled for each in model_responses(residuals)], dtype=float)
        rounding, _, loading = residuals.measurement
        return cls(sampled, 1 - rounding, loading, _ERROR_OF_COUNTS)

    @classmethod
    def of_detection(cls, cells: Cells) -> Self:
        """Judge values that are not counts by how often they are at their least."""
        guess = ((count_detected(cells) + 1) / (cells.sizes[:, None] + 1)) ** _DETECTION_POWER
        return cls(guess, guess, np.sqrt(guess), _ERROR_OF_DETECTION)

    def select(self, groups: np.ndarray, genes: np.ndarray) -> Self:
        """Return the same for some groups and genes."""
        sampled, rounded, loading = (x[np.ix_(groups, genes)] for x in self[:3])
        return type(self)(sampled, rounded, loading, self.model_error)

    def fit(
        self, correlations: np.ndarray, n_cells: np.ndarray, contrast: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the reliabilities that the correlations bear out, and the error of their logs.

        Noise is not shared, so no correlation can exceed the product of its genes' attenuations.
        Sampling is assumed, unless most of the clear correlations are twice what it allows. The
        error is the variance of a ``contrast`` over the groups.
        """
        # A share of variance is known to about sqrt(2 / n), and below that cannot be told from 0.
        error = np.sqrt(2 / n_cells)[:, None]
        pooled = abs(np.average(correlations, axis=0, weights=n_cells))
        np.fill_diagonal(pooled, 0)
        clear = pooled**2 * n_cells.sum() > 2 * np.log(pooled.size)
        attenuation = np.sqrt(self.if_sampled)
        possible = attenuation.T * n_cells @ attenuation / n_cells.sum()
        rounded = np.maximum(self.if_rounded, error.max())
        in_counts = 2 * contrast @ np.log(np.maximum(self.depth_loading, error.max()))
        if np.count_nonzero(clear & (pooled > 2 * possible)) > np.count_nonzero(clear) / 2:
            # Linked genes are then rounded alike, which the model misses more at lower counts.
            return rounded, (self.model_error * in_counts) ** 2
        sampled = np.maximum(self.if_sampled, error.max())
        # In a noisy gene, dropout passes for a variable level. It still shows in the other two.
        gaps = [*(contrast @ np.log([sampled, rounded])), in_counts * (1 - sampled.mean(0))]
        by_chance = contrast**2 @ np.square(error * (1 - sampled) / sampled)
        return sampled, self.model_error**2 * np.square(gaps).sum(0) + by_chance
