"""Neighbourhood selection with its penalty chosen from the data."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..._runtime import progress_bar
from .._selection import (
    CLEAR_RISE,
    MOST_EDGES_PER_VALUE,
    Criterion,
    Subsample,
    given_grid,
    information_criteria,
    lambda1_grid,
    select_stable,
)
from .lasso import Neighborhoods, Rule, regress

_SUBSAMPLE_TOL = 0.03  # of the penalty: only the supports are used, and they are averaged


class SingleSelection(NamedTuple):
    """One condition's chosen precision matrix, and all that was tried."""

    precision: np.ndarray
    table: pd.DataFrame


def _edge_path(rule: Rule, correlations: np.ndarray, penalties: Sequence) -> Iterator[np.ndarray]:
    fit = None
    for penalty in penalties:
        fit = regress(correlations[0], penalty, fit, _SUBSAMPLE_TOL * penalty)
        yield fit.support(rule)


def _describe(fit: Neighborhoods, n_cells: int, rule: Rule, ebic_gamma: float) -> dict[str, float]:
    """Return a fit's row of the table. The regressions see each pair twice, hence the halves."""
    deviance = n_cells * float(np.log(fit.variances).sum()) / 2
    df = float(np.count_nonzero(fit.coefficients)) / 2
    sizes = np.array(df), np.array(n_cells), len(fit.variances)
    return {
        "n_edges": int(np.count_nonzero(fit.support(rule))) // 2,
        "df": df,
        "neg_log_likelihood": deviance / 2,
        **information_criteria(deviance, *sizes, ebic_gamma),
        "converged": fit.converged,
    }


def select_neighborhoods(
    correlation: np.ndarray,
    n_cells: int,
    *,
    lambda1: ArrayLike | None = None,
    criterion: Criterion = "bic",
    ebic_gamma: float = 0.5,
    rule: Rule = "or",
    subsample: Subsample | None = None,
    rng: int = 0,
) -> SingleSelection:
    """Walk down the penalties until the criterion and BIC have both clearly turned.

    The arguments and the table are as for :func:`select_penalties`, with one condition.
    """
    if lambda1 is None:
        grid = lambda1_grid(np.abs(np.triu(correlation, 1)).max(), n_cells**-0.5)
    else:
        grid = given_grid("lambda1", lambda1)
    stable, instability = -1, {}
    if criterion == "stars" and subsample is not None:
        path, penalties = partial(_edge_path, rule), list(grid.values[grid.coarse])
        stability = select_stable(path, subsample, np.array(n_cells), penalties, rng)
        stable = grid.coarse[stability.chosen]
        instability = dict(zip(grid.coarse, stability.instability, strict=False))

    correlation = correlation.astype(np.float32)
    criteria = {criterion, "bic"} - {"stars"}
    # With more genes than cells, the criteria can fall for ever as the penalty does.
    most_df = np.inf if grid.given else MOST_EDGES_PER_VALUE * n_cells * len(correlation)
    rows: list[dict[str, float]] = []
    best: dict[str, tuple[int, Neighborhoods]] = {}
    fit = None
    with progress_bar("Choosing the penalty", unit="fit") as bar:
        for place, penalty in enumerate(grid.values):
            fit = regress(correlation, penalty, fit)
            row = {"lambda1": penalty, **_describe(fit, n_cells, rule, ebic_gamma)}
            rows.append(row)
            bar.update()
            saturated = row["df"] > most_df
            usable = fit.converged and not saturated
            for name in criteria:
                if not place or (usable and row[name] < rows[best[name][0]][name]):
                    best[name] = place, fit
            if place == stable:
                best["stars"] = place, fit
            turned = all(row[name] > rows[best[name][0]][name] + CLEAR_RISE for name in criteria)
            if not grid.given and (turned or saturated) and place >= max(instability, default=0):
                break

    chosen, fit = best[criterion]
    table = pd.DataFrame(rows)
    if instability:
        table["instability"] = pd.Series(instability)
    table["selected"] = table.index == chosen
    return SingleSelection(fit.precision(rule), table)
