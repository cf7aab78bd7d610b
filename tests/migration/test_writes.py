"""Writes through the view, and what `revert` makes of rows written since."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.migration.support import (
    ORDERS,
    create_orders,
    entity,
    factor,
    main,
    migrated,
    migrating,
    on_sqlite,
    refused,
    revert,
    rows,
    state,
    writing,
)
from unjoin import UnjoinError

GARDEN = {"t": (factor("places", "plant place"), factor("colours", "plant colour"))}


def create_garden(site):
    site.run("CREATE TABLE t (plant TEXT, place TEXT, colour TEXT)")
    site.insert("t", [*(("rose", p, c) for p in "ab" for c in "xy"), ("fern", "a", "x")])


def refuses(site, statement, naming):
    before = state(site)
    refused(site, statement, naming)
    assert state(site) == before


@on_sqlite
def test_inserts_take_defaults_and_deletes_take_entities_with_their_last_row(site):
    create_orders(site, qty="INTEGER NOT NULL DEFAULT (1 + 1)", city='TEXT DEFAULT "Ulm"')
    migrated(site)
    site.run("PRAGMA foreign_keys = ON; INSERT INTO orders (cust, name, zip) VALUES ('13', 'Di', 3)")
    assert site.query("SELECT * FROM orders WHERE id = 6") == [(6, 13, 2, "Di", "3", "Ulm")]
    site.run("PRAGMA foreign_keys = ON; DELETE FROM orders WHERE id IN (1, 3, 6)")
    assert sorted(site.rows("customers")) == [(10, "Ann", "z1"), (12, "Cy", "z2")]
    assert sorted(site.rows("towns")) == [("z1", "Bonn"), ("z2", "Kiel")]


@on_sqlite
def test_where_null_and_the_default_are_both_in_use_an_insert_must_say_which(site):
    create_orders(site, qty="INTEGER DEFAULT 1", after="UPDATE orders SET qty = NULL WHERE id = 2")
    migrated(site)
    refuses(site, "INSERT INTO orders SELECT 9, cust, qty, name, zip, city FROM orders WHERE id = 2", "write to sales")
    site.run("INSERT INTO orders VALUES (9, 10, 7, 'Ann', 'z1', 'Bonn'); UPDATE orders SET qty = NULL WHERE id = 1")
    assert site.query("SELECT id, qty FROM orders WHERE cust = 10 ORDER BY id") == [(1, None), (2, None), (9, 7)]


@on_sqlite
def test_an_entity_whose_last_row_is_replaced_stays_out_of_the_view_and_is_not_lost(site):
    create_orders(site)
    folder = migrated(site)
    site.run("INSERT OR REPLACE INTO orders VALUES (3, 10, 3, 'Ann', 'z1', 'Bonn')")
    assert site.query("SELECT id, cust FROM orders ORDER BY id") == [(1, 10), (2, 10), (3, 10), (5, 12)]
    with pytest.raises(UnjoinError, match="customers has rows that are in no row of orders"):
        revert(site, folder)


@writing
def test_a_shared_value_is_changed_in_its_own_table_and_an_unshared_one_anywhere(site):
    create_orders(site)
    migrated(site)
    refuses(site, "UPDATE orders SET name = 'Al' WHERE id = 1", "update customers")
    refuses(site, "UPDATE orders SET city = 'Ulm' WHERE id = 3", "update towns")
    insert = "INSERT OR REPLACE" if site.name == "sqlite" else "INSERT"
    refuses(site, f"{insert} INTO orders VALUES (9, 10, 1, 'ANN', 'z1', 'Bonn')", "update customers")
    refuses(site, "INSERT INTO orders VALUES (9, NULL, 1, 'Di', 'z1', 'Bonn')", "cust cannot be NULL")
    site.run("UPDATE orders SET name = 'Di', city = 'Ulm' WHERE id = 5")
    assert site.query("SELECT name, city FROM orders WHERE id = 5") == [("Di", "Ulm")]


@on_sqlite
def test_or_replace_cannot_push_out_another_entity(site):
    create_orders(site)
    migrated(site, {"orders": (*ORDERS[:2], entity("towns", "zip city", "zip", uniques=(("city",),)))})
    refuses(site, "INSERT OR REPLACE INTO orders VALUES (9, 13, 1, 'Di', 'z3', 'Bonn')", "another row of towns")


@writing
def test_one_side_of_an_mvd_is_written_in_its_own_table(site):
    create_garden(site)
    migrated(site, GARDEN)
    for statement in (
        "INSERT INTO t VALUES ('rose', 'c', 'x')",
        "DELETE FROM t WHERE plant = 'rose' AND place = 'a' AND colour = 'x'",
        "UPDATE t SET place = 'c' WHERE plant = 'rose' AND place = 'a' AND colour = 'x'",
    ):
        refuses(site, statement, "write to places or colours")
    site.run("UPDATE t SET place = place; INSERT INTO t VALUES ('fern', 'b', 'x'); DELETE FROM t WHERE plant = 'fern'")
    assert len(site.rows("places")) == len(site.rows("colours")) == 2


SHAPES = {
    "chain": (main("m", "a b", "", "e"), entity("e", "b c", "b", "f"), entity("f", "c d", "c")),
    "surrogates": (
        main("m", "a b", "", "e"),
        entity("e", "b c", "b", "f", surrogate="e_id", enforceable=False),
        entity("f", "c d", "c", surrogate="f_id", enforceable=False, optional=True),
    ),
    "spread key": (main("m", "a b", "", "e"), entity("e", "b c", "b"), entity("f", "a c d", "a c", enforceable=False)),
    "constant": (main("m", "a b c", "", "e"), entity("e", "d", "", surrogate="e_id", enforceable=False)),
    "factors": (
        factor("x", "a b", "e", enforceable=False),
        factor("y", "a c", enforceable=False),
        entity("e", "b d", "b"),
    ),
}
SHAPES["three factors"] = tuple(factor(f"x_{pair[0]}", pair, enforceable=False) for pair in ("a b", "b c", "c d"))
LATER = {
    "entity": (
        (main("m", "a b", "", "e"), entity("e", "b c d", "b")),
        {"e": (main("g", "b c", "b", "f"), entity("f", "c d", "c"))},
    ),
    "main table": (
        (main("m", "a b c", "a", "e"), entity("e", "b d", "b")),
        {"m": (main("g", "a b", "a", "f"), entity("f", "b c", "b"))},
    ),
    "factor": (
        (factor("x", "a b d", enforceable=False), factor("y", "a c", enforceable=False)),
        {"x": (factor("g", "a b", enforceable=False), factor("f", "a d", enforceable=False))},
    ),
}
"""A split, and a later migration's split of one of its tables."""
VALUES = st.sampled_from([None, 1, 1, 2, 1.0])
ROW = st.tuples(*[VALUES] * 4)
WRITE = st.tuples(st.sampled_from(["insert", "insert", "update", "delete"]), ROW, st.sampled_from("abcd"))


