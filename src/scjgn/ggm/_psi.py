"""Psi-scores: each gene's partial correlations with all others, given a few neighbours.

Liang, Song and Qiu (2015) show that these vanish for the same pairs as partial correlations given
all genes. They choose neighbours by correlation; forward selection needs fewer.
"""

from typing import NamedTuple

import numpy as np

from .._runtime import kernel
from ._regression import RIDGE

# With fewer cells than this for each neighbour, a regression fits mostly noise.
_CELLS_PER_NEIGHBOR = 5


class PsiScores(NamedTuple):
    """Some genes, each given its neighbourhood, against all genes."""

    pcor: np.ndarray
    """Groups by these genes by all genes. A neighbour's is given the neighbours before it."""
    score: np.ndarray
    """A squared normal score of all groups together or, if that is larger, of a single group."""
    chosen: np.ndarray
    """The neighbours."""


@kernel
def _select_forward(
    correlation: np.ndarray,
    dof: np.ndarray,
    genes: np.ndarray,
    least_score: float,
    max_neighbors: int,
    result: PsiScores,
) -> None:
    """For each gene, keep adding the gene with the highest score given those before."""
    n_groups, n_genes = correlation.shape[:2]
    one, zero = np.float32(1), np.float32(0)
    # Row j: every gene's covariance with the j-th neighbour, once orthogonal to those before.
    basis = np.empty((n_groups, max_neighbors, n_genes), np.float32)
    covariance = np.empty((n_groups, n_genes), np.float32)
    variance = np.empty((n_groups, n_genes), np.float32)
    pooled, single = np.empty(n_genes, np.float32), np.empty(n_genes, np.float32)
    at_entry, order = (
        np.empty((n_groups, max_neighbors), np.float32),
        np.empty(max_neighbors, np.int64),
    )
    cost_of_choice, all_dof = np.float32(2 * np.log(n_groups)), dof.sum()
    for row, gene in enumerate(genes):
        score, chosen, n_chosen = result.score[row], result.chosen[row], 0
        for k in range(n_groups):
            for v in range(n_genes):
                covariance[k, v], variance[k, v] = correlation[k, gene, v], 1 + RIDGE
            covariance[k, gene] = 0
        while True:
            for v in range(n_genes):
                pooled[v] = single[v] = 0
            for k in range(n_groups):
                pcor, left, cells = result.pcor[k, row], variance[k], np.float32(dof[k])
                own, weight, cross = (
                    left[gene],
                    np.float32(dof[k] / np.sqrt(all_dof)),
                    covariance[k],
                )
                for v in range(n_genes):
                    pcor[v] = min(max(cross[v] / np.sqrt(own * left[v]), -one), one)
                    pooled[v] += weight * pcor[v]
                    single[v] = max(single[v], cells * pcor[v] * pcor[v])
            for v in range(n_genes):
                score[v] = max(pooled[v] * pooled[v], single[v] - cost_of_choice)
                score[v] = zero if chosen[v] else score[v]
            best = 0
            for v in range(n_genes):
                best = v if score[v] > score[best] else best
            if score[best] < least_score or n_chosen == max_neighbors:
                break
            chosen[best], order[n_chosen] = True, best
            for k in range(n_groups):
                at_entry[k, n_chosen] = result.pcor[k, row, best]
                if _CELLS_PER_NEIGHBOR * n_chosen >= dof[k]:
                    continue
                new, left, cross = basis[k, n_chosen], variance[k], covariance[k]
                scale = one / np.sqrt(left[best])
                for v in range(n_genes):
                    new[v] = correlation[k, best, v] * scale
                for i in range(n_chosen):
                    earlier, overlap = basis[k, i], basis[k, i, best] * scale
                    for v in range(n_genes):
                        new[v] -= overlap * earlier[v]
                loading = new[gene]
                for v in range(n_genes):
                    left[v] = max(left[v] - new[v] * new[v], np.float32(RIDGE))
                    cross[v] -= loading * new[v]
                cross[gene] = 0
            n_chosen += 1
        for k in range(n_groups):
            for i in range(n_chosen):
                result.pcor[k, row, order[i]] = at_entry[k, i]


def psi_scores(
    correlation: np.ndarray, dof: np.ndarray, genes: np.ndarray, max_neighbors: int
) -> PsiScores:
    """Choose these genes' neighbours by forward selection, in all groups together.

    A gene joins while its score exceeds 2 log p, which the largest of p null scores seldom does
    (Foster and George 1994). ``correlation`` is groups by genes by genes.
    """
    n_groups, n_genes = correlation.shape[:2]
    shape = len(genes), n_genes
    result = PsiScores(
        np.empty((n_groups, *shape), np.float32), np.empty(shape, np.float32), np.zeros(shape, bool)
    )
    arrays = (
        np.ascontiguousarray(correlation, np.float32),
        dof.astype(float),
        genes.astype(np.int64),
    )
    _select_forward(*arrays, 2 * np.log(n_genes), max_neighbors, result)
    return result
