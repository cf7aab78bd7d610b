"""inspect, check, and verify within one database."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from unjoin.api.base import Verbs
from unjoin.errors import UnjoinError

if TYPE_CHECKING:
    from unjoin.checks import CheckResult, Verification
    from unjoin.checks.inspection import Inspection
    from unjoin.schema import Table
    from unjoin.theory import Dependency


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

    def check(self, table: str, dependency: str | Dependency, *, witnesses: int = 5) -> CheckResult:
        """Test `a -> b`, `a ->> b`, `join(a, b | b, c | a, c)` or `key(a, b)`, with some rows that break it."""
        from unjoin.checks import check

        with self.engine.snapshot():
            return check(self.engine, *self._subject(table, dependency), witnesses=witness_count(witnesses))

    def check_sql(self, table: str, dependency: str | Dependency) -> str:
        """The query that lists the rows which break a dependency, without running it."""
        from unjoin.checks.dependency import query_text

        with self.engine.snapshot():
            return query_text(self.engine, *self._subject(table, dependency))

    def _subject(self, table: str, dependency: str | Dependency) -> tuple[Table, Dependency]:
        from unjoin.theory.syntax import parse_scoped

        found = self.engine.catalog.table(table)
        if isinstance(dependency, str):
            scope, dependency = parse_scoped(dependency)
            if scope is not None and scope.casefold() not in (table.casefold(), str(found.name).casefold()):
                raise UnjoinError(f'"{scope}:" is not the table {found.name}; put a name with a colon in double quotes')
        return found, dependency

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
