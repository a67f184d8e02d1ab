"""The ZIGeneNet paper's comparison, and the calibration of the edge tests.

    python benchmarks/shrinkage.py [nulls] [calibration] [comparison] [real]

All four take about 5 minutes. "calibration" also draws docs/images/shrinkage_calibration.png.
"""

import sys
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse

import scjgn
from common import data_folder, print_table, read_real, read_simulated, timed

TESTS = ("refit", "fdrtool", "shrunk_v1", "shrunk_v2")
GRAPHS = ("random", "hub", "cluster", "band", "scale_free")
TRANSFORMS = ("copula", "zi_zscore", "nonparanormal", "ecdf", "log")
KEY = "network"
AS_IN_THE_PAPER = {"size_factors": "pooled", "cell_states": None}

shrinkage = partial(scjgn.tl.shrinkage_network, key_added=KEY)
BY_TEST = {test: partial(shrinkage, test=test) for test in TESTS}


def lasso(adata, *groupby, **options):
    scjgn.tl.lasso_network(adata, *groupby, key_added=KEY, **options)


LASSOS = {method: partial(lasso, method=method) for method in ("glasso", "mb")}


def simulated(n_cells, n_genes, seed, **options):
    options = {"scenario": "identical", "depth_sd": 0.5, "n_background": 300} | options
    adata = scjgn.datasets.simulate(n_cells, n_genes, n_conditions=1, rng=seed, **options)
    adata.var["highly_variable"] = adata.var["in_network"]
    return adata


