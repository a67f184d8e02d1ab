"""Gene sets and gene pairs, from a file, a table or a mapping. Nothing ambiguous is guessed."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..._runtime import listing
from ..columns import as_text
from ..labels import as_list
from ..names import GeneIndex
from .tables import Rows, cleaned, headers, read_rows, rectangular

GeneSets: TypeAlias = str | PathLike | Mapping[Any, Iterable[str]] | pd.DataFrame
Members: TypeAlias = list[tuple[str, str]]

_SET_HEADERS = (
    *("genesetname", "geneset", "gsname", "setname", "set", "pathwayname", "pathway"),
    *("termname", "term", "tf", "signature", "module", "source"),
)
_GENE_HEADERS = (
    *("gene", "genes", "genesymbol", "symbol", "genename", "hgncsymbol", "target", "member"),
    *("geneid", "ensemblgene"),
)
_PAIR_HEADERS = ("gene1", "gene2"), ("tf", "target"), ("source", "target")
_TWO_COLUMNS = (
    "It needs a row per member, in two columns, the set and the gene, "
    "or with columns named 'gene_set' and 'gene'."
)


def _named_columns(row: list[str]) -> tuple[list[int], list[int]] | None:
    """Return the columns that may be sets and genes, if this row is a header that names both."""
    names = headers(row)
    # Beside anything but "target", a source is where a set was published.
    known = [x for x in _SET_HEADERS if x != "source" or "target" in names], _GENE_HEADERS
    sets, genes = ([names.index(x) for x in each if x in names] for each in known)
    return (sets, genes) if sets and genes else None


def _gmt_members(rows: Rows, is_gene: Callable[[str], bool]) -> Members:
    """Read lines of a name, a description and genes."""
    rows = [row for row in rows if len(row) > 2]
    suspect = [x[1] for x in rows if is_gene(x[1]) and x[1] not in x[0] and x[1].lower() != "na"]
    if 2 * len(suspect) > sum(is_gene(row[2]) for row in rows):
        raise ValueError(
            f"The second field of a GMT line is the set's description, but here it holds genes "
            f"({listing(suspect)}). Add a description, such as 'na', after each set's name."
        )
    return [(row[0], gene) for row in rows for gene in row[2:]]


def _by_header(header: list[str], rows: Rows, is_gene: Callable[[str], bool]) -> Members:
    sets, genes = _named_columns(header) or ([], [])
    if stray := [row for row in rows if row[-1] and not header[-1]]:
        raise ValueError(f"The row {stray[0]} has more cells than the header. Quote its names.")
    n_sets = len({tuple(row[i] for i in sets) for row in rows})
    if any(len({row[i] for row in rows}) < n_sets for i in sets):
        raise ValueError(
            f"Each of the columns {listing(header[i] for i in sets)} could name the gene sets. "
            "Pass a table with only one of them."
        )
    gene = max(genes, key=lambda i: sum(map(is_gene, {row[i] for row in rows})))
    return [(row[sets[0]], row[gene]) for row in rows]


def _table_members(rows: Rows, is_gene: Callable[[str], bool]) -> Members:
    """Read a row per member, by its header or else by which column holds genes."""
    rows = rectangular(rows)
    for position, row in enumerate(rows[:10]):
        if _named_columns(row):
            return _by_header(row, [x for x in rows[position + 1 :] if x != row], is_gene)
    if (width := len(rows[0]) if rows else 1) != 2:
        raise ValueError(f"The table of gene sets has {width} column(s). {_TWO_COLUMNS}")
    first, second = (sum(is_gene(row[i]) for row in rows) for i in (0, 1))
    turned = first > 0 and second == 0
    members = [(row[1], row[0]) if turned else (row[0], row[1]) for row in rows]
    names = [name for name, _ in members]
    if len(set(names)) == len(names) > 3 and first and second:
        raise ValueError(f"Both columns of the table seem to list a set's genes. {_TWO_COLUMNS}")
    is_header = len(members) > 1 and names.count(names[0]) == 1 and not is_gene(members[0][1])
    return members[is_header:]


def _file_members(path: Path, is_gene: Callable[[str], bool]) -> Members:
    rows = read_rows(path, gmt=True)
    if ".gmt" in path.name.lower() and any(len(row) > 2 for row in rows):
        return _gmt_members(rows, is_gene)
    # GMT saved as .txt or .csv has long rows, each with a new name.
    wide = [row for row in rows if sum(map(bool, row)) > 3]
    names = {x[0] for x in wide if not x[0].isdigit() and (x[1] == "na" or not is_gene(x[1]))}
    if 0 < len(wide) == len(names) and not any(map(_named_columns, rows[:10])):
        return _gmt_members(rows, is_gene)
    return _table_members(read_rows(path), is_gene) if rows else []


def parse_gene_sets(gene_sets: GeneSets, index: GeneIndex) -> dict[str, list[str]]:
    """Return each set's gene names, without repeats, in the order given.

    The object's genes, in ``index``, settle the columns of a table that has no known header.
    """

    def is_gene(name: str) -> bool:
        return len(index.matches(name)) > 0

    if isinstance(gene_sets, str | PathLike):
        members = _file_members(Path(gene_sets).expanduser(), is_gene)
    elif isinstance(gene_sets, pd.DataFrame):
        header = [str(name) for name in gene_sets.columns]
        rows = cleaned([*([header] if _named_columns(header) else []), *gene_sets.to_numpy()])
        members = _table_members(rows, is_gene) if rows else []
    elif isinstance(gene_sets, Mapping):
        members = [
            (as_text(name), as_text(gene).strip())
            for name, genes in gene_sets.items()
            for gene in as_list(genes)
            if not pd.isna(gene)
        ]
    else:
        raise TypeError(
            "gene_sets must be the path of a GMT file or table, a mapping from set names to gene "
            f"names, or a data frame, not a {type(gene_sets).__name__}."
        )
    sets: dict[str, dict[str, None]] = {}
    for name, gene in members:
        if name and gene:
            sets.setdefault(name, {})[gene] = None
    if not sets:
        raise ValueError(
            "gene_sets holds no set with genes. A GMT file has a line per set: its name, a "
            "description, then its genes, all separated by tabs. A table has a row per member."
        )
    return {name: list(genes) for name, genes in sets.items()}


def read_pairs(source: str | PathLike | pd.DataFrame | Iterable[Iterable[Any]]) -> pd.DataFrame:
    """Return the columns ``gene1`` and ``gene2`` of a table of pairs, its file, or a list."""
    is_file = isinstance(source, str | PathLike)
    if isinstance(source, str | PathLike):
        rows = rectangular(read_rows(Path(source).expanduser()))
    else:
        table = source if isinstance(source, pd.DataFrame) else pd.DataFrame(list(source))
        rows = cleaned([table.columns, *table.to_numpy()])
    if not rows or len(rows[0]) < 2:
        raise ValueError("A table of gene pairs needs two columns, and a row for each pair.")
    header = headers(rows[0])
    named = [[header.index(x) for x in names] for names in _PAIR_HEADERS if {*names} <= {*header}]
    first, second = named[0] if named else (0, 1)
    pairs = [(row[first], row[second]) for row in rows[bool(named) or not is_file :]]
    return pd.DataFrame(filter(all, pairs), columns=["gene1", "gene2"], dtype=object)
