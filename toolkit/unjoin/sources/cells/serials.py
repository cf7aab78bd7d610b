"""Dates as a spreadsheet's count of days."""

import re
from dataclasses import dataclass

from unjoin.sources.cells.headings import TIME_WORDS, is_named_as_date, is_participle
from unjoin.sources.cells.spelling import Cells, Clues, Spelling, fits, trimmed, weight

_SERIAL_OF_1970 = 25569
_SERIAL = r"(-?[1-6][0-9]{4}|-[1-9][0-9]{0,3}|[1-9][0-9]{2,3}|6[1-9]|[7-9][0-9])(\.[0-9]+)?"
"""A spreadsheet's count of days, up to 2091. Spreadsheets differ on days 1 to 60: Excel has a 29 February 1900."""


@dataclass(frozen=True)
class Serials(Spelling):
    has_time: bool

    @property
    def type(self) -> str:
        return "TIMESTAMP" if self.has_time else "DATE"

    @property
    def how(self) -> str:
        return f"{self.type.lower()}s, from a spreadsheet's count of days"

    def reads(self, text: str) -> bool:
        return bool(re.fullmatch(_SERIAL, text))

    def value(self, cell: str, *, plain: bool) -> str:
        days = f"CAST({trimmed(cell)} AS DOUBLE)"
        moment = f"TIMESTAMP '1899-12-30' + to_milliseconds(CAST({days} * 86400000 AS BIGINT))"
        pattern = _SERIAL if self.has_time else _SERIAL.replace("[0-9]+", "0+")
        return f"CASE WHEN {fits(trimmed(cell), pattern)} THEN CAST({moment} AS {self.type}) END"


def serials(cells: Cells, clues: Clues) -> Serials | None:
    """For a column that is named as a date, or wanted as one."""
    if clues.is_declared or not _are_serials(cells) or not (clues.wanted or _has_recent_day(cells)):
        return None
    return Serials(clues.wanted == "timestamp" or any(text.partition(".")[2].strip("0") for text in cells))


def may_be_serials(cells: Cells, clues: Clues) -> bool:
    """Whether numbers are all recent days as a spreadsheet counts them, under a name like `issued` or `start`.

    Under a date's own name, the early days may be too.
    """
    if is_named_as_date(clues) and not clues.wanted and _are_serials(cells):
        return True
    last = clues.words[-1] if clues.words and not clues.wanted else ""
    is_named_so = is_participle(last) or last in TIME_WORDS or last in ("day", "when", "since", "until", "timestamp")
    return is_named_so and all(re.fullmatch(r"(2[5-9]|[34][0-9])[0-9]{3}(\.[0-9]+)?", text) for text in cells)


def _are_serials(cells: Cells) -> bool:
    """Nearly all could be, and most are too large for years or days of a month."""
    serials = {text: rows for text, rows in cells.items() if re.fullmatch(_SERIAL, text)}
    large = weight(serials, lambda text: abs(float(text)) > 2500)
    return 10 * sum(serials.values()) >= 9 * sum(cells.values()) and 2 * large > sum(cells.values())


def _has_recent_day(cells: Cells) -> bool:
    """R, SAS and Stata count from 1960 or 1970, so a spreadsheet would put all their days before 1970."""
    return any(re.fullmatch(_SERIAL, text) and float(text) >= _SERIAL_OF_1970 for text in cells)
