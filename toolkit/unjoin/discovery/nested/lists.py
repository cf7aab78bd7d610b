"""Telling lists from prose, names, addresses, dates and paths, which have separators too.

The items of a list come from one domain, so the same item turns up first in one cell and later in another, before
different neighbours. The parts of a name or an address keep to their places. The thresholds were fitted on the public
tables and databases of the tests, and on the made-up columns of tests/discovery/test_nested.py.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from unjoin.discovery.columns.texts import MOMENT, NUMBER, mostly, pattern_of
from unjoin.discovery.nested.cells import evenly
from unjoin.text.words import plural, singular, words

_NEARLY_ALL = 0.95
_LONGEST_ITEM = 6
"""In words. Text in which more than `_LONG_ITEMS` of the items are longer is prose."""
_LONG_ITEMS = 0.1
_FEW_CUT = 0.1
_WORDIER = 1.5
"""Of TPC-H's shortest comments, those without a comma have 1.7 times the words of a piece."""
_LONGEST_UNIT = 4
"""In letters."""
_FEW_LABELS = 12
_MIXED_CELLS = 0.7
_MOSTLY_PAIRS = 0.6
_SWAPPING_PLACES = 0.35
_ROAMING = 0.15
"""The least share of the items after a separator that also begin some cell."""
_ROAMING_IN_FIXED_LENGTH = 0.7
_ROAMING_IN_A_CAST = 0.04
"""A word may recur by chance, as in titles. `_CAST` phrases that do are names from one large stock."""
_CAST = 10
_FREE_NEIGHBOURS = 0.3
"""The least share of recurring items that are seen with different neighbours."""
_FEW_RECURRING = 3
_ALIKE = 0.9
_SINGLES = 0.1
"""The least share of cells with one item, where only their separator speaks for lists."""
_LEAST_TORN = 3
_TORN = 0.02
"""The least share of the lists that must show a torn item, unless the items come from a small stock."""
_SMALL_STOCK = 10
"""Uses of each distinct item. In a larger stock, such as a cast, two items may well be seen only together."""

_GROUPED_DIGITS = re.compile(r"[^\d,]{0,4}(\d{1,3}(,\d{2,3})*,\d{3}(\.\d+)?|[\d.]+,\d+)[^\d,]{0,8}")
"""A number with thousands separators or a decimal comma, and perhaps a unit."""
_PATH = re.compile(r"(\w+://|www\.|[.~]{0,2}/|[A-Za-z]:[/\\]).*|\S+/\S+\.[A-Za-z]\w{0,4}", re.DOTALL)
_FIGURES = re.compile(r"[\dA-Fa-f]{0,4}|[-+]?\d.*")
_NOT_IN_AN_ITEM = re.compile(r"[<>{}=]")
_MAILBOX = re.compile(r"<[^<>@\s]+@[^<>@\s]+>")
"""The address in `Ann Lee <ann@example.org>`, which is no markup."""
_HOUSE_OR_POSTCODE = re.compile(r"(?!(19|20)\d\d$)\d.*")
_LAST_OF_A_PHRASE = re.compile(r"(and|or|&) |.* (and|or) ")
_SUFFIX = re.compile(r"([a-z]\. ?)+|(jr|sr|ii|iii|ph\.?d|md|esq|inc|ltd|llc|llp|plc|co|corp|gmbh|the)\.?|.* of( the)?")
"""What follows a comma inside a name, as in `Acme, Inc.` and `Korea, Republic of`."""
_FREE_TEXT = re.compile(r"(note|comment|remark|detail|instruction|direction|observation|coordinate|dimension|hour)s")
"""Plurals that name one piece of text."""
_CLAUSES = re.compile(r"[A-Z][^,]*(, [a-z][^,]*)+")

Cell = Sequence[str]


@dataclass(frozen=True)
class Cut:
    """Distinct texts that are not blank, each cut at a separator and in lower case."""

    separator: str
    cells: Sequence[Cell]
    texts: Sequence[str]
    """The cells of several items, as they are written inside any brackets."""

    @cached_property
    def several(self) -> list[Cell]:
        return [cell for cell in self.cells if len(cell) > 1]

    @cached_property
    def items(self) -> list[str]:
        """Those of the cells that have several."""
        return [item for cell in self.several for item in cell]

    @cached_property
    def lengths(self) -> Counter[int]:
        return Counter(map(len, self.cells))

    @property
    def has_fixed_length(self) -> bool:
        return any(length > 1 and count >= _NEARLY_ALL * len(self.cells) for length, count in self.lengths.items())

    @property
    def is_mostly_pairs(self) -> bool:
        return self.lengths[2] >= _MOSTLY_PAIRS * len(self.several)

    @cached_property
    def is_tree(self) -> bool:
        """Whether an item fixes the one after it, as a town does its country, or the one before it, as in a path."""
        both_ways = (_free_neighbours(self.cells), _free_neighbours([cell[::-1] for cell in self.cells]))
        return any(len(free) >= _FEW_RECURRING and not _are_enough(free) for free in both_ways)

    @property
    def joins_parts(self) -> bool:
        """Whether the separator more often joins the parts of one value than the items of a list."""
        return self.separator in (":", "::", "/", "//")


