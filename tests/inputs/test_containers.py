"""The same counts give the same result however they are held, ordered or computed on."""

import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from every_step import STEPS, across, assert_same, clean, expected, in_turn, outcome, run, untouched
from scjgn._counts.sources import blocks


def untidy(matrix):
    """Return CSR with explicit zeros, unsorted indices, and entries split in two."""
    dense = matrix.toarray()[:, ::-1]
    data = np.hstack([dense // 2, dense - dense // 2]).ravel()
    indices = np.tile(np.arange(dense.shape[1])[::-1], 2 * len(dense))
    indptr = np.arange(len(dense) + 1) * 2 * dense.shape[1]
    return sparse.csr_matrix((data, indices, indptr), matrix.shape)


def read_only(matrix):
    dense = matrix.toarray().astype(float)
    dense.flags.writeable = False
    return dense


ARRAYS = {
    "dense int16": lambda x: x.toarray().astype(np.int16),
    "Fortran float32": lambda x: np.asfortranarray(x.toarray(), np.float32),
    "read-only float64": read_only,
    "CSC uint16": lambda x: sparse.csc_matrix(x, dtype=np.uint16),
    "CSR array uint64": lambda x: sparse.csr_array(x, dtype=np.uint64),
    "CSC array int64": lambda x: sparse.csc_array(x, dtype=np.int64),
    "untidy CSR": untidy,
}


def parts(matrix):
    return [matrix.data, matrix.indices, matrix.indptr] if sparse.issparse(matrix) else [matrix]


@in_turn("form", ARRAYS)
def test_array_types(step, form):
    adata = clean()
    adata = ad.AnnData(ARRAYS[form](adata.X), adata.obs, adata.var)
    before = [x.copy() for x in parts(adata.X)]
    assert_same(outcome(step, run(step, adata)), expected(step))
    for now, then in zip(parts(adata.X), before, strict=True):
        np.testing.assert_array_equal(now, then, strict=True)


@across()
@pytest.mark.parametrize("copy", [False, True])
def test_a_view_spares_its_parent(step, copy):
    parent = ad.concat([clean(), clean()[:20]], index_unique="-", keys=["", "again"])
    parent.obs_names = parent.obs_names.str.removesuffix("-")
    parent.uns["notes"] = {"a": 1}
    view = parent[:-20]
    with untouched(parent):
        result = run(step, view, copy=copy)
        result.uns["notes"]["a"] = 2
    assert view.is_view == copy
    assert_same(outcome(step, result), expected(step))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, adata = tmp_path_factory.mktemp("inputs"), clean()
    adata.write_h5ad(folder / "csr.h5ad")
    adata.write_zarr(folder / "csr.zarr")
    adata.X = adata.X.tocsc()
    adata.write_h5ad(folder / "csc.h5ad")
    adata.raw = clean()
    adata.X = np.log1p(adata.X.toarray())
    adata.write_h5ad(folder / "raw.h5ad")
    counts = clean()
    adata = ad.AnnData(None, counts.obs, counts.var, layers={"counts": counts.X})
    adata.write_h5ad(folder / "layer.h5ad")
    counts.X = counts.X.toarray()
    counts.write_zarr(folder / "dense.zarr")
    return folder


def left_in(store):
    zarr = pytest.importorskip("zarr")
    matrix = zarr.open(store, mode="r")["X"]
    matrix = matrix if isinstance(matrix, zarr.Array) else ad.io.sparse_dataset(matrix)
    return ad.AnnData(matrix, clean().obs, clean().var)


def lazy(path):
    pytest.importorskip("xarray")
    return ad.experimental.read_lazy(path)


def chunked(dense, chunks):
    array = pytest.importorskip("dask.array")
    adata = clean()
    matrix = array.from_array(adata.X.toarray(), chunks=chunks)
    return ad.AnnData(
        matrix if dense else matrix.map_blocks(sparse.csr_matrix), adata.obs, adata.var
    )


ON_DISK = {
    "backed": lambda files: ad.read_h5ad(files / "csr.h5ad", backed="r"),
    "backed CSC": lambda files: ad.read_h5ad(files / "csc.h5ad", backed="r"),
    "backed raw": lambda files: ad.read_h5ad(files / "raw.h5ad", backed="r"),
    "lazy zarr": lambda files: lazy(files / "csr.zarr"),
    "lazy raw": lambda files: lazy(files / "raw.h5ad"),
    "backed without X": lambda files: ad.read_h5ad(files / "layer.h5ad", backed="r"),
    "lazy without X": lambda files: lazy(files / "layer.h5ad"),
    "zarr array": lambda files: left_in(files / "dense.zarr"),
    "sparse_dataset": lambda files: left_in(files / "csr.zarr"),
    "Dask dense": lambda _: chunked(True, ((1, 120, 59), (7, 23))),
    "Dask sparse": lambda _: chunked(False, (100, 16)),
}


@in_turn("form", ON_DISK)
def test_objects_that_are_not_in_memory(step, form, files):
    adata = ON_DISK[form](files)
    assert_same(outcome(step, run(step, adata)), expected(step))


@pytest.mark.parametrize("form", ON_DISK)
@across(["gaussian"])
def test_copies_of_objects_that_are_not_in_memory(step, form, files):
    adata = ON_DISK[form](files)
    assert_same(outcome(step, run(step, adata, copy=True)), expected(step))
    assert step not in adata.uns
    assert list(adata.obs.columns) == ["condition"]
    assert not len(adata.var.columns)


@in_turn("form", ["backed", "backed CSC", "backed raw"])
def test_a_view_of_a_backed_object_needs_a_copy(step, form, files):
    view = ON_DISK[form](files)[np.ones(180, dtype=bool)]
    with pytest.raises(ValueError, match="copy=True"):
        run(step, view)
    assert_same(outcome(step, run(step, view, copy=True)), expected(step))


@across(["compare_networks", "imputed"])
def test_a_view_of_a_lazy_object(step, files):
    view = lazy(files / "csr.zarr")[np.arange(180)[::-1]]
    assert_same(outcome(step, run(step, view)), expected(step))


@in_turn("seed", range(3))
def test_order_of_cells_genes_and_conditions(step, seed):
    adata, rng = clean(), np.random.default_rng(seed)
    adata = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
    assert_same(outcome(step, run(step, adata, groups=["b", "a"])), expected(step))


@across()
@pytest.mark.parametrize("threads", [1, 3])
def test_block_size_and_thread_count(step, threads, monkeypatch):
    wanted = expected(step)
    monkeypatch.setattr(blocks, "rows_per_block", lambda *_: 47)
    with threadpool_limits(threads):
        assert_same(outcome(step, run(step, clean())), wanted)


@across(STEPS)
def test_a_copy_shares_nothing(step):
    adata = clean()
    with untouched(adata):
        result = run(step, adata, copy=True)
        result.X.data[:] = 0
