"""Do the default's edges lie within cell types, when nobody names the types?

Usage: python benchmarks/states.py [shuffled] [real] [doublets] [simulated] [outside] [cost]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

import scjgn
from common import added_memory_gb, data_folder, print_table, read_real
from scjgn._anndata import EXCLUDED, read_expression

# The file, its conditions, its cell types, and what else a careful user would name.
FILES = {
    "Kang, control and stimulated": (
        "umi_kang2018_ctrl_stim",
        "condition",
        "cell_type_predicted",
        ["donor"],
    ),
    "PBMC 3k": ("umi_pbmc3k", None, "cell_type", []),
    "Kang, four cell types": ("umi_kang2018_ctrl_celltypes", None, "cell_type", ["donor"]),
}
T_AND_NK = (
    "CD2 CD3D CD3E CD3G CD7 CD247 LCK IL7R IL32 GIMAP7 "
    "CCL5 CLIC3 CST7 CTSW FGFBP2 GNLY GZMA GZMB GZMH KLRD1 NKG7 PRF1"
)
MIXED = {
    "3 states": {"n_states": 3},
    "4 states, one of 2%, and doublets": {
        "n_states": 4,
        "state_shares": [60, 30, 8, 2],
        "doublet_rate": 0.06,
    },
    "3 batches": {"n_batches": 3},
    "3 states, doublets and 2 batches": {"n_states": 3, "doublet_rate": 0.05, "n_batches": 2},
}


def shuffle(adata, columns, seed):
    """Permute each gene among 20 cells of one kind and like depth, so that no link is left."""
    rng, counts = np.random.default_rng(seed), adata.X.toarray()
    for rows in adata.obs.groupby(columns, observed=True).indices.values():
        by_depth = rows[np.argsort(counts[rows].sum(1))]
        for block in np.array_split(by_depth, max(len(rows) // 20, 1)):
            counts[block] = rng.permuted(counts[block], axis=0)
    return ad.AnnData(sparse.csr_matrix(counts), obs=adata.obs, var=adata.var)


def edges(adata, groupby, **arguments):
    scjgn.tl.joint_network(adata, groupby, **arguments)
    return scjgn.get.edges(adata)


def pairs(table):
    return set(map(frozenset, zip(table["source"], table["target"], strict=True)))


def shuffled(n_seeds=3):
    for name, (file, groupby, types, _) in FILES.items():
        columns, row = [types, groupby] if groupby else [types], {"data": name}
        for seed in range(n_seeds):
            adata = shuffle(read_real(file), columns, seed)
            row[f"seed {seed}"] = len(edges(adata, groupby))
        row["types named"] = len(edges(adata, groupby, covariates=types, cell_states=None))
        yield row | {"no states": len(edges(adata, groupby, cell_states=None))}


def real():
    for name, (file, groupby, types, others) in FILES.items():
        adata = read_real(file)
        found = pairs(edges(adata, groupby))
        for covariates in [[types], [types, *others]][: 1 + len(others)]:
            named = pairs(edges(adata, groupby, covariates=covariates, cell_states=None))
            yield {
                "data": name,
                "named": ", ".join(covariates),
                "pairs, named": len(named),
                "pairs, default": len(found),
                "share kept": len(found & named) / len(named),
                "ratio": len(found) / len(named),
            }


def doublets():
    adata, markers = read_real("umi_kang2018_ctrl_celltypes"), T_AND_NK.split()
    for cell_states in ("auto", None):
        table = edges(adata, "cell_type", cell_states=cell_states)
        table = table[table["group"].isin(["CD14+ Monocytes", "B cells"])]
        foreign = table["source"].isin(markers) & table["target"].isin(markers)
        yield {
            "cell_states": str(cell_states),
            "links among T and NK markers": foreign.sum(),
            "S100A8-S100A9": frozenset(["S100A8", "S100A9"]) in pairs(table),
        }


def true_and_false(adata, **arguments):
    scjgn.tl.joint_network(adata, "condition", **arguments)
    score = scjgn.metrics.score(adata)
    return score["n_edges"] * np.array([1 - score["false_share"], score["false_share"]])


def simulated(n_seeds=3):
    models = {"UMI": (1000, "umi", 0), "UMI, 300 genes": (1000, "umi", 200), "ZIP": (500, "zip", 0)}
    for model, (n_cells, counts, n_background) in models.items():
        for name, mixture in MIXED.items():
            sums = np.zeros((3, 2))
            for seed in range(n_seeds):
                adata = scjgn.datasets.simulate(
                    n_cells,
                    counts=counts,
                    n_background=n_background,
                    depth_sd=0.3,
                    rng=seed,
                    **mixture,
                )
                named = list(adata.obs.columns.intersection(["state", "batch"]))
                sums[0] += true_and_false(adata)
                sums[1] += true_and_false(adata, covariates=named, cell_states=None)
                sums[2] += true_and_false(adata, cell_states=None)
            default, if_named, ignored = sums[:, 1] / sums.sum(1)
            yield {
                "counts": model,
                "cells": name,
                "FDP": default,
                "FDP, named": if_named,
                "FDP, no states": ignored,
                "power / named": sums[0, 0] / sums[1, 0],
            }


def outside():
    """Data without cell types. Where one state is found, the fit is that of cell_states=None."""
    for folder in ("simulated", "outside"):
        for path in sorted((data_folder() / folder).glob("*.h5ad")):
            adata = ad.read_h5ad(path)
            for groupby in [None, *adata.obs.columns.intersection(["condition"])]:
                reading = read_expression(adata, groupby, cell_states="auto")
                if len(reading.states.categories) == 1:
                    continue
                row = {"data": path.stem, "groupby": str(groupby)}
                row["states"] = len(reading.states.categories)
                for cell_states in ("auto", None):
                    row[f"edges, {cell_states}"] = len(
                        edges(adata, groupby, cell_states=cell_states)
                    )
                    groups = adata.uns["joint_network"]["groups"]
                    matrices = [scjgn.get.matrix(adata, group=x) for x in groups]
                    truth = adata[:, matrices[0].index].varp["truth"]
                    truth = truth.toarray() if sparse.issparse(truth) else truth
                    scores = [scjgn.metrics.auprc(truth, x.to_numpy()) for x in matrices]
                    row[f"AUPRC, {cell_states}"] = np.mean(scores)
                yield row


def cpu_seconds(adata, groupby, cell_states):
    seconds = []
    for _ in range(2):
        start = time.process_time()
        scjgn.tl.joint_network(adata, groupby, cell_states=cell_states)
        seconds.append(time.process_time() - start)
    return min(seconds)


def cost_of(name, adata, groupby):
    without, with_states = (cpu_seconds(adata, groupby, x) for x in (None, "auto"))
    _, memory = added_memory_gb(
        lambda: read_expression(adata, groupby, exclude=EXCLUDED, cell_states="auto").states
    )
    return {
        "data": name,
        "CPU s, no states": without,
        "CPU s": with_states,
        "added": with_states / without - 1,
        "GB to read and find states": memory,
    }


def cost():
    for name, (file, groupby, _, _) in FILES.items():
        yield cost_of(name, read_real(file), groupby)
    yield cost_of("simulate()", scjgn.datasets.simulate(), "condition")
    cells = read_real("umi_kang2018_ctrl_celltypes")
    for n_copies in (5, 20):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "cells.h5ad"
            ad.concat([cells] * n_copies, index_unique="-").write_h5ad(path)
            on_disk = ad.read_h5ad(path, backed="r")
            yield cost_of(f"{on_disk.n_obs:,} cells on disk", on_disk, None)
            on_disk.file.close()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = {x.__name__: x for x in (shuffled, real, doublets, simulated, outside, cost)}
    for part in sys.argv[1:] or parts:
        print_table(pd.DataFrame(parts[part]()))
