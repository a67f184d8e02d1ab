"""Drawing a graph in several panels, with every gene at the same place in each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from .._anndata import StoredNetwork, note
from ._colors import gene_colors
from ._figure import (
    FONT_SIZE,
    GREY,
    INK,
    PALE,
    AxesLike,
    add_legend,
    choose_panels,
    counted,
    dot,
    fitted,
    frame,
    line,
    make_panels,
    say,
    say_left_out,
    set_title,
    size_in_points,
)
from ._labels import draw_label, place_labels, points_along, text_sizes
from ._layout import graph_layout, wheel_layout
from ._subgraph import ENDS, Subgraph

_MAX_LABEL_LENGTH = 24
_MAX_LABELS = 120
# Labels in all panels together: text is what takes the time.
_MAX_TEXTS = 600
_MAX_SINGLE_LINES = 1000


class Wording(NamedTuple):
    """What a picture calls its parts."""

    titles: Sequence[Any]
    noun: str
    kinds: Mapping[str, tuple[str, Any]]
    """The colour and line style of each kind of edge."""
    kind_heading: str
    size_heading: str
    if_empty: str
    links: Mapping[str, Any] | None = None
    """The line style of each ``link``, where that is told apart from the edge's ``kind``."""


@dataclass(frozen=True)
class _Scene:
    """What the panels share. Lengths are in points."""

    box: np.ndarray
    points: np.ndarray
    radii: np.ndarray
    labelled: np.ndarray
    texts: list[str]
    label_centres: np.ndarray
    label_sizes: np.ndarray
    font_size: float
    opacity: float
    name_unlinked: bool = True


def _wheel_order(graph: Subgraph) -> np.ndarray:
    """Return the focus, then its neighbours by the panels that have them, and by strength."""
    spokes = graph.edges[graph.is_focus[graph.edges[ENDS]].any(axis=1)]
    centre = np.flatnonzero(graph.is_focus)[0]
    spokes = spokes.assign(gene=spokes["source"] + spokes["target"] - centre)
    per_gene = spokes.groupby("gene").agg(panel=("panel", "mean"), size=("size", "max"))
    order = per_gene.sort_values(["panel", "size"], ascending=[True, False]).index
    return np.r_[centre, order].astype(np.int64)


