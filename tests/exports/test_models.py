"""unjoin models: the frameworks themselves judge what it writes."""

import re
from datetime import datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydbml import PyDBML
from sqlalchemy.orm import Session, configure_mappers

from tests.exports.projects import Django, assert_passes_ruff, hosted, load_models, url_of
from tests.migration.support import create_orders, migrating

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(expression-based|approximate signature|Did not recognize type|deprecated)"
)

SCHOOL = """
CREATE TABLE teams (id {serial}, name VARCHAR(40) NOT NULL, motto TEXT DEFAULT 'a :b 50%',
  rival_id INTEGER REFERENCES teams (id),
  is_active INTEGER NOT NULL DEFAULT 1 CHECK (is_active IN (0, 1)), founded DATE, fee NUMERIC(6, 2), UNIQUE (name));
CREATE TABLE matches (id {serial}, home_team_id INTEGER NOT NULL REFERENCES teams (id),
  away_team_id BIGINT NOT NULL REFERENCES teams (id), goals INTEGER,
  points INTEGER GENERATED ALWAYS AS (goals * 3) STORED);
CREATE TABLE players (code VARCHAR(8) NOT NULL PRIMARY KEY, team VARCHAR(40) REFERENCES teams (name));
CREATE TABLE appearances (match_id INTEGER NOT NULL REFERENCES matches (id),
  player_code VARCHAR(8) NOT NULL REFERENCES players (code),
  PRIMARY KEY (match_id, player_code));
CREATE TABLE team_colours (team_id INTEGER NOT NULL, position INTEGER NOT NULL, colour TEXT,
  PRIMARY KEY (team_id, position), FOREIGN KEY (team_id) REFERENCES teams (id) ON DELETE CASCADE);
CREATE TABLE shades (id {serial}, team_id INTEGER NOT NULL REFERENCES teams (id), position INTEGER NOT NULL,
  FOREIGN KEY (team_id, position) REFERENCES team_colours (team_id, position));
CREATE TABLE friends (one_id INTEGER NOT NULL REFERENCES teams (id),
  other_id INTEGER NOT NULL REFERENCES teams (id), PRIMARY KEY (one_id, other_id));
CREATE TABLE coaches (team_id INTEGER NOT NULL PRIMARY KEY REFERENCES teams (id), name TEXT);
CREATE TABLE log (what TEXT, happened TIMESTAMP);
CREATE INDEX by_goals ON matches (goals DESC, home_team_id);
CREATE INDEX by_lower ON teams (lower(name));
CREATE UNIQUE INDEX by_motto ON teams (motto) WHERE is_active = 0;
CREATE TABLE "class" ("def" INTEGER NOT NULL PRIMARY KEY, "unit cost" TEXT, "Unit-Cost" TEXT, "2020" TEXT,
  "__x__" TEXT, "metadata" TEXT,
  "str" TEXT, "models" TEXT, "pk" TEXT, "l" TEXT, "x''');import os#" TEXT, "a.b" TEXT, "?" TEXT);
CREATE TABLE "Base" (id INTEGER NOT NULL PRIMARY KEY, "class" INTEGER REFERENCES "class" ("def"));
CREATE VIEW results AS SELECT id, goals FROM matches;
INSERT INTO teams (name) VALUES ('Ajax'), ('Bolt');
INSERT INTO matches (home_team_id, away_team_id, goals) VALUES (1, 2, 2);
INSERT INTO players VALUES ('p1', 'Ajax');
INSERT INTO appearances VALUES (1, 'p1');
INSERT INTO friends VALUES (1, 2);
INSERT INTO team_colours VALUES (1, 2, 'white'), (1, 1, 'red');
INSERT INTO shades (team_id, position) VALUES (1, 2);
INSERT INTO log (what) VALUES ('a'), ('a');
INSERT INTO "class" ("def", "unit cost", "x''');import os#") VALUES (1, '9', 'safe');
"""
OF_POSTGRESQL = """
CREATE TYPE mood AS ENUM ('so-so', 'so so'); CREATE DOMAIN cents AS integer; CREATE SCHEMA crm;
CREATE TABLE crm.people (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, feeling mood, owed cents,
  tags text[], doc jsonb, raw json,
  token uuid, seen timestamptz(3), span interval, photo bytea, host inet, code char(2) COLLATE "C", ratio real,
  amount numeric);
COMMENT ON TABLE crm.people IS 'who \"\"\" they are'; COMMENT ON COLUMN crm.people.owed IS 'in cents';
CREATE INDEX by_doc ON crm.people USING gin (doc jsonb_path_ops);
INSERT INTO crm.people (feeling, tags, doc, raw) VALUES ('so so', '{a}', '{"a": 1}', '[1]');
"""


