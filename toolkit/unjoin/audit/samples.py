"""A few rows that show what is said of a table."""

from collections.abc import Iterable, Sequence

import numpy as np

from unjoin.audit.findings import Example
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.text import clipped, fresh
from unjoin.theory.dependencies import Columns

_SAMPLE_ROWS = 6


def table_sample(relation: Relation, repeating: Columns | None) -> tuple[Example, ...]:
    """The first rows or, better, some that agree in the columns which lead to repetition."""
    rows = () if repeating is None else grouped_rows(relation, repeating)
    return rows_at(relation, rows or range(min(relation.held.rows, _SAMPLE_ROWS)), relation.names)


def rows_at(relation: Relation, rows: Iterable[int], columns: Columns) -> tuple[Example, ...]:
    """`rows` are positions among those held."""
    relation, chosen = relation.held, np.fromiter(rows, np.intp)
    cells = [relation.columns[i].dictionary.values(relation.codes[i, chosen]) for i in relation.positions(columns)]
    return tuple(dict(zip(columns, map(clipped, row), strict=True)) for row in zip(*cells, strict=True))


def most_repeated(relation: Relation, columns: Columns, most: int) -> tuple[Example, ...]:
    """The values of some columns that recur most, each with its number of rows."""
    values, sizes = relation.tally(relation.positions(columns), most)
    tally = fresh("rows", columns)
    examples = rows_at(values, np.flatnonzero(sizes > 1), columns)
    return tuple({**example, tally: int(size)} for example, size in zip(examples, sizes, strict=False))


def grouped_rows(relation: Relation, by: Columns) -> Sequence[int]:
    """The first rows of the first groups that have several."""
    groups = relation.held.groups(relation.positions(by))
    rows: list[int] = []
    for first in np.sort(groups.first_rows[groups.sizes > 1])[:_SAMPLE_ROWS]:
        if len(rows) < _SAMPLE_ROWS - 1:
            rows += np.flatnonzero(groups.of_row == groups.of_row[first])[: _SAMPLE_ROWS // 2].tolist()
    return rows[:_SAMPLE_ROWS]


def corners(relation: MemoryRelation, lhs: Columns, one: str, other: str) -> Sequence[int]:
    """Rows of one group that pair two values of one column with two of another, which shows a product."""
    groups, sides = relation.groups(relation.positions(lhs)), relation.positions([one, other])
    fewest = relation.shapes(relation.positions(lhs), zip(sides)).sides.min(axis=0)
    rows = np.flatnonzero(groups.of_row == groups.of_row[np.argmax(fewest[groups.of_row] > 1)])
    for codes in (relation.codes[side] for side in sides):
        rows = rows[np.isin(codes[rows], list(dict.fromkeys(codes[rows].tolist()))[:2])]
    return sorted(rows.tolist(), key=lambda row: [relation.codes[side][row] for side in sides])[:4]
