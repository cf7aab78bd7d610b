"""Repeating groups: series of columns that hold the same kind of thing, and those series that repeat together.

The thresholds were fitted on the public tables and databases of the tests.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.texts import pattern_of
from unjoin.discovery.nested.cells import ColumnCells, evenly
from unjoin.discovery.nested.periods import periods
from unjoin.discovery.nested.series import Series, series_among
from unjoin.errors import UnjoinError
from unjoin.schema import Family, Kind
from unjoin.schema.nesting import RepeatingGroup, Slot
from unjoin.text import fresh, listed
from unjoin.text.words import words

_NOT_ITEMS = re.compile(
    r"^(.?|col|column|field|var|attr|attribute|feature|feat|unnamed|pc|dim|lag|pixel|lat|lon|lng|long|latitude|longitude)$"
    r"|(address|addr|street|line|level|lvl|tier|admin)$"
)
"""Placeholders, lags, coordinates, the lines of an address and the levels of a hierarchy."""
_CONTACTS = re.compile(r"phone|^tel$|mobile|fax|mail$")
"""Two of these are a list even where everyone has both."""
_STRINGS = (Family.VARCHAR, Family.TEXT)
_LEAST_PERIODS = 3
_LEAST_OPTIONS = 3
_FEW_ROWS = 20
"""In fewer, any column may have two values, or a narrow range."""
_TAPER = 0.9
"""A list is shorter in some rows: its last slot is filled at most this often, for each time that its first is."""
_TOGETHER = 0.8
"""Of the slots in which either of two fields is filled, the least share in which both are."""

ByName = Mapping[str, ColumnCells]


def groups_in(table: ByName) -> Iterator[tuple[RepeatingGroup, str | None]]:
    """The groups among some columns of a table, each with the reason to leave it as it is, if there is one."""
    taken: set[str] = set()
    bundles: list[list[Series]] = []
    everything = [_with_bare_first(series, table) for series in series_among(table)]
    for series in sorted(everything, key=lambda series: -len(series.columns)):
        if not taken.isdisjoint(series.columns.values()):
            continue
        is_sound = _repeats(series, table)
        if bundle := next((own for own in bundles if _belongs(series, own[0], table, is_sound=is_sound)), None):
            bundle.append(series)
        elif is_sound:
            bundles.append([series])
        else:
            continue
        taken.update(series.columns.values())
    for bundle in bundles:
        yield _group(bundle, table), _doubt(bundle, table)


def assumed_group(table: ByName) -> RepeatingGroup:
    """The group that all of these columns make. Where their names do not say how, each is a slot under its name."""
    if len(table) < 2:
        raise UnjoinError('it takes two columns or more, as in "unpivot(q1, q2, q3)"')
    bundle = next(_covers(table), None) or [Series("name", "", {name: name for name in table})]
    if mixed := next((series for series in bundle if not _have_one_type(series, table)), None):
        types = listed((f"{cells.name} is {cells.column.type}" for cells in _used(mixed, table)), 4)
        raise UnjoinError(f"one column cannot hold them all, since {types}; give them one type, or name fewer")
    return _group(bundle, table)


def _covers(table: ByName) -> Iterator[list[Series]]:
    """Series of one kind that have all the columns between them."""
    everything = [_with_bare_first(series, table, is_assumed=True) for series in series_among(table)]
    for kind in dict.fromkeys(series.kind for series in everything if len(series.columns) > 1):
        bundle, left = [], set(table)
        for series in everything:
            if series.kind == kind and left.issuperset(series.columns.values()):
                bundle.append(series)
                left.difference_update(series.columns.values())
        if not left:
            yield bundle


def _with_bare_first(series: Series, table: ByName, *, is_assumed: bool = False) -> Series:
    """`phone2, phone3` with `phone` in front, if that is the fuller."""
    if series.kind != "position" or min(series.columns) != 2:
        return series
    bare = next((name for name in table if words(name) == series.stem), None)
    if bare and (is_assumed or _tapers([table[bare], _members(series, table)[-1]])):
        return replace(series, columns={1: bare, **series.columns})
    return series


def _members(series: Series, table: ByName) -> list[ColumnCells]:
    return [table[series.columns[label]] for label in _in_order(list(series.columns))]


def _in_order(labels: list[int | str]) -> list[int | str]:
    return sorted(labels) if all(isinstance(label, int) for label in labels) else labels


def _used(series: Series, table: ByName) -> list[ColumnCells]:
    return [cells for cells in _members(series, table) if cells.filled]


def _tapers(members: Sequence[ColumnCells]) -> bool:
    """Whether the last column is emptier than the first, and is seldom filled without it."""
    first, last = members[0].filled_rows, members[-1].filled_rows
    return _TAPER * last.bit_count() <= (first & last).bit_count() < _TAPER * first.bit_count()


def _repeats(series: Series, table: ByName) -> bool:
    if series.is_period:
        return len(series.columns) >= _LEAST_PERIODS
    if len(series.columns) < 2 or not series.counts_up or _NOT_ITEMS.search("".join(series.stem)):
        return False
    members = _members(series, table)
    if series.kind == "letter" and any(cells.column.kind is not Kind.TEXT for cells in members):
        return False  # letters on measurements name different things, as of vitamins
    return _are_options(members) or (_are_alike(members) and not _are_levels(members))


def _are_options(members: Sequence[ColumnCells]) -> bool:
    """Whether each column is blank or has one text of its own, as a survey writes the boxes that were ticked."""
    used = [cells for cells in members if cells.filled_rows]
    if len(used) < _LEAST_OPTIONS or not all(cells.is_text and len(cells.sample) == 1 for cells in used):
        return False
    are_optional = all(cells.filled_rows.bit_count() < len(cells.by_row) for cells in used)
    return are_optional and len({cells.sample[0] for cells in used}) == len(used)


def _are_alike(members: Sequence[ColumnCells]) -> bool:
    used = [cells for cells in members if cells.filled]
    if len(used) < 2:
        return len({cells.column.kind for cells in members}) == 1 or bool(used)
    first, second = (cells.sample if cells.is_text else [] for cells in used[:2])
    if not first or not second:
        return bool(first) == bool(second) or _tapers(members)
    if _tapers(members) or not set(first).isdisjoint(second):
        return True
    ours, theirs = ({(pattern_of(text), len(text)) for text in evenly(own, 200)} for own in (first, second))
    return not ours.isdisjoint(theirs)


def _are_levels(members: Sequence[ColumnCells]) -> bool:
    """Whether the second column divides the first more finely, with values of its own, as in a tree of categories."""
    first, second = members[:2]
    pairs = [(a, b) for a, b in zip(first.by_row, second.by_row, strict=True) if a is not None and b not in (None, "")]
    coarse, fine = {a for a, _ in pairs}, {b for _, b in pairs}
    return (
        len(coarse) < len(fine) <= len(pairs) / 2 and coarse.isdisjoint(fine) and len(set(pairs)) * _TAPER <= len(fine)
    )


def _belongs(series: Series, leader: Series, table: ByName, *, is_sound: bool) -> bool:
    """Whether a series is one more field of a longer one's slots."""
    if series.kind != leader.kind or not series.columns.keys() <= leader.columns.keys():
        return False
    if series.is_period:
        return is_sound and _have_one_type(series, table) and _have_one_type(leader, table)
    if _NOT_ITEMS.search("".join(series.stem)) or len(series.columns) < 2:
        return False
    if _alternate(series, leader, table):
        return True
    return is_sound and series.columns.keys() == leader.columns.keys() and _are_filled_together(series, leader, table)


