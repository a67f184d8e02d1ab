"""Assigning any cell to one of the states that a sample showed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .clustering import one_hot

# Hundreds of states stay apart in so many dimensions, and the cost grows with their square.
_MAX_AXES = 50


@dataclass(frozen=True)
class Classifier:
    """Quadratic discriminant analysis in the space that the states' means span."""

    axes: np.ndarray
    """Genes by dimensions."""
    means: np.ndarray
    """States by dimensions."""
    whiteners: np.ndarray
    """Per state: the matrix that gives its cells unit covariance."""
    offsets: np.ndarray
    """Groups by states: the log of the state's proportion, and of its density's constant."""

    @classmethod
    def fit(
        cls, values: np.ndarray, labels: np.ndarray, group: np.ndarray, n_groups: int, floor: float
    ) -> Self:
        """Learn from a sample's values and labels; ``floor`` is added to each gene's variance."""
        members = one_hot(labels)
        sizes = members.sum(1)
        means = members @ values / sizes[:, None]
        within = (np.einsum("cg,cg->g", values, values) - sizes @ means**2) / len(values)
        scale = (within.clip(0) + floor) ** -0.5
        directions = np.linalg.svd((means - means.mean(0)) * scale, full_matrices=False)[2]
        axes = (directions[: min(len(means) - 1, _MAX_AXES)] * scale).T
        centres = (means @ axes).astype(float)
        centred = values @ axes - centres[labels]
        n_axes = axes.shape[1]
        pooled = centred.T @ centred / len(values) + 1e-3 * np.eye(n_axes)
        # A small state's covariance leans on the pooled one, as if that came from a few cells more.
        scatter = np.array([centred[x].T @ centred[x] for x in members > 0])
        n_prior = n_axes + 2
        covariances = (scatter + n_prior * pooled) / (sizes + n_prior)[:, None, None]
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1)
        counts = np.tile(
            sizes / sizes.sum(), (n_groups, 1)
        )  # one cell more, spread over the states
        np.add.at(counts, (group, labels), 1)
        return cls(axes, centres, whiteners, np.log(counts) + np.linalg.slogdet(whiteners)[1])

    def __call__(self, values: np.ndarray, group: int | np.ndarray) -> np.ndarray:
        """Return each cell's most probable state."""
        points = values @ self.axes
        distances = [
            np.square((points - mean) @ whitener).sum(1)
            for mean, whitener in zip(self.means, self.whiteners, strict=True)
        ]
        return (self.offsets[group] - np.column_stack(distances) / 2).argmax(1)
