"""What the user has decided, from flags or from unjoin.toml. Names are as typed until a table is in hand."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from unjoin.errors import UnjoinError
from unjoin.schema import Catalog, Column, Table, TableName
from unjoin.sources.options import ReadOptions
from unjoin.text import listed, resolve, several
from unjoin.theory import Dependency, Form, Key, Request
from unjoin.theory.dependencies import Columns
from unjoin.theory.requests import CHANGE_KINDS, parse_statement
from unjoin.theory.syntax import parse_names

TARGETS = (Form.THIRD, Form.BOYCE_CODD, Form.FOURTH, Form.FIFTH)

Choice = TypeVar("Choice", bound=StrEnum)


class KeyStyle(StrEnum):
    NATURAL = "natural"
    """An entity's own columns, wherever the engine can enforce them exactly."""
    SURROGATE = "surrogate"


class OldName(StrEnum):
    """What has a split table's name in the end."""

    TABLE = "table"
    VIEW = "view"


@dataclass(frozen=True)
class Naming:
    name: str
    columns: Columns
    """Enough columns to tell which new table is meant, or the one name that the planner proposed for it."""


@dataclass(frozen=True)
class TableSteering:
    table: str | None = None
    """None for the only table in play."""
    assume: tuple[Dependency, ...] = ()
    reject: tuple[Dependency, ...] = ()
    together: tuple[Columns, ...] = ()
    names: tuple[Naming, ...] = ()
    keys: KeyStyle | None = None
    drop_surrogate: bool = False
    drop_duplicates: bool = False
    asked: tuple[Request, ...] = ()
    """The changes that are assumed."""
    declined: tuple[Request, ...] = ()
    labels: tuple[tuple[str, Request], ...] = ()
    """The names given to what some changes make. A key is a request of that kind here."""
    lookups: Columns = ()
    """The columns whose values are to have a table of their own."""
    stored: bool = field(default=False, compare=False)
    """Whether it may speak of a table that is not in play, as the steering file may."""

    @classmethod
    def assuming(cls, table: str | None, statement: Dependency | Request) -> "TableSteering":
        return cls(table, asked=(statement,)) if isinstance(statement, Request) else cls(table, assume=(statement,))

    @classmethod
    def rejecting(cls, table: str | None, statement: Dependency | Request) -> "TableSteering":
        return cls(table, declined=(statement,)) if isinstance(statement, Request) else cls(table, reject=(statement,))

    @classmethod
    def naming(cls, table: str | None, name: str, named: str | Sequence[str]) -> "TableSteering":
        """`named` is a new table's columns, or a change such as `index(a)`."""
        if isinstance(named, str) and "(" in named:
            with suppress(UnjoinError):  # a column's name may have brackets too
                _, statement = parse_statement(named)
                if isinstance(statement, Key) and statement.columns != column_list(named):
                    statement = Request("key", statement.columns)
                if isinstance(statement, Request):
                    return cls(table, labels=((name, statement),))
        return cls(table, names=(Naming(name, column_list(named)),))

    def asks(self, kind: str) -> tuple[Request, ...]:
        return tuple(each for each in self.asked if each.kind == kind)

    def declines(self, kind: str, columns: Iterable[str]) -> bool:
        return (kind, set(columns)) in ((each.kind, set(each.columns)) for each in self.declined)

    def name_of(self, kind: str, columns: Iterable[str]) -> str | None:
        wanted = kind, set(columns)
        return next((name for name, each in reversed(self.labels) if (each.kind, set(each.columns)) == wanted), None)

    def then(self, later: "TableSteering") -> "TableSteering":
        """Both sets of decisions. Where they contradict each other, the later wins."""
        renamed, revised = {naming.name for naming in later.names}, later.reject + later.assume
        return TableSteering(
            later.table or self.table,
            tuple(each for each in self.assume if each not in revised) + later.assume,
            tuple(each for each in self.reject if each not in revised) + later.reject,
            self.together + later.together,
            tuple(naming for naming in self.names if naming.name not in renamed) + later.names,
            later.keys or self.keys,
            self.drop_surrogate or later.drop_surrogate,
            self.drop_duplicates or later.drop_duplicates,
            tuple(each for each in self.asked if not later.declines(each.kind, each.columns)) + later.asked,
            tuple(each for each in self.declined if each not in later.asked) + later.declined,
            self.labels + later.labels,
            self.lookups + later.lookups,
        )


