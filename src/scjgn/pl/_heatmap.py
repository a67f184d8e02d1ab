"""Correlations, partial or plain, as clustered matrices."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from scipy import sparse
from scipy.spatial.distance import squareform

from .._anndata import Names, StoredNetwork, read_network
from .._inference.edge_table import MAX_STORED_QVALUE
from .._runtime import symmetric_matrix
from ._docs import with_plot_docs
from ._figure import (
    DIVERGING,
    FONT_SIZE,
    PALE,
    POINTS_PER_INCH,
    AxesLike,
    Panels,
    add_colorbar,
    choose_panels,
    counted,
    finish,
    fitted,
    frame,
    leftmost,
    make_panels,
    say,
    say_left_out,
    set_names,
    set_title,
    size_in_points,
)
from ._labels import text_sizes
from ._subgraph import choose_subgraph, edges_by_panel

_SMALLEST_FONT = 4
_MAX_SIDE = 6.5
_MAX_CELLS = 600
# In all panels together: text is what takes the time, and the columns follow the rows.
_MAX_COLUMN_NAMES = 250


def _matrices(
    network: StoredNetwork, groups: list[int], fdr: float | None
) -> list[sparse.csr_array]:
    """Return each group's (partial) correlations, with an empty diagonal."""
    n_genes = len(network.names)
    if fdr is None:
        own = (network.matrix(network.groups[k]) for k in groups)
        return [sparse.csr_array(matrix - np.eye(n_genes)) for matrix in own]
    edges = network.edges(fdr)
    tables: list[pd.DataFrame] = [edges[edges["group"] == k] for k in groups]
    return [symmetric_matrix(x[network.effect], x["source"], x["target"], n_genes) for x in tables]


def _clustered(matrices: list[sparse.csr_array]) -> np.ndarray:
    """Order the genes by average linkage; two are alike if linked, or linked to the same genes."""
    from scipy.cluster import hierarchy

    profiles = sum(abs(matrix) for matrix in matrices).toarray().astype(np.float32)  # type: ignore[union-attr]
    if len(profiles) < 3:
        return np.arange(len(profiles))
    np.fill_diagonal(profiles, profiles.max(1) + 1e-6)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    distance = squareform((1 - profiles @ profiles.T).clip(0), checks=False)
    tree = hierarchy.linkage(distance, "average", optimal_ordering=len(profiles) <= 200)
    return hierarchy.leaves_list(tree)


def _image(matrix: sparse.csr_array, order: np.ndarray) -> np.ndarray:
    """Return the reordered matrix; a large one as the strongest entry of each block of genes."""
    entries, n_cells = matrix.tocoo(), min(len(order), _MAX_CELLS)
    place = np.argsort(order) * n_cells // len(order)
    highest, lowest = np.zeros((2, n_cells, n_cells))
    np.maximum.at(highest, (place[entries.row], place[entries.col]), entries.data)
    np.minimum.at(lowest, (place[entries.row], place[entries.col]), entries.data)
    image = np.where(highest >= -lowest, highest, lowest)
    if n_cells == len(order):
        np.fill_diagonal(image, np.nan)
    return image


def _name_genes(panels: list[Axes], names: list[str], below: bool) -> None:
    """Name rows at the left of the figure and columns below, as far as they can be read."""
    size = min(0.9 * min(size_in_points(panels[0])) / len(names), FONT_SIZE)
    if size < _SMALLEST_FONT:
        return
    for panel in leftmost(panels):
        set_names(panel.yaxis, names, size)
    for panel in panels if below else ():
        set_names(panel.xaxis, names, size, rotation=90)


@with_plot_docs
def heatmap(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float | None = 0.05,
    around: Names = None,
    genes: Names = None,
    max_genes: int | None = 50,
    vmax: float | None = None,
    cmap: Any = None,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw each condition's (partial) correlations, with the genes in one clustered order.

    Parameters
    ----------
    {stored}
    {pathway}
    {group}
    fdr
        Show the edges up to this q-value, and other pairs as 0. None shows the estimator's own
        matrix, untested, as in :func:`scjgn.get.matrix`.
    around, genes
        Show these genes and their neighbours, or just these genes.
    max_genes
        Otherwise show so many genes, those of the strongest edges. None shows all that have an
        edge. Names are left out when they would be too small to read, and above 600 genes a cell
        shows the strongest value in a block of genes.
    vmax, cmap
        The end of the symmetric colour scale, by default the largest value, and its colours.
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> scjgn.pl.heatmap(adata, max_genes=30)
    """
    if vmax is not None and not vmax > 0:
        raise ValueError(f"vmax must be positive, not {vmax!r}.")
    colors = colormaps.get_cmap(DIVERGING if cmap is None else cmap).with_extremes(bad=PALE)
    stored = read_network(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    wanted, n_fitted = stored.some_groups(group), len(stored.names)
    edges = edges_by_panel(stored, wanted, MAX_STORED_QVALUE if fdr is None else fdr)
    drawn = choose_panels(np.bincount(edges["panel"], minlength=len(wanted)), ax)
    groups, edges = [wanted[i] for i in drawn], edges[edges["panel"].isin(drawn)]
    shown = choose_subgraph(
        stored, edges, around=around, genes=genes, among_neighbors=False, max_genes=max_genes
    ).genes
    if fdr is None and around is None and genes is None and n_fitted <= (max_genes or _MAX_CELLS):
        shown = np.argsort(stored.names, kind="stable")
    stored = stored.select(shown)
    matrices = _matrices(stored, groups, fdr) if len(shown) else []
    largest = max((abs(matrix).max() for matrix in matrices), default=0)

    names = [fitted(name, 20) for name in stored.names]
    side = float(np.clip(0.095 * len(names), 2.4, _MAX_SIDE))
    named = 0 < len(names) * _SMALLEST_FONT <= 0.9 * side * POINTS_PER_INCH
    room = text_sizes(names, FONT_SIZE)[:, 0].max() / POINTS_PER_INCH if named else 0
    below = len(groups) * len(names) <= _MAX_COLUMN_NAMES
    panels, beside = make_panels(
        ax,
        len(groups),
        ncols,
        size=(side, side),
        margins=(0.06, 0.1 + below * room, 0.06, 0.62),
        legend_width=0.9,
        names_width=room,
    )
    scope = (f"{len(shown):,} of " if len(shown) < n_fitted else "") + counted(n_fitted, "gene")
    for panel, k in zip(panels, groups, strict=True):
        set_title(panel, stored.groups[k], scope if largest else "")
    if not largest:
        say_left_out(panels, len(wanted), "the first")
        for panel in panels:
            say(
                panel,
                "No edges" + ("" if fdr is None else f" at a false discovery rate of {fdr:g}"),
            )
        return finish(panels, ax, show)

    order, scale = _clustered(matrices), Normalize(-(vmax or largest), vmax or largest)
    for panel, matrix in zip(panels, matrices, strict=True):
        panel.imshow(_image(matrix, order), colors, scale, aspect="auto", interpolation="nearest")
        frame(panel)
        panel.grid(False)
    _name_genes(panels, [names[gene] for gene in order], below)
    say_left_out(panels, len(wanted), "those with the most edges")
    label = "Correlation" if stored.effect == "corr" else "Partial correlation"
    add_colorbar(beside, ScalarMappable(scale, colors), label)
    return finish(panels, ax, show)
