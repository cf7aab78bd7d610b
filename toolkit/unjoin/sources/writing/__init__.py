"""Writes a loaded source as a SQLite or a DuckDB file, with its keys and indexes."""

from pathlib import Path

from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.errors import UnjoinError
from unjoin.schema import Catalog
from unjoin.sources.writing import to_duckdb, to_sqlite
from unjoin.text import listed

SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3")
DUCKDB_SUFFIXES = (".duckdb", ".ddb")


def write(source: DuckdbEngine, path: Path, *, like: Catalog | None = None, storage: str = "") -> list[str]:
    """Returns a note for each thing that the engine could not take as it was.

    `like` has types for SQLite to copy, and `storage` has options for DuckDB's ATTACH.
    """
    if path.suffix.lower() in SQLITE_SUFFIXES:
        return list(to_sqlite.write(source, path, like))
    if path.suffix.lower() in DUCKDB_SUFFIXES:
        return list(to_duckdb.write(source, path, storage))
    raise UnjoinError(
        f"the output's extension must say what to make of {source.label}; "
        f"use one of {listed(SQLITE_SUFFIXES + DUCKDB_SUFFIXES)}"
    )
