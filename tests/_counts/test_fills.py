import numpy as np
import pytest

import scjgn
from scjgn.datasets import simulate


@pytest.mark.parametrize(
    "arguments",
    [{}, {"mask_rate": 0.6}, {"method": "zip"}, {"method": "mcimpute"}, {"method": "poisson"}],
)
def test_neither_depth_nor_imputation_links_independent_genes(arguments):
    adata = simulate(300, 50, scenario="null", depth_sd=0.5, n_background=100)
    scjgn.pp.impute_zip(adata, "condition", mask_var="in_network", **arguments)
    scjgn.tl.joint_network(adata, "condition", layer="imputed")
    assert len(scjgn.get.matrix(adata, group="a")) == 50
    assert len(scjgn.get.edges(adata)) <= 3


def test_the_hybrid_keeps_chance_correlations_at_their_size():
    adata = simulate(400, 60, n_conditions=1, scenario="null")
    scjgn.pp.impute_zip(adata, size_factors=None)
    scjgn.pp.gaussianize(adata, layer="imputed")
    correlations = np.corrcoef(adata.layers["gaussian"].T)[np.triu_indices(60, 1)]
    assert correlations.std() * np.sqrt(400) < 1.08


def test_imputing_finds_more_than_ranking_the_counts():
    adata = simulate(400, 40, n_background=100)
    arguments = {"mask_var": "in_network", "transform": "nonparanormal"}
    scjgn.tl.joint_network(adata, "condition", key_added="observed", **arguments)
    scjgn.pp.impute_zip(adata, "condition", mask_var="in_network")
    scjgn.tl.joint_network(adata, "condition", layer="imputed")
    observed, imputed = (scjgn.metrics.score(adata, key) for key in ("observed", "joint_network"))
    assert imputed["auprc"] > observed["auprc"] + 0.1


def test_a_gene_that_is_all_imputed_in_a_condition_has_no_edges_there():
    adata = simulate(200, 20, scenario="identical", n_background=50)
    adata.X = adata.X.toarray()
    adata.X[:200, :5] = 0
    scjgn.pp.impute_zip(adata)
    scjgn.tl.joint_network(adata, "condition", layer="imputed")
    edges = scjgn.get.edges(adata)
    touches = edges[["source", "target"]].isin(adata.var_names[:5].tolist()).any(axis=1)
    assert set(edges["group"][touches]) == {"b"}


def test_the_dropout_layer_is_needed():
    adata = simulate(50, 20)
    scjgn.pp.impute_zip(adata, "condition", method="zip")
    del adata.layers["imputed_dropout_prob"]
    with pytest.raises(KeyError, match="imputed_dropout_prob"):
        scjgn.tl.joint_network(adata, "condition", layer="imputed")


@pytest.mark.parametrize(("n_genes", "seed"), [(100, 1), (100, 3), (130, 2)])
def test_a_rare_gene_does_not_become_a_measure_of_depth(n_genes, seed):
    adata = simulate(n_genes=n_genes, scenario="null", rng=seed)
    assert adata.var["true_mean"].min() < 0.1 or seed != 1
    scjgn.pp.impute_zip(adata, "condition", method="zip")
    scjgn.tl.joint_network(adata, "condition", layer="imputed")
    assert len(scjgn.get.edges(adata)) <= 5
