"""retype: a column of text gets the type of its values, and keeps its name.

The inverse writes each value as the column did. A cell that it would write otherwise is kept as an exception.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import with_column_names
from unjoin.changes.steps import Conversion, Values
from unjoin.schema import Check, Column, Family, Index, Kind, Table
from unjoin.schema.nesting import Number, Scalar, Shape
from unjoin.schema.spellings import FRACTIONS, MONTHS, NO_FRACTION, WIDTHS, Flag, Moment, Numeral, Spelt, pieces
from unjoin.sql import call, literal
from unjoin.sql.cells import Named
from unjoin.sql.dialect import Dialect
from unjoin.sql.scalars import replaced
from unjoin.theory.dependencies import spell

_MONTH_NUMBERS = "".join(f"{number:02} " for number in range(1, 13))
"""Each stands where its month's name does in `MONTHS`."""
_ISO = {Family.DATE: "%Y-%m-%d", Family.TIME: "%H:%M:%S", Family.TIMESTAMP: "%Y-%m-%d %H:%M:%S"}


@dataclass(frozen=True)
class Retype(Conversion):
    kind = "retype"
    old: Column
    new: Column
    spelt: Spelt
    missing: str | None = None
    """What the old column has in the place of NULL."""
    stand_ins: tuple[str, ...] | None = None
    """Where spellings may be lost, all the texts that mean NULL."""
    is_rough: bool = False
    """It reads a decimal without testing the form of its text."""

    @property
    def consumed(self) -> tuple[Column, ...]:
        return (self.old,)

    @property
    def produced(self) -> tuple[Column, ...]:
        return (self.new,)

    @property
    def _is_resized(self) -> bool:
        """Whether it only gives integers another width, for a foreign key."""
        return self.old.kind is Kind.INTEGER

    def forward(self, dialect: Dialect, row: Values) -> Named:
        text, spelt = row(self.old.name), self.spelt
        if self._is_resized:
            return {self.new.name: exp.TryCast(this=text, to=sql.declared_type(self.new.type))}
        text = sql.as_text(text) if self.old.datatype.family is Family.CHAR else text
        if isinstance(spelt, Flag):
            words = ((spelt.true, exp.true()), (spelt.false, exp.false()))
            arms = [exp.If(this=call("lower", literal(word.strip())), true=value) for word, value in words]
            return {self.new.name: exp.Case(this=call("lower", call("trim", text)), ifs=arms)}
        if isinstance(spelt, Numeral):
            return {self.new.name: _number(dialect, text, spelt, is_rough=self.is_rough)}
        return {self.new.name: self._at_utc(_moment(dialect, text, spelt))}

    def for_regular_cells(self) -> "Retype":
        return replace(self, is_rough=self.missing is None and self.stand_ins is None)

    def _at_utc(self, value: exp.Expr) -> exp.Expr:
        """From a time in UTC to a column's instant, or back, whatever the session's zone."""
        return call("timezone", literal("UTC"), value) if self.new.datatype.time_zone else value

    def backward(self, dialect: Dialect, row: Values) -> Named:
        if self._is_resized:
            return {self.old.name: dialect.cells.cast(row(self.new.name), self.old)}
        text = dialect.scalars.once(self._at_utc(row(self.new.name)), lambda value: self._written(dialect, value))
        if self.missing is not None:
            text = call("coalesce", text, dialect.cells.text(self.missing))
        return {self.old.name: dialect.cells.cast(text, self.old)}

    def _written(self, dialect: Dialect, value: exp.Expr) -> exp.Expr:
        spelt, scalars = self.spelt, dialect.scalars
        if isinstance(spelt, Flag):
            text = sql.case(
                value.copy(), literal(spelt.true), sql.case(sql.negated(value.copy()), literal(spelt.false))
            )
        elif isinstance(spelt, Numeral):
            text = _numeral(dialect, value, spelt)
        else:
            text = scalars.formatted(value.copy(), spelt)
        if not sql.is_true(fits := scalars.has_spelling(value, spelt)):
            text = sql.case(fits, text, scalars.in_full(value.copy()))
        return text

    def expected(self, dialect: Dialect, row: Values) -> Named:
        """A cell that has a value comes back in the usual spelling. Any other is still kept."""
        if self.stand_ins is None:
            return {}
        name, value = self.old.name, self.forward(dialect, row)[self.new.name]
        blanks = (sql.equal(row(name), dialect.cells.text(text)) for text in self.stand_ins)
        is_read = sql.any_of([sql.not_null(value), sql.is_null(row(name)), *blanks])
        return {name: sql.case(is_read, self.backward(dialect, lambda _: value.copy())[name], row(name))}

    def carried(self, dialect: Dialect, table: Table) -> Table:
        name = self.new.name
        bare = (_without_patterns(index, self.old.name) for index in table.indexes)
        plain = [(index.terms, index.where) for index in table.indexes]
        needed = (index for index in bare if index in table.indexes or (index.terms, index.where) not in plain)
        indexes = with_column_names(dialect, replace(table, indexes=tuple(needed)), {self.old.name: name}).indexes
        check = dialect.scalars.check(dialect.quote(name), self.spelt)
        checks = (*table.checks, Check(check, (name,), is_new=True)) if check else table.checks
        return replace(table, indexes=indexes, checks=checks)

    def carries(self, index: Index) -> bool:
        return is_portable(index, self.old.name)

    @property
    def meaning(self) -> str:
        noun = {Numeral: "numbers", Moment: "dates or times", Flag: "flags"}[type(self.spelt)]
        return "Has another width than the key that it refers to" if self._is_resized else f"Holds {noun} as text"

    def to_document(self) -> dict[str, Any]:
        return super().to_document() | {"type": self.new.type, "old_type": self.old.type}

    def __str__(self) -> str:
        fractions = ", as fractions (5% is 0.05)" * (isinstance(self.spelt, Numeral) and self.spelt.unit == "%")
        name = f", as {spell([self.new.name])}" * (self.new.name != self.old.name)
        return f"retype({spell(self.columns)}): from {self.old.type} to {self.new.type}{fractions}{name}"


