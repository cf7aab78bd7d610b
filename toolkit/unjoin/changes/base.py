"""What every kind of change gives, and what one that moves values to new tables gives besides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import chain
from typing import Any, ClassVar

from sqlglot import exp

from unjoin.changes.steps import CellStep
from unjoin.schema import Index, Table, TableName
from unjoin.schema.lineage import Carried, Lineage
from unjoin.sql.dialect import Dialect, Written
from unjoin.sql.operations import Follow, Operation, Reach
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns

Tables = dict[TableName, Table]
"""A catalog in the making. A table goes by its old name here, even if it is to get another."""
Condition = Callable[[str], exp.Expr]
"""On the rows of a table, given its alias."""


@dataclass(frozen=True)
class Places:
    """Where tables are to be read that are not under those names."""

    old: Mapping[TableName, exp.Table] = field(default_factory=dict)
    """The tables as they were, where they stand beside what is left of them."""
    new: Mapping[TableName, exp.Table | exp.Subquery] = field(default_factory=dict)
    is_assigned: bool = False
    """The old tables have been given their new columns."""


class Guard(Enum):
    """What else stops rows that break a rule."""

    NOTHING = auto()
    KEY = auto()
    PROOF = auto()


@dataclass(frozen=True)
class Rule:
    """Something that a table's rows must satisfy for a change to go ahead."""

    table: TableName
    says: str
    offenders: exp.Select
    """Lists the values that break it. Its last column is the number of rows that must change."""
    guard: Guard = Guard.NOTHING
    test: exp.Select | None = None
    """A faster query, which gives a row just if `offenders` does."""
    on_copy: exp.Select | None = None
    """Another such, which reads the new tables of a finished copy."""


