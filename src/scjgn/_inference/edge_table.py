"""The table of tested edges that every estimator gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# Every test of a small network is kept; of a larger one, those up to this q-value.
MAX_COMPLETE_TESTS = 250_000
MAX_STORED_QVALUE = 0.25
KINDS = pd.Index(["direct", "program"], dtype=object)


def stored_qvalue(n_tests: int) -> float:
    """Return the q-value up to which so many tests are kept."""
    return 1.0 if n_tests <= MAX_COMPLETE_TESTS else MAX_STORED_QVALUE


@dataclass(frozen=True)
class EdgeTests:
    """Tested pairs, up to a q-value."""

    table: pd.DataFrame
    """``group``, ``source`` and ``target`` as positions, then ``pcor``, ``pvalue``, ``qvalue``."""
    max_qvalue: float
    details: Mapping[str, Any] = field(default_factory=dict)
    """What the test fitted, to store beside the table."""


@dataclass(frozen=True)
class Network:
    """What an estimator returns for the groups that it fitted together."""

    results: Mapping[str, Any]
    """Tables and numbers, among them ``edges`` and ``max_qvalue``."""
    matrices: Mapping[str, Sequence[Any] | np.ndarray] = field(default_factory=dict)
    """By name, a dense or sparse matrix of genes by genes for each group."""
    factors: Sequence[np.ndarray | None] = ()
    """Per group, F such that the precision is -F F' off the diagonal, if it is not stored whole."""

    @classmethod
    def of_precision(
        cls,
        precision: Sequence[Any] | np.ndarray,
        tests: EdgeTests,
        details: Mapping[str, Any],
        factors: Sequence[np.ndarray | None] = (),
        **others: Any,
    ) -> "Network":
        """Return the network of these precision matrices, with ``others`` that are not None."""
        stored = [sparse.csr_array(matrix) for matrix in precision]
        matrices = {"precision": stored, "pcor": [partial_correlation(x) for x in stored]}
        matrices |= {name: x for name, x in others.items() if x is not None}
        results = {"edges": tests.table, "max_qvalue": tests.max_qvalue, **tests.details, **details}
        return cls(results, matrices, factors)


def is_listed(table: pd.DataFrame, pairs: np.ndarray) -> np.ndarray:
    """Tell which rows of an edge table join one of these pairs of genes, given as two rows."""
    first, second = np.sort(pairs, axis=0).astype(np.int64)
    return np.isin(
        (table["source"].to_numpy(np.int64) << 32) + table["target"], (first << 32) + second
    )


def without_pairs(table: pd.DataFrame, pairs: np.ndarray | None) -> pd.DataFrame:
    """Return an edge table without some pairs of genes."""
    return table if pairs is None else table[~is_listed(table, pairs)].reset_index(drop=True)


def partial_correlation(precision: Any) -> Any:
    """Return -T_uv / sqrt(T_uu T_vv), with 1 on the diagonal, for a dense or sparse T."""
    scale = precision.diagonal() ** -0.5
    if not sparse.issparse(precision):
        pcor = 0 - precision * np.outer(scale, scale)
        np.fill_diagonal(pcor, 1)
        return pcor
    entries = sparse.coo_array(precision)
    row, column = entries.row, entries.col
    values = np.where(row == column, 1, -entries.data * (scale[row] * scale[column]))
    return sparse.csr_array((values, (row, column)), shape=precision.shape)
