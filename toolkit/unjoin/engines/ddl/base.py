"""How operations are written, with standard SQL as the default."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Engine, Statement
from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.dialect import StandardDialect
from unjoin.engines.ddl.script import WIDTH, Branch, Effect, Script, Step, headed, wrapped
from unjoin.errors import UnjoinError
from unjoin.schema import (
    Check,
    Column,
    ForeignKey,
    Index,
    Table,
    TableName,
)
from unjoin.sql import operations as ops

Steps = Iterable[Step | Branch]
Copy = Callable[[Mapping[TableName, exp.Table], bool], Sequence[ops.Operation]]
"""Given where the old tables are, and whether the others must be copied too, the operations of a migrated copy."""


class Ddl(StandardDialect):
    """Renders a migration's operations as the statements of a script."""

    settings: ClassVar[tuple[str, ...]] = ()
    """Those that a script may change for its session."""
    step_prefix: ClassVar[str] = ""
    """What the engine's scripts put before each statement, for the sake of its shell."""

    def __init__(self, engine: Engine, *, is_copy: bool = False) -> None:
        super().__init__(engine, is_copy=is_copy)
        self.work_table = TableName("")
        self.is_hosted = False

    @contextmanager
    def hosted(self) -> Iterator[None]:
        """Write scripts for another tool's history, where that tool may have worded the tables."""
        self.is_hosted = True
        try:
            yield
        finally:
            self.is_hosted = False

    @property
    def cleanup(self) -> str:
        """A statement that frees what a script has left in its session, settings apart, however it ended."""
        raise NotImplementedError

    def require_room(self, name: str, counts: Mapping[str, int]) -> None:
        """Refuse a migration too large for a server, given how many changes of each kind it has, and of `table`s."""

    def rows_behind(self, source: TableName) -> int:
        """How many rows of an old table on trial the new ones do not give back. Only concurrent writers leave any."""
        return 0

    # Text

    def text(self, statement: Statement, indent: int = 0, lexicon: re.Pattern[str] | None = None) -> str:
        return wrapped(self.line(statement), indent, 0 if indent else len(self.step_prefix), lexicon or self.lexicon)

    def statements(self, script: str) -> Iterator[str]:
        """A script's statements, each with the comment before it."""
        start = 0
        for match in self.lexicon.finditer(script):
            if match.lastgroup == "directive" or (match[0] == ";" and self.is_complete(script[start : match.end()])):
                yield script[start : match.end()].strip()
                start = match.end()
        if self.tokens(script[start:]):
            yield script[start:].strip()

    def is_complete(self, statement: str) -> bool:
        return True

    # Definitions

    def column_definition(self, table: Table, column: Column) -> str:
        words = [f"{self.quote(column.name)} {column.type}".rstrip()]
        if column.collation:
            words.append(f"COLLATE {column.collation}")
        if column.generated:
            words.append(f"GENERATED ALWAYS AS ({column.generated}){' STORED' if column.stored else ''}")
        elif column.default is not None:
            words.append(self.default_clause(table, column))
        return " ".join([*words, "NOT NULL"] if column.not_null else words)

    def default_clause(self, table: Table, column: Column) -> str:
        return f"DEFAULT ({column.default})"

    def constraint_clause(self, table: Table, constraint: ops.Constraint) -> str:
        if isinstance(constraint, Check):
            clause = f"CHECK ({self.unqualified(constraint.expression, table)})"
        elif isinstance(constraint, ForeignKey):
            clause = self._references(constraint)
        else:
            kind = "PRIMARY KEY" if constraint is table.primary_key else "UNIQUE"
            clause = f"{kind} {self.column_list(constraint.columns)}"
        is_named = constraint.name and (
            self.is_named(table, constraint)
            or isinstance(constraint, Check)
            or constraint.is_named
            or not constraint.is_new
        )
        return f"CONSTRAINT {self.quote(constraint.name or '')} {clause}" if is_named else clause

    def is_named(self, table: Table, constraint: ops.Constraint) -> bool:
        """Whether the name that a migration has made up for a constraint is written."""
        return False

    def _references(self, key: ForeignKey) -> str:
        words = [f"FOREIGN KEY {self.column_list(key.columns)} REFERENCES {self.table_name(key.parent)}"]
        words += [self.column_list(key.parent_columns)] if key.parent_columns else []
        actions = (("DELETE", key.on_delete), ("UPDATE", key.on_update))
        words += (f"ON {event} {action}" for event, action in actions if action != "NO ACTION")
        return " ".join([*words, "DEFERRABLE INITIALLY DEFERRED"] if key.deferred else words)

    def unqualified(self, text: str, table: Table) -> str:
        """An expression without a table's name before its columns, so that it reads the same in any table."""
        found = rewriting.qualifiers_of(self.tokens(text), table.column_names)
        return rewriting.edited(text, ((name.start, dot.end, "") for name, dot in found))

    def definition(self, table: Table, prefix: str = "") -> str:
        columns = [self.column_definition(table, column) for column in table.columns]
        items = [", ".join(columns), ", ".join(self.constraint_clause(table, each) for each in table.constraints)]
        return self.laid_out(f"CREATE {prefix}TABLE {self.table_name(table.name)}", items)

    def laid_out(self, head: str, items: Sequence[str], tail: str = "") -> str:
        """The columns, and then the constraints. A small table has one line."""
        if len(line := f"{head} ({', '.join(filter(None, items))}){tail}") + len(self.step_prefix) < WIDTH:
            return line
        return f"{head} (\n" + ",\n".join(self.text(item, 2) for item in items if item) + f"){tail}"

    def index_definition(self, table: Table, index: Index, name: str = "") -> str:
        """One of the user's keeps its own text, but for its name, its table and its terms."""
        head, terms = f"{name or self.quote(index.name)} ON {self.table_name(table.name)}", ", ".join(index.terms)
        if not index.sql:
            return f"CREATE {'UNIQUE ' * index.unique}INDEX {head} ({terms})"
        tokens = self.tokens(index.sql)
        on = next(i for i, token in enumerate(tokens) if token.keyword == "ON")
        group, last = next(t for t in tokens[on:] if t.kind == "group"), tokens[rewriting.dotted(tokens, on + 1)]
        is_whole = tuple(map(lexing.span, lexing.split(group.children))) == index.terms
        if is_whole and not name and rewriting.is_name(last, table.name.name):
            return index.sql
        tail = f"{index.sql[last.end : group.start]}({terms}){index.sql[group.end :]}"
        return f"CREATE {'UNIQUE ' * index.unique}INDEX {head}{self.unqualified(tail, table)}"

    def comments(self, table: Table, columns: Iterable[Column], *, own: bool = True) -> Iterator[Step]:
        """With the columns' tuning, which no definition has room for either."""
        name = self.table_name(table.name)
        if own and table.comment is not None:
            yield Step(f"COMMENT ON {table.type.upper()} {name} IS {self.literal(table.comment)}")
        for column in columns:
            if column.comment is not None:
                yield Step(f"COMMENT ON COLUMN {name}.{self.quote(column.name)} IS {self.literal(column.comment)}")
            for setting in column.tuning if table.type == "table" else ():
                yield Step(f"ALTER TABLE {name} ALTER {self.quote(column.name)} {setting}")

    def constraint_comments(self, table: Table, constraints: Iterable[ops.Constraint]) -> Iterator[Step]:
        for each in (each for each in constraints if each.comment is not None and each.name):
            target = f"{self.quote(each.name or '')} ON {self.table_name(table.name)}"
            yield Step(f"COMMENT ON CONSTRAINT {target} IS {self.literal(each.comment or '')}")

    # Operations

    def steps(self, operations: Iterable[ops.Operation]) -> Iterator[Step | Branch]:
        for operation in operations:
            for step in headed(operation.comment, self.render(operation)):
                is_part = isinstance(operation, ops.Phase) and step.operation
                yield step if is_part else replace(step, operation=operation)

    def render(self, operation: ops.Operation) -> Steps:
        """An engine adds the operations that only it has."""
        match operation:
            case ops.Run(statement):
                yield Step(self.text(statement))
            case ops.Fill(table, rows):
                yield Step(self.text(sql.insert(table.name, (item.alias_or_name for item in rows.expressions), rows)))
            case ops.CreateTable(table):
                yield Step(table.sql if table.sql else self.definition(table), effect=Effect.SCHEMA)
                yield from self.comments(table, table.columns)
                yield from self.constraint_comments(table, table.constraints)
            case ops.CreateTemporary(target, rows):
                yield Step(self.text(f"CREATE TEMPORARY TABLE {self.line(target)} AS {self.line(rows)}"))
            case ops.CreateIndex(table, index):
                yield Step(self.index_definition(table, index), effect=Effect.SCHEMA)
                if index.comment is not None:
                    name = self.table_name(TableName(index.name, table.name.schema))
                    yield Step(f"COMMENT ON INDEX {name} IS {self.literal(index.comment)}")
            case ops.CreateTrigger(trigger):
                yield Step(trigger.sql, effect=Effect.SCHEMA)
            case ops.CreateView(view, rows):
                yield Step(view.sql if rows is None else self.view_definition(view.name, rows), effect=Effect.SCHEMA)
                yield from self.comments(view, view.columns)
            case ops.Drop(kind, target, if_exists):
                effect = Effect.SCHEMA if isinstance(target, TableName) else Effect.ROWS
                yield Step(
                    f"DROP {kind} {'IF EXISTS ' * if_exists}{self.table_name(target)}", effect=effect, is_brief=True
                )
            case ops.Mark(state=""):
                yield Step(f"CREATE TABLE {self.table_name(self.work_table)} (what TEXT)", effect=Effect.SCHEMA)
            case ops.Unmark(if_exists):
                yield from self.steps([ops.Drop("TABLE", self.work_table, if_exists)])
            case ops.Phase(operations):
                yield from self.steps(operations)
            case _:
                raise AssertionError(f"{self.engine.name} has no {type(operation).__name__}")

    def alterations(self, old: Table, new: Table, values: Mapping[str, exp.Expr]) -> list[ops.Operation]:
        """What changes a table that none refers to without building it again, given its retyped columns' values.

        It is empty where nothing can.
        """
        return []

    def hand_over(
        self, old: Table, successor: TableName, schema: str = ""
    ) -> tuple[list[ops.Operation], list[ops.Operation]]:
        """What passes on a table's counters: before it is dropped, and once its successor is filled."""
        return [], []

    def view_definition(self, name: TableName, rows: exp.Expr) -> str:
        return self.text(f"CREATE VIEW {self.table_name(name)} AS {self.line(rows)}")

    def script(self, heading: str, operations: Sequence[ops.Operation]) -> Script:
        raise NotImplementedError

    # The database as a whole

    def size(self) -> int | None:
        """In bytes, with the write-ahead log, which holds what is committed but not yet in the file."""
        if self.engine.path is None:
            return None
        files = (Path(f"{self.engine.path}{suffix}") for suffix in ("", "-wal", ".wal"))
        return sum(file.stat().st_size for file in files if file.exists())

    def after_script(self) -> None:
        """Leave the connection as a script found it, however the script ended."""
        self.engine.rollback()

    def write_migrated(self, path: Path, copy: Copy, in_place: Callable[[], str]) -> str | None:
        """Write a migrated and proved copy of the database to a new file. `in_place` gives a script that migrates.

        Returns why the copy could not be compacted, if it could not.
        """
        raise UnjoinError(f"{self.engine.label} is not a file that can be copied; use plan -o and apply instead")

    def number_surrogates(self, path: Path, surrogates: Mapping[TableName, str]) -> None:
        """Make the new surrogates of such a copy number themselves, where their definitions cannot say so."""
