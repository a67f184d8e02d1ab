"""Conditions within each label of another column, such as the cell type."""

import numpy as np
from anndata import AnnData

from ..._counts.cells import LEFT_OUT
from ..._runtime import listing
from ..messages import warn
from .groups import MIN_CELLS, read_groups


def split_groups(
    adata: AnnData, split_by: str, group: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make a group of each condition in each split, and skip those with too few cells.

    Returns each cell's group, and each group's condition and split.
    """
    split, names = read_groups(adata, split_by, None)
    used = (group != LEFT_OUT) & (split != LEFT_OUT)
    combined = split * len(labels) + group
    sizes = np.bincount(combined[used], minlength=len(names) * len(labels))
    enough = (sizes >= MIN_CELLS).reshape(len(names), len(labels))
    is_fitted = enough.sum(1) >= min(len(labels), 2)
    if not is_fitted.any():
        raise ValueError(
            f"No label of obs[{split_by!r}] has {MIN_CELLS} cells in "
            f"{'two conditions' if len(labels) > 1 else 'all'}, so there is nothing to split."
        )
    skipped = [*names[~is_fitted]]
    skipped += [f"{labels[k]} in {names[s]}" for s, k in np.argwhere(~enough & is_fitted[:, None])]
    if skipped:
        warn(f"Skipped, with fewer than {MIN_CELLS} cells in a condition: {listing(skipped)}.")
    kept = (enough & is_fitted[:, None]).ravel()
    renumbered = np.where(kept, kept.cumsum() - 1, LEFT_OUT)
    of_split, of_condition = np.divmod(np.flatnonzero(kept), len(labels))
    return (
        np.where(used, renumbered[combined * used], LEFT_OUT),
        labels[of_condition],
        names[of_split],
    )
