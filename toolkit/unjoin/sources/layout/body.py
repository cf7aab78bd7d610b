"""The rows below a heading, without the totals, notes and repeated headers among them."""

import itertools
import re
from collections.abc import Iterator, Sequence

from unjoin.errors import UnjoinError
from unjoin.sources.cells import numbers
from unjoin.sources.cells.spelling import BLANKS
from unjoin.sources.layout.heading import CODE, RULE, TOTAL, Heading, Row, shape
from unjoin.sources.report import SetAside
from unjoin.text import counted

_LIKE_TOTAL = re.compile(r"(?i)((grand|sub)[- ]?)?totals?\b.{0,40}|.{1,40} (sub)?total:?")
"""Also a shop or a toothpaste, so only its sums can tell."""
_NOTE = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente)\s*:|(generated|exported|printed|created|updated|downloaded) (on|by|at|from)\b"
    r"|[*†©] ?\w|# |copyright |end of (the )?(report|file|data|list|table|export|document|statement|results?)\b"
    r"|page \d+ ?($|/|of )|\(?\d[\d,]* (rows?|records?)\b"
)
_STATISTICS = "average|avg|mean|median|minimum|maximum|count"
_STATISTIC = re.compile(f"(?i)({_STATISTICS}):?")
_LONGEST_FOOTER = 200
_MOST_KEPT, _CELL_BYTES = 30 * 10**6, 60
"""Bytes of rows to sum. In a longer table a total is known by its label alone."""
_LONGEST_GROUP = 1000


