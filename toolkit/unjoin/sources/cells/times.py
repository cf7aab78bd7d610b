"""Times of day, alone or as the end of a timestamp."""

import re
from dataclasses import dataclass, replace
from datetime import timedelta

from unjoin.sources.cells import texts
from unjoin.sources.cells.headings import CLOCK_WORDS, DURATION_WORDS, TIME_WORDS
from unjoin.sources.cells.spelling import Cells, Clues, Spelling, fits, let, quoted, trimmed, weight

CLOCK = r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9])(?:[.,]([0-9]{1,9}))?)?(?: ?([ap])\.?m\.?)?"
"""For Python and for DuckDB, on text in lower case."""
CLOCK_PARTS = ("hour", "minute", "second", "fraction", "half")
ISO_TIME = "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"
_PAIR = re.compile("([0-9]{1,2}):([0-5][0-9])")
_MAY_BE_LENGTHS = "text, as they may be minutes and seconds; if they are times of day, add --type COLUMN=time"


def hours_of(hour: str, half: str) -> int | None:
    """None for 13:00 AM and 0:30 PM, which contradict themselves. 13:00 PM and 0:30 AM only say one thing twice."""
    hours = int(hour or 0)
    if (half == "a" and hours > 12) or (half == "p" and not hours):
        return None
    return hours % 12 + 12 * (half == "p") if half else hours


def clock(length: timedelta) -> str:
    """A driver's or a sheet's time of day or duration, as `25:10:00`."""
    minutes, rest = divmod(abs(length), timedelta(minutes=1))
    fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
    return f"{'-' * (length.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{rest.seconds:02}{fraction}"


def number_in(part: str) -> str:
    return f"coalesce(TRY_CAST(part.{part} AS BIGINT), 0)"


def groups(cell: str, pattern: str, names: tuple[str, ...]) -> str:
    text = f"replace(lower({trimmed(cell)}), chr(8239), ' ')"
    return f"regexp_extract({text}, {quoted(f'^(?:{pattern})$')}, [{', '.join(map(quoted, names))}])"


_HOURS = (
    f"CASE WHEN part.half = '' THEN {number_in('hour')} "
    f"WHEN part.half = 'a' AND {number_in('hour')} <= 12 THEN {number_in('hour')} % 12 "
    f"WHEN part.half = 'p' AND {number_in('hour')} > 0 THEN {number_in('hour')} % 12 + 12 END"
)
SECONDS = f"(({_HOURS}) * 3600 + {number_in('minute')} * 60 + {number_in('second')})"
NANOSECONDS = "CAST(rpad(part.fraction, 9, '0') AS BIGINT)"


@dataclass(frozen=True)
class Times(Spelling):
    @property
    def type(self) -> str:
        return "TIME"

    @property
    def how(self) -> str:
        return "times of day"

    def reads(self, text: str) -> bool:
        found = re.fullmatch(CLOCK, text.lower().replace("\u202f", " "))
        return found is not None and hours_of(found[1], found[5]) is not None

    def is_plain(self, text: str) -> bool:
        return bool(re.fullmatch(ISO_TIME, text))

    def value(self, cell: str, *, plain: bool) -> str:
        time = f"CAST(make_timestamp({SECONDS} * 1000000 + {NANOSECONDS} // 1000) AS TIME)"
        exact = f"CASE WHEN part.hour <> '' AND {NANOSECONDS} % 1000 = 0 THEN {time} END"
        rest = "" if plain else f" WHEN {cell} IS NOT NULL THEN {let('part', groups(cell, CLOCK, CLOCK_PARTS), exact)}"
        return f"CASE WHEN {fits(cell, ISO_TIME)} THEN CAST({cell} AS TIME){rest} END"


def times(cells: Cells, clues: Clues) -> Spelling | None:
    """Not where 25:10 shows them to be durations, nor for a bare 3:16, which may be a verse or a ratio."""
    if clues.wanted:
        return Times()
    if any(re.fullmatch("[0-9]+(:[0-5][0-9])+", text) and not Times().reads(text) for text in cells):
        return None
    if any(re.fullmatch("[0-9]:[0-9]{2}", text) for text in cells) and TIME_WORDS.isdisjoint(clues.words):
        return None
    return replace(texts.text(cells, clues), remark=_MAY_BE_LENGTHS) if _may_be_lengths(cells, clues) else Times()


def _may_be_lengths(cells: Cells, clues: Clues) -> bool:
    """Whether nothing shows 09:47 to be hours and minutes: not the name, a timetable's steps, or an afternoon."""
    pairs = {text: (int(found[1]), int(found[2])) for text in cells if (found := _PAIR.fullmatch(text))}
    if not pairs or any(Times().reads(text) and text.lower().endswith(("m", "m.")) for text in cells):
        return False
    if not DURATION_WORDS.isdisjoint(clues.words):
        return True
    if not CLOCK_WORDS.isdisjoint(clues.words) or not any(second % 5 for _, second in pairs.values()):
        return False
    is_usual = 2 * weight(cells, pairs.get) > sum(cells.values())
    return is_usual and 10 * weight(cells, lambda text: pairs.get(text, (0,))[0] > 12) < sum(cells.values())
