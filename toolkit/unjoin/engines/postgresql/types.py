"""PostgreSQL's types, from the text that format_type gives and from what pg_type says of the user's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from unjoin.engines.connection import Connection
from unjoin.schema import DataType, Family

_USERS_TYPES = """
SELECT format_type(t.oid, NULL), t.typtype, format_type(t.typbasetype, t.typtypmod),
  ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
  ARRAY(SELECT ARRAY[attname::text, format_type(atttypid, atttypmod)] FROM pg_attribute
        WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
FROM pg_type t WHERE t.typtype IN ('d', 'e') OR t.typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c')
"""
_LOOSE_COLLATIONS = "SELECT oid::regcollation::text FROM pg_collation WHERE NOT collisdeterministic"
_PARAMETERS = re.compile(r'\((\d+)(?:,(-?\d+))?\)(?!.*")')
_BUILT_IN = {
    **{name: DataType(Family(name)) for name in ("boolean", "text", "date", "interval", "uuid", "json")},
    "smallint": DataType(Family.INTEGER, bits=16),
    "integer": DataType(Family.INTEGER, bits=32),
    "bigint": DataType(Family.INTEGER, bits=64),
    "numeric": DataType(Family.DECIMAL),
    "real": DataType(Family.FLOAT, bits=32),
    "double precision": DataType(Family.FLOAT, bits=64),
    "character": DataType(Family.CHAR),
    "bpchar": DataType(Family.CHAR),
    "character varying": DataType(Family.VARCHAR),
    "name": DataType(Family.TEXT),
    "citext": DataType(Family.TEXT),
    "bytea": DataType(Family.BLOB),
    "time without time zone": DataType(Family.TIME),
    "time with time zone": DataType(Family.TIME, time_zone=True),
    "timestamp without time zone": DataType(Family.TIMESTAMP),
    "timestamp with time zone": DataType(Family.TIMESTAMP, time_zone=True),
    "jsonb": DataType(Family.JSON),
}
_WITH_DIGITS = (Family.DECIMAL, Family.TIME, Family.TIMESTAMP, Family.INTERVAL)


@dataclass(frozen=True)
class Types:
    """The domains, enums, composite types and collations of one database."""

    domains: Mapping[str, str]
    """The type that each rests on."""
    enums: Mapping[str, Sequence[str]]
    composites: Mapping[str, Sequence[Sequence[str]]]
    """The name and the type of each field."""
    loose_collations: frozenset[str]
    """Those under which different strings can be equal."""
    _known: dict[str, DataType] = field(default_factory=dict)

    def datatype(self, declared: str) -> DataType:
        if declared not in self._known:
            self._known[declared] = self._described(declared)
        return self._known[declared]

    def _described(self, declared: str) -> DataType:
        if declared.endswith("[]"):
            return DataType(Family.ARRAY, "", declared, element=self.datatype(declared.removesuffix("[]")))
        if declared in self.domains:
            return self.datatype(self.domains[declared])
        if declared in self.enums:
            return DataType(Family.ENUM, declared, declared, labels=tuple(self.enums[declared]))
        if declared in self.composites:
            fields = tuple((name, self.datatype(own)) for name, own in self.composites[declared])
            return DataType(Family.STRUCT, declared, declared, fields=fields)
        return _built_in(declared)


def _built_in(declared: str) -> DataType:
    name, found = _PARAMETERS.sub("", declared), _PARAMETERS.search(declared)
    plain = "interval" if name.startswith("interval ") else "citext" if name.endswith(".citext") else name
    datatype = replace(_BUILT_IN.get(plain, DataType(Family.OTHER)), name=name, text=declared)
    if not found:
        return datatype
    if datatype.family in _WITH_DIGITS:
        return replace(datatype, precision=int(found[1]), scale=int(found[2]) if found[2] else None)
    return replace(datatype, length=int(found[1]))


def user_types(connection: Connection) -> Types:
    found = connection.query(_USERS_TYPES)
    return Types(
        {name: base for name, kind, base, _, _ in found if kind == "d"},
        {name: labels for name, kind, _, labels, _ in found if kind == "e"},
        {name: fields for name, kind, _, _, fields in found if kind == "c"},
        frozenset(name for (name,) in connection.query(_LOOSE_COLLATIONS)),
    )
