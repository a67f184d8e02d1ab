"""From the arguments that every function shares to what the numeric core is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._counts.cells import LEFT_OUT
from ..._counts.common_level import with_common_level
from ..._counts.expression import Expression, Measurement
from ..._counts.scores import COUNT_TRANSFORMS, TRANSFORMS, Transform
from ..._counts.states import state_terms
from ..._runtime import check_choice
from ..labels import as_list
from ..messages import note, warn
from ..records import read_record
from .covariates import read_covariates
from .fixed_sums import with_fixed_sum
from .gaussian_layer import inherit_measured, inherit_measurement
from .gene_classes import EXCLUDED as EXCLUDED
from .gene_classes import check_exclude, in_classes, pseudogene_pairs
from .genes import added_genes, choose_genes, requested_genes
from .groups import check_group_sizes, read_groups
from .imputed_layer import inherit_fills
from .kinds import LARGEST_LOG
from .matrices import Matrix, Slot, choose_matrix, refuse_entries
from .size_factors import as_depth, read_size_factors
from .splits import split_groups
from .states import check_cell_states, read_states

Labels: TypeAlias = Any
GeneMask: TypeAlias = str | ArrayLike | None
Names: TypeAlias = str | Sequence[str] | None
SizeFactors: TypeAlias = str | ArrayLike | None
CellStates: TypeAlias = str | None

_FILL_MISSING = "Replace or remove them; after an outer join, keep the genes that all samples have."


@dataclass(frozen=True)
class Reading:
    """What was read from an object."""

    expression: Expression
    transform: Transform
    """With ``"auto"`` resolved."""
    slot: Slot
    genes: np.ndarray
    """Positions in ``var``, ascending."""
    groups: np.ndarray
    """Labels."""
    params: dict[str, Any]
    """The choices made, to store with a result."""
    splits: np.ndarray | None = None
    """With ``split_by``: each group's label there. ``groups`` then repeats its labels."""
    added: np.ndarray | None = None
    """The genes of ``add_genes``, as positions in ``genes``."""
    states: pd.Categorical | None = None
    """Each cell's state, if states were sought."""
    state_record: dict[str, Any] | None = None
    """What to store about the states."""
    artefacts: np.ndarray | None = None
    """Two rows of positions in ``genes``: pairs that share reads, as a gene and its pseudogene."""

    @property
    def groups_by_split(self) -> list[np.ndarray]:
        """The positions of the groups that are fitted together, split by split."""
        if self.splits is None:
            return [np.arange(len(self.groups))]
        return [np.flatnonzero(self.splits == label) for label in pd.unique(self.splits)]


def check_values(adata: AnnData, matrix: Matrix, transform: Transform, searched: bool) -> None:
    """Refuse values that the transform cannot take; ``searched`` if no matrix was named."""
    found, slot = matrix.survey, matrix.slot
    refuse_entries(adata, matrix, found.n_nonfinite, "NaN or infinite", _FILL_MISSING)
    needs_counts = transform in COUNT_TRANSFORMS
    if needs_counts and matrix.kind in ("normalized", "gaussian"):
        where = "X, layers['counts'] or raw.X" if searched else slot
        raise ValueError(
            f"This needs raw counts, and found none in {where}: {slot} looks normalised, "
            "log-transformed or scaled. Name a matrix of counts with layer= or use_raw=True."
        )
    if transform == "log" or (matrix.kind == "counts" and transform != "none"):
        fix = "Counts cannot be negative; for values that are not counts, pass transform='none'."
        refuse_entries(adata, matrix, found.n_negative, "negative", fix)
    if transform == "log" and matrix.kind == "normalized" and found.maximum.max() <= LARGEST_LOG:
        warn(f"{slot} looks log-transformed already; transform='none' would leave it as it is.")
    if found.n_fractional.any() and needs_counts:
        warn(f"{slot} is not whole numbers. It is taken as estimated counts.")


def _resolve(transform: Transform, matrix: Matrix) -> Transform:
    if transform != "auto":
        return transform
    if matrix.kind == "fractional":
        warn(
            f"{matrix.slot} is not whole numbers, so its ranks are used (transform="
            "'nonparanormal'). If it holds estimated, fractional counts, pass transform='copula'."
        )
    if matrix.blurred_zeros:  # their ranks would follow what was regressed out, in every gene
        note(f"{matrix.slot} holds corrected values, which are used as they are (transform='none')")
        return "none"
    automatic: dict[str, Transform] = {"counts": "copula", "gaussian": "none"}
    return automatic.get(matrix.kind, "nonparanormal")


def _depth_divided_out(adata: AnnData, matrix: Matrix) -> bool:
    name = "depth_divided_out"
    return matrix.kind == "imputed" and bool(read_record(adata, str(matrix.slot.layer), name)[name])


