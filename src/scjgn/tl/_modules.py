"""Modules of a network."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import (
    StoredNetwork,
    check_writable,
    note,
    read_network,
    with_shared_docs,
    write_result,
)
from .._anndata.results.partners import coexpression_key
from .._anndata.results.stored_modules import membership_slot, positive_links
from .._inference.coexpression import find_modules, pooled_correlation
from .._inference.communities import graph_modules
from .._runtime import check_share


def _pooled(network: StoredNetwork, groups: list[int]) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the correlations, reliabilities and number of cells of some groups together."""
    n_cells = np.asarray(network.record["n_cells"])[groups]
    matrices = (network.matrix(network.groups[k]) for k in groups)
    return *pooled_correlation(matrices, network.reliability[groups], n_cells), n_cells.sum()


@with_shared_docs
def modules(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float = 0.05,
    resolution: float = 1.0,
    min_genes: int = 3,
    min_membership: float = 0.3,
    key_added: str = "modules",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Divide genes into modules that rise and fall together.

    Modules of :func:`~scjgn.tl.coexpression`, which is read by default if the object has it, are
    the rotated factors of the correlations, pooled over the conditions. Every gene has a
    membership in each, and joins the one that it belongs to most, if that is beyond doubt.

    Modules of an edge network are Louvain's communities of the graph in which a pair weighs its
    partial correlation, averaged over the conditions. Negative edges are left out.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    group
        The conditions that count, one or several. By default all.
    fdr
        For an edge network: the largest q-value of an edge.
    resolution
        Larger values give more and smaller modules.
    min_genes
        The size of the smallest module.
    min_membership
        For co-expression: the least membership with which a gene joins a module.
    {writing}
    rng
        For an edge network: seeds the order in which genes are visited.

    Returns
    -------
    None, or the copy. Writes:

    ``var["modules"]``
        Each gene's module: ``"0"``, ``"1"``, ... from the largest down, or NaN.
        :func:`scjgn.get.modules` lists their genes.
    ``varm["modules_membership"]``
        What :func:`scjgn.get.memberships` returns.
    ``var["modules_network"]``, ``uns["modules"]``
        The network and the arguments.

    Fitting the network again removes them, unless you have changed them.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.tl.modules(adata)
    >>> scjgn.get.modules(adata)["0"]
    """
    check_writable(adata, key_added, copy=copy, kind="modules", var=[key_added])
    if not 0 < resolution < np.inf:
        raise ValueError(f"resolution must be positive, not {resolution!r}.")
    check_share("min_membership", min_membership)
    if key is None and pathway is None:
        key = coexpression_key(adata)
    network = read_network(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    # In the order of their names, so that the genes' order in the object changes nothing.
    network = network.select(np.argsort(network.names, kind="stable"))
    groups = network.some_groups(group)
    options: dict[str, Any] = {"resolution": resolution, "min_genes": min_genes}
    if network.effect == "corr":
        options["min_membership"] = min_membership
        found = find_modules(*_pooled(network, groups), **options)
    else:
        links = positive_links(network, groups, fdr)
        found = graph_modules(*links, len(network.names), rng=rng, **options)
        options["fdr"] = fdr

    n_modules = found.membership.shape[1]
    codes = np.full(adata.n_vars, -1)
    membership = np.full((adata.n_vars, n_modules), np.nan, np.float32)
    codes[network.positions], membership[network.positions] = found
    note(f"found {n_modules:,} modules, with {np.count_nonzero(codes >= 0):,} genes")
    labels = pd.Index([str(code) for code in range(n_modules)], dtype=object)
    part = {"pathway": network.pathway, "split": network.split, "groups": network.groups[groups]}
    record = {"kind": "modules", "derived_from": network.key, "params": part | options}
    var = {
        key_added: pd.Categorical.from_codes(codes, labels),
        f"{key_added}_network": pd.Categorical.from_codes(
            0 * codes, pd.Index([network.key], object)
        ),
    }
    varm = {membership_slot(key_added): membership if n_modules else None}
    return write_result(adata, key_added, record, copy=copy, var=var, varm=varm)
