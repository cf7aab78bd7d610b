"""Renders a migration's operations as SQL. Each engine has a package of this name, which overrides what differs."""

import importlib

from unjoin.engines.base import Engine
from unjoin.engines.ddl.base import Ddl

__all__ = ["Ddl", "ddl_for"]

_BY_DIALECT = {
    "sqlite": "sqlite.ddl.SqliteDdl",
    "duckdb": "duckdb.ddl.DuckdbDdl",
    "postgres": "postgresql.ddl.PostgresqlDdl",
    "spark": "spark.ddl.SparkDdl",
}


def ddl_for(engine: Engine, *, is_copy: bool = False) -> Ddl:
    """For one migration. It remembers what it has read of the catalog, and the names that it has handed out."""
    module, _, name = _BY_DIALECT[engine.dialect].rpartition(".")
    ddl: Ddl = getattr(importlib.import_module(f"unjoin.engines.{module}"), name)(engine, is_copy=is_copy)
    return ddl
