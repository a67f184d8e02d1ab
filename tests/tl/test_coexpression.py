import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy.stats import false_discovery_control

import scjgn
from planted import replant
from programmes import loadings_of, simulate
from scjgn import get, tl
from scjgn._inference.coexpression.null import fit_null

LOADINGS = loadings_of([20, 16, 12], 160)
MEANS = np.tile([0.2, 8], 80)
TRUTH = LOADINGS @ LOADINGS.T
PLAIN = {"size_factors": "depth", "cell_states": None}


def slope(estimate, truth, genes=slice(None)):
    estimate, truth = (np.triu(np.asarray(x)[genes, genes], 1) for x in (estimate, truth))
    return (estimate * truth).sum() / (truth**2).sum()


def fit(adata, groupby=None, **options):
    return tl.coexpression(adata, groupby, copy=True, **PLAIN | options)


def n_pairs(adata):
    return int((adata.uns["coexpression"]["edges"]["qvalue"] <= 0.05).sum())


@pytest.fixture(scope="module")
def counts():
    return simulate(3000, LOADINGS, MEANS)


@pytest.fixture(scope="module")
def fitted(counts):
    return fit(counts)


@pytest.fixture(scope="module")
def with_modules(counts):
    return tl.modules(fit(counts, "condition"), copy=True)


def test_correlations_are_of_true_levels_at_any_expression(fitted):
    matrix = get.matrix(fitted).to_numpy()
    assert slope(matrix, TRUTH, slice(0, None, 2)) == pytest.approx(1, abs=0.1)
    assert slope(matrix, TRUTH, slice(1, None, 2)) == pytest.approx(1, abs=0.05)
    assert np.sqrt(np.mean(matrix[TRUTH + np.eye(160) == 0] ** 2)) < 0.02
    assert np.array_equal(matrix, matrix.T)
    assert (matrix.diagonal() == 1).all()


def test_negative_correlations_of_skewed_levels_keep_their_size():
    loadings = loadings_of([30], 60, 0.8) * np.tile([[1], [-1]], (30, 1))
    matrix = get.matrix(fit(simulate(6000, loadings, 0.5, log_sd=1.1))).to_numpy()
    assert matrix[0:30:2, 1:30:2].mean() == pytest.approx(-0.64, abs=0.05)


def test_two_genes_alone_keep_their_correlation(counts):
    matrix = get.matrix(fit(counts[:150].copy(), genes=["G001", "G003"]))
    assert matrix.iloc[0, 1] == pytest.approx(0.49, abs=0.2)


def test_edges_have_honest_errors(fitted):
    edges = get.edges(fitted)
    assert {"corr", "se", "probability", "kind", "n_cells"} <= set(edges)
    source, target = (fitted.var_names.get_indexer(edges[end]) for end in ("source", "target"))
    true = TRUTH[source, target]
    assert (true > 0).sum() > 300
    assert (true == 0).mean() < 0.08
    assert 0.9 < (abs(edges["corr"] - true) < 1.96 * edges["se"])[true > 0].mean() < 0.995
    detected = fitted.X.toarray() > 0
    assert np.array_equal(edges["n_cells"], (detected[:, source] & detected[:, target]).sum(0))


def test_independent_genes_have_no_pairs_despite_a_rough_depth():
    null = simulate(1000, np.zeros((200, 1)), np.geomspace(0.02, 20, 200))
    error = np.random.default_rng(1).lognormal(0, 0.2, null.n_obs)
    rough = fit(null, size_factors=null.obs["depth"] * error)
    assert 0.02 < rough.uns["coexpression"]["null"]["depth_variance"].item() < 0.05
    assert max(map(n_pairs, (fit(null), rough))) <= 2


def test_pure_poisson_counts_have_no_large_correlations():
    matrix = get.matrix(fit(simulate(300, np.zeros((300, 1)), 10, log_sd=0))).to_numpy()
    assert np.triu(matrix, 1).std() < 0.02


def test_the_null_widens_where_cells_are_not_independent():
    twice = np.repeat(np.random.default_rng(0).normal(size=(500, 200)), 2, axis=0)
    z = np.corrcoef(twice.T) * np.sqrt(1000)
    null = fit_null(z, np.ones_like(z), np.arange(200), 1000)
    assert null.spread == pytest.approx(2**0.5, abs=0.06)


def test_broad_programmes_are_not_taken_for_the_null():
    panel = loadings_of([20], 20, 0.4)
    assert slope(get.matrix(fit(simulate(1000, panel))), panel @ panel.T) > 0.85
    everywhere = np.random.default_rng(0).uniform(-0.5, 0.5, (200, 3))
    fitted = fit(simulate(500, everywhere, 50))
    assert fitted.uns["coexpression"]["null"]["spread"].item() < 1.1
    assert slope(get.matrix(fitted), everywhere @ everywhere.T) > 0.85


