"""Where a delimited file's header stands and what separates its cells.

DuckDB's own sniffer will not do: one ragged line makes it read the whole file as a single column.
"""

import csv
import gzip
import itertools
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from unjoin.errors import UnjoinError

MOST_COLUMNS = 2000
_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2**17
_HEAD_ROWS = 100
_NUMBER = re.compile(r"(?!(1[6-9]|2[01])\d\d$)-?\d+(\.\d+)?")
"""But not a year, which often heads a column."""


@dataclass(frozen=True)
class Layout:
    separator: str
    title_lines: int
    header: tuple[str, ...]
    compressed: bool


def layout_of(path: Path) -> Layout:
    compressed = path.suffix.lower() == ".gz"
    try:
        with (gzip.open if compressed else open)(path, "rt", encoding="utf-8-sig", newline=None) as file:
            lines = file.read(_HEAD_CHARACTERS).split("\n")
    except UnicodeDecodeError:
        raise UnjoinError(f"{path} is not UTF-8 text; save it again as CSV in UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnjoinError(f"{path} is not a whole gzip file; fetch or compress it again") from None
    readings = {separator: _records(lines, separator) for separator in _SEPARATORS}
    separator = max(readings, key=lambda separator: _regularity(readings[separator]))
    records = readings[separator]
    width = _usual_width(records)[0]
    header = next(((line, cells) for line, cells in records if not _is_title(cells, width)), None)
    if header is None:
        raise UnjoinError(f"{path} has no header row; put the column names above the rows")
    if _is_data(header[1]):
        raise UnjoinError(
            f"{path}, line {header[0] + 1}, holds numbers where the column names should be; "
            "add a header row, or give those columns names with a letter in them"
        )
    if len(header[1]) > MOST_COLUMNS:
        raise UnjoinError(f"{path} has more than {MOST_COLUMNS:,} columns; export fewer")
    _refuse_second_header(path, header[1], [cells for line, cells in records if line > header[0]])
    return Layout(separator, header[0], tuple(header[1]), compressed)


Records = list[tuple[int, list[str]]]
"""Rows that are not blank, each with the number of lines before it."""


def _records(lines: list[str], separator: str) -> Records:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator)
    records, start = [], 0
    for cells in itertools.islice(reader, _HEAD_ROWS):
        if "".join(cells).strip():
            records.append((start, cells))
        start = reader.line_num
    return records


def _usual_width(records: Records) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in records)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _regularity(records: Records) -> tuple[float, int]:
    width, rows = _usual_width(records)
    return (rows / len(records), width) if width > 1 else (0, 0)


def _refuse_second_header(path: Path, header: list[str], rows: list[list[str]]) -> None:
    """Headings that span several columns leave gaps, with the real names on the next line."""
    if not rows or not all(cell[:1].isalpha() for cell in rows[0]):
        return
    if sum(not cell.strip() for cell in header) >= max(2, len(header) / 3):
        raise UnjoinError(f"{path} seems to have two header rows; keep the one that names every column")


def _is_data(cells: list[str]) -> bool:
    """Numbers name columns only as a rising series, side by side."""
    numbers = [(i, float(cell)) for i, cell in enumerate(cells) if _NUMBER.fullmatch(cell.strip())]
    is_series = all(i + 1 == j and low < high for (i, low), (j, high) in itertools.pairwise(numbers))
    return not is_series or (len(numbers) == 1 and len(cells) > 1)


def _is_title(cells: list[str], width: int) -> bool:
    """A title or a note fills only the first cell or few of its row."""
    last_filled = max(i for i, cell in enumerate(cells, 1) if cell.strip())
    return width > 1 and last_filled <= max(1, width // 3)
