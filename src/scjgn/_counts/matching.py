"""Which cell states of different conditions are the same kind of cell.

A strong treatment sets treated and untreated cells of one type apart, as two states.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from .cells import LEFT_OUT, Cells
from .sources.blocks import Block, as_dense
from .strata import indicator

# Rarer states, such as doublets, lie between the others and would be everyone's nearest.
_COMMON_SHARE = 0.05


def _totals(_: int, block: Block) -> tuple:
    return (np.ravel(abs(block).sum(0)),)


def match_states(cells: Cells, state: np.ndarray) -> np.ndarray:
    """Return the states, with those joined that are each other's nearest in two groups."""
    state = np.where(cells.group == LEFT_OUT, LEFT_OUT, state)
    n_states = state.max() + 1
    sizes = as_dense(indicator(cells.group, cells.n_groups) @ indicator(state, n_states).T)
    common = (sizes >= _COMMON_SHARE * sizes.sum(1, keepdims=True))[sizes.any(1)]
    if (common == common[0]).all():
        return state
    totals = np.zeros((n_states, cells.n_genes))
    totals[sizes.any(0)] = np.concatenate(Cells(cells.source, state, n_states).sum(_totals))
    profiles = np.sqrt(totals / np.maximum(totals.sum(1, keepdims=True), 1e-300))
    distance = cdist(profiles, profiles)
    anchors, joined = np.flatnonzero(common[cells.sizes[cells.sizes > 0].argmax()]), []
    for own in map(np.flatnonzero, np.unique(common, axis=0)):
        between = distance[np.ix_(own, anchors)]
        mutual = between.argmin(0)[between.argmin(1)] == np.arange(len(own))
        joined.append([own[mutual], anchors[between.argmin(1)][mutual]])
    ends = np.hstack(joined).astype(np.int32)
    graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), (n_states, n_states))
    return np.where(state == LEFT_OUT, LEFT_OUT, connected_components(graph, False)[1][state])
