"""apply, finish and revert: run a folder's scripts, just as they are written."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from unjoin.engines import Engine, open_engine
from unjoin.engines.ddl import Ddl, ddl_for
from unjoin.engines.ddl.running import Refused, parts_of, run
from unjoin.engines.ddl.script import DROP_UNUSED, DRY_RUN_ENDS, SECOND_PART
from unjoin.errors import UnjoinError
from unjoin.migration.folders import Migration, beside, is_migration
from unjoin.migration.moved_columns import MovedColumn
from unjoin.migration.outputs import new_file
from unjoin.migration.scripts import BOTH, BOTH_DOWN, DOWN, FINISH, UP, digest
from unjoin.migration.status import KeptCells, State, behind, breaches, kept_cells, migrations_for, state_of
from unjoin.migration.unplanned import transactions
from unjoin.results import Result
from unjoin.schema import TableName
from unjoin.storage.scratch import Scratch
from unjoin.text import counted, listed


@dataclass(frozen=True)
class MigrationRun:
    name: str
    sources: tuple[TableName, ...]
    new_tables: tuple[TableName, ...]
    seconds: float
    state: State
    """What it is now."""
    moved: tuple[MovedColumn, ...] = ()
    """If that is applied, the columns that `finish` will drop."""
    caught_up: int = 0
    """If it was applied already, the old rows for which the new tables were behind."""
    exceptions: tuple[KeptCells, ...] = ()


@dataclass(frozen=True, repr=False)
class Outcome(Result):
    database: str
    direction: str
    """`up`, `finish` or `down`."""
    migrations: tuple[MigrationRun, ...]
    """Empty where a folder of migrations had none to run."""
    dry_run: bool
    backup: Path | None
    bytes_before: int | None
    bytes_after: int | None
    waiting: tuple[str, ...] = ()
    """Migrations that cannot be applied until an earlier one is finished."""
    is_followed: bool = True
    """Whether an applied migration leaves the old tables as they were."""


@dataclass(frozen=True)
class Job:
    migration: Migration
    start: State
    goal: State
    is_resumed: bool = False
    flags: tuple[str, ...] = ()
    behind: int = 0


def apply(
    engine: Engine, folder: Path, *, finish: bool = False, dry_run: bool = False, backup: Path | None = None
) -> Outcome:
    """Run one migration or, given the folder above, each pending one in order. One that is behind catches up."""
    jobs, waiting, unfinished = list[Job](), list[str](), list[Migration]()
    for migration, state, is_interrupted in _states(engine, folder):
        goal = State.FINISHED if finish or migration.format == 1 else State.APPLIED
        if state is State.PENDING and any(migration.builds_on(earlier) for earlier in unfinished):
            waiting.append(migration.name)
        elif state is State.PENDING or (finish and (state is State.APPLIED or is_interrupted)):
            jobs.append(Job(migration, state, goal, is_interrupted))
        elif state is State.APPLIED and (rows := _to_catch_up(engine, migration)):
            jobs.append(Job(migration, state, goal, behind=rows))
        elif is_migration(folder):
            remedy = "complete it with unjoin finish, or " * (state is State.APPLIED)
            raise UnjoinError(f"{folder} is already {state} in {engine.label}; {remedy}undo it with unjoin revert")
        unfinished += [migration] * (state is not State.FINISHED and goal is not State.FINISHED)
    return _carry_out(engine, jobs, "up", dry_run, backup, tuple(waiting))


def _to_catch_up(engine: Engine, migration: Migration) -> int:
    """The rows that are behind, unless some contradict the plan: the proof that ends up.sql would then fail."""
    with engine.snapshot():
        rows = behind(engine, migration)
        return rows if rows and not any(breaches(engine, migration)) else 0


def finish(engine: Engine, folder: Path, *, dry_run: bool = False, backup: Path | None = None) -> Outcome:
    """Finish one migration or, given the folder above, each applied one in order."""
    states = _states(engine, folder)
    due = (
        (m, state) for m, state, stopped in states if state is State.APPLIED or (stopped and state is State.FINISHED)
    )
    jobs = [Job(migration, state, State.FINISHED) for migration, state in due]
    if not jobs and (pending := [migration.name for migration, state, _ in states if state is State.PENDING]):
        raise UnjoinError(f"{pending[0]} is not applied to {engine.label}; run unjoin apply, with --finish to do both")
    return _carry_out(engine, jobs, "finish", dry_run, backup)


def revert(
    engine: Engine, folder: Path, *, drop_unused: bool = False, dry_run: bool = False, backup: Path | None = None
) -> Outcome:
    """Undo one migration or, given the folder above, the last that is applied or finished."""
    begun = [
        (m, state)
        for m, state, stopped in _states(engine, folder, may_rival=True)
        if state is not State.PENDING or stopped
    ]
    if not begun:
        raise UnjoinError(f"{folder} is not applied to {engine.label}, so there is nothing to revert; check both paths")
    _require_last(engine, begun[-1][0])
    job = Job(*begun[-1], State.PENDING, flags=(DROP_UNUSED,) * drop_unused)
    return _carry_out(engine, [job], "down", dry_run, backup)


def _require_last(engine: Engine, migration: Migration) -> None:
    for later in reversed(list(beside(migration.path.resolve()))):
        is_later = later.engine == engine.name and later.name > migration.name and not migration.is_rival_of(later)
        if is_later and later.builds_on(migration) and state_of(engine, later) != (State.PENDING, False):
            raise UnjoinError(f"{later.name} builds on {migration.name}; revert that first")


def _states(engine: Engine, folder: Path, *, may_rival: bool = False) -> list[tuple[Migration, State, bool]]:
    migrations = migrations_for(engine, folder)
    if host := migrations[-1].host:
        commands = "apply it with `{}`, finish it with `{}` and revert it with `{}`".format(*host.commands)
        raise UnjoinError(f"{host.tool} keeps the record of {migrations[-1].name}; {commands}")
    if not ddl_for(engine).is_transactional:
        raise UnjoinError(
            f"unjoin only reads {engine.label}, where a failed script cannot be undone; "
            "run up.sql or down.sql yourself, then unjoin verify"
        )
    with engine.snapshot():
        states = [(migration, *state_of(engine, migration)) for migration in migrations]
    pending = [migration for migration, state, _ in states if state is State.PENDING and not may_rival]
    # Planning again adds a migration, and leaves the one that it replaces.
    for earlier, later in ((one, other) for i, one in enumerate(pending) for other in pending[i + 1 :]):
        if earlier.is_rival_of(later):
            both = listed(set(earlier.sources) & set(later.sources), 1)
            raise UnjoinError(f"{earlier.path} and {later.path} both change {both}; remove the one that is out of date")
    return states


def _carry_out(
    engine: Engine,
    jobs: Sequence[Job],
    direction: str,
    dry_run: bool,
    backup: Path | None,
    waiting: tuple[str, ...] = (),
) -> Outcome:
    scripts = [_statements(ddl_for(engine), job) for job in jobs]
    backup = backup if jobs and not dry_run else None
    if backup:
        with new_file(backup, engine, remedy="name a new file for the backup") as draft:
            engine.copy_to(draft)
    with _target(engine, is_rehearsal=dry_run and bool(jobs)) as target:
        ddl, done = ddl_for(target), list[MigrationRun]()
        step: Callable[[Ddl, Job, list[str]], None] = _check if dry_run and ddl.alters else _run
        before = ddl.size()
        for job, statements in list(zip(jobs, scripts, strict=True))[: 1 if step is _check else None]:
            migration, start = job.migration, time.perf_counter()
            try:
                with target.snapshot() if done else nullcontext():  # the states were read from the same catalog
                    _require_applicable(target, job)
                step(ddl, job, statements)
            except UnjoinError as error:
                if not done:
                    raise
                earlier = f"{listed(ran.name for ran in done)} {'would be' if dry_run else 'stays'} {done[-1].state}"
                raise UnjoinError(f"{earlier}, but {migration.name} failed: {error}") from error
            seconds, moved = time.perf_counter() - start, migration.moved_columns * (job.goal is State.APPLIED)
            tables, kept = (migration.sources, migration.new_tables), tuple(kept_cells(target, migration))
            done.append(MigrationRun(migration.name, *tables, seconds, job.goal, moved, job.behind, kept))
        return Outcome(engine.label, direction, tuple(done), dry_run, backup, before, ddl.size(), waiting, ddl.follows)


@contextmanager
def _target(engine: Engine, *, is_rehearsal: bool) -> Iterator[Engine]:
    if not is_rehearsal or engine.path is None:
        yield engine
        return
    with Scratch() as folder:
        engine.copy_to(folder / engine.path.name)
        with open_engine(folder / engine.path.name) as copy:
            copy.label = engine.label
            yield copy


def _statements(ddl: Ddl, job: Job) -> list[str]:
    migration = job.migration
    if job.goal is State.PENDING:
        if job.start is State.FINISHED and digest(migration.script(DOWN)) == migration.down_digest:
            return list(ddl.statements(migration.script(BOTH_DOWN)))
        statements = list(ddl.statements(migration.script(DOWN)))
        return statements if job.start is State.FINISHED else _second_part(migration, statements)
    if job.goal is State.APPLIED or migration.format == 1:
        files = [UP]
    elif job.start is not State.PENDING:
        files = [FINISH]
    else:  # an edit to either script must count
        files = [BOTH] if digest(migration.script(UP), migration.script(FINISH)) == migration.digest else [UP, FINISH]
    return [statement for file in files for statement in ddl.statements(migration.script(file))]


def _second_part(migration: Migration, statements: list[str]) -> list[str]:
    starts = [i for i, statement in enumerate(statements) if parts_of(statement)[0].startswith(SECOND_PART)]
    if not starts:
        raise UnjoinError(f"{migration.path / DOWN} has lost the comment that begins its part 2; restore it")
    return statements[starts[0] :]


def _require_applicable(engine: Engine, job: Job) -> None:
    migration = job.migration
    if job.start is not State.PENDING or job.goal is State.PENDING or job.is_resumed:
        return
    tables = engine.catalog.by_name
    if missing := [name for name in migration.sources if name not in tables or tables[name].type != "table"]:
        raise UnjoinError(
            f"{engine.label} has no table {listed(missing, 3)}, which {migration.path} changes; check the database"
        )
    hidden = {
        name.casefold()
        for schema in {n.schema for n in migration.new_tables}
        for name in ddl_for(engine).taken_names(schema)
    }
    known = {(name.name.casefold(), name.schema) for name in tables}
    if taken := [
        n for n in migration.new_tables if (n.name.casefold(), n.schema) in known or n.name.casefold() in hidden
    ]:
        raise UnjoinError(f"{engine.label} already has {listed(taken, 3)}, which {migration.path} creates; plan again")
    counts = Counter(sign.kind for sign in migration.signs) + Counter(table=len(migration.new_tables))
    ddl_for(engine).require_room(migration.name, counts)


def _check(ddl: Ddl, job: Job, statements: list[str]) -> None:
    """A server has no file to copy, and a rehearsal in place would hold its locks. So only the checks are made."""
    with ddl.engine.writing():
        run(ddl, statements, f"Checking {job.migration.name}", last=DRY_RUN_ENDS)
    if breach := _first_breach(ddl.engine, job):
        raise UnjoinError(breach)


def _first_breach(engine: Engine, job: Job) -> str | None:
    with engine.snapshot():
        first = None if job.goal is State.PENDING else next(breaches(engine, job.migration), None)
    if not first:
        return None
    return f"in {first.table}, {counted(first.rows, 'row breaks', 'rows break')} {first.rule}; see unjoin status"


def _run(ddl: Ddl, job: Job, statements: list[str]) -> None:
    engine, migration = ddl.engine, job.migration
    verb = {State.APPLIED: "Applying", State.FINISHED: "Finishing", State.PENDING: "Reverting"}[job.goal]
    try:
        with engine.writing():  # throughout, since DuckDB must open its file again to begin or stop writing
            for some in transactions(ddl, migration, statements, job.goal):
                run(ddl, some, f"{verb} {migration.name}", job.flags)
            state = state_of(engine, migration)
    except Refused as error:
        is_constraint = not error.is_check and "constraint" in str(error)
        cause = (is_constraint and _first_breach(engine, job)) or error
        raise UnjoinError(f"{_aftermath(ddl, job, error)}: {cause}") from error
    if state != (job.goal, False):
        raise UnjoinError(f"a script in {migration.path} did not commit; it may be cut short, so restore it")


def _aftermath(ddl: Ddl, job: Job, error: Refused) -> str:
    """Say what a failed script has left, after undoing an `apply` whose check failed part of the way."""
    migration = job.migration
    state, is_interrupted = state_of(ddl.engine, migration)
    if (
        job.start is State.PENDING
        and not job.is_resumed
        and error.is_check
        and (is_interrupted or state is State.APPLIED)
    ):
        with suppress(Refused), ddl.engine.writing():
            run(ddl, _statements(ddl, Job(migration, State.APPLIED, State.PENDING)), f"Undoing {migration.name}")
        state, is_interrupted = state_of(ddl.engine, migration)
    if is_interrupted:
        return f"{migration.name} stopped part of the way, and can be run again or reverted"
    if state is not job.start:
        return f"{migration.name} is now {state}"
    return (
        "no column was dropped"
        if ddl.alters and job.goal is State.FINISHED and state is State.APPLIED
        else "nothing was changed"
    )
