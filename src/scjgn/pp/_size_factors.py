"""Each cell's sequencing depth, as a column that later steps follow."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata import GeneMask, Labels, Names, check_writable, with_shared_docs, write_result
from .._anndata.inputs.counts import read_counts
from .._anndata.inputs.size_factors import can_pool
from .._counts.cells import LEFT_OUT
from .._counts.pooling import name_order, pooled_size_factors
from .._runtime import check_choice


@with_shared_docs
def size_factors(
    adata: AnnData,
    groupby: str | None = None,
    *,
    method: Literal["total", "pooled"] = "total",
    groups: Labels = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    gene_symbols: str | None = None,
    key_added: str = "size_factor",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Estimate how deeply each cell was sequenced.

    Later functions use the result by default. Run this before cutting the object to a few genes.

    Parameters
    ----------
    adata
        Cells by genes, with counts.
    groupby
        The ``obs`` column of clusters. ``"pooled"`` pools cells within each, and then puts the
        clusters on one scale; give it when cell types differ in many genes.
    method
        ``"total"`` is each cell's sum of counts. ``"pooled"`` is scran's deconvolution (Lun, Bach
        and Marioni 2016), which a few dominant genes do not sway. Where that gives no positive
        factor, the cell's total stands in, with a warning; so it does below 100 genes.
        See :doc:`/methods/shrinkage`.
    groups
        Which clusters to use. By default all.
    layer, use_raw
        The counts. By default the first of ``X``, ``layers["counts"]`` and ``raw.X`` to hold any.
    mask_var, genes
        The genes to count, as a boolean mask or ``var`` column or else as names, say to leave out
        spike-ins. By default all.
    gene_symbols
        The ``var`` column in which names are looked up.
    {writing}
    rng
        Unused, as neither method is random.

    Returns
    -------
    None, or the copy. Writes:

    ``obs["size_factor"]``
        Positive, with mean 1; NaN for cells that have no counts or are left out.
    ``obs["size_factor_method"]``, ``uns["size_factor"]``
        The arguments used.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.pp.size_factors(adata, "cell_type", method="pooled")
    """
    check_writable(adata, key_added, copy=copy, kind="size_factors", obs=[key_added])
    check_choice("method", method, ("total", "pooled"))
    cells, factors, slot = read_counts(
        adata,
        groupby,
        groups=groups,
        layer=layer,
        use_raw=use_raw,
        mask_var=mask_var,
        genes=genes,
        gene_symbols=gene_symbols,
    )
    if method == "pooled" and not can_pool(cells.n_genes):
        method = "total"
    if method == "pooled":
        factors = pooled_size_factors(cells, name_order(adata.obs_names))
    factors = np.where(cells.group != LEFT_OUT, factors, np.nan)
    params = {"method": method, "groupby": groupby, "matrix": str(slot), "n_genes": cells.n_genes}
    record = {"kind": "size_factors", "params": params}
    methods = pd.Categorical.from_codes(np.zeros(adata.n_obs, np.int8), pd.Index([method], object))
    obs = {key_added: factors / np.nanmean(factors), f"{key_added}_method": methods}
    return write_result(adata, key_added, record, copy=copy, obs=obs)
