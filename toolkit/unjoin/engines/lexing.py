"""Just enough reading of stored DDL to cut it into pieces that stay verbatim.

sqlglot's parser rejects some valid SQLite definitions and changes the meaning of others. Its tokenizer would not
do either, as of 30.41. It cuts a bare name in two at a no-break space, loses the place of a trigger's REPLACE
statement, refuses a comment that is left open, and joins words such as PRIMARY KEY, comments between them and all.
It is also half as fast.
"""

import re
import string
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
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_RESERVED = {"AND", "OR", "NOT", "NULL", "IS", "IN", "CASE", "WHEN", "THEN", "ELSE", "COLLATE", "DISTINCT", "FROM"}
_AFTER_OPERANDS = {"END", "ASC", "DESC", "LIKE", "GLOB", "MATCH", "REGEXP"}
"""Keywords that SQLite also takes as the bare name of a column."""
_BEFORE_OPERANDS = (_RESERVED | _AFTER_OPERANDS | {"BETWEEN", "ESCAPE"}) - {"NULL", "END"}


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


def folded(name: str) -> str:
    """A name as SQLite and DuckDB compare it: only ASCII letters have two cases."""
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


def mentioned(tokens: Sequence[Token], names: Iterable[str], *, dots_qualify: bool = False) -> tuple[str, ...]:
    """Which of some column names an expression uses. Where `dots_qualify`, no name before a dot is a column's."""
    used = {folded(token.name) for token in identifiers(tokens, dots_qualify=dots_qualify)}
    return tuple(name for name in names if folded(name) in used)


def identifiers(tokens: Sequence[Token], *, dots_qualify: bool = False) -> Iterator[Token]:
    """The tokens of an expression that may name columns."""
    for before, token, following in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.keyword == "AS":  # the rest is the type of a CAST
            return
        is_qualifier = dots_qualify and following is not None and following.keyword == "."
        if _is_name(before, token, following) and not is_qualifier:
            yield token
        yield from identifiers(token.children, dots_qualify=dots_qualify)


def _is_name(before: Token | None, token: Token, following: Token | None) -> bool:
    """Whether a token stands for a column, and is no function, collation, literal or operator."""
    if (following and following.kind == "group") or (before and before.keyword == "COLLATE"):
        return False
    if token.kind != "word":
        return token.kind == "quoted"
    is_prefix = following is not None and following.kind == "string" and following.start == token.end
    follows_operand = before is not None and before.kind != "mark" and before.keyword not in _BEFORE_OPERANDS
    is_operator = token.keyword in _RESERVED or (follows_operand and token.keyword in _AFTER_OPERANDS)
    return not (is_prefix or is_operator or token.text[0] in string.digits)
