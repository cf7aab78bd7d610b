"""SQLite's catalog: the pragmas, and the stored DDL for what they leave out."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from unjoin.engines import lexing
from unjoin.engines.base import Engine
from unjoin.engines.lexing import Token
from unjoin.errors import QueryError
from unjoin.schema import Check, Column, ForeignKey, Index, Kind, Table, TableName, Trigger, UniqueKey
from unjoin.schema.tables import MODEL_TABLES

_TABLE_CONSTRAINTS = ("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN")
_HIDDEN, _VIRTUAL, _STORED = 1, 2, 3


@functools.lru_cache(maxsize=1024)
def affinity(declared: str) -> str:
    """SQLite's five rules, in its order. ANY is taken as STRICT tables take it, which assumes the least."""
    upper = declared.upper()
    if "INT" in upper:
        return "INTEGER"
    if any(word in upper for word in ("CHAR", "CLOB", "TEXT")):
        return "TEXT"
    if "BLOB" in upper or upper in ("", "ANY"):
        return "BLOB"
    return "REAL" if any(word in upper for word in ("REAL", "FLOA", "DOUB")) else "NUMERIC"


def converts(column: Column) -> bool:
    """Whether the column's affinity converts numbers, so that it cannot hold both 1 and 1.0, or both zeros."""
    return column.governed and affinity(column.type) != "BLOB"


@functools.lru_cache(maxsize=1024)
def _kind(declared: str) -> Kind:
    upper = declared.upper()
    for words, kind in (
        (("DATE", "TIME"), Kind.TEMPORAL),
        (("BOOL",), Kind.BOOLEAN),
        (("BLOB",), Kind.BLOB),
        (("DEC", "NUMERIC", "MONEY"), Kind.DECIMAL),
    ):
        if any(word in upper for word in words) and affinity(declared) != "TEXT":
            return kind
    return {"INTEGER": Kind.INTEGER, "TEXT": Kind.TEXT, "REAL": Kind.FLOAT}.get(affinity(declared), Kind.ANY)


def introspect(engine: Engine) -> list[Table]:
    # In the order of creation, which decides the order in which triggers fire.
    objects = engine.query("SELECT type, name, tbl_name, sql FROM main.sqlite_master WHERE sql NOT NULL ORDER BY rowid")
    owned: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for kind, name, owner, text in objects:
        owned[kind, owner.lower()].append((name, text))
    shadows = {row[1] for row in engine.query("PRAGMA main.table_list") if row[2] == "shadow"}
    tables = []
    for kind, name, _, text in objects:
        if kind in ("table", "view") and not name.lower().startswith("sqlite_"):
            table = _table(engine, name, text, is_view=kind == "view")
            tables.append(
                replace(
                    table,
                    indexes=tuple(_index(table, *index) for index in sorted(owned["index", name.lower()])),
                    triggers=tuple(Trigger(*trigger) for trigger in owned["trigger", name.lower()]),
                    internal=name in shadows or name in MODEL_TABLES,
                )
            )
    by_name = {table.name.name.lower(): table for table in tables}
    return [replace(t, foreign_keys=tuple(_resolved(key, by_name) for key in t.foreign_keys)) for t in tables]


def _pragma(engine: Engine, pragma: str, table: str) -> list[tuple[Any, ...]]:
    return engine.query(f"PRAGMA main.{pragma}({engine.quoted(TableName(table))})")


def _table(engine: Engine, name: str, text: str, *, is_view: bool) -> Table:
    tokens = lexing.tokenize(text, lexing.SQLITE)
    is_virtual = [token.keyword for token in tokens[:2]] == ["CREATE", "VIRTUAL"]
    kind: Literal["table", "view", "virtual"] = "view" if is_view else "virtual" if is_virtual else "table"
    try:
        info = [row for row in _pragma(engine, "table_xinfo", name) if row[6] != _HIDDEN]
    except QueryError as error:
        return Table(TableName(name), (), kind, sql=text, unreadable=error.reason)
    columns = tuple(
        Column(column, declared, _kind(declared), bool(not_null), default, stored=hidden == _STORED)
        for _, column, declared, not_null, default, _, hidden in info
    )
    if kind != "table":
        return Table(TableName(name), tuple(replace(column, governed=False) for column in columns), kind, sql=text)
    items = lexing.first_list(tokens)
    definitions = [item for item in items if item[0].keyword not in _TABLE_CONSTRAINTS]
    columns = tuple(map(_defined, columns, definitions))
    table = Table(TableName(name), columns, options=tuple(_options(tokens)), sql=text)
    return _constrained(table, [c for item in items for c in _constraints(item)], engine)


def _defined(column: Column, definition: list[Token]) -> Column:
    collations = [after.name for token, after in itertools.pairwise(definition[1:]) if token.keyword == "COLLATE"]
    expression = lexing.after(definition[1:], "AS")
    return replace(
        column,
        definition=lexing.span(definition),
        collation=collations[-1] if collations else None,
        generated=lexing.span(expression[0].children) if expression else None,
    )


