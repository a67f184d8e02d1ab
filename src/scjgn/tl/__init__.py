"""Tools: estimate networks, and ask questions of them."""

from ._analyze import analyze
from ._coexpression import coexpression
from ._compare_gene_sets import compare_gene_sets
from ._compare_networks import compare_networks
from ._enrich_modules import enrich_modules
from ._enrich_neighbors import enrich_neighbors
from ._joint_network import joint_network
from ._lasso_network import lasso_network
from ._modules import modules
from ._pathway_networks import pathway_networks
from ._psi_network import psi_network
from ._score_modules import score_modules
from ._shrinkage_network import shrinkage_network

__all__ = [
    "analyze",
    "coexpression",
    "compare_gene_sets",
    "compare_networks",
    "enrich_modules",
    "enrich_neighbors",
    "joint_network",
    "lasso_network",
    "modules",
    "pathway_networks",
    "psi_network",
    "score_modules",
    "shrinkage_network",
]
