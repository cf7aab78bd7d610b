"""The fates of PostgreSQL's own kinds of object, and of its triggers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from unjoin.engines import lexing
from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.layout import Layout
from unjoin.engines.ddl.placement import Carried, Fate, blocking, move_trigger
from unjoin.engines.lexing import Token
from unjoin.engines.postgresql.ddl.definitions import TriggerFunction, regclass
from unjoin.engines.postgresql.ddl.triggers import MARK
from unjoin.schema import Table, Trigger
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

if TYPE_CHECKING:
    from unjoin.engines.postgresql.ddl import PostgresqlDdl

_OWNER_READS = """
SELECT has_table_privilege(source.relowner, other.oid, 'SELECT') AND NOT other.relrowsecurity
FROM pg_class other, pg_class source WHERE other.oid = {} AND source.oid = {}
"""
_TAKE_COLUMN_NAMES = re.compile(r"tsvector_update_trigger_by(id|column)|moddatetime")
_SURROUNDINGS = ("TG_TABLE_NAME", "TG_RELNAME", "TG_RELID", "CURRENT_USER", "CURRENT_ROLE", "USER")
_RETURN = re.compile(r"(?i)\bRETURN\s+(NEW|OLD|COALESCE\s*\(\s*(NEW|OLD)\s*,\s*(NEW|OLD)\s*\))\s*;")


def carry_trigger(ddl: PostgresqlDdl, layout: Layout, trigger: Trigger) -> Carried:
    """A statement trigger stays with the name, on the view. A row trigger moves to the main table."""
    source = layout.source
    function = ddl.definition(source).triggers[trigger.name]
    if function.needs_table:
        return blocking("trigger", trigger.name, "needs a real table, and the old name would be a view")
    if not function.is_for_each_row:
        actions = {action for key in source.foreign_keys for action in (key.on_delete, key.on_update)}
        events = {token.keyword for token in ddl.tokens(trigger.sql)}
        if actions - {"NO ACTION", "RESTRICT"} and events & {"UPDATE", "DELETE"}:
            return blocking("trigger", trigger.name, "would no longer fire for the actions of a foreign key")
        return Carried("trigger", trigger.name, Fate.KEPT, note="fires for writes through the view")
    if layout.main and (why := _immovable(layout, function)):
        return blocking("trigger", trigger.name, why)
    return move_trigger(ddl, layout, trigger, "also fires for writes through the view")


def _immovable(layout: Layout, function: TriggerFunction) -> str | None:
    if function.watches_columns:
        return "fires on UPDATE OF some columns, and a write through a view does not say which it sets"
    if function.language != "plpgsql":
        is_known = _TAKE_COLUMN_NAMES.fullmatch(function.source)
        return None if is_known else f"is written in {function.language}, so the columns that it uses are not known"
    words = {token.keyword for level in rewriting.levels(lexing.tokenize(function.source)) for token in level}
    if seen := [word for word in _SURROUNDINGS if word in words]:
        return f"uses {listed(seen)}, which would change"
    for name in sorted(layout.lookup_columns) if function.is_before else ():
        field = rf'NEW\s*\.\s*"?{re.escape(name)}"?'
        if re.search(
            rf"(?i)(;|\b(BEGIN|THEN|ELSE|LOOP)\b|--.*\n)\s*{field}\s*:?=|\bINTO\b[^;]*{field}", function.source
        ):
            return f"may set {name}, on which the new tables join"
    return None


def columns_used(ddl: PostgresqlDdl, table: Table, trigger: Trigger) -> Columns:
    """Those that a row trigger's condition, arguments and function name. All of them, if it uses a whole row."""
    function = ddl.definition(table).triggers[trigger.name]
    if not function.is_for_each_row:
        return ()
    condition = lexing.after(ddl.tokens(trigger.sql), "WHEN")[:1]
    fields = {*_fields(condition), *_fields(lexing.tokenize(_RETURN.sub(";", function.source)))}
    named = fields | set(function.arguments.lower().split("\\000"))
    return tuple(name for name in table.column_names if "*" in fields or name.lower() in named)


