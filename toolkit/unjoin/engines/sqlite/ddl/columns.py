"""Column definitions and row ids. What a definition says is kept as it was written."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence

from unjoin.engines import lexing
from unjoin.engines.ddl.rewriting import keyword_at
from unjoin.engines.lexing import Token
from unjoin.schema import Column, Table

ROW_IDS = ("rowid", "_rowid_", "oid")

_OPENERS = ("PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS")
_VALUES = ("NULL", "TRUE", "FALSE", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP")


def _tokens(text: str) -> tuple[Token, ...]:
    return lexing.tokenize(text, lexing.SQLITE)


def _opens_clause(tokens: Sequence[Token], position: int) -> bool:
    word, before, after = (keyword_at(tokens, position + offset) for offset in (0, -1, 1))
    is_inside = position > 1 and before in ("NOT", "SET", "DEFAULT", "ALWAYS", "COLLATE", "REFERENCES", "CONSTRAINT")
    is_action = before == "DEFAULT" and keyword_at(tokens, position - 2) == "SET"
    return word in _OPENERS and (is_action or not is_inside) and after != "DEFERRABLE"


def _clauses(column: Column) -> Iterator[tuple[str, str]]:
    """The name and type, then each constraint with its own name, as (keyword, text)."""
    tokens = _tokens(column.definition)
    openers = [position for position in range(1, len(tokens)) if _opens_clause(tokens, position)]
    starts = [p - 2 if p > 2 and keyword_at(tokens, p - 2) == "CONSTRAINT" else p for p in openers]
    keywords = ["", *(tokens[position].keyword for position in openers)]
    for keyword, (start, end) in zip(keywords, itertools.pairwise([0, *starts, len(tokens)]), strict=True):
        yield keyword, lexing.span(tokens[start:end])


def definition_without(column: Column, keywords: Collection[str]) -> str:
    return " ".join(text for keyword, text in _clauses(column) if keyword not in keywords)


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


def row_id_name(table: Table, also_taken: Iterable[str] = ()) -> str | None:
    """A name for the row id that no column hides."""
    taken = {name.lower() for name in (*table.column_names, *also_taken)}
    return None if "WITHOUT ROWID" in table.options else next((name for name in ROW_IDS if name not in taken), None)


def row_id_alias(table: Table) -> str | None:
    """The INTEGER PRIMARY KEY column, if there is one. With DESC in its own definition it is an ordinary key."""
    key = table.primary_key
    if key is None or len(key.columns) != 1 or "WITHOUT ROWID" in table.options:
        return None
    column = table.column(key.columns[0])
    inline = next((text for keyword, text in _clauses(column) if keyword == "PRIMARY"), "")
    is_descending = any(token.keyword == "DESC" for token in _tokens(inline))
    return column.name if column.type.upper() == "INTEGER" and not is_descending else None
