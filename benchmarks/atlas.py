"""Time and memory on large data. Each row runs in a process of its own.

python benchmarks/atlas.py files                # first: writes about 6 GB, in a few minutes
python benchmarks/atlas.py [million] [storage] [shapes] [--scale 0.1]

``--scale`` multiplies the numbers of cells.
"""

import argparse
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import anndata as ad

import scjgn
from atlas_data import atlas, stored_as
from common import peak_memory_gb, print_table, timed
from psi import edge_accuracy

FORMS = {
    "gzip": "h5ad, gzip, backed",
    "csc": "h5ad, CSC, backed",
    "wide": "h5ad, 2,000 of 30,000 genes, backed",
    "zarr": "zarr, `read_lazy`",
}
SHAPES = (500, 4), (1000, 2), (1000, 4), (1000, 8)


def alone(function, *arguments):
    """Run in a fresh process, so that the peak of memory is this job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compile_kernels():
    warnings.simplefilter("ignore", UserWarning)
    scjgn.tl.joint_network(scjgn.datasets.simulate(200, 40, counts="umi"), "condition")


def time_network(path, how="backed"):
    compile_kernels()
    with ExitStack() as stack:
        if how == "cluster":
            from distributed import Client, LocalCluster

            options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
            cluster = stack.enter_context(LocalCluster(host="127.0.0.1", **options))
            stack.enter_context(Client(cluster)).run(compile_kernels)
        if how in ("lazy", "cluster"):
            adata = ad.experimental.read_lazy(path)
        else:
            adata = ad.read_h5ad(path, backed="r" if how == "backed" else None)
        seconds = timed(lambda: scjgn.tl.joint_network(adata, "condition", mask_var="in_network"))[
            1
        ]
    return adata, {"Seconds": seconds, "Peak GB": peak_memory_gb()}


def cost(path, how):
    return time_network(path, how)[1]


def cost_and_accuracy(path):
    adata, row = time_network(path)
    shape = *adata.shape, adata.obs["condition"].nunique()
    sizes = {"Cells x genes x conditions": " x ".join(f"{size:,}" for size in shape)}
    return sizes | row | edge_accuracy(adata, "joint_network")


def million(n_cells):
    print_table([alone(cost_and_accuracy, atlas(10 * n_cells))])


def storage(n_cells):
    cases = [("In memory", atlas(n_cells), "memory"), ("h5ad, backed", atlas(n_cells), "backed")]
    for form, name in FORMS.items():
        cases.append((name, stored_as(form, n_cells), "lazy" if form == "zarr" else "backed"))
    cases.append(("zarr, on 2 workers (the client's memory)", cases[-1][1], "cluster"))
    print_table([{"Storage": name, **alone(cost, path, how)} for name, path, how in cases])


def shapes(n_cells):
    paths = [*(atlas(n_cells, *shape) for shape in SHAPES), atlas(n_cells // 10, 5000, 2)]
    print_table([alone(cost_and_accuracy, path) for path in paths])


def files(n_cells):
    for shape in SHAPES:
        atlas(n_cells, *shape)
    for form in FORMS:
        stored_as(form, n_cells)
    atlas(n_cells // 10, 5000, 2)
    print(f"Written to {atlas(10 * n_cells).parent}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (million, storage, shapes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    for name in arguments.parts:
        (parts | {"files": files})[name](round(100_000 * arguments.scale))
