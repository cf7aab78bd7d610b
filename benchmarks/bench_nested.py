"""200,000 orders in JSON Lines, each with a customer, tags and lines, into keyed and proved tables of a DuckDB file.

unjoin's time is that of the whole `normalize` process. The peer is a process in which dlt loads the same file; install
it with `pip install "dlt[duckdb]"`, and name its Python in `UNJOIN_BENCH_DLT` if that is another. The second baseline
is hand-written DuckDB in this process, with no keys and no proof.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.harness import Result, best_of, cached, process, unjoin

ORDERS = 200_000

_DLT = """
import json, os, sys
os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
import dlt
source, folder = sys.argv[1:]
target = dlt.destinations.duckdb(f"{folder}/dlt.duckdb")
with open(source) as lines:
    dlt.pipeline("orders", pipelines_dir=folder, destination=target).run(map(json.loads, lines), table_name="orders")
"""
_BY_HAND = """
CREATE TEMP TABLE raw AS FROM read_json('{}');
CREATE TABLE customers AS SELECT DISTINCT customer.* FROM raw;
CREATE TABLE orders AS SELECT order_id, placed_at, status, customer.id AS customer_id FROM raw;
CREATE TABLE order_tags AS SELECT order_id, generate_subscripts(tags, 1) AS position, unnest(tags) AS tag FROM raw;
CREATE TABLE order_lines AS
  SELECT order_id, generate_subscripts(lines, 1) AS position, unnest(lines, recursive := true) FROM raw;
"""


def write_orders(path):
    draw = random.Random(1)
    tags = ["gift", "rush", "fragile", "bulk", "promo", "return", "insured", "signed"]
    with path.open("w") as file:
        for number in range(1, ORDERS + 1):
            who = draw.randrange(20_000)
            order = {
                "order_id": number,
                "placed_at": f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}",
                "status": draw.choice(["new", "paid", "shipped"]),
                "customer": {"id": who, "name": f"Customer {who * 7919 % 15_013}", "email": f"c{who}@example.org"},
                "tags": draw.sample(tags, draw.randint(0, 3)),
                "lines": [
                    {"sku": f"SKU-{draw.randrange(3000):04}", "quantity": draw.randint(1, 9), "price": price / 100}
                    for price in draw.sample(range(100, 20_000), draw.randint(1, 5))
                ],
            }
            print(json.dumps(order), file=file)


def run(*cases):
    source = cached(f"orders-{ORDERS}.jsonl", write_orders)
    with tempfile.TemporaryDirectory() as folder:
        new = Path(folder, "new.duckdb")
        ours = best_of(lambda: unjoin("normalize", source, "-o", new, "--force"), patience=10)
        with duckdb.connect(new) as database:
            [(made,)] = database.execute("SELECT count(*) FROM duckdb_tables() WHERE has_primary_key").fetchall()
        with duckdb.connect(Path(folder, "hand.duckdb")) as database:
            by_hand = best_of(lambda: database.execute(_BY_HAND.format(source)), repeats=1)
        yield Result("hand-written DuckDB", ours, by_hand, note=f"{made} keyed tables")
        if "dlt" in cases or not cases:
            python = os.environ.get("UNJOIN_BENCH_DLT", sys.executable)
            yield Result("dlt", ours, process(python, "-c", _DLT, source, folder)[0], target=10)
