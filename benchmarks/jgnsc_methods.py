"""The methods that the JGNsc paper compares, each as a function from counts to two networks."""

import os

import numpy as np
from joblib import Memory
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

import scjgn

GROUPS = "a", "b"
AS_IN_THE_PAPER = {"criterion": "aic", "cell_states": None}
FOREST = "forest"
DEFAULT = "scjgn default"
IMPUTATIONS = {"hybrid": "hybrid", "ZIP only": "zip", "McImpute": "mcimpute", "Poisson": "poisson"}
METHODS = "no dropout", "hybrid", "ZIP only", "McImpute", "observed", FOREST, DEFAULT


def fit(adata, method, imputation=None):
    """Store the method's joint network; for the paper's methods, the penalised fit as it is."""
    network = {} if method == DEFAULT else dict(AS_IN_THE_PAPER)
    if method in IMPUTATIONS:
        scjgn.pp.impute_zip(adata, "condition", method=IMPUTATIONS[method], **imputation or {})
        network["layer"] = "imputed"
    elif method != DEFAULT:
        # The paper ranks whole matrices as they are, and its simulated cells are equally deep.
        layer = {"no dropout": "no_dropout", "observed": None}[method]
        network |= {"layer": layer, "transform": "nonparanormal", "size_factors": None}
    scjgn.tl.joint_network(adata, "condition", **network)


@Memory(os.environ.get("SCJGN_BENCHMARK_CACHE"), verbose=0).cache
def forest(counts, n_trees=50):
    """GENIE3 with extra trees: how much of each gene's variance the others explain, made symmetric.

    The trees are fitted one by one, because sklearn's forest spends more time around such small
    trees than in them.
    """
    values = np.asfortranarray((counts - counts.mean(0)) / counts.std(0).clip(1e-9), np.float32)
    n_genes = values.shape[1]
    importance = np.zeros((n_genes, n_genes))
    seeds = np.random.RandomState(0)
    tree = ExtraTreeRegressor(min_samples_leaf=5, max_features="sqrt", random_state=seeds)
    with config_context(skip_parameter_validation=True):
        for gene in range(n_genes):
            others = np.arange(n_genes) != gene
            predictors = values[:, others]
            for _ in range(n_trees):
                tree.fit(predictors, values[:, gene], check_input=False)
                importance[others, gene] += tree.tree_.compute_feature_importances(normalize=False)
    return (importance + importance.T) / (2 * n_trees)


def estimate(adata, method, **arguments):
    """Return conditions by genes by genes: partial correlations, or the forest's importances."""
    if method == FOREST:
        return np.array([forest(adata[adata.obs["condition"] == k].X.toarray()) for k in GROUPS])
    fit(adata, method, **arguments)
    names = adata.var_names
    fitted = (scjgn.get.matrix(adata, group=k) for k in GROUPS)
    return np.array([each.reindex(index=names, columns=names, fill_value=0) for each in fitted])


def ranking(adata, method, estimated):
    """Return what ranks the last fit's pairs: the default's probability, or else the estimate."""
    if method != DEFAULT:
        return estimated
    tests = scjgn.get.edges(adata, fdr=adata.uns["joint_network"]["max_qvalue"])
    ends = [adata.var_names.get_indexer(tests[end]) for end in ("source", "target")]
    probability = np.zeros_like(estimated)
    probability[tests["group"].cat.codes, *ends] = tests["probability"]
    return probability + probability.transpose(0, 2, 1)


def truth(adata):
    return np.array([scjgn.metrics.true_pcor(adata, k) for k in GROUPS])
