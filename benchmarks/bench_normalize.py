"""The whole `unjoin normalize` process, discovery and proof included, on TPC-H joined into one table of 53 columns.

The baseline is an expert who knows the answer: SELECT DISTINCT into the eight tables of a new file, with their primary
and foreign keys, then EXCEPT ALL both ways. SQLite has only EXCEPT, so there the expert also compares the counts, and
indexes the foreign keys as unjoin does. A second row has the expert's copy alone, with no check.

Cases: `duckdb` and `sqlite` (scale 0.2, 1.2M rows), the same with `-small` for a quick trial, and with `-x10` for 12M
rows, whose baseline is 11 times the same side's time on 1.2M. With `-limit`, 1.2M rows get `--memory-limit 1GB`,
which is the baseline of the peak.
"""

import functools
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb

from benchmarks.harness import Result, process, unjoin
from benchmarks.inputs import tpch_flat

SCALE = 0.2
LIMIT = 1000
_NOT_OURS = "not unjoin"

# Each table: the prefix of its own columns, its key, and the key of each table that it refers to. Parents first.
TABLES = {
    "region": ("r_", ["n_regionkey"], []),
    "nation": ("n_", ["c_nationkey"], ["region"]),
    "customer": ("c_", ["o_custkey"], ["nation"]),
    "orders": ("o_", ["l_orderkey"], ["customer"]),
    "part": ("p_", ["l_partkey"], []),
    "supplier": ("s_", ["l_suppkey"], []),
    "partsupp": ("ps_", ["l_partkey", "l_suppkey"], ["part", "supplier"]),
    "lineitem": ("l_", ["l_orderkey", "l_linenumber"], ["orders", "partsupp"]),
}


def columns_of(table, names):
    prefix, key, _ = TABLES[table]
    return [*key, *(name for name in names if name.startswith(prefix) and name not in key)]


def expert_statements(engine, types):
    for table, (_, key, parents) in TABLES.items():
        columns = columns_of(table, types)
        items = [*(f"{name} {types[name]}" for name in columns), f"PRIMARY KEY ({', '.join(key)})"]
        references = {parent: ", ".join(TABLES[parent][1]) for parent in parents}
        items += (f"FOREIGN KEY ({held}) REFERENCES {parent} ({held})" for parent, held in references.items())
        yield f"CREATE TABLE {table} ({', '.join(items)})"
        yield f"INSERT INTO {table} SELECT DISTINCT {', '.join(columns)} FROM old.flat"
        for parent, held in references.items():
            if engine == "sqlite" and not ", ".join(key).startswith(held):
                yield f"CREATE INDEX {table}_{parent} ON {table} ({held})"
    joins = " ".join(f"JOIN {table} USING ({', '.join(TABLES[table][1])})" for table in reversed(list(TABLES)[:-1]))
    yield f"CREATE VIEW joined AS SELECT {', '.join(types)} FROM lineitem {joins}"


def expert(engine, source, output, checked):
    connect = duckdb.connect if engine == "duckdb" else lambda path: sqlite3.connect(path, isolation_level=None)
    with closing(connect(output)) as database:
        database.execute(f"ATTACH '{source}' AS old" + (" (READ_ONLY)" if engine == "duckdb" else ""))
        if engine == "duckdb":
            types = {row[0]: row[1] for row in database.execute("DESCRIBE old.flat").fetchall()}
        else:
            types = {row[1]: row[2] for row in database.execute("PRAGMA old.table_info(flat)")}
            database.execute("PRAGMA cache_size = -200000")
        for statement in ("BEGIN", *expert_statements(engine, types), "COMMIT"):
            database.execute(statement)
        if checked == "unchecked":
            return
        minus = "EXCEPT ALL" if engine == "duckdb" else "EXCEPT"
        checks = [
            f"SELECT count(*) FROM (SELECT * FROM {one} {minus} SELECT * FROM {other})"
            for one, other in (("old.flat", "joined"), ("joined", "old.flat"))
        ]
        if engine == "sqlite":
            checks.append("SELECT (SELECT count(*) FROM old.flat) - (SELECT count(*) FROM joined)")
        assert not any(database.execute(check).fetchone()[0] for check in checks)


def entities_found(output):
    import unjoin as api

    with api.connect(output) as db:
        tables = db.engine.catalog.select()
        names = db.engine.catalog.table("flat").column_names
    found = [set(table.column_names) for table in tables]
    return f"{sum(set(columns_of(table, names)) in found for table in TABLES)} of 8 tables exactly, in {len(found)}"


def ours(engine, scale, *options):
    """The seconds, the peak memory in MB, and a note."""
    source = tpch_flat(scale, engine)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        output = Path(folder, f"ours.{engine}")
        seconds, memory = unjoin("normalize", source, "-o", output, *options)
        return seconds, memory, f"{entities_found(output)}; peak {memory:,.0f} MB"


def theirs(engine, scale, checked):
    source = tpch_flat(scale, engine)
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        return process(sys.executable, "-m", __name__, engine, source, Path(folder, f"expert.{engine}"), checked)


def run(*cases):
    timed = functools.cache(ours)
    copied = functools.cache(lambda engine, scale: theirs(engine, scale, "unchecked")[0])
    for case in cases or (f"{e}{size}" for size in ("", "-x10", "-limit") for e in ("duckdb", "sqlite")):
        engine, _, size = case.partition("-")
        if size == "x10":
            seconds, _, note = timed(engine, 10 * SCALE)
            yield Result(f"TPC-H {10 * SCALE:g}, {engine}", seconds, 11 * timed(engine, SCALE)[0], 1, note=note)
            large, small = (copied(engine, scale) for scale in (10 * SCALE, SCALE))
            yield Result(f"TPC-H {10 * SCALE:g}, {engine}, the expert's copy alone", large, 11 * small, note=_NOT_OURS)
        elif size == "limit":
            seconds, memory, note = timed(engine, SCALE, "--memory-limit", f"{LIMIT}MB")
            yield Result(
                f"TPC-H {SCALE}, {engine}, peak", memory, LIMIT, 1, "MB", f"{seconds:.0f} s; {note.split(';')[0]}"
            )
        else:
            scale = 0.01 if size == "small" else SCALE
            (seconds, _, note), (baseline, memory) = timed(engine, scale), theirs(engine, scale, "checked")
            yield Result(f"TPC-H {scale}, {engine}", seconds, baseline, 3.5, note=f"{note} against {memory:,.0f} MB")
            yield Result(
                f"TPC-H {scale}, {engine}, the expert's copy alone", copied(engine, scale), baseline, note=_NOT_OURS
            )


if __name__ == "__main__":
    expert(*sys.argv[1:])
