"""When two SQLite values are identical, in SQL that every build of SQLite runs.

No function that SQLite always has shows the sign of a zero. So a real zero goes through `likelihood`, which everywhere
else returns its first argument, and on unjoin's own connections shows that sign. The same text is then exact here, and
valid in any shell and in the triggers that an application's SQLite runs. `unseen` finds what those could get wrong.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.engines.sqlite.types import affinity, converts
from unjoin.schema import Column

LEAST_INTEGER = -(2**63)
"""The one whole number that a column of INTEGER or NUMERIC affinity can hold both as an integer and as a real."""
_TYPES_IN_A_TERM = 64


def identity(column: Column, value: exp.Expr) -> list[exp.Expr]:
    """The first term is the value, which an index can look up."""
    if not converts(column):
        zero = exp.If(this=_is_real_zero(value), true=_signed(value))
        return [_binary(value), exp.Case(ifs=[zero], default=_storage(value))]
    return [_binary(value) if column.collation else value, *([_storage(value)] if mixes_types(column) else [])]


def identities(columns: Sequence[tuple[Column, exp.Expr]]) -> list[exp.Expr]:
    """Columns of whole numbers share a term for their types, since each term slows a sort and SQLite allows 2,000."""
    terms = [term for column, value in columns for term in identity(column, value)[: 1 if converts(column) else 2]]
    mixed = [value for column, value in columns if mixes_types(column)]
    for some in (mixed[i : i + _TYPES_IN_A_TERM] for i in range(0, len(mixed), _TYPES_IN_A_TERM)):
        has_least = exp.In(this=sql.literal(LEAST_INTEGER), expressions=[value.copy() for value in some])
        types = reduce(lambda left, right: exp.DPipe(this=left, expression=right), map(_storage, some))
        terms.append(exp.Case(ifs=[exp.If(this=has_least, true=types)]))
    return terms


def same_whole_numbers(column: Column, left: exp.Expr, right: exp.Expr) -> exp.Expr:
    """For a column that `mixes_types`. A comparison is far cheaper than two calls of typeof."""
    is_usual = exp.Is(this=left.copy(), expression=sql.verbatim(f"NOT {LEAST_INTEGER}"))
    are_equal = exp.Is(this=identity(column, left)[0], expression=identity(column, right)[0])
    return sql.all_of([are_equal, sql.any_of([is_usual, sql.equal(_storage(left), _storage(right))])])


def mixes_types(column: Column) -> bool:
    """Whether its affinity converts every whole number but the least."""
    return affinity(column) in ("INTEGER", "NUMERIC") and not column.identity


def unseen(column: Column, value: exp.Expr) -> exp.Expr | None:
    if converts(column):
        return None
    is_blind = sql.equal(_signed(sql.verbatim("-0.0")), sql.literal(0))
    return sql.all_of([is_blind, _is_real_zero(value)])


def likelihood(value: Any, probability: float) -> Any:
    """SQLite's function of that name, but for a negative zero."""
    return "-0.0" if type(value) is float and not value and math.copysign(1, value) < 0 else value


def _signed(zero: exp.Expr) -> exp.Expr:
    return sql.call("likelihood", zero.copy(), sql.verbatim("0.5"))


def _is_real_zero(value: exp.Expr) -> exp.Expr:
    return sql.all_of([sql.equal(value.copy(), sql.literal(0)), sql.equal(_storage(value), sql.literal("real"))])


def _storage(value: exp.Expr) -> exp.Expr:
    return sql.call("typeof", value.copy())


def _binary(value: exp.Expr) -> exp.Expr:
    return exp.Collate(this=value.copy(), expression=exp.var("BINARY"))
