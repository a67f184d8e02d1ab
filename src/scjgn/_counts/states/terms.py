"""States as terms of the regression that adjusts each group."""

import numpy as np
from scipy import sparse

from ..cells import LEFT_OUT, Cells

# The intercept, depth and its square, and the degrees of freedom that the regression insists on.
_RESERVED = 8


def state_sizes(labels: np.ndarray, cells: Cells) -> np.ndarray:
    """Return groups by states: the number of cells."""
    used, n_states = cells.group != LEFT_OUT, labels.max() + 1
    pairs = cells.group[used] * n_states + labels[used]
    return np.bincount(pairs, minlength=cells.n_groups * n_states).reshape(-1, n_states)


def state_terms(
    labels: np.ndarray, cells: Cells, covariates: sparse.csr_array | None
) -> sparse.csr_array | None:
    """Return the covariates, followed by an indicator of each state but a group's largest.

    Column j is each group's (j + 2)th largest state, since groups are adjusted one by one. A group
    that has too few cells for all its states goes without its smallest.
    """
    sizes = state_sizes(labels, cells)
    ranks = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
    rows = np.flatnonzero(cells.group != LEFT_OUT)
    group = cells.group[rows]
    room = cells.sizes - _RESERVED
    if covariates is not None:
        members = sparse.csr_array((np.ones(len(rows)), (group, rows)), (len(room), len(labels)))
        room = room - (members @ abs(covariates) != 0).sum(1)
    rank = ranks[group, labels[rows]]
    kept = (rank > 0) & (rank <= room[group])
    if not kept.any():
        return covariates
    entries = np.ones(np.count_nonzero(kept)), (rows[kept], rank[kept] - 1)
    terms = sparse.csr_array(entries, shape=(len(labels), rank[kept].max()))
    return terms if covariates is None else sparse.hstack([covariates, terms], format="csr")
