"""Every public function behind one call each, so that a test can run across them all."""

import warnings
from collections.abc import Mapping
from contextlib import contextmanager
from functools import cache, partial

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scjgn
from scjgn import get, pl, pp, tl
from scjgn._anndata.lazy import in_memory

N_GENES = 10
GENES = [f"G{i}" for i in range(N_GENES)]


@cache
def _clean():
    made = scjgn.datasets.simulate(
        [100, 80], N_GENES, scenario="identical", graph="band", depth_sd=0.5, n_background=20
    )
    adata = ad.AnnData(sparse.csr_matrix(made.X, dtype=np.int32), obs=made.obs[["condition"]])
    adata.obs_names = [f"cell{i:03}" for i in range(adata.n_obs)]
    adata.var_names = [f"G{i}" for i in range(adata.n_vars)]
    return adata


def clean():
    """Counts of two conditions, "a" and "b", in which ``GENES`` form a chain."""
    return _clean().copy()


def _joint(adata, groupby, **arguments):
    return tl.joint_network(adata, groupby, lambda1=[0.1, 0.2], lambda2=0.05, **arguments)


def _pathways(adata, groupby, **arguments):
    names = adata.var_names if "gene_symbols" not in arguments else GENES
    sets = {"all": list(names)}
    return tl.pathway_networks(adata, groupby, sets, lambda1=0.1, lambda2=0.05, **arguments)


def _compared(adata, groupby, *, copy=False, **arguments):
    fitted = _joint(adata, groupby, copy=copy, **arguments)
    return tl.compare_networks(fitted if copy else adata, "joint_network", copy=copy)


NETWORKS = {
    "joint_network": _joint,
    "shrinkage_network": tl.shrinkage_network,
    "lasso_network": tl.lasso_network,
    "psi_network": tl.psi_network,
    "pathway_networks": _pathways,
}
LAYERS = {"imputed": pp.impute_zip, "gaussian": pp.gaussianize}
WRITERS = NETWORKS | LAYERS | {"size_factor": pp.size_factors}
STEPS = WRITERS | {"compare_networks": _compared}
WITH_DEPTH = [step for step in STEPS if step != "size_factor"]
COUNT_ONLY = ["imputed", "size_factor"]


def across(steps=STEPS):
    return pytest.mark.parametrize("step", list(steps))


def in_turn(name, values, steps=STEPS):
    """Pair each value with every third step, so that both are covered at a third of the cost."""
    pairs = [
        (step, value)
        for i, step in enumerate(steps)
        for j, value in enumerate(values)
        if (i + j) % 3 == 0
    ]
    return pytest.mark.parametrize(("step", name), pairs)


def run(step, adata, groupby="condition", **arguments):
    """Run a step on ``GENES`` unless others are named, and return the object with the result."""
    if "mask_var" not in arguments:
        arguments.setdefault("genes", GENES)
    result = STEPS[step](adata, groupby, **arguments)
    return adata if result is None else result


def _by_pair(table, sides, values):
    ends = np.sort(table[["source", "target"]].to_numpy(str), axis=1).T
    groups = np.sort(table[sides].astype(str).to_numpy(str), axis=1).T
    return table[values].set_index([*groups, *ends]).stack()


def outcome(step, adata, names=None):
    """Return a step's result as numbers labelled by cell, gene and condition, in sorted order."""
    if step == "size_factor":
        return pd.Series(np.asarray(adata.obs[step]), list(adata.obs_names)).sort_index()
    if step in LAYERS:
        names = adata.var_names if names is None else adata.var[names]
        layer = sparse.csr_array(in_memory(adata.layers[step])).toarray()
        table = pd.DataFrame(layer, list(adata.obs_names), list(names))
        return table.loc[:, np.asarray(adata.var[f"{step}_genes"])].stack().sort_index()
    if step == "compare_networks":
        table = get.differences(adata, "joint_network", fdr=1)
        return _by_pair(table, ["group1", "group2"], ["pvalue"]).sort_index()
    edges = get.edges(adata, step, fdr=float(adata.uns[step]["max_qvalue"]))
    matrices = {
        str(group): get.matrix(adata, step, group=group).stack()
        for group in edges["group"].cat.categories
    }
    fitted = pd.concat(matrices).to_frame("fitted").stack()
    # Large q-values follow the order of p-values that may differ by rounding alone.
    edges["qvalue"] = edges["qvalue"].clip(upper=0.25)
    tests = _by_pair(edges, ["group"], ["pcor", "pvalue", "qvalue"])
    return pd.concat([tests, fitted]).sort_index()


