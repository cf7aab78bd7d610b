"""Users' triggers. Those of the source move to the main table, where every write to a row of the view arrives."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from unjoin.engines import lexing
from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.layout import Layout
from unjoin.engines.ddl.placement import Carried, Fate, blocking, move_trigger
from unjoin.engines.ddl.rewriting import Edit, dotted, is_name, keyword_at, levels
from unjoin.engines.lexing import Token
from unjoin.engines.sqlite.ddl.row_ids import uses_row_id
from unjoin.engines.sqlite.ddl.stand_in import is_generated
from unjoin.schema import Table, Trigger
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

if TYPE_CHECKING:
    from unjoin.engines.ddl import Ddl

Tokens = Sequence[Token]

_WRITING = ("INSERT", "REPLACE", "UPDATE", "DELETE")
_COMPARING = ("=", "<", ">", "!", "IS", "NOT", "IN", "BETWEEN")
_CALCULATING = ("|", "&", "+", "-", "*", "/", "%")
_ENDING = (",", ";", "AND", "OR", "THEN", "BEGIN")


@dataclass(frozen=True)
class Reading:
    """What a trigger does, as far as one table's columns are concerned."""

    trigger: Trigger
    table: Table

    @cached_property
    def tokens(self) -> Tokens:
        return lexing.tokenize(self.trigger.sql, lexing.SQLITE)

    def position(self, *keywords: str) -> int:
        found = (i for i, token in enumerate(self.tokens) if token.keyword in keywords)
        return next(i for i in found if i > 2 and keyword_at(self.tokens, i - 1) != ".")

    @property
    def event(self) -> str:
        return self.tokens[self.position("INSERT", "UPDATE", "DELETE")].keyword

    @property
    def watched(self) -> Columns:
        """The columns after UPDATE OF."""
        return lexing.mentioned(lexing.after(self.tokens[3 : self.position("ON")], "OF"), self.table.column_names)

    @cached_property
    def statements(self) -> list[list[Token]]:
        return lexing.split(self.tokens[self.position("BEGIN") + 1 : -1], ";")

    def row_values(self) -> Iterator[tuple[Tokens, int, str]]:
        """Each NEW.column and OLD.column: the tokens around it, its position among them, and the column's name."""
        for level in levels(self.tokens):
            for position in range(len(level) - 2):
                if _is_row(level, position):
                    for name in self.table.column_names:
                        if is_name(level[position + 2], name):
                            yield level, position, name

    def writes(self) -> Iterator[tuple[str, Tokens]]:
        """The statements that write to the table, each with its verb."""
        for statement in self.statements:
            verb = statement[0].keyword
            target = 1 + 2 * (keyword_at(statement, 1) == "OR") + (verb != "UPDATE")
            if verb in _WRITING and is_name(statement[target], self.table.name.name):
                yield verb, statement

    def asks_after(self, write: Tokens) -> bool:
        """Whether it asks what a write did. `changes()` tells of the last write only; a row id lasts longer."""
        later = self.statements[self.statements.index(list(write)) + 1 :]
        next_write = next((i for i, statement in enumerate(later) if statement[0].keyword in _WRITING), len(later))
        return _calls(later[: next_write + 1], "changes") or _calls(later, "last_insert_rowid")

    def assigned(self, statement: Tokens) -> Columns:
        settings = lexing.split(lexing.after(statement, "SET"))
        return lexing.mentioned([setting[0] for setting in settings], self.table.column_names)

    def bare_columns(self, statement: Tokens) -> Columns:
        """The table's columns that a statement names other than through NEW and OLD."""
        used = {token.name.lower() for token in _bare(statement)}
        return tuple(name for name in self.table.column_names if name.lower() in used)

    def on_the_table_itself(self) -> list[Tokens]:
        """The statements that the view cannot serve: inside its own triggers, a write to it does nothing."""
        written = [statement for _, statement in self.writes()]
        return [
            statement for statement in self.statements if statement in written or uses_row_id(statement, self.table)
        ]

    @property
    def pinned(self) -> Columns:
        """The columns that must be in the main table. A change to any other would not fire an UPDATE trigger."""
        used = {name for statement in self.on_the_table_itself() for name in self.bare_columns(statement)}
        if self.event == "UPDATE":
            used.update(self.watched, (name for _, _, name in self.row_values()))
        return tuple(name for name in self.table.column_names if name in used)


