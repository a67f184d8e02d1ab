"""Statistics of the pattern within each set."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..._runtime import sparse_times_dense
from .covariation import rows_of
from .sets import MeasuredSets, pooled_products

# Three axes span two modules that exchange members.
_N_AXES = 3
_FIRST, _SECOND = np.triu_indices(_N_AXES)
N_PATTERNS = len(_FIRST) - 1


@dataclass(frozen=True)
class Forms:
    """Sums of a_g b_h x_g x_h over pairs of different genes, for rows a and b of ``axes``."""

    axes: sparse.csr_array
    first: np.ndarray
    second: np.ndarray
    diagonal: sparse.csr_array

    @classmethod
    def of(cls, axes: sparse.csr_array, first: np.ndarray, second: np.ndarray) -> Self:
        """Take the rows that each form multiplies."""
        return cls(axes, first, second, (axes[first] * axes[second]).tocsr())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return forms by cells, given genes by cells."""
        scores = sparse_times_dense(self.axes, values)
        own = sparse_times_dense(self.diagonal, values * values)
        return scores[self.first] * scores[self.second] - own

    def null_variance(self, variance: np.ndarray) -> np.ndarray:
        """Return each form's variance if the genes were independent, given genes by strata."""
        spread, overlap = self.axes.power(2) @ variance, self.diagonal @ variance
        own = self.diagonal.power(2) @ variance**2
        all_products = spread[self.first] * spread[self.second]
        # A stratum that has none of a form's pairs leaves rounding error, which must not count.
        return np.maximum(all_products + overlap**2 - 2 * own, 1e-4 * all_products)


@dataclass(frozen=True)
class Patterns:
    """Each set's covariances between its principal axes, but for a change in proportion."""

    forms: Forms
    proportion: np.ndarray
    """Sets by patterns: each covariance over that of the first axis, in all groups together."""
    shared: np.ndarray
    """Forms by strata: what a covariance of 1 between all genes adds."""

    @classmethod
    def fit(cls, sets: MeasuredSets) -> Self:
        """Find the axes in one pass, without looking at how the groups differ."""
        axes, proportion = [], []
        for products in pooled_products(sets.levels, sets.leading):
            np.fill_diagonal(products, 0)  # where the counting noise lies
            values, vectors = (x[..., ::-1][..., :_N_AXES] for x in np.linalg.eigh(products))
            missing = _N_AXES - len(values)
            axes += [*np.pad(vectors, [(0, 0), (0, missing)]).T]
            relative = np.diag(np.pad(values, (0, missing))) / (values[0] or 1)
            proportion.append(relative[_FIRST, _SECOND][1:])
        members = [genes for genes in sets.leading for _ in range(_N_AXES)]
        offsets = _N_AXES * np.arange(len(proportion))[:, None]
        matrix = rows_of(members, len(sets.genes), axes)
        forms = Forms.of(matrix, (offsets + _FIRST).ravel(), (offsets + _SECOND).ravel())
        return cls(forms, np.array(proportion, np.float32), forms(sets.weighted.weights))

    def __call__(self, b: int, values: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """Return each set's patterns by cells, given what :class:`WeightedSets` returns."""
        shape = len(shared), len(_FIRST), -1
        forms = self.forms(values).reshape(shape)
        forms -= self.shared[:, b].reshape(shape) * shared[:, None]
        beyond = forms[:, 1:] - self.proportion[..., None] * forms[:, :1]
        return beyond.reshape(-1, values.shape[1])

    def null_variance(self, variance: np.ndarray) -> np.ndarray:
        """As :meth:`Forms.null_variance`."""
        forms = self.forms.null_variance(variance).reshape(len(self.proportion), len(_FIRST), -1)
        beyond = forms[:, 1:] + self.proportion[..., None] ** 2 * forms[:, :1]
        return beyond.reshape(-1, variance.shape[1])
