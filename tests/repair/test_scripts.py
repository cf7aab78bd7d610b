"""A repair of a database is a script, which is run here by the engine's own driver."""

import pytest

import unjoin
from tests.repair import orders
from unjoin.engines.ddl import ddl_for
from unjoin.errors import UnjoinError

TYPES = dict.fromkeys(orders.COLUMNS, "TEXT") | dict.fromkeys(["order_id", "phone", "quantity"], "INTEGER")
on_sqlite = pytest.mark.engines("sqlite", reason="it is the same on every engine")


def repaired(site, edit=str):
    with site.connect() as db:
        script = edit(db.repair().script)
    site.run(script)
    return sorted(map(list, site.rows("orders_repaired" if site.name == "spark" else "orders")))


def test_the_script_gives_the_clean_rows(site):
    site.create("orders", TYPES, orders.dirty())
    assert repaired(site) == orders.clean()


@pytest.mark.engines("duckdb", reason="it stands in for Spark, which needs a server")
def test_an_engine_without_transactions_gets_a_table_beside_the_old(site, monkeypatch):
    site.create("orders", TYPES, orders.dirty())
    with site.connect() as db:
        monkeypatch.setattr(type(ddl_for(db.engine)), "is_transactional", False)
        script = db.repair().script
    site.run(script)
    assert [sorted(map(list, site.rows(name))) for name in ("orders", "orders_repaired")] == [
        orders.dirty(),
        orders.clean(),
    ]


@pytest.mark.engines("duckdb", "postgresql", reason="they have these types")
def test_keys_and_values_of_other_types(site):
    def typed(rows):
        return [[row[0], f"{int(row[1][1:]):08}-0000-4000-8000-00000000000a", *row[2:]] for row in rows]

    site.run("CREATE TYPE stage AS ENUM ('delivered', 'cancelled', 'returned', 'caxcelled', 'rexurned', 'dexivered')")
    types = {"customer_id": "UUID", "customer_name": "VARCHAR(40)", "phone": "NUMERIC(12, 0)", "status": "stage"}
    site.create("orders", TYPES | types, typed(orders.dirty()))
    assert [[row[0], str(row[1]), *row[2:]] for row in repaired(site)] == typed(orders.clean())


def test_values_stay_text(site):
    def awkward(rows):
        return [[*row[:2], f"{row[2]}'); --\r\n\\ ${{x}} %s", *row[3:]] for row in rows]

    site.create("orders", TYPES, awkward(orders.dirty()))
    assert repaired(site) == awkward(orders.clean())


def test_a_line_can_be_refused_and_a_suggestion_accepted(site):
    rows, expected = orders.dirty(), orders.clean()
    rows[5][3], expected[8][5] = None, rows[8][5]
    rows[9][4] += 1

    def edit(script):
        return "\n".join(line.replace("  -- (", "  (") for line in script.split("\n") if f"('{rows[8][5]}'" not in line)

    site.create("orders", TYPES, rows)
    assert repaired(site, edit) == expected


@pytest.mark.engines("sqlite", "duckdb", reason="they have NOCASE")
def test_a_collation_widens_no_correction(site):
    rows = orders.dirty()
    rows[0][3] = "LISBON"
    site.create("orders", TYPES | {"city": "TEXT COLLATE NOCASE"}, rows)
    with site.connect() as db:
        script = db.repair().script
    site.run(script.replace("'LISBON', 'Lisbon'", "'LISBON', 'changed'"))
    assert site.query("SELECT order_id FROM orders WHERE city = 'changed'") == [(1,)]


@on_sqlite
def test_the_command_writes_a_private_script_and_changes_nothing(site, cli):
    site.create("orders", TYPES, orders.dirty())
    site.run("CREATE VIEW recent AS SELECT * FROM orders")
    site.path.chmod(0o600)
    before, script = site.path.read_bytes(), site.folder / "repair.sql"
    assert "8 cells to correct. Wrote" in cli("repair", site.target, "-o", script).out
    assert (site.path.read_bytes(), script.stat().st_mode & 0o777) == (before, 0o600)
    assert "already exists" in cli("repair", site.target, "-o", script).err
    assert "the input itself" in cli("repair", site.target, "-o", site.target, "--force").err
    assert "not an ordinary table" in cli("repair", site.target, "recent").err
    [table] = cli("repair", site.target, "--format", "json").json["tables"]
    expected = {"column": "customer_name", "where": {"customer_id": "C108"}, "verdict": "misspelt", "rows": 1}
    assert expected | {"old": "Bexker Trading", "new": "Becker Trading", "usual_rows": 19} in table["corrections"]
    assert site.shell(script.read_text()).returncode == 0
    assert "No mistakes found in 1 table." in cli("repair", site.target, "-o", site.folder / "again.sql").out
    assert not (site.folder / "again.sql").exists()


@on_sqlite
def test_columns_that_a_constraint_binds_are_left(site):
    site.run("CREATE TABLE cities (name TEXT PRIMARY KEY)")
    site.create("orders", TYPES | {"city": "TEXT REFERENCES cities"}, orders.dirty())
    with site.connect() as db:
        [table] = db.repair("orders").tables
    assert {each.column for each in table.corrections} == {"customer_name", "status"}


@on_sqlite
def test_a_table_that_does_not_fit_is_refused(site):
    site.create("orders", TYPES, orders.dirty())
    with site.connect() as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(db.engine), "room", 2000)
        patch.setattr("unjoin.discovery.large.store.LEAST_ROWS", 2)
        with pytest.raises(unjoin.UnjoinError, match="raise --memory-limit"):
            db.repair()


@pytest.mark.not_on("spark", reason="its script writes another table")
@pytest.mark.parametrize(("side", "tied"), [("first", 0.1), ("last", 1e-7)])
def test_settling_makes_a_dependency_hold(site, side, tied):
    rows = [("a", 0.1), ("a", 1e-7), ("b", None), ("b", None), ("b", 2.5), ("c", 3.0), ("c", 4.0), ("c", 4.0)]
    site.create("t", {"k": "TEXT", "v": "DOUBLE"}, [*rows, (None, 1.0), (None, 2.0)])
    with site.connect() as db:
        script = db.repair(assume="k -> v", settle=side).script
        with pytest.raises(UnjoinError, match="no dependency to settle"):
            db.repair(settle=side)
    site.run(script)
    assert set(site.rows("t")) == {("a", tied), ("b", 2.5), ("c", 4.0), (None, 1.0), (None, 2.0)}
