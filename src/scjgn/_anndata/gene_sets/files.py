"""Gene sets from a GMT file, a table or its file, or a mapping."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..labels import as_list
from ..names import GeneIndex

GeneSets: TypeAlias = str | PathLike | Mapping[Any, Iterable[str]] | pd.DataFrame
Rows: TypeAlias = list[list[str]]

# Headers that gene-set collections use, without case or punctuation; the likeliest first.
_SET_HEADERS = (
    *("geneset", "genesetname", "gsname", "set", "setname", "pathway", "pathwayname"),
    *("term", "termname", "source", "tf", "signature", "module"),
)
_GENE_HEADERS = (
    *("gene", "genes", "genesymbol", "symbol", "genename", "hgncsymbol", "target", "member"),
    *("geneid", "ensemblgene"),
)
_TWO_COLUMNS = (
    "It needs a row per member, in two columns, the set and the gene, "
    "or with columns named 'gene_set' and 'gene'."
)


def _cleaned(rows: Iterable[Iterable[Any]]) -> Rows:
    """Strip the cells, and drop the empty rows and margins that spreadsheets leave."""
    table = [
        ["" if pd.isna(x) else str(x).replace("\xa0", " ").strip() for x in row] for row in rows
    ]
    used = {i for row in table for i, cell in enumerate(row) if cell}
    margins = slice(min(used, default=0), max(used, default=0) + 1)
    return [row[margins] for row in table if any(row)]


def _width(row: list[str]) -> int:
    return sum(map(bool, row))


def _file_rows(path: Path) -> Rows:
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}. gene_sets= takes the path of a file.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        return _cleaned(pd.read_excel(path, header=None, dtype=object, na_filter=False).to_numpy())

    from charset_normalizer import from_bytes

    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    decoded = max(readings, key=lambda x: "utf_8" in x.could_be_from_charset, default=None)
    if decoded is None:
        raise ValueError(f"{path.name} is not text. Save it as a GMT or CSV file in UTF-8.")
    lines = io.StringIO(str(decoded), newline=None).readlines()
    # Names and descriptions may hold commas and semicolons, but the delimiter is on every line.
    delimiter = max("\t;,|", key=lambda mark: sum(mark in line for line in lines))
    try:
        rows = _cleaned(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{path.name} cannot be read as a table: {error}.") from error
    return [row for row in rows if not row[0].startswith("# ")]


def _named_columns(row: list[str]) -> tuple[int, int] | None:
    """Return the columns of sets and of genes, if this row is a header that names both."""
    names = [re.sub("[^a-z0-9]", "", cell.lower()) for cell in row]
    sets, genes = (
        [names.index(x) for x in known if x in names] for known in (_SET_HEADERS, _GENE_HEADERS)
    )
    return (sets[0], genes[0]) if sets and genes else None


def _gmt_members(rows: Rows) -> list[tuple[str, str]]:
    """Read lines of a name, a description and genes."""
    return [(row[0], gene) for row in rows for gene in row[2:]]


def _table_members(rows: Rows, is_gene: Callable[[str], bool]) -> list[tuple[str, str]]:
    """Read a row per member, by its header or else by which column holds genes."""
    rows = [row for row in rows if _width(row) > 1]
    used = sorted({i for row in rows for i, cell in enumerate(row) if cell})
    rows, width = [[row[i] if i < len(row) else "" for i in used] for row in rows], len(used)
    for position, row in enumerate(rows[:10]):
        if columns := _named_columns(row):
            return [(x[columns[0]], x[columns[1]]) for x in rows[position + 1 :] if x != row]
    if width == 3 and all(row[0].isdigit() for row in rows[1:]):  # row numbers, as R writes them
        rows = [row[1:] for row in rows if row[0].isdigit()]
    elif width != 2:
        raise ValueError(f"The table of gene sets has {max(width, 1)} column(s). {_TWO_COLUMNS}")
    first, second = (sum(is_gene(row[i]) for row in rows) for i in (0, 1))
    turned = first > 0 and second == 0
    members = [(row[1], row[0]) if turned else (row[0], row[1]) for row in rows]
    names = [name for name, _ in members]
    if len(set(names)) == len(names) > 3 and first and second:
        raise ValueError(f"Both columns of the table seem to list a set's genes. {_TWO_COLUMNS}")
    is_header = len(members) > 1 and names.count(names[0]) == 1 and not is_gene(members[0][1])
    return members[is_header:]


def _looks_like_gmt(rows: Rows, is_gene: Callable[[str], bool]) -> bool:
    """Recognise GMT saved as .txt or .csv: long rows, each with a new name and a description."""
    wide = [row for row in rows if _width(row) > 3]
    described = [row for row in wide if row[1] == "na" or not is_gene(row[1])]
    names = {row[0] for row in described if not row[0].isdigit()}
    return 0 < len(wide) == len(names) and not any(map(_named_columns, rows[:10]))


def _file_members(path: Path, is_gene: Callable[[str], bool]) -> list[tuple[str, str]]:
    rows = _file_rows(path)
    if not rows:
        return []
    named_gmt = ".gmt" in path.name.lower() and max(map(len, rows)) > 2
    if named_gmt or _looks_like_gmt(rows, is_gene):
        return _gmt_members(rows)
    return _table_members(rows, is_gene)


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
        rows = _cleaned([*([header] if _named_columns(header) else []), *gene_sets.to_numpy()])
        members = _table_members(rows, is_gene) if rows else []
    elif isinstance(gene_sets, Mapping):
        members = [
            (str(name), str(gene).strip())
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


_PAIR_HEADERS = ("gene1", "gene2"), ("tf", "target"), ("source", "target")


def read_pairs(source: str | PathLike | pd.DataFrame | Iterable[Iterable[Any]]) -> pd.DataFrame:
    """Return the columns ``gene1`` and ``gene2`` of a table of pairs, its file, or a list."""
    if isinstance(source, str | PathLike):
        rows = _file_rows(Path(source).expanduser())
    else:
        table = source if isinstance(source, pd.DataFrame) else pd.DataFrame(list(source))
        rows = _cleaned([table.columns, *table.to_numpy()])
    if not rows or len(rows[0]) < 2:
        raise ValueError("A table of gene pairs needs two columns, and a row for each pair.")
    header = [re.sub("[^a-z0-9]", "", cell.lower()) for cell in rows[0]]
    named = [[header.index(x) for x in names] for names in _PAIR_HEADERS if {*names} <= {*header}]
    has_header = bool(named) or not isinstance(source, str | PathLike)
    pairs = pd.DataFrame(rows[has_header:], dtype=object).reindex(columns=[*named, [0, 1]][0])
    pairs = pairs.set_axis(["gene1", "gene2"], axis=1)
    return pairs[(pairs.notna() & (pairs != "")).all(axis=1)].reset_index(drop=True)
