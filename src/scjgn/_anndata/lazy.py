"""Objects that are partly on disk; ``read_lazy`` leaves even the results in uns there."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from anndata import AnnData


def in_memory(value: Any) -> Any:
    """Return an array, table or record with everything in it loaded."""
    if hasattr(type(value), "to_memory"):
        return value.to_memory()
    if isinstance(value, Mapping):
        return {name: in_memory(item) for name, item in value.items()}
    if type(value).__module__.startswith("dask"):
        array = value.compute()
        return array.astype(object) if array.dtype.kind == "T" else array
    return value


def read_x(adata: AnnData) -> Any:
    """Return ``X``, or None: a backed file may have no entry for it, or an empty one."""
    stored = None if adata.isbacked and "X" not in adata.file else adata.X
    return stored if getattr(stored, "shape", None) else None


def _copy(value: Any) -> Any:
    if isinstance(value, Mapping) and not hasattr(type(value), "to_memory"):
        return {name: _copy(value[name]) for name in value if name is not None}
    if hasattr(value, "columns"):
        return in_memory(value).copy()
    return value.copy() if hasattr(value, "copy") else value


def copy_of(adata: AnnData) -> AnnData:
    """Return a copy. A backed object's matrices are loaded; others on disk stay there, shared.

    anndata's own method fails on lazy tables, and on zarr arrays and sparse datasets.
    """

    def matrix(stored: Any) -> Any:
        if adata.isbacked and stored is not None:
            return stored.to_memory() if hasattr(stored, "to_memory") else _copy(stored[:])
        return _copy(stored)

    slots = "obs", "var", "obsm", "varm", "obsp", "varp", "layers"
    parts = {slot: _copy(getattr(adata, slot)) for slot in slots}
    if (raw := adata.raw) is not None:
        parts["raw"] = {"X": matrix(raw.X), "var": _copy(raw.var), "varm": _copy(raw.varm)}
    return AnnData(matrix(read_x(adata)), uns=deepcopy(in_memory(adata.uns)), **parts)