def is_list(cut: Cut, name: str) -> bool:
    has_evidence = _items_roam(cut) or _items_match(cut) or _looks_the_part(cut, name)
    return has_evidence and not any(test(cut) for test in _OTHER_THINGS) and not _are_clauses(cut, name)


def is_named_as_list(name: str) -> bool:
    """
    >>> [is_named_as_list(name) for name in ("Tags", "skill_list", "address", "notes")]
    [True, True, False, False]
    """
    last = "".join(words(name)[-1:])
    return last == "list" or (singular(last) != last and not _FREE_TEXT.fullmatch(last))


def is_prose(cut: Cut) -> bool:
    """Long items, sentences, or phrases such as `a, b and c`."""
    long_items = sum(item.count(" ") >= _LONGEST_ITEM for item in cut.items)
    sentences = sum(cell[-1].endswith((".", "!", "?")) for cell in cut.several)
    joined = Counter(item is cell[-1] for cell in cut.several for item in cell if _LAST_OF_A_PHRASE.match(item))
    phrases = joined[True] - joined[False]
    return long_items > _LONG_ITEMS * len(cut.items) or 2 * max(sentences, phrases) > len(cut.several)


def tears_items(cut: Cut) -> bool:
    """Whether the separator also stands inside some items, as in `Paris, Washington, D.C.` or `Lee, Ann, Chan, Bo`."""
    if cut.separator != "," and not cut.joins_parts:
        return False
    leading = {cell[0] for cell in cut.cells}
    pairs = Counter(pair for cell in cut.several for pair in pairwise(cell) if pair[1] not in leading)
    counts = Counter(item for cell in cut.cells for item in cell)
    is_stock_small = len(cut.items) >= _SMALL_STOCK * len(counts)
    least = max(_LEAST_TORN, 0 if is_stock_small else _TORN * len(cut.several))
    suffixes = sum(count for (_, second), count in pairs.items() if _SUFFIX.fullmatch(second))
    bound = (pair for pair, count in pairs.items() if counts[pair[0]] == count == counts[pair[1]])
    halves = (pair for pair in bound if is_stock_small or not all(" " in item for item in pair))  # and no two people
    return max([suffixes, *map(pairs.__getitem__, halves)]) >= least or _come_in_twos(cut)


def _come_in_twos(cut: Cut) -> bool:
    """Whether the items in odd places and those in even places are from two stocks."""
    even = [cell for cell in cut.cells if len(cell) % 2 == 0]
    firsts, seconds = (Counter(item for cell in even for item in cell[place::2]) for place in (0, 1))
    is_usual = len(even) >= max(_FEW_LABELS, _MIXED_CELLS * len(cut.cells)) and not cut.is_mostly_pairs
    return is_usual and (firsts & seconds).total() < _SWAPPING_PLACES * seconds.total()


def _are_clauses(cut: Cut, name: str) -> bool:
    """Stock remarks, in a column named for them, that go on in small letters: `Left message, will retry`."""
    is_for_remarks = cut.separator == "," and _FREE_TEXT.fullmatch(plural("".join(words(name)[-1:])))
    return bool(is_for_remarks) and mostly(_CLAUSES.fullmatch, cut.texts) and _mean_words(cut.items) > _WORDIER


def _are_remarks(cut: Cut) -> bool:
    """Short texts, of which the separator cuts a few into pieces. The items of a list are as long as the lone ones."""
    lone = [cell[0] for cell in cut.cells if len(cell) == 1]
    return len(cut.several) < _FEW_CUT * len(cut.cells) and _mean_words(lone) > _WORDIER * _mean_words(cut.items)


def _mean_words(texts: Sequence[str]) -> float:
    return sum(len(text.split()) for text in texts) / len(texts)


def _is_code(cut: Cut) -> bool:
    """Markup, formulas and settings, or text that the separator leaves with open brackets."""
    marked = sum(bool(_NOT_IN_AN_ITEM.search(_MAILBOX.sub("", text))) for text in cut.texts)
    unbalanced = sum(item.count("(") != item.count(")") or item.count("[") != item.count("]") for item in cut.items)
    return 2 * marked > len(cut.texts) or 4 * unbalanced > len(cut.items)


def _are_numbers(cut: Cut) -> bool:
    """Amounts with commas in them, and points and boxes."""
    if cut.separator == "," and sum(map(bool, map(_GROUPED_DIGITS.fullmatch, cut.texts))) > _ALIKE * len(cut.texts):
        return True
    return cut.has_fixed_length and all(map(NUMBER.fullmatch, cut.items))


