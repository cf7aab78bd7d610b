"""DuckDB's migrations."""

from unjoin.engines.duckdb.ddl.rules import DuckdbDdl

__all__ = ["DuckdbDdl"]
