"""Telling counts from estimated counts, normalised values and scaled ones, by the values alone."""

import math
from dataclasses import replace

import numpy as np

from ..._counts.cells import Cells
from ..._counts.expression import Kind
from ..._counts.survey import MIN_DETECTED, Survey
from ..._counts.traces import (
    cells_above,
    genes_above,
    mean_and_sd,
    nonzero_moments,
    spaced_cells,
    trend_with_detection,
    zeros_differ_by_batch,
)

# No log of a count or of a TPM is larger, in any usual base.
LARGEST_LOG = 20
# Quantifiers that share reads among genes leave more of their counts whole than this.
_FEW_WHOLE = 0.1
_FALLING_TREND = 0.15
# Centring makes half of a gene's values negative; subtracting a background makes a few so.
_FEW_NEGATIVE = 0.25
_ENOUGH_GENES = 200


def _are_logs_of_counts(values: np.ndarray) -> bool:
    undone = (base**values for base in (math.e, 2, 10))
    return any(np.allclose(x, np.rint(x), rtol=1e-5, atol=0) and x.max() < 1e4 for x in undone)


def _vary_less_than_counts(mean: np.ndarray, variance: np.ndarray) -> bool:
    """Tell whether positive values are below the floor for counts, a variance of mean - 1."""
    large = mean > 1.5
    return bool(large.any() and np.median(variance[large] / (mean[large] - 1)) < 0.6)


def kind_of_values(cells: Cells, found: Survey, *, was_logged: bool) -> Kind:
    """Return ``"counts"``, ``"normalized"`` on evidence of that, and otherwise ``"fractional"``.

    ``was_logged`` says that the object records a log transform, which may be this matrix's.
    """
    n_fractional, totals = found.n_fractional.sum(), found.totals[found.n_detected > 0]
    if not n_fractional:
        return "counts"
    if found.n_nonfinite.any():  # refused later, whatever its kind
        return "fractional"
    is_centred = found.n_negative.max() > _FEW_NEGATIVE * cells.sizes.sum()
    if is_centred or totals.std() < 1e-3 * totals.mean():
        return "normalized"
    small = found.maximum.max() <= LARGEST_LOG
    is_whole = found.maximum == np.rint(found.maximum)
    if small and not is_whole.all() and _are_logs_of_counts(found.maximum):
        return "normalized"
    if n_fractional < (1 - _FEW_WHOLE) * found.n_nonzero.sum():
        return "fractional"
    if small and (was_logged or not found.zero_share.any()):
        return "normalized"
    mean, variance, mean_log = nonzero_moments(cells)
    if small and _vary_less_than_counts(mean, variance):
        return "normalized"
    falls = trend_with_detection(cells, mean_log) < -max(_FALLING_TREND, 3 / len(totals) ** 0.5)
    return "normalized" if falls else "fractional"


def find_lost_zeros(cells: Cells, found: Survey, *, was_normalized: bool) -> tuple[Survey, bool]:
    """Survey again, for values of both signs, what was detected before they were centred.

    Scaling turns a gene's zeros into its minimum. Other corrections set them apart by batch, depth
    or covariate, which their ranks would then follow in every gene; the second result says so.
    Values that never had zeros are left as they are.
    """
    if not len(genes := np.flatnonzero(found.varies.any(0))):
        return found, False
    n_cells, genes = cells.sizes.sum(), genes[:: -(-len(genes) // _ENOUGH_GENES)]
    values = spaced_cells(cells, genes)
    is_lowest = values == found.minimum[genes]
    by_batch = zeros_differ_by_batch(values, is_lowest)
    if not by_batch and is_lowest.sum(0).mean() > 1.5 + 0.01 * len(values):
        above = cells_above(cells, found.minimum)
        return replace(
            found,
            n_detected=genes_above(cells, found.minimum),
            measured=found.varies & (above >= MIN_DETECTED),
            zero_share=1 - above / cells.sizes[:, None],
            n_nonzero=above.sum(0),
        ), False
    mean, sd = mean_and_sd(cells)
    above = cells_above(cells, mean).sum(0)
    lowest_in_cell = (values == values.min(1, keepdims=True)).sum(1)
    by_cell = np.median(lowest_in_cell) > 1  # as in centred log-ratios
    centred = np.median(np.abs(mean[genes]) / sd[genes]) < 0.1 / n_cells**0.5
    mostly_low = np.mean(above[genes] < 0.35 * n_cells) > 0.8
    if not (was_normalized or by_batch or by_cell or centred or mostly_low):
        return found, False
    n_detected = genes_above(cells, None if by_cell else mean) + 1
    return replace(found, n_detected=n_detected, n_nonzero=above), True
