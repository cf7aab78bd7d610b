"""What the user is told before finish, and the checks that run in CI."""

import shlex

import pytest
import yaml

from tests.exports.projects import ROOT, hosted
from tests.migration.support import create_orders, migrating

ASSUME = ("--assume", "cust -> name, zip", "--assume", "zip -> city")


@hosted
def test_the_joins_that_are_shown_give_back_each_moved_column(site, cli):
    site.create(
        "orders",
        {"id": "INTEGER PRIMARY KEY", "cust": "INTEGER"}
        | dict.fromkeys(("name", "zip", "city", "tags", "phone1", "phone2"), "TEXT"),
    )
    old = [
        (1, 7, "Ann", "z1", "Bonn", "a,b", "11", "12"),
        (2, 8, "Bo", "z2", "Ulm", "b", "21", None),
        (3, 7, "Ann", "z1", "Bonn", "c", "31", "32"),
    ]
    site.insert("orders", old)
    folder, more = site.folder / "m", ("--assume", "unnest(tags, ',')", "--assume", "unpivot(phone1, phone2)")
    planned = cli("plan", site.target, "orders", *ASSUME, *more, "-o", folder).out
    applied = cli("apply", site.target, folder).out
    [status] = cli("status", site.target, folder, "--format", "json").json["migrations"]
    assert cli("finish", site.target, folder).status == 0
    assert [home["column"] for home in status["moved"]] == ["name", "zip", "city", "tags", "phone1", "phone2"]
    for place, home in enumerate(status["moved"], 2):
        joins, value = " ".join(home["joins"]), f"{home['table']}.{home['columns'][-1]}"
        found = site.query(
            f"SELECT orders.id, {value} FROM orders {joins} WHERE {home['condition'] or 'true'} AND {value} IS NOT NULL"
        )
        assert sorted(found) == [(row[0], item) for row in old if row[place] for item in row[place].split(",")]
        assert all(text in planned and text in applied for text in (*home["joins"], value))
    assert "Before finish" not in cli("status", site.target, folder).out


TRIGGERS = {
    "sqlite": "CREATE TRIGGER latecomer AFTER INSERT ON {} BEGIN INSERT INTO log {}; END",
    "postgresql": """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO log {1}; RETURN NULL; END $$;
        CREATE TRIGGER latecomer AFTER INSERT ON {0} FOR EACH ROW EXECUTE FUNCTION f()""",
}


@hosted
@pytest.mark.parametrize("newcomer", ["view", "own trigger", "another's trigger"])
def test_finish_names_what_it_would_break(site, cli, newcomer):
    create_orders(site, after="CREATE TABLE log (what TEXT); CREATE TABLE notes (id INTEGER)")
    cli("plan", site.target, "orders", *ASSUME, "-o", site.folder / "m")
    cli("apply", site.target, site.folder / "m")
    uses = ("orders", "VALUES (NEW.city)") if newcomer == "own trigger" else ("notes", "SELECT o.city FROM orders o")
    site.run(
        "CREATE VIEW latecomer AS SELECT city FROM orders" if newcomer == "view" else TRIGGERS[site.name].format(*uses)
    )
    assert cli("finish", site.target, site.folder / "m").refused("latecomer")
    assert len(site.rows("orders")[0]) == 6


@migrating
def test_check_tests_all_that_the_steering_file_assumes(site, cli, monkeypatch):
    monkeypatch.chdir(site.folder)
    create_orders(site, after="CREATE TABLE zips (zip TEXT); INSERT INTO zips SELECT DISTINCT zip FROM orders")
    assert cli("check", site.target).refused("no unjoin.toml")
    steering = site.folder / "unjoin.toml"
    steering.write_text('[tables.orders]\nreject = ["zip -> city"]\n')
    assert cli("check", site.target).refused("assumes no dependency")
    steering.write_text(
        '[tables.orders]\nassume = ["cust -> name", "key(id)", "link(zip) -> zips(zip)", "index(qty)"]\n'
    )
    assert cli("check", site.target).status == 0
    site.run("INSERT INTO orders VALUES (9, 10, 1, 'Other', 'z9', 'Ulm')")
    drifted = cli("check", site.target, "--format", "json")
    assert (drifted.status, [each["holds"] for each in drifted.json["results"]]) == (1, [False, True, False])
    assert "2 of 3 assumptions fail" in cli("check", site.target, "orders").out
    site.run("DELETE FROM orders WHERE id = 9")
    cli("plan", site.target, "orders", "--only", "split", "-o", "m")
    assert cli("apply", site.target, "m", "--finish").status == 0
    assert "cust -> name holds in orders_flat" in cli("check", site.target).out


def test_the_hook_judges_a_schema_file_by_its_assumptions(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    _, *command = [*shlex.split(hook["entry"]), *hook["args"]]
    (tmp_path / "schema.sql").write_text("CREATE TABLE orders (id bigint PRIMARY KEY, zip text, city text);")
    assert cli(*command).status == 0
    (tmp_path / "unjoin.toml").write_text('[tables.orders]\nassume = ["zip -> city"]\n')
    judged = cli(*command)
    assert judged.status == 1 and "zip determines city" in judged.out and "0 values" not in judged.out


@migrating
def test_the_tables_of_a_framework_are_left_alone_unless_named(site, cli):
    def planned(*tables):
        return [each["source"] for each in cli("plan", site.target, *tables, "--format", "json").json["plans"]]

    for name in ("auth_user", "alembic_version"):
        site.create(name, {"id": "INTEGER", "name": "TEXT"}, [(number, f"n{number}") for number in range(40)])
    assert planned() == ["auth_user"]
    site.create("django_migrations", {"app": "TEXT"})
    assert (planned(), planned("auth_user")) == ([], ["auth_user"])
    assert cli("audit", site.target, "--format", "json").json["findings"] == []
