"""The user's triggers on a table that loses columns. `NEW.city` becomes a query of the entity."""

import itertools
from collections.abc import Iterator, Sequence

from unjoin.engines import lexing
from unjoin.engines.ddl import dependents
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.dialect import Lookup
from unjoin.engines.ddl.rewriting import Edit, is_name, keyword_at, levels
from unjoin.engines.lexing import Token
from unjoin.schema import Table
from unjoin.schema.lineage import Lineage
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

Tokens = Sequence[Token]

_COMPARING = ("=", "<", ">", "!", "IS", "NOT", "IN", "BETWEEN")
_CALCULATING = ("|", "&", "+", "-", "*", "/", "%")
_ENDING = (",", ";", "AND", "OR", "THEN", "BEGIN")


def _event(trigger: Tokens) -> int:
    return next(i for i, token in enumerate(trigger) if i > 2 and token.keyword in ("INSERT", "UPDATE", "DELETE"))


def _row_values(trigger: Tokens, columns: Columns) -> Iterator[tuple[Tokens, int, str]]:
    """Each NEW.column and OLD.column: the tokens around it, its position among them, and the column's name."""
    for level in levels(trigger):
        for position, (row, dot, column) in enumerate(zip(level, level[1:], level[2:], strict=False)):
            if (is_name(row, "new") or is_name(row, "old")) and dot.text == ".":
                yield from ((level, position, name) for name in columns if is_name(column, name))


def pinned(trigger: Tokens, table: Table) -> Columns:
    """What it writes to its own table, and all that an UPDATE trigger uses: a change elsewhere would not fire it."""
    name, event, used = table.name.name, _event(trigger), set[str]()
    for statement in dependents.statements_of(trigger):
        if any(use.verb != "SELECT" for use in dependents.uses(statement, name)):
            used.update(dependents.named_columns(statement, name, table.column_names))
    if trigger[event].keyword == "UPDATE":
        watched = itertools.takewhile(lambda token: token.keyword != "ON", trigger[event + 2 :])
        used.update(lexing.mentioned(list(watched), table.column_names) if trigger[event + 1].keyword == "OF" else ())
        used.update(column for _, _, column in _row_values(trigger, table.column_names))
    return tuple(column for column in table.column_names if column in used)


def lookups(ddl: Ddl, trigger: Tokens, lineage: Lineage, lookup: Lookup) -> Iterator[Edit]:
    source, found = lineage.source, list(_row_values(trigger, lineage.moved))
    cascades = any(key.on_delete == "CASCADE" and {*key.columns} & {*lineage.moved} for key in source.foreign_keys)
    if found and cascades and trigger[_event(trigger)].keyword == "DELETE":
        names = dict.fromkeys(name for _, _, name in found)
        raise dependents.Unmovable(f"reads {listed(names, 6)}, which a cascade could delete before it fires")
    for level, position, name in found:
        # A subquery has its column's affinity, which `+` removes, and lacks its collation: the reverse of NEW.
        value = f"+{ddl.line(lookup(level[position].name.upper(), name))}"
        if _decides_collation(level, position):
            value += f" COLLATE {ddl.quote(source.column(name).collation or 'BINARY')}"
        yield level[position].start, level[position + 2].end, f"({value})"


def _decides_collation(level: Tokens, position: int) -> bool:
    """Whether NEW.column is a whole operand of a comparison, with no other column before it and no COLLATE after."""
    before, after = keyword_at(level, position - 1), keyword_at(level, position + 3)
    rest = itertools.takewhile(lambda token: token.keyword not in _ENDING, level[position + 3 :])
    if before in _CALCULATING or after in _CALCULATING or any(token.keyword == "COLLATE" for token in rest):
        return False
    if after in _COMPARING or before == "CASE":
        return True
    left = [token for token in level[:position] if token.keyword not in _COMPARING][-1:]
    return before in _COMPARING and any(token.kind in ("string", "group") for token in left)