def _fields(tokens: Sequence[Token]) -> Iterator[str]:
    for level in rewriting.levels(tokens):
        for position, token in enumerate(level):
            if token.kind in ("word", "quoted") and token.name.upper() in ("NEW", "OLD"):
                is_field = rewriting.keyword_at(level, position + 1) == "." and position + 2 < len(level)
                yield level[position + 2].name.lower() if is_field else "*"


def others(ddl: PostgresqlDdl, layout: Layout) -> Iterator[Carried]:
    definition = ddl.definition(layout.source)
    yield from (blocking(*obstacle) for obstacle in definition.obstacles)
    for sequence in definition.sequences:
        if sequence.column in layout.columns:
            yield Carried("sequence", sequence.name, Fate.MOVED, layout.home(sequence.column).alias)
    for role in dict.fromkeys(grant.role for grant in definition.grants):
        yield Carried("grant", f"to {role}", Fate.KEPT, note="on the view and on the new tables")
    yield from _wide_constraints(ddl, layout)
    for index in layout.source.indexes:
        is_whole = any(table.holds(index.mentions) and not table.is_foreign for table in layout.tables)
        if not is_whole and lexing.after(ddl.tokens(index.sql), "USING")[0].keyword != "BTREE":
            yield blocking("index", index.name, f"needs {listed(index.mentions, 6)} in one table")
    for table in layout.tables:
        names = (regclass(ddl.engine, name) for name in (table.name, layout.source.name))
        if table.is_foreign and not ddl.engine.scalar(_OWNER_READS.format(*names)):
            yield blocking("table", str(table.name), f"is not wholly readable by {definition.owner}, the view's owner")
    yield from _routines(ddl, layout.source)


def _routines(ddl: PostgresqlDdl, source: Table) -> Iterator[Carried]:
    """PostgreSQL does not record which tables a function's body uses, so its text is searched."""
    name = rf'(?<![\w$])"?{re.escape(source.name.name)}"?(?![\w$])'
    uses = {
        "ON CONFLICT": rf"\bINSERT\s+INTO\s+(\S+\.)?{name}[^;]*\bON\s+CONFLICT\b",
        "MERGE": rf"\bMERGE\s+INTO\s+(\S+\.)?{name}",
        "TRUNCATE": rf"\bTRUNCATE\s[^;]*{name}",
        "a row lock": rf"\b(FROM|JOIN)\s+(\S+\.)?{name}[^;]*\bFOR\s+(NO\s+KEY\s+|KEY\s+)?(UPDATE|SHARE)\b",
    }
    for routine, body in ddl.inventory.routines.items():
        if source.name.name.lower() not in body:
            continue
        if used := [words for words, pattern in uses.items() if re.search(pattern, body, re.IGNORECASE)]:
            advice = "; a migration made both, so revert it and plan the two splits as one" if MARK in body else ""
            why = f"uses {listed(used)} on {source.name}, which needs a real table{advice}"
            yield blocking("function", routine, why)


def _wide_constraints(ddl: PostgresqlDdl, layout: Layout) -> Iterator[Carried]:
    """Exclusion constraints, and keys that INCLUDE other columns."""
    source, main = layout.source, layout.main
    keys = {key.name: key.columns for key in (source.primary_key, *source.uniques) if key}
    for constraint in ddl.definition(source).constraints:
        if constraint.table != source.name or constraint.type not in "pux":
            continue
        kind = "exclusion constraint" if constraint.type == "x" else "constraint"
        if main and main.holds(constraint.columns):
            if constraint.type == "x":
                yield Carried(kind, constraint.name, Fate.MOVED, main.alias)
        elif set(constraint.columns) != set(keys.get(constraint.name, ())):
            why = f"needs {listed(constraint.columns, 6)} in a table with a row for each old row"
            yield blocking(kind, constraint.name, why)
