"""Columns of ``obs`` as terms of a regression."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._counts.cells import LEFT_OUT
from ..columns import column
from ..messages import note, warn
from .groups import MIN_CELLS

_MAX_LEVELS = 1000
# The share of labels that may have a single cell, as a failed sample does.
_LONE_LABELS = 0.25


def _may_be_codes(values: np.ndarray) -> bool:
    """Tell whole numbers that may be labels, such as donors, from a measurement such as a count.

    Each label has many cells, while a measurement's tails hold values that only one cell has.
    """
    levels, sizes = np.unique(values[np.isfinite(values)], return_counts=True)
    if not 2 < len(levels) <= _MAX_LEVELS or (levels != np.rint(levels)).any():
        return False
    return bool(np.median(sizes) >= MIN_CELLS and np.mean(sizes == 1) <= _LONE_LABELS)


def _numeric_term(values: np.ndarray, used: np.ndarray) -> sparse.csr_array:
    centred = np.where(used, values - values[used].mean(), 0)
    return sparse.csr_array((centred / (centred[used].std() or 1))[:, None])


def _indicator_terms(name: str, values: pd.Series, used: np.ndarray) -> sparse.csr_array:
    codes, levels = pd.factorize(values[used])
    if len(levels) > _MAX_LEVELS:
        raise ValueError(
            f"The covariate {name!r} has {len(levels):,} different labels, and the limit is "
            f"{_MAX_LEVELS:,}. If it holds numbers, convert it with astype(float)."
        )
    entries = np.ones(len(codes)), (np.flatnonzero(used), codes)
    return sparse.csr_array(entries, shape=(len(used), len(levels)))


def read_covariates(
    adata: AnnData, names: list[str], group: np.ndarray
) -> tuple[sparse.csr_array | None, np.ndarray]:
    """Return cells by terms, and each cell's group, with cells that lack a value left out.

    Measurements give one term, and anything else a term per label, which for whole numbers also
    covers any trend. Constant and collinear terms are harmless: the regression ignores them.
    """
    if not names:
        return None, group
    columns = {name: column(adata.obs, name, "obs") for name in names}
    numbers = {
        name: values.to_numpy(float, na_value=np.nan)
        for name, values in columns.items()
        if pd.api.types.is_numeric_dtype(values)
    }
    used = group != LEFT_OUT
    for name, values in columns.items():
        known = np.isfinite(numbers[name]) if name in numbers else values.notna().to_numpy()
        if not (known & used).any():
            raise ValueError(f"The covariate {name!r} has no value in any of the chosen cells.")
        if n_missing := np.count_nonzero(used & ~known):
            warn(f"{n_missing:,} cells have no value of the covariate {name!r} and are left out.")
        used &= known
    for name in [name for name, values in numbers.items() if _may_be_codes(values[used])]:
        note(f"each of the few whole numbers in obs[{name!r}] is adjusted for as a label")
        del numbers[name]
    terms = [
        _numeric_term(numbers[name], used) if name in numbers else _indicator_terms(name, x, used)
        for name, x in columns.items()
    ]
    return sparse.hstack(terms, format="csr"), np.where(used, group, LEFT_OUT)
