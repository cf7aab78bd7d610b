"""SQLite: the connection and the meaning of equality."""

from __future__ import annotations

import hashlib
import math
import operator
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.base import Engine, Row, Statement
from unjoin.engines.sqlite.catalog import converts, introspect
from unjoin.errors import QueryError, UnjoinError
from unjoin.paths import create_like
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    from unjoin.engines.coded import CodedTable
    from unjoin.engines.sqlite.analytics import SqliteAnalytics
    from unjoin.engines.sqlite.ddl import SqliteDdl

LOCK_PATIENCE = 3.0
"""Seconds to wait for another program's lock."""

_MOST_ARGUMENTS = 100
_TROUBLES = {
    "SQLITE_BUSY": "is locked by another program; let it finish, or close it, and try again",
    "SQLITE_CORRUPT": "is damaged or truncated; restore a backup, or try the sqlite3 shell's .recover",
    "SQLITE_NOTADB": "is truncated, damaged or encrypted; restore a backup, or decrypt it first",
    "SQLITE_FULL": "ran out of disk space; free some, beside it and in the temporary folder",
    "SQLITE_IOERR": "met a disk error; check the disk and its free space",
    "SQLITE_CANTOPEN": "cannot be opened; check the permissions of the file and its folder",
    "SQLITE_READONLY_ROLLBACK": "holds an interrupted write; open it once with sqlite3, which rolls that back",
    "SQLITE_READONLY": "is read-only; check the permissions of the file and its folder",
}


