"""Where a delimited file's header stands, what separates its cells and what ends its lines.

DuckDB's own sniffer will not do: one ragged line makes it read the whole file as a single column.
"""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from unjoin.errors import UnjoinError

MOST_COLUMNS = 2000
_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2**20
_HEAD_ROWS = 100
_NUMBER = re.compile(r"(?!(1[6-9]|2[01])\d\d$)-?\d+(\.\d+)?")
"""But not a year, which often heads a column."""


@dataclass(frozen=True)
class Record:
    """A row that is not blank. A quoted cell can spread it over several lines."""

    cells: tuple[str, ...]
    rows_above: int
    ending: str


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Record
    compressed: bool


def layout_of(path: Path) -> Layout:
    compressed = path.suffix.lower() == ".gz"
    head = _head(path, compressed)
    readings = {separator: _records(head, separator) for separator in _SEPARATORS}
    separator = max(readings, key=lambda separator: _regularity(readings[separator]))
    width, _ = _usual_width(readings[separator])
    records = list(itertools.dropwhile(lambda record: _is_title(record.cells, width), readings[separator]))
    if not records:
        raise UnjoinError(
            f"{path} has no header row, or a quote in it is not closed; put the column names above the rows"
        )
    header = records[0]
    if len(header.cells) > MOST_COLUMNS:
        raise UnjoinError(f"{path} has more than {MOST_COLUMNS:,} columns; export fewer")
    if len(head) == _HEAD_CHARACTERS and not header.ending:
        raise UnjoinError(f"{path} has a header of over {_HEAD_CHARACTERS >> 20} MB; look for an unclosed quote")
    if _is_data(header.cells):
        raise UnjoinError(
            f"{path}, line {header.rows_above + 1}, holds numbers where the column names should be; "
            "add a header row, or give those columns names with a letter in them"
        )
    if len(records) > 1 and _is_split_header(header.cells, records[1].cells):
        raise UnjoinError(f"{path} seems to have two header rows; keep the one that names every column")
    return Layout(separator, header, compressed)


def _head(path: Path, compressed: bool) -> str:
    try:
        with (gzip.open if compressed else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
            head: str = file.read(_HEAD_CHARACTERS)
            while compressed and file.buffer.read(2**20):
                pass  # on to the checksum, which DuckDB ignores
            return head
    except UnicodeDecodeError:
        raise UnjoinError(f"{path} is not UTF-8 text; save it again as CSV in UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnjoinError(f"{path} is not a whole gzip file; fetch or compress it again") from None


def _records(head: str, separator: str) -> list[Record]:
    text, records = io.StringIO(head, newline=""), []
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a cell too long for this reader: the rows above it will do
        for rows_above, cells in enumerate(itertools.islice(reader, _HEAD_ROWS)):
            if "".join(cells).strip():
                ending = next(each for each in ("\r\n", "\n", "\r", "") if head.endswith(each, 0, text.tell()))
                records.append(Record(tuple(map(str.strip, cells)), rows_above, ending))
    return records


def _usual_width(records: Sequence[Record]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(record.cells) for record in records)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _regularity(records: Sequence[Record]) -> tuple[float, int]:
    width, rows = _usual_width(records)
    return (rows / len(records), width) if width > 1 else (0, 0)


def _is_split_header(first: Sequence[str], second: Sequence[str]) -> bool:
    """Headings that span several columns leave gaps, with the real names on the next line."""
    return first.count("") >= max(2, len(first) / 3) and all(cell[:1].isalpha() for cell in second)


def _is_data(cells: Sequence[str]) -> bool:
    """Numbers name columns only as a rising series, side by side."""
    numbers = [(i, float(cell)) for i, cell in enumerate(cells) if _NUMBER.fullmatch(cell)]
    is_series = all(i + 1 == j and low < high for (i, low), (j, high) in itertools.pairwise(numbers))
    return not is_series or (len(numbers) == 1 and len(cells) > 1)


def _is_title(cells: Sequence[str], width: int) -> bool:
    """A title or a note fills only the first cell or few of its row."""
    return width > 1 and not any(cells[max(1, width // 3) :])
