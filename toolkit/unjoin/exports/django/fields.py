"""A column as one of Django's fields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from unjoin.engines import lexing
from unjoin.schema import Column, DataType, Family, Kind

_PLAIN = {
    Family.FLOAT: "FloatField",
    Family.BOOLEAN: "BooleanField",
    Family.BLOB: "BinaryField",
    Family.DATE: "DateField",
    Family.TIME: "TimeField",
    Family.TIMESTAMP: "DateTimeField",
    Family.INTERVAL: "DurationField",
    Family.UUID: "UUIDField",
}
_SIZES = {8: "Small", 16: "Small", 64: "Big", 128: "Big"}
_ANY_DECIMAL = 38, 10
"""Django needs the digits of a decimal whose type does not give them."""
_RAW = "from django.db.models.expressions import RawSQL"
_ARRAY = "from django.contrib.postgres.fields import ArrayField"


@dataclass(frozen=True)
class Field:
    """A call, with each argument as its source."""

    kind: str
    arguments: Mapping[str, str] = field(default_factory=dict)
    positional: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    origin: tuple[str, ...] = ()
    """The model and the field of the application's that it is a copy of."""
    changed: tuple[str, ...] = ()
    """The arguments in which the copy differs."""

    def given(self, **arguments: str | None) -> "Field":
        """None takes an argument away."""
        changed = (name for name, value in arguments.items() if value != self.arguments.get(name))
        kept = {name: value for name, value in {**self.arguments, **arguments}.items() if value is not None}
        return replace(self, arguments=kept, changed=tuple(dict.fromkeys([*self.changed, *changed])))

    @property
    def is_relation(self) -> bool:
        return "on_delete" in self.arguments

    @property
    def source(self) -> str:
        return f"{self.kind}({', '.join([*self.positional, *map('='.join, self.arguments.items())])})"


def field_of(column: Column, dialect: str, *, is_key: bool = False) -> Field:
    """Its type, and what the database gives it by default. `is_key` if it is the whole primary key."""
    if is_key and column.identity and column.kind is Kind.INTEGER:
        return Field(f"models.{_SIZES.get(column.datatype.bits or 64, '')}AutoField")
    own = _typed(column.datatype, dialect)
    if column.collation and column.kind is Kind.TEXT:
        own = own.given(db_collation=repr(lexing.tokenize(column.collation)[-1].name))
    if column.generated:
        arguments = {"expression": _raw(column.generated), "output_field": own.source, "db_persist": str(column.stored)}
        return Field("models.GeneratedField", arguments, imports=(*own.imports, _RAW))
    if column.default is not None and not column.default.startswith("GENERATED ") and column.default.upper() != "NULL":
        literal = _literal(column)
        own = replace(own, imports=(*own.imports, *[_RAW] * (not literal))).given(
            db_default=literal or _raw(column.default)
        )
    return own.given(db_comment=repr(column.comment) if column.comment else None)


def _typed(datatype: DataType, dialect: str) -> Field:
    family = datatype.family
    if family is Family.INTEGER:
        return Field(f"models.{_SIZES.get(datatype.bits or 32, '')}IntegerField")
    if datatype.is_decimal:
        digits, places = (datatype.precision, max(datatype.scale or 0, 0)) if datatype.precision else _ANY_DECIMAL
        return Field("models.DecimalField", {"max_digits": str(max(digits, places)), "decimal_places": str(places)})
    if family in (Family.CHAR, Family.VARCHAR) and datatype.length:
        return Field("models.CharField", {"max_length": str(datatype.length)})
    if family is Family.ENUM and datatype.labels:
        longest, choices = max(1, *map(len, datatype.labels)), {label: label for label in datatype.labels}
        return Field("models.CharField", {"max_length": str(longest), "choices": repr(choices)})
    # PostgreSQL's driver decodes a json value, which a JSONField would try to decode again.
    if datatype.name == "jsonb" or (datatype.name == "json" and dialect != "postgres"):
        return Field("models.JSONField")
    if datatype.element and dialect == "postgres":
        element = _typed(datatype.element, dialect)
        return Field("ArrayField", positional=(element.source,), imports=(_ARRAY,))
    return Field(f"models.{_PLAIN.get(family, 'TextField')}")


def constant(text: str, column: Column, *, is_aware: bool) -> tuple[str, tuple[str, ...]]:
    """The source of a number, flag or time that the database has written out, with its imports."""
    family = column.datatype.family
    if column.datatype.is_decimal:
        return f"Decimal({text!r})", ("from decimal import Decimal",)
    if family is Family.BOOLEAN:
        return str(text in ("1", "true")), ()
    if column.kind is not Kind.TEMPORAL:
        return text, ()
    kind = "datetime" if family is Family.TIMESTAMP else family.value
    zone = "+00:00" * (is_aware and family is Family.TIMESTAMP and not column.datatype.time_zone)
    return f"datetime.{kind}.fromisoformat({text + zone!r})", ("import datetime",)


def _raw(expression: str) -> str:
    return f"RawSQL({expression.replace('%', '%%')!r}, ())"


def _literal(column: Column) -> str | None:
    text = column.default or ""
    if column.kind is Kind.BOOLEAN:
        return {"TRUE": "True", "1": "True", "FALSE": "False", "0": "False"}.get(text.upper())
    if column.kind in (Kind.INTEGER, Kind.FLOAT):
        return text if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", text) else None
    found = re.fullmatch(r"'((?:[^']|'')*)'(::[\w ]+)?", text) if column.kind is Kind.TEXT else None
    return repr(found[1].replace("''", "'")) if found else None
