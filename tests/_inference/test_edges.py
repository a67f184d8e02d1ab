from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse, stats

import scjgn
from scjgn._anndata import read_expression
from scjgn._counts.moments import compute_moments
from scjgn._counts.residuals import adjust
from scjgn._counts.scores import make_scores
from scjgn._inference import noise
from scjgn._inference.edges import EdgeOptions, find_edges, link_prior, mixture, propagation
from scjgn._inference.edges.mixture import Mixture
from scjgn.datasets import simulate
from scjgn.ggm._regression import RIDGE, Rows, regress
from scjgn.metrics import true_pcor

UMI = {"counts": "umi", "depth_sd": 0.5, "n_background": 100}


def fitted(adata):
    scjgn.tl.joint_network(adata, "condition", mask_var="in_network")
    return adata


def pairs(edges):
    return {frozenset(pair) for pair in zip(edges["source"], edges["target"], strict=True)}


def umi_counts(levels, mean, rng):
    adata = AnnData(rng.poisson(mean * np.exp(0.8 * levels / levels.std(0))))
    adata.obs["condition"] = "all"
    return adata


def test_a_regression_is_the_posterior_on_calibrated_predictors():
    rng = np.random.default_rng(0)
    correlation = np.corrcoef((rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6))).T)
    others, added = ~np.eye(6, dtype=bool), rng.normal(0, 0.2, (6, 6)) * ~np.eye(6, dtype=bool)
    mean, precision = rng.normal(0, 0.2, (6, 5)), rng.uniform(100, 1000, (6, 5))
    priors = {"information": 300, "prior_mean": mean.ravel(), "prior_precision": precision.ravel()}
    calibration = Rows.of(sparse.csr_array(added))
    fit = regress(correlation, sparse.csr_array(others), calibration=calibration, **priors)
    for gene, own in enumerate(others):
        predictors, entries = np.eye(5) + added[np.ix_(own, own)], slice(5 * gene, 5 * gene + 5)
        gram = predictors @ (correlation[np.ix_(own, own)] + RIDGE * np.eye(5)) @ predictors.T
        covariance = np.linalg.inv(300 * gram + np.diag(precision[gene]))
        cross = 300 * predictors @ correlation[own, gene] + precision[gene] * mean[gene]
        np.testing.assert_allclose(fit.slope[entries], covariance @ cross, atol=1e-3)
        np.testing.assert_allclose(fit.variance[entries], covariance.diagonal(), rtol=1e-2)


def test_the_posterior_is_bayes_rule_over_every_configuration():
    rng = np.random.default_rng(1)
    z, scale = rng.normal(0, 2.5, (2, 20)), rng.uniform(10, 30, (2, 20))
    strengths, weights = np.array([0.1, 0.25, -0.1, -0.25]), np.array([0.4, 0.1, 0.3, 0.2])
    presence = np.array([[0.9, 0.7], [0.3, 0.5]])
    beliefs, _ = Mixture(strengths, weights, presence, 0.6).step(z, scale, np.full(20, 0.2))

    centre = strengths[:, None, None] * scale
    linked, unlinked = (
        stats.norm.pdf(z, centre, np.hypot(1, mixture._SPREAD * centre)),
        stats.norm.pdf(z),
    )
    total, first_present = 0.8 * unlinked.prod(0), 0
    for present in np.array([[0, 0], [0, 1], [1, 0], [1, 1]], dtype=bool):
        shared, separate = np.where(present, presence, 1 - presence).prod(1)
        density = np.where(present[:, None], linked, unlinked)
        mass = 0.2 * 0.6 * shared * (weights @ density.prod(1))
        mass += 0.2 * 0.4 * separate * np.tensordot(weights, density, 1).prod(0)
        total, first_present = total + mass, first_present + present[0] * mass
    np.testing.assert_allclose(beliefs.probability[0], first_present / total, atol=1e-9)


@pytest.mark.parametrize("design", [{}, UMI, {**UMI, "graph": "hub"}])
def test_few_reported_edges_are_false(design):
    scores = [scjgn.metrics.score(fitted(simulate(1500, rng=seed, **design))) for seed in (0, 1)]
    assert np.mean([score["false_share"] for score in scores]) < 0.09
    assert np.mean([score["mcc"] for score in scores]) > 0.6


