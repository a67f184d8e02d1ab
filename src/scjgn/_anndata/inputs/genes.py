"""Which genes to use, and where they are in the chosen matrix."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import Cells
from ..._counts.survey import MIN_DETECTED
from ..._counts.variability import log_variance, poisson_deviance
from ..._runtime import listing
from ..columns import aligned, column
from ..labels import as_list
from ..messages import note, warn
from ..names import GeneIndex, gene_names
from ..records import genes_column
from .features import are_genes
from .kinds import LARGEST_LOG
from .matrices import Matrix, Slot
from .raw_genes import raw_columns

MAX_DEFAULT_GENES = 2000
N_MOST_VARIABLE = 1000
# A strong link gives a gene seen in m cells a z of about sqrt(m), and an edge takes 4.5.
_CELLS_FOR_AN_EDGE = 20


def _refuse_raw_only(adata: AnnData, names: list, index: GeneIndex, symbols: str | None) -> None:
    missing = [name for name in names if not len(index.matches(name))]
    if missing and adata.raw is not None and symbols in (None, *adata.raw.var.columns):
        in_raw = GeneIndex(gene_names(adata.raw, symbols))
        if raw_only := [name for name in missing if len(in_raw.matches(name))]:
            raise KeyError(
                f"Only raw has {listing(raw_only)}, so results for them have no place in this "
                "object. Run on adata.raw.to_adata() instead."
            )


def _mask(adata: AnnData, mask_var: Any) -> np.ndarray:
    if isinstance(mask_var, str):
        mask = column(adata.var, mask_var, "var")
    else:
        mask = pd.Series(aligned(mask_var, adata.var_names))
    # Tables that came through R or a text file hold these as numbers or words.
    truth = mask.astype(object).map({True: True, False: False, "True": True, "False": False}.get)
    if (truth.isna() & mask.notna()).any():
        what = f"var[{mask_var!r}]" if isinstance(mask_var, str) else "mask_var"
        raise TypeError(f"{what} must hold True and False. To list genes by name, use genes=.")
    if len(mask) != adata.n_vars:
        raise ValueError(f"mask_var has {len(mask):,} entries, for {adata.n_vars:,} genes.")
    return truth.eq(True).to_numpy(bool)


def requested_genes(
    adata: AnnData, mask_var: Any, genes: Any, gene_symbols: str | None
) -> np.ndarray | None:
    """Return the positions in ``var`` that the user asked for, or None."""
    names = gene_names(adata, gene_symbols)
    if mask_var is not None and genes is not None:
        raise ValueError("Pass mask_var= or genes=, not both.")
    if mask_var is not None:
        return np.flatnonzero(_mask(adata, mask_var))
    if genes is None:
        return None
    if isinstance(genes, int) and str(genes) not in names:
        raise TypeError(f"genes= takes names, not a number of genes such as {genes}.")
    index, wanted = GeneIndex(names), as_list(genes)
    _refuse_raw_only(adata, wanted, index, gene_symbols)
    return np.sort(index.find_many(wanted))


def added_genes(adata: AnnData, add_genes: Any, gene_symbols: str | None) -> np.ndarray:
    """Return the positions in ``var`` of the genes to fit beside the others."""
    if add_genes is None or not (names := as_list(add_genes)):
        return np.empty(0, dtype=np.int64)
    return np.asarray(requested_genes(adata, None, names, gene_symbols))


def matrix_columns(adata: AnnData, slot: Slot) -> np.ndarray:
    """Return the matrix's column for each gene of ``var``, or -1 where raw does not have it."""
    return raw_columns(adata) if slot.use_raw else np.arange(adata.n_vars)


def _variability(matrix: Matrix, cells: Cells, size_factors: np.ndarray) -> np.ndarray:
    found = matrix.survey
    if found.n_negative.any():  # scaling erased the variances
        return found.n_nonzero
    if matrix.kind == "normalized":
        return log_variance(cells, logged=found.maximum.max() <= LARGEST_LOG)
    return poisson_deviance(cells, size_factors)


