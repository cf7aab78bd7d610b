"""A few rows that show what is said of a table."""

from collections.abc import Iterable, Sequence

import numpy as np

from unjoin.audit.findings import Example
from unjoin.discovery.relation import Relation
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns

_LONGEST = 200
"""Characters or bytes of one value."""


def rows_at(relation: Relation, rows: Iterable[int], columns: Columns) -> tuple[Example, ...]:
    chosen = np.fromiter(rows, np.intp)
    cells = [relation.columns[i].dictionary.values(relation.codes[i, chosen]) for i in relation.positions(columns)]
    return tuple(dict(zip(columns, map(clipped, row), strict=True)) for row in zip(*cells, strict=True))


def clipped(value: object) -> object:
    if isinstance(value, str) and len(value) > _LONGEST:
        return value[:_LONGEST] + "..."
    return value[:_LONGEST] if isinstance(value, bytes) else value


def most_repeated(relation: Relation, columns: Columns, most: int) -> tuple[Example, ...]:
    """The values of some columns that recur most, each with its number of rows."""
    groups = relation.groups(relation.positions(columns))
    recurring = np.flatnonzero(groups.sizes > 1)
    top = recurring[np.lexsort((groups.first_rows[recurring], -groups.sizes[recurring]))[:most]]
    tally = fresh("rows", columns)
    examples = rows_at(relation, groups.first_rows[top], columns)
    return tuple({**example, tally: int(size)} for example, size in zip(examples, groups.sizes[top], strict=True))


def grouped_rows(relation: Relation, by: Columns, most: int, each: int) -> Sequence[int]:
    """The first rows of the first groups that have several, up to `each` from one group."""
    groups = relation.groups(relation.positions(by))
    rows: list[int] = []
    for first in np.sort(groups.first_rows[groups.sizes > 1])[:most]:
        if len(rows) < most - 1:
            rows += np.flatnonzero(groups.of_row == groups.of_row[first])[:each].tolist()
    return rows[:most]
