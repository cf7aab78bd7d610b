"""The one check that a schema is what a script was written for. An engine only says what its facts are."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from unjoin.engines.ddl.script import WIDTH, filled, wrapped

DETAIL = " := "
"""What follows this in a fact is compared, and left out of the message."""
LACKS, UNPLANNED = "lacks the planned ", "has an unplanned "
_REQUIRED, _FOUND, _ALLOWED = 1, 2, 4


@dataclass(frozen=True)
class Facts:
    """Short texts, such as `column orders.zip text`. They are compared without their spacing and quotes."""

    required: Collection[str]
    allowed: Collection[str]
    """Those that the database may have or lack."""
    sought: Sequence[tuple[str, str]]
    """Queries among whose results the required facts may be, each as its one item and the rest."""
    guarded: Sequence[tuple[str, str]]
    """More such queries, which must give nothing that is not known."""


@dataclass(frozen=True)
class Functions:
    """An engine's words, each with `{}` for its argument."""

    joined: str
    label: str
    """A fact up to its `DETAIL`."""
    squeezed: str


def differences(facts: Facts, literal: Callable[[str], str], functions: Functions, remedy: str) -> str:
    """A query for one message that says what differs, or for NULL."""

    def row(fact: str, weight: int) -> str:
        text = "\n      ".join(filled(" ".join(fact.split()), WIDTH - 14))
        return f"({literal(text)}, {weight})"

    known = dict.fromkeys(facts.allowed, _ALLOWED) | dict.fromkeys(facts.required, _REQUIRED)
    rows = [row(*each) for each in known.items()]
    short = ", ".join(each for each in rows if "\n" not in each) or row("", _ALLOWED)
    queries = [*((each, _ALLOWED) for each in facts.sought), *((each, _FOUND) for each in facts.guarded)]
    verb = f"WHEN {_REQUIRED} THEN '{LACKS}' WHEN {_FOUND} THEN '{UNPLANNED}' ELSE 'has a different '"
    message = functions.joined.format(f"CASE sides {verb} END || fact")
    sides = (
        f"SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts GROUP BY {functions.squeezed.format('fact')}"
    )
    lines = [
        # In a UNION, SQLite would count each row of a bare VALUES against its limit of 500 terms.
        "WITH facts (fact, side) AS (SELECT * FROM (VALUES",
        *(f"    {each}," for each in rows if "\n" in each),
        wrapped(f"{short}) AS planned", 4),
        *(wrapped(f"UNION SELECT {item}, {weight} {rest}", 2) for (item, rest), weight in queries),
    ]
    labels = f"SELECT {functions.label.format('fact')} AS fact, sum(DISTINCT sides) AS sides FROM ({sides}) AS f"
    found = f"{labels} WHERE sides IN ({_REQUIRED}, {_FOUND}) GROUP BY 1"
    verdict = f"SELECT 'the database ' || {message} || {literal(f'; {remedy}')} FROM ({found}) AS f"
    return "\n".join(lines) + f")\n{wrapped(verdict)}"
