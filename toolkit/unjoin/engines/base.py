"""What the rest of unjoin may ask of a database engine."""

from __future__ import annotations

import importlib
import math
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.engines.connection import Connection, Row, Statement
from unjoin.errors import UnjoinError
from unjoin.schema import Column, Kind, Table

if TYPE_CHECKING:
    from unjoin.engines.analytics import Analytics
    from unjoin.engines.coded import CodedTable

__all__ = ["DIGESTS", "Engine", "Row", "Statement", "class_of"]

DIGESTS = 1 << 62
"""Every digest is below this."""


def class_of(package: str, module: str) -> Any:
    """One engine's class, imported only now: `sqlite` and `ddl` give `SqliteDdl`, from `engines/sqlite/ddl`."""
    return getattr(importlib.import_module(f"unjoin.engines.{package}.{module}"), f"{package.title()}{module.title()}")


class Engine(Connection):
    """A connection, with what is built on it: reading columns, comparing values, and reaching other databases."""

    declares_keys: bool = True
    """Whether its tables can have keys and indexes at all."""
    has_btrees: bool = True
    """Whether an index serves its leading columns, and a foreign key has no index unless it is given one."""
    has_dates: ClassVar[bool] = True
    """Whether it has types for dates and times."""
    compresses: ClassVar[bool] = True
    """Whether values can take more bytes than the file that holds them."""
    shares_scans: ClassVar[bool] = False
    """Whether a scan costs so much that several columns are best counted in one, by Spark's GROUPING SETS."""
    shares_memory: ClassVar[bool] = False
    """Whether it takes a share of this process's memory limit for itself."""
    groups_by_sorting: ClassVar[bool] = False
    """Whether each GROUP BY sorts the rows, so that reading a column takes less time than counting its values."""
    having_needs_group: ClassVar[bool] = False
    """Whether HAVING may be refused without GROUP BY. GROUP BY NULL then makes one group of all the rows."""

    count_type: ClassVar[str] = "BIGINT"
    """The type of a count or a digest, as the catalog would spell it."""

    @property
    def may_gain_keys(self) -> bool:
        """Whether a plan may declare keys. A file is normalized into a database, which can have them."""
        return self.declares_keys or not self.is_database

    def require_migrations(self) -> None:
        """Refuse, before any work, a version that can be read but not migrated."""

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of the database to a new file with the same permissions."""
        raise UnjoinError(f"{self.label} is not a file that can be copied; use plan -o and apply instead")

    def attach(self, other: Engine) -> AbstractContextManager[str] | None:
        """Make another database's tables readable in this one's queries, if the engine can.

        The context gives the name to put before them. Not inside a snapshot.
        """
        return None

    @property
    def cost_of_attaching(self) -> int:
        """Of two databases of one engine, that with the lower is attached to the other."""
        return 0

    def has_same_rows(self, table: Table, other: Engine, twin: Table) -> bool:
        """A short cut for a twin with the same types, in a database that cannot be attached. False says nothing."""
        return False

    @abstractmethod
    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        """Code some columns of a table, or all. `rows` is a query with those columns to read in the table's place."""

    # Equality: two values are the same only if their types and bytes are, and NULL is the same as NULL.

    @abstractmethod
    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        """Terms that GROUP BY calls equal exactly when two of the column's values are identical."""

    def identities(self, columns: Sequence[tuple[Column, exp.Expr]]) -> list[exp.Expr]:
        """Terms to group or sort by, as each column's `identity` would give. There may be fewer."""
        return [term for column, value in columns for term in self.identity(column, value)]

    def unseen(self, column: Column, value: exp.Expr) -> exp.Expr | None:
        """A condition for the values whose `identity` the program that runs it cannot see whole, if there can be any.

        It never holds on unjoin's own connections. A script must refuse to drop a column in which it holds.
        """
        return None

    def same(self, column: Column, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """A condition, never NULL, that two of the column's values are identical. A join on it is not quadratic."""
        pairs = zip(self.identity(column, left), self.identity(column, right), strict=True)
        return sql.all_of(self.not_distinct(ours, theirs) for ours, theirs in pairs)

    def not_distinct(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """Compare two identity terms, NULL matching NULL."""
        return exp.NullSafeEQ(this=left, expression=right)

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr:
        """The column's value in a query that is grouped by its `identity`."""
        return value if value in self.identity(column, value) else exp.AnyValue(this=value)

    def comparable(self, ours: Column, theirs: Column) -> bool:
        """Whether two columns can hold identical values."""
        return ours.type == theirs.type

    def can_refer(self, child: Column, parent: Column) -> bool:
        """Whether a foreign key can join two columns."""
        return self.comparable(child, parent)

    def unconverted(self, value: exp.Expr) -> exp.Expr:
        """A column as one arm of a UNION, kept from being converted to suit the other arm."""
        return value

    def portable(self, column: Column, value: exp.Expr) -> exp.Expr:
        """The value in a form that reaches Python whole: a number, text or bytes."""
        if column.kind in (Kind.TEMPORAL, Kind.OTHER):
            return sql.as_text(value)
        return value

    @abstractmethod
    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        """A hash of some `identity` terms, spread evenly below `DIGESTS` and the same on every run."""

    def rough_digest(self, columns: Sequence[tuple[Column, exp.Expr]]) -> exp.Expr:
        """A `digest` that only chooses a share of the values, so it may often be the same for different ones."""
        return self.digest(self.identities(columns))

    def token(self, column: Column, value: exp.Expr) -> exp.Expr:
        """What MIN and MAX can compare in a value's place. It is never NULL, and the same for identical values."""
        return self.digest(self.identity(column, value))

    def length(self, column: Column, value: exp.Expr) -> exp.Expr:
        """About how many bytes a value takes."""
        return exp.Length(this=sql.as_text(value))

    def longest_row(self, table: Table, columns: Sequence[Column]) -> float:
        """A bound, which takes no scan, on the bytes that one row has in some columns of varying length."""
        return math.inf

    def unkeyable(self, column: Column, value: exp.Expr) -> exp.Expr | None:
        """A condition for the column's values that no key could hold, if there can be any."""
        return None

    # The engine's rules for regression, imported only when they are used.

    @property
    @abstractmethod
    def analytics(self) -> Analytics: ...