def read_expression(
    adata: AnnData,
    groupby: str | None,
    *,
    groups: Labels = None,
    split_by: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    add_genes: Names = None,
    exclude: Names = None,
    gene_symbols: str | None = None,
    size_factors: SizeFactors = "auto",
    covariates: Names = None,
    cell_states: CellStates = None,
    transform: Transform = "auto",
    for_network: bool = True,
    keep_rare: bool = False,
) -> Reading:
    """Check the shared arguments, and choose the matrix, cells, genes and depth.

    A function that needs counts passes ``transform="copula"``. Unless ``for_network``, the
    default is every usable gene; with ``keep_rare``, any gene that varies is usable.
    """
    check_choice("transform", transform, TRANSFORMS)
    check_cell_states(adata, cell_states)
    exclude = check_exclude(exclude)
    covariates = [] if covariates is None else list(dict.fromkeys(as_list(covariates)))
    group, labels = read_groups(adata, groupby, groups)
    terms, group = read_covariates(adata, covariates, group)
    splits = None
    if split_by is not None:
        group, labels, splits = split_groups(adata, split_by, group, labels)
    check_group_sizes(np.bincount(group[group != LEFT_OUT], minlength=len(labels)), labels)
    requested = requested_genes(adata, mask_var, genes, gene_symbols)
    added = added_genes(adata, add_genes, gene_symbols)
    excluded = in_classes(adata, exclude if requested is None else [], gene_symbols)

    matrix = choose_matrix(adata, layer, use_raw, group, len(labels))
    if matrix.kind == "gaussian":
        matrix = inherit_measured(adata, str(layer), matrix, labels)
    transform = _resolve(transform, matrix)
    check_values(adata, matrix, transform, searched=layer is None and not use_raw)

    values, origin = read_size_factors(adata, matrix, size_factors)
    cells = matrix.cells.keep(values > 0)
    if n_empty := matrix.cells.sizes.sum() - cells.sizes.sum():
        warn(f"{n_empty:,} cells have no counts in {matrix.slot} and are left out.")
    check_group_sizes(cells.sizes, labels)
    depth = as_depth(matrix, values, cells.group != LEFT_OUT)
    positions, columns = choose_genes(
        adata,
        matrix,
        requested,
        cells,
        depth.size_factors,
        added=added,
        excluded=excluded,
        for_network=for_network,
        keep_rare=keep_rare,
    )
    note(f"reading {len(positions):,} genes from {matrix.slot}, and depth from {origin}")

    expression = Expression(
        cells=cells.select(columns),
        kind="normalized" if _depth_divided_out(adata, matrix) else matrix.kind,
        measured=matrix.survey.measured[:, columns],
        maximum=matrix.survey.maximum[columns],
        measurement=Measurement.from_zeros(matrix.survey.zero_share[:, columns]),
        depth=None if size_factors is None else with_fixed_sum(adata, matrix, depth, columns),
        covariates=terms,
    )
    if matrix.kind == "imputed":
        expression = inherit_fills(adata, str(layer), expression, columns)
    if matrix.kind in ("gaussian", "imputed"):
        expression = inherit_measurement(adata, str(layer), expression, labels, positions)
    states = state_record = None
    if cell_states is not None:
        states, state_record = read_states(
            adata, cell_states, matrix, cells, expression, gene_symbols
        )
        terms = state_terms(states.codes.astype(np.int64), cells, expression.size_factors, terms)
        expression = replace(expression, covariates=terms)
    expression = with_common_level(expression, cells, matrix.survey, columns)
    params = {
        "groupby": groupby,
        "split_by": split_by,
        "matrix": str(matrix.slot),
        "layer": matrix.slot.layer,
        "use_raw": matrix.slot.use_raw,
        "gene_symbols": gene_symbols,
        "size_factors": size_factors if isinstance(size_factors, str | None) else "array",
        "depth_from": origin,
        "covariates": covariates or None,
        "transform": transform,
        "cell_states": cell_states,
        "exclude": exclude or None,
        "add_genes": list(adata.var_names[added]) or None,
    }
    return Reading(
        expression,
        transform,
        matrix.slot,
        positions,
        labels,
        params,
        splits,
        added=np.flatnonzero(np.isin(positions, added)) if len(added) else None,
        states=states,
        state_record=state_record,
        artefacts=pseudogene_pairs(adata, positions, gene_symbols),
    )


def read_arguments(arguments: Mapping[str, Any], **changes: Any) -> Reading:
    """Call :func:`read_expression` with those of a public function's arguments that it takes."""
    shared = signature(read_expression).parameters.keys() & arguments.keys()
    return read_expression(**{name: arguments[name] for name in shared} | changes)
