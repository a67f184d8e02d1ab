"""The cell states that a fit adjusted for."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.results.stored_states import read_stored_states


def states(adata: AnnData, key: str | None = None, *, split: Any = None) -> pd.DataFrame:
    """Return the size and the marker genes of each cell state in each condition.

    Each cell's state is in ``obs["{key}_state"]``. See :doc:`/states`.

    Parameters
    ----------
    adata
        An object that holds a network.
    key
        The network's ``key_added``. It may be left out if there is only one.
    split
        For a fit with ``split_by``: one of its labels. By default all, with a column ``split``.

    Returns
    -------
    A row for each state that a condition has: ``group``; ``state``, where ``"1+0"`` stands for
    cells of state 1 that also hold the genes of state 0, as doublets do; ``n_cells``;
    ``proportion``, of the condition's cells; and ``markers``, the genes that are highest there
    beside the other states. The sizes are those at the time of the fit.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> scjgn.get.states(adata)
    """
    stored = read_stored_states(adata, key, split)
    group, state = np.nonzero(stored.n_cells)
    labels = {"split": stored.splits, "group": stored.groups}
    table: dict[str, Any] = {
        name: pd.Categorical(values[group], pd.unique(values))
        for name, values in labels.items()
        if values is not None
    }
    table["state"] = pd.Categorical.from_codes(state, pd.Index(stored.names))
    table["n_cells"] = stored.n_cells[group, state]
    table["proportion"] = table["n_cells"] / stored.n_cells.sum(1)[group]
    table["markers"] = [", ".join(stored.markers[s]) for s in state]
    return pd.DataFrame(table)
