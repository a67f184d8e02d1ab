"""Files and data frames as rows of text."""

import csv
import gzip
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..columns import as_text

Rows: TypeAlias = list[list[str]]


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else as_text(cell).replace("\xa0", " ").strip()


def cleaned(rows: Iterable[Iterable[Any]]) -> Rows:
    """Strip the cells, and drop comments and the empty rows and margins of spreadsheets."""
    table = [[_text(cell) for cell in row] for row in rows]
    table = [row for row in table if any(row) and not row[0].startswith("# ")]
    used = {i for row in table for i, cell in enumerate(row) if cell}
    return [row[min(used) : max(used) + 1] for row in table]


def headers(row: list[str]) -> list[str]:
    """Return a row as names of columns, without case or punctuation."""
    return [re.sub("[^a-z0-9]", "", cell.lower()) for cell in row]


def _lines(path: Path) -> list[str]:
    """Return the lines of a text file, which may be gzipped."""
    from charset_normalizer import from_bytes

    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    decoded = max(readings, key=lambda x: "utf_8" in x.could_be_from_charset, default=None)
    if decoded is None:
        raise ValueError(f"{path.name} is not text. Save it as a GMT or CSV file in UTF-8.")
    return io.StringIO(str(decoded), newline=None).readlines()


def read_rows(path: Path, *, gmt: bool = False) -> Rows:
    """Return the rows of a spreadsheet or a delimited file. Between tabs, GMT has no quoting."""
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        return cleaned(pd.read_excel(path, header=None, dtype=object, na_filter=False).to_numpy())
    lines = _lines(path)
    # Names and descriptions may hold commas and semicolons, but the delimiter is on every line.
    delimiter = max("\t;,|", key=lambda mark: sum(mark in line for line in lines))
    if gmt and delimiter == "\t":  # but a spreadsheet may have put a whole cell in quotes
        return cleaned([_unquoted(x.strip()) for x in line.split("\t")] for line in lines)
    try:
        rows = cleaned(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{path.name} cannot be read as a table: {error}.") from error
    if broken := [cell for row in rows for cell in row if "\n" in cell and delimiter in cell]:
        raise ValueError(f"{path.name} has a quote that is not closed, at {broken[0][:30]!r}.")
    return rows


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def rectangular(rows: Rows) -> Rows:
    """Return a table's rows at one length, without titles, empty columns and row names."""
    rows = [row for row in rows if sum(map(bool, row)) > 1]
    if len(rows) > 1 and all(len(row) == len(rows[0]) + 1 for row in rows[1:]):
        rows = [["", *rows[0]], *rows[1:]]  # R's write.table gives its row names no header
    used = sorted({i for row in rows for i, cell in enumerate(row) if cell})
    rows = [[row[i] if i < len(row) else "" for i in used] for row in rows]
    numbered = len(used) > 2 and not rows[0][0] and all(row[0].isdigit() for row in rows[1:])
    return [row[numbered:] for row in rows]
