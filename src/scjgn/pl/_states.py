"""The size and the marker genes of each cell state."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata.results.stored_states import StoredStates, read_stored_states
from ._docs import with_plot_docs
from ._figure import (
    BLUE,
    FONT_SIZE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    YELLOW,
    AxesLike,
    Panels,
    add_colorbar,
    add_legend,
    counted,
    dot,
    finish,
    fitted,
    make_panels,
    set_names,
    set_title,
    style_axes,
)

_COLORS = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, YELLOW)
_MAX_STATES = 30
# In inches: a row or column of the heat map, the bars, and their legend.
_STEP, _BARS, _LEGEND = 0.15, 1.6, 0.9


def _draw_sizes(ax: Axes, stored: StoredStates, shown: np.ndarray) -> list:
    """Draw a bar per state, divided by condition, and return the legend's entries."""
    conditions = list(dict.fromkeys(stored.groups.tolist()))
    sizes = np.array([stored.n_cells[stored.groups == x][:, shown].sum(0) for x in conditions])
    if len(conditions) > len(_COLORS) or len(conditions) == 1:
        conditions, sizes = [], sizes.sum(0, keepdims=True)
    rows = np.arange(len(shown))
    for size, end, color in zip(sizes, sizes.cumsum(0), _COLORS, strict=False):
        bars = ax.barh(rows, size, 0.8, left=end - size, color=color)
    totals = sizes.sum(0)
    ax.bar_label(bars, [f"{x:,}" for x in totals], padding=2, fontsize=FONT_SIZE - 1, color=GREY)
    style_axes(ax, "Cells")
    ax.set(xlim=(0, 1.3 * totals.max()), ylim=(len(shown) - 0.5, -0.5))
    ax.locator_params(axis="x", nbins=3, integer=True)
    set_names(ax.yaxis, [fitted(x, 12) for x in stored.names[shown]], FONT_SIZE)
    return [(dot(c, marker="s", edge=c), str(x)) for c, x in zip(_COLORS, conditions, strict=False)]


def _marker_columns(stored: StoredStates, shown: np.ndarray, n_genes: int) -> dict[str, int]:
    """Return each state's best markers that no larger state took, with their columns of means."""
    starts = np.cumsum([0, *map(len, stored.markers)])
    columns: dict[str, int] = {}
    for s in shown:
        unused = [(x, starts[s] + i) for i, x in enumerate(stored.markers[s]) if x not in columns]
        columns |= unused[:n_genes]
    return columns


def _draw_markers(ax: Axes, means: np.ndarray, genes: list[str], states: np.ndarray) -> None:
    spread = np.ptp(means, axis=0)
    relative = (means - means.min(0)) / np.where(spread > 0, spread, 1)
    image = ax.imshow(relative, cmap="Greys", vmin=0, vmax=1, aspect="auto")
    ax.grid(False)
    set_names(ax.xaxis, [fitted(x, 16) for x in genes], FONT_SIZE - 1, rotation=90)
    set_names(ax.yaxis, [fitted(x, 12) for x in states], FONT_SIZE)
    set_title(ax, "Marker genes")
    add_colorbar(ax, image, "Relative mean")


@with_plot_docs
def states(
    adata: AnnData,
    key: str | None = None,
    *,
    split: Any = None,
    n_genes: int = 3,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw the size and the marker genes of the cell states that a fit adjusted for.

    A row such as ``1+0`` holds cells of state 1 that also have the genes of state 0, as doublets
    do. Of more than 30 states the largest are drawn. See :doc:`/states`.

    Parameters
    ----------
    adata
        An object that holds a network.
    key
        The network's ``key_added``. It may be left out if there is only one.
    split
        For a fit with ``split_by``: one of its labels. By default all together.
    n_genes
        Markers per state, up to 5. Each gene's mean log expression is shaded from its lowest state
        to its highest.
    ax
        Two axes, for the markers and the sizes, or one to divide. By default a new figure.
    show
        Call :func:`matplotlib.pyplot.show`. By default ``scanpy.settings.autoshow``, unless
        ``ax`` is given.

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> scjgn.pl.states(adata)
    """
    if not isinstance(n_genes, int | np.integer) or n_genes < 1:
        raise ValueError(f"n_genes must be a positive whole number, not {n_genes!r}.")
    stored = read_stored_states(adata, key, split)
    shown = np.sort(np.argsort(-stored.n_cells.sum(0), kind="stable")[:_MAX_STATES])
    columns = _marker_columns(stored, shown, n_genes) if len(shown) > 1 else {}
    width = max(_STEP * len(columns), _BARS)
    n_panels = 2 if columns else 1
    # Panels are made equally wide, and the bars then give their spare room to the heat map.
    panels, _ = make_panels(
        ax,
        n_panels,
        n_panels,
        size=((width + _BARS) / 2, max(_STEP * len(shown), 1.0)),
        margins=(0.55, 1.0, 0.7, 0.5),
        legend_width=_LEGEND,
    )
    bars = panels[-1]
    if columns and ax is None:
        spare = (width - _BARS) / 2 / bars.figure.get_figwidth()  # type: ignore[union-attr]
        for panel, change in zip(panels, ([0, 0, spare, 0], [spare, 0, -spare, 0]), strict=True):
            panel.set_position(tuple(np.add(panel.get_position().bounds, change)))
    add_legend(bars, [("", _draw_sizes(bars, stored, shown))])
    is_cut = len(shown) < len(stored.names)
    set_title(
        bars, counted(len(stored.names), "state"), f"the {len(shown)} largest" if is_cut else ""
    )
    if columns:
        means = stored.means[shown][:, list(columns.values())]
        _draw_markers(panels[0], means, list(columns), stored.names[shown])
    return finish(panels, ax, show)
