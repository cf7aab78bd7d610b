"""What migrations read from the server beside one catalog. Each part is read once, when it is first needed."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from unjoin.engines.postgresql.ddl.definitions import Definition, define
from unjoin.schema import TableName

if TYPE_CHECKING:
    from unjoin.engines.postgresql.engine import PostgresqlEngine

_NAMES = """
SELECT CASE WHEN nspname = current_schema() THEN '' ELSE nspname END, name FROM pg_namespace n JOIN (
  SELECT relnamespace, relname FROM pg_class UNION SELECT typnamespace, typname FROM pg_type
  UNION SELECT pronamespace, proname FROM pg_proc WHERE pronargs = 0 AND pronamespace <> 'pg_catalog'::regnamespace
) names (schema, name) ON schema = n.oid
"""
_ROUTINES = """
SELECT oid::regprocedure::text, prosrc FROM pg_proc WHERE pronamespace <> 'pg_catalog'::regnamespace ORDER BY 1
"""


class Inventory:
    def __init__(self, engine: PostgresqlEngine) -> None:
        self._engine, self.catalog = engine, engine.catalog
        self._definitions: dict[TableName, Definition] = {}

    def definition(self, name: TableName) -> Definition:
        if name not in self._definitions:
            self._definitions[name] = define(self._engine, name)
        return self._definitions[name]

    @cached_property
    def names(self) -> dict[str, set[str]]:
        """Those of each schema's relations, types and trigger functions."""
        names = defaultdict(set)
        for schema, name in self._engine.query(_NAMES):
            names[schema].add(name)
        return names

    @cached_property
    def folded_names(self) -> set[str]:
        return {name.casefold() for names in self.names.values() for name in names}

    @cached_property
    def routines(self) -> dict[str, str]:
        """The body of each function and procedure, in small letters, by its signature."""
        return {signature: body.lower() for signature, body in self._engine.query(_ROUTINES)}

    @cached_property
    def search_path(self) -> list[str]:
        """The one under which the catalog wrote its definitions."""
        return list(self._engine.scalar("SELECT current_schemas(false)::text[]"))
