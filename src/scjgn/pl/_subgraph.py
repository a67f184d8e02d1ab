"""Choosing the part of a network to draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._anndata import StoredNetwork

ENDS = ["source", "target"]
MAX_DRAWN_GENES = 2500
_PAIRS_PER_GENE = 2.5
# Of a matrix that is not thresholded, more pairs than this could not be drawn.
_MAX_PAIRS = 200_000


@dataclass(frozen=True)
class Subgraph:
    """Some genes of a network, and the edges to draw between them."""

    genes: np.ndarray
    """Positions in the network, in the order of their names."""
    is_focus: np.ndarray
    edges: pd.DataFrame
    """With ``source`` and ``target`` as positions in ``genes``."""
    available: pd.DataFrame
    """The edges that were asked for, before the weakest were left out."""


def _untested_pairs(network: StoredNetwork, k: int, genes: np.ndarray | None) -> pd.DataFrame:
    """Return the largest entries of the estimator's own matrix, or of some genes' rows."""
    matrix = np.triu(network.matrix(network.groups[k]), 1)
    if genes is not None:
        others = np.setdiff1d(np.arange(len(matrix)), genes)
        matrix[np.ix_(others, others)] = 0
    entries = np.flatnonzero(matrix)
    if len(entries) > _MAX_PAIRS:
        entries = entries[np.argpartition(-np.abs(matrix.flat[entries]), _MAX_PAIRS)[:_MAX_PAIRS]]
    source, target = np.divmod(entries, len(matrix))
    return pd.DataFrame({"source": source, "target": target, network.effect: matrix.flat[entries]})


def edges_by_panel(
    network: StoredNetwork, groups: list[int], fdr: float | None, genes: np.ndarray | None = None
) -> pd.DataFrame:
    """Return these groups' edges, with each one's ``panel``, ``value``, ``size`` and ``rank``.

    Without ``fdr`` they are those entries of the estimator's own matrix that touch ``genes``.
    """
    if fdr is None:
        edges = pd.concat([_untested_pairs(network, k, genes).assign(group=k) for k in groups])
        edges = edges.assign(kind=None).reset_index(drop=True)
    else:
        edges = network.edges(fdr)
    value = edges[network.effect].astype(float)
    # A correlation between poorly measured genes can be large by chance.
    measured = np.sqrt(network.reliability[edges["group"], edges[ENDS].to_numpy().T].prod(0))
    rank = value.abs() * (measured if network.effect == "corr" else 1)
    panel = pd.Index(groups).get_indexer(edges["group"])
    return edges.assign(panel=panel, value=value, size=value.abs(), rank=rank)[panel >= 0]


def _touching(edges: pd.DataFrame, genes: np.ndarray) -> pd.DataFrame:
    return edges[ENDS].isin(genes)


def _strongest_pairs(edges: pd.DataFrame, kept: np.ndarray, max_genes: int) -> np.ndarray:
    """Take pairs from the strongest down, skipping those whose genes no longer fit."""
    order = "rank" if "rank" in edges else "size"
    ranked = edges.sort_values(order, ascending=False, kind="stable").drop_duplicates(ENDS)
    genes, pairs = set(kept.tolist()), []
    for pair in ranked[ENDS].to_numpy().tolist():
        if len(genes) + sum(gene not in genes for gene in pair) <= max_genes:
            genes.update(pair)
            pairs.append(pair)
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def choose_subgraph(
    network: StoredNetwork,
    edges: pd.DataFrame,
    *,
    around: Any,
    genes: Any,
    among_neighbors: bool,
    max_genes: int | None,
    always: np.ndarray | None = None,
) -> Subgraph:
    """Apply a plot's arguments to a table of ``source``, ``target`` and ``size``.

    Edges are taken by ``rank`` if they have one. Unless genes are named, ``always`` are drawn.
    """
    if max_genes is not None and max_genes < 2:
        raise ValueError(f"max_genes must be at least 2, or None, not {max_genes!r}.")
    nothing = np.array([], dtype=np.int64)
    focus = kept = nothing if around is None else network.find_genes(around)
    if genes is not None:
        listed = np.union1d(network.find_genes(genes), focus)
        edges = edges[_touching(edges, listed).all(axis=1)]
        if around is None:
            kept, max_genes = listed, None
    elif around is None and always is not None:
        kept = always
    available = edges if around is None else edges[_touching(edges, focus).any(axis=1)]

    drawn = available
    if max_genes is not None:
        room = max_genes + len(kept) * (len(kept) >= max_genes)
        pairs = _strongest_pairs(available, kept, room)[: int(_PAIRS_PER_GENE * room)]
        chosen = pd.MultiIndex.from_frame(available[ENDS]).isin(pd.MultiIndex.from_arrays(pairs.T))
        drawn = available[chosen]
    shown = np.union1d(kept, drawn[ENDS].to_numpy())
    if len(shown) > MAX_DRAWN_GENES:
        raise ValueError(
            f"A picture holds up to {MAX_DRAWN_GENES:,} genes, and this one would have "
            f"{len(shown):,}. Set max_genes=, or draw scjgn.get.graph in Cytoscape."
        )
    if around is not None and among_neighbors:
        between = edges[_touching(edges, np.setdiff1d(shown, focus)).all(axis=1)]
        drawn, available = pd.concat([drawn, between]), pd.concat([available, between])

    shown = shown[np.argsort(network.names[shown], kind="stable")]
    ends = np.sort([pd.Index(shown).get_indexer(drawn[end]) for end in ENDS], axis=0)
    drawn = drawn.assign(source=ends[0], target=ends[1])
    return Subgraph(shown, np.isin(shown, focus), drawn.sort_values(["size", *ENDS]), available)
