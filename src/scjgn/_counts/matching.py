"""Making conditions alike in their cell states.

A strong treatment sets treated and untreated cells of one type apart, as two states, so it must
first be settled which states are the same kind of cell.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency

from .cells import LEFT_OUT, Cells
from .sources.blocks import Block, as_dense
from .strata import indicator

# Rarer states, such as doublets, lie between the others and would be everyone's nearest.
_COMMON_SHARE = 0.05
# Shares that differ less surely than this move the scores no more than sampling does.
_BY_CHANCE = 0.001


def _totals(_: int, block: Block) -> tuple:
    return (np.ravel(abs(block).sum(0)),)


def _partners(distance: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return two rows of states to join, given two groups' shares of the states."""
    first, second = (np.flatnonzero(shares >= _COMMON_SHARE) for shares in (ours, theirs))
    if not (len(first) and len(second)):
        return np.empty((2, 0))
    between = distance[np.ix_(first, second)]
    mutual = between.argmin(0)[between.argmin(1)] == np.arange(len(first))
    pairs = np.array([first[mutual], second[between.argmin(1)][mutual]])
    shared = np.intersect1d(first, second)
    is_apart = max(ours[shared].sum(), theirs[shared].sum()) < 0.5
    if is_apart and min(ours[pairs[0]].sum(), theirs[pairs[1]].sum()) < 0.5:
        # The groups are different kinds of cell, so their own states are compared as wholes.
        own = np.setxor1d(first, second)
        return np.array([own[:-1], own[1:]])
    return pairs


def match_states(cells: Cells, state: np.ndarray) -> np.ndarray:
    """Return the states, with those joined that are each other's nearest in two groups."""
    state = np.where(cells.group == LEFT_OUT, LEFT_OUT, state)
    n_states = state.max() + 1
    sizes = as_dense(indicator(cells.group, cells.n_groups) @ indicator(state, n_states).T)
    sizes = sizes[sizes.any(1)]
    shares, largest = sizes / sizes.sum(1, keepdims=True), sizes.sum(1).argmax()
    if np.ptp(1 * (shares >= _COMMON_SHARE), axis=0).max() == 0:
        return state
    totals = np.zeros((n_states, cells.n_genes))
    totals[sizes.any(0)] = np.concatenate(Cells(cells.source, state, n_states).sum(_totals))
    profiles = np.sqrt(totals / np.maximum(totals.sum(1, keepdims=True), 1e-300))
    distance = cdist(profiles, profiles)  # Hellinger's
    ends = np.hstack([_partners(distance, own, shares[largest]) for own in shares]).astype(np.int32)
    graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), (n_states, n_states))
    return np.where(state == LEFT_OUT, LEFT_OUT, connected_components(graph, False)[1][state])


def equal_shares(cells: Cells, block: np.ndarray, depth: np.ndarray) -> Cells | None:
    """Leave out cells until the groups have the same shares of the blocks, if they differ.

    Scores follow each group's own distribution of a gene, so two mixtures of states give one cell
    two different scores. Returns None if chance explains the shares.
    """
    used = (cells.group != LEFT_OUT) & (block != LEFT_OUT)
    group, block = np.where(used, cells.group, LEFT_OUT), np.where(used, block, LEFT_OUT)
    sizes = as_dense(indicator(group, cells.n_groups) @ indicator(block).T).astype(float)
    if chi2_contingency(sizes[:, sizes.any(0)]).pvalue > _BY_CHANCE:
        return None
    target = (sizes / sizes.sum(1, keepdims=True)).min(0)
    if not target.any():
        return None
    most = (sizes[:, target > 0] / target[target > 0]).min(1, keepdims=True)
    wanted, kept = np.rint(most * target).astype(int), np.zeros(len(used), bool)
    for k, j in np.argwhere(wanted):
        own = np.flatnonzero((group == k) & (block == j))
        # Evenly over the depths, which does not depend on the order of the cells.
        places = (np.arange(wanted[k, j]) + 0.5) * len(own) / wanted[k, j]
        kept[own[np.argsort(depth[own], kind="stable")][places.astype(int)]] = True
    return cells.keep(kept)
