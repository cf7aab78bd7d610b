"""The rows below a heading, without the totals, notes and repeated headers among them."""

import itertools
import re
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from unjoin.errors import UnjoinError
from unjoin.sources.cells.spelling import BLANKS
from unjoin.sources.layout.heading import Heading
from unjoin.sources.layout.rows import CODE, RULE, TOTAL, VALUES, Row, shape
from unjoin.sources.layout.totals import Suspect, Suspects
from unjoin.sources.report import A_TOTAL, SetAsideLine
from unjoin.text import counted

_NOTE = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente)\s*:|(generated|exported|printed|created|updated|downloaded) (on|by|at|from)\b"
    r"|[*†©] ?\w|# |copyright |end of (the )?(report|file|data|list|table|export|document|statement|results?)\b"
    r"|page \d+ ?($|/|of )|\(?\d[\d,]* (rows?|records?)\b"
)
_STATISTIC = re.compile(r"(?i)(average|avg|mean|median|minimum|maximum|count):?")
_MARKED = re.compile(_STATISTIC.pattern + r"$|[-=_+|:~`]{3}")
"""A first cell that could be that of a row below a total, or of a rule."""
_LONGEST_FOOTER = 200
_MOST_GAPS = 3
"""A table with more blank rows is spaced out, so that one more does not end it."""


