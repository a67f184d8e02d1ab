"""Results as tables, matrices and graphs. Nothing here reads expression."""

from ._comparisons import comparisons
from ._differences import differences, rewiring
from ._edges import edges
from ._graph import graph
from ._hubs import hubs
from ._matrix import matrix
from ._memberships import memberships
from ._modules import modules
from ._neighbors import neighbors
from ._pathways import pathways
from ._regulons import regulons
from ._set_differences import set_differences
from ._set_drivers import set_drivers
from ._states import states
from ._tables import tables

__all__ = [
    "comparisons",
    "differences",
    "edges",
    "graph",
    "hubs",
    "matrix",
    "memberships",
    "modules",
    "neighbors",
    "pathways",
    "regulons",
    "rewiring",
    "set_differences",
    "set_drivers",
    "states",
    "tables",
]
