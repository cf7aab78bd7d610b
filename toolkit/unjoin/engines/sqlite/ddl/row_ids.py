"""Whether a view or a trigger uses a table's row id, which the view that replaces the table would lack."""

from collections.abc import Iterator, Sequence

from unjoin.engines.ddl.rewriting import dotted, is_name, keyword_at, levels
from unjoin.engines.lexing import Token
from unjoin.engines.sqlite.ddl.columns import ROW_IDS
from unjoin.schema import Table

Tokens = Sequence[Token]


def uses_row_id(statement: Tokens, table: Table) -> bool:
    name = table.name.name
    row_ids = set(ROW_IDS) - {column.lower() for column in table.column_names}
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
