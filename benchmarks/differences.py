"""Error rates and power of tl.compare_networks, at its defaults and a nominal 5%.

Usage: python benchmarks/differences.py [power] [precision] [donors] [real] [small] [kang] [speed]
       python benchmarks/differences.py memento --memento-python PATH

Each part takes up to about three minutes; without an argument all but `memento` run. `real`,
`small` and `kang` need SCJGN_DATA. PATH is a Python that has the package memento-de. The tests do
not depend on the estimator, so the quickest one fits the networks.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse, stats

import scjgn
from common import print_table, read_real, timed
from scjgn._anndata import read_expression
from scjgn._counts.moments import compute_moments
from scjgn._counts.residuals import adjust
from scjgn._counts.scores import make_scores
from scjgn.datasets import simulate

FDR = 0.05
UMI = {"counts": "umi", "depth_sd": 0.5, "n_background": 400}
SAME = {"scenario": "identical"}
SHIFTED = {"depth": [1, 0.4], "condition_mean_sd": 0.5}


def compare(adata, replicate=None, **arguments):
    mask = "in_network" if "in_network" in adata.var else None
    scjgn.tl.shrinkage_network(adata, "condition", mask_var=mask, **arguments)
    scjgn.tl.compare_networks(adata, replicate=replicate)
    return scjgn.get.differences(adata, fdr=FDR), scjgn.get.rewiring(adata).query("qvalue <= @FDR")


def true_changes(adata):
    first, second = (np.asarray(scjgn.metrics.true_pcor(adata, group)) for group in "ab")
    return np.abs(first - second) > 1e-9


def tally(adata, replicate=None):
    """Count the true and false differences, and rewired genes."""
    edges, genes = compare(adata, replicate)
    truth, place = true_changes(adata), adata.var_names.get_indexer
    right = truth[place(edges["source"]), place(edges["target"])].sum()
    right_genes = truth.any(1)[place(genes["gene"])].sum()
    return {
        "changes": truth.sum() / 2,
        "found": right,
        "false": len(edges) - right,
        "genes found": right_genes,
        "genes false": len(genes) - right_genes,
    }


def fisher_test(adata):
    """Invert each condition's correlations of the same scores, and compare Fisher's z."""
    reading = read_expression(adata, "condition", mask_var="in_network")
    moments = compute_moments(adjust(make_scores(reading.expression, reading.transform)))
    pairs = np.triu_indices(len(reading.genes), 1)
    precision = np.linalg.inv(moments.correlation)
    scale = np.einsum("kuu->ku", precision) ** -0.5
    z = np.arctanh((-precision * scale[:, :, None] * scale[:, None, :])[:, *pairs])
    error = np.sqrt(np.sum(1 / (moments.dof - len(reading.genes))))
    pvalues = 2 * stats.norm.sf(abs(z[0] - z[1]) / error)
    truth = true_changes(adata)[np.ix_(reading.genes, reading.genes)][pairs]
    return pd.DataFrame({"qvalue": stats.false_discovery_control(pvalues), "true": truth})


def false_proportion(false, found):
    return false / max(false + found, 1e-9)


def power():
    cases = {
        "paper, 200 cells": (60, {"n_cells": 200}),
        "paper, 500 cells": (20, {"n_cells": 500}),
        "paper, 1,000 cells": (20, {"n_cells": 1000}),
        "paper, 500 cells, depth varies": (20, {"depth_sd": 0.5, "n_background": 400}),
        "UMI, 1,000 cells": (20, {"n_cells": 1000, **UMI}),
        "paper, 500 cells, 400 genes": (5, {"n_genes": 400, "n_differing": 40}),
        "paper, 5,000 and 400 cells": (10, {"n_cells": [5000, 400]}),
        "paper, 1,000 cells, 20 scattered changes": (
            20,
            {"n_cells": 1000, "n_changes": 20, **SAME},
        ),
        "paper, 500 cells, every edge differs": (10, {"scenario": "iii"}),
        "paper, 5,000 cells": (5, {"n_cells": 5000}),
        "paper, 5,000 cells, hubs": (10, {"n_cells": 5000, "graph": "hub"}),
        "UMI, 5,000 cells": (5, {"n_cells": 5000, **UMI}),
        "paper, 50,000 cells": (3, {"n_cells": 50000}),
        "UMI, 50,000 cells": (3, {"n_cells": 50000, **UMI, "n_background": 100}),
    }
    rows = []
    for name, (n_runs, arguments) in cases.items():
        ours, theirs = [], []
        for seed in range(100, 100 + n_runs):
            adata = simulate(**arguments, rng=seed)
            ours.append(tally(adata))
            if adata.obs["condition"].value_counts().min() > adata.var["in_network"].sum() + 10:
                theirs.append(fisher_test(adata))
        mean, fisher = pd.DataFrame(ours).mean(), pd.concat(theirs).sort_values("qvalue")
        share = false_proportion(mean["false"], mean["found"])
        reported = fisher["true"][fisher["qvalue"] <= FDR]
        # Knowing the truth, give the rival the threshold that finds most at our FDP.
        found = fisher["true"].cumsum()
        matched = found[1 - found / np.arange(1, len(found) + 1) <= share].to_numpy().max(initial=0)
        rows.append(
            {
                "data": name,
                "runs": n_runs,
                "changes": mean["changes"],
                "found": mean["found"],
                "FDP": share,
                "Fisher: found": reported.sum() / n_runs,
                "its FDP": false_proportion((~reported).sum(), reported.sum()),
                "found at our FDP": matched / n_runs,
                "genes found": mean["genes found"],
                "genes' FDP": false_proportion(mean["genes false"], mean["genes found"]),
            }
        )
    print_table(rows)


def null_row(name, results):
    edges, genes = (
        np.array([len(table) for table in tables]) for tables in zip(*results, strict=True)
    )
    return {
        "data": name,
        "runs": len(edges),
        "runs with a difference": np.count_nonzero(edges),
        "most differences": edges.max(),
        "most rewired genes": genes.max(),
    }


def thinned(adata, kept, rng, *, dropout=False):
    """Keep a share of condition b's counts, or with ``dropout`` of its entries."""
    counts = sparse.csr_matrix(adata.X, dtype=np.int64)
    in_b = np.repeat(adata.obs["condition"] == "b", np.diff(counts.indptr))
    share = np.where(in_b, np.broadcast_to(kept, adata.n_vars)[counts.indices], 1)
    thin = (
        counts.data * (rng.random(counts.nnz) < share)
        if dropout
        else rng.binomial(counts.data, share)
    )
    adata.X = sparse.csr_matrix((thin, counts.indices, counts.indptr), counts.shape)
    return adata


