"""The stored tests of gene sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._inference.differences.contrasts import detectable, simes
from ..._inference.fdr import benjamini_hochberg
from ..._inference.set_differences.tests import STRENGTH_SHARE, SetTests
from ..._runtime import listing
from ..inputs.replicates import scope
from ..labels import as_list, find_group
from ..lazy import in_memory
from ..ownership import has_other_cells
from ..records import check_format, find_records
from .network_reading import find_pathway

KIND = "set_differences"
_NO_ROWS = np.empty(0, np.int64)
# Where no module is found, there is nothing to compare.
_NOTHING = {
    name: pd.DataFrame(dict.fromkeys(columns.split(), _NO_ROWS))
    for name, columns in {
        "comparisons": "group1 group2 n_cells n_replicates n_tests pvalue detectable",
        "tests": "comparison gene_set covariation1 covariation2 pvalue qvalue pvalue_strength",
        "samples": "comparison gene_set",
    }.items()
}


def as_tables(found: Sequence[tuple[Mapping[str, Any], SetTests]]) -> dict[str, pd.DataFrame]:
    """Join the comparisons, each with its labels, and give q-values over all of them."""
    if not found:
        return _NOTHING
    level = 0.05 * STRENGTH_SHARE / sum(len(tests.sets) for _, tests in found)
    comparisons, sets, samples = [], [], []
    for i, (labels, tests) in enumerate(found):
        _, errors, dof = tests.strength
        table = tests.sets.assign(detectable=detectable(errors, dof, level).max(0))
        comparisons.append(
            {
                **labels,
                "n_cells": tests.n_cells,
                "n_replicates": tests.samples["replicate"].nunique(),
                "n_tests": len(table),
                "pvalue": float(simes(len(table) * table["pvalue"].to_numpy())),
                "detectable": table["detectable"].median(),
                "overdispersion": tests.inflation,
            }
        )
        sets.append(table.assign(comparison=i))
        samples.append(tests.samples.assign(comparison=i))
    table = pd.concat(sets, ignore_index=True)
    return {
        "comparisons": pd.DataFrame(comparisons),
        "tests": table.assign(qvalue=benjamini_hochberg(table["pvalue"].to_numpy())),
        "samples": pd.concat(samples, ignore_index=True),
    }


def among_groups(table: pd.DataFrame, labels: np.ndarray, groups: Any) -> np.ndarray:
    """Mask the comparisons of one group with any other, or those among several groups."""
    if groups is None:
        return np.ones(len(table), dtype=bool)
    chosen = {labels[find_group(labels, label)] for label in as_list(groups)}
    n_sides = table[["group1", "group2"]].isin(chosen).sum(axis=1).to_numpy()
    return n_sides == (1 if len(chosen) == 1 else 2)


@dataclass(frozen=True)
class StoredSets:
    """A result of :func:`scjgn.tl.compare_gene_sets`."""

    key: str
    record: Mapping[str, Any]

    @property
    def names(self) -> np.ndarray:
        """Of the sets."""
        return np.asarray(self.record["sets"], dtype=object)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """Per set, its genes' places among those that were read."""
        return np.split(np.asarray(self.record["members"]), np.cumsum(self.record["n_genes"])[:-1])

    @property
    def scope(self) -> str:
        """For what the result holds."""
        return scope(self.record["params"].get("replicate"))

    def find_set(self, name: str) -> int:
        """Return the position of a set."""
        return find_pathway(list(self.names), name, repr(self.key))

    def comparisons(self, groups: Any = None, split: Any = None) -> pd.DataFrame:
        """Return the chosen comparisons, indexed by their numbers."""
        table = self.record["comparisons"].reset_index(drop=True)
        labels = pd.unique(table[["group1", "group2"]].to_numpy().ravel())
        if self.record["params"].get("along") is None:
            table = table.astype(dict.fromkeys(["group1", "group2"], pd.CategoricalDtype(labels)))
        chosen = among_groups(table, labels, groups)
        if "split" in table:
            splits = np.asarray(pd.unique(table["split"]))
            table = table.astype({"split": pd.CategoricalDtype(splits)})
            if split is not None:
                chosen = chosen & (table["split"] == splits[find_group(splits, split)])
        elif split is not None:
            raise ValueError(f"split= was given, but {self.key!r} was run without split_by=.")
        return table[chosen]


def read_sets(adata: AnnData, key: str | None) -> StoredSets:
    """Find a result, whose key may be left out if there is only one."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData object, not a {type(adata).__name__}.")
    records = find_records(adata, KIND)
    if key is None and len(records) > 1:
        raise ValueError(f"Gene sets were compared several times. Pass key=: {listing(records)}.")
    key = next(iter(records), None) if key is None else key
    if key not in records or "tests" not in records[key]:
        held = f" under {key!r}; it holds {listing(records) or 'none'}" if key else ""
        raise KeyError(
            f"The object holds no comparison of gene sets{held}. "
            "Run scjgn.tl.compare_gene_sets first."
        )
    check_format(key, records[key])
    if has_other_cells(adata, key):
        raise KeyError(
            f"The object has cells that it lacked when the gene sets of {key!r} were compared, as "
            "after concatenating. Run scjgn.tl.compare_gene_sets first."
        )
    return StoredSets(key, in_memory(records[key]))
