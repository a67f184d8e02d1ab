"""In how many cells two genes are both detected."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._runtime import row_slices
from .cells import Cells
from .sources.blocks import Block, as_dense

# Pairs are counted so many at a time that their bits stay in the cache.
_CACHED_WORDS = 2**15


def _count(pairs: Sequence[np.ndarray], k: int, block: Block) -> tuple:
    detected = np.pad(as_dense(block > 0), ((0, -block.shape[0] % 64), (0, 0)))
    # A bit per cell; numpy's own packbits is slow down columns.
    packed = sum(detected[bit::8].view(np.uint8) << bit for bit in range(8))
    bits = np.ascontiguousarray(np.transpose(packed)).view(np.uint64)
    counts = np.empty(len(pairs[k]), np.int32)
    for rows in row_slices(len(counts), max(_CACHED_WORDS // bits.shape[1], 1)):
        source, target = pairs[k][rows].T
        counts[rows] = np.bitwise_count(bits[source] & bits[target]).sum(1, dtype=np.int32)
    return (counts,)


def count_codetected(cells: Cells, pairs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Pass over the cells once, and count for each group's own rows of (source, target)."""
    return [counts.astype(np.int32) for (counts,) in cells.sum(partial(_count, pairs))]
