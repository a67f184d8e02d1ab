"""Cells of one state that also hold a cell of another, as two cells in one droplet do.

They are too few, and too like the larger of their two cells, for principal components to show.
But they have the genes of the other state that their own lacks, and as many of these as a whole
cell has. The number of such genes is Poisson, in a mixture of single cells and doublets.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp

# A gene is foreign to a state if another has it so many times as often, and in so many of its
# cells that this is known. Other genes would add their own variation, and little evidence.
_FOREIGN_RATIO = 4
_LEAST_RATE = 0.1
_MIN_DOUBLETS = 3
# A cell "has" a gene that is rare in its state if it has any count, and another if it is above
# this quantile, which leaves room for the doublets themselves.
_HIGH = 0.9
# Enough cells of a state to know the share that have a gene.
_CELLS_FOR_RATES = 300
_START_SHARE = 0.01
# In cells.
_TOLERANCE = 0.05


def _rates(detected: np.ndarray) -> np.ndarray:
    return (detected.sum(0, dtype=np.int32) + 0.5) / (len(detected) + 1)


def _log_ratios(counts: np.ndarray, expected: np.ndarray, extra: np.ndarray) -> np.ndarray:
    """Return the Poisson log-likelihood ratio of a mean of ``expected + extra`` to ``expected``."""
    return counts * np.log1p(extra / expected) - extra


@dataclass(frozen=True)
class Mixture:
    """One state's single cells, and its doublets with some other states."""

    partners: np.ndarray
    foreign: np.ndarray
    """Genes by partners: 1 for the partner's genes that this state lacks."""
    background: np.ndarray
    """Per partner: the share of a single cell's detected genes that are foreign."""
    extra: np.ndarray
    """Per partner: the foreign genes that one of its cells adds."""
    log_odds: np.ndarray
    """Per partner: of a doublet with it, against a single cell."""

    @classmethod
    def fit(cls, detected: np.ndarray, rates: np.ndarray) -> Self:
        """Fit by EM, given the share of cells that have each gene in each state.

        Partners are dropped, the weakest first, until each is worth its place.
        """
        own = _rates(detected)
        foreign = (rates > _FOREIGN_RATIO * own) & (rates > _LEAST_RATE)
        partners = np.flatnonzero(foreign.any(1))
        extra = (foreign * (rates - own)).sum(1)[partners]
        genes = foreign[partners].T.astype(np.float32)
        counts, sizes = (detected @ genes).astype(float), detected.sum(1, dtype=float) + 1
        n_cells, kept = len(sizes), np.arange(len(partners))
        single, doublets = np.ones(n_cells), np.full(len(partners), _START_SHARE * n_cells)
        while True:
            background = (single @ counts[:, kept] + 1) / (single @ sizes + 1)
            log_odds = np.log((doublets + 1e-9) / (single.sum() + 1))
            evidence = _log_ratios(counts[:, kept], np.outer(sizes, background), extra[kept])
            joint = np.column_stack([np.zeros(n_cells), evidence + log_odds])
            posterior = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
            before, single, doublets = doublets, posterior[:, 0], posterior[:, 1:].sum(0)
            if (np.abs(doublets - before) > _TOLERANCE).any():
                continue
            # The log-likelihood that would be lost without a partner, against a penalty as in BIC.
            gain = -np.log1p(-posterior[:, 1:].clip(max=1 - 1e-12)).sum(0) - doublets
            weak = (gain < np.log(n_cells)) | (doublets < _MIN_DOUBLETS)
            if not weak.any():
                return cls(partners[kept], genes[:, kept], background, extra[kept], log_odds)
            stays = doublets > _TOLERANCE * 10
            stays[np.where(weak, gain, np.inf).argmin()] = False
            kept, doublets = kept[stays], doublets[stays]

    def __call__(self, detected: np.ndarray) -> np.ndarray:
        """Return each cell's most probable partner, or -1 for a single cell."""
        expected = np.outer(detected.sum(1) + 1, self.background)
        joint = _log_ratios(detected @ self.foreign, expected, self.extra) + self.log_odds
        best = np.column_stack([np.zeros(len(joint)), joint]).argmax(1)
        return np.r_[-1, self.partners][best]


@dataclass(frozen=True)
class Doublets:
    """Each state's mixture."""

    levels: np.ndarray
    """States by genes: the value above which a cell has the gene."""
    mixtures: list[Mixture]

    @classmethod
    def fit(cls, values: np.ndarray, labels: np.ndarray) -> Self:
        """Learn from a sample's values and states."""
        states = [values[labels == s] for s in range(labels.max() + 1)]
        thinned = [x[:: -(-len(x) // _CELLS_FOR_RATES)] for x in states]
        lowest = values.min(0)  # no count, which scaling may have moved from 0
        levels, mixtures = [], []
        for own, few in zip(states, thinned, strict=True):
            is_rare = _rates(few > lowest) < 1 / _FOREIGN_RATIO
            level = np.where(is_rare, lowest, np.sort(few, axis=0)[int(_HIGH * len(few))])
            # Beside a second cell, a cell's share of the total is halved; its counts remain.
            needed = np.where(is_rare, lowest, level + np.float32(np.log(2)))
            rates = np.array([_rates(x > needed) for x in thinned])
            levels.append(level)
            mixtures.append(Mixture.fit(own > level, rates))
        return cls(np.array(levels), mixtures)

    def __call__(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each cell's partner, or -1 for a single cell."""
        partners = np.full(len(labels), -1)
        for state, mixture in enumerate(self.mixtures):
            if len(mixture.partners):
                rows = labels == state
                partners[rows] = mixture(values[rows] > self.levels[state])
        return partners
