"""A specification bound to a source: each variable as SQL, and the rows that can be used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.analytics import case, present, real
from unjoin.errors import UnjoinError
from unjoin.regression.specification import Specification
from unjoin.regression.terms.expressions import Expression, ValueRule
from unjoin.regression.terms.rows import cell, named, over
from unjoin.regression.terms.sources import SOURCE, ModelSource
from unjoin.schema import Column, Kind
from unjoin.text import in_quotes, listed

GROUP_SEPARATOR = "\x1f"
MOST_TERMS = 1000
LARGEST = 1e150  # its square is still a double. Engines sort NaN above it.
NUMBER = re.compile(r" *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *")

_SHOWN_COLUMNS = 8


@dataclass(frozen=True, eq=False)
class Variable:
    expression: Expression
    value: exp.Expr
    """A double or, if categorical, a label. NULL where it is missing or breaks a rule."""
    categorical: bool = False
    rules: tuple[ValueRule, ...] = ()
    kind: Kind = Kind.ANY

    @property
    def name(self) -> str:
        return self.expression.name

    @property
    def usable(self) -> exp.Expr:
        if self.categorical:
            return present(self.expression.tree)
        return exp.Abs(this=self.value) < real(LARGEST)


@dataclass(frozen=True)
class ModelDesign:
    specification: Specification
    source: ModelSource
    features: tuple[Variable, ...]
    by: tuple[Variable, ...]
    target: Variable | None
    weight: Variable | None
    absorbed: tuple[Variable, ...] = ()
    clusters: tuple[Variable, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def engine(self) -> Engine:
        return self.source.engine

    @property
    def usable(self) -> exp.Expr:
        return sql.all_of(variable.usable for variable in self.variables)

    @property
    def outcome(self) -> dict[str, exp.Expr]:
        """The target and the weight, as far as there are any."""
        return {name: v.value for name, v in {"target": self.target, "weight": self.weight}.items() if v}

    @property
    def variables(self) -> list[Variable]:
        return [*self.features, *self.by, *self.keys, *filter(None, [self.target, self.weight])]

    @property
    def keys(self) -> list[Variable]:
        """The variables that tell rows apart by any number of levels: the absorbed ones first, and none twice."""
        return list({variable.name: variable for variable in (*self.absorbed, *self.clusters)}.values())

    @property
    def predictors(self) -> tuple[Variable, ...]:
        return (*self.features, *self.by, *self.absorbed)

    @property
    def inputs(self) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(c for variable in self.predictors for c in variable.expression.inputs))

    @property
    def group(self) -> exp.Expr:
        """One label for all the grouping variables."""
        return joint_label(self.engine, self.by)

    def complete(self, **values: exp.Expr) -> exp.Select:
        """Some named values of the rows in which no variable is missing. The caller adds the select list."""
        return over(self.source.select(*named(values | {"usable": self.usable}))).where(cell("usable"), copy=False)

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
        flags = {"usable": self.usable, "wrong": sql.any_of(rule.broken for rule in rules)}
        inner = self.source.select(*named({name: sql.case(flag, real(1)) for name, flag in flags.items()}))
        [(total, usable, wrong)] = self.engine.query(
            over(inner, sql.count(), *(exp.Count(this=cell(f)) for f in flags))
        )
        if wrong:
            raise self._first_offence(rules, wrong)
        return int(total - usable)

    def _first_offence(self, rules: Sequence[ValueRule], rows: int) -> UnjoinError:
        table = self.source.table
        inputs = (c for v in self.variables if v.expression.rules for c in v.expression.inputs)
        shown = [*map(table.column, table.keys[0] if table.keys else ()), *inputs, *self.source.columns]
        shown = list(dict.fromkeys(shown))[:_SHOWN_COLUMNS]
        which = case((rule.broken, real(i)) for i, rule in enumerate(rules))
        what = case((rule.broken, sql.as_text(rule.value)) for rule in rules)
        values = {f"c{i}": self.engine.portable(c, sql.column(c.name, SOURCE)) for i, c in enumerate(shown)}
        inner = self.source.select(*named({"which": which, "what": what} | values))
        [(index, value, *row)] = self.engine.query(over(inner, exp.Star()).where(present(cell("which"))).limit(1))
        cited = ", ".join(f"{column.name}={cite(held)}" for column, held in zip(shown, row, strict=True))
        others = f" (one of {rows:,} such rows)" if rows > 1 else ""
        rule = rules[int(index)]
        shown_value = "undefined" if value is None else value if NUMBER.fullmatch(value) else cite(value)
        return UnjoinError(f"{rule.subject} is {shown_value} in the row ({cited}){others}, {rule.complaint}")


def joint_label(engine: Engine, variables: Sequence[Variable]) -> exp.Expr:
    if len(variables) == 1:
        return variables[0].value.copy()
    separator = exp.Chr(expressions=[sql.literal(ord(GROUP_SEPARATOR))])
    labels = [part for variable in variables for part in (separator.copy(), variable.value.copy())]
    return engine.analytics.label(sql.concatenated(labels[1:]))


def cite(value: object) -> str:
    if value is None:
        return "NULL"
    text = str(value) if len(str(value)) <= 40 else str(value)[:37] + "..."
    return in_quotes(text, "'") if isinstance(value, str) else text
