"""A first pass over all pairs, by their psi-scores, for the candidates that deserve a model."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.stats import chi2

from ..._counts.moments import Moments
from ..._runtime import row_slices, thread_map, with_progress
from ...ggm._psi import psi_scores
from ..null import effective_dof
from .pairs import Pairs

# Candidates per gene that chance alone lets in. Weaker pairs could not become edges.
_BY_CHANCE = 8
# Per gene, the most candidates in all, by correlation, and by paths through its neighbours.
# A regression costs the cube of their number.
_MAX_CANDIDATES, _MAX_CORRELATES, _MAX_PROBES = 48, 12, 12
# Other pairs per gene that show what unlinked pairs are like.
_SAMPLED = 6
_ENTRIES_PER_TASK = 2**19


@dataclass(frozen=True)
class Screen:
    """The pairs that the screen kept, in ascending order of source, then target."""

    source: np.ndarray
    target: np.ndarray
    pcor: np.ndarray
    """Groups by pairs: the mean of the psi partial correlations from the two ends."""
    is_candidate: np.ndarray
    is_neighbor: np.ndarray
    """One of its genes chose the other in forward selection."""
    is_known: np.ndarray
    is_sampled: np.ndarray
    """It stands for the pairs that are neither candidates nor known."""
    is_wanted: np.ndarray
    """Its test is stored whatever the result."""

    def pairs(self, mask: np.ndarray, n_genes: int) -> Pairs:
        """Return some of the pairs."""
        return Pairs.of(self.source[mask], self.target[mask], n_genes)


def _numbers(source: np.ndarray, target: np.ndarray, n_genes: int) -> np.ndarray:
    return np.minimum(source, target) * np.int64(n_genes) + np.maximum(source, target)


def _strongest(row: np.ndarray, size: np.ndarray, most: int) -> np.ndarray:
    """Tell which entries are among the largest of their row."""
    order = np.lexsort((-size, row))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(row[order], row[order])
    return rank < most


def _screen_genes(
    moments: Moments, max_neighbors: int, known: sparse.csr_array, wanted: np.ndarray, band: slice
) -> tuple[np.ndarray, ...]:
    """Return these genes' pairs that matter, their psi, and why they do."""
    genes, n_genes = np.arange(band.start, band.stop), len(wanted)
    dof = effective_dof(moments)
    psi = psi_scores(moments.correlation, dof, genes, max_neighbors)
    bar = chi2.isf(min(_BY_CHANCE / n_genes, 1), 1)
    # Which unlinked pairs come out nearest 0 is chance, yet does not depend on the genes' order.
    nearly_zero = chi2.ppf(min(_SAMPLED / n_genes, 1), 1)
    keep = psi.chosen | (psi.score >= bar) | ((psi.score > 0) & (psi.score < nearly_zero))
    pooled = (
        np.tensordot((dof / np.sqrt(dof.sum())).astype(np.float32), moments.correlation[:, band], 1)
        ** 2
    )
    correlated = pooled >= 2 * np.log(n_genes)
    keep |= correlated
    keep[wanted[band]] = True
    keep[known[band].nonzero()] = True
    keep[genes - band.start, genes] = False
    row, target = np.nonzero(keep)
    score, chosen = psi.score[row, target], psi.chosen[row, target]
    is_known = (
        known[genes[row], target] != 0 if known.nnz and len(row) else np.zeros(len(row), bool)
    )
    # A known pair can become an edge on less evidence, though not on less than a standard error.
    stands_out = (score > 0) & (score >= np.where(is_known, min(bar, 1), bar))
    stands_out[stands_out] = _strongest(row[stands_out], score[stands_out], _MAX_CANDIDATES)
    correlated = correlated[row, target]
    correlated[correlated] = _strongest(
        row[correlated], pooled[row, target][correlated], _MAX_CORRELATES
    )
    flags = chosen | stands_out, chosen, correlated, is_known, (score > 0) & (score < nearly_zero)
    return _numbers(genes[row], target, n_genes), psi.pcor[:, row, target], np.array(flags)


def _probes(numbers: np.ndarray, pcor: np.ndarray, n_genes: int) -> np.ndarray:
    """Return each gene's pairs with the strongest paths through its neighbours."""
    half = sparse.csr_array((pcor, np.divmod(numbers, n_genes)), shape=(n_genes, n_genes))
    paths = ((half + half.T) @ (half + half.T)).tocoo()
    apart = paths.row != paths.col
    row, column = paths.row[apart], paths.col[apart]
    kept = _strongest(row, paths.data[apart], _MAX_PROBES)
    return np.unique(_numbers(row[kept], column[kept], n_genes))


def screen(moments: Moments, max_neighbors: int, known: np.ndarray, wanted: np.ndarray) -> Screen:
    """Screen all pairs, a band of genes at a time.

    ``known`` has two rows of genes, and ``wanted`` marks the genes whose every pair is kept.
    """
    n_groups, n_genes = moments.active.shape
    listed = sparse.csr_array(
        (np.ones(known.size), (known.ravel(), known[::-1].ravel())), (n_genes,) * 2
    )
    bands = row_slices(n_genes, max(_ENTRIES_PER_TASK // (n_groups * n_genes), 1))
    parts = thread_map(partial(_screen_genes, moments, max_neighbors, listed, wanted), bands)
    joined = zip(*with_progress(parts, "Screening", len(bands)), strict=True)
    found, pcor, flags = (np.concatenate(arrays, axis=-1) for arrays in joined)

    chosen, first = np.unique(found[flags[1]], return_inverse=True)
    size = np.average(np.abs(pcor[:, flags[1]]), axis=0, weights=moments.dof)
    probes = _probes(chosen, np.bincount(first, size) / np.bincount(first), n_genes)
    numbers = np.union1d(found, probes)
    place = np.searchsorted(numbers, found)
    n_ends, *sums = (np.bincount(place, x, len(numbers)) for x in (None, *pcor))
    stands_out, is_neighbor, is_correlated, is_known, is_small = (
        np.bincount(place, x, len(numbers)) > 0 for x in flags
    )
    source, target = np.array(np.divmod(numbers, n_genes), dtype=np.int32)
    # A hub is high on every gene's list, and keeps its neighbours and its own closest of the rest.
    is_other = (stands_out | is_correlated | np.isin(numbers, probes)) & ~is_neighbor
    ends = np.r_[source[is_other], target[is_other]]
    size = moments.dof @ np.abs(moments.correlation[:, source[is_other], target[is_other]])
    # Correlations are below 1, so the pairs that stand out come first.
    size += moments.dof.sum() * stands_out[is_other]
    is_other[is_other] = _strongest(ends, np.tile(size, 2), _MAX_CANDIDATES).reshape(2, -1).all(0)
    is_candidate = is_neighbor | is_other
    return Screen(
        source,
        target,
        np.array(sums) / np.maximum(n_ends, 1),
        is_candidate,
        is_neighbor,
        is_known,
        is_small & ~is_candidate & ~is_known,
        wanted[source] | wanted[target],
    )
