"""A migrated copy of a SQLite file that keeps none of the old tables' pages."""

import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.ddl.base import Copy, Ddl
from unjoin.engines.ddl.running import run
from unjoin.engines.sqlite.ddl.tables import cannot_create
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.errors import UnjoinError
from unjoin.runtime import progress
from unjoin.schema import TableName
from unjoin.sql.operations import Refuse
from unjoin.storage.paths import create_like
from unjoin.text import file_uri

_ORIGINAL = "unjoin original"
_SETTINGS = ("encoding", "page_size", "auto_vacuum", "user_version", "application_id")
_UNLOGGED = ("journal_mode = OFF", "synchronous = OFF", "secure_delete = OFF")
_MOST_CACHED = 10**9
"""Bytes. Entities are looked up in no order, so the cache should hold them all."""


def write_migrated(ddl: Ddl, path: Path, copy: Copy, in_place: Callable[[], str]) -> str | None:
    """Call this inside the snapshot in which the change was planned."""
    engine = ddl.engine
    assert isinstance(engine, SqliteEngine)
    draft = path.with_name(f"draft-{path.name}")
    is_logged = engine.scalar("PRAGMA journal_mode") == "wal"
    create_like(path, engine.path)
    ordinary = (table for table in engine.catalog.tables if table.type == "table")
    obstacle = next(filter(None, map(cannot_create, ordinary)), None)
    if obstacle or not _can_build_afresh(ddl):
        engine.copy_to(draft)
        _migrate_in_place(ddl, in_place(), draft, None if obstacle else path)
        if obstacle:
            draft.replace(path)
    elif is_logged or not engine.attachable_uri:
        # Our snapshot keeps no writer out of a WAL database, and other connections would see later rows.
        engine.copy_to(draft)
        _build_afresh(ddl, copy, f"{file_uri(draft.resolve())}?mode=ro", path)
    else:
        _build_afresh(ddl, copy, engine.attachable_uri, path)
    if is_logged:
        with SqliteEngine(path) as result, result.writing():
            result.execute("PRAGMA journal_mode = WAL")
    return obstacle and f"only its own application can VACUUM it ({obstacle})"


def _cache(engine: Engine, connections: int = 1) -> str:
    """A sort takes as much memory again."""
    return f"cache_size = -{min(engine.room // 2, _MOST_CACHED) // connections // 1024}"


def _can_build_afresh(ddl: Ddl) -> bool:
    engine = ddl.engine
    # SQLite cannot attach a file in which a view or trigger names the schema main.
    texts = engine.query("SELECT sql FROM sqlite_master WHERE type IN ('view', 'trigger')")
    if any(ddl.mentions(text, "main") for (text,) in texts):
        return False
    has_statistics = engine.scalar("SELECT count(*) FROM sqlite_master WHERE name GLOB 'sqlite_stat*'")
    return not (has_statistics or any(table.type == "virtual" for table in engine.catalog.tables))


def _migrate_in_place(ddl: Ddl, script: str, draft: Path, compact: Path | None) -> None:
    with SqliteEngine(draft) as copy, copy.writing():
        copy.label, theirs = ddl.engine.label, type(ddl)(copy)
        settings = [f"PRAGMA {setting}" for setting in (*_UNLOGGED, _cache(ddl.engine))]
        run(theirs, [*settings, *ddl.statements(script)], "Migrating and verifying")
        if compact:  # unlike a plain VACUUM, this keeps every row id
            run(theirs, [f"VACUUM INTO {ddl.literal(str(compact.resolve()))}"], "Compacting")


def _build_afresh(ddl: Ddl, copy: Copy, original_uri: str, path: Path) -> None:
    """This spares the big old table a copy, a drop and a vacuum."""
    engine = ddl.engine
    operations = copy({name: sql.table(TableName(name.name, _ORIGINAL)) for name in engine.catalog.by_name}, True)
    settings = [f"{name} = {engine.render(sql.literal(engine.scalar(f'PRAGMA {name}')))}" for name in _SETTINGS]
    attach = f"ATTACH {ddl.literal(original_uri)} AS {ddl.quote(_ORIGINAL)}"
    statements = [
        # Rows that break a CHECK in the original are copied as they are.
        *(f"PRAGMA {setting}" for setting in (*settings, *_UNLOGGED, _cache(engine), "ignore_check_constraints = ON")),
        attach,
        "BEGIN",
        *map(str, ddl.steps(each for each in operations if not isinstance(each, Refuse))),
        "COMMIT",
    ]
    with SqliteEngine(path, engine.memory_limit) as built:
        built.label = engine.label
        with built.writing():
            run(type(ddl)(built), statements, "Migrating")
        _prove(built, attach, [each for each in operations if isinstance(each, Refuse)])


def _prove(built: SqliteEngine, attach: str, checks: Sequence[Refuse]) -> None:
    def prove(share: Sequence[Refuse]) -> None:
        with closing(built.connect("ro")) as driver, built.translating():
            drivers.append(driver)
            driver.execute(attach)
            driver.execute(f"PRAGMA {_cache(built, connections=2)}")
            for check in share:
                if driver.execute(built.render(check.offenders)).fetchone():
                    raise UnjoinError(f"nothing was written: {check.failure}")
                advance(1)

    drivers: list[sqlite3.Connection] = []
    with progress.task("Verifying", len(checks)) as advance, ThreadPoolExecutor() as pool:
        try:
            list(pool.map(prove, (checks[::2], checks[1::2])))
        finally:
            for driver in drivers:
                with suppress(sqlite3.ProgrammingError):  # it has finished and closed
                    driver.interrupt()
