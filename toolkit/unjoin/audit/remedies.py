"""The commands and statements that findings offer."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.schema import Table, TableName
from unjoin.text import fresh
from unjoin.theory import Key, Request
from unjoin.theory.dependencies import Columns
from unjoin.theory.requests import DROP_INDEX

_DEFAULT_CONFIG = "unjoin.toml"
_LONGEST_NAME = 55
"""PostgreSQL cuts names at 63 bytes."""


@dataclass(frozen=True)
class Remedies:
    """Each statement ends in a semicolon, and is None where the engine or the file cannot run it."""

    engine: Engine
    config: str = ""
    """The steering file, which a plan needs if it is to agree with the audit."""

    @cached_property
    def _taken(self) -> set[str]:
        """Tables and indexes share one space of names, which the indexes proposed so far have joined."""
        tables = self.engine.catalog.tables
        return {name.casefold() for table in tables for name in (table.name.name, *(i.name for i in table.indexes))}

    def plan(self, table: Table, *options: str) -> str:
        if not self.config and Path(_DEFAULT_CONFIG).exists():
            options += ("--no-config",)
        elif self.config not in ("", _DEFAULT_CONFIG):
            options += ("--config", self.config)
        return self.command("plan", table, options=options)

    def planned(self, table: Table, *statements: Key | Request) -> str:
        """The command that plans some changes of one kind, and leaves the table's other flaws."""
        first = statements[0]
        kind = "key" if isinstance(first, Key) else "index" if first.kind == DROP_INDEX else first.kind
        return self.plan(table, "--only", kind, *(word for each in statements for word in ("--assume", str(each))))

    def command(self, verb: str, table: Table, *words: str, options: tuple[str, ...] = ()) -> str:
        arguments = [self.engine.label, self.engine.catalog.spelling(table.name), *words]
        if any(argument.startswith("-") for argument in arguments):
            return shlex.join(["unjoin", verb, *options, "--", *arguments])
        return shlex.join(["unjoin", verb, *arguments, *options])

    def query(self, query: exp.Expr) -> str:
        text = self.engine.render(query)
        return (text if len(text) < 76 else self.engine.render(query, pretty=True)) + ";"

    def rows_where(self, table: Table, condition: exp.Expr) -> str:
        """A query of the table, as `t`."""
        return self.query(sql.select(exp.Star()).from_(sql.table(table.name, "t")).where(condition))

    def change(self, table: Table, statement: exp.Expr) -> str | None:
        if not self.engine.declares_keys or table.type != "table":
            return None
        return self.engine.render(statement) + ";"

    def create_index(self, table: Table, columns: Columns, *, unique: bool = False) -> str | None:
        stem = "_".join((table.name.name, *columns))[:_LONGEST_NAME]
        name = f"{stem}_{'key' if unique else 'idx'}"
        if name.casefold() in self._taken:
            name = fresh(name, self._taken)
        self._taken.add(name.casefold())
        index = exp.Index(
            this=sql.name(name), table=sql.table(table.name), params=exp.IndexParameters(columns=_names(columns))
        )
        return self.change(table, exp.Create(this=index, kind="INDEX", unique=unique))

    def drop_index(self, table: Table, index: str) -> str | None:
        return self.change(table, exp.Drop(tables=[sql.table(TableName(index, table.name.schema))], kind="INDEX"))

    def add_primary_key(self, table: Table, columns: Columns) -> str | None:
        if not self.engine.alters_keys:
            return None
        return self._alter(table, exp.AddConstraint(expressions=[exp.PrimaryKey(expressions=_names(columns))]))

    def add_foreign_key(self, table: Table, columns: Columns, parent: TableName, theirs: Columns) -> str | None:
        if not self.engine.alters_foreign_keys:
            return None
        reference = exp.Reference(this=exp.Schema(this=sql.table(parent), expressions=_names(theirs)))
        key = exp.ForeignKey(expressions=_names(columns), reference=reference)
        return self._alter(table, exp.AddConstraint(expressions=[key]))

    def set_null(self, table: Table, column: str, texts: list[str]) -> str | None:
        condition = exp.In(this=sql.column(column, table.name.name), expressions=list(map(sql.literal, texts)))
        assignment = exp.EQ(this=exp.Column(this=sql.name(column)), expression=exp.Null())
        update = exp.Update(this=sql.table(table.name), expressions=[assignment], where=exp.Where(this=condition))
        return self.change(table, update)

    def _alter(self, table: Table, action: exp.Expr) -> str | None:
        return self.change(table, exp.Alter(this=sql.table(table.name), kind="TABLE", actions=[action]))


def _names(columns: Columns) -> list[exp.Expr]:
    return [sql.name(column) for column in columns]
