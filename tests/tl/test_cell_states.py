"""Cell states: found where cells are apart, not found in a continuum, and adjusted for."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import scjgn
from scjgn import get, pl, pp, tl
from scjgn._anndata import read_expression
from scjgn._counts.residuals import adjust
from scjgn._counts.scores import make_scores
from scjgn._counts.states import sample
from scjgn.datasets import simulate


def mixed(n_cells=300, **arguments):
    defaults = {"counts": "umi", "n_background": 160, "depth_sd": 0.3, "n_states": 3}
    return simulate(n_cells, 40, **defaults | arguments)


def states_of(adata, groupby="condition", **arguments):
    return read_expression(adata, groupby, cell_states="auto", **arguments).states


def counts_of(log_fold, rng, depth=None):
    n_cells, n_genes = log_fold.shape
    depth = rng.lognormal(0, 0.3, n_cells) if depth is None else depth
    rates = np.exp(log_fold + rng.normal(0, 0.4, log_fold.shape)) * rng.lognormal(0, 1, n_genes)
    return ad.AnnData(sparse.csr_matrix(rng.poisson(rates * depth[:, None])))


@pytest.mark.parametrize(
    ("mixture", "column"),
    [
        ({"n_states": 4, "state_shares": [60, 30, 8, 2]}, "state"),
        ({"n_states": 1, "n_batches": 3}, "batch"),
        ({"counts": "zip"}, "state"),
        ({"n_cells": 20, "n_conditions": 60, "scenario": "identical"}, "state"),
    ],
)
def test_the_true_groups_are_found(mixture, column):
    adata = mixed(**mixture)
    states = states_of(adata)
    assert len(states.categories) == adata.obs[column].nunique()
    assert adjusted_rand_score(adata.obs[column], states.codes) > 0.97


@pytest.mark.parametrize(
    "kind", ["programme", "tight", "skewed", "trajectory", "cycle", "switches", "two depths"]
)
def test_a_continuum_is_one_state(kind):
    rng, n_cells = np.random.default_rng(1), 1500
    log_fold, time, depth = np.zeros((n_cells, 300)), rng.random((n_cells, 1)), None
    if kind == "programme":
        log_fold[:, :60] = rng.normal(size=(n_cells, 1))
    elif kind == "tight":
        log_fold[:, :20] = rng.normal(0, 1.5, (n_cells, 1))
    elif kind == "skewed":
        log_fold[:, :60] = np.log(0.3 + rng.exponential(size=(n_cells, 1)))
    elif kind == "trajectory":
        log_fold[:, :120] = np.tanh(4 * (time - rng.random(120))) * rng.choice([-1, 1], 120)
    elif kind == "cycle":
        log_fold[:, :60] = np.cos(2 * np.pi * (time + rng.random(60)))
    elif kind == "switches":  # three genes that are on together, and change the cells' totals
        log_fold[:, :3] = np.where(time < 0.4, 4, -4)
    else:
        depth = np.where(time[:, 0] < 0.5, 0.3, 1) * rng.lognormal(0, 0.2, n_cells)
    assert list(states_of(counts_of(log_fold, rng, depth), None).categories) == ["0"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"graph": "hub", "counts": "umi"},
        {"depth": [1, 0.3], "depth_sd": 0.5},
        {"condition_mean_sd": 1},
        {"n_genes": 20, "n_batches": 2, "batch_sd": 1.5},
    ],
)
def test_without_states_or_genes_to_tell_them_by_nothing_is_adjusted(arguments):
    reading = read_expression(simulate(**arguments), "condition", cell_states="auto")
    assert reading.expression.covariates is None
    assert reading.states.value_counts().to_dict() == {"0": 1000}


def test_a_small_cell_inside_a_large_one_is_recognised_by_another_conditions_genes():
    rng = np.random.default_rng(0)
    large, small = rng.lognormal(-0.5, 1, (2, 600)) * [[1], [0.3]]
    small[:540], large[540:] = 0.3 * large[:540], 0.02 * small[540:]
    is_doublet = np.arange(1200) < 25
    is_small = np.arange(1200) >= 600
    rates = np.where(is_small[:, None], small, large) + np.outer(is_doublet, small)
    counts = rng.poisson(
        rates * rng.gamma(3, 1 / 3, rates.shape) * rng.lognormal(0, 0.3, (1200, 1))
    )
    adata = ad.AnnData(counts, obs={"condition": np.where(is_small, "small", "large")})
    flagged = pd.Series(states_of(adata)).str.contains("+", regex=False).to_numpy()
    assert flagged[is_doublet].mean() > 0.8
    assert flagged[~is_doublet].sum() <= 3


def test_rare_cells_and_doublets_show_among_abundant_genes_that_drop_out():
    adata = simulate(n_states=4, state_shares=[60, 30, 8, 2], depth_sd=0.3)
    assert adjusted_rand_score(adata.obs["state"], states_of(adata).codes) > 0.99
    adata = simulate(n_states=3, doublet_rate=0.05, n_batches=2, depth_sd=0.3)
    flagged = ["+" in state for state in states_of(adata)]
    assert np.corrcoef(flagged, adata.obs["state"].str.contains("+", regex=False))[0, 1] > 0.8


def test_each_state_has_its_own_slope_on_depth():
    rng = np.random.default_rng(0)
    log_fold = np.zeros((4000, 200))
    depth = rng.lognormal(0, 0.7, 4000)
    log_fold[:2000, :30] = 2 + 0.5 * np.log(depth[:2000, None])
    adata = counts_of(log_fold, rng, depth)

    def markers_correlation(**arguments):
        adata.obs["type"] = np.repeat(["on", "off"], 2000)
        expression = read_expression(adata, None, size_factors=depth, **arguments).expression
        (residuals,) = adjust(make_scores(expression, "copula")).gather()
        return np.corrcoef(residuals[:, :30].T)[np.triu_indices(30, 1)].mean()

    assert markers_correlation(cell_states="auto") < 0.02 < markers_correlation(covariates="type")


def test_states_come_from_all_genes_whichever_are_fitted():
    adata = mixed()
    assert states_of(adata, genes=["g0", "g1"]).equals(states_of(adata))


@pytest.mark.parametrize("max_cells", [10_000, 300])
def test_neither_order_nor_storage_changes_a_state(max_cells, monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "MAX_CELLS", max_cells)
    monkeypatch.setattr(sample, "N_GENES", 120)
    adata = mixed(doublet_rate=0.05)
    wanted = states_of(adata)
    assert adjusted_rand_score(adata.obs["state"], wanted.codes) > 0.85
    rng = np.random.default_rng(0)
    cells, genes = rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)
    assert states_of(adata[cells, genes].copy(), groups=["b", "a"]).equals(wanted[cells])
    adata.write_h5ad(tmp_path / "cells.h5ad")
    assert states_of(ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")).equals(wanted)
    adata.X = pytest.importorskip("dask.array").from_array(adata.X.toarray(), (170, -1))
    assert states_of(adata).equals(wanted)


@pytest.mark.parametrize("values", ["normalised", "logged", "scaled", "gaussian", "imputed"])
def test_states_are_found_in_values_that_are_not_counts(values):
    adata, layer = mixed(200), None
    if values in ("gaussian", "imputed"):
        layer = values
        (pp.gaussianize if values == "gaussian" else pp.impute_zip)(adata, "condition")
    else:
        adata.X = adata.X.toarray().astype(np.float32)
        steps = [sc.pp.normalize_total, sc.pp.log1p, sc.pp.scale]
        for step in steps[: 1 + ["normalised", "logged", "scaled"].index(values)]:
            step(adata)
    assert adjusted_rand_score(adata.obs["state"], states_of(adata, layer=layer).codes) > 0.95


def test_the_default_is_as_good_as_naming_the_states():
    adata = mixed(800, doublet_rate=0.05, n_batches=2)

    def fit(**arguments):
        tl.joint_network(adata, "condition", **arguments)
        score = scjgn.metrics.score(adata)
        return score["false_share"], score["n_edges"] * score["ppv"]

    false_share, n_true = fit()
    assert false_share < 0.12
    assert n_true > 0.9 * fit(cell_states=None, covariates=["state", "batch"])[1]
    assert fit(cell_states=None)[0] > 0.3


def test_named_covariates_are_kept_and_a_tiny_condition_is_not_adjusted_away():
    adata = mixed([400, 10], n_states=6)
    adata.obs["age"] = np.sqrt(np.arange(adata.n_obs) % 7)
    terms = read_expression(adata, "condition", covariates="age", cell_states="auto")
    terms = terms.expression.covariates.toarray()
    assert np.corrcoef(terms[:, 0], adata.obs["age"])[0, 1] == pytest.approx(1)
    assert np.linalg.matrix_rank(terms[:400]) == 1 + 2 * 5
    assert np.linalg.matrix_rank(terms[400:]) == 2


def test_a_column_serves_as_the_states():
    adata = mixed()
    found = read_expression(adata, "condition", cell_states="auto")
    adata.obs["mine"] = found.states
    named = read_expression(adata, "condition", cell_states="mine")
    assert (named.expression.covariates != found.expression.covariates).nnz == 0
    with pytest.raises(ValueError, match="cell_states must be 'auto', None or"):
        read_expression(adata, "condition", cell_states=True)
    adata.obs.loc["c3", "mine"] = np.nan
    with pytest.raises(ValueError, match="1 of the cells have no state"):
        read_expression(adata, "condition", cell_states="mine")


def test_states_are_stored_shown_and_removed(tmp_path):
    adata = mixed(state_shares=[[6, 3, 1], [1, 1, 0]])
    adata.obs["half"] = np.tile(["x", "y"], adata.n_obs // 2)
    tl.shrinkage_network(adata, "condition", genes=adata.var_names[:5], split_by="half")
    adata.write_h5ad(tmp_path / "fit.h5ad")
    adata = ad.read_h5ad(tmp_path / "fit.h5ad")
    states, table = adata.obs["shrinkage_network_state"], get.states(adata)
    sizes = adata.obs.groupby(["half", "condition", states], observed=True).size()
    assert table["n_cells"].tolist() == sizes.tolist()
    assert get.states(adata, split="y")["proportion"].sum() == pytest.approx(2)
    for state, markers in zip(table["state"], table["markers"], strict=True):
        counts = adata[:, markers.split(", ")].to_df()
        assert (counts[states == state].mean() > 3 * counts[states != state].mean()).all()

    heat_map, bars = pl.states(adata, n_genes=2, show=False)
    assert sum(bar.get_width() for bar in bars.patches) == adata.n_obs
    assert heat_map.images[0].get_array().argmax(0).tolist() == [0, 0, 1, 1, 2, 2]
    plt.close("all")

    tl.shrinkage_network(adata, "condition", genes=adata.var_names[:5], cell_states=None)
    assert "shrinkage_network_state" not in adata.obs
    with pytest.raises(KeyError, match="without cell states"):
        get.states(adata)


def test_one_state_is_drawn_without_markers():
    adata = simulate(50, 20)
    tl.shrinkage_network(adata, "condition")
    assert pl.states(adata, show=False).get_title() == "1 state"
    assert get.states(adata)["markers"].tolist() == ["", ""]
    plt.close("all")


def test_simulated_doublets_hold_two_cells_and_states_their_shares():
    adata = mixed(2000, state_shares=[[8, 1, 1], [1, 1, 8]], doublet_rate=0.1, depth_sd=0)
    obs, totals = adata.obs, np.ravel(adata.X.sum(1))
    assert totals[obs["doublet"]].mean() / totals[~obs["doublet"]].mean() == pytest.approx(2, 0.05)
    single = obs[~obs["doublet"]]
    shares = pd.crosstab(single["condition"], single["state"].astype(str), normalize="index")
    np.testing.assert_allclose(shares, [[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]], atol=0.03)
    with pytest.raises(ValueError, match="state_shares"):
        simulate(n_states=2, state_shares=[1, 2, 3])
