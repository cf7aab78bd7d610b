"""The invented databases of `shapes`, loaded into the servers that `.ci/servers` starts, and dropped afterwards."""

import os
import tempfile
import uuid
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
from sqlalchemy import make_url

from benchmarks.shapes import shaped


def variable(engine):
    return f"UNJOIN_TEST_{engine.upper()}"


@contextmanager
def hosted(shape, engine):
    """The URLs of two databases that have the same tables."""
    load = {"postgresql": _on_postgresql, "spark": _on_spark}[engine]
    names = [f"unjoin_bench_{uuid.uuid4().hex[:12]}" for _ in range(2)]
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        with duckdb.connect(shaped(shape, "duckdb"), read_only=True) as origin:
            tables = {name: origin.table(name) for (name,) in origin.execute("SHOW TABLES").fetchall()}
            urls = load(os.environ[variable(engine)], names, tables, folder, cleanup)
        yield urls


def _definitions(rows, types):
    columns = zip(rows.columns, map(str, rows.types), strict=True)
    return ", ".join(f"{name} {types.get(declared, declared)}" for name, declared in columns)


def _on_postgresql(server, names, tables, folder, cleanup):
    import psycopg

    administrator = cleanup.enter_context(psycopg.connect(server, autocommit=True))
    urls = [make_url(server).set(database=name).render_as_string(hide_password=False) for name in names]

    def create(name, template):
        administrator.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        cleanup.callback(administrator.execute, f"DROP DATABASE {name} WITH (FORCE)")

    create(names[0], "template0")
    with psycopg.connect(urls[0], autocommit=True) as connection:
        for table, rows in tables.items():
            rows.write_csv(str(folder / "rows.csv"), header=False)
            connection.execute(f"CREATE TABLE {table} ({_definitions(rows, {'DOUBLE': 'float8', 'VARCHAR': 'text'})})")
            with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
                copy.write((folder / "rows.csv").read_bytes())
        connection.execute("VACUUM ANALYZE")
    create(names[1], names[0])
    return urls


def _on_spark(server, names, tables, folder, cleanup):
    """The tables are Parquet files, so the server must be on this machine."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from pyspark.sql.connect.session import SparkSession

    session = SparkSession(server)
    cleanup.callback(session.stop)
    for name in names:
        session.sql(f"CREATE DATABASE {name}")
        cleanup.callback(session.sql, f"DROP DATABASE {name} CASCADE")
    for table, rows in tables.items():
        (folder / table).mkdir()
        rows.write_parquet(str(folder / table / "rows.parquet"))
        columns = _definitions(rows, {"VARCHAR": "STRING"})
        for name in names:
            session.sql(f"CREATE TABLE {name}.{table} ({columns}) USING parquet LOCATION '{folder / table}'")
    return [f"{server}/;database={name}" for name in names]
