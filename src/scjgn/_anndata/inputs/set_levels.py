"""From what was read to the relative levels in which gene sets are compared."""

import numpy as np
from anndata import AnnData

from ..._counts.relative_levels import Counts, RelativeLevels
from ..._counts.strata import MIN_STRATUM_CELLS
from ..lazy import in_memory
from ..messages import warn
from .design import CannotCompareError, Design
from .kinds import LARGEST_LOG
from .reading import Reading


def _lowest(_: int, block: np.ndarray) -> float:
    return block.min()


def read_log_base(adata: AnnData, reading: Reading) -> float | None:
    """Return :attr:`Counts.log_base`, and refuse values that no longer show relative levels."""
    expression = reading.expression
    if expression.kind in ("counts", "fractional"):
        return None
    if expression.kind != "normalized" or min(expression.cells.reduce(_lowest, min)) < 0:
        raise ValueError(
            f"Gene sets are compared on counts or on log-normalised values, and {reading.slot} is "
            "scaled, imputed or otherwise corrected. Name a matrix of counts with layer= or "
            "use_raw=True."
        )
    if expression.maximum.max() > LARGEST_LOG:
        return 1
    return float(in_memory(adata.uns.get("log1p", {})).get("base") or np.e)


def fit_levels(design: Design, counts: Counts) -> RelativeLevels:
    """Fit each stratum's gene means, and the slopes of numeric covariates."""
    strata = design.strata(counts.cells)
    if len(np.unique(strata.group)) < 2:
        raise CannotCompareError(
            f"There are too few cells: fewer than two conditions have {MIN_STRATUM_CELLS} of one "
            "replicate, state and label of the covariates"
        )
    if strata.sizes.sum() < counts.cells.sizes.sum() / 2:
        warn(
            f"Most cells are left out, as fewer than {MIN_STRATUM_CELLS} share their condition, "
            "replicate, state and labels of the covariates. Use fewer categorical covariates."
        )
    return RelativeLevels.fit(counts, strata, design.numeric)
