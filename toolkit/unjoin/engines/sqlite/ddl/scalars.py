"""SQLite's functions for numbers and dates as text. A date is ISO text there, and any column can hold anything."""

import sqlite3
from collections.abc import Callable
from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Family, Table
from unjoin.schema.spellings import FRACTIONS, MONTHS, NO_FRACTION, WIDTHS, Flag, Moment, Numeral, Spelt, pieces
from unjoin.sql import call, cast, literal
from unjoin.sql.scalars import Scalars

_EXACT_DIGITS = 15
"""Those that a REAL is sure to keep."""
_FEW_PLACES = 3
"""Up to here a division gives the same REAL as the text does. To round to some places, SQLite prints a number."""
_STARTS = {"%Y": 1, "%m": 6, "%d": 9, "%H": 12, "%M": 15, "%S": 18, "%g": 21, "%f": 21}
"""Where each field is in a timestamp."""
_IN_SECONDS = {Family.TIME: "TIME(0)", Family.TIMESTAMP: "DATETIME(0)"}
"""Times are compared as text, so a model has to know that these are written without a fraction."""
_FUNCTIONS = {Family.DATE: "date", Family.TIME: "time", Family.TIMESTAMP: "datetime"}
_NAMED = "unjoin_cell"
"""The alias of a value that is computed once. It must hide no table of the user's."""
_NAMES_VALUES = (3, 40)
"""Version 3.35 can give every row of a grouped query the first row's value of such a subquery, and 3.40 does not."""


def _let(value: exp.Expr, result: exp.Expr) -> exp.Expr:
    """The result calls the value `_it()`, which is computed once. A WHERE would compute it for each mention."""
    if sqlite3.sqlite_version_info < _NAMES_VALUES:
        return exp.Paren(this=result).transform(lambda node: exp.Paren(this=value.copy()) if node == _it() else node)
    return exp.Subquery(this=sql.rows_of(sql.subquery(sql.select(sql.aliased(value, "it")), _NAMED), None, result))


def _it() -> exp.Expr:
    return sql.column("it", _NAMED)


def _is_real(text: exp.Expr, family: Family) -> exp.Expr:
    """Left to itself, date() takes 30 February."""
    whole = call("substr", text.copy(), literal(1), literal(8 if family is Family.TIME else 19))
    return sql.equal(call(_FUNCTIONS[family], call("julianday", whole)), whole.copy())


