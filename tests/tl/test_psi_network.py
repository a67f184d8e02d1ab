import anndata as ad
import numpy as np
import pytest

import scjgn
from scjgn._anndata import read_expression
from scjgn._counts import wide_moments
from scjgn._counts.moments import compute_moments
from scjgn._counts.residuals import adjust
from scjgn._counts.scores import make_scores
from scjgn._inference.edges import screening
from scjgn._runtime import memory
from scjgn.datasets import simulate
from scjgn.ggm._psi import psi_scores


@pytest.fixture(scope="module")
def fitted():
    return scjgn.tl.psi_network(simulate(600, depth_sd=0.4, rng=5), "condition", copy=True)


def edge_set(adata):
    edges = scjgn.get.edges(adata)
    return {(row.group, frozenset((row.source, row.target))) for row in edges.itertuples()}


def test_psi_is_the_correlation_of_residuals():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(300, 8)) @ (np.eye(8) + 0.2 * rng.normal(size=(8, 8)))
    cells -= cells.mean(0)
    psi = psi_scores(np.corrcoef(cells.T)[None], np.array([299]), np.array([2]), 3)
    given = cells[:, psi.chosen[0]]
    assert given.shape[1] == 3
    for other in np.setdiff1d(np.flatnonzero(~psi.chosen[0]), 2):
        residuals = cells[:, [2, other]] - given @ np.linalg.lstsq(given, cells[:, [2, other]])[0]
        assert psi.pcor[0, 0, other] == pytest.approx(np.corrcoef(residuals.T)[0, 1], abs=5e-3)


def test_tiles_and_slabs_give_the_plain_correlations(monkeypatch):
    monkeypatch.setattr(wide_moments, "_TILE_GENES", 16)
    monkeypatch.setattr(wide_moments, "_MOST_SLAB_CELLS", 70)
    reading = read_expression(simulate(200, 40), "condition")
    residuals = adjust(make_scores(reading.expression, "copula"))
    wide, plain = wide_moments.compute_wide_moments(residuals), compute_moments(residuals)
    np.testing.assert_allclose(wide.correlation, plain.correlation, atol=1e-5)


def test_it_finds_the_true_edges(fitted):
    score = scjgn.metrics.score(fitted)
    assert score["mcc"] > 0.7
    assert score["false_share"] < 0.15


@pytest.mark.parametrize("counts", ["zip", "umi"])
def test_independent_genes_have_no_edges(counts):
    adata = simulate(500, 300, scenario="null", counts=counts, depth_sd=0.5)
    scjgn.tl.psi_network(adata, "condition")
    assert len(scjgn.get.edges(adata)) <= 5


def test_order_and_task_size_do_not_matter(fitted, monkeypatch):
    monkeypatch.setattr(screening, "_ENTRIES_PER_TASK", 1500)
    rng = np.random.default_rng(0)
    shuffled = fitted[rng.permutation(fitted.n_obs), rng.permutation(fitted.n_vars)].copy()
    scjgn.tl.psi_network(shuffled, "condition", groups=["b", "a"])
    assert edge_set(shuffled) == edge_set(fitted)


def test_the_matrix_is_positive_definite_with_duplicated_genes(tmp_path):
    counts = simulate(300, 40, n_conditions=1, scenario="identical").to_df().to_numpy()
    adata = ad.AnnData(counts[:, [*range(40), 0, 0, 1]])
    scjgn.tl.psi_network(adata)
    adata.write_h5ad(tmp_path / "fitted.h5ad")
    adata = ad.read_h5ad(tmp_path / "fitted.h5ad")
    precision = scjgn.get.matrix(adata, kind="precision").to_numpy()
    np.testing.assert_array_equal(precision, precision.T)
    assert np.linalg.eigvalsh(precision).min() > 0
    assert ("all", frozenset(("1", "42"))) in edge_set(adata)


@pytest.mark.parametrize("n_genes", [2, 3])
def test_the_smallest_networks(n_genes):
    adata = simulate(300, 40)
    scjgn.tl.psi_network(adata, "condition", genes=list(adata.var_names[:n_genes]))
    assert scjgn.get.matrix(adata, group="a").shape == (n_genes, n_genes)


def test_every_usable_gene_is_fitted_by_default():
    adata = ad.AnnData(np.random.default_rng(0).poisson(2, (60, 2100)))
    scjgn.tl.psi_network(adata)
    assert len(adata.uns["psi_network"]["genes"]) == 2100
    assert len(scjgn.get.edges(adata)) <= 5


def test_refusals(fitted, monkeypatch):
    with pytest.raises(ValueError, match="max_neighbors"):
        scjgn.tl.psi_network(fitted, max_neighbors=0)
    with pytest.raises(ValueError, match="usable"):
        scjgn.tl.psi_network(fitted, genes=[fitted.var_names[0]])
    monkeypatch.setattr(memory, "_usable_bytes", lambda: 1e4)
    with pytest.raises(ValueError, match="GB of memory"):
        scjgn.tl.psi_network(fitted, cell_states=None)
