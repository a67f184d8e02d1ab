"""Which gene sets vary together more, or less, in one condition than in another."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging

from .._anndata import (
    EXCLUDED,
    CellStates,
    GeneMask,
    Labels,
    Names,
    SizeFactors,
    check_writable,
    note,
    read_arguments,
    warn,
    with_shared_docs,
    write_result,
)
from .._anndata.gene_sets.files import GeneSets
from .._anndata.gene_sets.pathways import PathwayGenes, read_pathway_genes
from .._anndata.inputs.design import CannotCompareError, Contrasts, Request, each_comparable
from .._anndata.inputs.groups import MIN_CELLS, read_groups
from .._anndata.inputs.replicates import scope
from .._anndata.inputs.set_levels import fit_levels, read_log_base
from .._anndata.names import gene_names
from .._anndata.records import size_factor_column
from .._anndata.results.set_differences import KIND, as_tables
from .._counts.cells import LEFT_OUT
from .._counts.relative_levels import Counts
from .._inference.set_differences import compare_sets, measure_sets, pooled_modules
from .._runtime import listing, single_threaded_blas


def _without_small(request: Request, sizes: pd.Series) -> Request:
    """Leave out the few conditions of a screen that got too few cells."""
    small = set(sizes.index[sizes < MIN_CELLS]).intersection(request.conditions)
    pairs = [pair for pair in request.pairs if small.isdisjoint(pair)]
    if not small or not pairs:
        return request
    warn(f"Skipped, with fewer than {MIN_CELLS} cells: {listing(sorted(small))}.")
    kept = [label not in small for label in request.conditions]
    return replace(request, pairs=pairs, conditions=request.conditions[kept])


@with_shared_docs
def compare_gene_sets(
    adata: AnnData,
    groupby: str | None = None,
    gene_sets: GeneSets | None = None,
    *,
    replicate: str | None = None,
    reference: Any = None,
    contrasts: Contrasts = None,
    along: str | None = None,
    pathways: Names = None,
    min_genes: int = 3,
    max_genes: int | None = None,
    covariates: Names = None,
    groups: Labels = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    gene_symbols: str | None = None,
    size_factors: SizeFactors = "auto",
    split_by: str | None = None,
    add_genes: Names = None,
    exclude: Names = EXCLUDED,
    cell_states: CellStates = "auto",
    key_added: str = "compare_gene_sets",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Test which sets' genes vary together more, or less, between conditions.

    A set's *covariation* is the mean covariance, over its pairs of genes, of their true levels
    relative to their means: 0.09 says that the genes rise and fall together by about 30%. Each set
    is tested for a change in that, and in the pattern among its genes. Other means, another depth
    or other shares of cell states are no difference. No earlier fit is needed. See
    :doc:`/comparing` and :doc:`/methods/gene_sets`.

    Parameters
    ----------
    adata
        Cells by genes, with counts or log-normalised values.
    groupby
        The ``obs`` column of conditions. It may be left out with ``along``.
    gene_sets
        The path of a GMT file, a mapping from set names to gene names, or a table; see
        :doc:`/pathways`. All usable members count, whatever ``exclude`` says, unless ``mask_var``
        or ``genes`` narrows them. By default, modules are found among a network's default genes,
        without regard to how the conditions differ.
    replicate
        The ``obs`` column of donors or samples, which then are the unit of the tests. A label that
        occurs in both conditions is paired. Each condition needs at least 3. Without it, cells are
        the unit, and the result holds for these cells only.
    reference
        Compare this condition with each other one. By default all pairs are compared.
    contrasts
        The pairs of conditions to compare, such as ``[("ctrl", "stim")]``.
    along
        A numeric ``obs`` column, such as pseudotime, dose or age: test for a linear trend along it.
        The conditions of ``groupby`` are then adjusted for.
    pathways
        The names of the sets to test. By default all.
    min_genes, max_genes
        Sets with fewer or more usable genes are skipped.
    covariates
        ``obs`` columns to adjust for. Conditions are compared within the labels of a categorical
        one, if they share them.
    {reading}
    {network}
    {writing}
    rng
        Seeds the control pairs.

    Returns
    -------
    None, or the copy. Read the result with :func:`~scjgn.get.set_differences`,
    :func:`~scjgn.get.set_drivers`, :func:`~scjgn.get.comparisons` and
    :func:`scjgn.pl.set_differences`. Writes ``uns[key]`` and ``obs["{key}_state"]``.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> sets = {"MHC": [name for name in adata.var_names if name.startswith("HLA-")]}
    >>> scjgn.tl.compare_gene_sets(adata, "cell_type", sets)
    >>> scjgn.get.set_differences(adata, fdr=1)
    """
    arguments = dict(locals())
    check_writable(adata, key_added, copy=copy, kind=KIND, obs=[f"{key_added}_state"])
    if min_genes < 2:
        raise ValueError(f"min_genes must be at least 2, not {min_genes!r}.")
    group, labels = read_groups(adata, groupby, None if groupby else groups)
    choices = {"reference": reference, "contrasts": contrasts, "along": along}
    request = Request.read(adata, labels, groups=groups, replicate=replicate, **choices)
    if reference is not None:
        request = _without_small(request, pd.Series(labels[group[group >= 0]]).value_counts())
    changes: dict[str, Any] = {"groups": groupby and request.conditions}
    given = None
    if gene_sets is not None:
        given = read_pathway_genes(adata, gene_sets, pathways, gene_symbols)
        changes |= {"for_network": False, "keep_rare": True, "exclude": None}
    elif pathways is not None:
        raise ValueError("pathways= chooses among gene_sets=, which was not given.")
    reading = read_arguments(arguments, **changes)
    log_base, expression = read_log_base(adata, reading), reading.expression
    symbols, limits = (
        gene_names(adata, gene_symbols)[reading.genes],
        (min_genes, max_genes or np.inf),
    )
    sets: dict[str, np.ndarray] = {}
    if given is not None:
        usable = np.isin(np.arange(adata.n_vars), reading.genes)
        chosen = PathwayGenes(given, np.empty(0, int), *limits).within(usable)
        if chosen.skipped:
            note(f"skipping the sets with too few or too many genes: {listing(chosen.skipped)}")
        sets = {name: np.searchsorted(reading.genes, x) for name, x in chosen.sets.items()}
    splits = [None] if reading.splits is None else pd.unique(reading.splits)

    def compare(i: int) -> list:
        own = reading.groups_by_split[i]
        cells = expression.cells.of_groups(own)
        design = request.design(cells, reading.groups[own], covariates, reading.states)
        fit = partial(fit_levels, design)
        levels, first = fit(Counts(design.cells, expression.size_factors, log_base)), 0
        if given is None:
            first = len(sets)
            for module in pooled_modules(levels, *limits):
                sets[f"module {len(sets) + 1}: {', '.join(symbols[module[:3]])}"] = np.sort(module)
            if len(sets) == first:
                return []
        measured = measure_sets(levels, list(sets.values())[first:], fit)
        found = []
        for ends, tests in zip(
            design.labels, compare_sets(measured, design.contrasts, rng), strict=True
        ):
            if tests is None:
                warn(f"{listing(ends)} share no cell state or covariate, and are not compared.")
                continue
            for table in (tests.sets, tests.samples):
                table["gene_set"] += first
            where = {} if splits[i] is None else {"split": splits[i]}
            found.append((where | {"group1": ends[0], "group2": ends[1]}, tests))
        if not found:
            raise CannotCompareError("The conditions share no cell state or label of a covariate")
        return found

    with single_threaded_blas():
        found = [each for part in each_comparable(splits, compare).values() for each in part]
    if replicate is None:
        logging.warning(scope(None))
    record = {
        "kind": KIND,
        "params": reading.params | {"replicate": replicate, "along": along},
        "groups": request.conditions,
        "replicates": request.replicate_labels,
        "genes": np.asarray(adata.var_names[reading.genes], dtype=object),
        "sets": np.array(list(sets), dtype=object),
        "members": np.concatenate([np.empty(0, int), *sets.values()]).astype(np.int32),
        "n_genes": np.array([len(x) for x in sets.values()], dtype=np.int64),
        "states": reading.state_record,
        **as_tables(found),
    }
    obs: dict[str, Any] = {f"{key_added}_state": reading.states}
    if reading.params["size_factors"] == "array":  # kept, so that the same data can be read again
        used = expression.cells.group != LEFT_OUT
        obs[size_factor_column(key_added)] = np.where(used, expression.size_factors, np.nan)
    return write_result(adata, key_added, record, copy=copy, obs=obs)
