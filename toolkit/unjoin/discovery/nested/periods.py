"""What the periods in some columns' names mean, as values that sort. Those that can be read in two ways stay text."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from unjoin.schema.nesting import Label
from unjoin.sources.cells.dates import MONTH_NUMBERS, days_in

_ORDERS = ("dmy", "mdy", "ymd")
_LONGEST_STEP = 3
"""In months, from one column to the next."""
_LAST_WEEK = 5
"""Of a month. Numbers that go no higher may count its weeks, or anything else."""
_LEAP_YEAR = 2000
_SHORT_YEARS = range(1950, 2050)
_CLOCK = re.compile(r"(.*?)(?:[ T]([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?)?")
_UNKNOWN = "period"

Reading = tuple[str, Sequence[Label] | None]
"""What some periods are, and their values unless they stay as they are written."""


def periods(kind: str, labels: Sequence[Label]) -> tuple[str, Sequence[Label]]:
    """The name for the labels of a series, and the value for each.

    >>> periods("month", ["31-Jan", "1-Feb"]), periods("date", ["1/1/20", "2/1/20"])
    (('day', ['01-31', '02-01']), ('date', ['1/1/20', '2/1/20']))
    """
    texts = [label for label in labels if isinstance(label, str)]
    name, found = _READERS[kind](texts) if texts and kind in _READERS else (kind, None)
    return name, found if found and len(set(found)) == len(labels) else labels


def _moments(texts: Sequence[str]) -> Reading:
    """Dates, with their times unless all are at midnight. Those with a zone or a half of the day stay text."""
    parts = [found.groups("0") for text in texts if (found := _CLOCK.fullmatch(text))]
    if any(":" in day for day, *_ in parts):
        return "time", None
    days, times = _days([day for day, *_ in parts]), [time(int(h), int(m), int(s)) for _, h, m, s in parts]
    if set(times) == {time()}:
        return "date", days
    return "time", days and list(map(datetime.combine, days, times))


def _read(texts: Sequence[str], order: str) -> Sequence[date] | None:
    """Years of two digits count only as 1950 to 2049, and those of both centuries only if the columns are in order."""
    days = days_in(texts, order)
    if not days or all(str(day.year) in text for day, text in zip(days, texts, strict=True)):
        return days
    first, last = min(days).year, max(days).year
    is_plain = first in _SHORT_YEARS and last in _SHORT_YEARS
    return days if is_plain and (first // 100 == last // 100 or _are_in_order(days)) else None


def _days(texts: Sequence[str]) -> Sequence[date] | None:
    """Of several readings, only those in which the columns are in order count, and then one that keeps a calendar."""
    texts = [re.sub("[_ ]", "-", text) if text[:4].isdigit() else text.replace("_", " ") for text in texts]
    readings = {days for order in _ORDERS if (days := _read(texts, order))}
    for test in (_are_in_order, _are_weeks_or_ends_of_months):
        if len(readings) > 1:
            readings = set(filter(test, readings))
    return readings.pop() if len(readings) == 1 else None


def _are_in_order(days: Sequence[date]) -> bool:
    return sorted(days) in (list(days), list(days[::-1]))


def _are_weeks_or_ends_of_months(days: Sequence[date]) -> bool:
    steps = {abs(later - day).days for day, later in pairwise(days)}
    return steps == {7} or all(day < date.max and (day + timedelta(1)).day == 1 for day in days)


def _months(texts: Sequence[str]) -> Reading:
    """The first day of each, or its number if no year is given. The number in `Apr-23` may be a day instead."""
    parts = list(map(_month_and_number, texts))
    if all(not number for _, number in parts) or all(number and int(number) == month for month, number in parts):
        return "month", [month for month, _ in parts]
    months = _read([f"1/{month}/{number}" for month, number in parts], "dmy")
    days = _read([f"{number}/{month}/{_LEAP_YEAR}" for month, number in parts], "dmy")
    if not days or re.search("['\u2019]", texts[0]):
        return "month", months
    steps = {12 * (later.year - day.year) + later.month - day.month for day, later in pairwise(months or ())}
    if steps and max(map(abs, steps)) <= _LONGEST_STEP:
        # A spreadsheet writes a year as in `Apr-23`, and a day as in `Apr 23` or `23-Apr`.
        numbers = {day.day for day in days}
        may_be_days = numbers == {1} or (len(numbers) == 1 and (" " in texts[0] or texts[0][0].isdigit()))
        return (_UNKNOWN, None) if may_be_days else ("month", months)
    may_be_years = len(steps) == 1 and " " not in texts[0] and not texts[0][0].isdigit()
    return ("day", [f"{day:%m-%d}" for day in days]) if _run_on(days) and not may_be_years else (_UNKNOWN, None)


def _run_on(days: Sequence[date]) -> bool:
    """Whether days without a year go one way, past at most one new year, and are more than the first of each month."""
    turns = sum(later < day for day, later in pairwise(days))
    are_counts = len({day.month for day in days}) > 1 and max(day.day for day in days) <= _LAST_WEEK
    return min(turns, len(days) - 1 - turns) <= 1 and not are_counts


def _month_and_number(text: str) -> tuple[int, str]:
    """
    >>> [_month_and_number(text) for text in ("Apr-23", "2023M04", "202304", "4/2023", "1st April", "April")]
    [(4, '23'), (4, '2023'), (4, '2023'), (4, '2023'), (4, '1'), (4, '')]
    """
    numbers = sorted(re.findall(r"\d{1,4}", text), key=len)
    if named := re.search("[a-z]{3}", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text.lower())):
        return MONTH_NUMBERS[named[0]], "".join(numbers)
    return int(numbers[0]), numbers[-1]


def _quarters(texts: Sequence[str]) -> Reading:
    """`2020-Q1` or `FY2020-Q1`. A quarter is no date, since a financial year may begin in any month."""
    parts = [re.split(r"(?i)((?<!\d)[1-4]q|q[1-4])", text, maxsplit=1) for text in texts]
    years = _read(["1/1/" + re.sub(r"\D", "", before + after) for before, _, after in parts], "dmy") or ()
    found = zip(texts, years, parts, strict=False)
    return "quarter", [f"{'FY' * ('FY' in text.upper())}{day.year}-Q{own[1].strip('Qq')}" for text, day, own in found]


def _years(texts: Sequence[str]) -> Reading:
    """`2019-20` is a year, but `2020-24` is not."""
    return "year" if all(map(is_season, texts)) else _UNKNOWN, None


def is_season(text: str) -> bool:
    """Whether it names two years that follow each other."""
    span = re.fullmatch(r"(\d{4})[-/_](?:\d\d)?(\d\d)", text)
    return span is not None and (int(span[1]) + 1) % 100 == int(span[2])


_READERS: dict[str, Callable[[Sequence[str]], Reading]] = {
    "date": _moments,
    "month": _months,
    "quarter": _quarters,
    "year": _years,
    "letter": lambda _: ("position", None),
}