def _without_patterns(index: Index, column: str) -> Index:
    """PostgreSQL's operator classes for LIKE take only text. Django adds such an index beside each plain one."""
    pairs = zip(index.terms, index.columns, strict=True)
    terms = (
        re.sub(r" (text|varchar|bpchar)_pattern_ops$", "", term) if name == column else term for term, name in pairs
    )
    return replace(index, terms=tuple(terms))


def is_portable(index: Index, column: str) -> bool:
    """Whether an index means the same whatever type a column has."""
    index = _without_patterns(index, column)
    terms = (term for term, name in zip(index.terms, index.columns, strict=True) if name == column)
    is_bare = all(re.fullmatch(r'(?i)("(?:[^"]|"")*"|\S+)(\s+(ASC|DESC))?', term) for term in terms)
    is_plain = not index.unique and not index.where and {*index.columns} == {*index.mentions}
    return is_plain and is_bare and not re.search(r" USING (?!btree|hash|brin)", index.sql)


# Numbers


def _shortest(numeral: Numeral) -> Shape:
    return Scalar.NUMBER if numeral.fewest else Number()


def _number(dialect: Dialect, text: exp.Expr, numeral: Numeral, *, is_rough: bool) -> exp.Expr:
    brackets = [("(", "-"), (")", "")] * ("(" in numeral.negative[0])
    spaces = [(" ", "")] * (numeral.group != " " and " " in "".join(numeral.negative))
    bare = replaced(text, (numeral.unit, ""), *brackets, *spaces)
    if numeral.places is None:
        return dialect.cells.parsed(dialect.scalars.plain(call("trim", bare), numeral), _shortest(numeral))
    if is_rough and numeral.family is Family.DECIMAL:
        value = dialect.scalars.rough_number(call("trim", bare) if numeral.unit == "%" else bare, numeral)
        is_led = len(numeral.unit) == 1 and numeral.unit == numeral.positive[0] and numeral.unit in numeral.negative[0]
        if is_led and dialect.scalars.tries_casts:  # to cut the unit off is faster than to search for it
            rest = call("substr", text.copy(), literal(2))
            return call("coalesce", dialect.scalars.rough_number(rest, numeral), value)
        return value
    if numeral.places and numeral.mark == "." and numeral.unit not in ("", "%"):
        numeral = replace(numeral, group=numeral.group or ",")  # the first amount over 999 may be yet to come
    return dialect.scalars.number(bare, numeral)


