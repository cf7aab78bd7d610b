"""inspect, check, and verify within one database."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from unjoin.api.base import Verbs
from unjoin.errors import UnjoinError

if TYPE_CHECKING:
    from unjoin.checks import CheckResult, Verification
    from unjoin.checks.inspection import Inspection
    from unjoin.planning.assumptions import Assumptions
    from unjoin.schema import Table
    from unjoin.theory import Dependency, Request


def witness_count(witnesses: int) -> int:
    if not 0 <= witnesses < 2**63:
        raise UnjoinError(f"witnesses cannot be {witnesses}; give the number of rows to show, 0 or more")
    return witnesses


class Checking(Verbs):
    def inspect(self, *tables: str) -> Inspection:
        """Describe some tables and views, or all: columns, keys, indexes, triggers and row counts."""
        from unjoin.checks.inspection import inspect

        with self.engine.snapshot():
            return inspect(self.engine, tables)

    def check(self, table: str, dependency: str | Dependency | None = None, *, witnesses: int = 5) -> CheckResult:
        """Test `a -> b`, `a ->> b`, `join(a, b | b, c | a, c)`, `key(a, b)` or `link(a) -> t(b)`.

        The result has some of the rows that break it. Where there is one table, the dependency alone will do.
        """
        from unjoin.checks import check
        from unjoin.checks.references import check_link
        from unjoin.theory import Request

        with self.engine.snapshot():
            found, statement = self._subject(table, dependency)
            if isinstance(statement, Request):
                return check_link(self.engine, found, statement, witnesses=witness_count(witnesses))
            return check(self.engine, found, statement, witnesses=witness_count(witnesses))

    def check_assumed(self, config: str | PathLike[str], *tables: str, witnesses: int = 5) -> Assumptions:
        """Test every dependency, key and link that an unjoin.toml assumes of some tables, or of all.

        Once a migration has moved the columns of one, it is tested on the flat view.
        """
        from unjoin.planning.assumptions import check_assumed
        from unjoin.planning.config import load_steering

        with self.engine.snapshot():
            return check_assumed(self.engine, load_steering(config), tables, witness_count(witnesses))

    def check_sql(self, table: str, dependency: str | Dependency | None = None) -> str:
        """The query that lists the rows which break a dependency, without running it."""
        from unjoin.checks.dependency import query_text
        from unjoin.checks.references import orphans_text
        from unjoin.theory import Request

        with self.engine.snapshot():
            found, statement = self._subject(table, dependency)
            if isinstance(statement, Request):
                return orphans_text(self.engine, found, statement)
            return query_text(self.engine, found, statement)

    def _subject(self, table: str, dependency: str | Dependency | None) -> tuple[Table, Dependency | Request]:
        from unjoin.checks.references import resolved_link
        from unjoin.theory.requests import Request, parse_statement

        if dependency is None:
            if any(table.casefold() == str(each.name).casefold() for each in self.engine.catalog.tables):
                raise UnjoinError(f'nothing says what to check in {table}; add a dependency, such as "a -> b"')
            table, dependency = self._named(parse_statement(table)[0]), table
        found = self.engine.catalog.table(table)
        scope, read = parse_statement(dependency) if isinstance(dependency, str) else (None, dependency)
        if scope is not None and scope.casefold() not in (table.casefold(), str(found.name).casefold()):
            raise UnjoinError(f'"{scope}:" is not the table {found.name}; put a name with a colon in double quotes')
        return found, resolved_link(self.engine.catalog, found, read) if isinstance(read, Request) else read

    def verify_parts(self, table: str, parts: Sequence[str], *, witnesses: int = 5) -> Verification:
        """Compare a table, row for row, with the natural join of some others."""
        from unjoin.checks import compare_parts

        if not parts:
            raise UnjoinError('name the parts as a list of tables, such as ["Where", "Flowers"]')
        with self.engine.snapshot():
            catalog = self.engine.catalog
            return compare_parts(
                self.engine, catalog.table(table), catalog.select(parts), witnesses=witness_count(witnesses)
            )
