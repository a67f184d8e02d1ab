"""A list of pairs of genes, as a graph whose edges take any values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._runtime import kernel
from ...ggm._regression import Rows


@kernel
def _walk(
    indptr: np.ndarray, neighbor: np.ndarray, steps: np.ndarray, two: np.ndarray, three: np.ndarray
) -> None:
    """Sum the products of ``steps`` over the walks of two steps, and three, between neighbours."""
    row = np.zeros(len(indptr))
    first, second = steps[0], steps[1]
    for gene in range(len(indptr) - 1):
        own = range(indptr[gene], indptr[gene + 1])
        walked = False
        for entry in own:
            if first[entry] != 0:
                walked = True
                for onward in range(indptr[neighbor[entry]], indptr[neighbor[entry] + 1]):
                    row[neighbor[onward]] += first[entry] * second[onward]
        if not walked:
            continue
        for entry in own:
            two[entry] = row[neighbor[entry]]
            if len(steps) > 2:
                for back in range(indptr[neighbor[entry]], indptr[neighbor[entry] + 1]):
                    three[entry] += row[neighbor[back]] * steps[2, back]
        for other in range(len(row)):
            row[other] = 0


@dataclass(frozen=True)
class Pairs:
    """Pairs, and their CSR layout, in which each has an entry for either gene as the response."""

    source: np.ndarray
    target: np.ndarray
    indptr: np.ndarray
    response: np.ndarray
    neighbor: np.ndarray
    pair: np.ndarray
    """Per entry: its place in the list."""

    @classmethod
    def of(cls, source: np.ndarray, target: np.ndarray, n_genes: int) -> Self:
        """List each gene's pairs."""
        response, neighbor = np.r_[source, target], np.r_[target, source]
        order = np.argsort(response * np.int64(n_genes) + neighbor)
        indptr = np.r_[0, np.cumsum(np.bincount(response, minlength=n_genes))]
        return cls(
            source, target, indptr, response[order], neighbor[order], order % max(len(source), 1)
        )

    @property
    def n_genes(self) -> int:
        """All genes, with or without a pair."""
        return len(self.indptr) - 1

    def matrix(self, entries: np.ndarray) -> Rows:
        """Return genes by genes, from a value per entry."""
        return Rows(self.indptr, self.neighbor.astype(np.uint32), entries)

    def sum_by_gene(self, values: np.ndarray) -> np.ndarray:
        """Return the sum over each gene's pairs."""
        return sum(np.bincount(end, values, self.n_genes) for end in (self.source, self.target))  # type: ignore[return-value]

    def mean_by_pair(self, entries: np.ndarray) -> np.ndarray:
        """Return the mean of each pair's two entries."""
        return np.bincount(self.pair, entries, len(self.source)) / 2

    def walks(self, *steps: np.ndarray) -> np.ndarray:
        """Return, per entry, the product of the first two matrices, and of all three if given.

        Each matrix is symmetric, and is given by a value per pair.
        """
        products = np.zeros((2, len(self.pair)))
        entries = np.array(steps, dtype=float).take(self.pair, axis=1)
        _walk(self.indptr, self.neighbor.astype(np.uint32), entries, *products)
        return products
