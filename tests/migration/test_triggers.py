"""The user's triggers, views and full-text indexes do what they did before a split, or block it."""

import pytest

from tests.migration.support import (
    ORDERS,
    create_orders,
    each_name,
    entity,
    migrated,
    on_sqlite,
    refused,
    revert,
    round_trip,
    rows,
    schema,
    why_skipped,
)

TRIGGERS = """
CREATE TABLE log (event, id, city);
CREATE TRIGGER added AFTER INSERT ON orders BEGIN INSERT INTO log VALUES ('+', NEW.id, NEW.city); END;
CREATE TRIGGER counted AFTER INSERT ON orders WHEN new.qty IS NULL
  BEGIN UPDATE orders SET qty = 7 WHERE rowid = new.rowid; END;
CREATE TRIGGER changed AFTER UPDATE OF qty ON orders WHEN NEW.qty > 0 OR 1
  BEGIN INSERT INTO log VALUES ('~', OLD.id, NEW.qty); END;
CREATE TRIGGER removed AFTER DELETE ON "orders" BEGIN INSERT INTO log VALUES ('-', old.id, old."city"); END;
CREATE TRIGGER vetted BEFORE INSERT ON orders BEGIN SELECT RAISE(ABORT, 'no Eve') WHERE NEW.name = 'Eve'; END;
CREATE TABLE refunds (sale);
CREATE TRIGGER refunded AFTER INSERT ON refunds BEGIN DELETE FROM orders WHERE id = NEW.sale; END;
CREATE VIRTUAL TABLE search USING fts5 (city, content = orders, content_rowid = id);
INSERT INTO search (search) VALUES ('rebuild');
CREATE TRIGGER indexed AFTER INSERT ON orders BEGIN INSERT INTO search (rowid, city) VALUES (NEW.id, NEW.city); END;
"""
WRITES = "UPDATE {0} SET qty = 9 WHERE id = 1; UPDATE {0} SET id = 4 WHERE id = 3; INSERT INTO refunds VALUES (5);"


@on_sqlite
@each_name
@pytest.mark.parametrize("towns", [{}, {"surrogate": "town_id"}])
def test_triggers_do_just_what_they_did_before(site, towns, old_name, rows_in, flat):
    twin = site.sibling("twin")
    for each in (site, twin):
        create_orders(each, after=TRIGGERS)
    folder = migrated(site, {"orders": (*ORDERS[:2], entity("towns", "zip city", "zip", **towns))}, old_name=old_name)
    twin.run(f"INSERT INTO orders (cust, name, zip, city) VALUES (12, 'Cy', 'z2', 'Kiel'); {WRITES.format('orders')}")
    site.run(f"INSERT INTO {rows_in} (cust) VALUES (12); {WRITES.format(rows_in)}")
    for query in (
        "SELECT * FROM log",
        "SELECT * FROM {} ORDER BY id",
        "SELECT rowid, city FROM search('Kiel') WHERE rowid = 6",
    ):
        assert site.query(query.format(flat)) == twin.query(query.format("orders")) != []
    refused(
        site, f"UPDATE customers SET name = 'Eve' WHERE cust = 10; INSERT INTO {rows_in} (cust) VALUES (10)", "no Eve"
    )
    revert(site, folder)
    assert schema(site) == schema(twin)


@on_sqlite
@each_name
def test_a_full_text_index_on_row_ids_reads_from_the_main_table(site, old_name, rows_in, flat):
    search = "CREATE VIRTUAL TABLE search USING fts5 (qty, content = 'orders'); INSERT INTO search (search) VALUES"
    create_orders(site, id="INT PRIMARY KEY", after=f"UPDATE orders SET rowid = id * 10; {search} ('rebuild')")

    def found():
        assert site.query("SELECT rowid, qty FROM search('4')") == [(50, 4)]

    round_trip(site, when_finished=found, old_name=old_name)
    found()


@on_sqlite
@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ("CREATE TRIGGER t AFTER UPDATE ON orders BEGIN SELECT NEW.city; END", "trigger t needs city to stay"),
        ("CREATE TRIGGER t AFTER UPDATE OF name ON orders BEGIN SELECT 1; END", "trigger t needs name to stay"),
        ("CREATE TRIGGER t AFTER INSERT ON other BEGIN UPDATE orders SET name = ''; END", "writes to orders with name"),
        ("CREATE TRIGGER t AFTER INSERT ON other BEGIN INSERT INTO orders SELECT 9, 1, 1, 1, 1, 1; END", "writes to"),
        ("CREATE VIEW v AS SELECT o.rowid, * FROM other, main.orders AS o", "view v needs both the rowid"),
        ("CREATE VIRTUAL TABLE s USING fts5 (city, content = orders)", "by the rowid of orders"),
    ],
)
def test_what_would_stop_working_blocks_by_name(site, after, reason):
    create_orders(site, after=f"CREATE TABLE other (x); {after}")
    assert reason in why_skipped(site)


@on_sqlite
@each_name
@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO other SELECT x.rowid || o.city FROM other x JOIN orders o ON o.id = x.name",
        "INSERT INTO other (name) SELECT o.rowid FROM other, main.orders AS o",
        "INSERT INTO other SELECT (SELECT _rowid_) FROM (orders)",
        "INSERT INTO other SELECT orders.city FROM other JOIN other AS again ON 1, [orders] WHERE orders.qty > 1",
        "INSERT INTO other SELECT count(*) FROM (SELECT DISTINCT * FROM orders) WHERE zip = 'z1'",
        "INSERT INTO orders (rowid, cust) VALUES (9, 10); "
        "DELETE FROM other WHERE other.name IN (SELECT rowid FROM orders)",
        "UPDATE orders SET qty = 1 WHERE orders.rowid = 2; INSERT INTO other SELECT sum(qty) FROM orders",
        "DELETE FROM orders WHERE id = 1; UPDATE other SET name = (SELECT count(*) FROM orders AS o)",
    ],
)
def test_other_tables_triggers_are_rewritten_to_do_what_they_did(site, statement, old_name, rows_in, flat):
    twin = site.sibling("twin")
    trigger = f"CREATE TABLE bell (n); CREATE TRIGGER t AFTER INSERT ON bell BEGIN {statement}; END"
    for each in (site, twin):
        create_orders(each, after=f"CREATE TABLE other (name); INSERT INTO other VALUES (1); {trigger}")
    migrated(site, old_name=old_name)
    for each in (site, twin):
        each.run("INSERT INTO bell VALUES (1)")
    assert rows(site, "other") == rows(twin, "other") != ["(1,)"]


@on_sqlite
def test_the_applications_own_functions_block_only_where_they_would_have_to_run(site):
    create_orders(site, after="CREATE VIEW sorted AS SELECT title_sort(name) FROM orders")
    site.run("CREATE TRIGGER t AFTER INSERT ON orders BEGIN SELECT uuid4(); END")
    before = schema(site)
    revert(site, migrated(site))
    assert schema(site) == before
    with site.driver() as driver:
        driver.create_collation("ours", lambda a, b: 0)
        driver.execute("CREATE INDEX i ON orders (name COLLATE ours)")
    assert "only by its own application" in why_skipped(site)
