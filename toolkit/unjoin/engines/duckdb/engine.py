"""DuckDB: the connection and the meaning of equality."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
from sqlglot import exp

from unjoin import sql
from unjoin.engines.base import Engine, Row, Statement
from unjoin.engines.duckdb.catalog import expanded, introspect
from unjoin.errors import QueryError, UnjoinError
from unjoin.paths import create_like
from unjoin.schema import Catalog, Column, Kind, Table

if TYPE_CHECKING:
    from unjoin.engines.coded import CodedTable
    from unjoin.engines.duckdb.analytics import DuckdbAnalytics
    from unjoin.engines.duckdb.ddl import DuckdbDdl

Outcome = TypeVar("Outcome")

SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False}
LEAST_MEMORY = 512 * 10**6
"""The bytes that DuckDB gets whatever the limit, for two threads."""

_SCHEMA_NAMED_AS_FILE = """
SELECT 1 FROM duckdb_schemas() WHERE database_name = current_database() AND lower(schema_name) = lower(database_name)
"""

_TROUBLES = {
    r"set lock on file": "is locked by another program; close it there, or work on a copy",
    r"different configuration|file handle conflict": "is already open in this process; close that connection first",
    r"encrypt": "is encrypted; attach it with its key in DuckDB and copy it to a plain file first",
    r"version number|newer.* version": "comes from a newer DuckDB; upgrade the duckdb package",
    r"No space left|File too large": "ran out of disk space; free some, beside it and in the temporary folder",
    r"Permission denied|Read-only file system": "cannot be opened; check the permissions of the file and its folder",
    r"[Cc]orrupt|checksum|not read (enough|all) bytes|not a valid DuckDB": "is damaged or truncated; restore a backup",
}


class DuckdbEngine(Engine):
    name = "DuckDB"
    dialect = "duckdb"
    alters_foreign_keys = False
    has_btrees = False
    path: Path

    def __init__(self, path: Path, memory_limit: int | None = None) -> None:
        self.path = path
        self.memory_limit = memory_limit
        self.label = str(path)
        self._is_writing = False
        self._worker = ThreadPoolExecutor(1)  # its thread ends when the engine is collected
        self._location = str(path.resolve())
        # By default DuckDB spills beside the database, where looking must leave nothing, in files that all can read.
        self._spill = tempfile.TemporaryDirectory(prefix="unjoin-")
        try:
            self.driver = self._connect(read_only=True)
        except UnjoinError:
            self._spill.cleanup()
            raise

    def _connect(self, *, read_only: bool) -> duckdb.DuckDBPyConnection:
        with self.translating(opening=True):
            driver = self._open(read_only=read_only)
            with suppress(duckdb.NotImplementedException):  # another connection to it has already spilt
                driver.execute(f"SET temp_directory = {self.render(sql.literal(self._spill.name))}")
            driver.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
            if self.memory_limit or read_only:
                self._limit_memory(driver)
        return driver

    def _limit_memory(self, driver: duckdb.DuckDBPyConnection) -> None:
        """Past its limit DuckDB spills to disk, but only if each thread has some memory to work in."""
        room = max(self.room, LEAST_MEMORY)
        driver.execute(f"SET memory_limit = '{room}B'")
        driver.execute(f"SET threads = least(current_setting('threads'), {2 * room // LEAST_MEMORY})")

    def _open(self, *, read_only: bool) -> duckdb.DuckDBPyConnection:
        driver = duckdb.connect(self._location, read_only=read_only, config=SETTINGS)
        if not read_only or not driver.execute(_SCHEMA_NAMED_AS_FILE).fetchall():
            return driver
        # DuckDB would call every `schema.table` in that schema ambiguous, so the database gets another name.
        # Not for writing: a view made under that name would be ambiguous for everyone else.
        driver.close()
        driver = duckdb.connect(":memory:", config=SETTINGS)
        location = self.render(sql.literal(self._location))
        return driver.execute(f'ATTACH {location} AS "unjoin file" (READ_ONLY); USE "unjoin file"')

    def close(self) -> None:
        self.driver.close()
        self._spill.cleanup()

    @contextmanager
    def translating(self, *, opening: bool = False) -> Iterator[None]:
        """Turn the driver's errors into ours."""
        try:
            yield
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except RuntimeError as error:
            if str(error) != "Query interrupted":  # how the driver reports Ctrl-C
                raise
            self.driver.interrupt()
            raise KeyboardInterrupt from None
        except duckdb.OutOfMemoryException as error:
            raise MemoryError from error
        except duckdb.Error as error:
            reason = re.sub(r"^[\w ]*Error: ", "", str(error).partition("\n")[0])
            if reason.startswith("Ambiguous reference to catalog or schema"):
                reason = "DuckDB cannot tell a schema from a file of the same name; give the file another name"
            if opening or isinstance(error, duckdb.IOException | duckdb.FatalException):
                for pattern, trouble in _TROUBLES.items():
                    if re.search(pattern, re.sub(r'"[^"]*"', "", reason)):
                        raise UnjoinError(f"{self.label} {trouble}") from error
            if opening:
                raise UnjoinError(f"{self.label} cannot be opened ({reason}); restore a backup") from error
            raise QueryError(f"DuckDB could not run a query on {self.label}: {reason}", reason) from error

    def _snapshot(self) -> AbstractContextManager[None]:
        if self._is_writing:
            self.forget_catalog()
        return nullcontext()  # the file's lock keeps every other writer out

    @contextmanager
    def limited_to(self, threads: int | None) -> Iterator[None]:
        with super().limited_to(threads), ExitStack() as stack:
            if threads and threads < (own := self.scalar("SELECT current_setting('threads')")):
                self.execute(f"SET threads = {threads}")
                stack.callback(self.execute, f"SET threads = {own}")
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        if self._is_writing:
            yield
            return
        self.driver.close()  # a process may hold a file in one mode only
        try:
            self.driver, self._is_writing = self._connect(read_only=False), True
            yield
        finally:
            self.driver.close()
            self.forget_catalog()
            self.driver, self._is_writing = self._connect(read_only=True), False

    def rollback(self) -> None:
        with suppress(duckdb.TransactionException):  # none is open
            self.driver.rollback()

    def copy_to(self, path: Path) -> None:
        for suffix in ("", ".wal"):
            source, copy = Path(f"{self._location}{suffix}"), Path(f"{path}{suffix}")
            if source.exists():
                create_like(copy, self.path)
                shutil.copyfile(source, copy)
        self.driver.close()  # closing the file above dropped our lock on it
        self.forget_catalog()
        self.driver = self._connect(read_only=not self._is_writing)
        if Path(f"{path}.wal").exists():
            with DuckdbEngine(path) as engine, engine.writing():
                engine.execute("CHECKPOINT")

    def attach(self, other: Engine) -> AbstractContextManager[str] | None:
        if type(other) is not DuckdbEngine:
            return None
        if other._location == self._location:
            return nullcontext(self.scalar("SELECT current_database()"))
        return self.attached(sql.literal(other._location), "(READ_ONLY)")

    @property
    def bare_catalog(self) -> Catalog:
        if "catalog" in self.__dict__ or not self.is_database:
            return self.catalog
        # Listing constraints or triggers takes longer than reading a small table, even where there are none.
        return Catalog(self.label, self._current(introspect(self, bare=True)), self.default_schema)

    def _introspect(self) -> Sequence[Table]:
        return self._current(introspect(self))

    def _current(self, tables: Sequence[Table]) -> tuple[Table, ...]:
        """Not while writing, when a broken view would abort the transaction. A data file's view is new."""
        return tuple(expanded(self, table) if self.is_database and not self._is_writing else table for table in tables)

    def stream(self, query: Statement, size: int = 4096) -> Iterator[list[Row]]:
        with self.translating():
            text = self.render(query)
            batch = self._interruptibly(lambda: self.driver.execute(text).fetchmany(size))
            while batch:
                yield batch
                batch = self._interruptibly(lambda: self.driver.fetchmany(size)) if len(batch) == size else []

    def execute(self, statement: Statement) -> None:
        with self.translating():
            self._interruptibly(lambda: self.driver.execute(self.render(statement)))

    def _interruptibly(self, call: Callable[[], Outcome]) -> Outcome:
        """The driver does not hear Ctrl-C while the calling thread is doing a share of the query, so another calls."""
        future = self._worker.submit(call)
        try:
            return future.result()
        except KeyboardInterrupt:
            while not future.done():
                self.driver.interrupt()
                wait([future], timeout=0.05)
            raise

    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        from unjoin.engines.duckdb.reading import read

        return read(self, table, table.columns if columns is None else tuple(map(table.column, columns)), rows)

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        if column.type == "VARCHAR":
            return [value if column.governed and not column.collation else _binary(value)]
        if column.type in ("FLOAT", "DOUBLE"):
            return [value, sql.call("signbit", value.copy())]
        if column.type == "UUID" or (column.kind is not Kind.OTHER and column.type != "INTERVAL"):
            return [value]
        # Text keeps what `=` blurs in intervals and nested values, but not which member of a union is set.
        terms = [_binary(sql.as_text(value))]
        if "UNION(" in column.type or "VARIANT" in column.type:
            terms.append(_binary(sql.as_text(sql.call("to_json", value.copy()))))
        if column.type == "VARIANT":
            terms.append(sql.call("variant_typeof", value.copy()))
        return terms

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr:
        if self.identity(column, value) == [value]:
            return value
        # Not the grouped column itself: a -0.0 can come out of GROUP BY as 0.0.
        if column.kind is Kind.OTHER and re.search(r"\b(FLOAT|DOUBLE)\b", column.type):
            # first() does the same to a -0.0 inside a nested value.
            return sql.call("list_extract", sql.call("array_agg", value), sql.literal(1))
        return sql.call("first", value)

    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        mixed = sql.call("hash", sql.call("hash", *terms))  # the inner hash of several terms is not well mixed
        return exp.cast(exp.BitwiseRightShift(this=mixed, expression=sql.literal(2)), "bigint", copy=False)

    @cached_property
    def ddl(self) -> DuckdbDdl:
        from unjoin.engines.duckdb.ddl import DuckdbDdl

        return DuckdbDdl(self)

    @cached_property
    def analytics(self) -> DuckdbAnalytics:
        from unjoin.engines.duckdb.analytics import DuckdbAnalytics

        return DuckdbAnalytics(self)


def _binary(value: exp.Expr) -> exp.Expr:
    return exp.Collate(this=value, expression=sql.name("binary"))
