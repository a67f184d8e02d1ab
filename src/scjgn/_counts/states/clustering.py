"""Dividing cells into states: cut them finely, join what is not apart, and look again within."""

from itertools import combinations

import numpy as np

from ..._runtime import stop_if_cancelled
from .separation import crowding_by_bend, differ_in_many_genes, has_valley, positions

MIN_CELLS = 4
# Well above the cell types of a tissue. A sample that shows more is thinned by this factor.
MOST_STATES, _THINNING = 100, 4
# More structure than this is found in the next round, within each part.
_MAX_COMPONENTS = 20
# Enough to tell a component from noise; the pieces need no exact axes, nor exact k-means.
_POWER_STEPS = 3
_SETTLED_SHARE = 0.01
# In a continuum the boundary would drift on and on; a valley holds it within a few steps.
_REDRAWS = 6


def one_hot(labels: np.ndarray) -> np.ndarray:
    """Return an indicator row for each label from 0 up."""
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)


def _principal_components(values: np.ndarray, floor: float) -> np.ndarray:
    """Return the cells on the components that lie above the Marchenko-Pastur edge of noise."""
    n_cells, n_genes = values.shape
    scores = values - values.mean(0)
    scores /= np.sqrt(np.einsum("cg,cg->g", scores, scores) / n_cells + floor)
    rank = min(_MAX_COMPONENTS, n_cells, n_genes)
    axes = np.random.default_rng(0).standard_normal((n_genes, rank), np.float32)
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(scores.T @ (scores @ axes))[0]
    projected = (scores @ axes).astype(float)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    return projected @ rotation[:, squares > (n_cells**0.5 + n_genes**0.5) ** 2]


def _k_means(points: np.ndarray, k: int) -> list[np.ndarray]:
    """Return the rows of up to k pieces. Far points are likely seeds, so rare groups get one."""
    rng = np.random.default_rng(0)
    seeds, distance = [points[0]], np.square(points - points[0]).sum(1)
    while len(seeds) < k and distance.any():
        seeds.append(rng.choice(points, p=distance / distance.sum()))
        distance = np.minimum(distance, np.square(points - seeds[-1]).sum(1))
    means, labels = np.array(seeds), np.full(len(points), -1)
    while True:
        before, labels = labels, (points @ means.T - np.square(means).sum(1) / 2).argmax(1)
        members = one_hot(labels)
        members = members[members.any(1)]
        if np.mean(labels != before) < _SETTLED_SHARE:
            return [np.flatnonzero(x) for x in members]
        means = members @ points / members.sum(1)[:, None]


def _if_apart(
    first: np.ndarray, second: np.ndarray, points: np.ndarray, values: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return two pieces if they are apart, as they are or with the boundary between them redrawn.

    k-means cuts midway, which for groups of unequal size is not where the valley is.
    """
    rows = np.r_[first, second]
    points, is_second = points[rows], np.arange(len(rows)) >= len(first)
    for _ in range(1 + _REDRAWS):
        n_second = np.count_nonzero(is_second)
        if min(n_second, len(rows) - n_second) < MIN_CELLS:
            break
        position = positions(points, is_second)
        # A bend only lessens a valley, so it is measured only where there seems to be one.
        if has_valley(position) and has_valley(
            position, crowding_by_bend(points, is_second, position)
        ):
            if differ_in_many_genes(values[rows], is_second, floor):
                return rows[~is_second], rows[is_second]
            break
        log_odds = np.log(len(rows) / n_second - 1)
        before, is_second = is_second, position > 0.5 + np.var(position - is_second) * log_odds
        if np.array_equal(before, is_second):
            break
    return None


def _divide(values: np.ndarray, floor: float) -> list[np.ndarray]:
    """Return the rows of the groups that these cells' own principal components show."""
    points = _principal_components(values, floor)
    n_pieces = min(4 + 2 * points.shape[1], len(points) // MIN_CELLS)
    if not points.size or n_pieces < 2:
        return [np.arange(len(values))]
    pieces = dict(enumerate(_k_means(points, n_pieces)))
    means = {i: points[rows].mean(0) for i, rows in pieces.items()}
    untested = {(a, b): np.square(means[a] - means[b]).sum() for a, b in combinations(pieces, 2)}
    while untested:
        a, b = min(untested, key=untested.__getitem__)
        del untested[a, b]
        if apart := _if_apart(pieces[a], pieces[b], points, values, floor):
            pieces[a], pieces[b] = apart
            continue
        pieces[a] = np.r_[pieces[a], pieces.pop(b)]
        means[a] = points[pieces[a]].mean(0)
        untested = {pair: distance for pair, distance in untested.items() if b not in pair}
        for c in pieces.keys() - {a}:
            untested[min(a, c), max(a, c)] = np.square(means[a] - means[c]).sum()
    return [np.sort(rows) for rows in pieces.values()]


def _cluster(values: np.ndarray, floor: float) -> np.ndarray | None:
    """Return each cell's state, or None as soon as there are too many."""
    labels, n_states = np.zeros(len(values), dtype=np.int64), 0
    pending = [np.arange(len(values))]
    while pending:
        stop_if_cancelled()
        if n_states + len(pending) > MOST_STATES:
            return None
        rows = pending.pop()
        parts = _divide(values[rows], floor)
        if len(parts) > 1:
            pending += [rows[part] for part in parts]
        else:
            labels[rows], n_states = n_states, n_states + 1
    return labels


def cluster(values: np.ndarray, floor: float) -> tuple[slice, np.ndarray]:
    """Return the cells that were clustered, and their states; ``floor`` adds to each variance.

    Where the same cells were drawn again and again, each would be a state, which leaves no
    variation to link genes. Few of them recur in a thinner sample, but populations still show.
    """
    step = 1
    while (labels := _cluster(values[::step], floor)) is None:
        step *= _THINNING
    return slice(None, None, step), labels
