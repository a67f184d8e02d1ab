"""Which gene sets each module's genes belong to."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import over_splits, with_shared_docs
from .._anndata.gene_sets.files import GeneSets
from .._anndata.results.stored_modules import read_modules
from ._gene_set_tests import enrichment_table, read_sets


@with_shared_docs
def enrich_modules(
    adata: AnnData,
    gene_sets: GeneSets,
    *,
    key: str | None = None,
    gene_symbols: str | None = None,
    split: Any = None,
    pathway: str | None = None,
    min_genes: int = 3,
) -> pd.DataFrame:
    """Test which gene sets are over-represented in each module.

    The test is that of :func:`enrich_neighbors`: the background is the fitted genes, and it allows
    for well-measured genes joining modules more easily.

    Parameters
    ----------
    adata
        An object that holds modules. It is not changed.
    gene_sets
        The path of a GMT file, a mapping or a table. See :doc:`/pathways`.
    key
        The modules' ``key_added``, or their network's. It may be left out if there is only one.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used.
    split, pathway
        Take the modules that were found in this split, or in this gene set's network.
    min_genes
        Sets with fewer members among the fitted genes are not tested.

    Returns
    -------
    One row per module and set, the smallest p-value first within each module: ``module``,
    ``n_genes`` (its size), and the other columns of :func:`enrich_neighbors`. The q-values are over
    the sets of one module.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.tl.modules(adata)
    >>> sets = {"MHC II": [name for name in adata.var_names if name.startswith("HLA-D")]}
    >>> scjgn.tl.enrich_modules(adata, sets).sort_values("pvalue").head(1)
    """
    modules = read_modules(adata, key, gene_symbols=gene_symbols, pathway=pathway, split=split)
    network = modules.network
    sets = {name: x for name, x in read_sets(gene_sets, network).items() if len(x) >= min_genes}
    if not sets:
        raise ValueError(
            f"No gene set has min_genes={min_genes} members in the network. "
            "Lower min_genes, or fit the network on more genes."
        )
    reliability = np.average(network.reliability, axis=0, weights=network.record["n_cells"])
    shared = np.asarray(network.active.any(0)), reliability, network.names
    genes = modules.genes
    tables = [enrichment_table(sets, x, *shared) for x in genes.values()]
    # Without modules, the table still has its columns.
    table = pd.concat(
        tables or [enrichment_table(sets, np.empty(0), *shared)[:0]], ignore_index=True
    )
    codes = np.repeat(np.arange(len(genes)), len(sets))
    table.insert(0, "module", pd.Categorical.from_codes(codes, list(genes)))
    return over_splits([network], lambda _: table)
