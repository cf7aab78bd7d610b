"""Reading numbers and dates from text, and writing them again. The defaults are what DuckDB and PostgreSQL share.

Nothing here fails on a text of the wrong kind: that gives NULL.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Family, Table
from unjoin.schema.spellings import Moment, Numeral, Spelt
from unjoin.sql import call, cast, literal

DIGITS = 18
"""Of an exact number."""
_RANGES = {
    Family.DATE: ("0001-01-01", "9999-12-31"),
    Family.TIME: ("00:00:00", "23:59:59.999999"),
    Family.TIMESTAMP: ("0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"),
}
_MICROSECONDS = {"%f": 1, "%g": 1000, "%S": 10**6, "%M": 60 * 10**6}


def replaced(text: exp.Expr, *pairs: tuple[str, str]) -> exp.Expr:
    for old, new in pairs:
        text = call("replace", text, literal(old), literal(new)) if old and old != new else text
    return text


class Scalars(ABC):
    types: ClassVar[dict[Family, str]]
    """As the catalog spells them. That of a decimal has `{}` for its digits and its scale."""
    instant: ClassVar[str | None] = None
    """The type of a timestamp that is read with a zone, where that is another."""
    tries_casts: ClassVar[bool] = False
    """Whether `rough_number` is NULL for a text that still has its unit."""

    def type_of(self, spelt: Spelt, table: Table) -> str:
        return self.declared(spelt)

    def declared(self, spelt: Spelt) -> str:
        """The type that a cast names, whatever the table."""
        return self.types[spelt.family].format(DIGITS, spelt.scale if isinstance(spelt, Numeral) else 0)

    def check(self, name: str, spelt: Spelt) -> str | None:
        """What a CHECK must say of a column, given its quoted name, where its type does not refuse the old spelling."""
        return None

    def once(self, value: exp.Expr, use: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
        """An expression that has a value several times, in a form that need not compute it each time."""
        return use(value)

    # Numbers

    def number(self, text: exp.Expr, numeral: Numeral) -> exp.Expr:
        """The exact value of a text that has a sign and digits, with the numeral's marks. It is never rounded."""
        most, group = DIGITS - numeral.scale, re.escape(numeral.group)
        whole = f"[0-9]{{1,{most}}}" + f"|[0-9]{{1,3}}(?:{group}[0-9]{{3}}){{1,{most // 3 - 1}}}" * bool(group)
        fraction = f"(?:[{numeral.mark}][0-9]{{1,{numeral.places}}})?" * bool(numeral.places)
        digits = self.plain(self.matched(call("trim", text), f"^[-+]?(?:{whole}){fraction}$"), numeral)
        return cast(self.shifted(digits, numeral), self.declared(numeral))

    def rough_number(self, text: exp.Expr, numeral: Numeral) -> exp.Expr:
        """The same for a decimal in the numeral's own spelling, but faster. Any other text may give any number."""
        return self.number(text, numeral)

    def plain(self, text: exp.Expr, numeral: Numeral) -> exp.Expr:
        return replaced(text, (numeral.group, ""), (numeral.mark, "."))

    def shifted(self, digits: exp.Expr, numeral: Numeral) -> exp.Expr:
        return sql.concatenated([digits, literal("e-2")]) if numeral.unit == "%" else digits

    def matched(self, text: exp.Expr, pattern: str) -> exp.Expr:
        """The text, if it matches a regular expression."""
        return sql.case(exp.RegexpLike(this=text.copy(), expression=literal(pattern)), text)

    @abstractmethod
    def digits(self, amount: exp.Expr, places: int, *, is_grouped: bool) -> exp.Expr:
        """An amount that is not negative, with a point before so many places, and perhaps commas."""

    # Dates and times

    @abstractmethod
    def moment(self, text: exp.Expr, family: Family) -> exp.Expr:
        """The value of a text in ISO's form, with a space before any time, if there is such a day and time."""

    @abstractmethod
    def formatted(self, value: exp.Expr, moment: Moment) -> exp.Expr: ...

    def on_some_day(self, value: exp.Expr, family: Family) -> exp.Expr:
        """As a timestamp."""
        return cast(literal("2000-01-01"), "DATE") + value if family is Family.TIME else cast(value, "TIMESTAMP")

    # Values that were written after the change, and that the old spelling may have no room for

    def has_spelling(self, value: exp.Expr, spelt: Spelt) -> exp.Expr:
        if not isinstance(spelt, Moment):
            return exp.true()
        first, last = (cast(literal(end), spelt.family.name) for end in _RANGES[spelt.family])
        conditions: list[exp.Expr] = [value.between(first, last)]
        finest = next((unit for field, unit in _MICROSECONDS.items() if field in spelt.template), 1)
        if finest > 1:
            part = cast(call("date_part", literal("microseconds"), value.copy()), "BIGINT")
            conditions.append((part % finest).eq(0))
        return sql.all_of(conditions)

    def in_full(self, value: exp.Expr) -> exp.Expr:
        """A text that leaves nothing of a value out."""
        return sql.as_text(value)
