"""What all plots share: colours, text that stays text, panels and legends."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from scanpy import settings

from .._anndata import warn

AxesLike: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None
Panels: TypeAlias = Axes | list[Axes]
LegendSection: TypeAlias = tuple[str, Sequence[tuple[Artist, str]]]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
VERMILION, BLUE, GREEN, ORANGE = "#d55e00", "#0072b2", "#009e73", "#e69f00"
PURPLE, SKY, YELLOW = "#cc79a7", "#56b4e9", "#f0e442"
INK, GREY, PALE = "#222222", "#777777", "#d9d9d9"
DIVERGING = LinearSegmentedColormap.from_list(
    "diverging", ["#003a5c", BLUE, "white", VERMILION, "#6b2f00"], 255
).with_extremes(bad=PALE)

# Six rows of four: more cannot be read on a page or a screen.
MAX_PANELS = 24
FONT_SIZE, TITLE_SIZE = 8, 10
POINTS_PER_INCH = 72
# Names from the data are shown as typed, whatever "$" or "_" they hold.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def fitted(text: Any, width: int, lines: int = 1) -> str:
    """Wrap text to a number of characters. Of too much keep the end too, where names differ."""
    text, n_last = str(text), width // 3
    rows = textwrap.wrap(text, width) or [""]
    if len(rows) > lines:
        rows[lines - 1 :] = [
            f"{' '.join(rows[lines - 1 :])[: width - n_last - 1]}…{text[-n_last:]}"
        ]
    return "\n".join(rows)


def counted(number: int, noun: str) -> str:
    """Return such as "No edges", "1 edge" or "1,200 edges"."""
    return f"{f'{number:,}' if number else 'No'} {noun}{'' if number == 1 else 's'}"


def size_in_points(ax: Axes) -> np.ndarray:
    """Return the width and height of the axes."""
    return np.array(ax.get_window_extent().size) * POINTS_PER_INCH / ax.figure.dpi


def _grid_shape(n_panels: int, ncols: int | None) -> tuple[int, int]:
    if ncols is not None and ncols < 1:
        raise ValueError(f"ncols must be at least 1, not {ncols!r}.")
    n_rows = -(-n_panels // (ncols or (2 if n_panels == 4 else 3 if n_panels < 7 else 4)))
    return n_rows, min(ncols or -(-n_panels // n_rows), n_panels)


def choose_panels(content: Sequence[float] | np.ndarray, ax: AxesLike) -> np.ndarray:
    """Return the positions of the panels to draw: all, or of too many those with most content."""
    room = max(np.asarray(ax, object).size, MAX_PANELS)
    if len(content) > room and np.any(content):  # empty panels are the first to go
        room = min(room, int(np.count_nonzero(content)))
    return np.sort(np.argsort(-np.asarray(content), kind="stable")[:room])


def say_left_out(panels: list[Axes], n_wanted: int, chosen_by: str) -> None:
    """Say, above the panels and in a warning, if :func:`choose_panels` left some out."""
    if len(panels) == n_wanted:
        return
    text = f"{len(panels)} of {n_wanted:,} panels are drawn: {chosen_by}."
    warn(f"{text} Name the conditions to draw others.")
    above = 33 + 12 * max(panel.get_title().count("\n") for panel in panels)
    style: dict[str, Any] = {"va": "bottom", "fontsize": FONT_SIZE + 1, "color": INK}
    panels[0].annotate(text, (0, 1), (0, above), "axes fraction", "offset points", **style)


def make_panels(
    ax: AxesLike,
    n_panels: int,
    ncols: int | None,
    *,
    size: tuple[float, float],
    margins: tuple[float, float, float, float],
    legend_width: float,
    names_width: float = 0,
) -> tuple[list[Axes], Axes]:
    """Return the panels, and the one that the legend goes beside.

    Parameters
    ----------
    ax
        None for a new figure, an axes for each panel, or one axes to divide.
    n_panels, ncols
        How many panels there are, in all and in a row.
    size, margins
        In inches: a new panel, and the room left of, below, right of and above it.
    legend_width, names_width
        In inches: the room to the right and to the left of all panels.
    """
    n_rows, n_columns = _grid_shape(n_panels, ncols)
    if ax is not None and not isinstance(ax, Axes):
        panels = list(np.ravel(np.asarray(ax, dtype=object)))
        if len(panels) < n_panels:
            raise ValueError(f"This plot has {n_panels} panels, and ax= holds {len(panels)} axes.")
        panels = panels[:n_panels]
        return panels, max(panels, key=lambda panel: panel.get_window_extent().x1)
    if ax is not None and n_panels == 1:
        return [ax], ax

    before, after = np.array(margins[:2]), np.array(margins[2:])
    grid, sides = np.array([n_columns, n_rows]), np.array([names_width, legend_width])
    add: Callable[..., Axes]
    if ax is None:
        whole = grid * (before + size + after) + [sides.sum(), 0]
        add = plt.figure(figsize=tuple(whole), layout="none").add_axes
    else:
        whole, add = size_in_points(ax) / POINTS_PER_INCH, ax.inset_axes
        sides = np.minimum(sides, whole[0] / 4)
        ax.set_axis_off()
    cell = (whole - [sides.sum(), 0]) / grid
    shrink = np.minimum(1, 0.5 * cell / (before + after)) if ax else 1
    inner, first = cell - shrink * (before + after), shrink * before + [sides[0], 0]
    places = [(i % n_columns, n_rows - 1 - i // n_columns) for i in range(n_panels)]
    panels = [add((*((first + place * cell) / whole), *(inner / whole))) for place in places]
    return panels, panels[n_columns - 1]


def leftmost(panels: list[Axes]) -> list[Axes]:
    """Return the panels that start a row."""
    starts = np.array([panel.get_window_extent().x0 for panel in panels])
    return [panel for panel, x in zip(panels, starts, strict=True) if x < starts.min() + 5]


def set_title(ax: Axes, title: Any, subtitle: str = "") -> None:
    """Name a panel, with a line of detail below the name."""
    characters = size_in_points(ax)[0] / (0.63 * TITLE_SIZE)
    text = fitted(title, max(int(characters), 12), lines=2)
    ax.set_title(text, fontsize=TITLE_SIZE, color=INK, pad=16 if subtitle else 5, **PLAIN)
    if subtitle:
        style: dict[str, Any] = {
            "ha": "center",
            "va": "bottom",
            "fontsize": FONT_SIZE - 0.5,
            "color": GREY,
        }
        ax.annotate(subtitle, (0.5, 1), (0, 3), "axes fraction", "offset points", **style, **PLAIN)


def frame(ax: Axes) -> None:
    """Leave a panel a faint outline, and no ticks."""
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color=PALE, linewidth=0.6)


def say(ax: Axes, message: str) -> None:
    """Explain a panel that has nothing to show."""
    frame(ax)
    style: dict[str, Any] = {
        "ha": "center",
        "va": "center",
        "fontsize": FONT_SIZE + 1,
        "color": GREY,
    }
    ax.text(0.5, 0.5, fitted(message, 26, 5), transform=ax.transAxes, **style, **PLAIN)


def style_axes(ax: Axes, xlabel: str = "", ylabel: str = "") -> None:
    """Give a chart small type and two spines."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(False)
    ax.tick_params(which="both", labelsize=FONT_SIZE)
    ax.set_xlabel(xlabel, fontsize=FONT_SIZE + 1, **PLAIN)
    ax.set_ylabel(ylabel, fontsize=FONT_SIZE + 1, **PLAIN)


