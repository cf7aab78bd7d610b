"""Regression on DuckDB: batches through Arrow, and a macro for each model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any

import duckdb
import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Analytics, Array, Codebook, Codebooks, Columns, batch_rows, everything
from unjoin.engines.duckdb.connection import DuckdbConnection
from unjoin.engines.duckdb.types import datatype
from unjoin.schema import Column

_SCAN_MEGABYTES_A_COLUMN_AND_THREAD = 1.5
_WORTH_ARROW = 1_000_000  # bytes of file: a smaller one is read sooner than Arrow is imported


class _ArrowCodebook(Codebook):
    def __init__(self) -> None:
        self.known: Any = []

    def encode(self, values: Any) -> Array:
        """The values met before are hashed first, so that they keep their codes."""
        import pyarrow as pa

        coded = pa.chunked_array([self.known, values] if len(self.known) else [values]).dictionary_encode().chunks[-1]
        self.known = coded.dictionary
        return _as_array(coded.indices, np.int32).astype(np.float64, copy=False)

    def labels(self, codes: Any) -> list[str]:
        import pyarrow as pa

        places = pa.Array.from_buffers(pa.int64(), len(codes), [None, pa.py_buffer(codes.astype(np.int64))])
        return [*map(str, self.known.take(places).to_pylist())]


class DuckdbAnalytics(Analytics):
    engine: DuckdbConnection
    writing_functions = (
        r"nextval|(force_)?checkpoint|(en|dis)able_\w+|write_\w+|truncate_\w+|query|\w*execute\w*|\w+gen"
    )

    def describe(self, query: exp.Expr) -> Sequence[Column]:
        described = self.engine.query(exp.Describe(this=everything(query)))
        return [Column.of(name, datatype(declared)) for name, declared, *_ in described]

    def label(self, value: exp.Expr) -> exp.Expr:
        return exp.Collate(this=sql.as_text(value), expression=sql.name("binary"))

    def repeatable(self, query: exp.Select) -> AbstractContextManager[None]:
        """Threads keep the order of a plain scan, and of nothing else."""
        return nullcontext() if self._is_plain_scan(query) else self.engine.limited_to(1)

    @cached_property
    def _is_worth_arrow(self) -> bool:
        return self.engine.path.stat().st_size >= _WORTH_ARROW

    def codebook(self) -> Codebook:
        return _ArrowCodebook() if self._is_worth_arrow else Codebook()

    def _batches(self, query: exp.Select, codebooks: Codebooks) -> Iterator[Columns]:
        if not self._is_worth_arrow:
            yield from super()._batches(query, codebooks)
            return
        done = 0
        if self.engine.is_database and self._is_plain_scan(query):
            with suppress(MemoryError), self._without_cache(query):
                for columns in self._arrow_batches(query, codebooks):
                    yield columns
                    done += len(columns[0])
                return
        # Long values or a write-ahead log can need more than a scan's allowance. A scan keeps its order.
        yield from self._arrow_batches(query.offset(done) if done else query, codebooks)

    def _arrow_batches(self, query: exp.Select, codebooks: Codebooks) -> Iterator[Columns]:
        with self.engine.translating():
            relation = self.engine.driver.sql(self.engine.render(query))
            with closing(relation.to_arrow_reader(4 * batch_rows(len(query.expressions)))) as reader:
                try:
                    for batch in _gathered(reader, codebooks) if codebooks else reader:
                        columns = enumerate(batch.columns)
                        yield [codebooks[i].encode(c) if i in codebooks else _as_array(c) for i, c in columns]
                except OSError as error:  # how Arrow passes on an error that DuckDB met on the way
                    kind = duckdb.OutOfMemoryException if "Out of Memory" in str(error) else duckdb.Error
                    raise kind(str(error)) from error

    def _is_plain_scan(self, query: exp.Select) -> bool:
        tables = {(table.name.schema, table.name.name) for table in self.engine.catalog.select()}
        reordering = (exp.Join, exp.Order, exp.Group, exp.Distinct, exp.Window, exp.SetOperation, exp.AggFunc)
        return (
            all((table.db, table.name) in tables for table in query.find_all(exp.Table))
            and all(isinstance(subquery.parent, exp.From) for subquery in query.find_all(exp.Subquery))
            and not query.find(*reordering, exp.Exists)
        )

    @contextmanager
    def _without_cache(self, query: exp.Select) -> Iterator[None]:
        """DuckDB keeps every block that it reads, up to its memory limit. A plain scan has no use for them."""
        if self.engine.is_shared:  # the limit is the program's too
            yield
            return
        [(threads, limit)] = self.engine.query("SELECT current_setting('threads'), current_setting('memory_limit')")
        columns = len({column.name for column in query.find_all(exp.Column)})
        self.engine.execute(f"SET memory_limit = '{16 + _SCAN_MEGABYTES_A_COLUMN_AND_THREAD * columns * threads}MiB'")
        try:
            yield
        finally:
            self.engine.execute(f"SET memory_limit = '{limit}'")

    def create_macro(self, name: str, parameters: Sequence[str], body: exp.Expr) -> bool:
        signature = exp.UserDefinedFunction(
            this=sql.table(name), expressions=[*map(sql.name, parameters)], wrapped=True
        )
        self.engine.execute(exp.Create(kind="FUNCTION", this=signature, expression=body))
        return True

    def has_macro(self, name: str) -> bool:
        named = sql.call("lower", sql.column("function_name", "f")).eq(sql.call("lower", sql.literal(name)))
        functions = exp.Table(this=sql.call("duckdb_functions"), alias=exp.TableAlias(this=sql.name("f")))
        return bool(self.engine.scalar(sql.select(sql.count()).from_(functions).where(named)))


def _gathered(batches: Iterable[Any], codebooks: Mapping[int, Any]) -> Iterator[Any]:
    """Batches with more rows than any codebook has values, so that hashing those again takes a fixed share."""
    import pyarrow as pa

    waiting = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) > 2 * max(len(codebook.known) for codebook in codebooks.values()):
            yield pa.concat_batches(waiting)
            waiting = []
    if waiting:
        yield pa.concat_batches(waiting)


def _as_array(column: Any, kind: Any = np.float64) -> Array:
    """Read Arrow's buffers directly: its own conversion imports pandas."""
    validity, data = column.buffers()
    values = np.frombuffer(data, kind, len(column), kind().itemsize * column.offset)
    if not column.null_count:
        return values
    present = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
    return np.where(present[column.offset : column.offset + len(column)], values, np.nan)
