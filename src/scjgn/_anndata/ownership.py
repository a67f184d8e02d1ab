"""Which entries of an object are ours to replace. All others are the user's, and stay.

An entry is ours if its content is what we wrote. Each result leaves a *stamp* in ``obsm`` and
``varm``: a checksum of every row of its entries, which stays with the rows through slicing,
concatenating and ``raw``. A matrix that has lost columns is checked against a sample of its
values, which the record holds.
"""

import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from anndata import AnnData

from .checksums import Checksums
from .columns import column
from .lazy import in_memory
from .records import is_record, read_record

Place: TypeAlias = tuple[str, str]

# Each slot that results use, and the slot that has the same rows and holds their stamp.
STAMPED_IN = {
    **dict.fromkeys(["obs", "obsm", "layers"], "obsm"),
    **dict.fromkeys(["var", "varm", "varp"], "varm"),
}


def stamp_name(key: str) -> str:
    """Name a result's stamp: rows by checksums, of which the first identifies the run."""
    return f"scjgn_checksums_{key}"


def names_in(adata: AnnData, slot: str) -> Any:
    """Return the names of a slot's entries."""
    container = getattr(adata, slot)
    return container.columns if slot in ("obs", "var") else container.keys()


def _record(adata: AnnData, key: str, *entries: str) -> dict[str, Any]:
    return read_record(adata, key, *entries) if is_record(adata.uns.get(key)) else {}


def recorded_places(adata: AnnData, key: str) -> set[Place]:
    """Return the entries that our record under this key lists, though they may have changed."""
    slots = _record(adata, key, "slots").get("slots", {})
    return {(slot, str(name)) for slot, names in slots.items() for name in names}


def read_stamp(adata: AnnData, key: str, slot: str) -> np.ndarray | None:
    """Return the stamp of a slot's rows, with 0 for rows that an outer join added."""
    stamp = getattr(adata, STAMPED_IN[slot]).get(stamp_name(key))
    return None if stamp is None else np.nan_to_num(in_memory(stamp)).astype(np.uint32)


def stamp_column(place: Place, checksums: Checksums) -> np.ndarray:
    """Return the rows' checksums, times an odd number that ties them to the entry's name."""
    return checksums.of_rows() * np.uint32(zlib.crc32("/".join(place).encode()) | 1)


def identify_run(record: Mapping[str, Any], columns: Iterable[np.ndarray]) -> int:
    """Return a checksum of a result's own arrays: never 0, and exact in single precision."""
    arrays = [x for x in record.values() if isinstance(x, np.ndarray) and x.ndim]
    content = [*columns, *(Checksums(x).values for x in arrays if x.size)]
    return zlib.crc32(b"".join(x.tobytes() for x in content)) % 2**24 | 1


def is_same_run(adata: AnnData, key: str, slot: str) -> bool | None:
    """Tell whether all of a slot's rows were stamped with the record, or None if it is unknown."""
    stamp, run = read_stamp(adata, key, slot), _record(adata, key, "run").get("run")
    return None if stamp is None or run is None else bool((stamp[:, 0] == run).all())


def has_other_cells(adata: AnnData, key: str) -> bool:
    """Tell whether the object has cells that it lacked when a result was stored."""
    n_obs = _record(adata, key, "n_obs").get("n_obs", adata.n_obs)
    return adata.n_obs > n_obs or is_same_run(adata, key, "obs") is False


def read_entry(adata: AnnData, place: Place) -> Any:
    """Return an entry of any slot."""
    slot, name = place
    container = getattr(adata, slot)
    return column(container, name, slot) if slot in ("obs", "var") else container[name]


def is_ours(adata: AnnData, key: str, place: Place) -> bool:
    """Tell whether an entry was written under this key, and has not been changed since."""
    slot, name = place
    if name not in names_in(adata, slot):
        return False
    record = _record(adata, key, "format_version", "kind", "checksums")
    if record.get("format_version") == 1 and place in recorded_places(adata, key):
        # It has no checksums. Modules are what users edit, and ours were numbered.
        is_modules = record.get("kind") == "modules" and name == key
        return not is_modules or all(str(x).isdigit() for x in read_entry(adata, place).dropna())
    stamp = read_stamp(adata, key, slot)
    sample = record.get("checksums", {}).get(slot, {}).get(name, {})
    has_sample = sample.keys() >= {"width", "limit", "sample"}
    if stamp is None and not has_sample:
        return False
    checksums = Checksums(read_entry(adata, place))
    if stamp is not None and (stamp_column(place, checksums) == stamp.T).all(1).any():
        return True
    stamp_applies = stamp is not None and checksums.width == sample.get("width")
    return has_sample and not stamp_applies and checksums.is_slice_of(sample)


def refuse_foreign(adata: AnnData, key: str, kind: str, places: Iterable[Place]) -> None:
    """Raise an error if writing to these places would replace what this result did not write."""
    advice = "Choose another key_added, or rename or delete it."
    if key in adata.uns:
        if not is_record(adata.uns[key]):
            raise ValueError(f"uns[{key!r}] was not written by scjgn. {advice}")
        if (other := read_record(adata, key, "kind").get("kind", kind)) != kind:
            raise ValueError(f"uns[{key!r}] holds another kind of result ({other}). {advice}")
    present = cache(lambda slot: set(names_in(adata, slot)))
    for slot, name in places:
        if name in present(slot) and not is_ours(adata, key, (slot, name)):
            raise ValueError(
                f"{slot}[{name!r}] was not written by scjgn under the key {key!r}, or was changed "
                f"since, and would be replaced. {advice}"
            )