def _numeral(dialect: Dialect, value: exp.Expr, numeral: Numeral) -> exp.Expr:
    is_bare = numeral.negative == ("-", "") and not numeral.group
    amount = value.copy() if is_bare else call("abs", value.copy())
    if numeral.places is None:
        digits = dialect.cells.written(amount, _shortest(numeral))
    else:
        amount = amount * 100 if numeral.unit == "%" else amount
        digits = dialect.scalars.digits(amount, numeral.places, is_grouped=bool(numeral.group))
    if numeral.fewest < (numeral.places or 0):
        ended = sql.concatenated([call("rtrim", digits, literal("0")), literal("_")])
        digits = replaced(ended, ("._", ".0" * numeral.fewest), ("_", ""))
    if numeral.mark != "." or numeral.group not in ("", ","):
        digits = replaced(digits, *[(",", "_")] * bool(numeral.group), (".", numeral.mark))
        digits = replaced(digits, *[("_", numeral.group)] * bool(numeral.group))
    if is_bare:
        return digits

    def side(end: int) -> list[exp.Expr]:
        negative, positive = literal(numeral.negative[end]), literal(numeral.positive[end])
        if negative != positive:
            return [sql.case(value.copy() < 0, negative, positive)]
        return [positive] * bool(numeral.positive[end])

    return sql.concatenated([*side(0), digits, *side(1)])


# Dates and times

Places = dict[str, tuple[int, int]]
"""Where each field of a template begins in a text, and its width there."""


def _moment(dialect: Dialect, text: exp.Expr, moment: Moment) -> exp.Expr:
    if moment.template == _ISO[moment.family] and not moment.others:
        shape, _ = next(_layouts(moment.template))
        return dialect.scalars.moment(sql.case(text.like(literal(shape)), text), moment.family)
    layouts = dict(each for template in reversed((moment.template, *moment.others)) for each in _layouts(template))
    arms = [exp.If(this=text.like(literal(shape)), true=_iso(text, at, moment)) for shape, at in layouts.items()]
    iso = replaced(exp.Case(ifs=arms), *[(NO_FRACTION, "")] * moment.omits_zero_fraction)
    return dialect.scalars.moment(iso, moment.family)


def _layouts(template: str) -> Iterator[tuple[str, Places]]:
    """For each way in which its fields can have one digit or two, a pattern for LIKE and the fields' places."""
    own = pieces(template)
    for widths in product(*((2, 1) if each.startswith("%-") else (WIDTHS.get(each, len(each)),) for each in own)):
        shape, places = "", {}
        for piece, width in zip(own, widths, strict=True):
            places[piece.replace("%-", "%")] = len(shape) + 1, width
            shape += "_" * width if piece[0] == "%" else piece.replace("\\", "_")
        yield shape, places


def _iso(text: exp.Expr, places: Places, moment: Moment) -> exp.Expr:
    def cut(start: int, width: int) -> exp.Expr:
        return call("substr", text.copy(), literal(start), literal(width))

    fraction = next((f".{each}" for each in FRACTIONS if each in places), "")
    parts: list[exp.Expr] = []
    for piece in pieces(_ISO[moment.family] + fraction):
        if piece == "%m" and "%b" in places:
            place = exp.StrPosition(this=literal(MONTHS), substr=cut(*places["%b"]))
            parts.append(call("substr", literal(_MONTH_NUMBERS), place, literal(2)))
        elif piece in WIDTHS and piece in places:
            parts += (*[literal("0")] * (places[piece][1] == 1), cut(*places[piece]))
        else:
            parts.append(literal({"%m": "01", "%d": "01"}.get(piece, "00") if piece in WIDTHS else piece))
    # SQLite compares times as text, and an ORM writes six digits of a fraction.
    return sql.concatenated([*parts, *[literal("000")] * ("%g" in places)])