def _are_dates_or_ratios(cut: Cut) -> bool:
    """Times, fractions, units, pairs of currencies and network addresses too."""
    if not cut.joins_parts:
        return not mostly(MOMENT.fullmatch, cut.items) and mostly(MOMENT.fullmatch, cut.texts)
    figures = sum(all(map(_FIGURES.fullmatch, cell[1:])) for cell in cut.several)
    are_units = cut.is_mostly_pairs and mostly(lambda item: len(item) <= _LONGEST_UNIT, cut.items)
    return 2 * figures > len(cut.several) or cut.has_fixed_length or are_units or ["n", "a"] in cut.several


def _are_paths(cut: Cut) -> bool:
    """URLs, the names of files, and places in a tree."""
    return cut.joins_parts and (mostly(_PATH.fullmatch, cut.texts) or cut.is_tree)


def _are_addresses(cut: Cut) -> bool:
    """Most cells have a house number or a postcode, and also an item that begins with a letter."""
    numbered = (cell for cell in cut.several if any(map(_HOUSE_OR_POSTCODE.fullmatch, cell)))
    return sum(any(item[0].isalpha() for item in cell) for cell in numbered) > _MIXED_CELLS * len(cut.several)


def _are_labels(cut: Cut) -> bool:
    """A handful of phrases with qualifiers, or of words like `and/or`. Of so few lists, most items stand alone too."""
    items = {item for cell in cut.cells for item in cell}
    if len(cut.cells) > _FEW_LABELS or 2 * cut.lengths[1] > len(items):
        return False
    return cut.joins_parts or all(" " in item for item in items)


_OTHER_THINGS: tuple[Callable[[Cut], bool], ...] = (
    is_prose,
    _are_remarks,
    _is_code,
    _are_numbers,
    _are_dates_or_ratios,
    _are_paths,
    _are_addresses,
    _are_labels,
)


def _items_roam(cut: Cut) -> bool:
    """Whether items that follow others also lead a cell, and an item does not fix the one after it."""
    leading = {cell[0] for cell in cut.cells}
    following = [item for cell in cut.several for item in cell[1:] if item != cell[0]]
    roaming = [item for item in following if item in leading]
    if not roaming or len(roaming) < _least_roaming(cut, roaming) * len(following):
        return False
    return not _pairs_keep_their_places(cut) and _are_enough(_free_neighbours(cut.cells))


def _least_roaming(cut: Cut, roaming: Sequence[str]) -> float:
    if cut.has_fixed_length or (cut.joins_parts and cut.is_mostly_pairs):
        return _ROAMING_IN_FIXED_LENGTH
    return _ROAMING_IN_A_CAST if len({item for item in roaming if " " in item}) >= _CAST else _ROAMING


def _free_neighbours(cells: Sequence[Cell]) -> list[bool]:
    """For each item that follows others and recurs, whether it comes before different ones."""
    successors: dict[str, list[str | None]] = defaultdict(list)
    for cell in cells:
        for item, successor in zip(cell, [*cell[1:], None], strict=True):
            successors[item].append(successor)
    following = {item for cell in cells for item in cell[1:]}
    return [len(set(successors[item])) > 1 for item in following if len(successors[item]) > 1]


def _are_enough(free: Sequence[bool]) -> bool:
    return sum(free) >= max(1, _FREE_NEIGHBOURS * len(free))


def _pairs_keep_their_places(cut: Cut) -> bool:
    """Whether most cells are pairs from two stocks, as surnames and given names are, though some serve as either."""
    if cut.lengths[2] < _MOSTLY_PAIRS * len(cut.cells):
        return False
    firsts, seconds = (Counter(cell[place] for cell in cut.several if len(cell) == 2) for place in (0, 1))
    recurring = sum(count for count in (firsts + seconds).values() if count > 1)
    return 2 * (firsts & seconds).total() < _SWAPPING_PLACES * recurring


def _items_match(cut: Cut) -> bool:
    """Whether a varying number of items all look alike, as e-mail addresses do, which need never recur."""
    if len(cut.lengths) < 2 or cut.joins_parts:
        return False
    if sum("@" in item or "://" in item for item in cut.items) >= _NEARLY_ALL * len(cut.items):
        return True
    some = evenly(cut.items, 1000)
    [(usual, count)] = Counter(map(pattern_of, some)).most_common(1)
    if count < _ALIKE * len(some) or "9" not in usual:
        return False
    return len(cut.lengths) > 2 or not NUMBER.fullmatch(usual)


def _looks_the_part(cut: Cut, name: str) -> bool:
    """Whether the column's name or its separator speaks for lists of varying length, and nothing against.

    This finds the lists whose items seldom recur, and those in small tables.
    """
    if len(cut.lengths) < 2 or cut.has_fixed_length:
        return False
    if cut.separator[0] in "|;" or cut.separator == ":::":
        has_singles = cut.lengths[1] >= _SINGLES * len(cut.cells)
        is_likely = is_named_as_list(name) or (has_singles and not cut.is_mostly_pairs)
    else:
        is_likely = is_named_as_list(name) and (not cut.is_mostly_pairs or len(cut.cells) <= _FEW_LABELS)
    return is_likely and not cut.is_tree
