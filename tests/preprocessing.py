"""Random chains of the steps that people run before they look for a network."""

import anndata as ad
import numpy as np
import scanpy as sc

from planted_counts import counts


def _in_place(function, *arguments, **options):
    def step(adata, _):
        function(adata, *arguments, **options)
        return adata

    return step


def _per_batch(step):
    def each(adata, rng):
        parts = adata.obs.groupby("batch", observed=True).indices.values()
        return ad.concat([step(adata[part].copy(), rng) for part in parts])

    return each


def _with_values(function):
    def step(adata, rng):
        adata.X = function(adata.X, rng).astype(np.float32)
        return adata

    return step


def _downsample(adata, rng):
    target = int(np.quantile(adata.X.sum(1), 0.4))
    return sc.pp.downsample_counts(adata, target, random_state=rng.integers(100), copy=True)


def _thin(values, rng):
    return rng.binomial(values.astype(int), rng.uniform(0.4, 1, (len(values), 1)))


def _centred_log_ratios(values, _):
    return np.log1p(values) - np.log1p(values).mean(1, keepdims=True)


def _log(adata, rng):
    sc.pp.normalize_total(adata, target_sum=rng.choice([None, 1e4, 1e6]))
    sc.pp.log1p(adata, base=rng.choice([None, 2, 10]))
    return adata


def _log_per_median(adata, _):
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def _regress_depth(adata, _):
    adata.obs["detected"] = (adata.X.min(0) < adata.X).sum(1)
    sc.pp.regress_out(adata, "total_counts" if "total_counts" in adata.obs else "detected")
    return adata


def _cut(adata, rng):
    return adata[:, : rng.choice([30, 100])].copy()


_scale = _in_place(sc.pp.scale, max_value=10)

# A chain takes at most one step of each stage, with the chance given.
STAGES = [
    (0.3, {"panel": _cut}),
    (0.6, {"qc": _in_place(sc.pp.calculate_qc_metrics, percent_top=None, inplace=True)}),
    (
        0.4,
        {
            "downsample": _downsample,
            "thin": _with_values(_thin),
            "filter": _in_place(sc.pp.filter_cells, min_genes=10),
            "upsample": lambda adata, rng: adata[rng.integers(0, adata.n_obs, 2500)].copy(),
        },
    ),
    (
        0.85,
        {
            "log": _log,
            "log per batch": _per_batch(_log_per_median),
            "normalize": _in_place(sc.pp.normalize_total),
            "log of counts": _in_place(sc.pp.log1p),
            "pearson": _in_place(sc.experimental.pp.normalize_pearson_residuals),
            "clr": _with_values(_centred_log_ratios),
        },
    ),
    (0.3, {"cut": _cut}),
    (
        0.5,
        {
            "regress depth": _regress_depth,
            "regress batch": _in_place(sc.pp.regress_out, "batch"),
            "combat": _in_place(sc.pp.combat, "batch"),
            "scale per batch": _per_batch(_scale),
        },
    ),
    (0.4, {"scale": _scale}),
]


def preprocessed(seed):
    """Return the steps' names and their result; odd seeds have the planted links, even none."""
    rng = np.random.default_rng(seed)
    adata, names = counts(link=0.7 * (seed % 2), seed=seed), []
    for chance, steps in STAGES:
        if rng.random() < chance:
            names.append(str(rng.choice(list(steps))))
            # With pandas 3, combat leaves a read-only matrix, which scanpy cannot scale.
            adata = steps[names[-1]](adata, rng).copy()
    return names, adata
