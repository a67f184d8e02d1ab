"""Reading a stored network, from an object that may since have been cut, reordered or reloaded."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._runtime import listing, near_misses
from ..columns import column
from ..labels import as_list, find_group
from ..lazy import in_memory
from ..names import GeneIndex, distinct_names, gene_names
from ..ownership import has_other_cells, is_ours, is_same_run
from ..records import check_format, find_records, index_column
from .network_writing import NOT_FITTED
from .stored_network import StoredNetwork

_ALWAYS_STORED = {"method", "params", "groups", "genes", "n_cells", "fingerprint"}


def _has_pathways(record: Mapping[str, Any]) -> bool:
    return "pathways" in record or "pathways" in record.get("by_split", {}).get("0", ())


def _is_coexpression(record: Mapping[str, Any]) -> bool:
    return in_memory(record.get("method")) == "coexpression"


def choose_key(adata: AnnData, key: str | None, *, by_pathway: bool) -> str:
    """Return the key of a network. Without ``key``, edges are preferred to co-expression.

    Unless ``by_pathway``, a single network is preferred to those of gene sets.
    """
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData object, not a {type(adata).__name__}.")
    records = find_records(adata, "network")
    if key is None:
        suited = [name for name in records if _has_pathways(records[name]) == by_pathway]
        candidates = suited if by_pathway else suited or list(records)
        direct = [name for name in candidates if not _is_coexpression(records[name])]
        candidates = direct or candidates
        if not candidates:
            what = "pathway_networks" if by_pathway else "joint_network"
            kind = "pathway networks" if by_pathway else "network"
            raise KeyError(f"The object holds no {kind}. Run scjgn.tl.{what} first.")
        if len(candidates) > 1:
            raise ValueError(
                f"The object holds several networks. Pass key=, one of {listing(candidates)}."
            )
        return candidates[0]
    if key not in records:
        raise KeyError(
            f"There is no network {key!r}; the object holds {listing(records) or 'none'}. "
            "Run its scjgn.tl function first. The second argument is a network's key_added: "
            "name a condition with group=, and genes with around=."
        )
    if by_pathway and not _has_pathways(records[key]):
        raise ValueError(f"{key!r} is one network; pathways come from scjgn.tl.pathway_networks.")
    return key


def _fitted_index(adata: AnnData, key: str, fitted: np.ndarray) -> np.ndarray:
    """Return each gene's place among the fitted genes, or ``NOT_FITTED``.

    The column in ``var`` follows renamed genes, but may be another fit's, as in ``raw``.
    """
    names = gene_names(adata, None)
    unique = pd.Series(np.arange(len(fitted)), fitted)[~pd.Index(fitted).duplicated(keep=False)]
    by_name = unique.reindex(names, fill_value=NOT_FITTED).to_numpy()
    if index_column(key) not in adata.var.columns:
        return by_name
    index = pd.to_numeric(column(adata.var, index_column(key), "var"), errors="coerce")
    index = index.to_numpy(float, na_value=NOT_FITTED).astype(np.int64)
    if index.max(initial=NOT_FITTED) >= len(fitted):
        return by_name
    same_run = is_same_run(adata, key, "var")
    if same_run and is_ours(adata, key, ("var", index_column(key))):
        return index
    found, indexed = by_name != NOT_FITTED, index > NOT_FITTED
    has_same_names = np.array_equal(names[indexed], fitted[index[indexed]])
    may_be_renamed = same_run is None
    agrees = (index == by_name)[found].all() and (has_same_names or may_be_renamed)
    return index if agrees else by_name


def read_whole(adata: AnnData, key: str, gene_symbols: str | None) -> StoredNetwork:
    """Return the network of a known key over all genes that were read, whatever their pathway."""
    record = in_memory(adata.uns[key])
    check_format(key, record)
    if not (record.keys() >= _ALWAYS_STORED and record.keys() & {"edges", "by_split"}):
        raise KeyError(
            f"Only a part of the network {key!r} is left, as after concatenating. "
            f"Run scjgn.tl.{record.get('method', 'joint_network')} first."
        )
    if has_other_cells(adata, key):
        raise KeyError(
            f"The object has cells that it lacked when the network {key!r} was fitted, as after "
            f"concatenating. Run scjgn.tl.{record['method']} first."
        )
    index = _fitted_index(adata, key, np.array(as_list(record["genes"]), dtype=object))
    positions = np.flatnonzero(index > NOT_FITTED)
    fitted_index = index[positions]
    if not len(positions) or len(np.unique(fitted_index)) < len(positions):
        raise KeyError(
            f"The object's genes no longer match the network {key!r}, as after concatenating. "
            f"Run scjgn.tl.{record['method']} first."
        )
    if gene_symbols is None and record["params"].get("gene_symbols") in adata.var.columns:
        gene_symbols = record["params"]["gene_symbols"]
    shown, var_names = (gene_names(adata, x)[positions] for x in (gene_symbols, None))
    names = distinct_names(shown, var_names)
    return StoredNetwork(adata, key, record, positions, fitted_index, names, gene_symbols)


def _rows_of(entry: Any, pathway: int) -> Any:
    """Cut each table that has a ``pathway`` column to one pathway's rows."""
    if isinstance(entry, Mapping):
        return {name: _rows_of(item, pathway) for name, item in entry.items()}
    if isinstance(entry, pd.DataFrame) and "pathway" in entry.columns:
        rows = entry[entry["pathway"].to_numpy() == pathway]
        return rows.drop(columns="pathway").reset_index(drop=True)
    return entry


