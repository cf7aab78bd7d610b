"""Which of a table's texts mean that a value is missing."""

import heapq
from collections.abc import Iterable

from unjoin.discovery.columns.texts import DIGIT, MOMENT, NUMBER, PLACEHOLDERS, is_sure_placeholder, some
from unjoin.discovery.columns.values import Values, commonest
from unjoin.schema import Kind

_MANY = 20
"""Distinct values, past which a column is no short list of categories."""
_SAMPLED, _COMMONEST = 200, 10
_NEARLY_ALL = 0.9
_QUESTIONED = 0.01
"""Of the rows. A `?` that is rarer among words may be a value."""
_LEAST_ROWS, _LEAD = 5, 3
"""The rows that a word needs to stand out, and how many times those of the commonest other value."""


def stand_ins(columns: Iterable[Values]) -> dict[str, list[str]]:
    """The stand-ins for NULL in each column that has some."""
    suspects = {values: texts for values in columns if (texts := _suspects(values))}
    proven = {
        values: {text for text in texts if _is_certain(text) or _is_alien(text, texts, values)}
        for values, texts in suspects.items()
    }
    established = set().union(*proven.values())
    for values, texts in suspects.items():
        proven[values].update(text for text in texts if text in established and _stands_out(text, values))
    return {values.name: sorted(texts) for values, texts in proven.items() if texts}


def _is_certain(text: str) -> bool:
    return is_sure_placeholder(text) and text != "Null"  # a surname


def _stands_out(text: str, values: Values) -> bool:
    """Whether a stand-in of another column is one here too: it fills the column, or leads a long list of values."""
    return values.distinct == 1 or (values.distinct >= _MANY and commonest(values.texts, 1) == [text])


def _suspects(values: Values) -> list[str]:
    if values.column.kind is Kind.OTHER or PLACEHOLDERS.isdisjoint(map(str.lower, map(str.strip, values.texts))):
        return []
    return [text for text in values.texts if text.strip().lower() in PLACEHOLDERS]


def _is_alien(text: str, suspects: list[str], values: Values) -> bool:
    """Whether a word that could be a real value is plainly unlike the rest of its column."""
    others = some(values.texts.keys() - suspects, _SAMPLED)
    if text.strip() == "?" and others and all(any(map(str.isalnum, other)) for other in others):
        return values.texts[text] >= _QUESTIONED * values.counted or _is_quantitative(others, suspects, values)
    if _is_quantitative(others, suspects, values):
        return True
    if len(others) < _MANY or 2 * sum(len(other) == len(text) for other in others) > len(others):
        return False
    rivals = heapq.nlargest(len(suspects) + 1, values.texts.values())
    return values.texts[text] >= max(_LEAST_ROWS, _LEAD * rivals[-1])


def _is_quantitative(others: list[str], suspects: list[str], values: Values) -> bool:
    """Whether the rest are numbers or dates, perhaps with a unit: by their values, and by their rows."""
    usual_words = (
        text for text in commonest(values.texts, _COMMONEST) if text not in suspects and not DIGIT.search(text)
    )
    if values.rows_with(usual_words) > (1 - _NEARLY_ALL) * values.counted:
        return False
    typed = sum(bool(NUMBER.fullmatch(other) or MOMENT.fullmatch(other)) for other in others)
    if (others or values.number_rows) and typed >= _NEARLY_ALL * len(others):
        return True
    return len(others) >= _MANY and sum(other[:1].isdigit() for other in others) >= _NEARLY_ALL * len(others)
