"""Objects that hold a network with known edges, for testing what reads networks."""

from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData

from scjgn._anndata import read_expression, write_network
from scjgn._counts.residuals import adjust
from scjgn._counts.scores import make_scores
from scjgn._inference.edge_table import EdgeTests, Network


def plant(edges, names, groups=("a", "b"), key="joint_network"):
    """Return an object whose edges are these rows of (group, source, target, pcor[, qvalue])."""
    labels = pd.Categorical(np.repeat(np.array(groups, dtype=object), 12), list(groups))
    adata = AnnData(
        np.random.default_rng(0).normal(size=(len(labels), len(names))),
        obs=pd.DataFrame({"condition": labels}, index=map(str, range(len(labels)))),
        var=pd.DataFrame(index=list(names)),
    )
    return replant(adata, edges, key)


def replant(adata, edges, key="joint_network"):
    rows = np.array([(*row, 0.001)[:5] for row in edges], dtype=float).reshape(-1, 5)
    group, source, target = rows[:, :3].astype(np.int32).T
    table = pd.DataFrame({"group": group, "source": source, "target": target, "pcor": rows[:, 3]})
    table = table.assign(pvalue=rows[:, 4] / 10, qvalue=rows[:, 4], probability=1 - rows[:, 4])
    everything = np.ones(adata.n_vars, dtype=bool)
    reading = read_expression(
        adata, "condition", mask_var=everything, size_factors=None, transform="none"
    )
    precision = np.tile(np.eye(adata.n_vars), (len(reading.groups), 1, 1))
    precision[group, source, target] = precision[group, target, source] = -rows[:, 3] / 2
    residuals = adjust(make_scores(reading.expression, "none"))
    networks = [Network.of_precision(precision, EdgeTests(table, 1.0), {})]
    write_network(
        adata, key, reading, residuals, networks, method="joint_network", params={}, copy=False
    )
    return adata


def plant_differences(adata, pairs, genes=()):
    """Add rows of (group1, group2, source, target, pcor1, pcor2), and of rewiring tests.

    The latter are (group1, group2, gene, rewiring, qvalue).
    """

    def table(rows, whole, real):
        frame = pd.DataFrame(list(rows), columns=whole + real)
        return frame.astype(dict.fromkeys(whole, np.int32) | dict.fromkeys(real, float))

    sides = ["group1", "group2"]
    edges = table(pairs, [*sides, "source", "target"], ["pcor1", "pcor2"])
    tests = table(genes, [*sides, "gene"], ["rewiring", "qvalue"])
    pairs_of_groups = combinations(range(adata.obs["condition"].nunique()), 2)
    adata.uns["joint_network"]["differences"] = {
        "comparisons": table(pairs_of_groups, sides, []).assign(n_genes=adata.n_vars),
        "edges": edges.assign(pvalue=1e-4, qvalue=1e-3),
        "genes": tests.assign(pvalue=tests["qvalue"] / 10),
        "max_qvalue": 1.0,
    }
    return adata


def random_edges(n_genes, n_groups, n_pairs, seed=0):
    """Return a connected graph of loose clusters, of which each group has most edges."""
    rng = np.random.default_rng(seed)
    target = np.r_[1:n_genes, rng.integers(1, n_genes, n_pairs - n_genes + 1)]
    source = np.maximum(target - rng.geometric(np.where(target % 25, 0.2, 0.01)), 0)
    pairs = np.unique(np.column_stack([source, target]), axis=0)
    pcor = rng.uniform(0.05, 0.4, len(pairs)) * rng.choice([1, 1, 1, -1], len(pairs))
    return [
        (k, *pair, value * rng.uniform(0.8, 1.2))
        for k in range(n_groups)
        for pair, value in zip(pairs, pcor, strict=True)
        if k == 0 or rng.random() < 0.7
    ]
