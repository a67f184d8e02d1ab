"""Counts with five known links, for testing what preprocessing does to a network."""

import anndata as ad
import numpy as np
import pandas as pd

from scjgn import get, tl

PLANTED = {frozenset((f"G{i}", f"G{i + 1}")) for i in range(0, 10, 2)}


def counts(n_cells=1500, n_genes=300, *, log_means=(-2, 1.5), link=0.7, seed=0):
    """Two like conditions in three batches of unlike depth; all other genes are independent."""
    rng = np.random.default_rng(seed)
    mean = np.exp(rng.uniform(*log_means, n_genes))
    mean[:10] = np.exp(log_means[1])
    level = rng.normal(size=(n_cells, n_genes))
    level[:, 1:10:2] = link * level[:, :10:2] + np.sqrt(1 - link**2) * level[:, 1:10:2]
    batch = np.sort(rng.integers(0, 3, n_cells))
    depth = rng.lognormal(0, 0.4, n_cells) * np.array([1.3, 1, 0.7])[batch]
    obs = {"condition": np.resize(["a", "b"], n_cells), "batch": np.array(list("xyz"))[batch]}
    return ad.AnnData(
        rng.poisson(depth[:, None] * mean * np.exp(0.6 * level - 0.18)).astype(np.float32),
        obs=pd.DataFrame(obs, [f"cell{i}" for i in range(n_cells)], dtype="category"),
        var=pd.DataFrame(index=[f"G{i}" for i in range(n_genes)]),
    )


def found(adata, n_genes=50, **arguments):
    """Return the numbers of planted pairs, of other pairs, and of differences that are reported."""
    tl.joint_network(adata, "condition", genes=adata.var_names[:n_genes], **arguments)
    tl.compare_networks(adata)
    pairs = set(map(frozenset, get.edges(adata)[["source", "target"]].to_numpy()))
    return len(pairs & PLANTED), len(pairs - PLANTED), len(get.differences(adata))


def assert_planted(adata, **arguments):
    true, false, differences = found(adata, **arguments)
    assert true >= 4
    assert false <= 3
    assert differences <= 1
