"""scjgn as a guest in somebody's process: threads, workers, Ctrl-C, limits and settings."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import anndata as ad
import joblib
import matplotlib as mpl
import numpy as np
import pandas as pd
import psutil
import pytest
import scanpy as sc
from numba.core.registry import CPUDispatcher
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import scjgn
from every_step import (
    READERS,
    STEPS,
    across,
    assert_same,
    clean,
    expected,
    outcome,
    quietly,
    run,
    untouched,
)
from scjgn._counts.sources import sliced


def settings():
    return {
        "threads": {each["filepath"]: each["num_threads"] for each in threadpool_info()},
        "environment": dict(os.environ),
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist()),  # noqa: NPY002
        "pandas": pd.describe_option(_print_desc=False),
        "matplotlib": dict(mpl.rcParams),
        "scanpy": (sc.settings.verbosity, sc.settings.n_jobs),
        "warnings": list(warnings.filters),
        "Ctrl-C": signal.getsignal(signal.SIGINT),
    }


def test_all_steps_side_by_side_in_threads_change_no_setting():
    wanted = {step: expected(step) for step in STEPS}
    for read in READERS.values():  # what other libraries set on import is not ours
        read(run("compare_networks", clean()))
    with threadpool_limits(2):
        before = settings()
        with ThreadPoolExecutor(4) as pool:
            results = dict(zip(STEPS, pool.map(lambda x: run(x, clean()), STEPS), strict=True))
        for read in READERS.values():
            read(results["compare_networks"])
        assert settings() == before
    for step, adata in results.items():
        assert_same(outcome(step, adata), wanted[step])


def test_in_a_worker_process():
    wanted = {step: expected(step) for step in STEPS}
    (results,) = joblib.Parallel(2)([joblib.delayed(lambda: {x: run(x, clean()) for x in STEPS})()])
    for step, adata in results.items():
        assert_same(outcome(step, adata), wanted[step])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX paths")
def test_from_an_install_where_nothing_can_be_cached(tmp_path):
    package = tmp_path / "scjgn"
    shutil.copytree(Path(scjgn.__file__).parent, package, ignore=shutil.ignore_patterns("__py*"))
    # Permissions do not hold root back, but a file in the cache folder's place does.
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": blocked}
    environment |= {"HOME": blocked, "MPLCONFIGDIR": mpl.get_cachedir()}
    environment.pop("NUMBA_CACHE_DIR", None)
    script = (
        "import anndata, numpy, scjgn;"
        "adata = anndata.AnnData(numpy.array([[1, 2], [4, 5]]));"
        "scjgn.pp.size_factors(adata);"
        "print(scjgn.__file__, *adata.obs['size_factor'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(package / "__init__.py"), "0.5", "1.5"], done.stderr
    assert not list(tmp_path.rglob("*.nbi"))


@across()
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_while_reading_leaves_the_object_and_the_threads_as_they_were(
    step, threads, monkeypatch
):
    adata, original, blocks = clean(), sliced.clean_block, []

    def counted(*arguments):
        blocks.append(None)
        if len(blocks) == stop_at:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(sliced, "clean_block", counted)
    stop_at = 0
    run("joint_network" if step == "compare_networks" else step, adata)
    if step == "compare_networks":  # it reads fewer blocks than the fit
        blocks.clear()
        scjgn.tl.compare_networks(adata)
    n_blocks = len(blocks)
    with threadpool_limits(threads):
        before = threadpool_info(), set(threading.enumerate())
        blocks.clear()
        stop_at = n_blocks if threads == 1 else n_blocks // 2
        with untouched(adata), pytest.raises(KeyboardInterrupt):
            scjgn.tl.compare_networks(adata) if step == "compare_networks" else run(step, adata)
        assert (threadpool_info(), set(threading.enumerate())) == before


def test_no_kernel_hands_python_an_array():
    """Ctrl-C during such a call would reach the user as a SystemError."""
    for step in STEPS:
        expected(step)
    kernels = [each for each in gc.get_objects() if type(each) is CPUDispatcher]
    ours = [each for each in kernels if each.__module__.startswith("scjgn") and each.signatures]
    returning = {
        each.__name__
        for each in ours
        if any("array" in str(found.return_type) for found in each.nopython_signatures)
    }
    assert len(ours) > 10
    assert returning <= {"borrowed", "borrowed_penalty"}  # which only kernels call


@contextmanager
def memory_cap(spare_bytes):
    process = psutil.Process()
    limits = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + spare_bytes, limits[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, limits)


def thinly_filled(n_cells, n_genes):
    rng = np.random.default_rng(0)
    counts = sparse.random(n_cells, n_genes, 40 / min(n_cells, n_genes), "csr", random_state=rng)
    counts.data = np.ceil(3 * counts.data)
    return ad.AnnData(counts, obs={"condition": ["a", "b"] * (n_cells // 2)})


TOO_LARGE = [
    ("joint_network", (100, 6000), {}),
    ("lasso_network", (100, 6000), {}),
    ("pathway_networks", (100, 6000), {"max_genes": None}),
    ("shrinkage_network", (10_000, 6000), {}),
    ("joint_network", (60_000, 1000), {"transform": "nonparanormal"}),
    ("imputed", (10_000, 6000), {}),
    ("gaussian", (10_000, 6000), {}),
]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize(("step", "shape", "arguments"), TOO_LARGE)
def test_refusals_under_a_cap_on_memory(step, shape, arguments):
    adata = thinly_filled(*shape)
    expected(step)  # compiles outside the cap
    everything = np.ones(adata.n_vars, dtype=bool)
    refusal = pytest.raises(ValueError, match=r"needs about [\d.,]+ GB of memory")
    with quietly(), threadpool_limits(1), refusal, memory_cap(2**30):
        run(step, adata, mask_var=everything, **arguments)
    assert not adata.uns
