"""Plots. Each figure takes ``ax`` and ``show``, returns its axes, and changes no setting."""

from ._differences import differences
from ._dropout import dropout
from ._enrichment import enrichment
from ._heatmap import heatmap
from ._modules import modules
from ._network import network
from ._report import report
from ._selection import selection
from ._set_differences import set_differences
from ._states import states
from ._volcano import volcano

__all__ = [
    "differences",
    "dropout",
    "enrichment",
    "heatmap",
    "modules",
    "network",
    "report",
    "selection",
    "set_differences",
    "states",
    "volcano",
]
