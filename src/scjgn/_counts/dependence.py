"""Values that are not separate measurements: exact copies, and smoothed or imputed values."""

import numpy as np
import pandas as pd

from .cells import LEFT_OUT

# With fewer genes, cells on a smooth path cannot be told from smoothed ones.
_FEWEST_GENES, MOST_GENES = 40, 200
_N_QUERIES = 256
# The least of a gene's variance that is its own noise; deep full-length data keep 7% and more.
_LEAST_NOISE = 0.01
# Neighbours in real data still agree along a few directions, in which cell types are not linear.
# The public data sets reach 0.11 with 50 genes and 0.05 with 200; smoothed ones 0.19 and more.
_SHARED_BY_CHANCE, _SHARED_DIRECTIONS = 0.05, 6
# Where ten zeros are due, chance leaves under a quarter of them in one gene of 360.
_ZEROS_DUE, _FEWEST_WITNESSES = 10, 10


def find_copies(signatures: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Mark each cell that repeats an earlier one of its group, unless chance could explain it.

    ``signatures`` identifies each cell's values in two halves of the genes. Cells with few counts
    coincide by chance, but far more of them then coincide in one half only.
    """
    copies = np.zeros(len(group), dtype=bool)
    cells = pd.DataFrame({"group": group, "a": signatures[:, 0], "b": signatures[:, 1]})
    cells = cells[group != LEFT_OUT]
    if (is_repeat := cells.duplicated() & cells[["a", "b"]].all(axis=1)).any():
        n_partners = [cells.groupby(x)[y].transform("nunique") for x, y in ("ab", "ba")]
        copies[cells.index] = is_repeat & (n_partners[0] == 1) & (n_partners[1] == 1)
    return copies


def _neighbor_correlation(white: np.ndarray) -> float:
    """Find cells' nearest neighbours in half of the genes, and compare them in the others."""
    halves = white[:, ::2], white[:, 1::2]
    found_in, held_out = (x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-6) for x in halves)
    queries = np.arange(0, len(white), max(len(white) // _N_QUERIES, 1))
    similarity = found_in[queries] @ found_in.T
    similarity[np.arange(len(queries)), queries] = -1
    return float(np.median((held_out[queries] * held_out[similarity.argmax(1)]).sum(1)))


def lack_own_noise(values: np.ndarray) -> bool:
    """Tell whether the typical value has no noise of its own, as after smoothing or imputing.

    ``values`` is cells by genes, the best measured first. Either the other genes predict a gene
    exactly, or cells still resemble their neighbours when whitening has removed all that genes
    share, such as depth and cell types.
    """
    values = values[:, np.ptp(values, axis=0) > 0][:, : min(MOST_GENES, len(values) // 4)]
    if (n_genes := values.shape[1]) < _FEWEST_GENES:
        return False
    centred = values - values[0]  # single precision sums small numbers better
    scores = (centred - centred.mean(0)) / centred.std(0)
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    variances += _LEAST_NOISE / 10  # keeps rounding error from being whitened
    if np.median(1 / (axes**2 @ (1 / variances))) < _LEAST_NOISE:
        return True
    white = scores @ ((axes / np.sqrt(variances)) @ axes.T)
    return _neighbor_correlation(white) > _SHARED_BY_CHANCE + _SHARED_DIRECTIONS / n_genes


def lack_zeros(counts: np.ndarray) -> bool:
    """Tell whether many genes have far fewer zeros than their ones and twos imply.

    Any mixture of Poissons has at least f1^2 / (2 f2) zeros (Chao 1987). Imputing fills them.
    """
    zeros, ones, twos = (np.count_nonzero(counts == value, axis=0) for value in range(3))
    least = ones * (ones - 1) / (2 * (twos + 1))
    return bool(np.count_nonzero((zeros < least / 4) & (least > _ZEROS_DUE)) >= _FEWEST_WITNESSES)
