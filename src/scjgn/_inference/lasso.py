"""From residuals to a lasso network with tested edges, for each group by itself."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .. import ggm
from .._counts.moments import compute_moments
from .._counts.residuals import Residuals
from .._counts.subsampling import Subsampler, order_by_content
from .._runtime import (
    check_choice,
    n_threads,
    require_memory,
    single_threaded_blas,
    thread_map,
    with_progress,
)
from ..ggm._neighborhoods import Rule, SingleSelection, select_neighborhoods
from ..ggm._selection import ric_penalty
from .edge_table import Network
from .edges import EdgeOptions, find_edges_separately
from .joint import JointOptions

Method: TypeAlias = Literal["glasso", "mb"]
Criterion: TypeAlias = Literal["aic", "bic", "ebic", "stars", "ric"]

# Per two genes: the search and tests of each group in hand, and the correlations of all.
_BYTES, _BYTES_PER_GROUP = 110, 24


@dataclass(frozen=True)
class LassoOptions:
    """The arguments of :func:`scjgn.tl.lasso_network` that shape the fit, checked."""

    method: Method
    criterion: Criterion
    lambda1: ArrayLike | None
    ebic_gamma: float
    rule: Rule

    def __post_init__(self) -> None:
        check_choice("method", self.method, get_args(Method))
        check_choice("criterion", self.criterion, get_args(Criterion))
        check_choice("rule", self.rule, get_args(Rule))
        JointOptions(lambda1=self.lambda1, ebic_gamma=self.ebic_gamma)  # checks these two
        if self.criterion == "ric" and self.lambda1 is not None:
            raise ValueError("criterion='ric' computes the penalty. Leave out it or lambda1.")


def require_lasso_memory(n_groups: int, n_genes: int) -> None:
    """Refuse so many groups and genes if they cannot be fitted and tested in memory."""
    require_memory(
        (_BYTES * min(n_groups, n_threads()) + _BYTES_PER_GROUP * n_groups) * n_genes**2,
        f"A lasso network of {n_genes:,} genes in {n_groups} condition(s)",
        "Choose fewer genes with mask_var=, or use tl.shrinkage_network or tl.psi_network.",
    )


def _select(
    options: LassoOptions, correlation: np.ndarray, n_cells: int, **search: Any
) -> SingleSelection:
    search["ebic_gamma"] = options.ebic_gamma
    if options.method == "mb":
        return select_neighborhoods(correlation, n_cells, rule=options.rule, **search)
    found = ggm.select_penalties(correlation, n_cells, **search)
    table = found.table.drop(columns="lambda2")
    return SingleSelection(found.fit.precision[0], table)


def _fit_group(
    residuals: Residuals, k: int, correlation: np.ndarray, options: LassoOptions, seed: int
) -> SingleSelection:
    own = residuals.keep(residuals.cells.group == k)
    data = options, correlation, int(residuals.cells.sizes[k])
    if options.criterion != "ric":
        subsample = Subsampler(own) if options.criterion == "stars" else None
        return _select(
            *data,
            lambda1=options.lambda1,
            criterion=options.criterion,
            subsample=subsample,
            rng=seed,
        )
    cells = order_by_content(own.gather()[0].astype(np.float32, copy=False))
    penalty = ric_penalty(cells, np.random.default_rng(seed))
    chosen, by_bic = (
        _select(*data, lambda1=penalty, criterion="bic"),
        _select(*data, criterion="bic"),
    )
    table = pd.concat([by_bic.table.assign(selected=False), chosen.table])
    return SingleSelection(chosen.precision, table.sort_values("lambda1", ascending=False))


def fit_separately(
    residuals: Residuals, options: LassoOptions, test: EdgeOptions, seed: int
) -> Network:
    """Fit and test each group by itself."""
    moments = compute_moments(residuals)
    n_groups = len(moments.dof)

    def fit(k: int) -> tuple[sparse.csr_array, pd.DataFrame]:
        found = _fit_group(residuals, k, moments.correlation[k], options, seed)
        return sparse.csr_array(found.precision), found.table.assign(group=k)

    # These two read the cells and share out their own work, perhaps through Dask.
    each = map if options.criterion in ("stars", "ric") else thread_map
    with single_threaded_blas():
        precision, tried = zip(
            *with_progress(each(fit, range(n_groups)), "Conditions", n_groups), strict=True
        )
    selection = pd.concat(tried, ignore_index=True)
    chosen = selection.loc[selection["selected"], ["lambda1", "converged"]].to_dict("list")
    return Network.of_precision(
        precision, find_edges_separately(moments, test), {"selection": selection, **chosen}
    )
