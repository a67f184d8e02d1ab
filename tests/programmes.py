"""Poisson log-normal counts whose genes follow known programmes."""

import numpy as np
from anndata import AnnData
from scipy import sparse


def loadings_of(sizes, n_genes, strength=0.7):
    """Return genes by programmes; the programmes take the first genes in turn."""
    loadings = np.zeros((n_genes, len(sizes)))
    loadings[np.arange(sum(sizes)), np.repeat(np.arange(len(sizes)), sizes)] = strength
    return loadings


def simulate(n_cells, loadings, means=2.0, log_sd=0.8, seed=0):
    """Return counts of two alike conditions, with the truth in ``layers``, ``obs`` and ``obsm``."""
    rng, (n_genes, n_programmes) = np.random.default_rng(seed), loadings.shape
    drivers, depth = rng.normal(size=(n_cells, n_programmes)), rng.lognormal(0, 0.5, n_cells)
    own = rng.normal(size=(n_cells, n_genes)) * np.sqrt(1 - (loadings**2).sum(1))
    levels = drivers @ loadings.T + own
    counts = rng.poisson(depth[:, None] * means * np.exp(log_sd * levels - log_sd**2 / 2))
    adata = AnnData(sparse.csr_matrix(counts, dtype=np.float32), layers={"level": levels})
    adata.var_names = [f"G{i:03}" for i in range(n_genes)]
    adata.obs["depth"], adata.obsm["drivers"] = depth, drivers
    adata.obs["condition"] = np.where(np.arange(n_cells) % 2, "b", "a")
    return adata
