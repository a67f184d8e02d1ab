"""In how many cells two genes are both detected."""

from functools import partial

import numpy as np

from .cells import Cells
from .sources.blocks import Block, as_dense

_PAIRS_AT_ONCE = 2**12


def _count_block(pairs: list[np.ndarray], k: int, block: Block) -> tuple:
    bits = np.packbits(as_dense(block > 0), axis=0)
    words = np.ascontiguousarray(np.pad(bits, ((0, -len(bits) % 8), (0, 0))).T).view(np.uint64)
    parts = np.array_split(pairs[k], pairs[k].shape[1] // _PAIRS_AT_ONCE + 1, axis=1)
    return (np.concatenate([np.bitwise_count(words[u] & words[v]).sum(1) for u, v in parts]),)


def count_detected_together(cells: Cells, group: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Pass over the cells once, and count for each pair (two rows of genes) in its group."""
    counts = np.zeros(len(group), np.int32)
    if len(group):
        by_group = [pairs[:, group == k] for k in range(cells.n_groups)]
        for k, (own,) in enumerate(cells.sum(partial(_count_block, by_group))):
            counts[group == k] = own
    return counts
