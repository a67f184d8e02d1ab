"""Communities of a weighted graph."""

import numpy as np

from .._runtime import Rng, draw_seed, symmetric_matrix
from .coexpression.modules import Modules, by_size


def find_communities(
    pairs: np.ndarray, weights: np.ndarray, resolution: float, rng: Rng
) -> list[list[int]]:
    """Return connected communities by Louvain's method, the largest first."""
    import networkx as nx

    graph = nx.Graph()
    graph.add_nodes_from(np.unique(pairs).tolist())
    graph.add_weighted_edges_from(zip(*pairs.T.tolist(), weights.tolist(), strict=True))
    found = nx.community.louvain_communities(graph, resolution=resolution, seed=draw_seed(rng))
    # Louvain's method can move away the one gene that held a community together.
    parts = [sorted(x) for genes in found for x in nx.connected_components(graph.subgraph(genes))]
    return sorted(parts, key=lambda genes: (-len(genes), genes[0]))


def weight_shares(pairs: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return genes by communities: the share of each gene's weight that goes to each."""
    graph = symmetric_matrix(weights, pairs[:, 0], pairs[:, 1], len(labels))
    into = graph @ (labels[:, None] == np.arange(labels.max() + 1)).astype(float)
    return into / np.maximum(into.sum(1, keepdims=True), 1e-12)


def graph_modules(
    pairs: np.ndarray,
    weights: np.ndarray,
    n_genes: int,
    *,
    resolution: float,
    min_genes: int,
    rng: Rng,
) -> Modules:
    """Return the communities; a membership is the share of a gene's weight that goes to one."""
    communities = find_communities(pairs, weights, resolution, rng)
    labels = np.full(n_genes, -1)
    for code, genes in enumerate(communities):
        labels[genes] = code
    return by_size(labels, weight_shares(pairs, weights, labels), min_genes)
