"""What all genes of a cell still share after normalising, as a covariate for a small network.

A recorded depth is only a proxy for what normalising and correcting left of it. The edge test's
null measures the rest from the fitted genes, but not from so few that they could be one programme.
The matrix's other genes then show it.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .cells import Cells
from .expression import Expression
from .sources.blocks import as_dense
from .survey import Survey
from .traces import mean_and_sd

_NULL_SUFFICES = 100
# The mean of fewer genes is mostly their own noise, and more add little.
_FEWEST_OTHERS, _ENOUGH_OTHERS = 50, 500


def with_common_level(
    expression: Expression, cells: Cells, found: Survey, fitted: np.ndarray
) -> Expression:
    """Add each cell's mean standardised value in the other genes; ``cells`` has all genes."""
    if expression.kind != "normalized" or expression.depth is None or len(fitted) >= _NULL_SUFFICES:
        return expression
    others = np.setdiff1d(np.flatnonzero(found.measured.any(0)), fitted)
    if len(others) < _FEWEST_OTHERS:
        return expression
    detected = found.n_nonzero[others]
    cells = cells.select(others[detected >= np.sort(detected)[-_ENOUGH_OTHERS:][0]])
    mean, sd = mean_and_sd(cells)
    weights = 1 / np.where(sd > 0, sd, np.inf) / len(sd)
    level = cells.spread(cells.collect(lambda _, block: (as_dense(block) - mean) @ weights))
    terms = [x for x in (expression.covariates, sparse.csr_array(level[:, None])) if x is not None]
    return replace(expression, covariates=sparse.hstack(terms, format="csr"))