def test_markers_keep_their_correlation_within_their_state():
    loadings = loadings_of([12], 40)
    state = np.arange(4000) % 4 == 0
    means = np.where((np.arange(40) < 12) & ~state[:, None], 0.05, 4)
    adata = simulate(4000, loadings, means, log_sd=0.6)
    adata.obs["state"] = state.astype(str)
    matrix = get.matrix(fit(adata, covariates="state"))
    assert 0.7 < slope(matrix, loadings @ loadings.T) < 1.15


def test_counts_that_are_the_level_itself():
    adata = scjgn.datasets.simulate(1000, n_conditions=1)
    truth = np.linalg.inv(adata.varp["true_precision_a"].toarray())
    assert slope(get.matrix(fit(adata, size_factors=None)), truth) == pytest.approx(1, abs=0.1)


def test_values_that_are_not_counts(counts):
    levels = ad.AnnData(counts.layers["level"])
    assert slope(get.matrix(fit(levels, size_factors=None)), TRUTH) == pytest.approx(1, abs=0.05)
    logged = counts.copy()
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged)
    # Zeros show only a part of the noise, so correlations stay too small.
    assert 0.5 < slope(get.matrix(fit(logged, size_factors="auto")), TRUTH) < 1


def test_from_disk_and_in_another_order(counts, fitted, tmp_path):
    counts[::-1, ::-1].copy().write_h5ad(tmp_path / "a.h5ad")
    backed = ad.read_h5ad(tmp_path / "a.h5ad", backed="r")
    tl.coexpression(backed, **PLAIN)
    pd.testing.assert_frame_equal(
        get.matrix(backed).iloc[::-1, ::-1], get.matrix(fitted), atol=2e-3
    )


def test_neighbours_are_tested_over_one_genes_pairs(fitted):
    every = get.neighbors(fitted, "G001", fdr=1)
    assert set(every["gene"]) == set(fitted.var_names) - {"G001"}
    assert every["qvalue"].to_numpy() == pytest.approx(false_discovery_control(every["pvalue"]))
    assert every["pvalue"].is_monotonic_increasing
    found = get.neighbors(fitted[:, ::-1], "G001")
    assert set(fitted.var_names[:20]) - set(found["gene"]) == {"G001"}
    assert len(found) <= 22
    assert np.array_equal(found["corr"], get.matrix(fitted).loc["G001", found["gene"]])


def test_neighbours_join_links_and_co_expression(with_modules):
    both = replant(with_modules.copy(), [(0, 1, 3, 0.3), (0, 1, 100, -0.2), (1, 1, 5, 0.1, 0.9)])
    table = get.neighbors(both, "G001").set_index(["group", "gene"])
    assert set(table.index[table["kind"] == "direct"]) == {("a", "G003"), ("a", "G100")}
    assert table.loc[("a", "G003"), ["corr", "pcor"]].tolist() == pytest.approx(
        [0.49, 0.3], abs=0.1
    )
    assert table.loc[("b", "G005"), "kind"] == "coexpressed"
    assert (table["qvalue"] <= 0.05).all()
    assert list(get.neighbors(both, "G001", "joint_network")["gene"]) == ["G003", "G100"]
    assert "pcor" in get.edges(both)
    assert tl.modules(both, copy=True).uns["modules"]["derived_from"] == "coexpression"


def test_a_gene_is_no_partner_of_its_own_pseudogene(counts):
    adata = counts[:, :40].copy()
    adata.var_names = ["G000", "GAPDH", "G002", "GAPDHP1", *adata.var_names[4:]]
    partners = set(get.neighbors(fit(adata, genes=adata.var_names), "GAPDH")["gene"])
    assert "G005" in partners
    assert "GAPDHP1" not in partners


def test_a_missing_gene_is_explained(counts):
    adata = fit(counts, genes=counts.var_names[:30])
    with pytest.raises(KeyError, match=r"add_genes=\['G100'\]"):
        get.neighbors(adata, "G100")
    with pytest.raises(KeyError, match="no gene 'MYC'"):
        get.neighbors(adata, "MYC")


def test_a_gene_that_one_condition_lacks(counts):
    adata = counts[:600, :40].copy()
    adata.X = adata.X.toarray()
    adata.X[::2, 1] = 0
    with pytest.warns(UserWarning, match="too rarely detected to be tested in 'a'"):
        table = get.neighbors(fit(adata, "condition"), "G001", fdr=1)
    assert table["group"].value_counts().to_dict() == {"b": 39, "a": 0}


