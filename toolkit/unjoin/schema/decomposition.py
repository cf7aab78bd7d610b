"""How one table is divided into parts. The planner draws it and the engines build it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from unjoin.schema.tables import Column, Table, TableName
from unjoin.theory.dependencies import Columns


class Role(StrEnum):
    MAIN = "main"
    """One row for each row of the source, duplicates included."""
    FACTOR = "factor"
    """One side of an MVD: the distinct rows of its columns."""
    ENTITY = "entity"
    """One row for each value of its key, which other parts refer to."""


@dataclass(frozen=True)
class Existing:
    """A table that the database already has, which serves as an entity."""

    table: TableName
    columns: Columns
    """Its column for each of the part's columns."""
    obstacle: str = ""
    """Why it cannot be the only store of the part's values, if so. The source can still refer to it."""


@dataclass(frozen=True)
class Shared:
    """One new table for several parts: the roles of an entity in one source, or its copies in several."""

    table: str
    columns: tuple[Column, ...]
    """The table's own, surrogates apart. A part may lack some, which are then NULL in the rows that only it has."""
    names: Mapping[str, str] = field(hash=False)
    """The table's name for each of this part's columns, for its surrogate, and for those that it refers by."""
    rows: int


@dataclass(frozen=True)
class Part:
    name: str
    """That of its table, in the source's schema. Where parts have one table, it tells their roles apart."""
    columns: Columns
    """The source's columns that it speaks of, the keys of the entities that it refers to included."""
    key: Columns
    """The columns that identify a row. Empty for a main part with no key that deserves enforcing."""
    role: Role
    rows: int
    references: tuple[str, ...] = ()
    """The names of the entities whose keys it holds."""
    uniques: tuple[Columns, ...] = ()
    """Alternate keys to declare, beyond those that the source declares."""
    enforceable: bool = True
    """False where `key` holds NULLs, or values that the engine calls equal, so that it cannot be the primary key."""
    surrogate: str | None = None
    """An entity's added integer primary key. Parts that refer to it store this, under the same name."""
    optional: bool = False
    """Some source rows are NULL in all this entity's columns: they get a NULL reference and no entity row."""
    existing: Existing | None = None
    """Its table, if the database has that already or an earlier change builds it."""
    shared: Shared | None = None
    odd: Columns = ()
    """An entity's columns in which an old row may differ from it. It has the usual values, and exceptions the rest."""
    witnesses: tuple[Columns, ...] = ()
    """Where its key is misspelt in some old rows: the sets of its columns that say which was meant, in order."""

    @property
    def table(self) -> str:
        return self.shared.table if self.shared else self.existing.table.name if self.existing else self.name

    @property
    def is_lookup(self) -> bool:
        """Whether it is just the values of one column, numbered."""
        return self.surrogate is not None and len(self.key) == 1 and self.columns == self.key

    def spelling(self, column: str) -> str:
        """Its table's name for one of the source's columns, or for a surrogate."""
        if self.shared:
            return self.shared.names.get(column, column)
        return self.existing.columns[self.columns.index(column)] if self.existing and column in self.columns else column


@dataclass(frozen=True)
class Decomposition:
    """Parts whose join is the source.

    The main part or the factors come first, and each joins those before it on all the columns that they share.
    Entities follow, each after every part that refers to it, and are looked up by key.
    """

    source: Table
    parts: tuple[Part, ...]
    dropped_columns: Columns = ()
    """Lost on request: a surrogate that hid an MVD."""
    drops_duplicates: bool = False
    """Lost on request: repeated rows."""

    def part(self, name: str) -> Part:
        return next(part for part in self.parts if part.name == name)

    @cached_property
    def odd(self) -> Columns:
        """The columns that need exceptions."""
        return tuple(name for name in self.source.column_names if any(name in part.odd for part in self.parts))

    def roles(self, table: str) -> tuple[Part, ...]:
        """The parts that have a table: those with the most columns first, and then in the source's order."""
        position = self.source.column_names.index
        found = (part for part in self.parts if part.table == table)
        return tuple(sorted(found, key=lambda part: (-len(part.columns), sorted(map(position, part.columns)))))

    def whole(self, part: Part) -> Part:
        """A part as its table: with the columns of all the roles that it serves, and the tables that it refers to."""
        return replace(
            part,
            name=part.table,
            columns=tuple(dict.fromkeys(name for role in self.roles(part.table) for name in role.columns)),
            rows=part.shared.rows if part.shared else part.rows,
            references=tuple(dict.fromkeys(self.part(name).table for name in part.references)),
        )

    @cached_property
    def by_table(self) -> tuple[Part, ...]:
        """The first part of each table."""
        return tuple(part for part in self.parts if part is self.roles(part.table)[0])
