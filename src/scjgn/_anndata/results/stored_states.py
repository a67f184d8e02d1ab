"""The cell states that a fit adjusted for, as they are stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from ..labels import find_group
from .network_reading import choose_key, read_whole


@dataclass(frozen=True)
class StoredStates:
    """The states that the chosen groups have."""

    names: np.ndarray
    groups: np.ndarray
    splits: np.ndarray | None
    """With ``split_by``: each group's label there."""
    n_cells: np.ndarray
    """Groups by states."""
    markers: list[list[str]]
    """Per state; none for doublets, and for states that the user named."""
    means: np.ndarray
    """States by all the markers above, in their order."""


def read_stored_states(adata: AnnData, key: str | None, split: Any) -> StoredStates:
    """Return the states of a network, in all splits or in one."""
    key = choose_key(adata, key, by_pathway=False)
    record = read_whole(adata, key, None).record
    if "states" not in record:
        raise KeyError(
            f"The network {key!r} was fitted without cell states. "
            f"Run scjgn.tl.{record['method']} with cell_states='auto'."
        )
    states, groups = record["states"], np.asarray(record["groups"])
    splits = np.asarray(record["splits"]) if "splits" in record else None
    rows = np.arange(len(groups))
    if split is not None:
        if splits is None:
            raise ValueError(f"split= was given, but {key!r} was fitted without split_by=.")
        labels = np.unique(splits)
        rows = rows[splits == labels[find_group(labels, split)]]
    n_cells = np.asarray(states["n_cells"])[rows]
    present = np.flatnonzero(n_cells.any(0))
    markers = np.asarray(states.get("markers", np.empty((0, 0))))
    means = np.asarray(states.get("means", np.empty((n_cells.shape[1], 0))))
    marked = np.isin(np.arange(len(markers)), present).repeat(markers.shape[1])
    return StoredStates(
        names=np.asarray(states["names"])[present],
        groups=groups[rows],
        splits=None if splits is None else splits[rows],
        n_cells=n_cells[:, present],
        markers=[markers[s].tolist() if s < len(markers) else [] for s in present],
        means=means[present][:, marked],
    )
