"""Where a network goes in the object. docs/storage.md describes the layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._counts.cells import LEFT_OUT
from ..._counts.residuals import Residuals
from ..._inference.edge_table import Network
from ..inputs.reading import Reading
from ..records import index_column, safe_keys, size_factor_column, state_column
from .writing import per_gene, write_result

NOT_FITTED = -1


def _over_all_genes(matrix: Any, genes: np.ndarray, n_vars: int) -> sparse.csr_matrix:
    entries = sparse.coo_array(matrix)
    places = genes[entries.row], genes[entries.col]
    return sparse.csr_matrix((entries.data, places), shape=(n_vars, n_vars))


def _group_keys(reading: Reading) -> list[str]:
    if reading.splits is None:
        return safe_keys(reading.groups)
    labels = enumerate(zip(reading.splits, reading.groups, strict=True))
    return safe_keys(f"{split}_{group}_{k}" for k, (split, group) in labels)


def write_network(
    adata: AnnData,
    key: str,
    reading: Reading,
    residuals: Residuals,
    networks: Sequence[Network],
    *,
    method: str,
    params: Mapping[str, Any],
    copy: bool,
) -> AnnData | None:
    """Store each split's network, and remove what came from an earlier fit.

    ``method`` is the public function, and ``params`` its own arguments.
    """
    genes, names, varp, varm = reading.genes, np.array(_group_keys(reading), object), {}, {}
    for network, groups in zip(networks, reading.groups_by_split, strict=True):
        for kind, matrices in network.matrices.items():
            for name, matrix in zip(names[groups], matrices, strict=True):
                varp[f"{key}_{kind}_{name}"] = _over_all_genes(matrix, genes, adata.n_vars)
        for name, factor in zip(names[groups], network.factors, strict=False):
            if factor is not None:
                varm[f"{key}_factor_{name}"] = per_gene(adata, reading, factor, 0)
    results = networks[0].results
    if reading.splits is not None:
        by_split = {str(i): network.results for i, network in enumerate(networks)}
        results = {"splits": reading.splits, "by_split": by_split}
    index = per_gene(adata, reading, np.arange(len(genes), dtype=np.int32), NOT_FITTED)
    obs: dict[str, Any] = {} if reading.states is None else {state_column(key): reading.states}
    if reading.params["size_factors"] == "array":  # kept, so that the same data can be read again
        depth, used = reading.expression.depth, residuals.cells.group != LEFT_OUT
        given = reading.expression.size_factors
        given = given if depth is None or depth.totals is None else depth.totals
        obs[size_factor_column(key)] = np.where(used, given, np.nan)
    record = {
        "kind": "network",
        "method": method,
        "params": {**reading.params, **params},
        "groups": reading.groups,
        "group_keys": names,
        "n_cells": residuals.cells.sizes,
        "genes": np.asarray(adata.var_names[genes], dtype=object),
        "active": residuals.active,
        "fingerprint": residuals.fingerprint,
        "added": reading.added,
        "states": reading.state_record,
        **results,
    }
    slots = {"varp": varp, "varm": varm, "obs": obs, "var": {index_column(key): index}}
    return write_result(adata, key, record, copy=copy, replace=True, **slots)
