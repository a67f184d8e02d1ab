"""Tests between conditions, kept in the network's own record so that a refit removes them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._inference.differences import Differences
from ..labels import as_list, find_group
from ..lazy import in_memory
from .stored_network import StoredNetwork
from .writing import write_result

_ENTRY = "differences"


def write_differences(
    networks: Sequence[StoredNetwork],
    found: Sequence[Differences],
    places: np.ndarray,
    facts: Mapping[str, Any],
    *,
    copy: bool,
) -> AnnData | None:
    """Store the tests of one network, or of several pathways' networks under one key.

    ``places`` holds each tested gene's place among the fitted genes.
    """
    adata, key = networks[0].adata, networks[0].key
    record, entry = in_memory(adata.uns[key]), dict(facts)
    for name in ("edges", "genes", "comparisons"):
        parts = [getattr(each, name) for each in found]
        table = pd.concat(parts, ignore_index=True)
        for end in table.columns.intersection(["source", "target", "gene"]):
            table[end] = places[table[end]].astype(np.int32)
        if "pathways" in record:
            known = pd.Index(record["pathways"]["name"])
            pathways = known.get_indexer([network.pathway for network in networks])
            table["pathway"] = np.repeat(pathways, [len(part) for part in parts]).astype(np.int32)
        entry[name] = table
    return write_result(adata, key, {**record, _ENTRY: entry}, copy=copy, replace=False)


def has_differences(network: StoredNetwork) -> bool:
    """Tell whether the conditions were compared since the network was fitted."""
    entry = network.record.get(_ENTRY)
    return entry is not None and (network.pathway is None or len(entry["comparisons"]) > 0)


def _entry(network: StoredNetwork) -> Mapping[str, Any]:
    if not has_differences(network):
        raise KeyError(
            f"The conditions of the network {network.key!r} have not been compared. "
            "Run scjgn.tl.compare_networks first."
        )
    return network.record[_ENTRY]


def _among(network: StoredNetwork, table: pd.DataFrame, groups: Any) -> pd.DataFrame:
    """Keep the comparisons of one group with any other, or those among several groups."""
    if groups is None:
        return table
    chosen = {find_group(network.groups, label) for label in as_list(groups)}
    n_sides = table[["group1", "group2"]].isin(chosen).sum(axis=1)
    return table[n_sides == (1 if len(chosen) == 1 else 2)].reset_index(drop=True)


def read_differences(network: StoredNetwork, fdr: float, groups: Any = None) -> pd.DataFrame:
    """Return the pairs of genes that differ, with groups and genes as positions."""
    entry = _entry(network)
    return _among(network, network.pairs(entry["edges"], float(entry["max_qvalue"]), fdr), groups)


def read_rewiring(network: StoredNetwork, groups: Any = None) -> pd.DataFrame:
    """Return every gene's tests, with groups and genes as positions."""
    table = _entry(network)["genes"]
    genes = pd.Index(network.fitted_index).get_indexer(table["gene"])
    return _among(network, table.assign(gene=genes)[genes >= 0].reset_index(drop=True), groups)


def replicate_of(network: StoredNetwork) -> str | None:
    """Return the column of replicates that the comparison used."""
    return _entry(network).get("replicate")


def read_comparisons(network: StoredNetwork, fdr: float, groups: Any = None) -> pd.DataFrame:
    """Return a row per comparison, with its groups' labels."""
    table = _among(network, _entry(network)["comparisons"], groups)
    labels = {x: pd.Categorical.from_codes(table[x], network.groups) for x in ("group1", "group2")}
    return table.assign(**labels, pvalue=np.nan)
