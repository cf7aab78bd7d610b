"""What grouping a large table by one column tells of that column."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.engines import Engine
from unjoin.engines.base import Row
from unjoin.engines.coded import CodedColumn
from unjoin.runtime.memory import Lengths
from unjoin.schema import Column, Kind

VARYING = (Kind.TEXT, Kind.BLOB, Kind.OTHER, Kind.ANY)
"""The kinds of column whose values have no fixed length."""
_EXACT_NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.ANY)


@dataclass(frozen=True)
class Summary:
    distinct: int
    pairs: int
    """The ordered pairs of rows that share a value."""
    commonest: int
    """The most rows that share one."""
    nulls: int
    lengths: Lengths
    extremes: tuple[float, ...]
    """Of a column of exact numbers."""

    @classmethod
    def of(cls, row: Row) -> Self:
        distinct, pairs, commonest, nulls, total, longest = (int(count or 0) for count in row[:-2])
        extremes = []
        for text in filter(None, row[-2:]):
            with suppress(ValueError):  # SQLite keeps text among numbers
                extremes.append(float(text))
        return cls(distinct, pairs, commonest, nulls, Lengths(total, longest), tuple(extremes))

    @classmethod
    def of_values(cls, column: Column, coded: CodedColumn, sizes: NDArray[np.intp], lengths: Lengths) -> Self:
        """From the rows that have each code. `lengths` matter only if the values vary in length."""
        rows, nulls = int(sizes.sum()), int(sizes[coded.null]) if coded.null >= 0 else 0
        if column.kind not in VARYING:
            lengths = Lengths(8 * (rows - nulls), 8 if rows > nulls else 0)
        numbers = coded.dictionary.numbers() if column.kind in _EXACT_NUMBERS else np.empty(0)
        numbers = numbers[~np.isnan(numbers)]
        extremes = (float(numbers.min()), float(numbers.max())) if len(numbers) else ()
        return cls(len(sizes), int(sizes @ sizes) - rows, int(sizes.max()), nulls, lengths, extremes)


def summary_of(grouping: Grouping, source: exp.Expr, name: str) -> exp.Select:
    """A query for the row of a `Summary`."""
    column, value, size = grouping.table.column(name), sql.column(name, "t"), grouping.spare("n")
    groups = grouping.grouped(source, [name], sql.aliased(sql.count(), size))
    length = _length(grouping.engine, column, value)
    number = value.copy() if column.kind in _EXACT_NUMBERS else exp.cast(exp.Null(), "bigint")
    return _totals(sql.rows_of(sql.subquery(groups, "t"), None, *_facts(sql.column(size, "t"), length, number)))


def summaries_of(grouping: Grouping, source: exp.Expr, names: Sequence[str], *others: exp.Expr) -> exp.Select:
    """The same for each of some columns in turn, from one scan by GROUPING SETS. Then the counts of other terms."""
    each = [*(grouping.identities([name], "t") for name in names), *([term] for term in others)]
    sets = [{f"c{i}_{j}": term for j, term in enumerate(terms)} for i, terms in enumerate(each)]
    terms = sql.rows_of(source, None, *(sql.aliased(term, alias) for own in sets for alias, term in own.items()))
    # In the groups of one set, the terms of all the others are NULL.
    values = [(grouping.table.column(name), sql.column(f"c{i}_0", "s")) for i, name in enumerate(names)]
    length = sql.call("coalesce", *(_length(grouping.engine, column, value) for column, value in values))
    numbers = (exp.cast(value, "double") for column, value in values if column.kind in _EXACT_NUMBERS)
    number = sql.call("coalesce", *numbers, exp.cast(exp.Null(), "double"))
    which = sql.aliased(sql.call("grouping_id"), "which")  # it has a 0 for each term grouped by, the first highest
    groups = sql.rows_of(sql.subquery(terms, "s"), None, which, *_facts(sql.count(), length, number))
    tuples = [exp.Tuple(expressions=[sql.column(alias, "s") for alias in own]) for own in sets]
    groups.set("group", exp.Group(grouping_sets=[exp.GroupingSets(expressions=tuples)]))
    return _totals(groups).group_by(sql.column("which", "g")).order_by(sql.column("which", "g"))


def _length(engine: Engine, column: Column, value: exp.Expr) -> exp.Expr:
    """NULL for NULL."""
    if column.kind in VARYING:
        return engine.length(column, value.copy())
    return exp.case().when(sql.not_null(value.copy()), sql.literal(8))


def _facts(rows: exp.Expr, length: exp.Expr, number: exp.Expr) -> list[exp.Expr]:
    """Of one group."""
    return sql.items({"n": rows, "length": length, "number": number})


def _totals(groups: exp.Select) -> exp.Select:
    def own(name: str) -> exp.Expr:
        return sql.column(name, "g")

    totals = [
        sql.count(),
        exp.Sum(this=exp.cast(own("n"), "double") * exp.paren(own("n") - 1)),
        exp.Max(this=own("n")),
        exp.Sum(this=exp.case().when(sql.is_null(own("length")), own("n"))),
        exp.Sum(this=own("n") * own("length")),
        exp.Max(this=own("length")),
        *(sql.as_text(end(this=own("number"))) for end in (exp.Min, exp.Max)),  # so that a UNION converts none
    ]
    return sql.rows_of(sql.subquery(groups, "g"), None, *(sql.aliased(each, f"c{i}") for i, each in enumerate(totals)))
