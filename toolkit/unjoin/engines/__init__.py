"""One adapter for each kind of database. No code outside this package asks which one it has."""

import importlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from unjoin.engines.base import Engine
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.errors import UnjoinError
from unjoin.text import listed

__all__ = ["Engine", "open_engine"]

_BY_SCHEME = {
    "postgresql": "postgresql.engine.PostgresqlEngine",
    "postgres": "postgresql.engine.PostgresqlEngine",
    "sc": "spark.engine.SparkEngine",
}
_BY_PACKAGE = {"pyspark": "spark.engine.SparkEngine"}
_BY_HEADER = {
    rb"(?s).{8}DUCK.{2}\x00": "duckdb.engine.DuckdbEngine",
    rb"PAR1[\x00-\x1f]": "files.engine.ParquetEngine",
}
_FILE_SCHEMES = ("sqlite", "duckdb")
_CSV_NAME = re.compile(r"(?i).*\.(csv|tsv|tab|psv|txt)(\.gz)?")


def open_engine(target: object, memory_limit: int | None = None) -> Engine:
    """Open a file, a URL or a live session, read-only."""
    if isinstance(target, str) and (url := re.match(r"(\w+)(\+\w+)?://", target)):
        return _open_url(target, url[1].lower(), memory_limit)
    if isinstance(target, str | os.PathLike):
        return _open_file(Path(target), memory_limit)
    if adapter := _BY_PACKAGE.get(type(target).__module__.partition(".")[0]):
        return _load(adapter)(target, memory_limit)
    raise UnjoinError(f"cannot connect to a {type(target).__name__}; give a path, a URL or a SparkSession")


def _open_url(url: str, scheme: str, memory_limit: int | None) -> Engine:
    if scheme in _BY_SCHEME:
        return _load(_BY_SCHEME[scheme])(url, memory_limit)
    if scheme not in _FILE_SCHEMES:
        raise UnjoinError(
            f"{scheme}:// is not supported; use a file, or one of {listed([*_FILE_SCHEMES, *_BY_SCHEME])}"
        )
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        database = make_url(url).database
    except (ArgumentError, ValueError):
        database = None
    if not database:
        raise UnjoinError(f"that URL names no file; write it as {scheme}:///path/to/file")
    return _open_file(Path(database), memory_limit)


def _open_file(path: Path, memory_limit: int | None) -> Engine:
    if not path.exists():
        raise UnjoinError(f"{path} does not exist; check the path")
    if not path.is_file():
        raise UnjoinError(f"{path} is not a regular file; name a SQLite, DuckDB, CSV or Parquet file")
    if not os.access(path, os.R_OK):
        raise UnjoinError(f"{path} cannot be read; check its permissions")
    if not path.stat().st_size:
        raise UnjoinError(f"{path} is empty (0 bytes); name a file that holds tables")
    # SQLite reads the header first: closing the file ourselves would drop the locks that this process holds on it.
    database = SqliteEngine(path, memory_limit)
    if database.is_sqlite():
        return database
    database.close()
    with path.open("rb") as file:
        header = file.read(16)
    for pattern, adapter in _BY_HEADER.items():
        if re.match(pattern, header):
            return _load(adapter)(path, memory_limit)
    if _CSV_NAME.fullmatch(path.name):
        return _load("files.engine.CsvEngine")(path, memory_limit)
    raise UnjoinError(
        f"{path} is not a SQLite, DuckDB or Parquet file, or it is encrypted or truncated; "
        "decrypt or restore it first, or name it *.csv if it is delimited text"
    )


def _load(adapter: str) -> Callable[[Any, int | None], Engine]:
    module, _, name = adapter.rpartition(".")
    engine: Callable[[Any, int | None], Engine] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return engine
