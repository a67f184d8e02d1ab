import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from threadpoolctl import threadpool_limits

import scjgn
from scjgn._counts.scores.ranks import zero_inflated_zscores
from scjgn._inference.shrinkage import fit
from scjgn._runtime import memory
from scjgn.datasets import simulate
from scjgn.ggm._shrinkage import estimator
from scjgn.tl import _shrinkage_network, shrinkage_network

TESTS = ["refit", "fdrtool", "shrunk_v1", "shrunk_v2"]
AS_GIVEN = {"transform": "none", "size_factors": None}


def fitted(adata, *groupby, **options):
    return shrinkage_network(adata, *groupby, copy=True, **options)


def all_pairs(adata):
    table = scjgn.get.edges(adata, fdr=1)
    table = table.assign(ends=list(map(frozenset, zip(table.source, table.target, strict=True))))
    return table.set_index(["group", "ends"])


def in_reference_order(adata, pairs):
    return all_pairs(adata).loc[[("all", frozenset(map(str, pair))) for pair in pairs]]


@pytest.mark.parametrize("shape", ["n_gt_p", "n_lt_p"])
def test_matches_genenet(reference, shape):
    r = reference(f"genenet_{shape}")
    adata = fitted(ad.AnnData(r["X"]), test="fdrtool", **AS_GIVEN)
    summary = adata.uns["shrinkage_network"]["shrinkage"].iloc[0]
    assert summary.intensity == pytest.approx(r["lambda_"], abs=1e-12)
    assert_allclose(scjgn.get.matrix(adata).to_numpy()[*r["pairs"].T], r["pcor"], atol=1e-10)
    table = in_reference_order(adata, r["pairs"])
    for ours, theirs in {
        "pcor": "pcor",
        "pvalue": "pval",
        "qvalue": "qval",
        "lfdr": "lfdr",
    }.items():
        assert_allclose(table[ours], r[theirs], rtol=0, atol=1e-4)
    assert (table.qvalue_bh <= 0.05).sum() == r["n_bh_le_005"]


@pytest.mark.parametrize("name", ["zinb_scaled", "zinb_unscaled"])
def test_zero_inflated_zscores_match_zinbstein(reference, name):
    r = reference(name)
    scaled = r["counts"] / r["size_factors"][:, None]
    assert_allclose(zero_inflated_zscores(scaled, r["dropout"] > 0), r["z_npn"], atol=1e-10)

    adata = ad.AnnData(r["counts"])
    scjgn.pp.gaussianize(adata, transform="zi_zscore", size_factors=r["size_factors"])
    calls = adata.layers["gaussian_dropout_prob"] >= 0.5
    # The original's override of some weights is not in its paper, so compare before it.
    assert (calls != (r["nondetection"] > 0.5))[r["counts"] == 0].mean() <= 0.005
    agree = calls == (r["dropout"] > 0)
    assert_allclose(adata.layers["gaussian"][agree], r["z_npn"][agree], atol=1e-10)


def test_matches_zigenenet_given_its_scores(reference):
    r = reference("zinb_scaled")
    weight = fitted(ad.AnnData(r["z_npn"]), **AS_GIVEN).uns["shrinkage_network"]["shrinkage"]
    weight, n = weight.intensity[0], len(r["z_npn"])
    assert weight == pytest.approx(r["lambda_"], abs=1e-12)
    theirs = weight / (weight + (1 - weight) * (n - 1) / n)  # it shrinks R (n - 1) / n
    adata = fitted(ad.AnnData(r["z_npn"]), intensity=theirs, test="fdrtool", **AS_GIVEN)
    assert_allclose(scjgn.get.matrix(adata), r["pcor"], atol=1e-10)
    pairs = np.triu_indices(adata.n_vars, 1)
    table = in_reference_order(adata, np.transpose(pairs))
    assert_allclose(table.pvalue, r["pval"], atol=1e-4)
    assert np.array_equal(table.qvalue_bh <= 0.05, r["adjacency"][pairs] > 0)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("shape", [(300, 60), (40, 100)])
def test_pvalues_of_independent_genes_are_not_too_small(test, shape):
    data = np.random.default_rng(0).normal(size=shape)
    pvalue = all_pairs(fitted(ad.AnnData(data), test=test, intensity=0.5, **AS_GIVEN)).pvalue
    assert 0.025 < (pvalue < 0.05).mean() < 0.065


def test_the_default_test_drops_the_indirect_edges_that_shrinkage_leaves():
    adata = simulate(300, 400, n_conditions=1, scenario="identical", graph="band")
    ours, published = (
        scjgn.metrics.score(fitted(adata, "condition", test=test)) for test in ("refit", "fdrtool")
    )
    assert ours.false_share < 0.08 < published.false_share
    assert ours.mcc > 0.6


def test_rare_genes_make_no_edges():
    rng = np.random.default_rng(0)
    means = np.outer(rng.lognormal(0, 0.5, 600), np.r_[np.full(700, 0.02), np.full(100, 5)])
    adata = ad.AnnData(rng.poisson(means))
    ours, published = (fitted(adata, test=test) for test in ("refit", "shrunk_v2"))
    assert len(scjgn.get.edges(ours)) <= 5 < len(scjgn.get.edges(published))


def test_a_covariate_makes_no_edges():
    rng = np.random.default_rng(0)
    batch = rng.integers(4, size=400)
    counts = rng.poisson(rng.lognormal(1, 0.7, (4, 12))[batch])
    adata = ad.AnnData(counts, obs={"batch": pd.Categorical(batch)})
    assert len(scjgn.get.edges(fitted(adata, size_factors=None))) > 3
    assert len(scjgn.get.edges(fitted(adata, size_factors=None, covariates="batch"))) <= 1


