"""Values that were normalised by the total of a few genes, as for a targeted panel.

Each cell's values then have a fixed sum. The edge test's null measures that, unless a few genes
dominate the sum: their noise then moves all the others together, as a programme would. Knowing each
gene's share in that noise lets the regression on depth give it back, as it does for counts.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from anndata import AnnData
from pandas.api.types import is_numeric_dtype

from ..._counts.expression import Depth
from ..._counts.sources.blocks import Block, as_dense
from ..columns import column
from .kinds import LARGEST_LOG
from .matrices import Matrix

Undo = Callable[[Block], np.ndarray]

# Among more genes, no share is large enough to matter.
_MAX_GENES = 500
# The null copes with a largest share of 0.07, and fails at 0.16.
_DOMINANT_SHARE = 0.1


def _linear(mean: np.ndarray, sd: np.ndarray, base: float | None, block: Block) -> np.ndarray:
    values = as_dense(block) * sd + mean
    return values if base is None else base ** np.minimum(values, LARGEST_LOG) - 1


def _ways_back(adata: AnnData, matrix: Matrix) -> Iterator[Undo]:
    """Yield what may turn the values back into those that were normalised."""
    mean, sd = np.zeros(matrix.cells.n_genes), np.ones(matrix.cells.n_genes)
    if matrix.survey.n_negative.any():  # sc.pp.scale leaves what it divided by
        names = [name for name in ("mean", "std") if name in adata.var.columns]
        columns = [column(adata.var, name, "var") for name in names]
        if matrix.slot.use_raw or len(names) < 2 or not all(map(is_numeric_dtype, columns)):
            return
        mean, sd = (x.to_numpy(float, na_value=np.nan) for x in columns)
    for base in None, np.e, 2, 10:
        yield partial(_linear, mean, sd, base)


def _totals(undo: Undo, _: int, block: Block) -> np.ndarray:
    return undo(block).sum(1)


def _powers(undo: Undo, _: int, block: Block) -> tuple:
    values = undo(block)
    return values.sum(0), (values**2).sum(0)


def with_fixed_sum(adata: AnnData, matrix: Matrix, depth: Depth, columns: np.ndarray) -> Depth:
    """Add the chosen genes' shares to the depth, if the matrix's rows have a fixed sum."""
    cells = matrix.cells
    if matrix.kind != "normalized" or cells.n_genes > _MAX_GENES:
        return depth
    for undo in _ways_back(adata, matrix):
        totals = np.concatenate(cells.collect(partial(_totals, undo)))
        # Not all of them: scaling clips some values, and some cells are empty.
        if np.mean(np.abs(totals - np.median(totals)) < 1e-3 * np.median(totals)) > 0.7:
            sums = np.stack(cells.sum(partial(_powers, undo)), axis=1)
            mean, square = sums / cells.sizes[:, None]
            variance = np.maximum(square - mean**2, np.finfo(float).tiny)
            share = variance / variance.sum(1, keepdims=True)
            if share.max() > _DOMINANT_SHARE:
                error = np.full(cells.n_groups, np.finfo(float).eps)  # this depth is not that sum
                return replace(depth, error=error, own_share=share[:, columns])
    return depth
