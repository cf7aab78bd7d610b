"""What a repair would change, and what it leaves to the user."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unjoin.documents import HIDDEN
from unjoin.results import Result
from unjoin.schema import TableName

Side = Literal["first", "last"]
"""The row whose value wins a tie."""


class Verdict(StrEnum):
    MISSPELT = "misspelt"
    """A rare value that is spelt nearly as the usual one."""
    OUTVOTED = "outvoted"
    """A number with a wrong digit, which one row has against many. On request, any clear minority's value."""
    SETTLED = "settled"
    """On request, any value that keeps an assumed dependency from holding."""
    TIED = "tied"
    """Neither value has a clear majority, or several fit."""
    DIFFERENT = "different"
    """A minority's value that could be true, as an old address or the next number is."""
    BLANK = "blank"
    """A missing value, which may be meant."""

    @property
    def is_mended(self) -> bool:
        return self in (Verdict.MISSPELT, Verdict.OUTVOTED, Verdict.SETTLED)


@dataclass(frozen=True)
class Correction:
    """In the rows that match `where`, once the corrections before it are made, `old` should be `new`."""

    column: str
    where: Mapping[str, Any]
    """Empty where the value is wrong in any row."""
    old: Any
    new: Any
    verdict: Verdict
    rows: int
    usual_rows: int
    """The rows that speak for `new`."""
    positions: NDArray[np.intp] = field(compare=False, repr=False, metadata=HIDDEN)
    """Of its rows, in the order in which the table was read."""


@dataclass(frozen=True)
class TableRepair:
    table: TableName
    rows: int
    corrections: tuple[Correction, ...]
    """Those that are made, in the order of making."""
    left: tuple[Correction, ...]
    """Those that are only suggested. They apply after all that are made."""
    file: str | None = None
    """The data file that has the table."""

    @property
    def cells(self) -> int:
        """How many the corrections change."""
        return sum(each.rows for each in self.corrections)

    def edits(self) -> Iterator[tuple[int, str, Any]]:
        """Each changed cell's row, column and new value."""
        return ((row, each.column, each.new) for each in self.corrections for row in each.positions.tolist())


@dataclass(frozen=True, repr=False)
class Repair(Result):
    database: str
    tables: tuple[TableRepair, ...]
    """All that were searched."""
    skipped: Mapping[str, str]
    """The others, each with the reason."""
    output: Path | None = None
    """What was written."""
    script: str | None = field(default=None, repr=False, metadata=HIDDEN)
    """For a database that has something to correct."""

    @property
    def cells(self) -> int:
        return sum(table.cells for table in self.tables)

    @property
    def cells_left(self) -> int:
        return sum(each.rows for table in self.tables for each in table.left)
