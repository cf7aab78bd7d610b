"""A migration as two revisions, in the Alembic projects that people have."""

import io
import subprocess
import sys

import pytest
from alembic import command
from alembic.util import CommandError

from tests.exports.projects import (
    hosted,
    start_alembic,
)
from tests.migration.stages import following, on_postgresql
from tests.migration.support import create_orders, on_duckdb, on_sqlite, rows, state

ASSUME = ("--assume", "orders: cust -> name, zip", "--assume", "orders: zip -> city", "--name", "customers=name")


def start_project(site, template="generic", driver="", edits=()):
    """An Alembic project with one empty revision, which is applied."""
    create_orders(site, id="INTEGER NOT NULL PRIMARY KEY")
    config = start_alembic(site, template, driver, edits)
    command.revision(config, "start", rev_id="start")
    command.upgrade(config, "head")
    return config


def add_migration(site, cli, *options):
    assert (
        cli(
            "plan", site.target, "orders", *ASSUME, *options, "--style", "alembic", "-o", site.folder / "history"
        ).status
        == 0
    )
    return [next(site.folder.glob(f"history/versions/*_{verb}_*.py")) for verb in ("apply", "finish")]


@on_sqlite
def test_no_foreign_key_is_made_that_autogenerate_would_fail_on(site, cli):
    site.run("""CREATE TABLE t (id INTEGER PRIMARY KEY, "a.b" TEXT, c TEXT); INSERT INTO t VALUES (1, 'x', 'y')""")
    start_alembic(site)
    planning = "plan", site.target, "t", "--assume", '"a.b" -> c', "--style", "alembic", "-o", site.folder
    assert cli(*planning).refused('"a.b"', "--keys surrogate")
    assert cli(*planning, "--keys", "surrogate").status == 0


OLD_MODELS = """from sqlalchemy import INTEGER, TEXT, Column, MetaData, Table
target_metadata = MetaData()
columns = [Column("id", INTEGER, primary_key=True), Column("cust", INTEGER), Column("qty", INTEGER)]
Table("orders", target_metadata, *columns, *(Column(name, TEXT) for name in ("name", "zip", "city")))"""


@following
def test_autogenerate_proposes_nothing_to_the_old_models_until_finish(site, cli):
    config = start_project(site, edits=[("target_metadata = None", OLD_MODELS)])
    add_migration(site, cli)
    command.upgrade(config, "+1")
    assert len(site.rows("customers")) == 3
    # Autogenerate runs only at the head, so the second revision is put by, as it would be until its release.
    [finishing] = [path for path in (site.folder / "history").glob("versions/*.py") if "finish" in path.name]
    finishing.unlink()
    checked = subprocess.run(
        [sys.executable, "-m", "alembic", "-c", config.config_file_name, "check"], capture_output=True, text=True
    )
    assert checked.stdout == "No new upgrade operations detected.\n"


WITHOUT_AUTOCOMMIT = ("poolclass=pool.NullPool,", "poolclass=pool.NullPool, connect_args={'autocommit': False},")
since_3_12 = pytest.mark.skipif(sys.version_info < (3, 12), reason="sqlite3 has `autocommit` from Python 3.12")


@on_sqlite
@pytest.mark.parametrize(
    "project",
    [
        pytest.param({"template": "async", "driver": "aiosqlite"}, id="async"),
        pytest.param({"edits": [WITHOUT_AUTOCOMMIT]}, id="autocommit off", marks=since_3_12),
    ],
)
def test_the_revisions_run_through_any_driver(site, cli, project):
    config = start_project(site, **project)
    before, old_rows = state(site), rows(site, "orders")
    add_migration(site, cli)
    command.upgrade(config, "head")
    assert rows(site, "orders_flat") == old_rows
    command.downgrade(config, "start")
    assert state(site) == before


@on_postgresql
def test_the_revisions_run_through_asyncpg(site, cli):
    config = start_project(site, template="async", driver="asyncpg")
    before, old_rows = state(site), rows(site, "orders")
    add_migration(site, cli, "--keys", "surrogate")
    command.upgrade(config, "head")
    assert rows(site, "orders_flat") == old_rows
    command.downgrade(config, "start")
    assert state(site) == before


