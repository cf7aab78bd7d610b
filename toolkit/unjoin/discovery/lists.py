"""Telling lists from prose, names and addresses, which have commas too.

The items of a list come from one domain, so the same item turns up first in one cell and later in another, before
different neighbours. The parts of a name or an address keep to their places.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from unjoin.discovery.columns.texts import NUMBER, pattern_of, some
from unjoin.discovery.columns.values import Values, commonest
from unjoin.schema import Kind

_SEPARATORS = {"|": "bars", ";": "semicolons", ",": "commas", "\n": "line breaks"}
_MOST_CELLS = 3000
_LEAST_SHARE = 0.02
"""Of the distinct values, that hold several items."""
_FEW_LABELS = 12
_LONGEST_ITEM = 6
"""In words."""
_GROUPED_DIGITS = re.compile(r"[^\d,]{0,4}(\d{1,3}(,\d{2,3})*,\d{3}(\.\d+)?|[\d.]+,\d+)[^\d,]{0,8}")
"""A number with thousands separators or a decimal comma, and perhaps a unit."""

Cell = Sequence[str]


@dataclass(frozen=True)
class Listing:
    separator: str | None
    cells: Collection[str]
    """The values that hold several items."""
    longest: int


@dataclass(frozen=True)
class ListColumn:
    """A column of text in which some cells hold several items."""

    column: str
    separator: str | None
    """None for JSON arrays."""
    longest: int
    """The most items in one cell."""
    rows: int
    """Those with several items, among the `counted` rows that are not NULL."""
    counted: int
    example: str
    """The commonest cell of several items."""

    @property
    def spelling(self) -> str:
        return f"between {_SEPARATORS[self.separator]}" if self.separator else "in JSON"


def list_in(values: Values) -> ListColumn | None:
    """How a column holds lists as text, if it does."""
    may_be_text = values.column.kind is not Kind.OTHER or "JSON" in values.column.type.upper()
    if not may_be_text or not (found := listing(values.texts)):
        return None
    [example] = commonest({cell: values.texts[cell] for cell in found.cells}, 1)
    rows = values.rows_with(found.cells)
    return ListColumn(values.name, found.separator, found.longest, rows, values.counted, example)


def listing(texts: Collection[str]) -> Listing | None:
    """How a column's distinct values hold lists, if they do."""
    joined = "".join(texts)
    if not any(separator in joined for separator in _SEPARATORS):
        return None
    if 2 * sum(text.startswith(("[", "{")) for text in texts) > len(texts):
        documents = [_parsed(text) for text in some(texts, 50)]
        if 2 * sum(isinstance(document, list | dict) for document in documents) > len(documents):
            return _arrays(texts)
    return next(filter(None, (_delimited(texts, separator) for separator in _SEPARATORS)), None)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _arrays(texts: Collection[str]) -> Listing | None:
    arrays = {text: items for text in texts if text.startswith("[") and isinstance(items := _parsed(text), list)}
    lengths = {text: len(items) for text, items in arrays.items() if len(items) > 1}
    if not lengths or 2 * len(arrays) < len(texts):
        return None
    is_vector = len(set(map(len, arrays.values()))) == 1 and all(map(_are_numbers, arrays.values()))
    is_geometry = all(_are_numbers(item) for items in arrays.values() for item in items)
    return None if is_vector or is_geometry else Listing(None, lengths.keys(), max(lengths.values()))


def _are_numbers(items: object) -> bool:
    return isinstance(items, list) and all(type(item) in (int, float) for item in items)


def _delimited(texts: Collection[str], separator: str) -> Listing | None:
    several = [text for text in texts if separator in text and separator in text.strip(separator + " ")]
    if len(several) < max(2, _LEAST_SHARE * len(texts)) or _is_prose(some(several, 100), separator):
        return None
    if separator == "," and sum(bool(_GROUPED_DIGITS.fullmatch(text)) for text in several) > 0.9 * len(several):
        return None
    cells = [items for text in some(texts, _MOST_CELLS) if (items := _items(text, separator))]
    if _has_house_numbers(cells) or _are_labels(cells) or not (_items_roam(cells) or _items_match(cells)):
        return None
    longest = max(text.strip(separator + " ").count(separator) for text in several) + 1
    return Listing(separator, several, longest)


