"""One gene's partners, from co-expression and from direct links together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._inference.fdr import benjamini_hochberg_among
from ..._inference.tails import normal_pvalue
from ..._runtime import check_share, listing
from ..labels import as_list
from ..lazy import in_memory
from ..names import distinct_names, gene_names
from ..records import find_records
from .network_reading import choose_key, read_splits
from .stored_network import StoredNetwork

COEXPRESSED = "coexpressed"
KINDS = ["direct", "program", COEXPRESSED]


def coexpression_key(adata: AnnData) -> str | None:
    """Return the key of the object's co-expression, if it has any."""
    records = find_records(adata, "network") if isinstance(adata, AnnData) else {}
    keys = [key for key, x in records.items() if in_memory(x.get("method")) == "coexpression"]
    if len(keys) > 1:
        raise ValueError(f"The object holds several networks. Pass key=, one of {listing(keys)}.")
    return keys[0] if keys else None


def _coexpressed(network: StoredNetwork, k: int, gene: int) -> pd.DataFrame:
    half = network.stored(k, "zscore")
    z = (half[[gene]] + half[:, [gene]].T).toarray()[0].astype(float)
    corr = network.stored(k, "corr")[[gene]].toarray()[0]
    table = pd.DataFrame({"gene": np.arange(len(z)), "corr": corr, "pvalue": normal_pvalue(z)})
    return table[network.active[k] & (table["gene"] != gene)].assign(evidence=pd.Series(abs(z)))


def _linked(network: StoredNetwork, k: int, gene: int) -> pd.DataFrame:
    table = network.stored_tests(k, gene)
    table["gene"] = table["source"] + table["target"] - gene
    table["evidence"] = table["pcor"].abs()
    return table[["gene", "pcor", "pvalue", "probability", "kind", "evidence"]]


def _own_qvalues(table: pd.DataFrame, n_pairs: int) -> np.ndarray:
    """Return q-values over one gene's pairs, of which those not listed count as not significant.

    Probabilities of a link also hold what other conditions say, so they are used if there are any.
    """
    if "probability" not in table or table["probability"].isna().any():
        return benjamini_hochberg_among(table["pvalue"].to_numpy(float), n_pairs)
    false = 1 - table["probability"].to_numpy(float)
    ordered = np.sort(false)
    rank = np.searchsorted(ordered, false, side="right")
    return np.cumsum(ordered)[rank - 1] / rank


def _tests(network: StoredNetwork, label: Any, position: int) -> pd.DataFrame:
    """Return the tests of the gene at a position in ``var``, indexed by the partners' positions."""
    k, is_gene = network.one_group(label), network.positions == position
    gene = int(is_gene.argmax())
    table = (_coexpressed if network.effect == "corr" else _linked)(network, k, gene)
    table = table.assign(qvalue=_own_qvalues(table, int(network.active[k].sum()) - 1))
    table.index = network.positions[table.pop("gene")]
    return table if (is_gene & network.active[k]).any() else table.iloc[:0]


@dataclass(frozen=True)
class Partners:
    """Co-expression, an edge network, or one of each over the same conditions."""

    networks: list[StoredNetwork]
    whole: StoredNetwork
    """The first of them, widened to the genes of both. Only its genes and groups are of use."""

    def of(self, gene: int, k: int, fdr: float) -> pd.DataFrame:
        """Return a gene's partners in a group, the surest first; genes are those of ``whole``."""
        check_share("fdr", fdr)
        label, position = self.whole.groups[k], self.whole.positions[gene]
        tests = {network.effect: _tests(network, label, position) for network in self.networks}
        table = pd.concat(tests.values()).sort_values(
            ["qvalue", "pvalue", "evidence"], ascending=[True, True, False]
        )
        table = table.loc[~table.index.duplicated() & (table["qvalue"] <= fdr)]
        columns: dict[str, pd.Series] = {effect: own[effect] for effect, own in tests.items()}
        columns["kind"] = pd.Series(COEXPRESSED, table.index, object)
        if (links := tests.get("pcor")) is not None:
            kind = links["kind"].astype(object).fillna("direct")[links["qvalue"] <= fdr]
            columns["kind"].update(kind)
        columns |= {name: table[name] for name in ("pvalue", "qvalue")}
        if len(tests) > 1:
            columns |= {f"{effect}_qvalue": own["qvalue"] for effect, own in tests.items()}
        found = pd.DataFrame(columns, index=table.index).reset_index(drop=True)
        found.insert(0, "gene", pd.Index(self.whole.positions).get_indexer(table.index))
        return found.astype({"kind": pd.CategoricalDtype(KINDS)})


def _joined(first: StoredNetwork, second: StoredNetwork) -> Partners:
    positions = np.union1d(first.positions, second.positions)
    active = np.zeros((len(first.groups), len(positions)), dtype=bool)
    noise = np.ones(active.shape)
    for network in second, first:
        rows = [network.one_group(label) for label in first.groups]
        columns = np.searchsorted(positions, network.positions)
        active[:, columns] |= network.active[rows]
        noise[:, columns] = 1 - network.reliability[rows]
    names = (gene_names(first.adata, x)[positions] for x in (first.gene_symbols, None))
    whole = replace(
        first,
        record={**first.record, "active": active, "noise": noise},
        positions=positions,
        fitted_index=np.arange(len(positions)),
        names=distinct_names(*names),
    )
    return Partners([first, second], whole)


def _conditions(splits: list[StoredNetwork]) -> set[tuple]:
    return {(x.record["params"].get("groupby"), x.split, g) for x in splits for g in x.groups}


def read_partners(adata: AnnData, key: Any, **choices: Any) -> list[Partners]:
    """As :func:`read_splits`, for one key or two; by default co-expression and the edges too."""
    keys = as_list(key)
    if key is None and choices.get("pathway") is None:
        found = coexpression_key(adata), choose_key(adata, None, by_pathway=False)
        keys = list(dict.fromkeys(x for x in found if x is not None))
        # The networks of gene sets are read only if one is named.
        whole = read_splits(adata, keys[-1], all_pathways=True)[0]
        keys = keys[:1] if "pathways" in whole.record else keys
    results = [read_splits(adata, each, **choices) for each in keys]
    if len(results) == 1:
        return [Partners([network], network) for network in results[0]]
    if sorted(splits[0].effect for splits in results) != ["corr", "pcor"]:
        raise ValueError("key= takes one result, or one of co-expression and one of edges.")
    first, second = sorted(results, key=lambda splits: splits[0].effect)
    if _conditions(first) != _conditions(second):
        raise ValueError(
            f"{keys[0]!r} and {keys[1]!r} were fitted on different conditions, and cannot be shown "
            "together. Pass one of them as key=."
        )
    by_split = {network.split: network for network in second}
    return [_joined(network, by_split[network.split]) for network in first]
