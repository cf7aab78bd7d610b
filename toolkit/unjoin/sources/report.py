"""How a source was read: all that was converted, set aside or left in doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from unjoin.documents import HIDDEN
from unjoin.results import Result
from unjoin.text import counted

A_TOTAL = "a total"


@dataclass(frozen=True)
class OddCell:
    row: int
    """Among the table's rows, counted from 1."""
    text: str


@dataclass(frozen=True)
class ColumnReading:
    name: str
    type: str
    """As DuckDB spells it."""
    how: str = ""
    """What was done to its cells, where they were not already written as the type is."""
    missing: tuple[str, ...] = ()
    """The words in it that became NULL."""
    odd: int = 0
    """The number of cells that are not of its type, and went to the table of exceptions."""
    examples: tuple[OddCell, ...] = ()
    doubt: str | None = None
    """Why it stays text until an option settles it. No database is written meanwhile."""
    is_kept_as_text: bool = field(default=False, metadata=HIDDEN)
    """Whether the user has asked for that."""


@dataclass(frozen=True)
class SetAsideLine:
    """A line of a file that is not a row of its table."""

    origin: str
    line: int
    what: str
    text: str


@dataclass(frozen=True)
class TableReading:
    table: str
    origins: tuple[str, ...]
    """The files or sheets."""
    format: str
    """With the encoding, for text."""
    rows: int
    columns: tuple[ColumnReading, ...]
    set_aside: tuple[SetAsideLine, ...] = ()
    exceptions: str | None = None
    """The table that holds its odd cells."""
    as_above: tuple[str, ...] = ()
    """The columns whose blanks seem to stand for the value above them, and were not filled."""
    notes: tuple[str, ...] = ()
    respelt: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    """The columns whose objects were written again, as JSON of one form."""


@dataclass(frozen=True, repr=False)
class Reading(Result):
    tables: tuple[TableReading, ...] = ()
    notes: tuple[str, ...] = ()
    """What was passed over: files, sheets, statements and constraints."""

    def cautions(self) -> Iterator[str]:
        """What bears on any answer about the rows, without a value from them."""
        for table in self.tables:
            if lines := len(table.set_aside):
                yield f"{table.table}: {counted(lines, 'line')} set aside"
            if odd := sum(column.odd for column in table.columns):
                yield f"{table.table}: {counted(odd, 'odd cell')} read as NULL"
            if doubts := sum(column.doubt is not None for column in table.columns):
                yield f"{table.table}: {counted(doubts, 'ambiguous column')} left as text"
            if table.respelt:
                yield f"{table.table}: cells written as JSON of one form in {counted(len(table.respelt), 'column')}"
            if table.as_above:
                yield f'{table.table}: blanks seem to mean "as above", which --fill-down fills'
