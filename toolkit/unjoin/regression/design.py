"""A specification bound to a source: each variable as SQL, and the rows that can be used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from sqlglot import exp

from unjoin.engines import Engine, sql
from unjoin.engines.analytics import real, when
from unjoin.errors import UnjoinError
from unjoin.regression.expressions import SOURCE, Expression, Source
from unjoin.regression.specification import Specification
from unjoin.schema import Column
from unjoin.text import listed

ROW = "row"
"""The alias of a query of variables."""
GROUP_SEPARATOR = "\x1f"
MOST_TERMS = 1000
LARGEST = 1e150  # its square is still a double. Engines sort NaN above it.
NUMBER = re.compile(r" *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *")

_SHOWN_COLUMNS = 8


@dataclass(frozen=True)
class Rule:
    """A way in which a value can be wrong."""

    subject: str
    value: exp.Expr
    broken: exp.Expr
    complaint: str


@dataclass(frozen=True)
class Variable:
    expression: Expression
    value: exp.Expr
    """A double or, if categorical, a label. NULL where it is missing or breaks a rule."""
    categorical: bool = False
    rules: tuple[Rule, ...] = ()

    @property
    def name(self) -> str:
        return self.expression.name

    @property
    def usable(self) -> exp.Expr:
        if self.categorical:
            return sql.is_null(self.expression.tree).not_()
        return exp.Abs(this=self.value) < real(LARGEST)


@dataclass(frozen=True)
class Design:
    engine: Engine
    specification: Specification
    source: Source
    features: tuple[Variable, ...]
    by: tuple[Variable, ...]
    target: Variable | None
    weight: Variable | None

    @property
    def variables(self) -> list[Variable]:
        return [*self.features, *self.by, *filter(None, [self.target, self.weight])]

    @property
    def inputs(self) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(c for variable in (*self.features, *self.by) for c in variable.expression.inputs))

    @property
    def group(self) -> exp.Expr:
        """One label for all the grouping variables."""
        if len(self.by) == 1:
            return self.by[0].value.copy()
        separator = exp.Chr(expressions=[sql.literal(ord(GROUP_SEPARATOR))])
        labels = [part for variable in self.by for part in (separator.copy(), variable.value.copy())]
        return self.engine.analytics.label(reduce(lambda a, b: exp.DPipe(this=a, expression=b), labels[1:]))

    def complete(self, **values: exp.Expr) -> exp.Select:
        """Some named values, as `ROW`, of the rows in which no variable is missing. The caller adds the select list."""
        usable = sql.aliased(sql.all_of(variable.usable for variable in self.variables), "usable")
        inner = self.source.select(*(sql.aliased(value, name) for name, value in values.items()), usable)
        return exp.Select().from_(sql.subquery(inner, ROW), copy=False).where(sql.column("usable", ROW), copy=False)

    def no_rows(self) -> UnjoinError:
        if not self.rows_left_out:
            return UnjoinError(f"too few rows: {self.source.table.name} is empty; name a source that has some")
        names = listed([variable.name for variable in self.variables if variable is not self.weight], 8)
        weight = f" and a weight ({self.weight.name}) above 0" if self.weight else ""
        return UnjoinError(f"too few rows: none has a value for each of {names}{weight}; leave out what is missing")

    def require_valid(self) -> None:
        _ = self.rows_left_out

    @cached_property
    def rows_left_out(self) -> int:
        """Count the rows with a missing value, and refuse any that has a wrong one."""
        rules = [rule for variable in self.variables for rule in variable.rules]
        flags = [sql.all_of(v.usable for v in self.variables), sql.any_of(rule.broken for rule in rules)]
        inner = self.source.select(*(sql.aliased(when(flag, real(1)), f"f{i}") for i, flag in enumerate(flags)))
        counts = [sql.count(), *(exp.Count(this=sql.column(f"f{i}", ROW)) for i in range(2))]
        [(total, usable, wrong)] = self.engine.query(sql.select(*counts).from_(sql.subquery(inner, ROW), copy=False))
        if wrong:
            raise self._first_offence(rules, wrong)
        return int(total - usable)

    def _first_offence(self, rules: Sequence[Rule], rows: int) -> UnjoinError:
        table = self.source.table
        shown = [*map(table.column, table.keys[0] if table.keys else ()), *table.columns]
        shown = list(dict.fromkeys(shown))[:_SHOWN_COLUMNS]
        which = exp.Case(ifs=[exp.If(this=rule.broken, true=real(i)) for i, rule in enumerate(rules)])
        what = exp.Case(ifs=[exp.If(this=rule.broken, true=sql.as_text(rule.value)) for rule in rules])
        cells = [which, what, *(self.engine.portable(column, sql.column(column.name, SOURCE)) for column in shown)]
        inner = self.source.select(*(sql.aliased(cell, f"c{i}") for i, cell in enumerate(cells)))
        found = sql.select(exp.Star()).from_(sql.subquery(inner, ROW)).where(sql.column("c0", ROW) >= 0).limit(1)
        [(index, value, *row)] = self.engine.query(found)
        cited = ", ".join(f"{column.name}={cite(cell)}" for column, cell in zip(shown, row, strict=True))
        others = f" (one of {rows:,} such rows)" if rows > 1 else ""
        rule = rules[int(index)]
        shown_value = value if NUMBER.fullmatch(value) else cite(value)
        return UnjoinError(f"{rule.subject} is {shown_value} in the row ({cited}){others}, {rule.complaint}")


def cite(value: object) -> str:
    if value is None:
        return "NULL"
    text = str(value) if len(str(value)) <= 40 else str(value)[:37] + "..."
    return "'" + text.replace("'", "''") + "'" if isinstance(value, str) else text
