"""Numbered columns that hold the same kind of thing, such as `phone1` and `phone2`.

They are a list laid sideways: there is a fixed most, each query must name every column, and one more needs a change of
schema. Columns count when they are numbered from 0 or 1, or by consecutive letters, years or months, and their values
are alike. Address lines, levels of a hierarchy, coordinates, and names that are only a letter and a number do not. A
pair of numbers that are never NULL, such as the two sides of a match, is only a note.

Move them to a child table, with one row for each number.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from unjoin.audit.findings import Finding, NormalForm, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.audit.values import Values
from unjoin.discovery.columns.texts import pattern_of, some
from unjoin.schema import Kind
from unjoin.text import counted, listed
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


@rule(
    Subject,
    Severity.WARNING,
    explains=("empty-column", "constant-column", "copied-column", "computed-column", "near-dependency"),
)
def repeating_group(subject: Subject) -> Iterator[Finding]:
    parallel: dict[tuple[int, ...], list[list[Values]]] = defaultdict(list)
    for series in _series(subject):
        parallel[tuple(sorted(series))].append([series[number] for number in sorted(series)])
    for numbers, groups in parallel.items():
        names = {values.name for group in groups for values in group}
        spans = (f"{group[0].name}{' to ' if len(group) > 2 else '/'}{group[-1].name}" for group in groups)
        empty = sum(values.nulls for group in groups for values in group)
        evidence = f"There is room for {len(numbers)} and no more"
        if empty:
            evidence += f", and {empty:,} of the {counted(len(names) * subject.rows, 'cell')} are NULL"
        has_two_sides = len(numbers) == 2 and not empty and all(g[0].column.kind.numeric for g in groups)
        yield Finding(
            subject.table.name,
            tuple(name for name in subject.table.column_names if name in names),
            f"{listed(spans, 3)} are {'repeating groups' if groups[1:] else 'a repeating group'}",
            (evidence + ".",),
            "Move them to a child table, with one row for each number.",
            rows=subject.rows,
            form=NormalForm.FOURTH if has_two_sides else NormalForm.NONE,
            severity=Severity.NOTE if has_two_sides else Severity.WARNING,
        )


def _series(subject: Subject) -> Iterator[Series]:
    numbered: dict[tuple[str, ...], Series] = defaultdict(dict)
    bare: dict[tuple[str, ...], Values] = {}
    for name, values in subject.values.items():
        parts = _parts(name)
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