def _is_row(level: Tokens, position: int) -> bool:
    token = level[position]
    return (is_name(token, "new") or is_name(token, "old")) and keyword_at(level, position + 1) == "."


def _calls(statements: Iterable[Tokens], function: str) -> bool:
    pairs = (pair for statement in statements for level in levels(statement) for pair in itertools.pairwise(level))
    return any(is_name(name, function) and following.kind == "group" for name, following in pairs)


def _bare(tokens: Tokens) -> Iterator[Token]:
    for level in levels(tokens):
        for position, token in enumerate(level):
            if token.kind in ("word", "quoted") and not (position > 1 and _is_row(level, position - 2)):
                yield token


def carry(ddl: Ddl, layout: Layout, trigger: Trigger) -> Carried:
    reading, note = Reading(trigger, layout.source), ""
    if layout.main and (why := _obstacle(layout, reading)):
        return blocking("trigger", trigger.name, why)
    if reading.watched:
        note = f"fires when {listed(reading.watched)} changes, not whenever it is assigned"
    elif reading.event == "UPDATE":
        note = "does not fire for a direct update of another new table"
    return move_trigger(ddl, layout, trigger, note, _edits(ddl, layout, reading))


def _edits(ddl: Ddl, layout: Layout, reading: Reading) -> Iterator[Edit]:
    yield from _lookups(ddl, layout, reading)
    for statement in reading.on_the_table_itself():
        yield from _retargeted(statement, layout.source.name.name, ddl.quote(layout.tables[0].alias))
    if reading.watched:
        yield from _only_on_change(ddl, reading)


def _obstacle(layout: Layout, reading: Reading) -> str | None:
    if reading.event == "DELETE" and (gone := _cascaded(layout, [name for _, _, name in reading.row_values()])):
        return f"reads {listed(gone, 6)}, which a cascade would delete before it fires"
    for verb, statement in reading.writes():
        if verb != "UPDATE":
            return f"runs {verb} on its own table, which the view's triggers would ignore"
        if joined := sorted(layout.lookup_columns.intersection(reading.assigned(statement))):
            return f"sets {listed(joined)}, on which the new tables join"
    for statement in reading.on_the_table_itself():
        pairs = (pair for level in levels(statement) for pair in itertools.pairwise(level))
        if any(first.keyword in ("SELECT", ".", ",", "DISTINCT") and second.keyword == "*" for first, second in pairs):
            return "reads whole rows by rowid, which a view lacks"
    return None


def _cascaded(layout: Layout, columns: Sequence[str]) -> list[str]:
    """Those that a cascade from another table puts out of reach before it gets to the main table."""
    keys = (key for key in layout.source.foreign_keys if key.on_delete == "CASCADE")
    entered = {table for key in keys for table in layout.owners(key.columns)}
    cut_off = {table for branch in map(layout.reach, layout.entities) if entered & set(branch) for table in branch}
    return [name for name in dict.fromkeys(columns) if layout.home(name) in cut_off]


