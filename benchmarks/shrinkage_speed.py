"""Time and memory of the shrinkage and lasso networks, beside GeneNet and huge.

    python benchmarks/shrinkage_speed.py [genome] [zigenenet] [genenet] [huge] [--rscript PATH]

The peers need an R with GeneNet and huge, named by --rscript or $RSCRIPT_GENENET. They take
most of the 4 minutes or so that all parts need.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import anndata as ad
import numpy as np

import scjgn
from common import peak_memory_gb, print_table, timed

ZIGENENET = {"transform": "zi_zscore", "size_factors": "pooled", "cell_states": None}
AS_GIVEN = {"transform": "none", "size_factors": None, "cell_states": None}
TESTS = ("refit", "fdrtool", "shrunk_v1", "shrunk_v2")


def simulated(n_cells, n_genes, **options):
    adata = scjgn.datasets.simulate(
        n_cells, n_genes, n_conditions=1, scenario="identical", **options
    )
    adata.var["highly_variable"] = True
    return adata


def fit(function, adata, repeats=3, **options):
    """Return the seconds up to the table of edges, and its length."""

    def run():
        function(adata, mask_var="highly_variable", **options)
        return len(scjgn.get.edges(adata, function.__name__))

    n_edges, seconds = timed(run, repeats)
    return {"seconds": seconds, "edges": n_edges}


def gaussian_scores(n_cells, n_genes):
    """Return the matrix that both sides start from."""
    adata = simulated(n_cells, n_genes, zero_inflation=False)
    scjgn.pp.gaussianize(adata, transform="nonparanormal", size_factors=None)
    return ad.AnnData(np.asarray(adata.layers["gaussian"], dtype=float), var=adata.var)


def run_peer(rscript, job, adata):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "matrix"
        adata.X.T.tofile(path)
        script = Path(__file__).with_name("shrinkage_peers.R")
        command = [rscript, script, job, path, *map(str, adata.shape)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, n_edges = output.split()[-2:]
    return {"R seconds": float(seconds), "R edges": int(float(n_edges))}


def with_ratio(row):
    return row | {"times faster": row["R seconds"] / row["seconds"]}


def genome(_):
    """Runs first, as the peak is the whole process's: it includes simulating and the counts."""
    adata = simulated(2500, 10_000, depth_sd=0.5, counts="umi")
    for name, options in {"defaults": {}, "ZIGeneNet": ZIGENENET | {"test": "fdrtool"}}.items():
        result = fit(scjgn.tl.shrinkage_network, adata, repeats=1, **options)
        yield {"2,500 x 10,000": name, **result, "peak GB so far": peak_memory_gb()}


def zigenenet(_):
    adata = simulated(1000, 1000, depth_sd=0.5)
    for test in TESTS:
        result = fit(scjgn.tl.shrinkage_network, adata, test=test, **ZIGENENET)
        yield {"ZIGeneNet, 1,000 x 1,000": test, **result}


def genenet(rscript):
    for n_cells in (200, 1000):
        adata = gaussian_scores(n_cells, 2000)
        peer = run_peer(rscript, "genenet", adata)
        for test in ("fdrtool", "refit"):
            ours = fit(scjgn.tl.shrinkage_network, adata, test=test, **AS_GIVEN)
            yield with_ratio({"cells x 2,000 genes": n_cells, "test": test, **ours, **peer})


def huge(rscript):
    adata = gaussian_scores(500, 500)
    for method in ("mb", "glasso"):
        ours = fit(scjgn.tl.lasso_network, adata, method=method, criterion="stars", **AS_GIVEN)
        support = scjgn.get.matrix(adata).to_numpy() != 0
        ours["edges"] = np.count_nonzero(np.triu(support, 1))  # what huge counts
        yield with_ratio({"StARS, 500 x 500": method, **ours, **run_peer(rscript, method, adata)})


PARTS = {part.__name__: part for part in (genome, zigenenet, genenet, huge)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--rscript", default=os.environ.get("RSCRIPT_GENENET", "Rscript"))
    arguments = parser.parse_args()
    for options in ({}, ZIGENENET):  # compile, or load what was compiled
        scjgn.tl.shrinkage_network(simulated(200, 100), **options)
    for name in arguments.parts:
        print_table(list(PARTS[name](arguments.rscript)))
