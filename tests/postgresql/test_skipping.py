"""A following trigger never waits for another transaction. What it skips is reported, and done later."""

import pytest

from tests.migration.stages import command, on_postgresql, status
from tests.migration.support import create_orders, factor, written

pytestmark = on_postgresql

ORDER = "INSERT INTO orders VALUES ({}, {}, 1, '{}', 'z1', 'Bonn')"
OTHER_CUSTOMER = ORDER.format(30, 30, "Eve")


def applied(site, splits=None):
    folder = written(site, splits)
    command(site, "apply", folder)
    return folder


def overtaken(site, held, *writes):
    """Commit some writes while another session holds its own open, and then roll that one back."""
    with site.driver() as first, site.driver() as second:
        first.execute(f"BEGIN; {held}")
        second.execute("SET statement_timeout = '5s'")
        for write in writes:
            second.execute(write)
        first.execute("ROLLBACK")


def lag(site, folder):
    found = status(site, folder)
    return found.contradictions, found.behind


def name_of(site, customer):
    return site.query(f"SELECT name FROM customers WHERE cust = {customer}")


def notes(site):
    [(table,)] = site.query("SELECT relname FROM pg_class WHERE relname ~ '^unjoin.*_skipped_'")
    return len(site.rows(table))


@pytest.mark.parametrize("key", ["INTEGER PRIMARY KEY", "INTEGER"])
def test_a_later_write_adds_the_entity_that_was_skipped(site, key):
    create_orders(site, id=key)
    folder = applied(site)
    moving = "UPDATE orders SET qty = 7 WHERE id = 21"
    overtaken(site, ORDER.format(20, 19, "Di"), ORDER.format(21, 19, "Di"), moving, ORDER.format(22, 22, "Flo"))
    assert (name_of(site, 19), name_of(site, 22), lag(site, folder)) == ([], [("Flo",)], (0, 1))
    with site.driver() as writer, writer.transaction():
        writer.execute(OTHER_CUSTOMER)
        assert writer.execute("SHOW lock_timeout").fetchall() == [("0",)]
    assert (name_of(site, 19), lag(site, folder), notes(site)) == ([("Di",)], (0, 0), 0)


def test_status_says_what_is_behind_and_apply_catches_up(site, cli):
    create_orders(site)
    folder, stranger = applied(site), site.role()
    site.run(f"GRANT SELECT ON orders TO {stranger.name}")
    overtaken(site, "SELECT FROM customers FOR UPDATE", "UPDATE orders SET name = 'Al' WHERE cust = 10")
    assert cli("status", site.target, folder, "--format", "json").json["migrations"][0]["behind"] == 2
    assert "for 2 rows. Run unjoin apply" in " ".join(cli("status", site.target, folder).out.split())
    assert "is unknown" in " ".join(cli("status", stranger.url, folder).out.split())
    assert site.query(f"SELECT relname FROM pg_class WHERE relacl::text ~ '{stranger.name}'") == [("orders",)]
    assert "would catch up with 2 rows" in cli("apply", site.target, folder, "--dry-run").out
    assert name_of(site, 10) == [("Ann",)]
    assert "have caught up with 2 rows" in cli("apply", site.target, folder).out
    assert (name_of(site, 10), lag(site, folder)) == ([("Al",)], (0, 0))
    assert cli("apply", site.target, folder).refused("already applied")


@pytest.mark.parametrize("key", ["INTEGER PRIMARY KEY", "INTEGER"])
def test_a_skipped_value_never_overwrites_a_newer_one(site, key):
    create_orders(site, id=key)
    folder = applied(site)
    overtaken(site, "SELECT FROM customers FOR UPDATE", "UPDATE orders SET name = 'Al' WHERE cust = 10")
    site.run("UPDATE customers SET name = 'Alma' WHERE cust = 10")
    site.run(OTHER_CUSTOMER)
    assert (name_of(site, 10), lag(site, folder), notes(site)) == ([("Alma",)], (0, 0), 0)


def test_a_statement_does_not_wait_at_each_of_its_rows(site):
    create_orders(
        site, after="INSERT INTO orders SELECT n, 10, 1, 'Ann', 'z1', 'Bonn' FROM generate_series(101, 598) n"
    )
    applied(site)
    with site.driver() as first, site.driver() as second:
        first.execute("BEGIN; SELECT FROM customers FOR UPDATE")
        second.execute("BEGIN; UPDATE orders SET name = 'Al' WHERE cust = 10")
        [(waits,)] = second.execute("SELECT length(current_setting('unjoin.waits'))")
        second.execute("COMMIT")
        first.execute("ROLLBACK")
    assert 0 < waits < 250 < notes(site) == 500
    site.run(OTHER_CUSTOMER)
    assert name_of(site, 10) == [("Al",)]


