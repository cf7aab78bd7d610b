"""Where PostgreSQL's DDL departs from the standard."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.ddl.base import Ddl, Steps
from unjoin.engines.ddl.dialect import Lookup, Tables
from unjoin.engines.ddl.script import Script
from unjoin.engines.postgresql.ddl import dependents, locks
from unjoin.engines.postgresql.ddl.cells import PostgresqlCells
from unjoin.engines.postgresql.ddl.online import CAREFUL, SETTINGS, OnlineWriter
from unjoin.engines.postgresql.ddl.scalars import PostgresqlScalars
from unjoin.engines.postgresql.ddl.trial import Log, TrialWriter
from unjoin.engines.postgresql.engine import PostgresqlEngine
from unjoin.engines.postgresql.identity import LONGEST_KEY, any_value, equals_exactly, is_compared_as_text
from unjoin.errors import UnjoinError
from unjoin.schema import Column, DataType, Family, Identity, Kind, Table, TableName, Trigger, UniqueKey
from unjoin.schema.lineage import Carried, Lineage
from unjoin.schema.tables import IDENTITIES
from unjoin.sql import operations as ops
from unjoin.sql.dialect import Pair
from unjoin.theory.dependencies import Columns

_NAMES = """
SELECT CASE WHEN nspname = current_schema() THEN '' ELSE nspname END, nspname = ANY (current_schemas(true))
  OR nspname IN (SELECT rolname FROM pg_roles) OR EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) AS setting
    WHERE setting LIKE 'search\\_path=%' AND quote_ident(nspname) = ANY (string_to_array(substr(setting, 13), ', '))),
  name
