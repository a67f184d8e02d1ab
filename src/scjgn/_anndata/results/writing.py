"""Writing a result into an object: all of it or none, in forms that every format can save."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import LEFT_OUT
from ..._runtime import require_memory
from .. import ownership
from ..checksums import Checksums, source_entry, weighted_totals
from ..inputs.reading import Reading
from ..lazy import copy_of, in_memory, read_x
from ..ownership import STAMPED_IN, Place, is_ours, names_in, recorded_places, stamp_name
from ..records import (
    FORMAT_VERSION,
    check_key,
    genes_column,
    index_column,
    is_record,
    size_factor_column,
    state_column,
)


def check_writable(
    adata: AnnData,
    key: str,
    *,
    copy: bool,
    kind: str = "network",
    replace: bool = True,
    **slots: Iterable[str],
) -> None:
    """Refuse early a result that could not be stored, or would replace the user's own.

    ``slots`` names the entries that are known before the work starts; the others are checked
    when they are written. Unless ``replace``, the result is added to a network that stays.
    """
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData object, not a {type(adata).__name__}.")
    check_key(key)
    places = [(slot, name) for slot, names in slots.items() for name in names]
    if kind == "network" and replace:
        places += [("var", index_column(key)), ("obs", state_column(key))]
    ownership.refuse_foreign(adata, key, kind, places)
    if copy and adata.isbacked and not adata.is_view:
        n_bytes = _stored_bytes(read_x(adata)) + _stored_bytes(adata.raw and adata.raw.X)
        require_memory(n_bytes, "A copy of this backed object", "Leave out copy=True.")
    if adata.is_view and adata.isbacked and not copy:
        raise ValueError(
            "A view of a backed object cannot hold results. Pass copy=True, or run on the whole "
            "object and choose with groups= and genes=."
        )


def _stored_bytes(matrix: Any) -> int:
    arrays = (
        [matrix.group[x] for x in ("data", "indices")] if hasattr(matrix, "group") else [matrix]
    )
    return sum(array.size * array.dtype.itemsize for array in arrays if array is not None)


def _storable(value: Any) -> Any:
    """Return a value without the None, tuples and types of text that some formats refuse."""
    if isinstance(value, Mapping):
        return {key: _storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, pd.DataFrame):
        text = [name for name, dtype in value.dtypes.items() if isinstance(dtype, pd.StringDtype)]
        return value.astype(dict.fromkeys(text, object)) if text else value
    if isinstance(value, list | tuple | range | pd.Index | pd.Series):
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "UT":
        return value.astype(object)
    return value.item() if isinstance(value, np.generic) else value


def _apply(adata: AnnData, changes: Mapping[Place, Any]) -> None:
    held = {slot: getattr(adata, slot) for slot in {slot for slot, _ in changes}}
    for (slot, name), value in changes.items():
        if value is not None:
            held[slot][name] = value
        elif name in held[slot]:
            del held[slot][name]


def _apply_or_undo(adata: AnnData, changes: Mapping[Place, Any]) -> None:
    for slot in {"obs", "var"} & {slot for slot, _ in changes}:
        if not isinstance(frame := getattr(adata, slot), pd.DataFrame):
            setattr(adata, slot, in_memory(frame))  # a lazy table cannot lose a column
    # Each access to a slot checks all its entries, so each is fetched once.
    held = {slot: getattr(adata, slot) for slot in {slot for slot, _ in changes}}
    before = {(slot, name): held[slot].get(name) for slot, name in changes}
    order = {slot: list(names_in(adata, slot)) for slot in ("obs", "var")}
    try:
        _apply(adata, changes)
    except BaseException:
        for place, value in before.items():
            with suppress(Exception):
                _apply(adata, {place: value})
        for slot, names in order.items():
            if list(names_in(adata, slot)) != names:
                setattr(adata, slot, getattr(adata, slot)[names])
        raise


def _removal(adata: AnnData, key: str) -> list[Place]:
    """Return all that a result still owns, and all that was derived from it."""
    places = [at for at in sorted(recorded_places(adata, key)) if is_ours(adata, key, at)]
    places += [("obsm", stamp_name(key)), ("varm", stamp_name(key)), ("uns", key)]
    for name, record in adata.uns.items():
        if name != key and is_record(record) and in_memory(record.get("derived_from")) == key:
            places += _removal(adata, name)
    return places


def _with_proof(
    adata: AnnData, key: str, record: Mapping[str, Any], entries: Mapping[Place, Any], replace: bool
) -> dict[Place, Any]:
    """Return the record and the stamps that prove these entries ours."""
    earlier = {} if replace else in_memory(adata.uns.get(key, {}))
    kept = set() if replace else recorded_places(adata, key)
    if earlier.get("format_version") == 1:  # it has no checksums yet
        kept = {at for at in kept if is_ours(adata, key, at)}
        entries = {at: ownership.read_entry(adata, at) for at in sorted(kept)} | dict(entries)
    samples = {slot: dict(named) for slot, named in earlier.get("checksums", {}).items()}
    columns = {}
    for (slot, name), entry in entries.items():
        checksums = Checksums(entry)
        samples.setdefault(slot, {})[name] = checksums.sample()
        columns[slot, name] = ownership.stamp_column((slot, name), checksums)
    run = earlier.get("run") or ownership.identify_run(record, columns.values())
    places = sorted(kept | set(entries))
    header = {
        "written_by": "scjgn",
        "format_version": FORMAT_VERSION,
        "slots": {slot: [name for at, name in places if at == slot] for slot, _ in places},
        "checksums": samples,
        "run": run,
        "n_obs": earlier.get("n_obs", adata.n_obs),
    }
    changes = {("uns", key): _storable(in_memory({**record, **header}))}
    for slot, n_rows in ("obsm", adata.n_obs), ("varm", adata.n_vars):
        stamp: np.ndarray | None = np.full(n_rows, run, np.uint32)
        if earlier:  # its rows may be another run's, so they are never stamped anew
            stamp = ownership.read_stamp(adata, key, slot)
        if stamp is not None:
            added = [x for (at, _), x in columns.items() if STAMPED_IN[at] == slot]
            changes[slot, stamp_name(key)] = np.column_stack([stamp, *added])
    return changes


def write_result(
    adata: AnnData,
    key: str,
    record: Mapping[str, Any],
    *,
    copy: bool,
    replace: bool = True,
    **slots: Mapping[str, Any],
) -> AnnData | None:
    """Store a result, and return what a public function returns.

    Parameters
    ----------
    adata
        Left as it was if anything fails.
    key
        Where in ``uns`` the record goes.
    record
        It has a ``kind``; None values are dropped.
    copy
        Write to a copy, and return that.
    replace
        First remove all that an earlier call wrote under this key, and every result whose record
        is ``derived_from`` it. What the user has changed since stays.
    **slots
        Entries of ``obs``, ``obsm``, ``var``, ``varm``, ``varp`` and ``layers``, by name. Those
        that are None are not written.
    """
    named = {(slot, name): x for slot, by_name in slots.items() for name, x in by_name.items()}
    entries = {place: x for place, x in named.items() if x is not None}
    ownership.refuse_foreign(adata, key, record["kind"], entries)
    removed = dict.fromkeys(_removal(adata, key) if replace else ())
    changes = removed | entries | _with_proof(adata, key, record, entries, replace)

    if copy:
        adata = copy_of(adata)
    elif adata.is_view:  # assigning uns gives it data of its own, and spares the parent
        adata.uns = deepcopy(dict(adata.uns))
    _apply_or_undo(adata, changes)
    return adata if copy else None


def per_gene(
    adata: AnnData, reading: Reading, values: np.ndarray, fill: Any = np.nan
) -> np.ndarray:
    """Spread values with a row per chosen gene over all genes of the object."""
    spread = np.full((adata.n_vars, *values.shape[1:]), fill, dtype=np.result_type(values, fill))
    spread[reading.genes] = values
    return spread


def write_layer(
    adata: AnnData,
    key: str,
    kind: str,
    reading: Reading,
    record: Mapping[str, Any],
    *,
    copy: bool,
    **slots: Mapping[str, Any],
) -> AnnData | None:
    """Store a ``pp`` result, with the genes, groups and size factors that later steps follow."""
    expression = reading.expression
    size_factors = np.where(expression.cells.group != LEFT_OUT, expression.size_factors, np.nan)
    chosen = per_gene(adata, reading, np.ones(len(reading.genes), dtype=bool), False)
    slots["obs"] = {size_factor_column(key): size_factors, **slots.get("obs", {})}
    slots["var"] = {genes_column(key): chosen, **slots.get("var", {})}
    # Random, and stored, so that they tell cells apart whatever their later order and names.
    weights = np.random.default_rng(0).integers(1, 2**15, adata.n_obs, np.int16)
    checksums = per_gene(adata, reading, weighted_totals(expression.cells, weights))
    slots["obsm"] = {source_entry(key): weights[:, None], **slots.get("obsm", {})}
    slots["varm"] = {source_entry(key): checksums[:, None], **slots.get("varm", {})}
    params = reading.params | record.get("params", {})
    record = {**record, "kind": kind, "groups": reading.groups, "params": params}
    return write_result(adata, key, record, copy=copy, replace=True, **slots)
