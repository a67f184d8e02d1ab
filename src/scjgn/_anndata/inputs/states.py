"""Each cell's state: found in the matrix, or read from ``obs``."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import LEFT_OUT, Cells
from ..._counts.expression import Expression
from ..._counts.states import States, find_states, state_sizes
from ..._counts.states.sample import N_GENES, Scale, choose_cells
from ..columns import column
from ..messages import note
from ..names import gene_names
from .kinds import LARGEST_LOG
from .matrices import Matrix

# Among fewer genes, cells that are apart cannot be told from genes that switch each other.
MIN_GENES = 30


def check_cell_states(adata: AnnData, cell_states: Any) -> None:
    """Refuse what is neither a way to find states nor a column of them."""
    if cell_states is None or (
        isinstance(cell_states, str) and cell_states in ("auto", *adata.obs.columns)
    ):
        return
    raise ValueError(
        f"cell_states must be 'auto', None or the name of an obs column, not {cell_states!r}."
    )


def _find(adata: AnnData, matrix: Matrix, cells: Cells, expression: Expression) -> States:
    found = matrix.survey
    names = np.asarray(matrix.slot.var_names(adata), dtype=object)
    genes = np.argsort(pd.util.hash_array(names, categorize=False), kind="stable")
    genes = genes[found.measured[:, genes].any(0)]
    if len(genes) < MIN_GENES:
        return States.single(cells)
    centred = bool(found.n_negative.any())
    scale = Scale(
        per_depth=expression.kind not in ("normalized", "gaussian") and not centred,
        logged=expression.kind == "normalized"
        and not centred
        and found.maximum.max() <= LARGEST_LOG,
    )
    columns, per_cell = np.arange(cells.n_genes), found.n_nonzero.sum() / cells.sizes.sum()
    if centred:  # the variances are erased, and the matrix is dense
        genes = genes[np.argsort(-found.n_nonzero[genes], kind="stable")[:N_GENES]]
        columns, per_cell = np.sort(genes), len(genes)
        cells, genes = cells.select(columns), np.searchsorted(columns, genes)
    ties = pd.util.hash_array(np.asarray(adata.obs_names, dtype=object), categorize=False)
    order = np.lexsort((ties, found.totals.astype(np.float32), found.n_detected))
    sampled = choose_cells(cells, order, per_cell)
    states = find_states(cells, sampled, expression.size_factors, scale, genes)
    if np.count_nonzero(state_sizes(states.labels, cells), axis=1).max() == 1:
        return States.single(cells)  # only the conditions are apart
    return States(states.labels, columns[states.markers], states.means)


def _named(adata: AnnData, name: str, cells: Cells) -> tuple[States, list[str]]:
    used = cells.group != LEFT_OUT
    states = pd.Categorical(column(adata.obs, name, "obs"))[used].remove_unused_categories()
    if n_missing := np.count_nonzero(states.isna()):
        raise ValueError(f"{n_missing:,} of the cells have no state in obs[{name!r}].")
    labels = np.full(len(used), LEFT_OUT)
    labels[used] = states.codes
    nothing = np.empty((len(states.categories), 0), dtype=np.int64)
    return States(labels, nothing, nothing), [str(x) for x in states.categories]


def read_states(
    adata: AnnData,
    cell_states: str,
    matrix: Matrix,
    cells: Cells,
    expression: Expression,
    gene_symbols: str | None,
) -> tuple[pd.Categorical, dict[str, Any]]:
    """Return each cell's state, and what to store about the states; ``cells`` has all genes."""
    if cell_states == "auto":
        states = _find(adata, matrix, cells, expression)
        names = [str(i) for i in range(len(states.markers))]
    else:
        states, names = _named(adata, cell_states, cells)
    sizes = state_sizes(states.labels, cells)
    record: dict[str, Any] = {"names": names, "n_cells": sizes}
    if states.markers.size:
        owner = adata.raw if matrix.slot.use_raw else adata
        symbols = gene_names(owner, gene_symbols if gene_symbols in owner.var.columns else None)
        record |= {"markers": symbols[states.markers], "means": states.means}
    if cell_states == "auto":
        total = sizes.sum(0)
        note(
            f"adjusting for {len(names)} cell states of {total.min():,} to {total.max():,} cells; "
            "see scjgn.pl.states"
            if len(names) > 1
            else "found one cell state in each condition, so there are none to adjust for"
        )
    return pd.Categorical.from_codes(states.labels, pd.Index(names, dtype=object)), record
