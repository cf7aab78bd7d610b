"""What a column's name and values say about its use."""

import functools
import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.texts import DIGIT, MOMENT, PLACEHOLDERS, mostly
from unjoin.discovery.counts import Profile
from unjoin.discovery.scatter import spread
from unjoin.schema import Kind
from unjoin.text.nouns import IDENTIFIED, is_common
from unjoin.text.words import KEY_WORDS, Words, one_of, singular, words

_SAMPLED_VALUES = 64
_SORTED_VALUES = 4096
_PROSE_LENGTH = 60
_LONGEST_KEY = 900
"""Characters. An entry of an index on PostgreSQL holds about 2,700 bytes."""
_ITEM_LENGTH = 30
"""Longer stretches between commas are clauses, not items."""
_MANY_VALUES = 20

# These were fitted on the columns of the public databases and flat files.
_CODE_LIKE = 0.8
"""Of a column's words, that must be in capitals or of one length for them to be codes."""
_LISTS = 0.25
"""Of a column's texts, that must have three items or more for them to be lists."""
_COUNTER_SPAN = 1.1
_SERIAL_SPAN, _SHORT_SERIAL_SPAN = 5, 1.5
"""The range that each value may have to itself. A few numbers lie close together by chance, so theirs must be less."""
_TAIL_RATIO, _TAIL_SKEW = 10, 3
"""How many times the low values the high ones are in a long tail, and how much further from the median."""
_UNIX_SECONDS = 10**8
"""Early in 1973."""

_INTEGER = re.compile(r"-?[1-9]\d{0,17}|0")
_FRACTION = re.compile(r"[-+]?[$€£]?(\d{0,3}(,\d{3})*|\d+)[.,]\d+([eE][-+]?\d+)?%?")
_BOUND = re.compile(r"[<>≤≥]=? ?(\d[\d.,]*%?|[A-Z]{2,4})")
"""As `<0.5`, or `<LOQ` for a reading below the limit of its method."""
_QUANTITY = re.compile(f"{_INTEGER.pattern}|{_FRACTION.pattern}|{_BOUND.pattern}")
_TOKEN = re.compile(r"[^ ]+")
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_CONTACT = re.compile(r"(https?://|www\.)\S+|[+(]?\d+([-. )(]+\d+){2,}|[+(]\d[-. )(\d]{7,}")
_SEPARATOR = re.compile(r"[,;|]")

_WHEN = frozenset({"timestamp", "ts", "epoch", "time", "date", "at", "created", "updated", "modified"})
_PHONES = frozenset({"phone", "telephone", "tel", "mobile", "fax"})
_NUMBERS = frozenset({"no", "nr", "num", "number"})
"""These also end the names of amounts, as in `total_number`."""
_TRUTHS = {"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n"}
_IDENTIFYING = re.compile(
    r"sku?|isbn|cd|idno|idnum|identifier|.*(key|code)|.{3,}(nr|nummer)|(?!.*(val|sol|hybr|hum|lip|rap|cov|ac|pyram)id).{2,}[^aou]id"
)
"""With the words run together, as in `custkey` and `orderid`, but not `valid`, `paid` or `fluid`."""
_MEASURING = re.compile(
    r"(price|cost|amount|amt|total|sum|count|quantity|qty|rate|score|weight|height|length|width|duration|age|salary"
    r"|discount|tax|percent|pct|distance|delay|time|hour|minute|second|rank|ranking|rating|percentile|percentage|ratio"
    r"|avg|average|mean|median|max|min|point|vote|sold|sales|revenue|profit|income|budget|balance|population|size"
    r"|volume|speed|temperature)s?|(total|avg).{3,}|.{3,}(total|price|amount|score|votes|(?<!ac)count)"
)
_PART_OF_NAME = re.compile(r"\b(first|last|middle|given|family|sur|fore) ?name$")
_PERIODS = frozenset({"year", "yr", "season", "period", "version", "revision"})
_CALENDAR = re.compile(r"((year|yr|quarter|month|week|w?day|weekday|hour|minute|time|date)( of| name| num(ber)?)? ?)+")
_PART_OF_DATE = re.compile(r"(year|yr|quarter|month|week|w?day|weekday)(id|key|no|num|name)?")
_COORDINATES = ({"lat", "latitude"}, {"lon", "lng", "long", "longitude"})


class Shape(IntEnum):
    """The look of a column's values, the likeliest key first."""

    COUNTER = 0
    """Integers from 0 or 1, with few gaps."""
    SERIAL = 1
    """Integers that fill much of their range, in steps of one or more."""
    CODE = 2
    """Single words, of one length or in capitals."""
    NUMBER = 3
    EMAIL = 4
    LABEL = 5
    CONTACT = 6
    """Telephone numbers and web addresses, which change while the thing stays."""
    MOMENT = 7
    FLAG = 8
    PROSE = 9
    """Long text."""
    NESTED = 10
    """Lists, blobs, nested values, and text too long to index."""
    MEASUREMENT = 11


