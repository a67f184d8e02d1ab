"""All the tests of one contrast."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from ..._counts.moments import as_correlation
from ..._counts.residuals import Residuals
from ..._counts.strata import Strata
from ..._runtime import symmetric_matrix
from .balancing import Balanced
from .contrasts import detectable, overdispersion, simes, two_sided
from .effects import Effects
from .influence import sum_influences
from .moderation import moderate
from .reliability import Reliability
from .weighting import gene_pvalues, gene_weights, link_probability, link_weights, per_gene_sum

# With fewer unlinked pairs, a real change among them would pass for the null's own.
_FEWEST_FOR_NULL = 20


class Inputs(NamedTuple):
    """What is known of all groups and genes."""

    residuals: Residuals
    reliability: Reliability
    strata: Strata
    closure: np.ndarray
    """Groups by genes. Taking depth from them may move a pair by the root of their product."""
    noise: np.ndarray | None
    """None compares partial correlations. Given each score's share of noise, groups by genes,
    plain correlations are compared, and those of the true levels are reported."""


@dataclass(frozen=True)
class Comparison:
    """Every test of one contrast, with genes as columns of the residuals."""

    edges: pd.DataFrame
    """``source``, ``target``, ``pcor1``, ``pcor2``, ``pvalue`` and the p-value's ``weight``."""
    genes: pd.DataFrame
    """``gene``, ``rewiring`` and ``pvalue``."""
    summary: dict[str, float]


def _products(genes: np.ndarray, _: int, residuals: np.ndarray, weight: np.ndarray) -> tuple:
    chosen = residuals[:, genes] * np.sqrt(weight, dtype=residuals.dtype)[:, None]
    return (chosen.T @ chosen,)


def _empirical_null(
    change: np.ndarray, variance: np.ndarray, depth: np.ndarray, unlinked: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the centre and the overdispersion of the changes, as the unlinked pairs show them.

    Depth that is left over in one group shifts each pair by its genes' loadings, ``depth``.
    """
    if np.count_nonzero(unlinked) < _FEWEST_FOR_NULL:
        return 0 * change, 1
    z, loading = (x[unlinked] / np.sqrt(variance[unlinked]) for x in (change, depth))
    left_over = loading @ z / max(loading @ loading, 1e-12)
    return left_over * depth, overdispersion(z - left_over * loading)


def _many_small_changes(
    z: np.ndarray, linked: np.ndarray, ends: np.ndarray, correlation: np.ndarray
) -> float:
    """Test the links' summed squared z by a scaled chi-squared, given the residuals' correlations.

    Two pairs' statistics are correlated by r_ux r_vy + r_uy r_vx.
    """
    kept = linked > 0.5
    if not kept.any():
        return 1
    overlap = (
        symmetric_matrix(np.ones(kept.sum()), ends[0, kept], ends[1, kept], len(correlation))
        @ correlation**2
    )
    shared = np.sum(overlap * overlap.T)
    dof = max(kept.sum() ** 2 / max(shared, kept.sum()), 1)
    return float(chdtrc(dof, dof * np.mean(z[kept] ** 2)))


def compare_groups(inputs: Inputs, balanced: Balanced, genes: np.ndarray) -> Comparison:
    """Test all pairs of some active genes, and each gene, in two passes over a contrast's cells."""
    reliability, strata = inputs.reliability.select(balanced.groups, genes), balanced.strata
    residuals, noise = inputs.residuals.of_groups(balanced.groups), inputs.noise
    kept_share = residuals.dof / residuals.cells.sizes
    residuals, regression = residuals.keep(balanced.weight > 0), balanced.regression
    sums = residuals.sum(partial(_products, genes), balanced.weight)
    correlations = np.array([as_correlation(products) for (products,) in sums])
    dof, slope = balanced.n_cells * kept_share, balanced.per_group(regression.slope)
    effects = Effects.fit(correlations, dof, slope, reliability, partial=noise is None)
    influence = sum_influences(residuals, balanced, effects, genes)

    ends = np.array(np.triu_indices(len(genes), 1))
    usable = np.maximum(dof[:, None] - 2 - effects.neighbours.sum(1)[ends].max(0), 1)
    spent = balanced.n_cells[:, None] / usable
    variance = regression.cell_variance(
        influence.variance * spent, influence.normal_variance * spent, strata.group
    )
    values = effects.z[strata.group] + influence.means
    change, first = regression.slope @ values, regression.start @ values
    pooled_z = (
        dof @ effects.z / np.sqrt(dof @ np.maximum(influence.variance, influence.normal_variance))
    )
    linked = link_probability(pooled_z, len(genes))
    loading = residuals.measurement.depth_loading[:, genes].min(0)
    loading = np.mean([weights @ loading for weights in effects.residual_weights], 0)
    centre, inflation = _empirical_null(change, variance, loading[ends].prod(0), linked < 0.5)

    test_dof = usable.sum(0)
    if regression.replicate.any():
        between, replicate_dof = regression.replicate_variance(values)
        # Links vary more between replicates than other pairs do, and strong links most.
        octave = np.log2(np.maximum(abs(pooled_z), 1)).astype(int)
        ratio, moderated_dof = moderate(between / variance, replicate_dof, octave)
        variance, test_dof = (
            variance * np.maximum(ratio, inflation),
            np.minimum(test_dof, moderated_dof),
        )
    else:
        variance = variance * inflation
    unexplained, systematic = effects.beyond_noise(change - centre, variance)
    systematic += inputs.closure[balanced.groups][:, genes[ends]].prod(1).sum(0)
    # The influences leave out how the fitted slopes vary, which matters where they cost many cells.
    error = np.sqrt(
        variance + systematic + (1 - usable / dof[:, None]).max(0) * effects.refitted**2
    )
    pvalue = two_sided(unexplained / error, test_dof)

    z, by_link = ndtri(pvalue / 2), link_weights(linked)
    rewired, changed = gene_weights(z, linked, ends)
    weight = by_link * rewired.prod(0)
    weight /= weight.mean()
    pcor1, pcor2 = np.tanh([first, first + change])
    if noise is not None:
        signal = np.sqrt(1 - noise[balanced.groups][:, genes].clip(max=0.99))[:, ends].prod(1)
        true = correlations[:, ends[0], ends[1]] / signal
        start = balanced.per_group(regression.start)
        pcor1, pcor2 = np.clip([start @ true, (start + slope) @ true], -1, 1)
    edges = {"pcor1": pcor1, "pcor2": pcor2, "pvalue": pvalue, "weight": weight}
    per_gene = {
        "rewiring": np.sqrt(per_gene_sum(changed * (pcor1 - pcor2) ** 2, ends)),
        "pvalue": gene_pvalues(pvalue, by_link * rewired[::-1], ends),
    }
    few_large = simes(len(pvalue) * pvalue / weight)
    many_small = _many_small_changes(z, linked, ends, np.mean(effects.residual_correlation, 0))
    typical = np.argsort(-abs(pooled_z))[: max(round(linked.sum()), 1)]
    level = np.minimum(0.05 * weight[typical] / len(pvalue), 0.05)
    summary = {
        "n_cells": np.count_nonzero(balanced.weight),
        "pvalue": min(2 * float(few_large), 2 * many_small, 1),
        "detectable": np.median(detectable(error[typical], test_dof[typical], level)),
        "overdispersion": inflation,
    }
    return Comparison(
        pd.DataFrame({"source": genes[ends[0]], "target": genes[ends[1]], **edges}),
        pd.DataFrame({"gene": genes, **per_gene}),
        summary,
    )
