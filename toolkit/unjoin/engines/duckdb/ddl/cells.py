"""DuckDB's functions for lists, JSON and structs."""

from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.duckdb.types import datatype
from unjoin.schema import Column, DataType, Family
from unjoin.schema.nesting import Delimited, Number, Scalar, Shape
from unjoin.sql.cells import Cells, escape, is_json

_TYPES: dict[object, str] = {
    Scalar.TEXT: "VARCHAR",
    Scalar.INTEGER: "BIGINT",
    Scalar.NUMBER: "DOUBLE",
    Scalar.BOOLEAN: "BOOLEAN",
}


def _extracted(document: exp.Expr, path: str, shape: Shape) -> exp.Expr:
    return sql.call("json_extract" if is_json(shape) else "json_extract_string", document, sql.literal(path))


class DuckdbCells(Cells):
    groups_children = True

    def type_of(self, shape: Shape) -> DataType:
        if isinstance(shape, Number):
            return datatype("DOUBLE" if shape.places is None else f"DECIMAL(18,{min(shape.places, 17)})")
        return datatype(_TYPES.get(shape, "JSON"))

    def spared_pieces(self, text: exp.Expr, spelling: Delimited) -> exp.Expr:
        ended = sql.concatenated([sql.as_text(text), self.text(spelling.separator)])
        return sql.call("regexp_extract_all", ended, self.text(spelling.pattern or ""), sql.literal(1))

    def parsed(self, text: exp.Expr, shape: Shape) -> exp.Expr:
        return text if shape is Scalar.TEXT else exp.TryCast(this=text, to=sql.declared_type(self.type_of(shape).text))

    def document(self, value: exp.Expr, column: Column) -> exp.Expr:
        return value if column.datatype.family is Family.JSON else self.parsed(value, Scalar.JSON)

    def member(self, document: exp.Expr, path: Sequence[str], shape: Shape) -> exp.Expr:
        pointer = self.text("".join("/" + name.replace("~", "~0").replace("/", "~1") for name in path))
        if is_json(shape):
            return sql.call("nullif", sql.call("json_extract", document, pointer), sql.literal("null"))
        return self.parsed(sql.call("json_extract_string", document, pointer), shape)

    def json_items(self, document: exp.Expr, shape: Shape) -> exp.Expr:
        return _extracted(document, "$[*]", shape)

    def json_entries(self, document: exp.Expr, shape: Shape) -> tuple[exp.Expr, exp.Expr]:
        return sql.call("json_keys", document.copy()), _extracted(document, "$.*", shape)

    def written(self, value: exp.Expr, shape: Shape) -> exp.Expr:
        text = super().written(value, shape)
        return sql.call("regexp_replace", text, sql.literal("[.]0$"), sql.literal("")) if shape == Number() else text

    def in_ascii(self, document: exp.Expr) -> exp.Expr:
        escaped = escape("unicode(c)", "printf('%04x', {})")
        each = f"list_transform(string_split(s, ''), lambda c: CASE WHEN c <= '~' THEN c ELSE {escaped} END)"
        whole = f"lambda s: CASE WHEN strlen(s) = length(s) THEN s ELSE array_to_string({each}, '') END"
        texts = sql.call("list_transform", exp.Array(expressions=[document]), sql.verbatim(whole))
        return sql.call("list_extract", texts, sql.literal(1))

    def only(self, value: exp.Expr, condition: exp.Expr) -> exp.Expr:
        return exp.Filter(this=sql.call("any_value", value), expression=exp.Where(this=condition))
