"""One network's comparisons as tables, with q-values over all of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._counts.sources.sliced import SlicedSource
from ..._runtime import n_threads, single_threaded_blas, thread_map, with_progress
from ..fdr import benjamini_hochberg_among
from .balancing import balance
from .comparison import Inputs, compare_groups
from .contrasts import Contrast


def _empty(places: str, values: str) -> pd.DataFrame:
    types = dict.fromkeys(places.split(), np.int32) | dict.fromkeys(values.split(), np.float64)
    return pd.DataFrame(columns=list(types)).astype(types)


_NO_EDGES = _empty("group1 group2 source target", "pcor1 pcor2 pvalue qvalue")
_NO_GENES = _empty("group1 group2 gene", "rewiring pvalue qvalue")
_UNTESTED = {"n_cells": 0, "pvalue": np.nan, "detectable": np.nan, "overdispersion": np.nan}


@dataclass(frozen=True)
class Differences:
    """Tables with groups as positions, and genes as columns of the residuals."""

    edges: pd.DataFrame
    genes: pd.DataFrame
    comparisons: pd.DataFrame


@single_threaded_blas()
def find_differences(
    contrasts: Mapping[tuple[int, int], tuple[Inputs, Contrast]],
    genes: np.ndarray,
    wanted: Callable[[pd.DataFrame], pd.Series],
) -> Differences:
    """Test each contrast over the genes that are active in all its groups.

    The keys are the codes of ``group1`` and ``group2``. ``wanted(edges)`` masks the rows to keep.
    It sees lower bounds of the q-values, and those that come out are right up to the bound below
    which it keeps every row.
    """

    def compare(sides: tuple[int, int]) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
        (inputs, contrast), labels = contrasts[sides], {"group1": sides[0], "group2": sides[1]}
        strata, balanced = inputs.strata, balance(contrast, inputs.strata)
        both = genes[inputs.residuals.active[list(contrast.groups)][:, genes].all(0)]
        n_replicates = len(np.unique(strata.replicate[np.isin(strata.group, contrast.groups)]))
        facts = {**labels, "n_genes": len(both), "n_replicates": n_replicates}
        if balanced is None or len(both) < 2:
            return _NO_EDGES, _NO_GENES, facts | _UNTESTED | {"n_genes": 0}
        tests = compare_groups(inputs, balanced, both)
        weighted = (tests.edges["pvalue"] / tests.edges.pop("weight")).clip(upper=1)
        edges = tests.edges.assign(**labels, qvalue=weighted)
        per_gene = tests.genes.assign(**labels, qvalue=tests.genes["pvalue"])
        return edges[wanted(edges)], per_gene, facts | tests.summary

    # Otherwise each comparison shares out its own passes over the cells, in threads or by Dask.
    is_local = all(
        isinstance(x.residuals.cells.source, SlicedSource) for x, _ in contrasts.values()
    )
    each = thread_map if is_local and len(contrasts) >= n_threads() else map
    results = with_progress(each(compare, list(contrasts)), "Comparing", len(contrasts))
    edges, per_gene, facts = zip(*results, strict=True)
    comparisons = pd.DataFrame(facts)
    n_genes = comparisons["n_genes"]
    return Differences(
        edges=_with_qvalues([_NO_EDGES, *edges], (n_genes * (n_genes - 1) // 2).sum()),
        genes=_with_qvalues([_NO_GENES, *per_gene], n_genes.sum()),
        comparisons=comparisons,
    )


def _with_qvalues(tables: list[pd.DataFrame], n_tests: int) -> pd.DataFrame:
    """Join tables like the first, and turn the smallest of so many p-values into q-values."""
    table = pd.concat(tables, ignore_index=True).astype(tables[0].dtypes)
    return table.assign(qvalue=benjamini_hochberg_among(table["qvalue"].to_numpy(), n_tests))
