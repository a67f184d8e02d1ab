"""A stored network, over those of its genes that the object still has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._inference.edge_table import partial_correlation
from ..._runtime import check_share, listing
from ..labels import as_list, choose_groups, find_group
from ..lazy import in_memory
from ..messages import warn
from ..names import GeneIndex, gene_names

_PER_GROUP = ("groups", "group_keys", "n_cells", "active", "fingerprint")
# The columns of an edge table that storage format 1 lacks.
_NEWER = {"probability": np.nan, "kind": None, "n_cells": np.nan}


def _with_newer_columns(edges: pd.DataFrame) -> pd.DataFrame:
    return edges.assign(**{name: missing for name, missing in _NEWER.items() if name not in edges})


@dataclass(frozen=True)
class StoredNetwork:
    """A network over those of its genes that the object still has, in the object's order."""

    adata: AnnData
    key: str
    record: Mapping[str, Any]
    positions: np.ndarray
    """Per gene: its position in ``var``."""
    fitted_index: np.ndarray
    """Per gene: its place among the genes at the time of the fit."""
    names: np.ndarray
    """Per gene: the name to show. Names may repeat."""
    gene_symbols: str | None
    """The ``var`` column that the names are from."""
    pathway: str | None = None
    """For one of several gene sets' networks: the set. ``record`` then holds only its rows."""
    split: Any = None
    """For a fit with ``split_by``: the label. ``record`` then holds only its groups."""

    @property
    def groups(self) -> np.ndarray:
        """The labels."""
        return np.asarray(self.record["groups"])

    @property
    def effect(self) -> Literal["pcor", "corr"]:
        """The column of the edges that holds their size: partial or plain correlations."""
        return "corr" if self.record["method"] == "coexpression" else "pcor"

    @property
    def active(self) -> np.ndarray:
        """Groups by genes: whether the gene was tested there."""
        return np.asarray(self.record["active"], dtype=bool)[:, self.fitted_index]

    @property
    def reliability(self) -> np.ndarray:
        """Groups by genes: the share of the score that is not noise; 1 where none is stored."""
        if "noise" not in self.record:
            return self.active.astype(float)
        return (1 - np.asarray(self.record["noise"])[:, self.fitted_index]) * self.active

    @property
    def splits(self) -> list[Self]:
        """The network of each split, or this one alone if it is not split."""
        if "by_split" not in self.record:
            return [self]
        shared = {name: x for name, x in self.record.items() if name not in ("by_split", "splits")}
        of_group, parts = np.asarray(self.record["splits"]), []
        for i, label in enumerate(pd.unique(of_group)):
            own = {name: np.asarray(shared[name])[of_group == label] for name in _PER_GROUP}
            record = {**shared, **own, **self.record["by_split"][str(i)]}
            parts.append(replace(self, record=record, split=label))
        return parts

    def select(self, genes: np.ndarray) -> Self:
        """Return the same network over some of its genes."""
        per_gene = ("positions", "fitted_index", "names")
        return replace(self, **{name: getattr(self, name)[genes] for name in per_gene})

    def one_group(self, label: Any) -> int:
        """Return the position of a label, which may be None if there is only one."""
        if label is not None:
            return find_group(self.groups, label)
        if len(self.groups) > 1:
            raise ValueError(f"Pass group=, one of {listing(self.groups)}.")
        return 0

    def some_groups(self, labels: Any) -> list[int]:
        """Return the positions of one label or several, or of all for None."""
        return choose_groups(self.groups, labels)

    def find_genes(self, names: Any) -> np.ndarray:
        """Return the positions of the genes that a user named, one or several."""
        index, wanted = GeneIndex(self.names), as_list(names)
        among = f"the network {self.key if self.pathway is None else self.pathway!r}"
        if wanted and not any(len(index.matches(name)) for name in wanted):
            in_object = GeneIndex(gene_names(self.adata, self.gene_symbols))
            if unfitted := [name for name in wanted if len(in_object.matches(name))]:
                raise KeyError(
                    f"The object has {listing(unfitted)}, but {among} was fitted on other genes. "
                    f"Fit it again with add_genes={unfitted!r}. A gene that is constant or hardly "
                    "ever detected cannot be fitted."
                )
        if len(wanted) == 1:
            return np.array([index.find_one(wanted[0], among)])
        return index.find_many(wanted, among)

    def pairs(self, table: pd.DataFrame, max_qvalue: float, fdr: float) -> pd.DataFrame:
        """Return a stored table's rows up to an FDR, with their genes as our positions."""
        check_share("fdr", fdr)
        if fdr > max_qvalue:
            raise ValueError(
                f"For a network of this size, tests are stored up to a q-value of {max_qvalue:g}; "
                f"fdr={fdr:g} asks for more."
            )
        return self._among_ours(table[table["qvalue"] <= fdr])

    def _among_ours(self, table: pd.DataFrame) -> pd.DataFrame:
        ours = pd.Index(self.fitted_index)
        ends = np.sort([ours.get_indexer(table[end]) for end in ("source", "target")], axis=0)
        return table.assign(source=ends[0], target=ends[1])[ends[0] >= 0].reset_index(drop=True)

    def edges(self, fdr: float, group: Any = None) -> pd.DataFrame:
        """Return the edges of one group or all, with groups and genes as positions."""
        table = self.pairs(
            _with_newer_columns(self.record["edges"]), float(self.record["max_qvalue"]), fdr
        )
        if group is None:
            return table
        return table[table["group"] == self.one_group(group)].reset_index(drop=True)

    def stored_tests(self, k: int, gene: int) -> pd.DataFrame:
        """Return all stored tests of one gene in one group, whatever their q-values."""
        table, fitted = self.record["edges"], self.fitted_index[gene]
        own = (table["group"] == k) & ((table["source"] == fitted) | (table["target"] == fitted))
        return self._among_ours(_with_newer_columns(table[own]))

    def matrix(self, group: Any, kind: str | None = None) -> np.ndarray:
        """Return the estimator's own dense matrix for one group; by default that of its effect."""
        k = self.one_group(group)
        if self.effect == "corr":
            if kind == "precision":
                raise ValueError(
                    f"{self.key!r} holds correlations, and no precision matrix. "
                    "Run scjgn.tl.joint_network for one."
                )
            return self.stored(k, "corr").toarray()
        if kind == "corr":
            raise ValueError(
                f"{self.key!r} holds partial correlations. Run scjgn.tl.coexpression for others."
            )
        precision = self._from_varp(k) if self.pathway is None else self._from_table(k)
        return precision if kind == "precision" else partial_correlation(precision)

    def stored(self, k: int, name: str) -> sparse.csr_array:
        """Return one of a group's matrices in ``varp``, over our genes."""
        slot = f"{self.key}_{name}_{self.record['group_keys'][k]}"
        if slot not in self.adata.varp:
            raise KeyError(f"varp[{slot!r}] is gone. Run scjgn.tl.{self.record['method']} first.")
        return sparse.csr_array(in_memory(self.adata.varp[slot]))[self.positions][:, self.positions]

    def _from_varp(self, k: int) -> np.ndarray:
        name, precision = self.record["group_keys"][k], self.stored(k, "precision").toarray()
        if (slot := f"{self.key}_factor_{name}") in self.record["slots"].get("varm", ()):
            factor = np.asarray(self.adata.varm[slot])[self.positions].astype(float)
            diagonal, precision = precision.diagonal(), -(factor @ factor.T)
            np.fill_diagonal(precision, diagonal)
        elif "left_out" in self.record and self.record["left_out"][k]:
            warn(self.record["left_out"][k])
        return precision

    def _from_table(self, k: int) -> np.ndarray:
        table = self.record["precision"]
        entries = self._among_ours(table[table["group"] == k])
        precision = np.zeros((len(self.names), len(self.names)))
        precision[entries["source"], entries["target"]] = entries["value"]
        return precision + np.triu(precision, 1).T


def over_splits(
    networks: Sequence[StoredNetwork], table_of: Callable[[StoredNetwork], pd.DataFrame]
) -> pd.DataFrame:
    """Return one network's table, or join those of the splits under a first column ``split``."""
    tables = [table_of(network) for network in networks]
    if networks[0].split is None:
        return tables[0]
    joined = pd.concat(tables, ignore_index=True)
    for name in tables[0].select_dtypes("category"):  # a split may lack a condition
        joined[name] = pd.api.types.union_categoricals([table[name] for table in tables])
    codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    joined.insert(0, "split", pd.Categorical.from_codes(codes, [each.split for each in networks]))
    return joined
