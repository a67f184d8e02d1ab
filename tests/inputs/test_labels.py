"""Conditions and covariates, as people label them."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scjgn
from every_step import (
    LAYERS,
    NETWORKS,
    READERS,
    WITH_DEPTH,
    across,
    assert_finite,
    assert_same,
    clean,
    expected,
    in_turn,
    outcome,
    quietly,
    run,
    untouched,
)

LABELS = {
    "objects": lambda is_b: np.where(is_b, "b", "a").astype(object),
    "pandas text": lambda is_b: pd.array(np.where(is_b, "b", "a"), dtype="string"),
    "integers": lambda is_b: np.where(is_b, 10, 2),
    "nullable booleans": lambda is_b: pd.array(is_b, dtype="boolean"),
    "unused categories": lambda is_b: pd.Categorical(np.where(is_b, "b", "a"), ["z", "a", "b"]),
}


@in_turn("kind", LABELS)
def test_types_of_labels(step, kind):
    adata = clean()
    labels = LABELS[kind]((adata.obs["condition"] == "b").to_numpy())
    adata.obs["condition"] = labels
    found = outcome(step, run(step, adata))
    found = found.rename({str(labels[0]): "a", str(labels[-1]): "b"})
    if step == "compare_networks":
        found, wanted = (x.droplevel([0, 1]) for x in (found, expected(step)))
        assert_same(found, wanted)
    else:
        assert_same(found.sort_index(), expected(step))


def with_more_cells(n_cells, label):
    more = clean()[:n_cells].copy()
    more.obs_names, more.obs["condition"] = "more" + more.obs_names, label
    return ad.concat([clean(), more])


@across()
def test_cells_without_a_label_are_counted_and_left_out(step):
    adata = with_more_cells(7, "a")
    adata.obs["condition"] = adata.obs["condition"].where(np.arange(adata.n_obs) < 180)
    with pytest.warns(UserWarning, match="7 cells have no label"):
        run(step, adata)
    assert_same(outcome(step, adata[:180]), expected(step))


@across()
def test_cells_without_counts_are_counted_and_left_out(step):
    adata = with_more_cells(7, "a")
    adata.X = adata.X.toarray() * (np.arange(adata.n_obs) < 180)[:, None]
    with pytest.warns(UserWarning, match="7 cells have no counts"):
        run(step, adata)
    assert_same(outcome(step, adata[:180]), expected(step))


ODD = ["CD4/CD8", "CD4_CD8", "cd4_CD8", "IFN-γ 6h", "a\\b", "", "é" * 300, "..", "$x_1$ <&\"'"]  # noqa: RUF001


def oddly_labelled(labels):
    adata = clean()
    adata.obs["condition"] = pd.Categorical.from_codes(np.arange(180) % len(labels), labels)
    return adata


@across(NETWORKS | LAYERS)
def test_odd_labels_are_kept_as_typed_and_can_be_saved(step, tmp_path):
    adata = run(step, oddly_labelled(ODD))
    adata.write_h5ad(tmp_path / "odd.h5ad")
    adata.write_zarr(tmp_path / "odd.zarr")
    for loaded in ad.read_h5ad(tmp_path / "odd.h5ad"), ad.read_zarr(tmp_path / "odd.zarr"):
        assert list(loaded.uns[step]["groups"]) == ODD
        assert_same(outcome(step, loaded), outcome(step, adata), atol=0)
    names = [name.casefold() for name in [*adata.varp, *adata.var]]
    assert len(set(names)) == len(names)


@pytest.fixture(scope="module")
def odd_network():
    return run("compare_networks", oddly_labelled(ODD[-4:]))


@pytest.mark.parametrize("reader", READERS)
def test_odd_labels_can_be_read_and_drawn(odd_network, reader):
    with untouched(odd_network):
        READERS[reader](odd_network)


@across(WITH_DEPTH)
def test_a_small_condition_is_named(step):
    adata = with_more_cells(9, "rare")
    with untouched(adata), pytest.raises(ValueError, match=r"'rare' has 9.*groups=\['a', 'b'\]"):
        run(step, adata)
    assert_same(outcome(step, run(step, adata, groups=["a", "b"])[:180]), expected(step))


def test_one_condition_is_a_plain_graphical_lasso():
    adata = clean()
    scjgn.tl.joint_network(adata, "condition", groups="a", lambda1=0.1)
    scjgn.tl.lasso_network(adata, "condition", groups="a", lambda1=0.1)
    sets = {"all": adata.var_names}
    scjgn.tl.pathway_networks(adata, "condition", sets, groups="a", lambda1=0.1)
    alone = scjgn.get.matrix(adata, "lasso_network")
    for key in "joint_network", "pathway_networks":
        np.testing.assert_allclose(scjgn.get.matrix(adata, key), alone, atol=2e-3)


@across()
def test_twenty_conditions_of_ten_cells(step):
    adata = with_more_cells(20, "a")
    adata.obs["condition"] = np.arange(200) // 10
    assert_finite(step, run(step, adata, genes=["G0", "G1", "G2", "G3"]))


@across(["joint_network", "pathway_networks"])
def test_a_small_condition_is_not_swamped_in_silence(step):
    adata = ad.concat([clean()] * 6, index_unique="-")
    adata.X = np.random.default_rng(0).poisson(adata.X.toarray())
    adata.obs["condition"] = np.where(np.arange(adata.n_obs) < 20, "few", "many")
    with pytest.warns(UserWarning, match="'few' has 20 cells"):
        run(step, adata)


@across()
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groupby": "Condition"}, "Did you mean 'condition'"),
        ({"groups": ["a", "c"]}, "no group 'c'"),
        ({"layer": "spliced"}, "no layer 'spliced'"),
        ({"gene_symbols": "symbol"}, "no column 'symbol'"),
    ],
)
def test_unknown_names(step, arguments, message):
    with pytest.raises(KeyError, match=message):
        run(step, clean(), **arguments)


@across([*NETWORKS, "compare_networks"])
def test_covariates_that_say_nothing_change_nothing(step):
    adata = clean()
    adata.obs["constant"], adata.obs["one batch"] = 3.0, "x"
    run(step, adata, covariates=["constant", "one batch", "condition"])
    assert_same(outcome(step, adata), expected(step))


@across([*NETWORKS, "compare_networks"])
def test_collinear_and_missing_covariates(step):
    adata = clean()
    adata.obs["age"] = np.random.default_rng(0).normal(size=adata.n_obs)
    wanted = outcome(step, run(step, adata[5:].copy(), covariates="age"))
    adata.obs["months"] = (12 * adata.obs["age"] + 1e6).where(np.arange(adata.n_obs) >= 5)
    with pytest.warns(UserWarning, match="5 cells have no value of the covariate 'months'"):
        run(step, adata, covariates=["age", "months"])
    assert_same(outcome(step, adata), wanted)


@across(NETWORKS)
def test_a_covariate_with_a_label_for_each_cell(step):
    adata = clean()
    adata.obs["barcode"] = adata.obs_names
    with quietly(), untouched(adata), pytest.raises(ValueError, match="fewer covariates"):
        run(step, adata, covariates="barcode")
