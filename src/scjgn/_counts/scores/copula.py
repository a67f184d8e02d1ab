"""Count-copula scores: the expected latent normal value behind each count.

A count y confines the latent value to (a, b] = (ndtri F(y - 1), ndtri F(y)], where F is the gene's
distribution at the cell's depth. The score is the normal's mean on that interval. A zero's
score is shrunk towards 0 by the probability that it is a dropout, which tells nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc, ndtri

from ..._runtime import kernel
from ..model import CountModel
from ..model.grid import EXACT_COUNTS
from ..model.sums import entries
from ..sources.blocks import Block, as_sparse

# Bounds scores to +-4.75, so that no single cell outweighs the rest.
_TAIL = 1e-6


def _bounded(probability: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(probability, _TAIL), 1 - _TAIL)


def _normal_density(z: np.ndarray) -> np.ndarray:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def _tabulate(model: CountModel, first_row: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """Return the score of each gene's small counts (rows) at each depth node (columns)."""
    table = np.empty((n_rows.sum(), len(model.grid.nodes)), dtype=np.float32)
    # Genes with the most rows come first, so those that remain at each count are a prefix.
    order = np.argsort(-n_rows)
    size, expected = model.size[order, None], model.expected(model.grid.nodes).T[order]
    log_ratio = np.log(expected / (expected + size))
    log_mass = (model.log_zero_probability(model.grid.nodes) + np.log1p(-model.off)).T[order]
    cumulative, bounded = model.off[order, None], np.full_like(log_mass, _TAIL)
    density_below = np.full_like(log_mass, _normal_density(ndtri(_TAIL)))
    for count in range(n_rows.max()):
        n = np.count_nonzero(n_rows > count)
        cumulative = cumulative[:n] + np.exp(log_mass[:n])
        below, bounded = bounded[:n], _bounded(cumulative)
        upper, mass = ndtri(bounded), bounded - below
        density = _normal_density(upper)
        scores = np.divide(density_below[:n] - density, mass, out=upper, where=mass > 1e-10)
        table[first_row[order[:n]] + count] = scores
        density_below = density
        log_mass = log_mass[:n] + log_ratio[:n] + np.log((count + size[:n]) / (count + 1))
    return table


@kernel
def _look_up(
    indptr: np.ndarray,
    genes: np.ndarray,
    counts: np.ndarray,
    node_below: np.ndarray,
    fraction: np.ndarray,
    zero_scores: np.ndarray,
    table: np.ndarray,
    first_row: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill in the scores of small counts, interpolating between two depth nodes."""
    for cell in range(len(scores)):
        node, up, row = np.uint32(node_below[cell]), np.float32(fraction[cell]), scores[cell]
        down, lower, upper = np.float32(1 - up), zero_scores[node], zero_scores[node + 1]
        for gene in range(len(row)):
            row[gene] = down * lower[gene] + up * upper[gene]
        for entry in range(indptr[cell], indptr[cell + 1]):
            count = np.rint(counts[entry])
            if 0 < count < EXACT_COUNTS:
                at = np.uint32(first_row[genes[entry]] + count)
                row[genes[entry]] = down * table[node, at] + up * table[node + 1, at]


@dataclass(frozen=True)
class CopulaScorer:
    """One group's scores, tabulated by gene, count and depth."""

    model: CountModel
    zero_scores: np.ndarray
    table: np.ndarray
    first_row: np.ndarray

    @classmethod
    def from_model(cls, model: CountModel, maximum: np.ndarray) -> Self:
        """Tabulate each gene's scores, up to its largest count."""
        n_rows = np.minimum(np.rint(maximum) + 1, EXACT_COUNTS).astype(np.int64)
        first_row = np.cumsum(n_rows) - n_rows
        table = _tabulate(model, first_row, n_rows)
        zero_scores = table[first_row].T * (1 - model.dropout_given_zero(model.grid.nodes))
        # By depth first, so that a cell reads from two short rows.
        zero_scores, table = (np.ascontiguousarray(x, np.float32) for x in (zero_scores, table.T))
        return cls(model, zero_scores, table, first_row)

    def __call__(self, block: Block, log_depth: np.ndarray) -> np.ndarray:
        """Return the scores of a block of counts; estimated counts are rounded."""
        counts = as_sparse(block)
        scores = np.empty(counts.shape, dtype=np.float32)
        position = self.model.grid.locate(log_depth)
        _look_up(*entries(counts), *position, self.zero_scores, self.table, self.first_row, scores)

        # A large count's interval is narrow, so its middle serves as its mean.
        large = np.flatnonzero(counts.data >= EXACT_COUNTS - 0.5)
        cells = np.searchsorted(counts.indptr, large, side="right") - 1
        genes = counts.indices[large]
        size, expected = self.model.size[genes], self.model.mean[genes] * np.exp(log_depth[cells])
        middle = betainc(size, np.rint(counts.data[large]) + 0.5, size / (size + expected))
        off = self.model.off[genes]
        scores[cells, genes] = ndtri(_bounded(off + (1 - off) * middle))
        return scores
