"""A migration as two revisions, in the Alembic projects that people have."""

import subprocess
import sys

import pytest
from alembic import command
from alembic.config import Config

from tests.migration.stages import following, on_postgresql
from tests.migration.support import create_orders, on_sqlite, rows, state

ASSUME = ("--assume", "orders: cust -> name, zip", "--assume", "orders: zip -> city", "--name", "customers=name")


def start_project(site, template="generic", driver=None, edits=()):
    """An Alembic project with one empty revision, which is applied."""
    create_orders(site, id="INTEGER NOT NULL PRIMARY KEY")
    ini, history = site.folder / "alembic.ini", site.folder / "history"
    command.init(Config(ini), str(history), template=template)
    url = (
        f"{driver or 'sqlite'}:///{site.target}" if site.name == "sqlite" else site.target.replace(":", "+psycopg:", 1)
    )
    ini.write_text(ini.read_text().replace("driver://user:pass@localhost/dbname", url))
    source = (history / "env.py").read_text()
    for old, new in (("fileConfig(config.config_file_name)", "pass"), *edits):
        assert old in source
        source = source.replace(old, new)
    (history / "env.py").write_text(source)
    config = Config(ini)
    command.revision(config, "start", rev_id="start")
    command.upgrade(config, "head")
    return config


def add_migration(site, cli):
    assert cli("plan", site.target, "orders", *ASSUME, "--style", "alembic", "-o", site.folder / "history").status == 0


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
        pytest.param({"template": "async", "driver": "sqlite+aiosqlite"}, id="async"),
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
