"""SQLite's catalog: the pragmas, and the stored DDL for what they leave out."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from unjoin.engines import lexing
from unjoin.engines.connection import Connection
from unjoin.engines.lexing import Token, folded
from unjoin.engines.sqlite.types import datatype
from unjoin.errors import QueryError
from unjoin.schema import Check, Column, ForeignKey, Identity, Index, Table, TableName, Trigger, UniqueKey
from unjoin.schema.lineage import CASCADE_TRIGGER
from unjoin.schema.tables import is_unjoins

_TABLE_CONSTRAINTS = ("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN")
_HIDDEN, _VIRTUAL, _STORED = 1, 2, 3
_SHADOW_SUFFIXES: dict[str, Sequence[str]] = {
    **dict.fromkeys(("fts3", "fts4"), ("content", "docsize", "segdir", "segments", "stat")),
    "fts5": ("config", "content", "data", "docsize", "idx"),
    **dict.fromkeys(("rtree", "rtree_i32", "geopoly"), ("node", "parent", "rowid")),
    **dict.fromkeys(("fts3tokenize", "fts4aux", "fts5vocab", "dbstat", "csv", "zipfile"), ()),
}


def introspect(engine: Connection) -> list[Table]:
    # In the order of creation, which decides the order in which triggers fire.
    objects = engine.query("SELECT type, name, tbl_name, sql FROM main.sqlite_master WHERE sql NOT NULL ORDER BY rowid")
    owned: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for kind, name, owner, text in objects:
        owned[kind, folded(owner)].append((name, text))
    virtual = {folded(name): _module(text) for kind, name, _, text in objects if kind == "table" and _is_virtual(text)}
    tables = []
    for kind, name, _, text in objects:
        if kind in ("table", "view") and not folded(name).startswith("sqlite_"):
            table = _table(engine, name, text, is_view=kind == "view")
            modules = _shadowing(folded(name), virtual) if table.type == "table" else set()
            triggers = [Trigger(*trigger) for trigger in owned["trigger", folded(name)]]
            tables.append(
                replace(
                    table,
                    indexes=tuple(_index(table, *index) for index in sorted(owned["index", folded(name)])),
                    triggers=tuple(each for each in triggers if not each.name.startswith(CASCADE_TRIGGER)),
                    cascades=tuple(each for each in triggers if each.name.startswith(CASCADE_TRIGGER)),
                    internal=is_unjoins(name) or bool(modules),
                    may_be_users=bool(modules) and modules.isdisjoint(_SHADOW_SUFFIXES),
                )
            )
    by_name = {folded(table.name.name): table for table in tables}
    keys = ((_marked(table, _resolved(key, by_name), by_name) for key in table.foreign_keys) for table in tables)
    return [replace(table, foreign_keys=tuple(own)) for table, own in zip(tables, keys, strict=True)]


def _marked(child: Table, key: ForeignKey, tables: Mapping[str, Table]) -> ForeignKey:
    """A key that cascades is to an owner if a lasting trigger of its parent names the child."""
    parent = tables.get(folded(key.parent.name))
    if not parent or parent is child or not key.parent_columns or {key.on_delete, key.on_update} != {"CASCADE"}:
        return key
    names = (lexing.mentioned(lexing.tokenize(t.sql, lexing.SQLITE), [child.name.name]) for t in parent.cascades)
    return replace(key, is_owner=any(names))


def _is_virtual(text: str) -> bool:
    return text.startswith("CREATE VIRTUAL TABLE")  # SQLite stores these words in capitals


def _module(text: str) -> str:
    return folded(lexing.after(lexing.tokenize(text, lexing.SQLITE), "USING")[0].name)


def _shadowing(name: str, virtual: Mapping[str, str]) -> set[str]:
    """The modules of the virtual tables that may keep their contents in this table. An unknown one may use any suffix.

    PRAGMA table_list would know only the modules that are loaded, and only from version 3.37.
    """
    cuts = ((name[:i], name[i + 1 :]) for i, letter in enumerate(name) if letter == "_")
    return {
        virtual[owner]
        for owner, suffix in cuts
        if owner in virtual and suffix in _SHADOW_SUFFIXES.get(virtual[owner], [suffix])
    }


def _pragma(engine: Connection, pragma: str, table: str) -> list[tuple[Any, ...]]:
    return engine.query(f"PRAGMA main.{pragma}({engine.quoted(TableName(table))})")


def _table(engine: Connection, name: str, text: str, *, is_view: bool) -> Table:
    tokens = lexing.tokenize(text, lexing.SQLITE)
    kind: Literal["table", "view", "virtual"] = "view" if is_view else "virtual" if _is_virtual(text) else "table"
    try:
        info = [row for row in _pragma(engine, "table_xinfo", name) if row[6] != _HIDDEN]
    except QueryError as error:
        return Table(TableName(name), (), kind, sql=text, unreadable=error.reason)
    columns = tuple(
        Column.of(column, datatype(declared), not_null=bool(not_null), default=default, stored=hidden == _STORED)
        for _, column, declared, not_null, default, _, hidden in info
    )
    if kind != "table":
        return Table(TableName(name), tuple(replace(column, governed=False) for column in columns), kind, sql=text)
    items = lexing.first_list(tokens)
    definitions = [item for item in items if item[0].keyword not in _TABLE_CONSTRAINTS]
    names = [column.name for column in columns]
    columns = tuple(_defined(column, own, names) for column, own in zip(columns, definitions, strict=True))
    table = Table(TableName(name), columns, options=tuple(_options(tokens)), sql=text)
    return _constrained(table, [c for item in items for c in _constraints(item)], engine)


def _defined(column: Column, definition: list[Token], names: Sequence[str]) -> Column:
    collations = [after.name for token, after in itertools.pairwise(definition[1:]) if token.keyword == "COLLATE"]
    expression = lexing.after(definition[1:], "AS")
    return replace(
        column,
        definition=lexing.span(definition),
        collation=collations[-1] if collations else None,
        generated=lexing.span(expression[0].children) if expression else None,
        inputs=_mentioned(expression[0].children, names) if expression else (),
    )


def _mentioned(expression: Sequence[Token], names: Sequence[str]) -> tuple[str, ...]:
    return lexing.mentioned(expression, names, dots_qualify=True)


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


def _constrained(table: Table, constraints: list[_Constraint], engine: Connection) -> Table:
    def key(constraint: _Constraint) -> UniqueKey:
        if constraint.column is not None:
            return UniqueKey((table.column(constraint.column).name,), constraint.name)
        terms = lexing.first_list(constraint.tokens)
        columns = tuple(filter(None, (_term_column(table, term) for term in terms)))
        clause = itertools.takewhile(lambda token: token.keyword != "CONSTRAINT", constraint.tokens)
        return UniqueKey(columns, constraint.name, lexing.span(list(clause)))

    def check(constraint: _Constraint) -> Check:
        expression = constraint.tokens[1].children
        return Check(lexing.span(expression), _mentioned(expression, table.column_names), constraint.name)

    references = [c for c in constraints if c.keyword in ("REFERENCES", "FOREIGN")]
    primary = next((c for c in constraints if c.keyword == "PRIMARY"), None)
    return replace(
        table,
        columns=_numbered(table, key(primary), primary) if primary else table.columns,
        primary_key=key(primary) if primary else None,
        uniques=tuple(key(c) for c in constraints if c.keyword == "UNIQUE"),
        checks=tuple(check(c) for c in constraints if c.keyword == "CHECK"),
        foreign_keys=tuple(_foreign_keys(engine, table, references)) if references else (),
    )


def _numbered(table: Table, key: UniqueKey, written: _Constraint) -> tuple[Column, ...]:
    """The columns, with the row id's alias marked. DESC in its own definition makes that an ordinary key."""
    is_descending = written.column is not None and any(token.keyword == "DESC" for token in written.tokens[:3])
    is_integer = len(key.columns) == 1 and table.column(key.columns[0]).type.upper() == "INTEGER"
    if not is_integer or is_descending or "WITHOUT ROWID" in table.options:
        return table.columns
    identity = Identity.AUTOINCREMENT if "AUTOINCREMENT" in table.options else Identity.ROWID
    return tuple(replace(each, identity=identity) if each.name in key.columns else each for each in table.columns)