@pytest.mark.parametrize("name", ["depth_null", "umi_null"])
def test_null_files(external_data, name):
    adata = ad.read_h5ad(external_data / "data" / "simulated" / f"{name}.h5ad")
    assert len(scjgn.get.edges(fitted(adata, "condition"))) <= 5


@pytest.fixture(scope="module")
def unequal():
    """One group with more cells than genes, and one with fewer."""
    return simulate([300, 50], 60, scenario="identical")


@pytest.mark.parametrize("transform", ["copula", "zi_zscore", "log", "ecdf", "nonparanormal"])
def test_every_transform_finds_true_edges(transform):
    adata = simulate(500, 60, zero_inflation=False, n_background=300)
    shrinkage_network(adata, "condition", transform=transform, mask_var="in_network")
    assert scjgn.metrics.score(adata).mcc > 0.5


def test_threshold_decides_which_zeros_are_dropouts(unequal):
    low, high = (fitted(unequal, transform="zi_zscore", threshold=t) for t in (0.1, 1))
    assert not np.allclose(scjgn.get.matrix(low), scjgn.get.matrix(high), atol=0.01)


@pytest.mark.parametrize("test", TESTS)
def test_order_and_threads_do_not_matter(unequal, test):
    with threadpool_limits(1):
        first = all_pairs(fitted(unequal, "condition", test=test))
    with threadpool_limits(2):
        other = fitted(unequal[::-1, ::-1], "condition", groups=["b", "a"], test=test)
    columns = ["pcor", "pvalue"]
    assert_allclose(all_pairs(other).loc[first.index, columns], first[columns], atol=1e-3)


@pytest.mark.parametrize("test", TESTS)
def test_a_gene_absent_from_a_group_is_isolated_there(unequal, test):
    adata = unequal.copy()
    adata.X = adata.X.toarray() if sparse.issparse(adata.X) else adata.X
    adata.X[adata.obs.condition == "b", 3] = 0
    adata.X[:, 5] = adata.X[:, 4]
    shrinkage_network(adata, "condition", test=test)
    gene, table = adata.var_names[3], scjgn.get.edges(adata, fdr=1)
    assert set(table.group[(table.source == gene) | (table.target == gene)]) == {"a"}
    precision = scjgn.get.matrix(adata, group="b", kind="precision")
    assert np.count_nonzero(precision[gene]) == 1
    assert np.linalg.eigvalsh(precision).min() > 0
    assert table.loc[0, ["source", "target"]].tolist() == adata.var_names[4:6].tolist()


def test_a_large_network_is_stored_without_dense_matrices(monkeypatch, tmp_path):
    adata = simulate([100, 800], 720, scenario="identical", graph="band")
    whole = fitted(adata, "condition")
    for module in (estimator, fit):
        monkeypatch.setattr(module, "MAX_DENSE_GENES", 100)
    fitted(adata, "condition").write_h5ad(tmp_path / "large.h5ad")
    large = ad.read_h5ad(tmp_path / "large.h5ad")
    assert max(large.varp[f"shrinkage_network_pcor_{k}"].nnz for k in "ab") < 10 * adata.n_vars
    pd.testing.assert_frame_equal(scjgn.get.edges(large), scjgn.get.edges(whole), atol=1e-4)
    rebuilt = scjgn.get.matrix(large[:, 10:50], group="a")
    assert_allclose(rebuilt, scjgn.get.matrix(whole[:, 10:50], group="a"), atol=1e-6)
    with pytest.warns(UserWarning, match="other pairs are stored as 0"):
        partial = scjgn.get.matrix(large, group="b").to_numpy()
    assert_allclose(partial[partial != 0], scjgn.get.matrix(whole, group="b").values[partial != 0])


@pytest.mark.parametrize("test", ["fdrtool", "shrunk_v1", "shrunk_v2"])
def test_full_shrinkage_leaves_no_edges(unequal, test):
    adata = fitted(unequal, "condition", intensity=1, test=test)
    assert scjgn.get.edges(adata, fdr=1).empty
    assert_allclose(scjgn.get.matrix(adata, group="b"), np.eye(60))


def test_two_genes_get_the_pvalue_of_their_correlation():
    data = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.1], [0.1, 1]], 300)
    pvalue = all_pairs(fitted(ad.AnnData(data), **AS_GIVEN)).pvalue.item()
    assert pvalue == pytest.approx(stats.pearsonr(*data.T).pvalue, rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "t"}, "test='t'"),
        ({"intensity": 2}, "intensity must be"),
        ({"intensity": 0}, "no inverse"),
        ({"threshold": 2}, "between 0 and 1"),
        ({"test": "fdrtool", "mask_var": np.arange(60) < 3}, "needs 5"),
    ],
)
def test_refusals(unequal, options, message):
    with pytest.raises(ValueError, match=message):
        shrinkage_network(unequal, "condition", **options)
    assert "shrinkage_network" not in unequal.uns


def test_too_large_a_job_is_refused_before_any_fit(unequal, monkeypatch):
    monkeypatch.setattr(memory, "_usable_bytes", lambda: 1e5)
    monkeypatch.setattr(_shrinkage_network, "run", pytest.fail)
    with pytest.raises(ValueError, match=r"GB of memory.*psi_network"):
        shrinkage_network(unequal, "condition")
