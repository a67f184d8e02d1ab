import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

from scjgn import get, metrics, pp, tl
from scjgn.datasets import simulate

SAME = {"n_genes": 30, "scenario": "identical"}


def fitted(adata, **arguments):
    tl.shrinkage_network(adata, "condition", mask_var="in_network", key_added="net", **arguments)
    return adata


def compared(adata, **arguments):
    tl.compare_networks(adata, "net", **arguments)
    return get.differences(adata, "net")


def all_tests(adata, **arguments):
    """Return every test, labelled in a way that no order affects."""
    tl.compare_networks(adata, "net", **arguments)
    table = get.differences(adata, "net", fdr=1)
    ends = np.sort(table[["source", "target"]].to_numpy(), axis=1).T
    return table.set_index([*ends])[["pvalue", "qvalue"]].sort_index()


def is_true(adata, table):
    first, second = (np.asarray(metrics.true_pcor(adata, group)) for group in "ab")
    ends = (adata.var_names.get_indexer(table[end]) for end in ("source", "target"))
    return (second - first)[*ends] * (table["pcor2"] - table["pcor1"]) > 1e-9


def assert_same(table, other):
    pd.testing.assert_frame_equal(table, other, atol=2e-3)


@pytest.fixture(scope="module")
def original():
    adata = fitted(simulate(800, 40, n_differing=20, n_background=40, depth_sd=0.3))
    return adata, all_tests(adata.copy())


def test_finds_the_rewired_block(original):
    adata = original[0].copy()
    table = compared(adata)
    assert list(table) == [
        *("group1", "group2", "source", "target", "pcor1", "pcor2", "pvalue", "qvalue")
    ]
    assert len(table) >= 20
    genes = get.rewiring(adata).set_index("gene")
    in_block = genes.index.isin(adata.var_names[:20])
    assert (genes["qvalue"][in_block] <= 0.05).sum() >= 12
    assert (genes["qvalue"][~in_block] <= 0.05).sum() <= 2
    assert genes["rewiring"][in_block].median() > 2 * genes["rewiring"][~in_block].median()


def test_few_differences_are_false():
    runs = (fitted(simulate(800, 40, n_differing=20, n_background=40, rng=s)) for s in range(6))
    assert pd.concat(is_true(adata, compared(adata)) for adata in runs).mean() >= 0.9


def test_pvalues_of_equal_conditions_are_not_too_small():
    pvalues = pd.concat(all_tests(fitted(simulate(300, **SAME, rng=seed))) for seed in range(4))
    assert 0.02 < (pvalues["pvalue"] < 0.05).mean() < 0.06


@pytest.mark.parametrize("counts", ["zip", "umi"])
def test_a_more_precise_condition_is_no_difference(counts):
    shifts = {"depth": [1, 0.3], "condition_mean_sd": 0.5, "n_background": 30}
    adata = fitted(simulate(8000, counts=counts, **SAME, **shifts))
    assert compared(adata).empty
    if counts == "umi":  # the links as measured are far apart
        first, second = (np.triu(get.matrix(adata, group=group), 1) for group in "ab")
        assert np.abs(first - second).max() > 5 * np.sqrt(2 / 8000)


def test_more_dropout_is_no_difference():
    adata = simulate(8000, **SAME)
    counts, in_b = adata.X.toarray(), (adata.obs["condition"] == "b").to_numpy()
    counts[in_b] *= np.random.default_rng(0).random(counts[in_b].shape) < 0.6
    adata.X = counts
    assert compared(fitted(adata)).empty


def test_values_that_are_not_counts():
    adata = simulate(3000, counts="umi", depth=[1, 0.3], n_background=100, **SAME)
    changed = simulate(1500, 30, n_differing=20, zero_inflation=False, n_background=30)
    for each in (adata, changed):
        each.X = each.X.astype(np.float32)
        sc.pp.normalize_total(each)
        sc.pp.log1p(each)
    assert compared(fitted(adata)).empty
    assert is_true(changed, compared(fitted(changed))).sum() >= 20


def test_a_log_normalised_panel_with_other_means_is_no_difference():
    shifts = {"depth": [1, 0.4], "condition_mean_sd": 0.5}
    adata = simulate(10000, scenario="identical", **shifts, rng=101)
    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    assert compared(fitted(adata, cell_states=None)).empty


def test_rare_genes_that_meet_in_a_few_cells_are_no_difference():
    adata = simulate(1000, **SAME)
    counts = adata.X.toarray()
    counts[:, :2] = 0
    counts[[0, 1, 2, 3, 1000, 1001, 1002, 1003], 0] = 5
    counts[[0, 1, 6, 7, 1004, 1005, 1006, 1007], 1] = 5
    adata.X = counts
    assert compared(fitted(adata)).empty


