"""The main reducer: what estimators and tests need to know about each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from .expression import Measurement
from .residuals import Residuals

Genes: TypeAlias = np.ndarray | slice

_NO_VARIANCE = 1e-8


@dataclass(frozen=True)
class Moments:
    """Per group, the moments of the standardised residuals."""

    n_cells: np.ndarray
    dof: np.ndarray
    """Cells, less the terms regressed out (the intercept among them)."""
    correlation: np.ndarray
    """Groups by genes by genes. A gene that is not active has the identity's row."""
    active: np.ndarray
    """Groups by genes, as are the arrays below."""
    skewness: np.ndarray
    kurtosis: np.ndarray
    """In excess of the normal's."""
    volatility: np.ndarray
    """Groups by genes by terms: how each gene's variance follows depth and the covariates.

    Genes that are noisier in the same cells have a noisier correlation, though they are
    independent: for rows u and v, sqrt(n) r has variance 1 + u'v.
    """
    measurement: Measurement
    has_fixed_sum: bool = False
    """Whether the values are known to be divided by the total of a panel."""

    def of_group(self, k: int) -> Self:
        """Return one group's moments, so that its tests borrow nothing from the others."""
        arrays: dict[str, Any] = {
            name: x[k : k + 1] for name, x in vars(self).items() if isinstance(x, np.ndarray)
        }
        measurement = Measurement._make(x[k : k + 1] for x in self.measurement)
        return replace(self, measurement=measurement, **arrays)

    def of_genes(self, genes: np.ndarray, correlation: np.ndarray) -> Self:
        """Return the moments of some genes, given their correlations."""
        per_gene = ("active", "skewness", "kurtosis", "volatility")
        chosen = {name: getattr(self, name)[:, genes] for name in per_gene}
        return replace(
            self, correlation=correlation, measurement=self.measurement.of_genes(genes), **chosen
        )


def as_correlation(products: np.ndarray) -> np.ndarray:
    """Scale cross-products to correlations in place; a gene without variance is isolated."""
    diagonal = products.diagonal()
    inverse_sd = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    products *= np.outer(inverse_sd, inverse_sd)
    np.fill_diagonal(products, 1)
    return products


def _power_sums(
    gene_sets: Sequence[Genes], _: int, residuals: np.ndarray, design: sparse.csr_array
) -> tuple:
    squares, terms = residuals * residuals, design.toarray()
    third, fourth = (np.einsum("cg,cg->g", squares, x) for x in (residuals, squares))
    trends = terms.T.astype(squares.dtype) @ squares
    products = (x.T @ x for x in (residuals[:, genes] for genes in gene_sets))
    return third, fourth, terms.T @ terms, trends, *products


def _volatility(gram: np.ndarray, trends: np.ndarray) -> np.ndarray:
    """Return the squared residuals' loadings on the design, once centred and made orthonormal."""
    gram, trends = gram / gram[0, 0], trends / gram[0, 0]
    variances, directions = np.linalg.eigh(gram - np.outer(gram[0], gram[0]))
    whitening = directions * np.where(variances > _NO_VARIANCE, variances, np.inf) ** -0.5
    return (trends - np.outer(gram[0], trends[0])).T @ whitening


def _moments(residuals: Residuals, gene_sets: Sequence[Genes]) -> tuple[Moments, list[np.ndarray]]:
    """Return the moments of single genes, and the correlations within each set."""
    sums = residuals.sum(partial(_power_sums, gene_sets), residuals.design)
    third, fourth, grams, trends, *products = zip(*sums, strict=True)
    n_cells, depth = residuals.cells.sizes, residuals.scores.expression.depth
    single = Moments(
        n_cells=n_cells,
        dof=residuals.dof,
        correlation=np.empty((len(n_cells), 0, 0)),
        active=residuals.active,
        skewness=np.array(third) / n_cells[:, None],
        kurtosis=(np.array(fourth) / n_cells[:, None] - 3) * residuals.active,
        volatility=np.array(list(map(_volatility, grams, trends))),
        measurement=residuals.measurement,
        has_fixed_sum=depth is not None and depth.has_fixed_sum,
    )
    return single, [np.array(list(map(as_correlation, groups))) for groups in products]


def compute_moments(residuals: Residuals, *, pairs: bool = True) -> Moments:
    """Pass over the cells once. Without ``pairs``, the correlations are left empty."""
    single, correlations = _moments(residuals, [slice(None)] if pairs else [])
    return replace(single, correlation=correlations[0]) if pairs else single


def compute_set_moments(residuals: Residuals, gene_sets: Sequence[np.ndarray]) -> list[Moments]:
    """Pass over the cells once, and correlate genes only within each set."""
    single, correlations = _moments(residuals, gene_sets)
    return list(map(single.of_genes, gene_sets, correlations))
