"""Each cell's state: found in the matrix, or read from ``obs``."""

from dataclasses import replace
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
    return replace(states, markers=columns[states.markers])


def _named(adata: AnnData, name: str, cells: Cells) -> States:
    used = cells.group != LEFT_OUT
    states = pd.Categorical(column(adata.obs, name, "obs"))[used].remove_unused_categories()
    if n_missing := np.count_nonzero(states.isna()):
        raise ValueError(f"{n_missing:,} of the cells have no state in obs[{name!r}].")
    labels = np.full(len(used), LEFT_OUT)
    labels[used] = states.codes
    return States(labels, [str(x) for x in states.categories])


def _summary(names: list[str], sizes: np.ndarray) -> str:
    if len(names) == 1:
        return "found one cell state in each condition, so there are none to adjust for"
    mixed = np.array(["+" in name for name in names])
    single = sizes[~mixed]
    doublets = f", and {sizes[mixed].sum():,} likely doublets" if mixed.any() else ""
    return (
        f"adjusting for {len(single)} cell states of {single.min():,} to {single.max():,} cells"
        f"{doublets}; scjgn.pl.states shows them"
    )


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
    else:
        states = _named(adata, cell_states, cells)
    names = states.names
    sizes = state_sizes(states.labels, cells)
    record: dict[str, Any] = {"names": names, "n_cells": sizes}
    if states.markers is not None:
        owner = adata.raw if matrix.slot.use_raw else adata
        symbols = gene_names(owner, gene_symbols if gene_symbols in owner.var.columns else None)
        record |= {"markers": symbols[states.markers], "means": states.means}
    if cell_states == "auto":
        note(_summary(names, sizes.sum(0)))
    return pd.Categorical.from_codes(states.labels, pd.Index(names, dtype=object)), record
