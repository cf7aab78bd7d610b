"""`apply --finish` of a split into three tables of pairs, with its checks and its proof, on their join of 1M rows.

The baseline is a hand-written split in one transaction, with the same keys and view. It is timed without any
verification, and again with the count that shows the join to be the table. Cases: `sqlite` and `duckdb`.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb

import unjoin
from benchmarks.bench_apply import applied, timed_on_copy
from benchmarks.harness import Result, cached
from benchmarks.inputs import copy_to_sqlite

AGENTS = """
CREATE TABLE agents AS SELECT a AS agent_id, c AS company_id, p AS product_id
FROM range(400) AS x (a), range(400) AS y (c), range(400) AS z (p)
WHERE hash(a || ' ' || c, 1) % 4 = 0 AND hash(c || ' ' || p, 2) % 4 = 0 AND hash(a || ' ' || p, 3) % 4 = 0
"""
PAIRS = {"ac": ("agent_id", "company_id"), "ap": ("agent_id", "product_id"), "cp": ("company_id", "product_id")}
JOINED = "ac JOIN ap USING (agent_id) JOIN cp USING (company_id, product_id)"


def source_for(engine):
    def build_duckdb(path):
        with duckdb.connect(path) as database:
            database.execute(AGENTS)

    def build_sqlite(path):
        with duckdb.connect(source, read_only=True) as origin, closing(sqlite3.connect(path)) as database:
            copy_to_sqlite(origin, "agents", database)

    source = cached("agents.duckdb", build_duckdb)
    return source if engine == "duckdb" else cached("agents.sqlite", build_sqlite)


def by_hand(engine, path, *, is_counted):
    with closing(
        sqlite3.connect(path, isolation_level=None) if engine == "sqlite" else duckdb.connect(path)
    ) as database:
        database.execute("BEGIN")
        for name, (one, other) in PAIRS.items():
            database.execute(f"CREATE TABLE {name} ({one} BIGINT, {other} BIGINT, PRIMARY KEY ({one}, {other}))")
            database.execute(f"INSERT INTO {name} SELECT DISTINCT {one}, {other} FROM agents")
        if is_counted:
            distinct = "SELECT count(*) FROM (SELECT DISTINCT * FROM agents)"
            counts = f"SELECT (SELECT count(*) FROM {JOINED}), (SELECT count(*) FROM agents), ({distinct})"
            assert len(set(database.execute(counts).fetchone())) == 1
        database.execute("DROP TABLE agents")
        database.execute(f"CREATE VIEW agents AS SELECT * FROM {JOINED}")
        database.execute("COMMIT")


def run(*cases):
    for engine in cases or ("sqlite", "duckdb"):
        yield from measure(engine)


def measure(engine):
    source = source_for(engine)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        with unjoin.connect(source) as db:
            plan = db.plan(form="5nf")
            migration = plan.write(Path(folder, "migrations"))
        copy = Path(folder, f"copy.{engine}")
        ours = timed_on_copy(source, copy, lambda path: applied(path, migration))
        bare = timed_on_copy(source, copy, lambda path: by_hand(engine, path, is_counted=False))
        counted = timed_on_copy(source, copy, lambda path: by_hand(engine, path, is_counted=True))
    case = f"{plan.plans[0].design.rows:,} rows, {engine}"
    yield Result(case, ours, bare, target=0.5, note="the baseline verifies nothing")
    yield Result(case, ours, counted, note="the baseline counts the join")
