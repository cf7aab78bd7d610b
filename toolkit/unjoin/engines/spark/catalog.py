"""The tables and views of a Spark session's current database. Spark enforces no keys, so none are listed."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from pyspark.sql import types

from unjoin.engines.spark.connection import TEMPORARY, SparkConnection
from unjoin.engines.spark.session import translating
from unjoin.engines.spark.types import column_of
from unjoin.errors import QueryError
from unjoin.schema import Table, TableName
from unjoin.schema.tables import is_unjoins

_LOOK_UPS_AT_ONCE = 8
"""Each table's columns take a round trip to the server, and from there to its metastore."""


def introspect(engine: SparkConnection) -> list[Table]:
    views = set()
    with suppress(QueryError):  # some catalogs have no views
        # A temporary view is how a DataFrame gets a name, so it counts as a table.
        views = {name for _, name, is_temporary, *_ in engine.query("SHOW VIEWS") if not is_temporary}
    listed = engine.query("SHOW TABLES")
    temporary = {name for _, name, is_temporary, *_ in listed if is_temporary}
    pool = ThreadPoolExecutor(_LOOK_UPS_AT_ONCE, "unjoin")
    try:
        with translating(engine.session, engine.label):  # also quiets PySpark in the threads
            schemas = {name: pool.submit(_schema, engine, name) for _, name, *_ in listed}
            return [
                _table(engine, name, schema, is_view=name in views, is_temporary=name in temporary)
                for name, schema in schemas.items()
            ]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _schema(engine: SparkConnection, name: str) -> types.StructType:
    return engine.session.table(engine.quoted(TableName(name))).schema


def _table(
    engine: SparkConnection, name: str, schema: Future[types.StructType], *, is_view: bool, is_temporary: bool
) -> Table:
    fields, unreadable = [], None
    try:
        with translating(engine.session, engine.label):
            fields = schema.result().fields
    except QueryError as error:
        unreadable = error.reason
    return Table(
        TableName(name),
        tuple(map(column_of, fields)),
        "view" if is_view else "table",
        options=(TEMPORARY,) if is_temporary else (),
        internal=is_unjoins(name),
        unreadable=unreadable,
    )
