"""Where each cell's depth comes from."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import LEFT_OUT
from ..._counts.expression import Depth
from ..._counts.pooling import name_order, pooled_size_factors
from ..._counts.survey import survey
from ..columns import aligned, column
from ..messages import warn
from ..ownership import has_other_cells
from ..records import check_format, find_records, size_factor_column
from .features import are_genes
from .matrices import COUNT_KINDS, Matrix, Slot, count_matrices
from .recorded_depth import is_stale, is_total_of_counts

_RECORDED_DEPTHS = ("total_counts", "n_counts", "nCount_RNA", "nUMI", "raw_sum")
# A cell in which so many genes should be detected has none once in 20,000 times.
_NEVER_NONE = 10
# A median of fewer holds each gene's own noise, which unlike a total's cannot be allowed for.
_FEWEST_TO_POOL = 100


def _numbers(adata: AnnData, name: str) -> np.ndarray:
    values = column(adata.obs, name, "obs")
    if not pd.api.types.is_numeric_dtype(values):
        raise TypeError(f"obs[{name!r}] must hold numbers to serve as size factors.")
    return values.to_numpy(float, na_value=np.nan)


def _recorded(adata: AnnData, name: str, matrix: Matrix) -> np.ndarray:
    """Return a recorded total, less the features that are not genes if it includes them."""
    values, is_gene = _numbers(adata, name), are_genes(matrix.slot.var(adata))
    if is_gene.all():
        return values
    if matrix.kind not in COUNT_KINDS:  # their counts are unknown
        return np.full_like(values, np.nan)
    of_genes = values - survey(matrix.cells, ~is_gene).totals
    return of_genes if is_total_of_counts(of_genes, matrix) else values


def _is_current(depth: np.ndarray, origin: str, matrix: Matrix) -> bool:
    if stale := is_stale(depth, matrix):
        warn(
            f"The counts in {matrix.slot} do not follow {origin}, as after downsampling, so it is "
            "not taken as their depth. To choose the depth yourself, pass size_factors=."
        )
    return not stale


def _total_counts(
    adata: AnnData, matrix: Matrix, *, recorded: bool
) -> tuple[np.ndarray, str] | None:
    """Return the fullest total of counts that the object has, and where it is from."""
    totals: dict[str, np.ndarray] = {}
    slots: tuple[Slot, ...]
    if matrix.kind in COUNT_KINDS:
        totals[f"the totals of {matrix.slot}"] = matrix.survey.totals
        wider_raw = adata.raw is not None and adata.raw.n_vars > matrix.cells.n_genes
        slots = (Slot(use_raw=True),) if wider_raw and recorded else ()
    else:
        slots = (Slot(), Slot(layer="counts"), Slot(use_raw=True))
    others = tuple(slot for slot in slots if slot != matrix.slot)
    for other in count_matrices(adata, matrix.cells.group, matrix.cells.n_groups, others):
        if is_total_of_counts(other.survey.totals, matrix):
            totals[f"the totals of {other.slot}"] = other.survey.totals
    for name in _RECORDED_DEPTHS if recorded or not totals else ():
        numeric = name in adata.obs.columns and pd.api.types.is_numeric_dtype(adata.obs[name].dtype)
        if numeric and is_total_of_counts(values := _recorded(adata, name, matrix), matrix):
            totals[f"obs[{name!r}]"] = values
    used = matrix.cells.group != LEFT_OUT
    for origin in sorted(totals, key=lambda origin: -totals[origin][used].sum()):
        if _is_current(totals[origin], origin, matrix):
            return totals[origin], origin
    return None


def _stored_column(adata: AnnData, matrix: Matrix) -> str | None:
    """Return the column of size factors that an earlier step left for this matrix."""
    if matrix.kind in ("imputed", "gaussian"):
        names = [size_factor_column(str(matrix.slot.layer))]
    else:
        names = sorted(find_records(adata, "size_factors"), key=lambda name: name != "size_factor")
    for name in find_records(adata, "size_factors").keys() & names:
        check_format(name, adata.uns[name])
    # Those of separate samples each have a mean of 1, and so are not on one scale.
    usable = (x for x in names if x in adata.obs.columns and not has_other_cells(adata, x))
    return next(usable, None)


def _given(adata: AnnData, size_factors: Any, used: np.ndarray) -> tuple[np.ndarray, str]:
    if isinstance(size_factors, str):
        values, origin = _numbers(adata, size_factors), f"obs[{size_factors!r}]"
    else:
        values = np.asarray(aligned(size_factors, adata.obs_names), dtype=float).squeeze()
        origin = "the given array"
    if values.shape != (adata.n_obs,):
        raise ValueError(f"size_factors has shape {values.shape}, for {adata.n_obs:,} cells.")
    if n_bad := np.count_nonzero(used & ~(np.isfinite(values) & (values > 0))):
        raise ValueError(f"Size factors must be positive numbers; {n_bad:,} in {origin} are not.")
    return values, origin


def can_pool(n_genes: int) -> bool:
    """Tell whether so many genes suffice for pooled size factors, and warn if they do not."""
    if n_genes < _FEWEST_TO_POOL:
        warn(
            f"Pooling needs {_FEWEST_TO_POOL} genes, and there are {n_genes}, so total counts are "
            "the size factors. Estimate them before cutting the object."
        )
    return n_genes >= _FEWEST_TO_POOL


def _pooled(adata: AnnData, matrix: Matrix) -> np.ndarray | None:
    if matrix.kind not in COUNT_KINDS:
        raise ValueError(f"Pooled size factors need counts, which {matrix.slot} does not hold.")
    if not can_pool(matrix.cells.n_genes):
        return None
    genes = matrix.cells.select(np.flatnonzero(are_genes(matrix.slot.var(adata))))
    return pooled_size_factors(genes.keep(matrix.survey.totals > 0), name_order(adata.obs_names))


def _choose(adata: AnnData, matrix: Matrix, size_factors: Any) -> tuple[np.ndarray, str]:
    has_values = matrix.survey.n_detected > 0
    method = size_factors if isinstance(size_factors, str) else None
    if size_factors is None:
        return has_values.astype(float), "nowhere"
    if method == "auto" and (name := _stored_column(adata, matrix)):
        values, origin = np.nan_to_num(_numbers(adata, name)), f"obs[{name!r}]"
        if matrix.kind in ("imputed", "gaussian"):  # cells that the step left out have none
            return values, origin
        if n_missing := np.count_nonzero(has_values & (values <= 0)):
            warn(f"{origin} has no size factor for {n_missing:,} of these cells, and is not used.")
        elif _is_current(values, origin, matrix):
            return values, origin
    if method == "pooled" and (pooled := _pooled(adata, matrix)) is not None:
        return pooled, "pooled cells"
    if method in ("auto", "total", "pooled"):
        totals = _total_counts(adata, matrix, recorded=method != "total")
        return totals or (matrix.survey.n_detected, "the number of genes detected")
    values, origin = _given(adata, size_factors, has_values)
    return np.where(np.isfinite(values) & (values > 0), values, 0), origin


def read_size_factors(adata: AnnData, matrix: Matrix, size_factors: Any) -> tuple[np.ndarray, str]:
    """Return each cell's depth on any scale (0 where it has none), and where that came from."""
    values, origin = _choose(adata, matrix, size_factors)
    n_detected, used = matrix.survey.n_detected, matrix.cells.group != LEFT_OUT
    # A cell may lack a few genes by chance. If it lacks many, its counts were taken from it.
    expected = values * n_detected[used].sum() / (values[used].sum() or 1)
    return np.where((n_detected == 0) & (expected > _NEVER_NONE), 0, values), origin


def as_depth(matrix: Matrix, values: np.ndarray, used: np.ndarray) -> Depth:
    """Scale size factors to mean 1, and recognise those that are total counts in other units."""
    size_factors = np.where(used, values / values[used].mean(), 1)
    if matrix.kind not in COUNT_KINDS:
        return Depth(size_factors)
    own = matrix.survey.totals
    ratio = own[used] / size_factors[used]
    if ratio.std() <= 1e-5 * ratio.mean():
        return Depth(size_factors, own)
    return Depth(size_factors, values if is_total_of_counts(values, matrix) else None)
