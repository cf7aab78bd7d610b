"""Every command that each engine supports, on four invented databases: 200 rows, 1M rows, 500 columns by 2,000 rows,
and 500 tables, of which 100 split.

Each is timed as a whole CLI process, with kernels cached, and then through the API in a warm process. Peak memory is
the CLI's. The baseline is a Python process that fetches every row once with the engine's driver.

PostgreSQL and Spark are the servers in UNJOIN_TEST_POSTGRESQL and UNJOIN_TEST_SPARK, on the same host; their memory is
not counted. There `verify` compares two databases, of which on PostgreSQL one is migrated. On Spark a command is
stopped after 120 s, and one that takes over 20 s is not repeated through the API. Name engines or shapes to run only
those, as in `commands:spark,tiny`.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import unjoin
from benchmarks import harness, servers
from benchmarks.harness import Result
from benchmarks.shapes import SHAPES, shaped

SPARK_CAP = 120
SPARK_PATIENCE = 20
_TIMED_OUT = 124

_FETCH_FILE = """
import sys, {0}
connection = {0}.connect(sys.argv[1])
for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
    cursor = connection.execute("SELECT * FROM " + table)
    while cursor.fetchmany(10_000): pass
"""
_FETCH_POSTGRESQL = """
import sys, psycopg
connection = psycopg.connect(sys.argv[1])
for (table,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall():
    cursor = connection.execute("SELECT * FROM " + table)
    while cursor.fetchmany(10_000): pass
"""
_FETCH_SPARK = """
import sys, warnings
warnings.simplefilter("ignore", FutureWarning)
from pyspark.sql.connect.session import SparkSession
server, _, database = sys.argv[1].partition("/;database=")
session = SparkSession(server)
for _, table, _ in session.sql("SHOW TABLES IN " + database).collect():
    session.table(database + "." + table).toArrow()
session.stop()
"""
FETCH_ALL = {
    "sqlite": _FETCH_FILE.format("sqlite3"),
    "duckdb": _FETCH_FILE.format("duckdb"),
    "postgresql": _FETCH_POSTGRESQL,
    "spark": _FETCH_SPARK,
}
SERVERS = ("postgresql", "spark")


class Command(NamedTuple):
    name: str
    database: object
    arguments: list
    call: Callable


def commands(engine, source, twin):
    """Later ones use what earlier ones wrote. `twin` has the same tables, and is left with them."""
    fit = ["sales", "--target", "amount", "--feature", "quantity"]
    mvd = "customer_id ->> customer_name"
    yield Command("inspect", source, [], lambda db: db.inspect())
    yield Command("check", source, ["sales", mvd], lambda db: db.check("sales", mvd))
    yield Command("discover", source, ["sales"], lambda db: db.discover("sales"))
    yield Command("audit", source, [], lambda db: db.audit())
    yield Command("regress fit", source, fit, lambda db: db.regress.fit("sales", target="amount", features=[fit[-1]]))
    with tempfile.TemporaryDirectory() as folder:
        plans, new = Path(folder, "migrations"), twin
        if engine != "spark":
            script = Path(folder, "repair.sql")
            yield Command("repair", source, ["-o", script], lambda db: db.repair(output=script))
        yield Command("models", source, [], lambda db: db.models())
        yield Command("plan", source, ["-o", plans], lambda db: db.plan().write(plans))
        if engine not in SERVERS:
            new = Path(folder, f"new.{engine}")
            yield Command("normalize", source, ["-o", new], lambda db: db.normalize(new))
        if engine != "spark":
            yield Command("apply", twin, [plans], lambda db: db.apply(plans))
            yield Command("status", twin, [plans], lambda db: db.status(plans))
            yield Command("finish", twin, [plans], lambda db: db.finish(plans))
        yield Command("verify", source, [new], lambda db: db.verify(new))
        if engine != "spark":
            yield Command("revert", twin, [plans], lambda db: db.revert(plans))


@contextmanager
def twins(shape, engine):
    if engine in SERVERS:
        with servers.hosted(shape, engine) as urls:
            yield urls
    else:
        source = shaped(shape, engine)
        with tempfile.TemporaryDirectory() as folder:
            yield source, shutil.copy(source, folder)


def through_api(command):
    start = time.perf_counter()
    with unjoin.connect(command.database) as db:
        command.call(db)
    return time.perf_counter() - start


def through_cli(engine, command):
    """Its seconds and its peak memory."""
    cap = ("timeout", SPARK_CAP) if engine == "spark" else ()
    words = (*command.name.split(), command.database, *command.arguments)
    has_findings = (1,) if command.name == "audit" else ()
    return harness.process(*cap, sys.executable, "-m", "unjoin", *words, ok=(0, *has_findings, _TIMED_OUT))


def measured(engine, shape):
    with twins(shape, engine) as (source, twin):
        baseline, _ = harness.process(sys.executable, "-c", FETCH_ALL[engine], source)
        timings = [through_cli(engine, command) for command in commands(engine, source, twin)]
    with twins(shape, engine) as (source, twin):  # a revert leaves dropped columns on PostgreSQL
        for command, (seconds, peak) in zip(commands(engine, source, twin), timings, strict=True):
            case = f"{engine}, {shape}: {command.name}"
            if engine != "spark" or seconds <= SPARK_PATIENCE:
                yield Result(case, seconds, baseline, note=f"{peak:,.0f} MB; API {through_api(command):.2f} s")
            elif seconds < SPARK_CAP:
                yield Result(case, seconds, baseline, note=f"{peak:,.0f} MB")
            else:
                yield Result(case, None, baseline, note=f"stopped after {SPARK_CAP} s")


def run(*cases):
    if unknown := set(cases).difference(FETCH_ALL, SHAPES):
        sys.exit(f"no case {min(unknown)}; choose from {', '.join([*FETCH_ALL, *SHAPES])}")
    for engine in [name for name in FETCH_ALL if name in cases] or FETCH_ALL:
        if engine in SERVERS and servers.variable(engine) not in os.environ:
            yield Result(engine, None, note=f"skipped: {servers.variable(engine)} is not set")
            continue
        with twins("tiny", engine) as databases:  # warms our imports, and Spark's compiler
            for command in commands(engine, *databases):
                through_api(command)
        for shape in [name for name in SHAPES if name in cases] or SHAPES:
            yield from measured(engine, shape)
