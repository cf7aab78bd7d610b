"""What an engine answers to the planner and the kinds of change, with standard SQL as the default."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Engine, Statement
from unjoin.engines.ddl import rewriting
from unjoin.schema import (
    Column,
    DataType,
    Family,
    Identity,
    Table,
    TableName,
    Trigger,
    UniqueKey,
)
from unjoin.schema.lineage import Carried, Lineage
from unjoin.sql.cells import Cells
from unjoin.sql.dialect import Equality, Pair, Written
from unjoin.sql.keywords import needs_quotes
from unjoin.sql.plain import plain
from unjoin.sql.pruning import pruned
from unjoin.sql.scalars import Scalars
from unjoin.theory.dependencies import Columns

Tables = dict[TableName, Table]
Lookup = Callable[[str, str], exp.Expr]
"""Given the name of a trigger's row and a moved column, the query for that column's value."""
_UNESCAPED = re.compile(r"[\w .,;:=()-]*", re.ASCII)
"""Text that every engine takes between quotes as it is."""


def _flattened(tree: exp.Expr) -> tuple[object, ...]:
    """A value that two trees share only if they are alike throughout. sqlglot's own `==` compares only their hashes."""
    parts: list[object] = []
    waiting: list[object] = [tree]
    for each in waiting:
        if isinstance(each, exp.Expr):
            parts += type(each), tuple(each.args), isinstance(each, exp.Subquery) and sql.IS_DERIVED in each.meta
            waiting += each.args.values()
        elif isinstance(each, list):
            parts += list, len(each)
            waiting += each
        else:
            parts += type(each), each
    return tuple(parts)


class StandardDialect:
    """A `sql.dialect.Dialect`, which also says what an engine can do and what a change makes of its catalog."""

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

    def __init__(self, engine: Engine, *, is_copy: bool = False) -> None:
        self.engine, self.is_copy = engine, is_copy
        self._lines: dict[tuple[object, ...], str] = {}

    # Text

    def quote(self, name: str) -> str:
        return self.engine.quoted(TableName(name)) if needs_quotes(name) else name

    def literal(self, value: str) -> str:
        return f"'{value}'" if _UNESCAPED.fullmatch(value) else self.engine.render(sql.literal(value), copy=False)

    def table_name(self, name: TableName | exp.Table) -> str:
        if isinstance(name, exp.Table):
            return self.line(name)
        return ".".join(map(self.quote, filter(None, [*name.schemas, name.name])))

    def column_list(self, columns: Iterable[str]) -> str:
        return f"({', '.join(map(self.quote, columns))})"

    def line(self, statement: Statement) -> str:
        """On one line, with quotes only where a name needs them. A migration's scripts repeat most statements."""
        if isinstance(statement, str):
            return statement
        if isinstance(statement, exp.Var):
            return statement.name
        key = _flattened(statement)
        if (text := self._lines.get(key)) is None:
            text = self._lines[key] = self.engine.render(plain(pruned(statement.copy())), copy=False)
        return text

    def tokens(self, text: str) -> tuple[lexing.Token, ...]:
        return lexing.tokenize(text, self.lexicon)

    def mentions(self, text: str, name: str) -> bool:
        return lexing.folded(name) in rewriting.names_in(text, self.lexicon)

    def respelled(self, text: str, names: Mapping[str, str]) -> str:
        new = {lexing.folded(old): self.quote(name) for old, name in names.items() if old != name}
        found = ((token, new.get(lexing.folded(token.name))) for token in lexing.identifiers(self.tokens(text)))
        return rewriting.edited(text, ((token.start, token.end, name) for token, name in found if name))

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

    def as_child(self, table: Table) -> Table:
        return table

    def index_terms(self, source: Table, columns: Columns, *, is_exact: bool) -> tuple[str, ...]:
        return tuple(map(self.quote, columns)) if self.engine.has_btrees else ()

    def deferrable_keys(self, table: Table) -> list[set[str]]:
        """The columns of each key to which no foreign key may refer, since it can be checked late."""
        return []

    def use_of_index(self, table: Table, name: str) -> str | None:
        return None

    def use_of_key(self, table: Table, key: UniqueKey) -> str | None:
        return self.use_of_index(table, key.name) if key.name else None

    def reworded(self, old: Table, new: Table) -> Table:
        """`new`, defined with its own types, NOT NULLs and foreign keys where the engine keeps the text of `old`."""
        return new

    def renamed(self, table: Table, names: Mapping[TableName, TableName]) -> Table:
        """A table that has, or refers to a table that has, another name."""
        keys = tuple(replace(key, parent=names.get(key.parent, key.parent)) for key in table.foreign_keys)
        origin = table.origin or table.sql
        return replace(table, name=names.get(table.name, table.name), foreign_keys=keys, sql="", origin=origin)

    def carry(self, tables: Tables, lineage: Lineage, lookup: Lookup) -> Iterable[Carried]:
        """Make the views and triggers of a catalog work without a table's moved columns, and say how each fares."""
        return ()

    def with_cascades(self, tables: Tables, *, is_finished: bool) -> Tables:
        """The tables with the triggers that keep children with their owners, where a foreign key alone may not."""
        return tables

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        """The columns that must stay in the table for `carry` to succeed with one of its triggers."""
        return ()

    def granted_apart(self, table: Table) -> Columns:
        """The columns that have privileges of their own, which pass only to a column of the same name."""
        return ()

    def obstacles(self, tables: Tables, changed: Sequence[TableName]) -> Iterable[Carried]:
        """Why some tables of the database cannot become what they are in a catalog."""
        return ()

    def obstacle_to_link(self, child: TableName, parent: TableName) -> str | None:
        """Why no foreign key can be added between two tables, whatever their columns, as a predicate."""
        return None

    def limits(self, before: Tables, after: Tables, changed: Sequence[TableName]) -> Iterable[str]:
        """The writes that only this engine would refuse afterwards, a sentence each."""
        return ()
