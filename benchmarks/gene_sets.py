"""Error rates, power and speed of tl.compare_gene_sets, at its defaults and a nominal 5%.

Usage: python benchmarks/gene_sets.py [kang] [real] [donors] [power] [speed]

Each part takes up to about a minute; without an argument all run. All but `donors` and `power` need
SCJGN_DATA.
"""

import argparse
import time
import warnings

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import scjgn
from common import data_folder, print_table, read_real, timed
from differences import thinned

SET_SIZE, N_GENES = 20, 300
NAMES = [f"g{i}" for i in range(N_GENES)]
SETS = {f"S{i}": NAMES[i * SET_SIZE : (i + 1) * SET_SIZE] for i in range(10)}


def hallmark():
    return data_folder() / "networks" / "hallmark_human.gmt"


def compare(adata, gene_sets, fdr=0.05, **arguments):
    scjgn.tl.compare_gene_sets(adata, "condition", gene_sets, **arguments)
    return scjgn.get.set_differences(adata, fdr=fdr)


def kang():
    cells, rows = read_real("umi_kang2018_ctrl_stim"), []
    for cell_type in ("CD14+ Monocytes", "CD4 T cells"):
        adata = cells[cells.obs["cell_type_predicted"] == cell_type].copy()
        for replicate in (None, "donor"):
            table = compare(adata, hallmark(), 1, replicate=replicate).set_index("gene_set")
            alpha = table.loc["HALLMARK_INTERFERON_ALPHA_RESPONSE"]
            rows.append(
                {
                    "cells": cell_type,
                    "unit": replicate or "cells",
                    "sets that differ": (table["qvalue"] <= 0.05).sum(),
                    "interferon alpha: control": alpha["covariation1"],
                    "stimulated": alpha["covariation2"],
                    "p": alpha["pvalue"],
                    "q": alpha["qvalue"],
                }
            )
    print_table(rows)


def halved_and_thinned(cells, rng):
    adata = cells.copy()
    adata.obs["condition"] = rng.choice(["a", "b"], adata.n_obs)
    return thinned(adata, rng.uniform(0.2, 1, adata.n_vars), rng)


