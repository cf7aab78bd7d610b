"""Names as words: taking them apart, and writing new ones as a database writes its own."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

Words = tuple[str, ...]

KEY_WORDS = frozenset({"id", "key", "code", "no", "nr", "num", "number", "pk", "fk", "uuid", "guid", "ref"})
"""Words that mark a column as an identifier and do not say of what."""

_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IRREGULAR = {"person": "people", "child": "children", "man": "men", "woman": "women", "movie": "movies"}
_UNCOUNTED = frozenset({"data", "staff", "series", "species", "news", "info", "media", "equipment", "sales"})


@functools.lru_cache(maxsize=65536)
def words(name: str) -> Words:
    """
    >>> words("CustomerID"), words("Order Date"), words("ncbi_gene_id")
    (('customer', 'id'), ('order', 'date'), ('ncbi', 'gene', 'id'))
    """
    return tuple(word.lower() for word in _BOUNDARY.split(name) if word)


@functools.lru_cache(maxsize=65536)
def singular(word: str) -> str:
    if irregular := next((one for one, many in _IRREGULAR.items() if many == word), None):
        return irregular
    if word in _UNCOUNTED or len(word) < 4:
        return word
    for ending, replacement in ((r"(?<=[^aeiou])ies$", "y"), (r"(ss|sh|ch|x|tus)es$", r"\1"), (r"(?<![sui])s$", "")):
        if re.search(ending, word):
            return re.sub(ending, replacement, word)
    return word


def plural(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word in _UNCOUNTED or singular(word) != word or not re.fullmatch("[a-z]{2,}", word):
        return word
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if re.search("(s|sh|ch|x|z)$", word) else "s")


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
    """The way of writing that gives back the most of these names."""
    votes = Counter(case for name in names for case in _cases(name))
    return max(Case, key=votes.__getitem__)


@functools.lru_cache(maxsize=4096)
def _cases(name: str) -> list[Case]:
    unshouted = name if name.isupper() else name.replace("ID", "Id")
    return [case for case in Case if case.write(words(name)) == unshouted]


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
        return self.case.write((*name[:-1], plural(name[-1])) if self.is_plural else name)
