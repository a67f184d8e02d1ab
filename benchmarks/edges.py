"""How true the reported edges are: `python benchmarks/edges.py [PART ...]`.

The parts are main, stress, nulls, outside, stability, prior, real and plot. Every fit takes the
default arguments, and edges are reported at a nominal 5%.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad
from scipy import sparse
from sklearn.metrics import average_precision_score

import scjgn
from common import data_folder, print_table, read_real, read_simulated, timed
from real_files import CONDITIONS
from scjgn.datasets import simulate

FIRST_SEED = 5000  # nothing was tuned on these
DEPTH = {"depth_sd": 0.5, "n_background": 400}
UMI = {**DEPTH, "counts": "umi"}
LIKE_THE_FILES = {
    "paper_n500": {"n_cells": 500},
    "paper_n200": {"n_cells": 200},
    "depth_n500": {"n_cells": 500, **DEPTH},
    "umi_n1000": {"n_cells": 1000, **UMI},
}
STRESS = {
    "5,000 cells": lambda n: {"n_cells": 5000},
    "50,000 cells": lambda n: {"n_cells": 50_000},
    "4 conditions": lambda n: {"n_cells": n, "n_conditions": 4},
    "unequal groups, 10 to 1": lambda n: {"n_cells": [4 * n, 2 * n // 5]},
    "hub graph": lambda n: {"n_cells": n, "graph": "hub"},
    "hub graph, 300 genes": lambda n: {"n_cells": 1000, "n_genes": 300, "graph": "hub"},
    "scale-free graph": lambda n: {"n_cells": n, "graph": "scale_free"},
    "unrelated networks": lambda n: {"n_cells": n, "scenario": "iii"},
}
SLOW = "50,000 cells", "hub graph, 300 genes"
COLUMNS = {"auprc": "AUPRC", "mcc": "MCC", "false_share": "FDP", "n_edges": "Edges"}
KEY = "joint_network"


def fitted(adata, **options):
    scjgn.tl.joint_network(adata, "condition", mask_var="in_network", **options)
    return adata


def simulations(n_seeds, design):
    return (fitted(simulate(rng=FIRST_SEED + seed, **design)) for seed in range(n_seeds))


def mean_score(fits):
    scores = pd.DataFrame([scjgn.metrics.score(adata) for adata in fits])
    return scores.rename(columns=COLUMNS)[list(COLUMNS.values())].mean()


def print_with_mean(rows, title):
    table = pd.DataFrame(rows).T
    table.loc["Mean"] = table.mean()
    print_table(table.reset_index(names=title))


def main():
    files = {}
    for name in LIKE_THE_FILES:
        adata, seconds = timed(partial(fitted, read_simulated(name)), 3)
        files[name] = {**mean_score([adata]), "Seconds": seconds}
    print_with_mean(files, "File")
    fresh = {name: mean_score(simulations(20, design)) for name, design in LIKE_THE_FILES.items()}
    print_with_mean(fresh, "20 fresh seeds like")


def stress():
    rows = []
    for name, design in STRESS.items():
        row = {"Design": name}
        for counts, model in {"ZIP": DEPTH | design(500), "UMI": UMI | design(1000)}.items():
            score = mean_score(simulations(3 if name in SLOW else 8, model))
            row |= {f"{counts}: {column}": score[column] for column in ("MCC", "FDP")}
        rows.append(row)
    print_table(rows)


def shuffled_within_depth(adata, rng, width=20):
    """Permute each gene among cells of like depth, which leaves no pair truly related."""
    counts = adata.X.toarray()
    counts = counts[np.argsort(counts.sum(1))]
    for start in range(0, len(counts), width):
        counts[start : start + width] = rng.permuted(counts[start : start + width], axis=0)
    shuffled = AnnData(sparse.csr_matrix(counts), var=adata.var)
    shuffled.obs["condition"] = rng.choice(["a", "b"], len(counts))
    return shuffled


def nulls():
    rng = np.random.default_rng(FIRST_SEED)
    cases = {name: read_simulated(name) for name in ("depth_null", "umi_null")}
    cases["ERCC"] = read_real("control_zheng2017_ercc")
    cases["ERCC"].obs["condition"] = "all"
    for file, types in {
        "umi_kang2018_ctrl_celltypes": ["CD14+ Monocytes", "B cells"],
        "umi_pbmc3k": ["Memory CD4 T"],
    }.items():
        adata = read_real(file)
        for name in types:
            cases[f"{name}, shuffled"] = shuffled_within_depth(
                adata[adata.obs["cell_type"] == name], rng
            )
    rows = []
    for name, adata in cases.items():
        mask = "in_network" if "in_network" in adata.var else None
        scjgn.tl.joint_network(adata, "condition", mask_var=mask)
        n_genes = len(adata.uns[KEY]["genes"])
        rows.append({"Data": name, "Genes": n_genes, "Edges": len(scjgn.get.edges(adata))})
    print_table(rows)


def outside_scores(name, view):
    """Score one file, whose true network is the same in every condition."""
    adata = read_h5ad(data_folder() / "outside" / f"{name}.h5ad")
    scjgn.tl.joint_network(adata, "condition" if view == "by_condition" else None)
    tests = scjgn.get.edges(adata, fdr=adata.uns[KEY]["max_qvalue"])
    pairs = np.sort([adata.var_names.get_indexer(tests[end]) for end in ("source", "target")], 0)
    truth = adata.varp["truth"].toarray() != 0
    probability = np.zeros(truth.shape)  # a sum over the conditions ranks as their mean does
    np.add.at(probability, tuple(pairs), tests["probability"].to_numpy())
    upper, edges = np.triu_indices(len(truth), 1), tuple(pairs[:, tests["qvalue"] <= 0.05])
    return {
        "auprc": average_precision_score(truth[upper], probability[upper]),
        "edges": len(edges[0]),
        "false": np.sum(~truth[edges]),
        "two_steps": np.sum((truth @ truth & ~truth)[edges]),
    }


def outside():
    """Other people's simulations and measurements, beside the best peer of each family."""
    peers = pd.read_csv(data_folder() / "outside" / "peers.csv")
    keys = [peers["data"].str.replace(r"_r\d+$", "", regex=True).rename("Family"), peers["view"]]
    best = peers.drop(columns=["data", "view"]).groupby(keys).mean().max(axis=1)
    ours = pd.DataFrame(map(outside_scores, peers["data"], peers["view"])).groupby(keys).mean()
    table = pd.DataFrame(
        {
            "AUPRC": ours["auprc"],
            "Over the best peer": ours["auprc"] / best,
            "Edges": ours["edges"],
            "FDP": ours["false"] / ours["edges"],
            "False edges two steps apart": ours["two_steps"] / ours["false"],
        }
    )
    table.loc[("Mean", ""), :] = table.mean()
    print_table(table.reset_index())


