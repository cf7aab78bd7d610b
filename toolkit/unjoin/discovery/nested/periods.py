"""What the periods in some columns' names mean, as values that sort. Those that can be read in two ways stay text."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from itertools import pairwise

from unjoin.schema.nesting import Label
from unjoin.sources.cells.dates import MONTH_NUMBERS, days_in

_ORDERS = ("dmy", "mdy", "ymd")
_LONGEST_STEP = 3
"""In months, from one column to the next."""
_LAST_DAY = 31


def periods(kind: str, labels: Sequence[Label]) -> Sequence[Label]:
    """The value for each label of a series.

    >>> [str(day) for day in periods("date", ["1/31/20", "2/1/20"])], periods("date", ["1/1/20", "2/1/20"])
    (['2020-01-31', '2020-02-01'], ['1/1/20', '2/1/20'])
    """
    texts = [label for label in labels if isinstance(label, str)]
    found = _READERS[kind](texts) if kind in _READERS else None
    return found if found and len(set(found)) == len(labels) else labels


def _days(texts: Sequence[str]) -> Sequence[date] | None:
    """Of several readings, only one in which the columns run forwards or backwards counts."""
    texts = [re.sub("[_ ]", "-", text) if text[:4].isdigit() else text.replace("_", " ") for text in texts]
    readings = {days for order in _ORDERS if (days := days_in(texts, order))}
    if len(readings) > 1:
        readings = {days for days in readings if sorted(days) in (list(days), list(days[::-1]))}
    return readings.pop() if len(readings) == 1 else None


def _months(texts: Sequence[str]) -> Sequence[date] | Sequence[int] | None:
    """The first day of each, or its number if no year is given."""
    if all(text.lower() in MONTH_NUMBERS for text in texts):
        return [MONTH_NUMBERS[text.lower()] for text in texts]
    parts = list(map(_month_and_year, texts))
    days = days_in([f"1/{month}/{year}" for month, year in parts], "dmy")
    numbers = {int(year) for _, year in parts if year}
    if not days or min(numbers) > _LAST_DAY:
        return days
    # The number in `Apr-23` may be a day. A spreadsheet writes a year so, and a day as `Apr 23`.
    steps = {12 * (later.year - day.year) + later.month - day.month for day, later in pairwise(days)}
    is_spelt_as_day = len(numbers) == 1 and any(" " in text for text in texts)
    return days if max(map(abs, steps), default=0) <= _LONGEST_STEP and not is_spelt_as_day else None


def _month_and_year(text: str) -> tuple[int, str]:
    """
    >>> [_month_and_year(text) for text in ("Apr-23", "2023M04", "202304", "4/2023", "April")]
    [(4, '23'), (4, '2023'), (4, '2023'), (4, '2023'), (4, '')]
    """
    numbers = sorted(re.findall(r"\d{1,4}", text), key=len)
    if named := re.search("[a-z]{3}", text.lower()):
        return MONTH_NUMBERS[named[0]], "".join(numbers)
    return int(numbers[0]), numbers[-1]


def _quarters(texts: Sequence[str]) -> Sequence[str]:
    """`2020-Q1`. A quarter is no date, since a financial year may begin in any month."""
    found = (re.sub(r"(?i)(q\d)\D?(\d{4})", r"\2\1", text) for text in texts)
    return [f"{text[:4]}-Q{text[-1]}" for text in found]


_READERS: dict[str, Callable[[Sequence[str]], Sequence[Label] | None]] = {
    "date": _days,
    "month": _months,
    "quarter": _quarters,
}
