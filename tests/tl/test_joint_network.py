import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad

import scjgn
from scjgn.datasets import simulate


def matrices(adata, kind="precision"):
    groups = adata.uns["joint_network"]["groups"]
    return np.array([scjgn.get.matrix(adata, group=group, kind=kind) for group in groups])


@pytest.mark.parametrize("penalty", ["fused", "group"])
def test_given_penalties_give_the_joint_lasso_of_the_correlations(penalty):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 12)) @ (np.eye(12) + 0.3 * np.eye(12, k=1))
    adata = AnnData(values)
    adata.obs["condition"] = np.repeat(["a", "b"], [400, 100])
    options = {"transform": "none", "size_factors": None, "penalty": penalty}
    scjgn.tl.joint_network(adata, "condition", lambda1=0.1, lambda2=0.03, **options)
    correlations = [np.corrcoef(x.T) for x in (values[:400], values[400:])]
    fit = scjgn.ggm.joint_graphical_lasso(
        correlations, 0.1, 0.03, penalty=penalty, weights=[4 / 3, 2 / 3]
    )
    np.testing.assert_allclose(matrices(adata), fit.precision, atol=1e-4)


def test_the_default_matrix_is_the_maximum_likelihood_fit_on_the_edges():
    values = simulate(400, 40, n_conditions=1, scenario="identical", zero_inflation=False).to_df()
    adata = AnnData(np.log1p(values))
    scjgn.tl.joint_network(adata, transform="none", size_factors=None)
    precision, edges = scjgn.get.matrix(adata, kind="precision"), scjgn.get.edges(adata)
    ends = tuple(precision.index.get_indexer(edges[end]) for end in ("source", "target"))
    assert np.count_nonzero(np.triu(precision, 1)) == len(edges) > 20
    assert np.linalg.eigvalsh(precision).min() > 0
    # The likelihood equations: the fitted covariance is the sample's, on the edges.
    fitted, sample = np.linalg.inv(precision), np.corrcoef(adata.X.T)
    np.testing.assert_allclose(fitted[ends], sample[ends], atol=0.01)
    np.testing.assert_allclose(fitted.diagonal(), 1, atol=1e-4)


def test_penalties_change_the_matrix_and_not_the_edges():
    adata = simulate(300, 40)
    fits = [
        scjgn.tl.joint_network(adata, "condition", copy=True, **penalties)
        for penalties in ({}, {"lambda1": 0.02, "lambda2": 0}, {"lambda1": 0.9, "lambda2": 0.1})
    ]
    assert len({np.count_nonzero(matrices(fit)) for fit in fits}) == 3
    for fit in fits[1:]:
        pd.testing.assert_frame_equal(scjgn.get.edges(fit), scjgn.get.edges(fits[0]))


def test_n_cells_counts_the_cells_that_have_both_genes():
    adata = simulate(130, 40, counts="umi")
    scjgn.tl.joint_network(adata, "condition")
    detected = adata.to_df() > 0
    for edge in scjgn.get.edges(adata, fdr=1).iloc[::97].itertuples():
        own = detected[adata.obs["condition"] == edge.group]
        assert edge.n_cells == (own[edge.source] & own[edge.target]).sum()


def test_all_tests_of_an_added_gene_are_stored():
    adata = simulate(100, 20, n_background=520)
    scjgn.tl.joint_network(adata, "condition", add_genes="g3")
    assert len(scjgn.get.edges(adata, around="g3", fdr=1)) > 2 * 500
    with pytest.raises(ValueError, match="stored up to"):
        scjgn.get.edges(adata, around="g4", fdr=1)


def test_each_split_is_fitted_as_if_alone():
    adata = simulate(400, 40)
    adata.obs["type"] = np.tile(["x", "y"], 400)
    adata.obs.loc[adata.obs_names[:4], "type"] = "rare"
    options = {"size_factors": None, "cell_states": None}
    with pytest.warns(UserWarning, match="Skipped.*'rare'"):
        split = scjgn.tl.joint_network(adata, "condition", split_by="type", copy=True, **options)
    own = adata[adata.obs["type"] == "y"]
    alone = scjgn.tl.joint_network(own, "condition", copy=True, **options)
    assert set(scjgn.get.edges(split)["split"]) == {"x", "y"}
    # The count model's priors draw on all splits, which can tip a doubtful edge.
    both = scjgn.get.edges(split, split="y").merge(
        scjgn.get.edges(alone), on=["group", "source", "target"]
    )
    assert len(both) >= 0.9 * len(scjgn.get.edges(alone)) > 20
    np.testing.assert_allclose(both["pcor_x"], both["pcor_y"], atol=0.03)


