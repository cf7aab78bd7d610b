"""The function that carries out writes to the view, safely beside other writers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.layout import Stored
from unjoin.engines.ddl.queries import Queries
from unjoin.engines.ddl.script import Step, terminated
from unjoin.engines.ddl.writes import Refusal, Write, Writes, new, old
from unjoin.engines.postgresql.ddl.conditions import for_one_row
from unjoin.engines.postgresql.ddl.guards import dollar_quoted, refusal
from unjoin.sql import equal, exists, negated, rows_of

if TYPE_CHECKING:
    from unjoin.engines.postgresql.ddl import PostgresqlDdl

MARK = "-- written by unjoin"
_REFUSED = "integrity_constraint_violation"


def view_triggers(ddl: PostgresqlDdl, writes: Writes) -> Iterator[Step]:
    source = writes.layout.source
    function, body = ddl.write_function(source), _Body(ddl, writes)
    lines = [MARK, "BEGIN", *body.locks()]
    for word, event, statements in (
        ("IF", "INSERT", body.on_insert()),
        ("ELSIF", "UPDATE", body.on_update()),
        ("ELSIF", "DELETE", body.on_delete()),
    ):
        lines += [f"{word} TG_OP = '{event}' THEN", *map(terminated, statements)]
    yield Step(
        f"CREATE FUNCTION {ddl.table_name(function)}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER\n"
        f"SET search_path = {ddl.search_path} SET standard_conforming_strings = on SET extra_float_digits = 3\n"
        "AS " + dollar_quoted("write", "\n".join([*lines, "END IF;", "END"])),
        f"Writes to {source.name} go to the new tables, and never change its other rows. They run as its owner, so "
        "that a role needs only the privileges that it had.",
    )
    yield Step(
        f"CREATE TRIGGER {ddl.quote(function.name)} INSTEAD OF INSERT OR UPDATE OR DELETE "
        f"ON {ddl.table_name(source.name)}\nFOR EACH ROW EXECUTE FUNCTION {ddl.table_name(function)}()"
    )


class _Body:
    def __init__(self, ddl: PostgresqlDdl, writes: Writes) -> None:
        self.ddl, self.writes, self.layout = ddl, writes, writes.layout
        self._queries = Queries(ddl, self.layout)
        self._identities = ddl.definition(self.layout.source).identities(self.layout.columns)
        self._always_generated = [sequence.column for sequence in self._identities if sequence.is_always]

    def locks(self) -> Iterator[str]:
        """Rows added to two sides of an MVD at once would multiply, so its writers take turns."""
        if factors := self.layout.factors:
            yield f"LOCK TABLE {', '.join(self.ddl.table_name(t.name) for t in factors)} IN SHARE ROW EXCLUSIVE MODE;"

    def on_insert(self) -> Iterator[str]:
        yield from self._identity_defaults()
        yield from self._hold_entities()
        yield from self._all(self.writes.on_insert())
        yield "RETURN NEW"

    def on_update(self) -> Iterator[str]:
        yield from self._hold_old_row()
        for name in self._always_generated:
            message = f"{name} is an identity column, GENERATED ALWAYS, and cannot be changed through the view"
            yield refusal(self.ddl, for_one_row(new(name).neq(old(name))), message, "generated_always")
        if self.layout.main is None:
            yield f"IF {for_one_row(negated(self.writes.changes(self.layout.columns)))} THEN RETURN NEW; END IF"
        yield from self._hold_entities()
        yield from self._all(self.writes.on_update())
        yield "RETURN NEW"

    def on_delete(self) -> Iterator[str]:
        yield from self._hold_old_row()
        yield from self._all(self.writes.on_delete())
        yield "RETURN OLD"

    def _identity_defaults(self) -> Iterator[str]:
        """Not as the view's defaults: an identity column asks for no privilege on its sequence."""
        for sequence in self._identities:
            value = for_one_row(new(sequence.column))
            if sequence.is_always:
                message = f"{sequence.column} is an identity column, GENERATED ALWAYS; leave it out"
                yield refusal(self.ddl, f"{value} IS NOT NULL", message, "generated_always")
            yield f"{value} := coalesce({value}, nextval({self.ddl.text(sequence.reference)}))"

    def _lock(self, table: Stored, condition: exp.Expr, mode: str) -> str:
        rows = rows_of(self._queries.table(table), condition)
        return f"PERFORM {for_one_row(rows).removeprefix('SELECT ')} FOR {mode}"

    def _hold_entities(self) -> Iterator[str]:
        """From here on, no other writer can take itself for an entity's only user, and change or remove it."""
        for entity in self.layout.entities:
            if not entity.is_foreign:
                key = {name: new(name) for name in entity.part.key}
                yield self._lock(entity, self._queries.has_key(entity, key), "KEY SHARE")

    def _hold_old_row(self) -> Iterator[str]:
        """A table would wait for a rival writer and read the row again. A view cannot, so it asks for a retry."""
        layout, queries = self.layout, self._queries
        is_old = sql.all_of(queries.same(name, queries.value(name), old(name)) for name in layout.columns)
        if main := layout.main:
            key = self.ddl.row_key(layout)
            found = [equal(queries.value(name, main), old(name)) for name in key]
            found = found or [queries.same(name, queries.value(name, main), old(name)) for name in main.columns]
            yield self._lock(main, sql.all_of(found), "NO KEY UPDATE")
            if key:
                yield "IF NOT FOUND THEN RETURN NULL; END IF"
        is_stale = negated(exists(queries.joined().where(is_old, copy=False)))
        message = f"another transaction has changed this row of {layout.source.name}; run the statement again"
        yield refusal(self.ddl, for_one_row(is_stale), message, "serialization_failure")

    def _all(self, writes: Iterable[Write]) -> Iterator[str]:
        tables = {self.ddl.table_name(table.name): table for table in self.layout.tables}
        for write in writes:
            if isinstance(write, Refusal):
                yield refusal(self.ddl, f"({for_one_row(write.condition)})", write.message, _REFUSED)
                continue
            table = tables[self.ddl.engine.render(write.this.find(exp.Table))]
            if isinstance(write, exp.Update):
                kept = [each for each in write.expressions if each.this.name not in self._always_generated]
                write.set("expressions", kept)
            if isinstance(write, exp.Insert):
                write = self.ddl.overriding(self.layout.source, write, for_one_row)
            text = for_one_row(write)
            if table is self.layout.main:
                yield from self._to_main(table, write, text)
            elif not table.is_entity:
                yield text
            elif isinstance(write, exp.Insert):
                yield f"{text} ON CONFLICT DO NOTHING"  # a rival may be adding it too; the next check compares
            else:
                # Whoever held the row may have become its second user, so the condition is tested again.
                yield f"{self._lock(table, write.args['where'].this, 'UPDATE')};\nIF FOUND THEN {text}; END IF"

    def _to_main(self, main: Stored, write: exp.Expr, text: str) -> Iterator[str]:
        """RETURNING on the view must show what generated columns and the table's own triggers made of the row."""
        if isinstance(write, exp.Delete) or not main.columns:
            yield text
        else:
            stored = ", ".join(for_one_row(sql.column(name, main.alias)) for name in main.columns)
            yield f"{text}\nRETURNING {stored} INTO {', '.join(for_one_row(new(name)) for name in main.columns)}"
        yield "IF NOT FOUND THEN RETURN NULL; END IF"
