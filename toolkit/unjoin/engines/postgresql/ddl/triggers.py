"""The function that carries out writes to the view, safely beside other writers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin.engines import sql
from unjoin.engines.ddl.layout import Stored
from unjoin.engines.ddl.queries import Queries
from unjoin.engines.ddl.script import Step, terminated
from unjoin.engines.ddl.writes import Refusal, Write, Writes, new, old
from unjoin.engines.postgresql.ddl.guards import dollar_quoted, refusal
from unjoin.engines.postgresql.engine import PostgresqlEngine
from unjoin.engines.sql import equal, exists, negated, rows_of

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


@dataclass(frozen=True)
class _Body:
    ddl: PostgresqlDdl
    writes: Writes

    def locks(self) -> Iterator[str]:
        """Rows added to two sides of an MVD at once would multiply, so its writers take turns."""
        if factors := self.writes.layout.factors:
            yield f"LOCK TABLE {', '.join(self.ddl.table_name(t.name) for t in factors)} IN SHARE ROW EXCLUSIVE MODE;"

    def on_insert(self) -> Iterator[str]:
        yield from self._identities()
        yield from self._hold_entities()
        yield from self._all(self.writes.on_insert())
        yield "RETURN NEW"

    def on_update(self) -> Iterator[str]:
        yield from self._hold_old_row()
        for name in self._always_generated():
            message = f"{name} is an identity column, GENERATED ALWAYS, and cannot be changed through the view"
            yield refusal(self.ddl, self._text(new(name).neq(old(name))), message, "generated_always")
        if self.writes.layout.main is None:
            yield f"IF {self._text(negated(self.writes.changes(self.writes.layout.columns)))} THEN RETURN NEW; END IF"
        yield from self._hold_entities()
        yield from self._all(self.writes.on_update())
        yield "RETURN NEW"

    def on_delete(self) -> Iterator[str]:
        yield from self._hold_old_row()
        yield from self._all(self.writes.on_delete())
        yield "RETURN OLD"

    def _text(self, tree: exp.Expr) -> str:
        return _written(_indexable(tree))

    def _always_generated(self) -> list[str]:
        layout = self.writes.layout
        sequences = self.ddl.definition(layout.source).sequences
        return [each.column for each in sequences if each.identity == "a" and each.column in layout.columns]

    def _identities(self) -> Iterator[str]:
        """Not as the view's defaults: an identity column asks for no privilege on its sequence."""
        layout = self.writes.layout
        for sequence in self.ddl.definition(layout.source).sequences:
            if sequence.identity and sequence.column in layout.columns:
                value = self._text(new(sequence.column))
                if sequence.identity == "a":
                    message = f"{sequence.column} is an identity column, GENERATED ALWAYS; leave it out"
                    yield refusal(self.ddl, f"{value} IS NOT NULL", message, "generated_always")
                yield f"{value} := coalesce({value}, nextval({self.ddl.text(sequence.reference)}))"

    def _lock(self, table: Stored, condition: exp.Expr, mode: str) -> str:
        rows = rows_of(Queries(self.ddl, self.writes.layout).table(table), condition)
        return f"PERFORM {self._text(rows).removeprefix('SELECT ')} FOR {mode}"

    def _hold_entities(self) -> Iterator[str]:
        """From here on, no other writer can take itself for an entity's only user, and change or remove it."""
        queries = Queries(self.ddl, self.writes.layout)
        for entity in self.writes.layout.entities:
            if not entity.is_foreign:
                key = {name: new(name) for name in entity.part.key}
                yield self._lock(entity, queries.has_key(entity, key), "KEY SHARE")

    def _hold_old_row(self) -> Iterator[str]:
        """A table would wait for a rival writer and read the row again. A view cannot, so it asks for a retry."""
        layout = self.writes.layout
        queries = Queries(self.ddl, layout)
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
        yield refusal(self.ddl, self._text(is_stale), message, "serialization_failure")

    def _all(self, writes: Iterable[Write]) -> Iterator[str]:
        tables = {self.ddl.table_name(table.name): table for table in self.writes.layout.tables}
        for write in writes:
            if isinstance(write, Refusal):
                yield refusal(self.ddl, f"({self._text(write.condition)})", write.message, _REFUSED)
                continue
            table = tables[self.ddl.engine.render(write.this.find(exp.Table))]
            if isinstance(write, exp.Update):
                kept = [each for each in write.expressions if each.this.name not in self._always_generated()]
                write.set("expressions", kept)
            if isinstance(write, exp.Insert):
                write = self.ddl.overriding(self.writes.layout.source, _indexable(write))
            text = self._text(write)
            if table is self.writes.layout.main:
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
            stored = ", ".join(self._text(sql.column(name, main.alias)) for name in main.columns)
            yield f"{text}\nRETURNING {stored} INTO {', '.join(self._text(new(name)) for name in main.columns)}"
        yield "IF NOT FOUND THEN RETURN NULL; END IF"


def _written(tree: exp.Expr) -> str:
    return tree.sql(PostgresqlEngine.dialect, copy=False)


def _indexable(tree: exp.Expr) -> exp.Expr:
    """One row is best found by index, which the engine's hashable comparison of arrays cannot use."""
    holder = exp.Paren(this=tree.copy())
    for node in reversed(list(holder.find_all(exp.EQ))):  # the innermost first
        if isinstance(node.this, exp.Array):
            left, right = (_written(side.expressions[0]) for side in (node.this, node.expression))
            are_equal = f"({left} = {right} AND {left} IS NOT NULL AND {right} IS NOT NULL)"
            node.replace(sql.verbatim(f"({are_equal} OR ({left} IS NULL AND {right} IS NULL))"))
    return holder.unnest()
