"""Whether two groups of cells are really apart, or two ends of one continuum."""

import numpy as np
from scipy.special import xlogy

# Two normal groups reach this when their means are about 3.5 standard deviations apart.
# A curved trajectory or a log-normal programme stays above it.
_DEEPEST_CONTINUUM = 0.5
# The groups and the axis between them were chosen to look apart, so the bar is high.
_MIN_Z = 3.5
_BETWEEN = np.array([1 / 3, 1 / 2, 2 / 3])
_HALF_WINDOW = 1 / 6
# Of the squared distance between two groups. It keeps the axis near the line between their means,
# and away from directions in which the cells happen to vary little.
_RIDGE = 0.01
# A few genes that switch together are a link, so a state must show without its leading genes:
# by so many standard deviations, which alone would place five cells in six.
_N_LEADING = 5
_MIN_DISTANCE = 2.0


def positions(points: np.ndarray, is_second: np.ndarray) -> np.ndarray:
    """Return where points lie on Fisher's axis, with the two groups' means at 0 and 1."""
    members = np.array([~is_second, is_second], dtype=float)
    means = members @ points / members.sum(1, keepdims=True)
    shift, within = means[1] - means[0], points - members.T @ means
    ridge = _RIDGE * (shift @ shift) * np.eye(len(shift))
    axis = np.linalg.solve(within.T @ within / len(points) + ridge, shift)
    return is_second + within @ axis / (shift @ axis)


def crowding_by_bend(points: np.ndarray, is_second: np.ndarray, position: np.ndarray) -> float:
    """Return how much a bend in the path between two groups crowds its ends on the axis.

    The path is a parabola through the groups' means and the cells midway. At a height h over a
    chord of 1, it meets the chord with slope 4h.
    """
    origin = points[~is_second].mean(0)
    shift = points[is_second].mean(0) - origin
    midway = np.abs(position - 0.5) < _HALF_WINDOW
    if (n_midway := np.count_nonzero(midway)) < 2:
        return 1.0
    offsets = points[midway] - origin - np.outer(position[midway], shift)
    squared_height = np.square(offsets.mean(0)).sum() - offsets.var(0, ddof=1).sum() / n_midway
    return float(np.sqrt(1 + 16 * max(squared_height, 0) / (shift @ shift)))


def has_valley(position: np.ndarray, crowding: float = 1.0) -> bool:
    """Tell whether cells on a line are too few between two centres, at 0 and 1, for one group.

    One group is taken to have a log-concave density, as normal, uniform and exponential ones do.
    A window between the centres then holds at least the weighted geometric mean of their counts.
    Unlike a dip, a shortfall from that also shows a rare group in the tail of a large one.
    ``crowding`` is how much denser the centres are for a reason other than their being groups.
    """
    centres = np.r_[0, 1, _BETWEEN]
    counts = (np.abs(position - centres[:, None]) < _HALF_WINDOW).sum(1)
    first, second, between = counts[0], counts[1], counts[2:]
    if not (first and second):
        return False
    expected = first ** (1 - _BETWEEN) * second**_BETWEEN / crowding
    deviance = 2 * (xlogy(between, between / expected) - between + expected)
    inflation = 1 + expected * ((1 - _BETWEEN) ** 2 / first + _BETWEEN**2 / second)
    is_deep = between < _DEEPEST_CONTINUUM * expected
    return bool((is_deep & (deviance > _MIN_Z**2 * inflation)).any())


def differ_in_many_genes(values: np.ndarray, is_second: np.ndarray, floor: float) -> bool:
    """Tell whether two groups differ beyond their leading genes, and beyond their general level.

    The level, a cell's mean over all genes, moves with depth, and also when a few
    abundant genes change the total that the others are divided by.
    """
    level = values.mean(1)
    design = np.column_stack([np.ones(len(level)), level - level.mean(), is_second])
    inverse = np.linalg.pinv(design.T @ design)
    cross = design.T.astype(np.float32) @ values
    coefficients = inverse @ cross
    squares = np.einsum("cg,cg->g", values, values) - (coefficients * cross).sum(0)
    variance = squares.clip(0) / len(values)
    # Each gene's squared standardised difference, less what chance adds to it.
    distances = (coefficients[-1] ** 2 - variance * inverse[-1, -1]) / (variance + floor)
    return bool(np.sort(distances)[:-_N_LEADING].sum() > _MIN_DISTANCE**2)
