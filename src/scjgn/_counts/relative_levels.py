"""Each count over what its cell's depth and stratum lead one to expect, less 1.

If counts are a sample of true levels, the mean product of two genes' relative levels is the
covariance of those levels over their means, whatever the depth and the genes' means.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._runtime import require_memory, row_slices
from .cells import LEFT_OUT, Cells
from .sources.blocks import Block, as_dense, as_sparse
from .sources.protocol import Result
from .strata import Strata, indicator

# So many cells at a time are made dense, and stay in the cache.
_TILE_CELLS = 256


@dataclass(frozen=True)
class Counts:
    """Cells whose values are proportional to counts over depth."""

    cells: Cells
    depth: np.ndarray
    """Per cell, on any scale."""
    log_base: float | None = None
    """For values that were divided by depth already: 1, or the base of their log1p."""

    @property
    def divisor(self) -> np.ndarray:
        """What each cell's values are still to be divided by."""
        return self.depth if self.log_base is None else np.ones_like(self.depth)


def per_depth(log_base: float | None, block: Block, divisor: np.ndarray) -> sparse.csr_array:
    """Return a block's counts over depth; see :class:`Counts`."""
    values = as_sparse(block)
    data = values.data if log_base in (None, 1) else np.expm1(values.data * np.log(log_base))
    data = data / np.repeat(divisor, np.diff(values.indptr))
    return sparse.csr_array((data, values.indices, values.indptr), values.shape)


def _level_sums(
    log_base: float | None,
    starts: np.ndarray,
    k: int,
    block: Block,
    divisor: np.ndarray,
    stratum: np.ndarray,
    weighted_terms: np.ndarray,
) -> tuple:
    levels = per_depth(log_base, block, divisor)
    member = indicator(stratum - starts[k], starts[k + 1] - starts[k])
    by_term = [member.multiply(term).tocsr() for term in weighted_terms.T]
    return as_dense(by_term[0] @ levels.power(2)), *(as_dense(x @ levels) for x in by_term)


def _orthonormal(terms: np.ndarray, weight: np.ndarray, cells: Cells, strata: Strata) -> np.ndarray:
    """Centre numeric covariates in each stratum, and make them orthonormal in each group."""
    means = strata.total(weight[:, None] * terms) / strata.total(weight)[:, None]
    centred, result = terms - means[strata.of_cell], np.zeros_like(terms)
    for k in np.unique(strata.group):
        own = cells.group == k
        variances, axes = np.linalg.eigh(centred[own].T * weight[own] @ centred[own])
        varies = variances > 1e-10 * weight[own].sum()
        result[own] = centred[own] @ axes * np.where(varies, variances, np.inf) ** -0.5
    return result


def _over_tiles(
    log_base: float | None,
    inverse_mean: np.ndarray,
    slopes: np.ndarray,
    function: Callable[..., Result],
    combine: Callable[[Result, Result], Result],
    k: int,
    block: Block,
    divisor: np.ndarray,
    terms: np.ndarray,
    stratum: np.ndarray,
    *per_cell: np.ndarray,
) -> Result:
    levels = per_depth(log_base, block, divisor).astype(np.float32)
    order = np.argsort(stratum, kind="stable")

    def run(rows: np.ndarray) -> Result:
        b = stratum[rows[0]]
        relative = levels[rows].T.toarray(order="C")
        relative *= inverse_mean[b, :, None]
        relative -= 1
        if terms.shape[1]:
            relative -= slopes[k].T @ terms[rows].T
        relative[inverse_mean[b] == 0] = 0
        return function(b, relative, *(values[rows] for values in per_cell))

    by_stratum = np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)
    tiles = (rows[part] for rows in by_stratum for part in row_slices(len(rows), _TILE_CELLS))
    return reduce(combine, map(run, tiles))


