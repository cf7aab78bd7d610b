"""PostgreSQL's functions for numbers and dates as text. Before version 16 only a pattern can guard a cast."""

from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Family
from unjoin.schema.spellings import Moment, pieces
from unjoin.sql import call, cast, literal
from unjoin.sql.scalars import Scalars

_LEAP_YEAR = "(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)"
_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_DAY = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE, _TIME = f"(?:{_YEAR}-{_DAY}|{_LEAP_YEAR}-02-29)", "(?:[01][0-9]|2[0-3])(?::[0-5][0-9]){2}(?:[.][0-9]+)?"
_PATTERNS = {Family.DATE: _DATE, Family.TIME: _TIME, Family.TIMESTAMP: f"{_DATE} {_TIME}"}
_FIELDS = {"Y": "YYYY", "m": "MM", "b": "Mon", "d": "DD", "H": "HH24", "M": "MI", "S": "SS", "g": "MS", "f": "US"}


class PostgresqlScalars(Scalars):
    types: ClassVar = {
        **{family: family.value for family in (Family.DATE, Family.BOOLEAN)},
        **{family: f"{family.value} without time zone" for family in (Family.TIME, Family.TIMESTAMP)},
        Family.INTEGER: "bigint",
        Family.DECIMAL: "numeric({},{})",
        Family.FLOAT: "numeric",
    }
    instant: ClassVar = "timestamp with time zone"

    def digits(self, amount: exp.Expr, places: int, *, is_grouped: bool) -> exp.Expr:
        if is_grouped:  # unlike G and D, these marks are the same in every locale
            return call("to_char", amount, literal(f"FM{'999,' * 6}990{'.' * bool(places)}{'0' * places}"))
        return sql.as_text(call("round", amount, literal(places)) if amount.find(exp.Mul) else amount)

    def moment(self, text: exp.Expr, family: Family) -> exp.Expr:
        return cast(self.matched(text, f"^{_PATTERNS[family]}$"), family.name)

    def formatted(self, value: exp.Expr, moment: Moment) -> exp.Expr:
        def spelled(piece: str) -> str:
            text = piece.replace("\\", "\\\\").replace('"', '\\"')
            return "FM" * ("-" in piece) + _FIELDS[piece[-1]] if piece[0] == "%" else f'"{text}"'

        template = "".join(map(spelled, pieces(moment.template)))
        return call("to_char", self.on_some_day(value, moment.family), literal(template))

    def in_full(self, value: exp.Expr) -> exp.Expr:
        """A cast would follow the session's DateStyle."""
        return call("btrim", sql.as_text(call("to_json", value)), literal('"'))
