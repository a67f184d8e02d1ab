"""A file saved in storage format 1 (by data/make_format_1.py) stays readable."""

from functools import partial
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest

from every_step import NETWORKS, assert_equal, run, untouched
from scjgn import get, pl, tl


@pytest.fixture
def adata():
    yield ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    plt.close("all")


def test_edges_are_read_as_they_were(adata):
    then = adata.uns["edges_then"]
    assert len(then) >= 8
    assert_equal(get.edges(adata, "joint_network")[then.columns], then)


@pytest.mark.parametrize("key", NETWORKS)
def test_each_network_shows_the_simulated_chain(adata, key):
    pathway = "first" if key == "pathway_networks" else None
    assert adata.uns[key]["format_version"] == 1
    pcor = get.matrix(adata, key, group="CD4/CD8", pathway=pathway).abs().to_numpy()
    assert pcor.diagonal(1).mean() > 2 * pcor[np.triu_indices(len(pcor), 3)].mean()
    assert set(get.edges(adata, key)["group"]) == {"CD4/CD8", "B"}


def test_the_other_results_are_read_and_followed(adata):
    assert len(get.differences(adata, "joint_network", fdr=1)) == 8 * 7 // 2
    assert list(get.pathways(adata)["pathway"].unique()) == ["first", "last"]
    assert sum(map(len, get.modules(adata).values())) == adata.var["modules"].notna().sum() > 0
    pl.dropout(adata, "imputed", show=False)
    for layer in "imputed", "gaussian", None:
        tl.joint_network(adata, "condition", layer=layer)
        assert adata.uns["joint_network"]["params"]["depth_from"].endswith("size_factor']")


SETS = {"set": ["G1", "G2", "G3"]}


def _where(key):
    return {"key": key, "pathway": "first" if key == "pathway_networks" else None}


@pytest.mark.parametrize("key", NETWORKS)
def test_every_reader_opens_each_network(adata, key):
    where = _where(key)
    with untouched(adata):
        edges = get.edges(adata, group="B", **where)
        assert get.graph(adata, group="B", **where).number_of_edges() == len(edges) > 0
        assert len(get.hubs(adata, **where)) > 0
        assert len(get.neighbors(adata, edges["source"].iloc[0], **where)) > 0
        assert len(tl.enrich_neighbors(adata, "G2", SETS, min_genes=1, **where)) > 0
        for plot in pl.network, pl.heatmap, partial(pl.enrichment, gene="G2", gene_sets=SETS):
            assert plot(adata, show=False, **where) is not None
        if key in ("joint_network", "lasso_network", "pathway_networks"):
            assert pl.selection(adata, show=False, **where) is not None
    for read in get.states, pl.states:
        with pytest.raises(KeyError, match="without cell states"):
            read(adata, key=key)


def test_every_reader_opens_the_comparison_the_modules_and_the_layers(adata):
    with untouched(adata):
        assert len(get.comparisons(adata, "joint_network")) == 1
        assert len(get.rewiring(adata, "joint_network")) == 8
        assert len(get.memberships(adata)) > 0
        assert len(tl.enrich_modules(adata, SETS, min_genes=1)) > 0
        for plot in pl.differences, pl.volcano:
            assert plot(adata, key="joint_network", show=False) is not None
        for layer in "imputed", "gaussian":
            assert pl.dropout(adata, layer, show=False) is not None
    tl.score_modules(adata)
    assert pl.modules(adata, show=False) is not None


@pytest.mark.parametrize("key", NETWORKS)
def test_each_network_can_be_compared_saved_and_refitted(adata, key, tmp_path):
    edges = get.edges(adata, key)
    tl.compare_networks(adata, **_where(key))
    adata.write_h5ad(tmp_path / "compared.h5ad")
    adata = ad.read_h5ad(tmp_path / "compared.h5ad")
    assert_equal(get.edges(adata, key), edges)
    assert len(get.differences(adata, fdr=1, **_where(key))) >= 10
    assert get.differences(adata, **_where(key)).empty  # the two are alike
    run(key, adata)
    assert adata.uns[key]["format_version"] == 2
    assert get.edges(adata, key)["probability"].min() > 0
