"""Row ids: what a table's is called, which new key can be one, and what uses one."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.rewriting import dotted, is_name, keyword_at, levels
from unjoin.engines.lexing import Token
from unjoin.engines.sqlite.ddl.columns import clauses
from unjoin.schema import Table

Tokens = Sequence[Token]

_NAMES = ("rowid", "_rowid_", "oid")


def row_id_name(table: Table) -> str | None:
    """A name for the row id that no column hides."""
    taken = {name.lower() for name in table.column_names}
    return None if "WITHOUT ROWID" in table.options else next((name for name in _NAMES if name not in taken), None)


def row_id_alias(table: Table) -> str | None:
    """The INTEGER PRIMARY KEY column, if there is one. With DESC in its own definition it is an ordinary key."""
    key = table.primary_key
    if key is None or len(key.columns) != 1 or "WITHOUT ROWID" in table.options:
        return None
    column = table.column(key.columns[0])
    is_descending = any(token.keyword == "DESC" for token in dict(clauses(column)).get("PRIMARY", ()))
    return column.name if column.type.upper() == "INTEGER" and not is_descending else None


def has_integer_key(layout: Layout, table: Stored) -> bool:
    key = table.primary_key
    return len(key) == 1 and table.holds(key) and layout.source.column(key[0]).type.upper() == "INTEGER"


def keyed_by_row_id(engine: Engine, layout: Layout) -> set[str]:
    """The new tables whose key can be their row id: it holds only integers, and no row would change its id."""
    tests, row_id = {}, row_id_name(layout.source)
    for table in layout.built:
        if has_integer_key(layout, table):
            key = sql.column(table.primary_key[0], "t")
            fits: exp.Expr = sql.call("typeof", key).isin("integer", "null")
            if row_id and table is layout.main:
                fits = exp.Is(this=key, expression=sql.column(row_id, "t"))
            tests[table.alias] = exp.Min(this=fits)
    [results] = engine.query(sql.rows_of(sql.table(layout.source.name, "t"), None, *tests.values())) if tests else [()]
    return {name for name, result in zip(tests, results, strict=True) if result != 0}


def uses_row_id(statement: Tokens, table: Table) -> bool:
    """Whether a statement of a view or a trigger uses the table's row id, which a view in its place would lack."""
    name = table.name.name
    row_ids = set(_NAMES) - {column.lower() for column in table.column_names}
    aliases = {alias for level in levels(statement) for alias in _aliases(level, name)}

    def within(level: Tokens, is_in_scope: bool) -> bool:
        if any(token.keyword in ("FROM", "UPDATE") for token in level) and _is_statement(level):
            is_in_scope = _reads(level, name)
        for position, token in enumerate(level):
            if token.children:
                is_column_list = keyword_at(level, position - 2) == "INTO"
                is_used = within(token.children, is_name(level[position - 1], name) if is_column_list else is_in_scope)
            elif token.kind == "string" or token.name.lower() not in row_ids:
                is_used = False
            elif keyword_at(level, position - 1) == ".":
                is_used = level[position - 2].name.lower() in aliases
            else:
                is_used = is_in_scope
            if is_used:
                return True
        return False

    return within(statement, is_in_scope=False)


def _is_statement(level: Tokens) -> bool:
    return any(token.keyword in ("SELECT", "UPDATE", "DELETE") for token in level)


def _reads(level: Tokens, name: str) -> bool:
    """Whether a statement names the table itself, rather than in a subquery."""
    joins = (token.children for token in level if token.children and not _is_statement(token.children))
    return any(is_name(token, name) for token in level) or any(_reads(join, name) for join in joins)


def _aliases(level: Tokens, name: str) -> Iterator[str]:
    """The table's name and the word after it. A keyword among them does no harm, since it qualifies nothing."""
    for position, token in enumerate(level):
        if is_name(token, name):
            after = dotted(level, position) + 1
            after += keyword_at(level, after) == "AS"
            yield from (each.name.lower() for each in (token, *level[after : after + 1]))
