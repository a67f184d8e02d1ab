"""Which cells come from which donor, or other replicate."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import LEFT_OUT, Cells
from ..._inference.differences import replicate_sizes
from ..columns import column
from ..messages import warn

MIN_REPLICATES, MAX_REPLICATES = 3, 2000
MIN_REPLICATE_CELLS = 5
_LIKE_REPLICATES = re.compile(
    r"(donor|patient|individual|subject|animal|mouse|replicate|sample)([ _.]?id)?", re.IGNORECASE
)


def read_replicates(adata: AnnData, name: str) -> np.ndarray:
    """Return each cell's replicate, numbered in the order of their labels, or ``LEFT_OUT``."""
    values = column(adata.obs, name, "obs")
    codes, labels = pd.factorize(values.astype(str).where(values.notna()), sort=True)
    if not 0 < len(labels) <= MAX_REPLICATES:
        raise ValueError(
            f"obs[{name!r}] has {len(labels):,} different labels, and replicate= takes from 1 to "
            f"{MAX_REPLICATES:,}. It should name each cell's donor or sample."
        )
    return np.where(codes < 0, LEFT_OUT, codes)


def choose_replicated(
    cells: Cells, replicate: np.ndarray, pairs: list[tuple[int, int]], labels: np.ndarray
) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Return the pairs of groups that have enough replicates, and each cell's replicate."""
    counts = np.count_nonzero(replicate_sizes(cells, replicate) >= MIN_REPLICATE_CELLS, axis=1)
    testable = [pair for pair in pairs if counts[list(pair)].min() >= MIN_REPLICATES]
    if len(testable) < len(pairs):
        short = [k for k in np.unique(pairs) if counts[k] < MIN_REPLICATES]
        problem = (
            f"There are too few replicates (donors): a condition needs {MIN_REPLICATES} with at "
            f"least {MIN_REPLICATE_CELLS} cells each, but "
            + ", ".join(f"{str(labels[k])!r} has {counts[k]}" for k in short)
        )
        if not testable:
            raise ValueError(
                f"{problem}. More cells cannot make up for that. With replicate=None the samples "
                "at hand can be compared, but the result says nothing of other donors."
            )
        warn(f"{problem}. These conditions are not compared.")
    tested = np.isin(cells.group, testable)
    if n_missing := np.count_nonzero(tested & (replicate == LEFT_OUT)):
        warn(f"{n_missing:,} cells have no label for their replicate and are left out.")
    # The other groups count as one replicate each, so that none of them ends up without cells.
    return testable, np.where(tested, replicate, 0)


def warn_of_ignored_replicates(adata: AnnData, n_groups: int) -> None:
    """Warn if a column seems to name replicates, when cells are taken as the unit."""
    names = [name for name in adata.obs.columns if _LIKE_REPLICATES.fullmatch(str(name))]
    if names := [name for name in names if column(adata.obs, name, "obs").nunique() > n_groups]:
        warn(
            "Cells are taken as the replicates, so differences hold for these cells, and may not "
            f"for other donors. To test that, pass replicate={names[0]!r}."
        )
