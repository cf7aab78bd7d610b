"""A migrated copy of a SQLite file that keeps none of the old tables' pages."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from unjoin import progress, sql
from unjoin.engines import Engine
from unjoin.engines.ddl import steps
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.proofs import Proofs
from unjoin.engines.ddl.queries import Places
from unjoin.engines.ddl.running import run
from unjoin.engines.ddl.script import Guard, Step, terminated
from unjoin.engines.sqlite.ddl.rehearsing import cannot_create
from unjoin.engines.sqlite.ddl.rules import SqliteDdl
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.errors import UnjoinError
from unjoin.paths import create_like
from unjoin.schema import TableName
from unjoin.sql import rows_of

_ORIGINAL = "unjoin original"
_SETTINGS = ("encoding", "page_size", "auto_vacuum", "user_version", "application_id")
_UNLOGGED = ("journal_mode = OFF", "synchronous = OFF", "secure_delete = OFF", "cache_size = -200000")
_SHARED_FROM = 50_000
"""The rows from which a proof is worth sharing between two threads."""


class _FromOriginal(SqliteDdl):
    """Builds in an empty file, and reads from the original."""

    def places(self, change: Change, outgoing: Sequence[TableName]) -> Places:
        return {name: sql.table(TableName(name.name, _ORIGINAL)) for name in outgoing}

    def set_aside(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Step]:
        return ()

    def discard(self, outgoing: Sequence[TableName], places: Places) -> Iterable[str]:
        return ()

    def proofs(self, proofs: Proofs) -> Iterator[exp.Expr]:
        """Two halves, by the main table's row id."""
        layout = proofs.layout
        is_large = layout.main and layout.main.part.rows >= _SHARED_FROM
        if not is_large or not (shared := self.shared_id(layout)):
            yield proofs.identical()
            return
        ids = sql.column(shared, "t")
        first, last = (
            self.engine.scalar(rows_of(sql.table(layout.source.name, "t"), None, end(this=ids))) or 0
            for end in (exp.Min, exp.Max)
        )
        yield proofs.identical(lambda alias: sql.column(shared, alias) <= (first + last) // 2)
        yield proofs.identical(lambda alias: sql.column(shared, alias) > (first + last) // 2)


def write_migrated(engine: Engine, change: Change, path: Path) -> str | None:
    """Call this inside the snapshot in which the change was planned."""
    assert engine.path
    draft = path.with_name(f"draft-{path.name}")
    is_logged = engine.scalar("PRAGMA journal_mode") == "wal"
    create_like(path, engine.path)
    ordinary = (table for table in engine.catalog.tables if table.type == "table")
    obstacle = next(filter(None, map(cannot_create, ordinary)), None)
    if obstacle or not _can_build_afresh(engine):
        engine.copy_to(draft)
        _migrate_in_place(engine, change, draft, None if obstacle else path)
        if obstacle:
            draft.replace(path)
    elif is_logged:
        # Our snapshot keeps no writer out of a WAL database, and other connections would see later rows.
        engine.copy_to(draft)
        _build_afresh(engine, change, draft, path)
    else:
        _build_afresh(engine, change, engine.path, path)
    if is_logged:
        with SqliteEngine(path) as result, result.writing():
            result.execute("PRAGMA journal_mode = WAL")
    return obstacle and f"only its own application can VACUUM it ({obstacle})"


def _can_build_afresh(engine: Engine) -> bool:
    has_statistics = engine.scalar("SELECT count(*) FROM sqlite_master WHERE name GLOB 'sqlite_stat*'")
    return not (has_statistics or any(table.type == "virtual" for table in engine.catalog.tables))


def _migrate_in_place(engine: Engine, change: Change, draft: Path, compact: Path | None) -> None:
    statements = engine.ddl.up(change).statements if change.placements else ()
    with SqliteEngine(draft) as copy, copy.writing():
        copy.label = engine.label
        run(copy, [*(f"PRAGMA {setting}" for setting in _UNLOGGED), *statements], "Migrating and verifying")
        if compact:  # unlike a plain VACUUM, this keeps every row id
            run(copy, [f"VACUUM INTO {copy.ddl.text(str(compact.resolve()))}"], "Compacting")


def _build_afresh(engine: Engine, change: Change, original: Path, path: Path) -> None:
    """This spares the big old table a copy, a drop and a vacuum."""
    ddl, tables = _FromOriginal(engine), engine.catalog.tables
    split = {source.name for source in change.sources}
    everything = replace(change, rebuilt=tuple(t for t in tables if t.type == "table" and t.name not in split))
    actions = list(steps.up(ddl, everything))
    views = [[view.sql, *(trigger.sql for trigger in view.triggers)] for view in tables if view.type == "view"]
    settings = [f"{name} = {engine.render(sql.literal(engine.scalar(f'PRAGMA {name}')))}" for name in _SETTINGS]
    attach = f"ATTACH {ddl.text(f'{original.resolve().as_uri()}?mode=ro')} AS {ddl.quote(_ORIGINAL)}"
    statements = [
        # Rows that break a CHECK in the original are copied as they are.
        *(f"PRAGMA {setting}" for setting in (*settings, *_UNLOGGED, "ignore_check_constraints = ON")),
        attach,
        "BEGIN",
        *(terminated(ddl.render(each.statement), each.comment) for each in actions if isinstance(each, Step)),
        *(statement for view in views for statement in view),
        "COMMIT",
    ]
    with SqliteEngine(path) as built:
        built.label = engine.label
        with built.writing():
            run(built, statements, "Migrating")
        _prove(built, attach, [each for each in actions if isinstance(each, Guard)])


def _prove(built: SqliteEngine, attach: str, guards: Sequence[Guard]) -> None:
    def prove(share: Sequence[Guard]) -> None:
        with closing(built.connect("ro")) as driver, built.translating():
            drivers.append(driver)
            driver.execute(attach)
            driver.execute("PRAGMA cache_size = -100000")
            for guard in share:
                if not driver.execute(f"SELECT {built.render(guard.condition)}").fetchone()[0]:
                    raise UnjoinError(f"nothing was written: {guard.failure}")
                advance(1)

    drivers: list[sqlite3.Connection] = []
    with progress.task("Verifying", len(guards)) as advance, ThreadPoolExecutor() as pool:
        try:
            list(pool.map(prove, (guards[::2], guards[1::2])))
        finally:
            for driver in drivers:
                with suppress(sqlite3.ProgrammingError):  # it has finished and closed
                    driver.interrupt()
