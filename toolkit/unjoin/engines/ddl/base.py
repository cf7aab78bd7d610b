"""How operations are written, with standard SQL as the default."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Engine, Statement
from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.script import WIDTH, Branch, Effect, Script, Step, headed, wrapped
from unjoin.errors import UnjoinError
from unjoin.schema import (
    Check,
    Column,
    DataType,
    Family,
    ForeignKey,
    Identity,
    Index,
    Table,
    TableName,
    Trigger,
    UniqueKey,
)
from unjoin.schema.lineage import Carried, Lineage
from unjoin.sql import operations as ops
from unjoin.sql.cells import Cells
from unjoin.sql.dialect import Equality, Pair, Written
from unjoin.sql.keywords import needs_quotes
from unjoin.sql.plain import plain
from unjoin.sql.pruning import pruned
from unjoin.sql.scalars import Scalars
from unjoin.theory.dependencies import Columns

Tables = dict[TableName, Table]
Steps = Iterable[Step | Branch]
Lookup = Callable[[str, str], exp.Expr]
"""Given the name of a trigger's row and a moved column, the query for that column's value."""
Copy = Callable[[Mapping[TableName, exp.Table], bool], Sequence[ops.Operation]]
"""Given where the old tables are, and whether the others must be copied too, the operations of a migrated copy."""


class Ddl:
    """Answers what the kinds of change ask of an engine (`sql.dialect.Dialect`), and renders their operations."""

    lexicon: ClassVar[re.Pattern[str]] = lexing.STANDARD
    longest_name: ClassVar[int | None] = None
    """In bytes."""
    is_transactional: ClassVar[bool] = True
    """False where a failed script cannot be undone. It then builds beside the source, and only the user runs it."""
    follows: ClassVar[bool] = True
    """Whether triggers keep new tables following an old one. If not, `apply` makes the whole change."""
    alters: ClassVar[bool] = False
    """Whether a table is altered in place, beside other sessions. If not, it is built again."""
    cascades: ClassVar[bool] = True
    takes_new_writes: ClassVar[bool] = False
    keeps_row_ids: ClassVar[bool] = False
    drops_parents: ClassVar[bool] = True
    """Whether a table can be dropped while others refer to it."""
    integer: ClassVar[DataType] = DataType(Family.INTEGER, "bigint", "BIGINT", bits=64)
    settings: ClassVar[tuple[str, ...]] = ()
    """Those that a script may change for its session."""
    step_prefix: ClassVar[str] = ""
    """What the engine's scripts put before each statement, for the sake of its shell."""

    def __init__(self, engine: Engine, *, is_copy: bool = False) -> None:
        self.engine, self.is_copy = engine, is_copy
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

    # Text

    def quote(self, name: str) -> str:
        return self.engine.quoted(TableName(name)) if needs_quotes(name) else name

    def literal(self, value: str) -> str:
        return self.engine.render(sql.literal(value), copy=False)

    def table_name(self, name: TableName | exp.Table) -> str:
        if isinstance(name, exp.Table):
            return self.line(name)
        return ".".join(map(self.quote, filter(None, [*name.schemas, name.name])))

    def column_list(self, columns: Iterable[str]) -> str:
        return f"({', '.join(map(self.quote, columns))})"

    def line(self, statement: Statement) -> str:
        """On one line, with quotes only where a name needs them."""
        if isinstance(statement, str):
            return statement
        return self.engine.render(plain(pruned(statement.copy())), copy=False)

    def text(self, statement: Statement, indent: int = 0, lexicon: re.Pattern[str] | None = None) -> str:
        return wrapped(self.line(statement), indent, 0 if indent else len(self.step_prefix), lexicon or self.lexicon)

    def tokens(self, text: str) -> tuple[lexing.Token, ...]:
        return lexing.tokenize(text, self.lexicon)

    def mentions(self, text: str, name: str) -> bool:
        return lexing.folded(name) in rewriting.names_in(text, self.lexicon)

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

    # Names

    def taken_names(self, schema: str) -> set[str]:
        """Names that no new table may have, beyond those of the catalog's tables, views and indexes."""
        return set()

    @cached_property
    def _taken(self) -> set[str]:
        return set(self.engine.catalog.object_names)

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(map(str.casefold, names))

    def fitted(self, name: str) -> str:
        return name

    def spare_name(self, wanted: str) -> str:
        name = self.fitted(wanted)
        if name.casefold() in self._taken:
            name = next(n for n in (self.fitted(f"{wanted}_{i}") for i in range(2, 10**6)) if self._is_free(n))
        self.reserve([name])
        return name

    def _is_free(self, name: str) -> bool:
        return name.casefold() not in self._taken

    def temporary(self, name: str) -> exp.Table:
        return sql.table(name)

    # Comparing and finding rows

    @property
    def equality(self) -> Equality:
        return self.engine

    @property
    def scalars(self) -> Scalars:
        raise NotImplementedError

    @property
    def cells(self) -> Cells:
        raise NotImplementedError

    def is_plain(self, column: Column) -> bool:
        value = sql.column(column.name, "t")
        return self.engine.identity(replace(column, identity=Identity.ROWID), value) == [value]

    def key_term(self, column: Column, value: exp.Expr) -> exp.Expr:
        return value

    def alike(self, pairs: Sequence[Pair]) -> exp.Expr:
        return sql.all_of(self.engine.same(*pair) for pair in pairs)

    def as_rows(self, pairs: Sequence[Pair], operator: type[exp.Binary], size: int = 100) -> exp.Expr:
        """`alike` as comparisons of rows, which are shorter to read."""
        identity = self.engine.identity
        terms = [each for c, ours, theirs in pairs for each in zip(identity(c, ours), identity(c, theirs), strict=True)]
        runs = (zip(*terms[i : i + size], strict=True) for i in range(0, len(terms), size))
        rows = ([side[0] if len(side) == 1 else exp.Tuple(expressions=list(side)) for side in run] for run in runs)
        return sql.all_of(operator(this=ours, expression=theirs) for ours, theirs in rows)

    def finds(self, column: Column, stored: exp.Expr, wanted: exp.Expr) -> exp.Expr:
        return self.engine.same(column, stored, wanted)

    def any_value(self, column: Column, value: exp.Expr) -> exp.Expr:
        return sql.call("first", value)

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        return None

    def has_row_id(self, row_id: exp.Expr, chosen: exp.Expr) -> exp.Expr:
        return row_id.isin(query=chosen, copy=True)

    def hidden_id(self, old: Table, new: Table) -> str | None:
        """The name of a row id that lasts and is none of the columns, which a copy of the table must carry too."""
        return None

    def pairing(self, source: Table, key: Columns, old: exp.Expr, alias: str) -> exp.Join | None:
        cells = ([self.key_term(source.column(n), sql.column(n, a)) for a in (old.alias_or_name, alias)] for n in key)
        return exp.Join(this=old, on=sql.all_of(sql.equal(*pair) for pair in cells)) if key else None

    # What the work table shows, on an engine that `alters`

    @property
    def written(self) -> Written:
        raise NotImplementedError

    def was_written_directly(self, table: TableName) -> exp.Expr:
        raise NotImplementedError

    def is_direct(self, table: TableName, alias: str) -> exp.Expr:
        raise NotImplementedError

    def is_unapplied(self) -> exp.Expr:
        raise NotImplementedError

    # What a change makes of the catalog

    def surrogate(self, name: str) -> Column:
        return Column.of(name, self.integer, not_null=True)

    def row_number(self, table: Table, row: Callable[[str], exp.Expr]) -> exp.Expr | None:
        row_id = self.row_id(table, "")
        return None if row_id is None else row(row_id.name) if self.keeps_row_ids else row(row_id.name) + 1

    def next_number(self, table: TableName, current: exp.Expr) -> exp.Expr:
        raise NotImplementedError

    def is_row_id(self, source: Table, name: str, *, keeps_row_ids: bool) -> bool:
        return False

    def index_terms(self, source: Table, columns: Columns, *, is_exact: bool) -> tuple[str, ...]:
        return tuple(map(self.quote, columns)) if self.engine.has_btrees else ()

    def deferrable_keys(self, table: Table) -> list[set[str]]:
        """The columns of each key to which no foreign key may refer, since it can be checked late."""
        return []

    def use_of_index(self, table: Table, name: str) -> str | None:
        return None

    def use_of_key(self, table: Table, key: UniqueKey) -> str | None:
        return self.use_of_index(table, key.name) if key.name else None

    def renamed(self, table: Table, names: Mapping[TableName, TableName]) -> Table:
        """A table that has, or refers to a table that has, another name."""
        keys = tuple(replace(key, parent=names.get(key.parent, key.parent)) for key in table.foreign_keys)
        origin = table.origin or table.sql
        return replace(table, name=names.get(table.name, table.name), foreign_keys=keys, sql="", origin=origin)

    def carry(self, tables: Tables, lineage: Lineage, lookup: Lookup) -> Iterable[Carried]:
        """Make the views and triggers of a catalog work without a table's moved columns, and say how each fares."""
        return ()

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        """The columns that must stay in the table for `carry` to succeed with one of its triggers."""
        return ()

    def granted_apart(self, table: Table) -> Columns:
        """The columns that have privileges of their own, which pass only to a column of the same name."""
        return ()

    def obstacles(self, tables: Tables, changed: Sequence[TableName]) -> Iterable[Carried]:
        """Why some tables of the database cannot become what they are in a catalog."""
        return ()

    def limits(self, before: Tables, after: Tables, changed: Sequence[TableName]) -> Iterable[str]:
        """The writes that only this engine would refuse afterwards, a sentence each."""
        return ()

    def hand_over(
        self, old: Table, heir: TableName, schema: str = ""
    ) -> tuple[list[ops.Operation], list[ops.Operation]]:
        """What passes on a table's counters: before it is dropped, and once its heir is filled."""
        return [], []

    # Definitions

    def column_definition(self, table: Table, column: Column) -> str:
        words = [self.quote(column.name), column.type]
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

    def respelled(self, text: str, names: Mapping[str, str]) -> str:
        new = {lexing.folded(old): self.quote(name) for old, name in names.items() if old != name}
        found = ((token, new.get(lexing.folded(token.name))) for token in lexing.identifiers(self.tokens(text)))
        return rewriting.edited(text, ((token.start, token.end, name) for token, name in found if name))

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
