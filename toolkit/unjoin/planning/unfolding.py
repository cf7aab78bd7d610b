"""From the lists, objects and repeating groups of a table to the steps that undo them, with their columns' names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from unjoin.changes.reshape.levels import widened, without
from unjoin.changes.steps import Conversion, Extraction
from unjoin.changes.unnest import Flatten, Listed, Unnest, leaves, type_at
from unjoin.changes.unpivot import Unpivot
from unjoin.discovery.relation import Relation
from unjoin.engines.ddl import Ddl
from unjoin.schema import Column, DataType, Family, Kind, Table
from unjoin.schema.nesting import Delimited, Items, Json, Nest, Nested, Record, RepeatingGroup, Scalar, Shape
from unjoin.schema.spellings import Moment
from unjoin.text.members import member_words
from unjoin.text.questions import gist_among
from unjoin.text.words import KEY_WORDS, Case, Words, one_of, words
from unjoin.theory.dependencies import Columns

_LONGEST = 58
"""Bytes in a column's name, which leaves room for a number within PostgreSQL's 63."""
_LABELS = ("position", "year", "month", "name", "row")
_DAY = Moment(Family.DATE, "%Y-%m-%d")
_TIME = Moment(Family.TIMESTAMP, "%Y-%m-%d %H:%M:%S")
_INTEGER_DIGITS = 19
_MOST_DIGITS = 38


@dataclass
class ColumnNames:
    """Hands out the names of one table's new columns."""

    case: Case
    taken: set[str]

    @classmethod
    def beside(cls, case: Case, names: Iterable[str]) -> "ColumnNames":
        return cls(case, {*map(str.casefold, names), "rowid", "ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"})

    def claim(self, *options: Words) -> str:
        """The first that is free, or else the last with a number."""
        written = [self.case.write(each or ("value",)).encode()[:_LONGEST].decode(errors="ignore") for each in options]
        written += (f"{written[-1]}_{number}" for number in range(2, len(self.taken) + 3))
        name = next(name for name in written if name.casefold() not in self.taken)
        self.taken.add(name.casefold())
        return name

    def is_free(self, name: str) -> bool:
        return 0 < len(name.strip().encode(errors="replace")) <= _LONGEST and name.casefold() not in self.taken

    def copy_of(self, name: str, owner: Words) -> str:
        """For a column that refers to another. A name such as `id` needs its table's before it."""
        if KEY_WORDS.union(_LABELS).issuperset(words(name)):
            return self.claim((*owner[-2:], *words(name)))
        self.taken.add(name.casefold())
        return name


