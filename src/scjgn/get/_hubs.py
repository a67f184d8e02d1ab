"""How connected each gene is."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import StoredNetwork, over_splits, read_splits, with_shared_docs
from .._anndata.results.differences import has_differences, read_differences, read_rewiring
from .._anndata.results.stored_modules import StoredModules, module_keys, read_modules
from .._runtime import listing


def _sum_per_gene(pairs: pd.DataFrame, n_genes: int, weights: Any = None) -> np.ndarray:
    source, target = (np.bincount(pairs[end], weights, n_genes) for end in ("source", "target"))
    return source + target


def _rewiring_per_gene(network: StoredNetwork, fdr: float, group: Any) -> dict[str, np.ndarray]:
    n_genes = len(network.names)
    changed = read_differences(network, fdr, group).drop_duplicates(["source", "target"])
    tests = read_rewiring(network, group).sort_values(["qvalue", "pvalue"])
    surest = tests.drop_duplicates("gene").set_index("gene").reindex(range(n_genes))
    return {
        "n_changed": _sum_per_gene(changed, n_genes),
        "rewiring": surest["rewiring"].to_numpy(),
        "rewiring_qvalue": surest["qvalue"].to_numpy(),
    }


def gene_statistics(network: StoredNetwork, fdr: float, group: Any) -> pd.DataFrame:
    """Return the columns of :func:`hubs`, in the order of the network's genes."""
    edges, n_genes = network.edges(fdr, group), len(network.names)
    groups = network.some_groups(group)
    table = {
        "degree": _sum_per_gene(edges.drop_duplicates(["source", "target"]), n_genes),
        "strength": _sum_per_gene(edges, n_genes, edges[network.effect].abs()) / len(groups),
    }
    for k in groups if len(groups) > 1 else ():
        table[f"degree_{network.groups[k]}"] = _sum_per_gene(edges[edges["group"] == k], n_genes)
    if has_differences(network):
        table |= _rewiring_per_gene(network, fdr, group)
    return pd.DataFrame(table)


def _table(
    network: StoredNetwork, fdr: float, group: Any, modules: StoredModules | None, module: Any
) -> pd.DataFrame:
    genes, columns = np.arange(len(network.names)), {}
    if modules is not None:
        if module is not None:
            if str(module) not in modules.genes:
                raise KeyError(f"There is no module {module!r}, only {listing(modules.genes)}.")
            genes = modules.genes[str(module)]
        columns = {"module": modules.labels[genes]}
    table = gene_statistics(network.select(genes), fdr, group).assign(**columns)
    table.insert(0, "gene", network.names[genes])
    order = ["degree", "strength", "gene"]
    return table.sort_values(order, ascending=[False, False, True], ignore_index=True)


@with_shared_docs
def hubs(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    module: Any = None,
    fdr: float = 0.05,
) -> pd.DataFrame:
    """Return how connected each gene is, and how much its links change.

    A condition with more cells, or in which a gene is better measured, has more edges to show. So
    degrees that differ are no evidence of rewiring; the test of rewiring allows for this.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    group
        Count the edges of one condition. By default all.
    module
        One module of :func:`~scjgn.tl.modules`: rank its genes by their edges with each other.
        ``key`` may then also be that of the modules.
    fdr
        The largest q-value of an edge, and of a difference.

    Returns
    -------
    One row per fitted gene, the most connected first:

    ``gene``
        Its name.
    ``degree``
        The number of genes that it is linked to, in any of the conditions.
    ``strength``
        The summed size of its edges' (partial) correlations, averaged over the conditions.
    ``degree_{condition}``
        With several conditions, its degree in each.
    ``module``
        Its module, if the network has one set of them.

    After :func:`~scjgn.tl.compare_networks`, also:

    ``n_changed``
        The number of genes with which its link differs between conditions.
    ``rewiring``, ``rewiring_qvalue``
        The size of the change in all its links together, and its test, as in :func:`rewiring`.
        Of several comparisons (with ``group``, of those that include it) the surest is given; the
        q-value allows for all of them. NaN for a gene that no two conditions measure.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.joint_network(adata, "cell_type")
    >>> scjgn.get.hubs(adata).head()
    """
    if module is not None:
        found = read_modules(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
        return over_splits([found.network], lambda x: _table(x, fdr, group, found, module))

    def table_of(network: StoredNetwork) -> pd.DataFrame:
        keys = module_keys(adata, network.key, pathway=network.pathway, split=network.split)
        is_known = len(keys) == 1 and keys[0] in adata.var.columns and len(networks) == 1
        return _table(network, fdr, group, read_modules(adata, keys[0]) if is_known else None, None)

    networks = read_splits(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    return over_splits(networks, table_of)
