"""A migrated copy of a DuckDB file that keeps none of the old tables' blocks.

DuckDB has no VACUUM, and copying a database builds its keys a second time, which costs more than all the rest. So
the copy's old tables are emptied first, the new ones take their blocks, and rows are read from the original.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sqlglot import exp

from unjoin.engines import Engine, sql
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.queries import Places
from unjoin.engines.ddl.running import run
from unjoin.engines.ddl.script import Action, Step
from unjoin.engines.duckdb.ddl.rules import DuckdbDdl
from unjoin.engines.duckdb.engine import DuckdbEngine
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
        return {n: exp.Table(this=sql.name(n.name), db=sql.name(n.schema or "main"), catalog=catalog) for n in outgoing}

    def set_aside(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Step]:
        return ()

    def discard(self, outgoing: Sequence[TableName], places: Places) -> Iterable[str]:
        return ()


def write_migrated(ddl: DuckdbDdl, change: Change, path: Path) -> None:
    original = ddl.engine
    original.copy_to(path)
    with DuckdbEngine(path) as copy, copy.writing():
        copy.label = original.label
        attachment = copy.attach(original)
        assert attachment
        with attachment as alias:
            if change.placements:
                statements = _FromOriginal(original, alias).up(change).statements
                drops = [ddl.drop("TABLE", sql.table(name)) for name in change.old_names]
                run(copy, [*drops, "CHECKPOINT", *statements, "CHECKPOINT"], "Migrating and verifying")
        compact = _compacted(copy, path)
    if compact:
        copy_permissions(path, compact)
        compact.replace(path)


def _compacted(copy: DuckdbEngine, path: Path) -> Path | None:
    """Other tables that lie after the freed blocks keep the file from shrinking. Then it is copied after all."""
    here = "database_name = current_database()"
    [(free, total)] = copy.query(f"SELECT free_blocks, total_blocks FROM pragma_database_size() WHERE {here}")
    if free <= total * _MOST_FREE:
        return None
    compact = path.with_name(f"compact-{path.name}")
    [(name, version)] = copy.query(
        f"SELECT database_name, tags['storage_version'] FROM duckdb_databases() WHERE {here}"
    )
    options = f"(STORAGE_VERSION {copy.ddl.text(version.rstrip('+'))})"
    with copy.attached(sql.literal(str(compact.resolve())), options) as alias:
        run(copy, [f"COPY FROM DATABASE {copy.ddl.quote(name)} TO {copy.ddl.quote(alias)}"], "Compacting")
    return compact
