import numpy as np
import pytest

from programmes import simulate
from scjgn._anndata import read_expression
from scjgn._counts.model.measurement import residual_response
from scjgn._counts.poisson_noise import poisson_noise
from scjgn._counts.residuals import adjust
from scjgn._counts.scores import make_scores

MEANS = np.tile([0.1, 0.5, 2, 10, 500], 2)
LOG_SD = np.repeat([0.5, 1.3], 5)


def scored(adata):
    return make_scores(read_expression(adata, None, size_factors="depth").expression, "copula")


def test_the_model_gives_how_scores_follow_true_levels():
    adata = simulate(30_000, np.zeros((10, 1)), MEANS, LOG_SD)
    residuals, z = adjust(scored(adata)), adata.layers["level"]
    (scores,), (rounding, sampling, loading) = residuals.gather(), residuals.measurement
    linear = (scores * z).mean(0)
    assert 1 - sampling[0] == pytest.approx(linear**2, abs=0.025)
    assert 1 - rounding[0] == pytest.approx(residuals.variance[0], abs=0.04)
    assert loading[0] == pytest.approx(linear / LOG_SD, rel=0.1)
    _, curvature = residual_response(residuals.scores.models[0], np.ones(10), None)
    assert curvature == pytest.approx((scores * (z**2 - 1)).mean(0) / linear, abs=0.1)


def test_dropout_is_noise():
    adata = simulate(20_000, np.full((3, 1), 0.7), 300)
    adata.X = adata.X.toarray() * (np.random.default_rng(1).random(adata.shape) < [1, 0.8, 0.5])
    residuals = adjust(scored(adata))
    linear = (residuals.gather()[0] * adata.layers["level"]).mean(0)
    assert 1 - residuals.measurement.sampling_noise[0] == pytest.approx(linear**2, abs=0.03)


def test_cells_in_which_a_gene_is_off_cannot_be_told_apart():
    adata = simulate(5000, np.full((12, 1), 0.8), 300)
    z = adata.layers["level"]
    adata.X = adata.X.toarray() * (z > np.r_[-9, np.linspace(-1, 1, 11)])
    residuals = adjust(scored(adata))
    linear = (residuals.gather()[0] * z).mean(0)
    assert 1 - residuals.measurement.sampling_noise[0] == pytest.approx(linear**2, abs=0.06)


def test_rare_genes_borrow_their_dispersion():
    model = scored(simulate(1000, np.zeros((300, 1)), 0.1)).models[0]
    assert model.size.max() > 100
    reliability, _ = residual_response(model, np.ones(300), None)
    assert 0.04 < reliability.min() < reliability.max() < 0.1


def test_poisson_noise_is_measured_for_any_levels():
    rng = np.random.default_rng(0)
    adata = simulate(20_000, np.zeros((10, 1)), MEANS)
    on_or_off = np.where(rng.random(adata.shape) < 0.3, 3, 0.05) * np.exp(adata.layers["level"] / 3)
    depth = adata.obs["depth"].to_numpy()
    adata.X, again = rng.poisson(depth[:, None] * MEANS * on_or_off, (2, *adata.shape)).astype(
        float
    )
    scores = scored(adata)
    again = np.minimum(again, adata.X.max(0))
    apart = scores.gather()[0] - scores.scorers[0](again, np.log(scores.expression.size_factors))
    assert poisson_noise(scores)[0] == pytest.approx(apart.var(0) / 2, rel=0.1, abs=0.005)
