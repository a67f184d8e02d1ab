"""Whether cells differ in depth at all, when only a few genes could show it.

The total of a few genes follows their links as much as depth, and regressing on it takes those
links away. Depth raises all genes together, so it is used only if the typical pair is correlated.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._runtime import upper_triangle
from .expression import Expression
from .sources.blocks import Block, as_dense

# The total of more genes than this holds too little of any one link to harm it.
_FEW_GENES = 100
# The typical correlation must be so many standard errors above 0.
_LEAST_Z = 2.0


def _totals(_: int, block: Block) -> np.ndarray:
    values = as_dense(block)
    return np.column_stack([values.sum(1, dtype=float), np.count_nonzero(values, axis=1)])


def _is_from_these_genes(expression: Expression) -> bool:
    cells = expression.cells
    for k, totals in enumerate(cells.collect(_totals)):
        ratios = totals / expression.size_factors[cells.group == k, None]
        if not np.any(ratios.std(0) <= 1e-5 * ratios.mean(0)):
            return False
    return True


def _products(is_counts: bool, _: int, block: Block, design: sparse.csr_array) -> tuple:
    values = as_dense(block)
    # Once depth is divided out, only detection still shows it.
    levels = np.log1p(values.clip(0), dtype=float) if is_counts else (values > 0).astype(float)
    terms = design.toarray()
    return levels.T @ levels, terms.T @ levels, terms.T @ terms


def _rise_together(expression: Expression) -> bool:
    intercept = sparse.csr_array(np.ones((len(expression.cells.group), 1)))
    terms = [intercept] if expression.covariates is None else [intercept, expression.covariates]
    is_counts = expression.kind in ("counts", "fractional")
    sums = expression.cells.sum(
        lambda *block: _products(is_counts, *block), sparse.hstack(terms, "csr")
    )
    covariance = np.sum(
        [own - cross.T @ np.linalg.pinv(gram) @ cross for own, cross, gram in sums], 0
    )
    varies = covariance.diagonal() > 1e-6
    sd = np.sqrt(covariance.diagonal()[varies])
    correlations = upper_triangle(covariance[np.ix_(varies, varies)] / np.outer(sd, sd))
    if len(correlations) < 2:
        return True
    # Pairs share their genes, so the genes are the independent observations.
    return bool(np.median(correlations) > _LEAST_Z * correlations.std() / np.sqrt(len(sd)))


def without_spurious_depth(expression: Expression) -> Expression:
    """Drop a depth that was taken from a few genes, unless those genes show that depth varies."""
    depth = expression.depth
    if depth is None or depth.own_share is not None or expression.cells.n_genes > _FEW_GENES:
        return expression
    if not _is_from_these_genes(expression) or _rise_together(expression):
        return expression
    return replace(expression, depth=None)