def test_a_prior_helps_as_far_as_it_is_true():
    n_true = {"none": 0, "half": 0, "random": 0}
    for seed in range(2):
        adata, rng = simulate(200, rng=seed), np.random.default_rng(seed)
        truth = {group: scjgn.metrics.true_pcor(adata, group) != 0 for group in "ab"}
        pairs, is_link = np.transpose(np.triu_indices(100, 1)), truth["a"].to_numpy()
        links = rng.permutation(pairs[is_link[tuple(pairs.T)]])[:170]
        drawn = rng.permutation(pairs)
        lists = {"none": None, "half": np.r_[links, drawn[:170]], "random": drawn[:340]}
        for name, listed in lists.items():
            prior = None if listed is None else pd.DataFrame(np.array(adata.var_names)[listed])
            scjgn.tl.joint_network(adata, "condition", prior=prior)
            edges = scjgn.get.edges(adata)
            n_true[name] += sum(truth[x.group].loc[x.source, x.target] for x in edges.itertuples())
            if name == "half":
                assert edges["in_prior"].mean() > 0.5
    assert n_true["half"] > 1.15 * n_true["none"]
    assert n_true["random"] == pytest.approx(n_true["none"], rel=0.05)


def test_a_prior_of_other_names_is_refused():
    with pytest.raises(ValueError, match="No pair in prior="):
        scjgn.tl.joint_network(simulate(50, 20), "condition", prior=[("TP53", "MDM2")])


@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic"])
def test_the_selected_fit_is_the_best_in_the_stored_table(criterion):
    adata = simulate(300, 40)
    scjgn.tl.joint_network(adata, "condition", criterion=criterion)
    record = adata.uns["joint_network"]
    table = record["selection"]
    best = table.loc[table[criterion].idxmin()]
    assert best["selected"]
    assert best["lambda1"] == record["params"]["lambda1"]
    assert record["convergence"]["gap"] <= 1e-8


def test_stars_keeps_how_often_each_edge_was_selected():
    adata = simulate(400, 40)
    scjgn.tl.joint_network(adata, "condition", criterion="stars")
    frequency = adata.varp["joint_network_frequency_a"].toarray()
    is_edge = np.triu(np.asarray(scjgn.metrics.true_pcor(adata, "a")), 1) != 0
    assert 0 <= frequency.min() < frequency.max() <= 1
    assert frequency[is_edge].mean() > 3 * frequency[np.triu(~is_edge, 1)].mean()


@pytest.mark.parametrize("dtype", ["category", float])
def test_a_batch_that_shifts_means_makes_no_edges_once_named(dtype):
    rng = np.random.default_rng(1)
    batch = rng.integers(0, 2, 2000)
    means = 5 * np.exp(np.outer(batch, rng.normal(0, 0.5, 40)) + rng.normal(0, 0.4, (2000, 40)))
    adata = AnnData(rng.poisson(means))
    adata.obs["condition"] = np.repeat(["a", "b"], 1000)
    adata.obs["batch"] = pd.Series(batch, adata.obs_names).astype(dtype)
    scjgn.tl.joint_network(adata, "condition", cell_states=None)
    assert len(scjgn.get.edges(adata)) > 10
    scjgn.tl.joint_network(adata, "condition", cell_states=None, covariates="batch")
    assert len(scjgn.get.edges(adata)) <= 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"penalty": "ridge"}, "penalty='ridge' is not one of"),
        ({"lambda1": -1}, "lambda1 must be positive"),
        ({"lambda2": [0.1, np.nan]}, "lambda2 must be zero or positive"),
        ({"weights": [1, 2, 3]}, "weights must be 2 positive numbers"),
        ({"ebic_gamma": 2}, "ebic_gamma must lie between"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    adata = simulate(50, 20)
    with pytest.raises(ValueError, match=message):
        scjgn.tl.joint_network(adata, "condition", **arguments)
    assert "joint_network" not in adata.uns


def test_a_tiny_condition_beside_a_large_one_is_named():
    with pytest.warns(UserWarning, match="'b' has 20 cells"):
        scjgn.tl.joint_network(simulate([1000, 20], 20), "condition")


def test_known_partners_are_linked_in_blood_cells():
    adata = scjgn.datasets.pbmc()
    scjgn.tl.joint_network(adata, "cell_type")
    edges = scjgn.get.edges(adata)
    assert {"S100A8", "S100A9"} in [set(pair) for pair in edges[["source", "target"]].to_numpy()]


@pytest.mark.parametrize("name", ["depth_null", "umi_null"])
def test_the_null_files_have_at_most_five_edges(external_data, name):
    adata = read_h5ad(external_data / "data" / "simulated" / f"{name}.h5ad")
    scjgn.tl.joint_network(adata, "condition", mask_var="in_network")
    assert len(scjgn.get.edges(adata)) <= 5


def test_edges_around_a_gene_and_a_gene_that_was_not_fitted():
    adata = simulate(500, 40)
    scjgn.tl.joint_network(adata, "condition", genes=adata.var_names[:30])
    every, own = scjgn.get.edges(adata), scjgn.get.edges(adata, around="g3")
    assert 0 < len(own) == ((every["source"] == "g3") | (every["target"] == "g3")).sum()
    with pytest.raises(KeyError, match=r"has 'g35', but .* was fitted on other genes"):
        scjgn.get.edges(adata, around="g35")


def test_a_number_of_genes_is_not_taken_for_a_name():
    with pytest.raises(TypeError, match="takes names"):
        scjgn.tl.joint_network(simulate(50, 20), "condition", genes=10)
