"""What a Python program already holds: tables in memory, open connections and SQLAlchemy engines."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NoReturn

import duckdb

from unjoin.engines import Engine, open_engine
from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.errors import UnjoinError
from unjoin.sources.cells.spelling import quoted
from unjoin.sources.engine import SourceEngine
from unjoin.sources.frames import is_frame, of_frames
from unjoin.sources.options import ReadOptions
from unjoin.storage.scratch import Scratch
from unjoin.text import IN_PYTHON, in_quotes


class _Snapshot(Engine):
    """A private copy of a database that only its connection can reach. A write to the copy would be lost."""

    folder: Scratch

    @property
    def files(self) -> tuple[Path, ...]:
        return ()

    @property
    def arguments(self) -> tuple[str, ...]:
        return (IN_PYTHON,)

    def writing(self) -> NoReturn:
        raise UnjoinError(f"{self.label} is only read; connect to its file to write, or make one with normalize")


class _SqliteSnapshot(_Snapshot, SqliteEngine):
    def close(self) -> None:
        super().close()
        self.folder.close()


class _DuckdbSnapshot(_Snapshot, DuckdbEngine):
    def close(self) -> None:
        super().close()
        self.folder.close()


def open_object(target: Any, memory_limit: int | None, options: ReadOptions) -> Engine:
    """The caller's object is left open, and as it was."""
    if isinstance(target, sqlite3.Connection):
        return _of_sqlite(target, memory_limit)
    if isinstance(target, duckdb.DuckDBPyConnection):
        return _snapshot(_DuckdbSnapshot, "DuckDB", lambda path: _copy_duckdb(target, path), memory_limit)
    if any(kind.__module__.startswith("sqlalchemy.engine.") for kind in type(target).__mro__):
        return _of_sqlalchemy(target, memory_limit, options)
    frames = target if isinstance(target, Mapping) else {"data": target}
    if not frames or not all(isinstance(name, str) and is_frame(frame) for name, frame in frames.items()):
        raise UnjoinError(
            f"cannot connect to this {type(target).__name__}; "
            "give a path, a URL, a data frame, a dictionary of data frames by name, or an open connection"
        )
    return SourceEngine(of_frames(frames), memory_limit, options)


def _of_sqlite(connection: sqlite3.Connection, memory_limit: int | None) -> Engine:
    def copy(path: Path) -> None:
        with closing(sqlite3.connect(path)) as copied:
            connection.backup(copied)

    try:
        if connection.in_transaction:
            raise UnjoinError("that sqlite3 connection has a transaction open; commit it first")
        with closing(connection.cursor()) as cursor:
            cursor.row_factory = None
            file = cursor.execute("PRAGMA database_list").fetchone()[2]
        if file:
            return open_engine(Path(file.decode() if isinstance(file, bytes) else file), memory_limit)
        return _snapshot(_SqliteSnapshot, "sqlite3", copy, memory_limit)
    except sqlite3.Error as error:
        raise UnjoinError(f"that sqlite3 connection cannot be read ({error}); open it again, in this thread") from None


def _copy_duckdb(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    """Even a file is copied, since a process may hold one in only one way."""
    try:
        [(name,)] = connection.execute("SELECT current_database()").fetchall()
        with connection.cursor() as cursor:
            cursor.execute(f'ATTACH {quoted(str(path))} AS "unjoin copy" (READ_WRITE)')
            try:
                cursor.execute(f'COPY FROM DATABASE {in_quotes(name)} TO "unjoin copy"')
            finally:
                cursor.execute('DETACH "unjoin copy"')
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0]
        raise UnjoinError(f"that DuckDB connection cannot be copied ({reason}); close it, and give its file") from None


def _snapshot(
    kind: type[_SqliteSnapshot | _DuckdbSnapshot], driver: str, copy: Callable[[Path], None], memory_limit: int | None
) -> Engine:
    folder = Scratch()
    try:
        copy(path := folder.path / "unjoin snapshot.db")
        path.chmod(0o600)
        engine = kind(path, memory_limit)
    except BaseException:
        folder.close()
        raise
    engine.folder, engine.label = folder, f"the {driver} connection"
    return engine


def _of_sqlalchemy(target: Any, memory_limit: int | None, options: ReadOptions) -> Engine:
    from sqlalchemy import URL

    from unjoin.sources.reflection import reflected, translating

    if not hasattr(target, "engine"):
        kind = "a URL as text" if isinstance(target, URL) else "an Engine"
        raise UnjoinError(f"cannot connect to this {type(target).__name__}; give {kind}")
    engine = target.engine
    if engine.dialect.name in ("sqlite", "duckdb"):
        with translating(str(engine.url)), engine.connect() as connection:
            driver = connection.connection.driver_connection
            # duckdb-sqlalchemy wraps the driver's connection.
            inner = [
                each for each in getattr(driver, "__dict__", {}).values() if isinstance(each, duckdb.DuckDBPyConnection)
            ]
            return open_object(inner[0] if inner else driver, memory_limit, options)
    if engine.dialect.name == "postgresql" and engine.url.database:
        return open_engine(engine.url.set(drivername="postgresql").render_as_string(hide_password=False), memory_limit)
    return SourceEngine(reflected(engine), memory_limit, options)
