"""Columns of ``obs`` and ``var``, whether those are in memory or lazy."""

from typing import Any

import numpy as np
import pandas as pd

from .._runtime import listing, near_misses

_MISSING_IN_R = np.iinfo(np.int32).min


def as_text(value: Any) -> str:
    """Return a name or label as text; HDF5 files that other tools wrote hold them as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _as_meant(values: pd.Series) -> pd.Series:
    """Decode bytes, and make R's missing integer, which converters leave as it is, missing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        meant = _as_meant(pd.Series(values.cat.categories))
        codes, labels = pd.factorize(meant)
        codes = np.append(codes, -1)[values.cat.codes]
        return pd.Series(pd.Categorical.from_codes(codes, labels, values.cat.ordered))
    if values.dtype.kind in "if" and (missing := values.isin([_MISSING_IN_R])).any():
        return values.convert_dtypes().mask(missing)
    if pd.api.types.infer_dtype(values) in ("bytes", "mixed"):
        return values.map(lambda value: as_text(value) if isinstance(value, bytes) else value)
    return values


def column(frame: Any, name: str, where: str) -> pd.Series:
    """Return a column in memory, indexed by position.

    Parameters
    ----------
    frame
        ``obs`` or ``var``.
    name
        The column.
    where
        What the user calls the frame, for the error when the column is missing.
    """
    if not isinstance(name, str):
        raise TypeError(f"Expected the name of a column of {where}, not a {type(name).__name__}.")
    if name not in frame.columns:
        hint = near_misses([name], frame.columns) or f" It has: {listing(frame.columns) or 'none'}."
        raise KeyError(f"{where} has no column {name!r}.{hint}")
    if not isinstance(frame, pd.DataFrame):  # as from anndata.experimental.read_lazy
        frame = frame[[name]].to_memory()
    values = frame[name]
    if isinstance(values, pd.DataFrame):
        raise ValueError(f"{where} has several columns named {name!r}. Rename all but one.")
    return _as_meant(values.reset_index(drop=True))


def aligned(values: Any, names: pd.Index) -> Any:
    """Return a series that is labelled by these names in their order, and anything else as is."""
    labelled = isinstance(values, pd.Series) and names.isin(values.index).all()
    return values.loc[names] if labelled and not values.index.equals(names) else values
