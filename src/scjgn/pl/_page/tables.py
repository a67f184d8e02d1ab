"""Tables in the compact form that the page reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

# Beside the networks' own tests, this keeps a page with every kind of table under 15 MB.
MAX_ROWS = 10_000
_ABOUT = {
    "edges": "Pairs of genes that stay linked when the other genes are allowed for.",
    "hubs": "How many partners each gene has.",
    "states": "The groups of cells that were found to be apart, and adjusted for.",
    "pathways": "The network of each gene set.",
    "comparisons": "Each comparison of pairs: its unit, and the change that it could have seen.",
    "differences": "Pairs of genes whose link differs between two conditions.",
    "rewiring": "Each gene's test of whether any of its links differ.",
    "set_differences": "Gene sets whose genes vary together more, less or otherwise.",
    "set_tests": "The test of every gene set, whether or not it differs.",
    "set_comparisons": "Each comparison of gene sets, and the change that it could have seen.",
    "set_genes": "The tested genes of each set that differs.",
}
_ABOUT_COEXPRESSION = "Pairs of genes that rise and fall together, directly or through others."
_ABOUT_MODULES = "Groups of genes that rise and fall together, the most central gene first."


def _rounded(values: np.ndarray, fdr: float | None) -> list[float | None]:
    """Keep four digits, or all where rounding would carry a q-value across ``fdr``."""
    rounded = np.array([float(f"{x:.4g}") for x in values.tolist()])
    if fdr is not None:
        rounded = np.where((rounded <= fdr) == (values <= fdr), rounded, values)
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()


def columns_of(table: pd.DataFrame, fdr: float | None = None) -> list[dict[str, Any]]:
    """Return numeric columns as values, and the others as codes into their distinct texts."""
    columns = []
    for name, values in table.items():
        if values.dtype.kind in "iu" and not values.hasnans:
            column: dict[str, Any] = {"values": values.tolist()}
        elif values.dtype.kind in "iuf":
            numbers = values.to_numpy(float, na_value=np.nan)
            column = {"values": _rounded(numbers, fdr if name == "qvalue" else None)}
        else:
            codes, texts = pd.factorize(values)
            column = {"codes": codes.tolist(), "texts": [str(text) for text in texts]}
        columns.append({"name": str(name), **column})
    return columns


def table_data(
    tables: Mapping[str, pd.DataFrame], by_result: Mapping[str, Mapping[str, pd.DataFrame]]
) -> list[dict[str, Any]]:
    """Describe each table. One of edges has no rows of its own: they are its network's tests."""
    origin = {id(x): (key, kind) for key, own in by_result.items() for kind, x in own.items()}
    found = []
    for name, table in tables.items():
        key, kind = origin.get(id(table), (None, name))
        about = _ABOUT_COEXPRESSION if kind == "edges" and "corr" in table else _ABOUT.get(kind)
        entry: dict[str, Any] = {"name": name, "key": key, "kind": kind, "total": len(table)}
        entry["about"] = about or _ABOUT_MODULES
        if kind != "edges":
            if len(table) > MAX_ROWS:
                order = table["qvalue"] if "qvalue" in table else table.get("degree", 0) * -1
                rank = pd.Series(order, table.index).rank(method="first", na_option="bottom")
                table = table[rank <= MAX_ROWS]
            entry["columns"] = columns_of(table)
        found.append(entry)
    return found
