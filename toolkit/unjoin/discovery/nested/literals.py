"""Lists that a program printed, with quotes and escapes. SQL cannot parse them, but it can cut the plain ones."""

import json

from unjoin.discovery.nested.cells import MOST_CELLS, ColumnCells, evenly
from unjoin.discovery.nested.delimited import described, spelling_with
from unjoin.schema.nesting import Delimited, Nested
from unjoin.text.literals import Notation, notation_of


def literals_in(cells: ColumnCells) -> Nested | None:
    """A column's literals as delimited lists, if it has literals with texts in them."""
    return described(cells, spelling_with(",", cells.sample)) if _notation(cells) else None


def why_miscut(part: Nested, cells: ColumnCells) -> str | None:
    """Why cutting a column's literals would give other items than they have, if it would."""
    spelling = part.spelling
    if not isinstance(spelling, Delimited) or not (notation := _notation(cells)):
        return None
    escaped = evenly([text for text in cells.texts if "\\" in text], MOST_CELLS)
    for text in (*escaped, *cells.sample):
        if (document := notation.as_json(text)) and not _is_plain(text, json.loads(document), spelling):
            return f"SQL cannot read {notation.name} with such items; write them as JSON first"
    return None


def _notation(cells: ColumnCells) -> Notation | None:
    return notation_of(cells.sample) if any("'" in text or '"' in text for text in cells.sample) else None


def _is_plain(text: str, items: object, spelling: Delimited) -> bool:
    """Whether a text is only its items and the column's punctuation."""
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return False
    quotes = ('"' if spelling.quote and "'" in item else spelling.quote for item in items)
    quoted = (f"{quote}{item}{quote}" for quote, item in zip(quotes, items, strict=True))
    return text == spelling.opening + spelling.joiner.join(quoted) + spelling.closing
