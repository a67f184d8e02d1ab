"""Results survive saving, cutting and concatenating, and never cost the user anything."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from every_step import (
    GENES,
    LAYERS,
    NETWORKS,
    READERS,
    STEPS,
    WRITERS,
    across,
    assert_equal,
    assert_same,
    clean,
    expected,
    in_turn,
    outcome,
    run,
    untouched,
)
from scjgn import get, tl
from scjgn._anndata.ownership import names_in
from scjgn._anndata.results import writing

SLOTS = ("obs", "var", "varm", "varp", "layers", "uns")


def entries(adata):
    places = {(slot, name) for slot in SLOTS for name in names_in(adata, slot)}
    return {(slot, name) for slot, name in places if name and not name.startswith("scjgn_")}


def leaves(record):
    for value in record.values():
        yield from leaves(value) if isinstance(value, dict) else [value]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Every result in one object, and the folder in which that was saved."""
    folder, adata = tmp_path_factory.mktemp("saved"), clean()
    for step in STEPS:
        run(step, adata)
    tl.modules(adata, "joint_network")
    adata.write_h5ad(folder / "all.h5ad")
    adata.write_zarr(folder / "all.zarr")
    return adata, folder


def test_records_hold_only_what_every_format_can_save(saved):
    for value in leaves(saved[0].uns):
        assert isinstance(value, str | int | float | np.ndarray | pd.DataFrame)


def lazily(path):
    pytest.importorskip("xarray")
    return ad.experimental.read_lazy(path)


@pytest.mark.parametrize(
    ("read", "name"), [(ad.read_h5ad, "all.h5ad"), (ad.read_zarr, "all.zarr"), (lazily, "all.h5ad")]
)
def test_reloaded_results_can_be_read_followed_and_replaced(saved, read, name):
    adata, folder = saved
    loaded = read(folder / name)
    if read is not lazily:
        assert_equal(loaded, adata)
    for step in STEPS:
        assert_same(outcome(step, loaded), outcome(step, adata), atol=0)
    for layer in LAYERS:
        found, wanted = (run("lasso_network", x, layer=layer, copy=True) for x in (loaded, adata))
        assert_same(outcome("lasso_network", found), outcome("lasso_network", wanted))
    for step in "joint_network", "gaussian", "size_factor":
        run(step, loaded)
    assert not [name for _, name in entries(loaded) if "modules" in name]


@across(WRITERS)
def test_a_second_run_removes_all_that_the_first_wrote(step):
    adata = run(step, clean())
    assert_equal(run(step, adata, groups="a"), run(step, clean(), groups="a"))


@across(WRITERS)
def test_no_entry_of_the_users_is_replaced(step):
    written = run(step, clean())
    for slot, name in sorted(entries(written) - entries(clean())):
        adata = clean()
        own = {"mine": 1} if slot == "uns" else getattr(written, slot)[name].copy()
        getattr(adata, slot)[name] = 0.5 if slot in ("obs", "var") else own
        with untouched(adata), pytest.raises(ValueError, match=f"{name}.*not written by scjgn"):
            run(step, adata)


@across(WRITERS)
def test_the_users_entries_with_similar_names_stay(step):
    adata = clean()
    adata.obs[f"{step}_cell_type"], adata.var[f"{step}_notes"] = "T", 1
    adata.varp[f"{step}_mine"] = sparse.eye(adata.n_vars, format="csr")
    mine = entries(adata)
    assert mine < entries(run(step, run(step, adata), groups="a"))


@across(WRITERS)
def test_the_key_of_another_kind_of_result_is_refused(step):
    other = "joint_network" if step not in NETWORKS else "gaussian"
    adata = run(other, clean())
    with untouched(adata), pytest.raises(ValueError, match="another kind of result"):
        run(step, adata, key_added=other)


@across(WRITERS)
@pytest.mark.parametrize("key", ["a/b", "a\\b", "", "_index", "x" * 300])
def test_keys_that_cannot_be_saved_are_refused(step, key):
    with pytest.raises(ValueError, match="could not be saved"):
        run(step, clean(), key_added=key)


MERGES = [{}, {"merge": "same", "uns_merge": "same"}, {"merge": "first", "uns_merge": "first"}]