@dataclass(frozen=True)
class RelativeLevels:
    """A source of relative levels, with numeric covariates regressed out in each group."""

    counts: Counts
    strata: Strata
    weight: np.ndarray
    """Per cell. Shallow cells count for less, and no cell for more than twice an average one."""
    inverse_mean: np.ndarray
    """Strata by genes; 0 where a stratum lacks a gene."""
    variance: np.ndarray
    """Strata by genes: of the relative levels, counting noise included."""
    terms: np.ndarray
    slopes: np.ndarray
    """Groups by terms by genes."""

    @classmethod
    def fit(cls, counts: Counts, strata: Strata, covariates: np.ndarray) -> Self:
        """Pass over the cells once, given their numeric covariates, cells by terms."""
        cells = counts.cells.keep(strata.of_cell != LEFT_OUT)
        require_memory(
            16 * (3 + covariates.shape[1]) * len(strata) * cells.n_genes,
            f"Holding the means of {cells.n_genes:,} genes in {len(strata):,} samples and states",
            "Use fewer genes or conditions.",
        )
        # Relative to the stratum, so that deeper sequencing leaves the weights as they are.
        typical = (strata.total(counts.depth) / strata.sizes)[strata.of_cell]
        weight = 2 * counts.depth / (counts.depth + typical)
        terms = _orthonormal(covariates, weight, cells, strata)
        starts = np.searchsorted(strata.group, np.arange(cells.n_groups + 1))
        weighted = weight[:, None] * np.column_stack([np.ones(len(weight)), terms])
        add_up = partial(_level_sums, counts.log_base, starts)
        sums = cells.sum(add_up, counts.divisor, strata.of_cell, weighted)
        squares, totals, *cross = (np.concatenate(x) for x in zip(*sums, strict=True))

        mass = strata.total(weight)[:, None]
        inverse_mean = np.divide(mass, totals, out=np.zeros_like(totals), where=totals > 0)
        # A gene that a stratum lacks is given the variance that a single count would give it.
        variance = np.where(totals > 0, squares / mass * inverse_mean**2 - 1, mass)
        slopes = np.zeros((cells.n_groups, len(cross), cells.n_genes), np.float32)
        for term, products in enumerate(cross):
            slopes[:, term] = indicator(strata.group, cells.n_groups) @ (products * inverse_mean)
        inverse_mean, terms = inverse_mean.astype(np.float32), terms.astype(np.float32)
        counts = replace(counts, cells=cells)
        return cls(counts, strata, weight, inverse_mean, variance.clip(0), terms, slopes)

    @cached_property
    def n_cells(self) -> np.ndarray:
        """Per stratum: how many cells of equal weight its cells are worth."""
        return self.strata.total(self.weight) ** 2 / self.strata.total(self.weight**2)

    def precision(self, pool: np.ndarray) -> np.ndarray:
        """Return one over each gene's variance, in pools of strata that are coded from 0."""
        member = indicator(pool).multiply(self.n_cells).tocsr()
        variance = member @ self.variance / np.maximum(member.sum(1), 1)[:, None]
        varies = variance > 1e-9
        return np.divide(1, variance, out=np.zeros_like(variance), where=varies).astype(np.float32)

    def select(self, genes: np.ndarray) -> Self:
        """Return the same for some genes."""
        per_gene = {name: getattr(self, name) for name in ("inverse_mean", "variance", "slopes")}
        counts = replace(self.counts, cells=self.counts.cells.select(genes))
        return replace(self, counts=counts, **{name: x[..., genes] for name, x in per_gene.items()})

    def reduce(
        self,
        function: Callable[..., Result],
        combine: Callable[[Result, Result], Result],
        *per_cell: Any,
    ) -> Result:
        """Combine ``function(stratum, genes by cells, *per_cell)`` over parts of the strata."""
        fitted = self.counts.log_base, self.inverse_mean, self.slopes
        run = partial(_over_tiles, *fitted, function, combine)
        ours = self.counts.divisor, self.terms, self.strata.of_cell
        cells = self.counts.cells
        return reduce(combine, cells.reduce(run, combine, *ours, *per_cell))
