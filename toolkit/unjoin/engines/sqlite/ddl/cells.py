"""SQLite's JSON functions, which also serve as its lists. Only those of version 3.35 are used."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from unjoin import sql
from unjoin.engines.sqlite.types import datatype
from unjoin.schema import Column, DataType, Family
from unjoin.schema.nesting import Delimited, Items, Number, Record, Scalar, Shape
from unjoin.sql import call, case, literal
from unjoin.sql.cells import Cells, Named, Shapes, Spread, escape, is_json
from unjoin.text import fresh

_TYPES: dict[object, str] = {Scalar.TEXT: "TEXT", Scalar.INTEGER: "INTEGER", Scalar.BOOLEAN: "BOOLEAN"}
_JSON_TYPES: dict[object, tuple[str, ...]] = {
    Scalar.TEXT: ("text",),
    Scalar.INTEGER: ("integer",),
    Scalar.BOOLEAN: ("true", "false"),
    Record: ("object",),
    Items: ("array",),
}
_NEVER_ESCAPED = re.compile(r"[ !#-/:-@\[\]-`{-~]+")
"""Punctuation that json_quote leaves as it is, and that is in none of its escapes."""
_ASCII = "".join(map(chr, range(32, 127))).replace("'", "''")
_PRIVATE_CHARACTER = 0xE000


def _is_text(value: exp.Expr) -> exp.Expr:
    return sql.equal(call("typeof", value.copy()), literal("text"))


class SqliteCells(Cells):
    character = "char"
    bytewise = "BINARY"

    def type_of(self, shape: Shape) -> DataType:
        if is_json(shape):
            return replace(datatype("TEXT"), family=Family.JSON)
        return datatype(_TYPES.get(shape, "REAL"))

    def cast(self, value: exp.Expr, column: Column) -> exp.Expr:
        """It gives a view's column the affinity and the collation by which the table's was compared."""
        affinity = column.datatype.affinity
        return _collated(sql.cast(value, affinity) if affinity in ("TEXT", "INTEGER", "REAL") else value, column)

    def converted(self, value: exp.Expr, column: Column, known: Column | None = None) -> exp.Expr:
        """A column can hold values of any type, which a cast would change."""
        affinity = column.datatype.affinity or "BLOB"
        if affinity != "BLOB" and not (known and known.datatype.affinity == affinity):
            cast = sql.cast(value.copy(), affinity)
            value = case(sql.equal(cast.copy(), value.copy()), cast, value) if affinity != "TEXT" else cast
        return _collated(value, column)

    def pieces(self, text: exp.Expr, separator: str) -> exp.Expr:
        marked, mark = text.copy(), self.text(separator)
        if not _NEVER_ESCAPED.fullmatch(separator):
            private = call("char", literal(_PRIVATE_CHARACTER))
            marked, mark = call("replace", marked, mark, private.copy()), private
        strings = call("replace", call("json_quote", marked), mark, literal('","'))
        return case(_is_text(text), sql.concatenated([literal("["), strings, literal("]")]))

    def spared_pieces(self, text: exp.Expr, spelling: Delimited) -> exp.Expr:
        """There are no regular expressions, so each round passes one separator, and either cuts there or goes on."""
        mark = self.text(spelling.separator).sql("sqlite")
        at = f"instr(rest, {mark})"
        head, tail = f"piece || substr(rest, 1, {at} - 1)", f"substr(rest, {at} + 1)"
        unopened, unclosed = (f"length(replace(replace({head}, '{a}', ''), '{b}', ''))" for a, b in ("([", ")]"))
        reasons = [f"{unopened} < {unclosed}"] * spelling.spares_brackets
        reasons += [f"(length({head}) - length(replace({head}, '\"', ''))) % 2"] * spelling.spares_quotes
        is_spared = " OR ".join(reasons + [f"ltrim({tail}) GLOB '[a-z]*'"] * spelling.spares_phrases)
        rounds = [
            sql.select(*sql.items({"done": literal("["), "piece": literal(""), "rest": case(_is_text(text), text)})),
            sql.verbatim(f"SELECT done, {head} || {mark}, {tail} FROM cutting WHERE {at} AND ({is_spared})"),
            sql.verbatim(
                f"SELECT done || json_quote({head}) || ',', '', {tail} FROM cutting WHERE {at} AND NOT ({is_spared})"
            ),
        ]
        whole = sql.verbatim("done || json_quote(piece || rest) || ']'")
        last = sql.rows_of(sql.table("cutting"), sql.verbatim(f"NOT {at}"), whole)
        return exp.Subquery(this=sql.with_(last, {"cutting": sql.union_all(rounds)}))

    def parsed(self, text: exp.Expr, shape: Shape) -> exp.Expr:
        if shape is Scalar.TEXT:
            return text
        number = sql.cast(text.copy(), self.type_of(shape).text)
        return case(sql.equal(sql.cast(self.written(number.copy(), shape), "TEXT"), text), number)

    def document(self, value: exp.Expr, column: Column) -> exp.Expr:
        if column.datatype.family is Family.JSON:
            return value
        return case(sql.all_of([_is_text(value), call("json_valid", value.copy())]), value)

    def member(self, document: exp.Expr, path: Sequence[str], shape: Shape) -> exp.Expr:
        if any(re.search(r'["\\\0-\x1f]', name) for name in path):  # no path can spell it in every version
            return exp.Null()
        at = literal("$" + "".join(f'."{name}"' for name in path))
        return _typed(call("json_type", document.copy(), at.copy()), call("json_extract", document, at), shape)

    def json_items(self, document: exp.Expr, shape: Shape) -> exp.Expr:
        return _if_kind(document, "array")

    def written(self, value: exp.Expr, shape: Shape) -> exp.Expr:
        if shape is Scalar.TEXT:
            return call("nullif", call("json_quote", value), literal("null"))
        if shape is Scalar.BOOLEAN:
            words = [exp.If(this=literal(1), true=literal("true")), exp.If(this=literal(0), true=literal("false"))]
            return exp.Case(this=value, ifs=words)
        if isinstance(shape, Number) and shape.places is not None:
            return case(sql.not_null(value.copy()), call("printf", literal(f"%.{shape.places}f"), value))
        if shape is not Scalar.NUMBER and shape != Number():
            return value
        spellings = [call("printf", literal(f"%!.{digits}g"), value.copy()) for digits in (15, 16, 17)]
        spellings[:0] = [sql.cast(value.copy(), "INTEGER")] if shape == Number() else []
        return exp.Case(this=value, ifs=[exp.If(this=sql.cast(each.copy(), "REAL"), true=each) for each in spellings])

    def exploded(self, source: exp.Expr, kept: Named, position: str, lists: Named, json: Shapes) -> Spread:
        alias, (name, first), *others = fresh("item", [source.alias_or_name]), *lists.items()
        kind, value, index = (sql.column(each, alias) for each in ("type", "value", "key"))
        values = {position: exp.Paren(this=index + 1), name: _typed(kind, value, json[name]) if name in json else value}
        for name, other in others:
            at = sql.concatenated([literal("$["), index.copy(), literal("]")])
            item = call("json_extract", other.copy(), at.copy())
            values[name] = _typed(call("json_type", other, at), item, json[name]) if name in json else item
        return Spread(_joined(source, sql.aliased(call("json_each", first), alias)), {**kept, **values})

    def entries(
        self, source: exp.Expr, kept: Named, names: tuple[str, str, str], whole: exp.Expr, json: Shape | None
    ) -> Spread:
        """json_each numbers its rows from 0, whereas its `id` has gaps."""
        assert json
        alias = fresh("item", [source.alias_or_name])
        index, key, kind, value = (sql.column(each, alias) for each in ("rowid", "key", "type", "value"))
        values = dict(zip(names, (exp.Paren(this=index + 1), key, _typed(kind, value, json)), strict=True))
        entries = sql.aliased(call("json_each", _if_kind(whole, "object")), alias)
        return Spread(_joined(source, entries), {**kept, **values})

    def stacked(self, source: exp.Expr, kept: Named, columns: Mapping[str, Sequence[exp.Expr]]) -> Spread:
        alias, (name, labels), *others = fresh("slots", [source.alias_or_name]), *columns.items()
        rows = ", ".join(f"({label.sql('sqlite')})" for label in labels)
        slots = sql.subquery(sql.verbatim(f"VALUES {rows}"), alias)
        values: dict[str, exp.Expr] = {name: sql.column("column1", alias)}
        for field, own in others:
            arms = [exp.If(this=label.copy(), true=value) for label, value in zip(labels, own, strict=True)]
            values[field] = exp.Case(this=values[name].copy(), ifs=arms)
        return Spread(_joined(source, slots), {**kept, **values})

    def concatenation(self, text: exp.Expr, joiner: str) -> exp.Expr:
        return call("group_concat", text, self.text(joiner))

    def joined_in_groups(
        self, aggregated: Callable[[exp.Expr], exp.Expr], text: exp.Expr, joiner: str, position: exp.Expr
    ) -> exp.Expr:
        """A sort on several threads shuffles the rows of a group, so each group is packed and then sorted alone."""
        packed = aggregated(
            call("json_group_object", sql.cast(position, "TEXT"), sql.concatenated([literal(""), text]))
        )
        item, place = sql.column("value", "packed"), sql.cast(sql.column("key", "packed"), "INTEGER")
        items = sql.ordered(sql.rows_of(sql.aliased(call("json_each", packed), "packed"), None, item), [place])
        whole = self.concatenation(item.copy(), joiner)
        return exp.Subquery(this=sql.rows_of(sql.subquery(items, "packed"), None, whole))

    def in_ascii(self, document: exp.Expr) -> exp.Expr:
        """Each round replaces the first character that is left."""
        has_one, escaped = "s GLOB '*[^ -~]*'", escape("unicode(c)", "printf('%04x', {})")
        first = f"(SELECT substr(ltrim(s, '{_ASCII}'), 1, 1) AS c)"
        again = sql.verbatim(f"SELECT (SELECT replace(s, c, {escaped}) FROM {first}) FROM escaping WHERE {has_one}")
        rounds = sql.union_all([sql.select(sql.aliased(document, "s")), again])
        last = sql.rows_of(sql.table("escaping"), sql.verbatim(f"NOT {has_one}"), sql.verbatim("s"))
        return exp.Subquery(this=sql.with_(last, {"escaping": rounds}))

    def only(self, value: exp.Expr, condition: exp.Expr) -> exp.Expr:
        return exp.Max(this=case(condition, value))

    def kept(self, value: exp.Expr) -> exp.Expr:
        return value

    @property
    def kept_type(self) -> DataType:
        return datatype("")

    def kept_again(self, kept: exp.Expr, column: Column, is_own: exp.Expr) -> exp.Expr:
        return kept

    def preferred(self, found: exp.Select, current: exp.Select, usual: exp.Expr, column: Column) -> exp.Expr:
        """Unlike CASE, a subquery has the affinity of its last arm."""
        first = sql.union_all([current, sql.select(usual.this if isinstance(usual, exp.Collate) else usual)])
        return _collated(exp.Subquery(this=first), column)


def _if_kind(document: exp.Expr, kind: str) -> exp.Expr:
    return case(sql.equal(call("json_type", document.copy()), literal(kind)), document)


def _collated(value: exp.Expr, column: Column) -> exp.Expr:
    return exp.Collate(this=value, expression=sql.verbatim(column.collation)) if column.collation else value


def _joined(source: exp.Expr, other: exp.Expr) -> exp.Select:
    """CROSS JOIN keeps the source in the outer loop."""
    query = sql.rows_of(source)
    query.set("joins", [exp.Join(this=other, kind="CROSS")])
    return query


def _typed(kind: exp.Expr, value: exp.Expr, shape: Shape) -> exp.Expr:
    """A part of a document, given SQLite's word for its JSON type."""
    if shape is Scalar.JSON:
        words = exp.If(this=kind.isin("true", "false"), true=kind.copy())
        whole = exp.If(this=kind.isin("object", "array"), true=value.copy())
        return exp.Case(ifs=[words, whole], default=call("nullif", call("json_quote", value), literal("null")))
    if isinstance(shape, Items) and shape.keys:
        return case(kind.isin("object"), value)
    if kinds := _JSON_TYPES.get(shape if isinstance(shape, Scalar) else type(shape)):
        return case(kind.isin(*kinds), value)
    return case(kind.isin("integer", "real"), sql.cast(value, "REAL"))
