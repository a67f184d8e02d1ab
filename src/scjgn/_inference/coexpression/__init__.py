"""Correlations of genes' true levels, and modules of them."""

from .estimate import Correlations, true_correlations
from .modules import Modules, find_modules, pooled_correlation
from .network import check_coexpression_size, fit_coexpression
from .probability import probability_correlated

__all__ = [
    "Correlations",
    "Modules",
    "check_coexpression_size",
    "find_modules",
    "fit_coexpression",
    "pooled_correlation",
    "probability_correlated",
    "true_correlations",
]
