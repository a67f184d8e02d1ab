"""Every result as a table."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import Names, StoredNetwork
from .._anndata.names import gene_names
from .._anndata.results.differences import has_differences
from .._anndata.results.inventory import Inventory, read_inventory
from .._anndata.results.set_differences import StoredSets
from .._anndata.results.stored_modules import StoredModules, membership_slot
from ._comparisons import comparisons
from ._differences import differences, rewiring
from ._edges import edges
from ._hubs import hubs
from ._pathways import pathways
from ._set_differences import set_differences
from ._states import states

Tables = dict[str, pd.DataFrame]
Named = Iterator[tuple[str, pd.DataFrame]]


def _network_tables(splits: list[StoredNetwork], fdr: float) -> Named:
    first = splits[0]
    adata, key = first.adata, first.key
    named: dict[str, Any] = {"gene_symbols": first.gene_symbols}
    yield "edges", edges(adata, key, fdr=fdr, **named)
    if "states" in first.record:
        yield "states", states(adata, key)
    if "pathways" in first.record:
        yield "pathways", pathways(adata, key, fdr=fdr)
    else:
        yield "hubs", hubs(adata, key, fdr=fdr, **named)
    if not any(map(has_differences, splits)):
        return
    compared = comparisons(adata, key, fdr=fdr)
    yield "comparisons", compared
    if "pathways" not in first.record:
        yield "differences", differences(adata, key, fdr=fdr, **named)
        yield "rewiring", rewiring(adata, key, **named)
        return
    parts = compared.filter(["split", "pathway"]).drop_duplicates()
    found = [
        differences(adata, key, fdr=fdr, **part, **named).assign(pathway=part["pathway"])
        for part in parts.to_dict("records")
    ]
    yield "differences", pd.concat(found, ignore_index=True)


def _set_tables(adata: AnnData, stored: StoredSets, fdr: float, gene_symbols: str | None) -> Named:
    tests = set_differences(adata, stored.key, fdr=1)
    changed = tests[tests["qvalue"] <= fdr]
    yield "set_differences", changed
    yield "set_tests", tests
    yield "set_comparisons", comparisons(adata, stored.key, fdr=fdr)
    if gene_symbols is None and stored.record["params"].get("gene_symbols") in adata.var.columns:
        gene_symbols = stored.record["params"]["gene_symbols"]
    shown = dict(zip(adata.var_names, gene_names(adata, gene_symbols), strict=True))
    genes = np.array([shown.get(name, name) for name in stored.record["genes"]], dtype=object)
    members = dict(zip(stored.names, stored.members, strict=False))
    rows = [(name, x) for name in changed["gene_set"].unique() for x in genes[members[name]]]
    yield "set_genes", pd.DataFrame(rows, columns=["gene_set", "gene"])


def ranked_genes(modules: StoredModules) -> dict[str, pd.Series]:
    """Return the memberships of each module's genes, by position and the largest first."""
    is_stored = membership_slot(modules.key) in modules.network.adata.varm  # not in format 1
    membership = modules.membership() if is_stored else None
    return {
        name: pd.Series(
            np.nan if membership is None else membership[name].to_numpy()[genes], genes
        ).sort_values(ascending=False, kind="stable")
        for name, genes in modules.genes.items()
    }


def module_table(found: list[StoredModules]) -> pd.DataFrame:
    """Return a row per module and gene, the most central gene first."""
    rows = []
    for modules in found:
        network = modules.network
        for name, ranked in ranked_genes(modules).items():
            part = modules.key, network.split, network.pathway, name
            rows += [(*part, network.names[gene], value) for gene, value in ranked.items()]
    table = pd.DataFrame(rows, columns=["key", "split", "pathway", "module", "gene", "membership"])
    unused = [name for name in ("split", "pathway") if table[name].isna().all()]
    parts = {(x.network.split, x.network.pathway) for x in found}
    return table.drop(columns=unused + ["key"] * (len(parts) == len(found)))


def tables_by_result(
    adata: AnnData, held: Inventory, fdr: float, gene_symbols: str | None
) -> dict[str, dict[str, pd.DataFrame]]:
    """Return each network's and each comparison's tables, by their plain names."""
    networks = {key: dict(_network_tables(splits, fdr)) for key, splits in held.networks.items()}
    return networks | {x.key: dict(_set_tables(adata, x, fdr, gene_symbols)) for x in held.sets}


def named_tables(held: Inventory, by_result: Mapping[str, Mapping[str, pd.DataFrame]]) -> Tables:
    """Give the tables of all results distinct names, and add that of the modules."""
    found: Tables = {}
    for key, own in by_result.items():
        is_coexpression = key in held.networks and held.networks[key][0].effect == "corr"
        for name, table in own.items():
            if name == "states" and table.equals(found.get(name)):
                continue
            if is_coexpression and name != "states":
                name = "coexpression" if name == "edges" else f"coexpression_{name}"
            found[f"{name}_{key}" if name in found else name] = table
    return found | ({"modules": module_table(held.modules)} if held.modules else {})


def tables(
    adata: AnnData, key: Names = None, *, gene_symbols: str | None = None, fdr: float = 0.05
) -> dict[str, pd.DataFrame]:
    """Return all the results that the object holds, as tables by name.

    Parameters
    ----------
    adata
        An object that holds a network, co-expression or a comparison of gene sets.
    key
        The ``key_added`` of the results to take, one or several. By default all. Modules come
        with their network.
    gene_symbols
        The ``var`` column of gene names. By default the one that each fit used.
    fdr
        The largest q-value of an edge, and of a difference.

    Returns
    -------
    Those that apply of the tables listed in :doc:`/handovers`: ``edges``, ``hubs``, ``states``,
    ``coexpression``, ``modules``, ``differences``, ``set_differences`` and others. Where a second
    result has a table of the same name, its key is added, as in ``edges_psi_network``.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> list(scjgn.get.tables(adata))
    """
    held = read_inventory(adata, key, gene_symbols)
    return named_tables(held, tables_by_result(adata, held, fdr, gene_symbols))
