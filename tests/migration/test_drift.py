"""A migration runs on a database that differs in ways that do not concern it, and otherwise says what differs."""

import pytest

from tests.migration.shells import CHILD
from tests.migration.support import (
    ROW_IDS,
    apply,
    create_orders,
    each_name,
    finish,
    migrated,
    migrating,
    on_duckdb,
    on_sqlite,
    revert,
    state,
    status,
    written,
)
from unjoin import UnjoinError


@migrating
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("INSERT INTO orders VALUES (9, 10, 1, 'ANN', 'z1', 'Bonn')", "do not fit the plan"),
        ("INSERT INTO orders VALUES (9, NULL, 1, 'Di', 'z1', 'Bonn')", "do not fit the plan"),
        ("CREATE INDEX late ON orders (name)", "index late"),
        ("CREATE VIEW late AS SELECT {row_id} AS place, city FROM orders", "view late"),
        ("CREATE TABLE Towns (zip TEXT, city TEXT)", "already has towns"),
    ],
)
def test_a_stale_plan_changes_nothing_and_says_why(site, folder, change, words):
    site.run(change.format(row_id=ROW_IDS[site.name]))
    before = state(site)
    with pytest.raises(UnjoinError, match=words):
        apply(site, folder, finish=True)
    if status(site, folder).state == "applied":  # PostgreSQL has committed the first step
        revert(site, folder)
    assert state(site) == before
    assert site.shell((folder / "up_and_finish.sql").read_text()).stderr
    assert site.name == "postgresql" or state(site) == before


@migrating
@pytest.mark.parametrize(
    "change",
    [
        "CREATE INDEX late ON notes (sale)",
        "CREATE INDEX late ON orders (qty)",
        "ALTER TABLE notes ADD COLUMN late TEXT",
        "CREATE TABLE late (sale INTEGER REFERENCES orders (id))",
        "CREATE VIEW late AS SELECT qty FROM orders",
    ],
)
def test_a_migration_travels_to_a_database_that_has_more(site, folder, change):
    site.run(change)
    before = state(site)
    if site.name == "duckdb" and "VIEW" not in change:  # it builds a table's children again too
        with pytest.raises(UnjoinError, match=r"late|notes"):
            apply(site, folder, finish=True)
    else:
        apply(site, folder)
        finish(site, folder)
        assert any("late" in f"{name} {text}" for _, _, name, text in state(site)[0])
        revert(site, folder)
    assert state(site) == before


@migrating
def test_a_migration_travels_to_an_empty_database_that_was_spelt_otherwise(site, folder):
    other, is_sqlite = site.sibling("other"), site.name == "sqlite"
    other.run(f"""CREATE TABLE "orders" (
        "id" INTEGER PRIMARY KEY {"AUTOINCREMENT" * is_sqlite},
        cust INTEGER, qty INTEGER, name TEXT, zip TEXT, city TEXT);
        {CHILD.format("ON DELETE CASCADE" * is_sqlite).partition(";")[0]}""")
    apply(other, folder)
    finish(other, folder)
    assert (other.rows("orders_flat"), other.rows("towns"), status(other, folder).state) == ([], [], "finished")


@migrating
def test_a_column_of_another_type_is_named(site, folder):
    other = site.sibling("other")
    create_orders(other, cust="BIGINT")
    with pytest.raises(UnjoinError, match=r"(?i)lacks the planned column orders.cust integer|a different table orders"):
        apply(other, folder)


@migrating
def test_new_rows_that_fit_and_unrelated_objects_do_not_make_a_plan_stale(site, folder):
    site.run("INSERT INTO orders VALUES (9, 13, 1, 'Di', 'z1', 'Bonn'); CREATE TABLE orders_2 (towns TEXT)")
    apply(site, folder, finish=True)
    site.run("CREATE VIEW later AS SELECT qty FROM orders")
    revert(site, folder)
    assert len(site.rows("later")) == 5


@migrating
@pytest.mark.parametrize(
    "change",
    [
        "CREATE INDEX late ON customers (name)",
        "ALTER TABLE customers ADD COLUMN late TEXT",
        "CREATE VIEW late AS SELECT 1 FROM towns",
    ],
)
def test_revert_does_not_drop_or_break_what_was_added_to_the_new_tables(site, change):
    create_orders(site)
    folder = migrated(site)
    site.run(change)
    with pytest.raises(UnjoinError, match=r"late|table customers"):
        revert(site, folder)
    assert site.rows("towns")