def _options(tokens: Sequence[Token]) -> Iterator[str]:
    body = next((i for i, token in enumerate(tokens) if token.kind == "group"), 0)
    for option in lexing.split(tokens[body + 1 :]):
        yield " ".join(token.name.upper() for token in option)
    inside = tokens[body].children
    if any(word.keyword == "AUTOINCREMENT" for token in inside for word in (token, *token.children)):
        yield "AUTOINCREMENT"


@dataclass(frozen=True)
class _Constraint:
    keyword: str
    name: str | None
    column: str | None
    """The column in whose definition it stands."""
    tokens: Sequence[Token]


def _constraints(item: list[Token]) -> Iterator[_Constraint]:
    """The keys and checks in one definition. SQLite lets table constraints follow each other with no comma."""
    column = None if item[0].keyword in _TABLE_CONSTRAINTS else item[0].name
    openers = ("PRIMARY", "UNIQUE", "CHECK", "REFERENCES" if column is not None else "FOREIGN")
    starts = [i for i, token in enumerate(item) if token.keyword in openers]
    for start, end in itertools.pairwise([*starts, len(item)]):
        name = item[start - 1].name if start > 1 and item[start - 2].keyword == "CONSTRAINT" else None
        yield _Constraint(item[start].keyword, name, column, item[start:end])


def _constrained(table: Table, constraints: list[_Constraint], engine: Engine) -> Table:
    def key(constraint: _Constraint) -> UniqueKey:
        if constraint.column is not None:
            return UniqueKey((table.column(constraint.column).name,), constraint.name)
        terms = lexing.first_list(constraint.tokens)
        columns = tuple(filter(None, (_term_column(table, term) for term in terms)))
        clause = itertools.takewhile(lambda token: token.keyword != "CONSTRAINT", constraint.tokens)
        return UniqueKey(columns, constraint.name, lexing.span(list(clause)))

    def check(constraint: _Constraint) -> Check:
        expression = constraint.tokens[1].children
        return Check(lexing.span(expression), lexing.mentioned(expression, table.column_names), constraint.name)

    references = [c for c in constraints if c.keyword in ("REFERENCES", "FOREIGN")]
    return replace(
        table,
        primary_key=next((key(c) for c in constraints if c.keyword == "PRIMARY"), None),
        uniques=tuple(key(c) for c in constraints if c.keyword == "UNIQUE"),
        checks=tuple(check(c) for c in constraints if c.keyword == "CHECK"),
        foreign_keys=tuple(_foreign_keys(engine, table, references)) if references else (),
    )


def _foreign_keys(engine: Engine, table: Table, written: list[_Constraint]) -> Iterator[ForeignKey]:
    # The pragma numbers the keys from the last written to the first.
    rows = sorted(_pragma(engine, "foreign_key_list", table.name.name), key=lambda row: (-row[0], row[1]))
    for (_, group), constraint in zip(itertools.groupby(rows, key=lambda row: row[0]), written, strict=True):
        pairs = list(group)
        words = " ".join(token.keyword for token in constraint.tokens)
        yield ForeignKey(
            columns=tuple(pair[3] for pair in pairs),
            parent=TableName(pairs[0][2]),
            parent_columns=tuple(pair[4] for pair in pairs if pair[4] is not None),
            name=constraint.name,
            on_update=pairs[0][5],
            on_delete=pairs[0][6],
            deferred="DEFERRABLE INITIALLY DEFERRED" in words and "NOT DEFERRABLE" not in words,
        )


def _resolved(key: ForeignKey, tables: dict[str, Table]) -> ForeignKey:
    """Spell the parent and its columns as the parent does."""
    parent = tables.get(key.parent.name.lower())
    if parent is None:
        return key
    spelling = {name.lower(): name for name in parent.column_names}
    implied = parent.primary_key.columns if parent.primary_key else ()
    columns = tuple(spelling.get(name.lower(), name) for name in key.parent_columns) or implied
    return replace(key, parent=parent.name, parent_columns=columns)


def _term_column(table: Table, term: Sequence[Token]) -> str | None:
    """The column that an index or key term names, or None for an expression."""
    if len(term) > 1 and term[1].keyword not in ("COLLATE", "ASC", "DESC", "AUTOINCREMENT"):
        return None
    if term[0].children:
        return _term_column(table, term[0].children)
    if term[0].name in table.column_names:
        return term[0].name
    return next((name for name in table.column_names if name.lower() == term[0].name.lower()), None)


def _index(table: Table, name: str, text: str) -> Index:
    tokens = lexing.tokenize(text, lexing.SQLITE)
    terms = lexing.first_list(tokens)
    condition = lexing.after(tokens, "WHERE")
    columns = tuple(_term_column(table, term) for term in terms)
    used = {*columns, *lexing.mentioned([*itertools.chain(*terms), *condition], table.column_names)}
    return Index(
        name,
        terms=tuple(map(lexing.span, terms)),
        columns=columns,
        mentions=tuple(column for column in table.column_names if column in used),
        unique=tokens[1].keyword == "UNIQUE",
        where=lexing.span(condition) or None,
        sql=text,
    )
