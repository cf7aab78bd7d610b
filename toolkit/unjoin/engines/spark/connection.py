"""An open Spark session, through Spark Connect or live. It only reads: no failed DDL could be rolled back."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.connection import Connection, Row, Statement
from unjoin.engines.spark import session
from unjoin.engines.versions import OLDEST, require_version
from unjoin.errors import QueryError, UnjoinError
from unjoin.schema import DataType, Family, TableName

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

SUBSTITUTION = "spark.sql.variable.substitute"
TEMPORARY = "TEMPORARY"
_FEW_ROWS = 10_000
_DEFAULT_ROOM = 32 * 10**6
"""Bytes. Rows reach us through the driver, which has little memory and serves others too."""


class SparkConnection(Connection):
    name = "Spark"
    dialect = "spark"

    def __init__(self, target: str | SparkSession, memory_limit: int | None = None) -> None:
        self.memory_limit = memory_limit
        self._address = session.parse(target) if isinstance(target, str) else None
        if self._address:
            self.label, self.session = self._address.label, session.connect(self._address)
            self._enter(self._address.database)
        elif not isinstance(target, str) and hasattr(target, "catalog"):
            self.label, self.session = "the Spark session", target
            self._require_version()
        else:
            raise UnjoinError(
                f"cannot connect to a {type(target).__name__}; give its SparkSession, "
                "after naming a DataFrame with createOrReplaceTempView"
            )

    @property
    def room(self) -> int:
        return super().room if self.memory_limit else _DEFAULT_ROOM

    def _enter(self, database: str) -> None:
        name = ".".join(self.render(sql.name(part)) for part in database.split(".", 1))
        try:
            with self.frame(f"USE {name}" if database else "SELECT 1", opening=True):
                self._require_version()
        except UnjoinError as error:
            self.close()
            if isinstance(error, QueryError) and "NOT_FOUND" in error.reason:
                raise UnjoinError(f"{self.label} does not exist; check the database's name") from None
            raise

    def _require_version(self) -> None:
        with session.translating(self.session, self.label):
            found = self.session.version
        require_version(
            f"{self.label} runs Spark", found, OLDEST["Spark"], "upgrade it, or export the tables as Parquet"
        )

    def close(self) -> None:
        if self._address:  # a live session is its owner's to stop
            client = self.session.client
            client.set_retry_policies([])
            with suppress(UnjoinError), session.translating(self.session, self.label):  # stop() would log the failure
                client.release_session()
            client.close()

    @contextmanager
    def frame(self, query: Statement, *, opening: bool = False) -> Iterator[DataFrame]:
        """A query, to be run inside the context."""
        text = query if isinstance(query, str) else self.render(query.transform(self._unshuffled))
        with (
            session.translating(self.session, self.label, opening=opening),
            self._verbatim() if "${" in text else nullcontext(),
        ):
            yield self.session.sql(text)

    def _unshuffled(self, node: exp.Expr) -> exp.Expr:
        """Read a table that has been counted and is small, or its twin elsewhere, in one partition.

        No grouping or join then needs a shuffle, which would be most of the query's time. A view may have few rows
        and still need the whole cluster.
        """
        if not isinstance(node, exp.Table) or (self._counts or {}).get(TableName(node.name), math.inf) > _FEW_ROWS:
            return node
        table = self.catalog.by_name[TableName(node.name)]
        if table.type == "view" or TEMPORARY in table.options:
            return node
        return sql.subquery(sql.rows_of(node.copy(), None, sql.verbatim("/*+ COALESCE(1) */ *")), node.alias_or_name)

    @contextmanager
    def _verbatim(self) -> Iterator[None]:
        """Keep Spark from replacing `${...}`, which it does even inside a quoted name."""
        before = str(self.session.conf.get(SUBSTITUTION))
        self.session.conf.set(SUBSTITUTION, "false")
        try:
            yield
        finally:
            self.session.conf.set(SUBSTITUTION, before)

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        self.forget_catalog()  # Spark has no transactions: each query sees the files as they then are
        yield

    def datatype(self, declared: str) -> DataType:
        from unjoin.engines.spark.types import datatype

        if declared.lower() == "bigint":  # asked for with every sample, and not worth a round trip
            return DataType(Family.INTEGER, "bigint", "bigint", bits=64)
        with self.frame(sql.select(sql.cast(exp.Null(), declared))) as frame:
            return datatype(frame.schema.fields[0].dataType)

    def query(self, query: Statement) -> list[Row]:
        with self.frame(query) as frame:
            return list(map(_plain, frame.collect()))

    def stream(self, query: Statement, size: int = 4096) -> Iterator[list[Row]]:
        with self.frame(query) as frame:
            rows = map(_plain, frame.toLocalIterator())
            while batch := list(islice(rows, size)):
                yield batch

    def execute(self, statement: Statement) -> None:
        with self.writing():  # which refuses
            self.query(statement)


def _plain(row: Row) -> Row:
    return tuple(bytes(value) if isinstance(value, bytearray) else value for value in row)
