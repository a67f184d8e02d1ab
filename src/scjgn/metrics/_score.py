"""Every score at once, for a network fitted to simulated counts."""

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .. import get
from .._anndata import read_network
from .._inference.edge_table import partial_correlation
from ._pairs import auprc, auroc, false_share, mcc, pearson, ppv, sse

_TRUTH = "true_precision_"


def true_pcor(adata: AnnData, group: str) -> pd.DataFrame:
    """Return the true partial correlations of one simulated condition.

    Parameters
    ----------
    adata
        From :func:`scjgn.datasets.simulate`.
    group
        The condition.

    Returns
    -------
    A square table over all genes, with a unit diagonal.
    """
    return _true_pcor(adata, group, adata.var_names)


def _true_pcor(adata: AnnData, group: str, genes: pd.Index) -> pd.DataFrame:
    if f"{_TRUTH}{group}" not in adata.varp:
        raise KeyError(
            f"There is no true network in varp['{_TRUTH}{group}']. Score data from "
            "`datasets.simulate`, fitted with groupby='condition'."
        )
    positions = adata.var_names.get_indexer(genes)
    precision = adata.varp[f"{_TRUTH}{group}"][positions][:, positions].toarray()
    return pd.DataFrame(partial_correlation(precision), index=genes, columns=genes)


def _on_pairs(edges: pd.DataFrame, genes: pd.Index, values: ArrayLike) -> np.ndarray:
    matrix = np.zeros((len(genes), len(genes)))
    matrix[genes.get_indexer(edges["source"]), genes.get_indexer(edges["target"])] = values
    return matrix + matrix.T


def score(adata: AnnData, key: str | None = None, *, fdr: float = 0.05) -> pd.Series:
    """Score a stored network against the truth of a simulation.

    Conditions are pooled. Pairs are those among the genes that were fitted or are in the true
    network, so leaving a gene out misses its edges. A network fitted without ``groupby`` is
    compared with the first condition's.

    Parameters
    ----------
    adata
        From :func:`scjgn.datasets.simulate`, after a network function.
    key
        The network; it may be left out when there is one.
    fdr
        The level at which edges are reported.

    Returns
    -------
    ``pearson`` and ``sse`` of the fitted partial correlations; ``auroc`` and ``auprc`` of the pairs
    ranked by ``probability``; ``mcc``, ``ppv``, ``false_share`` (the false discovery proportion)
    and ``n_edges`` of the reported edges.

    Examples
    --------
    >>> import scjgn
    >>> adata = scjgn.datasets.simulate()
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scores = scjgn.metrics.score(adata)
    """
    edges = get.edges(adata, key, fdr=fdr)
    first = str(adata.obs["condition"].iloc[0]) if "condition" in adata.obs else "a"
    tested = get.edges(adata, key, fdr=read_network(adata, key).record["max_qvalue"])
    # The published tests of shrinkage, and results of earlier releases, rank by their matrix.
    by_probability = tested["probability"].notna().all() and "lfdr" not in tested
    truth, estimate, ranking, reported = [], [], [], []
    for group in edges["group"].cat.categories:
        fitted = get.matrix(adata, key, group=group)
        in_network = adata.var["in_network"].to_numpy() if "in_network" in adata.var else False
        genes = adata.var_names[adata.var_names.isin(fitted.index) | in_network]
        truth.append(_true_pcor(adata, first if group == "all" else group, genes))
        estimate.append(fitted.reindex(index=genes, columns=genes, fill_value=0))
        reported.append(_on_pairs(edges[edges["group"] == group], genes, 1) > 0)
        own = tested[tested["group"] == group]
        ranking.append(
            _on_pairs(own, genes, own["probability"]) if by_probability else estimate[-1]
        )
    scores = {each.__name__: each(truth, estimate) for each in (pearson, sse)}
    scores |= {each.__name__: each(truth, ranking) for each in (auroc, auprc)}
    scores |= {each.__name__: each(truth, reported) for each in (mcc, ppv, false_share)}
    return pd.Series(scores | {"n_edges": len(edges)})
