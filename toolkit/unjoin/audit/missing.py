"""Which of a table's texts mean that a value is missing."""

import heapq
from collections.abc import Iterable

from unjoin.audit.shapes import DATE, NUMBER, some
from unjoin.audit.values import Values
from unjoin.schema import Kind

_CERTAIN = {"", "null", "(null)", "<null>", "\\n", "n/a", "#n/a", "<na>", "0000-00-00", "0000-00-00 00:00:00"}
_POSSIBLE = {"na", "n.a.", "nan", "none", "nil", "empty", "missing", "unknown", "undefined", "-", "--", "?", "."}
_LONGEST = 24
_MANY = 20
"""Distinct values, past which a column is no short list of categories."""


def stand_ins(columns: Iterable[Values]) -> dict[str, list[str]]:
    """The stand-ins for NULL in each column that has some."""
    suspects = {values: texts for values in columns if (texts := _suspects(values))}
    proven = {
        values: {text for text in texts if text.strip().lower() in _CERTAIN or _is_alien(text, texts, values)}
        for values, texts in suspects.items()
    }
    # A word that is a stand-in in one column is one too where it fills another.
    established = set().union(*proven.values())
    return {
        values.name: found
        for values, texts in suspects.items()
        if (found := sorted(proven[values] | (established & {*texts} if values.distinct == 1 else set())))
    }


def _suspects(values: Values) -> list[str]:
    if values.column.kind is Kind.OTHER:
        return []
    known = _CERTAIN | _POSSIBLE
    return [text for text in values.texts if len(text) <= _LONGEST and text.strip().lower() in known]


def _is_alien(text: str, suspects: list[str], values: Values) -> bool:
    """Whether a word that could be a real value is plainly unlike the rest of its column."""
    others = some(values.texts.keys() - suspects, 200)
    typed = sum(bool(NUMBER.fullmatch(other) or DATE.fullmatch(other)) for other in others)
    if (others or values.number_rows) and typed >= 0.9 * len(others):
        return True
    if len(others) >= _MANY and sum(other[:1].isdigit() for other in others) >= 0.9 * len(others):  # with a unit
        return True
    if len(others) < _MANY or 2 * sum(len(other) == len(text) for other in others) > len(others):
        return False
    rivals = heapq.nlargest(len(suspects) + 1, values.texts.values())
    return values.texts[text] >= max(5, 3 * rivals[-1])
