"""The input file: loaded if it is small, and otherwise read from disk in each pass."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad
import h5py

# On disk. Compressed counts grow about tenfold when loaded, which any laptop then still holds.
LARGEST_LOADED_BYTES = 100_000_000
_ANNOTATIONS = ("obs", "var", "uns", "varm", "varp")


def _open(path: Path, mode: str, stack: ExitStack) -> Any:
    if not path.is_dir():
        return stack.enter_context(h5py.File(path, mode))
    import zarr

    # Consolidated metadata would hide what is written.
    fresh = {"use_consolidated": False} if int(zarr.__version__.split(".")[0]) > 2 else {}
    return zarr.open_group(str(path), mode=mode, **fresh)  # type: ignore[arg-type]


def _on_disk(element: Any) -> Any:
    is_sparse = element.attrs.get("encoding-type") in ("csr_matrix", "csc_matrix")
    return ad.io.sparse_dataset(element) if is_sparse else element


def _streamed(store: Any) -> ad.AnnData:
    """Leave every matrix on disk; ``backed="r"`` would load the layers."""
    parts = {name: ad.io.read_elem(store[name]) for name in _ANNOTATIONS if name in store}
    if "X" in store:
        parts["X"] = _on_disk(store["X"])
    if "raw/X" in store:
        parts["raw"] = {"X": _on_disk(store["raw/X"]), "var": ad.io.read_elem(store["raw/var"])}
    layers = {name: _on_disk(store["layers"][name]) for name in store.get("layers", ())}
    return ad.AnnData(**parts, layers=layers)


@dataclass(frozen=True)
class Source:
    """An opened input."""

    path: Path
    adata: ad.AnnData
    is_streamed: bool

    def write_annotated(self, folder: Path) -> None:
        """Write the input with its results, in the input's format."""
        is_zarr = self.path.is_dir()
        target = folder / ("annotated.zarr" if is_zarr else "annotated.h5ad")
        with ad.settings.override(allow_write_nullable_strings=True), ExitStack() as stack:
            if not self.is_streamed:
                write_h5ad = partial(self.adata.write_h5ad, compression="gzip", compression_opts=1)
                (self.adata.write_zarr if is_zarr else write_h5ad)(target)
                return
            # File by file, so that the copy of a read-only input can be written to.
            for file in self.path.rglob("*") if is_zarr else [self.path]:
                if file.is_file():
                    (copy := target / file.relative_to(self.path)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    shutil.copyfile(file, copy)
            store = _open(target, "r+", stack)
            for name in _ANNOTATIONS:
                value = getattr(self.adata, name)
                ad.io.write_elem(store, name, value if name in ("obs", "var") else dict(value))
            if is_zarr:
                import zarr

                zarr.consolidate_metadata(str(target))


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Open an h5ad file or a zarr store, for reading only."""
    files = path.rglob("*") if path.is_dir() else [path]
    is_large = sum(file.stat().st_size for file in files) > LARGEST_LOADED_BYTES
    with ExitStack() as stack:
        try:
            store = _open(path, "r", stack)
            if "obs" not in store:
                raise ValueError("it has no obs")
            # Files from before anndata 0.8 do not describe their parts, and must be loaded.
            is_streamed = is_large and "encoding-type" in store.attrs
            load = ad.read_zarr if path.is_dir() else ad.read_h5ad
            adata = _streamed(store) if is_streamed else load(path)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} cannot be read as h5ad or zarr: {error}") from error
        yield Source(path, adata, is_streamed)
