"""A network as one GraphML file."""

from anndata import AnnData

from .. import get
from .._anndata import read_splits
from .._runtime.files import FilePath, written_whole
from ..get._graph import _text


def graphml(
    adata: AnnData,
    path: FilePath,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    fdr: float = 0.05,
) -> None:
    """Write the graph of :func:`scjgn.get.graph` as GraphML, for Cytoscape or Gephi.

    After a fit with ``split_by`` the file holds all splits. Each edge then has its ``split``, and
    the genes' statistics, which differ between splits, are left out.

    Parameters
    ----------
    adata
        An object that holds a network.
    path
        The file.
    key
        The network's ``key_added``. It may be left out if there is only one.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used.
    fdr
        The largest q-value of an edge.
    """
    import networkx as nx

    graphs = {
        each.split: get.graph(adata, each.key, gene_symbols=gene_symbols, split=each.split, fdr=fdr)
        for each in read_splits(adata, key)
    }
    whole = next(iter(graphs.values()))
    if None not in graphs:
        shared = {"name", "var_name", *adata.var.columns}
        nodes = [(x, {k: own[k] for k in own if k in shared}) for x, own in whole.nodes(data=True)]
        whole = nx.MultiGraph(name=whole.name)
        whole.add_nodes_from(nodes)
        edges = [(split, *edge) for split, x in graphs.items() for edge in x.edges(data=True)]
        for i, (split, source, target, own) in enumerate(edges):
            whole.add_edge(source, target, i, split=_text(str(split)), **own)
    with written_whole(path) as draft:
        nx.write_graphml(whole, draft)
