"""Psi-learning: accuracy beside the other estimators, and a transcriptome.

python benchmarks/psi.py [accuracy] [transcriptome] [--genes 15000] [--cells 10000]

Each part takes up to 3 minutes.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import scjgn
from common import peak_memory_gb, print_table, timed
from scjgn.datasets import simulate

ESTIMATORS = "psi_network", "joint_network", "shrinkage_network"
UMI = {"counts": "umi", "depth_sd": 0.5}
SIMULATIONS = {
    "JGNsc's, 100 genes, 500 cells": {"n_cells": 500},
    "UMI, 100 genes, 1,000 cells": {"n_cells": 1000, "n_background": 400, **UMI},
    "UMI, 500 genes, 3,000 cells": {"n_cells": 3000, "n_genes": 500, **UMI},
    "Random graph, 300 genes, 1,000 cells": {"n_cells": 1000, "n_genes": 300, "graph": "random"},
    "Hubs, 300 genes, 1,000 cells": {"n_cells": 1000, "n_genes": 300, "graph": "hub"},
}
SEEDS = 101, 102, 103


def accuracy(_):
    rows = []
    for name, options in SIMULATIONS.items():
        row, scores = {"Simulation (cells per condition)": name}, {key: [] for key in ESTIMATORS}
        for seed in SEEDS:
            scenario = "identical" if "graph" in options else "i"
            adata = simulate(**options, scenario=scenario, rng=seed)
            for key in ESTIMATORS:
                getattr(scjgn.tl, key)(adata, "condition", mask_var="in_network")
                scores[key].append(scjgn.metrics.score(adata, key))
        for key, own in scores.items():
            mean = pd.DataFrame(own).mean()
            row[f"`{key}`"] = f"{mean['mcc']:.2f} ({mean['false_share']:.0%})"
        rows.append(row)
    print("MCC (false discovery proportion) at 5% FDR")
    print_table(rows)


def edge_accuracy(adata, key):
    """Return the share of true edges found and of false ones reported, with no dense matrix."""
    edges, n_true, n_hits = scjgn.get.edges(adata, key), 0, 0
    for group, own in edges.groupby("group", observed=False):
        truth = adata.varp[f"true_precision_{group}"]
        pairs = tuple(adata.var_names.get_indexer(own[end]) for end in ("source", "target"))
        n_true += (truth.count_nonzero() - adata.n_vars) / 2
        n_hits += np.count_nonzero(truth[pairs]) if len(own) else 0
    fdp = 1 - n_hits / max(len(edges), 1)
    return {"Edges": len(edges), "True edges found": n_hits / n_true, "FDP": fdp}


def transcriptome(arguments):
    scjgn.tl.psi_network(simulate(200), "condition")  # compiles
    adata = simulate(arguments.cells // 2, arguments.genes, **UMI)
    _, seconds = timed(lambda: scjgn.tl.psi_network(adata, "condition"))
    sizes = {"Cells x genes x conditions": f"{adata.n_obs:,} x {adata.n_vars:,} x 2"}
    cost = {"Seconds": seconds, "Peak GB": peak_memory_gb()}
    print_table([sizes | cost | edge_accuracy(adata, "psi_network")])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (transcriptome, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--genes", type=int, default=15_000)
    parser.add_argument("--cells", type=int, default=10_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in arguments.parts:
        parts[name](arguments)
