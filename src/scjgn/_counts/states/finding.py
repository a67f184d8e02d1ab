"""Finding states: learn them on a sample of all groups, and assign every cell."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._runtime import one_thread
from ..cells import LEFT_OUT, Cells
from ..sources.blocks import Block
from .classifier import Classifier
from .clustering import cluster, one_hot
from .sample import Scale, read_sample

# Of the median gene's variance. Without it, a gene seen in two cells would set them far apart.
_VARIANCE_FLOOR = 0.2
N_MARKERS = 5


@dataclass(frozen=True)
class States:
    """Each cell's state, numbered from the largest, and what marks the states."""

    labels: np.ndarray
    """``LEFT_OUT`` for cells in no group."""
    markers: np.ndarray
    """States by ranks: the columns of the genes that are highest beside the other states."""
    means: np.ndarray
    """States by markers, in the order of ``markers.ravel()``: the mean on a log scale."""

    @classmethod
    def single(cls, cells: Cells) -> "States":
        """Return one state for all cells."""
        labels = np.where(cells.group == LEFT_OUT, LEFT_OUT, 0)
        return cls(labels, np.empty((1, 0), dtype=np.int64), np.empty((1, 0)))


def _assign(
    classifier: Classifier, scale: Scale, k: int, block: Block, size_factors: np.ndarray
) -> np.ndarray:
    return classifier(scale(block, size_factors), k)


def _markers(values: np.ndarray, labels: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    members = one_hot(labels)
    means = members @ values / members.sum(1)[:, None]
    others = (means.sum(0) - means) / (len(means) - 1)
    excess = (means - others) / np.sqrt(values.var(0) + floor) ** 0.5
    markers = np.argsort(-excess, axis=1, kind="stable")[:, :N_MARKERS]
    return markers, means[:, markers.ravel()]


def find_states(
    cells: Cells, sampled: np.ndarray, size_factors: np.ndarray, scale: Scale, genes: np.ndarray
) -> States:
    """Find the states, in one pass if all cells are sampled and otherwise in two.

    Parameters
    ----------
    cells
        With all genes.
    sampled
        A mask of the cells to learn from.
    size_factors
        Per cell.
    scale
        How to read the values.
    genes
        The columns that may be used, in an order that does not depend on the matrix's.
    """
    values, rows, columns = read_sample(cells.keep(sampled), size_factors, scale, genes)
    group = cells.group[rows]
    floor = _VARIANCE_FLOOR * float(np.median(values.var(0))) + 1e-6
    with one_thread():  # so that the number of threads changes no label
        found = cluster(values, floor)
        if not found.any():
            return States.single(cells)
        classifier = Classifier.fit(values, found, group, cells.n_groups, floor)
        found = classifier(values, group)
    labels = np.full(len(cells.group), LEFT_OUT)
    if len(rows) < cells.sizes.sum():
        by_column = np.argsort(columns)
        classifier = Classifier(**vars(classifier) | {"axes": classifier.axes[by_column]})
        assign = partial(_assign, classifier, scale)
        labels = cells.spread(
            cells.select(columns[by_column]).collect(assign, size_factors), LEFT_OUT
        )
    labels[rows] = found
    used = labels != LEFT_OUT
    sizes = np.bincount(labels[used], minlength=len(classifier.means))
    ranking = np.argsort(-sizes, kind="stable")
    labels[used] = np.argsort(ranking)[labels[used]]
    markers, means = _markers(values, labels[rows], floor)
    return States(labels, columns[markers], means)
