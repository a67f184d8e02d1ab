"""The gene sets among a gene's neighbours."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._anndata import Names
from .._anndata.gene_sets.files import GeneSets
from .._runtime import listing
from ..tl import enrich_neighbors
from ._docs import with_plot_docs
from ._figure import (
    FONT_SIZE,
    GREY,
    INK,
    PALE,
    POINTS_PER_INCH,
    VERMILION,
    AxesLike,
    Panels,
    add_legend,
    choose_panels,
    counted,
    dot,
    finish,
    fitted,
    leftmost,
    make_panels,
    say,
    say_left_out,
    set_names,
    set_title,
)
from ._labels import text_sizes

_COLUMNS = ("gene", "group", "gene_set", "overlap", "n_neighbors", "set_size", "n_background")
_QVALUE_COLORS = {0.001: "#6b2f00", 0.01: VERMILION, 0.05: "#f5bd91", 1: "white"}
_LARGEST_DOT = 15
_MAX_COLUMNS = 24


def _draw_gene(ax: Axes, table: pd.DataFrame, sets: pd.Index, area_per_share: float) -> None:
    """Draw the background's share in the first column, then a column per condition."""
    column, groups = pd.factorize(table["group"])
    row = sets.get_indexer(table["gene_set"])
    drawn = (row >= 0) & (table["overlap"] > 0).to_numpy()
    level = np.searchsorted(list(_QVALUE_COLORS), table["qvalue"][drawn])
    ax.scatter(
        column[drawn] + 1,
        row[drawn],
        s=area_per_share * (table["overlap"] / table["n_neighbors"])[drawn],
        c=np.array(list(_QVALUE_COLORS.values()))[level].tolist(),
        edgecolors=INK,
        linewidths=0.5,
    )
    once = (row >= 0) & ~table["gene_set"].duplicated().to_numpy()
    share = (table["set_size"] / table["n_background"])[once]
    ax.scatter(0 * row[once], row[once], s=area_per_share * share, c=GREY, linewidths=0)
    set_names(
        ax.xaxis, _column_names(table), FONT_SIZE, rotation=45, ha="right", rotation_mode="anchor"
    )
    ax.set(xlim=(-0.6, len(groups) + 0.6), ylim=(len(sets) - 0.4, -0.6), axisbelow=True)
    ax.grid(color="#eeeeee", linewidth=0.6)
    ax.spines[:].set(visible=True, color=PALE, linewidth=0.6)


def _column_names(table: pd.DataFrame) -> list[str]:
    sizes = table.drop_duplicates("group")[["group", "n_neighbors"]].itertuples(index=False)
    background = f"Background ({table['n_background'].iloc[0]:,})"
    return [background, *(f"{fitted(group, 24)} ({size:,})" for group, size in sizes)]


def _add_key(ax: Axes, largest: float, area_per_share: float) -> None:
    limits = [f"≤ {limit:g}" if limit < 1 else "> 0.05" for limit in _QVALUE_COLORS]
    colors = [(dot(c, 7), text) for c, text in zip(_QVALUE_COLORS.values(), limits, strict=True)]
    ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5]).tick_values(0, largest)
    shares = [x for x in ticks if 0 < x <= largest]
    sizes = [(dot("white", np.sqrt(area_per_share * x)), f"{100 * x:g}%") for x in shares]
    add_legend(ax, [("q-value", colors), ("Genes in the set", sizes)], spacing=0.9)


