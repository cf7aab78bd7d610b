"""Chooses a spelling for each column of a table, letting the columns that are clear settle those that are not."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from unjoin.sources.cells import dates, numbers, serials, texts, times
from unjoin.sources.cells.headings import is_named_as_date
from unjoin.sources.cells.spelling import BLANKS, MISSING, Cells, Clues, Spelling, weight

Chooser = Callable[[Cells, Clues], Spelling | None]

_WANTED: dict[str, Chooser] = {
    **dict.fromkeys(("integer", "decimal", "float"), numbers.numbers),
    **dict.fromkeys(("date", "timestamp"), dates.dates),
    "time": times.times,
    "boolean": texts.flags,
}
_TOO_MANY_ODD: dict[Chooser, str] = {
    numbers.numbers: "text, as too many cells are not numbers; --type COLUMN=decimal sets those aside",
    dates.dates: "text, as too many cells are not dates; --type COLUMN=date sets those aside",
}
_MAY_BE_DATES = "numbers; if they are a spreadsheet's count of days, add --type COLUMN=date"
_FEW = 0.1
"""The share of a column's cells that may be odd."""
_FEW_IF_ALIKE, _ALIKE = 1 / 3, 5
"""The share, where they are so few different texts, as `<10` and `withheld` are."""
_GLANCE = 60


def choose(columns: Sequence[tuple[Mapping[str, float], Clues]]) -> list[Spelling]:
    """Each column comes as some of its cells, as they were typed, with about how many rows have each."""
    filled = [_filled(cells, clues) for cells, clues in columns]
    likely = [[*_likely(cells, clues)] for cells, (_, clues) in zip(filled, columns, strict=True)]
    marks = [
        clues.mark or numbers.shown_mark(cells)
        for cells, (_, clues), choosers in zip(filled, columns, likely, strict=True)
        if numbers.numbers in choosers and any(not text.isdigit() for text in cells)
    ]
    orders = [
        dates.shown_order(cells) for cells, choosers in zip(filled, likely, strict=True) if dates.dates in choosers
    ]
    mark = _agreed(marks)
    order = _agreed(orders) if any(orders) else "dmy" if mark == "," else None
    return [
        _spelling(cells, replace(clues, usual_mark=mark, usual_order=order), choosers)
        for cells, (_, clues), choosers in zip(filled, columns, likely, strict=True)
    ]


def _filled(cells: Mapping[str, float], clues: Clues) -> Cells:
    filled: dict[str, float] = {}
    for typed, rows in cells.items() if clues.wanted != "text" else ():
        if (text := typed.strip(BLANKS)).casefold() not in MISSING:
            filled[text] = filled.get(text, 0) + rows
    return filled


def _agreed(opinions: Iterable[str | None]) -> str | None:
    held = set(opinions) - {None}
    return held.pop() if len(held) == 1 else None


def _likely(cells: Cells, clues: Clues) -> Iterable[Chooser]:
    """The kinds that a glance at the commonest cells leaves open, so that no column of prose is parsed whole."""
    if clues.wanted:
        return [_WANTED[clues.wanted]] if clues.wanted in _WANTED else []
    glance = dict(itertools.islice(sorted(cells.items(), key=lambda item: -item[1]), _GLANCE))
    third = sum(glance.values()) / 3
    choosers: list[Chooser] = [texts.flags] if 0 < len(cells) <= _GLANCE else []
    if weight(glance, numbers.is_number) > third:
        choosers += [dates.dates] * is_named_as_date(clues) + [numbers.numbers]
    if weight(glance, dates.is_date_or_time) > third:
        choosers += [dates.dates, times.times]
    return choosers


def _spelling(cells: Cells, clues: Clues, choosers: Sequence[Chooser]) -> Spelling:
    if clues.wanted and "%" in clues.wanted:
        return texts.Formatted(clues.wanted)
    if clues.wanted and clues.wanted.isupper():
        return texts.Cast(clues.wanted)
    remark = ""
    for chooser in choosers:
        spelling = chooser(cells, clues)
        if spelling and ((clues.wanted and not clues.is_declared) or _has_few_odd(cells, spelling)):
            if isinstance(spelling, numbers.Numbers) and serials.may_be_serials(cells, clues):
                return replace(spelling, remark=_MAY_BE_DATES)
            return spelling
        if spelling and chooser in _TOO_MANY_ODD and 3 * weight(cells, spelling.reads) > sum(cells.values()):
            remark = _TOO_MANY_ODD[chooser]
    if not remark and is_named_as_date(clues) and any(map(dates.is_date_or_time, cells)):
        remark = _TOO_MANY_ODD[dates.dates]
    text = texts.text(cells, clues)
    return texts.Verbatim() if clues.wanted else replace(text, remark=remark or text.remark)


def _has_few_odd(cells: Cells, spelling: Spelling) -> bool:
    odd = [rows for text, rows in cells.items() if not spelling.reads(text)]
    return sum(odd) <= sum(cells.values()) * (_FEW_IF_ALIKE if len(odd) <= _ALIKE else _FEW) + 1e-9
