"""The rows that a finding concerns, each with the key by which to find it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.audit.findings import Offenders
from unjoin.audit.samples import grouped_rows, rows_at
from unjoin.audit.scopes import Subject
from unjoin.checks.grouping import Grouping
from unjoin.discovery.memory import MemoryRelation
from unjoin.engines import Engine
from unjoin.schema import Table
from unjoin.text import clipped
from unjoin.theory.dependencies import Columns

MOST = 6
_LEADING = 3
"""Columns that stand for the key of a table which has none."""
_VALUES_AT_ONCE = 4096

Found = tuple[Offenders, ...]


def having(subject: Subject, cells: Iterable[Mapping[str, Any]], wrong: Columns, shown: Columns = ()) -> Found:
    """Rows that have some cells, as many for each set of them as there is room for."""
    held, wanted = subject.relation.held, list(cells)[:MOST]
    rows = [row for each in wanted for row in _matching(held, each)[: MOST // len(wanted)].tolist()]
    return _at(subject, rows, (*shown, *wrong), wrong)


def leading(subject: Subject, columns: Columns, wrong: Columns = ()) -> Found:
    """The first rows with a value, for a flaw that every row has."""
    held = subject.relation.held
    [last] = held.positions(columns[-1:])
    return _at(subject, np.flatnonzero(held.codes[last] != held.columns[last].null)[: MOST // 2], columns, wrong)


def repeating(subject: Subject, lhs: Columns, rhs: Columns) -> Found:
    """Rows that agree in some columns, and so say the same again."""
    return _at(subject, grouped_rows(subject.relation, lhs), lhs + rhs, ())


def selected(engine: Engine, table: Table, rows: exp.Select, wrong: Columns) -> Found:
    """Some rows of a query that has all the table's columns."""
    grouping, key = Grouping(engine, table), next(iter(table.keys), ())
    names = _shown(table, key, wrong)
    query = sql.rows_of(sql.subquery(rows, "t"), None, *grouping.shown(names, "t"))
    found = engine.query(grouping.first(query, grouping.identities(names, "t"), MOST))
    examples = tuple(dict(zip(names, map(clipped, row), strict=True)) for row in found)
    return (Offenders(key, wrong, examples),) * bool(examples)


def _at(subject: Subject, rows: Iterable[int], columns: Columns, wrong: Columns) -> Found:
    table, key = subject.table, _key(subject)
    examples = rows_at(subject.relation, rows, _shown(table, key, columns))
    return (Offenders(key, wrong, examples),) * bool(examples)


def _key(subject: Subject) -> Columns:
    """The declared one, or else that which a plan would declare."""
    table = subject.table
    return table.keys[0] if table.keys else next((k.columns for k in subject.keys_to_declare if k.is_primary), ())


def _shown(table: Table, key: Columns, columns: Sequence[str]) -> Columns:
    return tuple(dict.fromkeys([*(key or table.column_names[:_LEADING]), *columns]))


def _matching(relation: MemoryRelation, cells: Mapping[str, Any]) -> np.ndarray[Any, Any]:
    rows = np.arange(relation.rows)
    for position, value in zip(relation.positions(cells), cells.values(), strict=True):
        rows = rows[relation.codes[position, rows] == _code(relation, position, value)]
    return rows


def _code(relation: MemoryRelation, position: int, value: object) -> int:
    """That of a value, or -1. By its `repr`, since Python calls 1 and 1.0 equal."""
    dictionary = relation.columns[position].dictionary
    for start in range(0, len(dictionary), _VALUES_AT_ONCE):
        values = dictionary.values(np.arange(start, min(start + _VALUES_AT_ONCE, len(dictionary)), dtype=np.int32))
        for code, other in enumerate(values, start):
            if other == value and repr(other) == repr(value):
                return code
    return -1