class SqliteScalars(Scalars):
    types: ClassVar = {
        **{family: family.name for family in (Family.DATE, Family.TIME, Family.TIMESTAMP, Family.BOOLEAN)},
        Family.INTEGER: "INTEGER",
        Family.DECIMAL: "REAL",
        Family.FLOAT: "REAL",
    }

    def type_of(self, spelt: Spelt, table: Table) -> str:
        if "STRICT" in table.options and not isinstance(spelt, Numeral):
            return "INTEGER" if isinstance(spelt, Flag) else "TEXT"
        if "STRICT" not in table.options and isinstance(spelt, Numeral) and spelt.family is Family.DECIMAL:
            return f"REAL({_EXACT_DIGITS},{spelt.scale})"  # SQLite ignores the digits, which tell a model of a decimal
        if isinstance(spelt, Moment) and spelt.family in _IN_SECONDS and not spelt.fraction:
            return _IN_SECONDS[spelt.family]
        return super().type_of(spelt, table)

    def check(self, name: str, spelt: Spelt) -> str:
        if isinstance(spelt, Flag):
            return f"{name} IN (0, 1)"
        if isinstance(spelt, Numeral):
            return f"typeof({name}) IN ('{self.types[spelt.family].lower()}', 'null')"
        if spelt.family is Family.DATE:
            return f"date({name}) IS {name}"
        function, width = ("time", 8) if spelt.family is Family.TIME else ("date", 10)
        return f"{function}(substr({name}, 1, {width})) IS substr({name}, 1, {width})"

    def once(self, value: exp.Expr, use: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
        return _let(value, use(_it()))

    def number(self, text: exp.Expr, numeral: Numeral) -> exp.Expr:
        """Beside a cast, a text is compared as a number only if all of it is one. Both pass over spaces at its ends."""
        declared = self.types[numeral.family]
        text = call("trim", text) if numeral.group or numeral.unit == "%" else text
        digits = self.shifted(self.plain(_it() if numeral.group else text, numeral), numeral)
        is_named = declared == "REAL" and not numeral.group
        value = _it() if is_named else cast(digits.copy(), declared)
        conditions = [sql.equal(cast(_it(), declared) if is_named else value.copy(), digits.copy())]
        if declared == "REAL":
            conditions.append(self.has_spelling(value.copy(), numeral))
        for misplaced in ("[^0-9]", "?[^0-9]", "??[^0-9]", "???[0-9]") if numeral.group else ():
            ended = sql.concatenated([_it(), literal("_")])
            conditions.append(sql.negated(exp.Glob(this=ended, expression=literal(f"*{numeral.group}{misplaced}*"))))
        read = sql.case(sql.all_of(conditions), value)
        return _let(text, read) if numeral.group else _let(cast(digits, declared), read) if is_named else read

    def rough_number(self, text: exp.Expr, numeral: Numeral) -> exp.Expr:
        return cast(self.shifted(self.plain(text, numeral), numeral), self.types[numeral.family])

    def digits(self, amount: exp.Expr, places: int, *, is_grouped: bool) -> exp.Expr:
        is_whole = not places and not amount.find(exp.Mul)
        text = sql.as_text(amount) if is_whole else call("printf", literal(f"%.{places}f"), amount)
        if not is_grouped:
            return text
        whole = call("printf", literal("%,d"), cast(text.copy(), "INTEGER"))
        return sql.concatenated([whole, call("substr", text, literal(-places - 1))]) if places else whole

    def moment(self, text: exp.Expr, family: Family) -> exp.Expr:
        return _let(text, sql.case(_is_real(_it(), family), _it()))

    def formatted(self, value: exp.Expr, moment: Moment) -> exp.Expr:
        def field(name: str) -> exp.Expr:
            start = _STARTS[name] - (_STARTS["%H"] - 1) * (moment.family is Family.TIME)
            whole = sql.concatenated([value.copy(), *[literal(NO_FRACTION)] * (name in FRACTIONS)])
            return call("substr", whole, literal(start), literal(WIDTHS[name]))

        def written(piece: str) -> exp.Expr:
            if piece == "%b":
                return call("substr", literal(MONTHS), field("%m") * 3 - 2, literal(3))
            if piece.startswith("%-"):
                return cast(field(piece.replace("-", "")), "INTEGER")
            return field(piece) if piece in WIDTHS else literal(piece)

        return sql.concatenated(list(map(written, pieces(moment.template))))

    def has_spelling(self, value: exp.Expr, spelt: Spelt) -> exp.Expr:
        if isinstance(spelt, Flag):
            return value.isin(0, 1)
        if isinstance(spelt, Moment):
            time = f"__:__:{'__' if '%S' in spelt.template else '00'}"
            shape = {Family.DATE: "____-__-__", Family.TIME: time, Family.TIMESTAMP: f"____-__-__ {time}"}[spelt.family]
            ends = ["", "." + ("_" * WIDTHS[spelt.fraction]).ljust(WIDTHS["%f"], "0")] if spelt.fraction else [""]
            has_shape = sql.any_of(value.like(literal(shape + end)) for end in ends)
            return sql.all_of([has_shape, _is_real(value, spelt.family)])
        if spelt.family is not Family.DECIMAL:
            return call("typeof", value.copy()).eq(literal(self.types[spelt.family].lower()))
        is_short = call("abs", value.copy()) < 10 ** (_EXACT_DIGITS - spelt.scale)
        rounded = call("round", value.copy(), literal(spelt.scale))
        if spelt.scale <= _FEW_PLACES:
            unit = literal(10**spelt.scale)
            rounded = exp.Div(this=call("round", value.copy() * unit), expression=unit.copy(), typed=True, safe=True)
        return sql.all_of([sql.equal(rounded, value.copy()), is_short])

    def in_full(self, value: exp.Expr) -> exp.Expr:
        """A cast gives a REAL only 15 digits."""
        is_real = call("typeof", value.copy()).eq(literal("real"))
        return sql.case(is_real, call("quote", value.copy()), value)
