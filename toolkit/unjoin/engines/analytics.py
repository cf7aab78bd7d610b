"""What regression asks of an engine: values as numbers and as labels, and rows as arrays."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, count, islice
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.engines.connection import Connection
from unjoin.errors import UnjoinError
from unjoin.schema import Column, Kind
from unjoin.sql import cast

Array = NDArray[np.floating[Any]]
Columns = Sequence[Array] | Array
"""Some rows of a query, column by column."""

_BATCH_CELLS = 120_000
_TYPE_NAME = re.compile(r"[A-Za-z_ ]+(\(\d+\))?[A-Za-z ]*")


def real_text(value: float) -> str:
    """A literal that every engine reads back as the same double: without an exponent, some read a DECIMAL."""
    value = float(value)
    return (
        str(int(value)) if value.is_integer() and abs(value) < 2**31 else repr(value) + "e0" * ("e" not in repr(value))
    )


def real(value: float) -> exp.Expr:
    literal = exp.Literal(this=real_text(abs(value)), is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def double(value: exp.Expr) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def present(value: exp.Expr) -> exp.Expr:
    return sql.is_null(value).not_()


def case(
    branches: Iterable[tuple[exp.Expr, exp.Expr]], otherwise: exp.Expr | None = None, *, of: exp.Expr | None = None
) -> exp.Expr:
    return exp.Case(this=of, ifs=[exp.If(this=test, true=value) for test, value in branches], default=otherwise)


def everything(query: exp.Expr) -> exp.Select:
    return sql.select(exp.Star()).from_(sql.subquery(query.copy(), "t"), copy=False)


def batch_rows(width: int) -> int:
    """Rows enough to hide Python's overhead, and few enough to stay in the processor's cache.

    A power of two, so that no batch cuts one of an engine's own vectors.
    """
    return 1 << (min(16_384, max(1024, _BATCH_CELLS // width)).bit_length() - 1)


class Codebook:
    """Numbers the values of a column from 0, in the order in which they are met. It may serve several queries."""

    def __init__(self) -> None:
        self._codes: dict[object, float] = defaultdict(count().__next__, {None: np.nan})
        self._values: list[object] = []

    def encode(self, values: Any) -> Array:
        return np.fromiter(map(self._codes.__getitem__, values), np.float64, len(values))

    def labels(self, codes: Any) -> list[str]:
        """Some codes' values, as text."""
        if len(self._values) != len(self._codes):
            self._values = list(self._codes)
        return [str(self._values[code + 1]) for code in codes.tolist()]


Codebooks = Mapping[int, Codebook]
"""For the columns of a query that are not doubles, by their places."""


class Analytics(ABC):
    streams: bool = True
    """Whether rows may leave the engine. Otherwise it makes every sum itself."""
    coerces_text: ClassVar[bool] = False
    """Whether arithmetic reads any text as a number, so that operands must be checked."""
    writing_functions: ClassVar[str]
    """A pattern for the functions that act on the world even in a read-only SELECT."""
    fetched_rows: ClassVar[int | None] = None
    """How many rows to ask of the driver at once, if not a whole batch."""
    cast_example: ClassVar[str] = "TRY_CAST({} AS DOUBLE)"
    days_example: ClassVar[str] = "extract(epoch FROM {}) / 86400"

    def __init__(self, engine: Connection) -> None:
        self.engine = engine

    @abstractmethod
    def describe(self, query: exp.Expr) -> Sequence[Column]:
        """The columns of a query, without running it."""

    def number(self, value: exp.Expr, kind: Kind) -> exp.Expr:
        """The value as a double, or NULL if it is not a number."""
        return exp.TryCast(this=value, to=exp.DataType(this=exp.DataType.Type.DOUBLE), safe=True)

    def operand(self, value: exp.Expr) -> exp.Expr:
        """Where `coerces_text`, the value unchanged, or NULL if it is not a number."""
        return value

    def settled(self, values: exp.Select) -> Kind:
        """What a query's one column holds, where no declared type says."""
        return self.describe(values)[0].kind

    def gives_integers(self, values: exp.Select) -> bool:
        """Whether a query's one column is computed in whole numbers, in any row."""
        return self.describe(values)[0].kind is Kind.INTEGER

    def days(self, value: exp.Expr) -> exp.Expr:
        """A date or a time as the days since 1970 began."""
        seconds = exp.Extract(this=exp.var("EPOCH"), expression=cast(value, "TIMESTAMP"))
        return exp.Paren(this=exp.Div(this=double(seconds), expression=real(86400), typed=True))

    def square_root(self, value: exp.Expr) -> exp.Expr:
        """Of a positive value, in a form that any client can run."""
        return sql.call("sqrt", value)

    def label(self, value: exp.Expr) -> exp.Expr:
        """The value as text that compares and sorts byte by byte."""
        return sql.as_text(value)

    def level(self, value: exp.Expr, kind: Kind) -> exp.Expr:
        """A category's label. A number has the same one in every numeric type: 1.50 is 1.5, and 2.0 is 2."""
        if kind not in (Kind.FLOAT, Kind.DECIMAL):
            return self.label(value)
        text = fraction = sql.as_text(value)
        if kind is Kind.DECIMAL:
            fraction = exp.Trim(this=text, expression=sql.literal("0"), position="TRAILING")
        is_huge, is_whole = exp.Abs(this=value) >= real(1e18), exp.Floor(this=value).eq(value)
        return self.label(case([(is_huge, text), (is_whole, sql.as_text(cast(value, "BIGINT")))], fraction))

    def repeatable(self, query: exp.Select) -> AbstractContextManager[None]:
        """A block in which the query gives and sums its rows in one order, however many threads the engine has."""
        return nullcontext()

    def typed(self, column: Column, text: str) -> exp.Expr:
        """A value that a user typed for a column that holds no numbers, truth values or text."""
        if not _TYPE_NAME.fullmatch(column.type):
            raise UnjoinError(f"a value cannot be typed for {column.name}; put the rows in a table and name that")
        return cast(sql.literal(text), column.type)

    def codebook(self) -> Codebook:
        return Codebook()

    def batches(self, query: exp.Select, codebooks: Codebooks) -> Generator[Columns]:
        """Run a query, and give its rows in batches of doubles, column by column. NULL becomes NaN or infinity."""
        with self.repeatable(query):
            yield from self._batches(query, codebooks)

    def _batches(self, query: exp.Select, codebooks: Codebooks) -> Iterator[Columns]:
        width = len(query.expressions)
        rows = batch_rows(width)
        cells = chain.from_iterable(chain.from_iterable(self.engine.stream(query, self.fetched_rows or rows)))
        while codebooks and (mixed := list(islice(cells, width * rows))):
            columns = (mixed[place::width] for place in range(width))
            yield [codebooks[i].encode(c) if i in codebooks else np.array(c, np.float64) for i, c in enumerate(columns)]
        while len(batch := np.fromiter(islice(cells, width * rows), np.float64)):
            yield batch.reshape(-1, width).T

    def create_macro(self, name: str, parameters: Sequence[str], body: exp.Expr) -> bool:
        """Define a SQL function, and say whether the engine has them."""
        return False

    def has_macro(self, name: str) -> bool:
        return False

    def drop_macro(self, name: str) -> None:
        if self.has_macro(name):
            self.engine.execute(exp.Drop(kind="FUNCTION", tables=[sql.table(name)]))
