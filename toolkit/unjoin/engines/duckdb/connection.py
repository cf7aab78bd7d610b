"""An open DuckDB file: its settings, its statements and its errors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from unjoin import sql
from unjoin.engines.connection import Connection, Row, Statement
from unjoin.engines.duckdb.types import datatype
from unjoin.engines.versions import OLDEST, require_version
from unjoin.errors import LimitTooLow, QueryError, UnjoinError, is_out_of_memory
from unjoin.schema import DataType
from unjoin.storage.scratch import Scratch

Outcome = TypeVar("Outcome")

SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False}
LEAST_MEMORY = 512 * 10**6
"""The bytes that DuckDB gets whatever the limit, for two threads."""
_LEAST_TRIED = 80 * 10**6
"""The bytes for each thread in which a query that only reads is tried first, under a limit too low for those."""

_SCHEMA_NAMED_AS_FILE = """
SELECT 1 FROM duckdb_schemas() WHERE database_name = current_database() AND lower(schema_name) = lower(database_name)
"""

_TROUBLES = {
    r"set lock on file": "is locked by another program; close it there, or work on a copy",
    r"different configuration|file handle conflict": (
        "is already open in this process, read-only or with settings of its own; close that connection first"
    ),
    r"encrypt": "is encrypted; attach it with its key in DuckDB and copy it to a plain file first",
    r"version number|newer.* version": "comes from a newer DuckDB; upgrade the duckdb package",
    r"No space left|File too large": "ran out of disk space; free some, beside it and in the temporary folder",
    r"Permission denied|Read-only file system": "cannot be opened; check the permissions of the file and its folder",
    r"[Cc]orrupt|checksum|not read (enough|all) bytes|not a valid DuckDB": "is damaged or truncated; restore a backup",
}


class DuckdbConnection(Connection):
    name = "DuckDB"
    dialect = "duckdb"
    path: Path

    def __init__(self, path: Path, memory_limit: int | None = None, *, is_draft: bool = False) -> None:
        """A draft of our own stays open for writing: with a thousand foreign keys, each opening takes seconds."""
        remedy = "run pip install --upgrade duckdb"
        require_version("this Python has DuckDB", duckdb.__version__, OLDEST["DuckDB"], remedy)
        self.path = path
        self.memory_limit = memory_limit
        self.label = str(path)
        self._is_writing, self._is_frugal = is_draft, False
        self._has_executed = True
        """Since the file was opened for writing. Until then the catalog that was read before still holds."""
        self._worker = ThreadPoolExecutor(1)  # its thread ends when the engine is collected
        self._location = str(path.resolve())
        # By default DuckDB spills beside the database, where looking must leave nothing, in files that all can read.
        self._spill = Scratch()
        try:
            self._driver, self._is_released = self._connect(read_only=not is_draft), False
        except UnjoinError:
            self._spill.close()
            raise

    @property
    def driver(self) -> duckdb.DuckDBPyConnection:
        """After writing, the file is opened again only if something reads it."""
        if self._is_released:
            self._driver, self._is_released = self._connect(read_only=True), False
        return self._driver

    def _release(self) -> None:
        self._driver.close()
        self._is_released = True

    def _connect(self, *, read_only: bool) -> duckdb.DuckDBPyConnection:
        with self.translating(opening=True):
            try:
                driver, self.is_shared = self._open(read_only=read_only), False
            except duckdb.ConnectionException:
                return self._join(read_only=read_only)
            with suppress(duckdb.NotImplementedException):  # another connection to it has already spilt
                driver.execute(f"SET temp_directory = {self.render(sql.literal(str(self._spill.path)))}")
            driver.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
            driver.execute("SET arrow_large_buffer_size = true")  # or a batch of long values could not pass 2 GB
            if self.memory_limit or read_only:
                self._limit_memory(driver)
        return driver

    def _join(self, *, read_only: bool) -> duckdb.DuckDBPyConnection:
        """A process holds a file in one way only, so share the program's own hold on it, and leave its settings."""
        try:
            driver = duckdb.connect(self._location)
        except duckdb.ConnectionException:
            if not read_only:
                raise
            driver = duckdb.connect(self._location, read_only=True)
        self.is_shared = True
        return driver.execute("SET SESSION enable_progress_bar = false; SET SESSION arrow_large_buffer_size = true")

    def _limit_memory(self, driver: duckdb.DuckDBPyConnection) -> None:
        """Past its limit DuckDB spills to disk, but only if each thread has some memory to work in."""
        room = max(self.room, LEAST_MEMORY)
        driver.execute(f"SET memory_limit = '{room}B'")
        driver.execute(f"SET threads = least(current_setting('threads'), {2 * room // LEAST_MEMORY})")

    def empty_cache(self) -> None:
        """Under a memory limit, leave the room to another connection. A lower limit makes DuckDB give blocks up."""
        if self.memory_limit and not self.is_shared:
            with suppress(duckdb.OutOfMemoryException):
                self.driver.execute(f"SET memory_limit = '{_LEAST_TRIED // 4}B'")
            self._limit_memory(self.driver)

    def _frugally(self, reading: Callable[[], Outcome], share: float = 1) -> Outcome:
        """Read within a share of a low limit. If DuckDB cannot, it tries twice as much, up to its usual least."""
        room = max(int(share * self.room_to_search), _LEAST_TRIED)
        is_ours = self.memory_limit and self.is_database and not (self._is_writing or self.is_shared)
        while is_ours and room < LEAST_MEMORY and not self._is_frugal:
            self._is_frugal = True
            try:
                with suppress(LimitTooLow), self.limited_to(min(self.threads or 2, room // _LEAST_TRIED)):
                    self.execute(f"SET memory_limit = '{room}B'")
                    return reading()
            finally:
                self._is_frugal = False
                self.execute(f"SET memory_limit = '{max(self.room, LEAST_MEMORY)}B'")
            room *= 2
        return reading()

    def query(self, query: Statement) -> list[Row]:
        return self._frugally(partial(super().query, query))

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
        self._driver.close()
        self._is_released = False
        self._spill.close()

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
        except duckdb.Error as error:
            # Met in a commit or in the middle of a result, it comes inside an error of another class.
            if isinstance(error, duckdb.OutOfMemoryException) or is_out_of_memory(error):
                is_ours = self.memory_limit and re.search(r"iB used\)", str(error))
                raise (LimitTooLow if is_ours else MemoryError) from error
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
        if (self._is_writing and self._has_executed) or self.is_shared:
            self.forget_catalog()
        return nullcontext()  # the file's lock keeps every other writer out

    def steady_database(self) -> str | None:
        """The database's name, if every scan of a table, on any cursor, gives the same rows in the same order."""
        [(name, keeps_order)] = self.query("SELECT current_database(), current_setting('preserve_insertion_order')")
        return name if keeps_order and not self._is_writing and not self.is_shared else None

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
        self._release()  # a process may hold a file in one mode only
        try:
            self._driver, self._is_released, self._is_writing = self._connect(read_only=False), False, True
            self._has_executed = False
            yield
        finally:
            self._is_writing = False
            self._release()
            self.forget_catalog()

    def rollback(self) -> None:
        with suppress(duckdb.TransactionException):  # none is open
            self.driver.rollback()

    def datatype(self, declared: str) -> DataType:
        return datatype(declared)

    def stream(self, query: Statement, size: int = 4096) -> Iterator[list[Row]]:
        with self.translating():
            text = self.render(query)
            batch = self._interruptibly(lambda: self.driver.execute(text).fetchmany(size))
            while batch:
                yield batch
                batch = self._interruptibly(lambda: self.driver.fetchmany(size)) if len(batch) == size else []

    def execute(self, statement: Statement) -> None:
        self._has_executed = True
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
