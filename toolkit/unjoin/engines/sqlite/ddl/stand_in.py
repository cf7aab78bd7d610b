"""The triggers by which the view stands in for the table, and what they cannot do.

A statement's OR IGNORE or OR REPLACE reaches every write of the triggers that it fires. So each write is checked
afterwards, and by looking at the tables: `changes()` is 0 once a later migration has made a view of one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.rewriting import is_name, keyword_at, levels
from unjoin.engines.ddl.script import Step, verbatim
from unjoin.engines.ddl.writes import Refusal, Row, Write, Writes, new
from unjoin.engines.sqlite.ddl.columns import default_value
from unjoin.schema import Table, TableName, Trigger
from unjoin.sql import equal, negated, rows_of
from unjoin.text import listed

if TYPE_CHECKING:
    from unjoin.engines.ddl import Ddl


def view_triggers(ddl: Ddl, change: Change, layout: Layout) -> Iterator[Step]:
    name, writes = layout.source.name, _Writes(ddl, change, layout)
    bodies = {"INSERT": writes.on_insert(), "UPDATE": writes.on_update(), "DELETE": writes.on_delete()}
    for event, body in bodies.items():
        head = _head(ddl, ddl.spare_name(f"{name}_{event.lower()}"), event, name)
        if event == "UPDATE" and not layout.main:
            head += f"\nWHEN {ddl.render(writes.changes(layout.columns))}"
        statements = "".join(f"{ddl.render(_statement(write))};\n" for write in body)
        yield Step(f"{head}\nBEGIN\n{statements}END", f"{event} through the view.")


def _head(ddl: Ddl, trigger: str, event: str, view: TableName) -> str:
    return f"CREATE TRIGGER {ddl.quote(trigger)} INSTEAD OF {event} ON {ddl.table_name(view)}"


def is_generated(ddl: Ddl, owner: Table, trigger: Trigger, event: str) -> bool:
    """Whether an earlier migration wrote a trigger."""
    is_named_so = trigger.name.startswith(f"{owner.name}_{event.lower()}")
    return is_named_so and trigger.sql.startswith(_head(ddl, trigger.name, event, owner.name))


def _statement(write: Write) -> exp.Expr:
    if not isinstance(write, Refusal):
        return write
    abort = sql.call("RAISE", exp.var("ABORT"), sql.literal(write.message))
    return sql.select(abort).where(write.condition, copy=False)


def limits(ddl: Ddl, layout: Layout) -> Iterator[str]:
    name = layout.source.name
    refused = "a shared value" if layout.main else "one side of the MVD"
    yield (
        f"The view {name} takes INSERT, UPDATE and DELETE, but refuses a write that would change its other rows: "
        f"change {refused} in its new table."
    )
    yield "It has no rowid and no UPSERT, and changes() and last_insert_rowid() give 0, which an ORM may rely on."
    if not layout.main and ddl.hidden_id(layout.source):
        yield f"No new table has the rowids of {name}, so revert numbers its rows afresh."
    defaults, ambiguous = _defaults(layout), _holding_nulls(ddl, layout)
    if filled := [column for column in defaults if column not in ambiguous]:
        yield f"It cannot tell NULL from a value left out, so a NULL inserted in {listed(filled, 4)} gets the default."
    if ambiguous:
        yield f"An INSERT must give a value for {listed(ambiguous, 4)}, where NULL and the default are both in use."
    views = (table for table in ddl.engine.catalog.tables if table.type == "view")
    if slowed := [view.name for view in views if _left_joins(ddl, view, name.name)]:
        yield f"Each query of {listed(slowed, 4)} will read all of {name}, as any LEFT JOIN to a view of a join does."


def _left_joins(ddl: Ddl, view: Table, name: str) -> bool:
    return ddl.mentions(view.sql, name) and any(
        is_name(token, name) and keyword_at(level, position - 2) in ("LEFT", "OUTER")
        for level in levels(ddl.tokens(view.sql))
        for position, token in enumerate(level)
    )


def _defaults(layout: Layout) -> dict[str, str]:
    found = {name: default_value(layout.source.column(name)) for name in layout.columns}
    return {name: default for name, default in found.items() if default}


def _holding_nulls(ddl: Ddl, layout: Layout) -> list[str]:
    """The columns that have NULLs in spite of a default. There a trigger could only guess which of the two is meant."""
    source = layout.source
    nullable = [name for name in _defaults(layout) if not source.column(name).not_null]
    tests = [exp.Max(this=sql.is_null(sql.column(name, "t"))) for name in nullable]
    [found] = ddl.engine.query(rows_of(sql.table(source.name, "t"), None, *tests)) if tests else [()]
    return [name for name, has_null in zip(nullable, found, strict=True) if has_null]


class _Writes(Writes):
    def on_insert(self) -> Iterator[Write]:
        for name in _holding_nulls(self.ddl, self.layout):
            remedy = f"give it a value, or write to {self.layout.home(name).alias}"
            yield Refusal(sql.is_null(new(name)), f"a view cannot tell a NULL {name} from its default; {remedy}")
        yield from self.add(self._defaulted)

    @cached_property
    def _defaults(self) -> dict[str, str]:
        return _defaults(self.layout)

    def _defaulted(self, column: str) -> exp.Expr:
        default = self._defaults.get(column)
        return exp.Coalesce(this=new(column), expressions=[verbatim(default)]) if default else new(column)

    def add_to_main(self, main: Stored, row: Row) -> Iterator[Write]:
        yield from self._guard_new_keys(main, row)
        yield from super().add_to_main(main, row)
        # A new entity further down has a new one above it.
        nearest = (each for each in self.layout.entities if self.layout.referrers(each)[:1] in ((), (main,)))
        if ours := list(filter(self.is_swept, nearest)):
            yield self._half_written([sql.any_of(self.has_row(each, self.is_unused(each, row)) for each in ours)])

    def update_main(self, main: Stored) -> Iterator[Write]:
        yield from self._guard_new_keys(main, new, self.is_old_row(main))
        yield from super().update_main(main)
        shared = dict.fromkeys(name for entity in self.layout.entities for name in entity.part.columns)
        yield self._half_written([self.changes(shared), self._was_skipped(main)])

    def _was_skipped(self, main: Stored) -> exp.Expr:
        if self.has_side_effects:  # the row need no longer have the values that it was given
            return equal(sql.call("changes"), sql.literal(0))
        by_key = (equal(self.queries.value(name, main), new(name)) for name in self.ddl.row_key(self.layout))
        return negated(self.has_row(main, sql.all_of([*by_key, self.matches(main, new)])))

    def add_to_factors(self, row: Row) -> Iterator[Write]:
        yield from super().add_to_factors(row)
        present = (self.has_row(factor, self.matches(factor, row)) for factor in self.layout.factors)
        yield self._half_written([negated(sql.all_of(present))])

    def _guard_new_keys(self, main: Stored, row: Row, itself: exp.Expr | None = None) -> Iterator[Write]:
        """The application does not know these keys, so neither its OR REPLACE nor its NULL may act on them."""
        if key := [name for name in self.queries.writable(main.columns) if name in main.primary_key]:
            lacks_key = sql.any_of(sql.is_null(row(name)) for name in key)
            yield Refusal(lacks_key, f"{listed(key)} cannot be NULL here: it identifies {main.alias}")
        yield from self.refuse_clashes(main, row, (main.primary_key, *main.uniques), itself)

    def _half_written(self, conditions: Iterable[exp.Expr]) -> Refusal:
        tables = listed(table.alias for table in self.layout.tables if not table.is_entity)
        return Refusal(sql.all_of(conditions), f"ignoring this row would leave it half written; write to {tables}")
