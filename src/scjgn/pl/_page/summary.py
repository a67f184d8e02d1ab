"""What the results say, in plain words."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats import norm

from ..._anndata import StoredNetwork
from ..._anndata.columns import column
from ..._anndata.labels import as_list
from ..._anndata.results.inventory import Inventory
from ...get._tables import Tables, module_table

# A summary names the first few of anything; the tables have the rest.
_FEW = 6
# A comparison finds modules of its own, whose numbers are not those of tl.modules.
_FOUND_SET = re.compile(r"^module \d+: ")
_CHANGE = {
    "stronger": "vary together more in {group2} than in {group1}",
    "weaker": "vary together less in {group2} than in {group1}",
    "pattern": "vary together in another pattern in {group2} than in {group1}",
}


@dataclass
class Card:
    """One part of the summary: sentences, then items with a lead, then a closing note."""

    heading: str
    sentences: list[str] = field(default_factory=list)
    items: list[tuple[str, str]] = field(default_factory=list)
    note: str = ""


def counted(n: Any, noun: str) -> str:
    """Return a number with its noun."""
    return f"{int(n):,} {noun}{'' if n == 1 else 's'}"


def some(names: Iterable[Any], most: int = _FEW) -> str:
    """List the first few names."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" * (len(texts) > most))


def _within(row: Mapping[Any, Any]) -> str:
    return f" ({row['split']})" if pd.notna(row.get("split")) else ""


def _n_pairs(table: pd.DataFrame) -> int:
    return len(table.drop_duplicates(["source", "target"]))


def _n_cells(splits: list[StoredNetwork]) -> int:
    return sum(int(np.sum(network.record["n_cells"])) for network in splits)


def _fitted(held: Inventory, tables: Mapping[str, Tables], fdr: float) -> Card:
    card, described = Card("What was fitted"), set()
    for key, splits in held.networks.items():
        first, edges = splits[0], tables[key]["edges"]
        params = first.record["params"]
        text = f"{counted(len(first.names), 'gene')} in {counted(_n_cells(splits), 'cell')}"
        if "groupby" in params:
            groups = pd.unique(np.concatenate([network.groups for network in splits]))
            text += f", by {params['groupby']} ({some(groups)})"
        if first.split is not None:
            text += f", within each {params['split_by']} ({some(x.split for x in splits)})"
        if "covariates" in params:
            text += f", adjusted for {some(as_list(params['covariates']))}"
        card.sentences += [f"{text}."] * (text not in described)
        described.add(text)
        if first.effect == "corr":
            lead, what = "Co-expression", "rise and fall together, directly or through others."
        else:
            lead, what = "Edges", "stay linked when the other genes are allowed for."
            if n_shared := _n_pairs(edges[edges["kind"] == "program"]):
                what += f" In {n_shared:,} of them the two genes may only share a driver."
        if sum(x[0].effect == first.effect for x in held.networks.values()) > 1:
            lead += f" of {key}"
        card.items.append((lead, f"{counted(_n_pairs(edges), 'pair')} of genes that {what}"))
    for stored in held.sets:
        card.items.append(("Gene sets", f"{len(stored.names):,} were compared between conditions."))
    card.note = f"All at q ≤ {fdr:g}: about {100 * fdr:g}% of what is reported may be chance."
    return card


def _states(tables: Mapping[str, Tables]) -> Card:
    card = Card("Cell states")
    table = next((own["states"] for own in tables.values() if "states" in own), None)
    if table is None:
        card.sentences.append("No network was adjusted for hidden states, such as cell types.")
        return card
    states = table.groupby("state", observed=True).agg({"n_cells": "sum", "markers": "first"})
    if len(states) == 1:
        card.sentences.append("No groups of cells were found to be apart within a condition.")
        return card
    is_mixed = states.index.astype(str).str.fullmatch(r"\d+\+\d+")
    mixed, states = states[is_mixed], states[~is_mixed].sort_values("n_cells", ascending=False)
    card.sentences.append(
        f"The cells fall into {counted(len(states), 'state')}, such as cell types. These were "
        "adjusted for, so that their markers are not taken for a network."
    )
    card.sentences += ["The largest:"] * (len(states) > _FEW)
    for name, n_cells, markers in states[:_FEW].itertuples():
        marked = f", high in {markers}" if markers else ""
        card.items.append((f"State {name}", f"{counted(n_cells, 'cell')}{marked}"))
    if len(mixed):
        card.note = f"{counted(mixed['n_cells'].sum(), 'cell')} mix two states, as doublets do."
    return card


def _modules(held: Inventory) -> Card:
    card = Card("Modules")
    if not held.modules:
        card.sentences.append("Modules were not sought.")
        return card
    table = module_table(held.modules)
    parts = list(table.columns.difference(["gene", "membership"]))
    found = sorted((x for _, x in table.groupby(parts, dropna=False)), key=len, reverse=True)
    if not found:
        card.sentences.append("No group of genes was found to rise and fall together.")
        return card
    card.sentences.append(f"{counted(len(found), 'group')} of genes that rise and fall together.")
    card.sentences += ["The largest:"] * (len(found) > _FEW)
    for genes in found[:_FEW]:
        row = genes.iloc[0]
        card.items.append((f"Module {row['module']}{_within(row)}", some(genes["gene"], 5)))
    return card


