"""The rules of DDL that differ between engines, with standard SQL as the default."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from sqlglot import Dialect, ErrorLevel, exp

from unjoin import sql
from unjoin.engines import lexing, open_engine
from unjoin.engines.base import Engine, Statement
from unjoin.engines.ddl import rewriting, steps
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.definitions import standard_column
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.placement import Carried, blocking
from unjoin.engines.ddl.proofs import Proofs
from unjoin.engines.ddl.queries import Places
from unjoin.engines.ddl.script import Action, Script, Step
from unjoin.engines.lexing import Token
from unjoin.errors import UnjoinError
from unjoin.schema import Column, Identity, Index, Table, TableName, Trigger, UniqueKey
from unjoin.scratch import Scratch
from unjoin.sql import equal
from unjoin.text import fresh, listed
from unjoin.theory.dependencies import Columns


class Ddl:
    lexicon: ClassVar[re.Pattern[str]] = lexing.STANDARD
    longest_name: ClassVar[int | None] = None
    """In bytes."""
    is_transactional: ClassVar[bool] = True
    """False where a failed script cannot be undone. It then builds beside the source, and only the user runs it."""
    cascades: ClassVar[bool] = True
    """Whether foreign keys take actions."""
    surrogate_type: ClassVar[str] = "BIGINT"
    surrogate_definition: ClassVar[str] = "BIGINT PRIMARY KEY"
    repointing_note: ClassVar[str] = "{} is rebuilt to refer to it"
    revision_runner: ClassVar[str] = (
        "for statement in body:\n    bind.exec_driver_sql(statement, execution_options=RAW)"
    )
    """The Python with which an Alembic revision runs a script's stretches on `bind`, inside Alembic's transaction."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._quoted: dict[str, str] = {}
        self._generator = Dialect.get_or_raise(engine.dialect).generator(
            pretty=True, unsupported_level=ErrorLevel.RAISE
        )

    def render(self, statement: Statement) -> str:
        """For a file that people read. A tree is rendered once, so sqlglot need not copy it first."""
        return statement if isinstance(statement, str) else self._generator.generate(statement, copy=False)

    def rendered(self, actions: Iterable[Action]) -> Iterator[Action]:
        """Each as it comes: the garbage collector would walk the trees of a long script again and again."""
        for action in actions:
            if isinstance(action, Step):
                yield replace(action, statement=self.render(action.statement))
            else:
                yield replace(action, condition=self.render(action.condition))

    # Names

    def quote(self, name: str) -> str:
        if name not in self._quoted:
            self._quoted[name] = self.engine.render(sql.name(name))
        return self._quoted[name]

    def text(self, value: str) -> str:
        return self.engine.render(sql.literal(value))

    def table_name(self, name: TableName) -> str:
        return ".".join(map(self.quote, filter(None, [*name.schemas, name.name])))

    def column_list(self, columns: Iterable[str]) -> str:
        return f"({', '.join(map(self.quote, columns))})"

    def taken_names(self, schema: str) -> set[str]:
        """Names that no new table may have, beyond those of the catalog's tables, views and indexes."""
        return set()

    def spare_name(self, wanted: str) -> str:
        """A name for a new index or trigger."""
        taken = self.engine.catalog.object_names
        return fresh(wanted, taken) if wanted.casefold() in taken else wanted

    def temporary(self, name: str) -> exp.Table:
        return sql.table(name)

    # Reading stored definitions

    def tokens(self, text: str) -> tuple[Token, ...]:
        return lexing.tokenize(text, self.lexicon)

    def mentions(self, text: str, name: str) -> bool:
        return name.lower() in rewriting.names_in(text, self.lexicon)

    def inputs(self, table: Table, column: Column) -> Columns:
        """The columns from which a generated column is computed."""
        return lexing.mentioned(self.tokens(column.generated or ""), table.column_names)

    def statements(self, script: str) -> Iterator[str]:
        """A script's statements, each with the comment before it."""
        start = 0
        for match in self.lexicon.finditer(script):
            if match[0] == ";" and self.is_complete(script[start : match.end()]):
                yield script[start : match.end()].strip()
                start = match.end()
        if self.tokens(script[start:]):
            yield script[start:].strip()

    def is_complete(self, statement: str) -> bool:
        return True

    # Comparing and finding rows

    def is_plain(self, column: Column) -> bool:
        """Whether `=` tells the column's values apart exactly."""
        value = sql.column(column.name, "t")
        return self.engine.identity(replace(column, identity=Identity.ROWID), value) == [value]

    def key_match(self, column: Column, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """Compare as a primary key does, so that a lookup finds at most one row."""
        return equal(left, right)

    def any_value(self, value: exp.Expr) -> exp.Expr:
        return exp.AnyValue(this=value)

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        """What tells a table's rows apart within one transaction, if the engine has such a thing."""
        return None

    def main_row_id(self, layout: Layout) -> exp.Expr | None:
        return self.row_id(layout.source, layout.tables[0].alias)

    def hidden_id(self, table: Table) -> str | None:
        """The name of a row id that lasts and is none of the columns, which a copy of the table must carry too."""
        return None

    def shared_id(self, layout: Layout) -> str | None:
        """The main table's row id, by a name that the source has too, on an engine that lets it be filled first."""
        return None

    def row_key(self, layout: Layout) -> Columns:
        """Source columns that are never NULL and that the main table keeps unique."""
        main, source = layout.tables[0], layout.source
        if main.primary_key and main.holds(main.primary_key):
            return main.primary_key
        keys = (key.columns for key in (source.primary_key, *source.uniques) if key)
        return next((key for key in keys if all(source.column(name).not_null for name in key)), ())

    def pairing(self, layout: Layout, old: exp.Table) -> exp.Join | None:
        """A join that puts one source row beside each row of the main table."""
        main, key, column = layout.tables[0], self.row_key(layout), layout.source.column
        if hidden := self.hidden_id(layout.source):
            return exp.Join(this=old, on=equal(sql.column(hidden, old.alias_or_name), sql.column(hidden, main.alias)))
        terms = (self.key_match(column(n), sql.column(n, old.alias_or_name), sql.column(n, main.alias)) for n in key)
        return exp.Join(this=old, on=sql.all_of(terms)) if key else None

    def proofs(self, proofs: Proofs) -> Iterable[exp.Expr]:
        """Conditions that together say that the join of the new tables is the source."""
        yield proofs.identical()

    # Definitions

    def column_definition(self, layout: Layout, table: Stored, column: Column) -> str:
        default = None if column.default is None else f"DEFAULT ({column.default})"
        return standard_column(self, column, default, is_required=layout.is_required(table, column.name))

    def has_inline_key(self, layout: Layout, table: Stored) -> bool:
        """Whether `column_definition` declares the table's new primary key."""
        return False

    def declared_key(self, source: Table, key: UniqueKey) -> str | None:
        """One of the source's keys as a table constraint. None if `column_definition` has it."""
        return f"{'PRIMARY KEY' if key is source.primary_key else 'UNIQUE'} {self.column_list(key.columns)}"

    def table_options(self, layout: Layout, table: Stored) -> str:
        return ""

    def create_table(self, layout: Layout, table: Stored, items: Sequence[str]) -> str:
        body = ",\n".join(f"  {item}" for item in items)
        return f"CREATE TABLE {self.table_name(table.name)} (\n{body}\n) {self.table_options(layout, table)}".rstrip()

    def create_index(self, name: str, table: TableName, terms: Sequence[str]) -> str:
        return f"CREATE INDEX {self.quote(name)} ON {self.table_name(table)} ({', '.join(terms)})"

    def index_terms(self, layout: Layout, table: Stored, columns: Columns, *, is_exact: bool) -> list[str]:
        """For an index that finds rows by these columns: as `Engine.same` compares them, if it must be exact."""
        return list(map(self.quote, columns))

    def create_temporary(self, table: exp.Table, query: exp.Expr) -> Statement:
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        return exp.Create(kind="TABLE", this=table, expression=query, properties=temporary)

    def drop(self, kind: str, table: exp.Table) -> str:
        return f"DROP {kind} {self.engine.render(table)}"

    def original(self, table: Table) -> str:
        return table.sql

    def repointed(self, table: Table, change: Change) -> str:
        """A table's definition, with its foreign keys pointing at the heirs of the tables that are split."""
        parents = (key.parent for key in table.foreign_keys if key.parent in change.heirs)
        heirs = {parent.name.lower(): self.quote(change.heirs[parent].name) for parent in parents}
        return rewriting.edited(table.sql, rewriting.repointed(self.tokens(table.sql), heirs))

    def requalified(self, text: str, source: Table, table: Stored) -> str:
        """An expression of the source's, as it must read in another table."""
        found = rewriting.qualifiers(self.tokens(text), source.name.name)
        return rewriting.edited(text, ((name.start, dot.end, "") for name, dot in found))

    def moved_index(self, index: Index, source: Table, table: Stored) -> str:
        edit = rewriting.renamed_after(self.tokens(index.sql), "ON", self.table_name(table.name))
        head, tail = index.sql[: edit[0]], index.sql[edit[1] :]
        return head + edit[2] + self.requalified(tail, source, table)

    def attachments(self, table: TableName, indexes: Sequence[Index], triggers: Sequence[Trigger]) -> Iterator[str]:
        for index in indexes:
            yield index.sql
            if index.comment is not None:
                name = self.table_name(TableName(index.name, table.schema))
                yield f"COMMENT ON INDEX {name} IS {self.text(index.comment)}"
        yield from (trigger.sql for trigger in triggers)

    def comments(self, kind: str | None, name: TableName, source: Table, columns: Columns) -> Iterator[str]:
        """Give a table or view the comments of some of the source's columns and, given its kind, the source's own."""
        if kind and source.comment is not None:
            yield f"COMMENT ON {kind} {self.table_name(name)} IS {self.text(source.comment)}"
        for column in map(source.column, columns):
            if column.comment is not None:
                target = f"{self.table_name(name)}.{self.quote(column.name)}"
                yield f"COMMENT ON COLUMN {target} IS {self.text(column.comment)}"

    # Dependent objects

    def carry_trigger(self, layout: Layout, trigger: Trigger) -> Carried:
        return blocking("trigger", trigger.name, "would no longer fire")

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        """The columns that must stay in the main table for `carry_trigger` to succeed."""
        return ()

    def needs_table(self, text: str, layout: Layout) -> str | None:
        """Why a view or trigger that uses the source would not work with a view in its place."""
        lost = [name for name in layout.decomposition.dropped_columns if self.mentions(text, name)]
        return f"uses {listed(lost)}, which would be dropped" if lost else None

    def other_dependents(self, layout: Layout) -> Iterable[Carried]:
        """Objects of the engine's own kinds, and its own obstacles."""
        return ()

    def rebuilt_with(self, source: Table) -> Iterable[Table]:
        """The tables that must be created again for a split to repoint their foreign keys."""
        return ()

    def limits(self, layout: Layout) -> Iterable[str]:
        """What an application cannot do with the view, a sentence each."""
        yield f"The view {layout.source.name} is read-only: write to the new tables."

    def view_triggers(self, change: Change, layout: Layout) -> Iterable[Step]:
        return ()

    # Stages of a script

    def before_up(self, change: Change) -> Iterable[Action]:
        return ()

    def after_up(self, change: Change) -> Iterable[Action]:
        return ()

    def before_down(self, change: Change) -> Iterable[Action]:
        return ()

    def after_down(self, change: Change) -> Iterable[Action]:
        return ()

    def places(self, change: Change, outgoing: Sequence[TableName]) -> Places:
        """Where the outgoing tables are read, for those that `set_aside` moves. Children come before parents."""
        return {}

    def set_aside(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Step]:
        return ()

    def discard(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Statement]:
        return (self.drop("TABLE", places.get(name) or sql.table(name)) for name in outgoing)

    def drop_view(self, source: Table) -> Iterable[Statement]:
        yield self.drop("VIEW", sql.table(source.name))

    def filling(self, source: Table, part: Stored | None, statement: exp.Insert) -> Iterable[Statement]:
        """The statements that carry out an INSERT into a part of `source` or, with no part, into `source` itself."""
        yield statement

    def hand_over(self, source: Table, old: exp.Table, heir: TableName) -> Iterable[Action]:
        """Pass on what a table has besides its rows and its objects, such as a counter."""
        return ()

    # Scripts

    def heading(self, verb: str, change: Change) -> str:
        return f"{verb} {listed((source.name for source in change.sources), 8)} on {self.engine.name}."

    def up(self, change: Change) -> Script:
        return self.script(self.heading("Splits", change), list(self.rendered(steps.up(self, change))))

    def down(self, change: Change) -> Script:
        return self.script(self.heading("Restores", change), list(self.rendered(steps.down(self, change))))

    def script(self, heading: str, actions: Sequence[Action]) -> Script:
        """Render the actions as one transaction that commits only if every guard holds."""
        raise NotImplementedError

    # The database as a whole

    def size(self) -> int | None:
        """In bytes, with the write-ahead log, which holds what is committed but not yet in the file."""
        if self.engine.path is None:
            return None
        files = (Path(f"{self.engine.path}{suffix}") for suffix in ("", "-wal", ".wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    @contextmanager
    def rehearsal(self) -> Iterator[Engine]:
        """A database like this one, in which nothing that is done lasts."""
        with Scratch() as folder:
            path = Path(folder, self.engine.path.name if self.engine.path else "copy")
            self.engine.copy_to(path)
            with open_engine(path) as copy:
                copy.label = self.engine.label
                yield copy

    def write_migrated(self, change: Change, path: Path) -> str | None:
        """Write a copy of the database, with the change made and proved, to a new file in a private folder.

        Returns why it could not be compacted, if it could not.
        """
        raise UnjoinError(f"{self.engine.label} is not a file that can be copied; use plan -o and apply instead")
