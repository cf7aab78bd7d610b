"""A statement as sqlglot's tokens, nested by their parentheses, and the constants among them."""

import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

DEEPEST = 50
Value = str | bytes | None

_STRINGS = (TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.HEREDOC_STRING, TokenType.BYTE_STRING)
_QUOTED = frozenset({*_STRINGS, TokenType.IDENTIFIER})
_PLAIN = [
    re.compile(rf"(?s)\s*(?:'({text})'|(-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)|NULL)\s*(,|\)\s*,\s*\(|\)\s*\Z)")
    for text in ("(?:[^']++|'')*+", r"(?:[^'\\]++|\\.|'')*+")
]
"""A value and what follows it: in standard SQL, and where a backslash escapes."""
_UNISTR = re.compile(r"\\(\\|[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|\+[0-9a-fA-F]{6}|U[0-9a-fA-F]{8})")


class NotConstant(Exception):
    pass


@dataclass(slots=True)
class SqlTerm:
    """A token or, for an opening parenthesis, all up to its partner."""

    token: Token
    end: int
    inside: "list[SqlTerm] | None" = None

    @property
    def text(self) -> str:
        return self.token.text

    @property
    def word(self) -> str:
        """In capitals, and empty if it is quoted."""
        return "" if self.token.token_type in _QUOTED else self.token.text.upper()


@lru_cache(maxsize=8)
def _tokenizer(dialect: str, thread: int) -> sqlglot.Tokenizer:
    """One for each thread, since it has state. Making one takes longer than a short statement does."""
    return sqlglot.Dialect.get_or_raise(dialect).tokenizer()


def terms(statement: str, dialect: str) -> list[SqlTerm]:
    """Raises ValueError where the parentheses do not pair up."""
    stack: list[SqlTerm] = []
    top: list[SqlTerm] = []
    level = top
    for token in _tokenizer(dialect, threading.get_ident()).tokenize(statement):
        if token.token_type is TokenType.R_PAREN:
            if not stack:
                raise ValueError("a parenthesis closes nothing")
            stack.pop().end = token.end
            level = top if not stack or stack[-1].inside is None else stack[-1].inside
            continue
        level.append(term := SqlTerm(token, token.end))
        if token.token_type is TokenType.L_PAREN:
            term.inside = level = []
            stack.append(term)
            if len(stack) > DEEPEST:
                raise ValueError(f"parentheses are nested more than {DEEPEST} deep")
    if stack:
        raise ValueError("it ends inside parentheses")
    return top


def items(listed: Iterable[SqlTerm]) -> list[list[SqlTerm]]:
    """The parts between commas, other than those in square brackets."""
    parts: list[list[SqlTerm]] = [[]]
    depth = 0
    for term in listed:
        kind = term.token.token_type
        depth += (kind is TokenType.L_BRACKET) - (kind is TokenType.R_BRACKET)
        if kind is TokenType.COMMA and not depth:
            parts.append([])
        else:
            parts[-1].append(term)
    return [part for part in parts if part]


def source_of(part: Sequence[SqlTerm], statement: str) -> str:
    return statement[part[0].token.start : part[-1].end + 1] if part else ""


def constant(part: Sequence[SqlTerm], statement: str, dialect: str) -> Value:
    """The value of a constant expression. Nothing is run: only what a dump uses to write a value is worked out."""
    first = part[0].token
    if len(part) == 1 and first.token_type in _STRINGS:
        return first.text
    if len(part) == 1 and first.token_type is TokenType.NULL:
        return None
    if len(part) == 1 and first.token_type is TokenType.NUMBER:
        return _number(first.text, dialect)
    if len(part) == 2 and first.token_type is TokenType.DASH and part[1].token.token_type is TokenType.NUMBER:
        return "-" + _number(part[1].text, dialect)
    try:
        return _evaluated(sqlglot.parse_one(f"SELECT {source_of(part, statement)}", dialect).expressions[0], dialect)
    except (sqlglot.ParseError, ValueError, IndexError, OverflowError, RecursionError):
        raise NotConstant from None


def plain_rows(statement: str, start: int, dialect: str) -> list[list[Value]] | None:
    """The rows after `VALUES (`, if they have only numbers, strings and NULLs, as nearly all in a dump do.

    This takes a tenth of the tokenizer's time, which is left the strings with escapes.
    """
    rows: list[list[Value]] = [[]]
    match = _PLAIN[dialect == "mysql"].match
    while found := match(statement, start):
        text, number, after = found.groups()
        if text is None:
            rows[-1].append(number and _number(number, dialect))
        elif dialect == "mysql" and "\\" in text:
            rows[-1].append(terms(f"'{text}'", dialect)[0].text)
        else:
            rows[-1].append(text.replace("''", "'"))
        if after.endswith("("):
            rows.append([])
        elif after != ",":
            return rows
        start = found.end()
    return None


def _number(text: str, dialect: str) -> str:
    """The sqlite3 shell writes the double 0.99 as 0.98999999999999999111."""
    return repr(float(text)) if dialect == "sqlite" and len(text) > 17 and "." in text else text


def _evaluated(node: exp.Expr, dialect: str) -> Value:
    def text(child: exp.Expr) -> str:
        if not isinstance(value := _evaluated(child, dialect), str):
            raise NotConstant
        return value

    match node:
        case exp.Null():
            return None
        case exp.Boolean():
            return "1" if node.this else "0"
        case exp.Literal() | exp.National() | exp.ByteString() | exp.RawString():
            return str(node.this)
        case exp.HexString():
            return bytes.fromhex("0" * (len(node.this) % 2) + node.this)
        case exp.BitString():
            return str(int(node.this, 2))
        case exp.Neg():
            return "-" + text(node.this)
        case exp.Paren() | exp.Cast():
            return _evaluated(node.this, dialect)
        case exp.Introducer():
            return _evaluated(node.expression, dialect)
        case exp.DPipe():
            return text(node.this) + text(node.expression)
        case exp.Chr():
            return "".join(chr(int(text(each))) for each in node.expressions)
        case exp.Replace() if len(new := text(node.args["replacement"])) <= len(old := text(node.expression)):
            return text(node.this).replace(old, new)
        case exp.Anonymous() if node.name.lower() == "unistr":
            return _UNISTR.sub(
                lambda m: "\\" if m[1] == "\\" else chr(int(m[1].lstrip("uU+"), 16)), text(node.expressions[0])
            )
    raise NotConstant
