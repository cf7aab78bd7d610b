"""A column's type as a value, so that only an engine's catalog reader ever reads the text of one."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto


class Kind(StrEnum):
    """What a declared type holds, in terms that every engine shares."""

    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    TEXT = "text"
    BLOB = "blob"
    TEMPORAL = "temporal"
    OTHER = "other"
    """Nested types, JSON, UUIDs and the like."""
    ANY = "any"
    """No declared type: only the values can tell."""

    @property
    def numeric(self) -> bool:
        return self in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)


class Family(StrEnum):
    """A `Kind`, divided as finely as portable types are."""

    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    CHAR = auto()
    VARCHAR = auto()
    TEXT = auto()
    ENUM = auto()
    BLOB = auto()
    DATE = auto()
    TIME = auto()
    TIMESTAMP = auto()
    INTERVAL = auto()
    UUID = auto()
    JSON = auto()
    ARRAY = auto()
    MAP = auto()
    STRUCT = auto()
    UNION = auto()
    VARIANT = auto()
    OTHER = auto()
    ANY = auto()


_KINDS = {
    **dict.fromkeys((Family.CHAR, Family.VARCHAR, Family.ENUM), Kind.TEXT),
    **dict.fromkeys((Family.DATE, Family.TIME, Family.TIMESTAMP, Family.INTERVAL), Kind.TEMPORAL),
    **{Family[kind.name]: kind for kind in Kind if kind is not Kind.TEMPORAL},
}


@dataclass(frozen=True)
class DataType:
    """A declared type. A domain is described as the type that it rests on."""

    family: Family = Family.ANY
    name: str = ""
    """The engine's word for it, in lower case and without parameters: `character varying`, `jsonb`, `hugeint`.

    A type that the user made has its name as the catalog writes it. An array has none.
    """
    text: str = ""
    """The whole type, as a CAST takes it."""
    length: int | None = None
    """The most characters, bytes or bits, or the number of elements in an array of fixed size."""
    precision: int | None = None
    """The digits of a decimal, or those of a fraction of a second."""
    scale: int | None = None
    bits: int | None = None
    """The width of an integer or a float. SQLite stores 64 in any, so there it is only what the name says."""
    unsigned: bool = False
    time_zone: bool = False
    element: "DataType | None" = None
    """Of an array."""
    fields: tuple[tuple[str, "DataType"], ...] = ()
    """The named members of a struct or a union. A map has `key` and `value`."""
    labels: tuple[str, ...] = ()
    """Of an enum, in their order."""
    collation: str | None = None
    """On Spark, where it is part of the type. None for the default."""
    affinity: str | None = None
    """On SQLite: INTEGER, REAL, NUMERIC, TEXT or BLOB."""

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.family, Kind.OTHER)

    @property
    def is_decimal(self) -> bool:
        """On SQLite that includes a REAL(15,2), which stores floats that stand for decimals."""
        return self.family is Family.DECIMAL or (self.affinity == "REAL" and self.scale is not None)

    def walk(self) -> Iterator["DataType"]:
        """This type, and every type nested in it."""
        yield self
        for inner in (self.element,) if self.element else (datatype for _, datatype in self.fields):
            yield from inner.walk()

    def holds(self, *families: Family) -> bool:
        """Whether it is of one of these families, or has one at any depth."""
        return any(datatype.family in families for datatype in self.walk())
