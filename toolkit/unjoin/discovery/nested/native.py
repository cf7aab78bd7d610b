"""An engine's own arrays, maps and structs, whose shape is their type."""

import re
from dataclasses import replace

from unjoin.discovery.nested.cells import ColumnCells
from unjoin.schema import DataType, Family, Kind
from unjoin.schema.nesting import Items, Keys, Member, Nested, Record, Shape

_QUOTED = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|(?<=[\[{ =])'[^'\\]*(?:\\.[^'\\]*)*'""")
_INNERMOST = re.compile(r"[\[{][^\[\]{}]*[\]}]")
_AXES = frozenset({"x", "y", "z", "m", "xmin", "ymin", "zmin", "xmax", "ymax", "zmax"})


def native_in(cells: ColumnCells, *, is_assumed: bool = False) -> Nested | None:
    """The shape of a column's type, unless it is a vector or a geometry that nobody has asked to take apart."""
    datatype = cells.column.datatype
    if any(text.startswith("{{") for text in cells.sample) and datatype.element:
        return None  # PostgreSQL's types do not say how many dimensions an array has
    if datatype.holds(Family.UNION, Family.VARIANT):
        return None  # an exception is kept as text, which does not say which type such a value has
    shape = _opened(datatype) if is_assumed or _are_floats_of_any_number(cells) else _shape(datatype)
    if isinstance(shape, Items):
        shape = replace(shape, is_null_if_empty=shape.is_null_if_empty or cells.is_null_if_empty("[]", "{}"))
    return Nested(cells.name, shape, None) if isinstance(shape, Items | Record) else None


def native_length(text: str) -> int:
    """The number of items in an array or a map, from the text that its engine writes."""
    inner, nested = _QUOTED.sub("q", text)[1:-1], 1
    while nested:
        inner, nested = _INNERMOST.subn("n", inner)
    return inner.count(",") + 1 if inner else 0


def _are_floats_of_any_number(cells: ColumnCells) -> bool:
    element = cells.column.datatype.element
    return bool(element and element.family is Family.FLOAT) and len(set(map(native_length, cells.sample)) - {0}) > 1


def _shape(datatype: DataType) -> Shape:
    return datatype if _is_vector(datatype) else _opened(datatype)


def _opened(datatype: DataType) -> Shape:
    if datatype.family is Family.ARRAY and datatype.element:
        return Items(_shape(datatype.element), is_null_if_empty=bool(datatype.length))
    if datatype.family is Family.MAP:
        (_, key), (_, value) = datatype.fields
        if not key.holds(Family.ARRAY, Family.MAP, Family.STRUCT):  # no index takes such a key
            return Items(_shape(value), keys=Keys(key.family if key.kind is Kind.TEMPORAL else ""))
    if datatype.family is Family.STRUCT and datatype.fields and all(name for name, _ in datatype.fields):
        return Record(tuple(Member(name, _shape(inner)) for name, inner in datatype.fields))
    return datatype


def _is_vector(datatype: DataType) -> bool:
    """An array of fixed size, floats in arrays of any depth, a point or a box, or arrays of those."""
    if datatype.element:
        return bool(datatype.length) or datatype.element.family is Family.FLOAT or _is_vector(datatype.element)
    fields = datatype.fields
    return len(fields) > 1 and all(name.lower() in _AXES and own.family is Family.FLOAT for name, own in fields)
