"""SQLite's migrations."""

from unjoin.engines.sqlite.ddl.rules import SqliteDdl

__all__ = ["SqliteDdl"]