NUMERIC = frozenset({Shape.COUNTER, Shape.SERIAL, Shape.NUMBER, Shape.MEASUREMENT})


@functools.lru_cache(maxsize=4096)
def named_identifier(name: str) -> bool:
    own = words(name)
    if len(own) > 1 and own[-1] in _NUMBERS and _MEASURING.fullmatch(own[-2]):
        return False
    return bool(own) and (_identifies(own[-1]) or own[0] == "id")


@functools.lru_cache(maxsize=4096)
def stem(name: str) -> Words:
    """What an identifier's name says that it identifies: customer, for `customer_id`."""
    return tuple(word for word in words(name) if not _identifies(word))


def identifies(column: str, table: str) -> bool:
    """Whether a column is named as the identifier of a table's rows.

    >>> [identifies(name, "shop_products") for name in ("id", "product_id", "sku", "barcode", "vendor_product_id")]
    [True, True, True, False, False]
    """
    own = words(column)
    subject = (IDENTIFIED[own[0]],) if len(own) == 1 and own[0] in IDENTIFIED else stem(column)
    is_its_noun = bool(subject) and one_of(words(table))[-len(subject) :] == subject
    return own == ("id",) or (is_its_noun and named_identifier(column))


def is_name(name: str) -> bool:
    """Whether a column says that it holds what a thing is called."""
    return any(word.endswith(("name", "title")) for word in words(name))


def is_part_of_name(name: str) -> bool:
    """Whether a column says that it holds a person's first name or last name."""
    return bool(_PART_OF_NAME.search(" ".join(words(name))))


def is_period(name: str) -> bool:
    """Whether a column says that it counts years, seasons or versions."""
    return not _PERIODS.isdisjoint(words(name))


def is_calendar(name: str) -> bool:
    """Whether a column says that it is a date or a part of one, and says of nothing that it is its date.

    >>> is_calendar("day_of_week"), is_calendar("start_date")
    (True, False)
    """
    return bool(_CALENDAR.fullmatch(" ".join(words(name))))


def is_part_of_date(name: str) -> bool:
    """Whether a column says that it is a year, a month or the like, of whatever thing: `order_month`."""
    return any(map(_PART_OF_DATE.fullmatch, words(name)))


def coordinates(names: Sequence[str]) -> tuple[str, ...]:
    """The first latitude and the first longitude among some columns, or nothing.

    >>> coordinates(["well", "Surface Longitude", "Surface Latitude"])
    ('Surface Latitude', 'Surface Longitude')
    """
    found = [next((name for name in names if axis.intersection(words(name))), "") for axis in _COORDINATES]
    return tuple(found) if all(found) else ()


def _identifies(word: str) -> bool:
    return word in KEY_WORDS or bool(_IDENTIFYING.fullmatch(word))


def shape_of(column: Profile, kind: Kind) -> Shape:
    """Text is judged by what it spells, since many tables keep their numbers and dates as text."""
    if kind == Kind.TEMPORAL:
        return Shape.MOMENT
    sampled = _sampled(column)
    types = set(map(type, sampled)) - {type(None)}
    is_named_as_measure = _named_measurement(column.name)
    if types == {int} and len(sampled) > 3:
        integers = [value for value in sampled if value is not None]
        shape = Shape.MOMENT if _is_unix_time(column.name, integers) else _shape_of_integers(integers, column)
    elif types <= {float, Decimal} and any(math.isfinite(each) and each != int(each) for each in filter(None, sampled)):
        shape = Shape.MEASUREMENT
    else:
        spelled = filter(None, sampled) if types == {str} else map(_spelled, sampled)
        texts = [text for text in map(str.strip, spelled) if text.casefold() not in PLACEHOLDERS]
        shape = _shape_of_texts(texts, column)
        is_named_as_measure = is_named_as_measure and 2 * sum(text[0].isdigit() for text in texts) > len(texts)
    if shape is Shape.PROSE and _is_too_long(column):
        return Shape.NESTED
    if named_identifier(column.name):
        return Shape.NUMBER if shape == Shape.MEASUREMENT else shape
    if shape < Shape.CONTACT and not _PHONES.isdisjoint(words(column.name)[-1:]) and types == {str}:
        return Shape.CONTACT if any(map(DIGIT.search, filter(None, sampled))) else shape
    return Shape.MEASUREMENT if is_named_as_measure and shape not in (Shape.MOMENT, Shape.FLAG) else shape


