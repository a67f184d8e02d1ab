"""Spike-ins, pseudogenes, and mitochondrial and ribosomal protein genes, by biotype or name."""

import re
from collections.abc import Container
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._runtime import check_choice
from ..columns import column
from ..labels import as_list
from ..names import gene_names

EXCLUDED = ("spike_in", "pseudogene", "mitochondrial", "ribosomal")
"""The classes of genes that the default choice leaves out."""

_SYMBOL_COLUMNS = ("feature_name", "gene_symbols", "gene_symbol", "gene_name", "symbol", "name")
_BIOTYPE_COLUMNS = ("gene_biotype", "gene_type", "biotype", "feature_type", "feature_biotype")

_RIBOSOMAL = r"RP(?:[LS]\d+(?:A|X|Y\d)?(?:L\d?)?|LP[012]|SA)"
_NAMES = {
    "spike_in": r"ERCC[-_.]\d{5}.*|SIRV\d+",
    "mitochondrial": r"MT[-_.:].+",
    "ribosomal": _RIBOSOMAL,
}
_BIOTYPES = {"spike_in": "spike", "mitochondrial": "^mt_", "pseudogene": "pseudogene"}

# A pseudogene is named after its parent: Rps2-ps6 in mouse, and FTH1P3 in human.
_MOUSE_COPY = re.compile(r"(.+)-ps\d*")
_HUMAN_COPY = re.compile(r"([A-Z][A-Z0-9]+)P\d+")
_MITOCHONDRIAL_COPY = re.compile(r"MT(RNR2(?=L)|(?:ND\dL?|CO\d|ATP\d|CYB)(?=P))[LP]\d+")
# Mouse gene models with no name of their own. Those that reads map to are mostly pseudogenes.
_GENE_MODEL = re.compile(r"Gm\d+")
# Working genes whose names read as another gene's followed by P and a number.
_LOOKALIKES = re.compile(
    r"(?:ADA|AGA|CFD|CHM|DAP|DTNB|GDA|HAP|INS|LTB|PIP4|RALB|SLA|SSB|THRA|OR\d+)P\d+"
)
_SURE_PARENT = re.compile(rf".*\d|{_RIBOSOMAL}")


def check_exclude(exclude: Any) -> list[str]:
    """Return the classes to leave out, as a list."""
    classes = [] if exclude is None else list(dict.fromkeys(as_list(exclude)))
    for name in classes:
        check_choice("exclude", name, EXCLUDED)
    return classes


def _columns(adata: AnnData, wanted: tuple[str, ...]) -> list[str]:
    present = {str(name).lower(): name for name in adata.var.columns}
    return [present[name] for name in wanted if name in present]


def _symbols(adata: AnnData, gene_symbols: str | None) -> pd.Series:
    """Return the genes' symbols, from a column of ``var`` if the names are Ensembl IDs."""
    names = pd.Series(gene_names(adata, gene_symbols), dtype=object).map(str)
    if (columns := _columns(adata, _SYMBOL_COLUMNS)) and names.str.startswith("ENS").mean() > 0.5:
        return pd.Series(gene_names(adata, columns[0]), dtype=object)
    return names


def _has_biotype(adata: AnnData, pattern: str) -> np.ndarray:
    found = np.zeros(adata.n_vars, dtype=bool)
    for name in _columns(adata, _BIOTYPE_COLUMNS):
        codes, biotypes = pd.factorize(column(adata.var, name, "var"))
        matches = [i for i, x in enumerate(biotypes) if re.search(pattern, str(x), re.IGNORECASE)]
        found |= np.isin(codes, matches)
    return found


def _parent(name: str, known: Container[str], *, is_pseudogene: bool) -> str | None:
    """Return the gene that a name marks it as a copy of, if any."""
    if match := _MOUSE_COPY.fullmatch(name):  # the copies of Actg1 are Actg-ps1, ...
        return match[1] + "1" if match[1] not in known and match[1] + "1" in known else match[1]
    if match := _MITOCHONDRIAL_COPY.fullmatch(name):
        return f"MT-{match[1]}"
    if match := _HUMAN_COPY.fullmatch(name):
        is_gene = _SURE_PARENT.fullmatch(match[1]) or (match[1] in known and len(match[1]) > 2)
        if is_pseudogene or (is_gene and not _LOOKALIKES.fullmatch(name)):
            return match[1]
    return None


def _pseudogenes(adata: AnnData, symbols: pd.Series, genes: np.ndarray) -> dict[int, str | None]:
    """Return the pseudogenes among some genes, each with its parent's name if that is known."""
    stated = _has_biotype(adata, _BIOTYPES["pseudogene"])
    working = _has_biotype(adata, "protein.coding|rna|_gene|antisense") & ~stated
    names, found = symbols.tolist(), {}
    known = set(names)
    for gene in genes[~working[genes]].tolist():
        parent = _parent(names[gene], known, is_pseudogene=stated[gene])
        if parent or stated[gene] or _GENE_MODEL.fullmatch(names[gene]):
            found[gene] = parent
    return found


def in_classes(adata: AnnData, classes: list[str], gene_symbols: str | None) -> np.ndarray:
    """Return a mask of the genes of ``var`` that belong to any of the classes."""
    mask = np.zeros(adata.n_vars, dtype=bool)
    if not classes:
        return mask
    symbols = _symbols(adata, gene_symbols)
    if patterns := [_NAMES[name] for name in classes if name in _NAMES]:
        mask |= symbols.str.fullmatch(f"(?:{'|'.join(patterns)})", case=False).to_numpy(bool)
    if patterns := [_BIOTYPES[name] for name in classes if name in _BIOTYPES]:
        mask |= _has_biotype(adata, "|".join(patterns))
    if "spike_in" in classes and "is_spike_in" in adata.var.columns:
        mask |= column(adata.var, "is_spike_in", "var").eq(True).to_numpy(bool, na_value=False)
    if "pseudogene" in classes:
        mask[list(_pseudogenes(adata, symbols, np.arange(adata.n_vars)))] = True
    return mask


def pseudogene_pairs(adata: AnnData, genes: np.ndarray, gene_symbols: str | None) -> np.ndarray:
    """Return the pairs that share reads: a gene and its pseudogene, or two of its pseudogenes.

    ``genes`` are positions in ``var``. The result has two rows of positions in ``genes``, the
    lesser first.
    """
    symbols = _symbols(adata, gene_symbols)
    parents = _pseudogenes(adata, symbols, genes)
    families: dict[str, list[int]] = {}
    for position, (gene, name) in enumerate(zip(genes.tolist(), symbols.iloc[genes], strict=True)):
        families.setdefault(parents.get(gene) or name, []).append(position)
    copied = set(parents.values())
    pairs = [x for name in families.keys() & copied for x in combinations(families[name], 2)]
    return np.array(sorted(pairs), dtype=np.int64).reshape(-1, 2).T