def test_modules_are_the_programmes(with_modules, tmp_path):
    with_modules.write_h5ad(tmp_path / "a.h5ad")
    adata, names = ad.read_h5ad(tmp_path / "a.h5ad"), with_modules.var_names.tolist()
    assert get.modules(adata) == {"0": names[:20], "1": names[20:36], "2": names[36:48]}
    assert get.memberships(adata).to_numpy() == pytest.approx(LOADINGS, abs=0.2)
    hubs = get.hubs(adata, module=1)
    assert set(hubs["gene"]) == set(names[20:36])
    assert set(hubs["gene"][:6]) <= set(names[1::2])
    sets = {"first": names[:20], "second": names[20:40], "well measured": names[1::2]}
    table = tl.enrich_modules(adata, sets).query("qvalue < 0.01")
    assert list(zip(table["module"], table["gene_set"], strict=True)) == [
        ("0", "first"),
        ("1", "second"),
    ]


def test_genes_that_fall_as_others_rise_are_a_module_of_their_own():
    loadings = loadings_of([20], 60) * np.where(np.arange(60) < 12, 1, -1)[:, None]
    modules = get.modules(tl.modules(fit(simulate(1000, loadings)), copy=True))
    assert [len(genes) for genes in modules.values()] == [12, 8]


def test_scores_follow_the_drivers_and_go_with_their_modules(with_modules):
    adata = tl.score_modules(with_modules, copy=True)
    for m, driver in enumerate(adata.obsm["drivers"].T):
        assert np.corrcoef(adata.obs[f"module_{m}"], driver)[0, 1] > 0.8
        assert abs(np.corrcoef(adata.obs[f"module_{m}"], np.log(adata.obs["depth"]))[0, 1]) < 0.06
    tl.modules(adata)
    assert "module_0" not in adata.obs


def test_renamed_modules_are_read_and_kept(with_modules):
    adata = with_modules.copy()
    named = (
        adata.var["modules"]
        .cat.rename_categories({"0": "x/y"})
        .cat.reorder_categories(["2", "1", "x/y"])
    )
    adata.var["modules"] = named
    assert get.memberships(adata)["x/y"].equals(get.memberships(with_modules)["0"])
    with pytest.raises(ValueError, match="Choose another key_added"):
        tl.modules(adata)
    assert adata.var["modules"].equals(named)


def test_no_modules_in_noise():
    adata = tl.modules(fit(simulate(500, np.zeros((80, 1)))), copy=True)
    tl.score_modules(adata)
    assert get.modules(adata) == {}
    assert get.memberships(adata).shape == (80, 0)
    assert tl.enrich_modules(adata, {"set": adata.var_names[:9]}).empty
    assert "No modules" in scjgn.pl.modules(adata, show=False).texts[0].get_text()


def test_splits(counts):
    adata = counts[:, :60].copy()
    adata.obs["type"] = np.repeat(["T", "B"], 1500)
    adata = fit(adata, "condition", split_by="type")
    alone = fit(adata[adata.obs["type"] == "B"].copy(), "condition")
    table = get.neighbors(adata, "G001", fdr=1e-4)
    assert set(table.query("split == 'B'")["gene"]) == set(
        get.neighbors(alone, "G001", fdr=1e-4)["gene"]
    )
    assert set(get.hubs(adata)["split"]) == {"B", "T"}
    assert set(tl.enrich_neighbors(adata, "G001", {"s": ["G002"]})["split"]) == {"B", "T"}
    with pytest.raises(ValueError, match="Pass split="):
        tl.modules(adata)
    for split in "BT":
        tl.modules(adata, split=split, key_added=split)
    tl.score_modules(adata, split="B")
    assert len(get.modules(adata, split="T")) == len(get.memberships(adata, "B").columns) == 3
    assert len(scjgn.pl.modules(adata, split="B", show=False)) == 2
    assert len(scjgn.pl.network(adata, split="T", around="G001", fold=True, show=False)) == 2


def test_enrichment_allows_for_well_measured_genes():
    loadings = np.r_[0.9, np.full(299, 0.15)][:, None] * np.tile([[1], [-1]], (150, 1))
    means = np.r_[20, np.geomspace(0.03, 20, 299)]
    adata = fit(simulate(800, loadings, means))
    sets = {"abundant": adata.var_names[-60:], "every third": adata.var_names[::3]}
    table = tl.enrich_neighbors(adata, "G000", sets).set_index("gene_set")
    row = table.loc["abundant"]
    assert row["overlap"] / row["n_neighbors"] > 1.5 * row["set_size"] / row["n_background"]
    assert (table["pvalue"] > 0.05).all()


def test_kang_has_its_known_modules(external_data):
    adata = ad.read_h5ad(external_data / "data/real/umi_kang2018_ctrl_stim.h5ad")
    tl.coexpression(adata, "condition")
    tl.modules(adata)
    known = [
        ["ISG15", "MX1", "IFIT1"],
        ["HSPA1A", "HSPB1", "HSPA8"],
        ["CD74", "HLA-DRA", "HLA-DPB1"],
    ]
    labels = [set(adata.var.loc[genes, "modules"].cat.codes) for genes in known]
    assert [len(x) for x in labels] == [1, 1, 1]
    assert len(set.union(*labels) - {-1}) == 3
