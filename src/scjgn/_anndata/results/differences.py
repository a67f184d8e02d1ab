"""Tests between conditions, kept in the network's own record so that a refit removes them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._inference.differences.tables import Differences
from ..labels import as_list
from ..lazy import in_memory
from .set_differences import among_groups
from .stored_network import StoredNetwork
from .writing import write_result

_ENTRY = "differences"
_SIDES = ["group1", "group2"]


def as_entry(
    split: StoredNetwork,
    networks: Sequence[StoredNetwork],
    found: Sequence[Differences],
    facts: Mapping[str, Any],
) -> dict[str, Any]:
    """Join the tests of one split: of its network, or of several pathways' networks."""
    entry, record = dict(facts), split.record
    for name in ("edges", "genes", "comparisons"):
        parts = [getattr(each, name) for each in found]
        entry[name] = pd.concat(parts, ignore_index=True)
        if "pathways" in record:
            known = pd.Index(record["pathways"]["name"])
            numbers = known.get_indexer([network.pathway for network in networks])
            entry[name]["pathway"] = np.repeat(numbers, list(map(len, parts))).astype(np.int32)
    return entry


def write_differences(
    whole: StoredNetwork, entries: Mapping[int, Mapping[str, Any]], *, copy: bool
) -> AnnData | None:
    """Store each split's entry, by the split's position, in place of all earlier ones."""
    record = dict(in_memory(whole.adata.uns[whole.key]))
    # Writing raises the format's number, but not that of the fit.
    record.setdefault("fitted_in_format", record["format_version"])
    if "by_split" in record:
        parts = record["by_split"].items()
        record["by_split"] = {i: {**part, _ENTRY: entries.get(int(i))} for i, part in parts}
    else:
        record[_ENTRY] = entries[0]
    return write_result(whole.adata, whole.key, record, copy=copy, replace=False)


def has_differences(network: StoredNetwork) -> bool:
    """Tell whether the conditions were compared since the network was fitted."""
    entry = network.record.get(_ENTRY)
    return entry is not None and (network.pathway is None or len(entry["comparisons"]) > 0)


def read_entry(network: StoredNetwork) -> Mapping[str, Any]:
    """Return the tables and the arguments of the comparison."""
    if not has_differences(network):
        where = "" if network.split is None else f" in {str(network.split)!r}"
        raise KeyError(
            f"The conditions of the network {network.key!r} have not been compared{where}. "
            "Run scjgn.tl.compare_networks first."
        )
    return network.record[_ENTRY]


def compared(networks: Sequence[StoredNetwork], groups: Any = None) -> list[StoredNetwork]:
    """Keep the splits that were compared and have these groups; if none, all, to be refused."""
    kept = [network for network in networks if has_differences(network)] or list(networks)
    wanted = set() if groups is None else set(map(str, as_list(groups)))
    return [each for each in kept if wanted <= set(map(str, side_labels(each)))] or kept


def side_labels(network: StoredNetwork) -> np.ndarray:
    """Return what the codes of the groups stand for: conditions, or the ends of a trend."""
    return np.asarray(read_entry(network).get("ends", network.groups))


def with_labels(network: StoredNetwork, table: pd.DataFrame) -> pd.DataFrame:
    """Turn the codes of the groups into their labels."""
    labels = side_labels(network)
    if "ends" in read_entry(network):
        return table.assign(**{side: labels[table[side]] for side in _SIDES})
    return table.assign(**{x: pd.Categorical.from_codes(table[x], labels) for x in _SIDES})


def among(network: StoredNetwork, table: pd.DataFrame, groups: Any) -> pd.DataFrame:
    """Keep the comparisons of one group with any other, or those among several groups."""
    chosen = among_groups(with_labels(network, table[_SIDES]), side_labels(network), groups)
    return table[chosen].reset_index(drop=True)


def read_differences(network: StoredNetwork, fdr: float | None, groups: Any = None) -> pd.DataFrame:
    """Return the pairs that differ, or all that are stored, with groups and genes as positions."""
    entry = read_entry(network)
    if fdr is not None:
        return among(network, network.pairs(entry["edges"], entry["max_qvalue"], fdr), groups)
    table = network.pairs(entry["edges"].fillna({"qvalue": 1}), 1, 1)
    table["qvalue"] = table["qvalue"].where(table["qvalue"] <= entry["max_qvalue"])
    return among(network, table, groups)


def read_rewiring(network: StoredNetwork, groups: Any = None) -> pd.DataFrame:
    """Return every gene's tests, with groups and genes as positions."""
    table = read_entry(network)["genes"]
    genes = pd.Index(network.fitted_index).get_indexer(table["gene"])
    return among(network, table.assign(gene=genes)[genes >= 0], groups)


def read_comparisons(network: StoredNetwork, groups: Any = None) -> pd.DataFrame:
    """Return a row per comparison; format 1 has no values for the newer columns."""
    table = among(network, read_entry(network)["comparisons"], groups)
    table = table.reindex(columns=table.columns.union(["n_genes", "pvalue", "detectable"]))
    return table.assign(n_tests=table["n_genes"] * (table["n_genes"] - 1) // 2)