def test_rows_are_noted_when_the_new_table_cannot_even_be_read(site):
    create_orders(site)
    folder = applied(site)
    overtaken(site, "LOCK customers", ORDER.format(21, 19, "Di"))
    site.run(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {ORDER.format(22, 22, 'Flo')}; COMMIT")
    assert lag(site, folder) == (0, 1)
    site.run(OTHER_CUSTOMER)
    assert name_of(site, 19) == [("Di",)]


def test_a_write_is_taken_even_if_it_cannot_be_noted(site):
    create_orders(site)
    folder = applied(site)
    [(table,)] = site.query("SELECT relname FROM pg_class WHERE relname ~ '^unjoin.*_skipped_'")
    overtaken(site, f"LOCK {table}; {ORDER.format(20, 19, 'Di')}", ORDER.format(21, 19, "Di"), OTHER_CUSTOMER)
    assert (name_of(site, 30), lag(site, folder)) == ([("Eve",)], (0, 1))
    command(site, "finish", folder)
    assert name_of(site, 19) == [("Di",)]


def test_the_sides_of_an_mvd_catch_up_with_inserts_and_deletes(site):
    site.run("""CREATE TABLE garden (plant TEXT, place TEXT, colour TEXT);
        INSERT INTO garden VALUES ('rose', 'a', 'x'), ('rose', 'b', 'x'), ('fern', 'a', 'x')""")
    folder = applied(site, {"garden": (factor("places", "plant place"), factor("colours", "plant colour"))})
    adding = "INSERT INTO garden VALUES ('ivy', 'a', 'x')"
    overtaken(site, f"{adding}; SELECT FROM places FOR UPDATE", adding, "DELETE FROM garden WHERE place = 'b'")
    assert lag(site, folder) == (0, 2)
    site.run("INSERT INTO garden VALUES ('oak', 'c', 'y')")
    assert sorted(site.rows("places")) == [("fern", "a"), ("ivy", "a"), ("oak", "c"), ("rose", "a")]
    assert (lag(site, folder), notes(site)) == ((0, 0), 0)


@pytest.mark.parametrize("remedy", ["write", "apply"])
def test_children_catch_up(site, remedy):
    site.run("""CREATE TABLE posts (id int PRIMARY KEY, tags text);
        INSERT INTO posts SELECT n, (ARRAY['red, blue', 'green, red', 'blue'])[n % 3 + 1]
        FROM generate_series(1, 60) n""")
    with site.connect() as db:
        folder = db.plan("posts", only=["unnest"]).write(site.folder / "m")
        db.apply(folder)
    writes = "UPDATE posts SET tags = 'pink, red' WHERE id = 1", "DELETE FROM posts WHERE id = 2"
    overtaken(site, "SELECT FROM post_tags FOR UPDATE", *writes)
    assert lag(site, folder) == (0, 2)
    site.run("INSERT INTO posts VALUES (99, 'red')") if remedy == "write" else command(site, "apply", folder)
    assert sorted(row for row in site.rows("post_tags") if row[0] <= 2) == [(1, 1, "pink"), (1, 2, "red")]
    assert lag(site, folder) == (0, 0)


@pytest.mark.parametrize("remedy", ["write", "apply"])
def test_exceptions_catch_up(site, remedy):
    site.load("shop")
    with site.connect() as db:
        folder = db.plan("shipments", only=["split"]).write(site.folder / "m")
        db.apply(folder)
    adding = "INSERT INTO shipments VALUES ({}, 1, '{}', '{}', 1)"
    mistyping = (
        "UPDATE shipments SET carrier_name = 'odd' WHERE shipment_id IN (SELECT shipment_id FROM shipments_exceptions)"
    )
    odd = len(site.rows("shipments_exceptions"))
    held = f"{adding.format(900, 'NEW', 'Newco')}; SELECT FROM shipments_exceptions FOR UPDATE"
    overtaken(site, held, adding.format(901, "NEW", "Newco"), mistyping)
    assert lag(site, folder) == (0, odd + 1)
    site.run(adding.format(902, "OWL", "Owl post")) if remedy == "write" else command(site, "apply", folder)
    assert site.query("SELECT original_text FROM shipments_exceptions") == [("odd",)] * odd
    assert site.query("SELECT carrier_name FROM carriers WHERE carrier_code = 'NEW'") == [("Newco",)]
    assert lag(site, folder) == (0, 0)
