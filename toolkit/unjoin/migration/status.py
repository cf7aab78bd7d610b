"""status: how far each migration has got, as the schema shows it, and the rows that stand in its way."""

import importlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.ddl import ddl_for
from unjoin.errors import QueryError, UnjoinError
from unjoin.migration.folders import Migration, Sign, StoredRule, read_all
from unjoin.migration.moved_columns import MovedColumn
from unjoin.results import Result
from unjoin.schema import Catalog, Table, TableName
from unjoin.schema.tables import EXCEPTION_COLUMNS
from unjoin.text import resolve
from unjoin.theory.requests import CHANGE_KINDS

_SHOWN = 10


class State(StrEnum):
    PENDING = "pending"
    APPLIED = "applied"
    FINISHED = "finished"


@dataclass(frozen=True)
class Breach:
    table: str
    rule: str
    rows: int
    """How many must change, at the least."""
    examples: tuple[Mapping[str, Any], ...]
    sql: str
    unused: bool = False
    """The rows are in a new table, and no old row uses them."""


@dataclass(frozen=True)
class KeptCells:
    """Those of one old column in a table of exceptions."""

    table: TableName
    column: str
    rows: int
    planned: int


@dataclass(frozen=True)
class MigrationStatus:
    name: str
    state: State
    contradictions: int
    interrupted: bool = False
    """`apply`, if it is pending, or else `finish` stopped part of the way. Running it again completes it."""
    breaches: tuple[Breach, ...] = ()
    moved: tuple[MovedColumn, ...] = ()
    """While it is applied, the columns that `finish` will drop."""
    commands: tuple[str, ...] = ()
    """Where Alembic or Django runs it, the commands that apply, finish and revert it."""
    behind: int | None = 0
    """While it is applied on PostgreSQL, the old rows that the new tables do not give back. None if that is unknown."""
    exceptions: tuple[KeptCells, ...] = ()
    overridden: tuple[Breach, ...] = ()
    """The exceptions that the flat view no longer shows and that `revert` refuses to lose. Each rule is a column."""


@dataclass(frozen=True, repr=False)
class Status(Result):
    database: str
    migrations: tuple[MigrationStatus, ...]


def migrations_for(engine: Engine, folder: Path) -> list[Migration]:
    if not engine.is_database:
        what = "a data file, which is only read" if engine.files else "only read"
        raise UnjoinError(f"{engine.label} is {what}; make a database of it with normalize -o")
    migrations = read_all(folder)
    for migration in migrations:
        if migration.engine != engine.name:
            raise UnjoinError(
                f"{migration.path} was planned for {migration.engine} and {engine.label} is {engine.name}; "
                "check the database, or plan again on it"
            )
    return migrations


def status(engine: Engine, folder: Path) -> Status:
    found = []
    with engine.snapshot():
        for migration in migrations_for(engine, folder):
            state, interrupted = state_of(engine, migration)
            has_moved = state is State.FINISHED or (state is State.APPLIED and not ddl_for(engine).follows)
            broken = () if has_moved else tuple(breaches(engine, migration))
            rows, moved = sum(each.rows for each in broken), migration.moved_columns * (state is State.APPLIED)
            commands = migration.host.commands if migration.host else ()
            lag = behind(engine, migration) if state is State.APPLIED else 0
            own = MigrationStatus(migration.name, state, rows, interrupted, broken, moved, commands, lag)
            overridden = tuple(_broken(engine, migration.overridden.get(state, ())))
            found.append(replace(own, exceptions=tuple(kept_cells(engine, migration)), overridden=overridden))
    return Status(engine.label, tuple(found))


def state_of(engine: Engine, migration: Migration) -> tuple[State, bool]:
    """The state, and whether a command stopped on its way from or to it."""
    with engine.snapshot():
        catalog = engine.catalog
    ddl, work = ddl_for(engine), migration.work_table and catalog.by_name.get(migration.work_table)
    if work and ddl.alters and work.comment != State.APPLIED:
        return State.FINISHED if work.comment == State.FINISHED else State.PENDING, True
    if work:
        return State.APPLIED, False
    if not ddl.is_transactional:
        return State.APPLIED if all(name in catalog.by_name for name in migration.new_tables) else State.PENDING, False
    return State.FINISHED if is_finished(catalog, migration) else State.PENDING, False


