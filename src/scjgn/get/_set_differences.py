"""The gene sets that differ between conditions, as a table."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._anndata.results.set_differences import read_sets
from .._inference.set_differences.tests import STRENGTH_SHARE
from .._runtime import check_share
from ._comparisons import explained

_COLUMNS = (
    "gene_set split group1 group2 n_genes covariation1 covariation2 pvalue qvalue change "
    "pvalue_strength pvalue_pattern detectable"
)


def set_differences(
    adata: AnnData,
    key: str | None = None,
    *,
    fdr: float = 0.05,
    groups: Any = None,
    split: Any = None,
) -> pd.DataFrame:
    """Return the gene sets that differ, after :func:`~scjgn.tl.compare_gene_sets`.

    Parameters
    ----------
    adata
        An object that holds the result.
    key
        Its ``key_added``. It may be left out if there is only one.
    fdr
        The largest q-value to report; 1 gives every set.
    groups
        One condition, for its comparisons with all others, or several, for those among them.
    split
        For a run with ``split_by``: one of its labels. By default all, with a column ``split``.

    Returns
    -------
    One row per set and comparison, the surest first.

    ``gene_set``, ``group1``, ``group2``, ``n_genes``
        For a trend, the groups are the lowest and the highest value of ``along``.
    ``covariation1``, ``covariation2``
        The mean covariance of the genes' relative levels, in each group or at each end.
    ``pvalue``, ``qvalue``
        Of any change in the set. The q-values are over all sets, comparisons and splits.
    ``change``
        ``"stronger"`` or ``"weaker"`` in the second group, or ``"pattern"`` if only that changed.
    ``pvalue_strength``, ``pvalue_pattern``
        The two tests that ``pvalue`` combines.
    ``detectable``
        The change in covariation that would be reported four times in five.

    ``attrs["scope"]`` says for which cells or donors the result holds.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.compare_gene_sets(adata, "cell_type")
    >>> scjgn.get.set_differences(adata).head()
    """
    check_share("fdr", fdr)
    stored = read_sets(adata, key)
    comparisons, tests = stored.comparisons(groups, split), stored.record["tests"]
    labels = comparisons.filter(["split", "group1", "group2"])
    table = tests[tests["qvalue"] <= fdr].join(labels, on="comparison", how="inner")
    table = table.sort_values(["qvalue", "pvalue"], ignore_index=True, kind="stable")
    # The strength counts as changed if it decided the test, or passes by itself at 1%.
    changed = table["pvalue_strength"] <= np.maximum(table["pvalue"] / STRENGTH_SHARE, 0.01)
    direction = np.where(table["covariation2"] > table["covariation1"], "stronger", "weaker")
    table = table.assign(
        gene_set=stored.names[table["gene_set"]],
        n_genes=np.asarray(stored.record["n_genes"])[table["gene_set"]],
        change=np.where(changed, direction, "pattern"),
    )
    table = table.filter(_COLUMNS.split())
    return explained(table, stored.scope, "covariation", comparisons["detectable"])
