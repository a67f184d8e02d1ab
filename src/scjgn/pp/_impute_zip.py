"""Imputed counts as a layer."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict
from typing import get_args

import numpy as np
from anndata import AnnData

from .._anndata import (
    GeneMask,
    Labels,
    Names,
    Reading,
    SizeFactors,
    check_writable,
    per_gene,
    read_expression,
    warn,
    with_shared_docs,
    write_layer,
)
from .._anndata.inputs.gaussian_layer import facts_to_inherit
from .._anndata.records import safe_keys
from .._anndata.results.layers import as_layer, bytes_to_copy_counts, changed_counts
from .._counts.imputation import Estimate, Method, Posterior, Settings, impute, peak_bytes
from .._counts.scores.transforms import Transform, with_count_models
from .._counts.sources.blocks import as_dense
from .._runtime import check_choice, draw_seed, listing, require_memory

_LARGEST_RHAT = 1.1
_FIT_CHECKS = "mean_count", "observed_zeros", "fitted_zeros"
_BYTES_PER_ENTRY = 36  # the counts and both results, by group and then in place


@with_shared_docs
def impute_zip(
    adata: AnnData,
    groupby: str | None = None,
    *,
    method: Method = "hybrid",
    posterior: Posterior = "quadrature",
    estimate: Estimate = "mean",
    threshold: float = 0.75,
    mask_rate: float = 0.15,
    n_rounds: int | None = None,
    prior: tuple[float, float] = (2.0, 1.0),
    mean_prior: tuple[float, float] | None = None,
    n_draws: int = 2000,
    groups: Labels = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    gene_symbols: str | None = None,
    size_factors: SizeFactors = "auto",
    key_added: str = "imputed",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    r"""Impute dropouts within each condition, as JGNsc does (Dong et al. 2023).

    A count is 0 with probability :math:`1 - p` and otherwise Poisson with mean
    :math:`\theta \tau`, where :math:`\tau` is the cell's depth over the condition's median.
    See :doc:`/methods/imputation`. Network functions do not need this step.

    Parameters
    ----------
    adata
        Cells by genes, with counts.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    method
        ``"zip"`` replaces likely dropouts by :math:`\theta \tau`, and ``"hybrid"`` then refines
        those values by matrix completion; neither changes any other entry. ``"mcimpute"``
        estimates every entry by matrix completion, as a whole number at the median depth.
        ``"poisson"``, for UMI counts, replaces each count by its Gamma-Poisson posterior mean.
    posterior
        ``"quadrature"``, or the paper's sampler, ``"mcmc"``, which is far slower.
    estimate
        The posterior ``"mean"`` or ``"mode"`` of :math:`\theta`.
    threshold
        A zero is imputed if its probability of **not** being a dropout is at most this.
    mask_rate
        The share of imputed values that each round of the hybrid hides and completes.
    n_rounds
        By default enough to hide every value once (7), or four times (28) if those first rounds
        disagree. The paper's 50 rounds of random masks are about as precise.
    prior
        The parameters of the Beta prior on :math:`p`.
    mean_prior
        The shape and rate of a Gamma prior on :math:`\theta`. By default the paper's vague
        hyperpriors are used, and ``"poisson"`` estimates both for each gene.
    n_draws
        For ``"mcmc"``: the draws kept from each of four chains.
    {reading}
    {writing}
    rng
        A seed or generator, for the masks and the sampler.

    Returns
    -------
    None, or the copy. Writes:

    ``layers["imputed"]``
        The result. Cells and genes left out keep their counts, as does a gene in a condition
        where fewer than four cells have it.
    ``layers["imputed_dropout_prob"]``
        The probability that each entry is a dropout.
    ``var["imputed_mean_{group}"]``, ``var["imputed_nondropout_rate_{group}"]``
        :math:`\theta` and :math:`p`.
    ``var["imputed_rhat_{group}"]``
        For ``"mcmc"``: the split R-hat of the chains. Above 1.1 there is a warning.
    ``varm["imputed_{mean_count,observed_zeros,fitted_zeros,dropout_rate}"]``
        Genes by conditions, for :func:`~scjgn.pl.dropout`.
    ``obs["imputed_size_factor"]``, ``var["imputed_genes"]``, ``uns["imputed"]``
        The depth, genes and arguments used.

    Examples
    --------
    >>> adata = scjgn.datasets.simulate()
    >>> scjgn.pp.impute_zip(adata, "condition")
    >>> scjgn.tl.joint_network(adata, "condition", layer="imputed")
    """
    dropout_key = f"{key_added}_dropout_prob"
    check_writable(adata, key_added, copy=copy, kind="imputed", layers=[key_added])
    check_choice("method", method, get_args(Method))
    check_choice("posterior", posterior, get_args(Posterior))
    check_choice("estimate", estimate, get_args(Estimate))
    settings = Settings(
        method,
        posterior,
        estimate,
        threshold,
        mask_rate,
        n_rounds,
        prior,
        mean_prior,
        n_draws,
        draw_seed(rng),
    )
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
        transform="copula",
        for_network=False,
    )
    if reading.expression.kind == "imputed":
        raise ValueError(f"{reading.slot} is imputed already. Name a matrix of raw counts.")
    _check_memory(adata, reading, method)

    changes, dropout, statistics = _impute_groups(reading, settings)
    fit_check = {name: statistics.pop(name) for name in _FIT_CHECKS}
    fit_check["dropout_rate"] = 1 - statistics["nondropout_rate"]
    varm = {f"{key_added}_{name}": per_gene(adata, reading, x.T) for name, x in fit_check.items()}
    var = {
        f"{key_added}_{name}_{group}": per_gene(adata, reading, values)
        for name, rows in statistics.items()
        for group, values in zip(safe_keys(reading.groups), rows, strict=True)
    }
    if "rhat" in statistics and (unsettled := (statistics["rhat"] > _LARGEST_RHAT).any(0)).any():
        warn(
            f"The chains have not met (R-hat above {_LARGEST_RHAT}) for "
            f"{listing(adata.var_names[reading.genes[unsettled]])}. "
            "Raise n_draws, or use posterior='quadrature'."
        )
    layers = {
        key_added: changed_counts(adata, reading, changes),
        dropout_key: as_layer(adata, reading, dropout),
    }
    # What the counts tell about each gene's noise; the layer will not show it to edge tests.
    like: Transform = "nonparanormal" if method == "poisson" else "zi_zscore"
    modelled, _ = with_count_models(reading.expression, like)
    for name, values in facts_to_inherit(key_added, modelled).items():
        varm[name] = per_gene(adata, reading, values.T, 0)
    record = {
        "params": asdict(settings),
        "depth_divided_out": method == "mcimpute",
        "depth_error": modelled.depth and modelled.depth.error,
    }
    return write_layer(
        adata, key_added, "imputed", reading, record, copy=copy, layers=layers, var=var, varm=varm
    )


def _check_memory(adata: AnnData, reading: Reading, method: Method) -> None:
    n_genes, largest_group = len(reading.genes), int(reading.expression.cells.sizes.max())
    layers = _BYTES_PER_ENTRY * adata.n_obs * n_genes + bytes_to_copy_counts(adata, reading)
    require_memory(
        layers + peak_bytes(largest_group, n_genes, method),
        f"Imputing {n_genes:,} genes in {adata.n_obs:,} cells",
        "Choose fewer genes with mask_var=, or skip this step: network functions do not need it.",
    )


def _impute_groups(
    reading: Reading, settings: Settings
) -> tuple[list[np.ndarray], list[np.ndarray], dict[str, np.ndarray]]:
    """Return, per group: what to add to the counts, dropout probabilities, and gene statistics."""
    expression = reading.expression
    statistics: dict[str, np.ndarray] = defaultdict(
        lambda: np.full(expression.measured.shape, np.nan)
    )
    changes, dropout = [], []
    for k, counts in enumerate(expression.cells.collect(lambda _, block: as_dense(block))):
        changes.append(np.zeros(counts.shape, np.float32))
        dropout.append(np.zeros(counts.shape, np.float32))
        if (measured := expression.measured[k]).any():
            counts = counts[:, measured]
            found = impute(counts, expression.size_factors[expression.cells.group == k], settings)
            changes[k][:, measured] = found.values - counts
            dropout[k][:, measured] = found.dropout_prob
            observed = {
                "mean_count": counts.mean(0, float),
                "observed_zeros": (counts == 0).mean(0),
            }
            for name, values in (found.per_gene | observed).items():
                statistics[name][k, measured] = values
    return changes, dropout, statistics
