"""What a column's name says of the dates or times in it."""

from unjoin.sources.cells.spelling import Clues

_DATE_WORDS = frozenset({"date", "dob", "birthday", "birthdate", "datum", "fecha", "datetime"})
CLOCK_WORDS = frozenset(
    {"hour", "start", "end", "at", "open", "opens", "close", "closes", "heure", "uhrzeit"}
    | {"arrival", "arrives", "departure", "departs", "kickoff", "sunrise", "sunset"}
)
TIME_WORDS = CLOCK_WORDS | {"time", "zeit"}
"""A `time` may be a time of day or a length of time."""
DURATION_WORDS = frozenset({"duration", "length", "elapsed", "runtime", "pace", "lap", "minutes", "mins", "dauer"})
BIRTH_WORDS = frozenset({"dob", "birth", "born", "birthday", "birthdate"})
FUTURE_WORDS = frozenset({"due", "maturity", "matures", "expiry", "expires", "expiration", "until", "retirement"})


def is_named_as_date(clues: Clues) -> bool:
    """`order_date`, `date_of_sale` and `paid_at`, but not `date_id` or `sales_to_date`."""
    words = clues.words
    if not words or words[-2:-1] == ("to",):
        return False
    return (
        words[-1] in _DATE_WORDS
        or words[:2] in (("date", "of"), ("date", "de"))
        or (words[-1] in ("on", "at") and len(words) > 1 and is_participle(words[-2]))
    )


def is_participle(word: str) -> bool:
    return word.endswith("ed") or word in ("taken", "seen", "sent", "paid", "sold", "due", "born", "made", "written")
