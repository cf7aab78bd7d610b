"""Excel and OpenDocument workbooks, a table to a sheet."""

import datetime
import functools
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
)

from unjoin.errors import UnjoinError
from unjoin.sources.cells.times import clock
from unjoin.sources.formats.early_dates import column_number, early_dates
from unjoin.sources.layout import tables_in
from unjoin.sources.layout.rows import Row
from unjoin.sources.raw import File, RawTable, Workspace
from unjoin.sources.unpacking import opened_zip

Ranges = list[tuple[tuple[int, int], tuple[int, int]]]

MOST_CELLS = 10**8
"""In the rectangle from a sheet's first cell to its last, all of which calamine holds in memory."""
_CELL_BYTES = 32
_UNCOMPUTED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')
"""A formula as a program writes it, with no result."""
_UNNAMED = re.compile(r"(?i)(sheet|tabelle|feuil(le)?|hoja|foglio|blad|planilha|table|data|worksheet) ?1?")


def read(file: File, workspace: Workspace) -> list[RawTable]:
    _look_through(file, min(MOST_CELLS, workspace.engine.room // _CELL_BYTES), workspace.notes)
    tables: list[RawTable] = []
    try:
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            for each in workbook.sheets_metadata:
                if each.typ == SheetTypeEnum.WorkSheet:
                    tables += _tables(*sheet_of(workbook, each.name), file, workspace)
    except PasswordError:
        raise UnjoinError(f"{file.label} is a workbook with a password; save a copy without one") from None
    except BaseException as error:
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise UnjoinError(f"{file.label} is damaged, or no workbook ({error}); open it and save it as .xlsx") from None
    if not tables:
        raise UnjoinError(f"{file.label} is a workbook whose sheets are all empty; name one that holds a table")
    return [replace(each, name="") if _UNNAMED.fullmatch(each.name) else each for each in tables]


def sheet_of(workbook: CalamineWorkbook, name: str) -> tuple[CalamineSheet, Ranges]:
    """With its merged cells, which calamine does not know in OpenDocument."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []


def _tables(sheet: CalamineSheet, ranges: Ranges, file: File, workspace: Workspace) -> Iterator[RawTable]:
    if sheet.start is None:
        return
    fractional: set[int] = set()
    origin = f"{file.label}, sheet {sheet.name}"
    for table in tables_in(rows_of(sheet, ranges, fractional, file), sheet.name, origin, "workbook", workspace):
        columns = (replace(each, mark="." if i in fractional else None) for i, each in enumerate(table.columns))
        # As with semicolons, nothing in the format says what the mark means in a text such as 1.234.
        yield replace(table, columns=tuple(columns), separator=";")


def rows_of(sheet: CalamineSheet, ranges: Ranges, fractional: set[int], file: File) -> Iterator[Row]:
    """Each row as text. The columns with a fraction that the sheet stores as a number are added to `fractional`."""
    left, width = (sheet.start or (0, 0))[1], sheet.width
    early, merged = functools.cache(lambda: early_dates(file, sheet.name)), defaultdict(list)
    for (top, column), (bottom, _) in ranges:
        if bottom > top and 0 <= column - left < width:
            merged[top].append((column - left, bottom))
    spans: list[tuple[int, int, str]] = []
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, values in enumerate(rows):
        values = values[-width:]
        for i in (i for i, value in enumerate(values) if type(value) is datetime.time):
            values[i] = early().get((number, left + i), values[i])
        cells = [value if type(value) is str else _text(value) for value in values]
        fractional.update(i for i, value in enumerate(values) if type(value) is float and value % 1)
        spans = [span for span in spans if span[1] >= number]
        for place, _, text in spans:  # a cell that is merged down over several rows is in each
            cells[place] = cells[place] or text
        spans += [(place, bottom, cells[place]) for place, bottom in merged.get(number, ())]
        yield Row(number + 1, cells)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime.timedelta):
        return clock(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _look_through(file: File, most: int, notes: list[str]) -> None:
    """One stray cell in a far corner would have calamine ask for more memory than there is, and abort.

    It also reads a formula that has no result as an empty cell, unsaid.
    """
    if not zipfile.is_zipfile(file.path):
        return
    has_uncomputed = False
    with opened_zip(file) as archive:
        for name in filter(re.compile(r"(?i)xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            columns, rows = 26, 1
            with archive.open(name) as sheet:
                while chunk := sheet.read(2**22) + sheet.readline(2**8):
                    has_uncomputed |= b"</f>" in chunk and bool(_UNCOMPUTED.search(chunk))
                    letters = set(re.findall(rb' r="([A-Z]{2,3})[0-9]+"[^>/]*>', chunk))
                    columns = max([columns, *map(column_number, letters)])
                    rows = max([rows, *map(int, re.findall(rb' r="[A-Z]+([0-9]{5,9})"[^>/]*>', chunk))])
            if (columns if columns > 26 else 1) * rows > most:
                raise UnjoinError(
                    f"{file.label} has a sheet that spans more than {most:,} cells; "
                    "delete the stray cells far from its table, or save it as CSV"
                )
    if has_uncomputed:
        notes.append(
            f"Formulas in {file.label} that were never computed are NULL; open it and save it to compute them."
        )
