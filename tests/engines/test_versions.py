"""What differs between versions and builds of the engines. `.ci/stack` runs these on the oldest and the newest."""

import shlex
import sqlite3
import subprocess
import sys
from math import inf

import pytest

from tests.sites import FIXTURES
from unjoin.engines import open_engine, versions

only = pytest.mark.engines
PLACES = "SELECT i, i % 6 AS zip, i % 6 AS city FROM range(60) r(i)"


def test_an_older_engine_is_refused_in_one_line(site, cli, monkeypatch):
    [name] = (name for name in versions.OLDEST if name.lower() == site.name)
    monkeypatch.setitem(versions.OLDEST, name, "100.2")
    assert cli("inspect", site.target).refused(name, "needs 100.2 or later")


def test_sqlite_can_be_too_old_to_migrate_and_still_be_read(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    shop = FIXTURES / "shop.sqlite"
    assert cli("check", shop, "orders", "zip -> city").status == 0
    for command in (
        ["normalize", shop, "-o", tmp_path / "new.db"],
        ["apply", shop, tmp_path],
        ["revert", shop, tmp_path],
    ):
        assert cli(*command).refused("SQLite 3.34.1", "a migration needs 3.35 or later")
    assert not list(tmp_path.iterdir())


def test_an_older_python_is_refused_in_one_line():
    code = "import runpy, sys; sys.version_info = (3, 10, 13); runpy.run_module('unjoin', run_name='__main__')"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (2, "unjoin: this is Python 3.10, and unjoin needs 3.11 or later\n")


def test_the_manual_gives_the_oldest_versions():
    manual = (FIXTURES.parent / "docs" / "engines.md").read_text()
    assert all(f"| {name} | {version}" in manual for name, version in versions.OLDEST.items())


@pytest.mark.parametrize(
    ("call", "value"),
    [("ln(1)", 0), ("log(2, 8)", 3), ("power('2', 3)", 8), ("sqrt(-1)", None), ("exp(NULL)", None), ("exp(1e4)", inf)],
)
def test_our_connection_has_the_math_functions_however_sqlite_was_built(call, value):
    with open_engine(FIXTURES / "shop.sqlite") as engine:
        assert engine.scalar(f"SELECT {call}") == value


def internal(site):
    with site.connect() as db:
        return {table.name.name for table in db.engine.catalog.tables if table.internal}


@only("sqlite", reason="about its virtual tables")
@pytest.mark.parametrize("module", ["fts4 (a)", "FTS5 (a)", '"rtree" (id, low, high)'])
def test_a_virtual_tables_own_tables_are_internal_and_their_namesakes_are_not(site, module):
    site.run(f'CREATE VIRTUAL TABLE "My.Docs" USING {module}')
    made = {name for (name,) in site.query("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")}
    site.run('CREATE TABLE "My.Docs_archive" (a); CREATE TABLE my_docs_data (a)')
    assert made and internal(site) == made


@only("sqlite", reason="about its virtual tables")
def test_the_tables_of_a_module_that_is_not_loaded_are_left_alone(site, cli):
    site.create(
        "items_metadatachunks00",
        dict.fromkeys(["id", "zip", "city"], "INTEGER"),
        [(i, i % 6, i % 6) for i in range(60)],
    )
    site.run(
        """CREATE TABLE places AS SELECT * FROM items_metadatachunks00; PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES ('table', 'items', 'items', 0, 'CREATE VIRTUAL TABLE items USING vec0(e)')"""
    )
    assert internal(site) == {"items_metadatachunks00"}
    planned = cli("plan", site.target, "--assume", "zip -> city", "--format", "json").json
    assert [plan["source"] for plan in planned["plans"]] == ["places"]
    assert "items_metadatachunks00" in cli("verify", site.target, site.target).out  # it could be the user's own


@pytest.fixture
def nested(site):
    site.run(
        f"""CREATE SCHEMA eu; CREATE SCHEMA eu.raw; CREATE SCHEMA eu.raw.old; CREATE SCHEMA us; CREATE SCHEMA us.raw;
        CREATE SCHEMA raw; CREATE SCHEMA main.sub; CREATE SCHEMA "a.b";
        CREATE TABLE eu.raw.places AS {PLACES}; CREATE TABLE eu.raw.t (i INT);
        CREATE TABLE eu.raw.old.t (a INT); CREATE TABLE raw.t (b INT);
        CREATE TABLE us.raw.t (c INT PRIMARY KEY); CREATE TABLE us.raw.child (c INT REFERENCES us.raw.t (c));
        CREATE INDEX by_c ON us.raw.child (c); CREATE VIEW us.raw.v AS FROM eu.raw.places;
        CREATE TABLE main.sub.t (d INT); CREATE TABLE "a.b".t (e INT); INSERT INTO us.raw.t VALUES (1)"""
    )
    return site


@only("duckdb", reason="only its schemas nest")
def test_tables_in_nested_schemas_are_told_apart(nested, cli):
    tables = {table["name"]: table for table in cli("inspect", nested.target, "--format", "json").json["tables"]}
    assert {name: (table["columns"][0]["name"], table["rows"]) for name, table in tables.items()} == {
        "a.b.t": ("e", 0),
        "eu.raw.places": ("i", 60),
        "eu.raw.t": ("i", 0),
        "eu.raw.old.t": ("a", 0),
        "main.sub.t": ("d", 0),
        "raw.t": ("b", 0),
        "us.raw.child": ("c", 0),
        "us.raw.t": ("c", 1),
    }
    assert tables["us.raw.t"]["referenced_by"] == ["us.raw.child"]
    assert cli("check", nested.target, "us.raw.v", "zip -> city").status == 0
    assert "eu.raw.places" in cli("audit", nested.target).out


@only("duckdb", reason="only its schemas nest")
def test_a_name_that_fits_two_tables_is_never_guessed(nested, cli):
    nested.run('CREATE SCHEMA "eu.raw"; CREATE TABLE "eu.raw".places (other INT)')
    for name in ("eu.raw.places", "EU.raw.places"):
        assert cli("inspect", nested.target, name).status == 2
    assert '"eu.raw"."places"' in cli("inspect", nested.target, "eu.raw.places").err
    assert cli("check", nested.target, '"eu"."raw"."places"', "zip -> city").status == 0
    assert cli("check", nested.target, '"eu.raw"."places"', "key(other)").status == 0
    nested.run('INSERT INTO "eu.raw".places VALUES (1), (1)')
    findings = cli("audit", nested.target, "--format", "json").json["findings"]
    [command] = [finding["command"] for finding in findings if finding["rule"] == "duplicate-rows"]
    checked = cli(*shlex.split(command)[1:])
    assert checked.status == 1 and "key(other)" in checked.out


@only("duckdb", reason="only its schemas nest")
def test_a_table_in_a_nested_schema_is_normalized_and_verified(nested, cli):
    new = nested.folder / "new.duckdb"
    assert cli("normalize", nested.target, "eu.raw.places", "-o", new, "--assume", "zip -> city").status == 0
    assert cli("verify", nested.target, new).status == 0
    added = nested.sibling("new").query("SELECT sql FROM duckdb_tables() WHERE sql LIKE '%city%'")
    assert added and all(text.startswith("CREATE TABLE eu.raw.") for (text,) in added)
    nested.run("INSERT INTO eu.raw.old.t VALUES (1)")
    assert cli("verify", nested.target, new).status == 1


@only("postgresql", reason="about its NOT NULL constraints")
def test_a_not_null_has_its_name_and_is_trusted_only_once_validated(site):
    site.require_version(18)
    site.run(
        """CREATE TABLE t (a int CONSTRAINT "a is given" NOT NULL, b int, c int); INSERT INTO t VALUES (1, NULL, 1);
        ALTER TABLE t ADD CONSTRAINT later NOT NULL b NOT VALID"""
    )
    with site.connect() as db:
        table = db.engine.catalog.table("t")
    expected = [(True, "a is given"), (False, "later"), (False, None)]
    assert ([(column.not_null, column.not_null_name) for column in table.columns], table.checks) == (expected, ())


@only("postgresql", reason="about its temporal keys")
def test_a_row_within_its_parents_period_is_no_orphan(site, cli):
    site.require_version(18)
    site.run(
        """CREATE TABLE rooms (id int4range, during int4range, PRIMARY KEY (id, during WITHOUT OVERLAPS));
        CREATE TABLE stays (room int4range, during int4range, FOREIGN KEY (room, PERIOD during) REFERENCES rooms);
        INSERT INTO rooms VALUES ('[1,2)', '[1,9)'); INSERT INTO stays VALUES ('[1,2)', '[3,4)')"""
    )
    outcome = cli("audit", site.target, "--all")
    assert "stays" in outcome.out and "orphan-rows" not in outcome.out
