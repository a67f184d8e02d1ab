"""The published tests of shrunk partial correlations."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from ..._runtime import pair_genes
from ...ggm._shrinkage import Shrinkage
from ..edge_table import KINDS
from ..fdr import benjamini_hochberg_among
from .correlation_null import correlation_pvalue, sorted_sizes, strong_pairs
from .empirical_null import fit_empirical_null
from .shrunk_null import V1_SIMULATIONS, simulate_k

Test: TypeAlias = Literal["refit", "fdrtool", "shrunk_v1", "shrunk_v2"]
_Tested: TypeAlias = tuple[np.ndarray, dict[str, np.ndarray], dict[str, float]]
"""Positions among the pairs, columns for those, and the null's parameters."""

MIN_GENES_FOR_FDRTOOL = 5


def _fdrtool(fit: Shrinkage, max_qvalue: float) -> _Tested:
    pcor = fit.pair_values()
    sizes = sorted_sizes(pcor)
    null = fit_empirical_null(pcor, sizes)

    def passes(size: np.ndarray, share: np.ndarray) -> np.ndarray:
        pvalue = correlation_pvalue(size, null.kappa)
        return np.minimum(null.qvalue(pvalue), pvalue / share) <= max_qvalue

    pairs = strong_pairs(pcor, passes, sizes)
    pvalue = correlation_pvalue(pcor[pairs], null.kappa)
    columns = {
        "pvalue": pvalue,
        "qvalue": null.qvalue(pvalue),
        "lfdr": null.local_fdr(pvalue),
        "qvalue_bh": benjamini_hochberg_among(pvalue, len(pcor)),
    }
    return pairs, columns, {"kappa": null.kappa, "eta0": null.eta0, "cutoff": null.cutoff}


def _shrunk(fit: Shrinkage, max_qvalue: float, n_simulations: int, seed: int) -> _Tested:
    k = simulate_k(fit, n_simulations, np.random.default_rng(seed))
    values = fit.pair_values(((1 - fit.intensity) * fit.diagonal) ** -0.5)
    pairs = strong_pairs(values, lambda u, share: correlation_pvalue(u, k) <= max_qvalue * share)
    pvalue = correlation_pvalue(values[pairs], k)
    qvalue = benjamini_hochberg_among(pvalue, len(values))
    return pairs, {"pvalue": pvalue, "qvalue": qvalue}, {"kappa": k}


def shrinkage_edge_tests(
    fit: Shrinkage, active: np.ndarray, k: int, test: Test, max_qvalue: float, seed: int
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return the rows of :class:`EdgeTests` for group ``k``, and the parameters of its null.

    The fit is over the group's active genes.
    """
    genes = np.flatnonzero(active).astype(np.int32)
    null: dict[str, float] = {}
    if fit.intensity == 1 or len(genes) < 2:
        pairs, columns = np.empty(0, int), dict.fromkeys(("pvalue", "qvalue"), np.empty(0))
    elif test == "fdrtool":
        pairs, columns, null = _fdrtool(fit, max_qvalue)
    else:
        n_simulations = V1_SIMULATIONS if test == "shrunk_v1" else 1
        pairs, columns, null = _shrunk(fit, max_qvalue, n_simulations, seed)

    stored = np.minimum(columns["qvalue"], columns.get("qvalue_bh", 1)) <= max_qvalue
    kept = np.flatnonzero(stored)[np.argsort(pairs[stored])]
    source, target = pair_genes(pairs[kept], len(genes))
    table = {
        "group": np.full(len(kept), k, dtype=np.int32),
        "source": genes[source],
        "target": genes[target],
        "pcor": -fit.entries(source, target) / np.sqrt(fit.diagonal[source] * fit.diagonal[target]),
    }
    table |= {name: x[kept] for name, x in columns.items()}
    # These tests know nothing of programmes, and only fdrtool has a posterior.
    table["probability"] = 1 - table["lfdr"] if "lfdr" in table else np.full(len(kept), np.nan)
    return pd.DataFrame(table).assign(kind=pd.Categorical.from_codes(0 * kept, KINDS)), null
