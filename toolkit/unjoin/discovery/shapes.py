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

_SAMPLED_VALUES = 128
_PROSE_LENGTH = 60

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_INTEGER = re.compile(r"-?[1-9]\d{0,17}|0")
_FRACTION = re.compile(r"[-+]?[$€£]?(\d{0,3}(,\d{3})*|\d+)[.,]\d+([eE][-+]?\d+)?%?")
_MOMENT = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?|\d\d?:\d\d(:[\d.]+)?")

_PLACEHOLDERS = {"", "-", "?", "na", "n/a", "nan", "null", "none"}
_TRUTHS = {"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n"}
_IDENTIFYING = re.compile(r"id|uuid|guid|sk|pk|no|nr|nbr|number|sku|isbn|\w*(key|code)")
_MEASURING = re.compile(
    r"(price|cost|amount|amt|total|sum|count|quantity|qty|rate|score|weight|height|length|width|duration|age|salary"
    r"|discount|tax|percent|pct|distance|delay|time|hour|minute|second)s?"
)


class Shape(IntEnum):
    """The look of a column's values, the likeliest key first."""

    SERIAL = 0
    """Integers that fill much of their range."""
    CODE = 1
    """Single words of one length."""
    NUMBER = 2
    LABEL = 3
    MOMENT = 4
    FLAG = 5
    PROSE = 6
    """Long text, blobs and nested values."""
    MEASUREMENT = 7


@functools.lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`BillingPostalCode` and `billing_postal_code` both give billing, postal, code."""
    return tuple(word.casefold() for word in _WORD.findall(name))


def named_identifier(name: str) -> bool:
    return any(_IDENTIFYING.fullmatch(word) for word in words(name)[-1:]) or words(name)[:1] == ("id",)


def stem(name: str) -> tuple[str, ...]:
    """What an identifier's name says that it identifies: customer, for `customer_id`."""
    return tuple(word for word in words(name) if not _IDENTIFYING.fullmatch(word))


def spread(count: int, most: int) -> NDArray[np.int32]:
    """Up to `most` positions below `count`, in order. They fall in step with no period in the data."""
    if count <= most:
        return np.arange(count, dtype=np.int32)
    return np.unique((np.arange(most) ** 2 * (5**0.5 - 1) / 2 % 1 * count).astype(np.int32))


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
    shape = _shape_of_texts(texts, len(column.dictionary))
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


def _shape_of_texts(texts: list[str], distinct: int) -> Shape:
    most = 0.8 * len(texts)
    integers = [int(text) for text in texts if _INTEGER.fullmatch(text)]
    if len(integers) == len(texts):
        if sum(number < 0 for number in integers) > 1:
            return Shape.MEASUREMENT
        return Shape.SERIAL if max(integers) - min(integers) < 5 * distinct else Shape.NUMBER
    fractions = sum(bool(_FRACTION.fullmatch(text)) for text in texts)
    if fractions and fractions + len(integers) >= most:
        return Shape.MEASUREMENT
    if sum(bool(_MOMENT.fullmatch(text)) for text in texts) >= most:
        return Shape.MOMENT
    if max(Counter(len(text) for text in texts).values()) >= most and sum(" " not in text for text in texts) >= most:
        return Shape.CODE
    return Shape.PROSE if sum(map(len, texts)) > _PROSE_LENGTH * len(texts) else Shape.LABEL
