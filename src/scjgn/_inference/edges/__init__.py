"""The one edge test: which pairs of genes are linked. See docs/methods/edges.md."""

from .testing import EdgeOptions, find_edges, find_edges_separately

__all__ = ["EdgeOptions", "find_edges", "find_edges_separately"]