def _is_too_long(column: Profile) -> bool:
    values = column.some.values(spread(len(column.some), _SORTED_VALUES))
    return max(len(value) for value in ("", *values) if isinstance(value, str)) > _LONGEST_KEY


def _is_unix_time(name: str, values: list[int]) -> bool:
    """Seconds since 1970, or parts of them, under a name that says when."""
    return not _WHEN.isdisjoint(words(name)) and max(values) > _UNIX_SECONDS and not named_identifier(name)


def _named_measurement(name: str) -> bool:
    return any(map(_MEASURING.fullmatch, words(name))) or _named_count(name)


def _named_count(name: str) -> bool:
    """
    >>> [name for name in ("n_visits", "number_of_staff", "Rooms", "num_client", "naics") if _named_count(name)]
    ['n_visits', 'number_of_staff', 'Rooms']
    """
    own = words(name) or ("",)
    is_plural, is_counted = singular(own[-1]) != own[-1], own[0] in _NUMBERS | {"n"}
    return (is_plural and (is_counted or is_common(singular(own[-1])))) or (is_counted and own[1:2] == ("of",))


def _sampled(column: Profile) -> list[Any]:
    """Text is picked by its sorted order, so that a borderline shape does not turn on how the values were coded."""
    count = len(column.some)
    values = column.some.values(spread(count, _SAMPLED_VALUES))
    if count > _SAMPLED_VALUES and str in set(map(type, values)):
        values = sorted(column.some.values(spread(count, _SORTED_VALUES)), key=str)
        return list(map(values.__getitem__, spread(len(values), _SAMPLED_VALUES).tolist()))
    return values


def _spelled(value: Any) -> str:
    if isinstance(value, float | Decimal):
        return f"{value:.0f}" if float(value).is_integer() else f"{value:f}"
    return "" if value is None or isinstance(value, bytes | list | dict) else str(value)


def _shape_of_texts(texts: list[str], column: Profile) -> Shape:
    if not texts:
        return Shape.NESTED
    if len(texts) <= 2 and all(text.casefold() in _TRUTHS for text in texts):
        return Shape.FLAG
    if mostly(DIGIT.search, texts):
        if all(map(_INTEGER.fullmatch, texts)):
            return _shape_of_integers(list(map(int, texts)), column)
        if mostly(_QUANTITY.fullmatch, texts) and any(_FRACTION.fullmatch(t) or _BOUND.fullmatch(t) for t in texts):
            return Shape.MEASUREMENT
        if mostly(MOMENT.fullmatch, texts):
            return Shape.MOMENT
    if mostly(_EMAIL.fullmatch, texts):
        return Shape.EMAIL
    if mostly(_CONTACT.fullmatch, texts):
        return Shape.CONTACT
    if mostly(_TOKEN.fullmatch, texts):
        capitals = sum(text.isupper() and " " not in text for text in texts)
        if max(capitals, *Counter(map(len, texts)).values()) >= _CODE_LIKE * len(texts):
            return Shape.CODE
    items = [len(_SEPARATOR.split(text)) for text in texts] if _SEPARATOR.search("".join(texts)) else []
    is_list = len(set(items)) > 1 and sum(count > 2 for count in items) >= _LISTS * len(texts)
    length = sum(map(len, texts))
    if is_list and length < _ITEM_LENGTH * sum(items):
        return Shape.NESTED
    return Shape.PROSE if is_list or length > _PROSE_LENGTH * len(texts) else Shape.LABEL


def _shape_of_integers(sampled: list[int], column: Profile) -> Shape:
    numbers = column.numbers()
    numbers = numbers[np.isfinite(numbers)]
    distinct = column.count - column.has_nulls
    if len(numbers) < len(sampled):
        numbers = np.array(sampled, np.float64)
    least = float(numbers.min())
    if least < 0 and np.count_nonzero(numbers < 0) > 1:
        return Shape.MEASUREMENT
    span = float(numbers.max()) - least + 1
    if least <= 1 and span <= _COUNTER_SPAN * distinct:
        return Shape.COUNTER
    steps = span / (math.gcd(*sampled) or 1)
    if steps <= (_SERIAL_SPAN if distinct >= _MANY_VALUES else _SHORT_SERIAL_SPAN) * distinct:
        return Shape.SERIAL
    return Shape.MEASUREMENT if distinct >= _MANY_VALUES and _has_long_tail(numbers) else Shape.NUMBER


def _has_long_tail(numbers: NDArray[np.float64]) -> bool:
    """Counts and totals crowd at the low end and thin out over several powers of ten. Codes are spread evenly."""
    low, middle, high, top = np.quantile(numbers, [0.1, 0.5, 0.75, 0.95])
    return bool(
        top > _TAIL_RATIO * low and (top - high) > (high - middle) and (top - middle) > _TAIL_SKEW * (middle - low)
    )
