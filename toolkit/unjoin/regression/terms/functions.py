"""A formula's variables as SQL that means the same on every engine.

Numbers are doubles, and a test is 1 or 0. A NULL operand gives NULL. So does a value outside a function's domain,
where one engine would fail and another carry on, and a rule then refuses that row.
"""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from inspect import signature
from itertools import chain
from typing import Any

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import case, double, present, real
from unjoin.errors import UnjoinError
from unjoin.regression.terms import variables
from unjoin.regression.terms.design import LARGEST
from unjoin.regression.terms.expressions import Expression, ValueRule, column_expression
from unjoin.regression.terms.formulas import Syntax
from unjoin.regression.terms.rows import cell, log1p, over
from unjoin.regression.terms.sources import SOURCE, ModelSource
from unjoin.schema import Column, Kind
from unjoin.sql import cast
from unjoin.text import listed

Constants = dict[str, tuple[float, ...]]

MOST_DEGREE = 20
_MOST_NODES = 20_000
_LARGEST_EXPONENT = 700


def _number(value: float) -> exp.Expr:
    """With an exponent, so that no engine reads an integer."""
    text = repr(float(value))
    return exp.Literal(this=text + "e0" * ("e" not in text), is_string=False)


def _constant(value: exp.Expr) -> float | None:
    return float(value.name) if isinstance(value, exp.Literal) else None


def _operation(kind: Any, **flags: bool) -> Callable[[exp.Expr, exp.Expr], exp.Expr]:
    return lambda left, right: exp.Paren(this=kind(this=left, expression=right, **flags))


_plus, _minus, _times = map(_operation, (exp.Add, exp.Sub, exp.Mul))


