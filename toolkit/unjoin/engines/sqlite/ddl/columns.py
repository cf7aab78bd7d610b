"""Column definitions. What one says is kept as it was written."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from unjoin.engines import lexing
from unjoin.engines.ddl.rewriting import keyword_at
from unjoin.engines.lexing import Token
from unjoin.schema import Column

_OPENERS = ("PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS")
_VALUES = ("NULL", "TRUE", "FALSE", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP")


def _tokens(text: str) -> tuple[Token, ...]:
    return lexing.tokenize(text, lexing.SQLITE)


def _opens_clause(tokens: Sequence[Token], position: int) -> bool:
    word, before, after = (keyword_at(tokens, position + offset) for offset in (0, -1, 1))
    is_inside = position > 1 and before in ("NOT", "SET", "DEFAULT", "ALWAYS", "COLLATE", "REFERENCES", "CONSTRAINT")
    is_action = before == "DEFAULT" and keyword_at(tokens, position - 2) == "SET"
    return word in _OPENERS and (is_action or not is_inside) and after != "DEFERRABLE"


def clauses(column: Column) -> Iterator[tuple[str, Sequence[Token]]]:
    """The name and type, then each constraint with its own name, each after its keyword."""
    tokens = _tokens(column.definition)
    openers = [position for position in range(1, len(tokens)) if _opens_clause(tokens, position)]
    starts = [p - 2 if p > 2 and keyword_at(tokens, p - 2) == "CONSTRAINT" else p for p in openers]
    keywords = ["", *(tokens[position].keyword for position in openers)]
    for keyword, (start, end) in zip(keywords, itertools.pairwise([0, *starts, len(tokens)]), strict=True):
        yield keyword, tokens[start:end]


def definition_without(column: Column, keywords: Collection[str]) -> str:
    return " ".join(lexing.span(tokens) for keyword, tokens in clauses(column) if keyword not in keywords)


def default_value(column: Column) -> str | None:
    """The default as an expression. After DEFAULT, but nowhere else, a bare or double-quoted name is a string."""
    tokens = _tokens(column.default or "")
    if not tokens or [token.keyword for token in tokens] == ["NULL"]:
        return None
    only = tokens[0]
    is_name = only.kind == "quoted" or (
        only.kind == "word" and only.keyword not in _VALUES and not only.text[0].isdigit()
    )
    if len(tokens) == 1 and is_name:
        return "'" + only.name.replace("'", "''") + "'"
    return lexing.span(tokens)
