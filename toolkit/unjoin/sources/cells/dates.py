"""Dates and timestamps in their usual spellings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, lru_cache
from itertools import pairwise

from unjoin.sources.cells.headings import BIRTH_WORDS, FUTURE_WORDS, is_named_as_date
from unjoin.sources.cells.serials import serials
from unjoin.sources.cells.spelling import Cells, Clues, Spelling, fits, let, quoted, weight
from unjoin.sources.cells.texts import Verbatim
from unjoin.sources.cells.times import CLOCK, CLOCK_PARTS, ISO_TIME, NANOSECONDS, SECONDS, groups, hours_of, number_in

_MONTH_NAMES = (
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "jän febr mär apr mai jun jul aug sept okt nov dez",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "janv févr mrz avr mai juin juil août sept oct nov déc",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "ene feb mar abr may jun jul ago sep oct nov dic",
)
MONTH_NUMBERS = {name: number for names in _MONTH_NAMES for number, name in enumerate(names.split(), 1)}
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

# The patterns are for Python and for DuckDB, on text in lower case.
_WEEKDAY = rf"(?:({'|'.join(_DAYS)})[a-z]*\.?,? )?"
_SMALL, _YEAR, _NAME, _NTH = "([0-9]{1,2})", "([0-9]{4}|[0-9]{2})", r"([a-zäéû]{3,10})\.?", "(?:st|nd|rd|th|er)?"
_FORMS = {
    "iso": (f"([0-9]{{4}})[-/.年]{_SMALL}[-/.月]{_SMALL}日?", "ymd"),
    "numeric": (f"{_SMALL}[-/.] ?{_SMALL}[-/.] ?{_YEAR}", ""),
    "day first": (rf"{_SMALL}{_NTH}\.?[-/ ]?(?:de |of )?{_NAME},?[-/ ]?(?:de )?{_YEAR}", "dmy"),
    "month first": (f"{_NAME}[-/ ]+{_SMALL}{_NTH}(?:, ?|[-/ ]){_YEAR}", "mdy"),
    "year first": (f"([0-9]{{4}})[-/ ]{_NAME}[-/ ]{_SMALL}", "ymd"),
    "compact": ("((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})", "ymd"),
}
"""Each with the order of its three groups, where that is fixed."""
_ZONE = "(?: ?(?:z|utc|gmt))?(?: ?([-+](?:0[0-9]|1[0-5]))(?::?([0-5][0-9]))?)?"
_AND_TIME = f"(?:(?:t|,? +| at |:){CLOCK}{_ZONE})?"
_TIME_PARTS = (*CLOCK_PARTS, "zone_hour", "zone_minute")
_PAST_TWELVE = r"\s*((1[3-9]|[23][0-9])[-/.] ?[0-9]{1,2}|[0-9]{1,2}[-/.] ?(1[3-9]|[23][0-9]))[-/.].*"
_PAST_31 = r"\s*[0-9]{1,2}[-/][0-9]{1,2}[-/](3[2-9]|[4-9][0-9]|00|[0-9]{4}).*"
_VERSION = re.compile(r"([0-9]\.[0-9]{1,2}|[0-9]{2}\.[0-9])\.[0-9]{2}")
_NEIGHBOURING_YEARS = 5
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"


@dataclass(frozen=True)
class ParsedMoment:
    form: str
    day: date
    short_year: int | None
    """The year, if it has only two digits."""
    has_time: bool
    """Other than midnight."""
    has_nanoseconds: bool
    is_zoned: bool


@cache
def _compiled() -> dict[str, re.Pattern[str]]:
    return {form: re.compile(_WEEKDAY + pattern + _AND_TIME) for form, (pattern, _) in _FORMS.items()}


@lru_cache(maxsize=2**15)
def parse(text: str, order: str) -> ParsedMoment | None:
    if not 6 <= len(text) <= 60:
        return None
    text = text.lower().replace("\u202f", " ")
    for form, pattern in _compiled().items():
        if found := pattern.fullmatch(text):
            weekday, *day_parts, hour, minute, second, fraction, half, zone_hour, zone_minute = found.groups("")
            part = dict(zip(_FORMS[form][1] or order, day_parts, strict=True))
            try:
                year = int(part["y"]) + 2000 * (len(part["y"]) <= 2)
                day = date(year, MONTH_NUMBERS.get(part["m"]) or int(part["m"]), int(part["d"]))
            except ValueError:
                return None
            hours = hours_of(hour, half)
            if hours is None or (len(part["y"]) == 4 and weekday not in ("", _DAYS[day.weekday()])):
                return None
            has_time = bool(hours or (minute + second + fraction + zone_hour + zone_minute).strip("0+-"))
            is_zoned = bool(hour and (zone_hour or text.endswith(("z", "utc", "gmt"))))
            short_year = year % 100 if len(part["y"]) <= 2 else None
            return ParsedMoment(form, day, short_year, has_time, bool(fraction[6:].strip("0")), is_zoned)
    return None


def days_in(texts: Sequence[str], order: str) -> tuple[date, ...] | None:
    """The day that each text spells, if they all do."""
    moments = [moment for text in texts if (moment := parse(text, order))]
    if len(moments) < len(texts):
        return None
    first = _first_year(sorted({each.short_year for each in moments if each.short_year is not None}))
    years = (each.day.year if each.short_year is None else first + (each.short_year - first) % 100 for each in moments)
    try:
        return tuple(parsed.day.replace(year=year) for parsed, year in zip(moments, years, strict=True))
    except ValueError:  # 1900 had no leap day
        return None


def is_date_or_time(text: str) -> bool:
    moment = parse(text, "dmy") or parse(text, "mdy")
    return moment.form != "compact" if moment else bool(re.fullmatch(CLOCK, text.lower()))


def _votes(cells: Cells) -> tuple[float, float]:
    """The rows that are dates only with the day first, and only with the month first."""
    telling = {text: rows for text, rows in cells.items() if re.fullmatch(_PAST_TWELVE, text)}
    return weight(telling, lambda text: parse(text, "dmy")), weight(telling, lambda text: parse(text, "mdy"))


def shown_order(cells: Cells) -> str | None:
    """The order of day and month that the cells prove. One in fifty may be a slip."""
    day_first, month_first = _votes(cells)
    return "dmy" if day_first > 50 * month_first else "mdy" if month_first > 50 * day_first else None


_OFFSET = f"({number_in('zone_hour')} * 3600 + {number_in('zone_minute')} * if(prefix(part.zone_hour, '-'), -60, 60))"


@dataclass(frozen=True)
class Dates(Spelling):
    target: str
    forms: tuple[str, ...]
    """The commonest first."""
    order: str
    first_year: int
    """Of the hundred that two digits can mean."""
    usual: tuple[str, str]
    """A pattern for the plain cells, and their strptime format unless a cast reads them."""
    description: str = field(default="", compare=False)

    @property
    def type(self) -> str:
        return self.target

    @property
    def how(self) -> str:
        return self.description

    def reads(self, text: str) -> bool:
        moment = parse(text, self.order)
        return moment is not None and moment.form in self.forms and not (moment.has_time and self.target == "DATE")

    def is_plain(self, text: str) -> bool:
        return bool(re.fullmatch(self.usual[0], text))

    @property
    def is_cast_first(self) -> bool:
        return self.target == "DATE" and self.forms[:1] == ("iso",) and not self.usual[1]

    def value(self, cell: str, *, plain: bool) -> str:
        pattern, format_ = self.usual
        quick = f"TRY_CAST({f'try_strptime({cell}, {quoted(format_)})' if format_ else cell} AS {self.target})"
        forms = ", ".join(self._in_form(cell, form) for form in self.forms)
        rest = "" if plain or not forms else f" WHEN {cell} IS NOT NULL THEN coalesce({forms})"
        if self.is_cast_first:  # writing a date out again takes half the time of a pattern
            quick = f"{cell}_cast"
            test = (
                f"CASE WHEN strlen({cell}) = 10 THEN CAST({quick} AS VARCHAR) = {cell} ELSE {fits(cell, pattern)} END"
            )
        else:
            test = fits(cell, pattern)
        return f"CASE WHEN {test} THEN {quick}{rest} END"

    def _in_form(self, cell: str, form: str) -> str:
        pattern, order = _FORMS[form]
        year = f"(TRY_CAST(part.y AS INTEGER) + {100 - self.first_year % 100}) % 100 + {self.first_year}"
        year = f"CASE WHEN length(part.y) = 4 THEN part.y ELSE CAST({year} AS VARCHAR) END"
        month = "part.m"
        if _NAME in pattern:
            month = f"{[*MONTH_NUMBERS.values()]}[list_position([{', '.join(map(quoted, MONTH_NUMBERS))}], part.m)]"
        day = f"TRY_CAST(nullif({year}, '0000') || '-' || {month} || '-' || part.d AS DATE)"
        is_its_weekday = "length(part.y) < 4 OR part.weekday IN ('', lower(strftime(day, '%a')))"
        day = let("day", day, f"CASE WHEN {is_its_weekday} THEN day END")
        seconds = f"(CAST(epoch({day}) AS BIGINT) + {SECONDS} - {_OFFSET})"
        microseconds = f"{seconds} * 1000000 + {NANOSECONDS} // 1000"
        value = {
            "DATE": f"CASE WHEN {SECONDS} + abs({_OFFSET}) + {NANOSECONDS} = 0 THEN {day} END",
            "TIMESTAMP": f"CASE WHEN {NANOSECONDS} % 1000 = 0 THEN make_timestamp({microseconds}) END",
            "TIMESTAMP_NS": f"try(make_timestamp_ns({seconds} * 1000000000 + {NANOSECONDS}))",
        }[self.target]
        parts = ("weekday", *(order or self.order), *_TIME_PARTS)
        return let("part", groups(cell, _WEEKDAY + pattern + _AND_TIME, parts), value)


def dates(cells: Cells, clues: Clues) -> Spelling | None:
    """The spelling that reads the most of the cells as dates or timestamps."""
    is_named_so = bool(clues.wanted) or is_named_as_date(clues)
    if is_named_so and (days := serials(cells, clues)):
        return days
    order = clues.order or shown_order(cells)
    read = {text: moment for text in cells if (moment := parse(text, order or "dmy") or parse(text, order or "mdy"))}
    if not clues.wanted:
        read = {text: each for text, each in read.items() if is_named_so or each.form != "compact"}
        if not read or (not is_named_so and any(map(_VERSION.fullmatch, read))):
            return None
    numeric = [text for text, moment in read.items() if moment.form == "numeric"]
    if not clues.order and order != "mdy" and _may_begin_with_year(numeric):
        return Verbatim(
            f'{clues.name} has "{numeric[0]}", where the year may be first; add --date-order ymd or dmy', _PAST_31
        )
    if order is None:
        is_mixed = all(_votes(cells))
        order = None if is_mixed else "dmy" if all("." in text[:3] for text in numeric) else clues.usual_order
        if order is None and (example := next(filter(_reads_two_ways, numeric), None)):
            trouble = (
                "mixes dates with the day first and the month first"
                if is_mixed
                else f'has "{example}", where either the day or the month may be first'
            )
            doubt = Verbatim(f"{clues.name} {trouble}; add --date-order dmy or mdy", _PAST_TWELVE)
            return doubt if 2 * weight(cells, read.get) > sum(cells.values()) else None
        if order is None:
            order = "mdy" if _votes(cells)[1] > _votes(cells)[0] else "dmy"
    return _spelling(read, order, clues)


def _may_begin_with_year(numeric: list[str]) -> bool:
    """As 24-01-15 and 24-02-20 do: days differ more than years."""
    if not all(re.fullmatch("[0-9]{2}([-/][0-9]{2}){2}(?![0-9]).*", text) and parse(text, "ymd") for text in numeric):
        return False
    return len({text[:2] for text in numeric}) < len({text[6:8] for text in numeric})


def _reads_two_ways(text: str) -> bool:
    first, second = map(int, re.findall("[0-9]+", text)[:2])
    return first != second and max(first, second) <= 12


def _spelling(read: dict[str, ParsedMoment], order: str, clues: Clues) -> Dates:
    moments = read.values()
    target = "TIMESTAMP_NS" if any(each.has_nanoseconds for each in moments) else "TIMESTAMP"
    if clues.is_forced("date") or (clues.wanted != "timestamp" and not any(each.has_time for each in moments)):
        target = "DATE"
    forms = tuple(form for form, _ in Counter(each.form for each in moments).most_common())
    short_years = sorted({each.short_year for each in moments if each.short_year is not None})
    first_year = _first_year(short_years, clues.words)
    first = next(iter(read), "")
    remarks = {
        {"dmy": "day first", "mdy": "month first", "ymd": "year first"}[order]: "numeric" in forms,
        f"two-digit years as {first_year} to {first_year + 99}": bool(short_years),
        "with month names": any(_NAME in _FORMS[form][0] for form in forms),
        "from eight digits": "compact" in forms,
        "in UTC": target != "DATE" and any(each.is_zoned for each in moments),
        "as every time is midnight": target == "DATE" and ":" in first and not clues.wanted,
    }
    said = [remark for remark, applies in remarks.items() if applies]
    description = ", ".join(["dates" if target == "DATE" else "timestamps", *said]) if said else ""
    return Dates(target, forms, order, first_year, _usual(first, order, target), description)


def _first_year(short_years: list[int], heading: Sequence[str] = ()) -> int:
    """The usual one, unless it would put a century between years that follow each other. Then the widest gap has it."""
    usual = 30 if BIRTH_WORDS.intersection(heading) else 50
    below, above = [year for year in short_years if year < usual], [year for year in short_years if year >= usual]
    if not below or not above or above[0] - below[-1] > _NEIGHBOURING_YEARS:
        return 1900 + usual
    is_ahead = not FUTURE_WORDS.isdisjoint(heading)
    run = [below[-1], *above, below[0] + 100] if is_ahead else [above[-1] - 100, *below, above[0]]
    last, first = max(reversed(list(pairwise(run))), key=lambda gap: gap[1] - gap[0])
    return 1900 + (last + first + 1) // 2


def _usual(text: str, order: str, target: str) -> tuple[str, str]:
    """A short cut for the cells that are written as this one is."""
    if order != "ymd" and (found := re.fullmatch(r"[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{4}( [0-9:]{4,8})?", text)):
        mark, colons = found[1], 0 if target == "DATE" else text.count(":")
        pattern = (
            f"[0-9]{{1,2}}[{mark}]" * 2
            + "[1-9][0-9]{3}"
            + (" (?:[01]?[0-9]|2[0-3])" + ":[0-5][0-9]" * colons) * bool(colons)
        )
        return pattern, f"%{order[0]}{mark}%{order[1]}{mark}%Y" + ("", " %H:%M", " %H:%M:%S")[min(colons, 2)]
    time = "(?:[ T]00:00:00)?" if target == "DATE" else rf"(?:[ T]{ISO_TIME}(?:\.[0-9]{{1,6}})?(?:Z|\+00(?::00)?)?)?"
    return f"(?:[1-9][0-9]{{3}}|0001){_ISO_DATE.removeprefix('[0-9]{4}')}{time}", ""
