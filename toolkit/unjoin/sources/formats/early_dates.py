"""A date before 1900 is a negative number in an xlsx file, of which calamine keeps only the time of day."""

import datetime
import re
import zipfile
from xml.etree import ElementTree

from unjoin.sources.raw import File
from unjoin.sources.unpacking import opened_zip

_NEGATIVE = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"[^>]* s="[^>]*>(?:<f[^>]*>[^<]*</f>)?<v>(-[0-9]{1,6}(?:\.[0-9]+)?)</v>'
)
BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def column_number(letters: bytes) -> int:
    """From 1."""
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def sheet_path(archive: zipfile.ZipFile, sheet: str) -> str:
    book, links = (ElementTree.fromstring(archive.read(name)) for name in (BOOK, _LINKS))
    [ours] = (each for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == sheet)
    link = next(value for name, value in ours.items() if name.endswith("}id"))
    [target] = (each.attrib["Target"] for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def early_dates(file: File, sheet: str) -> dict[tuple[int, int], datetime.date]:
    """What each formatted negative number would be as a date, by its row and column from 0."""
    if not zipfile.is_zipfile(file.path):
        return {}
    with opened_zip(file) as archive:
        if BOOK not in archive.namelist():
            return {}
        book = ElementTree.fromstring(archive.read(BOOK))
        cells, rest = [], b""
        with archive.open(sheet_path(archive, sheet)) as stream:
            while chunk := stream.read(2**22):
                whole, _, rest = (rest + chunk).rpartition(b"</c>")
                cells += _NEGATIVE.findall(whole)
    is_1904 = any(each.get("date1904") in ("1", "true") for each in book)
    epoch = datetime.datetime(1904, 1, 1) if is_1904 else datetime.datetime(1899, 12, 30)
    days = {(int(row) - 1, column_number(letters) - 1): float(number) for letters, row, number in cells}
    moments = {at: epoch + datetime.timedelta(seconds=round(n * 86400)) for at, n in days.items() if n > -693_000}
    return {at: moment if days[at] % 1 else moment.date() for at, moment in moments.items()}