def _divided(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return _operation(exp.Div, typed=True)(
        left, right if _constant(right) else exp.Nullif(this=right, expression=real(0))
    )


def _floor(value: exp.Expr) -> exp.Expr:
    return double(sql.call("floor", value))


def _power(base: exp.Expr, exponent: exp.Expr) -> exp.Expr:
    power = sql.call("power", base, exponent)
    if (known := _constant(exponent)) is not None and known.is_integer():
        return power if known >= 0 else sql.case(base.neq(0), power)
    if known is not None:
        return sql.case(base >= 0 if known > 0 else base > 0, power)
    is_whole = sql.equal(_floor(exponent), exponent)
    is_defined = sql.all_of([sql.any_of([base >= 0, is_whole]), sql.any_of([base.neq(0), exponent >= 0])])
    return sql.case(is_defined, power)


def _ln(value: exp.Expr) -> exp.Expr:
    return sql.case(value > 0, sql.call("ln", value))


def _truth(test: exp.Expr) -> exp.Expr:
    return double(cast(exp.Paren(this=test), "INTEGER"))


_OPERATORS: dict[type, Callable[[exp.Expr, exp.Expr], exp.Expr]] = {
    ast.Add: _plus,
    ast.Sub: _minus,
    ast.Mult: _times,
    ast.Div: _divided,
    ast.FloorDiv: lambda a, b: _floor(_divided(a, b)),
    ast.Mod: lambda a, b: _minus(a, _times(b, _floor(_divided(a, b)))),
    ast.Pow: _power,
    ast.And: lambda a, b: _truth(_times(a, b).neq(0)),
    ast.Or: lambda a, b: _truth(_plus(exp.Abs(this=a), exp.Abs(this=b)).neq(0)),
}
_TESTS = {ast.Eq: exp.EQ, ast.NotEq: exp.NEQ, ast.Lt: exp.LT, ast.LtE: exp.LTE, ast.Gt: exp.GT, ast.GtE: exp.GTE}
_FUNCTIONS: dict[str, Callable[..., exp.Expr]] = {
    "I": lambda x: x,
    "log": lambda x, base=None: _divided(_ln(x), _ln(base)) if base else _ln(x),
    "log2": lambda x: _divided(_ln(x), _number(math.log(2))),
    "log10": lambda x: sql.case(x > 0, sql.call("log10", x)),
    "log1p": lambda x: sql.case(exp.Abs(this=x) < real(0.5), log1p(x), _ln(_plus(_number(1), x))),
    "exp": lambda x: case([(x < -_LARGEST_EXPONENT, _number(0)), (x < _LARGEST_EXPONENT, sql.call("exp", x))]),
    "sqrt": lambda x: sql.case(x >= 0, sql.call("sqrt", x)),
    "abs": lambda x: exp.Abs(this=x),
    "floor": _floor,
    "ceil": lambda x: double(sql.call("ceil", x)),
    "sin": lambda x: sql.call("sin", x),
    "cos": lambda x: sql.call("cos", x),
    "power": _power,
    "pmin": lambda x, y: case([(x <= y, x), (x > y, y)]),
    "pmax": lambda x, y: case([(x >= y, x), (x < y, y)]),
    "ifelse": lambda test, yes, no: case([(test.neq(0), yes), (test.eq(0), no)]),
}
_SYNONYMS = {
    **dict.fromkeys(("as.numeric", "as.double"), "I"),
    **{"ln": "log", "ceiling": "ceil", "pow": "power", "minimum": "pmin", "maximum": "pmax", "where": "ifelse"},
}
_DATE_PARTS = {"year": (1, 4), "month": (6, 2)}
"""Where each stands in the text of a date."""
_SCALES = {"center": None, "scale": 1, "standardize": 0}
"""The degrees of freedom that each one's standard deviation gives up."""
_CATEGORIES = ("C", "factor", "as.factor", "relevel")
_TREATMENTS = ("Treatment", "contr.treatment")
_KNOWN = (*_FUNCTIONS, "days", *_DATE_PARTS, *_SCALES, "poly", "C")


@dataclass(frozen=True)
class Factor:
    """What one variable of a formula asks for."""

    texts: tuple[str, ...]
    """Its features: a polynomial has one for each degree."""
    is_category: bool = False
    reference: str | None = None


def read_factor(source: ModelSource, text: str) -> Factor:
    if "(" not in text or source.find(text):
        return Factor((text,))
    reading = _Reading(source, text, {})
    node, syntax = reading.syntax.tree, reading.syntax
    if reading.called(node) == "poly":
        return Factor(tuple(f"{text}[{degree + 1}]" for degree in range(reading.polynomial(node)[1])))
    if reading.called(node) not in _CATEGORIES:
        return Factor((text,))
    inner, reference = reading.category(node)
    return Factor((syntax.name(inner) or syntax.spelling(inner),), True, reference)


def read_variable(source: ModelSource, text: str, constants: Constants) -> Expression:
    """The column of exactly that name, or else the arithmetic. What it must measure is added to the constants."""
    if source.find(text) or not set(text) & set("(<>=!+-*/%^["):
        return column_expression(source.column(text))
    reading = _Reading(source, text, constants)
    node: ast.AST = reading.syntax.tree
    if reading.called(node) in _CATEGORIES:
        node = reading.category(node)[0]
    if name := reading.column_name(node):
        column = source.column(name)
        return Expression(text, sql.column(column.name, SOURCE), (column,), column)
    tree = double(reading.number(node))
    inputs = tuple(reading.inputs.values())
    is_undefined = sql.all_of([*(present(sql.column(column.name, SOURCE)) for column in inputs), sql.is_null(tree)])
    undefined = ValueRule(
        text, tree, is_undefined, "so it cannot be fitted; change the term, or leave such rows out in a SELECT"
    )
    rules = (*chain(*reading.rules.values()), undefined)
    return Expression(text, tree, inputs, is_double=True, rules=rules, is_test=reading.is_test(node))


@dataclass
class _Reading:
    source: ModelSource
    text: str
    constants: Constants
    inputs: dict[str, Column] = field(default_factory=dict)
    rules: dict[str, tuple[ValueRule, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.syntax = Syntax(self.text)

    def number(self, node: ast.AST) -> exp.Expr:
        tree = self._number(node)
        if sum(1 for _ in tree.dfs()) > _MOST_NODES:
            raise UnjoinError(f'"{self.text}" is nested too deeply; compute it in a SELECT')
        return tree

    def _number(self, node: ast.AST) -> exp.Expr:
        if name := self.column_name(node):
            variable = variables.numeric(self.source, column_expression(self._column(name)), in_formula=True)
            self.rules[variable.name] = variable.rules
            return variable.value
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < LARGEST:
                return _number(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)) if value < LARGEST:
                return _number(-value)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return (_minus if isinstance(sign, ast.USub) else _plus)(_number(0), self.number(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return _truth(self.number(operand).eq(0))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self.number(left), self.number(right))
            case ast.BoolOp(sign, values):
                return reduce(_OPERATORS[type(sign)], map(self.number, values))
            case ast.Compare(left, tests, rights):
                return reduce(_times, map(self._test, [left, *rights], tests, rights))
            case ast.Subscript(call, ast.Constant(int() as degree)) if self.called(call) == "poly":
                return self._degree(call, degree)
            case ast.Call(_, arguments, keywords) if name := self.called(node):
                if name in _FUNCTIONS:
                    return self._function(node, name, arguments, keywords)
                if len(arguments) == 1 and not keywords:
                    return self._call(node, name, arguments[0])
        raise self._unknown(node)

    def _function(self, node: ast.AST, name: str, arguments: Sequence[ast.AST], keywords: Any) -> exp.Expr:
        options = {self.syntax.name(each.arg) or "": self.number(each.value) for each in keywords}
        try:
            bound = signature(_FUNCTIONS[name]).bind(*map(self.number, arguments), **options)
        except TypeError:
            usage = f"{name}({', '.join(signature(_FUNCTIONS[name]).parameters)})"
            raise UnjoinError(f"{self.syntax.spelling(node)} has the wrong arguments; write it like {usage}") from None
        return _FUNCTIONS[name](*bound.args)

    def _call(self, node: ast.AST, name: str, argument: ast.AST) -> exp.Expr:
        if name in _SCALES:
            value = self.number(argument)
            rows, mean, squares = self._recurrence(node, value, 1)[:3]
            lost, centred = _SCALES[name], _minus(value, real(mean))
            return centred if lost is None else _divided(centred, real(math.sqrt(squares / (rows - lost))))
        if name in ("days", *_DATE_PARTS) and (column := self.column_name(argument)):
            found, analytics = self._column(column), self.source.engine.analytics
            if found.kind not in (Kind.TEMPORAL, Kind.TEXT):
                raise UnjoinError(f"{name}() takes a date, which {found.name} is not; leave the call out")
            date = sql.column(found.name, SOURCE)
            if name == "days":
                return analytics.days(date)
            digits = sql.call("substr", sql.as_text(date), *map(sql.literal, _DATE_PARTS[name]))
            return sql.case(present(analytics.days(date)), analytics.number(digits, Kind.TEXT))
        raise self._unknown(node)

    def _test(self, left: ast.AST, test: ast.cmpop, right: ast.AST) -> exp.Expr:
        if isinstance(test, ast.In | ast.NotIn):
            members = getattr(right, "args" if self.called(right) == "c" else "elts", None) or [right]
            matches = reduce(_plus, (self._test(left, ast.Eq(), member) for member in members))
            return _truth(matches > 0 if isinstance(test, ast.In) else matches.eq(0))
        if type(test) not in _TESTS:
            raise self._unknown(right)
        read = self._label if self._is_text(left, right) else self.number
        return _truth(_TESTS[type(test)](this=read(left), expression=read(right)))

    def is_test(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(function, [inner], []) if self.syntax.name(function) == "I":
                return self.is_test(inner)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return True
        return False

    def _is_text(self, *sides: ast.AST) -> bool:
        """Whether to compare letter by letter: beside a string, or where no side is a number."""
        kinds = [self._column(name).kind if (name := self.column_name(side)) else None for side in sides]
        has_string = any(self.syntax.string(side) is not None for side in sides)
        return has_string or all(kind in (Kind.TEXT, Kind.TEMPORAL) for kind in kinds)

    def _label(self, node: ast.AST) -> exp.Expr:
        if (string := self.syntax.string(node)) is not None:
            return sql.literal(string)
        if not (name := self.column_name(node)) or self._column(name).kind.numeric:
            raise UnjoinError(f'"{self.text}" compares a number with text; write the number without quotes')
        if self._column(name).kind is Kind.BOOLEAN:
            raise UnjoinError(
                f"{name} is read as true or false; write {variables.in_backticks(name)} alone, or == TRUE"
            )
        return exp.Paren(this=variables.category(self.source, column_expression(self._column(name))).value)

    def _degree(self, call: ast.AST, degree: int) -> exp.Expr:
        """One column of a polynomial: orthonormal over the rows of the fit, as in R, unless it is raw."""
        argument, highest, is_raw = self.polynomial(call)
        value = self.number(argument)
        if not 1 <= degree <= highest:
            raise self._unknown(call)
        if is_raw:
            return sql.call("power", value, _number(degree))
        measures = self._recurrence(call, value, highest)
        return _times(_monic(value, measures[: 2 * degree]), real(measures[2 * degree] ** -0.5))

    def _recurrence(self, call: ast.AST, value: exp.Expr, highest: int) -> tuple[float, ...]:
        """Stieltjes's procedure: for each degree, the polynomial's sum of squares and the mean that it weighs."""
        key, engine = self.syntax.spelling(call), self.source.engine
        if key not in self.constants:
            measures: list[float] = []
            x = cell("x")
            for _ in range(highest + 1):
                square = _times(polynomial := _monic(x, measures), polynomial)
                sums = (exp.Sum(this=double(each)) for each in (square, _times(square, x), _times(x, x)))
                query = over(self.source.select(sql.aliased(value, "x")), *sums).where(exp.Abs(this=x) < real(LARGEST))
                with engine.analytics.repeatable(query):
                    [(squares, moment, size)] = engine.query(query)
                if not squares or (measures and squares <= 1e-24 * measures[-2] * size / measures[0]):
                    raise UnjoinError(f"{key} needs more than {highest} different values; use a lower degree, or none")
                measures += [squares, moment / squares]
            self.constants[key] = tuple(measures)
        return self.constants[key]

    def polynomial(self, node: Any) -> tuple[ast.AST, int, bool]:
        options = dict(zip(("x", "degree"), node.args, strict=False))
        options |= {self.syntax.name(each.arg) or "": each.value for each in node.keywords}
        degree, is_raw = (
            getattr(options.pop(name, ast.Constant(usual)), "value", None)
            for name, usual in (("degree", 1), ("raw", 0))
        )
        if list(options) != ["x"] or len(node.args) > 2 or is_raw is None or degree not in range(1, MOST_DEGREE + 1):
            raise UnjoinError(
                f"write {self.text} like poly(x, 2) or poly(x, 2, raw=True), to degree {MOST_DEGREE} at most"
            )
        return options["x"], int(degree or 0), bool(is_raw)

    def category(self, node: Any) -> tuple[ast.AST, str | None]:
        """What is dummy-coded, and any reference level."""
        names = {self.syntax.name(each.arg) for each in node.keywords}
        inner, *options = [*node.args, *(each.value for each in node.keywords)] or [None]
        if len(options) == 1 and self.called(options[0]) in _TREATMENTS:
            options = [*options[0].args, *(each.value for each in options[0].keywords)]
        reference = self._level(options[0]) if options else None
        if not node.args or len(options) > (reference is not None) or names - {"ref", "reference", "base", "contrasts"}:
            raise UnjoinError(f"write {self.text} like C(town), or like C(town, ref='York') for a reference level")
        return self.category(inner)[0] if self.called(inner) in _CATEGORIES else inner, reference

    def _level(self, node: ast.AST) -> str | None:
        match node:
            case ast.Constant(bool() as truth):
                return str(truth).lower()
            case ast.Constant(int() | float()) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
                return ast.unparse(node).removesuffix(".0")
        return self.syntax.string(node)

    def called(self, node: ast.AST) -> str | None:
        name = self.syntax.name(node.func) if isinstance(node, ast.Call) else None
        name = name and name.removeprefix("np.").removeprefix("numpy.")
        return _SYNONYMS.get(name or "", name)

    def column_name(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Call) and self.called(node) == "Q" and len(node.args) == 1:
            return self.syntax.string(node.args[0])
        return self.syntax.name(node)

    def _column(self, name: str) -> Column:
        column = self.source.column(name)
        return self.inputs.setdefault(column.name, column)

    def _unknown(self, node: ast.AST) -> UnjoinError:
        return UnjoinError(
            f"a formula cannot compute {self.syntax.spelling(node)}; it has arithmetic, tests, and the functions "
            f"{listed(_KNOWN)}, and anything else can be a column of a SELECT"
        )


def _monic(value: exp.Expr, measures: Sequence[float]) -> exp.Expr:
    """The next orthogonal polynomial, as a product over its roots, which are the Jacobi matrix's eigenvalues."""
    if not measures:
        return _number(1)
    squares, means = measures[::2], measures[1::2]
    jacobi = np.diag(means) + np.diag(np.sqrt([*map(operator.truediv, squares[1:], squares)]), -1)
    return reduce(_times, (_minus(value, real(root)) for root in np.linalg.eigvalsh(jacobi)))
