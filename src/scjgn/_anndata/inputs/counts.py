"""Reading counts as they are, for a step that comes before any choice of depth or genes."""

from typing import Any

import numpy as np
from anndata import AnnData

from ..._counts.cells import Cells
from ..._counts.survey import survey
from ..messages import note, warn
from .features import are_genes
from .genes import matrix_columns, requested_genes
from .groups import read_groups
from .matrices import Slot, find_matrix
from .reading import check_values


def read_counts(
    adata: AnnData,
    groupby: str | None,
    *,
    groups: Any,
    layer: str | None,
    use_raw: bool | None,
    mask_var: Any,
    genes: Any,
    gene_symbols: str | None,
) -> tuple[Cells, np.ndarray, Slot]:
    """Return the cells that have counts, over the genes named or else all, and their totals."""
    group, labels = read_groups(adata, groupby, groups)
    requested = requested_genes(adata, mask_var, genes, gene_symbols)
    matrix = find_matrix(adata, layer, use_raw, group, len(labels))
    check_values(adata, matrix, "copula", searched=layer is None and not use_raw)
    cells, totals = matrix.cells, matrix.survey.totals
    if requested is None:
        cells = cells.select(np.flatnonzero(are_genes(matrix.slot.var(adata))))
    else:
        columns = matrix_columns(adata, matrix.slot)[requested]
        cells = cells.select(columns[columns >= 0])
        totals = survey(cells).totals if cells.n_genes else np.zeros(adata.n_obs)
    if not totals.any():
        raise ValueError(f"The chosen cells and genes have no counts in {matrix.slot}.")
    counted = cells.keep(totals > 0)
    if n_empty := cells.sizes.sum() - counted.sizes.sum():
        warn(f"{n_empty:,} cells have no counts in {matrix.slot} and are left out.")
    note(f"reading {cells.n_genes:,} genes from {matrix.slot}")
    return counted, totals, matrix.slot
