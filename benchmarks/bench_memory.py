"""Planning a table that does not fit in memory.

The table is invented order lines, four to an order, with their orders, customers and products joined in.

- duckdb: the whole `unjoin plan --memory-limit 2GB` process on 50M rows. The baseline of its peak memory is the limit.
- spark: `plan` with the default limit, on the server in UNJOIN_TEST_SPARK, at two sizes ten times apart. Full scans
  are the rows that Spark's own metrics say its file scans gave, over the rows of the table. Bytes are those of every
  Arrow result that reached this process. The baseline of the larger size is the smaller one's figure.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb

import unjoin
from benchmarks.harness import Result, cached, process
from benchmarks.inputs import from_query

DUCKDB_ROWS = 50_000_000
SPARK_ROWS = (250_000, 2_500_000)
LIMIT_MB = 2000
KEYS = {("order_id", "line"), ("order_id",), ("customer_id",), ("product_id",)}


def order_lines(rows):
    def draw(of, salt, among):
        return f"(hash(hash({of}, {salt})) % {among})::INTEGER"

    return f"""
        SELECT order_id, line, DATE '2020-01-01' + {draw("order_id", 1, 2000)} AS ordered_on, customer_id,
          'Customer ' || customer_id AS customer_name, {draw("customer_id", 2, 90_000)} / 100 AS credit, product_id,
          'Product ' || product_id AS product_name, 1 + {draw("i", 3, 9)} AS quantity,
          {draw("i", 4, 10**5)} / 100 AS amount
        FROM (
          SELECT range AS i, (range // 4 + 1)::INTEGER AS order_id, (range % 4 + 1)::INTEGER AS line,
            1 + {draw("range // 4", 5, rows // 100)} AS customer_id, 1 + {draw("range", 6, 5000)} AS product_id
          FROM range({rows})
        )
    """


def run(*cases):
    if "duckdb" in cases or not cases:
        yield from _duckdb()
    if "spark" in cases or (not cases and "UNJOIN_TEST_SPARK" in os.environ):
        yield from _spark(os.environ.get("UNJOIN_TEST_SPARK") or sys.exit("set UNJOIN_TEST_SPARK to a server's URL"))


def _duckdb():
    path = from_query(f"order-lines-{DUCKDB_ROWS}", "duckdb", "lines", order_lines(DUCKDB_ROWS))
    with tempfile.TemporaryDirectory() as folder:
        command = ("plan", path, "--memory-limit", f"{LIMIT_MB}MB", "-o", folder)
        seconds, peak = process(sys.executable, "-m", "unjoin", *command)
        [written] = Path(folder).glob("*/plan.json")
        _require_entities(json.loads(written.read_text())["plans"][0])
    yield Result(f"plan, {DUCKDB_ROWS:,} rows, DuckDB", seconds)
    yield Result("its peak memory", peak, LIMIT_MB, 1, "MB")


def _require_entities(plan):
    if (keys := {tuple(table["key"]) for table in plan["tables"]}) != KEYS:
        sys.exit(f"the plan has the wrong tables: {keys}")


def _spark(url):
    before = (None, None)
    for rows in SPARK_ROWS:
        path = cached(f"order-lines-{rows}.parquet", lambda to, n=rows: duckdb.sql(order_lines(n)).to_parquet(str(to)))
        with unjoin.connect(url) as db:
            # The tests' server interprets its queries, which suits only tiny tables.
            db.engine.session.conf.set("spark.sql.codegen.wholeStage", "true")
            db.engine.session.conf.set("spark.sql.codegen.factoryMode", "FALLBACK")
            db.engine.session.read.parquet(str(path.resolve())).createTempView("lines")
            start = time.perf_counter()
            with _metered(db.engine.session.client) as meter:
                [plan] = db.plan("lines").plans
        _require_entities(plan.to_document())
        figures = meter["scanned"] / rows, meter["bytes"] / 1e6
        yield Result(f"plan, {rows:,} rows, Spark", time.perf_counter() - start, note=f"{meter['queries']} queries")
        yield Result("its full scans", figures[0], before[0], unit="scans")
        yield Result("its bytes to the driver", figures[1], before[1], unit="MB")
        before = figures


@contextmanager
def _metered(client):
    """Count what passes through the one call by which Spark Connect fetches a result."""
    meter, fetch = {"queries": 0, "scanned": 0, "bytes": 0}, client.to_table

    def to_table(*arguments, **options):
        table, schema, execution = fetch(*arguments, **options)
        scans = (node for node in execution.metrics._metrics if node.name.startswith("Scan"))
        meter["scanned"] += sum(m.value for node in scans for m in node.metrics if m.name == "numOutputRows")
        meter["queries"] += 1
        meter["bytes"] += table.nbytes
        return table, schema, execution

    client.to_table = to_table
    try:
        yield meter
    finally:
        client.to_table = fetch
