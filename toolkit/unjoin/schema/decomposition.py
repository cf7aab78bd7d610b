"""How one table is divided into parts. The planner draws it and the engines build it."""

from dataclasses import dataclass
from enum import StrEnum

from unjoin.schema.tables import Table, TableName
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


@dataclass(frozen=True)
class Part:
    name: str
    """In the source's schema."""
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
