"""A copy of an xlsx file in which only the mended cells differ.

The sheets' XML is edited in place. A library that loads and saves a workbook would drop its charts, and the results of
its formulas.
"""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from python_calamine import CalamineWorkbook

from unjoin.errors import UnjoinError
from unjoin.sources.formats.early_dates import BOOK, column_number, sheet_path
from unjoin.sources.formats.workbook import rows_of, sheet_of
from unjoin.sources.mending.edits import Edits, Finder
from unjoin.sources.raw import File, Workspace

_CELL = re.compile(rb'<c (?=[^>]*?\br="([A-Z]+)([0-9]+)")([^>]*?)(?<!/)>(.*?)</c>', re.DOTALL)
_TYPE = re.compile(rb' ?\bt="\w+"')
_FORMULA = re.compile(rb"<f\b[^>]*/>|<f\b.*?</f>", re.DOTALL)

Address = tuple[int, int]
"""A row and a column, from 1."""


def write(file: File, tables: Sequence[Edits], path: Path, workspace: Workspace) -> None:
    if not zipfile.is_zipfile(file.path) or BOOK not in _members(file):
        raise UnjoinError(f"only an .xlsx workbook can be copied with corrections; save {file.label} as one")
    with zipfile.ZipFile(file.path) as old, zipfile.ZipFile(path, "w") as new:
        sheets = {sheet_path(old, name): changes for name, changes in _changes(file, tables)}
        for member in old.infolist():
            content = old.read(member)
            new.writestr(member, _edited(content, sheets[member.filename]) if member.filename in sheets else content)


def _members(file: File) -> list[str]:
    with zipfile.ZipFile(file.path) as archive:
        return archive.namelist()


def _changes(file: File, tables: Sequence[Edits]) -> Iterator[tuple[str, Mapping[Address, Address | str]]]:
    """For each sheet, the cells that change: to the value of another cell, whatever its type, or else to a text."""
    with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        for name in workbook.sheet_names:
            own = [table for table in tables if table.reading.origins[0].endswith(f", sheet {name}")]
            wanted = {edit for table in own for edits in table.by_row.values() for edit in edits.items()}
            if not wanted:
                continue
            sheet, ranges = sheet_of(workbook, name)
            left, finder = (sheet.start or (0, 0))[1] + 1, Finder(own)
            sources: dict[tuple[int, str], Address] = {}
            edits: dict[Address, tuple[int, str]] = {}
            for line, cells in rows_of(sheet, ranges, set(), file):
                edits |= {(line, left + edit[0]): edit for edit in finder.edits_in(cells).items()}
                for found in wanted.intersection(enumerate(cells)):
                    sources.setdefault(found, (line, left + found[0]))
            yield name, {address: sources.get(edit, edit[1]) for address, edit in edits.items()}


def _edited(xml: bytes, changes: Mapping[Address, Address | str]) -> bytes:
    """A cell keeps its style and its formula."""
    wanted = set(changes.values())
    sources = {address: cell for cell in _CELL.finditer(xml) if (address := _address(cell)) in wanted}

    def edited(cell: re.Match[bytes]) -> bytes:
        if (new := changes.get(_address(cell))) is None:
            return cell[0]
        formula = b"".join(_FORMULA.findall(cell[4]))
        if isinstance(new, str):
            kind, value = b' t="inlineStr"', b'<is><t xml:space="preserve">%s</t></is>' % escape(new).encode()
        else:
            kind, value = b"".join(_TYPE.findall(b" " + sources[new][3])), _FORMULA.sub(b"", sources[new][4])
        return b"<c %s%s>%s%s</c>" % (_TYPE.sub(b"", cell[3]), kind, formula, value)

    return _CELL.sub(edited, xml)


def _address(cell: re.Match[bytes]) -> Address:
    return int(cell[2]), column_number(cell[1])
