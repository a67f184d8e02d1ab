"""Tests of which gene sets vary together more or less. See docs/methods/gene_sets.md."""

from .drivers import find_drivers
from .modules import pooled_modules
from .sets import MeasuredSets, measure_sets
from .tests import SetTests, compare_sets

__all__ = [
    "MeasuredSets",
    "SetTests",
    "compare_sets",
    "find_drivers",
    "measure_sets",
    "pooled_modules",
]
