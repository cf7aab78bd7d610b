"""The cells to change in one table of a file, and how to find its rows among the file's."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

from unjoin.engines.base import Row
from unjoin.schema import TableName
from unjoin.sources.engine import SourceEngine
from unjoin.sources.report import TableReading


class Edits:
    def __init__(self, engine: SourceEngine, reading: TableReading, cells: Iterable[tuple[int, str, Any]]) -> None:
        self._engine, self.reading = engine, reading
        self._table = engine.catalog.by_name[TableName(reading.table)]
        self.places = [engine.headers[reading.table].index(name) for name in self._table.column_names]
        """Of the table's columns among the file's, of which some may have been left out as empty."""
        place = dict(zip(self._table.column_names, self.places, strict=True))
        self.by_row: dict[int, dict[int, str]] = {}
        """The new texts of each row that changes, by their columns' places in the file."""
        for row, column, value in cells:
            self.by_row.setdefault(row, {})[place[column]] = value

    def rows(self) -> Iterator[Row]:
        return chain.from_iterable(self._engine.stream(self._engine.every_row(self._table)))

    def is_row(self, cells: Sequence[str], row: Row) -> bool:
        """Whether a line of the file is that row of the table."""
        own = (cells[place] if place < len(cells) else "" for place in self.places)
        return all(
            ours == theirs or ours.strip() == (theirs or "").strip() for ours, theirs in zip(own, row, strict=True)
        )

    def gives(self, batches: Iterable[Sequence[Row]]) -> bool:
        """Whether these are the table's rows with the edits made."""
        for number, (old, new) in enumerate(zip_longest(self.rows(), chain.from_iterable(batches))):
            if edits := self.by_row.get(number):
                old = tuple(edits.get(place, cell) for place, cell in zip(self.places, old, strict=True))
            if old != new:
                return False
        return True


class Finder:
    """Follows the lines of a file or a sheet, among which the rows of its tables come in order."""

    def __init__(self, tables: Sequence[Edits]) -> None:
        self._rows = ((table, number, row) for table in tables for number, row in enumerate(table.rows()))
        self._next = next(self._rows, None)

    @property
    def is_done(self) -> bool:
        return self._next is None

    def edits_in(self, cells: Sequence[str]) -> dict[int, str]:
        """For the next line. A title, a header or a total has none."""
        if self._next is None:
            return {}
        table, number, row = self._next
        if tuple(cells) != row and not table.is_row(cells, row):
            return {}
        self._next = next(self._rows, None)
        return table.by_row.get(number, {})
