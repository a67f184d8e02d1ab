"""How well the count model explains each gene's zeros."""

from typing import Any, Literal

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from .._anndata import GeneIndex, Names, read_splits
from .._anndata.labels import as_list, choose_groups
from .._anndata.names import gene_names
from .._anndata.results.zero_fits import read_zero_fits
from .._runtime import check_choice
from ._docs import with_plot_docs
from ._figure import (
    FONT_SIZE,
    GREY,
    VERMILION,
    AxesLike,
    Panels,
    add_colorbar,
    choose_panels,
    counted,
    finish,
    fitted,
    make_panels,
    say,
    say_left_out,
    set_title,
    size_in_points,
    style_axes,
)
from ._labels import draw_label, place_labels, text_sizes

_N_NAMED = 5
_MISFIT = 0.05
_AXIS_LABELS = {"fitted": "Fitted share of zeros", "mean": "Mean count"}


def _name_points(ax: Axes, marked: np.ndarray, names: np.ndarray, cloud: np.ndarray) -> None:
    box, texts = size_in_points(ax), [fitted(name, 20) for name in names]
    points, clutter = ((ax.transData - ax.transAxes).transform(x) * box for x in (marked, cloud))
    radii, sizes = np.full(len(names), 3.0), text_sizes(texts, FONT_SIZE - 1)
    # Tripled, as points are drawn solid, and a label over them is hard to read.
    clutter = np.tile(clutter, (3, 1))
    centres = place_labels(points, radii, np.arange(len(names)), sizes, clutter, box)
    ax.scatter(marked[:, 0], marked[:, 1], s=26, facecolors="none", edgecolors=VERMILION, lw=0.8)
    for text, point, centre, size in zip(texts, points, centres, sizes, strict=True):
        draw_label(ax, text, point, 3, centre, size, box, fontsize=FONT_SIZE - 1)


def _draw_reference(ax: Axes, against: str, x: np.ndarray) -> None:
    style: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": "dashed", "zorder": 0}
    if against == "fitted":
        ax.plot([0, 1], [0, 1], **style)
        ax.set_xlim(-0.04, 1.04)
    else:
        means = np.geomspace(x.min() / 1.5, x.max() * 1.5, 200)
        ax.plot(means, np.exp(-means), **style)
        ax.set(xscale="log", xlim=means[[0, -1]])
        ax.minorticks_off()
    ax.set_ylim(-0.04, 1.04)


@with_plot_docs
def dropout(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    pathway: str | None = None,
    group: Any = None,
    against: Literal["fitted", "mean"] = "fitted",
    annotate: Names = None,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw each gene's observed share of zeros against the share that the count model gives.

    Genes on the diagonal are well described. Colour gives the fitted dropout rate: the share of
    cells in which a gene reads zero whatever its expression.

    Parameters
    ----------
    adata
        An object after :func:`~scjgn.pp.impute_zip` or :func:`~scjgn.pp.gaussianize`.
    key
        That step's ``key_added``. It may be left out if there is only one.
    gene_symbols
        The ``var`` column of gene names. By default the one that the step used.
    pathway
        Draw only the genes of this set of :func:`~scjgn.tl.pathway_networks`.
    {group}
    against
        ``"mean"`` puts the mean count on the x-axis. The dashed line is then the Poisson
        distribution's share of zeros; dropout, overdispersion and uneven depth all lie above it.
    annotate
        The genes to name. By default the five worst fitted, if they are off by more than 0.05.
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.simulate()
    >>> scjgn.pp.gaussianize(adata, "condition")
    >>> scjgn.pl.dropout(adata)
    """
    check_choice("against", against, _AXIS_LABELS)
    fits = read_zero_fits(adata, key)
    asked = choose_groups(fits.groups, group)
    names = gene_names(adata, gene_symbols or fits.gene_symbols)
    wanted = [] if annotate is None else as_list(annotate)
    named = GeneIndex(names).find_many(wanted) if wanted else np.empty(0)
    across = fits.fitted_zeros if against == "fitted" else fits.mean_count
    drawn = np.isfinite(across + fits.observed_zeros) & (fits.mean_count > 0)
    if pathway is not None:
        members = read_splits(adata, pathway=pathway)[0].positions
        drawn &= np.isin(np.arange(len(names)), members)[:, None]
    groups = [asked[i] for i in choose_panels(drawn[:, asked].sum(0), ax)]

    panels, beside = make_panels(
        ax, len(groups), ncols, size=(2.4, 2.4), margins=(0.6, 0.55, 0.1, 0.62), legend_width=0.8
    )
    colors = ScalarMappable(Normalize(0, 1), colormaps["viridis"])
    for panel, k in zip(panels, groups, strict=True):
        genes = np.flatnonzero(drawn[:, k])
        set_title(panel, fits.groups[k], counted(len(genes), "gene"))
        if not len(genes):
            say(panel, "No gene was fitted")
            continue
        x, y, rate = across[:, k], fits.observed_zeros[:, k], fits.dropout_rate[:, k]
        genes = genes[np.argsort(rate[genes], kind="stable")]
        area = np.clip(2500 / len(genes), 3, 16)
        shades = colors.to_rgba(rate[genes])
        panel.scatter(x[genes], y[genes], area, shades, linewidths=0, rasterized=len(genes) > 2000)
        _draw_reference(panel, against, across[drawn])
        style_axes(panel, _AXIS_LABELS[against], "Observed share of zeros")
        misfit = np.abs(y - fits.fitted_zeros[:, k])
        worst = genes[np.argsort(-misfit[genes])[:_N_NAMED]]
        marked = (
            worst[misfit[worst] > _MISFIT] if annotate is None else genes[np.isin(genes, named)]
        )
        places = np.column_stack([x, y])
        _name_points(panel, places[marked], names[marked], places[genes])
    say_left_out(panels, len(asked), "those with the most genes")
    add_colorbar(beside, colors, "Dropout rate")
    return finish(panels, ax, show)
