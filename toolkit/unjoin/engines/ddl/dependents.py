"""Views and triggers that use a table which loses columns, where the catalog keeps only their text."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from unjoin.engines import lexing
from unjoin.engines.ddl.rewriting import ROW_IDS, Edit, is_name, keyword_at, levels, qualifiers
from unjoin.engines.lexing import Token, folded
from unjoin.schema import Table
from unjoin.schema.lineage import Lineage
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

Tokens = Sequence[Token]

_CLAUSES = {"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "SET", "VALUES", "RETURNING"}
_AFTER_A_TABLE = {"", ",", ";", "JOIN", "LEFT", "RIGHT", "FULL", "INNER", "CROSS", "NATURAL", "ON", "USING", "NOT"}
_AFTER_A_TABLE |= {
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "INDEXED",
    "QUALIFY",
    "POSITIONAL",
    "ASOF",
    "SEMI",
    "ANTI",
} | _CLAUSES


class Unmovable(Exception):
    """An object cannot be made to work on the new tables. The message says why."""


@dataclass(frozen=True)
class Use:
    """A place where a statement names a table."""

    level: Tokens
    position: int
    verb: str
    """SELECT where it is read."""

    @property
    def token(self) -> Token:
        return self.level[self.position]

    @property
    def path(self) -> tuple[str, ...]:
        """The schemas, and perhaps the database, written before the table's name."""
        start = self.position
        while keyword_at(self.level, start - 1) == ".":
            start -= 2
        return tuple(folded(token.name) for token in self.level[start : self.position : 2])

    @property
    def alias(self) -> Token | None:
        position = self.position + 1 + (keyword_at(self.level, self.position + 1) == "AS")
        token = self.level[position] if position < len(self.level) else None
        is_alias = token and (token.kind == "quoted" or token.keyword not in _AFTER_A_TABLE)
        return token if is_alias else None


def uses(level: Tokens, table: str, clause: str = "") -> Iterator[Use]:
    for position, token in enumerate(level):
        start = position - 2 * len(Use(level, position, "").path)
        before = keyword_at(level, start - 1)
        is_source = clause == "FROM" and (start == 0 or before in ("FROM", "JOIN", ","))
        if token.children:
            yield from uses(token.children, table, "FROM" if is_source else "")
        elif token.keyword in _CLAUSES and before != "DISTINCT":
            clause = token.keyword
        elif is_name(token, table) and keyword_at(level, position + 1) != ".":
            if before == "INTO":
                yield Use(level, position, "INSERT")
            elif before == "UPDATE" or (keyword_at(level, start - 3), keyword_at(level, start - 2)) == ("UPDATE", "OR"):
                yield Use(level, position, "UPDATE")
            elif is_source:
                yield Use(level, position, "DELETE" if keyword_at(level, start - 2) == "DELETE" else "SELECT")


def named_columns(statement: Tokens, table: str, columns: Columns) -> Columns:
    """Those of a table's columns that a statement may mean: it names them bare, or after the table or its alias."""
    own = {folded(each.name) for use in uses(statement, table) for each in (use.token, use.alias) if each}
    names, others = set[str](), set[int]()
    for level in levels(statement):
        for position, token in enumerate(level):
            before = keyword_at(level, position - 1)
            is_foreign = before == "AS" or (before == "." and folded(level[position - 2].name) not in own)
            is_target = token.children and keyword_at(level, position - 2) == "INTO"
            if is_target and not is_name(level[position - 1], table):
                others.update(child.start for child in token.children)
            elif token.kind in ("word", "quoted") and not is_foreign and token.start not in others:
                names.add(folded(token.name))
    return tuple(name for name in columns if folded(name) in names)


def _reads_whole_rows(statement: Tokens, found: Sequence[Use], source: Table) -> bool:
    """Or reads columns by their positions."""
    pairs = [(a.keyword, b.keyword) for level in levels(statement) for a, b in itertools.pairwise(level)]
    has_star = any(second == "*" and first in ("SELECT", "DISTINCT", "ALL", ".", ",") for first, second in pairs)
    if has_star or any({"NATURAL", "COLUMNS", "PIVOT", "UNPIVOT", "#"} & set(pair) for pair in pairs):
        return True
    defining = {each.start for use in found for each in (use.token, use.alias) if each}
    rows = {folded((use.alias or use.token).name) for use in found} - set(map(folded, source.column_names))
    for level in levels(statement):
        for position, token in enumerate(level):
            before, after = keyword_at(level, position - 1), level[position + 1 : position + 2]
            renames_columns = before != "INTO" and after and after[0].kind == "group"
            is_bare = before not in (".", "AS", "OF") and keyword_at(level, position + 1) != "."
            is_row = is_bare and token.kind in ("word", "quoted") and folded(token.name) in rows
            if renames_columns if token.start in defining else is_row:
                return True
    return False


