"""An estimator's own matrix."""

from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from .._anndata import read_network, with_shared_docs
from .._runtime import check_choice


@with_shared_docs
def matrix(
    adata: AnnData,
    key: str | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    kind: Literal["pcor", "precision", "corr"] | None = None,
) -> pd.DataFrame:
    """Return the fitted matrix of one condition, over the fitted genes.

    By default a joint network's is fitted on its edges at q <= 0.05, and is 0 elsewhere. A lasso's
    or a shrunk matrix is the estimator's own: many of its small entries are noise, and
    :func:`edges` has the pairs that can be trusted.

    Parameters
    ----------
    {stored}
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    group
        The condition. It may be left out if there is only one.
    kind
        Partial correlations, with 1 on the diagonal, or the precision matrix; for co-expression,
        the correlations. By default the first or the last.

    Returns
    -------
    A square table, labelled by gene.

    Examples
    --------
    >>> adata = scjgn.datasets.simulate()
    >>> scjgn.tl.joint_network(adata, "condition")
    >>> scjgn.get.matrix(adata, group="a").iloc[:5, :5]
    """
    if kind is not None:
        check_choice("kind", kind, ("pcor", "precision", "corr"))
    network = read_network(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    return pd.DataFrame(network.matrix(group, kind), index=network.names, columns=network.names)
