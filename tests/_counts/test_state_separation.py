"""The test of whether cells are apart, on densities whose answer is known."""

import numpy as np
import pytest

from scjgn._counts.cells import Cells
from scjgn._counts.sources.sliced import SlicedSource
from scjgn._counts.states.sample import MAX_CELLS, choose_cells
from scjgn._counts.states.separation import crowding_by_bend, has_valley, positions


def apart(points, is_second):
    points = points.reshape(len(points), -1)
    position = positions(points, is_second)
    return has_valley(position, crowding_by_bend(points, is_second, position))


@pytest.mark.parametrize("density", ["normal", "uniform", "exponential", "lognormal"])
@pytest.mark.parametrize("n_cells", [30, 300, 30_000])
def test_no_cut_of_one_density_is_a_valley(density, n_cells):
    rng = np.random.default_rng(0)
    for quantile in np.linspace(0.15, 0.9, 16):
        points = getattr(rng, density)(size=n_cells)
        assert not apart(points, points > np.quantile(points, quantile))


@pytest.mark.parametrize(
    ("sizes", "distance", "expected"),
    [((5000, 5000), 2.5, False), ((500, 500), 4.5, True), ((2000, 10), 7, True)],
)
def test_two_normal_groups_are_apart_from_some_distance(sizes, distance, expected):
    is_second = np.repeat([False, True], sizes)
    points = np.random.default_rng(0).normal(distance * is_second)
    assert apart(points, is_second) == expected


def test_a_bend_is_no_valley():
    angle = np.random.default_rng(0).uniform(-2.3, 2.3, 5000)
    arc = np.column_stack([np.sin(angle), np.cos(angle)])
    assert has_valley(positions(arc, angle > 0))
    assert not apart(arc, angle > 0)


def test_the_sample_takes_small_groups_whole_and_shares_out_the_rest():
    group = np.repeat([0, 1, 2, -1], [100, 50_000, 20_000, 500])
    cells = Cells(SlicedSource(np.empty((len(group), 0))), group, 3)
    order = np.random.default_rng(0).permutation(len(group))
    share = (MAX_CELLS - 100) // 2
    assert np.bincount(group[choose_cells(cells, order, 100)]).tolist() == [100, share, share]
    assert choose_cells(cells, order, 20_000).sum() < 1000
