"""A column's cells as text: a sample to judge by, and all of them to describe what was found."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.values import Values
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import spread
from unjoin.schema import Column, Family, Kind

MOST_CELLS = 3000
"""The distinct values by which a column is judged."""
_MOST_CHARACTERS = 1 << 20
_LEAST_CELLS = 50

Value = TypeVar("Value")


def evenly(values: Sequence[Value], most: int) -> Sequence[Value]:
    """At most so many of some values, from all through them."""
    return values[:: (len(values) - 1) // most + 1 or 1]


class ColumnCells(Values):
    """An engine's own arrays, maps and structs are seen as the text that it writes for them."""

    def __init__(self, column: Column, relation: Relation) -> None:
        super().__init__(column, relation)
        self.relation, self.position = relation, relation.names.index(column.name)

    @property
    def is_native(self) -> bool:
        return self.column.datatype.family in (Family.ARRAY, Family.MAP, Family.STRUCT)

    @property
    def is_text(self) -> bool:
        datatype = self.column.datatype
        if self.column.kind is Kind.OTHER:  # SQLite keeps text under any type's name
            return datatype.family is Family.JSON or datatype.affinity is not None
        return self.column.kind in (Kind.TEXT, Kind.ANY) and datatype.family is not Family.ENUM

    @cached_property
    def sample(self) -> Sequence[str]:
        """Some distinct texts that are not blank, sorted. They are fewer where they are long."""
        known = self.relation.profiles[self.position].some
        values = known.values(spread(len(known), MOST_CELLS))
        texts = sorted(value for value in values if type(value) is str and value.strip())
        return evenly(texts, max(_LEAST_CELLS, len(texts) * _MOST_CHARACTERS // (sum(map(len, texts)) or 1)))

    @cached_property
    def by_row(self) -> list[object]:
        """The values in some rows, which are the same rows for every column."""
        return self.among(slice(None))

    def among(self, places: slice | list[int]) -> list[object]:
        """Part of `by_row`, without making the rest."""
        held = self.relation.held
        codes = held.codes[self.position][spread(held.rows, MOST_CELLS)[places]]
        return held.columns[self.position].dictionary.values(codes)

    @cached_property
    def first_numbers(self) -> NDArray[np.float64]:
        """The values in the first rows, in their order. What is no number is NaN."""
        held = self.relation.held
        return np.asarray(held.columns[self.position].dictionary.numbers()[held.codes[self.position][:MOST_CELLS]])

    @cached_property
    def filled_rows(self) -> int:
        """A bit for each of the same rows, set where the value is neither NULL nor the empty text."""
        return int("0" + "".join("0" if value in (None, "") else "1" for value in self.by_row), 2)

    def is_null_if_empty(self, *empty: str) -> bool:
        """Whether NULL is commoner than these spellings of a list with no items, or else what an INSERT leaves."""
        empties = sum(self.texts.get(text, 0) for text in set(empty))
        return self.nulls > empties or not (empties or self.column.not_null or self.column.default)
