"""The same edges from memory, from disk, from Dask arrays and from a cluster."""

import os
import shutil
import signal
from operator import add
from types import SimpleNamespace

import anndata as ad
import h5py
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scjgn
from scjgn._anndata import read_expression
from scjgn._anndata.inputs.matrices import as_source
from scjgn._counts import subsampling, traces
from scjgn._counts.residuals import adjust
from scjgn._counts.scores import make_scores
from scjgn._counts.sources import blocks, disk, spool
from scjgn._counts.sources.dask import DaskSource
from scjgn._runtime import n_threads

FIT = {"mask_var": "in_network", "lambda1": 0.1, "lambda2": 0.05}
COLUMNS = np.array([41, 3, 4, 17, 59])


@pytest.fixture(scope="module")
def adata():
    adata = scjgn.datasets.simulate(400, 40, counts="umi", depth_sd=0.4, n_background=20)
    adata = adata[np.random.default_rng(0).permutation(adata.n_obs)]
    counts = sparse.csr_matrix(adata.X, dtype=np.float32)
    return ad.AnnData(counts, obs=adata.obs[["condition"]], var=adata.var[["in_network"]])


@pytest.fixture(scope="module")
def expected(adata):
    return edges_of(adata.copy())


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "rows_per_block", lambda _, width: 128 if width > 50 else 256)
    monkeypatch.setattr(disk, "_ENTRIES_PER_BAND", 5000)
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 10_000)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(client):
    import dask

    with dask.config.set(scheduler=client), client.as_current():
        yield client


def edges_of(adata, **options):
    scjgn.tl.joint_network(adata, "condition", **FIT | options)
    return scjgn.get.edges(adata)


def assert_same_edges(edges, expected):
    assert len(expected) > 15
    tables = (x.set_index(["group", "source", "target"]).sort_index() for x in (edges, expected))
    pd.testing.assert_frame_equal(*tables, atol=1e-3)


def in_layout(adata, layout):
    adata = adata.copy()
    adata.X = adata.X.toarray() if layout == "dense" else adata.X.asformat(layout)
    return adata


def backed(adata, folder, layout, compression=None):
    in_layout(adata, layout).write_h5ad(folder / "cells.h5ad", compression=compression)
    return ad.read_h5ad(folder / "cells.h5ad", backed="r")


def chunked(adata, layout, chunks):
    da = pytest.importorskip("dask.array")
    adata = in_layout(adata, layout)
    adata.X = da.from_array(adata.X, chunks, asarray=False)
    return adata


def everything(matrix):
    return np.vstack(matrix.reduce(lambda block: [blocks.as_dense(block)], add, ()))


def count_reads(monkeypatch):
    """Return a list that gains the size of each slice that is read of X's values."""
    sizes, read = [], h5py.Dataset.__getitem__

    def counting(dataset, *arguments, **options):
        values = read(dataset, *arguments, **options)
        if dataset.name == "/X/data":
            sizes.append(values.size)
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counting)
    return sizes


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
def test_backed_files_give_the_same_edges(adata, expected, tmp_path, layout, compression):
    assert_same_edges(edges_of(backed(adata, tmp_path, layout, compression)), expected)


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
def test_lazy_zarr_gives_the_same_edges(adata, expected, tmp_path, layout):
    pytest.importorskip("dask")
    pytest.importorskip("xarray")
    in_layout(adata, layout).write_zarr(tmp_path / "cells.zarr")
    assert_same_edges(edges_of(ad.experimental.read_lazy(tmp_path / "cells.zarr")), expected)


# A file that is cheap to read is read for the survey, for the states, and for the chosen genes.
@pytest.mark.parametrize(
    ("layout", "compression", "n_reads"), [("csr", "gzip", 1), ("csc", None, 1), ("csr", None, 3)]
)
def test_files_are_read_in_pieces_and_not_in_every_pass(
    adata, tmp_path, monkeypatch, layout, compression, n_reads
):
    monkeypatch.setattr(traces, "_ENOUGH_CELLS", 100)
    on_disk, sizes = backed(adata, tmp_path, layout, compression), count_reads(monkeypatch)
    edges_of(on_disk)
    assert n_reads <= sum(sizes) / adata.X.nnz < n_reads + 0.5
    assert max(sizes) < adata.X.nnz / 4


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_dask_chunks_are_not_computed_in_every_pass(adata, scheduler):
    dask = pytest.importorskip("dask")
    lazy, sizes = chunked(adata, "dense", (100, -1)), []
    lazy.X = lazy.X.map_blocks(lambda chunk: sizes.append(chunk.size) or chunk, meta=lazy.X._meta)
    with dask.config.set(scheduler=scheduler):
        scjgn.tl.joint_network(lazy, "condition", size_factors="total")
    assert 1 <= sum(sizes) / np.prod(adata.shape) < 2.5


def test_a_full_disk_costs_time_alone_except_for_csc(adata, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=12_000))
    on_disk = backed(adata, tmp_path, "csr", "gzip")
    matrix = as_source(on_disk.X).select(COLUMNS)
    for _ in range(2):
        np.testing.assert_array_equal(everything(matrix), adata.X[:, COLUMNS].toarray())
    on_disk.file.close()
    with pytest.raises(ValueError, match="TMPDIR"):
        edges_of(backed(adata, tmp_path, "csc"))