@pytest.mark.parametrize("replicate", [None, "donor"])
def test_silent_and_identical_genes(replicate):
    adata = simulate(150, n_donors=4, n_background=60, **SAME)
    counts = adata.X.toarray()
    counts[adata.obs["condition"] == "a", 0] = 0
    counts[:, 1] = counts[:, 2]
    adata.X = counts
    tests = all_tests(fitted(adata), replicate=replicate)
    assert len(tests) == 29 * 28 / 2
    assert tests.notna().all(axis=None)
    assert "g0" not in set(get.rewiring(adata)["gene"])


def test_more_genes_than_cells():
    assert compared(fitted(simulate(12, 60, scenario="identical"))).empty


def test_several_conditions():
    adata = simulate(1600, 40, n_differing=20, rng=1)
    adata.obs["condition"] = adata.obs["condition"].cat.add_categories("a2")
    adata.obs.loc[adata.obs_names[:800], "condition"] = "a2"
    sizes = compared(fitted(adata)).groupby(["group1", "group2"], observed=False).size()
    assert min(sizes["a", "b"], sizes["b", "a2"]) >= 20
    assert sizes["a", "a2"] <= 3
    assert len(get.differences(adata, groups=["a", "b"])) == sizes["a", "b"]
    assert len(get.differences(adata, groups="b")) == sizes["a", "b"] + sizes["b", "a2"]

    def pairs(**arguments):
        tl.compare_networks(adata, **arguments)
        return set(get.rewiring(adata)[["group1", "group2"]].itertuples(index=False, name=None))

    assert pairs(reference="b") == {("a", "b"), ("b", "a2")}
    assert pairs(groups=["a2", "a"]) == {("a", "a2")}
    with pytest.raises(ValueError, match="needs two conditions"):
        pairs(groups="a")


def test_chosen_genes(original):
    adata = original[0].copy()
    assert len(all_tests(adata, genes=["g3", "g1", "g2"])) == 3
    assert set(get.rewiring(adata)["gene"]) == {"g1", "g2", "g3"}


def test_pathway_networks(original):
    adata, names = original[0].copy(), list(original[0].var_names)
    sets = {"same": names[20:40], "rewired": names[:20]}
    tl.pathway_networks(adata, "condition", gene_sets=sets, key_added="sets")
    tl.compare_networks(adata, "sets")
    assert len(get.differences(adata, "sets", pathway="same")) <= 1
    table = get.differences(adata, "sets", pathway="rewired")
    assert len(table) >= 20
    assert is_true(adata, table).mean() >= 0.85
    tl.compare_networks(adata, "sets", pathway="same")
    with pytest.raises(KeyError, match="compare_networks first"):
        get.differences(adata, "sets", pathway="rewired")


class TestDonors:
    @pytest.mark.parametrize("design", ["paired", "nested"])
    def test_donors_own_networks_are_no_difference(self, design):
        adata = fitted(simulate(1000, n_donors=4, design=design, donor_network_sd=0.15, **SAME))
        assert compared(adata, replicate="donor").empty
        by_cells = compared(adata)
        assert get.comparisons(adata)["overdispersion"].item() > 1.3  # 1 without donors
        assert "these cells only" in by_cells.attrs["scope"]

    def test_finds_planted_changes_in_a_partly_paired_design(self):
        adata = simulate(400, 60, scenario="identical", n_donors=9, n_changes=10, change_size=0.3)
        adata.obs["donor"] = adata.obs["donor"].cat.codes.astype(float)
        adata.obs.loc[(adata.obs["donor"] < 2) & (adata.obs["condition"] == "b"), "donor"] += 20
        adata.obs.loc[adata.obs_names[:7], "donor"] = np.nan
        with pytest.warns(UserWarning, match="7 cells have no label"):
            right = is_true(adata, compared(fitted(adata), replicate="donor"))
        assert right.sum() >= 7
        assert (~right).sum() <= 2

    def test_many_small_donors(self):
        adata = fitted(simulate(20, 30, n_differing=20, n_donors=60, donor_mean_sd=0.1))
        right = is_true(adata, compared(adata, replicate="donor"))
        assert right.sum() >= 15
        assert right.mean() >= 0.85

    def test_too_few_donors(self):
        adata = fitted(simulate(100, n_donors=2, **SAME))
        with pytest.raises(ValueError, match=r"too few replicates.*'a' has 2"):
            tl.compare_networks(adata, replicate="donor")
        assert "differences" not in adata.uns["net"]

    def test_a_condition_with_too_few_donors_is_left_out(self):
        adata = fitted(simulate(50, n_donors=3, n_conditions=3, **SAME))
        adata.obs.loc[adata.obs["condition"] == "a", "donor"] = np.nan
        with pytest.warns(UserWarning, match="'a' has 0"):
            tl.compare_networks(adata, replicate="donor")
        assert set(get.rewiring(adata)["group1"]) == {"b"}


