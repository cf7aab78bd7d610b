"""Invented databases of awkward shapes. Each has a table `sales` in which `customer_id -> customer_name`."""

import sqlite3
from contextlib import closing

import duckdb

from benchmarks.harness import cached
from benchmarks.inputs import copy_to_sqlite

SHAPES = {"tiny": (200, 0, 1), "long": (1_000_000, 0, 1), "wide": (2_000, 490, 1), "many": (200, 0, 500)}
"""Rows, further columns, and tables. One table in five hides its customers and products."""


def sales(rows, further, seed):
    def draw(salt, among, of="i"):
        return f"(hash({of}, {seed}, {salt}) % {among})::BIGINT"

    # One further column in five describes the customer.
    extras = "".join(
        f", {draw(100 + n, (2, 7, 40, 1000)[n % 4], 'i' if n % 5 else 'customer')} AS answer_{chr(97 + n % 26)}{n}x"
        for n in range(further)
    )
    return f"""
        SELECT i AS sale_id, customer AS customer_id, 'Customer ' || customer AS customer_name,
          'Town ' || {draw(1, 30, "customer")} AS town, product AS product_id, 'Product ' || product AS product_name,
          1 + {draw(2, 9)} AS quantity, {draw(3, 100_000)} / 100 AS amount, {draw(4, 2)} AS returned,
          DATE '2020-01-01' + {draw(5, 2000)}::INTEGER AS sold_on {extras}
        FROM (SELECT range AS i, {draw(6, rows // 10, "range")} AS customer, {draw(7, max(12, rows // 200), "range")}
          AS product FROM range({rows}))
    """


def shaped(shape, engine):
    rows, further, tables = SHAPES[shape]
    names = ["sales", *(f"sales_{number}" for number in range(1, tables))]

    def build_duckdb(path):
        with duckdb.connect(path) as database:
            for seed, name in enumerate(names):
                kept = "* EXCLUDE (customer_name, town, product_name)" if seed % 5 else "*"
                database.execute(f"CREATE TABLE {name} AS SELECT {kept} FROM ({sales(rows, further, seed)})")

    def build_sqlite(path):
        with duckdb.connect(source, read_only=True) as origin, closing(sqlite3.connect(path)) as database:
            for name in names:
                copy_to_sqlite(origin, name, database)

    source = cached(f"shape-{shape}.duckdb", build_duckdb)
    return source if engine == "duckdb" else cached(f"shape-{shape}.sqlite", build_sqlite)
