"""An open SQLite file: its snapshots, its statements and its errors."""

from __future__ import annotations

import operator
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.engines.connection import Connection, Row, Statement
from unjoin.engines.sqlite.functions import add_functions
from unjoin.engines.sqlite.shallow import shallow
from unjoin.engines.sqlite.types import datatype
from unjoin.engines.versions import OLDEST, require_version
from unjoin.errors import QueryError, UnjoinError
from unjoin.schema import DataType
from unjoin.text import file_uri

LOCK_PATIENCE = 3.0
"""Seconds to wait for another program's lock."""
NEWER_SQLITE = "run unjoin on a Python that brings a newer one, such as conda-forge's or python.org's"

_UNLOCKED_VFS = "win32-none" if os.name == "nt" else "unix-none"
_IF_TOO_DEEP = 'use a Python with SQLite 3.46 or later, or plan with --reject "unnest(COLUMN)" for the deepest JSON'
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


class SqliteConnection(Connection):
    name = "SQLite"
    dialect = "sqlite"
    path: Path
    _begin = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, memory_limit: int | None = None) -> None:
        require_version("this Python has SQLite", sqlite3.sqlite_version, OLDEST["SQLite"], NEWER_SQLITE)
        self.path = path
        self.memory_limit = memory_limit
        self.label = str(path)
        self._uri = file_uri(path.resolve())
        self._log = Path(f"{path.resolve()}-wal")
        self._had_log = self._log.exists()
        self._schema_version: int | None = None
        self._is_writing = False
        self._file = path.stat()
        self._witness: tuple[sqlite3.Connection, Row] | None = None
        """In a snapshot of a WAL database, another connection and the version that it saw just before."""
        self._unlocked: tuple[object, ...] | None = None
        """Where the file is read without locks, the state in which it was found."""
        self.driver = self.connect("ro")

    def connect(self, mode: str) -> sqlite3.Connection:
        """A further connection, in autocommit mode. `mode` is `ro` or `rw`; neither creates a file."""
        with self.translating():
            driver = sqlite3.connect(
                self._read_only_uri if mode == "ro" else f"{self._uri}?mode={mode}",
                timeout=LOCK_PATIENCE,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            driver.text_factory = operator.methodcaller("decode", "utf-8", "surrogateescape")
            # Python handles Ctrl-C only while Python code runs, so give it a turn inside long statements.
            driver.set_progress_handler(lambda: 0, 1_000_000)
            if mode == "ro" and self._reads_log_unlocked:
                driver.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the log's index in memory
            driver.execute("PRAGMA threads = 2")
            add_functions(driver)
        return driver

    def is_sqlite(self) -> bool:
        """Whether the file is a SQLite database at all. A locked or damaged one raises."""
        with self.translating():
            try:
                sizes = "SELECT page_count, page_size FROM pragma_page_count, pragma_page_size"
                [(pages, page_size)] = self.driver.execute(sizes).fetchall()
            except sqlite3.Error as error:
                if self._unlocked is None and self._lacks_side_files(error):
                    self._reopen(unlocked=self._state())
                    return self.is_sqlite()
                if error.sqlite_errorname != "SQLITE_NOTADB":
                    raise
                return False
        # SQLite notices a missing page, but reads the missing end of the last one as zeros.
        if (pages - 1) * page_size < self.path.stat().st_size < pages * page_size:
            raise UnjoinError(f"{self.label} {_TROUBLES['SQLITE_CORRUPT']}")
        return bool(pages)

    # A WAL database's locks are in a side file. Where none can be made, it is read without locks, and watched.

    def _lacks_side_files(self, error: sqlite3.Error) -> bool:
        file = self.path.resolve()
        if os.name != "nt" and os.access(file.parent, os.W_OK):  # Windows calls every folder writable
            return False
        has_journal = Path(f"{file}-journal").exists()  # an interrupted write must not be read past
        return error.sqlite_errorname in ("SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY") and not has_journal

    def _reopen(self, unlocked: tuple[object, ...] | None) -> None:
        self.driver.close()
        self._unlocked = unlocked
        self.driver = self.connect("ro")

    def _has_changed_unlocked(self) -> bool:
        return self._unlocked is not None and not self._is_writing and self._unlocked != self._state()

    def _state(self) -> tuple[object, ...]:
        files = (path.stat() for path in (self.path, self._log) if path.exists())
        return tuple((file.st_ino, file.st_size, file.st_mtime_ns) for file in files)

    @property
    def _read_only_uri(self) -> str:
        if self._unlocked is None:
            return f"{self._uri}?mode=ro"
        # An immutable file's log would be ignored.
        return f"{self._uri}?mode=ro&" + (f"vfs={_UNLOCKED_VFS}" if self._reads_log_unlocked else "immutable=1")

    @property
    def _reads_log_unlocked(self) -> bool:
        return self._unlocked is not None and len(self._unlocked) > 1

    @property
    def attachable_uri(self) -> str | None:
        """What another connection can ATTACH to read the file, if anything."""
        return None if self._reads_log_unlocked else self._read_only_uri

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
            remedy = _IF_TOO_DEEP * (str(error) == "parser stack overflow")
            message = f"SQLite could not run a query on {self.label}: {error}{f'; {remedy}' * bool(remedy)}"
            raise QueryError(message, str(error), remedy) from error

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        ours = not self.driver.in_transaction
        if ours and self._has_changed_unlocked():
            self._reopen(unlocked=None)
            self.is_sqlite()
        try:
            if ours:
                if self._log.exists() and not self._is_writing and not self._unlocked:
                    witness = self.connect("ro")
                    self._witness = witness, self._data_version(witness)
                self.execute("BEGIN")
            version = self.scalar("PRAGMA schema_version")
            if version != self._schema_version:
                self._schema_version = version
                self.forget_catalog()
            yield
            if self._has_changed_unlocked():
                raise UnjoinError(
                    f"{self.label} changed while it was read, and its read-only folder allows no lock on it; "
                    "try again, or work on a copy"
                )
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

    @contextmanager
    def attached(self, location: exp.Expr, options: str = "") -> Iterator[str]:
        with super().attached(location, options) as alias:
            # A view there looks up its entities in no order, and the default cache holds only 2 MB of them.
            self.execute(f"PRAGMA {self.render(sql.name(alias))}.cache_size = -50000")
            yield alias

    @cached_property
    def encoding(self) -> str:
        return str(self.scalar("PRAGMA encoding"))

    def datatype(self, declared: str) -> DataType:
        return datatype(declared)

    def render(self, statement: Statement, *, pretty: bool = False, copy: bool = True) -> str:
        if isinstance(statement, str):
            return statement
        return super().render(shallow(statement.copy() if copy else statement), pretty=pretty, copy=False)

    def stream(self, query: Statement, size: int = 4096) -> Iterator[list[Row]]:
        with self.translating():
            cursor = self.driver.execute(self.render(query))
            while batch := cursor.fetchmany(size):
                yield batch

    def execute(self, statement: Statement) -> None:
        self.query(statement)