def _alternate(one: Series, other: Series, table: ByName) -> bool:
    """Whether the table has the two series' columns slot by slot."""
    slots = [sorted(table[own.columns[label]].position for own in (one, other)) for label in one.columns]
    return all(earlier[1] < later[0] for earlier, later in pairwise(slots))


def _are_filled_together(one: Series, other: Series, table: ByName) -> bool:
    """The first slot says little, since most lists have one item at least."""
    both = either = 0
    for ours, theirs in zip(_members(one, table)[1:], _members(other, table)[1:], strict=True):
        both += (ours.filled_rows & theirs.filled_rows).bit_count()
        either += (ours.filled_rows | theirs.filled_rows).bit_count()
    return both >= _TOGETHER * either


def _have_one_type(series: Series, table: ByName) -> bool:
    """Or are all numbers, or strings of any lengths. Integers go with text too, which spells them exactly."""
    columns = [cells.column for cells in _used(series, table)]
    if any(own.kind is Kind.TEXT for own in columns):
        columns = [own for own in columns if own.kind is not Kind.INTEGER]
    types = {("" if own.datatype.family in _STRINGS else own.type, own.kind, own.collation) for own in columns}
    return all(own.kind.numeric for own in columns) or len(types) < 2


def _doubt(bundle: Sequence[Series], table: ByName) -> str | None:
    return next((reason for applies, reason in _DOUBTS if applies(bundle, table)), None)


def _differ_in_type(bundle: Sequence[Series], table: ByName) -> bool:
    return not all(_have_one_type(series, table) for series in bundle)


