"""States as terms of the regression that adjusts each group."""

import numpy as np
from scipy import sparse

from ..cells import LEFT_OUT, Cells

# The intercept, depth and its square, and the degrees of freedom that the regression insists on.
_RESERVED = 8
# A slope from fewer cells is mostly noise, and so few cells make no edges for want of it.
_CELLS_FOR_A_SLOPE = 20


def state_sizes(labels: np.ndarray, cells: Cells) -> np.ndarray:
    """Return groups by states: the number of cells."""
    used, n_states = cells.group != LEFT_OUT, labels.max() + 1
    pairs = cells.group[used] * n_states + labels[used]
    return np.bincount(pairs, minlength=cells.n_groups * n_states).reshape(-1, n_states)


def _columns(values: np.ndarray, column: np.ndarray, kept: np.ndarray) -> sparse.csr_array:
    """Return a row per cell, with each kept cell's value in its column."""
    entries = values[kept], (np.flatnonzero(kept), column[kept])
    return sparse.csr_array(entries, shape=(len(kept), column[kept].max(initial=-1) + 1))


def state_terms(
    labels: np.ndarray, cells: Cells, size_factors: np.ndarray, covariates: sparse.csr_array | None
) -> sparse.csr_array | None:
    """Return the covariates, then each state's own intercept and slope on log depth.

    A marker follows depth in its own state and not where it is off, so a common slope would leave
    a state's markers correlated. Groups are adjusted one by one, so each numbers its states by
    size, and the largest needs no terms. A group with too few cells goes without the last terms.
    """
    sizes = state_sizes(labels, cells)
    used, room = cells.group != LEFT_OUT, cells.sizes - _RESERVED
    if covariates is not None:
        members = _columns(np.ones(len(used)), cells.group, used).T
        room = room - (members @ abs(covariates) != 0).sum(1)
    ranks = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
    own = cells.group, labels
    has_intercept = (ranks > 0) & (ranks <= room[:, None])
    has_slope = (ranks > 0) & (ranks <= (room - has_intercept.sum(1))[:, None])
    has_slope &= sizes >= _CELLS_FOR_A_SLOPE
    column, log_depth = ranks[own] - 1, np.log(size_factors)
    terms = [
        *([] if covariates is None else [covariates]),
        _columns(np.ones(len(used)), column, used & has_intercept[own]),
        _columns(log_depth, column, used & has_slope[own] & (log_depth != 0)),
    ]
    joined = sparse.hstack(terms, format="csr")
    return joined if joined.shape[1] else None
