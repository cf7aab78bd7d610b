"""What is known of a table's odd cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.dirt.votes import Mask, Rows, Vote
from unjoin.discovery.groups import numbered
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.engines.coded import Codes, Dictionary
from unjoin.theory.dependencies import Columns


class Cause(Enum):
    MISSPELT = auto()
    """Most of the odd values are rare, and spelt nearly as the usual one."""
    MISSPELT_KEY = auto()
    """The same of an identifier, in rows whose other columns say which one was meant."""
    FILLED_ONCE = auto()
    """The column is filled on one row of each group, and blank on the others."""
    OUTVOTED = auto()
    """A few rows are blank, or disagree with the rest of their entity's."""


@dataclass(frozen=True, eq=False)
class OddCells:
    """The cells of one column that differ from the usual value among the rows that agree in the columns `by`."""

    column: str
    by: Columns
    cause: Cause
    rows: Rows
    """Their positions in the relation that was searched."""
    usual: Codes
    """For each, the code of the usual value in that relation."""
    is_tied: Mask
    """For each, whether nothing but the order of the values chose the usual one."""


@dataclass(frozen=True)
class Dirt:
    found: tuple[OddCells, ...]
    """In the order of finding. Each was judged with those before it mended."""
    mended: Relation
    """The same rows in the same order, with the usual values."""

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(cells.column for cells in self.found)

    @property
    def witnesses(self) -> Mapping[str, tuple[Columns, ...]]:
        """For each misspelt key, the sets of columns that say which was meant, in the order in which to ask them."""
        keys = [cells for cells in self.found if cells.cause is Cause.MISSPELT_KEY]
        return {cells.column: tuple(other.by for other in keys if other.column == cells.column) for cells in keys}


@dataclass(frozen=True)
class Mended:
    rows: Relation
    changes: Mapping[str, int]
    """The cells that took another value, in each column that has any."""
    guessed: frozenset[str]
    """The columns in which rows that have no key took a value. They have nothing in common, so none is usual."""


class Mending:
    """A copy of a relation's rows, made at the first change, in which odd cells take the usual value."""

    def __init__(self, relation: MemoryRelation) -> None:
        self.original = self.relation = relation

    def write(self, column: int, rows: Rows, codes: Codes) -> None:
        if len(rows):
            cells = self.relation.codes.copy() if self.relation is self.original else self.relation.codes
            cells[column, rows] = codes
            self.relation = MemoryRelation(self.original.columns, cells)

    def settle(self, vote: Vote) -> None:
        self.write(vote.column, vote.rows_of(vote.is_odd), vote.usual_codes(vote.is_odd))

    def changes(self, column: int) -> int:
        return int(np.count_nonzero(self.relation.codes[column] != self.original.codes[column]))

    def finished(self) -> MemoryRelation:
        """The rows, with the values that no cell has any longer gone from the dictionaries. It ends the mending."""
        if self.relation is self.original:
            return self.original
        columns, cells = list(self.relation.columns), self.relation.codes
        for position, column in enumerate(columns):
            groups = numbered(cells[position], len(column.dictionary))
            if groups.count < len(column.dictionary):
                kept = cells[position][groups.first_rows]
                null = int(np.flatnonzero(kept == column.null)[0]) if column.null in kept else -1
                columns[position] = replace(column, dictionary=_Some(column.dictionary, kept), null=null)
                cells[position] = groups.of_row
        return MemoryRelation(tuple(columns), cells, dense=True)


class _Some(Dictionary):
    def __init__(self, whole: Dictionary, kept: Codes) -> None:
        self._whole, self._kept = whole, kept

    def __len__(self) -> int:
        return len(self._kept)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        return self._whole.values(self._kept if codes is None else self._kept[np.asarray(codes, np.intp)])

    def numbers(self) -> NDArray[np.float64]:
        return self._whole.numbers()[self._kept]
