"""SQLite's declared types. Any words are one, and SQLite takes only an affinity from them."""

import functools
import re

from unjoin.schema import Column, DataType, Family

_PARAMETERS = re.compile(r"\(\s*(\d{1,9})\s*(?:,\s*(-?\d{1,9})\s*)?\)")
_BY_WORD = {
    "DATETIME|TIMESTAMP": Family.TIMESTAMP,
    "DATE": Family.DATE,
    "TIME": Family.TIME,
    "BOOL": Family.BOOLEAN,
    "BLOB": Family.BLOB,
    "DEC|NUMERIC|MONEY": Family.DECIMAL,
}
_BY_AFFINITY = {"INTEGER": Family.INTEGER, "REAL": Family.FLOAT}
_INTEGER_BITS = {"TINY": 8, "SMALL|INT2": 16, "MEDIUM": 24, "INT4": 32, "BIG|INT8": 64}


@functools.lru_cache(maxsize=1024)
def datatype(declared: str) -> DataType:
    upper = declared.upper()
    affinity = _affinity(upper)
    family = _family(upper, affinity)
    found = _PARAMETERS.search(upper)
    first, second = (int(number) if number else None for number in found.groups()) if found else (None, None)
    has_length = affinity == "TEXT" or family in (Family.BLOB, Family.ANY)
    bits = next((bits for words, bits in _INTEGER_BITS.items() if re.search(words, upper)), None)
    return DataType(
        family,
        " ".join(declared.partition("(")[0].lower().split()),
        declared,
        length=first if has_length else None,
        precision=None if has_length or family is Family.INTEGER else first,
        scale=second,
        bits=bits if family is Family.INTEGER else None,
        unsigned="UNSIGNED" in upper,
        time_zone=family in (Family.TIME, Family.TIMESTAMP) and bool(re.search("TZ|WITH TIME ZONE", upper)),
        affinity=affinity,
    )


def _affinity(upper: str) -> str:
    """SQLite's five rules, in its order. ANY is taken as STRICT tables take it, which assumes the least."""
    if "INT" in upper:
        return "INTEGER"
    if re.search("CHAR|CLOB|TEXT", upper):
        return "TEXT"
    if "BLOB" in upper or upper in ("", "ANY"):
        return "BLOB"
    return "REAL" if re.search("REAL|FLOA|DOUB", upper) else "NUMERIC"


def _family(upper: str, affinity: str) -> Family:
    if affinity == "TEXT":
        return Family.TEXT if "CHAR" not in upper else Family.VARCHAR if "VAR" in upper else Family.CHAR
    named = (family for words, family in _BY_WORD.items() if re.search(words, upper))
    return next(named, _BY_AFFINITY.get(affinity, Family.ANY))


def affinity(column: Column) -> str:
    """The affinity that its values are sure to have met. BLOB, which converts nothing, for a view's column."""
    return (column.governed and column.datatype.affinity) or "BLOB"


def converts(column: Column) -> bool:
    """Whether the column's affinity converts numbers, so that it cannot hold both 1 and 1.0, or both zeros."""
    return affinity(column) != "BLOB"
