"""One gene's partners."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import over_splits, warn
from .._anndata.labels import as_list
from .._anndata.results.partners import Partners, read_partners
from .._runtime import listing


def _table(partners: Partners, name: str, group: Any, fdr: float) -> pd.DataFrame:
    network = partners.whole
    (gene,), groups = network.find_genes(name), network.some_groups(group)
    if untested := [network.groups[k] for k in groups if not network.active[k, gene]]:
        within = "" if network.split is None else f" of {network.split!r}"
        warn(f"{name!r} is too rarely detected to be tested in {listing(untested)}{within}.")
    tables = [partners.of(gene, k, fdr) for k in groups]
    table = pd.concat(tables, ignore_index=True)
    codes = np.repeat(groups, [len(x) for x in tables])
    table.insert(0, "group", pd.Categorical.from_codes(codes, network.groups))
    return table.assign(gene=network.names[table["gene"]])


def neighbors(
    adata: AnnData,
    gene: str,
    key: str | Sequence[str] | None = None,
    *,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float = 0.05,
) -> pd.DataFrame:
    """Return the genes that go with one gene, with the error rate over its own pairs.

    This finds more than :func:`edges`, whose error rate is over all pairs. It holds for a gene that
    you chose in advance, and not for the best of many that you tried.

    Parameters
    ----------
    adata
        An object that holds co-expression, a network of edges, or both.
    gene
        Its name. To fit a gene that the default choice leaves out, pass it as ``add_genes``.
    key
        The ``key_added`` of one result, or a list of one of each sort. By default both are used.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used.
    split
        For a fit with ``split_by``: one of its labels. By default all, with a column ``split``.
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`.
    group
        One condition or several. By default all.
    fdr
        The largest q-value, over this gene's pairs in one condition. 1 gives every stored test.

    Returns
    -------
    One row per condition and partner, the surest first within each condition:

    ``group``, ``gene``
        The condition and the partner.
    ``corr``, ``pcor``
        The correlation of true levels, and the partial correlation, as far as they were fitted.
    ``kind``
        ``"direct"`` or ``"program"`` for an edge, as in :func:`edges`; else ``"coexpressed"``.
    ``pvalue``, ``qvalue``
        The test. With both results it is the surer one, and ``corr_qvalue`` and ``pcor_qvalue``
        give each.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.get.neighbors(adata, "CD74", group="Dendritic").head()
    """
    if len(as_list(gene)) != 1:
        raise ValueError("gene= takes one name. For several, see around= in scjgn.get.edges.")
    splits = read_partners(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    by_split = {partners.whole.split: partners for partners in splits}
    return over_splits(
        [partners.whole for partners in splits],
        lambda network: _table(by_split[network.split], gene, group, fdr),
    )
