"""The ends of possible foreign keys, summarised so that a table's rows need not stay in memory."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.texts import INTEGER
from unjoin.discovery.foreign import references
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.schema import Kind, Table, TableName
from unjoin.text.words import Words, shortens
from unjoin.theory.dependencies import Columns

_GLIMPSE = 3
_FIRST_ROWS = 10_000
_DENSE = 0.5
_FEW_REPEATS = 0.1
"""Of the rows. A column that repeats more was never meant to be a key."""
_FEWEST_CODES = 10
"""Fewer rows may all differ by chance."""
_OFFSET = 10_000
"""Above any year, and most counts."""
_TOKEN = re.compile(r"(?=.*\d)(?=.*[a-f])[-\da-f]{16,}", re.IGNORECASE)
_CODE = re.compile(r"(?!\d+[-/.]\d\d?[-/.]\d|\d*[.:]\d+$)(\S*[\d@]\S*|[A-Z][-_A-Z]+)")
"""One word with a digit or an @, or in capitals, that is no date, time or amount."""

Place = tuple[TableName, frozenset[str]]
Value = Any
"""A tuple, for several columns."""
Reader = Callable[[Columns], Relation]
"""Gives a table's rows again, in at least these columns."""


@dataclass(frozen=True, eq=False)
class Side:
    table: Table
    columns: Columns
    read: Reader
    rows: int
    count: int
    """The distinct values that have no NULL."""
    has_nulls: bool
    glimpse: list[Value]
    """The first few values."""
    span: tuple[float, float] | None
    """The least and greatest value of a single column of integers."""
    is_primary: bool = False
    """Whether it is the key by which the table is known: the primary key, or else the first."""
    origin: Table | None = None
    """For a table that is yet to be made, the one that has its values."""
    new_name: str | None = None
    """What that table will call the column, if it drops the word for a role."""
    repeats: int = 0
    """For a column that is only named as its table's key, the rows that have the value of an earlier one."""
    contenders: tuple["Side", ...] = ()
    """For a key that numbers the rows, the other columns that are named as its table's identifier."""
    is_parsed: bool = False
    """Whether it gives the whole numbers among its texts as numbers."""

    @classmethod
    def of(cls, table: Table, relation: Relation, columns: Columns, read: Reader) -> "Side":
        positions, held = relation.positions(columns), relation.held
        profiles = [relation.profiles[position] for position in positions]
        has_nulls = any(profile.has_nulls for profile in profiles)
        is_plain = len(columns) == 1 or not has_nulls
        count = relation.distinct(positions) - has_nulls if is_plain else relation.repeats(positions).groups
        glimpse, span = _first_values(held, columns), None
        if count and not glimpse:  # the values are so rare that a sample has none
            glimpse = _first_values(relation.tally(positions)[0], columns)
        if len(columns) == 1 and glimpse and type(glimpse[0]) is int:
            numbers = profiles[0].numbers()
            span = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
        return cls(table, columns, read, relation.rows, count, has_nulls, glimpse, span)

    @property
    def place(self) -> Place:
        return self.table.name, frozenset(self.columns)

    def values(self) -> tuple[list[Value], NDArray[Any]]:
        """Each distinct value that has no NULL, or a sample where they are too many, and how many rows have it."""
        relation = self.read(self.columns)
        values, sizes = relation.tally(relation.positions(self.columns))
        rows = _known_rows(values, self.columns)
        found = _values_at(values, self.columns, rows)
        return list(map(_parsed, found)) if self.is_parsed else found, sizes[rows]

    @cached_property
    def as_numbers(self) -> "Side":
        """As a key of integers would see it, if it is an identifier that holds them as text."""
        is_text = len(self.columns) == 1 and self.table.column(self.columns[0]).kind is Kind.TEXT
        if is_text and references.is_identifier(self.words) and int in map(type, map(_parsed, self.glimpse)):
            numbers = [value for value in map(_parsed, self.values()[0]) if type(value) is int]
            return replace(self, is_parsed=True, span=(min(numbers, default=0), max(numbers, default=0)))
        return self

    @cached_property
    def density(self) -> float:
        """The chance that a number in the column's range is one of its values. Other values have none."""
        span = self.span
        if span is None and all(map(_is_numeral, self.glimpse)):
            numbers = [float(text) for text in self.values()[0] if _is_numeral(text)]
            span = min(numbers, default=0), max(numbers, default=0)
        return self.count / (span[1] - span[0] + 1) if span else 0

    @property
    def is_numbered(self) -> bool:
        """Whether most numbers in its range are among its values."""
        return self.density >= _DENSE

    @property
    def is_row_number(self) -> bool:
        """Whether a key counts from 0 or 1, with any gaps that deleted rows have left."""
        return self.span is not None and 0 <= self.span[0] <= 1 and self.is_numbered

    @property
    def is_nearly_unique(self) -> bool:
        return self.repeats <= max(_FEW_REPEATS * self.rows, 1)

    @property
    def has_tokens(self) -> bool:
        """Whether its values are UUIDs or hashes, of which not even one is in another table by chance."""
        return all(isinstance(value, str) and _TOKEN.fullmatch(value) for value in self.glimpse)

    @cached_property
    def has_codes(self) -> bool:
        """Whether its values are text that is made to identify things, as stock numbers and email addresses are."""
        return all(isinstance(value, str) and _CODE.fullmatch(value) for value in self.glimpse)

    @cached_property
    def is_alternate(self) -> bool:
        """Whether a unique column is a second key by design, though nothing declares it.

        It is named as its table's identifier, or it holds codes and is not named as the identifier of something else.
        """
        if self.is_primary or self.repeats or self.columns in self.table.keys:
            return False
        is_code = self.has_codes and self.count >= _FEWEST_CODES and not references.is_identifier(self.words)
        return is_code or references.is_own_id(self.entity, self.words)

    @cached_property
    def is_own_key(self) -> bool:
        """Whether it has its table's name, if only for short, as `dept_no` has in `departments`."""
        return shortens(references.stem(self.words), "".join(self.entity))

    @cached_property
    def is_named_for_its_table(self) -> bool:
        return self.is_own_key or references.is_own_name(self.entity, self.words)

    @property
    def is_owned(self) -> bool:
        """Whether its table is named for what it identifies, as `courses` is for `code`, and `products` for `sku`."""
        is_own_id = references.is_identifier(self.words) and self.is_named_for_its_table
        return is_own_id or references.is_code_of(self.entity, self.words)

    @cached_property
    def is_borrowed(self) -> bool:
        """Whether its table seems only to add facts about the rows of another: it names neither the key nor them."""
        return not self.is_named_for_its_table and not references.names_its_rows(self.table)

    @property
    def is_offset(self) -> bool:
        """Whether its numbering starts far above counts, years and the like."""
        return self.span is not None and self.span[0] > _OFFSET

    @cached_property
    def words(self) -> Words:
        if self.new_name:
            return references.singular_words(self.new_name)
        return references.column_words(self.table.column_names)[self.columns[0]]

    @cached_property
    def entity(self) -> Words:
        return references.table_words(self.table.name.name)


