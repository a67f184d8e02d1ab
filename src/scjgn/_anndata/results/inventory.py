"""Which results an object holds."""

from dataclasses import dataclass

from anndata import AnnData

from ..._runtime import listing
from ..inputs.reading import Names
from ..labels import as_list
from ..records import find_records
from .network_reading import read_splits
from .set_differences import KIND, StoredSets, read_sets
from .stored_modules import StoredModules, module_keys, read_modules
from .stored_network import StoredNetwork

_DEFAULT_KEYS = ("joint_network", "coexpression", "compare_gene_sets")


@dataclass(frozen=True)
class Inventory:
    """Results by key: networks of edges before co-expression, and default keys before others."""

    networks: dict[str, list[StoredNetwork]]
    """Each network's splits."""
    modules: list[StoredModules]
    sets: list[StoredSets]


def read_inventory(adata: AnnData, key: Names, gene_symbols: str | None) -> Inventory:
    """Return the named results, or all, and the modules of their networks."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData object, not a {type(adata).__name__}.")
    kinds = {x: kind for kind in ("network", "modules", KIND) for x in find_records(adata, kind)}
    keys = list(kinds) if key is None else as_list(key)
    if unknown := [name for name in keys if name not in kinds]:
        raise KeyError(
            f"There is no result {listing(unknown)}; the object holds {listing(kinds) or 'none'}."
        )
    keys = sorted(keys, key=lambda name: name not in _DEFAULT_KEYS)
    networks = {
        name: read_splits(adata, name, gene_symbols=gene_symbols, all_pathways=True)
        for name in keys
        if kinds[name] == "network"
    }
    networks = dict(sorted(networks.items(), key=lambda item: item[1][0].effect == "corr"))
    sets = [read_sets(adata, name) for name in keys if kinds[name] == KIND]
    if not networks and not sets:
        raise KeyError("There is no network or comparison. Run scjgn.tl.analyze first.")
    modules = [
        read_modules(adata, name, gene_symbols=gene_symbols)
        for network in reversed(networks)
        for name in module_keys(adata, network)
    ]
    return Inventory(networks, modules, sets)
