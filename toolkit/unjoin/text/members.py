"""The keys of JSON objects: whether they are names or data, and what to call them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from unjoin.text.words import Words, words

MOST_MEMBERS = 250
"""An object with more is taken for a map."""
_COMMON = 2 / 3
_RARE = 0.01
"""The share of the objects in which a key is common, and below which it is rare."""
_FEW_RARE_KEYS = 8

_NAME = re.compile(r"[@$#_]{0,2}[^\W\d][\w .:/()%#?-]{0,62}")
_LABEL = re.compile(r'[^"\\@\0-\x1f]{1,63}')
"""What may stand among names, as `+1` and `2fa` do."""
_IDENTIFIER = re.compile(r"\d{5}|(\d+[^\W\d_]+){3}|\d[-/.:]\d")
_CODES = {
    "locale": (re.compile(r"[a-z]{2}([-_][A-Za-z]{2,4})?"), ("en",)),
    "currency": (re.compile(r"[A-Z]{3}"), ("USD", "EUR")),
}
"""The form of each kind of code, and how those begin that nearly every set of them has."""


def are_maps(objects: Sequence[Mapping[str, object]]) -> bool:
    """Whether the keys are data: they look like it, most are rare, or they vary while the values are alike.

    >>> are_maps([{"2024-01-31": 1}]), are_maps([{"total": 2, "+1": 1}])
    (True, False)
    """
    counts, common = Counter(chain.from_iterable(objects)), _COMMON * len(objects)
    rare = {key for key, count in counts.items() if count <= max(1, _RARE * len(objects)) and count < common}
    odd = {key for key in counts if not _NAME.fullmatch(key)}
    if len(counts) > MOST_MEMBERS or len(rare) > max(_FEW_RARE_KEYS, len(counts) - len(rare)):
        return True
    if any(map(_IDENTIFIER.search, counts)) or 2 * len(odd) > len(counts):
        return True
    if odd & rare or not all(map(_LABEL.fullmatch, odd)):
        return True
    are_numbered = len(counts) > 2 and len({re.sub(r"\d+", "", key) for key in counts}) == 1
    come_and_go = len(counts) > 1 and 2 * sum(count for count in counts.values() if count < common) > counts.total()
    return bool(are_numbered or come_and_go or kind_of_code(counts)) and _are_alike(objects)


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


def _are_alike(objects: Sequence[Mapping[str, object]]) -> bool:
    """Whether the values have one type. A subclass of `str` is a number that keeps its digits."""
    kinds = {type(value) for each in objects for value in each.values() if value is not None}
    return len({int if kind is not str and issubclass(kind, str) else kind for kind in kinds}) <= 1
