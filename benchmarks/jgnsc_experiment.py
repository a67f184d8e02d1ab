"""The simulation study of the JGNsc paper (Dong et al. 2023, section 3.1), with this package.

    python benchmarks/jgnsc_experiment.py figure2 --images docs/images
    python benchmarks/jgnsc_experiment.py shared_edges mask_rate criteria original nulls

All parts together take about a quarter of an hour on one core. The forests take a third of that,
and are kept between runs if SCJGN_BENCHMARK_CACHE names a folder. "original" needs SCJGN_DATA.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import jgnsc_plots as plots
import scjgn
from common import print_table, read_simulated
from jgnsc_methods import DEFAULT, FOREST, GROUPS, METHODS, estimate, fit, ranking, truth
from scjgn import metrics
from scjgn.datasets import simulate

SCENARIOS = {
    "i, 20 genes differ": {"scenario": "i", "n_differing": 20},
    "i, 50 genes differ": {"scenario": "i", "n_differing": 50},
    "ii": {"scenario": "ii"},
    "iii": {"scenario": "iii"},
}
N_CELLS = 200  # where the number of cells is not what varies


def print_means(rows, index, columns, values):
    table = pd.DataFrame(rows).pivot_table(values, index, columns, sort=False)
    print(f"{values}, by {columns}:\n")
    print_table(table.round(3).reset_index())


def figure2(repeats):
    rows = []
    for n_cells, seed in product((50, 100, 200, 300, 500), range(repeats)):
        adata = simulate(n_cells, rng=seed)
        for method in METHODS:
            networks = truth(adata), estimate(adata, method)
            ranked = networks[0], ranking(adata, method, networks[1])
            row = {"AUROC": metrics.auroc(*ranked), "AUPRC": metrics.auprc(*ranked)}
            if method != FOREST:  # its importances are not partial correlations
                row |= {"Pearson": metrics.pearson(*networks), "SSE": metrics.sse(*networks)}
            rows.append({"cells": n_cells, "method": method, "seed": seed} | row)
    scores = ["Pearson", "SSE", "AUROC", "AUPRC"]
    for score in scores:
        print_means(rows, "method", "cells", score)
    by_run = pd.DataFrame(rows).pivot_table("AUPRC", ["cells", "seed"], "method", sort=False)
    gain = by_run.rsub(by_run["hybrid"], axis=0).drop(columns="hybrid").groupby("cells")
    paired = gain.mean().map("{:+.3f}".format) + gain.sem().map(" ± {:.3f}".format)
    print("The hybrid's AUPRC less each method's, with its standard error:\n")
    print_table(paired.T.reset_index())
    return plots.curves(pd.DataFrame(rows), "cells", scores)


def shared_edges(repeats):
    """A pair is a shared edge if both conditions have it; its score is the smaller of the two."""
    rows = []
    for (scenario, arguments), seed in product(SCENARIOS.items(), range(repeats // 2)):
        adata = simulate(N_CELLS, rng=seed, **arguments)
        pairs = np.triu_indices(adata.n_vars, 1)
        is_shared = (truth(adata) != 0).all(0)[pairs]
        for method in ("hybrid", FOREST, DEFAULT):
            strength = np.abs(ranking(adata, method, estimate(adata, method))).min(0)[pairs]
            run = {"scenario": scenario, "method": method}
            rows.append(run | {"AUROC": metrics.auroc(is_shared, strength)})
    print_means(rows, "method", "scenario", "AUROC")


def mask_rate(repeats):
    rows = []
    for seed, percent in product(range(repeats), (0, 5, 10, 15, 20, 50, 95)):
        adata = simulate(N_CELLS, rng=seed)
        networks = truth(adata), estimate(adata, "hybrid", imputation={"mask_rate": percent / 100})
        scores = {"Pearson": metrics.pearson(*networks), "AUPRC": metrics.auprc(*networks)}
        rows.append({"mask rate (%)": percent} | scores)
    table = pd.DataFrame(rows)
    print_table(table.groupby("mask rate (%)")[["Pearson", "AUPRC"]].mean().reset_index())


def criteria(repeats):
    rows = []
    for n_cells, seed in product((100, 500), range(repeats // 2)):
        adata = simulate(n_cells, rng=seed)
        scjgn.pp.impute_zip(adata, "condition")
        for criterion in ("aic", "bic", "ebic", "stars"):
            scjgn.tl.joint_network(
                adata, "condition", layer="imputed", criterion=criterion, cell_states=None
            )
            networks = truth(adata), [scjgn.get.matrix(adata, group=k) for k in GROUPS]
            measures = metrics.pearson, metrics.sse, metrics.auroc, metrics.auprc
            scores = {measure.__name__: measure(*networks) for measure in measures}
            scores["FDP of the support"] = metrics.false_share(*networks)
            rows.append({"cells": n_cells, "criterion": criterion} | scores)
    print_table(pd.DataFrame(rows).groupby(["cells", "criterion"]).mean().reset_index())


def original(_):
    """The stored answers of the R package, beside the same pipeline here."""
    rows = []
    for name in ("paper_n500", "paper_n200", "depth_n500", "umi_n1000", "depth_null", "umi_null"):
        adata = read_simulated(name)
        genes = adata.var["in_network"].to_numpy()
        theirs = np.array(
            [adata.varp[f"jgnsc_pcor_{k}"][genes][:, genes].toarray() for k in GROUPS]
        )
        true = truth(adata[:, genes])
        row = {"auprc": metrics.auprc(true, theirs), "n_edges": np.triu(theirs != 0, 1).sum()}
        row |= {"mcc": metrics.mcc(true, theirs), "false_share": metrics.false_share(true, theirs)}
        rows.append({"data": name, "method": "JGNsc in R"} | row)
        for method in ("hybrid", "poisson") if "umi" in name else ("hybrid",):
            scjgn.pp.impute_zip(adata, "condition", method=method, mask_var=genes)
            scjgn.tl.joint_network(adata, "condition", layer="imputed")
            rows.append({"data": name, "method": method} | dict(metrics.score(adata)[list(row)]))
    print_table(pd.DataFrame(rows).astype({"n_edges": int}))


def nulls(repeats):
    """Edges reported among 100 independent genes, of 9,900 possible."""
    varying = {"depth_sd": 0.5, "n_background": 400}
    kinds = {
        "ZIP, equal depth": {},
        "ZIP, depth varies": varying,
        "UMI, depth varies": varying | {"n_cells": 1000, "counts": "umi"},
    }
    rows = []
    for (kind, arguments), seed in product(kinds.items(), range(repeats // 2)):
        adata = simulate(scenario="null", rng=seed, **arguments)
        for method in ("hybrid", "ZIP only", "McImpute", "Poisson"):
            fit(adata, method, imputation={"mask_var": "in_network"})
            rows.append({"counts": kind, "method": method, "edges": len(scjgn.get.edges(adata))})
    print_means(rows, "counts", "method", "edges")


if __name__ == "__main__":
    parts = figure2, shared_edges, mask_rate, criteria, original, nulls
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=by_name)
    parser.add_argument("--repeats", type=int, default=10, help="some parts use half as many")
    parser.add_argument("--images", type=Path, help="the folder in which to save figures")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*fewer than 4 cells")
    for name in options.parts:
        figure = by_name[name](options.repeats)
        if figure and options.images:
            figure.savefig(options.images / f"jgnsc_{name}.png", dpi=110)