@dataclass(frozen=True)
class Ignore:
    """Audit findings to leave out. None matches anything."""

    rule: str | None = None
    table: str | None = None
    column: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Clock:
    """How an application understands dates with times."""

    local: str
    """The zone that it means by a time that names none."""
    stored: str
    """The zone in which it reads a column's times."""
    is_aware: bool
    """Whether its values carry their zone."""


@dataclass(frozen=True)
class Steering:
    form: Form = Form.FOURTH
    strict: bool = False
    exact: bool = False
    keys: KeyStyle | None = None
    """None where the user has not chosen, which means natural keys unless a framework needs others."""
    drop_surrogate: bool = False
    drop_duplicates: bool = False
    drop_spelling: bool = False
    reading: ReadOptions = field(default_factory=ReadOptions)
    """Its types, order of dates and decimal mark also say how a database's text is to be read."""
    skip: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    """The kinds of change that may be planned. Empty for all."""
    without: tuple[str, ...] = ()
    reuse: tuple[str, ...] = ()
    """Existing tables that may become the only store of another's values."""
    old_name: OldName | None = None
    tables: tuple[TableSteering, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    scope: frozenset[TableName] | None = None
    """The tables that are planned where none is named, if not all."""
    clock: Clock | None = None
    validated: frozenset[tuple[TableName, str]] = frozenset()
    """The columns whose text the application holds to choices or validators, which would not fit another type."""
    referring: Mapping[tuple[TableName, str], Column] = field(default_factory=dict)
    """The columns that are to refer to an existing key, each with that key's. They get its type, and no lookup."""
    origin: str = ""
    """The file that some of this came from."""

    def allows(self, kind: str) -> bool:
        return kind in (self.only or CHANGE_KINDS) and kind not in self.without

    def insists(self, kind: str) -> bool:
        """Whether the kind was asked for by name, so that what the audit only notes is planned too."""
        return kind in self.only and kind not in self.without

    def find(self, catalog: Catalog, name: str) -> Table:
        try:
            return catalog.table(name)
        except UnjoinError as error:
            hint = f" (if {self.origin} is for another database, pass --no-config)" if self.origin else ""
            raise UnjoinError(f"{error}{hint}") from None

    def by_table(self, catalog: Catalog, in_play: Sequence[Table]) -> dict[TableName, TableSteering]:
        """All that is decided about each table in play."""
        general = TableSteering(
            keys=self.keys, drop_surrogate=self.drop_surrogate, drop_duplicates=self.drop_duplicates
        )
        decided = dict.fromkeys((table.name for table in in_play), general)
        for each in self.tables:
            if each.table is None and len(in_play) != 1:
                raise UnjoinError(
                    f"{len(in_play)} tables are in play; name one table, or begin each option with its table, "
                    'as in "orders: zip -> city"'
                )
            name = in_play[0].name if each.table is None else self.find(catalog, each.table).name
            if name in decided:
                decided[name] = decided[name].then(each)
            elif not each.stored:
                raise UnjoinError(
                    f"an option steers {name}, which is not being planned; name it too, or drop the option"
                )
        return decided


def one_of(text: str, choices: Iterable[Choice], setting: str) -> Choice:
    by_value = {choice.value: choice for choice in choices}
    if (found := by_value.get(text.strip().lower())) is None:
        raise UnjoinError(f'{setting} cannot be "{text}"; choose {listed(by_value, last="or")}')
    return found


def kinds(given: str | Iterable[str]) -> tuple[str, ...]:
    """Kinds of change, given as a list or as text such as `split, key`."""
    words = (word for text in several(given) for word in text.split(","))
    return tuple(resolve(word.strip(), CHANGE_KINDS, "kind of change", "unjoin") for word in words)


def column_list(columns: str | Sequence[str]) -> Columns:
    """Column names, given as a list or as text such as `a, b`."""
    if not columns:
        raise UnjoinError('a list of columns is empty; write one like "plant, location"')
    return parse_names(columns) if isinstance(columns, str) else tuple(columns)
