"""What is known of a column's cells: a sample at first, then every cell that the chosen spelling did not read."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from unjoin.sources.cells.headings import is_named_as_date
from unjoin.sources.cells.spelling import BLANKS, Clues, Spelling
from unjoin.sources.cells.texts import Verbatim

_PLAIN = re.compile(r"-?[1-9][0-9]+|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


@dataclass
class CellEvidence:
    clues: Clues
    cells: dict[str, float]
    """As they were typed, each with about how many rows have it."""
    spelling: Spelling = field(default_factory=Verbatim)
    was_typed: bool = False
    unread: set[str] = field(default_factory=set)
    """Cells for which some pass gave NULL."""

    def is_missing(self, cell: str) -> bool:
        """Under a schema no word stands for NULL."""
        return not self.clues.is_declared and self.spelling.is_missing(cell.strip(BLANKS))

    @property
    def missing(self) -> list[str]:
        return sorted(filter(self.is_missing, self.cells))

    @property
    def has_odd_cells(self) -> bool:
        return not all(map(self.is_missing, self.unread))

    def value(self, cell: str) -> str:
        """The SQL for its value. The general form, which is long, is left out until a cell needs it."""
        spelling = self.spelling
        doubtful = (text for text in self.cells if text in self.unread or not spelling.is_plain(text))
        return spelling.value(cell, plain=not any(spelling.reads(text.strip(BLANKS)) for text in doubtful))

    def add(self, cells: Iterable[str | None], rows: float = 1) -> None:
        """One plain number stands for all that have their digits in the same places, unless they may be dates."""
        may_merge = not is_named_as_date(self.clues) and self.clues.wanted not in ("date", "timestamp")
        alike: dict[tuple[int, int, bool, bool], str] = {}
        for text, count in Counter(cells).items():
            if text is None:
                continue
            if may_merge and _PLAIN.fullmatch(text) and (len(text) <= 15 or repr(float(text)) == text):
                text = alike.setdefault((len(text), text.find("."), text[0] == "-", "0." in text[:3]), text)
            self.cells[text] = self.cells.get(text, 0) + count * rows

    def reweigh(self, read: int, unread: Mapping[str, float]) -> None:
        """Take in a pass over every row: the number of cells that were read, and those that were not."""
        others = {text: rows for text, rows in self.cells.items() if text not in unread and not self.is_missing(text)}
        scale = read / (sum(others.values()) or 1)
        self.cells |= {text: rows * scale for text, rows in others.items()} | dict(unread)
        self.unread.update(unread)
