"""What text spells: a number, a date, or that there is no value. And a fair sample of texts."""

import heapq
import re
import zlib
from collections.abc import Callable, Collection
from itertools import filterfalse, islice

DIGIT = re.compile(r"\d")
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
"""As an engine writes one, so that `007` is none."""
NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d+)*\.?|\.\d+)([eE][-+]?\d+)?\s*")
MOMENT = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?|\d\d?:\d\d(:[\d.]+)?"
    r"|(\d\d?[- ])?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*([- ]\d[\d, ]*)?"
)

_SURE_PLACEHOLDERS = frozenset(
    {"", "null", "(null)", "<null>", "\\n", "n/a", "#n/a", "<na>", "0000-00-00", "0000-00-00 00:00:00"}
)
PLACEHOLDERS = _SURE_PLACEHOLDERS.union(
    {"na", "n.a.", "nan", "none", "nil", "empty", "missing", "unknown", "undefined", "-", "--", "?", "."}
)
"""In lower case. Those that are not sure can also be real values."""

_RUNS = ((re.compile(r"[^\W\d]+"), "a"), (re.compile(r"\d+"), "9"))


def is_sure_placeholder(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in _SURE_PLACEHOLDERS


def pattern_of(text: str) -> str:
    """Text with each run of letters as `a` and each run of digits as `9`.

    >>> pattern_of("+44 20 7946"), pattern_of("ann@example.org")
    ('+9 9 9', 'a@a.a')
    """
    for run, mark in _RUNS:
        text = run.sub(mark, text)
    return text


def mostly(test: Callable[[str], object], texts: Collection[str]) -> bool:
    """Whether four in five texts pass. It stops once too many have failed."""
    return next(islice(filterfalse(test, texts), len(texts) // 5, None), None) is None


def some(texts: Collection[str], most: int) -> list[str]:
    """Up to `most` of the texts, the same ones whatever their order."""
    if len(texts) <= most:
        return sorted(texts)
    return heapq.nsmallest(most, texts, key=lambda text: (zlib.crc32(text.encode(errors="replace")), text))
