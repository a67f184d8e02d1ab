"""Cell states, batches and doublets: what makes genes vary together without being linked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

_MARKER_SHARE = 0.1


def read_shares(state_shares: ArrayLike | None, n_conditions: int, n_states: int) -> np.ndarray:
    """Return conditions by states, with rows that sum to 1."""
    shares = np.ones(n_states) if state_shares is None else np.asarray(state_shares, dtype=float)
    if shares.shape not in ((n_states,), (n_conditions, n_states)):
        raise ValueError(
            f"`state_shares` has shape {shares.shape}, for {n_conditions} conditions and "
            f"n_states={n_states}."
        )
    if not (np.isfinite(shares).all() and (shares >= 0).all() and np.all(shares.sum(-1) > 0)):
        raise ValueError("`state_shares` must not be negative, nor all 0 in a condition.")
    return np.broadcast_to(shares / shares.sum(-1, keepdims=True), (n_conditions, n_states))


@dataclass(frozen=True)
class Populations:
    """The factors by which each state and each batch multiplies the genes' means.

    What is not asked for draws no random numbers, so it changes no seed's data.
    """

    states: np.ndarray
    batches: np.ndarray
    doublet_rate: float

    @classmethod
    def draw(
        cls,
        n_genes: int,
        n_states: int,
        marker_fold: float,
        n_batches: int,
        batch_sd: float,
        doublet_rate: float,
        rng: Generator,
    ) -> Self:
        """Give each state a tenth of the genes as markers, and each batch a factor per gene."""
        states, batches = np.ones((n_states, n_genes)), np.ones((1, n_genes))
        if n_states > 1:
            n_markers = min(max(round(_MARKER_SHARE * n_genes), 1), n_genes // n_states)
            markers = rng.choice(n_genes, (n_states, n_markers), replace=False)
            np.put_along_axis(states, markers, marker_fold, axis=1)
        if n_batches > 1:
            batches = rng.lognormal(0, batch_sd, (n_batches, n_genes))
        return cls(states, batches, doublet_rate)

    def draw_cells(self, n_cells: int, shares: np.ndarray, rng: Generator) -> pd.DataFrame:
        """Return each cell's state and batch, and the state of its second cell, or -1."""
        cells = pd.DataFrame({"state": 0, "batch": 0, "partner": -1}, index=range(n_cells))
        if len(shares) > 1:
            cells["state"] = rng.choice(len(shares), n_cells, p=shares)
        if len(self.batches) > 1:
            cells["batch"] = rng.integers(len(self.batches), size=n_cells)
        if self.doublet_rate:
            partners = rng.choice(len(shares), n_cells, p=shares)
            cells["partner"] = np.where(rng.random(n_cells) < self.doublet_rate, partners, -1)
        return cells

    def factors(self, state: ArrayLike, batch: ArrayLike) -> np.ndarray:
        """Return cells by genes."""
        return self.states[np.asarray(state)] * self.batches[np.asarray(batch)]

    def describe(self, cells: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return the columns of ``obs`` that say what was asked for."""
        columns = {}
        doublet = (cells["partner"] >= 0).to_numpy()
        if len(self.states) > 1:
            low, high = np.sort(cells[["state", "partner"]], axis=1).T
            names = np.array([f"s{state}" for state in range(len(self.states))], dtype=object)
            mixed = doublet & (low != high)
            columns["state"] = np.where(mixed, names[low] + "+" + names[high], names[high])
        if len(self.batches) > 1:
            columns["batch"] = cells["batch"].map("b{}".format).to_numpy()
        if self.doublet_rate:
            columns["doublet"] = doublet
        return columns
