"""Which matrix to read, and what kind of values it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from ..._counts.cells import LEFT_OUT, Cells
from ..._counts.dependence import (
    MOST_GENES,
    find_copies,
    find_shared_noise,
    keep_their_zeros,
    lack_counting_noise,
    lack_zeros,
)
from ..._counts.expression import Kind
from ..._counts.sources.blocks import as_sparse
from ..._counts.sources.dask import DaskSource
from ..._counts.sources.disk import dense_on_disk, sparse_on_disk
from ..._counts.sources.protocol import Source
from ..._counts.sources.sliced import SlicedSource
from ..._counts.survey import Survey, survey
from ..._counts.traces import first_cells
from ..._runtime import listing, near_misses
from ..lazy import read_x
from ..messages import note, warn
from ..ownership import has_other_cells, is_ours
from ..records import find_records, genes_column, is_record, read_record, size_factor_column
from .features import are_genes
from .kinds import find_lost_zeros, kind_of_values

_PEEK_CELLS = 100
_COUNTED_GENES = 2000
COUNT_KINDS = ("counts", "fractional")


@dataclass(frozen=True)
class Slot:
    """A place in the object that holds a matrix: ``X``, a layer, or ``raw.X``."""

    layer: str | None = None
    use_raw: bool = False

    def __str__(self) -> str:
        if self.use_raw:
            return "raw.X"
        return "X" if self.layer is None else f"layers[{self.layer!r}]"

    def stored(self, adata: AnnData) -> Any:
        """Return the matrix as the object holds it, or None."""
        if self.use_raw:
            return None if adata.raw is None else adata.raw.X
        return read_x(adata) if self.layer is None else adata.layers.get(self.layer)

    def var(self, adata: AnnData) -> Any:
        """Return the table of its columns."""
        return adata.raw.var if self.use_raw else adata.var

    def var_names(self, adata: AnnData) -> pd.Index:
        """Return the names of its columns."""
        return adata.raw.var_names if self.use_raw else adata.var_names


@dataclass(frozen=True)
class Matrix:
    """A surveyed matrix, with all its genes."""

    slot: Slot
    cells: Cells
    survey: Survey
    kind: Kind
    blurred_zeros: bool = False
    """Whether former zeros now differ between cells, as after regressing out."""


def as_source(matrix: Any) -> Source:
    """Return the source that reads this type of matrix."""
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"The matrix holds {matrix.dtype} values, not numbers.")
    if hasattr(matrix, "dask"):
        return DaskSource(matrix)
    if isinstance(matrix, CSRDataset | CSCDataset):
        return sparse_on_disk(matrix.group, matrix.shape, matrix.format)
    if sparse.issparse(matrix):
        return SlicedSource(matrix.tocsr())
    return SlicedSource(matrix) if isinstance(matrix, np.ndarray) else dense_on_disk(matrix)


def _may_be_counts(source: Source) -> bool:
    values = as_sparse(source.head(_PEEK_CELLS)).data
    return np.array_equal(values, np.rint(values), equal_nan=True)


def _own_kind(adata: AnnData, layer: str | None) -> Kind | None:
    """Return the kind of a layer that scjgn wrote, which is of no use without its record."""
    if layer is None:
        return None
    needed = "kind", "params", "groups"
    record = read_record(adata, layer, *needed) if is_record(adata.uns.get(layer)) else {}
    left_over = not record and size_factor_column(layer) in adata.obs.columns
    if not (left_over or is_ours(adata, layer, ("layers", layer))):
        return None
    is_whole = len(record) == len(needed) and genes_column(layer) in adata.var.columns
    if not is_whole or has_other_cells(adata, layer):
        raise ValueError(
            f"layers[{layer!r}] has lost its record, as after concatenating, so it is not "
            "known what it holds. Run scjgn.pp.impute_zip or scjgn.pp.gaussianize first."
        )
    return record["kind"]


def _examine(adata: AnnData, slot: Slot, cells: Cells) -> Matrix:
    own_kind, found = _own_kind(adata, slot.layer), survey(cells, are_genes(slot.var(adata)))
    if own_kind is not None:
        return Matrix(slot, cells, found, own_kind)
    was_logged = slot == Slot() and "log1p" in adata.uns
    kind, blurred = kind_of_values(cells, found, was_logged=was_logged), False
    if slot.layer == "counts":  # the name is trusted, unless the values speak against it
        mostly_whole = 2 * found.n_fractional.sum() < found.n_nonzero.sum()
        kind = "counts" if kind == "fractional" or mostly_whole else kind
    if kind == "fractional" and found.n_negative.any():
        # Beside zeros they are estimated counts, whose negative entries are then refused.
        kind = "counts" if found.zero_share.any() else "normalized"
    if kind == "normalized" and found.n_negative.any():
        was_normalized = was_logged or "pearson_residuals_normalization" in adata.uns
        found, blurred = find_lost_zeros(cells, found, was_normalized=was_normalized)
    return Matrix(slot, cells, found, kind, blurred)


_COUNT_SLOTS = Slot(), Slot(layer="counts"), Slot(use_raw=True)


def count_matrices(
    adata: AnnData, group: np.ndarray, n_groups: int, slots: tuple[Slot, ...] = _COUNT_SLOTS
) -> Iterator[Matrix]:
    """Yield those of the slots that hold counts, reading each only when it is asked for."""
    for slot in slots:
        if (stored := slot.stored(adata)) is not None:
            source = as_source(stored)
            if slot.layer == "counts" or _may_be_counts(source):
                matrix = _examine(adata, slot, Cells(source, group, n_groups))
                if matrix.kind == "counts" and matrix.survey.n_nonzero.any():
                    yield matrix


def _named_slot(adata: AnnData, layer: str | None, use_raw: bool | None) -> Slot:
    if use_raw and layer is not None:
        raise ValueError("Pass layer= or use_raw=True, not both.")
    if use_raw and adata.raw is None:
        raise ValueError("use_raw=True was passed, but the object has no raw.")
    if not isinstance(layer, str | None):
        raise TypeError(f"layer must be the name of a layer, not a {type(layer).__name__}.")
    if layer is not None and layer not in adata.layers:
        known = [name for name in adata.layers if name is not None]
        hint = near_misses([layer], known) or f" The layers are: {listing(known) or 'none'}."
        raise KeyError(f"There is no layer {layer!r}.{hint}")
    return Slot(layer, bool(use_raw))


def find_matrix(
    adata: AnnData, layer: str | None, use_raw: bool | None, group: np.ndarray, n_groups: int
) -> Matrix:
    """Return the matrix named, else the first that holds counts, else X."""
    slot = _named_slot(adata, layer, use_raw)
    if slot == Slot():
        for name in find_records(adata, "imputed"):
            note(f"layers[{name!r}] is not used; pass layer={name!r} to use it")
        slots = _COUNT_SLOTS if use_raw is None else _COUNT_SLOTS[:2]
        if matrix := next(count_matrices(adata, group, n_groups, slots), None):
            return matrix
        if "counts" in adata.layers:
            warn(
                "layers['counts'] does not hold counts, and is not used. It is normalised along "
                "with X unless it is made as adata.X.copy()."
            )
    if (stored := slot.stored(adata)) is None:
        raise ValueError("The object has no X, and no counts. Name a matrix with layer=.")
    return _examine(adata, slot, Cells(as_source(stored), group, n_groups))


def _is_smoothed(matrix: Matrix, values: np.ndarray, by_detection: np.ndarray) -> bool:
    """Many cell types make neighbours alike too, so sampling must have left no trace either."""
    cells, is_counts = matrix.cells, matrix.kind == "counts"
    if not is_counts and keep_their_zeros(values):
        return False
    group = cells.group[cells.group != LEFT_OUT][: len(values)]
    logged = np.arcsinh(values.astype(np.float32, order="C"))
    # Corrected zeros follow the depth alone, so cells with many of them resemble each other.
    pairs = find_shared_noise(logged, group, by_neighbors=not matrix.blurred_zeros)
    if pairs is None or not is_counts:
        return pairs is not None
    genes = by_detection[:_COUNTED_GENES][1::2]  # not those that chose the pairs
    return lack_counting_noise(*first_cells(cells, genes)[pairs])


def _refuse_smoothed(matrix: Matrix) -> None:
    by_detection = np.argsort(-matrix.survey.n_nonzero, kind="stable")
    values = first_cells(matrix.cells, by_detection[:MOST_GENES])
    advice = "That links unrelated genes. Name the original counts with layer= or use_raw=True."
    if _is_smoothed(matrix, values, by_detection):
        raise ValueError(
            f"The cells of {matrix.slot} are not independent measurements: they share their noise, "
            f"as smoothed or imputed values and metacells that overlap do. {advice}"
        )
    if matrix.kind in COUNT_KINDS and lack_zeros(values):
        raise ValueError(
            f"{matrix.slot} has far fewer zeros than counts can, as if they were imputed. {advice} "
            "The result of scjgn.pp.impute_zip is read with layer='imputed'."
        )


def choose_matrix(
    adata: AnnData, layer: str | None, use_raw: bool | None, group: np.ndarray, n_groups: int
) -> Matrix:
    """As :func:`find_matrix`, for a model of independent cells: copies are left out."""
    matrix = find_matrix(adata, layer, use_raw, group, n_groups)
    if matrix.survey.n_nonfinite.any():  # refused by the caller, who knows the transform
        return matrix
    if (copies := find_copies(matrix.survey.signatures, group)).any():
        warn(f"{copies.sum():,} cells are exact copies of others, and are left out.")
        matrix = _examine(adata, matrix.slot, matrix.cells.keep(~copies))
    if matrix.kind not in ("imputed", "gaussian"):
        _refuse_smoothed(matrix)
    return matrix


def refuse_entries(adata: AnnData, matrix: Matrix, tally: np.ndarray, what: str, fix: str) -> None:
    """Raise an error that counts some bad entries and names a gene, if there are any."""
    if tally.any():
        gene = matrix.slot.var_names(adata)[np.flatnonzero(tally)[0]]
        raise ValueError(
            f"{matrix.slot} has {tally.sum():,} {what} entries, the first in gene {gene!r}. {fix}"
        )
