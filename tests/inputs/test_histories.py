"""Whatever was done to the counts, the planted pairs are found and no others, or it is refused."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.neighbors import kneighbors_graph

from every_step import quietly
from planted_counts import assert_planted, counts, found
from scjgn import pp
from scjgn._anndata import read_expression


def read(adata, **arguments):
    return read_expression(adata, "condition", **arguments)


def logged(adata):
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


@pytest.mark.parametrize("recorded", [False, True])
def test_antibodies_are_neither_genes_nor_depth(recorded):
    rna, rng = counts(300), np.random.default_rng(1)
    tags = rng.poisson(rng.lognormal(4, 0.8, (300, 1)), (300, 20))
    var = pd.DataFrame({"feature_types": ["Gene Expression"] * 300 + ["Antibody Capture"] * 20})
    both = ad.AnnData(np.hstack([rna.X, tags]), rna.obs.copy(), var.rename(str))
    if recorded:
        both.obs["total_counts"] = both.X.sum(1)
    with quietly():
        reading = read(both)
    assert reading.genes.max() == 299
    np.testing.assert_allclose(reading.expression.size_factors, read(rna).expression.size_factors)
    factors = (pp.size_factors(x, copy=True).obs["size_factor"] for x in (both, rna))
    np.testing.assert_allclose(*factors)


def test_the_census_records_depth_as_raw_sum():
    adata = counts(300)
    adata.obs["raw_sum"] = adata.X.sum(1)
    assert read(adata[:, :12]).params["depth_from"] == "obs['raw_sum']"


def test_size_factors_of_separate_samples_are_not_one_depth():
    parts = [pp.size_factors(counts(300, seed=seed), copy=True) for seed in (0, 1)]
    assert read(parts[0]).params["depth_from"] == "obs['size_factor']"
    joined = ad.concat(parts, index_unique="-", uns_merge="same")
    assert read(joined).params["depth_from"] == "the totals of X"


def test_emptied_cells_are_left_out_but_not_those_that_lack_a_few_genes():
    adata = counts(300)
    adata.obs["total_counts"] = adata.X.sum(1)
    adata.X[:7] = 0
    with pytest.warns(UserWarning, match="^7 cells have no counts"):
        read(adata)
    assert read(adata[:, 10:15]).expression.cells.sizes.sum() == 300


def test_copies_of_cells_count_once():
    once = counts(300)
    upsampled = once[np.r_[:300, np.random.default_rng(0).integers(0, 300, 500)]]
    with pytest.warns(UserWarning, match="500 cells are exact copies"):
        assert np.flatnonzero(read(upsampled).expression.cells.group >= 0).max() == 299


def test_cells_that_coincide_by_chance_all_count():
    adata = counts(3000, 12, log_means=(-2, -1))
    assert adata.to_df().duplicated().sum() > 1000
    with quietly():
        assert read(adata).expression.cells.sizes.sum() == adata.X.any(1).sum()


def _neighbors(adata):
    return kneighbors_graph(logged(adata.copy()).X, 15, include_self=True)


def _low_rank(adata):
    left, sizes, right = np.linalg.svd(logged(adata).X, full_matrices=False)
    return (left[:, :20] * sizes[:20]) @ right[:20]


@pytest.mark.parametrize(
    "change",
    [
        lambda adata: _neighbors(adata) @ logged(adata).X / 15,
        lambda adata: _neighbors(adata) @ adata.X,
        _low_rank,
    ],
    ids=["smoothed", "metacells", "low rank"],
)
def test_cells_that_share_their_noise_are_refused(change):
    adata = counts(1000, 100)
    adata.X = change(adata.copy())
    with pytest.raises(ValueError, match=r"not independent.*smoothed or imputed"):
        read(adata)


@pytest.mark.parametrize("form", [lambda adata: adata, logged], ids=["counts", "logged"])
def test_cells_drawn_again_with_fresh_noise_are_not_refused(form):
    rng = np.random.default_rng(0)
    drawn = rng.poisson(counts(500).X[rng.integers(0, 500, 2000)]).astype(np.float32)
    assert len(read_expression(form(ad.AnnData(drawn)), None, genes=["0", "1"]).genes) == 2


def test_cells_drawn_again_and_again_are_not_each_a_state():
    rng = np.random.default_rng(0)
    drawn = rng.poisson(counts(300).X[rng.integers(0, 300, 4000)])
    adata = ad.AnnData(drawn, {"condition": np.resize(["a", "b"], 4000)})
    adata.var_names = "G" + adata.var_names
    assert len(read(adata, cell_states="auto").states.categories) <= 100
    assert found(adata)[0] == 5


@pytest.mark.parametrize(("n_types", "log_mean"), [(200, 4), (8, 6)])
def test_counts_of_very_distinct_types_are_not_refused(n_types, log_mean):
    rng = np.random.default_rng(0)
    means = rng.lognormal(log_mean, 2, (n_types, 200))[rng.integers(0, n_types, 2000)]
    assert len(read_expression(ad.AnnData(rng.poisson(means)), None, genes=["0", "1"]).genes) == 2


def test_many_conditions_with_means_of_their_own_are_not_refused():
    rng, condition = np.random.default_rng(0), np.arange(2000) % 50
    values = rng.normal(0, 3, (50, 60))[condition] + rng.normal(0, 0.2, (2000, 60))
    adata = ad.AnnData(values, pd.DataFrame({"condition": condition}).rename(str))
    with quietly():
        assert len(read(adata, size_factors=None).groups) == 50


@pytest.mark.parametrize("method", ["zip", "mcimpute"])
def test_imputed_counts_without_their_record_are_refused(method):
    imputed = pp.impute_zip(counts(600, 100), "condition", method=method, copy=True)
    with pytest.raises(ValueError, match="imputed"):
        read(ad.AnnData(imputed.layers["imputed"], imputed.obs[["condition"]]))


@pytest.mark.parametrize("n_genes", [50, 200])
@pytest.mark.parametrize("name", ["umi_pbmc3k", "fulllength_kolodziejczyk2015_mesc"])
def test_real_cell_types_are_not_taken_for_smoothing(external_data, name, n_genes):
    adata = logged(ad.read_h5ad(external_data / "data" / "real" / f"{name}.h5ad"))
    variable = np.argsort(-adata.to_df().var().to_numpy())[:n_genes]
    with quietly():
        assert len(read_expression(adata[:, variable], None).genes) == n_genes


def test_a_few_negative_estimates_are_refused():
    adata, rng = counts(300), np.random.default_rng(1)
    adata.X = np.where(rng.random(adata.shape) < 0.001, -0.4, adata.X * rng.uniform(0.8, 1, 300))
    with pytest.raises(ValueError, match="negative entries"):
        read(adata)


@pytest.mark.parametrize("largest", [1, 8])
def test_a_panel_divided_by_its_total_and_logged_in_base_ten(largest):
    adata = counts(4000, 25, log_means=(0, 2))
    adata.X[:, -1] *= largest
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata, base=10)
    assert_planted(adata)


def test_zeros_that_combat_set_apart_by_batch_link_no_genes():
    adata = logged(counts(log_means=(-3, 1)))
    sc.pp.combat(adata, "batch")
    assert_planted(adata)
