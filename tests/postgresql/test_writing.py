"""Writes through the view, alone and against a rival."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.postgresql.conftest import ORDERS
from tests.postgresql.test_migrating import texts, wait_until_blocked

psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.engines("postgresql", reason="about PostgreSQL's triggers and locks")

WRITES = [
    "INSERT INTO orders (customer, name, price) VALUES (7, 'new', 1.50) RETURNING id, ticket, product, mood, doubled",
    "INSERT INTO orders (customer, name, mood) VALUES (7, 'new', NULL), (8, 'other', 'rushed') RETURNING mood",
    "UPDATE orders SET price = price + 1 WHERE customer = 1 RETURNING id, touched, doubled",
    "UPDATE orders SET name = 'renamed' WHERE customer = 8 RETURNING name",
    "UPDATE orders SET customer = 7, name = 'new' WHERE customer = 8 RETURNING id",
    "UPDATE rushed SET name = name RETURNING id",
    "UPDATE orders SET follows = 100 WHERE id = 120 RETURNING id",
    "DELETE FROM orders WHERE customer = 1 RETURNING id",
    "DELETE FROM products WHERE code = 'coat' RETURNING code",
]


@pytest.fixture
def applied(site, planned):
    def apply(*arguments, **options):
        folder = planned(*arguments, **options)
        with site.connect() as db:
            db.apply(folder)
        return folder

    return apply


def test_the_view_answers_writes_as_the_table_does(orders, applied):
    table = orders.sibling("table")
    table.run(ORDERS)
    folder = applied()
    for write in WRITES:
        assert sorted(orders.query(write), key=repr) == sorted(table.query(write), key=repr), write
        for name in ("orders", "parcels", "log"):
            assert texts(orders, name) == texts(table, name), write
    with orders.connect() as db:
        db.revert(folder)
    assert orders.query(WRITES[0]) == table.query(WRITES[0])
    assert texts(orders) == texts(table)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        ("INSERT INTO orders (id, customer, name) VALUES (1, 7, 'new')", "GENERATED ALWAYS"),
        ("UPDATE orders SET id = 1 WHERE id = 130", "GENERATED ALWAYS"),
        ("INSERT INTO orders (customer, name) VALUES (7, '-')", '"named"'),
        ("UPDATE orders SET slot = '[1,2]'", "exclusion"),
        ("INSERT INTO parcels VALUES (1)", '"of_order"'),
    ],
)
def test_a_refused_write_changes_nothing(orders, applied, write, words):
    applied()
    before = texts(orders)
    with pytest.raises(psycopg.Error, match=words):
        orders.run(write)
    assert texts(orders) == before


def race(site, first, second):
    """Begin `second` while `first` is uncommitted, and give the error that it ends with."""
    with site.driver() as rival, ThreadPoolExecutor() as pool:
        with rival.transaction():
            rival.execute(first)
            waiting = pool.submit(site.run, second)
            wait_until_blocked(site)
        return waiting.exception()


def test_no_update_is_lost(orders, applied):
    applied()
    raise_price = "UPDATE orders SET price = price + 1 WHERE id = 100"
    assert isinstance(race(orders, raise_price, raise_price), psycopg.errors.SerializationFailure)
    assert orders.query("SELECT price FROM orders WHERE id = 100") == [(Decimal(2),)]


def test_rivals_share_an_entity_and_cannot_change_it_for_each_other(orders, applied):
    applied()
    add = "INSERT INTO orders (customer, name) VALUES ({}, 'new')".format
    assert race(orders, add(7), add(7)) is None
    orders.run(f"{add(8)}; {add(9)}")
    assert "share name" in str(race(orders, add(8), "UPDATE orders SET name = 'mine' WHERE customer = 8"))
    assert race(orders, add(9), "DELETE FROM orders WHERE customer = 9") is None
    found = orders.query("SELECT customer, name FROM orders WHERE customer > 6 ORDER BY 1")
    assert found == [(7, "new"), (7, "new"), (8, "new"), (8, "new"), (9, "new")]


def test_rivals_cannot_multiply_the_sides_of_an_mvd(site, applied):
    site.load("garden")
    applied("garden", assume=())
    add = "INSERT INTO garden VALUES ('{0}', 'fern', '{0}', 'none')".format
    assert "other rows" in str(race(site, add("a"), add("b")))
    assert site.query("SELECT count(*) FROM garden WHERE plant = 'fern'") == [(1,)]


def test_a_key_that_is_null_or_too_long_to_index(site, applied):
    site.run("""CREATE TABLE t AS SELECT n, nullif(n % 4, 0) AS v,
        (SELECT string_agg(md5(i || '.' || nullif(n % 4, 0)), '') FROM generate_series(1, 400) i) AS k
        FROM generate_series(1, 12) n""")
    rows = texts(site, "t")
    applied("t", assume=["k -> v"], reject=["v -> k"])
    site.run("INSERT INTO t SELECT n + 20, v, k FROM t; DELETE FROM t WHERE n > 20")
    assert texts(site, "t") == rows


@pytest.mark.parametrize(
    "key",
    [
        "md5({}::text)::uuid",
        "'10.0.0.0/8'::inet + {}",
        "('10.0.0.0'::inet + {})::cidr",
        "('0:0:0:0:0:' || {})::macaddr",
    ],
)
def test_an_identifier_or_an_address_is_a_natural_key(site, applied, key):
    site.run(f"CREATE TABLE t AS SELECT n, {key.format('(n % 4)')} AS k, n % 2 AS v FROM generate_series(1, 12) n")
    rows = texts(site, "t")
    applied("t", assume=["k -> v"])
    with site.connect() as db:
        [entity] = [table for table in db.engine.catalog.tables if table.column_names == ("k", "v")]
        assert entity.primary_key.columns == ("k",)
        assert len(db.check("t", "k -> n").witnesses) > 1
    site.run("INSERT INTO t SELECT n + 20, k, v FROM t; DELETE FROM t WHERE n > 20")
    assert texts(site, "t") == rows
