"""How much each link changes, and how much of that the precision of measurement could explain."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..._runtime import symmetric_matrix, upper_triangle
from .partial import Regressions, choose_neighbours, partial_correlations
from .reliability import Reliability

# A little noise in every gene keeps the regressions solvable, even with identical genes.
_LARGEST_DILUTION = 0.998
# Where noise seems to be all that is left of a gene, its odds rest on the error of both estimates.
_MOST_NOISE = 0.9
# The leak is of first order. What it omits is taken to be half as large.
_LEAK_ERROR = 0.5
# Leaves most cells for the test.
_CELLS_PER_NEIGHBOUR = 5


def shared_neighbours(pooled: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Choose the genes to regress each gene on: few enough for the smallest group."""
    most = int(n_cells.min()) // _CELLS_PER_NEIGHBOUR
    # Where the genes have a fixed sum, half of the others already predict each too well.
    neighbours = choose_neighbours(pooled, n_cells, min(most, max(len(pooled) // 3, 10)))
    # Each neighbour costs a cell, and a hub is chosen by more genes than a small group can afford.
    strength, most = np.where(neighbours, -abs(pooled), np.inf), min(most, len(pooled) - 1)
    affordable = strength < np.partition(strength, most, axis=1)[:, [most]]
    return affordable & affordable.T


@dataclass(frozen=True)
class Effects:
    """The groups' partial correlations as Fisher's z, with each gene equally precise in all."""

    z: np.ndarray
    """Groups by pairs."""
    slope: np.ndarray
    """Per group: its coefficient in the change."""
    neighbours: np.ndarray
    partial_variance: np.ndarray
    """Groups by genes."""
    noise: np.ndarray
    """Per gene: its share of the variance, once equal in all groups."""
    attenuation_variance: np.ndarray
    """Per gene: the variance of what is left of the change in its log attenuation."""
    residual_weights: list[sparse.csr_array]
    """Per group: turn scores into residuals, by the regressions that hold if no group differs."""
    residual_correlation: list[np.ndarray]

    @classmethod
    def fit(
        cls,
        correlations: np.ndarray,
        n_cells: np.ndarray,
        slope: np.ndarray,
        reliability: Reliability,
        *,
        partial: bool,
    ) -> Self:
        """Take the groups' correlations, and compare them or their partial ones."""
        share, log_variance = reliability.fit(correlations, n_cells, slope)
        # What adding independent noise to the better measured groups would give on average.
        dilutions = _LARGEST_DILUTION * np.sqrt(share.min(0) / share)
        diluted = correlations * dilutions[:, :, None] * dilutions[:, None, :]
        np.einsum("kuu->ku", diluted)[:] = 1
        # Each group counts alike, or a small one's own links would be missed.
        pooled = diluted.mean(0)
        neighbours = shared_neighbours(pooled, n_cells) if partial else np.zeros_like(pooled, bool)
        common, z, variances, weights, remaining = (
            Regressions.fit(pooled, neighbours),
            [],
            [],
            [],
            [],
        )
        for correlation, dilution in zip(diluted, dilutions, strict=True):
            own, variance = partial_correlations(correlation, neighbours)
            left, sd = common.residuals(correlation)
            z.append(upper_triangle(own))
            variances.append(variance)
            weights.append((common.weights * dilution / sd[:, None]).tocsr())
            remaining.append(left.astype(np.float32))
        per_gene = np.array(variances), 1 - share.min(0), log_variance / 4
        return cls(np.array(z), slope, neighbours, *per_gene, weights, remaining)

    def _on_links(self, values: np.ndarray) -> sparse.csr_array:
        """Return genes by genes, with the values of the pairs that are neighbours."""
        source, target = np.nonzero(np.triu(self.neighbours))
        on_links = values[upper_triangle(self.neighbours)]
        return symmetric_matrix(on_links, source, target, len(self.neighbours))

    def _leak(self, pcor: sparse.csr_array, variance: np.ndarray) -> np.ndarray:
        """Return the change that changes in adjacent links cause in each pair.

        Regressing on a noisy gene w does not fully block the path u - w - v: to first order it
        leaves pcor_uw pcor_wv k_w, where k_w is the odds of noise in w's partial variance. And a
        gene whose partial variance falls has more of it in noise, which weakens all its links.
        """
        share = np.minimum(self.noise / self.partial_variance.mean(0), _MOST_NOISE)
        odds = share / (1 - share)
        change = self.slope @ np.tanh(self.z)
        change *= 1 - 2 * variance / np.maximum(change**2, 2 * variance)  # 0 unless AIC keeps it
        freed = odds * (self.slope @ np.log(self.partial_variance)) / 2
        one_way = ((pcor * odds) @ self._on_links(change) + pcor * freed).toarray()
        return upper_triangle(one_way + one_way.T)

    def _misfit(self, pcor: sparse.csr_array) -> np.ndarray:
        """Return the variance that errors in attenuation give a pair, by its genes and by paths."""
        error = self.attenuation_variance / self.partial_variance.mean(0) ** 2
        own = self.z.mean(0) ** 2 * upper_triangle(error[:, None] + error)
        squares = pcor * pcor
        return own + upper_triangle(((squares * (4 * error)) @ squares).toarray())

    @property
    def refitted(self) -> np.ndarray:
        """By pairs: what each group's own regressions add to the change under common ones."""
        common = [upper_triangle(x) for x in self.residual_correlation]
        return self.slope @ (
            self.z - np.arctanh(np.clip(common, -_LARGEST_DILUTION, _LARGEST_DILUTION))
        )

    def beyond_noise(self, change: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the part of each change that no leak explains, and its systematic variance."""
        pcor = self._on_links(np.tanh(self.z).mean(0))
        leak = self._leak(pcor, variance)
        left = np.clip(0, change - np.maximum(leak, 0), change - np.minimum(leak, 0))
        return left, self._misfit(pcor) + (_LEAK_ERROR * leak) ** 2
