"""normalize: plan, migrate a copy and prove it, in one go."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unjoin.documents import fields
from unjoin.engines import Engine, open_engine
from unjoin.engines.ddl.running import Refused
from unjoin.errors import UnjoinError
from unjoin.migration.outputs import new_file
from unjoin.migration.plan import Plan, prepare
from unjoin.migration.schedule import Copying, InPlace
from unjoin.planning.design import Designs
from unjoin.results import Result
from unjoin.schema import TableName

_NAMED_BY = {".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb", ".ddb": "duckdb"}


@dataclass(frozen=True, repr=False)
class Normalized(Result):
    plan: Plan
    output: Path
    rows_verified: int
    bytes_before: int
    bytes_after: int
    seconds: float
    uncompacted: str | None = None
    """Why the output still has free space where the old tables were, if it has."""

    def to_document(self) -> dict[str, Any]:
        return self.plan.to_document() | {name: value for name, value in fields(self).items() if name != "plan"}


def normalize(engine: Engine, output: Path, design: Callable[[Engine], Designs], *, force: bool = False) -> Normalized:
    """Write the migrated copy. `design` is given the database: for a data file, the one that is made of it."""
    if engine.path is None:
        raise UnjoinError(f"{engine.label} is not a file that can be copied; use plan -o and apply instead")
    if engine.is_database and _NAMED_BY.get(output.suffix.lower(), engine.dialect) != engine.dialect:
        raise UnjoinError(
            f"a copy of {engine.label} is {engine.name} too, which {output.name} would hide; name it *.{engine.dialect}"
        )
    start = time.perf_counter()
    remedy = "name another output, or replace it with --force"
    with (
        new_file(output, engine, force=force, remedy=remedy) as draft,
        _as_database(engine, draft) as database,
        database.snapshot(),
    ):
        database.require_migrations()
        planned = prepare(database, design(database), is_copy=True)
        planned.designs.require_named()
        uncompacted = _write(planned, draft)
        planned.life.ddl.number_surrogates(draft, _surrogates(planned))
        rows = sum(each.design.rows for each in planned.plans) if planned.plans else _rows_copied(engine, draft)
    sizes = sum(file.stat().st_size for file in engine.files), output.stat().st_size
    return Normalized(planned, output, rows, *sizes, time.perf_counter() - start, uncompacted)


def _write(plan: Plan, path: Path) -> str | None:
    ddl, copying, in_place = plan.life.ddl, Copying(plan.life), InPlace(plan.life)
    try:
        return ddl.write_migrated(path, copying.operations, lambda: ddl.script("", [*in_place.up_and_finish()]).text)
    except Refused as error:
        raise UnjoinError(f"nothing was written: {error}") from error


def _surrogates(plan: Plan) -> dict[TableName, str]:
    tables = (table for each in plan.plans for table in each.tables if not table.existing)
    return {TableName(table.name, table.table.schema): table.surrogate for table in tables if table.surrogate}


def _rows_copied(source: Engine, path: Path) -> int:
    """Where no table changes there is no join to prove, so the rows are only counted on both sides."""
    with source.snapshot(), open_engine(path, source.memory_limit) as copy, copy.snapshot():
        tables = (table for table in source.catalog.tables if table.type == "table")
        counts = {table.name: source.count(table) for table in tables if not (table.internal or table.unreadable)}
        if short := [name for name, rows in counts.items() if copy.count(copy.catalog.by_name[name]) != rows]:
            raise UnjoinError(f"nothing was written: the copy of {short[0]} has other rows; if it is in use, try again")
    return sum(counts.values())


@contextmanager
def _as_database(engine: Engine, beside: Path) -> Iterator[Engine]:
    if engine.is_database and not engine.is_shared:
        yield engine
        return
    loaded = beside.with_name(f"loaded-{beside.name}")
    engine.copy_to(loaded)
    with open_engine(loaded, engine.memory_limit) as database:
        database.label, database.is_loaded = engine.label, True
        yield database
