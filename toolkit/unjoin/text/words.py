"""Names as words: taking them apart, and writing new ones as a database writes its own."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from unjoin.text.nouns import is_noun

if TYPE_CHECKING:
    from pluralizer import Pluralizer

Words = tuple[str, ...]

KEY_WORDS = frozenset({"id", "key", "code", "no", "nr", "num", "number", "pk", "fk", "uuid", "guid", "ref"})
"""Words that mark a column as an identifier and do not say of what."""

PREPOSITIONS = frozenset({"at", "by", "for", "from", "in", "of", "on", "to", "under", "with"})

_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!id\b)[a-z]{2})|(?<=[A-Z]{2})(?=id\b)")
_E_MAIL = re.compile(r"(?<![A-Za-z])([Ee])-(?i:mail)")
_NUMBERED = re.compile(r"[A-Z]\d")
"""The start of a name such as `Q1`, whose capital says nothing of how names are written."""
_NO_PLURAL = re.compile(r".*(sis|itis|((?<!me)tr|lyt|logist|nom|let|net|phys|polit|dynam|eth|tron|robot)ics)")
"""Words that only look like plurals."""
_UNCOUNTED = ("data", "metadata", "info", "species", "cast", "crew", "fips")
_IRREGULAR = {"sku": "skus", "schema": "schemas", "specimen": "specimens", "virus": "viruses", "cache": "caches"}
_IRREGULAR |= {"axis": "axes", "lens": "lenses", "niche": "niches", "taxi": "taxis", "index": "indexes"}
"""Words of databases, for which the library's rules are wrong."""
_INFLECTED = re.compile(r"(?=.*[aeiouy])[a-z]{3,}|[ai]d")
"""Anything else is an abbreviation, or not English."""


@functools.lru_cache(maxsize=65536)
def words(name: str) -> Words:
    """
    >>> words("CustomerID"), words("Order Date"), words("ncbi_gene_id")
    (('customer', 'id'), ('order', 'date'), ('ncbi', 'gene', 'id'))
    """
    return tuple(word.lower() for word in _BOUNDARY.split(_E_MAIL.sub(r"\1mail", name)) if word)


@functools.cache
def _inflector() -> "Pluralizer":
    from pluralizer import Pluralizer

    inflector = Pluralizer()  # type: ignore[no-untyped-call]
    for word in _UNCOUNTED:
        inflector.add_uncountable_rule(word)
    for one, many in _IRREGULAR.items():
        inflector.add_irregular_rule(one, many)
    return inflector


@functools.lru_cache(maxsize=65536)
def singular(word: str) -> str:
    """
    >>> [singular(word) for word in ("companies", "statuses", "people", "basis", "gps")]
    ['company', 'status', 'person', 'basis', 'gps']
    """
    is_inflected = len(word) > 3 and _INFLECTED.fullmatch(word) and not _NO_PLURAL.fullmatch(word)
    return _inflector().singular(word) if is_inflected else word


def plural(word: str) -> str:
    """
    >>> [plural(word) for word in ("shelf", "analysis", "orders", "tx", "by")]
    ['shelves', 'analyses', 'orders', 'tx', 'by']
    """
    is_inflected = _INFLECTED.fullmatch(word) and word not in PREPOSITIONS and singular(word) == word
    return _inflector().plural(word) if is_inflected else word


def one_of(name: Words) -> Words:
    """`food item` for `food items`, and `country of origin` for `countries of origin`."""
    head = _head(name)
    return tuple(
        word if place != head else "id" if word == "ids" else singular(word) for place, word in enumerate(name)
    )


def _head(name: Words) -> int:
    """The place of the word that has the plural."""
    return (name.index("of", 1) if "of" in name[1:-1] else len(name)) - 1


def shortens(short: str, name: str) -> bool:
    """Whether one is the other with some letters left out, but not the first.

    >>> shortens("dept", "department"), shortens("status", "orderstatus")
    (True, False)
    """
    letters = iter(name)
    return bool(short) and short[0] == name[:1] and all(letter in letters for letter in short)


class Case(Enum):
    SNAKE = auto()
    UPPER = auto()
    PASCAL = auto()
    CAMEL = auto()
    TITLE_SNAKE = auto()
    SPACED = auto()

    def write(self, name: Words) -> str:
        titled = [word.capitalize() for word in name]
        return {
            Case.SNAKE: "_".join(name),
            Case.UPPER: "_".join(name).upper(),
            Case.PASCAL: "".join(titled),
            Case.CAMEL: "".join([*name[:1], *titled[1:]]),
            Case.TITLE_SNAKE: "_".join(titled),
            Case.SPACED: " ".join(titled),
        }[self]


def case_of(names: Iterable[str]) -> Case:
    """The way of writing that gives back the most of these names. One that none gives back counts for snake case."""
    telling = (name for name in names if name.lower() != name.upper() and not _NUMBERED.match(name))
    votes = Counter(case for name in telling for case in _cases(name))
    return max(Case, key=votes.__getitem__)


@functools.lru_cache(maxsize=4096)
def _cases(name: str) -> list[Case]:
    unshouted = name if name.isupper() else name.replace("ID", "Id")
    return [case for case in Case if case.write(words(name)) == unshouted] or [Case.SNAKE]


@dataclass(frozen=True)
class Style:
    """How a database names its tables."""

    case: Case
    is_plural: bool

    @classmethod
    def of(cls, names: Sequence[str]) -> "Style":
        endings = [name[-1] for name in map(words, names) if name]
        return cls(case_of(names), 2 * sum(singular(word) != word for word in endings) > len(endings))

    def write(self, name: Words) -> str:
        """An abbreviation has no plural."""
        head = _head(name)
        is_inflected = self.is_plural and is_noun(name[head])
        return self.case.write((*name[:head], plural(name[head]), *name[head + 1 :]) if is_inflected else name)
