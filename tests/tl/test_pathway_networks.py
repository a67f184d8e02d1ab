import anndata as ad
import joblib
import numpy as np
import pandas as pd
import pytest

import scjgn

FIXED = {"lambda1": 0.08, "lambda2": 0.03, "size_factors": "true_depth"}
NAMES = [f"g{i}" for i in range(100)]
SETS = {"first/one": NAMES[1:15], "IFN-γ": NAMES[10:30], "last": NAMES[85:]}  # noqa: RUF001


@pytest.fixture(scope="module")
def counts():
    adata = scjgn.datasets.simulate(400, depth_sd=0.3)
    adata.var_names = NAMES
    del adata.varp
    return adata


@pytest.fixture(scope="module")
def fitted(counts):
    return scjgn.tl.pathway_networks(counts, "condition", SETS, add_genes="g0", copy=True, **FIXED)


@pytest.mark.parametrize("name", SETS)
def test_each_set_is_the_joint_network_of_its_genes(counts, fitted, name):
    alone = scjgn.tl.joint_network(
        counts, "condition", genes=["g0", *SETS[name]], copy=True, **FIXED
    )
    edges = scjgn.get.edges(fitted, pathway=name)
    assert len(edges) > 5
    # The count model's priors draw on all genes that are read, which can tip a doubtful edge.
    both = edges.merge(scjgn.get.edges(alone), on=["group", "source", "target"])
    assert len(both) >= 0.9 * max(len(edges), len(scjgn.get.edges(alone))) - 1
    np.testing.assert_allclose(both["pcor_x"], both["pcor_y"], atol=0.02)
    for kind in "pcor", "precision":
        ours = scjgn.get.matrix(fitted, pathway=name, group="b", kind=kind)
        pd.testing.assert_frame_equal(
            ours, scjgn.get.matrix(alone, group="b", kind=kind), atol=1e-2
        )


def test_all_sets_are_read_together(fitted):
    assert not fitted.varp
    edges, table = scjgn.get.edges(fitted), scjgn.get.pathways(fitted)
    assert table["pathway"].tolist() == list(SETS)
    assert table["n_genes"].tolist() == [15, 21, 16]
    for row in table.itertuples():
        own = scjgn.get.edges(fitted, pathway=row.pathway)
        rows = edges[edges["pathway"] == row.pathway].drop(columns="pathway")
        pd.testing.assert_frame_equal(rows.reset_index(drop=True), own)
        assert row.n_edges_a == (own["group"] == "a").sum()


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_saved_reloaded_and_cut(fitted, form, tmp_path):
    getattr(fitted, f"write_{form}")(tmp_path / f"a.{form}")
    kept = NAMES[:12][::-1]
    cut = getattr(ad, f"read_{form}")(tmp_path / f"a.{form}")[:, kept]
    whole = scjgn.get.matrix(fitted, pathway="first/one", group="a")
    part = scjgn.get.matrix(cut, pathway="first/one", group="a")
    pd.testing.assert_frame_equal(
        part, whole.loc[kept, kept], check_index_type=False, check_column_type=False
    )
    assert scjgn.get.pathways(cut)["n_genes"].tolist() == [12, 3, 1]


def test_other_functions_take_a_pathway(fitted):
    genes = {"g0", *SETS["last"]}
    assert set(scjgn.get.graph(fitted, pathway="last")) == genes
    assert set(scjgn.get.hubs(fitted, pathway="LAST")["gene"]) == genes
    modules = scjgn.get.modules(scjgn.tl.modules(fitted, pathway="last", copy=True), pathway="last")
    assert set() < set(modules["0"]) <= genes
    assert set(scjgn.tl.enrich_neighbors(fitted, "g90", SETS, pathway="last")["n_background"]) == {
        15
    }
    with pytest.raises(ValueError, match="Pass pathway="):
        scjgn.get.hubs(fitted)
    with pytest.raises(KeyError, match="Did you mean 'first/one'"):
        scjgn.get.edges(fitted, pathway="first")


def test_a_single_network_is_read_unless_a_pathway_is_named(fitted):
    both = scjgn.tl.joint_network(fitted, "condition", genes=NAMES[40:50], copy=True, **FIXED)
    assert set(scjgn.get.hubs(both)["gene"]) == set(NAMES[40:50])
    assert len(scjgn.get.hubs(both, pathway="last")) == 16
    with pytest.raises(ValueError, match="is one network"):
        scjgn.get.edges(both, "joint_network", pathway="last")


@pytest.mark.parametrize("criterion", ["aic", "stars"])
def test_workers_do_not_change_the_result(counts, criterion):
    from distributed import Client

    def fit(**arguments):
        arguments |= {"criterion": criterion, "lambda1": [0.3, 0.15], "lambda2": 0.02, "copy": True}
        return scjgn.get.edges(scjgn.tl.pathway_networks(counts, "condition", SETS, **arguments))

    serial = fit(n_jobs=1)
    pd.testing.assert_frame_equal(fit(n_jobs=3), serial)
    with Client(processes=False, dashboard_address=None), joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(fit(), serial)


def test_sets_of_the_wrong_size_are_skipped_aloud(counts):
    adata = counts.copy()
    adata.var["highly_variable"] = False
    adata.X = (
        adata.X * (np.arange(100) != 50)
        if isinstance(adata.X, np.ndarray)
        else adata.X.multiply(np.arange(100) != 50).tocsr()
    )
    sets = SETS | {"absent": ["x", "y", "z"], "silent": NAMES[50:53]}
    with pytest.warns(UserWarning, match="'g50'"), pytest.warns(UserWarning, match="3 gene sets"):
        scjgn.tl.pathway_networks(adata, "condition", sets, max_genes=15, **FIXED)
    assert scjgn.get.pathways(adata)["pathway"].tolist() == ["first/one", "last"]
    with pytest.raises(KeyError, match="was not fitted"):
        scjgn.get.edges(adata, pathway="silent")


def test_masks_and_names_choose(counts):
    chosen = {"pathways": "last", "genes": NAMES[90:], "add_genes": "g3", "copy": True}
    adata = scjgn.tl.pathway_networks(counts, "condition", SETS, **chosen, **FIXED)
    assert list(scjgn.get.matrix(adata, group="a")) == ["g3", *NAMES[90:]]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"min_genes": 50}, ValueError, "from 14 to 20"),
        ({"add_genes": "MYC"}, KeyError, "MYC"),
        ({"pathways": "middle"}, KeyError, "no pathway 'middle'"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"weights": [1, 2, 3]}, ValueError, "weights"),
    ],
)
def test_refusals_leave_the_object_alone(counts, arguments, error, message):
    with pytest.raises(error, match=message):
        scjgn.tl.pathway_networks(counts, "condition", SETS, **arguments)
    assert "pathway_networks" not in counts.uns