class Body:
    """Iterate once, for the rows of data. Then the attributes say what else there was."""

    def __init__(self, rows: Iterator[Row], heading: Heading, origin: str) -> None:
        self.set_aside: list[SetAside] = []
        self.notes: list[str] = []
        self.rest: Iterator[Row] = iter(())
        """The rows from the header of a second table on."""
        self._rows, self._heading, self._origin = rows, heading, origin
        self._width = len(heading.names)
        named = [i for i, name in enumerate(heading.names) if name] or range(self._width)
        self._first, self._needed = min(heading.never_blank, default=named[0]), named[-1] + 1
        self._in_note = max(2 if len(named) > 2 else 1, len(named) // 3)
        """The most cells that a note fills."""
        self._above = {_folded(row) for row in heading.above}
        self._labels = {row.trimmed[self._first].casefold() for row in heading.above if len(row.cells) > self._first}
        self._kept: list[list[str]] = []
        self._room = _MOST_KEPT
        self._count = self._group_start = self._gaps = 0
        self._short: list[Row] = []
        self._short_count = 0
        self._is_total_data = False

    def __iter__(self) -> Iterator[list[str]]:
        waiting: list[tuple[Row, bool]] = []
        """Rows that may turn out to be the footer, each with whether a blank row is above it."""
        after_gap = False
        while (row := next(self._rows, None)) is not None:
            if after_gap or not self.is_ordinary(row.cells):
                if row.is_blank:
                    after_gap = True
                    continue
                self._gaps += after_gap
                if after_gap and self._starts_table(row):
                    break
            if not self.is_ordinary(row.cells):
                waiting.append((row, after_gap))
                yield from self._among_data(waiting, len(waiting) - _LONGEST_FOOTER)
            else:
                if waiting:
                    yield from self._among_data(waiting, len(waiting))
                yield self._take(row.cells)
            after_gap = False
        yield from self._at_end(waiting)
        self._judge_short_rows()

    def is_ordinary(self, cells: list[str]) -> bool:
        """Whether a row is data wherever it stands."""
        if len(cells) != self._width or self._width - cells.count("") <= self._in_note * (self._width > 1):
            return False
        label = cells[self._first].strip(BLANKS)
        return bool(label) and label.casefold() not in self._labels and not _MARKED.search(label)

    def _take(self, cells: list[str]) -> list[str]:
        self._count += 1
        if self._room > 0:
            self._room -= sum(map(len, cells)) + _CELL_BYTES * self._width
            self._kept.append(cells)
        return cells

    def _among_data(self, waiting: list[tuple[Row, bool]], count: int) -> Iterator[list[str]]:
        for _ in range(count):
            row, _ = waiting.pop(0)
            if what := self._what(row, is_last=False):
                self._put_aside(row, what)
            else:
                yield self._take(self._fitted(row))

    def _at_end(self, waiting: list[tuple[Row, bool]]) -> Iterator[list[str]]:
        start = len(waiting)
        for i in reversed(range(len(waiting))):  # a note may run on over several lines
            row, after_gap = waiting[i]
            if len(row.filled) > self._in_note or shape(row.filled[0]) != "text":
                break
            if self._starts_footer(row, after_gap, waiting[i - 1][0] if i else None):
                start = i
        footer, waiting = [row for row, _ in waiting[start:]], waiting[:start]
        while len(waiting) > 1 and _STATISTIC.fullmatch(waiting[-1][0].filled[0]) and self._has_total(waiting[:-1]):
            footer.insert(0, waiting.pop()[0])
        last = waiting.pop()[0] if waiting else None
        yield from self._among_data(waiting, len(waiting))
        if last and (what := self._what(last, is_last=True)):
            self._put_aside(last, what)
        elif last:
            yield self._take(self._fitted(last))
        for row in footer:
            self._put_aside(row, self._what(row, is_last=True) or "a footer")

    def _has_total(self, waiting: list[tuple[Row, bool]]) -> bool:
        return any(TOTAL.fullmatch(row.filled[0]) and self._is_total(row, is_last=True) for row, _ in waiting)

    def _put_aside(self, row: Row, what: str) -> None:
        self.set_aside.append(row.set_aside(self._origin, what))
        self._group_start = self._count

    def _what(self, row: Row, *, is_last: bool) -> str | None:
        """What a row is, unless it is data."""
        filled = row.filled
        if _folded(row) in self._above and self._width > 1:
            return "a repeated header"
        if all(map(RULE.fullmatch, filled)) and any(len(cell) > 3 or cell == "```" for cell in filled):
            return "a rule"
        if self._is_total(row, is_last=is_last):
            return "a total"
        self._is_total_data |= bool(TOTAL.fullmatch(filled[0]))
        if len(row.cells) < self._needed and filled[0].startswith("# "):
            return "a comment"
        is_heading = len(filled) == 1 and self._width > 2 and row.trimmed[self._first :][:1] == filled
        return "a note" if is_heading and self._is_misplaced(row) and not CODE.fullmatch(filled[0]) else None

    def _is_misplaced(self, row: Row) -> bool:
        """Whether its first cell has words in a column of numbers or dates."""
        cell, usual = next(((c, s) for c, s in zip(row.trimmed, self._heading.shapes, strict=False) if c), ("", ""))
        return usual in ("number", "date") and shape(cell) == "text"

    def _is_total(self, row: Row, *, is_last: bool) -> bool:
        cells, label = row.trimmed, row.filled[0]
        has_gaps = any(i >= len(cells) or not cells[i] for i in self._heading.never_blank)
        if TOTAL.fullmatch(label) and self._width > 1:
            if self._is_misplaced(row) or label.lower().startswith(("sub", "grand")):
                return True
            if has_gaps and not is_last and self._sums_nothing(cells):
                self.notes += [] if self._is_total_data else [f'"{label}" in line {row.line} is no sum, so it is data']
                return False
            if has_gaps:
                return True
            is_summed = len(self._kept) == self._count
            return is_last and not self._is_total_data and (not is_summed or self._adds_up(cells, self._kept))
        is_unlabelled = is_last and has_gaps and not cells[self._first :][:1] > [""] and shape(label) == "number"
        if not is_unlabelled and not _LIKE_TOTAL.fullmatch(label):
            return False
        if is_last and (self._adds_up(cells, self._kept) or self._is_misplaced(row)):
            return True
        is_near = self._count - self._group_start <= _LONGEST_GROUP
        return is_near and not is_unlabelled and self._adds_up(cells, self._kept[self._group_start :])

    def _sums_nothing(self, cells: Sequence[str]) -> bool:
        """Whether a row has numbers, and none is the sum of those above it. A company may be called Total."""
        places = [i for i, cell in enumerate(cells[: self._width]) if shape(cell) == "number"]
        rows = self._kept
        if not places or not 0 < len(rows) == self._count <= _LONGEST_GROUP:
            return False
        if self._group_start or all(cells[i] == rows[-1][i].strip(BLANKS) for i in places):
            return False  # the table has groups, or the row sums a group of one
        return not any(_is_sum(cells[i], [row[i] for row in rows], mark) for i in places for mark in ".,")

    def _adds_up(self, cells: Sequence[str], rows: Sequence[list[str]]) -> bool:
        """Whether at least half of a row's numbers are the sums of those above them, to the rounding."""
        places = [i for i, cell in enumerate(cells[: self._width]) if shape(cell) == "number"]
        sums = sum(any(_is_sum(cells[i], [row[i] for row in rows], mark) for mark in ".,") for i in places)
        return bool(sums) and 2 * sums >= len(places)

    def _starts_footer(self, row: Row, after_gap: bool, above: Row | None) -> bool:
        """Of a row with a cell or two, the first of which has words. `Cy,,` is data."""
        text = row.filled[0]
        if RULE.fullmatch(text):
            return True
        if self._width == 1:
            return after_gap and bool(_NOTE.match(text))
        is_apart = after_gap or len(row.cells) == 1 or bool(above and TOTAL.fullmatch(above.filled[0]))
        is_phrase = " " in text or text.endswith(":") or (after_gap and len(row.cells) < self._needed)
        is_misplaced = self._is_misplaced(row) and not CODE.fullmatch(text)
        return bool(_NOTE.match(text)) or is_misplaced or (is_apart and is_phrase)

    def _starts_table(self, row: Row) -> bool:
        """Whether a row after a blank one has names for other columns, with rows of values below them."""
        filled = row.filled
        if self._gaps > 3 or not self._count or len(set(filled)) < max(len(filled), 2) or _folded(row) in self._above:
            return False
        over_values = sum(
            bool(c) and s in ("number", "date") for c, s in zip(row.trimmed, self._heading.shapes, strict=False)
        )
        has_other_width = len(row.cells) != self._width or not row.trimmed[self._needed - 1]
        if (
            any(shape(cell) != "text" for cell in filled)
            or TOTAL.fullmatch(filled[0])
            or over_values + has_other_width < 2 - (self._width <= 3)
        ):
            return False
        ahead = list(itertools.islice(self._rows, 2))
        self._rows = itertools.chain(ahead, self._rows)
        if len(ahead) < 2 or not all(any(shape(cell) in ("number", "date") for cell in each.cells) for each in ahead):
            return False
        self.rest = itertools.chain([row], self._rows)
        return True

    def _fitted(self, row: Row) -> list[str]:
        cells = row.cells
        if "".join(cells[self._width :]).strip(BLANKS):
            raise self._fault(row, "more cells than the header; put quotes round any value that holds the separator")
        if len(cells) < self._needed:
            before = self._short[-1] if self._short else None
            if (
                before
                and before.line + 1 == row.line
                and len(before.cells) + len(cells) == self._needed + 1
                and len(cells) < len(before.cells) / 2
            ):
                raise self._fault(before, "fewer cells than the header; put quotes round a value with a line break")
            self._short[1:], self._short_count = [row], self._short_count + 1
        return cells[: self._width] + [""] * (self._width - len(cells))

    def _judge_short_rows(self) -> None:
        """Some programs leave out the empty cells at the end of every line. A rare short line is a damaged one."""
        if self._short_count >= max(3, self._count / 20):
            self.notes.append(f"{counted(self._short_count, 'line')} end early, and have NULL in the last columns")
        elif self._short:
            raise self._fault(self._short[0], "fewer cells than the header; mend or remove that line")

    def _fault(self, row: Row, fault: str) -> UnjoinError:
        return UnjoinError(f"{self._origin}, line {row.line}, has {fault}")


_MARKED = re.compile(rf"(?i)tota|^(sum|summe|\w*gesamt\w*|合計|{_STATISTICS}):?$|^[-=_+|:~`]{{3}}")
"""A first cell that could be that of a total, of a row below one, or of a rule."""


def _folded(row: Row) -> tuple[str, ...]:
    return tuple(map(str.casefold, row.filled))


def _is_sum(total: str, cells: Sequence[str], mark: str) -> bool:
    whole = numbers.parse(total, mark)
    terms = [number.amount for cell in cells if (number := numbers.parse(cell.strip(BLANKS), mark))]
    if whole is None or not whole.amount or sum(map(bool, terms)) < 2:
        return False
    places = whole.places[2]
    is_rounded = places or any(term != term.to_integral_value() for term in terms)
    slack = 10.0**-places * len(terms) ** 0.5 * bool(is_rounded) + 1e-9 * abs(float(whole.amount))
    return bool(abs(float(sum(terms) - whole.amount)) <= slack)
