"""The usual steps in one call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from .._anndata import CellStates, GeneMask, Labels, Names, note, read_splits, warn
from .._anndata.gene_sets.files import GeneSets
from .._anndata.inputs.groups import MIN_CELLS, read_groups
from .._anndata.records import safe_keys
from .._runtime import listing
from ._coexpression import coexpression
from ._compare_gene_sets import compare_gene_sets
from ._compare_networks import compare_networks
from ._joint_network import joint_network
from ._modules import modules

# A key has at most 80 bytes, so a split with a longer label goes by its number.
_LONGEST = 80 - len("modules_")


def _conditions(adata: AnnData, groupby: str | None, groups: Labels) -> list[Any]:
    """Return the labels to fit: those named, or those with enough cells."""
    group, labels = read_groups(adata, groupby, groups)
    enough = np.bincount(group[group >= 0], minlength=len(labels)) >= MIN_CELLS
    if groups is not None or enough.all() or not enough.any():
        return labels.tolist()
    warn(f"Skipped, with fewer than {MIN_CELLS} cells: {listing(labels[~enough])}.")
    return labels[enough].tolist()


def _compare(step: Callable[[], Any], what: str, *, is_asked_for: bool) -> None:
    """Run a comparison. One that was not asked for by name may turn out not to apply."""
    note(f"comparing {what}")
    try:
        step()
    except ValueError as error:
        if is_asked_for:
            raise
        warn(f"The conditions' {what} are not compared. {error}")


def analyze(
    adata: AnnData,
    groupby: str | None = None,
    *,
    replicate: str | None = None,
    split_by: str | None = None,
    gene_sets: GeneSets | None = None,
    reference: Any = None,
    compare: bool = True,
    groups: Labels = None,
    covariates: Names = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    add_genes: Names = None,
    gene_symbols: str | None = None,
    cell_states: CellStates = "auto",
) -> None:
    """Find edges, co-expression and modules, and compare the conditions if there are several.

    It calls :func:`compare_gene_sets`, :func:`joint_network`, :func:`coexpression`,
    :func:`modules` and :func:`compare_networks`, and otherwise leaves them their defaults. This is
    the analysis of :doc:`scjgn run </command_line>`. If a step fails, the earlier ones stay stored.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    replicate
        The ``obs`` column of donors or samples, which then are the unit of the comparisons.
    split_by
        An ``obs`` column, such as the cell type, within whose labels everything is done.
    gene_sets
        The sets to compare: a GMT file, a mapping or a table. By default modules are compared.
    reference
        Compare this condition with each other one. By default all pairs are compared.
    compare
        Whether to compare the conditions.
    groups
        The conditions to use. By default all that have 10 cells; the others are named in a warning.
    covariates, layer, use_raw, mask_var, genes, add_genes, gene_symbols, cell_states
        As in :func:`joint_network`.

    Returns
    -------
    None. Each step writes under its own name; with ``split_by``, modules are under
    ``"modules_{split}"``. :func:`scjgn.pl.report` and :func:`scjgn.get.tables` read them all.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.analyze(adata, "cell_type")
    >>> scjgn.get.tables(adata)["modules"].head()
    """
    conditions = _conditions(adata, groupby, groups)
    design = {"replicate": replicate, "reference": reference}
    asked = [name for name, x in (design | {"gene_sets": gene_sets}).items() if x is not None]
    is_compared = compare and len(conditions) > 1
    if asked and not is_compared:
        why = "there is only one condition" if compare else "comparing is switched off"
        warn(f"Nothing is compared, as {why}. Not used: {listing(asked)}.")
    shared: dict[str, Any] = {
        "groups": None if groupby is None else conditions,
        "split_by": split_by,
        "covariates": covariates,
        "layer": layer,
        "use_raw": use_raw,
        "mask_var": mask_var,
        "genes": genes,
        "add_genes": add_genes,
        "gene_symbols": gene_symbols,
        "cell_states": cell_states,
    }
    if is_compared:  # first, since it checks the most arguments
        step = partial(compare_gene_sets, adata, groupby, gene_sets, **design, **shared)
        _compare(step, "gene sets", is_asked_for=bool(asked))
    note("testing edges")
    joint_network(adata, groupby, **shared)
    note("measuring co-expression")
    coexpression(adata, groupby, **shared)
    splits = [network.split for network in read_splits(adata, "coexpression")]
    for i, (split, name) in enumerate(zip(splits, safe_keys(splits), strict=True)):
        key = (
            "modules"
            if split is None
            else f"modules_{name if len(name.encode()) <= _LONGEST else i}"
        )
        modules(adata, "coexpression", split=split, key_added=key)
    if is_compared:
        step = partial(compare_networks, adata, "joint_network", **design)
        _compare(step, "edges", is_asked_for=False)
