import sqlite3
import subprocess
import sys

import pytest

import unjoin
from unjoin.engines.sqlite import connection as sqlite_connection

files = pytest.mark.engines("sqlite", "duckdb", reason="about database files")


def test_what_is_not_a_database(cli, tmp_path):
    (tmp_path / "empty.db").touch()
    (tmp_path / "secret.db").write_bytes(bytes(range(256)) * 64)
    before = sorted(tmp_path.iterdir())
    assert cli("inspect", tmp_path / "absent.db").refused("does not exist")
    assert cli("inspect", f"sqlite:///{tmp_path}/absent.db").refused("does not exist")
    assert cli("inspect", tmp_path / "empty.db").refused("empty")
    assert cli("inspect", tmp_path / "secret.db").refused("encrypted")
    assert cli("inspect", tmp_path).refused("has no data files")
    assert cli("inspect", "nosuchkind://me:hunter2@localhost/x").refused("not supported")
    assert sorted(tmp_path.iterdir()) == before


@files
@pytest.mark.parametrize("kept", [20, 5000, 13_000])
def test_a_truncated_file(site, cli, kept):
    site.load("shop")
    site.path.write_bytes(site.path.read_bytes()[:kept])
    assert cli("check", site.target, "orders", "zip -> city").refused("restore")


@pytest.mark.engines("sqlite", reason="DuckDB's blocks have checksums")
def test_a_file_that_lacks_the_end_of_its_last_page(site, cli):
    site.load("shop")
    site.path.write_bytes(site.path.read_bytes()[:-100])
    assert cli("inspect", site.target).refused("truncated")


@files
def test_the_header_tells_the_engine_and_urls_work(site, tmp_path):
    site.load("garden")
    path = site.path.rename(tmp_path / "what? #1 [a].csv")
    with unjoin.connect(path) as db:
        assert db.inspect().engine.lower() == site.name
    path.rename(site.path)
    with unjoin.connect(f"{site.name}:///{site.path}") as db:
        assert len(db.inspect().tables) == 4


@files
def test_a_locked_file(site, cli, monkeypatch):
    monkeypatch.setattr(sqlite_connection, "LOCK_PATIENCE", 0.01)
    site.load("garden")
    driver, lock = {"sqlite": ("sqlite3", "BEGIN EXCLUSIVE"), "duckdb": ("duckdb", "SELECT 1")}[site.name]
    hold = f"import {driver}; c = {driver}.connect({site.target!r}); c.execute({lock!r}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        outcome = cli("inspect", site.target)
        holder.communicate(b"\n")
    assert outcome.refused("locked")


@files
def test_looking_changes_nothing(site, cli, tmp_path):
    site.load("shop")
    if site.name == "sqlite":
        site.run("PRAGMA journal_mode = WAL")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command in (["inspect"], ["check", "orders", "zip -> city"], ["verify", site.target]):
        assert cli(command[0], site.target, *command[1:]).status == 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.engines("sqlite", reason="about SQLite's write-ahead log")
def test_rows_still_in_the_log_are_seen_and_copied(site, tmp_path):
    with site.driver() as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a); INSERT INTO t VALUES (1), (2)")
        site.path.chmod(0o640)
        with site.connect() as db:
            assert db.inspect("t").tables[0].rows == 2
            db.engine.copy_to(tmp_path / "copy.sqlite")
    assert site.sibling("copy").rows("t") == [(1,), (2,)]
    assert (tmp_path / "copy.sqlite").stat().st_mode & 0o777 == 0o640


@pytest.mark.engines("sqlite", reason="DuckDB lets a process hold a file in one mode only")
def test_connecting_keeps_the_locks_of_the_calling_program(site):
    site.load("garden")
    steal = f"import sqlite3; sqlite3.connect({site.target!r}, timeout=0).execute('BEGIN IMMEDIATE')"
    with site.driver() as writer:
        writer.execute("BEGIN IMMEDIATE")
        site.connect().close()
        thief = subprocess.run([sys.executable, "-c", steal], capture_output=True, text=True, check=False)
    assert sqlite3.OperationalError.__name__ in thief.stderr


def test_help_imports_no_engine():
    heavy = "{'duckdb', 'sqlite3', 'numpy', 'sqlglot', 'sqlalchemy', 'pyarrow'}"
    code = f"import atexit, sys, unjoin.cli; atexit.register(lambda: print({heavy} & set(sys.modules)))\n"
    run = subprocess.run([sys.executable, "-c", code + "unjoin.cli.main(['--help'])"], capture_output=True, text=True)
    assert run.stdout.endswith("set()\n")


@pytest.mark.engines("duckdb", reason="it names a database after its file")
def test_a_schema_named_like_its_file(site, cli, tmp_path):
    site.run("CREATE SCHEMA sales; CREATE TABLE sales.t AS SELECT i, i % 6 AS zip, i % 6 AS city FROM range(60) r(i)")
    old, new = site.path.rename(tmp_path / "sales.duckdb"), tmp_path / "new.db"
    assert cli("check", old, "sales.t", "zip -> city").status == 0
    assert "same 60 rows" in cli("normalize", old, "-o", new, "--assume", "zip -> city").out
    assert cli("verify", old, new).status == 0
    assert cli("normalize", old, "-o", tmp_path / "Sales.db", "--assume", "zip -> city").refused("another name")