@in_turn("merge", MERGES)
def test_a_rerun_on_a_concatenated_object(step, merge):
    halves = run(step, clean()[::2].copy()), run(step, clean()[1::2].copy())
    assert_same(outcome(step, run(step, ad.concat(halves, **merge))), expected(step))


@across(LAYERS)
def test_a_rerun_after_deleting_the_layer_and_the_record(step):
    adata = run(step, clean())
    del adata.layers[step], adata.uns[step]
    assert_equal(run(step, adata), run(step, clean()))


@across(LAYERS)
@pytest.mark.parametrize("uns_merge", [None, "first"])
def test_a_layer_without_its_record_is_not_taken_for_data(step, uns_merge):
    adata = ad.concat([run(step, clean())] * 2, index_unique="-", uns_merge=uns_merge)
    with pytest.raises(ValueError, match="lost its record"):
        run("joint_network", adata, layer=step)


@pytest.fixture(scope="module")
def compared():
    return run("compare_networks", clean())


@pytest.mark.parametrize("reader", READERS)
def test_readers_on_a_concatenated_object_ask_for_a_new_run(compared, reader):
    halves = run("joint_network", clean()[::2].copy()), compared
    for merge in MERGES[:2]:
        with pytest.raises(KeyError, match=r"Run scjgn.tl.\w+ first"):
            READERS[reader](ad.concat(halves, index_unique="-", **merge))


@pytest.mark.parametrize("reader", READERS)
def test_readers_on_a_view_without_expression(compared, reader):
    adata = compared.copy()
    adata.X = sparse.csr_matrix(adata.shape)
    view = adata[:5, [7, 4, 3, 2, 20]]
    READERS[reader](view)
    assert view.is_view


@across([*NETWORKS, "compare_networks"])
def test_a_sliced_result_is_right_for_the_genes_that_remain(step):
    kept, wanted = ["G7", "G4", "G3", "G2", "G20"], expected(step)
    genes = [wanted.index.get_level_values(level).isin(kept) for level in (-2, -3)]
    assert_same(outcome(step, run(step, clean())[:, kept]), wanted[genes[0] & genes[1]])


@pytest.mark.parametrize("reader", READERS)
def test_readers_refuse_a_newer_format(compared, reader):
    adata = compared.copy()
    adata.uns["joint_network"]["format_version"] = 3
    with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        READERS[reader](adata)


@across(WRITERS)
def test_a_newer_format_is_neither_followed_nor_replaced(step):
    adata = run(step, clean())
    adata.uns[step]["format_version"] = 3
    with untouched(adata), pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        run(step, adata)
    if step not in NETWORKS:
        with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
            run("joint_network", adata, layer=step if step in LAYERS else None)


@across(WRITERS)
def test_ctrl_c_at_any_point_of_writing_leaves_the_object_as_it_was(step, monkeypatch):
    adata = run(step, clean(), groups="b")
    adata.obs["later"], adata.var["later"] = 1, 2
    apply, pending = writing._apply, []
    with monkeypatch.context() as patch:
        patch.setattr(writing, "_apply_or_undo", lambda _, changes: pending.append(changes))
        run(step, adata, groups="a")
    (changes,) = pending
    assert len(changes) >= 2

    def interrupted(target, some):
        if some is not changes:
            return apply(target, some)
        apply(target, dict(list(some.items())[:n_done]))
        raise KeyboardInterrupt

    monkeypatch.setattr(writing, "_apply", interrupted)
    for n_done in range(len(changes) + 1):  # noqa: B007
        with untouched(adata), pytest.raises(KeyboardInterrupt):
            writing._apply_or_undo(adata, changes)


def test_comparing_refuses_changed_data_but_not_reordered_data(compared):
    adata = tl.compare_networks(compared[::-1, ::-1], copy=True)
    assert_same(outcome("compare_networks", adata), expected("compare_networks"))
    adata.X = adata.X.toarray()
    adata.X[:40, adata.var_names == GENES[0]] += 20
    with untouched(adata), pytest.raises(ValueError, match="other data"):
        tl.compare_networks(adata)


def test_modules_can_be_found_again_after_concatenating(compared):
    adata = tl.modules(compared, copy=True)
    joined = ad.concat([adata[:90], adata[90:]], merge="same")
    tl.modules(run("joint_network", joined))
    assert get.modules(joined) == get.modules(adata)
