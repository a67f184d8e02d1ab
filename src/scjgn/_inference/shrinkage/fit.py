"""From residuals to each group's shrunk network and tests, in the form in which they are kept."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..._counts.moments import compute_moments
from ..._counts.residuals import Residuals
from ..._counts.wide_moments import compute_wide_moments
from ..._runtime import symmetric_matrix
from ...ggm._shrinkage import MAX_DENSE_GENES, Intensity, Shrinkage
from ..edge_table import EdgeTests, Network, stored_qvalue
from ..edges import EdgeOptions, find_edges_separately
from .edge_tests import Test, shrinkage_edge_tests
from .groups import is_streamed, shrink_groups


def _stored_form(
    fit: Shrinkage, active: np.ndarray, edges: pd.DataFrame, max_qvalue: float
) -> tuple[Any, np.ndarray | None, str]:
    """Return a fit over all genes: its matrix, its factor if needed, and what was left out."""
    if len(active) <= MAX_DENSE_GENES:
        precision = np.eye(len(active))
        precision[np.ix_(active, active)] = fit.precision
        return precision, None, ""
    diagonal = np.ones(len(active))
    diagonal[active] = fit.diagonal
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    place = np.cumsum(active) - 1
    values = fit.entries(place[source], place[target])
    matrix = symmetric_matrix(values, source, target, len(active)) + sparse.diags_array(diagonal)
    left_out = (
        f"With over {MAX_DENSE_GENES:,} genes, varp holds only the diagonal and the pairs with a "
        f"q-value up to {max_qvalue:g}; the other pairs are stored as 0."
    )
    if not fit.low_rank:
        return matrix, None, left_out
    factor = np.zeros((len(active), fit.factor.shape[1]), np.float32)
    factor[active] = fit.factor
    return matrix, factor, f"{left_out} get.matrix rebuilds them from a factor in varm."


def fit_shrinkage(
    residuals: Residuals, intensity: Intensity, test: Test, options: EdgeOptions, seed: int
) -> Network:
    """Shrink and test one group at a time."""
    n_cells, n_genes = residuals.cells.sizes, residuals.cells.n_genes
    max_qvalue = stored_qvalue(len(n_cells) * n_genes * (n_genes - 1) // 2)
    moments = compute_moments(residuals, pairs=bool(is_streamed(n_cells, n_genes).any()))
    tests = None
    if test == "refit":
        with_pairs = moments if moments.correlation.size else compute_wide_moments(residuals)
        tests = find_edges_separately(with_pairs, options)
        del with_pairs
    tables, summary, stored = [], [], []
    for k, fit in enumerate(shrink_groups(residuals, moments, intensity)):
        if tests is None:
            table, null = shrinkage_edge_tests(fit, moments.active[k], k, test, max_qvalue, seed)
        else:
            table, null = tests.table[tests.table["group"] == k], {}
        tables.append(table)
        summary.append({"group": k, "intensity": fit.intensity, **null})
        stored.append(_stored_form(fit, residuals.active[k], table, max_qvalue))
        del fit  # before the next is made
    precision, factors, left_out = zip(*stored, strict=True)
    tests = tests or EdgeTests(pd.concat(tables, ignore_index=True), max_qvalue)
    details = {"shrinkage": pd.DataFrame(summary), "left_out": left_out}
    return Network.of_precision(precision, tests, details, factors)
