"""The tables and views of a Spark session's current database. Spark enforces no keys, so none are listed."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from pyspark.sql import types

from unjoin.engines.spark.engine import TEMPORARY
from unjoin.engines.spark.session import translating
from unjoin.errors import QueryError
from unjoin.schema import Column, Kind, Table, TableName
from unjoin.schema.tables import MODEL_TABLES

if TYPE_CHECKING:
    from unjoin.engines.spark.engine import SparkEngine

_LOOK_UPS_AT_ONCE = 8
"""Each table's columns take a round trip to the server, and from there to its metastore."""
_KINDS: dict[Kind, tuple[type[types.DataType], ...]] = {
    Kind.INTEGER: (types.IntegralType,),
    Kind.DECIMAL: (types.DecimalType,),
    Kind.FLOAT: (types.FloatType, types.DoubleType),
    Kind.BOOLEAN: (types.BooleanType,),
    Kind.TEXT: (types.StringType, types.CharType, types.VarcharType),
    Kind.BLOB: (types.BinaryType,),
    Kind.TEMPORAL: (types.DateType, types.TimestampType, types.TimestampNTZType, types.DayTimeIntervalType),
}


def introspect(engine: SparkEngine) -> list[Table]:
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


def _schema(engine: SparkEngine, name: str) -> types.StructType:
    return engine.session.table(engine.quoted(TableName(name))).schema


def _table(
    engine: SparkEngine, name: str, schema: Future[types.StructType], *, is_view: bool, is_temporary: bool
) -> Table:
    fields, unreadable = [], None
    try:
        with translating(engine.session, engine.label):
            fields = schema.result().fields
    except QueryError as error:
        unreadable = error.reason
    engine.types |= {field.dataType.simpleString(): field.dataType for field in fields}
    return Table(
        TableName(name),
        tuple(map(column_of, fields)),
        "view" if is_view else "table",
        options=(TEMPORARY,) if is_temporary else (),
        internal=name in MODEL_TABLES,
        unreadable=unreadable,
    )


def column_of(field: types.StructField) -> Column:
    return Column(
        field.name,
        field.dataType.simpleString(),
        next((kind for kind, classes in _KINDS.items() if isinstance(field.dataType, classes)), Kind.OTHER),
        not_null=not field.nullable,
        default=field.metadata.get("CURRENT_DEFAULT"),
        comment=field.metadata.get("comment"),
    )
