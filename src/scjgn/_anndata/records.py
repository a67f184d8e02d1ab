"""The record that each call leaves in ``uns``, and the names of the slots that go with it."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from anndata import AnnData

from .lazy import in_memory

FORMAT_VERSION = 2

# Separators in HDF5 and zarr, and what Windows forbids in the name of a zarr folder.
_UNSAFE = re.compile(r'[/\\:*?"<>|\x00-\x1f]|[. ]$')
_MAX_BYTES = 80
_RESERVED = ("_index", "zarr.json")


def size_factor_column(key: str) -> str:
    """Name the ``obs`` column of the size factors that a step used."""
    return f"{key}_size_factor"


def index_column(key: str) -> str:
    """Name the ``var`` column that ties each gene to its place in ``uns[key]["genes"]``."""
    return f"{key}_gene_index"


def state_column(key: str) -> str:
    """Name the ``obs`` column of the cell states that a step adjusted for."""
    return f"{key}_state"


def genes_column(key: str) -> str:
    """Name the ``var`` column that marks the genes of a layer."""
    return f"{key}_genes"


def is_record(value: Any) -> bool:
    """Tell whether an entry of ``uns`` is one of ours."""
    return isinstance(value, Mapping) and str(in_memory(value.get("written_by"))) == "scjgn"


def find_records(adata: AnnData, kind: str) -> dict[str, Mapping[str, Any]]:
    """Return our records of one kind, by key."""
    records = {key: value for key, value in adata.uns.items() if is_record(value)}
    return {key: value for key, value in records.items() if in_memory(value.get("kind")) == kind}


def check_format(key: str, record: Mapping[str, Any]) -> None:
    """Refuse a record that a later release wrote."""
    if (version := int(in_memory(record.get("format_version", FORMAT_VERSION)))) > FORMAT_VERSION:
        raise ValueError(
            f"uns[{key!r}] is in storage format {version}, and this scjgn reads up to format "
            f"{FORMAT_VERSION}. Upgrade scjgn."
        )


def read_record(adata: AnnData, key: str, *entries: str) -> dict[str, Any]:
    """Return those of the named entries that a record has, in memory."""
    record = adata.uns[key]
    check_format(key, record)
    return {name: in_memory(record[name]) for name in entries if name in record}


def _cleaned(text: str) -> str:
    return _UNSAFE.sub("_", text.encode()[:_MAX_BYTES].decode(errors="ignore"))


def check_key(key: Any) -> None:
    """Refuse a key under which the object could not be saved."""
    if not isinstance(key, str):
        raise TypeError(f"key_added must be text, not a {type(key).__name__}.")
    if not key or _cleaned(key) != key or key.startswith((".", "__")) or key in _RESERVED:
        raise ValueError(
            f"key_added={key!r} could not be saved as h5ad or zarr. "
            f"Use up to {_MAX_BYTES} letters, digits and underscores."
        )


def safe_keys(labels: Iterable[Any]) -> list[str]:
    """Return a distinct name for each label that h5ad and zarr can store on any file system."""

    def on_disk(text: str) -> str:
        return unicodedata.normalize("NFC", text).casefold()

    texts = [str(label) for label in labels]
    uses = Counter(map(on_disk, texts))
    return [
        text
        if text and _cleaned(text) == text and uses[on_disk(text)] == 1
        else f"{_cleaned(text)}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        for text in texts
    ]
