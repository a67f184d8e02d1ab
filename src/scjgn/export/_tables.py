"""Tables as CSV files and as a workbook, in which text stays text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._anndata.records import safe_keys
from .._runtime.files import FilePath, require_extra, written_whole

# What a spreadsheet would compute: after a sign, that is anything with a letter or digit but a
# plain number. The report's downloads use the same pattern.
FORMULA = re.compile(
    r"^(?:[\t\r]|\s*[=@]|\s*(?![+-](?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$)[+-][\s\S]*[^\s+/-])"
)
_SHEET_ROWS, _SHEET_NAME = 1_048_575, 31  # Excel's limits, less the header

Results: TypeAlias = AnnData | Mapping[str, pd.DataFrame]


def _tables(results: Results) -> Mapping[str, pd.DataFrame]:
    if isinstance(results, AnnData):
        return get.tables(results)
    if isinstance(results, Mapping) and all(isinstance(x, pd.DataFrame) for x in results.values()):
        return results
    raise TypeError("Expected an AnnData object, or tables by name such as {'edges': table}.")


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def write_csv(table: pd.DataFrame, path: FilePath) -> None:
    """Write one table, with an apostrophe before any text that a spreadsheet would compute."""
    table = table.rename(columns=_as_text)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        changed = {x: safe for x in table[name].dropna().unique() if (safe := _as_text(x)) is not x}
        if changed:
            table[name] = table[name].astype(object).replace(changed)
    with written_whole(path) as draft:
        table.to_csv(draft, index=False, lineterminator="\r\n")


def csv(results: Results, folder: FilePath) -> None:
    """Write each table to ``{folder}/{name}.csv``, in UTF-8.

    Text that a spreadsheet would compute, such as ``=1+1`` or ``-IFN``, gets a leading apostrophe.
    Numbers and all other text are written as they are.

    Parameters
    ----------
    results
        An object, for all of :func:`scjgn.get.tables`; or tables by name.
    folder
        It is made if need be.
    """
    tables = _tables(results)
    for name, table in zip(safe_keys(tables), tables.values(), strict=True):
        write_csv(table, Path(folder, f"{name}.csv"))


def _sheet_name(name: str, taken: set[str]) -> str:
    clean = re.sub(r"[\[\]:*?/\\']", "_", str(name))
    sheet, number = clean[:_SHEET_NAME] or "table", 1
    while sheet.casefold() in taken:
        number += 1
        sheet = f"{clean[: _SHEET_NAME - 4]} {number}"
    taken.add(sheet.casefold())
    return sheet


def _fill(sheet: Any, table: pd.DataFrame, bold: Any) -> None:
    for column, name in enumerate(table.columns):
        sheet.write_string(0, column, str(name), bold)
    for row, values in enumerate(table.itertuples(index=False), 1):
        for column, value in enumerate(values):
            if isinstance(value, bool | np.bool_):
                sheet.write_boolean(row, column, bool(value))
            elif isinstance(value, int | float | np.number) and np.isfinite(value):
                sheet.write_number(row, column, value)
            elif not pd.isna(value):
                sheet.write_string(row, column, str(value))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    sheet.set_column(0, table.shape[1] - 1, 16)


def excel(results: Results, path: FilePath) -> None:
    """Write one Excel workbook with a sheet for each table. It needs the extra ``report``.

    Every name is stored as text, so ``=1+1`` is not computed and ``SEPT7`` becomes no date. A table
    that is too long for one sheet goes on in the next.

    Parameters
    ----------
    results
        An object, for all of :func:`scjgn.get.tables`; or tables by name.
    path
        The file, ending in ``.xlsx``.
    """
    require_extra("xlsxwriter", "A workbook")
    from xlsxwriter import Workbook

    tables, taken = _tables(results), set[str]()
    with written_whole(path) as draft, Workbook(draft, {"use_zip64": True}) as book:
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            for start in range(0, max(len(table), 1), _SHEET_ROWS):
                sheet = book.add_worksheet(_sheet_name(name, taken))
                _fill(sheet, table.iloc[start : start + _SHEET_ROWS], bold)
