"""How the penalties were chosen."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from .._anndata import StoredNetwork, read_network
from .._inference.edge_table import MAX_STORED_QVALUE
from .._inference.joint import EDGE_QVALUE
from .._runtime import check_choice
from ..ggm._selection import MAX_INSTABILITY
from ._docs import with_plot_docs
from ._figure import (
    GREY,
    INK,
    VERMILION,
    AxesLike,
    Panels,
    add_legend,
    dot,
    finish,
    line,
    make_panels,
    set_title,
    style_axes,
)

_AXIS_LABELS = {
    "aic": "AIC above its minimum",
    "bic": "BIC above its minimum",
    "ebic": "EBIC above its minimum",
    "stars": "Instability of the edges",
    "n_edges": "Non-zero pairs",
}
_MAX_LEGEND_LINES = 10
_LAYOUT: dict[str, Any] = {
    "size": (2.9, 2.4),
    "margins": (0.95, 0.55, 0.1, 0.62),
    "legend_width": 1.4,
}


def _values(network: StoredNetwork, criterion: str | None) -> tuple[pd.DataFrame, str]:
    """Return the fits with the ``value`` to draw, and what that is."""
    if "selection" not in network.record:
        raise ValueError(
            f"This fit of tl.{network.record['method']} tried no penalties. Those of "
            "tl.lasso_network do, and with criterion= those of tl.joint_network and "
            "tl.pathway_networks."
        )
    table = network.record["selection"].rename(columns={"instability": "stars"})
    stored = [name for name in _AXIS_LABELS if name in table and table[name].notna().any()]
    if criterion is None:
        used = network.record["params"].get("criterion")
        criterion = used if used in stored else "bic"  # RIC has no curve of its own
    check_choice("criterion", criterion, stored)
    return table.assign(value=table[criterion], lambda2=table.get("lambda2", 0.0)), criterion


def _draw_fits(ax: Axes, table: pd.DataFrame, criterion: str, colors: dict[float, Any]) -> None:
    table = table[np.isfinite(table["value"])].sort_values("lambda1")
    if criterion == "stars":
        ax.axhline(MAX_INSTABILITY, color=GREY, linewidth=0.7, linestyle="dashed")
    elif criterion != "n_edges":
        table = table.assign(value=table["value"] - table["value"][table["converged"]].min())
        # Linear near the minimum and logarithmic above, so that both the dip and the rise show.
        linear = 10 ** np.ceil(np.log10(max(table["value"].quantile(0.2), 1)))
        ax.set_yscale("symlog", linthresh=linear)
        top = 1.6 * max(table["value"].max(), linear)
        ax.set_yticks([0, *linear * 10.0 ** np.arange(np.log10(top / linear))])
        ax.set_ylim(-0.12 * linear, top)
    for lambda2, fits in table[table["converged"]].groupby("lambda2"):
        ax.plot(fits["lambda1"], fits["value"], "o-", color=colors[lambda2], ms=3, linewidth=1)
    failed, chosen = table[~table["converged"]], table[table["selected"]]
    ax.plot(failed["lambda1"], failed["value"], "x", color=INK, ms=4)
    ring: dict[str, Any] = {"ms": 10, "mfc": "none", "mec": VERMILION, "mew": 1.4}
    ax.plot(chosen["lambda1"], chosen["value"], "o", label="chosen", **ring)

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:.3g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    style_axes(ax, "λ₁ (sparsity)", _AXIS_LABELS[criterion])


def _draw_thresholds(network: StoredNetwork, groups: list[int], ax: AxesLike) -> list[Axes]:
    """Draw each condition's number of edges against the false discovery rate."""
    panels, beside = make_panels(ax, 1, None, **_LAYOUT)
    edges, levels = network.edges(MAX_STORED_QVALUE), np.linspace(0, MAX_STORED_QVALUE, 101)
    colors = colormaps["viridis"](np.linspace(0, 0.9, len(groups)))
    for k, color in zip(groups, colors, strict=True):
        qvalues = np.sort(edges["qvalue"][edges["group"] == k])
        panels[0].plot(levels, np.searchsorted(qvalues, levels, "right"), color=color, linewidth=1)
    panels[0].axvline(EDGE_QVALUE, color=VERMILION, linewidth=0.7, linestyle="dashed")
    style_axes(panels[0], "False discovery rate", "Edges")
    set_title(panels[0], network.pathway or "Choice of edges")
    lines = [
        (line(color, 1.5), str(network.groups[k])) for k, color in zip(groups, colors, strict=True)
    ]
    threshold = [(line(VERMILION, 0.7, "dashed"), "fitted matrix")]
    add_legend(beside, [("", threshold), ("Condition", lines[:_MAX_LEGEND_LINES])])
    return panels


