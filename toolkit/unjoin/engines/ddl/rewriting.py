"""Small edits to stored DDL, which leave the rest of it as it was written."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from unjoin.engines import lexing
from unjoin.engines.lexing import Token

Edit = tuple[int, int, str]
"""The text that replaces a stretch of the source."""

ROW_IDS = ("rowid", "_rowid_", "oid")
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
    return token.kind in _NAMES and lexing.folded(token.name) == lexing.folded(name)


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
                if lexing.folded(parent.name) in parents:
                    yield parent.start, parent.end, parents[lexing.folded(parent.name)]


@lru_cache(maxsize=4096)
def names_in(text: str, lexicon: re.Pattern[str]) -> frozenset[str]:
    """Every word and quoted name of a definition, in lower case. A table's name may also be a string."""
    return frozenset(
        lexing.folded(token.name)
        for level in levels(lexing.tokenize(text, lexicon))
        for position, token in enumerate(level)
        if token.kind in ("word", "quoted") or (token.kind == "string" and keyword_at(level, position - 1) in _OPENERS)
    )


def qualifiers_of(tokens: Sequence[Token], columns: Iterable[str]) -> Iterator[tuple[Token, Token]]:
    """The name and the dot before each of some columns, where the name is not itself a column, such as a struct."""
    names = set(map(lexing.folded, columns))
    for level in levels(tokens):
        for name, dot, column in zip(level, level[1:], level[2:], strict=False):
            is_table = name.kind in _NAMES and lexing.folded(name.name) not in names and not name.text[0].isdigit()
            if is_table and dot.text == "." and lexing.folded(column.name) in names:
                yield name, dot
