"""Whether one dependency holds in a whole table, decided by the table's own engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from sqlglot import exp

from unjoin import progress
from unjoin.checks.functional import FunctionalTest
from unjoin.checks.grouping import Grouping
from unjoin.checks.multivalued import MultivaluedTest
from unjoin.documents import fields
from unjoin.engines import Engine
from unjoin.engines.base import Row
from unjoin.errors import UnjoinError
from unjoin.schema import Table, TableName
from unjoin.theory import MVD, Dependency

MOST_BLOCKS = 50
"""In one MVD. Each is a table in the join, and SQLite joins 64."""


@dataclass(frozen=True)
class CheckResult:
    table: TableName
    dependency: Dependency
    holds: bool
    failing_groups: int = 0
    """Values of the left side, or of the key, for which it fails."""
    missing_rows: int = 0
    """Rows that an MVD implies and the table lacks."""
    conflicting_rows: int = 0
    """Rows in the failing groups of an FD or key."""
    rows_to_change: int = 0
    """The fewest of the conflicting rows that would have to change or go."""
    witnesses: tuple[Mapping[str, Any], ...] = ()
    """Some of the missing or conflicting rows, in the dependency's columns."""
    witness_counts: tuple[int, ...] = ()
    """How many of the table's rows have each witness's values."""
    sql: str = ""
    """A query that lists every witness."""

    def to_document(self) -> dict[str, Any]:
        return fields(self) | {"dependency": str(self.dependency)}


def resolved(table: Table, dependency: Dependency) -> Dependency:
    """Spell a dependency's columns as the table does, or raise with a suggestion."""
    dependency = dependency.renamed(lambda name: table.column(name).name)
    if isinstance(dependency, MVD):
        blocks = dependency.spelled_out(table.column_names).blocks
        if len(blocks) > MOST_BLOCKS:
            raise UnjoinError(f"an MVD may have at most {MOST_BLOCKS} blocks; test them a few at a time")
        if sum(map(len, blocks)) > len(set().union(*blocks)):
            raise UnjoinError(f"a column stands on both sides of a | in {dependency}; name it once")
    return dependency


def query(engine: Engine, table: Table, dependency: Dependency) -> exp.Select:
    """The query whose rows break a dependency: none, if it holds."""
    return _test(engine, table, resolved(table, dependency)).query()


def query_text(engine: Engine, table: Table, dependency: Dependency) -> str:
    """The same query, as the engine's own shell runs it."""
    return engine.render(query(engine, table, dependency), pretty=True, copy=False) + ";"


def check(engine: Engine, table: Table, dependency: Dependency, *, witnesses: int = 5) -> CheckResult:
    """Test a dependency, counting what breaks it and fetching up to `witnesses` examples."""
    dependency = resolved(table, dependency)
    test = _test(engine, table, dependency)
    missing = conflicting = to_change = 0
    rows: Sequence[Row] = ()
    with engine.snapshot(), progress.task(f"Checking {dependency}"):
        if isinstance(test, MultivaluedTest):
            groups, missing = test.count()
            if groups and witnesses:
                rows = [(*row, 0) for row in test.witnesses(witnesses)]
        else:
            groups, conflicting, to_change = test.count()
            if groups and witnesses:
                rows = engine.query(test.query(witnesses))
    return CheckResult(
        table.name,
        dependency,
        holds=not groups,
        failing_groups=groups,
        missing_rows=missing,
        conflicting_rows=conflicting,
        rows_to_change=to_change,
        witnesses=tuple(MappingProxyType(dict(zip(test.columns, row[:-1], strict=True))) for row in rows),
        witness_counts=tuple(int(row[-1]) for row in rows),
        sql=query_text(engine, table, dependency),
    )


def _test(engine: Engine, table: Table, dependency: Dependency) -> FunctionalTest | MultivaluedTest:
    table.require_readable()
    grouping = Grouping(engine, table)
    return (
        MultivaluedTest(grouping, dependency) if isinstance(dependency, MVD) else FunctionalTest(grouping, dependency)
    )