def shuffled_at_like_depth(adata, window=20):
    """Shuffle each gene by itself among cells of like depth, so that no two are related."""
    counts, rng = adata.X.toarray(), np.random.default_rng(0)
    for cells in np.array_split(np.argsort(counts.sum(1)), len(counts) // window):
        counts[cells] = rng.permuted(counts[cells], axis=0)
    return ad.AnnData(sparse.csr_matrix(counts), obs=adata.obs.copy(), var=adata.var.copy())


def nulls():
    kang = read_real("umi_kang2018_ctrl_celltypes")
    cases = {name: (read_simulated(name), "condition") for name in ("depth_null", "umi_null")}
    cases["ERCC droplets"] = read_real("control_zheng2017_ercc"), None
    for cell_type in ("CD14+ Monocytes", "NK cells"):
        adata = shuffled_at_like_depth(kang[kang.obs["cell_type"] == cell_type])
        cases[f"{cell_type}, shuffled"] = adata, None
    adata = adata.copy()
    adata.var["highly_variable"] = True
    cases["NK cells, shuffled, all genes"] = adata, None
    for name, (adata, groupby) in cases.items():
        row = {"Data": name}
        for label, estimate in BY_TEST.items():
            estimate(adata, groupby)
            row |= {"Genes": len(adata.uns[KEY]["genes"]), label: len(scjgn.get.edges(adata))}
        yield row


def calibration():
    designs = {f"{graph}, 500 x 500": (500, 500, {"graph": graph}) for graph in GRAPHS}
    designs["blocks, 300 x 500"] = 300, 500, {}
    for n_cells, counts in product((500, 5000), ("zip", "umi")):
        designs[f"blocks, {counts.upper()}, {n_cells:,} x 100"] = n_cells, 100, {"counts": counts}
    scores = []
    for (name, (n_cells, n_genes, options)), seed in product(designs.items(), (101, 102, 103)):
        adata = simulated(n_cells, n_genes, seed, **options)
        for test, estimate in BY_TEST.items():
            estimate(adata, "condition")
            for fdr in (0.01, 0.05, 0.1, 0.2):
                score = scjgn.metrics.score(adata, fdr=fdr)
                scores.append({"design": name, "test": test, "fdr": fdr, **score})
    scores = pd.DataFrame(scores)
    draw_calibration(scores)
    scores = scores[scores["fdr"] == 0.05]
    for name, rows in [*scores.groupby("design", sort=False), ("Mean", scores)]:
        means = rows.groupby("test", sort=False)[["false_share", "mcc"]].mean()
        cells = {test: f"{x.false_share:.2f} / {x.mcc:.2f}" for test, x in means.iterrows()}
        yield {"FDP / MCC": name, **cells}


def draw_calibration(scores):
    figure, axes = plt.subplots(1, 4, figsize=(10, 2.9), sharey=True, layout="constrained")
    for ax, test in zip(axes, TESTS, strict=True):
        shares = scores[scores["test"] == test].pivot_table("false_share", "fdr", "design")
        ax.plot(shares, color="0.75", linewidth=1)
        ax.plot(shares.mean(axis=1), color="C0", linewidth=2, marker="o")
        ax.axline((0, 0), slope=1, color="black", linestyle=":")
        ax.set(title=test, xlabel="Nominal FDR", xlim=(0, 0.21), ylim=(0, 0.6))
    axes[0].set_ylabel("False discovery proportion")
    figure.savefig(Path(__file__).parents[1] / "docs/images/shrinkage_calibration.png", dpi=110)


def comparison():
    """MCC of the tested edges and, for the lassos, of the support, which is what the paper uses."""
    estimators = {f"GeneNet, {test}": estimate for test, estimate in BY_TEST.items()}
    estimators["Fisher2011, fdrtool"] = partial(BY_TEST["fdrtool"], intensity="fisher2011")
    for method, criterion in product(LASSOS, ("ric", "stars")):
        estimators[f"{method}, {criterion}"] = partial(LASSOS[method], criterion=criterion)
    for inflated in (True, False):
        data = [simulated(300, 100, 201, graph=g, zero_inflation=inflated) for g in GRAPHS]
        for name, estimate in estimators.items():
            row, seconds = {"Zero inflation": "yes" if inflated else "no", "Estimator": name}, []
            for transform in TRANSFORMS:
                tested, support = [], []
                for adata in data:
                    options = {"transform": transform, **AS_IN_THE_PAPER}
                    seconds.append(timed(partial(estimate, adata, "condition", **options))[1])
                    tested.append(scjgn.metrics.score(adata)["mcc"])
                    truth = scjgn.metrics.true_pcor(adata[:, adata.var["in_network"]], "a")
                    fitted = scjgn.get.matrix(adata).reindex_like(truth).fillna(0)
                    support.append(scjgn.metrics.mcc(truth, fitted != 0))
                row[transform] = f"{np.mean(tested):.2f}"
                if name.startswith(tuple(LASSOS)):
                    row[transform] += f" ({np.mean(support):.2f})"
            yield row | {"Seconds": np.median(seconds)}


def known_pairs(names, genes):
    """Return genes by genes: whether any of the lists links the two, in either direction."""
    folder = data_folder() / "networks"
    pairs = np.vstack([pd.read_csv(folder / f"ref_{name}.tsv.gz", sep="\t") for name in names])
    ends = np.array([genes.get_indexer(end) for end in pairs.T])
    known = np.zeros((len(genes), len(genes)), dtype=bool)
    known[*ends[:, (ends >= 0).all(0)]] = True
    return known | known.T


def real():
    kang, mouse = (
        read_real("umi_kang2018_ctrl_celltypes"),
        read_real("fulllength_kolodziejczyk2015_mesc"),
    )
    human = {"STRING": ["human_string12_700"], "BioGRID": ["human_biogrid"]}
    human |= {"CORUM": ["human_corum"], "TF targets": ["human_trrust", "human_collectri"]}
    murine = {"STRING": ["mouse_string_800"], "CORUM": ["mouse_corum"]}
    murine |= {"TF targets": ["mouse_trrust"]}
    cases = {
        "Monocytes": (kang[kang.obs["cell_type"] == "CD14+ Monocytes"], "donor", human),
        "PBMC 3k": (read_real("umi_pbmc3k"), "cell_type", human),
        "Mouse ES cells": (mouse[:, ~mouse.var["is_spike_in"]], ["condition", "batch"], murine),
    }
    paper = {**AS_IN_THE_PAPER, "test": "fdrtool"}
    estimators = {
        "shrinkage, defaults": shrinkage,
        "ZIGeneNet": partial(shrinkage, transform="zi_zscore", **paper),
        "GeneNet on log": partial(shrinkage, transform="log", **paper),
    }
    for name, (adata, covariates, lists) in cases.items():
        adata = adata[:, ~adata.var_names.duplicated()].copy()
        for label, estimate in estimators.items():
            estimate(adata, covariates=covariates, genes=adata.uns.get(KEY, {}).get("genes"))
            genes, edges = pd.Index(adata.uns[KEY]["genes"]), scjgn.get.edges(adata)
            if estimate is shrinkage:  # it chooses the genes, and the others follow
                known = {source: known_pairs(files, genes) for source, files in lists.items()}
                every_pair = np.array(np.triu_indices(len(genes), 1))
                yield from shares_known(name, "all pairs (base rate)", every_pair, known)
            ends = np.array([genes.get_indexer(edges[end]) for end in ("source", "target")])
            yield from shares_known(name, label, ends, known)


def shares_known(name, label, ends, known):
    row = {"Data": name, "Pairs from": label, "Pairs": ends.shape[1]}
    yield row | {source: listed[*ends].mean() for source, listed in known.items() if ends.size}


PARTS = {part.__name__: part for part in (nulls, calibration, comparison, real)}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Using the|.* left out", UserWarning)
    for part in sys.argv[1:] or PARTS:
        print_table(list(PARTS[part]()))
