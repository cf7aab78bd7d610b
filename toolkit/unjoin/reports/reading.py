"""How a source was read."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from unjoin.reports.terminal import Screen, show_value
from unjoin.sources.report import ColumnReading, Reading, TableReading
from unjoin.text import counted, listed

_MOST_NAMED = 6
_MOST_LINES = 5


def show_reading(screen: Screen, reading: Reading) -> None:
    """Tables of one format about which there is nothing to say share a line."""
    told = [table for table in reading.tables if [*_facts(table)] or len(reading.tables) == 1]
    for table in told:
        noun = "sheets" if table.format == "workbook" else "files"
        origins = table.origins[0] if len(table.origins) == 1 else f"{len(table.origins):,} {noun}"
        screen.paragraph(f"Read {origins} ({table.format}) as {table.table}: {counted(table.rows, 'row')}.", hang=4)
        for fact, style in _facts(table):
            screen.paragraph(fact, indent=2, hang=2, style=style)
    plain = [table for table in reading.tables if table not in told]
    for format_ in dict.fromkeys(table.format for table in plain):
        alike = [table for table in plain if table.format == format_]
        names, rows = listed((table.table for table in alike), _MOST_NAMED), sum(table.rows for table in alike)
        screen.paragraph(f"Read {names} ({format_}): {counted(rows, 'row')}.", hang=4)
    for note in reading.notes:
        screen.paragraph(note, hang=2)
    screen.line()


def _facts(table: TableReading) -> Iterator[tuple[str, str]]:
    alike, missing = defaultdict(list), defaultdict(list)
    for column in table.columns:
        alike[column.how].append(column.name)
        missing[listed(map(show_value, column.missing), 4)].append(column.name)
    yield from ((f"{listed(names, _MOST_NAMED)}: {how}", "") for how, names in alike.items() if how)
    yield from ((f"NULL for {words} in {listed(names, _MOST_NAMED)}", "") for words, names in missing.items() if words)
    yield from ((note, "") for note in table.notes)
    for each in table.set_aside[:_MOST_LINES]:
        place = f"line {each.line:,}" + (f" of {each.origin}" if len(table.origins) > 1 else "")
        yield f"Set aside {place}, {each.what}: {show_value(each.text)}", "yellow"
    if more := len(table.set_aside[_MOST_LINES:]):
        yield f"Set aside {counted(more, 'more line')}, which --format json lists", "yellow"
    for column in table.columns:
        if column.odd:
            yield _odd_cells(column, table), "yellow"
        if column.doubt:
            yield column.doubt, "yellow"
    if table.as_above:
        option = f"--fill-down {shlex.quote(','.join(table.as_above))}"
        yield f'Blanks in {listed(table.as_above, _MOST_NAMED)} seem to mean "as above". If so, add {option}', "yellow"


def _odd_cells(column: ColumnReading, table: TableReading) -> str:
    examples = ", ".join(f"{show_value(cell.text)} in row {cell.row:,}" for cell in column.examples)
    more = ", ..." if column.odd > len(column.examples) else ""
    return (
        f"{column.name}: {counted(column.odd, 'odd cell')}, NULL here and kept in {table.exceptions}: {examples}{more}"
    )
