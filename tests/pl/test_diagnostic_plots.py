import numpy as np
import pytest

import scjgn
from planted import plant


@pytest.fixture(scope="module")
def adata():
    adata = scjgn.datasets.simulate(200, 20)
    scjgn.tl.joint_network(adata, "condition", lambda1=[0.05, 0.1, 0.3], lambda2=[0, 0.05])
    return adata


def ringed(ax):
    return next(line for line in ax.lines if line.get_label() == "chosen").get_xydata()[0]


def test_selection_draws_every_fit_and_rings_the_best(adata):
    table = adata.uns["joint_network"]["selection"]
    ax = scjgn.pl.selection(adata)
    assert ringed(ax).tolist() == [table.loc[table["aic"].idxmin(), "lambda1"], 0]
    curves = scjgn.pl.selection(adata, criterion="bic").lines[:2]
    for curve, (_, fits) in zip(curves, table.groupby("lambda2"), strict=True):
        expected = fits.sort_values("lambda1")["bic"] - table["bic"].min()
        assert curve.get_ydata() == pytest.approx(expected.to_numpy())
    with pytest.raises(ValueError, match="'stars' is not one of"):
        scjgn.pl.selection(adata, criterion="stars")


def test_selection_has_a_panel_per_separate_fit(adata):
    adata = scjgn.tl.lasso_network(adata, "condition", copy=True)
    panels = scjgn.pl.selection(adata, "lasso_network")
    assert [ringed(ax)[0] for ax in panels] == list(adata.uns["lasso_network"]["lambda1"])


def test_selection_refuses_shrinkage(adata):
    adata = scjgn.tl.shrinkage_network(adata, copy=True)
    with pytest.raises(ValueError, match="tried no penalties"):
        scjgn.pl.selection(adata, "shrinkage_network")


@pytest.mark.parametrize("step", [scjgn.pp.gaussianize, scjgn.pp.impute_zip])
def test_dropout_draws_each_genes_zeros(adata, step):
    with pytest.raises(KeyError, match="impute_zip"):
        scjgn.pl.dropout(adata)
    arguments = {"method": "zip"} if step is scjgn.pp.impute_zip else {}
    cut = step(adata, "condition", copy=True, **arguments)[:, 5:]
    counts = cut[cut.obs["condition"] == "b"].to_df()

    fitted, observed = scjgn.pl.dropout(cut)[1].collections[0].get_offsets().data.T
    assert sorted(observed) == pytest.approx(sorted((counts == 0).mean()))
    assert np.abs(fitted - observed).max() < 0.1
    gene = cut.var_names[3]
    ax = scjgn.pl.dropout(cut, group="b", against="mean", annotate=gene)
    expected = [counts[gene].mean(), (counts[gene] == 0).mean()]
    assert ax.collections[1].get_offsets()[0].tolist() == pytest.approx(expected)
    assert ax.texts[-1].get_text() == gene


def test_enrichment_dots_are_shares():
    names = [f"G{i}" for i in range(21)]
    adata = plant([(1, 0, gene, 0.3) for gene in (1, 2, 3, 10)], names)
    sets = {"wide": names[10:20], "narrow": names[1:5], "missed": names[20:]}
    ax = scjgn.pl.enrichment(adata, "G0", sets)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["narrow", "wide"]
    assert [text.get_text() for text in ax.get_xticklabels()] == [
        "Background (20)",
        "a (0)",
        "b (4)",
    ]
    dots, background = ax.collections
    assert dots.get_offsets().tolist() == [[2, 0], [2, 1]]
    unit = dots.get_sizes()[0] / 0.75
    assert dots.get_sizes()[1] / unit == pytest.approx(0.25)
    assert background.get_sizes() / unit == pytest.approx([0.2, 0.5])

    empty = scjgn.pl.enrichment(scjgn.tl.enrich_neighbors(adata, "G0", sets, group="a"))
    assert empty.texts[0].get_text() == "No neighbours to test"
    with pytest.raises(TypeError, match="gene and gene_sets"):
        scjgn.pl.enrichment(adata)
