"""Each cell's score for each module."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from .._anndata import SizeFactors, check_writable, read_expression, write_result
from .._anndata.columns import column
from .._anndata.records import safe_keys, size_factor_column
from .._anndata.results.stored_modules import StoredModules, read_modules
from .._counts.scores import make_scores
from .._counts.scores.transforms import Scorer
from .._counts.sources.blocks import Block

KIND = "module_scores"


def _weights(modules: StoredModules) -> np.ndarray:
    """Return genes by modules: each member's correlation, as it is measured, with its module."""
    network = modules.network
    reliability = np.average(network.reliability, axis=0, weights=network.record["n_cells"])
    is_member = modules.labels.codes[:, None] == np.arange(len(modules.genes))
    return is_member * modules.membership().to_numpy().clip(0) * np.sqrt(reliability)[:, None]


def _project(
    scorer: Scorer, weights: np.ndarray, _: int, block: Block, log_depth: np.ndarray
) -> np.ndarray:
    return scorer(block, log_depth) @ weights


def _depth_of_fit(modules: StoredModules) -> Any:
    network = modules.network
    given = network.record["params"].get("size_factors")
    if given != "array":
        return given
    kept = column(network.adata.obs, size_factor_column(network.key), "obs").to_numpy(float)
    return kept if np.isfinite(kept).all() else "auto"  # it lacks the cells that were not fitted


def score_modules(
    adata: AnnData,
    key: str | None = None,
    *,
    split: Any = None,
    pathway: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    size_factors: SizeFactors = "auto",
    key_added: str = "module",
    copy: bool = False,
) -> AnnData | None:
    """Score every cell for each module, to colour a UMAP plot by.

    A score is the weighted sum of the Gaussian scores of the module's genes, with mean 0 and
    standard deviation 1 over the cells. It allows for depth. All cells are scored on one scale, so
    conditions and cell states keep their differences.

    Parameters
    ----------
    adata
        An object that holds modules.
    key
        The modules' ``key_added``, or their network's. It may be left out if there is only one.
    split, pathway
        Take the modules that were found in this split, or in this gene set's network.
    layer, use_raw, size_factors
        The matrix and the depth. By default those of the fit.
    key_added
        The prefix of the columns. A second run replaces the first.
    copy
        Return a copy with the results, and leave ``adata`` as it is.

    Returns
    -------
    None, or the copy. Writes ``obs["module_0"]``, ``obs["module_1"]``, ..., with NaN for cells
    without counts, and ``uns["module"]``. Finding modules again removes them.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.tl.modules(adata)
    >>> scjgn.tl.score_modules(adata)
    >>> adata.obs.groupby("cell_type", observed=True)["module_0"].mean()
    """
    check_writable(adata, key_added, copy=copy, kind=KIND)
    modules = read_modules(adata, key, pathway=pathway, split=split)
    network, params = modules.network, modules.network.record["params"]
    weights = np.zeros((adata.n_vars, len(modules.genes)), np.float32)
    weights[network.positions] = _weights(modules)
    same_matrix = layer is None and use_raw is None
    is_default = isinstance(size_factors, str) and size_factors == "auto"
    reading = read_expression(
        adata,
        None,
        layer=params.get("layer") if same_matrix else layer,
        use_raw=bool(params.get("use_raw")) if same_matrix else use_raw,
        # All fitted genes, lest a depth that is estimated from them follow a module.
        mask_var=np.isin(np.arange(adata.n_vars), network.positions),
        size_factors=_depth_of_fit(modules) if is_default else size_factors,
        transform=params["transform"] if same_matrix else "auto",
        for_network=False,
        keep_rare=True,
    )
    scores = make_scores(reading.expression, reading.transform)
    cells, log_depth = scores.expression.cells, np.log(scores.expression.size_factors)
    (sums,) = cells.collect(partial(_project, scores.scorers[0], weights[reading.genes]), log_depth)
    sums = (sums - sums.mean(0)) / np.maximum(sums.std(0), 1e-12)
    names = [f"{key_added}_{name}" for name in safe_keys(modules.genes)]
    obs = dict(zip(names, cells.spread([sums.astype(np.float32)], np.nan).T, strict=True))
    record = {
        "kind": KIND,
        "derived_from": modules.key,
        "params": reading.params,
        "modules": list(modules.genes) or None,
        "columns": names or None,
    }
    return write_result(adata, key_added, record, copy=copy, obs=obs)
