"""Operations as Alembic's own calls, wherever one of those says all that the SQL does."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from unjoin.engines.ddl import Ddl
from unjoin.engines.ddl.script import Branch, Step, headed
from unjoin.exports.metadata import dialect_of, reference_options, type_of
from unjoin.schema import Check, Column, Family, ForeignKey, Identity, Table, TableName, UniqueKey
from unjoin.sql import operations as ops

_BEYOND = re.compile(
    r"""%|--|/\*|(?<![:\w]):\w|\b(COLLATE|CONFLICT|DESC|MATCH|PERIOD|NULLS|INCLUDE|ENFORCED|INHERIT|UNLOGGED)\b
    |\b(AS|SET\s+NULL|SET\s+DEFAULT)\s*\(|\bDEFERRABLE\b(?!\s+INITIALLY\s+DEFERRED)|\bNOT\s+DEFERRABLE|\bUSING\b""",
    re.IGNORECASE | re.VERBOSE,
)
"""What SQLAlchemy would lose of a statement, or read as a parameter."""
_OPTIONS = {
    "AUTOINCREMENT": {"sqlite_autoincrement": True},
    "STRICT": {"sqlite_strict": True},
    "WITHOUT ROWID": {"sqlite_with_rowid": False},
    "ROW LEVEL SECURITY": {},  # a later step turns it on
}
_SYNONYMS = {"CHARACTERVARYING": "VARCHAR", "CHARACTER": "CHAR"}


@dataclass(frozen=True)
class Batch(ops.CreateTable):
    """Alembic's way to alter a table on SQLite: create another, drop the old one, and rename."""

    old: Table = field(kw_only=True)


@dataclass(frozen=True)
class PartOfBatch(ops.Drop):
    """Stands for one of the other two, since a script counts its changes to the schema."""


def _has_escapes(calls: Iterable[str]) -> bool:
    """Alembic writes a tab as spaces, and SQLAlchemy gives a backslash a meaning."""
    return any("\\" in call for call in calls)


def _call(function: str, *arguments: str, **options: object) -> str:
    return f"{function}({', '.join([*arguments, *(f'{name}={value!r}' for name, value in options.items())])})"


def _name(name: str | None) -> str:
    """No naming convention changes one that `op.f` marks."""
    return f"op.f({name!r})" if name else "None"


def _in(table: TableName, keyword: str = "schema") -> dict[str, object]:
    return {keyword: table.schema} if table.schema else {}


def _only(**options: bool) -> dict[str, object]:
    return {name: True for name, is_set in options.items() if is_set}


@dataclass(frozen=True)
class Calls:
    ddl: Ddl

    def __call__(self, steps: Sequence[Step | Branch]) -> tuple[int, list[str]] | None:
        """The first plain step of an operation does its work. Any after it are comments and the like."""
        position, step = next(((i, each) for i, each in enumerate(steps) if isinstance(each, Step)), (0, None))
        if step is None or step.operation is None:
            return None
        if isinstance(step.operation, PartOfBatch):
            return position, []
        calls = [] if _BEYOND.search(step.text) else list(self._calls(step.operation))
        return (position, calls) if calls and not _has_escapes(calls) else None

    def _calls(self, operation: ops.Operation) -> Iterator[str]:
        names: tuple[str, ...]
        match operation:
            case Batch(table, old=old):
                yield from self._batch(old, table)
            case ops.CreateTable(table) if self._can_create(table):
                yield _call("op.create_table", repr(table.name.name), *self._items(table), **self._options(table))
            case ops.CreateIndex(table, index, concurrently) if not index.sql:
                if index.terms == tuple(self.ddl.quote(name or "") for name in index.columns):
                    options = _only(
                        unique=index.unique, if_not_exists=concurrently, postgresql_concurrently=concurrently
                    )
                    names = _name(index.name), repr(table.name.name), repr(list(index.columns))
                    yield _call("op.create_index", *names, **_in(table.name), **options)
            case ops.Drop("TABLE" | "INDEX" as kind, TableName() as name, if_exists) if len(name.schemas) < 2:
                own = repr(name.name) if kind == "TABLE" else _name(name.name)
                yield _call(f"op.drop_{kind.lower()}", own, **_in(name), **_only(if_exists=if_exists))
            case ops.DropColumns(name, columns, if_exists):
                options = _in(name) | _only(if_exists=if_exists)
                yield from (_call("op.drop_column", repr(name.name), repr(each), **options) for each in columns)
            case ops.AddColumns(table, columns) if all(map(_is_plain, columns)):
                added = (self._column(table, replace(each, not_null=False)) for each in columns)
                yield from (_call("op.add_column", repr(table.name.name), each, **_in(table.name)) for each in added)
            case ops.SetNotNull(name, columns, is_set) if not (is_set and any(each.not_null_name for each in columns)):
                for column in columns:
                    yield _call("op.alter_column", repr(name.name), repr(column.name), nullable=not is_set, **_in(name))
            case ops.AddConstraint(table, ForeignKey() as key, is_deferred) if _can_refer(key):
                names = _name(key.name), repr(table.name.name), *_ends(key)
                options = _in(table.name, "source_schema") | _in(key.parent, "referent_schema") | reference_options(key)
                yield _call("op.create_foreign_key", *names, **options, **_only(postgresql_not_valid=is_deferred))
            case ops.AddConstraint(table, Check(expression, _, name) as check, is_deferred) if (
                "NOT VALID" not in check.clause
            ):
                names = _name(name), repr(table.name.name), repr(expression)
                yield _call(
                    "op.create_check_constraint", *names, **_in(table.name), **_only(postgresql_not_valid=is_deferred)
                )
            case ops.DropConstraint(name, constraint):
                yield _call("op.drop_constraint", _name(constraint), repr(name.name), **_in(name), if_exists=True)
            case ops.Rename("TABLE", name, to):
                yield _call("op.rename_table", repr(name.name), repr(to), **_in(name))

    # Tables

    def _can_create(self, table: Table) -> bool:
        """A table that is put back gets its own text. A naming convention may refuse a check that has no name."""
        keys = filter(None, [table.primary_key, *table.uniques])
        return (
            not table.sql
            and len(table.name.schemas) < 2
            and all(option in _OPTIONS for option in table.options)
            and all(map(_can_refer, table.foreign_keys))
            and all(check.name and "NOT VALID" not in check.clause for check in table.checks)
            and (not self.ddl.alters or all(key.is_new for key in keys))
            and not (self._counts(table) and any(table.keys[0][0] in key.columns for key in table.foreign_keys))
        )

    def _counts(self, table: Table) -> bool:
        return any(column.identity is Identity.AUTOINCREMENT for column in table.columns)

    def _options(self, table: Table) -> dict[str, object]:
        return _in(table.name) | {name: value for each in table.options for name, value in _OPTIONS[each].items()}

    def _type(self, column: Column) -> str:
        dialect = self.ddl.engine.dialect
        own = type_of(column, dialect)
        module = next((m for m in (sa, postgresql) if getattr(m, type(own).__name__, None) is type(own)), None)
        if module and column.type == column.datatype.text and not column.datatype.holds(Family.ENUM, Family.ARRAY):
            declared = re.sub(r"^[A-Z]+", lambda m: _SYNONYMS.get(m[0], m[0]), column.type.upper().replace(" ", ""))
            if own.compile(dialect_of(dialect)).replace(" ", "") == declared:
                return f"{'sa' if module is sa else 'postgresql'}.{own!r}".replace("astext_type=Text()", "")
        return f"Declared({column.type!r})"

    def _column(self, table: Table, column: Column) -> str:
        arguments = [repr(column.name), self._type(column)]
        if column.identity in (Identity.ALWAYS, Identity.BY_DEFAULT):
            arguments.append(_call("sa.Identity", **_only(always=column.identity is Identity.ALWAYS)))
        elif column.default is not None:
            arguments.append(f"server_default=sa.text({column.default!r})")
        is_key = table.primary_key is not None and table.primary_key.columns == (column.name,)
        is_serial = is_key and column.datatype.family is Family.INTEGER and not column.identity
        return _call(
            "sa.Column", *arguments, nullable=not column.not_null, **({"autoincrement": False} if is_serial else {})
        )

    def _constraint(self, table: Table, each: ops.Constraint) -> str:
        is_named = self.ddl.alters or isinstance(each, Check) or each.is_named or not each.is_new
        name = [f"name={_name(each.name)}"] if each.name and is_named else []
        if isinstance(each, Check):
            return _call("sa.CheckConstraint", repr(self.ddl.unqualified(each.expression, table)), *name)
        if isinstance(each, UniqueKey):
            kind = "PrimaryKey" if each is table.primary_key else "Unique"
            return _call(f"sa.{kind}Constraint", *map(repr, each.columns), *name)
        parents = [f"{each.parent}.{column}" for column in each.parent_columns]
        return _call(
            "sa.ForeignKeyConstraint", repr(list(each.columns)), repr(parents), *name, **reference_options(each)
        )

    def _items(self, table: Table) -> list[str]:
        columns = (self._column(table, column) for column in table.columns)
        return [*columns, *(self._constraint(table, each) for each in table.constraints)]

    # Tables that SQLite builds again

    def batched(self, operations: Iterable[ops.Operation], tables: dict[TableName, Table]) -> Iterator[ops.Operation]:
        """With a batch for each table that is dropped and created again, where Alembic can alter it."""
        operations = list(operations)
        created = (each.table for each in operations if isinstance(each, ops.CreateTable) and each.table.name in tables)
        altered = {table.name for table in created if self._can_alter(tables[table.name], table)}
        for each in operations:
            if isinstance(each, ops.Drop) and each.kind == "TABLE" and each.target in altered:
                assert isinstance(each.target, TableName)
                triggers = (ops.Drop("TRIGGER", TableName(own.name)) for own in tables[each.target].triggers)
                emptying = ops.Run(f"DELETE FROM {self.ddl.table_name(each.target)}")
                yield from headed(f"Its rows are set aside, so {each.target} is altered empty.", [*triggers, emptying])
            elif isinstance(each, ops.CreateTable) and each.table.name in altered:
                # Otherwise the rename fails on any view of the table.
                yield ops.Run("PRAGMA legacy_alter_table = ON")
                yield Batch(each.table, old=tables[each.table.name])
                yield from (PartOfBatch("TABLE", each.table.name) for _ in range(2))
                yield ops.Run("PRAGMA legacy_alter_table = OFF")
            else:
                yield each

    def _can_alter(self, old: Table, new: Table) -> bool:
        lost = {*old.column_names} - {*new.column_names}
        return (
            self.ddl.keeps_row_ids
            and self._can_create(replace(new, checks=()))
            and not _BEYOND.search(self.ddl.definition(new))
            and not _has_escapes([*self._items(old), *self._items(new)])
            and [name for name in old.column_names if name not in lost]
            == [*new.column_names[: len(old.columns) - len(lost)]]
            and old.primary_key == new.primary_key
            and all(each in new.constraints or lost.intersection(each.columns) for each in old.constraints)
        )

    def _batch(self, old: Table, new: Table) -> Iterator[str]:
        kept = tuple(each for each in new.constraints if each in old.constraints and not isinstance(each, Check))
        shown = (c if c.name in new.column_names else replace(c, default=None) for c in old.columns)
        items = [*(self._column(new, column) for column in shown), *(self._constraint(new, each) for each in kept)]
        table = _call("sa.Table", repr(new.name.name), "sa.MetaData()", *items)
        options = {"table_kwargs": own} if (own := self._options(new)) else {}
        yield f"table = {table}"
        checks = "".join(f"{self._constraint(new, each)}, " for each in new.checks)  # a batch drops those with no name
        arguments = repr(new.name.name), "copy_from=table", *[f"table_args=({checks})"] * bool(checks)
        opening = _call("op.batch_alter_table", *arguments, recreate="always", **options)
        calls = [f"    batch_op.{call}" for call in self._alterations(old, new)]
        yield from [f"with {opening} as batch_op:", *calls] if calls else [f"with {opening}:", "    pass"]

    def _alterations(self, old: Table, new: Table) -> Iterator[str]:
        yield from (_call("drop_column", repr(name)) for name in old.column_names if name not in new.column_names)
        for column in new.columns:
            if column.name not in old.column_names:
                yield _call("add_column", self._column(new, column))
            elif self._column(new, was := old.column(column.name)) != self._column(new, column):
                default = "None" if column.default is None else f"sa.text({column.default!r})"
                changes = [f"type_={self._type(column)}"] * (was.type != column.type)
                changes += [f"server_default={default}"] * (was.default != column.default)
                yield _call("alter_column", repr(column.name), *changes, nullable=not column.not_null)
        for number, each in enumerate(each for each in new.constraints if each not in old.constraints):
            name = _name(each.name or f"{new.name.name}_key_{number}")
            if isinstance(each, ForeignKey):
                yield _call("create_foreign_key", name, *_ends(each), **reference_options(each))
            elif isinstance(each, UniqueKey):
                yield _call("create_unique_constraint", name, repr(list(each.columns)))


def _ends(key: ForeignKey) -> tuple[str, ...]:
    return repr(key.parent.name), repr(list(key.columns)), repr(list(key.parent_columns))


def _can_refer(key: ForeignKey) -> bool:
    """SQLAlchemy finds a parent's parts by the dots between them."""
    names = (key.parent.name, key.parent.schema, *key.parent_columns)
    return bool(key.parent_columns) and "." not in "".join(names) and not key.clause.endswith("NOT VALID")


def _is_plain(column: Column) -> bool:
    """Whether one statement adds it. A domain may need a second."""
    return column.default is None and not column.generated and column.type == column.datatype.text
