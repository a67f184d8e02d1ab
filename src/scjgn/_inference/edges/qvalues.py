"""From the probability of each link to the false discovery rate of a list of edges."""

import numpy as np
import pandas as pd

from ..._runtime import pair_genes
from ..edge_table import EdgeTests, stored_qvalue
from ..tails import normal_pvalue
from .propagation import EdgePosterior

# However sure the other groups are, a link counts only where the group's own cells show it.
_LARGEST_OWN_PVALUE = 0.1


def _group_table(posterior: EdgePosterior, k: int, complete: bool) -> pd.DataFrame:
    z, scale, pcor = (x[k] for x in posterior.evidence)
    probability = np.zeros(len(z))
    probability[posterior.candidates] = posterior.probability[k]
    pairs = (
        np.flatnonzero(scale > 0)
        if complete
        else posterior.candidates[scale[posterior.candidates] > 0]
    )
    pvalue = normal_pvalue(z[pairs].astype(float))
    false = np.where(pvalue <= _LARGEST_OWN_PVALUE, 1 - probability[pairs], 1).clip(0, 1)
    order = np.lexsort((pvalue, false))
    pairs, pvalue = pairs[order], pvalue[order]
    qvalue = np.cumsum(false[order]) / np.arange(1, len(pairs) + 1)
    listed = posterior.pairs
    source, target = pair_genes(pairs, posterior.n_genes) if listed is None else listed[:, pairs]
    return pd.DataFrame(
        {
            "group": np.full(len(pairs), k, dtype=np.int32),
            "source": source,
            "target": target,
            "pcor": pcor[pairs].astype(float).clip(-1, 1),
            "pvalue": pvalue,
            "qvalue": qvalue,
            "probability": probability[pairs],
            "kind": pd.Categorical.from_codes(0 * pairs, ["direct", "program"]),
            "n_cells": 0,
        }
    )


def edge_tests(posterior: EdgePosterior) -> EdgeTests:
    """Give each edge the expected share of false edges among those as sure, in its own group."""
    z = posterior.evidence.z
    limit = stored_qvalue(z.size)
    table = pd.concat([_group_table(posterior, k, limit == 1) for k in range(len(z))])
    return EdgeTests(table[table["qvalue"] <= limit].reset_index(drop=True), limit)
