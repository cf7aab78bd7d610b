"""DuckDB's types, from the text that its catalog and DESCRIBE give."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from unjoin.engines import lexing
from unjoin.engines.lexing import Token
from unjoin.schema import DataType, Family

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64, "hugeint": 128}
_OTHER = DataType(Family.OTHER)
_PLAIN = {
    **{name: DataType(Family.INTEGER, bits=bits) for name, bits in _INTEGER_BITS.items()},
    **{f"u{name}": DataType(Family.INTEGER, bits=bits, unsigned=True) for name, bits in _INTEGER_BITS.items()},
    **{name: DataType(Family(name)) for name in ("boolean", "blob", "date", "interval", "uuid", "json", "variant")},
    "float": DataType(Family.FLOAT, bits=32),
    "double": DataType(Family.FLOAT, bits=64),
    "varchar": DataType(Family.TEXT),
    "time": DataType(Family.TIME),
    "time_ns": DataType(Family.TIME, precision=9),
    "time with time zone": DataType(Family.TIME, time_zone=True),
    "timestamp": DataType(Family.TIMESTAMP),
    "timestamp_s": DataType(Family.TIMESTAMP, precision=0),
    "timestamp_ms": DataType(Family.TIMESTAMP, precision=3),
    "timestamp_ns": DataType(Family.TIMESTAMP, precision=9),
    "timestamp with time zone": DataType(Family.TIMESTAMP, time_zone=True),
    "timestamptz_ns": DataType(Family.TIMESTAMP, precision=9, time_zone=True),
}


@functools.lru_cache(maxsize=1024)
def datatype(declared: str) -> DataType:
    return _parsed(lexing.tokenize(declared))


def _parsed(tokens: Sequence[Token]) -> DataType:
    text = lexing.span(tokens)
    if tokens and tokens[-1].keyword == "]":
        size = tokens[-2].text
        element = _parsed(tokens[: -3 if size.isdigit() else -2])
        return DataType(Family.ARRAY, "", text, length=int(size) if size.isdigit() else None, element=element)
    name, items = " ".join(token.name.lower() for token in tokens if token.kind != "group"), lexing.first_list(tokens)
    return replace(_with_parameters(name, items) if items else _PLAIN.get(name, _OTHER), name=name, text=text)


def _with_parameters(name: str, items: list[list[Token]]) -> DataType:
    match name:
        case "decimal":
            return DataType(Family.DECIMAL, precision=int(items[0][0].text), scale=int(items[1][0].text))
        case "enum":
            return DataType(Family.ENUM, labels=tuple(item[0].name for item in items))
        case "map":
            return DataType(Family.MAP, fields=tuple(zip(("key", "value"), map(_parsed, items), strict=True)))
        case "struct" | "union":
            return DataType(Family(name), fields=tuple((item[0].name, _parsed(item[1:])) for item in items))
        case "tuple":
            return DataType(Family.STRUCT, fields=tuple(("", _parsed(item)) for item in items))
    return _OTHER
