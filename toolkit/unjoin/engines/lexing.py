"""Just enough reading of stored DDL to cut it into pieces that stay verbatim.

sqlglot's parser rejects some valid SQLite definitions and changes the meaning of others.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from unjoin.errors import UnjoinError

_COMMON = r"""
    (?P<skip> \s+ | --[^\n]* | /\*.*?(?:\*/|\Z) )
  | (?P<string> '[^']*(?:''[^']*)*' )
  | (?P<quoted> "[^"]*(?:""[^"]*)*" {more_quotes} )
  | (?P<word> [\w$\x80-\U0010ffff]+ )
  | (?P<mark> . )
"""
STANDARD = re.compile(_COMMON.format(more_quotes=""), re.VERBOSE | re.DOTALL | re.ASCII)
SQLITE = re.compile(
    _COMMON.format(more_quotes=r"| `[^`]*(?:``[^`]*)*` | \[[^\]]*\]"), re.VERBOSE | re.DOTALL | re.ASCII
)
_DEEPEST = 200


@dataclass(frozen=True, slots=True)
class Token:
    """A word, a quoted name, a string, a mark, or a whole parenthesised group."""

    kind: str
    source: str
    start: int
    end: int
    children: tuple["Token", ...] = ()

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def keyword(self) -> str:
        """A bare word in capitals, or a mark. Empty for anything quoted or grouped."""
        return self.text.upper() if self.kind in ("word", "mark") else ""

    @property
    def name(self) -> str:
        """The text without its quotes."""
        text = self.text
        if self.kind not in ("quoted", "string"):
            return text
        return text[1:-1] if text[0] == "[" else text[1:-1].replace(text[0] * 2, text[0])


def tokenize(source: str, lexicon: re.Pattern[str] = STANDARD) -> tuple[Token, ...]:
    """The top-level tokens, without comments."""
    levels: list[tuple[int, list[Token]]] = [(0, [])]
    for match in lexicon.finditer(source):
        kind = match.lastgroup or ""
        if kind == "skip":
            continue
        if match[0] == "(":
            levels.append((match.start(), []))
            if len(levels) > _DEEPEST:
                raise UnjoinError(f"a definition nests more than {_DEEPEST} parentheses; simplify it")
        elif match[0] == ")" and len(levels) > 1:
            start, children = levels.pop()
            levels[-1][1].append(Token("group", source, start, match.end(), tuple(children)))
        else:
            levels[-1][1].append(Token(kind, source, match.start(), match.end()))
    return tuple(levels[0][1])


def span(tokens: Sequence[Token]) -> str:
    """The source from the first token to the last."""
    return tokens[0].source[tokens[0].start : tokens[-1].end] if tokens else ""


def split(tokens: Iterable[Token], mark: str = ",") -> list[list[Token]]:
    items: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind == "mark" and token.text == mark:
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]


def first_list(tokens: Iterable[Token]) -> list[list[Token]]:
    """The items of the first parenthesised list: a table's definitions, or an index's terms."""
    return next((split(token.children) for token in tokens if token.kind == "group"), [])


def after(tokens: Sequence[Token], keyword: str) -> Sequence[Token]:
    """The tokens that follow a keyword at this level; none if it is absent."""
    return next((tokens[i + 1 :] for i, token in enumerate(tokens) if token.keyword == keyword), ())


def mentioned(tokens: Sequence[Token], names: Iterable[str]) -> tuple[str, ...]:
    """Which of some column names an expression uses."""
    used = set(_identifiers(tokens))
    return tuple(name for name in names if name.lower() in used)


def _identifiers(tokens: Sequence[Token]) -> Iterator[str]:
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        is_call = token.kind == "word" and following is not None and following.kind == "group"
        if token.kind in ("word", "quoted") and not is_call:
            yield token.name.lower()
        yield from _identifiers(token.children)
