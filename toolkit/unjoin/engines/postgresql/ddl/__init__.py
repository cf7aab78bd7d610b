"""PostgreSQL's migrations."""

from unjoin.engines.postgresql.ddl.rules import PostgresqlDdl

__all__ = ["PostgresqlDdl"]
