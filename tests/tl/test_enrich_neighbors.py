import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, fisher_exact

import scjgn
from planted import plant

NAMES = [f"G{i}" for i in range(60)]
NEIGHBORS = {"a": {1, 2, 3, 4, 5, 6, 30, 40}, "b": {7, 8, 20}}
SETS = {
    f"set {i}": {*np.random.default_rng(i).choice(NAMES, 4 + 3 * i), "not fitted"} for i in range(8)
} | {"first": set(NAMES[:8])}


@pytest.fixture(scope="module")
def adata():
    edges = [(k, 0, gene, 0.2) for k, genes in enumerate(NEIGHBORS.values()) for gene in genes]
    return plant([*edges, (0, 1, 50, 0.3), (0, 0, 59, 0.1, 0.6)], NAMES, ["a", "b", "empty"])


@pytest.mark.parametrize("group", NEIGHBORS)
def test_agrees_with_scipy(adata, group):
    table = scjgn.tl.enrich_neighbors(adata, "G0", SETS)
    assert list(table)[:6] == ["group", "gene_set", "overlap", "odds_ratio", "pvalue", "qvalue"]
    table = table[table["group"] == group]
    assert set(table["gene_set"]) == set(SETS)
    near = {NAMES[i] for i in NEIGHBORS[group]}
    far = set(NAMES[1:]) - near
    for row in table.itertuples():
        members = SETS[row.gene_set]
        counts = [[len(x & members), len(x - members)] for x in (near, far)]
        expected = fisher_exact(counts, alternative="greater")
        assert (row.odds_ratio, row.pvalue) == pytest.approx(tuple(expected))
        assert (row.overlap, row.overlap_genes) == (counts[0][0], ", ".join(sorted(near & members)))
    assert table["qvalue"].to_numpy() == pytest.approx(false_discovery_control(table["pvalue"]))
    assert table["pvalue"].is_monotonic_increasing


def test_no_neighbours_is_no_evidence(adata):
    table = scjgn.tl.enrich_neighbors(adata, "G0", SETS, group="empty")
    assert (table[["pvalue", "qvalue"]] == 1).all(axis=None)
    assert table["odds_ratio"].isna().all()


def test_fdr_sets_the_neighbours(adata):
    table = scjgn.tl.enrich_neighbors(adata, "g0 ", SETS, group="a", fdr=0.25)
    assert set(table["n_neighbors"]) == {9}


def test_several_genes_are_tested_one_by_one(adata):
    both = scjgn.tl.enrich_neighbors(adata, ["G0", "G1"], SETS)
    alone = scjgn.tl.enrich_neighbors(adata[:, ::-1], "G1", SETS)
    pd.testing.assert_frame_equal(both[both["gene"] == "G1"].reset_index(drop=True), alone)


def test_refusals_name_the_cause(adata):
    with pytest.raises(KeyError, match="no gene 'G100' in the network"):
        scjgn.tl.enrich_neighbors(adata, "G100", SETS)
    with pytest.raises(ValueError, match="min_genes=50"):
        scjgn.tl.enrich_neighbors(adata, "G0", SETS, min_genes=50)


def test_isg15_neighbours_are_interferon_genes(external_data):
    import anndata as ad

    adata = ad.read_h5ad(external_data / "data/real/umi_kang2018_ctrl_stim.h5ad")
    detected = np.asarray((adata.X > 0).mean(0)).ravel()
    scjgn.tl.joint_network(adata, "condition", mask_var=detected > 0.25, lambda1=0.08, lambda2=0.02)
    table = scjgn.tl.enrich_neighbors(
        adata, "ISG15", external_data / "data/networks/hallmark_human.gmt"
    )
    best = table[table["group"] == "stim"].head(1)
    assert best["gene_set"].str.contains("INTERFERON").all()
    assert (best["qvalue"] < 0.05).all()
