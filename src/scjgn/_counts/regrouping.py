"""The same cells in other groups, such as the bins of a trend."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from .cells import Cells
from .expression import Expression
from .sources.blocks import Block, as_dense
from .strata import indicator
from .survey import MIN_DETECTED


def _lowest(_: int, block: Block) -> np.ndarray:
    return as_dense(block).min(0)


def _above(lowest: list[np.ndarray], k: int, block: Block) -> tuple:
    return ((as_dense(block) > lowest[k]).sum(0),)


def count_detected(cells: Cells) -> np.ndarray:
    """Return groups by genes: the number of cells above the group's lowest value."""
    lowest: list[np.ndarray] = cells.reduce(_lowest, lambda a, b: np.minimum(a, b))
    return np.concatenate(cells.sum(partial(_above, lowest)))


def regrouped(
    expression: Expression, cells: Cells, factors: Sequence[np.ndarray], numeric: np.ndarray
) -> tuple[Expression, np.ndarray]:
    """Return the expression in the groups of ``cells``, with these covariates in place of its own.

    Also returns the old group that gave each new one most of its cells.
    """
    old = expression.cells
    overlap = indicator(cells.group, cells.n_groups) @ indicator(old.group, old.n_groups).T
    parents = as_dense(overlap).argmax(1)
    terms = [sparse.csr_array(numeric), *(indicator(factor).T for factor in factors)]
    covariates, measured = sparse.hstack(terms, "csr"), count_detected(cells) >= MIN_DETECTED
    new = expression.of_groups(parents)
    return replace(new, cells=cells, measured=measured, covariates=covariates), parents