def _lookups(ddl: Ddl, layout: Layout, reading: Reading) -> Iterator[Edit]:
    """NEW.city becomes a query of the entity. The view's triggers add it before the row and remove it after."""

    def value(row: str, column: str) -> str:
        table = layout.home(column)
        return f"{row}.{ddl.quote(column)}" if table is layout.main else read(row, table.alias, table.spelling(column))

    def read(row: str, alias: str, column: str) -> str:
        table = next(table for table in layout.tables if table.alias == alias)
        if table is layout.main:
            return f"{row}.{ddl.quote(column)}"
        name = ddl.table_name(table.name)
        if surrogate := table.part.surrogate:
            found = f"{name}.{ddl.quote(surrogate)} = {read(row, layout.referrers(table)[0].alias, surrogate)}"
        else:
            operator = "=" if table.part.enforceable else "COLLATE BINARY IS"
            terms = (f"{name}.{ddl.quote(table.spelling(key))} {operator} {value(row, key)}" for key in table.part.key)
            found = " AND ".join(terms) or "1"
        return f"(SELECT {name}.{ddl.quote(column)} FROM {name} WHERE {found})"

    for level, position, name in reading.row_values():
        if layout.home(name) is not layout.main:
            # A subquery has its column's affinity, which `+` removes, and lacks its collation: the reverse of NEW.
            lookup = f"+{value(level[position].text, name)}"
            if _decides_collation(level, position):
                lookup += f" COLLATE {ddl.quote(layout.source.column(name).collation or 'BINARY')}"
            yield level[position].start, level[position + 2].end, f"({lookup})"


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


def _retargeted(statement: Tokens, old: str, new: str) -> Iterator[Edit]:
    yield from ((name.start, name.end, new) for name, _ in rewriting.qualifiers(statement, old))
    for level in levels(statement):
        for position, token in enumerate(level):
            opens = keyword_at(level, position - 1) in ("UPDATE", "FROM", "JOIN") or (
                keyword_at(level, position - 3) == "UPDATE" and keyword_at(level, position - 2) == "OR"
            )
            if opens and is_name(token, old) and keyword_at(level, position + 1) != ".":
                yield token.start, token.end, new


def _only_on_change(ddl: Ddl, reading: Reading) -> Iterator[Edit]:
    """The view's trigger assigns every column, so UPDATE OF alone would fire on every update."""
    changed = " OR ".join(f"OLD.{name} IS NOT NEW.{name} COLLATE BINARY" for name in map(ddl.quote, reading.watched))
    tokens, begin = reading.tokens, reading.position("BEGIN")
    header = range(dotted(tokens, reading.position("ON") + 1) + 1, begin)
    when = next((tokens[i] for i in header if tokens[i].keyword == "WHEN"), None)
    if when:
        yield when.start, when.end, f"WHEN ({changed}) AND ("
    yield tokens[begin].start, tokens[begin].start, ") " if when else f"WHEN {changed} "


def of_other_tables(ddl: Ddl, layout: Layout) -> Iterator[Carried]:
    source = layout.source
    for owner in ddl.engine.catalog.tables:
        for trigger in owner.triggers if owner.name != source.name else ():
            if ddl.mentions(trigger.sql, source.name.name):
                if why := _needs_table(ddl, layout, owner, Reading(trigger, source)):
                    yield blocking("trigger", trigger.name, why)
                else:
                    yield Carried("trigger", trigger.name, Fate.KEPT)


def _needs_table(ddl: Ddl, layout: Layout, owner: Table, reading: Reading) -> str | None:
    source = layout.source
    # An earlier migration's view refuses some writes already, so it may pass on a refusal from this one.
    may_fail = is_generated(ddl, owner, reading.trigger, reading.event)
    advice = f"; a migration made {owner.name}, so revert it and plan both splits as one" if may_fail else ""
    for verb, statement in reading.writes():
        if not may_fail and (why := _refused(layout, reading.assigned(statement) if verb == "UPDATE" else ())):
            return why
        if lexing.after(statement, "CONFLICT"):
            return f"upserts into {source.name}, which a view cannot do"
        if any(any(Reading(own, owner).writes()) for own in source.triggers):
            return f"could write to {source.name} during a write to it, which the view's triggers would ignore"
        if reading.asks_after(statement):
            return f"asks what its write to {source.name} did, which a view does not tell{advice}"
    why = ddl.needs_table(reading.trigger.sql, layout)
    return why and why + advice


def _refused(layout: Layout, assigned: Columns) -> str | None:
    if layout.main is None:
        return f"writes to {layout.source.name}, and the view would refuse most such writes"
    if shared := [name for name in assigned if not layout.main.holds([name]) or name in layout.lookup_columns]:
        return f"sets {listed(shared)}, which the view would refuse; drop it or rewrite it first"
    return None
