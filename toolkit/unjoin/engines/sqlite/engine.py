"""SQLite as an engine, and the meaning of equality there."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.base import Engine
from unjoin.engines.sqlite import identity
from unjoin.engines.sqlite.catalog import introspect
from unjoin.engines.sqlite.connection import NEWER_SQLITE, SqliteConnection
from unjoin.engines.sqlite.functions import checksum
from unjoin.engines.versions import OLDEST_MIGRATED_SQLITE, require_version
from unjoin.schema import Column, Table, TableName
from unjoin.storage.paths import create_like

if TYPE_CHECKING:
    from unjoin.engines.coded import CodedColumn, CodedTable
    from unjoin.engines.sqlite.analytics import SqliteAnalytics

_MOST_ARGUMENTS = 100
_PAGES_AT_ONCE = 4096


class SqliteEngine(SqliteConnection, Engine):
    having_needs_group = True  # before version 3.39
    has_dates = False
    compresses = False
    groups_by_sorting = True
    _integers: frozenset[tuple[TableName, str]] = frozenset()

    def require_migrations(self) -> None:
        found, oldest = sqlite3.sqlite_version, OLDEST_MIGRATED_SQLITE
        require_version("this Python has SQLite", found, oldest, NEWER_SQLITE, needer="a migration")

    def copy_to(self, path: Path) -> None:
        create_like(path, self.path)
        # The snapshot meets a lock first: the backup itself would wait on one for ever.
        with self.snapshot(), self.translating(), closing(sqlite3.connect(path)) as copy:
            self.driver.backup(copy, pages=_PAGES_AT_ONCE, progress=lambda *_: None)  # Python hears signals in between

    def attach(self, other: Engine) -> AbstractContextManager[str] | None:
        if isinstance(other, SqliteEngine) and other.encoding == self.encoding and (uri := other.attachable_uri):
            return self.attached(sql.literal(uri))
        return None

    def _introspect(self) -> Sequence[Table]:
        return introspect(self)

    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        from unjoin.engines.sqlite.reading import read

        with self.snapshot():
            coded = read(self, table, table.columns if columns is None else tuple(map(table.column, columns)), rows)
            if rows is None and table.type == "table" and not table.query:
                repeating = (each for each in coded.columns if 2 * len(each.dictionary) <= coded.codes.shape[1])
                self._integers |= {(table.name, c.name) for c in repeating if _is_whole(table.column(c.name), c)}
            return coded

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        try:
            with super()._snapshot():
                yield
        finally:
            self._integers = frozenset()

    def has_seen_only_integers(self, table: Table, name: str) -> bool:
        """Whether this snapshot has read a repeating column and found only integers and NULLs, which spares a scan."""
        return not table.query and (table.name, name) in self._integers

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        return identity.identity(column, value)

    def identities(self, columns: Sequence[tuple[Column, exp.Expr]]) -> list[exp.Expr]:
        return identity.identities(columns)

    def unseen(self, column: Column, value: exp.Expr) -> exp.Expr | None:
        return identity.unseen(column, value)

    def same(self, column: Column, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        if identity.mixes_types(column):
            return identity.same_whole_numbers(column, left, right)
        return super().same(column, left, right)

    def not_distinct(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        return exp.Is(this=left, expression=right)

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr:
        return value

    def comparable(self, ours: Column, theirs: Column) -> bool:
        return True  # a value carries its own type

    def unconverted(self, value: exp.Expr) -> exp.Expr:
        return sql.call("+", value)

    def portable(self, column: Column, value: exp.Expr) -> exp.Expr:
        return value

    def length(self, column: Column, value: exp.Expr) -> exp.Expr:
        return exp.Length(this=value)  # as text, a blob would end at its first NUL

    def token(self, column: Column, value: exp.Expr) -> exp.Expr:
        return sql.call("quote", value)  # far cheaper than a digest

    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        """SQLite has no hash of its own. Text goes as hex, since Python refuses an argument that is not UTF-8."""
        if len(terms) > _MOST_ARGUMENTS:
            runs = range(0, len(terms), _MOST_ARGUMENTS)
            return sql.call("unjoin_digest", *(self.digest(terms[i : i + _MOST_ARGUMENTS]) for i in runs))
        cases = (exp.case().when(sql.call("typeof", t.copy()).eq("text"), sql.call("hex", t.copy())) for t in terms)
        return sql.call("unjoin_digest", *(case.else_(term) for case, term in zip(cases, terms, strict=True)))

    def rough_digest(self, columns: Sequence[tuple[Column, exp.Expr]]) -> exp.Expr:
        return checksum([value for _, value in columns])

    @cached_property
    def analytics(self) -> SqliteAnalytics:
        from unjoin.engines.sqlite.analytics import SqliteAnalytics

        return SqliteAnalytics(self)


def _is_whole(column: Column, coded: CodedColumn) -> bool:
    """Whether an INTEGER column has only integers and NULLs. It keeps a whole number as a real only if that is huge."""
    if column.type.upper() != "INTEGER" or column.generated:
        return False
    numbers = coded.dictionary.numbers()
    is_whole = (numbers == numbers.round()) & (abs(numbers) < -identity.LEAST_INTEGER)
    return int(is_whole.sum()) == len(numbers) - (coded.null >= 0)
