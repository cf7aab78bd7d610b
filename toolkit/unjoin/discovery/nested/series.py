"""Columns whose names differ only in a number, a letter or a period, such as `phone1, phone2` and `1960, 1961`."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from unjoin.discovery.nested.periods import is_season
from unjoin.text.words import Words, words

_MONTHS = "(jan|febr)uary|jan|feb|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?|oct(ober)?|(sept|nov|dec)(ember)?"
_WORD = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
"""Where one begins."""
_MONTH = rf"{_WORD}(?i:{_MONTHS})(?![a-z])"
_YEAR = r"(?:1[789]|2[01])\d\d"
_GAP = r"[-_/. ]"
_TIME = r"(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?i:[ap]m)\b)?(?:Z\b|[-+]\d\d:?\d\d)?)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MARKED_YEAR = rf"(?:{_YEAR}|['\u2019]\d\d|(?i:fy){_GAP}?'?(?:{_YEAR}|\d\d))"
_BARE_QUARTER = r"Q[1-4][- ][1-3]\d"
_UNITS = {
    "year": "year|yr",
    "quarter": "quarter|qtr",
    "month": "month",
    "week": "week|wk",
    "day": "day",
    "hour": "hour",
}
_MARKS = (
    ("date", rf"(?:{_YEAR}{_GAP}\d\d?{_GAP}\d\d?|\d\d?[-/.]\d\d?[-/.](?:{_YEAR}|\d\d)){_TIME}"),
    ("date", rf"(?<![A-Za-z])\d\d?{_GAP}?{_MONTH}{_GAP}?(?:{_YEAR}|\d\d){_TIME}"),
    ("date", rf"{_MONTH}{_GAP}\d\d?(?:, ?|{_GAP}){_YEAR}{_TIME}"),
    ("quarter", rf"{_MARKED_YEAR}{_GAP}?[Qq][1-4]|(?<![A-Za-z])[Qq][1-4]{_GAP}?{_MARKED_YEAR}"),
    ("quarter", rf"(?<![A-Za-z])(?:[1-4]Q(?:{_GAP}?{_MARKED_YEAR}|\d\d)|\d\dQ[1-4]|{_BARE_QUARTER})"),
    ("week", rf"{_YEAR}{_GAP}?W\d\d?"),
    ("month", rf"{_YEAR}(?:{_GAP}|{_GAP}?[Mm])?(?:0[1-9]|1[0-2])|{_YEAR}{_GAP}?{_MONTH}|\d\d?[-/.]{_YEAR}"),
    ("month", rf"(?:^{_DAY}{_GAP}?|(?<![A-Za-z]){_DAY}-){_MONTH}|{_MONTH}(?:{_GAP}?(?:{_YEAR}|['\u2019]\d\d|{_DAY}))?"),
    ("year", rf"{_YEAR}[-/_](?:{_YEAR}|\d\d)"),
    ("year", rf"(?:(?<![A-Za-z])(?i:yr?|fy|cy|x|f|year){_GAP}?)?(?P<number>{_YEAR})(?: \[YR\d+\])?"),
    ("quarter", rf"{_WORD}[Qq](?P<number>[1-4])"),
    *((unit, rf"{_WORD}(?i:{spelled}){_GAP}?(?P<number>\d{{1,4}})") for unit, spelled in _UNITS.items()),
    ("position", r"#?(?P<number>\d{1,9})(?:(?:st|nd|rd|th)(?![a-z]))?"),
    ("letter", r"(?:(?<=[\W_])[A-Za-z]|(?<=[a-z])[A-Z])$"),
)
"""What may tell the columns of a group apart, each with the name for it."""
_PATTERNS = [(kind, re.compile(rf"(?<!\d)(?:{pattern})(?!\d)", re.ASCII)) for kind, pattern in _MARKS]


@dataclass(frozen=True)
class Series:
    kind: str
    field: str
    """What the names have in common, as they write it. It may be empty."""
    columns: dict[int | str, str]
    """By label, in the table's order."""

    @property
    def stem(self) -> Words:
        return words(self.field)

    @property
    def is_period(self) -> bool:
        return self.kind not in ("position", "letter")

    @property
    def counts_up(self) -> bool:
        """Whether the labels go from the first number or letter on, without a gap."""
        numbers = sorted(
            label if isinstance(label, int) else ord(label.lower()) - ord("a") + 1 for label in self.columns
        )
        return numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers)


def series_among(names: Iterable[str]) -> list[Series]:
    """Every series, of one column or more, the longest first. A column may be in several."""
    found: dict[tuple[str, Words], Series] = {}
    clashing = set()
    for name in names:
        for kind, field, label in _readings(name):
            series = found.setdefault((kind, words(field)), Series(kind, field, {}))
            if series.columns.setdefault(label, name) != name:
                clashing.add((kind, series.stem))
    sound = (series for key, series in found.items() if key not in clashing and not _is_misread(series))
    return sorted(sound, key=lambda series: -len(series.columns))


def _is_misread(series: Series) -> bool:
    return any(test(series) for test in (_is_part_of_a_number, _are_questions, _are_seasons, _are_abbreviations))


def _is_part_of_a_number(series: Series) -> bool:
    """What `00:00, 01:00` have in common is the rest of their labels, and names no field."""
    return any(map(str.isdigit, series.field)) and not any(map(str.isalpha, series.field))


def _are_abbreviations(series: Series) -> bool:
    """`dec1, dec2` are numbered, and no days in December."""
    first = str(next(iter(series.columns)))
    is_one_word = len({str(label)[:3] for label in series.columns}) == 1
    return series.kind == "month" and is_one_word and bool(re.fullmatch("[A-Za-z]+_?0?1", first))


def _are_seasons(series: Series) -> bool:
    """`2009-10, 2010-11` are years, and no months."""
    return series.kind == "month" and all(is_season(str(label)) for label in series.columns)


def _are_questions(series: Series) -> bool:
    """`q1` is a quarter only beside the other three, and with a word for what they measure.

    `Q1-11, Q1-12` are the parts of one question.
    """
    bare = (str(label)[:2] for label in series.columns if re.fullmatch(_BARE_QUARTER, str(label)))
    are_few = 1 in series.columns and (len(series.columns) < 4 or not series.field)
    return series.kind == "quarter" and (are_few or any(one == other for one, other in pairwise(bare)))


@functools.lru_cache(maxsize=4096)
def _readings(name: str) -> tuple[tuple[str, str, int | str], ...]:
    return tuple(_read(name))


def _read(name: str) -> Iterator[tuple[str, str, int | str]]:
    for kind, pattern in _PATTERNS:
        for match in pattern.finditer(name):
            number = match.groupdict().get("number")
            yield kind, _without(match), match[0] if number is None else int(number)


def _without(match: re.Match[str]) -> str:
    """A name without its mark, or the brackets round that."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    if before[-1:] + after[:1] in ("()", "[]"):
        before, after = before[:-1], after[1:]
    return (before.rstrip("-_. ") + after if after[:1] in tuple("-_. ") else before + after).strip("-_.: ")
