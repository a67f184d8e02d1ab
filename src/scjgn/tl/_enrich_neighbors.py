"""Which gene sets a gene's neighbours belong to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import over_splits, warn, with_shared_docs
from .._anndata.gene_sets.files import GeneSets
from .._anndata.results.partners import Partners, read_partners
from ._gene_set_tests import enrichment_table, read_sets


def _table(
    partners: Partners, gene: Any, sets: dict, group: Any, fdr: float, min_genes: int
) -> pd.DataFrame:
    network, tables = partners.whole, []
    groups, names = network.some_groups(group), network.names
    for centre in network.find_genes(gene):
        others = {
            x: members for x, members in sets.items() if (members != centre).sum() >= min_genes
        }
        if not others:
            raise ValueError(
                f"No gene set has min_genes={min_genes} members in the network, besides "
                f"{names[centre]!r}. Lower min_genes, or fit the network on more genes."
            )
        for k in groups:
            background = network.active[k] & (np.arange(len(names)) != centre)
            neighbors = partners.of(centre, k, fdr)["gene"].to_numpy()
            table = enrichment_table(others, neighbors, background, network.reliability[k], names)
            tables.append(table.assign(gene=names[centre], group=k))
    table = pd.concat(tables, ignore_index=True).rename(columns={"n_genes": "n_neighbors"})
    codes = pd.Index(groups).get_indexer(table.pop("group"))
    table.insert(0, "group", pd.Categorical.from_codes(codes, network.groups[groups]))
    return table


@with_shared_docs
def enrich_neighbors(
    adata: AnnData,
    gene: str | Sequence[str],
    gene_sets: GeneSets,
    *,
    key: str | Sequence[str] | None = None,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    group: Any = None,
    fdr: float = 0.05,
    min_genes: int = 1,
) -> pd.DataFrame:
    r"""Test which gene sets are over-represented among a gene's neighbours, in each condition.

    The neighbours are those of :func:`scjgn.get.neighbors`, and the background is the other genes
    that were tested in the condition. Well-measured genes become neighbours more easily, so the
    null is Fisher's noncentral hypergeometric distribution, with the odds that the set's genes have
    by their measurement alone. Where the neighbours show no such trend it is Fisher's exact test,
    the analysis of Figure 3C in the JGNsc paper (Dong et al. 2023, Biometrics).

    Parameters
    ----------
    adata
        An object that holds a network. It is not changed.
    gene
        The gene, or several, each tested on its own.
    gene_sets
        The path of a GMT file; a mapping from set names to gene names; or a table with a column of
        sets and one of genes, as a data frame or a file. See :doc:`/pathways`.
    key
        As in :func:`scjgn.get.neighbors`: by default co-expression and edges together.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used.
    split
        For a fit with ``split_by``: one of its labels. By default all, with a column ``split``.
    pathway
        One gene set of :func:`~scjgn.tl.pathway_networks`, whose network to use.
    group
        One condition or several. By default all.
    fdr
        The largest q-value of a neighbour, over the gene's own pairs.
    min_genes
        Sets with fewer members in the background are not tested.

    Returns
    -------
    One row per gene, condition and set, the smallest p-value first within each condition:

    ``group``, ``gene_set``, ``gene``
        What was tested.
    ``overlap``, ``n_neighbors``, ``set_size``, ``n_background``
        The numbers of neighbours in the set, of neighbours, of genes in the set, and of genes.
    ``expected``
        The overlap that the null expects.
    ``odds_ratio``, ``pvalue``, ``qvalue``
        The sample odds ratio over the null's, the test, and Benjamini and Hochberg's correction
        over the sets of one gene and condition. Without neighbours, they are NaN, 1 and 1.
    ``overlap_genes``
        The neighbours in the set, separated by commas.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> sets = {"MHC II": [name for name in adata.var_names if name.startswith("HLA-D")]}
    >>> scjgn.tl.enrich_neighbors(adata, "CD74", sets)
    """
    splits = read_partners(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    sets, by_split = read_sets(gene_sets, splits[0].whole), {x.whole.split: x for x in splits}
    table = over_splits(
        [partners.whole for partners in splits],
        lambda x: _table(by_split[x.split], gene, sets, group, fdr, max(min_genes, 1)),
    )
    if not table["n_neighbors"].any():
        warn(f"There are no neighbours to test at fdr={fdr}. A higher fdr or more cells find more.")
    return table
