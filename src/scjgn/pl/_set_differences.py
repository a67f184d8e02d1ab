"""The leading gene sets, with each donor's value."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import Names
from .._anndata.labels import as_list
from .._anndata.results.set_differences import StoredSets, read_sets
from .._runtime import check_share
from ..get._comparisons import limit_of_detection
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
    dot,
    finish,
    fitted,
    line,
    make_panels,
    say,
    set_names,
    set_title,
    style_axes,
)


def _draw(ax: Axes, stored: StoredSets, test: pd.Series, color: str) -> None:
    params, samples = stored.record["params"], stored.record["samples"]
    own = (samples["comparison"] == test["comparison"]) & (samples["gene_set"] == test["gene_set"])
    samples, along = samples[own].sort_values("position"), params.get("along")
    ends = np.array([test["group1"], test["group2"]] if along else [0, 1], dtype=float)
    x, y = ends[0] + samples["position"] * (ends[1] - ends[0]), samples["covariation"]
    if params.get("replicate") is None:
        ax.errorbar(x, y, 1.96 * samples["error"], fmt="o", ms=4, color=INK, ecolor=GREY, lw=1)
    else:
        for rows in samples.groupby("replicate").groups.values():
            ax.plot(x[rows], y[rows], color=PALE, linewidth=0.8, zorder=1)
        area = 4 + 36 * samples["n_cells"] / samples["n_cells"].max()
        ax.scatter(x, y, area, color=INK, alpha=0.6, linewidths=0, zorder=3)
    ax.plot(ends, [test["covariation1"], test["covariation2"]], color=color, linewidth=2, zorder=2)
    ax.axhline(0, color=PALE, linewidth=0.6, linestyle="dotted", zorder=0)
    style_axes(ax, along or "", "Covariation")
    if not along:
        set_names(ax.xaxis, [fitted(test[x], 14, 2) for x in ("group1", "group2")], FONT_SIZE)
        ax.set_xlim(-0.4, 1.4)
    where = f"{fitted(test['split'], 20)}, " if "split" in test else ""
    name = stored.names[test["gene_set"]].removeprefix("HALLMARK_").replace("_", " ")
    set_title(ax, name, f"{where}q = {test['qvalue']:.2g}")


@with_plot_docs
def set_differences(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_sets: Names = None,
    groups: Any = None,
    split: Any = None,
    n_sets: int = 6,
    fdr: float = 0.05,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw the leading results of :func:`~scjgn.tl.compare_gene_sets`, with each donor's value.

    A panel shows one set in one comparison. A dot is a donor, with its area by its cells, and a
    pale line joins a donor's samples. Without replicates, a dot is a condition, or a stretch of a
    trend, with its 95% interval. The caption counts the results that are left out.

    Parameters
    ----------
    adata
        An object that holds the result.
    key
        Its ``key_added``. It may be left out if there is only one.
    gene_sets
        The names of the sets to draw. By default those with the smallest p-values.
    groups
        One condition, for its comparisons with all others, or several, for those among them.
    split
        For a run with ``split_by``: one of its labels. By default all.
    n_sets
        The most panels to draw, unless ``gene_sets`` names more.
    fdr
        The largest q-value of a change that is drawn in colour.
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.compare_gene_sets(adata, "cell_type")
    >>> scjgn.pl.set_differences(adata)
    """
    check_share("fdr", fdr)
    if n_sets < 1:
        raise ValueError(f"n_sets must be at least 1, not {n_sets!r}.")
    stored = read_sets(adata, key)
    comparisons = stored.comparisons(groups, split)
    labels = comparisons.filter(["split", "group1", "group2"])
    tests = stored.record["tests"].join(labels, on="comparison", how="inner").sort_values("pvalue")
    shown = tests.head(n_sets)
    if gene_sets is not None:
        named = tests[tests["gene_set"].isin([stored.find_set(x) for x in as_list(gene_sets)])]
        each_once_first = np.argsort(named.duplicated("gene_set").to_numpy(), kind="stable")
        shown = named.iloc[each_once_first].head(max(n_sets, named["gene_set"].nunique()))
    margins = 0.65, 0.7, 0.15, 0.65
    panels, beside = make_panels(
        ax, max(len(shown), 1), ncols, size=(1.9, 1.6), margins=margins, legend_width=1.5
    )
    if shown.empty:
        say(panels[0], "No gene set was tested")
        return finish(panels, ax, show)
    for panel, (_, test) in zip(panels, shown.astype(object).iterrows(), strict=True):
        rises = test["covariation2"] > test["covariation1"]
        _draw(panel, stored, test, GREY if test["qvalue"] > fdr else VERMILION if rises else BLUE)

    replicate = stored.record["params"].get("replicate")
    fits = {"higher": VERMILION, "lower": BLUE, f"q > {fdr:g}": GREY}
    points = [(dot(INK, 4), f"one {replicate}" if replicate else "mean, 95% CI")]
    add_legend(beside, [("Fit", [(line(c), text) for text, c in fits.items()]), ("", points)])
    n_found, n_shown = ((table["qvalue"] <= fdr).sum() for table in (tests, shown))
    caption = f"q ≤ {fdr:g} in {n_found:,} of {len(tests):,} tests; shown: {n_shown} of those."
    if not n_found:
        limit = limit_of_detection("covariation", comparisons["detectable"])
        caption = f"None of {len(tests):,} tests has q ≤ {fdr:g}. {limit}"
    caption += "" if replicate else " This holds for these cells only."
    corner = min(panels, key=lambda panel: tuple(panel.get_window_extent().p0.round()))
    style: dict[str, Any] = {"fontsize": FONT_SIZE - 1, "color": GREY, "va": "top", **PLAIN}
    text = fitted(caption, 70 * min(len(panels), 2), 2)
    corner.annotate(text, (0, 0), (-40, -31), "axes fraction", "offset points", **style)
    return finish(panels, ax, show)
