"""Each set's tests of strength and of pattern, in each comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._counts.strata import indicator
from ..._runtime import Rng, require_memory
from ..differences.contrasts import Contrast, Regression, overdispersion, simes, two_sided
from .covariation import ratio
from .patterns import N_PATTERNS, Patterns
from .sets import MeasuredSets, WeightedSets

# Of a set's error rate, what goes to its strength; the patterns share the rest.
STRENGTH_SHARE = 0.8
# So many random pairs of genes give the spread of the null to about 4%.
_N_CONTROLS = 1000


class Slopes(NamedTuple):
    """Each statistic's change over a contrast."""

    change: np.ndarray
    errors: np.ndarray
    """By statistics: the standard errors from cells and, if there are any, from replicates."""
    dof: np.ndarray
    """A row for each of the two."""

    @property
    def pvalue(self) -> np.ndarray:
        """Two-sided. Replicates can agree by chance, so their cells must bear them out."""
        return two_sided(ratio(self.change, self.errors), self.dof).max(0)


def fit_slopes(regression: Regression, means: np.ndarray, variance: np.ndarray) -> Slopes:
    """Test statistics, given their means in the strata and the slopes' variances from cells."""
    estimates = [(variance, regression.n_cells.sum() - 2)]
    if regression.replicate.any():
        estimates.append(regression.replicate_variance(means))
    variances, dof = zip(*estimates, strict=True)
    return Slopes(regression.slope @ means, np.sqrt(variances), np.array(dof)[:, None])


@dataclass(frozen=True)
class SetTests:
    """One comparison."""

    sets: pd.DataFrame
    """A row per set."""
    samples: pd.DataFrame
    """A row per set, group and replicate."""
    strength: Slopes
    inflation: float
    """The factor by which random pairs vary more than independent cells would make them."""
    n_cells: int


def _statistics(
    weighted: WeightedSets, patterns: Patterns, controls: np.ndarray, b: int, relative: np.ndarray
) -> np.ndarray:
    values, strength, shared = weighted(b, relative)
    return np.vstack(
        [strength, patterns(b, values, shared), values[controls[0]] * values[controls[1]]]
    )


def _samples(
    sets: MeasuredSets, regression: Regression, means: np.ndarray, variances: np.ndarray
) -> pd.DataFrame:
    """Return each sample's covariation, as if all samples had the same shares of the blocks."""
    strata, rows, weight = sets.levels.strata, regression.strata, regression.weight
    blocks = indicator(regression.block).multiply(weight).tocsr()
    level = means - np.outer(regression.position, regression.slope @ means)
    intercept = blocks @ level / blocks.sum(1)[:, None]
    adjusted = means - intercept[regression.block] + regression.start @ means
    (group, replicate), sample = np.unique(
        [strata.group[rows], strata.replicate[rows]], axis=1, return_inverse=True
    )
    share = indicator(sample.ravel()).multiply(weight).toarray()
    share /= share.sum(1, keepdims=True)
    per_sample = {
        "group": group,
        "replicate": replicate,
        "position": share @ regression.position,
        "n_cells": ((share > 0) @ strata.sizes[rows]).astype(np.int64),
    }
    n_sets = means.shape[1]
    return pd.DataFrame(
        {"gene_set": np.tile(np.arange(n_sets), len(group))}
        | {name: np.repeat(values, n_sets) for name, values in per_sample.items()}
        | {"covariation": (share @ adjusted).ravel()}
        | {"error": np.sqrt(share**2 / regression.n_cells @ variances).ravel()}
    )


def block_scale(sets: MeasuredSets, regression: Regression) -> np.ndarray:
    """Return strata by sets: factors that let the blocks that measure a set well count for more."""
    information = sets.information[regression.strata]
    return ratio(information, regression.start @ information)


def _compare(sets: MeasuredSets, regression: Regression, moments: Sequence[np.ndarray]) -> SetTests:
    n_sets, rows = len(sets.members), regression.strata
    means, variances, third, independent = chosen = [x[rows] for x in moments]
    strength, controls = slice(n_sets), slice(n_sets * (1 + N_PATTERNS), None)
    scale, own_scale = block_scale(sets, regression), np.ones(means.shape[1])
    for values, power in zip(chosen, (1, 2, 3, 2), strict=True):
        values[:, strength] *= scale**power
    own_scale[strength] = regression.skew_correction(
        *(x[:, strength] for x in (means, variances, third))
    )
    variance = regression.cell_variance(variances, independent, own_scale=own_scale)
    errors = np.sqrt(variance[controls])
    inflation = overdispersion(ratio(regression.slope @ means[:, controls], errors)[errors > 0])

    tested = slice(controls.start)
    slopes = fit_slopes(regression, means[:, tested], inflation * variance[tested])
    pvalue, start = slopes.pvalue, regression.start @ means[:, strength]
    patterns = N_PATTERNS * pvalue[n_sets:].reshape(n_sets, N_PATTERNS)
    both = np.column_stack([pvalue[strength] / STRENGTH_SHARE, patterns / (1 - STRENGTH_SHARE)])
    table = {
        "gene_set": np.arange(n_sets),
        "covariation1": start,
        "covariation2": start + slopes.change[strength],
        "error": slopes.errors[:, strength].max(0),
        "pvalue": simes(both),
        "pvalue_strength": pvalue[strength],
        "pvalue_pattern": simes(patterns),
    }
    # A set is not tested if a group has none of its pairs.
    groups = np.unique(sets.levels.strata.group[rows], return_inverse=True)[1]
    measured = (indicator(groups) @ sets.weighted.pair_weights[0][:, rows].T > 0).all(0)
    samples = _samples(sets, regression, means[:, strength], inflation * variances[:, strength])
    return SetTests(
        pd.DataFrame(table)[measured],
        samples[measured[samples["gene_set"]]],
        Slopes(
            slopes.change[strength][measured], slopes.errors[:, strength][:, measured], slopes.dof
        ),
        inflation,
        int(sets.levels.strata.sizes[rows].sum()),
    )


def compare_sets(
    sets: MeasuredSets, contrasts: Sequence[Contrast], rng: Rng
) -> list[SetTests | None]:
    """Test all sets in two passes. A contrast whose groups share no block gives None."""
    levels = sets.levels
    require_memory(
        100 * len(levels.strata) * (len(sets.members) * (1 + N_PATTERNS) + _N_CONTROLS),
        f"Comparing {len(sets.members):,} sets in {len(levels.strata):,} samples and states",
        "Use fewer sets or conditions.",
    )
    patterns, variance = Patterns.fit(sets), sets.variance
    pairs = sets.background[np.array(np.triu_indices(len(sets.background), 1))]
    controls = np.random.default_rng(rng).choice(
        pairs, min(_N_CONTROLS, pairs.shape[1]), False, axis=1
    )
    independent = [
        sets.weighted.null_variance(variance),
        patterns.null_variance(variance),
        variance[controls].prod(0),
    ]
    moments = sets.moments(partial(_statistics, sets.weighted, patterns, controls))
    moments.append(np.vstack(independent).T)
    regressions = (Regression.of(each, levels.strata, levels.n_cells) for each in contrasts)
    return [None if each is None else _compare(sets, each, moments) for each in regressions]
