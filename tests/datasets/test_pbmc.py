import numpy as np
import pytest
import scanpy as sc

from scjgn.datasets import pbmc


def test_counts_normalise_back_to_scanpys_values():
    adata = pbmc()
    counts = adata.X.toarray()
    source = sc.datasets.pbmc68k_reduced()[adata.obs_names]
    logged = np.log1p(counts / adata.obs[["n_counts"]].to_numpy() * 1e4)
    np.testing.assert_array_equal(counts, np.rint(counts))
    np.testing.assert_allclose(logged, source.raw.X.toarray(), atol=0.01)
    assert adata.obs["cell_type"].value_counts().min() >= 50
    assert (counts.sum(axis=1) < adata.obs["n_counts"]).all()


def test_without_raw_as_under_scanpys_next_defaults(monkeypatch):
    wanted, source = pbmc().to_df(), sc.datasets.pbmc68k_reduced()
    if "counts" not in source.layers:
        pytest.skip("this scanpy keeps the values in raw alone")
    del source.raw
    monkeypatch.setattr(sc.datasets, "pbmc68k_reduced", lambda: source)
    assert pbmc().to_df().equals(wanted)