class SqliteEngine(Engine):
    name = "SQLite"
    dialect = "sqlite"
    alters_keys = False
    alters_foreign_keys = False
    path: Path
    _begin = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, memory_limit: int | None = None) -> None:
        self.path = path
        self.memory_limit = memory_limit
        self.label = str(path)
        self._uri = path.resolve().as_uri()
        self._log = Path(f"{path.resolve()}-wal")
        self._had_log = self._log.exists()
        self._schema_version: int | None = None
        self._is_writing = False
        self._file = path.stat()
        self._witness: tuple[sqlite3.Connection, Row] | None = None
        """In a snapshot of a WAL database, another connection and the version that it saw just before."""
        self.driver = self.connect("ro")

    def connect(self, mode: str) -> sqlite3.Connection:
        """A further connection, in autocommit mode. `mode` is `ro` or `rw`; neither creates a file."""
        with self.translating():
            driver = sqlite3.connect(
                f"{self._uri}?mode={mode}", LOCK_PATIENCE, isolation_level=None, check_same_thread=False, uri=True
            )
            driver.text_factory = operator.methodcaller("decode", "utf-8", "surrogateescape")
            # Python handles Ctrl-C only while Python code runs, so give it a turn inside long statements.
            driver.set_progress_handler(lambda: 0, 1_000_000)
            driver.execute("PRAGMA threads = 2")
            driver.create_function("unjoin_digest", -1, _digest, deterministic=True)
            if not _has_math_functions():
                driver.create_function("atan2", 2, math.atan2, deterministic=True)
        return driver

    def is_sqlite(self) -> bool:
        """Whether the file is a SQLite database at all. A locked or damaged one raises."""
        with self.translating():
            try:
                sizes = "SELECT page_count, page_size FROM pragma_page_count, pragma_page_size"
                [(pages, page_size)] = self.driver.execute(sizes).fetchall()
            except sqlite3.Error as error:
                if error.sqlite_errorname != "SQLITE_NOTADB":
                    raise
                return False
        # SQLite notices a missing page, but reads the missing end of the last one as zeros.
        if (pages - 1) * page_size < self.path.stat().st_size < pages * page_size:
            raise UnjoinError(f"{self.label} {_TROUBLES['SQLITE_CORRUPT']}")
        return bool(pages)

    def close(self) -> None:
        self.driver.close()
        if not self._had_log and self._log.exists() and not self._log.stat().st_size:
            # Reading a WAL database makes two side files, which only a writable connection clears away.
            with suppress(UnjoinError, sqlite3.Error), closing(self.connect("rw")) as driver:
                driver.execute("PRAGMA schema_version")

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the driver's errors into ours."""
        try:
            yield
        except UnicodeError:
            raise UnjoinError(f"{self.label} has a name or definition that is not UTF-8; rename that object") from None
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "")
            if code == "SQLITE_INTERRUPT":
                raise KeyboardInterrupt from None
            for prefix, trouble in _TROUBLES.items():
                if code.startswith(prefix):
                    raise UnjoinError(f"{self.label} {trouble}") from error
            raise QueryError(f"SQLite could not run a query on {self.label}: {error}", str(error)) from error

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        ours = not self.driver.in_transaction
        try:
            if ours:
                if self._log.exists() and not self._is_writing:
                    witness = self.connect("ro")
                    self._witness = witness, self._data_version(witness)
                self.execute("BEGIN")
            version = self.scalar("PRAGMA schema_version")
            if version != self._schema_version:
                self._schema_version = version
                self.forget_catalog()
            yield
        finally:
            if self._witness:
                self._witness[0].close()
                self._witness = None
            if ours:
                self.rollback()

    def _data_version(self, driver: sqlite3.Connection) -> Row:
        with self.translating():
            return tuple(driver.execute("PRAGMA data_version").fetchall())

    @contextmanager
    def readers(self, most: int) -> Iterator[list[sqlite3.Connection]]:
        """Connections that all see this snapshot: the engine's own, and more if that can be proved of them.

        With a rollback journal, the snapshot's lock keeps every writer out. With a WAL, a witness must have seen no
        commit from before the snapshot began until after the others have begun.
        """
        with ExitStack() as stack:
            others = []
            with suppress(UnjoinError, sqlite3.Error, OSError):
                opened = [stack.enter_context(closing(self.connect("ro"))) for _ in range(most - 1)]
                for driver in opened:
                    driver.execute("BEGIN").execute("PRAGMA schema_version").fetchall()
                if self._witness:
                    is_unchanged = self._data_version(self._witness[0]) == self._witness[1]
                else:
                    is_unchanged = not self._is_writing and self.scalar("PRAGMA journal_mode") != "wal"
                if is_unchanged and os.path.samestat(self._file, self.path.stat()):
                    others = opened
            yield [self.driver, *others]

    @contextmanager
    def writing(self) -> Iterator[None]:
        if self._is_writing:
            yield
            return
        reader, self.driver, self._is_writing = self.driver, self.connect("rw"), True
        try:
            yield
        finally:
            self.driver.close()
            self.driver, self._is_writing = reader, False
            self.forget_catalog()

    def rollback(self) -> None:
        self.driver.rollback()

    def copy_to(self, path: Path) -> None:
        create_like(path, self.path)
        # The snapshot meets a lock first: the backup itself would wait on one for ever.
        with self.snapshot(), self.translating(), closing(sqlite3.connect(path)) as copy:
            self.driver.backup(copy)

    def attach(self, other: Engine) -> AbstractContextManager[str] | None:
        if isinstance(other, SqliteEngine) and other.encoding == self.encoding:
            return self.attached(sql.literal(f"{other._uri}?mode=ro"))
        return None

    @contextmanager
    def attached(self, location: exp.Expr, options: str = "") -> Iterator[str]:
        with super().attached(location, options) as alias:
            # A view there looks up its entities in no order, and the default cache holds only 2 MB of them.
            self.execute(f"PRAGMA {self.render(sql.name(alias))}.cache_size = -50000")
            yield alias

    @cached_property
    def encoding(self) -> str:
        return str(self.scalar("PRAGMA encoding"))

    def _introspect(self) -> Sequence[Table]:
        return introspect(self)

    def stream(self, query: Statement, size: int = 4096) -> Iterator[list[Row]]:
        with self.translating():
            cursor = self.driver.execute(self.render(query))
            while batch := cursor.fetchmany(size):
                yield batch

    def execute(self, statement: Statement) -> None:
        self.query(statement)

    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        from unjoin.engines.sqlite.reading import read

        with self.snapshot():
            return read(self, table, table.columns if columns is None else tuple(map(table.column, columns)), rows)

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        binary = exp.Collate(this=value.copy(), expression=exp.var("BINARY"))
        if converts(column):  # only a collation can blur its values
            return [binary if column.collation else value]
        storage = sql.call("typeof", value.copy())
        is_zero = sql.all_of([sql.equal(value, sql.literal(0)), sql.equal(storage, sql.literal("real"))])
        sign = sql.call("atan2", value.copy(), sql.literal(-1))
        return [binary, exp.Case(ifs=[exp.If(this=is_zero, true=sign)], default=storage)]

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

    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        """SQLite has no hash of its own. Text goes as hex, since Python refuses an argument that is not UTF-8."""
        if len(terms) > _MOST_ARGUMENTS:
            runs = range(0, len(terms), _MOST_ARGUMENTS)
            return sql.call("unjoin_digest", *(self.digest(terms[i : i + _MOST_ARGUMENTS]) for i in runs))
        cases = (exp.case().when(sql.call("typeof", t.copy()).eq("text"), sql.call("hex", t.copy())) for t in terms)
        return sql.call("unjoin_digest", *(case.else_(term) for case, term in zip(cases, terms, strict=True)))

    @cached_property
    def ddl(self) -> SqliteDdl:
        from unjoin.engines.sqlite.ddl import SqliteDdl

        return SqliteDdl(self)

    @cached_property
    def analytics(self) -> SqliteAnalytics:
        from unjoin.engines.sqlite.analytics import SqliteAnalytics

        return SqliteAnalytics(self)


@cache
def _has_math_functions() -> bool:
    with closing(sqlite3.connect(":memory:")) as probe:
        return bool(probe.execute("SELECT sqlite_compileoption_used('ENABLE_MATH_FUNCTIONS')").fetchone()[0])


def _digest(*values: object) -> int:
    return int.from_bytes(hashlib.blake2s(repr(values).encode(), digest_size=8).digest()) >> 2
