"""A row of cells as it was typed, and what its cells look like."""

import re
from functools import lru_cache
from typing import NamedTuple

from unjoin.sources.cells.dates import is_date_or_time
from unjoin.sources.cells.numbers import is_number
from unjoin.sources.cells.spelling import BLANKS, MISSING
from unjoin.sources.report import SetAsideLine

# The patterns are for Python and for DuckDB.
TOTAL = re.compile(
    r"(?i)(grand |overall |sub[- ]?)?totals?:?|(sum|summe|gesamt|gesamtsumme|insgesamt|totaal|totale|合計):?"
)
LIKE_TOTAL = re.compile(TOTAL.pattern + r"|((grand|sub)[- ]?)?totals?\b.{0,40}|.{1,40} (sub[- ]?)?totals?:?")
"""Also a film or a toothpaste."""
RULE = re.compile(r"[-=_+|:~ ]{3,}|`{3}\w*")
"""A line that is drawn, or the fence round a block of code."""
CODE = re.compile(r"[A-Za-z]{1,4}[-_]?[0-9]+[A-Za-z]?|[0-9]+[A-Za-z]")
"""An identifier such as A7, which begins a row of data and never a note."""
VALUES = ("number", "date")
"""The shapes that no name and no note has."""


@lru_cache(maxsize=2**14)
def shape(cell: str) -> str:
    """`number`, `date` or `text`; nothing for a missing value."""
    if (cell := cell.strip(BLANKS)).casefold() in MISSING:
        return ""
    return "number" if is_number(cell) else "date" if is_date_or_time(cell) else "text"


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip(BLANKS)

    @property
    def trimmed(self) -> list[str]:
        return [cell.strip(BLANKS) for cell in self.cells]

    @property
    def filled(self) -> list[str]:
        return [*filter(None, self.trimmed)]

    @property
    def is_rule(self) -> bool:
        return all(map(RULE.fullmatch, self.filled)) and any(len(cell) > 3 or cell == "```" for cell in self.filled)

    @property
    def is_bare_numbers(self) -> bool:
        """Whether it begins with a blank and has only numbers, as a total with no label does."""
        return not self.trimmed[0] and all(shape(cell) == "number" for cell in self.filled)

    @property
    def total_label(self) -> int | None:
        """The place of the first cell that could be the label of a total."""
        text = "".join(self.cells).lower()
        if "tota" not in text and "sum" not in text and "gesamt" not in text and "合計" not in text:
            return None
        return next((i for i, cell in enumerate(self.trimmed) if LIKE_TOTAL.fullmatch(cell)), None)

    def set_aside(self, origin: str, what: str) -> SetAsideLine:
        return SetAsideLine(origin, self.line, what, ", ".join(self.filled))
