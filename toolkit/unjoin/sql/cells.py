"""Taking a cell apart and putting it together again. The defaults are what DuckDB and PostgreSQL share.

Nothing here fails on a value of the wrong kind: that gives NULL, so its cell is not rebuilt and becomes an exception.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Column, DataType, Kind
from unjoin.schema.nesting import Delimited, Items, Json, Record, Scalar, Shape

Named = Mapping[str, exp.Expr]
Shapes = Mapping[str, Shape]
_SPACES = " \t\r\n"


@dataclass(frozen=True)
class Spread:
    """A query with several rows for each of another's, which selects nothing yet, and the values of those rows."""

    query: exp.Select
    values: Named


class Cells(ABC):
    groups_children: ClassVar[bool] = False
    """Whether child rows are read faster by grouping them all than by looking up those of each parent."""
    joined_slots: ClassVar[int] = 0
    """How many slots of a repeating group are read by a join each, which can be far faster than a subquery."""
    character: ClassVar[str] = "chr"
    bytewise: ClassVar[str] = '"C"'
    """The collation that compares bytes."""

    @abstractmethod
    def type_of(self, shape: Shape) -> DataType:
        """That of a column for values of some shape. Lists and objects are JSON."""

    def cast(self, value: exp.Expr, column: Column) -> exp.Expr:
        return sql.cast(value, column.type)

    def fitted(self, value: exp.Expr, column: Column) -> exp.Expr:
        """A value that has been `cast`, as the flat view shows it. This alone fails if the column could not hold it."""
        return value

    def converted(self, value: exp.Expr, column: Column, known: Column | None = None) -> exp.Expr:
        """A value of one column, which may be `known`, for another that has the same type or another of numbers."""
        return self.cast(value, column)

    # Text

    def text(self, text: str) -> exp.Expr:
        """A constant. Control characters are spelt out, since a script's line ends may change on its way."""
        pieces = (piece for piece in re.split(r"([\0-\x1f])", text) if piece)
        spelt = [sql.literal(p) if p >= " " else sql.call(self.character, sql.literal(ord(p))) for p in pieces]
        return sql.concatenated(spelt or [sql.literal("")])

    def trimmed(self, text: exp.Expr) -> exp.Expr:
        return sql.call("trim", text, self.text(_SPACES))

    def is_filled(self, text: exp.Expr) -> exp.Expr:
        """That `trimmed` leaves something. Trimming is slow, and a comparison settles it for nearly every text."""
        begins_well = exp.Collate(this=text.copy(), expression=sql.verbatim(self.bytewise)) > sql.literal(" !")
        return sql.any_of([begins_well, self.trimmed(text.copy()).neq(sql.literal(""))])

    def pieces(self, text: exp.Expr, separator: str) -> exp.Expr:
        """A list of the stretches between the separators."""
        return sql.call("string_to_array", sql.as_text(text), self.text(separator))

    @abstractmethod
    def spared_pieces(self, text: exp.Expr, spelling: Delimited) -> exp.Expr:
        """The same for a spelling with a `pattern`."""

    @abstractmethod
    def parsed(self, text: exp.Expr, shape: Shape) -> exp.Expr:
        """The scalar that a text spells."""

    # JSON

    @abstractmethod
    def document(self, value: exp.Expr, column: Column) -> exp.Expr: ...

    @abstractmethod
    def member(self, document: exp.Expr, path: Sequence[str], shape: Shape) -> exp.Expr: ...

    @abstractmethod
    def json_items(self, document: exp.Expr, shape: Shape) -> exp.Expr:
        """A list of an array's items, which have some shape."""

    def json_entries(self, document: exp.Expr, shape: Shape) -> tuple[exp.Expr, exp.Expr]:
        """A list of an object's keys, and one of its values, which have some shape."""
        raise NotImplementedError

    def written(self, value: exp.Expr, shape: Shape) -> exp.Expr:
        """A value as JSON text, or NULL."""
        return sql.as_text(sql.call("to_json", value) if shape is Scalar.TEXT else value)

    def spaced(self, document: exp.Expr, spelling: Json) -> exp.Expr:
        """A part that was taken out as JSON, and so lost its spaces. A string's comma and space stay as they are."""
        for bare, spelt in ((",", spelling.comma), (spelling.comma + " ", ", "), ('":', '"' + spelling.colon)):
            if bare != spelt:
                document = sql.call("replace", document, self.text(bare), self.text(spelt))
        return document

    @abstractmethod
    def in_ascii(self, document: exp.Expr) -> exp.Expr:
        """JSON text with an escape, or a pair of them, for each character beyond ASCII."""

    # The engine's own structs and arrays

    def field(self, struct: exp.Expr, name: str) -> exp.Expr:
        return exp.Dot(this=exp.Paren(this=struct), expression=sql.name(name))

    def collection(self, value: exp.Expr, position: exp.Expr) -> exp.Expr:
        """An aggregate."""
        return sql.call("array_agg", exp.Order(this=value, expressions=[position]))

    def empty_array(self, column: Column) -> exp.Expr:
        return self.cast(exp.Array(), column)

    def mapping(self, entries: exp.Expr) -> exp.Expr:
        """A map, from a list of rows of a key and a value."""
        return sql.call("map_from_entries", entries)

    # From one row to several, and back

    def exploded(self, source: exp.Expr, kept: Named, position: str, lists: Named, json: Shapes) -> Spread:
        """A row for each item of the first list, with the same item of the others. `json` describes those in JSON."""
        alias = source.alias_or_name
        inner = sql.subquery(sql.rows_of(source, None, *sql.items({**kept, **lists})), alias)
        places = sql.call("generate_subscripts", sql.column(next(iter(lists)), alias), sql.literal(1))
        items = {name: sql.call("unnest", sql.column(name, alias)) for name in lists}
        spread = _selected(inner, {name: sql.column(name, alias) for name in kept} | {position: places} | items)
        parsed = {name: self.parsed(spread.values[name], shape) for name, shape in json.items() if not is_json(shape)}
        return Spread(spread.query, {**spread.values, **parsed})

    def entries(
        self, source: exp.Expr, kept: Named, names: tuple[str, str, str], whole: exp.Expr, json: Shape | None
    ) -> Spread:
        """A row for each entry of a map, with `names` for its position, key and value. `json` describes an object's."""
        position, key, item = names
        if json is None:
            lists = {key: sql.call("map_keys", whole.copy()), item: sql.call("map_values", whole)}
            return self.exploded(source, kept, position, lists, {})
        keys, values = self.json_entries(whole, json)
        return self.exploded(source, kept, position, {key: keys, item: values}, {item: json})

    def stacked(self, source: exp.Expr, kept: Named, columns: Mapping[str, Sequence[exp.Expr]]) -> Spread:
        """A row for each place in some sequences of equal length. The first has constants, which all differ."""
        arrays = {name: sql.call("unnest", exp.Array(expressions=list(own))) for name, own in columns.items()}
        return _selected(source, {**kept, **arrays})

    def concatenation(self, text: exp.Expr, joiner: str) -> exp.Expr:
        """An aggregate, of rows that come in order, straight from a sorted subquery."""
        return sql.call("string_agg", text, self.text(joiner))

    def joined_in_groups(
        self, aggregated: Callable[[exp.Expr], exp.Expr], text: exp.Expr, joiner: str, position: exp.Expr
    ) -> exp.Expr:
        """The same under a GROUP BY, whose rows come in any order. `aggregated` gives the value of an aggregate."""
        return aggregated(sql.call("string_agg", text, exp.Order(this=self.text(joiner), expressions=[position])))

    @abstractmethod
    def only(self, value: exp.Expr, condition: exp.Expr) -> exp.Expr:
        """An aggregate: the value in the one row that meets a condition."""

    # Exceptions

    def kept(self, value: exp.Expr) -> exp.Expr:
        """Any value in the form that a table of exceptions stores."""
        return sql.as_text(value)

    @property
    def kept_type(self) -> DataType:
        return self.type_of(Scalar.TEXT)

    def kept_again(self, kept: exp.Expr, column: Column, is_own: exp.Expr) -> exp.Expr:
        """A kept value as this session would write it, whatever its time zone. Another column's might fail the cast."""
        return kept if column.kind is Kind.TEXT else sql.case(is_own.copy(), self.kept(self.cast(kept, column)))

    def preferred(self, found: exp.Select, current: exp.Select, usual: exp.Expr, column: Column) -> exp.Expr:
        """The kept value that a query finds, even NULL, if `current` finds it too; or else the usual one."""
        current.set("expressions", [sql.literal(1)])
        return sql.case(sql.exists(current), self.cast(exp.Subquery(this=found), column), usual)


def escape(code: str, hexadecimal: str) -> str:
    """SQL for the escape of a character, given its code and a pattern for the four digits of a number."""
    one, high, low = (
        f"'u' || {hexadecimal.format(number)}"
        for number in (code, f"55232 + ({code} >> 10)", f"56320 + ({code} & 1023)")
    )
    return f"'\\' || CASE WHEN {code} < 65536 THEN {one} ELSE {high} || '\\' || {low} END"


def is_json(shape: Shape) -> bool:
    """Whether a part of a document stays JSON when it is taken out."""
    return shape is Scalar.JSON or isinstance(shape, Record | Items)


def _selected(source: exp.Expr, values: Named) -> Spread:
    alias = source.alias_or_name
    rows = sql.subquery(sql.rows_of(source, None, *sql.items(values)), alias)
    return Spread(sql.rows_of(rows), {name: sql.column(name, alias) for name in values})