def log_normalized(adata):
    adata.X = adata.X.astype(np.float32)
    adata.X.eliminate_zeros()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def precision():
    def more_dropout(adata, seed):
        rng = np.random.default_rng(seed)
        return thinned(adata, rng.uniform(0.4, 1, adata.n_vars), rng, dropout=True)

    changes = {
        "depth and means differ": (SHIFTED, lambda adata, _: adata),
        "dropout differs": ({}, more_dropout),
        "depth and means differ, log-normalised": (SHIFTED, lambda adata, _: log_normalized(adata)),
    }
    rows = []
    for name, (shift, change) in changes.items():
        for model, counts in {"paper": {}, "UMI": UMI | {"n_background": 100}}.items():
            for n_cells, n_runs in ((500, 10), (20000, 3)):
                results = [
                    compare(change(simulate(n_cells, **SAME, **shift, **counts, rng=seed), seed))
                    for seed in range(100, 100 + n_runs)
                ]
                rows.append(null_row(f"{model}, {n_cells:,} cells, {name}", results))
    print_table(rows)


def partly_paired(adata):
    donor, condition = adata.obs["donor"], adata.obs["condition"]
    lost = np.where(condition == "a", donor.isin(["d0", "d1"]), donor.isin(["d2", "d3"]))
    return adata[~lost].copy()


def uneven(adata):
    rng = np.random.default_rng(0)
    kept = np.geomspace(0.02, 1, 5)[adata.obs["donor"].cat.codes % 5]
    return adata[rng.random(adata.n_obs) < kept].copy()


def donors():
    nested, varied = {"design": "nested"}, {"donor_network_sd": 0.1}
    designs = {
        "8 paired donors of 500 cells": ({"n_donors": 8}, None),
        "4 + 4 donors of 500 cells, UMI": ({"n_donors": 4, **nested, "counts": "umi"}, None),
        "3 + 3 donors of 1,000, sd 0.1": (
            {"n_cells": 1000, "n_donors": 3, **nested, **varied},
            None,
        ),
        "3 paired and 2 + 2 of 300, sd 0.1": (
            {"n_cells": 300, "n_donors": 7, **varied},
            partly_paired,
        ),
        "5 + 5 donors of 20 to 1,000, sd 0.1": (
            {"n_cells": 1000, "n_donors": 5, **nested, **varied},
            uneven,
        ),
    }
    rows = []
    for name, (arguments, change) in designs.items():
        results, by_cells = [], []
        for seed in range(100, 120):
            adata = simulate(**SAME, **arguments, rng=seed)
            adata = change(adata) if change else adata
            results.append(compare(adata, "donor"))
            if len(by_cells) < 2:
                by_cells.append(len(compare(adata, covariates="donor")[0]))
        rows.append(
            null_row(name, results) | {"differences with cells as the unit": np.mean(by_cells)}
        )
    print_table(rows)

    planted = {"n_donors": 8, "n_changes": 20, **SAME}
    rows = []
    for name, arguments in {
        "paper, paired": {},
        "paper, nested": nested,
        "UMI, paired": {"counts": "umi"},
    }.items():
        runs = [
            tally(simulate(**planted, **arguments, rng=seed), "donor") for seed in range(100, 108)
        ]
        mean = pd.DataFrame(runs).mean()
        rows.append(
            {
                "8 donors of 500 cells per condition": name,
                "share of changes found": mean["found"] / mean["changes"],
                "FDP": false_proportion(mean["false"], mean["found"]),
            }
        )
    print_table(rows)