def _unit(comparisons: pd.DataFrame) -> str:
    if (unit := comparisons["unit"].iloc[0]) == "cells":
        return "Cells were the unit of the tests, so a change holds for these cells only."
    return f"The labels of {unit} were the unit of the tests."


def _changed(tables: Mapping[str, Tables]) -> Card:
    card, units = Card("What changed"), []
    for own in tables.values():
        if "set_differences" in own:
            found, n_tested = own["set_differences"], own["set_tests"]["gene_set"].nunique()
            n_found = found["gene_set"].nunique()
            card.sentences.insert(
                0,
                f"Gene sets that differ between conditions: {n_found:,} of {n_tested:,}."
                if n_tested
                else "No gene set or module was found to compare.",
            )
            card.items[:0] = [
                (
                    _FOUND_SET.sub("The set around ", row["gene_set"]) + _within(row),
                    f"Its genes {_CHANGE[row['change']].format(**row)} "
                    f"({row['covariation1']:.2g} → {row['covariation2']:.2g}, "
                    f"q = {row['qvalue']:.2g}).",
                )
                for row in found[:4].to_dict("records")
            ]
            units += [_unit(own["set_comparisons"])] if n_tested else []
        if "differences" in own:
            found = own["differences"].sort_values(["qvalue", "pvalue"])
            effect = "pcor" if "pcor1" in found else "corr"
            what = "link" if effect == "pcor" else "correlation"
            card.sentences.append(f"Single pairs whose {what} differs: {_n_pairs(found):,}.")
            card.items += [
                (
                    f"{row['source']} and {row['target']}{_within(row)}",
                    f"{row[effect + '1']:.2f} in {row['group1']}, {row[effect + '2']:.2f} in "
                    f"{row['group2']} (q = {row['qvalue']:.2g}).",
                )
                for row in found[:3].to_dict("records")
            ]
            units.append(_unit(own["comparisons"]))
    card.sentences = card.sentences or ["No conditions were compared."]
    card.note = " ".join(dict.fromkeys(units))
    return card


def _span(values: Any, form: str = ".2g") -> str:
    low, high = (format(x, form) for x in (np.nanmin(values), np.nanmax(values)))
    return low if low == high else f"{low} to {high}"


def _unseen_links(adata: AnnData, splits: list[StoredNetwork]) -> list[tuple[str, str]]:
    first = splits[0]
    sizes = np.concatenate([network.record["n_cells"] for network in splits])
    n_genes = len(first.names)
    # Fisher's z of the correlation that one pair needs to stand out of all, four times in five.
    needed = norm.isf(0.05 / max(n_genes * (n_genes - 1), 2)) + norm.ppf(0.8)
    weakest = np.tanh(needed / np.sqrt(sizes - 3))
    items = [
        (
            "Weak links",
            f"With {_span(sizes, ',')} cells in a condition, a lone link needs a correlation of "
            f"about {_span(weakest)} to be found, and more between lowly expressed genes.",
        )
    ]
    n_rare = np.count_nonzero(~np.vstack([network.active for network in splits]).all(0))
    genes = [f"{adata.n_vars - n_genes:,} of {adata.n_vars:,} were not fitted."] * (
        adata.n_vars > n_genes
    )
    genes += [f"{n_rare:,} were too rare to test in some condition."] * bool(n_rare)
    items += [("Genes", " ".join(genes))] * bool(genes)
    fitted = {
        "groupby": {str(label) for network in splits for label in network.groups},
        "split_by": {str(network.split) for network in splits},
    }
    for name, labels in fitted.items():
        if (by := first.record["params"].get(name)) in adata.obs.columns:
            present = {str(label) for label in column(adata.obs, by, "obs").dropna().unique()}
            if labels < present:
                items.append(("Cells", f"Not fitted, of {by}: {some(sorted(present - labels))}."))
    return items


def _unseen(adata: AnnData, held: Inventory, tables: Mapping[str, Tables]) -> Card:
    card = Card("What could not have been seen")
    if held.networks:
        card.items += _unseen_links(adata, next(iter(held.networks.values())))
    for own in tables.values():
        for name, what in (
            ("set_comparisons", "a set's covariation"),
            ("comparisons", "a pair's correlation"),
        ):
            if name in own and own[name]["detectable"].notna().any():
                limits = own[name]["detectable"].dropna()
                text = f"A change had to be about {limits.min():.2g} to be found"
                text += " in the most sensitive comparison." if len(limits) > 1 else "."
                card.items.append((f"Small changes in {what}", text))
    card.items.append(
        (
            "Cause and direction",
            "An edge does not say which gene acts on which. An edge found in only one condition "
            "is no evidence of a difference.",
        )
    )
    return card


def summary(
    adata: AnnData, held: Inventory, tables: Mapping[str, Tables], fdr: float
) -> list[Card]:
    """Return the cards with which the page begins."""
    return [
        _fitted(held, tables, fdr),
        _states(tables),
        _modules(held),
        _changed(tables),
        _unseen(adata, held, tables),
    ]
