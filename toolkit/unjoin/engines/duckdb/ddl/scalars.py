"""DuckDB's functions for numbers and dates as text."""

from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Family
from unjoin.schema.spellings import Moment, Numeral
from unjoin.sql import call, cast, literal
from unjoin.sql.scalars import Scalars


class DuckdbScalars(Scalars):
    tries_casts = True
    types: ClassVar = {
        **{family: family.name for family in (Family.DATE, Family.TIME, Family.TIMESTAMP, Family.BOOLEAN)},
        Family.INTEGER: "BIGINT",
        Family.DECIMAL: "DECIMAL({},{})",
        Family.FLOAT: "DOUBLE",
    }

    def rough_number(self, text: exp.Expr, numeral: Numeral) -> exp.Expr:
        digits = self.shifted(self.plain(text, numeral), numeral)
        return exp.TryCast(this=digits, to=sql.declared_type(self.declared(numeral)))

    def digits(self, amount: exp.Expr, places: int, *, is_grouped: bool) -> exp.Expr:
        text = sql.as_text(cast(amount.copy(), f"DECIMAL({38 if amount.find(exp.Mul) else 18},{places})"))
        text = text if places else sql.as_text(cast(amount.copy(), "HUGEINT" if amount.find(exp.Mul) else "BIGINT"))
        if not is_grouped:
            return text
        whole = call("format", literal("{:,}"), cast(call("trunc", amount), "BIGINT"))
        return sql.concatenated([whole, call("right", text, literal(places + 1))]) if places else whole

    def moment(self, text: exp.Expr, family: Family) -> exp.Expr:
        return exp.TryCast(this=text, to=sql.declared_type(family.name))

    def formatted(self, value: exp.Expr, moment: Moment) -> exp.Expr:
        day = value if moment.family is Family.DATE else self.on_some_day(value, moment.family)
        return call("strftime", day, literal(moment.template))
