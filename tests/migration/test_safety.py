"""However a script is run, and whatever goes wrong, the database is wholly as before or wholly as after."""

import os
import random
import resource
import signal
import subprocess
import sys
from functools import partial

import pytest

from tests.migration.shells import after, carry_on, copy_of, script
from tests.migration.support import (
    apply,
    enforcing,
    finish,
    migrating,
    on_duckdb,
    on_sqlite,
    revert,
    state,
)
from unjoin import UnjoinError
from unjoin.engines.duckdb.connection import DuckdbConnection
from unjoin.engines.sqlite import connection as sqlite_connection

STEPS = {
    "up": ((), apply),
    "finish": ((apply,), finish),
    "up_and_finish": ((), partial(apply, finish=True)),
    "down": ((apply, finish), revert),
}
"""For each script, the commands that come before it and the one that runs it."""
JOURNALS = pytest.mark.parametrize("journal", ["delete", "wal"])


def without_progress(found):
    return found[0], {name: rows for name, rows in found[1].items() if "unjoin_applied" not in name}


@migrating
def test_the_scripts_run_in_the_engines_shell_and_a_second_run_changes_nothing(site, folder):
    states = {"down": state(site)}
    for name in ("up", "finish"):
        STEPS[name][1](site, folder)
        states[name] = state(site)
    revert(site, folder)
    states["up_and_finish"] = states["finish"]
    for name in ("up", "finish", "down", "up_and_finish", "down"):
        text = enforcing(site, (folder / f"{name}.sql").read_text())
        assert site.shell(text).stderr == ""
        assert without_progress(state(site)) == without_progress(states[name])
        site.shell(text)
        assert without_progress(state(site)) == without_progress(states[name])
    apply(site, folder)
    site.shell((folder / "down.sql").read_text())
    assert state(site) == states["down"]


@on_duckdb
def test_one_script_goes_from_finished_to_pending_and_changes_no_other_state(site, folder):
    text, pending = (folder / "down_from_finished.sql").read_text(), state(site)
    assert site.shell(text).stderr and state(site) == pending
    apply(site, folder)
    applied = state(site)
    assert site.shell(text).stderr and state(site) == applied
    finish(site, folder)
    assert site.shell(text).stderr == "" and state(site) == pending


@on_duckdb
@pytest.mark.parametrize("edited", ["down", "down_from_finished"])
def test_a_revert_from_finished_takes_the_short_way_unless_down_sql_is_edited(site, folder, edited):
    apply(site, folder, finish=True)
    path = folder / f"{edited}.sql"
    path.write_text(path.read_text().replace("BEGIN;", "BEGIN; CREATE TABLE witness AS SELECT 7;", 1))
    revert(site, folder)
    assert site.query("FROM witness") == [(7,)]


@on_duckdb
def test_a_command_opens_the_file_once_to_write_and_again_only_to_read_it(site, folder, monkeypatch):
    modes, connect = [], DuckdbConnection._connect

    def counted(engine, *, read_only):
        modes.append("read" if read_only else "write")
        return connect(engine, read_only=read_only)

    monkeypatch.setattr(DuckdbConnection, "_connect", counted)
    with site.connect() as db:
        db.apply(folder)
        assert modes == ["read", "write"]
        assert db.status(folder).migrations[0].state == "applied"
        assert modes == ["read", "write", "read"]


@on_sqlite
@pytest.mark.parametrize("failure", ["SELECT missing;", "ROLLBACK;"])
@pytest.mark.parametrize(("name", "journal"), list(zip(STEPS, ["wal", "delete"] * 2, strict=True)))
def test_each_statement_fails_in_turn_on_sqlite(site, folder, journal, failure, name):
    site.run(f"PRAGMA journal_mode = {journal}")
    outcomes = []
    for step in STEPS[name][0]:
        step(site, folder)
        outcomes.append(state(site))  # down.sql passes through these
    outcomes += [after(site, folder, STEPS[name][1]), state(site)]
    statements, seen = script(site, folder, name), []
    for position, statement in enumerate(statements):
        # A rollback, such as a full disk causes, comes from a statement that writes.
        if failure != "ROLLBACK;" or not statement.endswith("SAVEPOINT s;"):
            copy = copy_of(site)
            carry_on(copy, [*statements[:position], failure, *statements[position + 1 :]])
            seen.append(state(copy))
            assert seen[-1] in outcomes, statement
    assert all(outcome in seen for outcome in outcomes[-2:])


@pytest.mark.engines("duckdb", reason="SQLite has its own test")
@pytest.mark.parametrize(
    ("name", "policy"),
    [("up", "ALL_ERRORS_INVALIDATE_TRANSACTION"), *((name, "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE") for name in STEPS)],
)
def test_each_statement_fails_in_turn_on_duckdb(site, folder, name, policy):
    for step in STEPS[name][0]:
        step(site, folder)
    before, statements = state(site), script(site, folder, name)
    statements = statements[: statements.index("COMMIT;") + 1]
    setting = f"SET default_transaction_invalidation_policy = '{policy}'"
    # Each attempt should change nothing, so they can follow each other. The outer statements only begin and end.
    attempts = (
        (*statements[:position], "SELECT missing;", *statements[position + 1 :])
        for position in range(2, len(statements) - 4)
        if "DROP TABLE temp." not in statements[position]
    )
    carry_on(site, [setting, *(statement for attempt in attempts for statement in attempt)])
    assert state(site) == before


@on_sqlite
def test_a_script_inside_someone_elses_transaction_does_not_empty_the_children(site, folder):
    before = state(site)
    carry_on(site, ["PRAGMA foreign_keys = ON", "BEGIN", *script(site, folder, "up_and_finish")])
    assert state(site) == before


