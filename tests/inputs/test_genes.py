"""Genes that are silent, rare, repeated or misspelt, and objects cut to a few of them."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import scjgn
from every_step import (
    GENES,
    NETWORKS,
    WITH_DEPTH,
    across,
    assert_finite,
    assert_positive_definite,
    assert_same,
    clean,
    expected,
    in_turn,
    outcome,
    quietly,
    run,
    untouched,
)
from scjgn import get


def dense():
    adata = clean()
    adata.X = adata.X.toarray()
    return adata


def touching(table, gene):
    return table[(table["source"] == gene) | (table["target"] == gene)]


@across([*NETWORKS, "compare_networks"])
@pytest.mark.parametrize("level", [0, 5])
def test_a_gene_that_varies_in_one_condition_only(step, level):
    adata = dense()
    # A gene whose links the 100 cells of "a" show by themselves.
    adata.X[adata.obs["condition"] == "b", 6] = level
    run(step, adata)
    assert set(touching(get.edges(adata, fdr=0.25), "G6")["group"]) == {"a"}
    assert not get.matrix(adata, group="b")["G6"].drop("G6").any()
    assert_positive_definite(adata)
    if step == "compare_networks":
        assert touching(get.differences(adata, fdr=0.99), "G6").empty


@across([*NETWORKS, "imputed"])
def test_genes_detected_in_almost_no_cell_are_left_out(step):
    adata = dense()
    adata.X[3:, 12] = 0
    wanted = outcome(step, run(step, adata, copy=True))
    with pytest.warns(UserWarning, match="left out: 'G12'"):
        run(step, adata, genes=[*GENES, "G12"])
    assert_same(outcome(step, adata), wanted)


@across(NETWORKS)
def test_rare_genes_are_recognised_after_scaling(step):
    adata = dense()
    adata.X[3:, 12] = 0
    adata.X = (adata.X - adata.X.mean(0)) / adata.X.std(0)
    with pytest.warns(UserWarning, match="left out: 'G12'"):
        run(step, adata, genes=[*GENES, "G12"])


@across()
def test_identical_genes_and_more_genes_than_cells(step):
    adata = dense()[90:110].copy()
    adata.X[:, 1] = adata.X[:, 0]
    with quietly():
        run(step, adata, genes=adata.var_names[:16])
    assert_finite(step, adata)
    if step == "joint_network":
        assert adata.uns[step]["convergence"]["converged"]


@across([step for step in WITH_DEPTH if step != "pathway_networks"])
def test_repeated_var_names_work_by_position(step):
    adata = clean()
    adata.var["was"] = adata.var_names
    adata.var_names = ["twice", "twice", *adata.var_names[2:]]
    run(step, adata, mask_var=np.arange(adata.n_vars) < len(GENES))
    if step in NETWORKS:
        with pytest.raises(ValueError, match="ambiguous"):
            scjgn.pl.network(adata, around="twice", show=False)
    adata.var_names = list(adata.var["was"])
    assert_same(outcome(step, adata), expected(step))


@across()
def test_repeated_cell_names(step):
    adata = clean()
    adata.obs_names = ["cell"] * adata.n_obs
    run(step, adata).obs_names = clean().obs_names
    assert_same(outcome(step, adata), expected(step))


@across()
def test_a_gene_list_as_people_type_it(step):
    typed = ["g0", " G1 ", "G2", *GENES[2:], "nope"]
    with pytest.warns(UserWarning, match="left out.*'nope'"):
        adata = run(step, clean(), genes=pd.Series(typed, dtype="string"))
    assert_same(outcome(step, adata), expected(step))


@across(["joint_network"])
@pytest.mark.parametrize("dtype", [bool, "boolean", int, float, str, "category"])
def test_variable_genes_however_they_are_marked(step, dtype):
    adata = clean()
    adata.var["highly_variable"] = adata.var_names.to_series().isin(GENES).astype(dtype)
    if dtype is float:
        adata.var.loc["G20", "highly_variable"] = np.nan
    assert_same(outcome(step, run(step, adata, genes=None)), expected(step))


@across()
@pytest.mark.parametrize("mask", [GENES, np.arange(30), np.ones(29, bool)])
def test_what_is_no_mask(step, mask):
    with pytest.raises((TypeError, ValueError), match="mask_var"):
        run(step, clean(), mask_var=mask)


@across()
def test_no_gene_found(step):
    adata = clean()
    with untouched(adata), pytest.raises(KeyError, match=r"None of the genes.*Did you mean 'G12'"):
        run(step, adata, genes=["G-12", "ACTB"])


@in_turn("record", ["total_counts", "n_counts", "raw"], WITH_DEPTH)
def test_a_cut_object_uses_its_recorded_depth(step, record):
    adata = clean()
    if record == "raw":
        adata.raw = adata.copy()
    else:
        adata.obs[record] = adata.to_df().sum(axis=1)
    assert_same(outcome(step, run(step, adata[:, GENES].copy())), expected(step))


@across(NETWORKS)
@pytest.mark.parametrize("counts", ["zip", "umi"])
def test_a_cut_object_without_a_recorded_depth(step, counts):
    adata = scjgn.datasets.simulate(500, 20, scenario="null", counts=counts, depth_sd=0.5)
    assert len(get.edges(run(step, adata, genes=None))) <= 4


@across(NETWORKS)
def test_an_empty_network_is_an_empty_table_and_a_plot_that_says_so(step):
    adata = clean()
    adata.X = np.random.default_rng(0).poisson(5, adata.shape)
    edges = get.edges(run(step, adata))
    assert edges.empty
    assert list(edges)[:6] == ["group", "source", "target", "pcor", "pvalue", "qvalue"]
    assert not get.hubs(adata)["degree"].any()
    assert get.graph(adata).number_of_edges() == 0
    for plot in scjgn.pl.network, scjgn.pl.heatmap:
        axes = np.ravel(plot(adata, show=False))
        assert any("no " in text.get_text().lower() for text in axes[0].texts)


@across(["joint_network", "lasso_network"])
def test_too_many_genes_for_a_dense_estimator(step):
    counts = np.random.default_rng(0).poisson(3, (24, 200_000)).astype(np.int8)
    adata = ad.AnnData(counts, obs={"condition": ["a", "b"] * 12})
    with quietly(), pytest.raises(ValueError, match=r"GB.*(psi|shrinkage)_network"):
        run(step, adata, mask_var=np.ones(adata.n_vars, bool))


@across(["joint_network", "lasso_network"])
def test_the_best_penalty_is_never_left_at_the_edge_of_the_grid(step):
    """The more cells, the smaller the best penalty: the grid has to follow it down."""
    chosen = []
    for n_cells in 100, 10_000:
        adata = scjgn.datasets.simulate(n_cells, 20, n_conditions=1, scenario="identical")
        getattr(scjgn.tl, step)(adata, "condition", criterion="bic", size_factors=None)
        table = adata.uns[step]["selection"]
        chosen.append(table.loc[table["selected"], "lambda1"].item())
        assert chosen[-1] > table["lambda1"].min()
    assert chosen[1] < chosen[0] / 3


def edges_among_unrelated(adata, fit, **arguments):
    with quietly():
        fit(adata, "condition", **arguments)
    return len(scjgn.get.edges(adata))


def unrelated_genes(n_genes):
    """So many cells that the least error in depth would show as edges."""
    adata = scjgn.datasets.simulate(5000, n_genes, scenario="null", depth_sd=0.5, rng=5)
    return adata[np.ravel(adata.X.sum(1)) > 0].copy()


@pytest.mark.parametrize("fit", [scjgn.tl.joint_network, scjgn.tl.shrinkage_network])
@pytest.mark.parametrize(("n_genes", "size_factors"), [(3, "auto"), (8, "auto"), (20, "pooled")])
def test_depth_from_a_handful_of_genes_makes_no_edges(fit, n_genes, size_factors):
    assert edges_among_unrelated(unrelated_genes(n_genes), fit, size_factors=size_factors) <= 1


@pytest.mark.parametrize("fit", [scjgn.tl.joint_network, scjgn.tl.shrinkage_network])
def test_a_panel_normalised_by_its_own_total_makes_few_edges(fit):
    adata = unrelated_genes(25)
    adata.X = adata.X.astype(np.float32)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    assert edges_among_unrelated(adata, fit) <= 5
    direct = get.edges(adata, fdr=1)["pvalue"].sort_values()
    scjgn.pp.gaussianize(adata, "condition")
    assert edges_among_unrelated(adata, fit, layer="gaussian") <= 5
    np.testing.assert_allclose(get.edges(adata, fdr=1)["pvalue"].sort_values(), direct, atol=0.01)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sets.gmt", "\ufeffchain\tna\tG2\tG3\tG4\t\t\r\n".encode()),
        ("sets.csv", b"Set;Gene\r\nchain;G2\r\nchain; g3\r\nchain;G4\r\n;\r\n"),
        ("sets.txt", "set\tgene\r\nchain\tG2\r\nchain\tG3\r\nchain\tG4\r\n".encode("utf-16")),
    ],
)
def test_gene_set_files_as_windows_and_spreadsheets_save_them(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    adata, results = run("joint_network", clean()), []
    for sets in tmp_path / name, {"chain": ["G2", "G3", "G4"]}:
        fitted = scjgn.tl.pathway_networks(adata, "condition", sets, copy=True)
        rows = scjgn.pl.enrichment(adata, "G3", sets, show=False).get_yticklabels()
        assert [row.get_text() for row in rows] == ["chain"]
        enriched = scjgn.tl.enrich_neighbors(adata, "G3", sets)
        results.append((get.edges(fitted, "pathway_networks", fdr=1), enriched))
    for from_file, typed in zip(*results, strict=True):
        pd.testing.assert_frame_equal(from_file, typed)
