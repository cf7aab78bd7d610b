"""`apply --finish`, with its checks and its proof, on 1M sales rows that hide customers and products.

The baseline is a hand-written split of the same file in one transaction, with the same keys, indexes and view, and no
verification. Both are timed in this process, on fresh copies. Cases: `sqlite` and `duckdb`, or with `-tiny` for a quick
trial.
"""

import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import duckdb

import unjoin
from benchmarks.harness import Result
from benchmarks.shapes import shaped

ASSUMED = ["customer_id -> customer_name, town", "product_id -> product_name"]

BY_HAND = """
BEGIN;
CREATE TABLE customers (customer_id {integer} PRIMARY KEY, customer_name TEXT, town TEXT);
INSERT INTO customers SELECT DISTINCT customer_id, customer_name, town FROM sales;
CREATE TABLE products (product_id {integer} PRIMARY KEY, product_name TEXT);
INSERT INTO products SELECT DISTINCT product_id, product_name FROM sales;
CREATE TABLE sales_base (
  sale_id {integer} PRIMARY KEY, customer_id {integer} REFERENCES customers, product_id {integer} REFERENCES products,
  quantity {integer}, amount DOUBLE, returned {integer}, sold_on DATE
);
INSERT INTO sales_base SELECT sale_id, customer_id, product_id, quantity, amount, returned, sold_on FROM sales;
{indexes}
DROP TABLE sales;
CREATE VIEW sales AS SELECT * FROM sales_base JOIN customers USING (customer_id) JOIN products USING (product_id);
COMMIT;
"""
INDEXES = "CREATE INDEX by_customer ON sales_base (customer_id); CREATE INDEX by_product ON sales_base (product_id);"


def by_hand(engine, path):
    if engine == "sqlite":
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript(BY_HAND.format(integer="INTEGER", indexes=INDEXES))
    else:
        with duckdb.connect(path) as database:
            database.execute(BY_HAND.format(integer="BIGINT", indexes=""))


def applied(path, migration):
    with unjoin.connect(path) as db:
        db.apply(migration, finish=True)


def timed_on_copy(source, copy, action):
    times = []
    for _ in range(2):
        shutil.copyfile(source, copy)
        start = time.perf_counter()
        action(copy)
        times.append(time.perf_counter() - start)
    return min(times)


def run(*cases):
    for case in cases or ("sqlite", "duckdb"):
        yield measure(*case.split("-"))


def measure(engine, shape="long"):
    source = shaped(shape, engine)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        with unjoin.connect(source) as db:
            plan = db.plan(assume=ASSUMED)
            migration = plan.write(Path(folder, "migrations"))
        copy = Path(folder, f"copy.{engine}")
        ours = timed_on_copy(source, copy, lambda path: applied(path, migration))
        baseline = timed_on_copy(source, copy, lambda path: by_hand(engine, path))
    [split] = plan.plans
    note = f"{len(split.layout.tables)} tables against 3"
    return Result(f"{split.design.rows:,} rows, {engine}", ours, baseline, target=0.5, note=note)
