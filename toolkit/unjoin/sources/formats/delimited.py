"""CSV and its kin. DuckDB reads a large, regular file by itself; any other goes row by row through `layout`.

DuckDB's own sniffer will not do: one ragged line makes it read the whole file as a single column.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from unjoin.errors import UnjoinError
from unjoin.sources.cells.spelling import quoted, trimmed
from unjoin.sources.decoding import as_utf8, undecodable
from unjoin.sources.layout import tables_in
from unjoin.sources.layout.body import Body
from unjoin.sources.layout.heading import HEAD_ROWS, Heading, find_heading, usual_width
from unjoin.sources.layout.rows import Row, shape
from unjoin.sources.layout.screening import may_not_be_data
from unjoin.sources.raw import LONGEST_ROW, File, RawColumn, RawTable, Workspace

SMALL = 2**19
"""Bytes up to which every file goes row by row."""
_SEPARATORS = ",;\t|"
HEAD = 2**20
_TAIL = 2**16
_WIDEST = 600
"""Columns. Going row by row through a wider file takes less memory than DuckDB does, and no more time."""
_DECIMAL_COMMA = 0.7
"""The weight of a comma in rows that all have another separator, so that a few titles or totals cannot make it win."""


class _BadQuote(UnjoinError):
    pass


def read(file: File, workspace: Workspace) -> list[RawTable]:
    if table := _if_plain(file, workspace):
        return [table]
    path, encoding = as_utf8(file, workspace)
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as text:
        head = text.read(HEAD)
    with long_cells():
        separator = workspace.options.separator or separator_of(head)
        format_ = _format(separator, encoding)
        if file.label not in workspace.irregular and (table := _if_regular(file, path, head, separator, workspace)):
            return [replace(table, format=format_)]
        faults = []
        for dialect in dialects(head, separator, workspace):
            try:
                with path.open(encoding="utf-8-sig", newline="") as text:
                    rows = _rows(_lines(text, file), dialect, file.label)
                    tables = list(tables_in(rows, "", file.label, format_, workspace))
            except _BadQuote as fault:
                faults.append(fault)
                continue
            except UnicodeDecodeError:
                raise undecodable(file, encoding) from None
            if not tables:
                raise UnjoinError(f"{file.label} has no header and no rows, only blanks; export it again")
            return [replace(table, separator=separator) for table in tables]
    raise faults[0]


def _format(separator: str, encoding: str) -> str:
    return f"{'TSV' if separator == chr(9) else 'CSV'}, {encoding}"


def _if_plain(file: File, workspace: Workspace) -> RawTable | None:
    """A regular file that begins in ASCII needs no scan for its encoding: DuckDB fails on what is not UTF-8."""
    with file.path.open("rb") as stream:
        head = stream.read(HEAD)
    if file.label in workspace.irregular or workspace.options.encoding or not head.isascii() or b"\0" in head:
        return None
    with long_cells():
        separator = workspace.options.separator or separator_of(head.decode())
        table = _if_regular(file, file.path, head.decode(), separator, workspace)
    return table and replace(table, format=_format(separator, "UTF-8"))


@contextmanager
def long_cells() -> Iterator[None]:
    before = csv.field_size_limit(LONGEST_ROW)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def dialects(head: str, separator: str, workspace: Workspace) -> Iterator[dict[str, Any]]:
    """The standard one, then those that a quote which it cannot read suggests."""
    skips_space = not workspace.keeps_blanks or separator == " " or f'{separator} "' in head.partition("\n")[0]
    standard = {"delimiter": separator, "strict": True, "skipinitialspace": skips_space}
    yield standard
    if '\\"' in head:
        yield standard | {"escapechar": "\\"}
    if separator == "\t" and not head.startswith('"'):
        yield standard | {"quoting": csv.QUOTE_NONE}


def _lines(text: TextIO, file: File) -> Iterator[str]:
    while line := text.readline(LONGEST_ROW):
        if len(line) == LONGEST_ROW:
            raise UnjoinError(f"{file.label} has a line of over {LONGEST_ROW >> 20} MB; check that it is a table")
        yield line


def _rows(lines: Iterable[str], dialect: dict[str, Any], origin: str) -> Iterator[Row]:
    reader, line = csv.reader(lines, **dialect), 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise _BadQuote(
            f"{origin}, line {line}, has a quote that is not closed or not doubled; mend that line"
        ) from None


def _some_rows(text: str, separator: str, most: int) -> list[Row]:
    """Leniently, since the text may begin or end in the middle of a cell."""
    rows: list[Row] = []
    with suppress(_BadQuote):
        dialect = {"delimiter": separator, "skipinitialspace": True}
        rows.extend(itertools.islice(_rows(io.StringIO(text, newline=""), dialect, ""), most))
    return rows


def separator_of(head: str) -> str:
    if told := re.match(r'(?i)"?sep=([^\r\n"])"?[\r\n]', head):
        return told[1]
    best = max(_SEPARATORS, key=lambda separator: _regularity(head, separator))
    return " " if len(_regularity(head, best)) == 1 and _is_spaced(head) else best


def _is_spaced(head: str) -> bool:
    """Whether spaces part every line into as many cells, and those of some column are numbers."""
    rows = [row.filled for row in _some_rows(head, " ", HEAD_ROWS) if not row.is_blank][: HEAD_ROWS - 1]
    if len(rows) < 3 or len(set(map(len, rows))) > 1 or len(rows[0]) < 2:
        return False
    is_numeric = [all(shape(cell) == "number" for cell in column) for column in zip(*rows[1:], strict=True)]
    return sum(is_numeric) > 1 or (any(is_numeric) and len(rows[0]) > 2)


def _regularity(head: str, separator: str) -> tuple[float, ...]:
    """The share of rows with the usual number of cells. In `1,5;2,5` the comma has as many, and cuts numbers."""
    rows = [row for row in _some_rows(head, separator, HEAD_ROWS) if not row.is_blank]
    if not rows or (width := usual_width(rows)) == 1:
        return (0.25 * (separator == ","),)
    several = [row for row in rows if len(row.cells) > 1]
    usual = [row for row in several if len(row.cells) == width]
    share = len(usual) / len(several) * (len(several) / len(rows)) ** 0.5
    cuts_numbers = separator == "," and all(re.search("[;\t]", "".join(row.cells)) for row in usual)
    has_header = len(rows[0].cells) > 1 or separator == "," or any(cell[:1].isalpha() for cell in several[0].cells)
    is_list = len(rows[0].cells) == 1 and len({len(row.cells) for row in several}) > 2
    return share * (has_header and not is_list) * (_DECIMAL_COMMA if cuts_numbers else 1), width


def _if_regular(file: File, path: Path, head: str, separator: str, workspace: Workspace) -> RawTable | None:
    """The table, if both ends of the file are nothing else. Its query fails on what may lie between them."""
    if path.stat().st_size <= SMALL or separator == " " or not separator.isascii() or f'{separator} "' in head:
        return None
    rows = _some_rows(head, separator, HEAD_ROWS + 1)[:-1]
    if not rows or rows[0].is_blank or (workspace.options.header or 0) > 1:
        return None
    heading = find_heading(rows, workspace.options.header, file.label)
    if len(heading.names) > _WIDEST or not (tail := _last_rows(path, separator)):
        return None
    rows, keeps_totals = rows[heading.start :] + tail, workspace.options.keep_totals
    if heading.set_aside or not Body(iter(rows), heading, file.label, keeps_totals=keeps_totals).is_all_data():
        return None
    columns = tuple(map(RawColumn, heading.names))
    # A small buffer is quick to sample, but DuckDB copies rows again to merge buffers that fill no row group.
    buffer = max(2**21, min(2**25, path.stat().st_size // 16, workspace.engine.room // 64))
    buffer -= buffer % 2**21  # with a buffer of an odd size, its parallel reader gives up on some regular files
    is_irregular = may_not_be_data(heading, rows, keeps_totals=keeps_totals)
    query = _query(workspace.location(path), heading, separator, head, buffer, is_irregular)
    return RawTable("", (file.label,), "", columns, query, separator, notes=heading.notes, unchecked=(file.label,))


def _last_rows(path: Path, separator: str) -> list[Row]:
    """A line break ends a row if an even number of quotes follow it. There are none where a long row is near the end.

    DuckDB fails on a row that is longer than its buffer, unless that is the last: then it drops the row unsaid.
    """
    with path.open("rb") as stream:
        stream.seek(max((size := path.stat().st_size) - _TAIL, 0))
        lines = stream.read().decode(errors="replace").splitlines(keepends=True)[1:]
    quotes = sum(line.count('"') for line in lines)
    while lines and quotes % 2:
        quotes -= lines.pop(0).count('"')
    text = "".join(lines)
    return _some_rows(text, separator, _TAIL)[-HEAD_ROWS:] if 4 * len(text) > min(_TAIL, size) else []


def _query(location: str, heading: Heading, separator: str, head: str, buffer: int, is_irregular: str) -> str:
    """With `strict_mode` off DuckDB would take mixed line ends, but also drop surplus cells and merge rows."""
    cells = [f"c{i}" for i in range(len(heading.names))]
    # Left to itself it takes the first line break for the ending, even one inside quotes.
    ending = re.search(r"\r\n|\n|\r|$", re.sub(r'"[^"]*"', "", head[:_TAIL]))
    options = {
        "auto_detect": "false",
        "header": "true" if heading.start else "false",
        "hive_partitioning": "false",
        "compression": "'none'",
        "delim": quoted(separator),
        "quote": "'\"'",
        "escape": "'\"'",
        "new_line": quoted(((ending and ending[0]) or "\n").encode("unicode_escape").decode()),
        "max_line_size": str(2**19),
        "buffer_size": str(buffer),
        "columns": "{" + ", ".join(f"{cell}: 'VARCHAR'" for cell in cells) + "}",
    }
    is_filled = f"""{trimmed(f"concat({', '.join(cells)})")} <> ''"""
    return (
        f"FROM read_csv({location}, {', '.join(f'{key} = {value}' for key, value in options.items())}) "
        f"WHERE CASE WHEN {is_irregular} THEN error('irregular') "
        f"WHEN c0 >= '!' THEN true ELSE {is_filled} END"
    )
