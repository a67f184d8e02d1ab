"""Which cells form which condition."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import LEFT_OUT
from ..._runtime import listing
from ..columns import column
from ..labels import as_list, find_group
from ..messages import warn

MIN_CELLS = 10
_SWAMPING_RATIO = 20


def _storable(labels: pd.Index) -> np.ndarray:
    """Return numbers and booleans as they are, and all else as text."""
    if labels.inferred_type == "floating":  # 0.1 in single precision is to read 0.1
        values = np.array(labels.tolist())
        single = values.astype(np.float32)
        is_single = (single == values) & (values != np.rint(values))
        return np.where(is_single, single.astype(str).astype(float), values)
    if labels.inferred_type in ("integer", "boolean"):
        return np.array(labels.tolist())
    text = np.array([str(label) for label in labels], dtype=object)
    if len(set(text)) < len(text):
        raise ValueError(f"Labels mix numbers and text that read the same: {listing(text)}.")
    return text


def read_groups(adata: AnnData, groupby: str | None, groups: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's group, or ``LEFT_OUT``, and the groups' labels."""
    if not adata.n_obs or not adata.n_vars:
        raise ValueError(f"The object is empty: {adata.n_obs:,} cells by {adata.n_vars:,} genes.")
    if groupby is None:
        if groups is not None:
            raise ValueError("groups= chooses among the labels of groupby=, which was not given.")
        return np.zeros(adata.n_obs, dtype=np.int64), np.array(["all"], dtype=object)

    categorical = pd.Categorical(column(adata.obs, groupby, "obs")).remove_unused_categories()
    codes, labels = categorical.codes.astype(np.int64), _storable(categorical.categories)
    if n_missing := np.count_nonzero(codes == LEFT_OUT):
        if n_missing == adata.n_obs:
            raise ValueError(f"No cell has a label in obs[{groupby!r}].")
        warn(f"{n_missing:,} cells have no label in obs[{groupby!r}] and are left out.")
    if groups is None:
        return codes, labels
    chosen = list(dict.fromkeys(find_group(labels, label) for label in as_list(groups)))
    if not chosen:
        raise ValueError(f"groups= is empty. The groups are {listing(labels)}.")
    return pd.Index(chosen).get_indexer(codes).astype(np.int64), labels[chosen]


def check_group_sizes(sizes: np.ndarray, labels: np.ndarray) -> None:
    """Refuse groups that are too small to tell anything."""
    small = np.flatnonzero(sizes < MIN_CELLS)
    if len(small):
        named = ", ".join(f"{str(labels[k])!r} has {sizes[k]}" for k in small[:8])
        others = labels[sizes >= MIN_CELLS].tolist()
        way_out = f"groups={others!r}" if 0 < len(others) <= 20 else "groups="
        raise ValueError(
            f"Each condition needs at least {MIN_CELLS} usable cells, but {named}. "
            f"Choose the conditions that have enough with {way_out}."
        )


def warn_if_swamped(sizes: np.ndarray, labels: np.ndarray) -> None:
    """Say so when one group of a joint fit has far fewer cells than another."""
    if sizes.max() > _SWAMPING_RATIO * sizes.min():
        warn(
            f"{str(labels[sizes.argmin()])!r} has {sizes.min():,} cells, beside {sizes.max():,} "
            "in the largest condition. Its fitted matrix will mostly follow the others. Its edges "
            "need evidence from its own cells, so it may have few."
        )
