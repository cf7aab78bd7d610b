"""The benchmarks' input databases, built once and cached. `engine` is "sqlite" or "duckdb"."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb

from benchmarks.harness import cached, data

_SQLITE_TYPES = {"BIGINT": "INTEGER", "INTEGER": "INTEGER", "DOUBLE": "REAL", "DECIMAL": "REAL", "DATE": "DATE"}

_TPCH_JOIN = """
SELECT * EXCLUDE (o_orderkey, c_custkey, ps_partkey, ps_suppkey, p_partkey, s_suppkey, n_nationkey, r_regionkey)
FROM '{0}/lineitem.parquet'
JOIN '{0}/orders.parquet' ON o_orderkey = l_orderkey
JOIN '{0}/customer.parquet' ON c_custkey = o_custkey
JOIN '{0}/partsupp.parquet' ON ps_partkey = l_partkey AND ps_suppkey = l_suppkey
JOIN '{0}/part.parquet' ON p_partkey = l_partkey
JOIN '{0}/supplier.parquet' ON s_suppkey = l_suppkey
JOIN '{0}/nation.parquet' ON n_nationkey = c_nationkey
JOIN '{0}/region.parquet' ON r_regionkey = n_regionkey
ORDER BY l_orderkey, l_linenumber
"""


def from_query(name, engine, table, query):
    """A database with one table, filled from a DuckDB query."""

    def build_duckdb(path):
        with duckdb.connect(path) as database:
            database.execute(f'CREATE TABLE "{table}" AS {query}')

    def build_sqlite(path):
        with duckdb.connect(source, read_only=True) as origin, closing(sqlite3.connect(path)) as database:
            copy_to_sqlite(origin, table, database)

    source = cached(f"{name}.duckdb", build_duckdb)
    return source if engine == "duckdb" else cached(f"{name}.sqlite", build_sqlite)


def copy_to_sqlite(origin, table, database):
    """Copy a table from a DuckDB connection to a SQLite one, with the types that a SQLite user would declare."""
    relation = origin.table(f'"{table}"')
    types = [_SQLITE_TYPES.get(str(declared).partition("(")[0], "TEXT") for declared in relation.types]
    columns = list(zip(relation.columns, types, strict=True))
    casts = {"INTEGER": "BIGINT", "REAL": "DOUBLE"}
    values = ", ".join(f'"{name}"::{casts.get(kind, "VARCHAR")}' for name, kind in columns)
    rows = origin.execute(f'SELECT {values} FROM "{table}"')
    definitions = ", ".join(f'"{name}" {kind}' for name, kind in columns)
    database.execute(f'CREATE TABLE "{table}" ({definitions})')
    while batch := rows.fetchmany(50_000):
        database.executemany(f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(columns))})', batch)
    database.commit()


def public_table(relative, engine, *, typed=False):
    """One of the public CSV files, as a table named after it: all text, or with the types that DuckDB infers."""
    name = Path(relative).name.partition(".")[0]
    query = f"FROM read_csv('{data(relative)}', header = true, all_varchar = {not typed}, sample_size = -1)"
    return from_query(f"{name}-{'typed' if typed else 'text'}", engine, name, query)


def tpch(scale):
    """The folder of TPC-H's eight tables, as Parquet files."""
    generator = Path(sys.executable).with_name("tpchgen-cli")
    return cached(
        f"tpch-{scale}",
        lambda path: subprocess.run(
            [generator, "parquet", "-s", str(scale), "-o", path], check=True, capture_output=True
        ),
    )


def tpch_lineitem(scale, engine):
    """Without the spaces that end some comments: Desbordante strips them, and would be mining another table."""
    query = f"SELECT * REPLACE (rtrim(l_comment) AS l_comment) FROM '{tpch(scale)}/lineitem.parquet'"
    return from_query(f"lineitem-trimmed-{scale}", engine, "lineitem", query)


def tpch_flat(scale, engine):
    """All eight tables joined into `flat`: 53 columns, and 1.2M rows at scale 0.2."""
    return from_query(f"tpch-flat-{scale}", engine, "flat", _TPCH_JOIN.format(tpch(scale)))
