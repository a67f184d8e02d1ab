"""The cells and genes on which states are learned, and the scale of their values."""

from dataclasses import dataclass, replace
from operator import add
from typing import Self

import numpy as np
from scipy import sparse

from ..cells import LEFT_OUT, Cells
from ..sources.blocks import Block, as_sparse, stack_rows
from ..sources.sliced import SlicedSource
from ..variability import log_variance, poisson_deviance

N_GENES = 1000
# Enough for a state of one cell in a thousand to show.
MAX_CELLS = 12_000
# The sample is read with all its genes, at 12 bytes an entry.
_MAX_ENTRIES = 2**24


@dataclass(frozen=True)
class Scale:
    """How values are brought to a scale on which large and small ones weigh alike."""

    per_depth: bool
    """They grow with depth, as counts do."""
    logged: bool
    units: np.ndarray | None = None
    """Per gene: the value at which the scale turns from linear to logarithmic."""

    def fitted(self, block: Block) -> Self:
        """Take a third of each gene's mean as its unit, or 1 if that is more.

        On a plain log scale, the dropouts of abundant genes would outweigh all else. With
        larger units, a gene's range within a state would be linear, and so skewed.
        """
        means = np.asarray(block.mean(0, dtype=float))
        return replace(self, units=np.maximum(means / 3, 1).astype(np.float32))

    def __call__(self, block: Block, size_factors: np.ndarray) -> np.ndarray:
        """Return dense values: logarithmic where they are large, and linear near zero."""
        block = as_sparse(block)
        values = block.data.astype(np.float32)
        if self.per_depth:
            values /= np.repeat(size_factors.astype(np.float32), np.diff(block.indptr))
        if not self.logged:
            values = np.arcsinh(
                values if self.units is None else values / self.units[block.indices]
            )
        return sparse.csr_array((values, block.indices, block.indptr), block.shape).toarray()


def choose_cells(cells: Cells, order: np.ndarray, entries_per_cell: float) -> np.ndarray:
    """Return a mask of as many cells from each group as it has or the budget allows.

    They are evenly spaced in ``order``, a ranking of the cells that their rows do not affect.
    """
    budget = min(MAX_CELLS, _MAX_ENTRIES / entries_per_cell)
    ascending = np.sort(cells.sizes)
    # What each remaining group may have, once the smaller ones are taken whole.
    quota = ((budget - np.cumsum(ascending) + ascending) / np.arange(len(ascending), 0, -1)).max()
    by_group = order[np.argsort(cells.group[order], kind="stable")]
    by_group = by_group[cells.group[by_group] != LEFT_OUT]
    mask = np.zeros(len(cells.group), dtype=bool)
    for rows in np.split(by_group, np.cumsum(cells.sizes)[:-1]):
        size = min(len(rows), int(np.ceil(quota)))
        mask[rows[((np.arange(size) + 0.5) * len(rows) / size).astype(np.int64)]] = True
    return mask


def _own_block(_: int, block: Block, rows: np.ndarray) -> list[tuple[Block, np.ndarray]]:
    return [(block, rows)]


def read_sample(
    cells: Cells, size_factors: np.ndarray, scale: Scale, gene_order: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Scale]:
    """Return the scaled values of the most variable genes, their rows and columns, and the scale.

    Cells and genes come in an order that the matrix's own does not affect. ``gene_order`` lists
    the columns that may be used, in such an order.
    """
    parts = [
        x for group in cells.reduce(_own_block, add, np.arange(len(cells.group))) for x in group
    ]
    block, rows = stack_rows([x for x, _ in parts]), np.concatenate([x for _, x in parts])
    columns = gene_order
    if len(columns) > N_GENES:
        sample = Cells(SlicedSource(block), np.zeros(len(rows), dtype=np.int64), 1)
        variability = (
            poisson_deviance(sample, size_factors[rows])
            if scale.per_depth
            else log_variance(sample, logged=scale.logged)
        )
        # In single precision, the order in which cells were summed does not show.
        ranking = np.argsort(-variability[columns].astype(np.float32), kind="stable")
        columns = columns[np.sort(ranking[:N_GENES])]
    block = block[:, columns]
    scale = scale.fitted(block)
    values = scale(block, size_factors[rows])
    content = np.einsum("cg,g->c", values, np.sqrt(np.arange(len(columns)) + 2.0))
    order = np.argsort(content, kind="stable")
    return values[order], rows[order], columns, scale
