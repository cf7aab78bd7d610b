"""One adapter for each kind of database. No code outside this package and `sources` asks which one it has."""

import os
import re
from pathlib import Path

from unjoin.engines.base import Engine, class_of
from unjoin.errors import UnjoinError
from unjoin.storage.paths import descriptor_of

__all__ = ["Engine", "find_engine", "open_engine", "scheme_of"]

_SERVERS = {"postgresql": ("postgresql://", "postgres://"), "spark": ("sc://", "pyspark")}
"""Each engine's package, with the schemes of its URLs and the libraries whose live sessions it takes."""
_FILE_SCHEMES = ("sqlite", "duckdb")
_DUCKDB_HEADER = re.compile(rb"(?s).{8}DUCK.{2}\x00")


def open_engine(target: object, memory_limit: int | None = None) -> Engine:
    """Open a database's file, URL or live session, read-only. What a user names goes to `sources.open_source`."""
    if engine := find_engine(target, memory_limit):
        return engine
    raise UnjoinError(f"{target} is not a SQLite or DuckDB database; make one of it with normalize -o")


def find_engine(target: object, memory_limit: int | None = None) -> Engine | None:
    """The target, opened, if one of the engines runs it."""
    if scheme := scheme_of(target):
        if scheme in _FILE_SCHEMES:
            return open_engine(_file_of(str(target), scheme), memory_limit)
        sign = f"{scheme}://"
    elif isinstance(target, str | os.PathLike):
        return _find_file(Path(target), memory_limit)
    else:
        sign = type(target).__module__.partition(".")[0]
    return next((_open(package, target, memory_limit) for package, signs in _SERVERS.items() if sign in signs), None)


def _open(package: str, target: object, memory_limit: int | None) -> Engine:
    engine: Engine = class_of(package, "engine")(target, memory_limit)
    return engine


def scheme_of(target: object) -> str | None:
    """A URL's kind of database, without its driver."""
    url = re.match(r"(\w+)(\+\w+)?://", target) if isinstance(target, str) else None
    return url[1].lower() if url else None


def _file_of(url: str, scheme: str) -> Path:
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        database = make_url(url).database
    except (ArgumentError, ValueError):
        database = None
    if not database:
        raise UnjoinError(f"that URL names no file; write it as {scheme}:///path/to/file")
    return Path(database)


def _find_file(path: Path, memory_limit: int | None) -> Engine | None:
    from unjoin.engines.sqlite.engine import SqliteEngine

    if not path.exists():
        raise UnjoinError(f"{path} does not exist; check the path")
    if not path.is_file():
        raise UnjoinError(f"{path} is not a regular file; save its contents to a file, and name that")
    if not os.access(path, os.R_OK):
        raise UnjoinError(f"{path} cannot be read; check its permissions")
    if not path.stat().st_size:
        raise UnjoinError(f"{path} is empty (0 bytes); name a file that holds tables")
    if (held := descriptor_of(path)) is not None and _DUCKDB_HEADER.match(os.pread(held, 16, 0)):
        return _open("duckdb", path, memory_limit)
    # SQLite reads the header first: closing the file ourselves would drop the locks that this process holds on it.
    database = SqliteEngine(path, memory_limit)
    if database.is_sqlite():
        return database
    database.close()
    with path.open("rb") as file:
        is_duckdb = _DUCKDB_HEADER.match(file.read(16))
    return _open("duckdb", path, memory_limit) if is_duckdb else None
