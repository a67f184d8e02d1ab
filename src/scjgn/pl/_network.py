"""The network of each condition."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import Names, StoredNetwork, read_network
from .._anndata.results.partners import COEXPRESSED, KINDS, Partners, read_partners
from .._runtime import listing
from ._docs import with_plot_docs
from ._drawing import Wording, draw_graph
from ._figure import BLUE, VERMILION, AxesLike, Panels, finish
from ._folding import fold_modules
from ._subgraph import ENDS, choose_subgraph, edges_by_panel

_SIGNS = {"positive": (VERMILION, "solid"), "negative": (BLUE, "solid")}
_LINKS = {"direct": "solid", "program": (0, (3, 1.2)), COEXPRESSED: (0, (0.8, 1.2))}
_COLUMNS = ["panel", *ENDS, "value", "rank", "link"]


def _edges(
    network: StoredNetwork, groups: list[int], fdr: float | None, genes: np.ndarray | None = None
) -> pd.DataFrame:
    edges = edges_by_panel(network, groups, fdr, genes)
    link = (
        edges["kind"].astype(object).fillna("direct") if network.effect == "pcor" else COEXPRESSED
    )
    return edges.assign(link=link)[_COLUMNS]


def _spokes(partners: Partners, gene: int, groups: list[int], fdr: float) -> pd.DataFrame:
    """Return a gene's partners as edges: its links first, and then the surest of the others."""
    tables = [partners.of(gene, k, fdr).assign(panel=i) for i, k in enumerate(groups)]
    table = pd.concat(tables, ignore_index=True)
    effects = table.reindex(columns=["corr", "pcor"]).astype(float)
    # A link can be there without a correlation, and is then drawn as what it is.
    value = effects["corr"].where(table.get("corr_qvalue", 0 * table["qvalue"]) <= fdr)
    value = value.fillna(effects["pcor"])
    rank = value.abs()
    if partners.whole.effect == "corr":
        rank = 1e3 * (table["kind"] != COEXPRESSED) - np.log(table["pvalue"] + 1e-300)
    source, target = np.minimum(table["gene"], gene), np.maximum(table["gene"], gene)
    link = table["kind"].astype(object)
    return table.assign(source=source, target=target, value=value, rank=rank, link=link)[_COLUMNS]


def _around(
    partners: Partners, focus: np.ndarray, groups: list[int], fdr: float, among_neighbors: bool
) -> pd.DataFrame:
    """Return the partners of some genes and, if wanted, the edges among all other genes."""
    whole, tables = partners.whole, [_spokes(partners, gene, groups, fdr) for gene in focus]
    if among_neighbors:
        network = partners.networks[-1]  # the edges, if there are two
        own = [network.one_group(label) for label in whole.groups[groups]]
        edges = _edges(network, own, min(fdr, float(network.record["max_qvalue"])))
        place = np.searchsorted(whole.positions, network.positions)
        edges = edges.assign(**{end: place[edges[end]] for end in ENDS})
        tables.append(edges[~edges[ENDS].isin(focus).any(axis=1)])
    edges = pd.concat(tables, ignore_index=True).sort_values("rank", kind="stable")
    return edges.drop_duplicates(["panel", *ENDS], keep="last")


def _wording(network: StoredNetwork, groups: list[int], fdr: float | None, plain: bool) -> Wording:
    is_corr = network.effect == "corr"
    return Wording(
        titles=network.groups[groups].tolist(),
        noun="untested pair" if fdr is None else "edge",
        kinds=_SIGNS,
        kind_heading="Correlation" if is_corr else "Partial correlation",
        size_heading="Strength",
        if_empty="No edges" + ("" if fdr is None else f" at a false discovery rate of {fdr:g}"),
        links=None if plain else _LINKS,
    )


@with_plot_docs
def network(
    adata: AnnData,
    key: str | Sequence[str] | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float | None = 0.05,
    around: Names = None,
    genes: Names = None,
    among_neighbors: bool = False,
    max_genes: int | None = 50,
    fold: bool | str | Sequence[str] = False,
    modules_key: str | None = None,
    color: str | None = None,
    labels: bool = True,
    rng: int | np.random.Generator | None = 0,
    ncols: int | None = None,
    ax: AxesLike = None,
    show: bool | None = None,
) -> Panels:
    """Draw each condition's edges, with every gene at the same place in all panels.

    Colour gives an edge's sign, and width the size of its (partial) correlation. Where there is
    more than one kind, direct links are solid, those within a programme dashed, and genes that are
    only co-expressed dotted. A gene without an edge in a panel is pale there, and one that was not
    tested is a cross. An edge that one panel lacks may only have missed the threshold:
    :func:`differences` draws those that were shown to differ.

    With ``around``, the edges are those of :func:`scjgn.get.neighbors`: by default co-expression
    and direct links together, with the error rate over that gene's pairs.

    Parameters
    ----------
    {stored}
    {pathway}
    {group}
    fdr
        The largest q-value of an edge. None draws the strongest entries of the estimator's own
        matrix, untested.
    {graph}
    fold, modules_key
        Draw every module of :func:`~scjgn.tl.modules` (True), or the named ones, as one node. Its
        edges are means over all the pairs that they stand for. ``modules_key`` is the modules'
        ``key_added``, if there are several sets.
    {panels}

    Returns
    -------
    {axes}

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> scjgn.pl.network(adata, around="LYZ")
    """
    where = {"gene_symbols": gene_symbols, "pathway": pathway, "split": split}
    if around is None or fdr is None:
        if not isinstance(key, str | None):
            raise ValueError("Two results are drawn together only with around= and an fdr.")
        stored = read_network(adata, key, **where)
        groups = stored.some_groups(group)
        focus = np.empty(0, np.int64) if around is None else stored.find_genes(around)
        needed = None if genes is None else stored.find_genes(genes)
        edges = _edges(stored, groups, fdr, focus if len(focus) and not among_neighbors else needed)
    else:
        partners, *others = splits = read_partners(adata, key, **where)
        if others:
            raise ValueError(f"Pass split=, one of {listing(x.whole.split for x in splits)}.")
        stored = partners.whole
        groups, focus = stored.some_groups(group), stored.find_genes(around)
        edges = _around(partners, focus, groups, fdr, among_neighbors)
    edges = edges.astype({"link": pd.CategoricalDtype(KINDS, ordered=True)})
    n_members = np.ones(len(stored.names), np.int64)
    if fold is not False:
        spared = focus if genes is None else np.union1d(focus, stored.find_genes(genes))
        stored, edges, n_members = fold_modules(stored, edges, fold, modules_key, spared)
    sign = np.where(edges["value"] > 0, "positive", "negative")
    graph = choose_subgraph(
        stored,
        edges.assign(kind=sign, size=edges["value"].abs()),
        around=around,
        genes=genes,
        among_neighbors=among_neighbors,
        max_genes=max_genes,
        always=np.flatnonzero(n_members > 1),
    )
    # A gene's partners are never drawn as if they were links; co-expression as a whole is solid.
    plain = {COEXPRESSED if stored.effect == "corr" and around is None else "direct"}
    panels = draw_graph(
        stored,
        graph,
        _wording(stored, groups, fdr, set(graph.edges["link"]) <= plain),
        color=color,
        labels=labels,
        ncols=ncols,
        rng=rng,
        ax=ax,
        tested=stored.active[groups] | (n_members > 1),
        n_members=n_members,
    )
    return finish(panels, ax, show)
