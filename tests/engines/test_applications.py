"""SQLite files in which some other table needs the application's own collation or function."""

import pytest

from tests.migration.support import create_orders, migrated, on_sqlite, revert, rows, schema

pytestmark = on_sqlite

THEIRS = [
    "CREATE TABLE other (a TEXT); CREATE INDEX i ON other (a COLLATE ours)",
    "CREATE TABLE other (a TEXT, UNIQUE (a COLLATE ours))",
    "CREATE TABLE other (a TEXT CHECK (mine(a)))",
]


def create(site, script):
    create_orders(site)
    with site.driver() as driver:
        driver.create_collation("ours", lambda a, b: 0)
        driver.create_function("mine", 1, lambda a: 1)
        driver.executescript(f"{script}; INSERT INTO other VALUES ('kept')")


@pytest.mark.parametrize("script", THEIRS)
def test_it_does_not_stop_a_migration(site, script):
    create(site, script)
    before = schema(site), rows(site, "orders")
    folder = migrated(site)
    assert rows(site, "orders_flat") == before[1]
    revert(site, folder)
    assert (schema(site), rows(site, "orders")) == before


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("script", THEIRS[::2])
def test_it_stops_only_the_compacting_of_a_normalized_copy(site, script, journal):
    create(site, f"PRAGMA journal_mode = {journal}; {script}")
    new = site.sibling("new")
    with site.connect() as db:
        result = db.normalize(new.path, "orders", assume=["zip -> city"], force=True)
    assert result.plan.plans
    assert "application" in result.uncompacted
    assert rows(new, "orders") == rows(site, "orders")
    assert new.query("SELECT a FROM other NOT INDEXED") == [("kept",)]
    assert new.query("PRAGMA journal_mode") == [(journal,)]


def test_it_does_not_stop_a_child_from_being_rebuilt(site):
    create(site, f"{THEIRS[0]}; CREATE TABLE notes (sale REFERENCES orders)")
    before = schema(site), rows(site, "orders")
    folder = migrated(site, old_name="view")
    assert rows(site, "orders") == before[1]
    revert(site, folder)
    assert (schema(site), rows(site, "orders")) == before


def test_verify_names_the_table_that_it_cannot_read(site, cli):
    create(site, "CREATE TABLE other (a TEXT COLLATE ours PRIMARY KEY) WITHOUT ROWID")
    assert cli("verify", site.target, site.target).refused("other cannot be compared", "ours")
    assert cli("verify", site.target, site.target, "orders").status == 0