@pytest.mark.parametrize("design", [{"depth_sd": 0.5}, UMI])
def test_independent_genes_have_no_edges(design):
    assert len(scjgn.get.edges(fitted(simulate(500, scenario="null", **design)))) <= 2


def test_a_path_through_a_noisy_gene_is_not_an_edge():
    rng = np.random.default_rng(2)
    levels = rng.normal(size=(20_000, 30))
    levels[:, 1:5] += 0.7 * levels[:, :1]
    adata = umi_counts(levels, np.r_[1, np.full(29, 10)], rng)
    scjgn.tl.joint_network(adata, "condition", size_factors=None)
    # The scores' own partial correlation is far from 0, so a plain test would report it.
    assert np.linalg.inv(np.corrcoef(np.log1p(adata.X).T))[1, 2] < -0.05
    assert pairs(scjgn.get.edges(adata)) == {frozenset({"0", str(leaf)}) for leaf in range(1, 5)}


def test_genes_of_one_programme_are_linked():
    rng = np.random.default_rng(3)
    levels = rng.normal(size=(2000, 30))
    levels[:, :5] = 0.2 * levels[:, :5] + rng.normal(size=(2000, 1))
    adata = umi_counts(levels, 3, rng)
    scjgn.tl.joint_network(adata, "condition", size_factors=None)
    edges = scjgn.get.edges(adata)
    assert pairs(edges[edges["kind"] == "program"]) == set(map(frozenset, combinations("01234", 2)))


@pytest.mark.parametrize(("n_members", "loading"), [(3, 0.97), (8, 0.75), (20, 0.9)])
def test_a_programme_is_neither_explained_away_nor_called_direct(n_members, loading):
    rng = np.random.default_rng(3)
    levels = rng.normal(size=(1500, 60))
    levels[:, :n_members] *= np.sqrt(1 - loading**2)
    levels[:, :n_members] += loading * rng.normal(size=(1500, 1))
    levels[:, 51] += levels[:, 50]
    adata = umi_counts(levels, 3, rng)
    scjgn.tl.joint_network(adata, size_factors=None)
    edges = scjgn.get.edges(adata)
    assert pairs(edges[edges["kind"] == "direct"]) == {frozenset({"50", "51"})}
    members = set().union(*pairs(edges[edges["kind"] == "program"]))
    assert members == set(map(str, range(n_members)))


def test_a_tighter_tolerance_changes_hardly_an_edge():
    adata, found = scjgn.datasets.pbmc(), []
    for tol in 1e-3, 1e-5:
        scjgn.tl.joint_network(adata, "cell_type", tol=tol)
        assert adata.uns["joint_network"]["edge_test"]["converged"]
        found.append({tuple(x) for x in scjgn.get.edges(adata).iloc[:, :3].to_numpy()})
    assert len(found[0] ^ found[1]) <= 1 < 50 < len(found[0])


def test_running_out_of_rounds_is_said(monkeypatch):
    monkeypatch.setattr(propagation, "_MAX_ROUNDS", 3)
    with pytest.warns(UserWarning, match="did not converge"):
        adata = fitted(simulate(200, 40))
    assert not adata.uns["joint_network"]["convergence"]["converged"]


def test_the_noise_is_that_of_the_process_that_made_the_counts():
    rounded = fitted(simulate(1000, zero_inflation=False))
    assert np.median(rounded.uns["joint_network"]["noise"]) < 0.1
    rng = np.random.default_rng(5)
    levels = rng.normal(size=(5000, 30))
    sampled = umi_counts(levels, np.geomspace(0.3, 30, 30), rng)
    scjgn.tl.joint_network(sampled, size_factors=None)
    scores = stats.norm.ppf(stats.rankdata(sampled.X, axis=0) / 5001)
    truth = 1 - np.corrcoef(scores.T, levels.T).diagonal(30) ** 2
    np.testing.assert_allclose(sampled.uns["joint_network"]["noise"][0], truth, atol=0.06)


def test_cells_that_share_their_noise_make_no_edges():
    rng = np.random.default_rng(6)
    cells = rng.normal(size=(200, 80))
    reading = read_expression(AnnData(cells), None, transform="none", size_factors=None)
    moments = compute_moments(adjust(make_scores(reading.expression, "none")))
    # As if each cell were there four times.
    tests, _ = find_edges(replace(moments, dof=4 * moments.dof), EdgeOptions())
    assert tests.details["edge_test"]["inflation"][0] == pytest.approx(4, rel=0.15)
    assert (tests.table["qvalue"] <= 0.05).sum() <= 1