FROM pg_namespace n JOIN (
  SELECT relnamespace, relname FROM pg_class UNION SELECT typnamespace, typname FROM pg_type WHERE typrelid = 0
  UNION SELECT connamespace, conname FROM pg_constraint
) names (schema, name) ON schema = n.oid WHERE nspname <> 'pg_catalog' OR name LIKE 'pg\\_%'
"""
_KEYS = """
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE contype IN ('p', 'u') AND conrelid = {}::regclass
"""
_INDEX_USES = """
SELECT use FROM pg_index, LATERAL (
  SELECT 'is what the foreign key ' || conname || ' rests on' FROM pg_constraint
    WHERE (contype, conindid) = ('f', indexrelid)
  UNION ALL SELECT 'is the replica identity' WHERE indisreplident
  UNION ALL SELECT 'is what the table is clustered on' WHERE indisclustered
  UNION ALL SELECT 'is deferrable, or has options' WHERE NOT indimmediate
    OR indisunique AND pg_get_indexdef(indexrelid) ~ '\\) (INCLUDE|NULLS NOT|WITH) '
) uses (use) WHERE indexrelid = to_regclass({}) ORDER BY 1
"""


def _opens(operations: Iterable[ops.Operation]) -> bool:
    """Whether they create the work table."""
    return any(
        _opens(each.operations) if isinstance(each, ops.Phase) else isinstance(each, ops.Mark) and not each.state
        for each in operations
    )


class PostgresqlDdl(Ddl):
    engine: PostgresqlEngine
    lexicon = re.compile(
        r"(?P<body> \$(?P<tag>\w*)\$ .*? \$(?P=tag)\$ ) | (?P<directive> \\[a-z][^\n\\]* ) |" + lexing.STANDARD.pattern,
        lexing.STANDARD.flags,
    )
    longest_name = 63
    alters = True
    settings = (*SETTINGS, CAREFUL)
    takes_new_writes = True
    integer = DataType(Family.INTEGER, "bigint", "bigint", bits=64)
    _is_opening = False

    # Names

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        """Those of each schema's relations, types and constraints. A new name must hide none on any role's path."""
        names, on_path = defaultdict(set), set()
        for schema, is_searched, name in self.engine.query(_NAMES):
            names[schema].add(name)
            on_path.update([name] if is_searched else [])
        return defaultdict(lambda: on_path, {schema: own | on_path for schema, own in names.items()})

    def taken_names(self, schema: str) -> set[str]:
        return self._names[schema]

    @cached_property
    def _taken(self) -> set[str]:
        return {name.casefold() for names in self._names.values() for name in names}

    def fitted(self, name: str) -> str:
        """PostgreSQL would cut a long name short without a word, and two could then be the same."""
        encoded = name.encode()
        if len(encoded) <= self.longest_name:
            return name
        return f"{encoded[: self.longest_name - 9].decode(errors='ignore')}_{hashlib.sha256(encoded).hexdigest()[:8]}"

    # Rows

    @property
    def scalars(self) -> PostgresqlScalars:
        return PostgresqlScalars()

    @property
    def cells(self) -> PostgresqlCells:
        return PostgresqlCells(self.engine.datatype)

    def is_plain(self, column: Column) -> bool:
        return equals_exactly(column)

    def alike(self, pairs: Sequence[Pair]) -> exp.Expr:
        return self.as_rows(pairs, exp.NullSafeEQ)

    def finds(self, column: Column, stored: exp.Expr, wanted: exp.Expr) -> exp.Expr:
        ours, theirs = (self.engine.identity(column, value.copy())[0] for value in (stored, wanted))
        is_null = sql.all_of([sql.is_null(ours.copy()), sql.is_null(theirs.copy())])
        indexed = sql.equal(ours, theirs) if column.not_null else sql.any_of([sql.equal(ours, theirs), is_null])
        exact = exp.true() if self.is_plain(column) else self.alike([(column, stored, wanted)])
        return sql.all_of([exp.Paren(this=indexed) if isinstance(indexed, exp.Or) else indexed, exact])

    def any_value(self, column: Column, value: exp.Expr) -> exp.Expr:
        return any_value(column, value)

    def row_id(self, table: Table, alias: str) -> exp.Expr:
        return sql.column("ctid", alias)

    def has_row_id(self, row_id: exp.Expr, chosen: exp.Expr) -> exp.Expr:
        return self.written.among(row_id.copy(), chosen)

    @property
    def written(self) -> Log:
        return Log(self)

    def was_written_directly(self, table: TableName) -> exp.Expr:
        return sql.verbatim(f"EXISTS (SELECT {self._direct_inserts(table)})")

    def is_direct(self, table: TableName, alias: str) -> exp.Expr:
        """A place can be used again, so the values must agree too."""
        own = f"{self.quote(alias)}.ctid::text, ROW({self.quote(alias)}.*)::text"
        return sql.verbatim(f"({own}) IN (SELECT place, images[2] {self._direct_inserts(table)})")

    def _direct_inserts(self, table: TableName) -> str:
        entry = f"(what, relation) = ('INSERT', {self.literal(self.table_name(table))}::regclass)"
        return f"FROM {self.table_name(self.work_table)} WHERE {entry}"

    def is_unapplied(self) -> exp.Expr:
        work = self.literal(self.table_name(self.work_table))
        return sql.is_null(sql.verbatim(f"obj_description(to_regclass({work}), 'pg_class')"))

    # What a change makes of the catalog

    def surrogate(self, name: str) -> Column:
        return replace(super().surrogate(name), identity=Identity.BY_DEFAULT, default=IDENTITIES[1])

    def row_number(self, table: Table, row: Callable[[str], exp.Expr]) -> exp.Expr:
        return sql.cast(exp.Null(), self.integer.text)

    def next_number(self, table: TableName, current: exp.Expr) -> exp.Expr:
        """The column is added with a 0 in each old row, which rewrites none."""
        sequence = sql.call("pg_get_serial_sequence", sql.literal(self.table_name(table)), sql.literal(current.name))
        return sql.case(current.eq(0), sql.call("nextval", sequence), current)

    def index_terms(self, source: Table, columns: Columns, *, is_exact: bool) -> tuple[str, ...]:
        terms = (
            self._term(source, name, is_exact) if name in source.column_names else self.quote(name) for name in columns
        )
        return tuple(filter(None, terms))

    def _term(self, source: Table, name: str, is_exact: bool) -> str | None:
        """None for values that are compared by their text, or are too long for a B-tree."""
        column, value = source.column(name), sql.column(name, "t")
        if not is_exact and self.is_plain(column) and column.kind is not Kind.TEXT:
            return self.quote(name)
        compared = self.engine.identity(column, value)[0]
        if is_exact and is_compared_as_text(compared):
            return None
        if column.kind in (Kind.TEXT, Kind.BLOB):
            is_long = sql.call("octet_length", sql.as_text(value)) > LONGEST_KEY
            if self.engine.query(sql.rows_of(sql.source(source, "t"), is_long).limit(1)):
                return None
        return self.quote(name) + ' COLLATE "C"' * (is_exact and isinstance(compared, exp.Collate))

    def deferrable_keys(self, table: Table) -> list[set[str]]:
        query = "SELECT conname FROM pg_constraint WHERE condeferrable AND conrelid = to_regclass({})"
        names = {name for (name,) in self.engine.query(query.format(self.literal(self.table_name(table.name))))}
        return [set(key.columns) for key in (table.primary_key, *table.uniques) if key and key.name in names]

    def use_of_index(self, table: Table, name: str) -> str | None:
        index = self.literal(self.table_name(TableName(name, table.name.schema)))
        [uses] = self.engine.look_up(_INDEX_USES.format(index))
        return str(uses[0][0]) if uses else None

    def carry(self, tables: Tables, lineage: Lineage, lookup: Lookup) -> Iterable[Carried]:
        return dependents.carry(self, tables, lineage)

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        return dependents.pinned(self, table, trigger)

    def granted_apart(self, table: Table) -> Columns:
        query = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass({}) AND cardinality(attacl) > 0"
        return tuple(name for (name,) in self.engine.query(query.format(self.literal(self.table_name(table.name)))))

    def obstacles(self, tables: Tables, changed: Sequence[TableName]) -> Iterator[Carried]:
        for name in (name for name in changed if name in self.engine.catalog.by_name):
            yield from dependents.obstacles(self, name, moves=False)

    # Definitions

    def default_clause(self, table: Table, column: Column) -> str:
        return f"{'' if column.default in IDENTITIES else 'DEFAULT '}{column.default}"

    def column_definition(self, table: Table, column: Column) -> str:
        text = super().column_definition(table, column)
        if column.not_null and column.not_null_name:  # left to itself, it might number the name
            return f"{text.removesuffix('NOT NULL')}CONSTRAINT {self.quote(column.not_null_name)} NOT NULL"
        return text

    def constraint_clause(self, table: Table, constraint: ops.Constraint) -> str:
        clause = constraint.clause
        if isinstance(constraint, UniqueKey) and constraint.name and not constraint.is_new:
            [keys] = self.engine.look_up(_KEYS.format(self.literal(self.table_name(table.name))))
            clause = next(text for name, text in keys if name == constraint.name)
        if clause:
            return f"CONSTRAINT {self.quote(constraint.name or '')} {clause}"
        return super().constraint_clause(table, constraint)

    def is_named(self, table: Table, constraint: ops.Constraint) -> bool:
        return constraint is not table.primary_key or constraint.name != f"{table.name.name}_pkey"

    def unqualified(self, text: str, table: Table) -> str:
        return text  # the catalog never puts a table's name before its own columns

    def definition(self, table: Table, prefix: str = "") -> str:
        return super().definition(table, "UNLOGGED " * ("UNLOGGED" in table.options))

    # Scripts

    def render(self, operation: ops.Operation) -> Steps:
        return OnlineWriter(self, super().render, self._is_opening).render(operation)

    def script(self, heading: str, operations: Sequence[ops.Operation]) -> Script:
        self._is_opening = _opens(operations)
        return OnlineWriter(self, super().render, self._is_opening).script(heading, operations)

    @property
    def cleanup(self) -> str:
        return f"SELECT pg_advisory_unlock({TrialWriter(self).lock})"

    def require_room(self, name: str, counts: Mapping[str, int]) -> None:
        locks.require_room(self.engine, name, counts)

    def rows_behind(self, source: TableName) -> int:
        view = TrialWriter(self).name("unproved", source)
        is_followed = self.engine.scalar(f"SELECT to_regclass({self.literal(view)}) IS NOT NULL")
        return int(self.engine.scalar(f"SELECT count(*) FROM {view}")) if is_followed else 0

    def after_script(self) -> None:
        super().after_script()
        with suppress(UnjoinError):  # a lost connection has no settings
            self.engine.execute("; ".join([self.cleanup, *(f"RESET {name}" for name in self.settings)]))

    def size(self) -> int:
        return int(self.engine.scalar("SELECT pg_database_size(current_database())"))
