"""However a script is run, and whatever goes wrong, the database is wholly as before or wholly as after."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import suppress

import duckdb
import pytest

from tests.migration.support import (
    ROW_IDS,
    apply,
    create_orders,
    enforcing,
    migrated,
    migrating,
    on_sqlite,
    revert,
    state,
    written,
)
from unjoin import UnjoinError
from unjoin.engines.sqlite import connection as sqlite_connection

CHILD = "CREATE TABLE notes (sale INTEGER REFERENCES orders (id) {}); INSERT INTO notes VALUES (1)"
JOURNALS = pytest.mark.parametrize("journal", ["delete", "wal"])


@pytest.fixture
def folder(site):
    is_sqlite = site.name == "sqlite"
    child = CHILD.format("ON DELETE CASCADE" if is_sqlite else "")
    key = {"id": "INTEGER PRIMARY KEY AUTOINCREMENT"} if is_sqlite else {}
    create_orders(site, after=f"CREATE INDEX by_city ON orders (city); {child}", **key)
    return written(site)


def script(site, folder, direction="up"):
    with site.connect() as db:
        return list(db.engine.ddl.statements((folder / f"{direction}.sql").read_text()))


def copy_of(site, stem="copy"):
    for suffix in ("", "-wal", "-shm", "-journal", ".wal"):
        site.path.with_name(f"{stem}.{site.name}{suffix}").unlink(missing_ok=True)
    shutil.copyfile(site.path, site.path.with_stem(stem))
    return site.sibling(stem)


def after(site, folder, verb=apply):
    copy = copy_of(site)
    verb(copy, folder)
    return state(copy)


def carry_on(site, statements):
    """As a shell does."""
    with site.driver() as driver:
        for statement in statements:
            with suppress(sqlite3.Error, duckdb.Error):
                driver.execute(statement)


@migrating
def test_the_scripts_run_in_the_engines_shell_and_a_second_run_changes_nothing(site, folder):
    before = state(site)
    apply(site, folder)
    expected = state(site)
    revert(site, folder)
    for direction, outcome in (("up", expected), ("down", before)):
        text = enforcing(site, (folder / f"{direction}.sql").read_text())
        assert site.shell(text).stderr == ""
        assert state(site) == outcome
        assert "unjoin: " in site.shell(text).stderr
        assert state(site) == outcome


@migrating
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO orders VALUES (9, 10, 1, 'ANN', 'z1', 'Bonn')",
        "INSERT INTO orders VALUES (9, NULL, 1, 'Di', 'z1', 'Bonn')",
        "CREATE INDEX late ON orders (qty)",
        "CREATE VIEW late AS SELECT {row_id} AS place FROM orders",
        "CREATE TABLE late (sale INTEGER REFERENCES orders (id))",
        "CREATE TABLE Towns (zip TEXT, city TEXT)",
    ],
)
def test_a_stale_plan_changes_nothing(site, folder, change):
    site.run(change.format(row_id=ROW_IDS[site.name]))
    before = state(site)
    with pytest.raises(UnjoinError, match="plan again"):
        apply(site, folder)
    assert "unjoin: " in site.shell((folder / "up.sql").read_text()).stderr
    assert state(site) == before


@migrating
@pytest.mark.parametrize("change", ["CREATE INDEX late ON notes (sale)", "ALTER TABLE notes ADD COLUMN late TEXT"])
def test_what_was_added_to_a_child_is_not_lost(site, folder, change):
    site.run(change)
    before = state(site)
    if site.name == "postgresql":  # the others build the child again
        apply(site, folder)
        revert(site, folder)
    else:
        with pytest.raises(UnjoinError, match="plan again"):
            apply(site, folder)
    assert state(site) == before


@migrating
def test_new_rows_that_fit_and_unrelated_objects_do_not_make_a_plan_stale(site, folder):
    site.run("INSERT INTO orders VALUES (9, 13, 1, 'Di', 'z1', 'Bonn'); CREATE TABLE orders_2 (towns TEXT)")
    apply(site, folder)
    site.run("CREATE VIEW later AS SELECT city AS towns FROM orders")
    if site.name == "postgresql":  # a view holds on to the relation, not to its name
        with pytest.raises(UnjoinError, match="something new uses them"):
            revert(site, folder)
    else:
        revert(site, folder)
    assert len(site.rows("later")) == 5


@migrating
@pytest.mark.parametrize(
    "change",
    [
        "CREATE INDEX late ON sales (qty)",
        "ALTER TABLE sales ADD COLUMN late TEXT",
        "CREATE VIEW v AS SELECT 1 FROM towns",
    ],
)
def test_revert_does_not_drop_or_break_what_was_added_to_the_new_tables(site, change):
    create_orders(site)
    folder = migrated(site)
    site.run(change)
    with pytest.raises(UnjoinError, match="not as the migration left them"):
        revert(site, folder)


@pytest.mark.engines("duckdb", "postgresql", reason="the others cannot alter a column")
def test_revert_does_not_drop_a_default_a_not_null_or_a_comment_that_was_added(site):
    create_orders(site)
    folder = migrated(site)
    for change, undo in (
        ("ALTER TABLE sales ALTER qty SET DEFAULT 1", "ALTER TABLE sales ALTER qty DROP DEFAULT"),
        ("ALTER TABLE sales ALTER qty SET NOT NULL", "ALTER TABLE sales ALTER qty DROP NOT NULL"),
        ("COMMENT ON TABLE sales IS 'ours'", "COMMENT ON TABLE sales IS NULL"),
        ("COMMENT ON COLUMN sales.qty IS 'ours'", "COMMENT ON COLUMN sales.qty IS NULL"),
    ):
        site.run(change)
        with pytest.raises(UnjoinError, match="not as the migration left them"):
            revert(site, folder)
        site.run(undo)
    revert(site, folder)


@pytest.fixture
def renaming(request, monkeypatch):
    """A migration of many tables drops them under their own names, and has several tables of passed checks."""
    monkeypatch.setattr("unjoin.engines.sqlite.ddl.guards._GUARDS_A_TABLE", 100 if request.param else 4)
    monkeypatch.setattr("unjoin.engines.sqlite.ddl.rules._MOST_RENAMED", request.param)


@on_sqlite
@pytest.mark.parametrize(("journal", "renaming"), [("wal", 20), ("delete", 0)], indirect=["renaming"])
@pytest.mark.parametrize("failure", ["SELECT missing;", "ROLLBACK;"])
@pytest.mark.parametrize("direction", ["up", "down"])
def test_each_statement_fails_in_turn_on_sqlite(site, renaming, folder, journal, failure, direction):
    site.run(f"PRAGMA journal_mode = {journal}")
    if direction == "down":
        apply(site, folder)
    outcomes = [state(site), after(site, folder, apply if direction == "up" else revert)]
    statements = script(site, folder, direction)
    seen = set()
    for position, statement in enumerate(statements):
        # A rollback, such as a full disk causes, comes from a statement that writes.
        if failure != "ROLLBACK;" or not statement.endswith("SAVEPOINT unjoin;"):
            copy = copy_of(site)
            carry_on(copy, [*statements[:position], failure, *statements[position + 1 :]])
            seen.add(outcomes.index(state(copy)))
    assert seen == {0, 1}


@pytest.mark.engines("duckdb", reason="SQLite has its own test")
@pytest.mark.parametrize(
    ("direction", "policy"),
    [
        ("up", "ALL_ERRORS_INVALIDATE_TRANSACTION"),
        ("up", "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE"),
        ("down", "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE"),
    ],
)
def test_each_statement_fails_in_turn_on_duckdb(site, folder, direction, policy):
    if direction == "down":
        apply(site, folder)
    before, statements = state(site), script(site, folder, direction)
    setting = f"SET default_transaction_invalidation_policy = '{policy}'"
    # Each attempt should change nothing, so they can follow each other. The outer statements only begin and end.
    attempts = (
        (*statements[:position], "SELECT missing;", *statements[position + 1 :])
        for position in range(2, len(statements) - 3)
        if 'DROP TABLE "temp"' not in statements[position]
    )
    carry_on(site, [setting, *(statement for attempt in attempts for statement in attempt)])
    assert state(site) == before


@on_sqlite
def test_a_script_inside_someone_elses_transaction_does_not_empty_the_children(site, folder):
    before = state(site)
    carry_on(site, ["PRAGMA foreign_keys = ON", "BEGIN", *script(site, folder)])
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
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_point_leaves_sqlite_whole(site, folder, journal):
    grow(site, journal)
    outcomes = [state(site), after(site, folder)]
    # A small cache makes uncommitted pages reach the file.
    (folder / "up.sql").write_text((folder / "up.sql").read_text().replace("-200000", "5"))

    def killed_after(instructions):
        with copy.connect() as db, db.engine.writing():
            db.engine.driver.set_progress_handler(lambda: os.kill(os.getpid(), signal.SIGKILL), instructions)
            db.apply(folder)

    statuses = set()
    for instructions in (*random.Random(1).sample(range(1_000, 100_000), 5), 10**9):
        copy = copy_of(site)
        status = in_child_process(lambda: killed_after(instructions))  # noqa: B023
        assert state(copy) == outcomes[status == 0]
        statuses.add(status)
    assert statuses == {-signal.SIGKILL, 0}


@on_sqlite
@JOURNALS
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_full_disk_leaves_sqlite_whole(site, folder, journal):
    grow(site, journal)
    outcomes = [state(site), after(site, folder)]

    def with_room(size):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        apply(copy, folder)

    for share, expected in ((0.5, 2), (1.1, 2), (20, 0)):
        copy = copy_of(site)
        assert in_child_process(lambda: with_room(int(share * site.path.stat().st_size))) == expected  # noqa: B023
        assert state(copy) == outcomes[expected == 0]
    [(pages,)] = site.query("PRAGMA page_count")
    for room in (1, 10, 30):
        assert (
            "full" in site.shell(f"PRAGMA max_page_count = {pages + room};\n{(folder / 'up.sql').read_text()}").stderr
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
    midway = random.Random(1).randrange(9, len(script(site, folder, "down")) - 1)
    for verb, how, amount, status, outcome in (
        ("apply", "kill", midway, -signal.SIGKILL, before),
        ("apply", "disk", 900, 2, before),
        ("apply", "COMMIT;", 0, -signal.SIGKILL, migrated_state),
        ("revert", "kill", midway, -signal.SIGKILL, migrated_state),
    ):
        command = [sys.executable, "-c", DUCKDB_TROUBLE, site.target, folder, verb, how, str(amount)]
        assert subprocess.run(command, capture_output=True, check=False).returncode == status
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
@pytest.mark.parametrize(
    ("right", "wrong"),
    [('"orders"."qty"\nFROM', '"orders"."qty" + 1\nFROM'), ('"orders"."city"\nFROM', 'lower("orders"."city")\nFROM')],
)
def test_the_proof_catches_a_wrong_copy(site, folder, right, wrong):
    before, text = state(site), (folder / "up.sql").read_text()
    assert right in text
    (folder / "up.sql").write_text(text.replace(right, wrong))
    with pytest.raises(UnjoinError, match="no longer fit"):
        apply(site, folder)
    assert state(site) == before
