"""Small edits to stored DDL, which leave the rest of it as it was written."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from unjoin.engines import lexing
from unjoin.engines.lexing import Token

Edit = tuple[int, int, str]
"""The text that replaces a stretch of the source."""

_NAMES = ("word", "quoted", "string")
_OPENERS = ("FROM", "JOIN", "INTO", "UPDATE")


def edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def levels(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """The tokens, and those inside each pair of parentheses."""
    yield tokens
    for token in tokens:
        if token.children:
            yield from levels(token.children)


def is_name(token: Token, name: str) -> bool:
    return token.kind in _NAMES and token.name.lower() == name.lower()


def keyword_at(tokens: Sequence[Token], position: int) -> str:
    return tokens[position].keyword if 0 <= position < len(tokens) else ""


def dotted(tokens: Sequence[Token], first: int) -> int:
    """The position of the last name in `a.b.c`."""
    while keyword_at(tokens, first + 1) == "." and first + 2 < len(tokens):
        first += 2
    return first


def renamed_after(tokens: Sequence[Token], keyword: str, name: str) -> Edit:
    """Replace the table that follows the first `keyword`, as in CREATE INDEX ... ON."""
    first = 1 + next(i for i, token in enumerate(tokens) if token.keyword == keyword)
    return tokens[first].start, tokens[dotted(tokens, first)].end, name


def qualifiers(tokens: Sequence[Token], table: str) -> Iterator[tuple[Token, Token]]:
    """The name and the dot of each `table.column`."""
    for level in levels(tokens):
        yield from ((name, dot) for name, dot in itertools.pairwise(level) if is_name(name, table) and dot.text == ".")


def repointed(tokens: Sequence[Token], parents: dict[str, str]) -> Iterator[Edit]:
    """Make a table's foreign keys refer to other parents, which are given by the old name in lower case."""
    for level in levels(tokens):
        for position, token in enumerate(level[:-1]):
            if token.keyword == "REFERENCES":
                parent = level[dotted(level, position + 1)]
                if parent.name.lower() in parents:
                    yield parent.start, parent.end, parents[parent.name.lower()]


@lru_cache(maxsize=4096)
def names_in(text: str, lexicon: re.Pattern[str]) -> frozenset[str]:
    """Every word and quoted name of a definition, in lower case. A table's name may also be a string."""
    return frozenset(
        token.name.lower()
        for level in levels(lexing.tokenize(text, lexicon))
        for position, token in enumerate(level)
        if token.kind in ("word", "quoted") or (token.kind == "string" and keyword_at(level, position - 1) in _OPENERS)
    )
