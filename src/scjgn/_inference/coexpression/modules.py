"""Modules of co-expressed genes, and how far every gene belongs to each."""

from typing import NamedTuple

import numpy as np

from ..._runtime import Rng
from ..communities import find_communities

_N_PARTNERS = 10
_TOLERANCE = 1e-3


class Modules(NamedTuple):
    """A division of genes, from the largest module down."""

    labels: np.ndarray
    """Per gene: its module, or -1."""
    membership: np.ndarray
    """Genes by modules: the correlation of the gene's true level with what drives the module."""

    @property
    def genes(self) -> list[np.ndarray]:
        """The positions of each module's genes."""
        return [np.flatnonzero(self.labels == m) for m in range(self.membership.shape[1])]


def _loadings(corr: np.ndarray, reliability: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Fit one factor to a module by weighted least squares, and return every gene's loading.

    ``corr`` has 0 on the diagonal, so that no gene counts as evidence for itself.
    """
    within, weight = corr[np.ix_(members, members)].astype(float), reliability[members]
    own, before = np.full(len(members), 0.5), np.zeros(len(members))
    while np.abs(own - before).max() > _TOLERANCE:
        squares = weight * own**2
        fitted = within @ (weight * own) / (squares.sum() - squares + 1e-9)
        own, before = (own + fitted.clip(0, 1)) / 2, own  # a full step would swing about the scale
    squares = np.zeros(len(corr))
    squares[members] = weight * own**2
    return (corr[:, members] @ (weight * own) / (squares.sum() - squares + 1e-9)).clip(-1, 1)


def memberships(corr: np.ndarray, reliability: np.ndarray, modules: list) -> np.ndarray:
    """Return genes by modules, given the positions of each module's genes."""
    corr = corr - np.diag(corr.diagonal())
    columns = [_loadings(corr, reliability, np.asarray(members)) for members in modules]
    return np.reshape(columns, (len(modules), len(corr))).T


def _seeds(strength: np.ndarray, resolution: float, rng: Rng) -> list[list[int]]:
    """Return the communities of the graph that joins each gene to its strongest partners."""
    n_partners = min(_N_PARTNERS, len(strength) - 1)
    nearest = np.argpartition(-strength, n_partners - 1, axis=1)[:, :n_partners]
    pairs = np.column_stack([np.repeat(np.arange(len(strength)), n_partners), nearest.ravel()])
    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    pairs = pairs[strength[*pairs.T] > 0]
    return find_communities(pairs, strength[*pairs.T], resolution, rng)


def find_modules(
    corr: np.ndarray,
    reliability: np.ndarray,
    linked: np.ndarray,
    *,
    resolution: float = 1.0,
    min_genes: int = 3,
    min_membership: float = 0.3,
    rng: Rng = 0,
) -> Modules:
    """Divide genes into modules.

    Parameters
    ----------
    corr
        Correlations of true levels, weighted by their probabilities.
    reliability
        Per gene: how well it is measured, from 0 to 1.
    linked
        Genes by genes: the pairs that are significant.
    resolution, min_genes, min_membership, rng
        As in :func:`scjgn.tl.modules`.
    """
    strength = corr * linked * np.sqrt(np.outer(reliability, reliability))
    np.fill_diagonal(strength, 0)
    seeds = [genes for genes in _seeds(strength, resolution, rng) if len(genes) >= min_genes]
    labels = np.full(len(corr), -1)
    for m, genes in enumerate(seeds):
        labels[genes] = m
    return Modules(labels, memberships(corr, reliability, seeds))
