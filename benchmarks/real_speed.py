"""The default call on real and lifelike cells: `python benchmarks/real_speed.py [PART ...]`.

Lifelike cells are drawn from 20 factors fitted to each real cell type, so that they are as dense
with weak structure as real ones. About five minutes; the 1,000,000 cells are in atlas.py.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import cache

import anndata as ad
import numpy as np
import pandas as pd
from scipy import linalg, sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

import scjgn
from atlas_data import FOLDER
from common import added_memory_gb, print_table, read_real, timed

N_FACTORS = 20


def most_counted(adata, n_genes):
    totals = np.asarray(adata.X.sum(0)).ravel()
    return list(adata.var_names[np.sort(np.argsort(-totals)[:n_genes])])


@cache
def cell_types():
    adata = read_real("umi_kang2018_ctrl_celltypes")
    return adata[:, most_counted(adata, 1000)].copy()


def lifelike_blocks(counts, n_cells, rng):
    depth = counts.sum(1) / counts.sum(1).mean()
    mean = counts.mean(0) + 1e-3
    expected = np.outer(depth, mean)
    residuals = np.clip((counts - expected) / np.sqrt(expected + expected**2 / 4), -5, 5)
    _, values, axes = randomized_svd(residuals, N_FACTORS, random_state=0)
    noise_edge = (1 + np.sqrt(counts.shape[1] / len(counts))) ** 2 / 2
    sd = np.sqrt((values**2 / len(counts) - noise_edge).clip(0.1))
    loadings = (sd[:, None] * axes * np.sqrt(1 / mean + 1 / 4)).clip(-0.6, 0.6)
    offset = np.log(mean) - (loadings**2).sum(0) / 2
    for start in range(0, n_cells, 5000):
        size = min(5000, n_cells - start)
        levels = np.exp(rng.normal(size=(size, N_FACTORS)) @ loadings + offset)
        yield sparse.csr_matrix(rng.poisson(rng.choice(depth, (size, 1)) * levels), dtype="float32")


def lifelike(n_cells):
    real, rng = cell_types(), np.random.default_rng(0)
    types = real.obs["cell_type"].cat.categories
    own = (real.X[(real.obs["cell_type"] == name).to_numpy()].toarray() for name in types)
    blocks = [x for counts in own for x in lifelike_blocks(counts, n_cells // len(types), rng)]
    labels, order = np.repeat(types, n_cells // len(types)), rng.permutation(n_cells)
    return with_labels(sparse.vstack(blocks)[order], labels[order])


def redrawn(n_cells):
    real, rng = cell_types(), np.random.default_rng(0)
    rows = rng.integers(real.n_obs, size=n_cells)
    counts = real.X[rows].astype("float32")
    counts.data = rng.poisson(counts.data).astype("float32")
    counts.eliminate_zeros()
    return with_labels(counts, real.obs["cell_type"].to_numpy()[rows])


def with_labels(counts, labels):
    obs = pd.DataFrame({"cell_type": pd.Categorical(labels)}, np.arange(len(labels)).astype(str))
    return ad.AnnData(counts, obs, cell_types().var)


def on_disk(make, n_cells):
    path = FOLDER / f"{make.__name__}_{n_cells}.h5ad"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        make(n_cells).write_h5ad(path)
    return ad.read_h5ad(path, backed="r")


def bare_seconds(sizes, n_genes):
    """One float32 Gram product and one inverse per condition."""
    rng = np.random.default_rng(0)
    groups = [rng.standard_normal((size, n_genes), np.float32) for size in sizes]
    ridge = np.eye(n_genes, dtype=np.float32)
    return timed(lambda: [linalg.inv(x.T @ x + ridge) for x in groups], 3)[1]


def fit_seconds(adata, groupby, repeats=3, **options):
    return timed(lambda: scjgn.tl.joint_network(adata, groupby, **options), repeats)[1]


def against_bare():
    kang = read_real("umi_kang2018_ctrl_stim")
    jobs = {
        "Kang, 2,000 genes": (kang, "condition", {"genes": most_counted(kang, 2000)}),
        "20,000 lifelike cells x 1,000 genes x 4": (
            lifelike(20_000),
            "cell_type",
            {"exclude": None},
        ),
    }
    rows = []
    for name, (adata, groupby, options) in jobs.items():
        seconds = fit_seconds(adata, groupby, **options)
        record = adata.uns["joint_network"]
        bare = bare_seconds(record["n_cells"], len(record["genes"]))
        rows.append({"Job": name, "Seconds": seconds, "Bare": bare, "Ratio": seconds / bare})
    print_table(rows)


def from_disk():
    rows = []
    for make in lifelike, redrawn:
        adata = on_disk(make, 200_000)
        seconds, memory = added_memory_gb(lambda: fit_seconds(adata, "cell_type", 1, exclude=None))  # noqa: B023
        with threadpool_limits(1):
            alone = fit_seconds(adata, "cell_type", 1, exclude=None)
        row = {"200,000 cells": make.__name__, "Seconds": seconds, "Added GB": memory}
        rows.append(row | {"Second core": alone / seconds, "Edges": len(scjgn.get.edges(adata))})
    print_table(rows)


def conditions():
    seconds = {
        n: fit_seconds(scjgn.datasets.simulate(200, 200, n_conditions=n), "condition", 2)
        for n in (10, 100)
    }
    print_table(
        [{"10, s": seconds[10], "100, s": seconds[100], "Ratio": seconds[100] / seconds[10]}]
    )


def first_call():
    script = (
        "import time, scjgn; adata = scjgn.datasets.pbmc(); start = time.perf_counter(); "
        "scjgn.tl.joint_network(adata, 'cell_type'); print(time.perf_counter() - start)"
    )
    with tempfile.TemporaryDirectory() as empty:
        run = [sys.executable, "-W", "ignore", "-c", script]
        environment = os.environ | {"NUMBA_CACHE_DIR": empty}
        first, second = (float(subprocess.check_output(run, env=environment)) for _ in range(2))
    print_table([{"First call, s": first, "In the next process, s": second}])


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    scjgn.tl.joint_network(scjgn.datasets.pbmc(), "cell_type")  # compiles
    parts = {part.__name__: part for part in (against_bare, from_disk, conditions, first_call)}
    for name in sys.argv[1:] or parts:
        parts[name]()