@dataclass
class Unfolding:
    """The steps for one table. Objects are flattened at once, since their members may be lists."""

    ddl: Ddl
    source: Table
    case: Case
    keys: Columns = ()
    """The source's column that has the keys of a map, if it is a map's child."""
    conversions: list[Conversion] = field(default_factory=list)
    lists: list[Nest | RepeatingGroup] = field(default_factory=list)
    """What is to become child tables."""

    @property
    def wide(self) -> Table:
        return widened(self.ddl, self.source, self.conversions)

    @property
    def narrow(self) -> Table:
        """What is left to split."""
        return without(self.wide, {name for nest in self.lists for name in nest.columns})

    @property
    def names(self) -> ColumnNames:
        """For more columns of the wide table."""
        return ColumnNames.beside(self.case, (*self.source.column_names, *self.wide.column_names))

    def add(self, nest: Nest | RepeatingGroup, *, is_item: bool = False) -> None:
        """The members of an item need not be named after it, since the table is."""
        if isinstance(nest, RepeatingGroup) or not isinstance(record := nest.parts[0].shape, Record):
            self.lists.append(nest)
            return
        column, names, spelling = self.wide.column(nest.columns[0]), self.names, nest.parts[0].spelling
        members, stem = {}, one_of(words(column.name)) if is_item else words(column.name)
        for path, shape in leaves(record):
            own = tuple(word for name in path for word in member_words(name))
            full = own if own[: len(stem)] == stem else (*stem, *own)
            datatype = self._type(shape, type_at(column.datatype, path) if spelling is None else None)
            members[path] = Column.of(names.claim(*[own] * (is_item and own != ("id",)), full), datatype)
            if isinstance(shape, Items):
                self.lists.append(Nest((Nested(members[path].name, shape, _inner(spelling)),)))
        assert spelling is None or isinstance(spelling, Json)
        self.conversions.append(Flatten(column, record, spelling, members))

    def _type(self, shape: Shape, native: DataType | None) -> DataType:
        return native or self.ddl.cells.type_of(shape)

    def extraction(self, nest: Nest | RepeatingGroup, relation: Relation, names: ColumnNames) -> Extraction:
        wide, cells = self.wide, self.ddl.cells
        if isinstance(nest, RepeatingGroup):
            is_numbered = all(isinstance(slot.label, int) for slot in nest.slots)
            kind = cells.type_of(Scalar.INTEGER if is_numbered else Scalar.TEXT)
            moment = _TIME if isinstance(nest.slots[0].label, datetime) else _DAY
            kind = self.ddl.engine.datatype(self.ddl.scalars.type_of(moment, wide)) if nest.is_dated else kind
            label, fields = Column.of(names.claim(words(nest.label)), kind, not_null=True), []
            for place, name in enumerate(nest.fields):
                own = [wide.column(each) for slot in nest.slots if (each := slot.columns[place])]
                filled = [c for c in own if relation.null_rows(relation.positions([c.name])) < relation.rows]
                fields.append(
                    Column.of(names.claim(words(name)), self._widest(filled or own), not_null=not nest.fields[1:])
                )
            return Unpivot(wide, nest, label, tuple(fields))
        position, lists = Column.of(names.claim(("position",)), cells.type_of(Scalar.INTEGER), not_null=True), []
        for part in nest.parts:
            assert isinstance(part.shape, Items)
            column = wide.column(part.column)
            if part.shape.keys:
                lists.append(self._map(column, part, names))
                continue
            datatype = self._type(part.shape.item, column.datatype.element if part.spelling is None else None)
            is_never_null = isinstance(part.spelling, Delimited) and not nest.parts[1:]
            item = Column.of(
                names.claim(one_of(gist_among(part.column, wide.column_names))), datatype, not_null=is_never_null
            )
            lists.append(Listed(column, part, item))
        return Unnest(position, tuple(lists))

    def _map(self, column: Column, part: Nested, names: ColumnNames) -> Listed:
        """`sales` becomes `date` and `sale`, or `sale_key` and `sale_value` if nothing says what the keys are."""
        assert isinstance(part.shape, Items) and part.shape.keys
        native = dict(column.datatype.fields) if part.spelling is None else {}
        subject, noun = map_words(column.name)
        noun = noun or words(part.shape.keys.noun)
        is_plain = not noun and not isinstance(part.shape.item, Record | Items)
        key_type = self._type(Scalar.TEXT, native.get("key"))
        key = Column.of(names.claim(noun or (*subject, "key")), key_type, not_null=True)
        item = names.claim(*[subject] * (not is_plain), (*subject, "value"))
        return Listed(column, part, Column.of(item, self._type(part.shape.item, native.get("value"))), key)

    def _widest(self, columns: Sequence[Column]) -> DataType:
        """A type that holds the values of them all."""
        types = [column.datatype for column in columns]
        if len({column.type for column in columns}) == 1:
            return types[0]
        if not all(column.kind.numeric for column in columns):
            return self.ddl.cells.type_of(Scalar.TEXT)
        if all(column.kind is Kind.INTEGER for column in columns):
            return max(types, key=lambda each: each.bits or 0)
        decimals = [each for each in types if each.family is Family.DECIMAL]
        if any(each.family is Family.FLOAT for each in types) or any(each.precision is None for each in decimals):
            return self.ddl.cells.type_of(Scalar.NUMBER)
        scale = max(each.scale or 0 for each in decimals)
        whole = max((each.precision or _INTEGER_DIGITS) - (each.scale or 0) for each in types)
        return self.ddl.engine.datatype(
            f"{decimals[0].text.partition('(')[0]}({min(whole + scale, _MOST_DIGITS)},{scale})"
        )


def map_words(column: str) -> tuple[Words, Words]:
    """What a map holds, and what its keys are if its name says so.

    >>> map_words("sales_by_region"), map_words("scripts")
    ((('sale',), ('region',)), (('script',), ()))
    """
    own = words(column)
    place = next((place for place, word in enumerate(own[1:-1], 1) if word in ("by", "per")), len(own))
    return one_of(own[:place]), own[place + 1 :]


def _inner(spelling: Delimited | Json | None) -> Delimited | Json | None:
    """A cell's characters are escaped once, when it is whole."""
    return replace(spelling, is_ascii=False) if isinstance(spelling, Json) else spelling


def nested_items(extraction: Extraction) -> list[Nest]:
    """The items of a child that are objects or lists themselves."""
    lists = extraction.lists if isinstance(extraction, Unnest) else ()
    nested = ((each, item) for each in lists if isinstance(item := each.shape.item, Record | Items))
    return [Nest((Nested(each.item.name, shape, _inner(each.nested.spelling)),)) for each, shape in nested]
