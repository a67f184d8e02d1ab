"""Finding states: learn them on a sample of all groups, and assign every cell."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._runtime import one_thread
from ..cells import LEFT_OUT, Cells
from ..sources.blocks import Block
from .classifier import Classifier
from .clustering import cluster
from .doublets import Doublets
from .sample import Scale, read_sample

# Of the median gene's variance. Without it, a gene seen in two cells would set them far apart.
_VARIANCE_FLOOR = 0.2
N_MARKERS = 5


@dataclass(frozen=True)
class States:
    """Each cell's state, and what marks the states."""

    labels: np.ndarray
    """Positions in ``names``; ``LEFT_OUT`` for cells in no group."""
    names: list[str]
    """``"0"``, ``"1"``, ... from the largest, then doublets such as ``"1+0"``."""
    markers: np.ndarray | None = None
    """States but doublets, by ranks: the columns of the genes that are highest there."""
    means: np.ndarray | None = None
    """States by markers, in the order of ``markers.ravel()``: the mean on a log scale."""

    @classmethod
    def single(cls, cells: Cells) -> "States":
        """Return one state for all cells."""
        return cls(np.where(cells.group == LEFT_OUT, LEFT_OUT, 0), ["0"])


@dataclass(frozen=True)
class _Model:
    """Gives each cell its state, and its partner's state or -1."""

    scale: Scale
    classifier: Classifier
    doublets: Doublets

    def of_values(self, values: np.ndarray, group: int | np.ndarray) -> np.ndarray:
        labels = self.classifier(values, group)
        return np.column_stack([labels, self.doublets(values, labels)])

    def of_block(
        self, order: np.ndarray, k: int, block: Block, size_factors: np.ndarray
    ) -> np.ndarray:
        return self.of_values(self.scale(block[:, order], size_factors), k)


def _numbered(pairs: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return a label for each pair of a state and its partner, and the labels' names."""
    n_states = pairs.max() + 1
    codes = (pairs[:, 1] + 1) * n_states + pairs[:, 0]
    sizes = np.bincount(codes, minlength=n_states)
    by_size = np.argsort(-sizes, kind="stable")
    number = np.argsort(by_size[by_size < n_states])
    order = by_size[np.argsort(by_size >= n_states, kind="stable")]
    order = order[sizes[order] > 0]
    names = [
        f"{number[state]}+{number[partner - 1]}" if partner else str(number[state])
        for partner, state in zip(*np.divmod(order, n_states), strict=True)
    ]
    label_of_code = np.zeros(len(sizes), dtype=np.int64)
    label_of_code[order] = np.arange(len(order))
    return label_of_code[codes], names


def _markers(
    values: np.ndarray, labels: np.ndarray, names: list[str], floor: float
) -> tuple[np.ndarray, np.ndarray]:
    members = labels == np.arange(len(names))[:, None]
    means = members.astype(np.float32) @ values / members.sum(1, keepdims=True).clip(1)
    single = means[["+" not in name for name in names]]
    # As in a Pearson residual, so that genes which all states have do not lead.
    typical = single.mean(0)
    excess = (single - typical) / np.sqrt(np.maximum(typical - values.min(0), 0) + floor)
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
    values, rows, columns, scale = read_sample(cells.keep(sampled), size_factors, scale, genes)
    group = cells.group[rows]
    floor = _VARIANCE_FLOOR * float(np.median(values.var(0))) + 1e-6
    with one_thread():  # so that the number of threads changes no label
        taught, found = cluster(values, floor)
        if not found.any():
            return States.single(cells)
        classifier = Classifier.fit(values[taught], found, group[taught], cells.n_groups, floor)
        model = _Model(scale, classifier, Doublets.fit(values[taught], found))
        in_sample = model.of_values(values, group)
    pairs = np.zeros((len(cells.group), 2), dtype=np.int64)
    if len(rows) < cells.sizes.sum():
        ascending = np.sort(columns)
        assign = partial(model.of_block, np.searchsorted(ascending, columns))
        pairs = cells.spread(cells.select(ascending).collect(assign, size_factors))
    pairs[rows] = in_sample
    used = cells.group != LEFT_OUT
    labels = np.full(len(used), LEFT_OUT)
    labels[used], names = _numbered(pairs[used])
    markers, means = _markers(values, labels[rows], names, floor)
    return States(labels, names, columns[markers], means)
