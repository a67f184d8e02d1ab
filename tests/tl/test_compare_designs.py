"""Designs, co-expression and harder nulls of compare_networks."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from programs import two
from scjgn import get, pl, pp, tl
from scjgn.datasets import simulate


def linked(obs, correlation, *, n_genes=40, fold=1.0, rng=0):
    """Counts in which only g0 and g1 are linked, with a correlation per cell."""
    obs, rng = pd.DataFrame(obs).rename(index=str), np.random.default_rng(rng)
    logs = rng.normal(size=(len(obs), n_genes))
    logs[:, 1] = correlation * logs[:, 0] + np.sqrt(1 - np.square(correlation)) * logs[:, 1]
    depth = rng.lognormal(0, 0.3, (len(obs), 1))
    counts = rng.poisson(8 * depth * fold * np.exp(0.6 * logs)).astype(np.float32)
    return ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]))


def compared(adata, groupby="condition", fit=tl.shrinkage_network, how=None, **arguments):
    fit(adata, groupby, **{"cell_states": None, **(how or {})})
    tl.compare_networks(adata, **arguments)
    return get.differences(adata)


def pairs_of(table):
    return table[["source", "target"]].to_numpy().tolist()


@pytest.fixture
def lost():
    obs, second = two(600)
    return linked(obs, np.where(second, 0, 0.7))


def test_coexpression_is_compared_as_true_correlations(lost):
    table = compared(lost, fit=tl.coexpression)
    assert pairs_of(table) == [["g0", "g1"]]
    np.testing.assert_allclose(table[["corr1", "corr2"]], [[0.7, 0]], atol=0.12)
    assert "correlation" in pl.volcano(lost, show=False).get_xlabel()
    pl.differences(lost, show=False)
    plt.close("all")


def test_a_gene_that_varies_more_does_not_hide_a_lost_link(lost):
    lost.X[600:, :2] = np.random.default_rng(0).poisson(
        8 * np.random.default_rng(1).lognormal(0, 1.3, (600, 2))
    )
    assert ["g0", "g1"] in pairs_of(compared(lost))


def test_contrasts_keep_their_direction(lost):
    row = compared(lost, contrasts=[("b", "a")]).iloc[0]
    assert row["group1"] == "b"
    assert row["pcor2"] - row["pcor1"] > 0.3
    with pytest.raises(KeyError, match="no group 'c'"):
        tl.compare_networks(lost, contrasts=[("a", "c")])


def test_splits_and_one_with_too_few_donors(tmp_path):
    obs, second = two(1200, 5)
    obs["type"] = np.array(list("xyz"))[np.arange(2400) % 3]
    obs["donor"] = np.where(obs["type"] == "x", "d0", obs["donor"])
    adata = linked(obs, np.where(second & (obs["type"] == "z"), 0, 0.8))
    with pytest.warns(UserWarning, match="split 'x' is skipped"):
        table = compared(adata, how={"split_by": "type"}, replicate="donor")
    assert table[["split", "source", "target"]].to_numpy().tolist() == [["z", "g0", "g1"]]
    assert get.comparisons(adata)[["split", "n_different"]].to_numpy().tolist() == [
        ["y", 0],
        ["z", 1],
    ]
    adata.write_h5ad(tmp_path / "x.h5ad")
    pd.testing.assert_frame_equal(get.differences(ad.read_h5ad(tmp_path / "x.h5ad")), table)
    assert set(get.rewiring(adata, split="y")["split"]) == {"y"}
    tl.compare_networks(adata, split="z")
    assert set(get.comparisons(adata)["split"]) == {"z"}


def test_a_trend_beside_changing_means():
    time = np.random.default_rng(1).uniform(0, 10, 2000)
    fold = np.where(np.arange(40) // 2 == 1, np.exp(time / 5 - 1)[:, None], 1)
    adata = linked({"time": time}, 0.08 * time, fold=fold)
    table = compared(adata, None, along="time")
    assert pairs_of(table) == [["g0", "g1"]]
    row = table.loc[0, ["group1", "group2", "pcor1"]].astype(float)
    np.testing.assert_allclose(row, [0, 10, 0], atol=0.12)
    assert table.loc[0, "pcor2"] > 0.4
    assert "time" in pl.differences(adata, show=False).get_title()
    plt.close("all")


@pytest.mark.parametrize("fit", [tl.shrinkage_network, tl.coexpression])
def test_other_shares_of_states_with_other_links_and_means_are_no_difference(fit):
    obs, second = two(2000)
    rng = np.random.default_rng(1)
    state = rng.random(4000) < np.where(second, 0.8, 0.2)
    fold = np.where(state[:, None], 1, rng.uniform(0.02, 1, 40))
    adata = linked(obs | {"state": state.astype(str)}, 0.8 * state, fold=fold)
    assert compared(adata, fit=fit, how={"cell_states": "state"}).empty


def test_many_small_groups_are_no_difference_and_their_plots_stay_small():
    adata = simulate(1200, 60, n_conditions=1, counts="umi", depth=30, graph="hub", rng=3)
    adata.obs["guide"] = np.arange(1200) % 30
    assert compared(adata, "guide", reference=0).empty
    assert get.comparisons(adata)["qvalue"].min() > 0.05
    with pytest.warns(UserWarning, match="of 29 panels"):
        assert len(pl.volcano(adata, show=False)) <= 24
    with pytest.warns(UserWarning, match="of 29 panels"):
        assert "could have been" in " ".join(
            pl.differences(adata, show=False)[1].texts[0].get_text().split()
        )
    plt.close("all")


def test_near_copies_that_pass_the_check_of_inputs_are_no_difference(monkeypatch):
    monkeypatch.setattr("scjgn._anndata.inputs.matrices._refuse_smoothed", lambda _: None)
    adata = ad.concat([linked(two(200)[0], 0.6)] * 4, index_unique="-")
    adata.X[np.arange(1600), np.random.default_rng(0).integers(40, size=1600)] += 1
    assert compared(adata).empty
    assert get.comparisons(adata)["overdispersion"].item() > 2.5


@pytest.mark.parametrize("fit", [tl.shrinkage_network, tl.coexpression])
def test_left_over_depth_and_closure_are_no_difference(fit):
    obs, second = two(4000)
    adata = linked(obs, 0.5)
    adata.obs["depth"] = adata.X.sum(1) * np.random.default_rng(0).lognormal(0, 0.3 * second)
    assert compared(adata, fit=fit, how={"size_factors": "depth"}).empty
    fold = np.where(second[:, None], np.geomspace(0.2, 5, 12), 1)
    assert compared(linked(obs, 0.5, n_genes=12, fold=fold), fit=fit).empty


def test_many_small_changes_show_that_the_networks_differ():
    obs, second = two(500)
    rng, shared = np.random.default_rng(0), np.where(second, 0.45, 0.6)[:, None]
    logs = rng.normal(size=(1000, 120))
    logs[:, 1::2] = shared * logs[:, ::2] + np.sqrt(1 - shared**2) * logs[:, 1::2]
    adata = linked(obs, 0, n_genes=120)
    adata.X = rng.poisson(8 * np.exp(0.6 * logs)).astype(np.float32)
    assert len(compared(adata)) < 30
    assert (
        get.comparisons(adata)["pvalue"].item()
        < 1e-12
        < get.differences(adata, fdr=1)["qvalue"].min()
    )


def test_any_pair_can_be_looked_up():
    obs, second = two(150)
    adata = linked(obs, np.where(second, 0, 0.9), n_genes=720)
    assert pairs_of(compared(adata)) == [["g0", "g1"]]
    stored = adata.uns["shrinkage_network"]["differences"]["edges"]
    assert len(stored) < 6000
    table = get.differences(adata, pairs=[("g9", "g5"), ("g1", "g0"), ("g700", "g3")])
    assert sorted(pairs_of(table)) == [["g0", "g1"], ["g3", "g700"], ["g5", "g9"]]
    assert table["pvalue"].notna().all()
    assert table["qvalue"].notna().tolist() == [True, False, False]
    assert " of 258,840 pairs" in pl.volcano(adata, show=False).texts[-1].get_text()
    plt.close("all")
    with pytest.raises(KeyError, match="g9999"):
        get.differences(adata, pairs=("g1", "g9999"))


def test_an_empty_result_says_what_could_have_been_seen():
    limits = []
    for n_cells in (200, 3200):
        adata = linked(two(n_cells)[0], 0.6)
        assert "could have been seen" in compared(adata).attrs["detectable"]
        limits.append(get.comparisons(adata)["detectable"].item())
    assert limits[0] / limits[1] == pytest.approx(4, rel=0.3)


def test_changed_counts_behind_a_layer_are_refused(lost):
    pp.gaussianize(lost, "condition")
    tl.shrinkage_network(lost, "condition", layer="gaussian", cell_states=None)
    lost.X = linked(two(600)[0], 0, rng=1).X
    with pytest.raises(ValueError, match="counts behind"):
        tl.compare_networks(lost)


def test_ferritin_differs_between_monocytes_and_t_cells(external_data):
    adata = ad.read_h5ad(external_data / "data/real/umi_kang2018_ctrl_celltypes.h5ad")
    adata = adata[adata.obs["cell_type"].isin(["CD14+ Monocytes", "CD4 T cells"])].copy()
    how = {"genes": adata.var_names[np.argsort(-np.ravel(adata.X.sum(0)))[:100]]}
    table = compared(adata, "cell_type", how=how | {"cell_states": "auto"}, replicate="donor")
    assert ["FTH1", "FTL"] in pairs_of(table)