def edge_set(adata, fdr=0.05):
    edges = scjgn.get.edges(adata, fdr=fdr)
    return set(zip(edges["group"], edges["source"], edges["target"], strict=True))


def stability():
    """Refit each real file's genes with a tighter tolerance, and without 1% of the cells."""
    rows = []
    for name, groupby in CONDITIONS.items():
        adata = read_real(name)
        fit = partial(scjgn.tl.joint_network, groupby=groupby, copy=True)
        first = fit(adata)
        test, genes = first.uns[KEY]["edge_test"], first.uns[KEY]["genes"]
        tighter = fit(adata, tol=test["tol"] / 100)
        order = np.random.default_rng(FIRST_SEED).permutation(adata.n_obs)
        fewer = fit(adata[np.sort(order[max(adata.n_obs // 100, 1) :])], genes=genes)
        edges, surest = edge_set(first), edge_set(first, 0.01)
        kept = len(surest & edge_set(fewer)) / len(surest) if surest else np.nan
        rows.append(
            {
                "File": name,
                "Rounds": test["n_iter"],
                "Converged": test["converged"],
                "Edges": len(edges),
                "Changed by tol / 100": len(edges ^ edge_set(tighter)),
                "Surest edges kept": kept,
            }
        )
    print_table(rows)


def known_pairs(adata, rng):
    """Return two lists of one length: half of the true edges among as many wrong, and random."""
    network = adata[:, adata.var["in_network"]]
    upper = np.triu_indices(network.n_vars, 1)
    is_true = np.any([scjgn.metrics.true_pcor(network, k) != 0 for k in "ab"], axis=0)[upper]
    pairs = pd.DataFrame({"source": upper[0], "target": upper[1]})
    pairs = pairs.apply(network.var_names.take)
    half = pairs[is_true].sample(frac=0.5, random_state=rng)
    wrong = pairs[~is_true].sample(len(half), random_state=rng)
    return {
        "Half true": pd.concat([half, wrong]),
        "Random": pairs.sample(2 * len(half), random_state=rng),
    }


def prior(n_seeds=10):
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
        adata = simulate(200, rng=seed)
        for name, pairs in {
            "None": None,
            **known_pairs(adata, np.random.default_rng(seed)),
        }.items():
            score = mean_score([fitted(adata, prior=pairs)])
            n_true = score["Edges"] * (1 - score["FDP"])
            rows.append({"Prior": name, "True edges": n_true, "FDP": score["FDP"]})
    table = pd.DataFrame(rows).groupby("Prior", sort=False).mean()
    table["Over no prior"] = table["True edges"] / table.loc["None", "True edges"]
    print_table(table.reset_index())


def real():
    """Edges found in half of the Kang cells, looked up in the other half and in STRING."""
    adata = read_real("umi_kang2018_ctrl_stim")
    genes = scjgn.tl.joint_network(adata, "condition", copy=True).uns[KEY]["genes"]
    half = np.random.default_rng(FIRST_SEED).random(adata.n_obs) < 0.5
    found, other = (
        scjgn.tl.joint_network(adata[cells], "condition", genes=genes[:500], copy=True)
        for cells in (half, ~half)
    )
    edges = scjgn.get.edges(found)
    tests = scjgn.get.edges(other, fdr=other.uns[KEY]["max_qvalue"])
    again = edges.merge(tests, on=["group", "source", "target"]).query("pcor_x * pcor_y != 0")
    string = pd.read_csv(data_folder() / "networks" / "ref_human_string12_700.tsv.gz", sep="\t")
    string = string[string.isin(set(genes[:500])).all(axis=1)]
    known = set(map(frozenset, string.to_numpy()))
    row = {
        "edges": len(edges),
        "same sign in the other half": (again["pcor_x"] * again["pcor_y"] > 0).mean(),
        "in STRING": np.mean(
            [frozenset(x) in known for x in edges[["source", "target"]].to_numpy()]
        ),
        "all pairs in STRING": len(known) / (500 * 499 / 2),
    }
    print_table([row])


def plot():
    levels = [0.01, 0.02, 0.05, 0.1, 0.15, 0.2]
    panels = {
        "Like the four files": LIKE_THE_FILES,
        "UMI counts, harder designs": {
            name: UMI | design(1000) for name, design in STRESS.items() if name not in SLOW
        },
    }
    figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
    for ax, (title, designs) in zip(axes, panels.items(), strict=True):
        for name, design in designs.items():
            false = [
                [scjgn.metrics.score(adata, fdr=level)["false_share"] for level in levels]
                for adata in simulations(6, design)
            ]
            ax.plot(levels, np.mean(false, axis=0), marker="o", markersize=3, label=name)
        ax.axline((0, 0), slope=1, color="grey", linestyle=":", label="nominal")
        ax.set(title=title, xlabel="Largest q-value reported", xlim=(0, 0.21), ylim=(0, 0.35))
        ax.legend(fontsize="small", frameon=False)
    axes[0].set_ylabel("False discovery proportion")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "edge_calibration.png", dpi=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = main, stress, nulls, outside, stability, prior, real, plot
    parts = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or parts:
        parts[name]()
