"""unnest: the items of a list become child rows with their positions, and the members of an object become columns."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from sqlglot import exp

from unjoin import sql
from unjoin.changes.steps import ChildRows, Conversion, Extraction, Values
from unjoin.schema import Column, DataType
from unjoin.schema.nesting import Delimited, Items, Json, Nested, Record, Scalar, Shape
from unjoin.sql import call, literal
from unjoin.sql.cells import Cells, Named, Spread
from unjoin.sql.dialect import Dialect
from unjoin.text import listed
from unjoin.theory.dependencies import Columns, spell

Path = Columns
"""The names that lead from an object to a member of it, or of an object in it."""


def leaves(record: Record, above: Path = ()) -> Iterator[tuple[Path, Shape]]:
    """The members at any depth that are no objects."""
    for member in record.members:
        path = (*above, member.name)
        yield from leaves(member.shape, path) if isinstance(member.shape, Record) else [(path, member.shape)]


def objects(record: Record, above: Path = ()) -> Iterator[Path]:
    """The paths of the objects in an object, the innermost first, and then its own."""
    for member in record.members:
        yield from objects(member.shape, (*above, member.name)) if isinstance(member.shape, Record) else ()
    yield above


def type_at(datatype: DataType, path: Path) -> DataType:
    return type_at(dict(datatype.fields)[path[0]], path[1:]) if path else datatype


@dataclass(frozen=True)
class Flatten(Conversion):
    """An object is NULL where all its members are, lists apart, unless it has one of the `flags`."""

    kind = "unnest"
    column: Column
    record: Record
    spelling: Json | None
    """None for a struct."""
    members: Mapping[Path, Column]
    """One for each of its `leaves`."""
    flags: Mapping[Path, Column | None] = field(default_factory=dict)
    """For an object that may have only NULLs, the column that says whether it is there, or None if it always is."""

    @property
    def consumed(self) -> tuple[Column, ...]:
        return (self.column,)

    @property
    def produced(self) -> tuple[Column, ...]:
        return (*filter(None, self.flags.values()), *self.members.values())

    @property
    def meaning(self) -> str:
        members = listed((column.name for column in self.produced), 8)
        return f"Holds an object in each cell (breaks 1NF). Its members become {members}"

    def forward(self, dialect: Dialect, row: Values) -> Named:
        cells = dialect.cells
        values = {flag.name: self.is_there(cells, row, path) for path, flag in self.flags.items() if flag}
        return values | {self.members[at].name: self._at(cells, row, at, shape) for at, shape in leaves(self.record)}

    def _at(self, cells: Cells, row: Values, path: Path, shape: Shape) -> exp.Expr:
        value = row(self.column.name)
        if not self.spelling:
            return reduce(cells.field, path, value)
        document = cells.document(value, self.column)
        return cells.member(document, path, shape) if path else call("nullif", sql.as_text(document), literal("null"))

    def is_there(self, cells: Cells, row: Values, path: Path) -> exp.Expr:
        """That an old row has the object at a path. On PostgreSQL a struct of NULLs IS NULL, but its text is not."""
        return exp.Paren(this=sql.not_null(sql.as_text(self._at(cells, row, path, self.record))))

    def scalars(self, path: Path) -> list[Column]:
        """The columns that come from an object, lists apart."""
        own = (at for at, shape in leaves(self.record) if at[: len(path)] == path and not isinstance(shape, Items))
        return [self.members[at] for at in own]

    def signs(self, row: Values, path: Path) -> list[exp.Expr]:
        """Conditions on a new row, each of which shows that it has the object at a path."""
        flags = (flag for at, flag in self.flags.items() if flag and at[: len(path)] == path)
        return [*(row(flag.name) for flag in flags), *(sql.is_set(row(each.name)) for each in self.scalars(path))]

    def backward(self, dialect: Dialect, row: Values) -> Named:
        whole = self._built(dialect.cells, row, self.record, ())
        return {self.column.name: _as_cell(dialect.cells, whole, self.column, self.spelling)}

    def _built(self, cells: Cells, row: Values, record: Record, above: Path) -> exp.Expr:
        def value(name: str, shape: Shape) -> exp.Expr:
            if isinstance(shape, Record):
                return self._built(cells, row, shape, (*above, name))
            stored = row(self.members[(*above, name)].name)
            return _as_json(cells, stored, shape, self.spelling) if self.spelling else stored

        values = [value(member.name, member.shape) for member in record.members]
        if self.spelling:
            whole = _object(cells, record, values, self.spelling)
        else:
            whole = cells.cast(call("ROW", *values), Column.of("", type_at(self.column.datatype, above)))
        present = [] if above in self.flags and not self.flags[above] else self.signs(row, above)
        return sql.case(sql.any_of(present), whole) if present else whole

    def __str__(self) -> str:
        return f"unnest({spell(self.columns)})"


def _as_cell(cells: Cells, whole: exp.Expr, column: Column, spelling: Delimited | Json | None) -> exp.Expr:
    return cells.cast(cells.in_ascii(whole) if isinstance(spelling, Json) and spelling.is_ascii else whole, column)


def _as_json(cells: Cells, value: exp.Expr, shape: Shape, spelling: Json) -> exp.Expr:
    text = cells.written(value, shape)
    return cells.spaced(text, spelling) if shape is Scalar.JSON else text


def _object(cells: Cells, record: Record, values: Sequence[exp.Expr], spelling: Json) -> exp.Expr:
    """Where the first member can be left out, each has a comma before it, and the first comma is cut off."""
    may_lack_first, texts = record.members[0].is_omitted, list[exp.Expr]()
    for member, value in zip(record.members, values, strict=True):
        comma = spelling.comma * (bool(texts) or may_lack_first)
        name = cells.text(comma + json.dumps(member.name, ensure_ascii=False) + spelling.colon)
        if member.is_omitted:
            texts.append(call("coalesce", sql.concatenated([name, value]), literal("")))
        else:
            texts += (name, call("coalesce", value, literal("null")))
    if may_lack_first:
        texts = [call("substr", sql.concatenated(texts), literal(len(spelling.comma) + 1))]
    return sql.concatenated([literal("{"), *texts, literal("}")])


@dataclass(frozen=True)
class Listed:
    """One list, and the column of the child table that has its items. A map has one for its keys too."""

    column: Column
    nested: Nested
    item: Column
    key: Column | None = None

    @property
    def shape(self) -> Items:
        assert isinstance(self.nested.shape, Items)
        return self.nested.shape


@dataclass(frozen=True)
class Unnest(Extraction):
    """Parallel lists go to one child, which has a row for each item of the first."""

    kind = "unnest"
    position: Column
    lists: tuple[Listed, ...]

    @property
    def consumed(self) -> tuple[Column, ...]:
        return tuple(each.column for each in self.lists)

    @property
    def produced(self) -> tuple[Column, ...]:
        return (self.position, *(column for each in self.lists for column in (each.key, each.item) if column))

    @property
    def meaning(self) -> str:
        if self.lists[0].key:
            return "Holds several keys, each with a value, in a cell (breaks 1NF)"
        spelling = self.lists[0].nested.spelling
        parted = f", separated by {json.dumps(spelling.separator)}" if isinstance(spelling, Delimited) else ""
        return f"Holds several {'paired ' * bool(self.lists[1:])}items in a cell{parted} (breaks 1NF)"

    def forward(self, dialect: Dialect, source: exp.Expr, row: Values, kept: Named) -> Spread:
        cells, position = dialect.cells, self.position.name
        if (own := self.lists[0]).key:
            whole, shape = row(own.column.name), own.shape.item if own.nested.spelling else None
            whole = cells.document(whole, own.column) if shape else whole
            return cells.entries(source, kept, (position, own.key.name, own.item.name), whole, shape)
        lists = {each.item.name: _listing(cells, each, row(each.column.name)) for each in self.lists}
        shapes = {each.item.name: each.shape.item for each in self.lists if isinstance(each.nested.spelling, Json)}
        spread = cells.exploded(source, kept, position, lists, shapes)
        values = dict(spread.values)
        delimited = [each for each in self.lists if isinstance(each.nested.spelling, Delimited)]
        present = []
        for name, shape in ((each.item.name, each.shape.item) for each in delimited):
            piece = values[name]
            text = cells.trimmed(piece.copy())
            values[name] = cells.parsed(call("nullif", text, literal("")) if self.lists[1:] else text, shape)
            present.append(cells.is_filled(piece) if shape is Scalar.TEXT else sql.not_null(values[name].copy()))
        conditions = [sql.not_null(values[position].copy())] if self.lists[1:] else []
        if len(delimited) == len(self.lists):
            conditions.append(sql.any_of(present))
        return Spread(sql.filtered(spread.query, sql.all_of(conditions)), values)

    def backward(self, dialect: Dialect, children: ChildRows) -> Named:
        cells = dialect.cells
        built = ((each, self._built(cells, each, children)) for each in self.lists)
        return {own.column.name: _as_cell(cells, whole, own.column, own.nested.spelling) for own, whole in built}

    def _built(self, cells: Cells, each: Listed, children: ChildRows) -> exp.Expr:
        item, position = children.value(each.item.name), children.value(self.position.name)
        match each.nested.spelling:
            case None if each.key:
                entry = call("ROW", children.value(each.key.name), item)
                entries = children.aggregated(cells.collection(entry, position))
                return cells.mapping(entries if each.shape.is_null_if_empty else call("coalesce", entries, exp.Array()))
            case None:
                whole, empty = children.aggregated(cells.collection(item, position)), cells.empty_array(each.column)
                return whole if each.shape.is_null_if_empty else call("coalesce", whole, empty)
            case Json(comma, colon) as usual:
                text = call("coalesce", _as_json(cells, item, each.shape.item, usual), literal("null"))
                if each.key:
                    key = cells.written(children.value(each.key.name), Scalar.TEXT)
                    text = sql.concatenated([key, cells.text(colon), text])
                spelling = Delimited(comma, comma, *each.shape.brackets)
            case Delimited() as spelling:
                text = item if each.shape.item is Scalar.TEXT else sql.as_text(cells.written(item, each.shape.item))
                text = call("coalesce", text, literal("")) if self.lists[1:] else text
        opening, joiner, closing = _punctuation(spelling)
        joined = children.joined(text, joiner)
        whole = sql.concatenated(
            [*[cells.text(opening)] * bool(opening), joined, *[cells.text(closing)] * bool(closing)]
        )
        empty = cells.text(spelling.opening + spelling.closing)
        return whole if each.shape.is_null_if_empty else call("coalesce", whole, empty)

    def __str__(self) -> str:
        return f"unnest({spell(self.columns)})"


def _punctuation(spelling: Delimited) -> tuple[str, str, str]:
    """What stands before the first item, between two, and after the last."""
    quote = spelling.quote
    return spelling.opening + quote, quote + spelling.joiner + quote, quote + spelling.closing


def _listing(cells: Cells, each: Listed, value: exp.Expr) -> exp.Expr:
    """A cell as one of the engine's lists."""
    match each.nested.spelling:
        case None:
            return value
        case Json():
            return cells.json_items(cells.document(value, each.column), each.shape.item)
        case Delimited() as spelling:
            opening, joiner, closing = _punctuation(spelling)
            if opening or closing:
                length = call("length", value.copy()) - len(opening + closing)
                value = sql.case(length > 0, call("substr", value, literal(len(opening) + 1), length.copy()))
            if spelling.quote == "'":  # Python puts an item that has an apostrophe in the other quotes
                for before, after in ("\"'", "'\"", '""'):
                    value = call("replace", value, cells.text(before + spelling.joiner + after), cells.text(joiner))
            if spelling.pattern:
                return cells.spared_pieces(value, spelling)
            return cells.pieces(value, joiner if spelling.quote else spelling.separator)
