"""The commands and queries that findings offer. What a kind of change can do is offered as a command to plan it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.audit.findings import Example, Finding
from unjoin.checks.references import is_orphan, orphans
from unjoin.engines import Engine
from unjoin.schema import Catalog, Table, TableName
from unjoin.text import command_line
from unjoin.theory import FD, Key, Request
from unjoin.theory.dependencies import spell

_DEFAULT_CONFIG = "unjoin.toml"
_LINE_BREAK = re.compile(r"\r\n?|\n")
"""Each ends a comment, and a name may have one."""


@dataclass(frozen=True)
class Remedies:
    engine: Engine
    catalog: Catalog
    config: str = ""
    """The steering file, which a plan needs if it is to agree with the audit."""

    def completed(self, finding: Finding) -> Finding:
        """With the one command that plans all its changes. A view can have none, nor Spark a key or an index."""
        changes = [each for each in finding.changes if self._can_change(*each)]
        return replace(finding, command=self._planned(changes)) if changes else finding

    def _can_change(self, table: TableName, statement: Key | Request) -> bool:
        has_keys = self.engine.declares_keys or not self.engine.is_database
        is_ordinary = self.catalog.by_name[table].type == "table" or not self.engine.is_database
        return is_ordinary and (has_keys or _kind(statement) not in ("key", "link", "index"))

    def planned(self, table: Table, *statements: Key | Request) -> str:
        """The command that plans some changes of one kind, and leaves the table's flaws of other kinds."""
        return self._planned([(table.name, each) for each in statements])

    def surrogate(self, table: Table) -> str | None:
        """The command that numbers the rows of a table which has no natural key."""
        return self.plan(table, "--only", "key") if self._can_change(table.name, Key(table.column_names)) else None

    def _planned(self, changes: Sequence[tuple[TableName, Key | Request]]) -> str:
        tables = list(dict.fromkeys(self.catalog.spelling(table) for table, _ in changes))
        options = ["--only", _kind(changes[0][1])]
        for table, statement in changes:
            options += ("--assume", f"{spell([self.catalog.spelling(table)])}: " * (len(tables) > 1) + str(statement))
        return self._plan(tables, options)

    def plan(self, table: Table, *options: str) -> str:
        return self._plan([self.catalog.spelling(table.name)], list(options))

    def _plan(self, tables: list[str], options: list[str]) -> str:
        if not self.config and Path(_DEFAULT_CONFIG).exists():
            options += ("--no-config",)
        elif self.config not in ("", _DEFAULT_CONFIG):
            options += ("--config", self.config)
        return command_line("plan", [*self.engine.arguments, *tables], options)

    def command(self, verb: str, table: Table, *words: str) -> str:
        return command_line(verb, [*self.engine.arguments, self.catalog.spelling(table.name), *words])

    def repair(self, table: Table, assumed: Sequence[FD] = (), *, majority: bool = False) -> str | None:
        """None for a view, which no script can change. Only a copy goes by `majority`: a script leaves the choice."""
        engine, arguments = self.engine, [*self.engine.arguments, self.catalog.spelling(table.name)]
        options = [word for each in assumed for word in ("--assume", str(each))]
        if engine.is_database:
            return command_line("repair", arguments, [*options, "-o", "repair.sql"]) if table.type == "table" else None
        name = "voted" if majority else "mended"
        copy = ["-o", name if engine.files[1:] else f"{name}_{engine.files[0].name}"] if engine.files else []
        return command_line("repair", arguments, [*options, *["--majority"] * majority, *copy])

    def for_orphans(self, table: Table, link: Request) -> tuple[str, str]:
        """A remedy and its SQL: a query that lists them and, commented out, a statement that leaves none."""
        listing, advice = self.query(orphans(self.engine, table, link)), "Restore the parents, or repoint"
        if not (self.engine.is_database and self.engine.declares_keys and table.type == "table"):
            return f"{advice} or delete these rows.", listing
        keyed = table.primary_key.columns if table.primary_key else ()
        optional = [c.name for c in map(table.column, link.columns) if not (c.not_null or c.generated)]
        cleared = {name: exp.Null() for name in optional if name not in keyed}
        target, condition = sql.table(table.name), is_orphan(self.engine, table, link)
        statement = sql.update(target, cleared, condition) if cleared else sql.delete(target, condition)
        effect = "sets their reference to NULL" if cleared else "deletes them"
        return (
            f"{advice} the rows that the query lists. Failing that, remove the dashes from the rest, which {effect}.",
            listing + _LINE_BREAK.sub(r"\g<0>-- ", "\n" + self.query(statement)),
        )

    def query(self, query: exp.Expr) -> str:
        text = self.engine.render(query)
        return (text if len(text) < 76 else self.engine.render(query, pretty=True)) + ";"

    def rows_where(self, table: Table, condition: exp.Expr) -> str:
        """A query of the table, as `t`."""
        return self.query(sql.select(exp.Star()).from_(sql.table(table.name, "t")).where(condition))

    def insert(self, table: Table, rows: Sequence[Example]) -> str | None:
        """None unless the engine can run it, and the rows are whole and made of text and integers."""
        is_plain = all(type(value) in (str, int, type(None)) for row in rows for value in row.values())
        is_writable = self.engine.is_database and self.engine.declares_keys and table.type == "table"
        if not (is_plain and is_writable and rows[0].keys() == {c.name for c in table.columns if not c.generated}):
            return None
        values = exp.Values(expressions=[exp.Tuple(expressions=[*map(sql.literal, row.values())]) for row in rows])
        return self.query(sql.insert(table.name, rows[0], values))

    def set_null(self, table: Table, column: str, texts: list[str]) -> str | None:
        """None where the engine or the file cannot run it."""
        condition = exp.In(this=sql.column(column, table.name.name), expressions=list(map(sql.literal, texts)))
        update = sql.update(sql.table(table.name), {column: exp.Null()}, condition)
        return self.engine.render(update) + ";" if self.engine.declares_keys and table.type == "table" else None


def _kind(statement: Key | Request) -> str:
    return "key" if isinstance(statement, Key) else statement.change_kind
