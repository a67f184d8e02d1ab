"""Modules against conditions."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from .._anndata.columns import column
from .._anndata.lazy import in_memory
from .._anndata.records import find_records
from .._anndata.results.stored_modules import StoredModules, read_modules
from ._docs import with_plot_docs
from ._figure import (
    DIVERGING,
    FONT_SIZE,
    INK,
    POINTS_PER_INCH,
    AxesLike,
    Panels,
    add_colorbar,
    counted,
    finish,
    fitted,
    frame,
    make_panels,
    say,
    set_names,
    set_title,
)
from ._labels import text_sizes

_MAX_COLUMNS = 40
_MAX_NUMBERS = 300
_N_NAMED = 3


def _cohesion(modules: StoredModules, genes: list[np.ndarray], groups: list[int]) -> np.ndarray:
    """Return modules by groups: the mean over pairs, each counting as well as it is measured."""
    network, means = modules.network, np.full((len(genes), len(groups)), np.nan)
    for j, k in enumerate(groups):
        matrix, reliability = network.matrix(network.groups[k]), network.reliability[k]
        for m, members in enumerate(genes):
            weights = np.triu(np.outer(reliability[members], reliability[members]), 1)
            if weights.any():
                means[m, j] = np.average(matrix[np.ix_(members, members)], weights=weights)
    return means


def _levels(modules: StoredModules, names: list[str], groups: list[int]) -> np.ndarray | None:
    """Return modules by groups: the cells' mean score, if they have been scored."""
    network, obs = modules.network, modules.network.adata.obs
    records = map(in_memory, find_records(network.adata, "module_scores").values())
    record = next((x for x in records if x["derived_from"] == modules.key), None)
    groupby, split_by = (network.record["params"].get(x) for x in ("groupby", "split_by"))
    if record is None or groupby is None:
        return None
    columns = dict(zip(record["modules"], record["columns"], strict=True))
    scores = pd.DataFrame({x: column(obs, columns[x], "obs") for x in names if x in columns})
    condition = column(obs, groupby, "obs").astype(str)
    if split_by is not None:
        condition = condition.where(column(obs, split_by, "obs").astype(str) == str(network.split))
    means = (
        scores.reindex(index=condition.index, columns=names).groupby(condition.to_numpy()).mean()
    )
    return means.reindex(network.groups[groups].astype(str)).to_numpy(float).T


def _row_names(modules: StoredModules, names: list[str]) -> list[str]:
    """Name each module by its size, and the genes that show it best."""
    network, rows = modules.network, []
    loadings = modules.membership().mul(np.sqrt(network.reliability.mean(0)), axis=0)
    for name in names:
        own = loadings[name].iloc[modules.genes[name]]
        leading = ", ".join(fitted(gene, 14) for gene in own.nlargest(_N_NAMED).index)
        rows.append(f"{fitted(name, 20)}: {leading} ({len(own):,})")
    return rows


def _draw(ax: Axes, values: np.ndarray, columns: list[str], label: str) -> None:
    largest = np.abs(np.nan_to_num(values)).max() or 1
    scale = Normalize(-largest, largest)
    ax.imshow(values, DIVERGING, scale, aspect="auto", interpolation="nearest")
    frame(ax)
    ax.grid(False)
    set_names(ax.xaxis, columns, FONT_SIZE, rotation=45, ha="right", rotation_mode="anchor")
    for (row, at), value in np.ndenumerate(values if values.size <= _MAX_NUMBERS else values[:0]):
        if np.isfinite(value):
            color = "white" if abs(value) > 0.45 * largest else INK
            style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": FONT_SIZE - 1.5}
            ax.text(at, row, f"{value:.2f}", color=color, **style)
    add_colorbar(ax, ScalarMappable(scale, DIVERGING), label)


@with_plot_docs
def modules(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    n_modules: int = 25,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw how closely each module's genes go together in each condition.

    After :func:`~scjgn.tl.score_modules`, a second panel has the cells' mean scores. The picture
    describes, and does not test: for that, see :func:`~scjgn.tl.compare_gene_sets`.

    Parameters
    ----------
    adata
        An object that holds modules.
    key
        Their ``key_added``, or their network's. It may be left out if there is only one.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used.
    split, pathway
        Take the modules that were found in this split, or in this gene set's network.
    group
        The conditions to draw, in this order. By default all, or of more than 40 the largest.
    n_modules
        The number of modules to draw, from the largest down.
    ax
        One axes for each panel, or a single one, which is then divided. By default a new figure.
    show
        Call :func:`matplotlib.pyplot.show`. By default ``scanpy.settings.autoshow``, unless
        ``ax`` is given.

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.tl.modules(adata)
    >>> scjgn.tl.score_modules(adata)
    >>> scjgn.pl.modules(adata)
    """
    if n_modules < 1:
        raise ValueError(f"n_modules must be at least 1, not {n_modules!r}.")
    found = read_modules(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    network, genes = found.network, found.genes
    wanted = np.array(network.some_groups(group))
    largest = np.argsort(-np.asarray(network.record["n_cells"])[wanted], kind="stable")
    groups = wanted[np.sort(largest[:_MAX_COLUMNS])].tolist()
    if not (names := sorted(genes, key=lambda name: -len(genes[name]))[:n_modules]):
        panels, _ = make_panels(ax, 1, 1, size=(3, 2), margins=(0.1,) * 4, legend_width=0)
        say(panels[0], "No modules were found")
        return finish(panels, ax, show)

    effect = "Mean correlation" if network.effect == "corr" else "Mean partial correlation"
    pictures = [("Going together", effect, _cohesion(found, [genes[x] for x in names], groups))]
    if (levels := _levels(found, names, groups)) is not None:
        pictures.append(("Level", "Mean score", levels))
    rows, columns = _row_names(found, names), [fitted(x, 24) for x in network.groups[groups]]
    left, below = (text_sizes(x, FONT_SIZE)[:, 0].max() / POINTS_PER_INCH for x in (rows, columns))
    width = np.clip(0.42 * len(groups), 1.7, 6.5)
    panels, _ = make_panels(
        ax,
        len(pictures),
        len(pictures),
        size=(width, max(0.22 * len(names), 1.3)),
        margins=(0.1, 0.25 + 0.72 * below, 0.95, 0.62),
        legend_width=0,
        names_width=left,
    )
    shown = (len(names), len(genes), "module"), (len(groups), len(wanted), "condition")
    left_out = ", ".join(f"{n} of {counted(total, noun)}" for n, total, noun in shown if n < total)
    for panel, (title, label, values) in zip(panels, pictures, strict=True):
        _draw(panel, values, columns, label)
        set_title(panel, title, left_out)
    set_names(panels[0].yaxis, rows, FONT_SIZE)
    return finish(panels, ax, show)
