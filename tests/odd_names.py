"""One analysed object whose names look like formulas and markup."""

import warnings
from functools import cache

import scjgn

FORMULA, MARKUP = "=1+1", "</script><b>"
NAMES = [FORMULA, MARKUP, "@SUM(A1)", 'a,"b"', "SEPT7", "HLA-A", "<!--<script>", "__proto__"]
LABELS = ["-IFN", "</select><img src=x>"]


def counts():
    adata = scjgn.datasets.simulate(600, 24, graph="band", scenario="identical", n_background=30)
    adata.var_names = [*NAMES, *adata.var_names[len(NAMES) :]]
    adata.obs["condition"] = adata.obs["condition"].cat.rename_categories(LABELS)
    adata.obs["type"] = (["T", "T", "B/plasma"] * adata.n_obs)[: adata.n_obs]
    return adata


@cache
def analysed(split_by=None):
    adata = counts()
    sets = {"=set": list(adata.var_names[:12]), "other": list(adata.var_names[12:24])}
    with warnings.catch_warnings(action="ignore"):
        scjgn.tl.analyze(adata, "condition", split_by=split_by, gene_sets=sets)
    return adata
