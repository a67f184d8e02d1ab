"""Each pair's change against its p-value."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import read_network
from .._anndata.results.differences import read_comparisons, read_differences, read_entry
from .._runtime import check_share
from ..get._differences import MEASURES
from ._differences import by_panel, chosen_comparisons, titles
from ._docs import with_plot_docs
from ._figure import (
    BLUE,
    FONT_SIZE,
    GREY,
    INK,
    PALE,
    PLAIN,
    VERMILION,
    AxesLike,
    Panels,
    add_legend,
    choose_panels,
    counted,
    dot,
    finish,
    fitted,
    make_panels,
    say_left_out,
    set_title,
    size_in_points,
    style_axes,
)
from ._labels import place_labels, text_sizes

_LABEL_SIZE = FONT_SIZE - 1.5


def _label(ax: Axes, points: np.ndarray, texts: list[str]) -> None:
    """Name the first points, as far as there is room."""
    box, (low, high) = size_in_points(ax), np.array([ax.get_xlim(), ax.get_ylim()]).T
    at, labelled = (points - low) / (high - low) * box, np.arange(len(texts))
    sizes, radii = text_sizes(texts, _LABEL_SIZE), np.full(len(at), 2.0)
    centres = place_labels(at, radii, labelled, sizes, np.empty((0, 2)), box)[labelled]
    style: dict[str, Any] = {"fontsize": _LABEL_SIZE, "ha": "center", "va": "center", "color": INK}
    style["arrowprops"] = {"arrowstyle": "-", "color": GREY, "lw": 0.4, "shrinkA": 0, "shrinkB": 2}
    for text, point, offset in zip(texts, points, centres - at[labelled], strict=False):
        if np.isfinite(offset).all():
            ax.annotate(text, point, offset, textcoords="offset points", **style, **PLAIN)


def _draw(ax: Axes, table: pd.DataFrame, names: np.ndarray, fdr: float, n_labels: int) -> None:
    table = table.sort_values(["qvalue", "pvalue"])
    points = np.column_stack([table["after"] - table["before"], -np.log10(table["pvalue"])])
    found = (table["qvalue"] <= fdr).to_numpy()
    ax.scatter(points[~found, 0], points[~found, 1], 5, PALE, linewidths=0, rasterized=True)
    colors = np.where(points[found, 0] > 0, VERMILION, BLUE)
    ax.scatter(points[found, 0], points[found, 1], 12, colors, linewidths=0)
    width, height = np.abs(points).max(0, initial=0.1)
    ax.set(xlim=(-1.35 * width, 1.35 * width), ylim=(0, 1.12 * height))
    if len(leading := table[found].head(n_labels)):
        pairs = zip(names[leading["source"]], names[leading["target"]], strict=True)
        # The nearest points are enough to keep labels off; the rest lie far below.
        _label(ax, points[:300], [f"{fitted(a, 12)} – {fitted(b, 12)}" for a, b in pairs])  # noqa: RUF001


@with_plot_docs
def volcano(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    groups: Any = None,
    fdr: float = 0.05,
    n_labels: int = 8,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw each pair's change against its p-value, after :func:`~scjgn.tl.compare_networks`.

    Linked pairs are favoured in the q-values, so a grey pair may lie above a coloured one. Of a
    large network, the pairs with the smallest p-values are stored and drawn; each panel says how
    many.

    Parameters
    ----------
    {stored}
    {pathway}
    groups
        One condition, to go from it to each other one, or several, for their pairs in this order.
        By default all pairs that were compared, or of very many those that differ most.
    fdr
        The largest q-value of a pair that is drawn in colour.
    n_labels
        The most pairs to name in a panel.
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.simulate(1000)
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scjgn.tl.compare_networks(adata)
    >>> scjgn.pl.volcano(adata)
    """
    check_share("fdr", fdr)
    stored = read_network(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    comparisons, names = chosen_comparisons(stored, groups), stored.names
    table = by_panel(stored, read_differences(stored, None), comparisons)
    facts = by_panel(stored, read_comparisons(stored), comparisons).set_index("panel").sort_index()
    counts = np.bincount(table["panel"], table["qvalue"] <= fdr, len(comparisons)).astype(int)
    drawn = choose_panels(counts + 1 - facts["pvalue"].fillna(1).to_numpy(), ax)
    panels, beside = make_panels(
        ax, len(drawn), ncols, size=(3.0, 2.7), margins=(0.6, 0.55, 0.15, 0.65), legend_width=1.5
    )
    all_titles = titles(stored, comparisons)
    for k, panel in zip(drawn, panels, strict=True):
        own, (n_tests, limit) = table[table["panel"] == k], facts.loc[k, ["n_tests", "detectable"]]
        style_axes(panel, f"Change in {MEASURES[stored.effect]}", "-log10 p")
        _draw(panel, own, names, fdr, max(n_labels, 0))
        shown = f"{len(own):,} of " if len(own) < n_tests else ""
        detail = f"{counted(counts[k], 'difference')}; {shown}{counted(int(n_tests), 'pair')} drawn"
        set_title(panel, all_titles[k], detail)
        if not counts[k] and np.isfinite(limit):
            text = f"A change of about {limit:.2g} could have been seen"
            style: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": _LABEL_SIZE}
            panel.text(0.5, 0.99, text, transform=panel.transAxes, color=GREY, **style)
    say_left_out(panels, len(comparisons), "those with the most differences")
    kinds = {"higher": VERMILION, "lower": BLUE, f"q > {fdr:g}": PALE}
    unit = read_entry(stored).get("replicate") or "these cells only"
    entries = [(dot(color, 4, color), text) for text, color in kinds.items()]
    add_legend(beside, [("In the second", entries), ("Unit", [(dot("none", 0), unit)])])
    return finish(panels, ax, show)
