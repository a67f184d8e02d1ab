"""Drawing a module as one node."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._anndata import StoredNetwork
from .._anndata.labels import as_list
from .._anndata.results.stored_modules import StoredModules, module_keys, read_modules
from .._runtime import listing
from ._subgraph import ENDS


def _modules(network: StoredNetwork, key: str | None) -> StoredModules:
    """Return the named modules; by default this network's own, or else the object's only ones."""
    own = module_keys(network.adata, network.key, pathway=network.pathway, split=network.split)
    keys = [key] if key is not None else own or module_keys(network.adata, None)
    if len(keys) > 1:
        raise ValueError(
            f"The object holds several sets of modules. Pass modules_key=, one of {listing(keys)}."
        )
    return read_modules(network.adata, keys[0] if keys else None)


def fold_modules(
    network: StoredNetwork, edges: pd.DataFrame, fold: Any, key: str | None, spared: np.ndarray
) -> tuple[StoredNetwork, pd.DataFrame, np.ndarray]:
    """Let the first gene of each module stand for all of it, except for the genes ``spared``.

    Returns
    -------
    The network, with those genes renamed; its edges, whose ``value`` and ``rank`` are means over
    all the pairs that they stand for; and the number of genes that each gene stands for.
    """
    modules = _modules(network, key)
    genes = modules.genes
    chosen = list(genes) if fold is True else [str(name) for name in as_list(fold)]
    if unknown := [name for name in chosen if name not in genes]:
        raise KeyError(f"There is no module {listing(unknown)}, only {listing(genes) or 'none'}.")
    node, names = np.arange(len(network.names)), network.names.copy()
    for name in chosen:
        is_member = np.isin(network.positions, modules.network.positions[genes[name]])
        if len(members := np.setdiff1d(np.flatnonzero(is_member), spared)) > 1:
            node[members] = members[0]
            names[members[0]] = f"{'Module ' * name.isdigit()}{name} ({len(members):,})"
    n_genes = np.bincount(node, minlength=len(node))
    source, target = np.sort(node[edges[ENDS].to_numpy()], axis=1).T
    n_pairs = n_genes[source] * n_genes[target]
    means = {name: edges[name] / n_pairs for name in ("value", "rank")}
    edges = edges.assign(source=source, target=target, **means)[source != target]
    pairs = edges.groupby(["panel", *ENDS], as_index=False)
    edges = pairs.agg(value=("value", "sum"), rank=("rank", "sum"), link=("link", "min"))
    return replace(network, names=names), edges, n_genes
