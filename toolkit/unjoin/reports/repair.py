"""A repair, on the terminal."""

from collections.abc import Sequence

from unjoin.repair.corrections import Correction, Repair, TableRepair
from unjoin.reports.terminal import Screen, show_value
from unjoin.text import counted

_LEFT_SHOWN = 12
_CONTEXT = 9
"""Characters that are shown before the first difference between two long values."""


def show_repair(screen: Screen, repair: Repair, *, everything: bool = False) -> None:
    for table in repair.tables:
        if table.corrections or table.left:
            _show_table(screen, table, everything, names_file=len({each.file for each in repair.tables}) > 1)
    for name, reason in repair.skipped.items():
        screen.paragraph(f"Skipped {name}: {reason}.", hang=2)
    screen.paragraph(_verdict(repair))
    is_cut = any(len(each.left) > _LEFT_SHOWN or len(each.corrections) > len(_columns(each)) for each in repair.tables)
    if is_cut and not everything:
        screen.hint("--all shows every correction.")


def _show_table(screen: Screen, table: TableRepair, everything: bool, *, names_file: bool) -> None:
    place = f" in {table.file}" * names_file
    if table.corrections:
        screen.heading(
            f"{table.table}{place}: {counted(table.cells, 'cell')} to correct in {counted(table.rows, 'row')}"
        )
        if everything:
            _show_each(screen, table, table.corrections)
        else:
            rows = (
                [name, f"{sum(each.rows for each in own):,}", *_pair(own[0])] for name, own in _columns(table).items()
            )
            screen.table(["column", "cells", "such as", "becomes"], rows, right=[1], indent=2)
        screen.line()
    if table.left:
        screen.heading(f"{table.table}{place}: {counted(sum(each.rows for each in table.left), 'cell')} left to you")
        _show_each(screen, table, table.left if everything else table.left[:_LEFT_SHOWN])
        if len(table.left) > _LEFT_SHOWN and not everything:
            screen.line(f"and {len(table.left) - _LEFT_SHOWN:,} more", indent=2)
        screen.line()


def _columns(table: TableRepair) -> dict[str, list[Correction]]:
    columns: dict[str, list[Correction]] = {}
    for each in table.corrections:
        columns.setdefault(each.column, []).append(each)
    return columns


def _show_each(screen: Screen, table: TableRepair, corrections: Sequence[Correction]) -> None:
    for each in corrections:
        where = " and ".join(f"{name} is {show_value(value)}" for name, value in each.where.items())
        first = f", first in row {each.positions[0] + 1:,}" if table.file else ""
        old, new = _pair(each)
        screen.paragraph(
            f"{each.column}{f', where {where}' * bool(where)}: {old} in {counted(each.rows, 'row')}{first}; "
            f"{new} in {each.usual_rows:,} ({each.verdict})",
            indent=2,
            hang=2,
        )


def _pair(correction: Correction) -> list[str]:
    """Long values that begin alike are shown from shortly before they differ."""
    values = [correction.old, correction.new]
    if all(isinstance(value, str) and len(value) > 3 * _CONTEXT - 3 for value in values):
        pairs = enumerate(zip(*values, strict=False))
        start = max(next((i for i, (one, other) in pairs if one != other), min(map(len, values))) - _CONTEXT, 0)
        end = start + 2 * _CONTEXT + 1
        values = ["..." * bool(start) + value[start:end] + "..." * (len(value) > end) for value in values]
    return list(map(show_value, values))


def _verdict(repair: Repair) -> str:
    counts = f"{counted(repair.cells, 'cell')} to correct" + f", and {repair.cells_left:,} left to you" * bool(
        repair.cells_left
    )
    is_clean = not repair.cells and not repair.cells_left
    found = f"No mistakes found in {counted(len(repair.tables), 'table')}." if is_clean else f"{counts}."
    if repair.output and repair.script:
        return f"{found} Wrote {repair.output}: review it, then run it."
    if repair.output:
        return f"{found} Wrote {repair.output}, {'a mended' if repair.cells else 'an unchanged'} copy."
    if repair.script:
        return f"{found} Nothing was changed; -o FILE writes a script."
    return found + " Nothing was changed; -o FILE writes a mended copy." * any(
        t.file and t.cells for t in repair.tables
    )