def shuffled_with_other_shares(cells, rng):
    """Permute each gene among 20 cells of one type and like depth; then favour types by half."""
    counts, types = cells.X.toarray(), cells.obs["cell_type"].cat.codes.to_numpy()
    for one in np.unique(types):
        own = np.flatnonzero(types == one)
        own = own[np.argsort(counts[own].sum(1))]
        for rows in np.array_split(own, max(len(own) // 20, 1)):
            counts[rows] = rng.permuted(counts[rows], axis=0)
    in_b = rng.random(len(types)) < rng.permutation(np.linspace(0.2, 0.8, types.max() + 1))[types]
    obs = pd.DataFrame({"condition": np.where(in_b, "b", "a")}, index=cells.obs_names)
    return ad.AnnData(sparse.csr_matrix(counts), obs=obs, var=cells.var)


def real():
    kang, pbmc = read_real("umi_kang2018_ctrl_celltypes"), read_real("umi_pbmc3k")
    monocytes = kang[kang.obs["cell_type"] == "CD14+ Monocytes"]
    cases = {
        "Kang monocytes: halves, one thinned": (monocytes, halved_and_thinned),
        "Kang, four types: halves, one thinned": (kang, halved_and_thinned),
        "PBMC 3k: halves, one thinned": (pbmc, halved_and_thinned),
        "Kang, shuffled, other shares of types": (kang, shuffled_with_other_shares),
        "PBMC 3k, shuffled, other shares of types": (pbmc, shuffled_with_other_shares),
    }
    rows = []
    for name, (cells, change) in cases.items():
        runs = [change(cells, np.random.default_rng(seed)) for seed in range(100, 103)]
        counts = {
            label: sum(len(compare(adata, sets)) for adata in runs)
            for label, sets in (("Hallmark sets", hallmark()), ("modules", None))
        }
        rows.append({"three runs of": name, **counts})
    print_table(rows)


def programs(obs, strength, rng, fold=1.0):
    """UMI counts in which each of the first sets has a driver, with a variance per cell and set."""
    n_cells, n_driven = len(obs), strength.shape[1] * SET_SIZE
    logs = rng.normal(0, 0.5, (n_cells, N_GENES))
    drivers = np.sqrt(strength) * rng.normal(size=strength.shape) - strength / 2
    logs[:, :n_driven] += np.repeat(drivers, SET_SIZE, axis=1)
    means = rng.lognormal(0, 0.4, (n_cells, 1)) * rng.lognormal(0, 1, N_GENES) * fold
    counts = sparse.csr_matrix(rng.poisson(means * np.exp(logs)), dtype=np.float32)
    return ad.AnnData(counts, obs=obs.rename(index=str), var=pd.DataFrame(index=NAMES))


def donors():
    """Each sample has its own gene means, and its own strength of each of five programmes."""
    designs = {
        "8 paired donors of 200 cells": (np.tile(np.arange(8), 2), [200] * 16),
        "3 + 3 donors of 500": (np.arange(6), [500] * 6),
        "5 + 5 donors of 20 to 1,000": (np.arange(10), [20, 50, 150, 400, 1000] * 2),
        "3 paired and 2 + 2 of 300": (np.array([0, 1, 2, 3, 4, 0, 1, 2, 5, 6]), [300] * 10),
    }
    rows = []
    for name, (donor, sizes) in designs.items():
        sample, reported = np.repeat(np.arange(len(donor)), sizes), []
        obs = pd.DataFrame({"condition": sample >= len(donor) / 2, "donor": donor[sample]})
        for seed in range(100, 130):
            rng = np.random.default_rng(seed)
            own = rng.lognormal(0, 0.35, (len(donor), 5)) * rng.lognormal(0, 0.35, (10, 5))[donor]
            fold = rng.lognormal(0, 0.2, (len(donor), N_GENES))
            adata = programs(obs, 0.1 * own[sample], rng, fold[sample])
            units = ({"replicate": "donor"}, {"covariates": "donor"})
            reported.append([len(compare(adata, SETS, cell_states=None, **x)) > 0 for x in units])
        with_donors, with_cells = np.sum(reported, axis=0)
        rows.append(
            {
                "design": name,
                "runs": len(reported),
                "runs with a set": with_donors,
                "with cells as the unit": with_cells,
            }
        )
    print_table(rows)


def power():
    """One programme's covariance falls from 0.2 to 0.1. Any of its pairs counts as finding it."""
    rows = []
    for n_cells in (200, 300, 400, 1000, 2000, 4000):
        obs, found = pd.DataFrame({"condition": np.arange(2 * n_cells) >= n_cells}), []
        for seed in range(100, 120 if n_cells < 1000 else 110):
            strength = np.where(obs[["condition"]], 0.1, 0.2)
            adata, run = programs(obs, strength, np.random.default_rng(seed)), {}
            run["sets"] = "S0" in set(compare(adata, SETS, cell_states=None)["gene_set"])
            for fit in (scjgn.tl.shrinkage_network, scjgn.tl.coexpression):
                fit(adata, "condition", genes=NAMES[:200], cell_states=None, key_added="network")
                scjgn.tl.compare_networks(adata)
                inside = (
                    scjgn.get.differences(adata)[["source", "target"]].isin(SETS["S0"]).all(axis=1)
                )
                kind = "correlations" if fit is scjgn.tl.coexpression else "links"
                run |= {
                    f"any of its {kind}": inside.any(),
                    f"share of its {kind}": inside.sum() / 190,
                }
            found.append(run)
        rows.append({"cells per condition": n_cells, **pd.DataFrame(found).mean()})
    print_table(rows)


def speed():
    """10,000 cells drawn around the profiles of PBMC 3k's four commonest kinds of cell."""
    cells, rng = read_real("umi_pbmc3k"), np.random.default_rng(0)
    types, blocks = cells.obs["cell_type"].value_counts().index[:4], []
    for one in types:
        profile = np.ravel(cells[cells.obs["cell_type"] == one].X.mean(0))
        means = (
            rng.lognormal(0, 0.4, (2500, 1)) * profile * rng.gamma(4, 0.25, (2500, len(profile)))
        )
        blocks.append(sparse.csr_matrix(rng.poisson(means), dtype=np.float32))
    counts = sparse.vstack(blocks)
    obs = {"type": np.repeat(list(types), 2500), "condition": rng.choice(["a", "b"], 10000)}
    obs |= {
        "donor": rng.choice(list("stuvwxyz"), 10000),
        "guide": rng.integers(-50, 200, 10000).clip(0),
    }
    adata = ad.AnnData(counts, obs=pd.DataFrame(obs).rename(index=str), var=cells.var)
    cases = {
        "in four cell types": ("condition", {"split_by": "type"}),
        "in four cell types, 8 donors": ("condition", {"split_by": "type", "replicate": "donor"}),
        "199 conditions against one": ("guide", {"reference": 0}),
    }
    rows = []
    for name, (groupby, arguments) in cases.items():
        start = time.process_time()
        _, seconds = timed(
            lambda by=groupby, x=arguments: scjgn.tl.compare_gene_sets(adata, by, hallmark(), **x),
            2,
        )
        cpu = (time.process_time() - start) / 2
        rows.append({f"Hallmark, 10,000 x {adata.n_vars:,}": name, "seconds": seconds, "CPU": cpu})
    print_table(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kang, real, donors, power, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    warnings.simplefilter("ignore", UserWarning)
    sc.settings.verbosity = 0
    for name in parser.parse_args().parts:
        print(f"## {name}\n")
        parts[name]()