def _foreign_keys(engine: Connection, table: Table, written: list[_Constraint]) -> Iterator[ForeignKey]:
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
    parent = tables.get(folded(key.parent.name))
    if parent is None:
        return key
    spelling = {folded(name): name for name in parent.column_names}
    implied = parent.primary_key.columns if parent.primary_key else ()
    columns = tuple(spelling.get(folded(name), name) for name in key.parent_columns) or implied
    return replace(key, parent=parent.name, parent_columns=columns)


def _term_column(table: Table, term: Sequence[Token]) -> str | None:
    """The column that an index or key term names, or None for an expression."""
    if len(term) > 1 and term[1].keyword not in ("COLLATE", "ASC", "DESC", "AUTOINCREMENT"):
        return None
    if term[0].children:
        return _term_column(table, term[0].children)
    if term[0].name in table.column_names:
        return term[0].name
    return next((name for name in table.column_names if folded(name) == folded(term[0].name)), None)


def _index(table: Table, name: str, text: str) -> Index:
    tokens = lexing.tokenize(text, lexing.SQLITE)
    terms = lexing.first_list(tokens)
    condition = lexing.after(tokens, "WHERE")
    columns = tuple(_term_column(table, term) for term in terms)
    used = {*columns, *(name for part in (*terms, condition) for name in _mentioned(part, table.column_names))}
    return Index(
        name,
        terms=tuple(map(lexing.span, terms)),
        columns=columns,
        mentions=tuple(column for column in table.column_names if column in used),
        unique=tokens[1].keyword == "UNIQUE",
        where=lexing.span(condition) or None,
        sql=text,
    )
