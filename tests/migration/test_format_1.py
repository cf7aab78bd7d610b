"""Migration folders that version 0.1.0 wrote, for the table in orders.sql beside them."""

import shutil
from pathlib import Path

import pytest

from tests.migration.stages import command, status
from tests.migration.support import migrating, rows, state

STORED = Path(__file__).parent.parent / "stored" / "0.1.0" / "migrations"

pytestmark = migrating


@pytest.fixture
def folder(site, tmp_path):
    if site.name == "postgresql" and not site.query("SHOW server_version")[0][0].startswith("15."):
        pytest.skip("a script of 0.1.0 checks a digest of the catalog, and the sample has that of PostgreSQL 15")
    site.run((STORED / "orders.sql").read_text())
    return shutil.copytree(STORED / site.name, tmp_path / "migrations")


def test_a_folder_applies_and_reverts_with_the_rows_written_since(site, folder, cli):
    before, old_rows = state(site), rows(site, "orders")
    assert status(site, folder).state == "pending"
    assert cli("apply", site.target, folder).status == 0
    assert (rows(site, "orders"), len(site.rows("customers"))) == (old_rows, 3)
    [reported] = cli("status", site.target, folder, "--format", "json").json["migrations"]
    assert (reported["name"], reported["state"], reported["contradictions"]) == ("0001_split_orders", "finished", 0)
    site.run("INSERT INTO order_records VALUES (6, 11, 1, 'tee')")
    assert cli("revert", site.target, folder).status == 0
    assert status(site, folder).state == "pending"
    assert site.query("SELECT name FROM orders WHERE id = 6") == [("Bob",)]
    site.run("DELETE FROM orders WHERE id = 6")
    assert state(site) == before


def test_apply_with_finish_runs_the_one_script_that_there_is(site, folder):
    old_rows = rows(site, "orders")
    command(site, "apply", folder, finish=True)
    assert (status(site, folder).state, rows(site, "orders")) == ("finished", old_rows)


def test_a_migrated_database_is_audited_and_takes_a_new_migration_in_the_same_folder(site, folder, cli):
    site.run("CREATE TABLE returns AS SELECT id, item, label FROM orders")
    before, old_rows = state(site), rows(site, "orders")
    command(site, "apply", folder)
    audit = cli("audit", site.target, "--format", "json")
    assert (audit.status < 2, audit.err) == (True, "")
    assert cli("plan", site.target, "--assume", "returns: item -> label", "-o", folder).status == 0
    for verb, expected in (("apply", "applied"), ("finish", "finished")):
        command(site, verb, folder)
        assert [each.state for each in command(site, "status", folder).migrations] == ["finished", expected]
        assert rows(site, "orders") == old_rows
    for _ in range(2):
        command(site, "revert", folder)
    assert state(site) == before
