"""Joint gene networks from single-cell counts, with an honest error rate."""

from importlib.metadata import version

from . import datasets, export, get, ggm, metrics, pl, pp, tl

__all__ = ["datasets", "export", "get", "ggm", "metrics", "pl", "pp", "tl"]
__version__ = version("scjgn")
