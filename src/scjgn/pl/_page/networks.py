"""A network as the page needs it: its surest pairs' tests, and one layout for all conditions."""

from typing import Any

import numpy as np
import pandas as pd

from ... import get
from ..._anndata import StoredNetwork
from ..._anndata.results.stored_modules import StoredModules
from .._layout import graph_layout
from .tables import columns_of

# The layout's time grows with the square of the genes, and a browser's with the lines it draws.
MAX_GENES, MAX_DRAWN = 2500, 10_000
# Every network stores its tests up to here.
_WIDEST_FDR = 0.25
# A gene is placed by its surest few edges; all edges of a programme would pull it into one knot.
_PLACING_EDGES = 4
_SIZE, _ROOM = np.array([800.0, 600.0]), np.array([44.0, 26.0])


def _surest(tests: pd.DataFrame, ends: np.ndarray, fdr: float, max_tests: int) -> tuple:
    """Return which tests to keep, and their pairs with the best q-values, the surest first."""
    effect = tests["pcor" if "pcor" in tests else "corr"].abs()
    order = np.lexsort((-effect, tests["pvalue"], tests["qvalue"]))
    pair, _ = pd.factorize(ends[order] @ [ends.max(initial=0) + 1, 1])
    first = order[np.unique(pair, return_index=True)[1]]
    pairs, qvalues = ends[first], tests["qvalue"].to_numpy()[first]
    n_genes = (~pd.Series(pairs.ravel()).duplicated().to_numpy()).cumsum()[1::2]
    fits = (np.bincount(pair).cumsum() <= max_tests) & (n_genes <= MAX_GENES) & (qvalues <= fdr)
    return np.sort(order[fits[pair]]), pairs[fits], qvalues[fits]


def _laid_out(pairs: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> dict:
    """Return the places, in a box, of the genes of some pairs that come the surest first."""
    if not len(pairs):
        return {}
    rank = pd.Series(pairs.ravel()).groupby(pairs.ravel()).cumcount().to_numpy().reshape(-1, 2)
    genes, local = np.unique(pairs[rank.min(1) < _PLACING_EDGES], return_inverse=True)
    points = graph_layout(local.reshape(-1, 2), len(genes), size, _ROOM, rng)
    return dict(zip(genes, points, strict=True))


def _layout(pairs: np.ndarray, is_reported: np.ndarray, n_genes: int) -> list:
    """Return each gene's place, or None.

    The reported edges fill the picture. The genes that appear at larger q-values go beside a
    partner there, or else into a band below.
    """
    rng = np.random.default_rng(0)
    places, weak = _laid_out(pairs[is_reported], _SIZE, rng), pairs[~is_reported]
    n_placed = np.isin(weak, list(places)).sum(1)
    for pair in weak[n_placed == 1]:
        if not (pair[0] in places and pair[1] in places):
            partner, gene = pair if pair[0] in places else pair[::-1]
            angle = rng.uniform(0, 2 * np.pi)
            places[gene] = places[partner] + _ROOM * [np.cos(angle), np.sin(angle)]
    rest = weak[~np.isin(weak, list(places)).all(1)]
    band = _SIZE * [1, len(np.unique(rest)) / max(len(np.unique(pairs)), 1)] + [0, _ROOM[1]]
    below = {x: place - [0, band[1] + _ROOM[0]] for x, place in _laid_out(rest, band, rng).items()}
    places = below | places
    return [places[x].round(1).tolist() if x in places else None for x in range(n_genes)]


def _modules(network: StoredNetwork, found: list[StoredModules]) -> list[dict[str, Any]]:
    """Return a split's modules: its own, or else those of another result on the same split."""
    suited = [x for x in found if x.network.split == network.split and x.network.pathway is None]
    if not suited:
        return []
    modules = min(suited, key=lambda x: x.network.key != network.key)
    ours = pd.Index(network.positions).get_indexer(modules.network.positions)
    return [
        {"name": name, "genes": ours[genes][ours[genes] >= 0].tolist()}
        for name, genes in modules.genes.items()
    ]


def network_data(
    splits: list[StoredNetwork], modules: list[StoredModules], fdr: float, max_tests: int
) -> dict[str, Any]:
    """Return one result's genes, conditions and tests."""
    first, names = splits[0], pd.Index(splits[0].names)
    stored = min(float(network.record["max_qvalue"]) for network in splits)
    widest = min(max(fdr, _WIDEST_FDR), stored)
    tests = get.edges(first.adata, first.key, gene_symbols=first.gene_symbols, fdr=stored)
    ends = np.column_stack([names.get_indexer(tests[end]) for end in ("source", "target")])
    kept, pairs, qvalues = _surest(tests, ends, widest, max_tests)
    n_pairs = len(np.unique(ends[tests["qvalue"] <= widest] @ [len(names), 1]))
    # Labels go as text, so that the scripts can match them whatever their type.
    labels = {name: tests[name].astype("category") for name in ("split", "group") if name in tests}
    return {
        "key": first.key,
        "effect": first.effect,
        "genes": [str(name) for name in names],
        "places": _layout(pairs, qvalues <= fdr, len(names)),
        "widest": widest,
        "stored": stored,
        "nPairs": n_pairs,
        "nKept": len(pairs),
        "tests": columns_of(tests.assign(**labels).iloc[kept], fdr),
        "splits": [
            {
                "name": None if network.split is None else str(network.split),
                "modules": _modules(network, modules),
                "groups": [
                    {"name": str(label), "nCells": int(n), "untested": np.flatnonzero(~on).tolist()}
                    for label, n, on in zip(
                        network.groups, network.record["n_cells"], network.active, strict=True
                    )
                ],
            }
            for network in splits
        ],
    }
