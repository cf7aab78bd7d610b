"""A copy of a CSV file with its encoding, line ends and quotes, in which only the mended cells differ."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from unjoin.errors import UnjoinError
from unjoin.sources.decoding import encoding_of
from unjoin.sources.formats.delimited import HEAD, dialects, long_cells, separator_of
from unjoin.sources.mending.edits import Edits, Finder
from unjoin.sources.raw import File, Workspace

_MARK = "\ufeff"


def write(file: File, tables: Sequence[Edits], path: Path, workspace: Workspace) -> None:
    encoding = exact_encoding(file, workspace)
    with file.path.open(encoding=encoding, errors="replace", newline="") as text:
        head = text.read(HEAD).removeprefix(_MARK)
    with long_cells():
        for dialect in dialects(head, workspace.options.separator or separator_of(head), workspace):
            finder = Finder(tables)
            with (
                suppress(csv.Error),
                file.path.open(encoding=encoding, newline="") as old,
                path.open("w", encoding=encoding, newline="") as new,
            ):
                for line, cells in _records(old, new, dialect):
                    edits = finder.edits_in(cells)
                    new.write(_edited(line, edits, dialect) if edits else line)
                if finder.is_done:
                    return
    raise UnjoinError(f"the rows of {file.label} could not be found in it again; name its --separator")


def exact_encoding(file: File, workspace: Workspace) -> str:
    """One that reads a byte order mark as a character, so that it is written back."""
    name = codecs.lookup(encoding_of(file, workspace)).name.removesuffix("-sig")
    with file.path.open("rb") as stream:
        return f"{name}-{'be' if stream.read(2) == codecs.BOM_UTF16_BE else 'le'}" if name == "utf-16" else name


def _records(old: TextIO, new: TextIO, dialect: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each record as it is written, and its cells. A byte order mark goes straight to the copy."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for number, line in enumerate(old):
            if not number and line.startswith(_MARK):
                line = line[new.write(_MARK) :]
            taken.append(line)
            yield line

    for cells in csv.reader(lines(), **dialect):
        yield "".join(taken), cells
        taken.clear()


def _edited(line: str, edits: Mapping[int, str], dialect: Mapping[str, Any]) -> str:
    separator = re.escape(dialect["delimiter"])
    escaped = r"\\.|" * ("escapechar" in dialect)
    quoted = rf'"(?:{escaped}""|[^"])*+"|' * ("quoting" not in dialect)
    cell = re.compile(rf"{' *' * dialect['skipinitialspace']}({quoted}(?:{escaped}[^{separator}\r\n])*)", re.DOTALL)
    pieces, start, kept = list[str](), 0, 0
    for place in range(max(edits) + 1):
        found = cell.match(line, start)
        assert found  # a cell may be empty
        if place in edits:
            pieces += line[kept : found.start(1)], _written(edits[place], found[1].startswith('"'), dialect)
            kept = found.end()
        start = found.end() + 1
    return "".join([*pieces, line[kept:]])


def _written(value: str, was_quoted: bool, dialect: Mapping[str, Any]) -> str:
    if "quoting" in dialect:
        return value
    text = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if was_quoted else csv.QUOTE_MINIMAL
    csv.writer(text, **dialect, quoting=quoting, doublequote="escapechar" not in dialect).writerow([value])
    return text.getvalue().removesuffix("\r\n")
