"""Tells a total from a row that is only named like one, such as a company's, by whether it sums the rows above it.

Small numbers add up by chance, so all the rows with one label are judged together: they are data unless half are sums.
"""

import operator
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from unjoin.sources.cells import numbers
from unjoin.sources.layout.heading import Heading
from unjoin.sources.layout.rows import TOTAL, Row, shape

_WORDING = re.compile(r"(?i)^(sub[- ]?)?totals?( for| of)?[ :-]+|[ :-]+(sub[- ]?)?totals?:?$")
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]{1,2})?")
_MOST_GROUPS = 50
"""That one total may sum, unless a column shows where they begin or they are the whole table."""
_LONGEST_UNMARKED = 200
"""Rows in a group whose beginning nothing shows."""
_TELLING_DIGITS = 4
"""A number as long is no sum by chance."""
_ROWS_FOR_A_GAP = 10
"""Below fewer rows, a row of data may be the first to have a blank."""
_HOPELESS = 20
"""A label with so many more misses than sums is data."""


@dataclass(frozen=True)
class Suspect:
    """A row that is labelled as a total could be, or has nothing but numbers."""

    row: Row
    heading: Heading

    @cached_property
    def cells(self) -> list[str]:
        width = len(self.heading.names)
        return (self.row.trimmed + [""] * width)[:width]

    @cached_property
    def place(self) -> int:
        """That of the label, or else of the blank first cell."""
        return Row(0, self.cells).total_label or 0

    @property
    def label(self) -> str:
        return self.cells[self.place]

    @property
    def key(self) -> tuple[int, str]:
        return self.place, self.label.casefold()

    @property
    def is_exact(self) -> bool:
        """`Total`, but not `North Total` or `Total Recall`."""
        return bool(TOTAL.fullmatch(self.label))

    @cached_property
    def has_gaps(self) -> bool:
        return not all(self.cells[i] for i in self.heading.never_blank)

    @cached_property
    def figures(self) -> list[int]:
        """The places of its numbers. Those before the label are keys, unless it has no others."""
        places = [i for i, cell in enumerate(self.cells) if shape(cell) == "number"]
        return [i for i in places if i > self.place] or places

    def names(self, value: str) -> bool:
        """Whether it is labelled as `North Total` or `Total for North` is, for `North`."""
        return not self.is_exact and bool(value) and _WORDING.sub("", self.label).casefold() == value.casefold()

    def is_total_by_label(self, rows_above: int, *, may_close: bool) -> bool:
        """Whether it is a total whatever its numbers. If it `may_close` the table, no row above has its label."""
        is_first = bool(self.label) and not any(self.cells[: self.place])
        is_misplaced = self.heading.holds_values(self.place)
        if not self.is_exact:
            return is_first and is_misplaced and (self.has_gaps or may_close)
        if self.label.lower().startswith(("sub", "grand")) and (self.has_gaps or (is_first and self.figures)):
            return True
        if not is_first or is_misplaced:
            return is_first
        shapes = self.heading.shapes
        if "number" not in shapes or any(shape(cell) in ("text", "date") for cell in self.cells[self.place + 1 :]):
            return False  # there is nothing to sum, or it says more of itself than a total does
        if not self.figures:
            return self.has_gaps
        lacks_words = any(not self.cells[i] and shapes[i] != "number" for i in self.heading.never_blank)
        return may_close and lacks_words and rows_above >= _ROWS_FOR_A_GAP


class _Point(NamedTuple):
    """A place between two rows."""

    rows: int
    sums: tuple[complex, ...]
    """Of the rows above it, for each summed column."""


@lru_cache(maxsize=2**14)
def _amount(cell: str) -> complex:
    """A cell's number under each decimal mark, in one value that can be added: the point's is the real part."""
    if _PLAIN.fullmatch(cell):
        return complex(float(cell), float(cell))
    return complex(*(float(number.amount) if (number := numbers.parse(cell, mark)) else 0 for mark in ".,"))


