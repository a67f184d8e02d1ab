"""A network as a networkx graph."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from .._anndata import StoredNetwork, read_network, with_shared_docs
from .._anndata.columns import as_text, column
from .._anndata.names import gene_names
from .._anndata.records import index_column
from ._hubs import gene_statistics

if TYPE_CHECKING:
    import networkx as nx


# XML 1.0 cannot hold these characters, even as references.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _text(value: Any) -> str:
    """Return text that GraphML can hold, with control characters written as escapes."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], as_text(value))


def _plain(values: pd.Series) -> dict[int, Any]:
    """Return the values that are not missing, by position, as one type that GraphML knows."""
    present = values.reset_index(drop=True).dropna().astype(object)
    types = {"boolean": bool, "integer": int, "floating": float, "mixed-integer-float": float}
    convert: Any = types.get(pd.api.types.infer_dtype(present), _text)
    if convert is float:  # networkx writes "inf", which Cytoscape cannot parse
        present = present[np.isfinite(present.to_numpy(float))]
    return {position: convert(value) for position, value in present.items()}


def _attributes(
    columns: Mapping[str, pd.Series] | pd.DataFrame, n_rows: int
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [{} for _ in range(n_rows)]
    for name, values in columns.items():
        for row, value in _plain(values).items():
            rows[row][_text(name)] = value
    return rows


def _symbols(network: StoredNetwork) -> np.ndarray:
    return gene_names(network.adata, network.gene_symbols)[network.positions]


def _node_columns(network: StoredNetwork, statistics: pd.DataFrame) -> dict[str, pd.Series]:
    var, genes = network.adata.var, network.positions
    columns = {
        name: column(var, name, "var").iloc[genes]
        for name in var.columns
        if isinstance(name, str) and name != index_column(network.key)
    }
    names = {"var_name": gene_names(network.adata, None)[genes], "name": _symbols(network)}
    for name, values in pd.concat([pd.DataFrame(names), statistics], axis=1).items():
        while name in columns:  # the user's column keeps its name
            name = f"scjgn_{name}"
        columns[name] = values
    return columns


@with_shared_docs
def graph(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float = 0.05,
    isolated: bool = True,
) -> "nx.Graph":
    """Return the edges as a graph, which :func:`networkx.write_graphml` can save for Cytoscape.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    group
        One condition. By default all.
    fdr
        The largest q-value of an edge.
    isolated
        Keep the fitted genes that have no edge.

    Returns
    -------
    A :class:`networkx.Graph` for one condition. For several, a :class:`networkx.MultiGraph` with
    an edge for each condition that has it.

    Nodes are gene names; a name that repeats gets a suffix such as ``-1``. They carry ``name``,
    ``var_name``, every column of ``var`` (modules among them) and the columns of :func:`hubs`.
    Where ``var`` has a column of the same name, ours is prefixed, as in ``scjgn_degree``.
    Edges carry the columns of :func:`edges`, ``sign``, and ``weight``, the size of ``pcor`` (for
    co-expression, of ``corr``). Missing and infinite values are left out.

    Examples
    --------
    >>> import networkx as nx
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> nx.write_graphml(scjgn.get.graph(adata, group="Dendritic"), "dendritic.graphml")
    """
    import networkx as nx

    network = read_network(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    edges = network.edges(fdr, group)
    several = group is None and len(network.groups) > 1
    result = nx.MultiGraph() if several else nx.Graph()
    result.name = _text(network.pathway or network.key)
    nodes = make_index_unique(pd.Index(_symbols(network)).map(_text)).to_numpy()
    per_node = _node_columns(network, gene_statistics(network, fdr, group))
    result.add_nodes_from(zip(nodes, _attributes(per_node, len(nodes)), strict=True))

    effect = edges["pcor" if "pcor" in edges else "corr"]
    per_edge = edges.drop(columns=["source", "target"]).assign(
        group=[str(label) for label in network.groups[edges["group"]]],
        sign=np.where(effect > 0, "positive", "negative"),
        weight=effect.abs(),
    )
    # GraphML takes a multigraph's keys as ids, which must be unique in the file.
    keys = [range(len(edges))] if several else []
    ends = nodes[edges["source"]], nodes[edges["target"]]
    result.add_edges_from(zip(*ends, *keys, _attributes(per_edge, len(edges)), strict=True))
    if not isolated:
        result.remove_nodes_from(list(nx.isolates(result)))
    return result