@cache
def expected(step):
    return outcome(step, run(step, clean()))


def assert_same(found, wanted, atol=1e-3):
    assert len(wanted) > 0
    assert list(found.index) == list(wanted.index)
    np.testing.assert_allclose(found, wanted, atol=atol, rtol=1e-4, equal_nan=False)


def assert_positive_definite(adata):
    for group in get.edges(adata)["group"].cat.categories:
        precision = get.matrix(adata, group=group, kind="precision").to_numpy()
        np.testing.assert_allclose(precision, precision.T, atol=1e-10)
        assert np.linalg.eigvalsh(precision)[0] > 0


def assert_finite(step, adata):
    assert np.isfinite(outcome(step, adata)).all()
    if step in NETWORKS:
        assert_positive_definite(adata)


def assert_equal(found, wanted):
    """Compare objects, records, tables or arrays by their values."""
    if isinstance(wanted, ad.AnnData):
        for slot in ("X", "obs", "var", "uns", "layers", "obsm", "varm", "varp"):
            assert_equal(getattr(found, slot), getattr(wanted, slot))
    elif isinstance(wanted, pd.DataFrame):
        assert list(found.columns) == list(wanted.columns)
        assert list(found.index) == list(wanted.index)
        assert_equal(dict(found.items()), dict(wanted.items()))
    elif isinstance(wanted, Mapping):
        assert set(found) == set(wanted)
        for name in wanted:
            assert_equal(found[name], wanted[name])
    elif sparse.issparse(wanted):
        assert_equal(found.toarray(), wanted.toarray())
    elif np.asarray(wanted).dtype == object:
        assert list(map(str, np.ravel(found))) == list(map(str, np.ravel(wanted)))
    else:
        np.testing.assert_array_equal(found, wanted)


@contextmanager
def untouched(adata):
    before = adata.copy()
    yield
    assert_equal(adata, before)


@contextmanager
def quietly():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield


def _plot(function):
    def draw(adata):
        function(adata, show=False)
        plt.close("all")

    return draw


READERS = {
    "get.edges": get.edges,
    "get.matrix": lambda adata: get.matrix(adata, group=adata.obs["condition"].iloc[0]),
    "get.graph": lambda adata: get.graph(adata, group=adata.obs["condition"].iloc[0]),
    "get.hubs": get.hubs,
    "get.differences": get.differences,
    "get.rewiring": get.rewiring,
    "get.comparisons": get.comparisons,
    "get.neighbors": lambda adata: get.neighbors(adata, "G3"),
    "get.states": get.states,
    "get.memberships": lambda adata: get.memberships(tl.modules(adata, copy=True)),
    "get.modules": lambda adata: get.modules(tl.modules(adata, copy=True)),
    "tl.enrich_neighbors": lambda adata: tl.enrich_neighbors(adata, "G3", {"set": ["G2", "G4"]}),
    "pl.enrichment": _plot(partial(pl.enrichment, gene="G3", gene_sets={"set": ["G2", "G4"]})),
    "pl.network": _plot(pl.network),
    "pl.heatmap": _plot(pl.heatmap),
    "pl.differences": _plot(pl.differences),
    "pl.volcano": _plot(pl.volcano),
    "pl.selection": _plot(pl.selection),
}