class Body:
    """Iterate once, for the rows that may be data, and then `settle` them. The attributes say what else there was."""

    def __init__(self, rows: Iterator[Row], heading: Heading, origin: str, *, keeps_totals: bool) -> None:
        self.set_aside: list[SetAsideLine] = []
        self.notes: list[str] = []
        self.rest: Iterator[Row] = iter(())
        """The rows from the header of a second table on."""
        self._rows, self._heading, self._origin, self._keeps_totals = rows, heading, origin, keeps_totals
        self._width, self._first, self._needed = len(heading.names), heading.first, heading.named[-1] + 1
        self._in_note = max(2 if len(heading.named) > 2 else 1, len(heading.named) // 3)
        """The most cells that a note fills."""
        self._above = {_folded(row) for row in heading.above}
        self._labels = {row.trimmed[self._first].casefold() for row in heading.above if len(row.cells) > self._first}
        self._count = self._gaps = 0
        self._suspects = Suspects(heading)
        self._short_lines = array("q")
        self._last_short: Row | None = None

    def __iter__(self) -> Iterator[list[str]]:
        waiting: list[tuple[Row, bool]] = []
        """Rows that may turn out to be the footer, each with whether a blank row is above it."""
        after_gap = False
        while (row := next(self._rows, None)) is not None:
            is_ordinary = self._is_ordinary(row)
            if not is_ordinary and row.is_blank:
                after_gap = True
                continue
            self._gaps += after_gap
            if after_gap and self._starts_table(row):
                break
            if not is_ordinary:
                waiting.append((row, after_gap))
                yield from self._among_data(waiting, len(waiting) - _LONGEST_FOOTER)
            else:
                if waiting:
                    yield from self._among_data(waiting, len(waiting))
                if after_gap:
                    self._suspects.breaks.add(self._count)
                self._count += 1
                yield row.cells
            after_gap = False
        yield from self._at_end(waiting)

    def is_all_data(self) -> bool:
        """Go through the rows, only to tell whether each is whole and is surely data."""
        try:
            deque(self, maxlen=0)
        except UnjoinError:
            return False
        return not (self.set_aside or self._suspects.lines or self._short_lines or next(self.rest, None))

    def settle(self, rows: Iterable[list[str]]) -> set[int]:
        """The positions of the totals among the rows that it gave, which only their sums can tell."""
        totals, doubtful = self._suspects.judge(rows)
        self.set_aside += (row.set_aside(self._origin, A_TOTAL) for row in totals.values())
        self.set_aside.sort(key=lambda each: each.line)
        if doubtful:
            self.notes.append(f'"{doubtful.label}" in line {doubtful.row.line} is no sum of those above, so it is data')
        lines = {row.line for row in totals.values()}
        self._judge_short_lines(array("q", (line for line in self._short_lines if line not in lines)))
        return set(totals)

    def _is_ordinary(self, row: Row) -> bool:
        """Whether a row is data wherever it stands."""
        cells = row.cells
        if len(cells) != self._width or self._width - cells.count("") <= self._in_note * (self._width > 1):
            return False
        label = cells[self._first].strip(BLANKS)
        if not label or label.casefold() in self._labels or _MARKED.match(label):
            return False
        return row.total_label is None

    def _among_data(self, waiting: list[tuple[Row, bool]], count: int) -> Iterator[list[str]]:
        for _ in range(count):
            row, _ = waiting.pop(0)
            yield from self._if_data(row, is_last=False)

    def _at_end(self, waiting: list[tuple[Row, bool]]) -> Iterator[list[str]]:
        rows, start = [row for row, _ in waiting], self._footer_start(waiting)
        for i, row in enumerate(rows[:start], 1):
            yield from self._if_data(row, is_last=i == start)
        for row in rows[start:]:
            self.set_aside.append(row.set_aside(self._origin, self._what(row, is_last=True) or "a footer"))

    def _footer_start(self, waiting: list[tuple[Row, bool]]) -> int:
        """Where the notes begin, or else the averages and the like between a total and them."""
        start = len(waiting)
        for i in reversed(range(len(waiting))):  # a note may run on over several lines
            row, after_gap = waiting[i]
            if len(row.filled) > self._in_note or shape(row.filled[0]) != "text":
                break
            if self._starts_footer(row, after_gap, waiting[i - 1][0] if i else None):
                start = i
        labels = [row.filled[0] for row, _ in waiting[:start]]
        while labels and _STATISTIC.fullmatch(labels[-1]):
            labels.pop()
        return len(labels) if any(map(TOTAL.fullmatch, labels[-2:])) and not self._keeps_totals else start

    def _if_data(self, row: Row, *, is_last: bool) -> Iterator[list[str]]:
        if what := self._what(row, is_last=is_last):
            self.set_aside.append(row.set_aside(self._origin, what))
            self._suspects.breaks.add(self._count)
            return
        if (suspect := self._suspect(row)) and suspect.figures:
            self._suspects.add(suspect, self._count)
        self._count += 1
        yield self._fitted(row)

    def _suspect(self, row: Row) -> Suspect | None:
        is_unlabelled = self._first in self._heading.never_blank and not any(row.trimmed[: self._first + 1])
        is_suspect = row.total_label is not None or (is_unlabelled and row.is_bare_numbers)
        return Suspect(row, self._heading) if is_suspect and self._width > 1 and not self._keeps_totals else None

    def _what(self, row: Row, *, is_last: bool) -> str | None:
        """What a row is, if that shows without its sums and it is not data."""
        filled = row.filled
        if _folded(row) in self._above and self._width > 1:
            return "a repeated header"
        if row.is_rule:
            return "a rule"
        suspect = self._suspect(row)
        may_close = is_last and suspect is not None and suspect.key not in self._suspects.keys
        if suspect and suspect.is_total_by_label(self._count, may_close=may_close):
            return A_TOTAL
        if len(row.cells) < self._needed and filled[0].startswith("# "):
            return "a comment"
        is_alone = self._width > 2 and row.trimmed[self._first : self._first + 1] == filled
        return "a note" if is_alone and self._is_misplaced(row) else None

    def _is_misplaced(self, row: Row) -> bool:
        """Whether its first cell has words in a column of numbers or dates."""
        place, cell = next(each for each in enumerate(row.trimmed) if each[1])
        return self._heading.holds_values(place) and shape(cell) == "text" and not CODE.fullmatch(cell)

    def _starts_footer(self, row: Row, after_gap: bool, above: Row | None) -> bool:
        """Of a row with a cell or two, the first of which has words. `Cy,,` is data."""
        text = row.filled[0]
        if RULE.fullmatch(text):
            return True
        if self._width == 1:
            return after_gap and bool(_NOTE.match(text))
        is_apart = after_gap or len(row.cells) == 1 or bool(above and TOTAL.fullmatch(above.filled[0]))
        is_phrase = " " in text or text.endswith(":") or (after_gap and len(row.cells) < self._needed)
        return bool(_NOTE.match(text)) or self._is_misplaced(row) or (is_apart and is_phrase)

    def _starts_table(self, row: Row) -> bool:
        """Whether a row after a blank one has names for other columns, with rows of values below them."""
        filled = row.filled
        if self._gaps > _MOST_GAPS or not self._count or _folded(row) in self._above or TOTAL.fullmatch(filled[0]):
            return False
        if len(set(filled)) < max(len(filled), 2) or any(shape(cell) != "text" for cell in filled):
            return False
        over_values = sum(self._heading.holds_values(i) for i, cell in enumerate(row.trimmed) if cell)
        has_other_width = len(row.cells) != self._width or not row.trimmed[self._needed - 1]
        if over_values + has_other_width < (1 if self._width <= 3 else 2):
            return False
        ahead = list(itertools.islice(self._rows, 2))
        self._rows = itertools.chain(ahead, self._rows)
        if len(ahead) < 2 or not all(any(shape(cell) in VALUES for cell in each.cells) for each in ahead):
            return False
        self.rest = itertools.chain([row], self._rows)
        return True

    def _fitted(self, row: Row) -> list[str]:
        cells = row.cells
        if "".join(cells[self._width :]).strip(BLANKS):
            raise self._fault(row.line, "more", "put quotes round any value that holds the separator")
        if len(cells) < self._needed:
            if (before := self._last_short) and self._are_halves(before, row):
                raise self._fault(before.line, "fewer", "put quotes round a value with a line break")
            self._last_short = row
            self._short_lines.append(row.line)
        return cells[: self._width] + [""] * (self._width - len(cells))

    def _are_halves(self, first: Row, second: Row) -> bool:
        """Whether two short lines are one row, which a line break in a cell has cut."""
        is_whole = len(first.cells) + len(second.cells) == self._needed + 1
        return first.line + 1 == second.line and is_whole and 2 * len(second.cells) < len(first.cells)

    def _judge_short_lines(self, lines: Sequence[int]) -> None:
        """Some programs leave out the empty cells at the end of every line. A rare short line is a damaged one."""
        if len(lines) >= max(3, self._count / 20):
            self.notes.append(f"{counted(len(lines), 'line')} end early, and have NULL in the last columns")
        elif lines:
            raise self._fault(lines[0], "fewer", "mend or remove that line")

    def _fault(self, line: int, more_or_fewer: str, remedy: str) -> UnjoinError:
        return UnjoinError(f"{self._origin}, line {line}, has {more_or_fewer} cells than the header; {remedy}")


def _folded(row: Row) -> tuple[str, ...]:
    return tuple(map(str.casefold, row.filled))
