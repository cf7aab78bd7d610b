"""A migrated copy of a DuckDB file that keeps none of the old tables' blocks.

DuckDB has no VACUUM, and copying a database builds its keys a second time, which costs more than all the rest. So
the copy's old tables are dropped first, the new ones take their blocks, and rows are read from the original.
"""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.ddl.base import Copy, Ddl
from unjoin.engines.ddl.running import run
from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.errors import QueryError
from unjoin.runtime import progress
from unjoin.schema import TableName
from unjoin.sql.operations import Drop, Operation, Refuse
from unjoin.storage.paths import copy_permissions

_MOST_FREE = 0.1
"""The share of a file's blocks that may be free."""


def write_migrated(ddl: Ddl, path: Path, operations_for: Copy) -> str | None:
    original = ddl.engine
    assert isinstance(original, DuckdbEngine)
    original.copy_to(path)
    original.empty_cache()
    with ExitStack() as session:
        copy = session.enter_context(_draft(original, path))
        with _attached(copy, original) as alias:
            operations = operations_for({name: _within(alias, name) for name in original.catalog.by_name}, False)
            drops = list(itertools.takewhile(lambda operation: isinstance(operation, Drop), operations))
            if building := [operation for operation in operations[len(drops) :] if not isinstance(operation, Refuse)]:
                statements = [*map(str, ddl.steps(drops)), "CHECKPOINT", *_statements(ddl, building), "CHECKPOINT"]
                run(type(ddl)(copy), statements, "Migrating")
        if original.memory_limit:  # closing frees the keys' indexes, which DuckDB cannot spill
            session.close()
            copy = session.enter_context(_draft(original, path))
        if checks := [operation for operation in operations if isinstance(operation, Refuse)]:
            with _attached(copy, original):
                run(type(ddl)(copy), _statements(ddl, checks), "Verifying")
        copy.forget_catalog()
        compact = path.with_name(f"compact-{path.name}")
        if not _is_sparse(copy):
            return None
        if why := _copy_database(ddl, copy, compact):
            return why
    copy_permissions(path, compact)
    compact.replace(path)
    return None


def _draft(original: Engine, path: Path) -> Engine:
    copy = DuckdbEngine(path, original.memory_limit, is_draft=True)
    copy.label = original.label
    return copy


def _attached(copy: Engine, original: Engine) -> AbstractContextManager[str]:
    attachment = copy.attach(original)
    assert attachment
    return attachment


def _statements(ddl: Ddl, operations: Sequence[Operation]) -> list[str]:
    return list(ddl.statements(ddl.script("", operations).text))


def add_sequences(ddl: Ddl, path: Path, columns: Mapping[TableName, str]) -> None:
    """Give each column a default that counts on from its last value. A sequence can be started only at a constant."""
    with _draft(ddl.engine, path) as copy:
        for name, column in columns.items():
            table, own = ddl.table_name(name), ddl.quote(column)
            sequence = ddl.table_name(TableName(ddl.spare_name(f"{name.name}_{column}_seq"), name.schema))
            start = copy.scalar(f"SELECT coalesce(max({own}), 0) + 1 FROM {table}")
            copy.execute(f"CREATE SEQUENCE {sequence} START {start}")
            copy.execute(f"ALTER TABLE {table} ALTER {own} SET DEFAULT nextval({ddl.literal(sequence)})")
        copy.execute("CHECKPOINT")


def _within(database: str, name: TableName) -> exp.Table:
    return exp.Table(
        this=sql.name(name.name), db=sql.table(name).args["db"] or sql.name("main"), catalog=sql.name(database)
    )


_HERE = "database_name = current_database()"


def _is_sparse(copy: Engine) -> bool:
    """Other tables that lie after the freed blocks keep the file from shrinking."""
    [(free, total)] = copy.query(f"SELECT free_blocks, total_blocks FROM pragma_database_size() WHERE {_HERE}")
    return bool(free > total * _MOST_FREE)


def _copy_database(ddl: Ddl, copy: Engine, compact: Path) -> str | None:
    """Why the copy is no good. COPY FROM DATABASE leaves triggers out, and fails on rows that refer to others."""
    tables = copy.catalog.tables
    [(name, version)] = copy.query(f"SELECT database_name, tags.storage_version FROM duckdb_databases() WHERE {_HERE}")
    options = f"(STORAGE_VERSION {ddl.literal(version.rstrip('+'))})"
    try:
        with progress.task("Compacting"), copy.attached(sql.literal(str(compact.resolve())), options) as alias:
            copy.execute(f"COPY FROM DATABASE {ddl.quote(name)} TO {ddl.quote(alias)}")
        with DuckdbEngine(compact) as result:
            if triggers := [trigger.sql for table in tables for trigger in table.triggers]:
                with result.writing():
                    result.execute("\n".join(triggers))
            return None if result.catalog.tables == tables else "COPY FROM DATABASE would change a definition"
    except QueryError as error:
        # The rest of DuckDB's message may quote a row.
        return f"COPY FROM DATABASE failed ({error.reason.partition(':')[0]})"
