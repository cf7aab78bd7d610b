"""Inclusion dependencies between tables, ranked as likely foreign keys.

Every column of small integers is included in some `id`, so inclusion alone proposes nothing: the names must agree,
or the values must be unlikely to fit by accident. Candidates come from indexes of the keys, never from all pairs of
columns, and each is then tested on all its values.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unjoin import progress
from unjoin.discovery.leads import Lead, Side, is_referable, leads, parent_keys
from unjoin.discovery.limits import Limits
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.errors import QueryError
from unjoin.schema import Table, TableName
from unjoin.theory.dependencies import Columns, spell

_LEAST_SCORE = 0.5
_WITNESSES = 5


@dataclass(frozen=True)
class Inclusion:
    """The values of some columns are those of a key. Rows with a NULL in them do not count, as in SQL."""

    table: TableName
    columns: Columns
    parent: TableName
    parent_columns: Columns
    score: float
    """From 0.5 to 1. It ranks proposals, and is not a probability."""
    reasons: tuple[str, ...]
    declared: bool
    values: int
    """The distinct values that refer to the parent."""
    coverage: float
    """The share of the parent's rows that are referred to."""
    orphan_rows: int
    """The rows whose value the parent lacks. The dependency is exact only where this is 0."""
    orphans: tuple[Mapping[str, Any], ...]

    def __str__(self) -> str:
        return f"{self.table}({spell(self.columns)}) -> {self.parent}({spell(self.parent_columns)})"


def foreign_keys(
    engine: Engine,
    tables: Sequence[Table] | None = None,
    relations: Mapping[TableName, Relation] | None = None,
    limits: Limits | None = None,
) -> tuple[Inclusion, ...]:
    """The likely foreign keys from some tables, or all, to any table, best first and declared ones included.

    `relations` holds tables that are read already. Those that cannot be read are passed over.
    """
    everything = {table.name: table for table in (*engine.catalog.select(), *(tables or ()))}
    asked = everything.keys() if tables is None else {table.name for table in tables}
    children: list[Side] = []
    keys: list[Side] = []
    with progress.task("Looking for foreign keys", len(everything)) as advance:
        for name, table in everything.items():
            if limits and limits.expired:
                break
            relation = (relations or {}).get(name) or _read(engine, table, keys_only=name not in asked)
            if relation and relation.rows:
                keys += parent_keys(table, relation)
                if name in asked:
                    columns = (column for column in relation.names if is_referable(table.column(column)))
                    children += (Side(table, relation, (column,)) for column in columns)
            advance(1)
        return _chosen(list(_tested(leads(children, keys))))


def _read(engine: Engine, table: Table, *, keys_only: bool) -> Relation | None:
    declared = {name for key in table.keys for name in key}
    wanted = declared if keys_only and table.primary_key else table.column_names
    columns = [column.name for column in table.columns if column.name in wanted and is_referable(column)]
    if table.unreadable or not columns:
        return None
    try:
        return Relation.of(engine.read(table, columns))
    except QueryError:
        return None


def _tested(candidates: Iterable[Lead]) -> Iterator[Inclusion]:
    """Test the leads one parent at a time, so that only one key's values are Python objects at once."""
    by_key: dict[Side, list[Lead]] = defaultdict(list)
    for lead in candidates:
        by_key[lead.key].append(lead)
    for key, own in by_key.items():
        present = set(key.tuples())
        yield from filter(None, (_test(lead, present) for lead in own))


def _test(lead: Lead, present: set[tuple[Any, ...]]) -> Inclusion | None:
    child, key = lead.child, lead.key
    if not 0 < child.count <= len(present) * (1 + lead.tolerance) + 1:
        return None
    values = child.tuples()
    absent = np.array([value not in present for value in values])
    found, orphan_rows = int((~absent).sum()), int(child.rows_per_value[absent].sum())
    if min(orphan_rows / child.rows_per_value.sum(), absent.mean()) > lead.tolerance or found < 2 * absent.sum():
        return None
    coverage = found / len(present)
    score = lead.strength + 0.05 * coverage - 0.05 * bool(orphan_rows) - 0.2 * (not key.is_primary)
    if coverage < lead.least_coverage or score < _LEAST_SCORE:
        return None
    pairs = set(zip(child.columns, key.columns, strict=True))
    declared = any(
        known.parent == key.table.name and set(zip(known.columns, known.parent_columns, strict=False)) == pairs
        for known in child.table.foreign_keys
    )
    orphans = sorted((values[i] for i in np.flatnonzero(absent)), key=str)[:_WITNESSES]
    return Inclusion(
        child.table.name,
        child.columns,
        key.table.name,
        key.columns,
        score=round(min(score, 1), 3),
        reasons=(lead.reason,),
        declared=declared,
        values=found,
        coverage=coverage,
        orphan_rows=orphan_rows,
        orphans=tuple(dict(zip(child.columns, orphan, strict=True)) for orphan in orphans),
    )


def _chosen(inclusions: Sequence[Inclusion]) -> tuple[Inclusion, ...]:
    """Keep one parent for each column, one direction for each pair, and nothing that a composite key implies."""
    referring = {(found.table, found.columns) for found in inclusions}

    def preference(found: Inclusion) -> tuple[bool, float, str]:
        second_hand = (found.parent, found.parent_columns) in referring
        return not found.declared, 0.05 * second_hand - found.score, str(found)

    best: dict[tuple[TableName, frozenset[str]], Inclusion] = {}
    for found in sorted(inclusions, key=preference):
        reverse = best.get((found.parent, frozenset(found.parent_columns)))
        if not (reverse and (reverse.parent, reverse.parent_columns) == (found.table, found.columns)):
            best.setdefault((found.table, frozenset(found.columns)), found)
    implied = set()
    for found in best.values():
        for column, parent_column in zip(found.columns, found.parent_columns, strict=True):
            direct = best.get((found.table, frozenset([column])))
            onward = best.get((found.parent, frozenset([parent_column])))
            if len(found.columns) > 1 and direct and onward and direct.parent == onward.parent and not direct.declared:
                implied.add(str(direct))
    kept = (found for found in best.values() if str(found) not in implied)
    return tuple(sorted(kept, key=lambda found: (-found.score, str(found))))
