"""A migrated copy of a DuckDB file that keeps none of the old tables' blocks.

DuckDB has no VACUUM, and copying a database builds its keys a second time, which costs more than all the rest. So
the copy's old tables are dropped first, the new ones take their blocks, and rows are read from the original.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sqlglot import exp

from unjoin import progress, sql
from unjoin.engines import Engine
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.queries import Places
from unjoin.engines.ddl.running import run
from unjoin.engines.ddl.script import Action, Step
from unjoin.engines.duckdb.ddl.rules import DuckdbDdl
from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.errors import QueryError
from unjoin.paths import copy_permissions
from unjoin.schema import TableName

_MOST_FREE = 0.1
"""The share of a file's blocks that may be free."""


class _FromOriginal(DuckdbDdl):
    def __init__(self, engine: Engine, original: str) -> None:
        super().__init__(engine)
        self._original = original

    def before_up(self, change: Change) -> Iterable[Action]:
        return ()

    def places(self, change: Change, outgoing: Sequence[TableName]) -> Places:
        catalog = sql.name(self._original)
        return {
            n: exp.Table(this=sql.name(n.name), db=sql.table(n).args["db"] or sql.name("main"), catalog=catalog)
            for n in outgoing
        }

    def set_aside(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Step]:
        return ()

    def discard(self, outgoing: Sequence[TableName], places: Places) -> Iterable[str]:
        return ()


def write_migrated(ddl: DuckdbDdl, change: Change, path: Path) -> str | None:
    original = ddl.engine
    original.copy_to(path)
    with DuckdbEngine(path, original.memory_limit) as copy, copy.writing():
        copy.label = original.label
        attachment = copy.attach(original)
        assert attachment
        with attachment as alias:
            if change.placements:
                statements = _FromOriginal(original, alias).up(change).statements
                drops = [ddl.drop("TABLE", sql.table(name)) for name in change.old_names]
                run(copy, [*drops, "CHECKPOINT", *statements, "CHECKPOINT"], "Migrating and verifying")
        compact = path.with_name(f"compact-{path.name}")
        if not _is_sparse(copy):
            return None
        if why := _copy_database(copy, compact):
            return why
    copy_permissions(path, compact)
    compact.replace(path)
    return None


_HERE = "database_name = current_database()"


def _is_sparse(copy: Engine) -> bool:
    """Other tables that lie after the freed blocks keep the file from shrinking."""
    [(free, total)] = copy.query(f"SELECT free_blocks, total_blocks FROM pragma_database_size() WHERE {_HERE}")
    return bool(free > total * _MOST_FREE)


def _copy_database(copy: Engine, compact: Path) -> str | None:
    """Why the copy is no good. COPY FROM DATABASE leaves triggers out, and fails on rows that refer to others."""
    ddl, tables = copy.ddl, copy.catalog.tables
    [(name, version)] = copy.query(f"SELECT database_name, tags.storage_version FROM duckdb_databases() WHERE {_HERE}")
    options = f"(STORAGE_VERSION {ddl.text(version.rstrip('+'))})"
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
