"""The keys of JSON objects: whether they are names or data, and what to call them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, combinations
from typing import Any

from unjoin.text.nouns import FIELD_WORDS, NAME_WORDS
from unjoin.text.words import KEY_WORDS, Words, singular, words

MOST_MEMBERS = 250
"""An object with more is taken for a map."""
NOT_FINITE = ("NaN", "Infinity", "-Infinity")
"""Numbers that JSON has only as strings."""
_COMMON = 2 / 3
_RARE = 0.01
"""The share of the objects in which a key is common, and below which it is rare."""
_FEW_KEYS = 8
_COMPARED_KEYS, _COMPARED_VALUES = 30, 200
_LITTLE_OVERLAP = 0.25
"""Of the values under two keys, the share that look alike, or are the same, if the keys are different fields."""

_NAME = re.compile(r"[@$#_]{0,2}[^\W\d][\w .:/()%#?-]{0,62}")
_LABEL = re.compile(r'[^"\\@\0-\x1f]{1,63}')
"""What may stand among names, as `+1` and `2fa` do."""
_IDENTIFIER = re.compile(r"\d{5}|(\d+[^\W\d_]+){3}|\d[-/.:]\d")
_ADDRESS = re.compile(
    r"\w+://.+|([\w-]+\.)+(com|net|org|edu|gov|io|internal|local)|[A-Z]{1,5}-\d{3,}|[a-z]{2,5}_(?=.*[A-Z].*[A-Z])\w{8,}"
)
"""A URL, a host, a stock number, or an id such as `cus_QXg1o8vc`. A few records have fields that are named so."""
_CODES = {
    "locale": (re.compile(r"[a-z]{2}([-_][A-Za-z]{2,4})?"), ("en",)),
    "currency": (re.compile(r"[A-Z]{3}"), ("USD", "EUR")),
}
"""The form of each kind of code, and how those begin that nearly every set of them has."""


def are_maps(objects: Sequence[Mapping[str, object]]) -> bool:
    """Whether the keys are data: they look like it, most are rare, or they vary or are proper names over like values.

    >>> are_maps([{"2024-01-31": 1}]), are_maps([{"total": 2, "+1": 1}])
    (True, False)
    >>> are_maps([{"Sri Lanka": "a", "Peru": "b"}]), are_maps([{"First Name": "a", "Last Name": "b"}])
    (True, False)
    """
    counts, common = Counter(chain.from_iterable(objects)), _COMMON * len(objects)
    rare = {key for key, count in counts.items() if count <= max(1, _RARE * len(objects)) and count < common}
    odd = {key for key in counts if not _NAME.fullmatch(key)}
    if len(counts) > MOST_MEMBERS or len(rare) > max(_FEW_KEYS, len(counts) - len(rare)):
        return True
    if any(map(_IDENTIFIER.search, counts)) or 2 * len(odd) > len(counts):
        return True
    if odd & rare or not all(map(_LABEL.fullmatch, odd)):
        return True
    if 3 * sum(not NAME_WORDS.isdisjoint(words(key)) for key in counts) >= max(1, len(counts)):
        return True
    if kind_of_code(counts) or (counts and all(map(_ADDRESS.fullmatch, counts))):
        return _have_one_type(objects)
    are_numbered = len(counts) > 2 and len({re.sub(r"\d+", "", key) for key in counts}) == 1
    if not are_numbered and 2 * sum(map(_names_a_field, counts)) > len(counts):
        return False
    come_and_go = len(counts) > 1 and 2 * sum(count for count in counts.values() if count < common) > counts.total()
    if not (are_numbered or come_and_go or _are_proper_names(counts)) or not _have_one_type(objects):
        return False
    return ((are_numbered or come_and_go) and len(counts) > _FEW_KEYS) or not _hold_different_things(objects)


def kind_of_code(keys: Collection[str]) -> str:
    """What three or more keys are the codes of, or else nothing.

    >>> kind_of_code(["de", "en-GB", "fr"]), kind_of_code(["id", "at", "by"])
    ('locale', '')
    """
    for kind, (form, usual) in _CODES.items():
        if len(keys) > 2 and all(map(form.fullmatch, keys)) and any(key.startswith(usual) for key in keys):
            return kind
    return ""


def member_words(name: str) -> Words:
    """The words for a member's column, with those of its signs and symbols.

    >>> member_words("+1"), member_words("-1"), member_words("<18"), member_words("top-10")
    (('plus', '1'), ('minus', '1'), ('less', 'than', '18'), ('top', '10'))
    """
    signed = re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", name)
    return words("".join(map(_spelt, signed)))


def _spelt(character: str) -> str:
    is_symbol = unicodedata.category(character) in ("Sm", "So")
    return f" {unicodedata.name(character, '').removesuffix(' SIGN').lower()} " if is_symbol else character


def _names_a_field(key: str) -> bool:
    return any(word in KEY_WORDS or word in FIELD_WORDS or singular(word) in FIELD_WORDS for word in words(key))


def _are_proper_names(keys: Collection[str]) -> bool:
    """Whether most are written as `Peru` and `Bank of Ghana` are. One word alone is more often a wrapper's name."""
    spaced = [key for key in keys if " " in key and key[0].isupper() and key.split()[-1][0].isupper()]
    single = [key for key in keys if key.replace("-", "").isalpha() and key.istitle() and len(key) > 1 < len(keys)]
    return 2 * (len(spaced) + len(single)) > len(keys)


def _hold_different_things(objects: Sequence[Mapping[str, object]]) -> bool:
    """Whether, for half of the pairs of keys, the values look different or come from different stocks of words."""
    held: dict[str, list[Any]] = defaultdict(list)
    for key, value in chain.from_iterable(each.items() for each in objects):
        if value not in (None, "") and len(held[key]) < _COMPARED_VALUES:
            held[key].append(value)
    seen = [(_looks(values), _stock(values)) for values in list(held.values())[:_COMPARED_KEYS]]
    apart = [any(map(_are_apart, one, other)) for one, other in combinations(seen, 2)]
    return 2 * sum(apart) >= max(1, len(apart))


def _looks(values: Sequence[Any]) -> Counter[object]:
    """Objects go by their usual members, and texts by their start and their signs. Other values all look alike."""
    if isinstance(values[0], dict):
        members = Counter(chain.from_iterable(values))
        return Counter([frozenset(name for name, count in members.items() if count > _COMMON * len(values))])
    texts = (text for text in values if type(text) is str)
    return Counter((text[0].isdigit(), text.isdigit(), "@" in text, "://" in text) for text in texts)


def _stock(values: Sequence[Any]) -> Counter[object]:
    """The values, if they are several words that recur."""
    stock = Counter[object](text for text in values if type(text) is str and not re.search(r"\d", text))
    return stock if 2 < 2 * len(stock) <= stock.total() else Counter()


def _are_apart(one: Counter[object], other: Counter[object]) -> bool:
    ours, theirs = one.total(), other.total()
    return sum(min(count * theirs, other[each] * ours) for each, count in one.items()) < _LITTLE_OVERLAP * ours * theirs


def _have_one_type(objects: Sequence[Mapping[str, object]]) -> bool:
    """A subclass of `str` is a number that keeps its digits."""
    kinds = {type(value) for each in objects for value in each.values() if value not in (None, *NOT_FINITE)}
    return len({int if kind is not str and issubclass(kind, str) else kind for kind in kinds}) <= 1
