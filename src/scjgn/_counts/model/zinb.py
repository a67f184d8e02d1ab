"""Fitting the count model to every gene."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from ..._runtime import row_slices, thread_map
from ..expression import Expression
from .grid import DepthGrid, count_nodes
from .likelihood import DROPOUT, MEAN, NO_DROPOUT, SIZE, maximise_genes
from .sums import CountSums, sum_counts

_GENES_PER_TASK = 256
# Where nearly every count is 0 or 1, dropout cannot be told from a lower mean.
_MIN_MEAN_FOR_DROPOUT = 1.2


@dataclass(frozen=True)
class CountModel:
    """One group's fit.

    A count is lost with probability ``dropout``, whatever the gene's level. Otherwise the gene is
    off with probability ``off``, and else the count is NB(mean * size factor, size).
    """

    mean: np.ndarray
    size: np.ndarray
    dropout: np.ndarray
    log_likelihood: np.ndarray
    grid: DepthGrid
    cells_at_node: np.ndarray
    mean_count: np.ndarray
    observed_zeros: np.ndarray
    off: np.ndarray

    def with_genes_off(self, fraction: np.ndarray) -> Self:
        """Return the same distribution, with a fraction of each gene's dropouts taken as off."""
        dropout = self.dropout * (1 - fraction)
        return replace(self, dropout=dropout, off=(self.dropout - dropout) / (1 - dropout))

    def expected(self, log_depth: np.ndarray) -> np.ndarray:
        """Return the negative binomial's mean, depths by genes."""
        return np.exp(log_depth)[:, None] * self.mean

    def log_zero_probability(self, log_depth: np.ndarray) -> np.ndarray:
        """Return the negative binomial's log probability of a zero, depths by genes."""
        return -self.size * np.log1p(self.expected(log_depth) / self.size)

    def _log_real_zero(self, log_depth: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            sampled = np.log1p(-self.off) + self.log_zero_probability(log_depth)
            return np.logaddexp(np.log(self.off), sampled)

    def dropout_given_zero(self, log_depth: np.ndarray) -> np.ndarray:
        """Return the probability that a zero is a dropout, depths by genes."""
        return expit(logit(self.dropout) - self._log_real_zero(log_depth))

    def average(self, at_nodes: np.ndarray) -> np.ndarray:
        """Return the mean over cells of a function of depth, given at the grid's nodes."""
        return self.cells_at_node @ at_nodes / self.cells_at_node.sum()

    def zero_fit(self) -> dict[str, np.ndarray]:
        """Return, per gene, what shows how well the model explains the zeros."""
        real_zeros = self.average(np.exp(self._log_real_zero(self.grid.nodes)))
        return {
            "mean_count": self.mean_count,
            "observed_zeros": self.observed_zeros,
            "fitted_zeros": self.dropout + (1 - self.dropout) * real_zeros,
            "dropout_rate": self.dropout,
        }


def _starting_values(
    sums: CountSums, depths: np.ndarray, counts: np.ndarray, w: np.ndarray
) -> np.ndarray:
    """Return the parameters that match each gene's first two moments, given its dropout rate."""
    mean = sums.total.sum(1) / (sums.cells @ depths) / (1 - w)
    pairs = sums.histogram @ (counts * (counts - 1)) / (sums.cells @ depths**2) / (1 - w)
    dispersion = np.clip(pairs / mean**2 - 1, 0.1 / (1 + mean), 20)
    return np.column_stack([np.log(mean), -np.log(dispersion), np.maximum(logit(w), NO_DROPOUT)])


def _fit_genes(
    sums: CountSums, depths: np.ndarray, counts: np.ndarray, parsimonious: bool
) -> np.ndarray:
    """Return rows of (log mean, log size, logit dropout, log-likelihood)."""

    def fit(genes: np.ndarray, dropout: np.ndarray) -> np.ndarray:
        own = CountSums(sums.cells, sums.nonzero[genes], sums.total[genes], sums.histogram[genes])
        x = _starting_values(own, depths, counts, dropout[genes])
        value = np.empty(len(x))
        maximise_genes(depths, own.cells, own.nonzero, own.total, counts, own.histogram, x, value)
        return np.column_stack([x, value])

    n_cells, n_nonzero, total = sums.cells.sum(), sums.nonzero.sum(1), sums.total.sum(1)
    seen = n_nonzero > 0.5
    best = np.tile([np.log(1e-9), 0, NO_DROPOUT, 0], (len(seen), 1))
    best[seen] = fit(seen, np.zeros(len(seen)))

    candidates = seen & (n_nonzero < n_cells - 0.5)
    if parsimonious:
        candidates &= total > _MIN_MEAN_FOR_DROPOUT * n_nonzero
    # Start with most of the zeros that a Poisson count could not explain.
    detected = -np.expm1(1 - total / np.maximum(n_nonzero, 0.5)).clip(max=-0.01)
    zero_share = 1 - n_nonzero / n_cells
    inflated = fit(candidates, zero_share * detected.clip(max=0.99))
    price = np.log(n_cells) / 2 if parsimonious else 0
    better = inflated[:, -1] > best[candidates, -1] + price
    best[np.flatnonzero(candidates)[better]] = inflated[better]
    return best


def fit_count_models(expression: Expression, *, parsimonious: bool = True) -> list[CountModel]:
    """Fit each group's genes by maximum likelihood, in one pass over the cells.

    Parameters
    ----------
    expression
        Counts; fractions are rounded.
    parsimonious
        Keep a dropout rate only where BIC asks for one.
    """
    log_depth = np.log(expression.size_factors)
    grid, counts = DepthGrid.covering(log_depth), count_nodes(expression.maximum.max() + 1)
    groups = sum_counts(expression.cells, log_depth, grid, counts)
    n_genes = expression.cells.n_genes
    tasks = [
        CountSums(sums.cells, *(x[genes] for x in sums[1:]))
        for sums in groups
        for genes in row_slices(n_genes, _GENES_PER_TASK)
    ]
    depths = np.exp(grid.nodes)
    fits = thread_map(lambda sums: _fit_genes(sums, depths, counts, parsimonious), tasks)
    return [
        CountModel(
            mean=np.exp(fit[:, MEAN]),
            size=np.exp(fit[:, SIZE]),
            dropout=np.where(fit[:, DROPOUT] > NO_DROPOUT, expit(fit[:, DROPOUT]), 0),
            log_likelihood=fit[:, -1],
            grid=grid,
            cells_at_node=sums.cells,
            mean_count=sums.total.sum(1) / sums.cells.sum(),
            observed_zeros=1 - sums.nonzero.sum(1) / sums.cells.sum(),
            off=np.zeros(n_genes),
        )
        for sums, fit in zip(groups, np.split(np.vstack(list(fits)), len(groups)), strict=True)
    ]
