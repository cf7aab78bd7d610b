"""Columns whose names differ only in a number, a letter or a period, such as `phone1, phone2` and `1960, 1961`."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from unjoin.text.words import Words, words

_MONTHS = "(jan|febr)uary|jan|feb|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?|oct(ober)?|(sept|nov|dec)(ember)?"
_WORD = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
"""Where one begins."""
_MONTH = rf"{_WORD}(?i:{_MONTHS})(?![a-z])"
_YEAR = r"(?:1[789]|2[01])\d\d"
_GAP = r"[-_/. ]"
_UNITS = {
    "year": "year|yr",
    "quarter": "quarter|qtr",
    "month": "month",
    "week": "week|wk",
    "day": "day",
    "hour": "hour",
}
_MARKS = (
    ("date", rf"{_YEAR}{_GAP}\d\d?{_GAP}\d\d?|\d\d?[-/.]\d\d?[-/.](?:{_YEAR}|\d\d)"),
    ("date", rf"(?<![A-Za-z])\d\d?{_GAP}?{_MONTH}{_GAP}?(?:{_YEAR}|\d\d)"),
    ("date", rf"{_MONTH}{_GAP}\d\d?(?:, ?|{_GAP}){_YEAR}"),
    ("quarter", rf"{_YEAR}{_GAP}?[Qq][1-4]|(?<![A-Za-z])[Qq][1-4]{_GAP}?{_YEAR}"),
    ("month", rf"{_YEAR}(?:{_GAP}|{_GAP}?[Mm])?(?:0[1-9]|1[0-2])|{_YEAR}{_GAP}?{_MONTH}|\d\d?[-/.]{_YEAR}"),
    ("month", rf"{_MONTH}(?:{_GAP}?(?:{_YEAR}|\d\d))?"),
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
    return _are_questions(series) or _are_seasons(series)


def _are_seasons(series: Series) -> bool:
    """`2009-10, 2010-11` are years, and no months."""
    spans = (re.fullmatch(r"\d\d(\d\d)[-/_](\d\d)", str(label)) for label in series.columns)
    return series.kind == "month" and all(span and int(span[1]) + 1 == int(span[2]) for span in spans)


def _are_questions(series: Series) -> bool:
    """`q1` is a quarter only beside the other three, and with a word for what they measure."""
    return series.kind == "quarter" and 1 in series.columns and (len(series.columns) < 4 or not series.field)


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
