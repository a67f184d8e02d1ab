"""What each cell adds to the mean covariance over a set's pairs of genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..._runtime import sparse_times_dense


def rows_of(
    members: Sequence[np.ndarray], n_genes: int, values: Sequence[np.ndarray] | None = None
) -> sparse.csr_array:
    """Return sets by genes, with the given values, or 1, at each set's members."""
    genes = np.concatenate(members)
    data = np.ones(len(genes)) if values is None else np.concatenate(values)
    starts = np.cumsum([0, *map(len, members)])
    return sparse.csr_array((data.astype(np.float32), genes, starts), (len(members), n_genes))


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with 0 where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


@dataclass(frozen=True)
class Covariation:
    """Sums over pairs of different genes, which counting noise does not bias.

    A sum over a set's pairs is the square of a sum over its genes, less their squares, so its
    cost grows with the genes and not with the pairs.
    """

    sums: sparse.csr_array
    """The sets; their members in the background; and the background."""

    @classmethod
    def of(cls, members: Sequence[np.ndarray], background: np.ndarray) -> Self:
        """Take the sets' genes, and a mask of those that show what all genes share."""
        shared = [genes[background[genes]] for genes in members]
        return cls(rows_of([*members, *shared, np.flatnonzero(background)], len(background)))

    def products(self, values: np.ndarray) -> np.ndarray:
        """Return 3 by sets by cells: sums in the set, between it and the rest, and in the rest."""
        (own, rest), (own_squares, rest_squares) = map(self._totals, (values, values * values))
        return np.array([own * own - own_squares, own * rest, rest * rest - rest_squares])

    def _totals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = sparse_times_dense(self.sums, values)
        own, shared = np.split(totals[:-1], 2)
        return own, totals[-1] - shared

    def pair_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return what :meth:`products` gives if all covariances are 1, given genes by strata."""
        totals = self.products(weights)
        # What is left of a difference of single-precision sums, where there is no pair.
        rounding = 1e-5 * np.square(self.sums @ weights)
        least = np.array([rounding[: len(totals[0])], 0 * totals[1], 0 * totals[2] + rounding[-1]])
        totals[totals <= least] = 0
        totals[1:, totals[1:].min(0) == 0] = 0
        return totals

    def __call__(self, values: np.ndarray, pair_weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each cell's mean product in each set, and the part that all genes share.

        An error in depth, or closure, multiplies all of a cell's genes by one factor. Whether or
        not that follows the set, it adds as much to the set's own products as to twice those with
        the other genes, less theirs among themselves.
        """
        within, between, rest = ratio(self.products(values), pair_weights)
        return within, (2 * between - rest) * (pair_weights[0] > 0)