@migrating
def test_revert_loses_an_unused_entity_only_on_request(site):
    create_orders(site)
    folder = migrated(site)
    site.run("DELETE FROM orders WHERE id = 5")
    with pytest.raises(UnjoinError, match=r"customers has rows that are in no row of orders.*--drop-unused"):
        revert(site, folder)
    revert(site, folder, drop_unused=True)
    assert len(site.rows("orders")) == 3


@on_duckdb
def test_revert_does_not_drop_a_default_a_not_null_or_a_comment_that_was_added(site):
    create_orders(site)
    folder = migrated(site)
    for change, undo in (
        ("ALTER TABLE orders ALTER qty SET DEFAULT 1", "ALTER TABLE orders ALTER qty DROP DEFAULT"),
        ("ALTER TABLE orders ALTER qty SET NOT NULL", "ALTER TABLE orders ALTER qty DROP NOT NULL"),
        ("COMMENT ON TABLE orders IS 'ours'", "COMMENT ON TABLE orders IS NULL"),
        ("COMMENT ON COLUMN orders.qty IS 'ours'", "COMMENT ON COLUMN orders.qty IS NULL"),
    ):
        site.run(change)
        with pytest.raises(UnjoinError, match="unplanned"):
            revert(site, folder)
        site.run(undo)
    revert(site, folder)


@migrating
def test_plan_names_an_unfinished_migration_that_the_new_one_could_not_follow(site, cli, tmp_path):
    for table in ("orders", "quotes", "notes"):
        site.create(table, dict.fromkeys(("id", "cust", "zip"), "INTEGER"), [(n, n % 5, n % 5 // 2) for n in range(30)])

    def plan(table, entity):
        options = "--only", "split", "--assume", "cust -> zip", "--name", f"{entity}=cust", "-o", tmp_path / "out"
        return " ".join(cli("plan", site.target, table, *options).out.split())

    assert "cannot run after" not in plan("orders", "customers")
    assert "cannot run after" not in plan("notes", "writers")
    assert "cannot run after" in plan("quotes", "customers")
    assert cli("apply", site.target, tmp_path / "out", "--finish").refused("already has customers")


@migrating
@each_name
def test_columns_that_were_added_to_the_table_outlast_a_revert(site, old_name, rows_in, flat):
    create_orders(site, after=CHILD.format(""))
    folder = migrated(site, old_name=old_name)
    for column in ("late TEXT DEFAULT 'it''s, new'", '"later on" INTEGER'):
        site.run(f"ALTER TABLE {rows_in} ADD COLUMN {column}")
    site.run(f"""UPDATE {rows_in} SET late = nullif('n' || id, 'n2'), "later on" = id * 7""")
    added, old = site.query(f'SELECT late, "later on" FROM {rows_in} ORDER BY id'), sorted(site.rows(flat))
    revert(site, folder)
    assert sorted(site.rows("orders")) == [(*row, *more) for row, more in zip(old, added, strict=True)]
    site.run("INSERT INTO orders (id) VALUES (99)")
    assert site.query("SELECT late FROM orders WHERE id = 99") == [("it's, new",)]
    if old_name == "view":
        site.run("DELETE FROM orders WHERE id = 99")
        with pytest.raises(UnjoinError, match=r"late|different table orders"):
            apply(site, folder, finish=True)


@on_sqlite
@pytest.mark.needs_sqlite("3.37")
def test_an_added_column_is_carried_by_row_id_and_fires_no_trigger(site):
    trigger = "CREATE TRIGGER t AFTER UPDATE ON orders BEGIN INSERT INTO log VALUES (1); END"
    create_orders(site, id="INTEGER", options="STRICT", after=f"CREATE TABLE log (n); {trigger}")
    apply(site, folder := written(site))
    site.run("""ALTER TABLE orders ADD late ANY; ALTER TABLE orders ADD twice INT AS (qty * 2);
        UPDATE orders SET late = '00' || id, rowid = 50 - id; DELETE FROM log; CREATE INDEX by_late ON orders (late)""")
    before = site.query(query := "SELECT rowid, id, late, twice FROM orders INDEXED BY by_late ORDER BY late")
    for step in (finish, revert):
        step(site, folder)
        assert (site.query(query), site.rows("log")) == (before, [])