def _one_pathway(whole: StoredNetwork, position: int) -> StoredNetwork:
    record = _rows_of(whole.record, position)
    kept = np.isin(whole.fitted_index, record["members"]["gene"])
    name = record["pathways"]["name"].iloc[position]
    return replace(whole.select(kept), record=record, pathway=name)


def find_pathway(names: list[str], pathway: str | None, among: str) -> int:
    """Return the position of a gene set's name, which may be None if there is only one."""
    if pathway is None:
        if len(names) > 1:
            raise ValueError(f"Pass pathway=, one of {listing(names)}.")
        return 0
    if len(found := GeneIndex(names).matches(pathway)) == 1:
        return int(found[0])
    containing = [name for name in names if str(pathway).casefold() in name.casefold()]
    hint = f" Did you mean {listing(containing)}?" if containing else near_misses([pathway], names)
    raise KeyError(
        f"There is no pathway {pathway!r} in {among}.{hint or f' There is {listing(names)}.'}"
    )


def _of_pathway(whole: StoredNetwork, pathway: str | None, all_pathways: bool) -> StoredNetwork:
    if "pathways" not in whole.record or (all_pathways and pathway is None):
        return whole
    if pathway in list(whole.record.get("skipped", ())):
        raise KeyError(
            f"{pathway!r} had too few or too many usable genes, and was not fitted. "
            "Run scjgn.tl.pathway_networks with other min_genes= or max_genes=."
        )
    names = whole.record["pathways"]["name"].tolist()
    network = _one_pathway(whole, find_pathway(names, pathway, repr(whole.key)))
    if not len(network.names):
        raise KeyError(
            f"The object has none of the genes of {network.pathway!r} left. "
            "Run scjgn.tl.pathway_networks first."
        )
    return network


def read_splits(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    pathway: str | None = None,
    split: Any = None,
    all_pathways: bool = False,
) -> list[StoredNetwork]:
    """Find a network, and return that of one split or of each; one if the fit was not split.

    Genes are shown by ``gene_symbols``, or else by those of the fit. With ``all_pathways`` and no
    ``pathway``, the networks of gene sets come as one, whose tables keep their ``pathway`` column.
    """
    key = choose_key(adata, key, by_pathway=pathway is not None)
    parts = read_whole(adata, key, gene_symbols).splits
    if split is not None:
        if parts[0].split is None:
            raise ValueError(f"split= was given, but {key!r} was fitted without split_by=.")
        parts = [parts[find_group(np.array([part.split for part in parts], object), split)]]
    return [_of_pathway(part, pathway, all_pathways) for part in parts]


def read_network(adata: AnnData, key: str | None = None, **choices: Any) -> StoredNetwork:
    """As :func:`read_splits`, for a function that needs a single network."""
    parts = read_splits(adata, key, **choices)
    if len(parts) > 1:
        raise ValueError(f"Pass split=, one of {listing(part.split for part in parts)}.")
    return parts[0]
