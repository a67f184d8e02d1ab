"""Which matrix is read, and what is made of values that are not whole counts."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc

import scjgn
from every_step import (
    COUNT_ONLY,
    GENES,
    NETWORKS,
    WITH_DEPTH,
    across,
    assert_finite,
    assert_same,
    clean,
    expected,
    outcome,
    quietly,
    run,
    untouched,
)


def logged(adata):
    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    return adata


def counts_in_a_layer():
    adata = clean()
    adata.layers["counts"] = adata.X.copy()
    adata = logged(adata)
    adata.X = adata.X.toarray()
    return sc.pp.scale(adata, copy=True)


def counts_in_a_wider_raw():
    adata = clean()
    adata.raw = adata.copy()
    return logged(adata)[:, GENES[::-1]].copy()


@across()
@pytest.mark.parametrize("make", [counts_in_a_layer, counts_in_a_wider_raw])
def test_after_the_usual_steps(step, make):
    assert_same(outcome(step, run(step, make())), expected(step))


@across()
def test_a_gene_that_only_raw_has(step):
    with pytest.raises(KeyError, match=r"'G20'.*adata.raw.to_adata\(\)"):
        run(step, counts_in_a_wider_raw(), genes=[*GENES, "G20"])


def cellxgene():
    adata = clean()
    adata.X = adata.X.astype(np.float32)
    adata.var["feature_name"] = [*adata.var_names[:-2], "twice", "twice"]
    adata.var["feature_name"] = adata.var["feature_name"].astype("category")
    adata.var_names = [f"ENSG{i:011}" for i in range(adata.n_vars)]
    adata.raw = adata.copy()
    return logged(adata)


@across()
def test_a_cellxgene_file(step):
    adata = run(step, cellxgene(), gene_symbols="feature_name")
    assert_same(outcome(step, adata, "feature_name"), expected(step))


@across()
def test_a_cellxgene_file_renamed_to_its_symbols(step):
    adata = cellxgene()
    adata.var_names = list(adata.var.pop("feature_name"))
    adata.var_names_make_unique()
    assert_same(outcome(step, run(step, adata)), expected(step))


@across(["joint_network", "shrinkage_network", "lasso_network"])
def test_repeated_symbols_are_never_merged(step):
    adata = run(step, cellxgene(), genes=None, gene_symbols="feature_name")
    shown = [f"twice ({name})" for name in adata.var_names[-2:]]
    assert list(scjgn.get.matrix(adata, group="a").index[-2:]) == shown
    scjgn.get.edges(adata, around=shown[0])
    with pytest.raises(ValueError, match="ambiguous"):
        scjgn.get.edges(adata, around="twice")


@across(COUNT_ONLY)
def test_steps_that_need_counts_say_where_they_looked(step):
    adata = logged(clean())
    with untouched(adata), pytest.raises(ValueError, match=r"counts.*X, layers.*raw\.X"):
        run(step, adata)


@across([step for step in WITH_DEPTH if step not in COUNT_ONLY])
def test_a_counts_layer_that_was_normalised_along_with_x(step):
    adata = logged(clean())
    wanted = outcome(step, run(step, adata, copy=True))
    adata.layers["counts"] = adata.X
    with pytest.warns(UserWarning, match=r"layers\['counts'\] does not hold counts"):
        assert_same(outcome(step, run(step, adata)), wanted)


def without_counts(form):
    adata = scjgn.datasets.simulate(
        600, 20, scenario="null", counts="umi", depth_sd=0.7, n_background=130
    )
    adata = ad.AnnData(adata.to_df().to_numpy(np.float32), adata.obs[["condition"]])
    totals = adata.X.sum(1)
    if form == "TPM":
        adata.X /= np.linspace(0.5, 5, adata.n_vars, dtype=np.float32)
    adata.X *= (1e6 if form == "TPM" else 1e4) / adata.X.sum(1, keepdims=True)
    if form != "TPM":
        adata.X = np.log1p(adata.X)
    if form == "regressed":
        terms = np.column_stack([totals**0, totals, np.random.default_rng(0).random(len(totals))])
        adata.X = adata.X - terms @ np.linalg.lstsq(terms, adata.X)[0]
    if form in ("scaled", "regressed"):
        adata.X = (adata.X - adata.X.mean(0)) / adata.X.std(0)
    return adata[:, :100].copy()


@across(NETWORKS)
@pytest.mark.parametrize("form", ["log", "scaled", "TPM", "regressed"])
def test_without_counts_depth_makes_no_edges(step, form):
    adata = without_counts(form)
    run(step, adata, genes=adata.var_names[:20])
    assert len(scjgn.get.edges(adata)) <= 1
    assert adata.uns[step]["params"]["transform"] == (
        "none" if form == "regressed" else "nonparanormal"
    )


@across(NETWORKS)
@pytest.mark.parametrize("scaled", [False, True])
def test_a_panel_normalised_by_its_own_total_makes_no_edges(step, scaled):
    adata = logged(scjgn.datasets.simulate(400, 20, scenario="null", counts="umi", depth_sd=0.5))
    if scaled:
        adata.X = adata.to_df().to_numpy()
        sc.pp.scale(adata, max_value=10)
    with quietly():
        assert len(scjgn.get.edges(run(step, adata, genes=None))) <= 2


def fractional():
    adata = clean()
    adata.X = adata.X.astype(float)
    adata.X.data *= np.random.default_rng(0).uniform(0.99, 1.01, adata.X.nnz)
    return adata


@across(NETWORKS)
def test_fractional_counts_are_never_ranked_in_silence(step):
    with pytest.warns(UserWarning, match="transform='copula'"):
        run(step, fractional())
    with pytest.warns(UserWarning, match="estimated counts"):
        adata = run(step, fractional(), transform="copula")
    found = outcome(step, adata).xs("fitted", level=-1)
    assert_same(found, expected(step).xs("fitted", level=-1), atol=0.05)


@across(COUNT_ONLY)
def test_fractional_counts_serve_the_count_models(step):
    with pytest.warns(UserWarning, match="estimated counts"):
        adata = run(step, fractional())
    np.testing.assert_allclose(outcome(step, adata), expected(step), rtol=0.1)


@across()
@pytest.mark.parametrize(("value", "what"), [(np.nan, "NaN"), (np.inf, "NaN"), (-1, "negative")])
def test_bad_entries_are_counted_and_a_gene_is_named(step, value, what):
    adata = clean()
    adata.X = adata.X.toarray().astype(float)
    adata.X[[3, 150, 170], [4, 4, 7]] = value
    with untouched(adata), pytest.raises(ValueError, match=f"3 {what}.*'G4'"):
        run(step, adata)


@across()
@pytest.mark.parametrize("cut", [np.s_[:0], np.s_[:, :0]], ids=["no cells", "no genes"])
def test_empty_objects(step, cut):
    with pytest.raises((ValueError, KeyError), match=r"cell|gene"):
        run(step, clean()[cut].copy(), genes=None)


@across()
def test_an_object_without_x(step):
    adata = clean()
    adata = ad.AnnData(None, adata.obs, adata.var, layers={"counts": adata.X})
    assert_same(outcome(step, run(step, adata)), expected(step))


@across()
def test_millions_of_reads_and_depths_a_thousand_fold_apart(step):
    adata, rng = clean(), np.random.default_rng(0)
    depth = np.geomspace(300, 300_000, adata.n_obs)[rng.permutation(adata.n_obs), None]
    dropped = rng.random(adata.shape) < 0.1
    adata.X = rng.poisson(depth * rng.gamma(8, 1, adata.shape)) * ~dropped
    assert adata.X.max() > 2e6
    assert_finite(step, run(step, adata))
    if step in NETWORKS:
        assert len(scjgn.get.edges(adata)) <= 1
    elif step in ("imputed", "gaussian"):
        probability = adata[:, GENES].to_df(f"{step}_dropout_prob").to_numpy()
        np.testing.assert_allclose(probability, dropped[:, : len(GENES)], atol=0.01)