def is_finished(catalog: Catalog, migration: Migration) -> bool:
    # A later migration may move the columns of a key, but leaves the signs of a split.
    signs = [sign for sign in migration.signs if sign.kind == "split"] or migration.signs
    return migration.work_table not in catalog.by_name and all(_shows(catalog, sign) for sign in signs)


def _shows(catalog: Catalog, sign: Sign) -> bool:
    table = catalog.by_name.get(sign.table)
    if table is None:
        return False
    has_left = table.type != "table" or not set(sign.subject) <= set(table.column_names)
    if sign.detail.startswith("was ") and not has_left:
        column = table.column(sign.subject[0])  # in a STRICT table a date is TEXT still, and has only gained a CHECK
        has_left = f"was {column.type}" != sign.detail or any(column.name in each.columns for each in table.checks)
    if sign.kind == "split":
        return all(name in catalog.by_name for name in sign.tables) and (has_left or not sign.subject)
    if sign.detail == "dropped":
        return all(index.name not in sign.subject for index in table.indexes)
    return table.type == "view" or (_was_split(catalog, sign) if has_left else _declares(table, sign))


def _declares(table: Table, sign: Sign) -> bool:
    kind = importlib.import_module(f"unjoin.changes.{resolve(sign.kind, CHANGE_KINDS, 'kind of change', 'unjoin')}")
    return bool(kind.is_made(table, sign.subject, sign.detail))


def _was_split(catalog: Catalog, sign: Sign) -> bool:
    return any(view.type == "view" and set(sign.columns) <= set(view.column_names) for view in catalog.tables)


def behind(engine: Engine, migration: Migration) -> int | None:
    """How many rows fail the proof of an applied migration, or None if it cannot be run, as by anyone but the owner."""
    ddl = ddl_for(engine)
    ddl.work_table = migration.work_table or ddl.work_table
    try:
        return sum(map(ddl.rows_behind, migration.sources))
    except QueryError:
        return None


def kept_cells(engine: Engine, migration: Migration) -> Iterator[KeptCells]:
    for name, planned in migration.exceptions.items():
        with suppress(QueryError), engine.snapshot():  # only its owner may be able to read it
            column = sql.column(EXCEPTION_COLUMNS[0], "t")
            counts = sql.rows_of(sql.table(name, "t"), None, column, sql.count()).group_by(column.copy())
            found = engine.query(counts) if name in engine.catalog.by_name else []
            yield from (KeptCells(name, each, rows, planned.get(each, 0)) for each, rows in sorted(found))


def breaches(engine: Engine, migration: Migration) -> Iterator[Breach]:
    is_applied = state_of(engine, migration)[0] is State.APPLIED
    new_tables = set(map(str, migration.new_tables))
    for each in _broken(engine, migration.trial_rules if is_applied else migration.rules, must_run=is_applied):
        yield replace(each, unused=each.table in new_tables and is_applied)


def _broken(engine: Engine, rules: Iterable[StoredRule], *, must_run: bool = False) -> Iterator[Breach]:
    for rule in rules:
        rows, examples = 0, list[Mapping[str, Any]]()
        try:
            for batch in engine.stream(rule.sql):
                rows += sum(int(row[-1]) for row in batch)
                examples += (dict(zip(rule.columns, row, strict=False)) for row in batch[: _SHOWN - len(examples)])
        except QueryError as error:
            # The tables of a migration that waits for an earlier one are not there yet. Else a value is to blame.
            if must_run:
                rows, examples = rows + 1, [{"problem": error.reason}]
        yield from [Breach(rule.table, rule.says, rows, tuple(examples), rule.sql)] if rows else ()
