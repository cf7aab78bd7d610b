"""`db.audit()` against fetching every row of every table once with the engine's own driver.

Both open the file afresh and run in this process, after the imports, and each is the best of up to three runs. The
audit meets its target if it takes at most 10 times as long as the reading, or at most 1 s. Generated cases are tables
by rows, with 8 columns; each table refers to another without saying so, and one in five hides an entity.
"""

import random
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb

import unjoin
from benchmarks.harness import Result, best_of, cached, data

SHARED = {
    **dict.fromkeys(("chinook", "employees", "northwind", "sakila", "university", "world"), "databases"),
    **dict.fromkeys(("calibre_metadata", "mendeleev"), "applications"),
}
DRIVERS = {"sqlite": sqlite3.connect, "duckdb": duckdb.connect}


def build_many(engine, tables, rows, path):
    chance = random.Random(0)
    with closing(DRIVERS[engine](path)) as database:
        for number in range(tables):
            values = []
            for row in range(rows):
                place = chance.randrange(25)
                town = place // 2 if number % 5 == 0 else chance.randrange(12)
                day = f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
                values.append(
                    f"({row}, {chance.randrange(rows)}, 'name {chance.getrandbits(24):x}', 'Z{place}', 'town {town}', "
                    f"{chance.uniform(1, 500):.2f}, {chance.randint(1, 9)}, '{day}')"
                )
            database.execute(
                f"CREATE TABLE t{number} (id INTEGER PRIMARY KEY, t{(number + 1) // 2}_id INTEGER, name TEXT, "
                "zip TEXT, town TEXT, price DOUBLE, quantity INTEGER, made_on DATE)"
            )
            database.execute(f"INSERT INTO t{number} VALUES {', '.join(values)}")
        database.commit()


def read_everything(engine, path):
    with closing(DRIVERS[engine](path)) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            database.execute(f'SELECT * FROM "{table}"').fetchall()


def audit(path):
    with unjoin.connect(path) as db:
        return db.audit()


def run(*cases):
    for case in cases or (*SHARED, "500x200-sqlite", "500x200-duckdb", "500x2000-sqlite"):
        if case in SHARED:
            engine, path = "sqlite", data(f"{SHARED[case]}/{case}.sqlite")
        else:
            tables, rows, engine = case.replace("x", "-").split("-")
            path = cached(f"audit-{tables}x{rows}.{engine}", partial(build_many, engine, int(tables), int(rows)))
        audit(Path(__file__).parent.parent / "fixtures" / f"shop.{engine}")
        ours, reading = best_of(partial(audit, path)), best_of(partial(read_everything, engine, path))
        allowed = max(10 * reading, 1.0)
        note = f"{ours / reading:.1f} times the reading; allowed {allowed:.2f} s"
        yield Result(case, ours, reading, target=reading / allowed, note=note)