@dataclass(frozen=True)
class Change(ABC):
    """Unless it is a `Move`, its module also has `is_made(table, subject, detail)`, which looks for its `sign`."""

    kind: ClassVar[str]
    alters_table: ClassVar[bool] = True
    """Whether it changes the table's own definition, for which some engines must build the table again."""
    source: Table
    """The table that it changes, as the changes before it leave it."""

    @abstractmethod
    def after(self, dialect: Dialect, tables: Tables) -> Iterable[Carried]:
        """Change the catalog to the one that results, and say what becomes of each object that is concerned."""

    @abstractmethod
    def relies_on(self) -> Iterable[tuple[TableName, Columns]]:
        """The columns that its queries read in the tables that are there already."""

    @property
    def parts(self) -> "tuple[Change | CellStep, ...]":
        """What it is made of, each of one kind."""
        return (self,)

    @property
    def meaning(self) -> str:
        """Why it is made, as a sentence with no full stop."""
        return ""

    @property
    def refuses(self) -> tuple[str, ...]:
        """The writes that fail from then on, a phrase each."""
        return ()

    def relied_indexes(self) -> Iterable[Index]:
        """The source's indexes that must be there as they were planned on."""
        return ()

    @abstractmethod
    def rules(self, dialect: Dialect) -> Iterable[Rule]: ...

    def once_built(self, rule: Rule, dialect: Dialect, tables: Tables) -> Rule:
        """One of its rules, for the time when the new tables can be read too."""
        return rule

    @abstractmethod
    def sign(self) -> dict[str, Any]:
        """What the schema shows once it is finished, for plan.json: its new `tables`, and the `subject` columns."""

    @abstractmethod
    def to_document(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Move(Change):
    """A change that moves columns to new tables. Its queries read the source under the name that it had."""

    @property
    @abstractmethod
    def lineage(self) -> Lineage: ...

    @property
    @abstractmethod
    def created(self) -> tuple[TableName, ...]:
        """The new tables, parents first."""

    @property
    @abstractmethod
    def used(self) -> tuple[TableName, ...]:
        """Those, and the tables of others that `backward` reads."""

    @property
    def children(self) -> tuple[TableName, ...]:
        """Those of the new tables whose rows each belong to one old row."""
        return ()

    @property
    def extracted(self) -> tuple[TableName, ...]:
        """Those that are made of its cells, one old row at a time."""
        return ()

    def has_old_columns(self, table: TableName) -> bool:
        """Whether a new table's column is the source's of the same name, where there is one."""
        return True

    @abstractmethod
    def named(self, main: TableName | None, flat: TableName) -> "Move":
        """The same change, with other names for what is left of the source and for its view."""

    @property
    @abstractmethod
    def spare_name(self) -> TableName | None:
        """What the main table is called where the view has the old name."""

    @abstractmethod
    def on_trial(self, table: Table) -> Table:
        """A new table without the constraints that could refuse a write which the source takes."""

    @abstractmethod
    def source_on_trial(self, dialect: Dialect, table: Table, finished: Table | None) -> Table:
        """The source with the indexes that following needs, given what is left of it in the end."""

    @abstractmethod
    def forward(self, dialect: Dialect, places: Places, table: TableName) -> exp.Select:
        """The rows of a new table or, given the source's name, of what is left of the source."""

    def additions(self, dialect: Dialect, places: Places, table: TableName) -> Iterable[exp.Expr]:
        """Statements that give one of the `used` tables the rows that the `forward` of its maker leaves out."""
        return ()

    @abstractmethod
    def copies(self, dialect: Dialect, places: Places, tables: Tables) -> Iterator[Operation]:
        """`forward` for all those tables, by the fastest way, where the source is in another database."""

    @abstractmethod
    def backward(self, dialect: Dialect, places: Places) -> exp.Select:
        """The old rows. The flat view, `revert` and the proof are all this query."""

    @abstractmethod
    def unproved(self, dialect: Dialect, places: Places, share: Condition | None = None) -> exp.Select:
        """A query that gives nothing only if `backward` gives the old rows, or some share of them by row id."""

    @abstractmethod
    def suspects(self, dialect: Dialect, places: Places, written: Written) -> exp.Expr:
        """A condition for the rows of `unproved` that some writes can have brought about."""

    @abstractmethod
    def fill(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        """Statements that add what the new tables lack of the old rows, or of a share of them."""

    @abstractmethod
    def mend(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        """Statements that then correct the rows that they have, for all the old rows or at least for a share."""

    def catch_up(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        """The statements of both."""
        return chain(self.fill(dialect, share), self.mend(dialect, share))

    @abstractmethod
    def merge(self, dialect: Dialect) -> Iterator[exp.Expr]:
        """Statements that leave one of the rows that two transactions have both added, where no key forbids it."""

    @abstractmethod
    def follow(self, dialect: Dialect) -> Follow: ...

    @abstractmethod
    def assignments(self, dialect: Dialect, row: str) -> Mapping[str, exp.Expr]:
        """The value of each column that the source gains, for the row of that alias."""

    @abstractmethod
    def lookup(self, dialect: Dialect, row: str, column: str) -> exp.Expr:
        """The value that a moved column would have in a trigger's row, `OLD` or `NEW`."""

    @abstractmethod
    def reach(self, dialect: Dialect, table: Table) -> Reach:
        """What a direct write to one of the `used` tables means for the source."""

    @abstractmethod
    def is_used(self, dialect: Dialect, places: Places, table: TableName, *, by_old_rows: bool) -> exp.Expr:
        """That a row of one of the `used` tables is in some row of `backward`, or of the source itself."""

    @abstractmethod
    def disagreement(self, dialect: Dialect, places: Places) -> exp.Select | None:
        """The rows of `backward` for which two tables that store one column differ."""

    def overridden(self, dialect: Dialect, places: Places) -> Iterator[Rule]:
        """For an old column, the values of a new table that `backward` no longer gives, though none replaced them."""
        return iter(())


def alias_of(name: TableName) -> str:
    """What every query calls a table. In a trigger, `old` or `new` would hide the row that is written."""
    return fresh(name.name, ("old", "new"))


def altered(table: Table, **traits: Any) -> Table:
    """A table with another definition. `origin` keeps the text that it was written in."""
    return replace(table, **traits, sql="", origin=table.origin or table.sql)


def indexed(dialect: Dialect, table: Table, source: Table, lookups: Sequence[tuple[Columns, bool]]) -> Table:
    """With an index for each set of columns, to be compared exactly or not, that no key or index begins with."""
    served: list[tuple[str | None, ...]] = [*table.keys, *(i.columns for i in table.indexes if not i.where)]
    added = []
    for columns, is_exact in sorted(lookups, key=lambda each: -len(each[0])):
        is_exact = is_exact and not all(dialect.is_plain(table.column(name)) for name in columns)
        is_served = not is_exact and any(set(other[: len(columns)]) == set(columns) for other in served)
        if columns and not is_served and (terms := dialect.index_terms(source, columns, is_exact=is_exact)):
            served.append(columns)
            name = dialect.spare_name(f"{table.name.name}_by_{'_'.join(columns)}")
            added.append(Index(name, terms, columns, columns))
    return replace(table, indexes=(*table.indexes, *added))


def with_column_names(dialect: Dialect, table: Table, names: Mapping[str, str]) -> Table:
    """A table in which some columns have other names, in its own constraints and indexes too."""

    def own(columns: Columns) -> Columns:
        return tuple(names.get(name, name) for name in columns)

    def index(old: Index) -> Index:
        terms = tuple(dialect.respelled(term, names) for term in old.terms)
        columns = tuple(name and names.get(name, name) for name in old.columns)
        return replace(old, terms=terms, columns=columns, mentions=own(old.mentions))

    key = table.primary_key
    return replace(
        table,
        columns=tuple(replace(column, name=names.get(column.name, column.name)) for column in table.columns),
        primary_key=key and replace(key, columns=own(key.columns)),
        uniques=tuple(replace(each, columns=own(each.columns)) for each in table.uniques),
        foreign_keys=tuple(replace(each, columns=own(each.columns)) for each in table.foreign_keys),
        indexes=tuple(each if names.keys().isdisjoint(each.mentions) else index(each) for each in table.indexes),
    )


def spare_columns(lineage: Lineage) -> dict[str, str]:
    """Where a table is altered in place, the name that each retyped column has until the old one is dropped."""
    return {name: f"unjoin new {lineage.source.column_names.index(name) + 1}" for name in lineage.retyped}
