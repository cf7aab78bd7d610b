"""What text looks like, and a fair sample of it."""

import heapq
import re
import zlib
from collections.abc import Collection

from unjoin.schema import Column

NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d+)*\.?|\.\d+)([eE][-+]?\d+)?\s*")
DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?")

_RUNS = ((re.compile(r"[^\W\d]+"), "a"), (re.compile(r"\d+"), "9"))


def shape(text: str) -> str:
    """Text with each run of letters as `a` and each run of digits as `9`.

    >>> shape("+44 20 7946"), shape("ann@example.org")
    ('+9 9 9', 'a@a.a')
    """
    for pattern, mark in _RUNS:
        text = pattern.sub(mark, text)
    return text


def some(texts: Collection[str], most: int) -> list[str]:
    """Up to `most` of the texts, the same ones whatever their order."""
    if len(texts) <= most:
        return sorted(texts)
    return heapq.nsmallest(most, texts, key=lambda text: (zlib.crc32(text.encode(errors="replace")), text))


def type_name(column: Column) -> str:
    """A column's declared type, less the values that an enumeration lists."""
    return column.type.partition("(")[0] if "'" in column.type else column.type or "untyped"
