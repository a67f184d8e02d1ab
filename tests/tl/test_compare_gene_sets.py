import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.neighbors import kneighbors_graph

from programs import SET_SIZE, gene_sets, programs, two
from scjgn import get, pl, tl


def compared(adata, groupby="condition", sets=None, fdr=0.05, **arguments):
    arguments = {"cell_states": None, **arguments}
    tl.compare_gene_sets(adata, groupby, sets or gene_sets(), **arguments)
    return get.set_differences(adata, fdr=fdr)


def found(*args, **arguments):
    return list(compared(*args, **arguments)["gene_set"])


@pytest.fixture(scope="module")
def weakened():
    obs, second = two(1200, 6)
    return programs(obs, np.where(second, 0.05, 0.2))


@pytest.fixture
def adata(weakened):
    return weakened.copy()


def test_a_weakened_program_is_found_and_measured(adata):
    table = compared(adata, cell_states="auto")
    assert list(table)[:8] == [
        *("gene_set", "group1", "group2", "n_genes", "covariation1", "covariation2"),
        *("pvalue", "qvalue"),
    ]
    assert table[["gene_set", "change", "n_genes"]].to_numpy().tolist() == [["S0", "weaker", 15]]
    values = table.loc[0, ["covariation1", "covariation2"]].astype(float)
    np.testing.assert_allclose(values, np.expm1([0.2, 0.05]), rtol=0.2)
    assert len(get.set_differences(adata, fdr=1)) == 6
    assert "these cells only" in table.attrs["scope"]
    row = get.comparisons(adata).iloc[0]
    assert (row["unit"], row["n_different"], row["pvalue"] < 1e-6) == ("cells", 1, True)


def test_modules_are_found_without_sets(adata):
    tl.compare_gene_sets(adata, "condition", cell_states=None)
    (name,) = get.set_differences(adata)["gene_set"]
    genes = set(get.set_drivers(adata, name)["gene"])
    assert len(genes ^ set(gene_sets()["S0"])) <= 3


def test_independent_genes_have_no_modules_to_compare():
    adata = programs(two(100)[0])[:, 30:].copy()
    tl.compare_gene_sets(adata, "condition", cell_states=None)
    assert get.set_differences(adata, fdr=1).empty
    assert get.comparisons(adata).empty
    pl.set_differences(adata, show=False)
    plt.close("all")


