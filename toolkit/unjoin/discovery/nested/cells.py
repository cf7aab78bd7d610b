"""A column's cells as text: a sample to judge by, and all of them to describe what was found."""

from functools import cached_property

from unjoin.discovery.columns.values import Values
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import spread
from unjoin.schema import Column, Family, Kind

MOST_CELLS = 3000
"""The distinct values by which a column is judged."""


class Cells(Values):
    """An engine's own arrays and structs are seen as the text that it writes for them."""

    def __init__(self, column: Column, relation: Relation) -> None:
        super().__init__(column, relation)
        self.relation, self.position = relation, relation.names.index(column.name)

    @property
    def is_native(self) -> bool:
        return self.column.datatype.family in (Family.ARRAY, Family.STRUCT)

    @property
    def is_text(self) -> bool:
        datatype = self.column.datatype
        if self.column.kind is Kind.OTHER:  # SQLite keeps text under any type's name
            return datatype.family is Family.JSON or datatype.affinity is not None
        return self.column.kind in (Kind.TEXT, Kind.ANY) and datatype.family is not Family.ENUM

    @cached_property
    def sample(self) -> list[str]:
        """Some distinct texts that are not blank, sorted."""
        known = self.relation.profiles[self.position].some
        values = known.values(spread(len(known), MOST_CELLS))
        return sorted(value for value in values if type(value) is str and value.strip())

    @cached_property
    def by_row(self) -> list[object]:
        """The values in some rows, which are the same rows for every column."""
        held = self.relation.held
        codes = held.codes[self.position][spread(held.rows, MOST_CELLS)]
        return held.columns[self.position].dictionary.values(codes)

    def is_null_if_empty(self, *empty: str) -> bool:
        """Whether NULL is commoner than these spellings of a list with no items."""
        return self.nulls > sum(self.texts.get(text, 0) for text in empty)
