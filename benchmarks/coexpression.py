"""Co-expression, its modules and one gene's partners: python benchmarks/coexpression.py [PART ...]

The parts are accuracy, nulls, modules, partners and speed; by default all. The last needs Linux,
and the three before it SCJGN_DATA.
"""

import sys
import warnings
from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

import scjgn
from common import (
    added_memory_gb,
    data_folder,
    print_table,
    read_real,
    read_simulated,
    timed,
)
from scjgn import get, tl

MARKERS = {
    "interferon": ["ISG15", "IFIT1", "IFIT3", "MX1", "OAS1", "RSAD2", "IFI6"],
    "heat shock": ["HSPA1A", "HSPA8", "HSPB1", "HSP90AA1", "HSP90AB1", "HSPE1"],
    "MHC class II": ["CD74", "HLA-DRA", "HLA-DRB1", "HLA-DPA1", "HLA-DPB1", "HLA-DQA1"],
}
FACTORS = {
    ("fulllength_ipsc_cardiomyocyte", "day", "human"): (
        "MYC MYCN POU5F1 SOX2 GATA4 GATA6 HAND1 HAND2 MEF2C NKX2-5 TBX5 HIF1A JUN FOS ATF4 FOXM1"
    ),
    ("fulllength_kolodziejczyk2015_mesc", "condition", "mouse"): (
        "Myc Mycn Nanog Pou5f1 Sox2 Esrrb Klf2 Klf4 Zfp42 Tbx3 Tfcp2l1 Utf1 Id1 Id3 Atf4 Trp53"
    ),
}


def cs_core(counts, depth):
    """CS-CORE's iteratively reweighted least squares (Su et al. 2023)."""
    depth = depth / depth.mean()
    weight = np.ones_like(counts)
    for _ in range(10):
        mean = depth @ (counts / weight) / (depth**2 @ (1 / weight))
        expected = np.outer(depth, mean)
        excess = (counts - expected) ** 2 - expected
        variance = depth**2 @ (excess / weight**2) / (depth**4 @ weight**-2)
        size = np.median((mean**2 / variance)[variance > 0])
        weight = expected + expected**2 / size
    errors, squares = depth[:, None] * (counts - expected) / weight, depth[:, None] ** 2 / weight
    sd = np.sqrt(np.where(variance > 0, variance, np.inf))
    return (errors.T @ errors / (squares.T @ squares) / np.outer(sd, sd)).clip(-1, 1)


def from_network(n_cells, seed, **options):
    adata = scjgn.datasets.simulate(
        n_cells, n_conditions=1, counts="umi", depth_sd=0.5, n_background=400, rng=seed, **options
    )
    return adata, np.linalg.inv(adata.varp["true_precision_a"].toarray())[:100, :100]


