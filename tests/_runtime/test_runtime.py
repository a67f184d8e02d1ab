import ast
import gc
import inspect
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from numba.core.registry import CPUDispatcher
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import scjgn
from scjgn._runtime import memory, n_threads, require_memory, stop_if_cancelled, thread_map, threads
from scjgn.ggm._solver import driver


def thread_counts():
    return [library["num_threads"] for library in threadpool_info()]


def blas_threads(_):
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def test_results_come_in_order_and_workers_do_not_nest():
    assert list(thread_map(lambda x: (x, n_threads()), range(20))) == [(x, 1) for x in range(20)]


def test_overlapping_calls_restore_the_thread_counts():
    before = thread_counts()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: list(thread_map(time.sleep, [0.002] * n)), [3, 20, 5, 9]))
        assert thread_counts() == before
        assert set(pool.submit(lambda: next(thread_map(blas_threads, [0, 1]))).result()) == {1}


@pytest.mark.parametrize("step", ["lasso_network", "pathway_networks"])
def test_blas_has_one_thread_in_joblib_workers(step, monkeypatch):
    seen, original = set(), driver.certify

    def certify(*arguments, **options):
        seen.update(blas_threads(None))
        return original(*arguments, **options)

    monkeypatch.setattr(driver, "certify", certify)
    adata = scjgn.datasets.simulate(60, 10)
    sets = [{"a": adata.var_names[:5], "b": adata.var_names[5:]}] * (step == "pathway_networks")
    options = (
        {"criterion": "stars", "lambda1": 0.3}
        if step == "lasso_network"
        else {"lambda1": 0.3, "lambda2": 0.1}
    )
    with threadpool_limits(2):  # from here on, threadpoolctl obeys this thread alone
        getattr(scjgn.tl, step)(adata, "condition", *sets, **options)
    assert seen == {1}


def test_a_failure_ends_the_other_items():
    rounds = []

    def work(item):
        if item == 0:
            raise ZeroDivisionError
        for _ in range(2000):
            rounds.append(item)
            stop_if_cancelled()
            time.sleep(0.005)

    with threadpool_limits(2), pytest.raises(ZeroDivisionError):
        list(thread_map(work, range(10)))
    assert len(rounds) < 2000


def test_a_job_too_large_is_refused_with_its_size():
    require_memory(1e6, "A small job", "")
    with pytest.raises(ValueError, match=r"A huge job needs about 1,000,000\.0 GB.*Use less"):
        require_memory(1e15, "A huge job", "Use less.")


def test_importing_compiles_nothing():
    code = """
import gc, numba, scjgn
kernels = [x for x in gc.get_objects() if type(x) is numba.core.registry.CPUDispatcher]
ours = [x for x in kernels if x.__module__.startswith("scjgn")]
assert ours and not any(x.signatures for x in ours)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("line", "folder", "limit", "usage"),
    [
        ("0::/slurm/job/step", "slurm/job", "memory.max", "anon"),
        ("4:memory:/slurm/job/step", "memory/slurm/job", "memory.limit_in_bytes", "total_rss"),
        ("4:memory:/docker/unseen", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_jobs_memory_limit_is_found(line, folder, limit, usage, tmp_path, monkeypatch):
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / "step" / limit).write_text("max\n")
    (tmp_path / folder / limit).write_text("500000000\n")
    (tmp_path / folder / "memory.stat").write_text(f"{usage} 200000000\nfile 250000000\n")
    (tmp_path / "cgroup").write_text(f"7:cpu:/other\n{line}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    with pytest.raises(ValueError, match=r"0\.3 GB is available"):
        require_memory(4e8, "A job", "")


def _only_blas(monkeypatch, *libraries):
    controller = ThreadpoolController._from_controllers(list(libraries))
    monkeypatch.setattr(threads, "_blas", lambda: controller)


def test_a_blas_that_cannot_be_seen_leaves_the_limit_to_the_environment(monkeypatch):
    _only_blas(monkeypatch)
    monkeypatch.setattr(threads.joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    assert n_threads() == 3


@pytest.mark.parametrize("layer", ["openmp", "intel", "gnu", "tbb"])
def test_a_blas_that_counts_per_thread_is_limited_in_each_worker(layer, monkeypatch):
    local = threads.threading.local()
    library = SimpleNamespace(user_api="blas", internal_api="mkl", prefix="libmkl_rt")
    library.threading_layer, library.num_threads, library.filepath = layer, 2, "libmkl_rt.so"
    library.info = lambda **_: vars(library)
    library.set_num_threads = lambda count: setattr(local, "count", count)
    _only_blas(monkeypatch, library)
    assert set(thread_map(lambda _: getattr(local, "count", 2), range(4))) == {1}


def test_an_upgrade_of_a_callee_in_another_file_is_compiled_and_announced(tmp_path):
    package = tmp_path / "small"
    (package / "_runtime").mkdir(parents=True)
    shutil.copy(Path(threads.__file__).with_name("jit.py"), package / "_runtime")
    module = "from ._runtime.jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n".format
    (package / "caller.py").write_text(module("from .callee import inner", "outer", "inner()"))

    def run(answer):
        (package / "callee.py").write_text(module("", "inner", answer))
        command = [sys.executable, "-B", "-c", "from small.caller import outer; print(outer())"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return done.stdout.strip(), done.stderr.count("compiling")

    assert [run(1), run(1), run(2)] == [("1", 1), ("1", 0), ("2", 1)]


def test_kernels_take_constants_only_from_files_that_key_the_cache():
    kernels = [x.py_func for x in gc.get_objects() if type(x) is CPUDispatcher]
    ours = [x for x in kernels if x.__module__.startswith("scjgn")]
    paths = Path(scjgn.__file__).parent.rglob("*.py")
    keyed = [text for text in (path.read_text("utf-8") for path in paths) if "@kernel" in text]
    statements = [node for text in keyed for node in ast.parse(text).body]
    targets = [x for node in statements if isinstance(node, ast.Assign) for x in node.targets]
    defined = {x.id for target in targets for x in ast.walk(target) if isinstance(x, ast.Name)}
    for function in ours:
        assert "@kernel" in inspect.getsource(function)
        names = set(function.__code__.co_names) & set(function.__globals__)
        assert {name for name in names if name.isupper()} <= defined, function