@pytest.mark.parametrize(
    "values", [[0, 3, 255], [1, 256, 70_000], [0.5, -1, 2], [np.nan, 1, 0], []]
)
def test_the_spool_gives_back_what_it_was_given(values):
    kept, block = spool.Spool(), np.array([values, values], dtype=np.float32)
    kept.put("dense", block)
    kept.put("sparse", sparse.csr_array(block))
    kept.put("empty", sparse.csr_array((2, 3)))
    np.testing.assert_array_equal(kept["dense"], block, strict=True)
    np.testing.assert_array_equal(kept["sparse"].toarray(), block, strict=True)
    assert kept["empty"].nnz == 0


def test_untidy_chunks_are_tidied_in_a_copy():
    parts = np.array([1.0, 2, 0]), np.array([1, 1, 0], np.int32), np.array([0, 3], np.int32)
    untidy = sparse.csr_matrix(parts, shape=(1, 2))
    block = blocks.clean_block(untidy, None)
    assert (block.data.tolist(), block.indices.tolist()) == ([3], [1])
    assert (untidy.data.tolist(), untidy.indices.tolist()) == ([1, 2, 0], [1, 1, 0])


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
@pytest.mark.parametrize("chunks", [(70, -1), (-1, 7), (300, 25), ((0, 1, 799), (59, 1))])
def test_chunks_of_any_shape_become_bounded_blocks(adata, layout, chunks):
    matrix, counts = DaskSource(chunked(adata, layout, chunks).X), adata.X.toarray()
    np.testing.assert_array_equal(everything(matrix), counts)
    np.testing.assert_array_equal(everything(matrix.select(COLUMNS)), counts[:, COLUMNS])
    np.testing.assert_array_equal(blocks.as_dense(matrix.head(100)), counts[:100])
    seen = matrix.reduce(lambda _, rows: [(rows, n_threads())], add, [np.arange(adata.n_obs)])
    rows, threads = zip(*seen, strict=True)
    np.testing.assert_array_equal(np.concatenate(rows), np.arange(adata.n_obs))
    assert max(map(len, rows)) <= 128
    assert set(threads) == {1}


@pytest.mark.parametrize("form", ["backed", "dask"])
def test_donor_tests_stream_too(tmp_path, form):
    def differences(adata):
        scjgn.tl.joint_network(adata, "condition", **FIT)
        scjgn.tl.compare_networks(adata, "joint_network", replicate="donor")
        table = scjgn.get.differences(adata, fdr=0.2)
        return table.set_index(["source", "target"])[["pcor1", "pcor2", "qvalue"]].sort_index()

    options = {"scenario": "identical", "n_changes": 6, "change_size": 0.3, "n_donors": 6}
    donors = scjgn.datasets.simulate(150, 40, **options)
    donors.X = sparse.csr_matrix(donors.X)
    large = backed(donors, tmp_path, "csr") if form == "backed" else chunked(donors, "csr", 200)
    in_memory = differences(donors)
    assert len(in_memory)
    pd.testing.assert_frame_equal(differences(large), in_memory, atol=1e-3)


def test_stars_holds_a_pool_that_does_not_depend_on_the_order_of_cells(adata, monkeypatch):
    def draw(adata):
        reading = read_expression(adata, "condition", mask_var="in_network")
        subsample = subsampling.Subsampler(adjust(make_scores(reading.expression, "copula")))
        assert [len(cells) for cells in subsample._groups] == [100, 100]
        return subsample([50, 50], np.random.default_rng(0))

    monkeypatch.setattr(subsampling, "_POOL_PER_ROOT", 5)
    np.testing.assert_allclose(draw(adata), draw(adata[::-1].copy()), atol=1e-4)


def test_stars_refuses_a_pool_that_cannot_fit():
    with pytest.raises(ValueError, match="criterion='aic'"):
        subsampling.check_subsample_memory(np.full(100, 10**8), 5000)


def test_a_cluster_gives_the_same_edges(adata, expected, cluster, tmp_path):
    pytest.importorskip("xarray")
    adata.write_zarr(tmp_path / "cells.zarr")
    assert_same_edges(edges_of(ad.experimental.read_lazy(tmp_path / "cells.zarr")), expected)
    assert_same_edges(edges_of(chunked(adata, "dense", (150, 25))), expected)


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_stars_and_pathways_spread_through_joblib(adata, cluster):
    stars = {"criterion": "stars", "lambda1": [0.3, 0.2, 0.1]}
    sets = {"first": adata.var_names[:20], "second": adata.var_names[20:40]}

    def pathways():
        options = {"lambda1": 0.1, "lambda2": 0.05, "copy": True}
        result = scjgn.tl.pathway_networks(adata, "condition", sets, **options)
        return pd.concat([scjgn.get.edges(result, pathway=name) for name in sets])

    for fit in (lambda: edges_of(adata.copy(), **stars), pathways):
        here, before = fit(), tasks_run(cluster)
        with joblib.parallel_config(backend="dask"):
            assert_same_edges(fit(), here)
        assert tasks_run(cluster) > before


def test_a_worker_killed_part_way_changes_nothing(adata, expected, cluster, tmp_path):
    log, client_pid = tmp_path / "reads", os.getpid()
    log.touch()

    def kill_once(chunk):
        # Its twentieth read comes after the survey, while the worker holds sums of another pass.
        if os.getpid() != client_pid:
            with log.open("a") as file:
                file.write(f"{os.getpid()}\n")
            if len(log.read_text().split()) >= 20 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGTERM)
        return chunk

    doomed = chunked(adata, "csr", (100, -1))
    doomed.X = doomed.X.map_blocks(kill_once, meta=doomed.X._meta)
    assert_same_edges(edges_of(doomed), expected)
    assert int((tmp_path / "killed").read_text()) not in cluster.run(os.getpid).values()
