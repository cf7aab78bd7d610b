"""Writes a formula as SQL, and runs it on every row. Only one that has given the column's values is ever shown."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from unjoin import sql
from unjoin.discovery.columns.formulas import HALF_A_CENT, LikelyFormula
from unjoin.engines import Engine
from unjoin.errors import QueryError
from unjoin.schema import Column, Kind, Table

_OPERATORS = {"*": exp.Mul, "+": exp.Add, "-": exp.Sub}


@dataclass(frozen=True)
class Calculation:
    """An expression of a row's other columns that gives a column's value wherever it has one."""

    expression: exp.Expr
    rows: int
    """Those in which the column is not NULL."""
    is_exact: bool
    """If not, the numbers agree to within a cent, as those that were rounded in another way do."""
    has_values: bool
    """Whether it has constants that were taken from the data."""


def confirmed(engine: Engine, table: Table, name: str, formula: LikelyFormula) -> Calculation | None:
    """The plainest spelling of a formula that holds on this engine, if any does."""
    column, inputs = table.column(name), list(map(table.column, formula.inputs))
    if formula.operator == "||":
        trials = [(each, engine.same(column, _text(column), each), True) for each in _joins(inputs, formula)]
    else:
        value, spellings = _number(column), list(_sums(inputs, formula))
        rounded = map(_rounded, spellings)
        trials = [(each, sql.equal(value, each), True) for each in (*spellings, *rounded)]
        trials += [(each, exp.Abs(this=value - each) <= 2 * HALF_A_CENT, False) for each in spellings]
    counts = [exp.Count(this=_bare(column)), *(sql.count_if(holds) for _, holds, _ in trials)]
    filled = sql.negated(sql.is_null(_bare(column)))
    with suppress(QueryError):  # an overflow, or text that is no number
        [(rows, *passed)] = engine.query(sql.rows_of(sql.source(table), filled, *counts))
        for (expression, _, is_exact), count in zip(trials, passed, strict=True):
            if rows and count == rows:
                return Calculation(expression, rows, is_exact, any(formula.texts) or formula.operator == "line")
    return None


def _joins(inputs: list[Column], formula: LikelyFormula) -> Iterator[exp.Expr]:
    """A NULL input makes the whole NULL, or counts as empty."""
    texts = list(map(_text, inputs))
    for values in (texts, [exp.Coalesce(this=text, expressions=[sql.literal("")]) for text in texts]):
        pieces: list[exp.Expr] = []
        for fixed, value in zip(formula.texts, [*values, None], strict=True):
            pieces += [sql.literal(fixed)] * bool(fixed) + ([value.copy()] if value else [])
        yield sql.concatenated(pieces)


def _sums(inputs: list[Column], formula: LikelyFormula) -> Iterator[exp.Expr]:
    first, *others = map(_number, inputs)
    if formula.operator == "line":
        for digits in (3, 6, 15):  # a constant that a person chose is short
            slope, intercept = (float(f"{round(constant, digits + 3):.{digits + 1}g}") for constant in formula.line)
            scaled = first.copy() if slope == 1 else first * _constant(slope)
            shift = exp.Add if intercept > 0 else exp.Sub
            yield shift(this=scaled, expression=_constant(abs(intercept))) if intercept else scaled
    elif formula.operator == "/":
        yield exp.Div(this=first, expression=exp.Nullif(this=others[0], expression=sql.literal(0)))
    else:
        yield _OPERATORS[formula.operator](this=first, expression=others[0])


def _rounded(number: exp.Expr) -> exp.Expr:
    number = number.copy()
    number.type = exp.DataType.build("double")  # so that PostgreSQL, which rounds only decimals, gets a cast
    return exp.Round(this=number, decimals=sql.literal(2))


def _constant(number: float) -> exp.Expr:
    return exp.Literal.number(f"{number:.16g}")


def _bare(column: Column) -> exp.Expr:
    """Without its table's name, as a generated column must write it."""
    return exp.Column(this=sql.name(column.name))


def _text(column: Column) -> exp.Expr:
    return _bare(column) if column.kind is Kind.TEXT else sql.as_text(_bare(column))


def _number(column: Column) -> exp.Expr:
    is_text = column.kind is Kind.TEXT or column.type == "VARCHAR"  # a file's numbers stay as they were typed
    return exp.TryCast(this=_bare(column), to=exp.DataType.build("double")) if is_text else _bare(column)
