import numpy as np
import pytest
from matplotlib.collections import LineCollection

import scjgn
from planted import plant, replant
from programmes import loadings_of, simulate
from scjgn import pl, tl

NAMES = [f"G{i}" for i in range(8)]


@pytest.fixture(scope="module")
def adata():
    counts = simulate(1200, loadings_of([12, 8], 40))
    tl.coexpression(counts, "condition", size_factors="depth", cell_states=None)
    return tl.modules(counts, copy=True)


def texts(ax):
    return [text.get_text() for text in ax.texts]


def legend(panels):
    return [x.get_text() for ax in panels if ax.get_legend() for x in ax.get_legend().get_texts()]


def n_solid_and_broken(ax):
    (lines,) = (x for x in ax.collections if isinstance(x, LineCollection))
    solid = sum(dashes is None for _, dashes in lines.get_linestyles())
    return solid, len(lines.get_segments()) - solid


def test_links_and_partners_are_told_apart(adata):
    both = replant(adata.copy(), [(0, 0, 1, 0.3), (0, 0, 30, 0.2)])
    panels = pl.network(both, around="G000", fdr=2e-3)
    assert [n_solid_and_broken(ax) for ax in panels] == [(2, 10), (0, 11)]
    assert {"direct", "coexpressed", "Correlation"} <= set(legend(panels))
    assert "Kind" not in legend(pl.network(both, "coexpression"))


def test_programmes_are_dashed():
    planted = plant([(0, 0, 1, 0.3), (0, 1, 2, 0.3), (0, 2, 3, 0.3)], NAMES, ["a"])
    planted.uns["joint_network"]["edges"]["kind"] = ["direct", "program", "program"]
    ax = pl.network(planted)
    assert n_solid_and_broken(ax) == (1, 2)
    assert "program" in legend([ax])


def test_an_untested_gene_is_a_cross():
    planted = plant([(0, 0, 1, 0.3), (0, 2, 3, 0.3), (1, 0, 4, 0.2)], NAMES)
    planted.uns["joint_network"]["active"][1, 2] = False
    first, second = panels = pl.network(planted)
    assert len(second.collections) == len(first.collections) + 1
    assert len(second.collections[-1].get_offsets()) == 1
    assert "not tested" in legend(panels)
    assert "Not tested" in texts(pl.network(planted, around="G2")[1])


def test_without_fdr_the_matrix_is_drawn():
    planted = plant([(0, 0, 1, 0.3), (0, 2, 3, 0.3, 0.9)], NAMES, ["a"])
    assert "1 edge" in texts(pl.network(planted))
    assert "2 untested pairs" in texts(pl.network(planted, fdr=None))
    assert "1 untested pair" in texts(pl.network(planted, fdr=None, around="G2"))


def test_modules_fold_into_nodes(adata):
    labels = texts(pl.network(adata, fold=True, group="a"))
    assert {"Module 0 (12)", "Module 1 (8)"} <= set(labels)
    assert not set(labels) & set(adata.var_names[:20])
    ax = pl.network(adata, around="G000", fold="0", group="a", fdr=1e-3)
    assert set(texts(ax)) == {"G000", "Module 0 (11)", "1 edge"}
    with pytest.raises(KeyError, match="no module '7'"):
        pl.network(adata, fold="7")


def test_modules_against_conditions(adata):
    together = pl.modules(adata).images[0].get_array()
    assert np.asarray(together) == pytest.approx(np.full((2, 2), 0.49), abs=0.08)
    scored = tl.score_modules(adata, copy=True)
    means = scored.obs.groupby("condition", observed=True)[["module_0", "module_1"]].mean()
    assert np.asarray(pl.modules(scored)[1].images[0].get_array()) == pytest.approx(means.T.values)


def test_the_heatmap_has_the_correlations(adata):
    ax = pl.heatmap(adata, group="a", genes=["G000", "G001"])
    assert ax.images[0].get_array()[0, 1] == pytest.approx(
        scjgn.get.matrix(adata, group="a").iloc[0, 1]
    )


@pytest.mark.parametrize("plot", [pl.network, pl.heatmap])
def test_hundreds_of_conditions_say_what_is_left_out(plot):
    edges = [(k, 0, 1, 0.3) for k in range(200)] + [(150, 2, 3, 0.3)]
    planted = plant(edges, NAMES, [f"c{k}" for k in range(200)])
    with pytest.warns(UserWarning, match="24 of 200 panels"):
        panels = plot(planted)
    assert len(panels) == 24
    assert panels[-1].get_title() == "c150"
    assert any("24 of 200" in text for text in texts(panels[0]))
    assert max(panels[0].figure.get_size_inches()) < 25
