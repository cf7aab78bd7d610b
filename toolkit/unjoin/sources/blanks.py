"""Blanks that stand for the value above them, as in a report or a pivot table."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from unjoin.engines.connection import Row
from unjoin.sources.cells.spelling import trimmed


def filled_down(query: str, width: int, places: Collection[int]) -> str:
    """The query, with the blanks of some columns filled."""
    is_filled = trimmed("CAST(c{0} AS VARCHAR)") + " <> ''"
    above = f"last_value(CASE WHEN {is_filled} THEN c{{0}} END IGNORE NULLS) OVER (ORDER BY place) AS c{{0}}"
    cells = ", ".join((above if i in places else "c{0}").format(i) for i in range(width))
    return f"SELECT {cells} FROM (SELECT *, row_number() OVER () AS place FROM ({query})) ORDER BY place"


def as_above(rows: Sequence[Row]) -> list[int]:
    """The columns that are filled only in the first row of each group, while some other is always filled.

    The groups are those of the first column: it is one of these itself, or changes just where they are filled.
    """
    if len(rows) < 3:
        return []
    patterns: dict[tuple[bool, ...], list[int]] = defaultdict(list)
    for i, column in enumerate(zip(*rows, strict=True)):
        patterns[tuple(cell is not None for cell in column)].append(i)
    if (True,) * len(rows) not in patterns:
        return []
    leading = [row[0] for row in rows]
    starts = tuple(cell is not None and (i == 0 or cell != leading[i - 1]) for i, cell in enumerate(leading))
    is_outline = None in leading
    if is_outline:
        starts = tuple(cell is not None for cell in leading)
    group = patterns.get(starts, [])
    values = [cell for cell in leading if cell is not None]
    is_common = starts.count(False) >= max(2, len(rows) / 5) and starts.count(True) > 1
    is_telling = len(group) > 1 or (
        is_outline and 2 * len(set(values)) > len(values) and starts.count(False) >= len(rows) / 2
    )
    return group if starts[0] and is_common and is_telling else []