def test_depth_that_is_left_over_makes_no_edges():
    adata = simulate(3000, 120, scenario="null", n_conditions=1, counts="umi", depth_sd=0.25)
    scjgn.tl.joint_network(adata, size_factors=None, cell_states=None)
    assert len(scjgn.get.edges(adata)) <= 2


def test_the_surest_edges_keep_their_order():
    rng = np.random.default_rng(7)
    values = rng.normal(size=(5000, 6))
    values[:, 1::2] += [0.3, 0.6, 0.9] * values[:, ::2]
    adata = AnnData(values)
    scjgn.tl.joint_network(adata, transform="none", size_factors=None)
    edges = scjgn.get.edges(adata).set_index("source")["probability"]
    assert edges["0"] < edges["2"] < edges["4"] < 1


def test_a_negligible_effect_is_no_edge_in_any_number_of_cells():
    values = np.random.default_rng(8).normal(size=(400_000, 4))
    values[:, 1] += 0.012 * values[:, 0]
    assert stats.pearsonr(*values.T[:2]).pvalue < 1e-9
    adata = AnnData(values)
    scjgn.tl.joint_network(adata, transform="none", size_factors=None)
    assert scjgn.get.edges(adata).empty


@pytest.mark.parametrize(
    ("module", "name", "without", "design"),
    [
        (link_prior, "_MAX_PRIOR", 0.999, {"n_cells": 200}),
        (propagation, "_LEAK_ERROR", 0.0, {"n_cells": 20_000, "n_genes": 60, **UMI}),
        (noise, "_NONLINEAR", 0.5, {"n_cells": 5000, **UMI}),
    ],
)
def test_each_allowance_keeps_false_edges_out(module, name, without, design, monkeypatch):
    def false_share():
        fits = (fitted(simulate(rng=seed, **design)) for seed in range(100, 103))
        return np.mean([scjgn.metrics.score(adata)["false_share"] for adata in fits])

    with_it = false_share()
    monkeypatch.setattr(module, name, without)
    assert false_share() > 1.15 * with_it


def test_an_edge_of_one_condition_is_not_lent_to_the_others():
    adata = fitted(simulate(1000, n_conditions=3, n_differing=50))
    only_elsewhere = (true_pcor(adata, "a") == 0) & (true_pcor(adata, "b") != 0)
    edges = scjgn.get.edges(adata, group="a")
    ends = [adata.var_names.get_indexer(edges[end]) for end in ("source", "target")]
    assert np.asarray(only_elsewhere)[*ends].sum() < 0.08 * np.sum(np.asarray(only_elsewhere)) / 2


def test_sure_edges_make_no_room_for_unlikely_ones():
    adata = fitted(simulate(3000, 40, scenario="identical", n_changes=10, change_size=0.25))
    assert scjgn.get.edges(adata)["probability"].min() >= 0.5


def test_conditions_lend_each_other_strength():
    adata = fitted(simulate(200, n_conditions=4, scenario="identical"))
    together = len(scjgn.get.edges(adata, group="a"))
    scjgn.tl.joint_network(adata, "condition", groups="a")
    assert together > 1.5 * len(scjgn.get.edges(adata))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_cells", [40, 2000])
def test_identical_genes_are_linked_to_each_other_alone(n_cells):
    adata = umi_counts(
        np.random.default_rng(4).normal(size=(n_cells, 30)), 5, np.random.default_rng(5)
    )
    adata.X[:, 1:8], adata.X[:, 9] = adata.X[:, :1], adata.X[:, 8]
    scjgn.tl.joint_network(adata, "condition", size_factors=None)
    scjgn.tl.lasso_network(adata, method="mb", size_factors=None)
    for key in ("joint_network", "lasso_network"):
        assert np.isfinite(scjgn.get.edges(adata, key, fdr=1)[["pcor", "qvalue"]]).all(axis=None)
    found = pairs(scjgn.get.edges(adata, "joint_network"))
    assert {pair for pair in found if not pair <= set("01234567")} == {frozenset("89")}
