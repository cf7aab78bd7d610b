"""SQLite's view stands in for the table: each write has the effect that it has on an unsplit twin, or none."""

import sqlite3

import pytest

from tests.migration.support import (
    ORDERS,
    apply,
    create_orders,
    entity,
    factor,
    main,
    migrated,
    on_sqlite,
    revert,
    state,
    why_skipped,
    written,
)
from unjoin import UnjoinError

pytestmark = on_sqlite

SURROGATE = (*ORDERS[:2], entity("towns", "zip city", "zip", surrogate="town_id"))
LOG = "CREATE TABLE log (what);"


def is_taken(site, create, splits, write, enforced="ON"):
    """Whether the view takes a write. Either way the reverted database, row ids included, must match the twin."""
    twin, taken = site.sibling("twin"), True
    for each in (site, twin):
        create(each)
    folder = migrated(site, splits)
    try:
        site.run(f"PRAGMA foreign_keys = {enforced}; {write}")
    except sqlite3.IntegrityError:
        taken = False
    else:
        twin.run(f"PRAGMA foreign_keys = {enforced}; {write}")
    revert(site, folder)
    assert state(site) == state(twin)
    if "orders" in splits:
        assert site.query("SELECT rowid, id FROM orders ORDER BY 1") == twin.query(
            "SELECT rowid, id FROM orders ORDER BY 1"
        )
    return taken


def on_orders(site, write, parts=ORDERS, enforced="ON", **arguments):
    return is_taken(site, lambda each: create_orders(each, **arguments), {"orders": parts}, write, enforced)


@pytest.mark.parametrize("enforced", ["ON", "OFF"])
@pytest.mark.parametrize(
    ("write", "taken"),
    [
        ("INSERT OR IGNORE INTO orders VALUES (1, 13, 1, 'Di', 'z3', 'Ulm')", False),
        ("INSERT OR IGNORE INTO orders SELECT id + 1, cust, qty, name, zip, city FROM orders", True),
        ("UPDATE OR IGNORE orders SET qty = qty - 2", True),
        ("UPDATE OR IGNORE orders SET id = 1, cust = 13 WHERE id = 5", False),
        ("UPDATE OR IGNORE orders SET id = 1, name = 'Di' WHERE id = 5", False),
        ("UPDATE OR IGNORE orders SET qty = -1, city = 'Ulm' WHERE id = 5", False),
        ("INSERT OR REPLACE INTO orders VALUES (1, 13, 1, 'Di', 'z3', 'Ulm')", True),
        ("UPDATE orders SET qty = qty + 1, cust = cust + 10", True),
        ("UPDATE orders SET qty = '7', cust = '13', name = 8 WHERE id = 5", True),
        ("DELETE FROM orders WHERE city = 'Bonn'", True),
    ],
)
def test_conflict_clauses_and_writes_of_many_rows(site, write, taken, enforced):
    assert on_orders(site, write, enforced=enforced, qty="INTEGER CHECK (qty > 0)") == taken


@pytest.mark.parametrize(("parts", "taken"), [(ORDERS, True), (SURROGATE, False)])
@pytest.mark.parametrize(("definition", "first", "second"), [("TEXT COLLATE NOCASE", "'z'", "'Z'"), ("", 1, 1.0)])
def test_a_key_that_is_equal_but_not_identical_is_not_respelt(site, parts, taken, definition, first, second):
    write = f"INSERT INTO orders VALUES (8, 13, 1, 'Di', {first}, 'Ulm'), (9, 14, 1, 'Ed', {second}, 'Ulm')"
    assert on_orders(site, write, parts, zip=definition) == taken


@pytest.mark.parametrize(
    "write",
    [
        "INSERT OR REPLACE INTO t VALUES ('rose', 'A', 'x')",
        "INSERT OR IGNORE INTO t VALUES ('ivy', 'a', '')",
        "UPDATE OR IGNORE t SET colour = ''",
        "UPDATE OR IGNORE t SET place = NULL",
    ],
)
def test_no_conflict_clause_half_writes_an_mvd(site, write):
    def create(each):
        each.run("CREATE TABLE t (plant TEXT, place TEXT COLLATE NOCASE, colour TEXT CHECK (colour <> ''))")
        each.insert("t", [("rose", "a", "x")])

    assert not is_taken(
        site, create, {"t": (factor("places", "plant place"), factor("colours", "plant colour"))}, write
    )