def _are_hardly_used(bundle: Sequence[Series], table: ByName) -> bool:
    used = max(sum(bool(cells.filled_rows) for cells in _members(series, table)) for series in bundle)
    return used < (2 if len(bundle[0].columns) == 2 else 1)


def _are_two_sides(bundle: Sequence[Series], table: ByName) -> bool:
    return len(bundle[0].columns) == 2 and 2 * sum(_is_short_list(series, table) for series in bundle) < len(bundle)


def _are_indicators(bundle: Sequence[Series], table: ByName) -> bool:
    """Whether all but one are 0 in each row. Amounts by period may be so too, where each falls due only once."""
    members = _members(bundle[0], table)
    if len(bundle) > 1 or (bundle[0].is_period and any(cells.distinct > 2 for cells in members)):
        return False
    is_set = np.array([cells.first_numbers != 0 for cells in members])
    return bool(is_set.sum(axis=0).max(initial=0) == 1 and is_set.any(axis=1).sum() > 1)


def _are_lags(bundle: Sequence[Series], table: ByName) -> bool:
    """Whether a column, two times in three, has what the one before it has in a neighbouring row."""

    def follows(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> bool:
        is_new = np.abs(np.diff(theirs)) > 0
        return bool(3 * np.count_nonzero(is_new & (ours[1:] == theirs[:-1])) > 2 * max(is_new.sum(), _FEW_ROWS))

    pairs = (_members(series, table)[:2] for series in bundle if not series.is_period)
    numbers = ((one.first_numbers, other.first_numbers) for one, other in pairs if one.distinct > 2)
    return any(follows(one, other) or follows(other, one) for one, other in numbers)


def _are_flags(bundle: Sequence[Series], table: ByName) -> bool:
    members = (cells for series in bundle for cells in _members(series, table))
    are_options = _are_options(_members(bundle[0], table))
    return _is_full(bundle[0], table) and not are_options and all(cells.distinct <= 2 for cells in members)


def _differ_in_scale(bundle: Sequence[Series], table: ByName) -> bool:
    return len(bundle) == 1 and _is_full(bundle[0], table) and not _share_a_scale(_members(bundle[0], table))


_DOUBTS: tuple[tuple[Callable[[Sequence[Series], ByName], bool], str], ...] = (
    (_differ_in_type, "their types differ"),
    (_are_hardly_used, "they are hardly used"),
    (_are_two_sides, "they may be two sides of one thing, as the scores of a match are"),
    (_are_flags, "they are flags, each of which may mean something else"),
    (_are_indicators, "only one of them is set in any row, so together they spell one value"),
    (_are_lags, "each repeats the one before it from a neighbouring row"),
    (_differ_in_scale, "their numbers are on different scales"),
)


def _is_full(series: Series, table: ByName) -> bool:
    """Whether many rows show numbered columns to be filled alike, so that only their values can make them a list."""
    members = _members(series, table)
    return not series.is_period and len(members[0].by_row) >= _FEW_ROWS and not _tapers(members)


def _share_a_scale(members: Sequence[ColumnCells]) -> bool:
    """Whether the ranges of neighbouring columns overlap, as they do where the numbers measure one thing."""
    numbers = (cells.relation.profiles[cells.position].numbers() for cells in members if cells.column.kind.numeric)
    ranges = [(known.min(), known.max()) for own in numbers if len(known := own[~np.isnan(own)])]
    overlaps = [low <= other_high and other_low <= high for (low, high), (other_low, other_high) in pairwise(ranges)]
    return sum(overlaps) >= _TOGETHER * len(overlaps)


def _is_short_list(series: Series, table: ByName) -> bool:
    return _tapers(_members(series, table)) or bool(_CONTACTS.search("".join(series.stem)))


def _group(bundle: Sequence[Series], table: ByName) -> RepeatingGroup:
    bundle = sorted(bundle, key=lambda series: min(cells.position for cells in _members(series, table)))
    fields: list[str] = []
    for series in bundle:
        fields.append(fresh(series.field if len(series.field) > (len(bundle) == 1) else "value", fields))
    longest_first = sorted(bundle, key=lambda series: -len(series.columns))
    labels = _in_order(list(dict.fromkeys(label for series in longest_first for label in series.columns)))
    columns = (tuple(series.columns.get(label) for series in bundle) for label in labels)
    kind, values = periods(bundle[0].kind, labels)
    texts = [cells for series in bundle for cells in _members(series, table) if cells.column.kind is Kind.TEXT]
    is_blank = sum(cells.by_row.count("") - cells.by_row.count(None) for cells in texts) > 0
    return RepeatingGroup(fresh(kind, fields), tuple(fields), tuple(map(Slot, values, columns)), is_blank)