@on_sqlite
@pytest.mark.parametrize("shape", [*SHAPES, *LATER])
def test_a_write_does_what_it_would_do_to_a_table_or_nothing_at_all(site, shape):
    site.run("CREATE TABLE t (a, b INTEGER, c TEXT, d)")
    parts, later = LATER.get(shape) or (SHAPES[shape], None)
    migrated(site, {"t": parts})
    if later:
        migrated(site, later)
    accepted = []

    @settings(max_examples=40)
    @given(st.lists(WRITE, min_size=4, max_size=14))
    def compare(writes):
        with site.driver() as stored, closing(sqlite3.connect(":memory:", isolation_level=None)) as driver:
            stored.backup(driver)
            driver.executescript("PRAGMA foreign_keys = ON; CREATE TABLE model (a, b INTEGER, c TEXT, d)")
            for verb, row, column in writes:
                statement, values = {
                    "insert": ("INSERT INTO {} VALUES (?, ?, ?, ?)", row),
                    "update": (f"UPDATE {{}} SET {column} = ? WHERE a IS ?", row[:2]),
                    "delete": (f"DELETE FROM {{}} WHERE {column} IS ?", row[:1]),
                }[verb]
                try:
                    driver.execute(statement.format("t"), values)
                except sqlite3.IntegrityError:
                    pass
                else:
                    accepted.append(verb)
                    driver.execute(statement.format("model"), values)
                ours, theirs = (sorted(map(repr, driver.execute(f"SELECT * FROM {name}"))) for name in ("t", "model"))
                assert ours == theirs
            if not ours:
                assert not any(driver.execute(f"SELECT 1 FROM {part.name}").fetchall() for part in parts)

    compare()
    assert set(accepted) == {"insert", "update", "delete"}


@migrating
def test_revert_keeps_rows_written_since_and_refuses_to_drop_an_entity_without_rows(site):
    create_orders(site)
    folder = migrated(site)
    site.run("INSERT INTO customers VALUES (13, 'Di', 'z2')")
    before = state(site)
    with pytest.raises(UnjoinError, match="customers has rows that are in no row of orders"):
        revert(site, folder)
    site.shell((folder / "down.sql").read_text())
    assert state(site) == before
    site.run("INSERT INTO sales VALUES (6, 13, 1)")
    shown = rows(site, "orders")
    revert(site, folder)
    assert rows(site, "orders") == shown


@migrating
def test_revert_refuses_to_drop_a_factors_row_that_has_no_partner(site):
    create_garden(site)
    folder = migrated(site, GARDEN)
    site.run("INSERT INTO colours VALUES ('ivy', 'x')")
    with pytest.raises(UnjoinError, match="colours has rows"):
        revert(site, folder)


@migrating
def test_revert_refuses_where_two_copies_of_a_column_have_drifted(site):
    create_orders(site)
    folder = migrated(site, {"orders": (main("sales", "id cust qty name", "id", "customers"), *ORDERS[1:])})
    site.run("UPDATE customers SET name = 'Al' WHERE cust = 10")
    with pytest.raises(UnjoinError, match="disagree"):
        revert(site, folder)