@with_plot_docs
def enrichment(
    data: pd.DataFrame | AnnData,
    gene: Names = None,
    gene_sets: GeneSets | None = None,
    *,
    key: str | None = None,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float = 0.05,
    n_sets: int = 12,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw which gene sets a gene's neighbours belong to, with a panel per gene.

    A dot's area is the share of the neighbours that are in the set, and its colour the q-value.
    The first column gives the same share among all genes of the network. Each column's number of
    genes follows its name.

    Parameters
    ----------
    data
        The table of :func:`~scjgn.tl.enrich_neighbors`, or an object to run that function on.
    gene, gene_sets, key, gene_symbols, split, pathway, group, fdr
        For an object: the arguments of :func:`~scjgn.tl.enrich_neighbors`.
    n_sets
        The number of sets to show: those with the smallest p-values, if they hold a neighbour.
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> sets = dict(MHC=[name for name in adata.var_names if name.startswith("HLA-")])
    >>> scjgn.pl.enrichment(scjgn.tl.enrich_neighbors(adata, "CD74", sets))
    """
    if n_sets < 1:
        raise ValueError(f"n_sets must be at least 1, not {n_sets!r}.")
    if isinstance(data, pd.DataFrame):
        if any(x is not None for x in (gene, gene_sets, key, gene_symbols, split, pathway, group)):
            raise ValueError("A table is drawn as it is. Choose its rows before passing it.")
        if missing := [name for name in (*_COLUMNS, "pvalue", "qvalue") if name not in data]:
            raise KeyError(f"The table lacks {listing(missing)}. Pass that of tl.enrich_neighbors.")
    elif gene is None or gene_sets is None:
        raise TypeError("Pass the table that tl.enrich_neighbors returns, or gene and gene_sets.")
    else:
        where = {"key": key, "gene_symbols": gene_symbols, "pathway": pathway, "group": group}
        data = enrich_neighbors(data, gene, gene_sets, fdr=fdr, split=split, **where)
    if "split" in data and data["split"].nunique() > 1:
        labels = [f"{a}: {b}" for a, b in zip(data["split"], data["group"], strict=True)]
        data = data.assign(group=pd.Categorical(labels, list(dict.fromkeys(labels))))
    # Of too many conditions, those with the surest sets are drawn.
    surest = data.groupby("group", observed=True)["pvalue"].min()
    data = data[data["group"].isin(surest.nsmallest(_MAX_COLUMNS).index)]

    hits = data[data["overlap"] > 0].sort_values(["pvalue", "gene_set"])
    sets = pd.Index(hits["gene_set"].unique()[:n_sets])
    tables = [
        rows.sort_values("group", kind="stable") for _, rows in data.groupby("gene", sort=False)
    ]
    if not len(sets):
        panels, _ = make_panels(ax, 1, 1, size=(3, 2), margins=(0.1,) * 4, legend_width=0)
        n_neighbors = data.drop_duplicates(["gene", "group"])["n_neighbors"].sum()
        say(panels[0], "No neighbour is in a gene set" if n_neighbors else "No neighbours to test")
        return finish(panels, ax, show)

    n_genes = len(tables)
    tables = [tables[i] for i in choose_panels([1 - table["pvalue"].min() for table in tables], ax)]
    names = [fitted(name, 46, lines=2) for name in sets]
    lines = [line for name in names for line in name.split("\n")]
    columns = max(map(_column_names, tables), key=len)
    left, below = (text_sizes(x, FONT_SIZE)[:, 0].max() / POINTS_PER_INCH for x in (lines, columns))
    panels, beside = make_panels(
        ax,
        len(tables),
        ncols or min(len(tables), 4),
        size=(max(0.36 * len(columns), 1.3), max(0.29 * len(sets), 2)),
        margins=(0.1, 0.25 + 0.72 * below, 0.1, 0.62),
        legend_width=1.3,
        names_width=max(left, 0.72 * below),
    )
    shown = hits[hits["gene_set"].isin(sets)]
    shares = shown["overlap"] / shown["n_neighbors"], shown["set_size"] / shown["n_background"]
    largest = float(np.max(shares))
    for panel, table in zip(panels, tables, strict=True):
        is_first = panel in leftmost(panels)
        set_names(panel.yaxis, names if is_first else [""] * len(names), FONT_SIZE)
        _draw_gene(panel, table, sets, _LARGEST_DOT**2 / largest)
        detail = f"{counted(table['gene_set'].nunique(), 'set')} tested"
        if len(surest) > _MAX_COLUMNS:
            detail += f"; the {_MAX_COLUMNS} of {len(surest):,} conditions with the surest sets"
        set_title(panel, table["gene"].iloc[0], detail)
    say_left_out(panels, n_genes, "the genes with the surest sets")
    _add_key(beside, largest, _LARGEST_DOT**2 / largest)
    return finish(panels, ax, show)
