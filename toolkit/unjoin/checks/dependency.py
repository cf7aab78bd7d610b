"""Whether one dependency holds in a whole table, decided by the table's own engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from types import MappingProxyType
from typing import Any

from sqlglot import exp

from unjoin.checks.functional import FunctionalTest
from unjoin.checks.grouping import Grouping
from unjoin.checks.joining import MOST_COUNTED, JoinTest
from unjoin.checks.multivalued import MultivaluedTest
from unjoin.documents import fields
from unjoin.engines import Engine
from unjoin.engines.base import Row
from unjoin.errors import UnjoinError
from unjoin.results import Result
from unjoin.runtime import progress
from unjoin.schema import Table, TableName
from unjoin.text import counted, fresh
from unjoin.theory import JD, MVD, Dependency, Request

MOST_BLOCKS = 50
"""In one MVD. Each is a table in the join, and SQLite joins 64."""
MOST_PARTS = 20
"""In one join dependency. The search finds no more, and the query doubles with each cycle that it closes."""


@dataclass(frozen=True, repr=False)
class CheckResult(Result):
    table: TableName
    dependency: Dependency | Request
    holds: bool
    failing_groups: int = 0
    """Values of the left side, or of the key, for which it fails."""
    missing_rows: int = 0
    """Rows that an MVD or a join dependency implies and the table lacks."""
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
    more_missing: bool = False
    """A join dependency implies more rows than `missing_rows`, at which the counting stopped."""

    def to_document(self) -> dict[str, Any]:
        return fields(self) | {"dependency": str(self.dependency)}

    @property
    def counted_witnesses(self) -> tuple[dict[str, Any], ...]:
        """The witnesses, each with its number of rows where that is known."""
        pairs = zip_longest(self.witnesses, self.witness_counts)
        return tuple({**row} if count is None else {**row, fresh("rows", row): count} for row, count in pairs)

    @property
    def lack(self) -> str:
        """The missing rows, in words."""
        return f"{'more than ' * self.more_missing}{counted(self.missing_rows, 'row')} that the table lacks"


def resolved(table: Table, dependency: Dependency) -> Dependency:
    """Spell a dependency's columns as the table does, or raise with a suggestion."""
    dependency = dependency.renamed(lambda name: table.column(name).name)
    if isinstance(dependency, MVD):
        blocks = dependency.spelled_out(table.column_names).blocks
        if len(blocks) > MOST_BLOCKS:
            raise UnjoinError(f"an MVD may have at most {MOST_BLOCKS} blocks; test them a few at a time")
        if sum(map(len, blocks)) > len(set().union(*blocks)):
            raise UnjoinError(f"a column stands on both sides of a | in {dependency}; name it once")
    if isinstance(dependency, JD) and len(dependency.parts) > MOST_PARTS:
        raise UnjoinError(f"a join dependency may have at most {MOST_PARTS} parts; merge some of them")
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
    groups = missing = conflicting = to_change = 0
    more = False
    rows: Sequence[Row] = ()
    with engine.snapshot(), progress.task(f"Checking {dependency}"):
        if isinstance(test, JoinTest):
            missing, more = test.count()
            if missing and witnesses:
                rows = [(*row, 0) for row in test.witnesses(witnesses, are_many=missing >= MOST_COUNTED)]
        elif isinstance(test, MultivaluedTest):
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
        holds=not (groups or missing),
        failing_groups=groups,
        missing_rows=missing,
        conflicting_rows=conflicting,
        rows_to_change=to_change,
        witnesses=tuple(MappingProxyType(dict(zip(test.columns, row[:-1], strict=True))) for row in rows),
        witness_counts=tuple(int(row[-1]) for row in rows),
        sql=query_text(engine, table, dependency),
        more_missing=more,
    )


def _test(engine: Engine, table: Table, dependency: Dependency) -> FunctionalTest | MultivaluedTest | JoinTest:
    table.require_readable()
    grouping = Grouping(engine, table)
    if isinstance(dependency, JD):
        return JoinTest(grouping, dependency)
    return (
        MultivaluedTest(grouping, dependency) if isinstance(dependency, MVD) else FunctionalTest(grouping, dependency)
    )