@hosted
def test_a_table_may_be_worded_otherwise_but_not_differ(site, cli):
    config = start_project(site)
    add_migration(site, cli)
    assert cli("plan", site.target, "orders", *ASSUME, "--style", "alembic", "-o", site.folder).refused("not finished")
    columns = 'city text, "zip" text, name text, qty integer{}, cust integer, id integer NOT NULL, PRIMARY KEY (id)'
    site.run(f"DROP TABLE orders; CREATE TABLE orders ({columns.format(' CHECK (qty > length(city))')})")
    with pytest.raises(CommandError, match=r"^the database has (a different table|an unplanned constraint) orders"):
        command.upgrade(config, "head")
    command.downgrade(config, "start")
    site.run(f"DROP TABLE orders; CREATE TABLE orders ({columns.format('')})")
    command.upgrade(config, "head")
    assert site.rows("orders_flat") == []


@on_sqlite
def test_no_name_or_default_passes_for_a_difference(site, cli):
    config = start_project(site)
    site.run("""CREATE TABLE checkouts (id INTEGER PRIMARY KEY);
        ALTER TABLE orders ADD note TEXT DEFAULT 'é' CHECK (note <> '');
        ALTER TABLE orders ADD collateral_checkout INTEGER REFERENCES checkouts""")
    before = state(site)
    _, finishing = add_migration(site, cli)
    assert "batch_op" in finishing.read_text(encoding="utf-8")
    command.upgrade(config, "head")
    command.downgrade(config, "start")
    assert state(site) == before


@hosted
def test_a_downgrade_loses_no_unused_row_unless_asked(site, cli, monkeypatch):
    config = start_project(site)
    add_migration(site, cli)
    command.upgrade(config, "head")
    site.run("DELETE FROM orders WHERE cust = 10")
    with pytest.raises(CommandError, match=r"set UNJOIN_DROP_UNUSED=1$"):
        command.downgrade(config, "start")
    assert len(site.rows("customers")) == 3
    monkeypatch.setenv("UNJOIN_DROP_UNUSED", "1")
    command.downgrade(config, "start")
    assert len(site.rows("orders")[0]) == 6


@on_sqlite
def test_a_batch_keeps_what_depends_on_the_table_even_in_a_shell(site, cli):
    config = start_project(site)
    site.run("""CREATE TABLE log (id); CREATE VIEW towns AS SELECT city FROM orders;
        CREATE INDEX by_qty ON orders (qty);
        CREATE TRIGGER noting AFTER DELETE ON orders BEGIN INSERT INTO log VALUES (OLD.id); END""")
    towns = site.rows("towns")
    _, finishing = add_migration(site, cli, "--keys", "surrogate")
    assert 'batch_op.drop_column("city")' in finishing.read_text()
    config.output_buffer = io.StringIO()
    command.upgrade(config, "start:head", sql=True)
    script, before = config.output_buffer.getvalue(), state(site)
    applying, rest = script.split("COMMIT;", 1)
    assert not site.shell(f"{applying} COMMIT;").stderr
    applied = state(site)
    assert site.shell(rest.replace("CREATE INDEX by_qty", "CREATE INDEKS by_qty")).stderr
    assert state(site) == applied != before
    assert not site.shell(rest).stderr
    assert (site.rows("towns"), site.rows("log")) == (towns, [])
    site.run("DELETE FROM orders WHERE id = 1")
    assert site.rows("log") == [(1,)]


@on_duckdb
def test_the_revisions_run_in_duckdbs_shell(site, cli):
    config, before = start_project(site), rows(site, "orders")
    add_migration(site, cli)
    config.output_buffer = io.StringIO()
    command.upgrade(config, "start:head", sql=True)
    assert not site.shell(config.output_buffer.getvalue()).stderr
    assert rows(site, "orders_flat") == before
    command.downgrade(config, "start")
    assert rows(site, "orders") == before


SETTINGS = "CREATE TABLE {} AS SELECT name, setting FROM pg_settings"


@on_postgresql
def test_no_setting_leaks_into_a_later_revision(site, cli):
    config = start_project(site)

    def add_revision(name, first=""):
        path = site.folder / "history" / "versions" / command.revision(config, name).path
        path.write_text(path.read_text().replace("    pass", f'    op.execute("{first}{SETTINGS.format(name)}")', 1))

    add_revision("earlier", "SET lock_timeout = '7s'; ")
    add_migration(site, cli)
    add_revision("later")
    command.upgrade(config, "head")
    assert site.query("SELECT * FROM later JOIN earlier USING (name) WHERE later.setting <> earlier.setting") == []
    assert len(site.rows("orders_flat")) == 4