def test_an_update_of_many_rows_does_not_undo_what_triggers_and_cascades_did_meanwhile(site):
    after = """UPDATE orders SET follows = 1 WHERE id = 5;
        CREATE TRIGGER t AFTER UPDATE OF id ON orders BEGIN UPDATE orders SET qty = qty + 10 WHERE qty % 10 = 4; END"""
    parts = (main("sales", "id cust qty follows", "id", "customers"), *ORDERS[1:])
    more = "follows INTEGER REFERENCES orders ON UPDATE CASCADE"
    assert on_orders(site, "UPDATE orders SET id = id + 100", parts, more=more, after=after)


@pytest.mark.parametrize(("rows", "taken"), [("id = 1", True), ("id < 3", False)])
def test_a_row_without_a_key_is_not_missed_once_a_trigger_has_changed_it(site, rows, taken):
    after = "CREATE TRIGGER t AFTER DELETE ON orders BEGIN UPDATE orders SET qty = qty - 1; END"
    parts = (main("sales", "id cust qty", "", "customers"), *ORDERS[1:])
    assert on_orders(site, f"DELETE FROM orders WHERE {rows}", parts, id="INTEGER", after=after) == taken


COMPARISONS = [
    "NEW.name = 'DI'",
    "'DI' = NEW.name",
    "NEW.name NOT IN ('DI')",
    "CASE NEW.name WHEN 'DI' THEN 1 END",
    "(SELECT count(*) FROM marks WHERE marks.exact = NEW.name)",
    "(SELECT count(*) FROM marks WHERE NEW.city = marks.loose)",
    "'' || NEW.name = 'DI'",
    "NEW.zip = 3",
    "NEW.city = 'ULM' COLLATE NOCASE",
]


def test_a_value_that_a_trigger_now_looks_up_compares_as_it_did(site):
    logging = "".join(f"INSERT INTO log VALUES ({n} || ':' || quote({each}));" for n, each in enumerate(COMPARISONS))
    after = f"""{LOG} CREATE TABLE marks (exact, loose COLLATE NOCASE); INSERT INTO marks VALUES ('DI', 'ULM');
        CREATE TRIGGER t AFTER INSERT ON orders BEGIN {logging} END"""
    write = "INSERT INTO orders VALUES (9, 13, 1, 'Di', '3', 'Ulm')"
    assert on_orders(site, write, name="TEXT COLLATE NOCASE", after=after)


def test_a_delete_trigger_blocks_if_a_cascade_would_take_its_values_first(site):
    after = f"{LOG} CREATE TRIGGER t AFTER DELETE ON orders BEGIN INSERT INTO log VALUES (OLD.name); END"
    create_orders(site, city="TEXT REFERENCES cities ON DELETE CASCADE", after=after)
    assert "cascade" in why_skipped(site)


@pytest.mark.parametrize("ids", ["", "UPDATE orders SET rowid = id"])
@pytest.mark.parametrize(
    ("write", "taken"),
    [
        ("DELETE FROM orders WHERE id = 2", True),
        ("INSERT INTO orders (qty) VALUES (1)", False),
        ("INSERT OR REPLACE INTO orders (id) VALUES (1)", False),
        ("UPDATE OR REPLACE orders SET id = 1 WHERE id = 2", False),
    ],
)
def test_a_new_integer_key_keeps_row_ids_and_invents_no_values(site, ids, write, taken):
    assert on_orders(site, write, id="INTEGER", after=ids) == taken


def test_a_key_that_was_the_row_id_at_planning_must_still_be(site):
    create_orders(site, id="INTEGER", after="UPDATE orders SET rowid = id")
    folder = written(site)
    site.run("INSERT INTO orders VALUES (70, 10, 1, 'Ann', 'z1', 'Bonn')")
    with pytest.raises(UnjoinError, match="plan again"):
        apply(site, folder)
