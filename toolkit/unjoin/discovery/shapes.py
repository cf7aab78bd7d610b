"""What a column's name and values say about its use."""

import functools
import re
from collections import Counter
from decimal import Decimal
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.engines.coded import CodedColumn
from unjoin.schema import Kind
from unjoin.words import KEY_WORDS, Words, words

_SAMPLED_VALUES = 128
_PROSE_LENGTH = 60

_INTEGER = re.compile(r"-?[1-9]\d{0,17}|0")
_FRACTION = re.compile(r"[-+]?[$€£]?(\d{0,3}(,\d{3})*|\d+)[.,]\d+([eE][-+]?\d+)?%?")
_MOMENT = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?|\d\d?:\d\d(:[\d.]+)?"
    r"|(\d\d?[- ])?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*([- ]\d[\d, ]*)?"
)
_SEPARATOR = re.compile(r"[,;|]")

_PLACEHOLDERS = {"", "-", "?", "na", "n/a", "nan", "null", "none"}
_TRUTHS = {"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n"}
_MEASURING = re.compile(
    r"(price|cost|amount|amt|total|sum|count|quantity|qty|rate|score|weight|height|length|width|duration|age|salary"
    r"|discount|tax|percent|pct|distance|delay|time|hour|minute|second)s?"
)


class Shape(IntEnum):
    """The look of a column's values, the likeliest key first."""

    COUNTER = 0
    """Integers from 0 or 1, with few gaps."""
    SERIAL = 1
    """Integers that fill much of their range."""
    CODE = 2
    """Single words of one length."""
    NUMBER = 3
    LABEL = 4
    MOMENT = 5
    FLAG = 6
    PROSE = 7
    """Long text, lists, blobs and nested values."""
    MEASUREMENT = 8


@functools.lru_cache(maxsize=4096)
def named_identifier(name: str) -> bool:
    own = words(name)
    return bool(own) and (_identifies(own[-1]) or own[0] == "id")


@functools.lru_cache(maxsize=4096)
def stem(name: str) -> Words:
    """What an identifier's name says that it identifies: customer, for `customer_id`."""
    return tuple(word for word in words(name) if not _identifies(word))


def _identifies(word: str) -> bool:
    return word in KEY_WORDS or word.endswith(("key", "code")) or word in ("sk", "sku", "isbn")


def spread(count: int, most: int) -> NDArray[np.int32]:
    """Up to `most` positions below `count`, in order. They fall in step with no period in the data."""
    if count <= most:
        return np.arange(count, dtype=np.int32)
    jitter = np.arange(most) ** 2 * (5**0.5 - 1) / 2 % 1
    starts = np.arange(most + 1) * count // most
    return np.asarray(starts[:-1] + jitter * np.diff(starts), np.int32)


def shape_of(column: CodedColumn, kind: Kind) -> Shape:
    """Text is judged by what it spells, since many tables keep their numbers and dates as text."""
    if kind == Kind.TEMPORAL:
        return Shape.MOMENT
    sampled = column.dictionary.values(spread(len(column.dictionary), _SAMPLED_VALUES))
    texts = [text for text in map(_spelled, sampled) if text is not None and text.casefold() not in _PLACEHOLDERS]
    if not texts:
        return Shape.PROSE
    if len(texts) <= 2 and all(text.casefold() in _TRUTHS for text in texts):
        return Shape.FLAG
    shape = _shape_of_texts(texts, column)
    if named_identifier(column.name):
        return Shape.NUMBER if shape == Shape.MEASUREMENT else shape
    counts_something = any(map(_MEASURING.fullmatch, words(column.name)))
    if counts_something and shape != Shape.MOMENT and 2 * sum(text[0].isdigit() for text in texts) > len(texts):
        return Shape.MEASUREMENT
    return shape


def _spelled(value: Any) -> str | None:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | Decimal):
        return f"{value:.0f}" if float(value).is_integer() else f"{value:f}"
    return None if value is None or isinstance(value, bytes | list | dict) else str(value)


def _shape_of_texts(texts: list[str], column: CodedColumn) -> Shape:
    most = 0.8 * len(texts)
    integers = [int(text) for text in texts if _INTEGER.fullmatch(text)]
    if len(integers) == len(texts):
        return _shape_of_integers(integers, column)
    fractions = sum(bool(_FRACTION.fullmatch(text)) for text in texts)
    if fractions and fractions + len(integers) >= most:
        return Shape.MEASUREMENT
    if sum(bool(_MOMENT.fullmatch(text)) for text in texts) >= most:
        return Shape.MOMENT
    if max(Counter(len(text) for text in texts).values()) >= most and sum(" " not in text for text in texts) >= most:
        return Shape.CODE
    items = [len(_SEPARATOR.split(text)) for text in texts]
    is_list = len(set(items)) > 2 and 4 * sum(count > 2 for count in items) >= len(texts)
    return Shape.PROSE if is_list or sum(map(len, texts)) > _PROSE_LENGTH * len(texts) else Shape.LABEL


def _shape_of_integers(sampled: list[int], column: CodedColumn) -> Shape:
    numbers = column.dictionary.numbers()
    numbers = numbers[np.isfinite(numbers)]
    distinct = len(column.dictionary) - (column.null >= 0)
    if len(numbers) < len(sampled):
        numbers = np.array(sampled, np.float64)
    if np.count_nonzero(numbers < 0) > 1:
        return Shape.MEASUREMENT
    span = numbers.max() - numbers.min() + 1
    if numbers.min() <= 1 and span <= 1.1 * distinct:
        return Shape.COUNTER
    # A few numbers lie close together by chance.
    return Shape.SERIAL if span <= (5 if distinct >= 20 else 1.5) * distinct else Shape.NUMBER