def with_variable_genes(adata, n_genes):
    """Mark the genes that vary most in all cells together, among those in 1% of them."""
    logged = log_normalized(adata.copy())
    logged = logged[:, logged.X.getnnz(0) >= adata.n_obs / 100].copy()
    sc.pp.highly_variable_genes(logged, n_top_genes=n_genes)
    adata.var["highly_variable"] = adata.var_names.isin(
        logged.var_names[logged.var["highly_variable"]]
    )
    return adata


def real():
    kang, pbmc = read_real("umi_kang2018_ctrl_celltypes"), read_real("umi_pbmc3k")
    sources = {
        "Kang, 2,247 monocytes": kang[kang.obs["cell_type"] == "CD14+ Monocytes"],
        "Kang, 4,521 CD4 T cells": kang[kang.obs["cell_type"] == "CD4 T cells"],
        "PBMC 3k, 480 monocytes": pbmc[pbmc.obs["cell_type"] == "CD14+ Mono"],
        "Kang, 8,684 cells of four types": kang,
    }
    splits = {"halves": (0.5, 1), "halves, one thinned to 1/2": (0.5, 0.5), "1 to 9": (0.1, 1)}
    rows = []
    for name, cells in sources.items():
        cells = with_variable_genes(cells.copy(), 500)
        for split, (share, kept) in splits.items():
            results = []
            for seed in range(100, 105):
                adata, rng = cells.copy(), np.random.default_rng(seed)
                adata.obs["condition"] = np.where(rng.random(adata.n_obs) < share, "b", "a")
                results.append(compare(thinned(adata, kept, rng)))
            rows.append(null_row(f"{name}: {split}", results))

    both = read_real("umi_kang2018_ctrl_stim")
    for condition in ("ctrl", "stim"):
        cells = with_variable_genes(both[both.obs["condition"] == condition].copy(), 300)
        results = []
        for half in halves(cells):
            cells.obs["condition"] = np.where(cells.obs["donor"].isin(half), "a", "b")
            results.append(compare(cells, "donor", covariates="cell_type_predicted"))
        rows.append(null_row(f"Kang, 1,000 {condition} cells: 4 donors against 4", results))
    print_table(rows)