def _first_values(relation: MemoryRelation, columns: Columns) -> list[Value]:
    """A few different values that have no NULL. The first rows mostly have enough, which spares grouping them all."""
    if relation.rows > _FIRST_ROWS:
        first = MemoryRelation(relation.columns, relation.codes[:, :_FIRST_ROWS])
        if len(values := _first_values(first, columns)) == _GLIMPSE:
            return values
    return _values_at(relation, columns, _known_rows(relation, columns)[:_GLIMPSE])


def _known_rows(relation: MemoryRelation, columns: Columns) -> NDArray[Any]:
    """A row for each distinct value that has no NULL."""
    positions = relation.positions(columns)
    groups = relation.groups(positions)
    return groups.first_rows[relation.known(positions, groups)]


def _values_at(relation: MemoryRelation, columns: Columns, rows: NDArray[Any]) -> list[Value]:
    cells = [relation.columns[i].dictionary.values(relation.codes[i][rows]) for i in relation.positions(columns)]
    return cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))


def _parsed(value: Value) -> Value:
    """Only the text that an integer would be written as, so that `007` stays a code."""
    return int(value) if isinstance(value, str) and INTEGER.fullmatch(value) else value


def _is_numeral(value: object) -> bool:
    return isinstance(value, str) and value.isdecimal()
