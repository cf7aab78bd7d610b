"""The commands and choices that findings offer. What a kind of change can do is offered as a command to plan it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.audit.findings import Choice, Finding, Step
from unjoin.audit.statements import Statements
from unjoin.audit.ways import Action, Command, Rejection, Statement, Way, merged
from unjoin.engines import Engine
from unjoin.migration.amending import Amendment, is_possible, needs_rebuilding, script_for
from unjoin.schema import Catalog, Table, TableName
from unjoin.sources import options_of
from unjoin.text import IN_PYTHON, command_line
from unjoin.theory import Key, Request
from unjoin.theory.dependencies import spell
from unjoin.theory.requests import CHANGE_KINDS

_DEFAULT_CONFIG = "unjoin.toml"


@dataclass(frozen=True)
class Remedies:
    engine: Engine
    catalog: Catalog
    config: str = ""
    """The steering file, which a plan needs if it is to agree with the audit."""

    @cached_property
    def statements(self) -> Statements:
        return Statements(self.engine)

    def completed(self, finding: Finding) -> Finding:
        """With its ways written out, and the one command that plans all its changes."""
        planning = self.planning(*(each for each in finding.changes if self._can_change(*each)))
        choices = tuple(Choice(way.when, tuple(self._steps(way.actions))) for way in merged(finding.ways))
        return replace(finding, command=self._line(planning) if planning else finding.command, choices=choices)

    # What a rule may offer

    def way(self, when: str, *actions: Action | None) -> tuple[Way, ...]:
        """The way, or none unless every action is there and can be taken."""
        possible = tuple(each for each in actions if each and self._can_take(each))
        return (Way(when, possible),) * (0 < len(possible) == len(actions))

    def planning(self, *changes: tuple[TableName, Key | Request]) -> Command | None:
        """The command that plans some changes, and leaves the tables' flaws of other kinds."""
        if not changes or not all(self._can_change(*each) for each in changes):
            return None
        tables = tuple(dict.fromkeys(table for table, _ in changes))
        scopes = {table: f"{spell([self.catalog.spelling(table)])}: " * (len(tables) > 1) for table in tables}
        assumed = (("--assume", f"{scopes[table]}{statement}") for table, statement in changes)
        kinds = dict.fromkeys(_kind(statement) for _, statement in changes)
        return Command("plan", tables, (("--only", ",".join(kinds)), *assumed))

    def surrogate(self, table: Table) -> Command | None:
        """The command that numbers the rows of a table which has no natural key."""
        can = self._can_change(table.name, Key(table.column_names))
        return Command("plan", (table.name,), (("--only", "key"),)) if can else None

    def dropping(self, table: Table, name: str, when: str, *then: Action) -> tuple[Way, ...]:
        return self.way(when, Amendment(table.name, table.column(name)), *then)

    def allowing_null(self, table: Table, name: str, *, drops_default: bool = False) -> tuple[Amendment | None, ...]:
        """What must come before a column is set to NULL. None stands for what cannot be done."""
        column = table.column(name)
        if column.generated or (table.primary_key and name in table.primary_key.columns):
            return (None,)
        new = replace(column, not_null=False, default=None if drops_default else column.default)
        return (Amendment(table.name, column, new),) * (new != column)

    def plan(self, table: Table, *options: str) -> str:
        return self._line(Command("plan", (table.name,), (options,)))

    def line(self, command: Command | None) -> str | None:
        return self._line(command) if command and self._can_take(command) else None

    def check(self, table: Table, statement: object) -> str:
        arguments = [*self.engine.arguments, self.catalog.spelling(table.name), str(statement)]
        return command_line("check", arguments, self._reading)

    def query(self, query: exp.Expr) -> str:
        text = self.engine.render(query)
        return (text if len(text) < 76 else self.engine.render(query, pretty=True)) + ";"

    def rows_where(self, table: Table, condition: exp.Expr) -> str:
        """A query of the table, as `t`."""
        return self.query(sql.select(exp.Star()).from_(sql.table(table.name, "t")).where(condition))

    # What can be done

    @cached_property
    def repairs_directly(self) -> bool:
        """False for a dump, a zip file or a data frame, of which `repair` writes no copy."""
        if self.engine.is_database:
            return True
        from unjoin.sources.engine import SourceEngine
        from unjoin.sources.mending import originals

        return isinstance(self.engine, SourceEngine) and bool(originals(self.engine, self.catalog.tables, must=False))

    def _is_ordinary(self, table: TableName) -> bool:
        return self.catalog.by_name[table].type == "table" or not self.engine.is_database

    def _can_change(self, table: TableName, statement: Key | Request) -> bool:
        """A view can have no change, nor Spark a key or an index."""
        has_keys = self.engine.may_gain_keys
        return self._is_ordinary(table) and (has_keys or _kind(statement) not in ("key", "link", "index"))

    def _can_take(self, action: Action) -> bool:
        match action:
            case Amendment(table):
                return self._is_ordinary(table) and is_possible(self.engine, action)
            case Statement(table):
                is_writable = action.only_adds or self.engine.may_gain_keys
                return self._is_ordinary(table) and is_writable
            case Command(_, tables):
                return all(map(self._is_ordinary, tables))
        return True

    # Writing it out

    def _steps(self, actions: Sequence[Action]) -> Iterator[Step]:
        """SQL cannot change a file, so it works on a database that is made of the file first."""
        amendments = [each for each in actions if isinstance(each, Amendment)]
        statements = [each for each in actions if isinstance(each, Statement)]
        copy = None
        repairs = any(isinstance(each, Command) and each.verb == "repair" for each in actions)
        if not self.engine.is_database and (amendments or statements or (repairs and not self.repairs_directly)):
            copy = "copy.sqlite" if self.engine.declares_keys else "copy.duckdb"  # DuckDB takes no key that has orphans
            unchanged = ("--without", ",".join(CHANGE_KINDS), "-o", copy)
            yield Step("shell", self._line(Command("normalize", (), (unchanged,))))
        texts = [*([script_for(self.engine, amendments)] if amendments else ()), *(each.text for each in statements)]
        if texts:
            # A table's definition quotes its defaults and checks.
            has_values = needs_rebuilding(self.engine, amendments) or any(each.has_values for each in statements)
            yield Step("sql", "\n".join([f"-- Run this on {copy}."] * bool(copy) + texts), has_values)
        yield from (Step("shell", self._line(each, copy)) for each in actions if isinstance(each, Command))
        if rejections := [each for each in actions if isinstance(each, Rejection)]:
            yield Step("toml", "\n".join(self._sections(rejections)))

    def _sections(self, rejections: Sequence[Rejection]) -> Iterator[str]:
        for table in dict.fromkeys(each.table for each in rejections):
            own = [each.dependency for each in rejections if each.table == table]
            yield f"[tables.{_toml(self.catalog.spelling(table))}]\nreject = {_toml(own)}"

    def _line(self, command: Command, copy: str | None = None) -> str:
        """A file has no migration, so what would be planned for it is written as a new database."""
        engine, verb, options = self.engine, command.verb, [*chain(*command.options)]
        if not self.config and Path(_DEFAULT_CONFIG).exists():
            options += ("--no-config",)
        elif self.config not in ("", _DEFAULT_CONFIG):
            options += ("--config", self.config)
        if verb == "repair":
            files = () if engine.is_database or copy else engine.files
            options += ("-o", "mended" if files[1:] else f"mended_{files[0].name}" if files else "repair.sql")
        elif verb == "plan" and not engine.is_database and not copy:
            verb, options = "normalize", [*options, "-o", "normalized.db"]
        source, reading = ((copy,), ()) if copy else (engine.arguments, self._reading)
        return command_line(verb, [*source, *map(self.catalog.spelling, command.tables)], [*reading, *options])

    @cached_property
    def _reading(self) -> Sequence[str]:
        """The options that a command needs to read the files as the audit did."""
        options = options_of(self.engine)
        return options.words() if options and self.engine.arguments[0] != IN_PYTHON else ()


def _kind(statement: Key | Request) -> str:
    return "key" if isinstance(statement, Key) else statement.change_kind


def _toml(value: str | list[str]) -> str:
    """JSON's strings are TOML's, except that TOML forbids a bare DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