def _items(text: str, separator: str) -> Cell:
    return [item for piece in text.strip("[]{}").split(separator) if (item := piece.strip(" \t\r\n'\""))]


def _is_prose(texts: Sequence[str], separator: str) -> bool:
    words = [item.count(" ") + 1 for text in texts for item in _items(text, separator)]
    sentences = sum(text.rstrip().endswith((".", "!", "?")) for text in texts)
    return sum(count > _LONGEST_ITEM for count in words) > 0.1 * len(words) or 2 * sentences > len(texts)


def _has_house_numbers(cells: Sequence[Cell]) -> bool:
    """Whether most cells of several items mix some that begin with a number and some that do not."""
    kinds = [{item[0].isdigit() for item in cell} for cell in cells if len(cell) > 1]
    return sum(len(kind) > 1 for kind in kinds) > 0.7 * len(kinds)


def _are_labels(cells: Sequence[Cell]) -> bool:
    """Whether a handful of values are phrases with qualifiers. In so few lists, most items would also stand alone."""
    items = {item for cell in cells for item in cell}
    alone = {cell[0] for cell in cells if len(cell) == 1}
    return len(cells) <= _FEW_LABELS and 2 * len(alone) <= len(items) and all(" " in item for item in items)


def _items_roam(cells: Sequence[Cell]) -> bool:
    """Whether items that follow others also lead a cell, and an item does not fix the one after it."""
    leading = {cell[0] for cell in cells}
    following = [item for cell in cells for item in cell[1:] if item != cell[0]]
    lengths = Counter(map(len, cells))
    is_fixed = max(lengths.values(), default=0) >= 0.95 * len(cells) and lengths[1] < 0.95 * len(cells)
    if not following or (is_fixed and all(map(NUMBER.fullmatch, following))):
        return False
    if lengths[2] >= 0.6 * len(cells) and _keep_their_places(cells):
        return False
    roaming = [item for item in following if item in leading]
    # A word may recur by chance, as in titles. Many phrases that do are names from one large cast.
    least_share = 0.7 if is_fixed else 0.04 if len({item for item in roaming if " " in item}) >= 10 else 0.15
    if len(roaming) < least_share * len(following):
        return False
    successors: dict[str, list[str | None]] = defaultdict(list)
    for cell in cells:
        for item, successor in zip(cell, [*cell[1:], None], strict=True):
            successors[item].append(successor)
    recurring = [set(successors[item]) for item in set(following) if len(successors[item]) > 1]
    return sum(len(seen) > 1 for seen in recurring) >= max(1, 0.3 * len(recurring))


def _keep_their_places(cells: Sequence[Cell]) -> bool:
    """Whether pairs draw mostly on two stocks, as surnames and given names do, though some serve as either."""
    firsts, seconds = (Counter(cell[place] for cell in cells if len(cell) == 2) for place in (0, 1))
    recurring = sum(count for count in (firsts + seconds).values() if count > 1)
    return 2 * (firsts & seconds).total() < 0.35 * recurring


def _items_match(cells: Sequence[Cell]) -> bool:
    """Whether a varying number of items all look alike, as e-mail addresses do, which need never recur."""
    items = [item for cell in cells if len(cell) > 1 for item in cell]
    lengths = set(map(len, cells))
    if len(lengths) < 2 or not items:
        return False
    if all("@" in item or "://" in item for item in items):
        return True
    [(usual, count)] = Counter(map(pattern_of, items[:_MOST_CELLS])).most_common(1)
    is_distinctive = "9" in usual and not NUMBER.fullmatch(usual)
    return count >= 0.9 * min(len(items), _MOST_CELLS) and (is_distinctive or (len(lengths) > 2 and usual != "a"))