def test_a_new_pattern_of_the_same_strength():
    obs, second = two(800)
    order = np.arange(SET_SIZE)
    signs = np.where(second[:, None], (-1) ** order, (-1) ** (order // 2))
    table = compared(programs(obs, signs=signs))
    assert table[["gene_set", "change"]].to_numpy().tolist() == [["S0", "pattern"]]


def test_null_pvalues_are_uniform_under_other_means_and_depth():
    obs, second = two(400)
    tables = []
    for seed in range(12):
        fold = np.where(second[:, None], np.random.default_rng(seed).uniform(0.1, 1, 200), 1)
        tables.append(compared(programs(obs, fold=fold, rng=seed), sets=gene_sets(13), fdr=1))
    table = pd.concat(tables)
    assert (table["qvalue"] <= 0.05).sum() <= 1
    for test in ("pvalue_strength", "pvalue_pattern"):
        assert 0.02 < (table[test] < 0.1).mean() < 0.15


def test_sparse_genes_that_never_meet_in_one_group_are_no_difference():
    obs, second = two(1000)
    sets = {str(i): [f"g{j}" for j in range(i, i + 3)] for i in range(30, 150, 3)}
    fold = np.where(np.arange(200) < 150, np.where(second, 0.01, 0.2)[:, None], 1)
    assert not found(programs(obs, fold=fold), sets=sets)


def test_sets_of_hardly_detected_genes_are_no_difference():
    obs, _ = two(300, 3)
    sets = {str(i): [f"g{j}" for j in range(i, i + 3)] for i in range(30, 1500, 3)}
    adata = programs(obs, n_genes=1600, fold=np.where(np.arange(1600) < 1500, 0.003, 1))
    assert not found(adata, sets=sets, covariates="donor")


def test_a_worse_estimate_of_depth_is_no_difference():
    obs, second = two(3000)
    error = np.random.default_rng(1).lognormal(0, 0.25 * second)
    adata = programs(obs)
    assert not found(adata, size_factors=np.ravel(adata.X.sum(1)) * error)


@pytest.mark.parametrize("named", [{"cell_states": "auto"}, {"covariates": "state"}])
def test_other_shares_of_states_that_covary_differently_are_no_difference(named):
    obs, second = two(1000)
    rng = np.random.default_rng(0)
    state = rng.random(2000) < np.where(second, 0.8, 0.2)
    fold = np.where(state[:, None], rng.lognormal(0, 1, 200), 1)
    adata = programs(obs | {"state": state.astype(str)}, np.where(state, 0.3, 0.02), fold=fold)
    assert not found(adata, **named)
    assert "S0" in found(adata)


def test_states_that_a_treatment_sets_apart_are_matched():
    obs, second = two(1000)
    rng = np.random.default_rng(0)
    kind = rng.random(2000) < np.where(second, 0.7, 0.3)
    fold = np.where(kind[:, None], rng.lognormal(0, 1, 200), 1)
    fold = fold * np.where(second[:, None], rng.lognormal(0, 0.5, 200), 1)
    obs["state"] = (kind + 2 * second).astype(str)
    same = programs(obs, np.where(kind, 0.3, 0.02), fold=fold)
    assert not found(same, cell_states="state")
    assert found(programs(obs, np.where(second, 0.05, 0.2), fold=fold), cell_states="state") == [
        "S0"
    ]


def test_one_odd_cell_neither_makes_nor_hides_a_change():
    obs, second = two(400)
    fold = np.ones((800, 200))
    fold[-1, :SET_SIZE] = 300
    assert not found(programs(obs, fold=fold))
    assert found(programs(obs, np.where(second, 0.02, 0.2), fold=fold)) == ["S0"]


def test_overlapping_metacells_that_pass_the_check_of_inputs(monkeypatch):
    monkeypatch.setattr("scjgn._anndata.inputs.matrices._refuse_smoothed", lambda _: None)
    adata = programs(two(300)[0])
    places = np.random.default_rng(0).random((600, 2)) + 2 * (np.arange(600) >= 300)[:, None]
    adata.X = kneighbors_graph(places, 10, include_self=True) @ adata.X
    assert not found(adata, sets=gene_sets(13))
    assert get.comparisons(adata)["overdispersion"].item() > 3


class TestDonors:
    def test_paired_donors(self, adata):
        table = compared(adata, replicate="donor")
        assert list(table["gene_set"]) == ["S0"]
        assert "these cells only" not in table.attrs["scope"]
        assert get.comparisons(adata)[["unit", "n_replicates"]].iloc[0].tolist() == ["donor", 6]

    def test_one_donor_does_not_decide(self):
        obs, second = two(1500, 5)
        odd = second & (np.array(obs["donor"]) == "d0")
        adata = programs(obs, np.where(odd, 0.6, 0.05))
        assert found(adata) == ["S0"]
        assert not found(adata, replicate="donor")

    def test_too_few(self):
        with pytest.raises(ValueError, match=r"too few replicates.*'a' has 2"):
            compared(programs(two(50, 2)[0]), replicate="donor")

    def test_the_plot_shows_each_donor(self, adata):
        compared(adata, replicate="donor")
        ax = pl.set_differences(adata, gene_sets="S0", show=False)
        x, y = np.array(ax.collections[0].get_offsets()).T
        assert (x == 0).sum() == (x == 1).sum() == 6
        assert y[x == 0].min() > y[x == 1].max()
        plt.close("all")


class TestDesigns:
    def test_contrasts_keep_their_direction(self, adata):
        row = compared(adata, contrasts=[("b", "a")]).iloc[0]
        assert (row["group1"], row["change"]) == ("b", "stronger")

    def test_splits(self):
        obs, second = two(1200)
        obs["type"] = np.where(np.arange(2400) % 2, "x", "y").astype("U4")
        obs["type"][:4] = "rare"
        adata = programs(obs, np.where(second & (obs["type"] == "y"), 0.03, 0.2))
        with pytest.warns(UserWarning, match="'rare'"):
            table = compared(adata, split_by="type")
        assert table[["split", "gene_set"]].to_numpy().tolist() == [["y", "S0"]]
        assert get.set_differences(adata, split="x").empty
        assert set(get.set_drivers(adata, "S0")["split"]) == {"y"}

    def test_a_trend_beside_changing_means(self):
        time = np.random.default_rng(0).uniform(2, 6, 3000)
        fold = np.where(np.arange(200) // SET_SIZE == 2, np.exp(time - 4)[:, None], 1)
        adata = programs({"time": time}, 0.05 * (time - 1), fold=fold)
        table = compared(adata, None, along="time")
        assert list(table["gene_set"]) == ["S0"]
        row = table.loc[0, ["group1", "group2", "covariation1", "covariation2"]].astype(float)
        np.testing.assert_allclose(row, [2, 6, *np.expm1([0.05, 0.25])], atol=0.08)
        change = get.set_drivers(adata, "S0")["contribution"].sum()
        assert change == pytest.approx(row["covariation2"] - row["covariation1"], rel=1e-3)

    def test_a_trend_over_donors(self):
        donor = np.arange(3000) % 12
        adata = programs({"donor": donor, "age": 20 + 5 * donor}, 0.02 + 0.02 * donor)
        assert found(adata, None, along="age", replicate="donor") == ["S0"]

    def test_a_screen_against_one_reference(self):
        guide = np.repeat(["ctrl", *map(str, range(100)), "lost"], [1500, *[60] * 100, 3])
        adata = programs({"guide": guide}, np.where(guide == "7", 0.5, 0.05), n_genes=120)
        with pytest.warns(UserWarning, match="'lost'"):
            table = compared(adata, "guide", reference="ctrl", fdr=1)
        assert len(get.comparisons(adata)) == 100
        assert table.loc[0, ["gene_set", "group1", "group2"]].tolist() == ["S0", "ctrl", "7"]
        assert set(table.query("qvalue <= 0.05")["group2"]) <= {"7"}
        panels = pl.set_differences(adata, show=False)
        assert len(panels) == 6
        assert any("of 600 tests" in text.get_text() for ax in panels for text in ax.texts)
        plt.close("all")

    @pytest.mark.parametrize(
        ("arguments", "error", "cause"),
        [
            ({"contrasts": [("a", "c")]}, KeyError, "no group 'c'"),
            ({"contrasts": ("a", "b")}, ValueError, "list of pairs"),
            ({"contrasts": [("a", "a")]}, ValueError, "with itself"),
            ({"along": "one"}, ValueError, "constant"),
            ({"along": "donor"}, TypeError, "needs numbers"),
            ({"along": "one", "reference": "a"}, ValueError, "only one of"),
            ({"groups": "a"}, ValueError, "two conditions"),
            ({"groupby": "few"}, ValueError, "at least 10"),
        ],
    )
    def test_errors(self, adata, arguments, error, cause):
        adata.obs["one"], adata.obs["few"] = 1.0, np.arange(adata.n_obs) < 3
        with pytest.raises(error, match=cause):
            compared(adata, **arguments)
        assert "compare_gene_sets" not in adata.uns


def test_the_detectable_change_is_found_four_times_in_five():
    obs, second = two(300)
    limit = compared(programs(obs, 0.1), fdr=1).set_index("gene_set").loc["S0", "detectable"]
    strength = np.log1p(np.expm1(0.1) + np.where(second, limit, -limit) / 2)
    power = np.mean(["S0" in found(programs(obs, strength, rng=seed)) for seed in range(20)])
    assert 0.55 <= power <= 0.95


def test_drivers_are_the_genes_that_left_the_program():
    obs, second = two(1500)
    left = np.arange(SET_SIZE) >= 12
    adata = programs(obs, 0.2, signs=np.where(second[:, None] & left, 0, 1))
    assert found(adata) == ["S0"]
    genes = get.set_drivers(adata, "S0")
    assert set(genes["gene"][:3]) == {"g12", "g13", "g14"}
    assert genes["covariation2"][:3].abs().max() < 0.05 < genes["covariation1"][:3].min()
    pairs = get.set_drivers(adata, "S0", level="pairs").head(20)
    assert pairs[["source", "target"]].isin(["g12", "g13", "g14"]).any(axis=1).all()
    adata.X = programs(obs, rng=1).X
    with pytest.raises(ValueError, match="other data"):
        get.set_drivers(adata, "S0")


def test_every_form_of_the_data_gives_the_same_tests(adata, tmp_path):
    expected = compared(adata, fdr=1, replicate="donor")
    drivers = get.set_drivers(adata, "S0")
    adata.write_h5ad(tmp_path / "x.h5ad")
    backed = ad.read_h5ad(tmp_path / "x.h5ad", backed="r")
    pd.testing.assert_frame_equal(get.set_differences(backed, fdr=1), expected)
    pd.testing.assert_frame_equal(get.set_drivers(backed, "S0"), drivers)
    rng = np.random.default_rng(0)
    shuffled = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
    logged = adata.copy()
    logged.obs["total_counts"] = np.ravel(adata.X.sum(1))
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged, base=2)
    lazy = adata.copy()
    lazy.X = pytest.importorskip("dask.array").from_array(adata.X.toarray(), chunks=(700, 200))
    for other in (backed, shuffled, logged, lazy):
        table = compared(other, fdr=1, replicate="donor")
        pd.testing.assert_frame_equal(table, expected, atol=2e-3)
    sc.pp.scale(logged)
    with pytest.raises(ValueError, match="counts"):
        compared(logged)


def test_interferon_genes_vary_less_together_in_stimulated_monocytes(external_data):
    adata = ad.read_h5ad(external_data / "data/real/umi_kang2018_ctrl_stim.h5ad")
    adata = adata[adata.obs["cell_type_predicted"] == "CD14+ Monocytes"].copy()
    sets = external_data / "data/networks/hallmark_human.gmt"
    for replicate, column in ((None, "qvalue"), ("donor", "pvalue")):
        row = compared(adata, sets=sets, fdr=1, replicate=replicate, cell_states="auto").iloc[0]
        assert (row["gene_set"], row["change"]) == ("HALLMARK_INTERFERON_ALPHA_RESPONSE", "weaker")
        assert row[column] <= 0.05