def in_child_process(action):
    """Run an action that may kill its process. Forking spares an interpreter's start for each attempt."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    status = 1
    try:
        action()
        status = 0
    except UnjoinError:
        status = 2
    finally:
        os._exit(status)


def grow(site, journal):
    numbers = "WITH RECURSIVE n(i) AS (SELECT 20 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
    site.run(f"PRAGMA journal_mode = {journal}; {numbers} INSERT INTO orders SELECT i, i, i, i, 'z1', 'Bonn' FROM n")


@on_sqlite
@JOURNALS
@pytest.mark.parametrize("name", ["up", "finish"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_point_leaves_sqlite_whole(site, folder, journal, name):
    grow(site, journal)
    for step in STEPS[name][0]:
        step(site, folder)
    command, script = STEPS[name][1], folder / f"{name}.sql"
    outcomes = [state(site), after(site, folder, command)]
    script.write_text(
        script.read_text().replace("-200000", "5")
    )  # a small cache makes uncommitted pages reach the file

    def killed_after(instructions):
        with copy.connect() as db, db.engine.writing():
            db.engine.driver.set_progress_handler(lambda: os.kill(os.getpid(), signal.SIGKILL), instructions)
            getattr(db, command.__name__)(folder)

    codes = set()
    for instructions in (*random.Random(1).sample(range(1_000, 100_000), 4), 10**9):
        copy = copy_of(site)
        code = in_child_process(lambda: killed_after(instructions))  # noqa: B023
        assert state(copy) == outcomes[code == 0]
        if code:
            command(copy, folder)
            assert state(copy) == outcomes[1]
        codes.add(code)
    assert codes == {-signal.SIGKILL, 0}


@on_sqlite
@JOURNALS
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_full_disk_leaves_sqlite_whole(site, folder, journal):
    grow(site, journal)
    outcomes = [state(site), after(site, folder, partial(apply, finish=True))]

    def with_room(size):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        apply(copy, folder, finish=True)

    for share, expected in ((0.5, 2), (1.1, 2), (20, 0)):
        copy = copy_of(site)
        assert in_child_process(lambda: with_room(int(share * site.path.stat().st_size))) == expected  # noqa: B023
        assert state(copy) == outcomes[expected == 0]
    [(pages,)] = site.query("PRAGMA page_count")
    for room in (1, 10):
        assert (
            "full"
            in site.shell(
                f"PRAGMA max_page_count = {pages + room};\n{(folder / 'up_and_finish.sql').read_text()}"
            ).stderr
        )
        assert state(site) == outcomes[0]


DUCKDB_TROUBLE = """
import os, resource, signal, sys, unjoin
from unjoin.engines.duckdb.engine import DuckdbEngine
target, folder, verb, how, amount = sys.argv[1:]
execute, done = DuckdbEngine.execute, []
def fatal(engine, statement):
    execute(engine, statement)
    done.append(statement)
    if len(done) == int(amount) or statement == how:
        os.kill(os.getpid(), signal.SIGKILL)
DuckdbEngine.execute = fatal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
if how == "disk":
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(amount),) * 2)
try:
    getattr(unjoin.connect(target), verb)(folder)
except unjoin.UnjoinError:
    os._exit(2)
"""


@pytest.mark.engines("duckdb", reason="SQLite has its own test")
def test_a_kill_or_a_full_disk_leaves_duckdb_whole(site, folder):
    before, migrated_state = state(site), after(site, folder)
    midway = random.Random(1).randrange(9, len(script(site, folder)) - 5)
    for verb, how, amount, code, outcome in (
        ("apply", "kill", midway, -signal.SIGKILL, before),
        ("apply", "disk", 900, 2, before),
        ("apply", "COMMIT;", 0, -signal.SIGKILL, migrated_state),
        ("revert", "kill", midway, -signal.SIGKILL, migrated_state),
    ):
        command = [sys.executable, "-c", DUCKDB_TROUBLE, site.target, folder, verb, how, str(amount)]
        assert subprocess.run(command, capture_output=True, check=False).returncode == code
        assert state(site) == outcome


@on_sqlite
@JOURNALS
@pytest.mark.parametrize("holding", ["BEGIN IMMEDIATE", "BEGIN; SELECT * FROM orders"])
def test_a_competing_writer_or_reader(site, folder, journal, holding, monkeypatch):
    monkeypatch.setattr(sqlite_connection, "LOCK_PATIENCE", 0.02)
    site.run(f"PRAGMA journal_mode = {journal}")
    outcomes = [state(site), after(site, folder)]
    goes_ahead = journal == "wal" and "SELECT" in holding
    with site.driver() as other:
        other.executescript(holding)
        if goes_ahead:
            apply(site, folder)
        else:
            with pytest.raises(UnjoinError, match="locked"):
                apply(site, folder)
            assert "locked" in site.shell((folder / "up.sql").read_text()).stderr
    assert state(site) == outcomes[goes_ahead]


@pytest.mark.engines("duckdb", reason="SQLite has its own test")
def test_another_process_that_holds_a_duckdb_file(site, folder):
    before = state(site)
    hold = f"import duckdb; held = duckdb.connect({site.target!r}, read_only=True); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(UnjoinError, match="locked"):
            apply(site, folder)
        other.communicate(b"\n")
    assert state(site) == before


@migrating
def test_the_proof_catches_a_wrong_copy(site, folder):
    before, text = state(site), (folder / "up.sql").read_text()
    wrong = text.replace("SELECT zip, city FROM", "SELECT zip, lower(city) FROM").replace(
        "city = orders.city", "city = ''"
    )
    assert wrong != text
    (folder / "up.sql").write_text(wrong)
    with pytest.raises(UnjoinError, match="do not fit"):
        apply(site, folder, finish=True)
    assert state(site) == before
