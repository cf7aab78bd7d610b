"""Every command on four invented databases: 200 rows, 1M rows, 500 columns by 2,000 rows, and 500 tables,
of which 100 split.

The figure is the whole CLI process, with kernels cached. The note gives its peak memory and the same call through the
API in a warm process. The baseline is a Python process that fetches every row once with the engine's driver.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import unjoin
from benchmarks import harness
from benchmarks.harness import Result
from benchmarks.shapes import SHAPES, shaped

FETCH_ALL = """
import sys, importlib
connection = importlib.import_module(sys.argv[1]).connect(sys.argv[2])
for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
    cursor = connection.execute(f"SELECT * FROM {table}")
    while cursor.fetchmany(10_000): pass
"""


def commands(source, folder):
    """Each command's name, database, further arguments and API call. Later ones use what earlier ones wrote."""
    copy, new, plans = shutil.copy(source, folder), folder / f"new{source.suffix}", folder / "migrations"
    fit = ["sales", "--target", "amount", "--feature", "quantity"]
    mvd = "customer_id ->> customer_name"
    yield "inspect", source, [], lambda db: db.inspect()
    yield "check", source, ["sales", mvd], lambda db: db.check("sales", mvd)
    yield "discover", source, ["sales"], lambda db: db.discover("sales")
    yield "audit", source, [], lambda db: db.audit()
    yield "regress fit", source, fit, lambda db: db.regress.fit("sales", target="amount", features=["quantity"])
    yield "plan", source, ["-o", plans], lambda db: db.plan().write(plans)
    yield "normalize", source, ["-o", new], lambda db: db.normalize(new)
    yield "verify", source, [new], lambda db: db.verify(new)
    [migration] = plans.iterdir()
    yield "apply", copy, [migration], lambda db: db.apply(migration)
    yield "revert", copy, [migration], lambda db: db.revert(migration)


def through_api(source):
    with tempfile.TemporaryDirectory() as folder:
        for name, database, _, call in commands(source, Path(folder)):
            start = time.perf_counter()
            with unjoin.connect(database) as db:
                call(db)
            yield name, time.perf_counter() - start


def run(*shapes):
    for engine in ("sqlite", "duckdb"):
        dict(through_api(shaped("tiny", engine)))  # imports
        for shape in shapes or SHAPES:
            source = shaped(shape, engine)
            baseline, _ = harness.process(sys.executable, "-c", FETCH_ALL, engine.replace("sqlite", "sqlite3"), source)
            api = dict(through_api(source))
            with tempfile.TemporaryDirectory() as folder:
                for name, database, arguments, _ in commands(source, Path(folder)):
                    seconds, peak = harness.unjoin(*name.split(), database, *arguments, ok=(0, 1))
                    note = f"{peak:,.0f} MB; API {api[name]:.2f} s"
                    yield Result(f"{engine}, {shape}: {name}", seconds, baseline, note=note)
