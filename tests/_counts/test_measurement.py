import numpy as np
import pytest
from anndata import AnnData

import scjgn
from scjgn._anndata import read_expression
from scjgn._counts.scores import make_scores


def scores_of(counts, **options):
    return make_scores(read_expression(AnnData(counts), None, **options).expression, "copula")


def test_zeros_are_dropouts_or_off_as_other_genes_show():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(2000, 20))
    levels[:, 1::2] = 0.7 * levels[:, ::2] + 0.7 * levels[:, 1::2]
    is_zero = np.hstack([levels[:, :10] < -0.5, rng.random((2000, 10)) < 0.3])
    (model,) = scores_of(
        rng.poisson(40 * np.exp(0.4 * levels)) * ~is_zero, size_factors=None
    ).models
    np.testing.assert_allclose(model.off, np.repeat([0.3, 0], 10), atol=0.05)
    np.testing.assert_allclose(model.dropout, np.repeat([0, 0.3], 10), atol=0.05)


@pytest.mark.parametrize("depth_sd", [0, 0.5])
def test_a_few_genes_total_is_depth_only_if_depth_varies(depth_sd):
    rng = np.random.default_rng(1)
    levels = rng.normal(size=(2000, 8))
    levels[:, 1] += 0.5 * levels[:, 0]
    levels[:, 3] -= 0.5 * levels[:, 2]
    counts = rng.poisson(20 * np.exp(0.5 * levels + rng.normal(0, depth_sd, (2000, 1))))
    assert (scores_of(counts).expression.depth is None) == (depth_sd == 0)
    adata = scjgn.tl.joint_network(AnnData(counts), copy=True)
    assert set(scjgn.get.edges(adata)["source"]) == {"0", "2"}