def _arrange(
    graph: Subgraph,
    names: np.ndarray,
    n_members: np.ndarray,
    box: np.ndarray,
    max_labels: int,
    rng: np.random.Generator,
) -> _Scene:
    n_genes, pairs = len(names), np.unique(graph.edges[ENDS].to_numpy(), axis=0)
    degree = np.bincount(pairs.ravel(), minlength=n_genes)
    spacing = np.sqrt(box.prod() / n_genes)
    font_size = float(np.clip(spacing / 6, 5.5, FONT_SIZE))
    radii = np.clip(spacing / 13, 1.6, 4.2) * np.where(graph.is_focus, 1.6, 1)
    radii *= np.minimum(n_members, 100) ** 0.25

    labelled = np.lexsort((-degree, n_members == 1, ~graph.is_focus))
    labelled = labelled[: max_labels if n_genes <= 2 * _MAX_LABELS else max_labels // 4]
    texts = [fitted(name, _MAX_LABEL_LENGTH) for name in names[labelled]]
    sizes = text_sizes(texts, font_size)
    n_focus = int(graph.is_focus[labelled].sum())
    sizes[:n_focus] = 1.15 * sizes[:n_focus] + 0.7 * font_size  # in bold, and boxed
    typical = np.median(sizes[:, 0]) if len(texts) else 0
    if np.count_nonzero(graph.is_focus) == 1 and n_genes <= 25:
        margin = np.minimum([sizes[:, 0].max(initial=0) + 7, 2.5 * font_size], box / 4)
        points = np.empty((n_genes, 2))
        points[_wheel_order(graph)] = wheel_layout(n_genes - 1, box - 2 * margin)
    else:
        margin = np.minimum([0.6 * typical + 6, 2 * font_size], box / 5)
        room = np.array([typical + 10, 3.2 * font_size])
        points = graph_layout(pairs, n_genes, box - 2 * margin, room, rng)
    points += margin
    # In a crowd no place is free, so labels may cover the genes that have none.
    obstacles = np.where(np.isin(np.arange(n_genes), labelled) | (n_genes <= 500), radii, np.nan)
    centres = place_labels(
        points, obstacles, labelled, sizes, points_along(points[pairs]), box, n_focus
    )
    opacity = float(np.clip(25 / np.sqrt(len(pairs) + 1), 0.25, 0.85))
    return _Scene(box, points, radii, labelled, texts, centres, sizes, font_size, opacity)


def _draw_labels(
    ax: Axes, scene: _Scene, lit: np.ndarray, is_focus: np.ndarray, colors: np.ndarray
) -> None:
    labels = zip(scene.labelled, scene.texts, scene.label_centres, scene.label_sizes, strict=True)
    for gene, text, centre, size in labels:
        if not lit[gene] and not scene.name_unlinked:
            continue
        style: dict[str, Any] = {"fontweight": "bold" if is_focus[gene] else "normal"}
        style |= {} if lit[gene] else {"color": "#a0a0a0", "bbox": None}
        if (centre == scene.points[gene]).all():
            fill = 1 - 0.25 * (1 - colors[gene, :3])
            style["bbox"] = {"boxstyle": "round,pad=0.45", "fc": fill, "ec": INK, "lw": 0.7}
        place = scene.points[gene], scene.radii[gene], centre, size, scene.box
        draw_label(ax, text, *place, fontsize=scene.font_size, **style)


def _lines(segments: np.ndarray, edges: pd.DataFrame) -> LineCollection:
    paths = list(segments)
    if len(edges) > _MAX_SINGLE_LINES:  # those that look alike become one broken line, for speed
        alike = edges.groupby([edges["width"].round(1).to_numpy(), "look", "opacity"]).indices
        broken = np.pad(segments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        paths = [broken[rows].reshape(-1, 2) for rows in alike.values()]
        edges = edges.iloc[[rows[len(rows) // 2] for rows in alike.values()]]
    return LineCollection(
        paths,
        colors=to_rgba_array(edges["color"].tolist(), edges["opacity"].to_numpy()),
        linewidths=edges["width"].to_numpy(),
        linestyles=edges["style"].tolist(),
        zorder=1,
    )


def _draw_panel(
    ax: Axes,
    scene: _Scene,
    graph: Subgraph,
    edges: pd.DataFrame,
    colors: np.ndarray,
    tested: np.ndarray,
) -> None:
    pairs = edges[ENDS].to_numpy()
    if len(edges):
        incidental = graph.is_focus.any() & ~graph.is_focus[pairs].any(axis=1)
        edges = edges.assign(opacity=np.where(incidental, 0.3, scene.opacity))
        ax.add_collection(_lines(scene.points[pairs], edges), autolim=False)
    lit = np.isin(np.arange(len(graph.genes)), pairs) | (graph.is_focus & tested)
    ax.scatter(
        scene.points[:, 0],
        scene.points[:, 1],
        s=(2 * scene.radii) ** 2 * tested,
        c=np.where(lit[:, None], colors, 1 - 0.25 * (1 - colors) * [1, 1, 1, 0]),
        edgecolors=to_rgba_array([PALE, INK])[lit.astype(int)],
        linewidths=(scene.radii - 1.2) / 5,
        zorder=2,
    )
    if not tested.all():
        (x, y), size = scene.points[~tested].T, (1.6 * scene.radii[~tested]) ** 2
        ax.scatter(x, y, size, GREY, marker="x", linewidths=0.8, zorder=2)
    _draw_labels(ax, scene, lit, graph.is_focus, colors)
    ax.set(xlim=(0, scene.box[0]), ylim=(0, scene.box[1]))
    frame(ax)


def _subtitle(graph: Subgraph, panel: int, noun: str) -> str:
    drawn, there = ((table["panel"] == panel).sum() for table in (graph.edges, graph.available))
    return counted(there, noun) if drawn == there else f"{drawn:,} of {counted(there, noun)}"


def draw_graph(
    network: StoredNetwork,
    graph: Subgraph,
    wording: Wording,
    *,
    color: str | None,
    labels: bool,
    ncols: int | None,
    rng: int | np.random.Generator | None,
    ax: AxesLike,
    tested: np.ndarray | None = None,
    n_members: np.ndarray | None = None,
) -> list[Axes]:
    """Draw edges that have a ``panel``, a ``kind`` and a ``size``, and return the panels.

    ``tested`` is panels by the network's genes, and ``n_members`` how many genes each stands for.
    """
    colors, color_legend = gene_colors(network, graph.genes, color)
    n_wanted, n_genes = len(wording.titles), len(graph.genes)
    drawn = choose_panels(np.bincount(graph.available["panel"], minlength=n_wanted), ax)
    n_panels = len(drawn)
    tested = np.ones((n_wanted, n_genes), bool) if tested is None else tested[:, graph.genes]
    n_members = np.ones(n_genes) if n_members is None else n_members[graph.genes]
    side = float(np.clip(1.9 + 0.37 * np.sqrt(n_genes), 2.8, 6.5))
    panels, beside = make_panels(
        ax, n_panels, ncols, size=(side, side), margins=(0.06, 0.1, 0.06, 0.62), legend_width=1.5
    )
    for k, panel in zip(drawn, panels, strict=True):
        untested = graph.is_focus.any() and not tested[k, graph.is_focus].any()
        subtitle = "Not tested" if untested else _subtitle(graph, k, wording.noun)
        set_title(panel, wording.titles[k], subtitle if n_genes else "")
    say_left_out(panels, n_wanted, f"those with the most {wording.noun}s")
    if not n_genes:
        for panel in panels:
            say(panel, wording.if_empty)
        return panels

    box = np.min([size_in_points(panel) for panel in panels], axis=0)
    max_labels = min(_MAX_LABELS, _MAX_TEXTS // n_panels) if labels else 0
    names = network.names[graph.genes]
    scene = _arrange(graph, names, n_members, box, max_labels, np.random.default_rng(rng))
    scene = replace(scene, name_unlinked=n_panels * n_genes <= _MAX_TEXTS // 3 or n_panels < 3)
    if labels and (missing := n_genes - np.isfinite(scene.label_centres[:, 0]).sum()):
        note(f"{missing:,} of {n_genes:,} genes have no room for a label")

    edges = graph.edges
    largest = edges["size"].max()
    crowding = np.sqrt(max(len(edges) / n_wanted / n_genes, 1))
    per_unit = np.clip((1.2 * scene.radii.min() - 0.7) / crowding, 1.2, 4) / largest
    edges = edges.assign(
        width=np.maximum(per_unit * edges["size"], 0.08 * scene.radii.min()),
        color=[wording.kinds[kind][0] for kind in edges["kind"]],
        style=[wording.kinds[kind][1] for kind in edges["kind"]],
        look=edges["kind"],
    )
    links = []
    if wording.links is not None:
        styles = [wording.links[link] for link in edges["link"]]
        edges = edges.assign(
            style=styles, look=edges["kind"].astype(str) + edges["link"].astype(str)
        )
        links = [
            (line(GREY, 1.5, s), x) for x, s in wording.links.items() if x in set(edges["link"])
        ]
    for k, panel in zip(drawn, panels, strict=True):
        _draw_panel(panel, scene, graph, edges[edges["panel"] == k], colors, tested[k])

    present = set(edges["kind"])
    kinds = [(line(c, 2, s), kind) for kind, (c, s) in wording.kinds.items() if kind in present]
    ticks = MaxNLocator(4, steps=[1, 2, 5]).tick_values(0, largest) if present else []
    widths = [(line(GREY, per_unit * x), f"{x:.3g}") for x in ticks if 0 < x <= largest]
    marks = [(dot(GREY, 5, GREY, "x", 0.8), "not tested")] if not tested[drawn].all() else []
    sections = [(wording.kind_heading, kinds), ("Kind", links), (wording.size_heading, widths)]
    sections += [("Gene", marks), color_legend]  # type: ignore[list-item]
    add_legend(beside, sections)
    return panels