class TestReadingAgain:
    def test_any_order(self, original):
        adata, expected = original
        rng = np.random.default_rng(0)
        view = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)]
        assert_same(all_tests(view), expected)
        assert "differences" not in adata.uns["net"]
        assert_same(all_tests(fitted(adata.copy(), groups=["b", "a"])), expected)

    def test_files(self, original, tmp_path):
        adata, expected = original[0].copy(), original[1]
        table = compared(adata)
        adata.write_h5ad(tmp_path / "x.h5ad")
        adata.write_zarr(tmp_path / "x.zarr")
        for loaded in (
            ad.read_zarr(tmp_path / "x.zarr"),
            ad.read_h5ad(tmp_path / "x.h5ad", backed="r"),
        ):
            pd.testing.assert_frame_equal(get.differences(loaded), table)
            assert_same(all_tests(loaded), expected)

    def test_dask(self):
        dask_array = pytest.importorskip("dask.array")
        adata = fitted(simulate(100, n_donors=3, n_background=30, **SAME))
        expected = all_tests(adata, replicate="donor")
        adata.X = dask_array.from_array(adata.X.toarray(), chunks=(250, 40))
        assert_same(all_tests(adata, replicate="donor"), expected)

    @pytest.mark.parametrize("place", ["counts", "umis", "raw"])
    def test_counts_moved_and_x_normalised(self, original, place):
        adata = original[0].copy()
        if place == "raw":
            adata.raw = adata.copy()
        else:
            adata.layers[place] = adata.X.copy()
        adata.X = adata.X.astype(np.float32)
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        assert_same(all_tests(adata), original[1])

    def test_size_factors(self, original):
        adata = original[0].copy()
        pp.size_factors(adata, method="pooled")
        assert_same(all_tests(adata), original[1])
        given = all_tests(fitted(adata, size_factors=adata.obs["true_depth"].to_numpy()))
        assert_same(given, all_tests(fitted(adata, size_factors="true_depth")))

    def test_counts_are_tested_behind_transforms_and_layers(self, original):
        adata, expected = original[0].copy(), original[1]
        assert_same(all_tests(fitted(adata, transform="nonparanormal")), expected)
        pp.impute_zip(adata, "condition", method="zip", mask_var="in_network")
        pp.gaussianize(adata, "condition", layer="imputed")
        for layer in ("imputed", "gaussian"):
            assert_same(all_tests(fitted(adata, layer=layer)), expected)

    @pytest.mark.parametrize(
        ("change", "cause"),
        [
            (lambda adata: adata[10:], r"had \[800, 800\] cells"),
            (lambda adata: adata[:, 2:], "2 of its genes were removed"),
            (lambda adata: adata[:, :40], "total counts"),
        ],
    )
    def test_sliced(self, original, change, cause):
        with pytest.raises(ValueError, match=cause):
            tl.compare_networks(change(original[0]).copy())

    def test_changed_values_or_labels(self, original):
        adata = original[0].copy()
        counts = adata.X.toarray()
        counts[:800, 5] = counts[:800, 5][::-1]
        adata.X = sparse.csr_matrix(counts)
        relabelled = original[0].copy()
        relabelled.obs["condition"] = np.roll(relabelled.obs["condition"], 5)
        for changed in (adata, relabelled):
            with pytest.raises(ValueError, match=r"other data.*shrinkage_network again"):
                tl.compare_networks(changed)


def test_storage(original):
    adata = original[0].copy()
    result = tl.compare_networks(adata, copy=True)
    with pytest.raises(KeyError, match="compare_networks first"):
        get.differences(adata)
    pd.testing.assert_frame_equal(get.edges(result), get.edges(adata))

    table, kept = get.differences(result), result.var_names[10:]
    among_kept = table[table["source"].isin(kept) & table["target"].isin(kept)]
    pd.testing.assert_frame_equal(
        get.differences(result[:, kept]), among_kept.reset_index(drop=True)
    )
    assert set(get.rewiring(result[:, kept])["gene"]) == set(kept[:30])
    with pytest.raises(KeyError, match="compare_networks first"):
        get.rewiring(fitted(result))
