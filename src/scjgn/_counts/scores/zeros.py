"""Whether a gene's excess zeros are dropouts, or cells in which it is off.

Its own counts cannot tell. Other genes can: a dropout says nothing about them, whereas a gene that
is off is at its lowest level. So each gene is scored both ways, and the likelihood ratio is that of
its correlations with other genes under either scoring. The fraction of genes that are off, which
belongs mostly to the protocol, is their common prior.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ..expression import Expression
from ..model import CountModel
from ..sources.blocks import Block, clean_block
from ..two_groups import two_group_posterior
from .copula import CopulaScorer

# These bound the cost to a small part of the main correlations'. What they leave of the evidence
# still settles the prior, which then decides for genes that have no partner here.
_MAX_PARTNERS, _MAX_CELLS = 128, 5000
# Before the data, a gene has one partner, at a correlation of about this size.
_TYPICAL_CORRELATION = 0.2
_PER_GENE = ("mean", "size", "dropout", "off")


def _product_sums(
    scorers: list[list[CopulaScorer]],
    genes: np.ndarray,
    partners: np.ndarray,
    k: int,
    block: Block,
    depth: np.ndarray,
) -> tuple:
    block = clean_block(block, genes)
    scores = np.array([scorer(block, depth) for scorer in scorers[k]])
    others = scores[:, :, partners].sum(0)
    squares = np.einsum("scg,scg->sg", scores, scores)
    return scores.sum(1), squares, (others**2).sum(0), others.T @ scores


def _log_evidence(sums: tuple, partners: np.ndarray, n_cells: int) -> np.ndarray:
    """Return, per scoring and gene, the log Bayes factor for its having partners."""
    total, squares, others_squares, products = sums
    others = total[:, partners].sum(0)
    covariance = products - others[:, None] * total[:, None] / n_cells
    variances = (others_squares - others**2 / n_cells)[:, None] * (squares - total**2 / n_cells)[
        :, None
    ]
    z_squared = n_cells * covariance**2 / np.where(variances > 0, variances, np.inf)
    z_squared[:, np.arange(len(partners)), partners] = 0
    spread = 1 + n_cells * _TYPICAL_CORRELATION**2
    if_linked = (z_squared * (1 - 1 / spread) - np.log(spread)) / 2
    return np.logaddexp(0, if_linked - np.log(len(partners))).sum(1)


def tell_zeros_apart(
    expression: Expression, models: list[CountModel], depth_order: np.ndarray
) -> list[CountModel]:
    """Return the models with each gene's excess zeros shared between dropout and being off.

    Among many cells, those that are evenly spaced in ``depth_order`` are read.
    """
    inflated = np.array([model.dropout > 0 for model in models])
    if not inflated.any():
        return models
    detection = np.mean([1 - model.observed_zeros for model in models], axis=0)
    counted = np.mean([model.mean_count for model in models], axis=0)
    best_seen = np.lexsort((-counted, -detection))[:_MAX_PARTNERS]
    genes = np.union1d(np.flatnonzero(inflated.any(0)), best_seen)
    partners, scorers = np.searchsorted(genes, best_seen), []
    for model in models:
        own = replace(model, **{name: getattr(model, name)[genes] for name in _PER_GENE})
        both = own, own.with_genes_off(np.ones(len(genes)))
        scorers.append([CopulaScorer.from_model(x, expression.maximum[genes]) for x in both])

    cells = expression.cells.sample(_MAX_CELLS, depth_order)
    sums = cells.sum(
        partial(_product_sums, scorers, genes, partners), np.log(expression.size_factors)
    )
    log_ratio, off = np.zeros((2, *inflated.shape))
    for k, own_sums in enumerate(sums):
        if_dropout, if_off = _log_evidence(own_sums, partners, cells.sizes[k])
        log_ratio[k, genes] = if_off - if_dropout
    off[inflated] = two_group_posterior(log_ratio[inflated])
    return [model.with_genes_off(fraction) for model, fraction in zip(models, off, strict=True)]
