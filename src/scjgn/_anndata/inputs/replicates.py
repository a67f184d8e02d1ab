"""Which cells come from which donor, or other replicate."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import LEFT_OUT, Cells
from ..._counts.strata import MIN_STRATUM_CELLS, Strata
from ..columns import column

MIN_REPLICATES, MAX_REPLICATES = 3, 2000
TOO_FEW = (
    f"There are too few replicates (donors): a condition, or a trend, needs {MIN_REPLICATES} with "
    f"at least {MIN_STRATUM_CELLS} cells each"
)


def read_replicates(adata: AnnData, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's replicate, or ``LEFT_OUT``, and the replicates' labels in order."""
    values = column(adata.obs, name, "obs")
    codes, labels = pd.factorize(values.astype(str).where(values.notna()), sort=True)
    if not 0 < len(labels) <= MAX_REPLICATES:
        raise ValueError(
            f"obs[{name!r}] has {len(labels):,} different labels, and replicate= takes from 1 to "
            f"{MAX_REPLICATES:,}. It should name each cell's donor or sample."
        )
    return np.where(codes < 0, LEFT_OUT, codes), np.asarray(labels, dtype=object)


def count_replicates(cells: Cells, replicate: np.ndarray) -> np.ndarray:
    """Return how many replicates have enough cells in each group."""
    return np.bincount(Strata.of(cells, replicate).group, minlength=cells.n_groups)


def scope(replicate: str | None) -> str:
    """Say for what a result holds."""
    if replicate is None:
        return (
            "Cells are taken as the replicates, so the result holds for these cells only. To "
            "speak of other donors or samples, name their obs column with replicate=."
        )
    return f"The labels of obs[{replicate!r}] are the replicates."
