"""PostgreSQL's functions for lists, JSON and composite types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Column, DataType, Family
from unjoin.schema.nesting import Delimited, Json, Number, Scalar, Shape
from unjoin.sql.cells import Cells, Named, Spread, escape, is_json
from unjoin.text import fresh

_TYPES: dict[object, str] = {
    Scalar.TEXT: "text",
    Scalar.INTEGER: "bigint",
    Scalar.NUMBER: "numeric",
    Scalar.BOOLEAN: "boolean",
}
_SPELLINGS = {
    "bigint": "^-?[0-9]{1,18}$",
    "numeric": "^-?[0-9]{1,255}([.][0-9]{1,255})?([eE][+-]?[0-9]{1,3})?$",
    "boolean": "^(true|false)$",
}
"""What a cast is sure to take. Before version 16 nothing can try one."""
_TOKENS = '[][{},:[:space:]0-9eE.+-]|true|false|null|"([^"[.backslash.]]|[[.backslash.]].)*"'
_DOCUMENT = f"^[[:space:]]*[[{{]({_TOKENS})*[]}}][[:space:]]*$"
"""JSON's tokens, in any order, between brackets. A text that has them in a wrong order still fails its cast."""
_HEADER = 4
"""The bytes that a string's type modifier counts beside its length."""


def _matches(text: exp.Expr, pattern: str) -> exp.Expr:
    return exp.RegexpLike(this=text.copy(), expression=sql.literal(pattern))


def _unbounded(datatype: DataType) -> str | None:
    """The type of a string that has a length, without it. The function of that name checks a length."""
    names = {Family.CHAR: "pg_catalog.bpchar", Family.VARCHAR: "pg_catalog.varchar"}
    return names.get(datatype.family) if datatype.length else None


def _as(value: exp.Expr, declared: str, column: Column) -> exp.Expr:
    value = sql.cast(value, declared)
    return exp.Collate(this=value, expression=sql.verbatim(column.collation)) if column.collation else value


def _array_if(document: exp.Expr, kind: str, parts: exp.Select) -> exp.Expr:
    """The functions that take a document apart fail on one of another kind."""
    return sql.case(sql.equal(sql.call("json_typeof", document), sql.literal(kind)), sql.call("ARRAY", parts))


@dataclass(frozen=True)
class PostgresqlCells(Cells):
    joined_slots = 6
    datatype: Callable[[str], DataType]

    def type_of(self, shape: Shape) -> DataType:
        return self.datatype("numeric" if isinstance(shape, Number) else _TYPES.get(shape, "json"))

    def cast(self, value: exp.Expr, column: Column) -> exp.Expr:
        """To the type without its length or domain, which a cell in the usual spelling may not fit."""
        return _as(value, _unbounded(column.datatype) or column.datatype.text, column)

    def fitted(self, value: exp.Expr, column: Column) -> exp.Expr:
        own = column.datatype
        if own.length and (function := _unbounded(own)):  # a cast would cut a longer text short
            value = sql.call(function, value, sql.literal(own.length + _HEADER), exp.false())
        elif own.text == column.type:
            return value
        return _as(value, column.type, column)

    def trimmed(self, text: exp.Expr) -> exp.Expr:
        return sql.call("btrim", *super().trimmed(text).expressions)

    def spared_pieces(self, text: exp.Expr, spelling: Delimited) -> exp.Expr:
        ended = sql.concatenated([sql.as_text(text), self.text(spelling.separator)])
        found = sql.call("regexp_matches", ended, self.text(spelling.pattern or ""), sql.literal("g"))
        return sql.call("ARRAY", sql.select(sql.call("unnest", found)))

    def parsed(self, text: exp.Expr, shape: Shape) -> exp.Expr:
        if (name := self.type_of(shape).text) not in _SPELLINGS:
            return text
        return sql.case(_matches(text, _SPELLINGS[name]), sql.cast(text, name))

    def document(self, value: exp.Expr, column: Column) -> exp.Expr:
        document = value if column.type == "json" else sql.cast(value.copy(), "json")
        is_text = column.datatype.family is not Family.JSON
        return sql.case(_matches(value, _DOCUMENT), document) if is_text else document

    def member(self, document: exp.Expr, path: Sequence[str], shape: Shape) -> exp.Expr:
        if is_json(shape):
            text = sql.as_text(sql.call("json_extract_path", document, *map(self.text, path)))
            return sql.cast(sql.call("nullif", text, sql.literal("null")), "json")
        return self.parsed(sql.call("json_extract_path_text", document, *map(self.text, path)), shape)

    def json_items(self, document: exp.Expr, shape: Shape) -> exp.Expr:
        items = sql.call("json_array_elements" if is_json(shape) else "json_array_elements_text", document.copy())
        return _array_if(document, "array", sql.select(items))

    def json_entries(self, document: exp.Expr, shape: Shape) -> tuple[exp.Expr, exp.Expr]:
        keys = sql.select(sql.call("json_object_keys", document.copy()))
        entries = sql.call("json_each" if is_json(shape) else "json_each_text", document.copy())
        values = sql.select(self.field(entries, "value"))
        return _array_if(document.copy(), "object", keys), _array_if(document, "object", values)

    def spaced(self, document: exp.Expr, spelling: Json) -> exp.Expr:
        """The type json keeps them."""
        return document

    def stacked(self, source: exp.Expr, kept: Named, columns: Mapping[str, Sequence[exp.Expr]]) -> Spread:
        """An array cannot hold arrays of different lengths."""
        alias = fresh("slots", [source.alias_or_name])
        rows = exp.Values(expressions=[exp.Tuple(expressions=list(row)) for row in zip(*columns.values(), strict=True)])
        names = exp.TableAlias(this=sql.name(alias), columns=list(map(sql.name, columns)))
        query = sql.rows_of(source)
        query.set("joins", [exp.Join(this=exp.Lateral(this=exp.Paren(this=rows), alias=names))])
        return Spread(query, {**kept, **{name: sql.column(name, alias) for name in columns}})

    def in_ascii(self, document: exp.Expr) -> exp.Expr:
        escaped = escape("ascii(c)", "lpad(to_hex({}), 4, '0')").replace("'\\'", "chr(92)")
        each = f"string_agg(CASE WHEN ascii(c) < 127 THEN c ELSE {escaped} END, '' ORDER BY n)"
        whole = f"(SELECT {each} FROM unnest(string_to_array(s, NULL)) WITH ORDINALITY AS characters (c, n))"
        chosen = sql.verbatim(f"CASE WHEN octet_length(s) = length(s) THEN s ELSE {whole} END")
        text = sql.select(sql.aliased(sql.as_text(document), "s")).offset(0, copy=False)
        return exp.Subquery(this=sql.rows_of(sql.subquery(text, "unescaped"), None, chosen))

    def only(self, value: exp.Expr, condition: exp.Expr) -> exp.Expr:
        found = exp.Filter(this=sql.call("array_agg", sql.as_text(value)), expression=exp.Where(this=condition))
        return exp.Bracket(this=exp.Paren(this=found), expressions=[sql.verbatim("1")])
