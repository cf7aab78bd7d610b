"""`apply --finish` of one change of each kind on 1M rows, with its checks and its proof.

The baseline is the SQL that a person would write for the same result, in one transaction and with no check. On
PostgreSQL that holds its locks throughout, and unjoin's does not. Both are timed in this process, on fresh copies.
A case is a kind, an engine, or both as in `link-sqlite`. PostgreSQL needs the server that `.ci/servers` starts.
"""

import os
import shutil
import sqlite3
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
from sqlalchemy import make_url

import unjoin
from benchmarks.harness import Result
from benchmarks.servers import variable

ROWS = int(os.environ.get("UNJOIN_BENCH_ROWS", 1_000_000))
ENGINES = ("sqlite", "duckdb", "postgresql")


@dataclass(frozen=True)
class Case:
    setup: str
    """`{numbers}` is a table with the column n, from 1 to `ROWS`."""
    options: dict
    """For `plan`."""
    by_hand: dict
    """The statements for each engine. Those under None serve the others."""


def rebuilt(columns, values="*", after=""):
    """What SQLite and DuckDB need in the place of most ALTER TABLEs."""
    return f"""CREATE TABLE new_sales ({columns}); INSERT INTO new_sales SELECT {values} FROM sales;
        DROP TABLE sales; ALTER TABLE new_sales RENAME TO sales; {after}"""


def sales(customer="INTEGER", key=" PRIMARY KEY"):
    return f"sale_id INTEGER{key}, customer_id {customer}, quantity INTEGER, note TEXT"


CUSTOMERS = """CREATE TABLE customers (id INTEGER PRIMARY KEY);
    INSERT INTO customers SELECT n FROM {numbers} WHERE n <= 20000;"""
SALES = "INSERT INTO sales SELECT n, 1 + n * 131 % 19997, n % 9, 'note ' || (n % 1009) FROM {numbers};"
REFERRING = "INTEGER REFERENCES customers (id)"
BY_CUSTOMER = "CREATE INDEX by_customer ON sales (customer_id);"

CASES = {
    "key": Case(
        f"CREATE TABLE sales ({sales(key='')}); {SALES}",
        {"only": "key", "assume": "key(sale_id)"},
        {"sqlite": rebuilt(sales()), None: "ALTER TABLE sales ADD PRIMARY KEY (sale_id);"},
    ),
    "link": Case(
        f"{CUSTOMERS} CREATE TABLE sales ({sales()}); {SALES}",
        {"only": "link"},
        {
            "sqlite": rebuilt(sales(REFERRING), after=BY_CUSTOMER + "PRAGMA foreign_key_check;"),
            # A table that is renamed loses its tie to its parent.
            "duckdb": f"""CREATE TEMP TABLE kept AS FROM sales; DROP TABLE sales;
                CREATE TABLE sales ({sales(REFERRING)}); INSERT INTO sales FROM kept;""",
            None: f"ALTER TABLE sales ADD FOREIGN KEY (customer_id) REFERENCES customers; {BY_CUSTOMER}",
        },
    ),
    "index": Case(
        f"CREATE TABLE sales ({sales()}); {SALES}",
        {"only": "index", "assume": "index(customer_id)"},
        {None: BY_CUSTOMER},
    ),
}


def numbers(engine):
    if engine == "sqlite":
        counting = f"SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {ROWS}"
        return f"(WITH RECURSIVE s (n) AS ({counting}) SELECT n FROM s)"
    return f"generate_series(1, {ROWS}) AS s (n)"


def execute(engine, target, script):
    if engine == "sqlite":
        with closing(sqlite3.connect(target, isolation_level=None)) as database:
            database.executescript(script)
    elif engine == "duckdb":
        with duckdb.connect(target) as database:
            database.execute(script)
    else:
        import psycopg

        with psycopg.connect(target, autocommit=True) as database:
            database.execute(script)


@contextmanager
def database(engine, folder, original=None):
    """A new database, or a copy of one."""
    name = f"unjoin_bench_{uuid.uuid4().hex[:12]}"
    if engine != "postgresql":
        path = Path(folder, f"{name}.{engine}")
        yield str(shutil.copyfile(original, path) if original else path)
        path.unlink()
        return
    server = os.environ[variable(engine)]
    execute(
        engine, server, f"CREATE DATABASE {name} TEMPLATE {make_url(original).database if original else 'template0'}"
    )
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        execute(engine, server, f"DROP DATABASE {name} WITH (FORCE)")


def measure(kind, engine):
    case = CASES[kind]

    def applied(target):
        with unjoin.connect(target) as db:
            db.apply(migration, finish=True)

    def by_hand(target):
        execute(engine, target, f"BEGIN; {case.by_hand.get(engine) or case.by_hand[None]} COMMIT;")

    def timed(action):
        times = []
        while len(times) < 2 and sum(times) < 3:
            with database(engine, folder, original) as copy:
                start = time.perf_counter()
                action(copy)
                times.append(time.perf_counter() - start)
        return min(times)

    with tempfile.TemporaryDirectory() as folder, database(engine, folder) as original:
        execute(engine, original, case.setup.replace("{numbers}", numbers(engine)))
        if engine == "postgresql":
            execute(engine, original, "VACUUM ANALYZE")
        with unjoin.connect(original) as db:
            migration = db.plan(**case.options).write(Path(folder, "migrations"))
        return Result(f"{kind}, {engine}", timed(applied), timed(by_hand), target=0.5)


def run(*cases):
    available = [engine for engine in ENGINES if engine != "postgresql" or variable(engine) in os.environ]
    for case in cases or CASES:
        words = case.split("-")
        for kind in [word for word in words if word not in ENGINES] or CASES:
            yield from (measure(kind, engine) for engine in [word for word in words if word in ENGINES] or available)
