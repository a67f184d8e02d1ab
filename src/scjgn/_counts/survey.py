"""One pass that learns what a matrix holds: its kind of values, and which genes can be used."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._runtime import kernel
from .cells import Cells
from .sources.blocks import Block, as_sparse

MIN_DETECTED = 4
"""A gene is measured in a group when at least this many of its cells have it, as in JGNsc."""

_NONZERO, _NEGATIVE, _FRACTIONAL, _NONFINITE = range(4)


@dataclass(frozen=True)
class Survey:
    """Tallies over the cells that are in a group."""

    totals: np.ndarray
    """Per cell: the sum over all genes; 0 for cells left out."""
    n_detected: np.ndarray
    """Per cell: the number of genes that are not zero."""
    signatures: np.ndarray
    """Per cell: a number for each half of the genes, equal only if the values are."""
    measured: np.ndarray
    """Per group and gene: detected in enough cells, and not constant."""
    varies: np.ndarray
    """Per group and gene: not constant."""
    zero_share: np.ndarray
    """Per group and gene."""
    minimum: np.ndarray
    """Per gene, as are the tallies below."""
    maximum: np.ndarray
    n_nonzero: np.ndarray
    n_negative: np.ndarray
    n_fractional: np.ndarray
    n_nonfinite: np.ndarray


class _Part(NamedTuple):
    tallies: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    per_cell: list[np.ndarray]


@kernel
def _tally(
    starts: np.ndarray,
    genes: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    tallies: np.ndarray,
    extremes: np.ndarray,
    per_cell: np.ndarray,
) -> None:
    for cell in range(len(per_cell)):
        total = n_detected = first = second = 0.0
        for entry in range(starts[cell], starts[cell + 1]):
            value, gene = values[entry], genes[entry]
            weight = weights[gene]
            if weight == 0:
                continue
            tallies[_NONZERO, gene] += 1
            total, n_detected = total + value, n_detected + 1
            if not np.isfinite(value):
                tallies[_NONFINITE, gene] += 1
                continue
            first += value * max(weight, 0.0)
            second += value * min(weight, 0.0)
            if value < 0:
                tallies[_NEGATIVE, gene] += 1
            if value != np.floor(value):
                tallies[_FRACTIONAL, gene] += 1
            extremes[0, gene] = min(extremes[0, gene], value)
            extremes[1, gene] = max(extremes[1, gene], value)
        per_cell[cell, 0], per_cell[cell, 1] = total, n_detected
        per_cell[cell, 2], per_cell[cell, 3] = first, second


def _survey_block(weights: np.ndarray, _: int, block: Block) -> _Part:
    block = as_sparse(block)
    n_cells, n_genes = block.shape
    tallies, per_cell = np.zeros((4, n_genes), dtype=np.int64), np.empty((n_cells, 4))
    lowest, highest = extremes = np.repeat([[np.inf], [-np.inf]], n_genes, axis=1)
    entries = block.indptr.astype(np.int64), block.indices.view(np.uint32), block.data
    _tally(*entries, weights, tallies, extremes, per_cell)
    has_zero = tallies[_NONZERO] < n_cells
    lowest[has_zero] = np.minimum(lowest[has_zero], 0)
    highest[has_zero] = np.maximum(highest[has_zero], 0)
    return _Part(tallies, lowest, highest, [per_cell])


def _merge(a: _Part, b: _Part) -> _Part:
    lowest, highest = np.minimum(a.lowest, b.lowest), np.maximum(a.highest, b.highest)
    return _Part(a.tallies + b.tallies, lowest, highest, a.per_cell + b.per_cell)


def survey(cells: Cells, is_gene: np.ndarray | bool = True) -> Survey:
    """Pass over the cells once. Features that are not genes are read as all zero."""
    # Each gene's weight in the signatures; its sign gives the half.
    weights = np.random.default_rng(0).uniform(1, 2, cells.n_genes) * is_gene
    weights[np.flatnonzero(weights)[::2]] *= -1
    parts = cells.reduce(partial(_survey_block, weights), _merge)
    per_cell = cells.spread([np.concatenate(part.per_cell) for part in parts])
    tallies = np.array([part.tallies for part in parts])
    lowest = np.array([part.lowest for part in parts])
    highest = np.array([part.highest for part in parts])
    varies = highest > lowest
    measured = varies & (tallies[:, _NONZERO] >= MIN_DETECTED)
    totals, n_detected = per_cell.T[:2].copy()
    extremes = lowest.min(0), highest.max(0)
    zero_share = 1 - tallies[:, _NONZERO] / cells.sizes[:, None]
    per_gene = measured, varies, zero_share, *extremes, *tallies.sum(0)
    return Survey(totals, n_detected, per_cell[:, 2:], *per_gene)