class _Sums:
    """The running sums of a table, and the points at which a group of its rows may have begun."""

    def __init__(self, width: int, summed: Collection[int]) -> None:
        self._slots = {place: slot for slot, place in enumerate(summed)}
        self._top = self._now = _Point(0, (0j,) * len(summed))
        self._breaks = deque[_Point](maxlen=_MOST_GROUPS)
        self._recent = deque[_Point](maxlen=_LONGEST_UNMARKED)
        self._values, self._runs = [""] * width, [self._top] * width
        """Each column's last value, and where its run began. Blanks go on with a run, as in a pivot table."""

    def add(self, cells: Sequence[str]) -> None:
        before = self._now
        for i, cell in enumerate(cells):
            if cell and cell != self._values[i]:
                self._values[i], self._runs[i] = cell, before
        self._recent.append(before)
        amounts = [_amount(cells[i]) for i in self._slots]
        self._now = _Point(before.rows + 1, tuple(map(operator.add, before.sums, amounts)))

    def end_group(self) -> None:
        self._breaks.append(self._now)

    def is_total(self, suspect: Suspect) -> bool:
        if any(self._adds_up(suspect, start, fewest) for start, fewest in self._groups(suspect)):
            return True
        is_telling = suspect.has_gaps and any(_is_telling(suspect.cells[i]) for i in suspect.figures)
        return is_telling and any(self._adds_up(suspect, start, 2, is_strict=True) for start in self._recent)

    def is_total_at_top(self, suspect: Suspect) -> bool:
        """Whether the first row sums all the others."""
        return self._adds_up(suspect, _Point(1, tuple(_amount(suspect.cells[i]) for i in self._slots)), 2)

    def _groups(self, suspect: Suspect) -> Iterator[tuple[_Point, int]]:
        """Where the rows that it may sum begin, each with the fewest rows that would show it to be their total."""
        cells, values = suspect.cells, self._values
        named = [i for i, value in enumerate(values) if suspect.names(value)]
        yield from ((self._runs[i], 1) for i in named)
        if not suspect.is_exact and any(cells[i] not in ("", values[i]) for i in range(suspect.place)):
            return  # it has a key of its own
        is_marked = suspect.is_exact or suspect.has_gaps
        if self._breaks:
            yield self._breaks[-1], 1 if is_marked else 2
        yield self._top, 1 if suspect.is_exact and suspect.has_gaps else 2
        yield from ((start, 2) for start in self._breaks)
        for i, start in enumerate(self._runs):
            is_shared = cells[i] == values[i] and i != suspect.place
            if (is_marked and is_shared) or (suspect.has_gaps and (not cells[i] or i == suspect.place)):
                yield start, 2

    def _adds_up(self, suspect: Suspect, start: _Point, fewest: int, *, is_strict: bool = False) -> bool:
        """Whether its numbers are the sums since `start`. Half may be others, such as averages, on better evidence."""
        if self._now.rows - start.rows < fewest:
            return False
        cells = suspect.cells
        sums = [i for i in suspect.figures if self._is_sum(cells[i], i, start, fewest)]
        keys = [i for i in suspect.figures if cells[i] == self._values[i] or not _amount(cells[i])]
        others = set(suspect.figures).difference(sums, keys)
        is_telling = any(_is_telling(cells[i]) for i in sums)
        if is_strict:
            return is_telling and not others
        is_lenient = is_telling or (suspect.has_gaps and bool(suspect.label))
        return bool(sums) and len(others) <= len(sums) * is_lenient

    def _is_sum(self, cell: str, place: int, start: _Point, fewest: int) -> bool:
        """To the rounding of its terms."""
        if fewest > 1 and cell == self._values[place]:
            return False  # it only repeats the last term
        now, rows = self._now.sums[self._slots[place]], self._now.rows - start.rows
        both = now - start.sums[self._slots[place]]
        for mark, found in ((".", both.real), (",", both.imag)):
            if (total := numbers.parse(cell, mark)) and total.amount:
                places, noise = total.places[2], 1e-11 * abs(now)
                is_rounded = places or noise < found % 1 < 1 - noise
                slack = 10.0**-places * (rows - 1) ** 0.5 if is_rounded else 0
                if abs(found - float(total.amount)) <= slack + noise:
                    return True
        return False


def _is_telling(number: str) -> bool:
    return len(re.sub("[^0-9]", "", number).strip("0")) >= _TELLING_DIGITS


class Suspects:
    """Those of one table, gathered as its rows go by. A position counts the rows that were kept, from 0."""

    def __init__(self, heading: Heading) -> None:
        self.lines: dict[int, int] = {}
        """By position."""
        self.keys: set[tuple[int, str]] = set()
        self.breaks: set[int] = set()
        """The positions that follow a blank row, or one that was set aside."""
        self._heading = heading
        self._summed: set[int] = set()

    def add(self, suspect: Suspect, position: int) -> None:
        self.lines[position] = suspect.row.line
        self.keys.add(suspect.key)
        self._summed.update(suspect.figures)

    def judge(self, rows: Iterable[list[str]]) -> tuple[Mapping[int, Row], Suspect | None]:
        """The totals by position, and the first of the others that looks much like one. `rows` are all those kept."""
        likely: dict[int, tuple[Suspect, bool]] = {}
        doubts: dict[tuple[int, str], Suspect] = {}
        lead = Counter[tuple[int, str]]()
        for position, suspect, is_sum in self._trials(rows, lead) if self.lines else ():
            lead[suspect.key] += 1 if is_sum else -1
            if is_sum or (suspect.has_gaps and suspect.is_exact):
                likely[position] = suspect, is_sum
            elif suspect.label and (suspect.has_gaps or suspect.is_exact):
                doubts.setdefault(suspect.key, suspect)
        totals = {position: each.row for position, (each, _) in likely.items() if lead[each.key] >= 0}
        stayed = [each for position, (each, is_sum) in likely.items() if position not in totals and not is_sum]
        return totals, min([*stayed, *doubts.values()], key=lambda each: each.row.line, default=None)

    def _trials(
        self, rows: Iterable[list[str]], lead: Mapping[tuple[int, str], int]
    ) -> Iterator[tuple[int, Suspect, bool]]:
        """Each suspect that has a chance, and whether it is a sum. `lead` has each label's sums less its misses."""
        sums, top, last = _Sums(len(self._heading.names), self._summed), None, max(self.lines)
        for position, cells in enumerate(rows):
            row = Row(self.lines.get(position, 0), cells)
            if position in self.breaks:
                sums.end_group()
            if row.line and lead[(suspect := Suspect(row, self._heading)).key] > -_HOPELESS:
                if not position:
                    top = suspect
                else:
                    yield position, suspect, (is_sum := sums.is_total(suspect))
                    if is_sum:
                        sums.end_group()
                        continue
            if position >= last and not top:
                return
            sums.add(row.trimmed)
        if top:
            yield 0, top, sums.is_total_at_top(top)
