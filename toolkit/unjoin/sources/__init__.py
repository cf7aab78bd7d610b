"""Files, frames, dumps and other databases, read into an engine with their types."""

import os
import re
from pathlib import Path

from unjoin.engines import Engine, find_engine, scheme_of
from unjoin.errors import UnjoinError
from unjoin.sources.options import ReadOptions
from unjoin.sources.report import Reading

__all__ = ["open_source", "reading_of", "split_sources"]


def open_source(target: object, memory_limit: int | None = None, options: ReadOptions | None = None) -> Engine:
    """Open whatever a user names, read-only."""
    target = target[0] if isinstance(target, list) else target
    if engine := find_engine(target, memory_limit):
        return engine
    if scheme := scheme_of(target):
        raise UnjoinError(f"{scheme}:// is not supported; use a file, or one of sqlite, duckdb, postgresql and sc")
    if not isinstance(target, str | os.PathLike):
        raise UnjoinError(f"cannot connect to a {type(target).__name__}; give a path, a URL or a SparkSession")
    from unjoin.sources.engine import CsvEngine, ParquetEngine

    path = Path(target)
    with path.open("rb") as file:
        if re.match(rb"PAR1[\x00-\x1f]", file.read(16)):
            return ParquetEngine(path, memory_limit)
    if re.fullmatch(r"(?i).*\.(csv|tsv|tab|psv|txt)(\.gz)?", path.name):
        return CsvEngine(path, memory_limit)
    raise UnjoinError(
        f"{path} is not a SQLite, DuckDB or Parquet file, or it is encrypted or truncated; "
        "decrypt or restore it first, or name it *.csv if it is delimited text"
    )


def reading_of(engine: Engine) -> Reading | None:
    """How the engine's source was read, unless it is a database that is used as it is."""
    return None if engine.is_database else Reading()


def split_sources(names: list[str]) -> tuple[list[str], list[str]]:
    """A command's arguments as its sources and its tables."""
    return names[:1], names[1:]
