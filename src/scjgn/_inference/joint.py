"""From moments to a joint network with tested edges."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from .. import ggm
from .._counts.moments import Moments
from .._runtime import check_choice, check_share, require_memory, thread_map
from ..ggm._adaptive import AdaptiveWeights
from ..ggm._covariance_selection import fit_on_graph
from ..ggm._selection import Criterion
from ..ggm._solver import PenaltyName
from .edge_table import Network
from .edges import EdgeOptions, find_edges

# Per group and pair of genes: the moments, and with them the fits that a lasso's search keeps.
_BYTES_PER_ENTRY, _BYTES_WITH_LASSO = 40, 120
EDGE_QVALUE = 0.05
"""The default matrix is fitted on the edges up to this q-value."""
_POWER_OF_CELLS = {"sqrt": 0.5, "equal": 0.0, "n_cells": 1.0}


def _check_penalty(name: str, value: ArrayLike | None, *, may_be_zero: bool) -> None:
    if value is None:
        return
    grid = np.atleast_1d(np.asarray(value))
    if grid.dtype.kind not in "iuf" or grid.ndim > 1 or not grid.size:
        raise TypeError(f"{name} must be a number, a list of numbers, or None; not {value!r}.")
    if not np.all(np.isfinite(grid) & (grid >= 0 if may_be_zero else grid > 0)):
        raise ValueError(f"{name} must be {'zero or ' * may_be_zero}positive, not {value!r}.")


@dataclass(frozen=True)
class JointOptions:
    """The arguments of :func:`scjgn.tl.joint_network` that shape the fit, checked."""

    penalty: PenaltyName | None = None
    lambda1: ArrayLike | None = None
    lambda2: ArrayLike | None = None
    criterion: Criterion | None = None
    ebic_gamma: float = 0.5
    weights: Any = "sqrt"
    adaptive_weights: AdaptiveWeights = "continuous"

    def __post_init__(self) -> None:
        check_choice(
            "penalty", "fused" if self.penalty is None else self.penalty, get_args(PenaltyName)
        )
        check_choice(
            "criterion", "aic" if self.criterion is None else self.criterion, get_args(Criterion)
        )
        check_choice("adaptive_weights", self.adaptive_weights, get_args(AdaptiveWeights))
        if isinstance(self.weights, str):
            check_choice("weights", self.weights, _POWER_OF_CELLS)
        _check_penalty("lambda1", self.lambda1, may_be_zero=False)
        _check_penalty("lambda2", self.lambda2, may_be_zero=True)
        check_share("ebic_gamma", self.ebic_gamma)

    @property
    def is_lasso(self) -> bool:
        """Whether the user asked for the lasso's matrix."""
        return any(
            x is not None for x in (self.penalty, self.lambda1, self.lambda2, self.criterion)
        )

    @property
    def params(self) -> dict[str, Any]:
        """The arguments to store."""
        defaults = {"penalty": self.penalty or "fused", "criterion": self.criterion or "aic"}
        return vars(self) | defaults if self.is_lasso else {}

    def condition_weights(self, n_cells: np.ndarray) -> np.ndarray:
        """Return each condition's weight: as given, or a power of its cells with mean 1."""
        if isinstance(self.weights, str):
            weights = n_cells ** _POWER_OF_CELLS[self.weights]
            return weights / weights.mean()
        weights = np.asarray(self.weights, dtype=float)
        if weights.shape != n_cells.shape or not np.all(np.isfinite(weights) & (weights > 0)):
            raise ValueError(
                f"weights must be {len(n_cells)} positive numbers, one per condition, "
                f"not {self.weights!r}."
            )
        return weights


def check_joint_size(n_groups: int, n_genes: int, *, is_lasso: bool) -> None:
    """Refuse, before the cells are scored, a fit that memory cannot hold."""
    require_memory(
        (_BYTES_WITH_LASSO if is_lasso else _BYTES_PER_ENTRY) * n_groups * n_genes**2,
        f"A joint network of {n_genes:,} genes in {n_groups} condition(s)",
        "Choose fewer genes, or use tl.psi_network or tl.pathway_networks.",
    )


def fit_on_edges(moments: Moments, test: EdgeOptions) -> Network:
    """Test every pair, and fit each group's precision matrix on its edges."""
    tests, moments = find_edges(moments, test)
    edges = tests.table[tests.table["qvalue"] <= EDGE_QVALUE]
    group, source, target = (edges[name].to_numpy() for name in ("group", "source", "target"))
    fits = thread_map(
        lambda k: fit_on_graph(moments.correlation[k], source[group == k], target[group == k]),
        range(len(moments.dof)),
    )
    precision, ridge, converged = zip(*fits, strict=True)
    summary = tests.details["edge_test"]
    convergence = {
        "converged": all(converged) and summary["converged"],
        "n_iter": summary["n_iter"],
        "ridge": ridge,
    }
    return Network.of_precision(precision, tests, {"convergence": convergence})


def fit_joint(
    moments: Moments,
    options: JointOptions,
    test: EdgeOptions,
    subsample: Callable | None = None,
    rng: Any = 0,
) -> Network:
    """Test every pair, and fit the matrices. StARS needs ``subsample``."""
    if not options.is_lasso:
        return fit_on_edges(moments, test)
    selection = ggm.select_penalties(
        moments.correlation,
        moments.n_cells,
        lambda1=options.lambda1,
        lambda2=options.lambda2,
        penalty=options.penalty or "fused",
        weights=options.condition_weights(moments.n_cells),
        criterion=options.criterion or "aic",
        ebic_gamma=options.ebic_gamma,
        adaptive_weights=options.adaptive_weights,
        active=moments.active,
        subsample=subsample,
        rng=rng,
    )
    fit = selection.fit
    details = {
        "selection": selection.table,
        "lambda1": selection.lambda1,
        "lambda2": selection.lambda2,
        "convergence": {"converged": fit.converged, "gap": fit.gap, "n_iter": fit.n_iter},
    }
    tests, _ = find_edges(moments, test)
    return Network.of_precision(fit.precision, tests, details, frequency=selection.frequency)