def halves(adata):
    """Return one half of each way to split the donors in two."""
    first, *others = sorted(adata.obs["donor"].unique())
    return [[first, *rest] for rest in combinations(others, len(others) // 2)]


def most(values, n_genes):
    return stats.rankdata(-np.ravel(values), "ordinal") <= n_genes


def small():
    cells, results = read_real("umi_kang2018_ctrl_stim"), []
    genes = cells.var_names[most(cells.X.getnnz(0), 80)]
    for seed in range(100, 110):
        cells.obs["label"] = np.random.default_rng(seed).permutation(cells.n_obs) % 50
        scjgn.tl.shrinkage_network(cells, "label", genes=genes)
        scjgn.tl.compare_networks(cells, reference=0)
        results.append(
            (scjgn.get.differences(cells), scjgn.get.rewiring(cells).query("qvalue <= @FDR"))
        )
    print_table([null_row("Kang, 50 random labels of 40 cells, against one of them", results)])


def kang():
    cells = read_real("umi_kang2018_ctrl_celltypes")
    cells = cells[cells.obs["cell_type"].isin(["CD14+ Monocytes", "CD4 T cells"])].copy()
    genes, rows = cells.var_names[most(cells.X.sum(0), 100)], []
    for fit in (scjgn.tl.shrinkage_network, scjgn.tl.coexpression):
        adata = fit(cells, "cell_type", genes=genes, copy=True)
        for replicate in (None, "donor"):
            scjgn.tl.compare_networks(adata, replicate=replicate)
            ferritin = scjgn.get.differences(adata, pairs=("FTH1", "FTL")).iloc[0, 4:]
            names = ["FTH1-FTL in monocytes", "in T cells", "p", "q"]
            rows.append(
                {
                    "network": fit.__name__,
                    "unit": replicate or "cells",
                    "pairs that differ": len(scjgn.get.differences(adata)),
                    **dict(zip(names, ferritin, strict=True)),
                }
            )
    print_table(rows)


RUN_MEMENTO = """
import sys, time, anndata, memento
adata = anndata.read_h5ad(sys.argv[1])
pairs = list(zip(adata.var_names[:300:2], adata.var_names[1:300:2]))
start = time.process_time()
table = memento.binary_test_2d(adata, pairs, 0.07, "second", num_cpus=1, verbose=0)
table.assign(seconds=time.process_time() - start).to_csv(sys.argv[2])
"""


def changed_pairs(n_cells=1000, n_genes=600):
    """Genes 0 and 1, 2 and 3, ... correlate by 0.6; of the first 150 pairs, half fall to 0.2."""
    rng, second = np.random.default_rng(0), np.arange(2 * n_cells) >= n_cells
    pair = np.arange(n_genes // 2)
    changed = (pair < 150) & (pair % 2 == 0)
    shared = np.where(second[:, None] & changed, 0.2, 0.6)
    logs = rng.normal(size=(2 * n_cells, n_genes))
    logs[:, 1::2] = shared * logs[:, ::2] + np.sqrt(1 - shared**2) * logs[:, 1::2]
    means = rng.lognormal(0, 0.8, n_genes) * rng.lognormal(0, 0.3, (2, n_genes))[1 * second]
    counts = rng.poisson(
        rng.lognormal(0, 0.4, (2 * n_cells, 1)) * means * np.exp(0.8 * logs - 0.32)
    )
    obs = pd.DataFrame({"second": 1 * second}).rename(index=str)
    var = pd.DataFrame(index=pd.Index([f"g{i}" for i in range(n_genes)], dtype=object))
    return ad.AnnData(sparse.csr_matrix(counts, dtype=float), obs=obs, var=var), changed[:150]


def memento(python):
    adata, changed = changed_pairs()
    with tempfile.TemporaryDirectory() as folder:
        data, result = Path(folder, "counts.h5ad"), Path(folder, "tests.csv")
        adata.write_h5ad(data)
        subprocess.run([python, "-W", "ignore", "-c", RUN_MEMENTO, data, result], check=True)
        theirs = pd.read_csv(result).set_index("gene_1")
    for _ in range(2):  # the first run may compile
        start = time.process_time()
        scjgn.tl.coexpression(adata, "second")
        scjgn.tl.compare_networks(adata)
        seconds = time.process_time() - start
    first, n_pairs = adata.var_names[:300:2], adata.n_vars * (adata.n_vars - 1) // 2
    pairs = list(zip(first, adata.var_names[1:300:2], strict=True))
    ours, rows = scjgn.get.differences(adata, pairs=pairs).set_index("source"), []
    for name, pvalues, per_pair in (
        ("memento", theirs["corr_pval"], theirs["seconds"].iloc[0] / len(theirs)),
        ("scjgn", ours["pvalue"], seconds / n_pairs),
    ):
        pvalues = pvalues.reindex(first).fillna(1).to_numpy()
        null, real = pvalues[~changed], pvalues[changed]
        rows.append(
            {
                "test": name,
                "false positives at p < 0.05": np.mean(null < 0.05),
                "power at p < 0.05": np.mean(real < 0.05),
                "power at 5% false positives": np.mean(real < np.quantile(null, 0.05)),
                "AUROC": np.mean(real[:, None] < null),
                f"CPU seconds for {n_pairs:,} pairs": per_pair * n_pairs,
            }
        )
    print_table(rows)


def speed():
    cases = {
        "100 genes, 2 x 500 cells": ({}, None),
        "1,000 genes, 2 x 5,000 cells": ({"n_cells": 5000, "n_genes": 1000}, None),
        "1,000 genes, 2 x 8 donors x 500 cells": ({"n_genes": 1000, "n_donors": 8}, "donor"),
        "1,000 genes, 4 x 2,500 cells": (
            {"n_cells": 2500, "n_genes": 1000, "n_conditions": 4},
            None,
        ),
    }
    rows = []
    for name, (arguments, replicate) in cases.items():
        compare(adata := simulate(counts="umi", **arguments), replicate)
        _, seconds = timed(partial(scjgn.tl.compare_networks, adata, replicate=replicate))
        rows.append({"data": name, "seconds": seconds})
    print_table(rows)


if __name__ == "__main__":
    parts = {x.__name__: x for x in (power, precision, donors, real, small, kang, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--memento-python", default="python")
    arguments = parser.parse_args()
    parts["memento"] = partial(memento, arguments.memento_python)
    warnings.simplefilter("ignore", UserWarning)
    sc.settings.verbosity = 0
    for name in arguments.parts:
        print(f"## {name}\n")
        parts[name]()
