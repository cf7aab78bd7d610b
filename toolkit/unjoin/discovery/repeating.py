"""Repeating groups: columns that are numbered, by digits, letters, years or months, and hold the same kind of thing."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from unjoin.discovery.columns.texts import pattern_of, some
from unjoin.discovery.columns.values import Values
from unjoin.schema import Kind
from unjoin.theory.dependencies import Columns
from unjoin.words import Words, words

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {spelling: number for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3])}
_DIGITS = re.compile(r"[0-9]{1,9}")
_LETTERS = {letter: number for number, letter in enumerate("abcdefgh", 1)}
_NOT_ITEMS = re.compile(
    r"^(.?|col|column|field|var|attr|attribute|feature|unnamed|lat|lon|lng|long|latitude|longitude)$"
    r"|(address|addr|street|line|level|lvl|tier|admin)$"
)
"""Placeholders, coordinates, the lines of an address and the levels of a hierarchy."""

Series = dict[int, Values]


@dataclass(frozen=True)
class RepeatingGroup:
    """Series of columns that have the same numbers, such as `phone1, phone2` and `type1, type2`."""

    numbers: tuple[int, ...]
    series: tuple[Columns, ...]
    """Each has a column for each number."""
    null_cells: int
    has_two_sides: bool
    """Whether it is only a pair of quantities that are never NULL, as the scores of a match are."""


def repeating_groups(columns: Iterable[Values]) -> Iterator[RepeatingGroup]:
    """Those among the columns of one table."""
    parallel: dict[tuple[int, ...], list[list[Values]]] = defaultdict(list)
    for series in _series(columns):
        parallel[tuple(sorted(series))].append([series[number] for number in sorted(series)])
    for numbers, members in parallel.items():
        nulls = sum(values.nulls for own in members for values in own)
        has_two_sides = len(numbers) == 2 and not nulls and all(own[0].column.kind.numeric for own in members)
        yield RepeatingGroup(numbers, tuple(tuple(v.name for v in own) for own in members), nulls, has_two_sides)


def _series(columns: Iterable[Values]) -> Iterator[Series]:
    numbered: dict[tuple[str, ...], Series] = defaultdict(dict)
    bare: dict[tuple[str, ...], Values] = {}
    for values in columns:
        parts = _parts(values.name)
        bare[parts] = values
        for place, word in enumerate(parts):
            if (number := _number(word, is_suffix=0 < place == len(parts) - 1, values=values)) is not None:
                numbered[parts[:place] + parts[place + 1 :]][number] = values
    taken: set[str] = set()
    for stem, series in sorted(numbered.items(), key=lambda item: -len(item[1])):
        if min(series) == 2 and stem in bare and _tapers([bare[stem], series[2]]):
            series[1] = bare[stem]
        members = [series[number] for number in sorted(series)]
        names = {values.name for values in members}
        if _counts_up(stem, series) and not names & taken and _are_alike(members):
            taken |= names
            yield series


@functools.lru_cache(maxsize=4096)
def _parts(name: str) -> Words:
    return words(_DIGITS.sub(r" \g<0> ", name))


def _number(word: str, *, is_suffix: bool, values: Values) -> int | None:
    """Letters count only on text, since those on measurements name different things, as of vitamins."""
    if _DIGITS.fullmatch(word):
        return int(word)
    return _MONTH_NUMBERS.get(word) or (_LETTERS.get(word) if is_suffix and values.column.kind is Kind.TEXT else None)


def _counts_up(stem: tuple[str, ...], series: Series) -> bool:
    first = min(series)
    if len(series) < 2 or max(series) - first >= len(series):
        return False
    if 1900 <= first <= 2100 or not any(map(str.isdigit, series[max(series)].name)):
        return len(series) > 2
    return first <= 1 and not _NOT_ITEMS.search("".join(stem))


def _tapers(members: Sequence[Values]) -> bool:
    return members[-1].filled < members[0].filled


def _are_alike(members: Sequence[Values]) -> bool:
    used = [values for values in members if values.filled]
    if len(used) < 2:
        return len({values.column.kind for values in members}) == 1 or bool(used)
    first, second = used[:2]
    if not first.texts or not second.texts:
        return bool(first.texts) == bool(second.texts)
    if _tapers(members) or not first.texts.keys().isdisjoint(second.texts):
        return True
    ours, theirs = ({(pattern_of(text), len(text)) for text in some(values.texts, 200)} for values in (first, second))
    return not ours.isdisjoint(theirs)
