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
# Summing 15 neighbours takes Pearson's statistic to 0.8 and less.
_FEWEST_PAIRS, _LEAST_PEARSON = 50, 0.95
# A mean of five cells is zero this often only in a gene that most cells lack.
_OFTEN_ZERO = 0.05
# Standard errors by which hardly a gene lacks zeros by chance, and the genes that must do so.
_BEYOND_CHANCE, _FEWEST_WITNESSES = 3, 10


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


def _nearest(white: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two rows, of these cells and the cell that is most like each, and how alike."""
    similarity = white[queries] @ white.T
    similarity[np.arange(len(queries)), queries] = -1
    return np.array([queries, similarity.argmax(1)]), similarity.max(1)


def _unit_rows(values: np.ndarray) -> np.ndarray:
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-6)


def find_shared_noise(
    values: np.ndarray, group: np.ndarray, *, by_neighbors: bool = True
) -> np.ndarray | None:
    """Return the closest pairs of cells, if the typical value seems to have no noise of its own.

    ``values`` is cells by genes, the best measured first. Either the other genes predict a gene
    exactly, or cells still resemble their neighbours when whitening has removed all that genes
    share, such as depth and a few cell types. Neighbours are found in the even columns, and
    compared in the odd ones.
    """
    shifted = pd.DataFrame(values - values[0])  # single precision sums small numbers better
    centred = (shifted - shifted.groupby(group).transform("mean")).to_numpy()
    varies = centred.std(0) > np.finfo(np.float32).resolution * np.ptp(values, axis=0)
    genes = np.flatnonzero(varies)[: min(MOST_GENES, (len(group) - len(set(group))) // 4)]
    centred = centred[:, genes]
    if (n_genes := centred.shape[1]) < _FEWEST_GENES:
        return None
    scores = centred / centred.std(0)
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    variances += _LEAST_NOISE / 10  # keeps rounding error from being whitened
    is_predicted = np.median(1 / (axes**2 @ (1 / variances))) < _LEAST_NOISE
    white = scores @ ((axes / np.sqrt(variances)) @ axes.T)
    found_in, held_out = (_unit_rows(white[:, genes % 2 == half]) for half in (0, 1))
    cells = np.arange(len(white))
    pairs, _ = _nearest(found_in, cells[:: max(len(cells) // _N_QUERIES, 1)])
    resemblance = np.median(held_out[pairs].prod(0).sum(1))
    is_shared = by_neighbors and resemblance > _SHARED_BY_CHANCE + _SHARED_DIRECTIONS / n_genes
    if not (is_predicted or is_shared):
        return None
    pairs, similarity = _nearest(found_in, cells)
    # Two cells that are each other's nearest count once.
    closest = np.sort(pairs[:, np.argsort(-similarity)[:_N_QUERIES]], axis=0)
    return np.unique(closest, axis=1)


def lack_counting_noise(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether pairs of cells agree better than two samples of the very same cell would.

    Given a gene's sum in both, its count in one is binomial at the least, so Pearson's statistic
    has a mean of 1 or more, however alike the cells truly are.
    """
    both = first + second.astype(float)
    share = first.sum(1, keepdims=True) / both.sum(1, keepdims=True).clip(1)
    tells = (both > 1) & (share > 0) & (share < 1)  # a single count cannot be shared
    pearson = (first - both * share) ** 2 / np.where(tells, both * share * (1 - share), np.inf)
    genes = np.flatnonzero(tells.sum(0) >= _FEWEST_PAIRS)
    # In the genes with the fewest counts, the least of the noise is biology.
    genes = genes[np.argsort(both.sum(0)[genes], kind="stable")[: len(genes) // 8]]
    n_terms = tells[:, genes].sum()
    return bool(pearson[:, genes].sum() < _LEAST_PEARSON * n_terms - 3 * np.sqrt(2 * n_terms))


def keep_their_zeros(values: np.ndarray) -> bool:
    """Tell whether the typical gene is often at its lowest value, which averaging would undo."""
    return bool(np.median((values == values.min(0)).mean(0)) > _OFTEN_ZERO)


def lack_zeros(counts: np.ndarray) -> bool:
    """Tell whether many genes have far fewer zeros than their ones and twos imply.

    Any mixture of Poissons has at least f1^2 / (2 f2) zeros (Chao 1987). Imputing fills them.
    """
    zeros, ones, twos = (np.count_nonzero(counts == value, axis=0) for value in range(3))
    least = ones * (ones - 1) / (2 * (twos + 1))
    # The bound is an estimate too, and among few cells a poor one.
    error = np.sqrt(least + least**2 * (4 / (ones + 1) + 1 / (twos + 1)))
    is_lacking = (zeros < least / 4) & (least - zeros > _BEYOND_CHANCE * error)
    return bool(np.count_nonzero(is_lacking) >= _FEWEST_WITNESSES)
