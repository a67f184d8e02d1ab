"""Stored modules, and the network that they came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._inference.communities import weight_shares
from ..._runtime import listing
from ..columns import column
from ..lazy import in_memory
from ..records import find_records, read_record
from .network_reading import read_network
from .stored_network import StoredNetwork


def membership_slot(key: str) -> str:
    """Name the entry of ``varm`` that holds genes by modules."""
    return f"{key}_membership"


def positive_links(
    network: StoredNetwork, groups: list[int], fdr: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs that modules are made of, and their weights."""
    edges = network.edges(fdr)
    edges = edges[edges["group"].isin(groups)]
    weights = edges.groupby(["source", "target"])["pcor"].sum() / len(groups)
    weights = weights[weights > 0]
    return weights.index.to_frame().to_numpy(np.int64), weights.to_numpy()


def module_keys(adata: AnnData, key: str | None, **params: Any) -> list[str]:
    """Return the modules that have this key or this network, and these ``params`` if not None."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData object, not a {type(adata).__name__}.")
    wanted = {name: str(value) for name, value in params.items() if value is not None}
    records = {name: in_memory(x) for name, x in find_records(adata, "modules").items()}
    return [
        name
        for name, record in records.items()
        if key in (None, name, record["derived_from"])
        and all(str(record["params"].get(x)) == value for x, value in wanted.items())
    ]


def choose_modules(adata: AnnData, key: str | None, **params: Any) -> str:
    """As :func:`module_keys`, where there must be exactly one."""
    keys = module_keys(adata, key, **params)
    if not keys:
        which = "".join(f" {x!r}" for x in (key, *params.values()) if x is not None)
        raise KeyError(
            f"The object holds no modules{which}; fitting a network again removes its modules. "
            "Run scjgn.tl.modules first, with the same key, pathway= and split=."
        )
    if len(keys) > 1:
        raise ValueError(
            f"The object holds several sets of modules. Pass key=, one of {listing(keys)}."
        )
    return keys[0]


@dataclass(frozen=True)
class StoredModules:
    """Modules as ``var`` has them now: the user may have renamed or merged them."""

    key: str
    network: StoredNetwork
    labels: pd.Categorical
    """Per gene of the network."""

    @property
    def genes(self) -> dict[str, np.ndarray]:
        """The positions in the network of each module's genes."""
        names = enumerate(self.labels.categories)
        return {str(name): np.flatnonzero(self.labels.codes == m) for m, name in names}

    def membership(self) -> pd.DataFrame:
        """Return the network's genes by modules."""
        adata, genes = self.network.adata, self.genes
        record = read_record(adata, self.key, "format_version", "params")
        if record["format_version"] == 1:  # it stored none, but they follow from the edges
            params, network = record["params"], self.network
            links = positive_links(network, network.some_groups(params["groups"]), params["fdr"])
            shares = weight_shares(*links, self.labels.codes)
            return pd.DataFrame(shares, index=network.names, columns=list(genes))
        if genes and membership_slot(self.key) not in adata.varm:
            raise KeyError(f"The memberships of {self.key!r} are gone. Run scjgn.tl.modules first.")
        stored = in_memory(adata.varm[membership_slot(self.key)]) if genes else None
        stored = np.empty((adata.n_vars, 0)) if stored is None else np.asarray(stored)
        stored = stored[self.network.positions]
        # Whatever a module is called now, its column is the one that its genes belong to most.
        columns = {name: stored[:, stored[x].sum(0).argmax()] for name, x in genes.items()}
        return pd.DataFrame(columns, index=self.network.names)


def read_modules(
    adata: AnnData, key: str | None, *, gene_symbols: str | None = None, **params: Any
) -> StoredModules:
    """Find modules by their key or their network's, and by ``pathway`` and ``split``."""
    key = choose_modules(adata, key, **params)
    record = read_record(adata, key, "derived_from", "params")
    part = {name: record["params"].get(name) for name in ("pathway", "split")}
    network = read_network(adata, record["derived_from"], gene_symbols=gene_symbols, **part)
    labels = pd.Categorical(column(adata.var, key, "var").iloc[network.positions])
    return StoredModules(key, network, labels.remove_unused_categories())