@pytest.fixture
def school(site):
    is_sqlite = site.name == "sqlite"
    site.run(SCHOOL.format(serial="INTEGER NOT NULL PRIMARY KEY" if is_sqlite else "serial PRIMARY KEY"))
    site.run(
        "CREATE TABLE odd (id INTEGER PRIMARY KEY AUTOINCREMENT, a MONEY, b UNSIGNED BIG INT, c BOOL, d)"
        if is_sqlite
        else OF_POSTGRESQL
    )
    return site


@hosted
def test_sqlalchemy_models_match_the_database_and_are_named_for_their_roles(school, cli):
    path = school.folder / "models.py"
    assert cli("models", school.target, "-o", path).status == 0
    assert_passes_ruff(path)
    models, engine = load_models(path), sa.create_engine(url_of(school), poolclass=sa.NullPool)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_schemas": True})
        assert not (changes := compare_metadata(context, models["Base"].metadata)), str(changes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.warn", lambda message, *more, **others: pytest.fail(str(message)))
        configure_mappers()
    with Session(engine) as session:
        match = session.get(models["Match"], 1)
        ajax, bolt = match.home_team, match.away_team
        assert (ajax.name, ajax.motto, bolt.away_matches, match.points) == ("Ajax", "a :b 50%", [match], 6)
        assert [(each.code, each.team_ref) for each in match.players] == [("p1", ajax)]
        assert (ajax.others, bolt.ones, ajax.coach) == ([bolt], [ajax], None)
        bolt.rival = ajax
        bolt.colours.extend(models["TeamColour"](colour=each) for each in ("blue", "gold"))
        session.commit()
        assert (ajax.rival_teams, [each.colour for each in ajax.colours]) == ([bolt], ["red", "white"])
        assert school.query("SELECT position, colour FROM team_colours WHERE team_id = 2 ORDER BY 1") == [
            (1, "blue"),
            (2, "gold"),
        ]
        odd = session.get(models["Class"], 1)
        assert (odd.unit_cost, odd.x_import_os, session.scalars(sa.select(models["Result"])).one().goals) == (
            "9",
            "safe",
            2,
        )
    assert "results" not in models["Base"].metadata.tables


@hosted
def test_a_retyped_amount_is_a_decimal_and_a_retyped_time_is_found(site, cli):
    rows = [(n, f"${n}.10", f"{n:02}.03.2021 09:30") for n in range(1, 30)]
    site.create("fees", {"id": "INTEGER NOT NULL PRIMARY KEY", "fee": "TEXT", "due": "TEXT"}, rows)
    for command in (("plan", "-o"), ("apply",), ("finish",)):
        assert cli(command[0], site.target, *command[1:], site.folder / "history").status == 0
    path = site.folder / "models.py"
    assert cli("models", site.target, "-o", path).status == 0
    models = load_models(path)
    with Session(sa.create_engine(url_of(site), poolclass=sa.NullPool)) as session:
        assert (
            repr(session.query(models["Fee"]).filter_by(due=datetime(2021, 3, 3, 9, 30)).one().fee) == "Decimal('3.10')"
        )
        changes = compare_metadata(MigrationContext.configure(session.connection()), models["Base"].metadata)
        assert "fees" not in str(changes)
    assert_passes_ruff(path)
    assert re.search(r"fee: Mapped\[(decimal\.)?Decimal", path.read_text())


IN_DJANGO = """
from django.apps import apps
from shop.models import *
for model in apps.get_app_config("shop").get_models():
    list(model.objects.all())
match = Match.objects.get()
ajax, bolt = match.home_team, match.away_team
assert (ajax.name, bolt.away_matches.get(), match.points) == ("Ajax", match, 6)
assert match.players.get().team == ajax and ajax.others.get() == bolt and bolt.ones.get() == ajax
assert [each.colour for each in ajax.colours.all()] == ["red", "white"]
assert Shade.objects.get().team_colour.colour == "white"
new = Team.objects.create(name="Core")
new.refresh_from_db()
assert (new.motto, new.is_active) == ("a :b 50%", 1)
match.players.add(Player.objects.create(code="p2"))
assert Appearance.objects.count() == 2 and Result.objects.get().goals == 2 and Class.objects.get().x_import_os == "safe"
try:
    Log.objects.first().delete()
except TypeError:
    pass
assert Log.objects.exists()
"""


@hosted
def test_django_models_read_and_write_the_database(school, cli):
    written = cli("models", school.target, "--style", "django").out
    project = Django(school, {"shop/models.py": written}, migrates=False)
    assert_passes_ruff(project.app / "models.py")
    project.run("makemigrations shop", "makemigrations --check", then=IN_DJANGO)


@hosted
def test_diagrams_have_every_table_and_reference(school, cli):
    with school.connect() as db:
        tables = db.engine.catalog.tables
    parsed = PyDBML(cli("models", school.target, "--style", "dbml").out)
    assert {t.name: tuple(c.name for c in t.columns) for t in parsed.tables} == {
        t.name.name: t.column_names for t in tables
    }
    assert len(parsed.refs) == sum(len(table.foreign_keys) for table in tables) == 13
    drawn = cli("models", school.target, "--style", "mermaid").out
    nodes = {name: node for node, name in re.findall(r'(t\d+)\["(.*)"\] \{', drawn)}
    assert nodes.keys() == {str(table.name) for table in tables}
    assert f'{nodes["coaches"]} |o--|| {nodes["teams"]} : "team_id"' in drawn and "'');import" not in drawn


@migrating
@pytest.mark.parametrize("style", ["sqlalchemy", "django"])
def test_models_of_a_migration_are_those_of_the_finished_database(site, cli, style):
    create_orders(site, id="INTEGER NOT NULL PRIMARY KEY")
    folder, assume = site.folder / "m", ("--assume", "cust -> name, zip", "--assume", "zip -> city")
    cli("plan", site.target, "orders", *assume, "-o", folder)
    pending = cli("models", site.target, folder, "--style", style).out
    assert cli("apply", site.target, folder).status == 0
    applied = cli("models", site.target, folder, "--style", style).out
    assert cli("finish", site.target, folder).status == 0
    assert pending == applied == cli("models", site.target, "--style", style).out
    assert "class OrderFlat(" in pending and "unjoin_applied" not in applied


def test_a_data_file_has_models_too(cli, tmp_path):
    (tmp_path / "Unit Costs.csv").write_text("Item,Unit Cost,Bought\na,1.50,2024-01-02\nb,2.25,2024-02-03\n")
    assert "unit_cost = models.DecimalField(" in cli("models", tmp_path / "Unit Costs.csv", "--style", "django").out


@pytest.mark.engines("sqlite", reason="no engine has a part in it")
def test_mistakes_are_refused_and_nothing_is_lost(site, cli):
    assert cli("models", site.target).refused("no tables")
    create_orders(site)
    (own := site.folder / "models.py").write_text("mine")
    assert cli("models", site.target, "--style", "dbm").refused('did you mean "dbml"')
    assert cli("models", site.target, site.folder / "absent").refused("does not exist")
    assert cli("models", site.target, "--style", "dbml", "-o", own).refused("--force")
    assert cli("models", site.target, "--style", "dbml", "-o", site.target, "--force").refused("not text")
    assert own.read_text() == "mine" and len(site.rows("orders")) == 4
