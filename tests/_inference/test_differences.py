import numpy as np
import pytest
from scipy import stats

from scjgn._counts.strata import Strata
from scjgn._inference.differences.balancing import MAX_UNITS, balance
from scjgn._inference.differences.contrasts import Contrast, Regression, overdispersion
from scjgn._inference.differences.effects import shared_neighbours
from scjgn._inference.differences.moderation import moderate
from scjgn._inference.differences.partial import choose_neighbours, partial_correlations
from scjgn._inference.differences.weighting import gene_pvalues, gene_weights

PAIR = Contrast((0, 1))


def strata_of(group, replicate, block=0, sizes=1):
    group, replicate, block, sizes = np.broadcast_arrays(group, replicate, block, sizes)
    return Strata(np.repeat(np.arange(len(group)), sizes), group, replicate, block)


def test_a_chain_is_found_and_its_partial_correlations_are_exact():
    pcor = np.diag([0.4, -0.3, 0.4, 0.2, 0.4], 1)
    covariance = np.linalg.inv(np.eye(6) - pcor - pcor.T)
    sd = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(sd, sd)
    neighbours = choose_neighbours(correlation, np.array([1000, 1000]), 5)
    np.testing.assert_array_equal(neighbours, pcor + pcor.T != 0)
    z, variance = partial_correlations(correlation, neighbours)
    np.testing.assert_allclose(np.tanh(z), pcor + pcor.T, atol=1e-6)  # single precision
    np.testing.assert_allclose(variance, sd**-2)


def test_no_gene_has_more_neighbours_than_a_small_group_can_afford():
    loadings = np.append(1, np.linspace(0.7, 0.9, 50))
    hub = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    assert shared_neighbours(hub, np.array([5000, 5000]))[0].sum() == 50
    assert shared_neighbours(hub, np.array([5000, 40])).sum(1).max() == 8


@pytest.mark.parametrize("paired", [True, False])
def test_balanced_designs_give_the_usual_t_tests(paired):
    means = np.random.default_rng(0).normal(size=(2, 8, 50))
    strata = strata_of(np.repeat([0, 1], 8), np.arange(16) % (8 if paired else 16))
    regression, values = Regression.of(PAIR, strata, np.full(16, 100)), np.vstack(means)
    variance, dof = regression.replicate_variance(values)
    expected = (stats.ttest_rel if paired else stats.ttest_ind)(means[1], means[0])
    np.testing.assert_allclose(regression.slope @ values / np.sqrt(variance), expected.statistic)
    np.testing.assert_allclose(regression.start @ values, means[0].mean(0))
    assert dof == pytest.approx(expected.df[0])


def test_partly_paired_variance_is_unbiased_within_blocks():
    group, replicate = np.repeat([0, 1], 8), np.repeat([0, 1, 2, 3, 0, 1, 4, 5], 2)
    rng = np.random.default_rng(0)
    strata = strata_of(group, replicate, np.arange(16) % 2)
    regression = Regression.of(PAIR, strata, rng.uniform(20, 500, 16))
    values = rng.normal(size=(16, 20000)) / np.sqrt(regression.weight)[:, None]
    values += 5 * strata.block[:, None]
    variance, _ = regression.replicate_variance(values)
    assert variance.mean() == pytest.approx(np.mean((regression.slope @ values) ** 2), rel=0.03)


def test_a_trend_is_the_least_squares_line():
    place, values = np.array([0, 0.1, 0.5, 1]), np.array([1.0, 3, 2, 7])
    regression = Regression.of(Contrast((0, 1, 2, 3), place), strata_of(range(4), 0), np.ones(4))
    line = [regression.slope @ values, regression.start @ values]
    np.testing.assert_allclose(line, np.polyfit(place, values, 1), rtol=1e-6)


def test_overdispersion_ignores_a_few_real_changes():
    z = np.random.default_rng(0).normal(size=5000)
    z[:100] = 10
    assert overdispersion(z) < 1.1
    assert overdispersion(2 * z) == pytest.approx(4, rel=0.1)


def test_moderation_recovers_the_prior():
    rng = np.random.default_rng(0)
    true = 50 * 8 / rng.chisquare(8, 20000)
    ratios = true * rng.chisquare(5, 20000) / 5
    moderated, dof = moderate(ratios, 5, np.zeros(20000))
    np.testing.assert_allclose(dof, 13, rtol=0.05)
    np.testing.assert_allclose(moderated, (8 * 50 + 5 * ratios) / 13, rtol=0.05)


def test_balancing_gives_both_groups_the_same_shares():
    strata = strata_of([0, 0, 0, 1, 1], 0, [0, 1, 2, 0, 1], [90, 10, 7, 30, 70])
    shares = strata.total(balance(PAIR, strata).weight)
    np.testing.assert_allclose(shares, [0.72, 0.28, 0, 0.72, 0.28], rtol=1e-6)


def test_bundles_keep_a_donors_samples_together():
    strata = strata_of(np.repeat([0, 1], 100), np.arange(200) % 100, sizes=10)
    bundled = balance(PAIR, strata).strata
    first, second = bundled.replicate[bundled.of_cell].reshape(2, -1)
    np.testing.assert_array_equal(first, second)
    assert len(set(first)) == MAX_UNITS


def test_a_pairs_weight_ignores_its_own_test():
    ends = np.array(np.triu_indices(100, 1))
    z, linked = np.random.default_rng(0).normal(size=4950), np.full(4950, 0.05)
    before, _ = gene_weights(z, linked, ends)
    z[0] = 6
    after, _ = gene_weights(z, linked, ends)
    # It moves only the fitted share of rewired genes, which all pairs have in common.
    np.testing.assert_allclose(after[:, 0], before[:, 0], atol=0.05)
    assert after[0, 1] > 5 * before[0, 1]


def test_a_genes_pvalue_is_the_least_qvalue_of_its_pairs():
    ends = np.array(np.triu_indices(8, 1))
    pvalues = np.random.default_rng(0).random(28) ** 3
    expected = [stats.false_discovery_control(pvalues[(ends == g).any(0)]).min() for g in range(8)]
    np.testing.assert_allclose(gene_pvalues(pvalues, np.ones((2, 28)), ends), expected)