def _is_shadowed(statement: Tokens, table: str) -> bool:
    """Whether a WITH clause gives the table's name to a query."""
    for level in levels(statement):
        words = [token.keyword for token in level]
        for position in (i for i, token in enumerate(level) if is_name(token, table) and "WITH" in words[:i]):
            rest = [token for token in level[position + 1 :][:5] if token.keyword not in ("NOT", "MATERIALIZED")]
            if any(a.keyword == "AS" and b.kind == "group" for a, b in itertools.pairwise(rest[:3])):
                return True
    return False


def _paths_of_columns(statement: Tokens, use: Use) -> Iterator[Edit]:
    """Take the schema from each `schema.table.column`, since an alias has none."""
    for level in levels(statement):
        for position, token in enumerate(level):
            is_qualifier = is_name(token, use.token.name) and keyword_at(level, position + 1) == "."
            if is_qualifier and (path := Use(level, position, "").path):
                yield level[position - 2 * len(path)].start, token.start, ""


def _needs_table(statement: Tokens, lineage: Lineage) -> str | None:
    """What a statement takes from the table that a view would not have."""
    source = lineage.source
    hidden = tuple(name for name in ROW_IDS if name not in map(folded, source.column_names))
    if named_columns(statement, source.name.name, hidden):
        return "rowid"
    is_hinted = any(token.keyword == "INDEXED" for level in levels(statement) for token in level)
    return "indexes" if is_hinted else None


def retargeted(
    statement: Tokens, lineage: Lineage, quote: Callable[[str], str], is_source: Callable[[Use], bool] | None = None
) -> Iterator[Edit]:
    """Have a statement read the flat view if it needs a moved column, and write to the table that has the rows.

    `is_source` tells the table from those of the same name in other schemas.
    """
    source, main = lineage.source.name.name, lineage.main
    if not (found := list(filter(is_source, uses(statement, source)))):
        return
    if lost := named_columns(statement, source, lineage.dropped):
        raise Unmovable(f"uses {listed(lost)}, which would be dropped")
    moved, special = named_columns(statement, source, lineage.moved), _needs_table(statement, lineage)
    is_wide = bool(moved) or not main or _reads_whole_rows(statement, found, lineage.source)
    if special and is_wide and any(use.verb == "SELECT" for use in found):
        raise Unmovable(f"needs both the {special} of {source} and {listed(moved, 6) or 'its whole rows'}")
    for use in found:
        if use.verb == "SELECT":
            target = main if main and (special or (not is_wide and main.name == source)) else lineage.flat
            alias = "" if use.alias else f" AS {use.token.text}"
            if target.name != source:
                if not use.path and _is_shadowed(statement, source):
                    raise Unmovable(f"gives the name {source} to a query of its own")
                yield use.token.start, use.token.end, quote(target.name) + alias
                yield from _paths_of_columns(statement, use) if alias else ()
            continue
        has_columns = use.verb != "INSERT" or any(token.kind == "group" for token in use.level[use.position + 1 :][:1])
        if main is None or moved or not has_columns:
            raise Unmovable(f"writes to {source} with {listed(moved, 6) or 'columns that it would not have'}")
        if main.name != source:
            yield use.token.start, use.token.end, quote(main.name)
            is_read_too = any(other.verb == "SELECT" and not other.alias for other in found)
            names = [name for name, _ in qualifiers(statement, source)]
            if names and is_read_too:
                raise Unmovable(f"both reads and writes {source} by that name, which would go to a view")
            yield from ((name.start, name.end, quote(main.name)) for name in names)


def statements_of(trigger: Tokens) -> list[list[Token]]:
    """What follows the name of a trigger's own table, cut at its semicolons."""
    on = next(i for i, token in enumerate(trigger) if token.keyword == "ON" and i > 2)
    return lexing.split(trigger[on + 2 :], ";")
