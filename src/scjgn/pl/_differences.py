"""The links that differ between conditions."""

from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import Names, StoredNetwork, read_network
from .._anndata.results.differences import (
    read_comparisons,
    read_differences,
    read_entry,
    side_labels,
)
from .._runtime import listing
from ..get._comparisons import limit_of_detection
from ..get._differences import MEASURES
from ._docs import with_plot_docs
from ._drawing import Wording, draw_graph
from ._figure import (
    BLUE,
    INK,
    VERMILION,
    AxesLike,
    Panels,
    finish,
    fitted,
)
from ._subgraph import ENDS, choose_subgraph

_CHANGES = {
    "gained": (VERMILION, "solid"),
    "stronger": (VERMILION, (0, (1.5, 1))),
    "lost": (BLUE, "solid"),
    "weaker": (BLUE, (0, (1.5, 1))),
    "sign changed": (INK, "solid"),
}


def _kinds_of_change(table: pd.DataFrame, edges: pd.DataFrame) -> np.ndarray:
    """Name each change from the first condition to the second."""
    known = pd.MultiIndex.from_frame(edges[["group", *ENDS]])
    before, after = (
        pd.MultiIndex.from_frame(table[[side, *ENDS]]).isin(known) for side in ("group1", "group2")
    )
    grew = table["after"].abs() > table["before"].abs()
    turned = table["before"] * table["after"] < 0
    cases = {
        "sign changed": turned & (before == after),
        "gained": after & ~before & (grew | turned),
        "lost": before & ~after & (~grew | turned),
        "stronger": grew,
    }
    return np.select(list(cases.values()), list(cases), "weaker")


def chosen_comparisons(network: StoredNetwork, groups: Any) -> list[tuple[int, int]]:
    """Return the pairs of conditions that were asked for, as far as they were compared."""
    table = read_comparisons(network)
    compared = [
        (first, second) for first, second in table[["group1", "group2"]].to_numpy().tolist()
    ]
    if groups is None:
        return compared
    if "along" in read_entry(network):
        raise ValueError("groups= chooses among conditions, and this is a trend.")
    chosen, everyone = network.some_groups(groups), network.some_groups(None)
    wanted = combinations(chosen, 2) if len(chosen) > 1 else product(chosen, everyone)
    if not (pairs := [pair for pair in wanted if pair in compared or pair[::-1] in compared]):
        raise KeyError(
            f"No comparison of {listing(network.groups[chosen])} was made. "
            "Run scjgn.tl.compare_networks on those conditions first."
        )
    return pairs


def by_panel(network: StoredNetwork, table: pd.DataFrame, comparisons: list) -> pd.DataFrame:
    """Give each row its comparison's position, and turn it to run in that direction."""
    table = table.rename(columns={f"{network.effect}1": "before", f"{network.effect}2": "after"})
    turned = table.rename(columns={"group1": "group2", "group2": "group1"})
    turned = turned.rename(columns={"before": "after", "after": "before"})
    both = pd.concat([table, turned], ignore_index=True)
    sides = pd.MultiIndex.from_frame(both[["group1", "group2"]])
    panel = pd.MultiIndex.from_tuples(comparisons).get_indexer(sides)
    return both.assign(panel=panel)[panel >= 0]


def titles(network: StoredNetwork, comparisons: list[tuple[int, int]]) -> list[str]:
    """Name each comparison."""
    labels, along = side_labels(network), read_entry(network).get("along")
    if along is not None:
        return [f"{fitted(along, 26)}: {labels[0]:.3g} → {labels[1]:.3g}"]
    return [f"{fitted(labels[a], 26)} → {fitted(labels[b], 26)}" for a, b in comparisons]


def if_empty(network: StoredNetwork, fdr: float) -> str:
    """Say that nothing was found, and what could have been."""
    limit = limit_of_detection(MEASURES[network.effect], read_comparisons(network)["detectable"])
    return f"No differences at a false discovery rate of {fdr:g}. {limit}".strip()


@with_plot_docs
def differences(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    groups: Any = None,
    fdr: float = 0.05,
    around: Names = None,
    genes: Names = None,
    among_neighbors: bool = False,
    max_genes: int | None = 50,
    color: str | None = None,
    labels: bool = True,
    rng: int | np.random.Generator | None = 0,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw the links that :func:`~scjgn.tl.compare_networks` found to differ.

    Each panel runs from one condition to another. A link is *gained* if it is an edge of the
    second alone, and *lost* if of the first alone. Otherwise its *sign changed*, or it became
    *stronger* or *weaker*. Width gives the size of the change. Along a trend, links are
    only told to grow, shrink or change sign.

    Parameters
    ----------
    {stored}
    {pathway}
    groups
        One condition, to go from it to each other one, or several, for their pairs in this order.
        By default all pairs that were compared, or of very many those that differ most.
    fdr
        The largest q-value of a difference, and of an edge.
    {graph}
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.simulate(1000)
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scjgn.tl.compare_networks(adata)
    >>> scjgn.pl.differences(adata, groups=["a", "b"])
    """
    stored = read_network(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    comparisons = chosen_comparisons(stored, groups)
    table = by_panel(stored, read_differences(stored, fdr), comparisons)
    edges = stored.edges(min(fdr, float(stored.record["max_qvalue"])))
    edges = edges.iloc[:0] if "along" in read_entry(stored) else edges
    table = table.assign(
        kind=_kinds_of_change(table, edges), size=(table["after"] - table["before"]).abs()
    )
    graph = choose_subgraph(
        stored,
        table,
        around=around,
        genes=genes,
        among_neighbors=among_neighbors,
        max_genes=max_genes,
    )
    wording = Wording(
        titles=titles(stored, comparisons),
        noun="difference",
        kinds=_CHANGES,
        kind_heading="Link",
        size_heading="Size of change",
        if_empty=if_empty(stored, fdr),
    )
    panels = draw_graph(
        stored, graph, wording, color=color, labels=labels, ncols=ncols, rng=rng, ax=ax
    )
    return finish(panels, ax, show)