def _chosen(table: pd.DataFrame, *, is_joint: bool) -> str:
    fit = table[table["selected"]].iloc[0]
    return f"λ₁ = {fit['lambda1']:.3g}" + (f", λ₂ = {fit['lambda2']:.3g}" if is_joint else "")


@with_plot_docs
def selection(
    adata: AnnData,
    key: str | None = None,
    *,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    criterion: str | None = None,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw the criterion at every pair of penalties that was tried, and ring the chosen fit.

    There is a line for each λ₂. The search follows the valley, so the lines cover different ranges.
    A joint network without penalties is chosen by q-value, so its edges are drawn against that.

    Parameters
    ----------
    adata
        An object that holds a network.
    key
        The network's ``key_added``. It may be left out if there is only one.
    split
        For a fit with ``split_by``: one of its labels.
    {pathway}
    group
        For :func:`~scjgn.tl.lasso_network`, which chooses per condition: those to draw.
    criterion
        ``"aic"``, ``"bic"``, ``"ebic"``, ``"stars"`` if it was used, or ``"n_edges"`` for the
        number of non-zero pairs. By default the one that made the choice.
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.simulate()
    >>> scjgn.tl.joint_network(adata, "condition", criterion="aic")
    >>> scjgn.pl.selection(adata)
    """
    stored = read_network(adata, key, pathway=pathway, split=split)
    groups = stored.some_groups(group)
    is_refit = (
        stored.record["method"] in ("joint_network", "pathway_networks")
        and "selection" not in stored.record
    )
    if is_refit and criterion is None:
        return finish(_draw_thresholds(stored, groups, ax), ax, show)
    table, criterion = _values(stored, criterion)
    if "group" in table:
        parts = [(stored.groups[k], table[table["group"] == k]) for k in groups]
    else:
        parts = [(stored.pathway or "Choice of penalties", table)]
    is_joint = "group" not in table and len(stored.groups) > 1

    levels = np.unique(table["lambda2"][table["value"].notna()])
    colors = dict(zip(levels, colormaps["viridis"](np.linspace(0, 0.9, len(levels))), strict=True))
    panels, beside = make_panels(ax, len(parts), ncols, **_LAYOUT)
    for panel, (title, fits) in zip(panels, parts, strict=True):
        _draw_fits(panel, fits, criterion, colors)
        set_title(panel, title, _chosen(fits, is_joint=is_joint))

    used = stored.record["params"].get("criterion", criterion)
    chosen = f"chosen by {'StARS' if used == 'stars' else used.upper()}"
    marks = [(dot("none", 9, VERMILION, edge_width=1.4), chosen)]
    marks += [] if table["converged"].all() else [(dot(INK, 4, marker="x"), "not converged")]
    marks += [(line(GREY, 0.7, "dashed"), "threshold")] if criterion == "stars" else []
    listed = levels[:: -(len(levels) // _MAX_LEGEND_LINES + 1)] if is_joint else levels[:0]
    lines = [(line(colors[level], 1.5), f"{level:.3g}") for level in listed]
    add_legend(beside, [("", marks), ("λ₂ (similarity)", lines)])
    return finish(panels, ax, show)
