"""apply and revert: run a folder's scripts, just as they are written."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from unjoin.engines import Engine
from unjoin.engines.ddl.running import run
from unjoin.errors import UnjoinError
from unjoin.migration.folders import Migration, is_migration, read_all
from unjoin.migration.outputs import new_file
from unjoin.schema import TableName
from unjoin.text import listed


@dataclass(frozen=True)
class Ran:
    name: str
    sources: tuple[TableName, ...]
    new_tables: tuple[TableName, ...]
    seconds: float


@dataclass(frozen=True)
class Outcome:
    database: str
    direction: str
    """`up` or `down`."""
    migrations: tuple[Ran, ...]
    """Empty where a folder of migrations had none pending."""
    dry_run: bool
    backup: Path | None
    bytes_before: int | None
    bytes_after: int | None


def apply(engine: Engine, folder: Path, *, dry_run: bool = False, backup: Path | None = None) -> Outcome:
    """Run one migration or, given the folder above, each pending one in order."""
    migrations = _read(engine, folder)
    if is_migration(folder) and _is_applied(engine, migrations[0]):
        raise UnjoinError(f"{folder} is already applied to {engine.label}; undo it with unjoin revert")
    pending = [migration for migration in migrations if not _is_applied(engine, migration)]
    _refuse_rivals(pending)
    return _carry_out(engine, pending, "up", dry_run, backup)


def revert(engine: Engine, folder: Path, *, dry_run: bool = False, backup: Path | None = None) -> Outcome:
    """Undo one migration or, given the folder above, the last that is applied."""
    applied = [migration for migration in _read(engine, folder) if _is_applied(engine, migration)]
    if not applied:
        raise UnjoinError(f"{folder} is not applied to {engine.label}, so there is nothing to revert; check both paths")
    return _carry_out(engine, applied[-1:], "down", dry_run, backup)


def _read(engine: Engine, folder: Path) -> list[Migration]:
    if not engine.is_database:
        raise UnjoinError(f"{engine.label} is a data file, which is only read; make a database of it with normalize -o")
    if not engine.ddl.is_transactional:
        raise UnjoinError(
            f"unjoin only reads {engine.label}, where a failed script cannot be undone; "
            "run up.sql or down.sql yourself, then unjoin verify"
        )
    migrations = read_all(folder)
    for migration in migrations:
        if migration.engine != engine.name:
            raise UnjoinError(
                f"{migration.path} was planned for {migration.engine} and {engine.label} is {engine.name}; "
                "check the database, or plan again on it"
            )
    return migrations


def _is_applied(engine: Engine, migration: Migration) -> bool:
    with engine.snapshot():
        tables = engine.catalog.by_name
    are_views = all(name in tables and tables[name].type == "view" for name in migration.sources)
    return are_views and all(name in tables for name in migration.new_tables)


def _refuse_rivals(pending: Sequence[Migration]) -> None:
    """Planning again adds a migration, and leaves the one that it replaces."""
    splitters: dict[TableName, Migration] = {}
    for migration in pending:
        for source in migration.sources:
            if (earlier := splitters.setdefault(source, migration)) is not migration:
                raise UnjoinError(
                    f"{earlier.path} and {migration.path} both split {source}; remove the one that is out of date"
                )


def _require_sources(engine: Engine, migration: Migration) -> None:
    with engine.snapshot():
        tables = engine.catalog.by_name
    if missing := [name for name in migration.sources if name not in tables or tables[name].type != "table"]:
        raise UnjoinError(
            f"{engine.label} has no table {listed(missing, 3)}, which {migration.path} splits; check the database"
        )
    if taken := [name for name in migration.new_tables if name in tables]:
        raise UnjoinError(f"{engine.label} already has {listed(taken, 3)}, which {migration.path} creates; plan again")


def _carry_out(
    engine: Engine, migrations: Sequence[Migration], direction: str, dry_run: bool, backup: Path | None
) -> Outcome:
    scripts = [list(engine.ddl.statements(migration.script(direction))) for migration in migrations]
    if migrations and direction == "up":
        _require_sources(engine, migrations[0])
    backup = backup if migrations and not dry_run else None
    if backup:
        with new_file(backup, engine, remedy="name a new file for the backup") as draft:
            engine.copy_to(draft)
    with engine.ddl.rehearsal() if dry_run and migrations else nullcontext(engine) as target:
        before, done = target.ddl.size(), []
        for migration, statements in zip(migrations, scripts, strict=True):
            try:
                done.append(_run(target, migration, statements, direction))
            except UnjoinError as error:
                if not done:
                    raise
                earlier = f"{listed(ran.name for ran in done)} {'would be' if dry_run else 'stays'} applied"
                raise UnjoinError(f"{earlier}, but {migration.path.name} failed: {error}") from error
        return Outcome(engine.label, direction, tuple(done), dry_run, backup, before, target.ddl.size())


def _run(engine: Engine, migration: Migration, statements: Sequence[str], direction: str) -> Ran:
    name, is_up = migration.path.resolve().name, direction == "up"
    if is_up:
        _require_sources(engine, migration)
    start = time.perf_counter()
    with engine.writing():
        run(engine, statements, f"{'Applying' if is_up else 'Reverting'} {name}")
    seconds = time.perf_counter() - start
    if _is_applied(engine, migration) != is_up:
        raise UnjoinError(f"{migration.path / direction}.sql did not commit; it may be cut short, so restore it")
    return Ran(name, migration.sources, migration.new_tables, seconds)
