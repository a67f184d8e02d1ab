"""A joint network for each gene set."""

from __future__ import annotations

from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._anndata import (
    EXCLUDED,
    CellStates,
    GeneMask,
    Labels,
    Names,
    SizeFactors,
    check_writable,
    read_arguments,
    warn,
    with_shared_docs,
)
from .._anndata.gene_sets.files import GeneSets
from .._anndata.gene_sets.known_pairs import KnownPairs, among, read_known_pairs
from .._anndata.gene_sets.pathways import PathwayGenes, allowed_genes, read_pathway_genes
from .._anndata.inputs.genes import requested_genes
from .._anndata.inputs.groups import warn_if_swamped
from .._counts.residuals import Residuals
from .._counts.scores import Transform
from .._inference.edge_table import Network
from .._inference.joint import AdaptiveWeights, Criterion, JointOptions, PenaltyName
from .._inference.noise import with_measured_noise
from .._inference.pathways import check_set_memory, fit_gene_sets
from .._runtime import listing
from ._run import edge_options, run


@with_shared_docs
def pathway_networks(
    adata: AnnData,
    groupby: str | None,
    gene_sets: GeneSets,
    *,
    add_genes: Names = None,
    pathways: Names = None,
    min_genes: int = 3,
    max_genes: int | None = 1000,
    n_jobs: int | None = None,
    penalty: PenaltyName | None = None,
    lambda1: ArrayLike | None = None,
    lambda2: ArrayLike | None = None,
    criterion: Criterion | None = None,
    ebic_gamma: float = 0.5,
    weights: str | ArrayLike = "sqrt",
    adaptive_weights: AdaptiveWeights = "continuous",
    prior: KnownPairs = None,
    tol: float = 1e-3,
    groups: Labels = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    gene_symbols: str | None = None,
    size_factors: SizeFactors = "auto",
    covariates: Names = None,
    transform: Transform = "auto",
    split_by: str | None = None,
    exclude: Names = EXCLUDED,
    cell_states: CellStates = "auto",
    key_added: str = "pathway_networks",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Estimate a joint network within each gene set.

    The genes of all sets are scored and correlated together, so the cells are read no more often
    than for one network. Each set then gets its own matrix and its own false discovery rate.
    An edge means a link that the set's other genes do not explain; a gene outside it still might.

    A set's network uses all its usable genes, highly variable or not, unless ``mask_var`` or
    ``genes`` narrows them.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions.
    gene_sets
        The path of a GMT file; a mapping from set names to gene names; or a table with a column of
        sets and one of genes, as a data frame or a file. See :doc:`/pathways`.
    add_genes
        Genes to add to every set, such as transcription factors of interest.
    pathways
        The names of the sets to fit. By default all.
    min_genes, max_genes
        Sets with fewer or more genes, the added ones aside, are skipped with a warning.
    n_jobs
        The number of sets fitted at once, as in joblib. By default that of an enclosing
        :class:`joblib.parallel_config`, which can also choose Dask, or else a thread per core.
    penalty, lambda1, lambda2, criterion, ebic_gamma, weights, adaptive_weights, prior, tol
        As in :func:`joint_network`.
    {reading}
    {scores}
    {network}
    {writing}
    rng
        Seeds the subsamples of ``criterion="stars"``.

    Returns
    -------
    None, or the copy. Every ``get`` and ``pl`` function reads a set's network with ``pathway=``,
    and :func:`scjgn.get.pathways` lists them. Writes nothing to ``varp``, but:

    ``uns["pathway_networks"]``
        The tables ``"pathways"``, ``"members"``, ``"edges"``, ``"precision"`` and a lasso's
        ``"selection"``, and the names of the ``"skipped"`` sets.
    ``var["pathway_networks_gene_index"]``
        The number by which those tables know each gene, or -1.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> sets = {"MHC": [name for name in adata.var_names if name.startswith("HLA-")]}
    >>> scjgn.tl.pathway_networks(adata, "cell_type", sets, add_genes="CD74")
    >>> scjgn.pl.network(adata, pathway="MHC", around="CD74")
    """
    arguments = dict(locals())
    check_writable(adata, key_added, copy=copy)
    options = JointOptions(
        penalty, lambda1, lambda2, criterion, ebic_gamma, weights, adaptive_weights
    )
    known = read_known_pairs(adata, prior, gene_symbols)
    if min_genes < 2:
        raise ValueError(f"min_genes must be at least 2, not {min_genes!r}.")
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    members = read_pathway_genes(adata, gene_sets, pathways, gene_symbols)
    added = requested_genes(adata, None, add_genes, gene_symbols)
    added = np.array([], dtype=np.int64) if added is None else added
    allowed = allowed_genes(adata, requested_genes(adata, mask_var, genes, gene_symbols), layer)
    every_gene = np.arange(adata.n_vars)
    allowed = allowed | np.isin(every_gene, added)
    chosen = PathwayGenes(members, added, min_genes, max_genes or np.inf).within(allowed)
    check_set_memory(np.array([len(x) for x in chosen.with_added()]), 1)

    reading = read_arguments(
        arguments,
        mask_var=np.isin(every_gene, np.concatenate(chosen.with_added())),
        genes=None,
        add_genes=None,
    )
    for together in reading.groups_by_split:  # refuses wrong weights before the work starts
        n_cells = reading.expression.cells.sizes[together]
        options.condition_weights(n_cells)
        warn_if_swamped(n_cells, reading.groups[together])
    chosen = chosen.within(np.isin(every_gene, reading.genes))
    if chosen.skipped:
        warn(
            f"{len(chosen.skipped):,} gene sets have fewer than min_genes={min_genes} or more than "
            f"max_genes={max_genes} usable genes, and are skipped: {listing(chosen.skipped)}."
        )
    columns = [np.searchsorted(reading.genes, x) for x in chosen.with_added()]

    added = np.searchsorted(reading.genes, chosen.added)
    test = edge_options(reading, tol=tol, known=among(known, reading.genes), added=added)

    def estimate(residuals: Residuals) -> Network:
        fits, max_qvalue = fit_gene_sets(
            with_measured_noise(residuals), columns, options, test, n_jobs=n_jobs, rng=rng
        )
        results: dict[str, Any] = fits._asdict()
        summary = results.pop("summary").drop(columns="pathway").assign(name=list(chosen.sets))
        if not options.is_lasso:
            del results["selection"]
        return Network(
            results
            | {"pathways": summary, "max_qvalue": max_qvalue, "skipped": chosen.skipped or None}
        )

    params = options.params | {"add_genes": list(adata.var_names[chosen.added]) or None}
    return run(arguments, reading, estimate, method="pathway_networks", params=params)
