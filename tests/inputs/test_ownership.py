"""An entry is replaced only if its content is ours, and a network keeps its own genes and cells."""

from pathlib import Path

import anndata as ad
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from every_step import GENES, assert_equal, clean, run, untouched
from scjgn import get, pp, tl
from scjgn._anndata import write_result
from scjgn._anndata.ownership import STAMPED_IN, is_ours


def _stored():
    """An object with an entry "mine" in every slot, of a kind that scjgn does not know."""
    adata, rng = clean(), np.random.default_rng(0)
    n, p = adata.shape
    entries = {
        "obs": pd.Categorical(rng.choice(["0", "1"], n)),
        "obsm": pd.DataFrame(rng.random((n, 2)), adata.obs_names, ["x", "y"]),
        "layers": rng.random((n, p), np.float32),
        "var": rng.random(p) < 0.5,
        "varm": rng.random((p, 3)),
        "varp": sparse.csr_matrix(rng.random((p, p))),
    }
    slots = {slot: {"mine": entry} for slot, entry in entries.items()}
    return write_result(adata, "mine", {"kind": "new"}, copy=True, **slots)


def _renamed(adata):
    adata.obs_names, adata.var_names = adata.obs_names + "x", adata.var_names + "x"
    return adata


def _saved(adata, folder):
    adata.write_h5ad(folder / "saved.h5ad")
    return ad.read_h5ad(folder / "saved.h5ad")


HISTORIES = {
    "nothing": lambda adata, _: adata,
    "reordered": lambda adata, _: adata[::-1, ::-1].copy(),
    "cut, renamed and saved": lambda adata, at: _saved(_renamed(adata[5:90, 3:20].copy()), at),
    "concatenated": lambda adata, _: ad.concat([adata[:50], adata[70:]], merge="same"),
}


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("slot", STAMPED_IN)
def test_an_entry_is_ours_until_one_value_changes(slot, history, tmp_path):
    adata = HISTORIES[history](_stored(), tmp_path)
    assert is_ours(adata, "mine", (slot, "mine"))
    entry = getattr(adata, slot)["mine"].copy()
    if slot in ("obs", "var"):
        entry.iloc[0] = entry[entry != entry.iloc[0]].iloc[0]
    else:
        getattr(entry, "iloc", entry)[0, 1] = 0.25
    getattr(adata, slot)["mine"] = entry
    assert not is_ours(adata, "mine", (slot, "mine"))
    with untouched(adata), pytest.raises(ValueError, match="would be replaced"):
        write_result(adata, "mine", {"kind": "new"}, copy=False, **{slot: {"mine": entry}})


def test_entries_that_only_have_our_names_stay():
    adata = clean()
    adata.obs["size_factor"], adata.obs["size_factor_method"] = 7.0, "total"
    adata.layers["imputed"], adata.var["imputed_genes"] = adata.X * 1.5, True
    for step in pp.size_factors, pp.impute_zip:
        with untouched(adata), pytest.raises(ValueError, match="not written by scjgn"):
            step(adata)


@pytest.mark.parametrize("version", [1, 2])
def test_a_refit_keeps_modules_that_the_user_has_named(version):
    adata = ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    if version == 2:
        tl.modules(adata, "joint_network")
    named = adata.var["modules"].cat.rename_categories({"0": "interferon"})
    adata.var["modules"] = named
    tl.joint_network(adata, "condition")
    assert_equal(adata.var["modules"], named)
    assert "modules" not in adata.uns


@pytest.mark.parametrize("has_stamp", [True, False])
def test_edges_keep_their_genes_when_var_is_another_fits(has_stamp):
    adata = run("joint_network", clean())
    adata.raw = adata
    adata = run("joint_network", adata[:, 3:].copy(), genes=GENES[3:])
    from_raw = adata.raw.to_adata()
    if not has_stamp:
        from_raw.varm.clear()
    assert len(get.edges(adata)) > 3
    assert_equal(get.edges(from_raw), get.edges(adata))


def test_edges_follow_genes_whose_names_were_exchanged():
    adata = run("joint_network", clean())
    before, new = get.edges(adata), dict(zip(adata.var_names, adata.var_names[::-1], strict=True))
    adata.var_names = adata.var_names.map(new)
    assert list(get.edges(adata)["source"]) == list(before["source"].map(new))


def test_a_concatenated_object_has_no_network_of_its_first_part():
    parts = [run("joint_network", clean()[start::2].copy()) for start in (0, 1)]
    joined = ad.concat(parts, merge="first", uns_merge="first")
    for adata in joined, joined[-50:]:
        with pytest.raises(KeyError, match="concatenating"):
            get.edges(adata)


def test_a_graph_keeps_the_users_columns_and_can_be_saved(tmp_path):
    adata = run("joint_network", clean())
    adata.var = adata.var.assign(name="mine", degree=-1, note="a\x00b", ratio=np.inf)
    nx.write_graphml(get.graph(adata, group="a"), tmp_path / "graph.xml")
    node = nx.read_graphml(tmp_path / "graph.xml").nodes["G3"]
    assert (node["name"], node["degree"], node["note"]) == ("mine", -1, r"a\x00b")
    assert node["scjgn_name"] == "G3"
    assert node["scjgn_degree"] > 0
    assert "ratio" not in node


@pytest.mark.parametrize(("slot", "name"), [("var", "mine_gene_index"), ("obs", "mine_state")])
def test_the_users_column_is_noticed_before_anything_is_read(slot, name):
    adata = clean()
    getattr(adata, slot)[name] = 1
    with pytest.raises(ValueError, match=f"{name}.*would be replaced"):
        tl.joint_network(adata, "no such column", key_added="mine")


def test_a_network_whose_states_were_named_can_still_be_compared():
    adata = run("joint_network", clean())
    states = adata.obs["joint_network_state"]
    adata.obs["joint_network_state"] = states.cat.rename_categories("type {}".format)
    tl.compare_networks(adata)
    assert len(get.differences(adata, fdr=1)) == 45


def test_a_concatenated_object_has_no_gene_set_comparison_of_its_first_part():
    first = tl.compare_gene_sets(clean(), "condition", {"chain": GENES}, copy=True)
    assert len(get.set_differences(first, fdr=1)) == 1
    joined = ad.concat([first, clean()], index_unique="-", uns_merge="first")
    with pytest.raises(KeyError, match="concatenating"):
        get.set_differences(joined)


@pytest.mark.parametrize("layer", ["imputed", "gaussian"])
def test_counts_exchanged_between_cells_behind_a_layer_are_noticed(layer):
    adata = run("joint_network", run(layer, clean()), layer=layer)[::-1].copy()
    adata.obs_names, adata.X = adata.obs_names + "x", adata.X.toarray()
    tl.compare_networks(adata)
    rows = np.flatnonzero(adata.obs["condition"] == "a")
    adata.X[rows, 3] = adata.X[rows[::-1], 3]
    with pytest.raises(ValueError, match="counts behind"):
        tl.compare_networks(adata)
