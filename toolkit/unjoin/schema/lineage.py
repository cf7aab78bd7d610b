"""Where a table's columns go in a change, and what becomes of each object that depends on them."""

from dataclasses import dataclass
from enum import StrEnum

from unjoin.schema.tables import Table, TableName
from unjoin.theory.dependencies import Columns

OWN_TRIGGER = "unjoin "
"""Begins the name of each trigger that a migration keeps from `apply` until `finish`."""
CASCADE_TRIGGER = "cascade: "
"""Begins the name of each lasting trigger that does on SQLite what a foreign key to an owner says."""


@dataclass(frozen=True)
class Lineage:
    """A table that loses columns."""

    source: Table
    main: TableName | None
    """What has its rows, row ids, triggers and inbound keys afterwards. None if nothing has a row for each."""
    flat: TableName
    """The view with its old shape."""
    moved: Columns
    """The columns that `main` lacks."""
    dropped: Columns = ()
    """Those of them that the view lacks too, on request."""
    joined: int = 0
    """How many tables the view joins."""
    retyped: Columns = ()
    """Those of `moved` in whose place `main` has a column of the same name and another type."""


class Fate(StrEnum):
    KEPT = "kept"
    MOVED = "moved"
    BLOCKING = "blocking"


@dataclass(frozen=True)
class Carried:
    """What becomes of one object."""

    kind: str
    name: str
    fate: Fate
    to: str | None = None
    """The table that has it afterwards, or that it reads or refers to."""
    note: str = ""

    @property
    def reason(self) -> str:
        return f"{self.kind} {self.name} {self.note}"


def blocking(kind: str, name: object, why: str) -> Carried:
    return Carried(kind, str(name), Fate.BLOCKING, note=why)
