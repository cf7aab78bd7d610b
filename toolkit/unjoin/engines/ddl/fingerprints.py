"""Guards that compare part of the catalog with what it should be."""

from collections.abc import Callable, Collection, Iterable

from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.script import Guard
from unjoin.text import listed


def gives(query: str, expected: Collection[str], quote: Callable[[str], str]) -> str:
    """A condition that a query's one column, `item`, has exactly these distinct values."""
    if not expected:
        return f"NOT EXISTS (\n{query}\n)"
    items = ",\n".join(f"  {quote(item)}" for item in sorted(expected))
    return (
        f"(SELECT count(*) = {len(expected)} AND count(CASE WHEN item IN (\n{items}\n"
        f") THEN 1 END) = {len(expected)} FROM (\n{query}\n) AS found)"
    )


def _subject(change: Change) -> str:
    return listed((source.name for source in change.sources), 3)


def as_planned(change: Change, condition: str) -> Guard:
    return Guard(
        condition,
        f"{_subject(change)}, or something that depends on it, is not as it was when this migration was planned, "
        "or a new table's name is taken; plan again",
        "The schema must be the one that was planned on.",
    )


def as_migrated(change: Change, conditions: Iterable[str]) -> Guard:
    return Guard(
        " AND ".join(conditions),
        f"the tables behind {_subject(change)} are not as the migration left them, or something new uses them; "
        "undo those changes first",
        "The schema must be the one that up.sql left: anything added to it would be lost or broken.",
    )


def finished(condition: str) -> Guard:
    return Guard(condition, "an earlier step failed; see its error", "Every object must now be in place.")
