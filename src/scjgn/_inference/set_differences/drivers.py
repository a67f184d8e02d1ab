"""One set's change, gene by gene and pair by pair."""

from functools import partial

import numpy as np
import pandas as pd

from ..differences.contrasts import Contrast, Regression
from ..fdr import benjamini_hochberg
from .covariation import ratio
from .sets import MeasuredSets, WeightedSets
from .tests import fit_slopes


def _products(
    weighted: WeightedSets, genes: np.ndarray, ends: np.ndarray | None, b: int, relative: np.ndarray
) -> np.ndarray:
    """Return the weighted products of each gene with the rest of the set, or of pairs."""
    values, _, shared = weighted(b, relative)
    own, weights = values[genes], weighted.weights[genes, b, None]
    products = _multiply(own, ends) - _multiply(weights, ends) * shared
    return ratio(products, weighted.pair_weights[0, 0, b])


def _multiply(values: np.ndarray, ends: np.ndarray | None) -> np.ndarray:
    return values * (values.sum(0) - values) if ends is None else 2 * values[ends].prod(0)


def find_drivers(
    sets: MeasuredSets, contrast: Contrast, inflation: float, *, pairs: bool
) -> pd.DataFrame:
    """Split the change of the only set in ``sets``, with genes as columns of the counts."""
    regression = Regression.of(contrast, sets.levels.strata, sets.levels.n_cells)
    assert regression is not None
    rows, genes = regression.strata, (sets.leading if pairs else sets.members)[0]
    ends = np.array(np.triu_indices(len(genes), 1)) if pairs else None
    means, variances, _ = sets.moments(partial(_products, sets.weighted, genes, ends))
    information = sets.information[rows]
    total = regression.start @ information
    scale = information / total
    independent = _multiply(sets.variance[genes], ends) * (2 if pairs else 1)
    independent = ratio(independent, sets.weighted.pair_weights[0, 0] ** 2).T
    variance = regression.cell_variance(variances[rows] * scale**2, independent[rows] * scale**2)
    means = means[rows] * scale
    slopes = fit_slopes(regression, means, inflation * variance)
    weight = _multiply(sets.block_weights[genes][:, rows], ends) @ regression.start / total
    start, columns = regression.start @ means, sets.genes[genes]
    names = (
        {"gene": columns}
        if ends is None
        else {"source": columns[ends[0]], "target": columns[ends[1]]}
    )
    table = {
        "covariation1": ratio(start, weight),
        "covariation2": ratio(start + slopes.change, weight),
        "contribution": slopes.change,
        "pvalue": slopes.pvalue,
        "qvalue": benjamini_hochberg(slopes.pvalue),
    }
    return pd.DataFrame(names | table)
