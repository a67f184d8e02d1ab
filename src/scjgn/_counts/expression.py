"""What the numeric core is told about an experiment."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .cells import Cells
from .fills import Fills

Kind: TypeAlias = Literal["counts", "fractional", "normalized", "imputed", "gaussian"]
"""Whole counts; what may be estimated counts; values with depth divided out; our own layers."""


@dataclass(frozen=True)
class Depth:
    """How deeply each cell was sequenced."""

    size_factors: np.ndarray
    """Per cell, with mean 1; 1 for cells left out."""
    totals: np.ndarray | None = None
    """The counts behind the size factors, if these include the chosen genes' own counts."""
    error: np.ndarray | None = None
    """Per group: the variance of a log size factor's error, if estimated from the chosen genes."""
    own_share: np.ndarray | None = None
    """Per group and gene: the share of the gene's variance that such an estimate absorbs."""

    @property
    def has_fixed_sum(self) -> bool:
        """Whether the shares are those in a total that was divided out, and is not this depth."""
        return self.error is not None and np.allclose(self.error, 0, atol=1e-12)

    def of_groups(self, groups: np.ndarray) -> Self:
        """Return the same depths, with what is known of their error in some groups."""
        if self.error is None or self.own_share is None:
            return self
        return replace(self, error=self.error[groups], own_share=self.own_share[groups])


class Measurement(NamedTuple):
    """Per group and gene, what stands between its true level and its score."""

    rounding_noise: np.ndarray
    """The share of the score's variance that is noise, if only dropout and rounding blur it."""
    sampling_noise: np.ndarray
    """That share, if counts are also a Poisson sample of the true level."""
    depth_loading: np.ndarray
    """How many standard deviations the score moves with an error of 1 in log depth."""

    @classmethod
    def from_zeros(cls, zero_share: np.ndarray) -> Self:
        """Bound the noise where there are no counts to model.

        At the least, zeros are the lowest levels, and only their order is lost. At the most, they
        are dropouts, and their fraction is the noise.
        """
        fraction = zero_share.clip(1e-9, 1 - 1e-9)
        edge = ndtri(fraction)
        density = np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi)
        within_zeros = fraction - edge * density - density**2 / fraction
        return cls(within_zeros.clip(0, zero_share), zero_share, np.sqrt(1 - zero_share))

    def of_genes(self, genes: np.ndarray) -> Self:
        """Return the measurement of some genes."""
        return type(self)(*(x[:, genes] for x in self))

    def of_groups(self, groups: np.ndarray) -> Self:
        """Return the measurement in some groups."""
        return type(self)(*(x[groups] for x in self))


@dataclass(frozen=True)
class Expression:
    """The chosen cells and genes."""

    cells: Cells
    kind: Kind
    measured: np.ndarray
    """Per group and gene: detected in enough cells, and not constant."""
    maximum: np.ndarray
    """Per gene: its largest value."""
    measurement: Measurement
    depth: Depth | None = None
    covariates: sparse.csr_array | None = None
    """Cells by terms."""
    fills: Fills | None = None
    """Where an imputed layer was imputed."""

    @property
    def size_factors(self) -> np.ndarray:
        """Per cell; all 1 when depth is not handled."""
        return np.ones(len(self.cells.group)) if self.depth is None else self.depth.size_factors

    def of_groups(self, groups: np.ndarray) -> Self:
        """Return some groups, numbered anew."""
        return replace(
            self,
            cells=self.cells.of_groups(groups),
            measured=self.measured[groups],
            measurement=self.measurement.of_groups(groups),
            depth=None if self.depth is None else self.depth.of_groups(groups),
        )