def set_names(axis: Axis, names: Sequence[Any], size: float, **style: Any) -> None:
    """Put a name at each whole number of an axis, without tick marks."""
    axis.set_ticks(range(len(names)), names, fontsize=size, color=INK, **style, **PLAIN)
    axis.set_tick_params(length=0, pad=3)


def add_colorbar(ax: Axes, image: ScalarMappable, label: str) -> None:
    """Put a small colour scale to the right of the axes."""
    width, height = size_in_points(ax)
    tall = min(90 / height, 1)
    place = ax.inset_axes((1 + 10 / width, 1 - tall, 8 / width, tall))
    bar = ax.figure.colorbar(image, cax=place, ticks=MaxNLocator(5))
    bar.set_label(label, fontsize=FONT_SIZE)
    place.tick_params(labelsize=FONT_SIZE - 1, length=2)
    place.spines[:].set_linewidth(0.4)


def line(color: Any, width: float = 2, style: Any = "solid") -> Line2D:
    """Return a line for a legend."""
    return Line2D([], [], color=color, linewidth=width, linestyle=style, solid_capstyle="butt")


def dot(
    color: Any, size: float = 6, edge: str = INK, marker: str = "o", edge_width: float = 0.5
) -> Line2D:
    """Return a marker for a legend."""
    return Line2D([], [], linestyle="", marker=marker, ms=size, mfc=color, mec=edge, mew=edge_width)


def add_legend(ax: Axes, sections: Sequence[LegendSection], spacing: float = 0.45) -> None:
    """Put one legend to the right of the axes, with a heading over each section."""
    rows: list[tuple[Artist, str, bool]] = []
    for heading, entries in sections:
        rows += [(line("none"), heading, True)] if heading and entries else []
        rows += [(handle, label, False) for handle, label in entries]
    if not rows:
        return
    # Labels are set afterwards, as matplotlib hides those that start with an underscore.
    legend = ax.legend(
        [handle for handle, _, _ in rows],
        ["-"] * len(rows),
        loc="upper left",
        bbox_to_anchor=(1 + 8 / size_in_points(ax)[0], 1),
        frameon=False,
        fontsize=FONT_SIZE,
        handlelength=1.8,
        handletextpad=0.6,
        labelspacing=spacing,
        borderaxespad=0,
        borderpad=0,
    )
    for text, (_, label, is_heading) in zip(legend.get_texts(), rows, strict=True):
        text.set(text=fitted(label, 20 if is_heading else 17), color=INK, **PLAIN)
        if is_heading:
            outdented = text.get_transform() + ScaledTranslation(
                -2.4 * FONT_SIZE / POINTS_PER_INCH, 0, ax.figure.dpi_scale_trans
            )
            text.set(fontweight="bold", transform=outdented)


def finish(panels: list[Axes], ax: AxesLike, show: bool | None) -> Panels:
    """Show the figure if that is wanted, and return what a plot returns."""
    if settings.autoshow and ax is None if show is None else show:
        plt.show()
    if isinstance(ax, Axes):
        return ax
    return panels[0] if len(panels) == 1 else panels