def _default_genes(adata: AnnData, matrix: Matrix, *, for_network: bool) -> tuple[np.ndarray, bool]:
    """Return a mask of genes, and whether somebody chose them."""
    mask = np.ones(adata.n_vars, dtype=bool)
    if matrix.kind in ("imputed", "gaussian"):
        name = genes_column(str(matrix.slot.layer))
        mask = _mask(adata, name) if name in adata.var.columns else mask
    if for_network and "highly_variable" in adata.var.columns:
        variable = _mask(adata, "highly_variable")
        if mask.all() or np.count_nonzero(mask) > MAX_DEFAULT_GENES:
            note("using the genes of var['highly_variable']")
            return mask & variable, True
    return mask, False


def _can_gain_an_edge(matrix: Matrix) -> np.ndarray:
    """Return, per column, whether enough cells of some condition, or half of them, have it."""
    sizes = matrix.cells.sizes[:, None]
    detected = np.rint((1 - matrix.survey.zero_share) * sizes)
    return (detected >= np.minimum(_CELLS_FOR_AN_EDGE, sizes / 2)).any(0)


def _without(keep: np.ndarray, unwanted: np.ndarray, what: str) -> np.ndarray:
    """Leave some genes out of a default choice, unless no pair would be left."""
    rest = keep & ~unwanted
    if np.count_nonzero(rest) < 2:
        return keep
    if n_left_out := np.count_nonzero(keep & unwanted):
        note(f"leaving out {n_left_out:,} genes {what}; add_genes= brings any back")
    return rest


def choose_genes(
    adata: AnnData,
    matrix: Matrix,
    requested: np.ndarray | None,
    cells: Cells,
    size_factors: np.ndarray,
    *,
    added: np.ndarray,
    excluded: np.ndarray,
    for_network: bool,
    keep_rare: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the usable genes' positions in ``var``, and their columns in the matrix.

    ``excluded`` masks the genes that a default choice leaves out, and ``added`` lists those to use
    whatever the choice.
    """
    every_gene = np.arange(adata.n_vars)
    if requested is None:
        chosen, is_choice = _default_genes(adata, matrix, for_network=for_network)
    else:
        chosen, is_choice = np.isin(every_gene, requested), True
    is_added = np.isin(every_gene, added)
    columns = matrix_columns(adata, matrix.slot)
    if (absent := (chosen | is_added) & (columns < 0)).any():
        names = listing(adata.var_names[absent])
        warn(f"Genes that raw does not have, or has several times, are left out: {names}.")
    by_group = matrix.survey.varies if keep_rare else matrix.survey.measured
    usable = by_group[:, columns].any(0) & (columns >= 0)
    keep = chosen & usable
    n_usable = np.count_nonzero(keep)
    too_many = for_network and not is_choice and n_usable > MAX_DEFAULT_GENES
    if requested is None:
        keep = _without(keep, excluded, "of the classes in exclude=")
        if too_many or is_choice:
            keep = _without(keep, ~_can_gain_an_edge(matrix)[columns], "that few cells have")
    if too_many:
        n_kept = min(N_MOST_VARIABLE, np.count_nonzero(keep))
        warn(
            f"Using the {n_kept:,} most variable of {n_usable:,} usable "
            "genes. To choose others, pass genes= or mask_var=."
        )
        variability = np.where(keep, _variability(matrix, cells, size_factors)[columns], -np.inf)
        by_name = np.asarray(adata.var_names, dtype=str)
        keep = np.isin(every_gene, np.lexsort((by_name, -variability))[:n_kept])
    keep |= is_added & usable
    n_needed = 2 if for_network else 1
    if np.count_nonzero(keep) < n_needed:
        raise ValueError(
            f"{np.count_nonzero(keep)} of the {np.count_nonzero(chosen | is_added):,} chosen genes "
            f"are usable, and {n_needed} must be. A usable gene varies in {matrix.slot}, and is "
            f"detected in at least {MIN_DETECTED} cells of some condition."
        )
    unusable = (is_added if too_many else chosen | is_added) & ~usable & ~absent
    is_gene = are_genes(matrix.slot.var(adata))[columns]
    if (others := unusable & ~is_gene).any():
        warn(f"Features that are not genes are left out: {listing(adata.var_names[others])}.")
        unusable &= is_gene
    if unusable.any() and not keep_rare:
        warn(
            f"{np.count_nonzero(unusable):,} genes are constant, or detected in fewer than "
            f"{MIN_DETECTED} cells, in every condition, and are left out: "
            f"{listing(adata.var_names[unusable])}."
        )
    return np.flatnonzero(keep), columns[keep]
