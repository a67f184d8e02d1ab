"""What values still show of the counts behind them, and of what was done to those."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from .cells import LEFT_OUT, Cells
from .sources.blocks import BLOCK_ENTRIES, Block, as_dense, as_sparse

_ENOUGH_CELLS = 4000
_SELDOM_ZERO = 3  # a Poisson count of this mean is 0 once in twenty times


def first_cells(cells: Cells, genes: np.ndarray) -> np.ndarray:
    """Return some genes in enough of the chosen cells to show what was done to them.

    They are the first ones, in order, which spares a pass over a large file if those were chosen.
    """
    rows = np.flatnonzero(cells.group != LEFT_OUT)[:_ENOUGH_CELLS]
    n_read = min(rows[-1] + 1, 4 * BLOCK_ENTRIES // cells.n_genes)
    if 4 * np.count_nonzero(rows < n_read) >= len(rows):
        return as_dense(cells.source.head(n_read)[:, genes])[rows[rows < n_read]]
    first = cells.keep(np.arange(len(cells.group)) <= rows[-1]).select(genes)
    by_group = np.concatenate(first.collect(lambda _, block: as_dense(block)))
    return by_group[np.argsort(np.argsort(cells.group[rows], kind="stable"))]


def spaced_cells(cells: Cells, genes: np.ndarray) -> np.ndarray:
    """As :func:`first_cells`, from all parts of the object, at the cost of a pass."""
    used = cells.group != LEFT_OUT
    spaced = cells.keep(np.cumsum(used) % -(-used.sum() // _ENOUGH_CELLS) == 0)
    return np.concatenate(spaced.collect(lambda _, block: as_dense(block[:, genes])))


def zeros_differ_by_batch(values: np.ndarray, is_lowest: np.ndarray) -> bool:
    """Tell whether genes have a second tie that is the zeros of other cells, not a count of 1.

    Its cells are then never the ones that are lowest in many other genes.
    """
    is_tied = values == stats.mode(np.where(is_lowest, np.nan, values), nan_policy="omit").mode
    together = is_tied.T.astype(np.float32) @ is_lowest
    expected = np.outer(is_tied.sum(0), is_lowest.sum(0)) / len(values) > _SELDOM_ZERO
    # With two batches that holds for half of the pairs, and with more for more.
    return bool(4 * np.count_nonzero(together[expected] == 0) > np.count_nonzero(expected))


def _nonzero_sums(_: int, block: Block) -> tuple:
    block = as_sparse(block)
    powers = np.ones(block.nnz), block.data, block.data**2, np.log(np.abs(block.data))
    return tuple(np.bincount(block.indices, x, minlength=block.shape[1]) for x in powers)


def nonzero_moments(cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, per gene, the mean, variance and mean log of its positive values."""
    n_nonzero, *sums = np.sum(cells.sum(_nonzero_sums), axis=0)
    mean, mean_square, mean_log = np.array(sums) / np.maximum(n_nonzero, 1)
    return mean, mean_square - mean**2, mean_log


def _level_and_detected(mean_log: np.ndarray, _: int, block: Block) -> np.ndarray:
    block = as_sparse(block)
    n_detected = np.diff(block.indptr)
    rows = np.repeat(np.arange(len(n_detected)), n_detected)
    above = np.bincount(rows, np.log(np.abs(block.data)) - mean_log[block.indices], len(n_detected))
    return np.column_stack([above / np.maximum(n_detected, 1), n_detected])[n_detected > 0]


def trend_with_detection(cells: Cells, mean_log: np.ndarray) -> float:
    """Return the rank correlation, within groups, of a cell's positive values and their number.

    A deeper cell has more genes and larger counts. Once depth is divided out, it has more genes
    and smaller values, since a single count is then worth less.
    """
    groups = cells.collect(partial(_level_and_detected, mean_log))
    ranks = [pd.DataFrame(x).rank(pct=True).to_numpy() for x in groups if len(x)]
    level, detected = np.concatenate([x - x.mean(0) for x in ranks]).T
    return float(level @ detected / max(np.linalg.norm(level) * np.linalg.norm(detected), 1e-6))


def _first_two_powers(_: int, block: Block) -> tuple:
    values = as_dense(block).astype(float)
    return values.sum(0), (values**2).sum(0)


def mean_and_sd(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return both per gene, over all groups."""
    mean, mean_square = np.sum(cells.sum(_first_two_powers), axis=0) / cells.sizes.sum()
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0))


def cells_above(cells: Cells, level: np.ndarray) -> np.ndarray:
    """Return, per group and gene, how many cells lie above the gene's level."""
    return np.array(cells.sum(lambda _, block: ((as_dense(block) > level).sum(0),)))[:, 0]


def genes_above(cells: Cells, level: np.ndarray | None) -> np.ndarray:
    """Return, per cell, how many genes lie above their level, or else above the cell's lowest."""

    def count(_: int, block: Block) -> np.ndarray:
        values = as_dense(block)
        return (values > (values.min(1, keepdims=True) if level is None else level)).sum(1)

    return cells.spread(cells.collect(count))


def _rate_sums(_: int, block: Block, totals: np.ndarray, depth: np.ndarray) -> tuple:
    block = as_sparse(block)
    return block.sum(0), (totals / depth) @ block, 1 / depth @ block**2


def unexplained_depth(cells: Cells, totals: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Return, per group and gene, the relative covariance of its rate with that of all the others.

    Rates are counts over ``depth``. A factor that ``depth`` misses and all genes share, such as
    later thinning, puts its squared coefficient of variation here for every one of them.
    """
    depth = np.where(cells.group != LEFT_OUT, np.maximum(depth, np.finfo(float).eps), 1)
    covariances = []
    for k, (own, with_total, with_own) in enumerate(cells.sum(_rate_sums, totals, depth)):
        independent = own * (own.sum() - own) / depth[cells.group == k].sum()
        covariances.append((with_total - with_own) / np.where(independent > 0, independent, np.nan))
    return np.array(covariances) - 1
