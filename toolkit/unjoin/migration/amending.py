"""SQL for a person to review, which changes or drops a column or a foreign key. No kind of change does that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import altered
from unjoin.engines import Engine
from unjoin.engines.ddl import Ddl, ddl_for
from unjoin.errors import QueryError
from unjoin.migration.rebuilding import Rebuilding
from unjoin.migration.stages import Stage
from unjoin.schema import Column, Family, ForeignKey, Table, TableName
from unjoin.sql import operations as ops
from unjoin.text import listed, printable


@dataclass(frozen=True)
class Amendment:
    table: TableName
    old: Column | ForeignKey
    new: Column | ForeignKey | None = None
    """None drops it. A column may differ in its type, or in allowing NULL and having no default."""

    @property
    def drops_column(self) -> bool:
        return self.new is None and isinstance(self.old, Column)

    def __str__(self) -> str:
        subject = self.old.name if isinstance(self.old, Column) else f"the foreign key on {listed(self.old.columns)}"
        return f"{'change' if self.new else 'drop'} {subject}"

    def made_in(self, table: Table) -> Table:
        if isinstance(self.old, Column):
            columns = (self.new if each == self.old else each for each in table.columns)
            return altered(table, columns=tuple(filter(None, columns)))
        keys = (self.new if each == self.old else each for each in table.foreign_keys)
        return altered(table, foreign_keys=tuple(filter(None, keys)))


def retyped(table: Table, column: Column, like: Column) -> Amendment:
    return Amendment(table.name, column, replace(column, type=like.type, kind=like.kind, datatype=like.datatype))


def is_possible(engine: Engine, amendment: Amendment) -> bool:
    """Whether the script would run, break nothing that the catalog shows, and alter no value that stays."""
    ddl, table, old, new = ddl_for(engine), engine.catalog.by_name[amendment.table], amendment.old, amendment.new
    if not ddl.is_transactional or (isinstance(old, Column) and old.generated):
        return False
    if isinstance(old, Column) and new is None and (_is_used(ddl, table, old.name) or not table.columns[1:]):
        return False
    if isinstance(old, Column) and isinstance(new, Column) and new.type != old.type:
        is_held = (ddl.alters and _is_named(ddl, table, old.name)) or (
            not ddl.drops_parents and _is_linked(ddl, table, old)
        )
        if is_held or not _survives(engine, table, old, new):
            return False
    return _is_direct(ddl, amendment) or (
        engine.is_database and not [*ddl.obstacles(engine.catalog.by_name, [table.name])]
    )


def needs_rebuilding(engine: Engine, amendments: Sequence[Amendment]) -> bool:
    return not all(_is_direct(ddl_for(engine), each) for each in amendments)


def script_for(engine: Engine, amendments: Sequence[Amendment]) -> str:
    """ALTER TABLE where the engine can do them all so. Otherwise the tables are built again, as a migration does."""
    ddl = ddl_for(engine)
    if not needs_rebuilding(engine, amendments):
        names = ((ddl.table_name(each.table), ", ".join(_clauses(ddl, each))) for each in amendments)
        return "\n".join(f"ALTER TABLE {name} {clauses};" for name, clauses in names)
    before, after = engine.catalog.by_name, dict(engine.catalog.by_name)
    for each in amendments:
        after[each.table] = each.made_in(after[each.table])
    after |= {each.table: ddl.reworded(before[each.table], after[each.table]) for each in amendments}
    rebuilding = Rebuilding(Stage(ddl, before), Stage(ddl, after))
    expected = ops.Expect(tuple(rebuilding.expected()), rebuilding.before.catalog, "audit it again for a new script")
    operations = [expected, *rebuilding.operations(), rebuilding.result()]
    heading = f"Builds {listed(rebuilding.built)} again, to {listed(dict.fromkeys(map(str, amendments)), 4)}."
    return ddl.script(printable(heading), operations).text.rstrip()


def _is_direct(ddl: Ddl, amendment: Amendment) -> bool:
    """DuckDB drops no column of a table that anything depends on, nor one that stands before a key's."""
    if ddl.alters or not amendment.drops_column:
        return ddl.alters
    table = ddl.engine.catalog.by_name[amendment.table]
    later = set(table.column_names[table.column_names.index(amendment.old.name or "") :])
    is_held = table.indexes or table.triggers or ddl.engine.catalog.inbound(table.name)
    is_free = not is_held and all(later.isdisjoint(each.columns) for each in table.constraints)
    return ddl.drops_parents or is_free or not ddl.engine.is_database


def _clauses(ddl: Ddl, amendment: Amendment) -> Iterator[str]:
    old, new, name = amendment.old, amendment.new, ddl.quote(amendment.old.name or "")
    if isinstance(old, ForeignKey):
        assert isinstance(new, ForeignKey)
        assert new.deferred, "an engine that alters tables has no broken key to drop or repoint"
        yield f"ALTER CONSTRAINT {name} DEFERRABLE INITIALLY DEFERRED"
    elif not isinstance(new, Column):
        yield f"DROP COLUMN {name}"
    elif new.type != old.type:
        yield f"ALTER {name} TYPE {new.type} USING CAST({name} AS {new.type})"
    else:
        yield from [f"ALTER {name} DROP NOT NULL"] * (new.not_null != old.not_null)
        yield from [f"ALTER {name} DROP DEFAULT"] * (new.default != old.default)


def _is_used(ddl: Ddl, table: Table, name: str) -> bool:
    uses = [*(each.columns for each in table.constraints), *(index.mentions for index in table.indexes)]
    uses += (key.parent_columns for _, key in ddl.engine.catalog.inbound(table.name))
    return any(name in each for each in uses) or _is_named(ddl, table, name)


def _is_named(ddl: Ddl, table: Table, name: str) -> bool:
    """Whether a generated column, a view or a trigger may read the column."""
    tables = ddl.engine.catalog.tables
    texts = [*(each.sql for each in tables if each.type != "table"), *(t.sql for each in tables for t in each.triggers)]
    is_read = any(ddl.mentions(text, table.name.name) and ddl.mentions(text, name) for text in texts)
    return is_read or any(name in column.inputs for column in table.columns)


def _is_linked(ddl: Ddl, table: Table, column: Column) -> bool:
    return any(column.name in key.parent_columns for _, key in ddl.engine.catalog.inbound(table.name))


def _survives(engine: Engine, table: Table, old: Column, new: Column) -> bool:
    """Whether every value comes back from the new type, as '007' would not from a number."""
    if new.datatype.family is Family.TEXT:
        return True
    value = sql.column(old.name, "t")
    there = exp.Cast(this=value.copy(), to=sql.declared_type(new.type))
    is_altered = sql.as_text(there).neq(sql.as_text(value))
    try:
        return not engine.query(sql.rows_of(sql.table(table.name, "t"), is_altered).limit(1))
    except QueryError:
        return False
