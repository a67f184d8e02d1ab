"""Co-expression as a network: what is stored of each group's pairs."""

import numpy as np
import pandas as pd

from ..._counts.residuals import Residuals
from ..._runtime import require_memory
from ..edge_table import KINDS, Network, stored_qvalue
from ..fdr import benjamini_hochberg_among
from ..tails import normal_pvalue
from .estimate import Correlations, true_correlations
from .probability import probability_correlated

# Bytes per entry of a matrix of genes by genes: what stays for each group, and what one needs.
_BYTES_PER_GROUP, _WORKING_BYTES = 40, 72


def check_coexpression_size(n_groups: int, n_genes: int) -> None:
    """Refuse a job that cannot fit in memory."""
    require_memory(
        (_BYTES_PER_GROUP * n_groups + _WORKING_BYTES) * float(n_genes) ** 2,
        f"The co-expression of {n_genes:,} genes in {n_groups:,} conditions",
        "Use fewer genes or conditions.",
    )


def _tests(pairs: Correlations, max_qvalue: float) -> pd.DataFrame:
    tested = np.triu(np.isfinite(pairs.se), 1)
    pvalue = normal_pvalue(pairs.z[tested].astype(float))
    small = np.flatnonzero(pvalue <= max_qvalue)
    qvalue = benjamini_hochberg_among(pvalue[small], len(pvalue))
    kept = small[qvalue <= max_qvalue]
    source, target = np.divmod(np.flatnonzero(tested)[kept].astype(np.int64), len(tested))
    ends = {"source": source.astype(np.int32), "target": target.astype(np.int32)}
    return pd.DataFrame({**ends, "pvalue": pvalue[kept], "qvalue": qvalue[qvalue <= max_qvalue]})


def fit_coexpression(residuals: Residuals, artefacts: np.ndarray | None = None) -> Network:
    """Estimate and test every pair in each group, but for ``artefacts``, which share reads."""
    n_active = residuals.active.sum(1)
    max_qvalue = stored_qvalue(int((n_active * (n_active - 1) // 2).sum()))
    tables, corr, zscore, noise, nulls = [], [], [], [], []
    for k, pairs in enumerate(true_correlations(residuals)):
        if artefacts is not None:
            both_ways = artefacts.ravel(), artefacts[::-1].ravel()
            pairs.corr[both_ways], pairs.z[both_ways], pairs.se[both_ways] = 0, 0, np.inf
        probability = probability_correlated(pairs)
        corr.append(probability * pairs.corr)
        zscore.append(np.triu(pairs.z))
        noise.append(1 - pairs.reliability)
        nulls.append(pairs.null)
        table = _tests(pairs, max_qvalue)
        at = table["source"].to_numpy(), table["target"].to_numpy()
        table.insert(0, "group", np.int32(k))
        table.insert(3, "corr", corr[k][at])
        table.insert(4, "se", pairs.se[at])
        table["probability"] = probability[at]
        table["kind"] = pd.Categorical.from_codes(
            np.full(len(table), KINDS.get_loc("program")), KINDS
        )
        tables.append(table)
    results = {
        "edges": pd.concat(tables, ignore_index=True),
        "max_qvalue": max_qvalue,
        "noise": np.array(noise),
        "null": pd.DataFrame(nulls).rename(index=str),
    }
    return Network(results, {"corr": corr, "zscore": zscore})
