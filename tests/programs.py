"""Counts in which sets of genes share a driver of known strength."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

SET_SIZE = 15


def gene_sets(n_sets=6):
    return {f"S{i}": [f"g{i * SET_SIZE + j}" for j in range(SET_SIZE)] for i in range(n_sets)}


def programs(obs, strength=0.16, *, n_genes=200, fold=1.0, signs=1.0, rng=0):
    """Give S0 a covariance of log levels of ``strength`` (per cell), and S1 one of 0.1.

    ``fold`` multiplies the means, and ``signs`` the loadings of S0; both broadcast over cells.
    """
    obs, rng = pd.DataFrame(obs).rename(index=str), np.random.default_rng(rng)
    n_cells, means = len(obs), np.geomspace(0.4, 6, SET_SIZE)[np.arange(n_genes) % SET_SIZE]
    logs = rng.normal(-0.08, 0.4, (n_cells, n_genes))
    for i, (variance, sign) in enumerate([(np.reshape(strength, (-1, 1)), signs), (0.1, 1)]):
        driver = np.sqrt(variance) * rng.normal(size=(n_cells, 1))
        logs[:, i * SET_SIZE : (i + 1) * SET_SIZE] += sign * driver - variance / 2
    counts = rng.poisson(rng.lognormal(0, 0.3, (n_cells, 1)) * means * fold * np.exp(logs))
    var = pd.DataFrame(index=[f"g{i}" for i in range(n_genes)])
    return ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs=obs, var=var)


def two(n_cells, n_donors=1):
    """Return the labels of two conditions with the same donors, and a mask of the second."""
    second = np.arange(2 * n_cells) >= n_cells
    donor = [f"d{i % n_donors}" for i in range(n_cells)] * 2
    return {"condition": np.where(second, "b", "a"), "donor": donor}, second
