"""Gaussian scores as a layer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from anndata import AnnData

from .._anndata import (
    GeneMask,
    Labels,
    Names,
    SizeFactors,
    check_writable,
    per_gene,
    read_expression,
    with_shared_docs,
    write_layer,
)
from .._anndata.inputs.gaussian_layer import facts_to_inherit
from .._anndata.results.layers import as_layer
from .._counts.scores import COUNT_TRANSFORMS, Transform, make_scores
from .._counts.scores.transforms import gather_dropout_probabilities
from .._runtime import check_share, require_memory

# Scores and dropout probabilities, each by group and then in place.
_BYTES_PER_ENTRY = 40


@with_shared_docs
def gaussianize(
    adata: AnnData,
    groupby: str | None = None,
    *,
    transform: Transform = "auto",
    threshold: float = 0.5,
    groups: Labels = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    gene_symbols: str | None = None,
    size_factors: SizeFactors = "auto",
    key_added: str = "gaussian",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Turn expression into Gaussian scores, within each condition.

    Network functions do this on the fly. Use it to look at the scores, or to set ``threshold``.
    A network function given ``layer="gaussian"`` does not transform them again, and regresses
    depth and covariates out of them as usual.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    transform
        ``"copula"``, ``"zi_zscore"``, ``"log"``, ``"none"``, or a form of the nonparanormal:
        ``"nonparanormal"`` is the truncated one, and ``"ecdf"`` the one that takes
        rank / (n + 1), which R's huge calls "shrinkage". ``"auto"`` is ``"copula"`` on counts,
        and otherwise ``"nonparanormal"``. See :doc:`/methods/scores`.
    threshold
        For ``"zi_zscore"``: a zero is a dropout, and scores 0, from this probability up.
    {reading}
    {writing}
    rng
        Unused, as no transform is random.

    Returns
    -------
    None, or the copy. Writes:

    ``layers["gaussian"]``
        The scores; 0 for cells and genes left out.
    ``layers["gaussian_dropout_prob"]``
        For ``"copula"`` and ``"zi_zscore"``: the probability that each entry is a dropout,
        which here is any zero in excess of the negative binomial's.
    ``obs["gaussian_size_factor"]``, ``var["gaussian_genes"]``, ``varm``, ``uns["gaussian"]``
        The depth, genes and arguments used, for later steps to follow.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.pp.gaussianize(adata, "cell_type", transform="zi_zscore")
    >>> scjgn.tl.shrinkage_network(adata, "cell_type", layer="gaussian")
    """
    check_writable(adata, key_added, copy=copy, kind="gaussian", layers=[key_added])
    check_share("threshold", threshold)
    if layer == key_added:
        raise ValueError(f"This would replace layers[{layer!r}], its own input. Set key_added.")
    reading = read_expression(
        adata,
        groupby,
        groups=groups,
        layer=layer,
        use_raw=use_raw,
        mask_var=mask_var,
        genes=genes,
        gene_symbols=gene_symbols,
        size_factors=size_factors,
        transform=transform,
        for_network=False,
        keep_rare=True,
    )
    require_memory(
        _BYTES_PER_ENTRY * adata.n_obs * len(reading.genes),
        f"A dense layer of {adata.n_obs:,} cells and {len(reading.genes):,} genes",
        "Choose fewer genes with mask_var=, or skip this step: network functions do not need it.",
    )
    scores = make_scores(reading.expression, reading.transform, threshold=threshold)
    depth = scores.expression.depth
    reading = replace(reading, expression=replace(reading.expression, depth=depth))
    layers = {key_added: as_layer(adata, reading, scores.gather())}
    # Only the excess of zeros is known for one gene; whether it was off can be a mere guess.
    models = scores.models if reading.transform in COUNT_TRANSFORMS else []
    models = [
        replace(x, dropout=x.dropout + (1 - x.dropout) * x.off, off=np.zeros_like(x.off))
        for x in models
    ]
    if models:
        dropout = gather_dropout_probabilities(reading.expression, models)
        layers[f"{key_added}_dropout_prob"] = as_layer(adata, reading, dropout)
    facts = facts_to_inherit(key_added, scores.expression)
    varm = {name: per_gene(adata, reading, values.T, 0) for name, values in facts.items()}
    fits = [model.zero_fit() for model in models]
    for name in fits[0] if fits else ():
        by_group = np.column_stack([fit[name] for fit in fits])
        varm[f"{key_added}_{name}"] = per_gene(adata, reading, by_group)
    record = {
        "params": {"threshold": threshold},
        "depth_error": depth and depth.error,
    }
    return write_layer(
        adata, key_added, "gaussian", reading, record, copy=copy, layers=layers, varm=varm
    )