def from_programmes(n_cells, seed, n_genes=200, n_background=600, n_programmes=6):
    """Programmes of 20 genes, with mean counts from 0.1 to 10 and log sds from 0.5 to 1."""
    rng, n_all = np.random.default_rng(seed), n_genes + n_background
    loadings = np.zeros((n_all, n_programmes))
    members = np.arange(20 * n_programmes)
    loadings[members, members // 20] = rng.uniform(0.4, 0.9, len(members))
    means, sd = 10 ** rng.uniform(-1, 1, n_all), rng.uniform(0.5, 1, n_all)
    blocks = []
    for depth in np.array_split(rng.lognormal(0, 0.5, n_cells), -(-n_cells // 1000)):
        own = rng.normal(size=(len(depth), n_all)) * np.sqrt(1 - (loadings**2).sum(1))
        levels = rng.normal(size=(len(depth), n_programmes)) @ loadings.T + own
        counts = rng.poisson(np.outer(depth, means) * np.exp(sd * levels - sd**2 / 2))
        blocks.append(sparse.csr_matrix(counts, dtype=np.float32))
    truth = loadings[:n_genes] @ loadings[:n_genes].T
    return ad.AnnData(sparse.vstack(blocks)), truth


def accuracy_of(adata, truth):
    genes = adata.var_names[: len(truth)]
    tl.coexpression(adata, genes=genes)
    ours, counts = get.matrix(adata).to_numpy(), adata.X.toarray().astype(float)
    peer = cs_core(counts[:, : len(truth)], counts.sum(1))
    pairs = ~np.eye(len(truth), dtype=bool)
    third = np.argsort(np.argsort(counts[:, : len(truth)].mean(0))) * 3 // len(truth)
    row = {}
    for name, level in ("low", 0), ("high", 2):
        own = pairs & np.outer(third == level, third == level)
        for method, estimate in ("", ours), (", CS-CORE", peer):
            row[f"slope, {name}{method}"] = estimate[own] @ truth[own] / (truth[own] @ truth[own])
    errors = [np.sqrt(np.mean((x - truth)[pairs] ** 2)) for x in (ours, peer)]
    tests = get.edges(adata, fdr=1)
    true = truth[genes.get_indexer(tests["source"]), genes.get_indexer(tests["target"])]
    found = (tests["qvalue"] <= 0.05).to_numpy()
    return row | {
        "RMSE": errors[0],
        "RMSE / CS-CORE's": errors[0] / errors[1],
        "FDP": np.mean(np.abs(true[found]) < 1e-9),
        "coverage": np.mean((np.abs(tests["corr"] - true) <= 1.96 * tests["se"])[found]),
    }


def accuracy():
    designs = {
        "network, 1,000 cells": lambda seed: from_network(1000, seed),
        "network, 5,000 cells": lambda seed: from_network(5000, seed),
        "network, 5,000 shallow cells": lambda seed: from_network(5000, seed, depth=0.25),
        "programmes, 2,000 cells": lambda seed: from_programmes(2000, seed),
    }
    rows = []
    for name, design in designs.items():
        runs = [accuracy_of(*design(seed)) for seed in range(11, 14)]
        rows.append({"design": name} | {x: np.mean([run[x] for run in runs]) for x in runs[0]})
    print_table(rows)


def shuffled(adata, strata, rng):
    """Permute each gene among 20 cells of one stratum and like depth."""
    counts = adata.X.toarray()
    for cells in adata.obs.groupby(strata, observed=True).indices.values():
        by_depth = cells[np.argsort(counts[cells].sum(1))]
        for rows in np.array_split(by_depth, max(len(cells) // 20, 1)):
            counts[rows] = rng.permuted(counts[rows], axis=0)
    return ad.AnnData(sparse.csr_matrix(counts), obs=adata.obs, var=adata.var)


def nulls():
    rng = np.random.default_rng(0)
    stim = read_real("umi_kang2018_ctrl_stim")
    types = shuffled(read_real("umi_kang2018_ctrl_celltypes"), "cell_type", rng)
    cases = {
        "umi_null": (read_simulated("umi_null"), "condition"),
        "depth_null": (read_simulated("depth_null"), "condition"),
        "ERCC droplets": (read_real("control_zheng2017_ercc"), None),
        "Kang ctrl/stim, shuffled": (
            shuffled(stim, ["condition", "cell_type_predicted"], rng),
            "condition",
        ),
        "Kang cell types, shuffled": (types, "cell_type"),
        "Kang cell types as one group, shuffled": (types, None),
        "PBMC 3k as one group, shuffled": (
            shuffled(read_real("umi_pbmc3k"), "cell_type", rng),
            None,
        ),
    }
    rows = []
    for name, (adata, groupby) in cases.items():
        row = {"data": name}
        for genes, options in ("default genes", {}), ("exclude=None", {"exclude": None}):
            if genes == "exclude=None" or "ERCC" not in name:  # the default leaves spike-ins out
                row[genes] = len(get.edges(tl.coexpression(adata, groupby, copy=True, **options)))
        rows.append(row)
    print_table(rows)


def wgcna_style(adata, genes):
    """Average linkage on the topological overlap of |r|^6, cut at 99% of the tree's height."""
    values = np.log1p(adata[:, genes].X.toarray() / np.asarray(adata.X.sum(1)) * 1e4)
    adjacency = np.abs(np.nan_to_num(np.corrcoef(values.T))) ** 6
    np.fill_diagonal(adjacency, 0)
    degree = adjacency.sum(1)
    overlap = (adjacency @ adjacency + adjacency) / (
        np.minimum.outer(degree, degree) + 1 - adjacency
    )
    tree = hierarchy.linkage(squareform(1 - overlap, checks=False), "average")
    low, high = np.quantile(tree[:, 2], [0.05, 1])
    labels = hierarchy.fcluster(tree, low + 0.99 * (high - low), "distance")
    return np.where(np.bincount(labels)[labels] >= 3, labels, -1)


def our_modules(adata, genes):
    adata = tl.modules(tl.coexpression(adata, genes=genes, copy=True), copy=True)
    return adata.var.loc[genes, "modules"].cat.codes.to_numpy()


def agreement(first, second):
    both = (first >= 0) & (second >= 0)
    together = [np.triu((x[:, None] == x) & (x >= 0), 1) for x in (first, second)]
    return {
        "genes in a module": np.mean([first >= 0, second >= 0]) * len(first),
        "ARI, all genes": adjusted_rand_score(first, second),
        "ARI, in a module in both": adjusted_rand_score(first[both], second[both]),
        "pairs, Dice": 2 * np.sum(together[0] & together[1]) / np.sum(together),
    }


def modules():
    kang, rows = read_real("umi_kang2018_ctrl_celltypes"), []
    for cell_type in "CD14+ Monocytes", "CD4 T cells":
        cells = kang[kang.obs["cell_type"] == cell_type].copy()
        genes = get.matrix(tl.coexpression(cells, copy=True)).index
        donors = cells.obs["donor"]
        halves = [donors.isin(x) for x in list(combinations(sorted(donors.unique()), 2))[:4]]
        for name, method in ("scjgn", our_modules), ("WGCNA-style", wgcna_style):
            runs = [agreement(method(cells[x], genes), method(cells[~x], genes)) for x in halves]
            means = {x: np.mean([run[x] for run in runs]) for x in runs[0]}
            rows.append({"cells": cell_type, "modules": name} | means)
    print_table(rows)

    adata = tl.coexpression(read_real("umi_kang2018_ctrl_stim"), "condition", copy=True)
    tl.modules(adata)
    rows = []
    for name, markers in MARKERS.items():
        counts = adata.var.loc[markers, "modules"].value_counts()
        hubs = get.hubs(adata, module=counts.index[0])["gene"]
        found = {"markers in one module": f"{counts.iloc[0]} of {len(markers)}", "genes": len(hubs)}
        rows.append({"programme": name, **found, "hubs": ", ".join(hubs[:5])})
    print_table(rows)


def detection(adata, groupby, genes):
    """Return the largest share of a condition's cells in which each gene is detected."""
    detected = adata[:, adata.var_names.intersection(genes)].to_df() > 0
    return detected.groupby(adata.obs[groupby], observed=True).mean().max()


def partners():
    networks, shares = data_folder() / "networks", []
    for (name, groupby, species), known in FACTORS.items():
        adata = read_real(name)
        listed = pd.read_csv(networks / f"ref_{species}_trrust.tsv.gz", sep="\t")["tf"].unique()
        listed = detection(adata, groupby, listed).loc[lambda x: x > 0.9].index.tolist()
        known = detection(adata, groupby, known.split()).loc[lambda x: x > 0.5].index.tolist()
        for by, states in (None, None), (groupby, None), (groupby, "auto"):
            tl.coexpression(adata, by, add_genes=known + listed, cell_states=states)
            row = {"data": name, "groupby": str(by), "cell_states": str(states)}
            for label, genes in ("TRRUST's factors", listed), ("known factors", known):
                n_found = sum(len(get.neighbors(adata, gene)) > 0 for gene in genes)
                row[f"{label} with partners"] = f"{n_found} of {len(genes)}"
            shares.append(row)
        sets = tl.enrich_neighbors(adata, known, networks / "hallmark_human.gmt")
        rows = []
        for gene, own in sets.sort_values("pvalue").groupby("gene"):
            found = get.neighbors(adata, gene).sort_values("pvalue")["gene"].unique()
            best = own["gene_set"].iloc[0] if own["qvalue"].min() <= 0.05 else ""
            surest = ", ".join(found[:4])
            rows.append({"factor": gene, "partners": len(found), "surest": surest, "set": best})
        print_table(rows)
    print_table(shares)


def speed():
    tl.coexpression(scjgn.datasets.simulate(counts="umi"))  # compiles
    adata = from_programmes(20_000, 0, n_genes=2000, n_background=0, n_programmes=20)[0]
    # As sparse as the variable genes of droplets are.
    adata.X.data = np.random.default_rng(0).binomial(adata.X.data.astype(int), 0.15).astype("f4")
    adata.X.eliminate_zeros()
    dense = adata.X.toarray()
    _, gram = timed(lambda dense=dense: dense.T @ dense, repeats=2)
    del dense
    rows = []
    for states in "auto", None:
        (_, seconds), memory = added_memory_gb(
            lambda states=states: timed(lambda: tl.coexpression(adata.copy(), cell_states=states))
        )
        costs = {"seconds": seconds, "Gram products": seconds / gram, "added GB": memory}
        rows.append({"cell_states": str(states)} | costs)
    print_table(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (accuracy, nulls, modules, partners, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
