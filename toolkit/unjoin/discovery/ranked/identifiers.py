"""The keys that deserve enforcing. A wrong one blocks future writes, so being unique today is not enough."""

import functools
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

import numpy as np

from unjoin.discovery.columns.shapes import Shape, is_calendar, is_part_of_name, is_period, stem
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import MARGIN, TELLING, collision_chance, is_unique, key_surprise, uniqueness_surprise
from unjoin.discovery.ranked.judgement import Names
from unjoin.discovery.relation import Relation
from unjoin.text.words import words
from unjoin.theory.dependencies import Columns

_FEW_ROWS = 8
_MANY_ROWS = 20
_KEY_COLUMNS = 10
_PANEL_COLUMNS = 4
_EMPTIEST_GRID = 3
"""Combinations for each row. Shuffled columns would then collide in a sixth of the rows."""
_FEW_TIES = 0.1
"""Of the rows. So few tie in twos, and their number is then about that of the pairs."""
_CONFIRMATIONS = 3
"""After so many sets have failed on the whole table, it is worth asking whether any can succeed."""
_ALIASES = {"code", "email", "isbn", "sku", "slug", "symbol", "username", "uuid"}


def supported_key(
    relation: Relation, traits: Traits, among: Names, references: Names = frozenset(), shared: Names = frozenset()
) -> Columns:
    """The best key with evidence among some columns, or ().

    `references` are known to identify other things. `shared` is the left side of a factor, whose own columns follow it.
    People's first and last names are in no key, since the next person may have the same.
    """
    usable = [
        name
        for name in among - traits.nullable - traits.constant
        if name in references or not (traits.unfit_for_key(name, alone=False) or is_part_of_name(name))
    ]
    usable.sort(key=lambda name: (name not in references, traits.rank(name)))
    unique = [name for name in usable if relation.count([name]) == relation.rows]
    leading = traits.ordered(among - shared if relation.rows >= _FEW_ROWS else among)[:1]
    own = traits.own if relation.rows >= _FEW_ROWS else frozenset()
    for name in sorted(unique, key=lambda name: (name not in references, name not in own)):
        if _identifies_rows(name, traits, relation, first=name in leading or name in own):
            return (name,)
    repeating = [name for name in usable if name not in unique][:_KEY_COLUMNS]
    codes = [name for name in unique if traits.shapes[name] is Shape.CODE and relation.rows >= TELLING]
    # Beside a column that numbers the rows, a code that nothing names as an identifier may be a hash or a token.
    if code := next((name for name in codes if traits.is_identifier(name) or not traits.surrogates), None):
        return (code,)
    plain = (*_panels(relation, traits, among), *_beginnings(traits, among, repeating))
    found = (key for key in plain if relation.rows >= TELLING and _is_unique_by_design(relation, traits, key))
    return next(itertools.chain(_composite_keys(relation, traits, repeating, references), found), ())


def _is_unique_by_design(relation: Relation, traits: Traits, key: Columns) -> bool:
    columns = relation.positions(key)
    if not is_unique(relation, columns) or key_surprise(relation, columns) < MARGIN:
        return False
    return not any(_only_breaks_ties(relation, traits, columns, column) for column in columns)


def _beginnings(traits: Traits, among: Names, usable: Collection[str]) -> Iterator[Columns]:
    """The first two columns and the first three, where people put a key."""
    run = tuple(itertools.takewhile(usable.__contains__, traits.ordered(among - traits.constant)))
    return (run[:size] for size in (2, 3) if size <= len(run))


def _panels(relation: Relation, traits: Traits, among: Names) -> Iterator[Columns]:
    """A time with one or two other columns, whose combinations leave little room to spare for the rows."""
    names = traits.ordered(among - traits.nullable - traits.constant)
    times = [n for n in names if _is_time(n, traits)][:_PANEL_COLUMNS]
    others = [name for name in names if name not in times and not traits.unfit_for_key(name)][:_PANEL_COLUMNS]
    for size in (1, 2):
        for time, some in itertools.product(times, itertools.combinations(others, size)):
            counts = [relation.count([name]) for name in (time, *some)]
            if max(counts) < relation.rows <= math.prod(counts) <= _EMPTIEST_GRID * relation.rows:
                yield traits.ordered((time, *some))


def _is_time(name: str, traits: Traits) -> bool:
    return traits.shapes[name] is Shape.MOMENT or is_period(name) or is_calendar(name)


def link_key(relation: Relation, traits: Traits, among: Names, references: Sequence[Columns]) -> Columns:
    """The key of a table too small for evidence that links entities: their keys and, if those repeat, its dates."""
    linked = frozenset[str]().union(*references) & among
    if relation.rows >= TELLING or len(references) < 2:
        return ()
    for key in linked, linked | {name for name in among if traits.shapes[name] is Shape.MOMENT}:
        if traits.nullable.isdisjoint(key) and relation.count(key) == relation.rows:
            return traits.ordered(key)
    return ()


def _identifies_rows(name: str, traits: Traits, relation: Relation, *, first: bool) -> bool:
    rows, shape = relation.rows, traits.shapes[name]
    if traits.is_identifier(name):
        return rows > 1 and (first or (rows >= _FEW_ROWS and shape <= Shape.SERIAL))
    if name in traits.surrogates:
        return rows >= _FEW_ROWS
    if rows < _MANY_ROWS:
        return False
    if first and shape <= Shape.CODE:
        return True
    is_series = shape <= Shape.SERIAL or (first and shape is Shape.MOMENT)
    return is_series and uniqueness_surprise(rows, [1 / _steps(relation, name, shape)]) >= MARGIN


def _steps(relation: Relation, name: str, shape: Shape) -> float:
    """The values that a column of numbers or days has room for, at the least distance between two of them."""
    profile = relation.profiles[relation.names.index(name)]
    places = profile.numbers()
    if shape is Shape.MOMENT:
        try:
            places = np.array([datetime.fromisoformat(str(each)).toordinal() for each in profile.some.values()], float)
        except ValueError:
            return math.inf
    gaps = np.diff(np.sort(places))
    return float(gaps.sum() / gaps.min()) + 1 if len(gaps) and gaps.min() > 0 else math.inf


def _composite_keys(relation: Relation, traits: Traits, names: list[str], references: Names) -> Iterator[Columns]:
    """Unique sets around an identifier, in which shuffled columns would have collided many times.

    Of one size, those with the most identifiers come first, then those with the fewest combinations to spare.
    """
    columns = relation.positions(names)
    anchors = {c for c, name in zip(columns, names, strict=True) if name in references or traits.is_identifier(name)}
    if len(columns) < 2 or not anchors or (sample := relation.sample()).distinct(columns) < sample.rows:
        return
    chance = functools.partial(collision_chance, relation)
    failures = itertools.count(1)

    def room(key: tuple[int, ...]) -> int:
        return math.prod(map(relation.counts.__getitem__, key))

    for size in range(2, len(columns) + 1):
        needed = math.log2(math.comb(len(columns), size)) + MARGIN / 2
        anchored = itertools.filterfalse(anchors.isdisjoint, itertools.combinations(columns, size))
        for key in sorted(anchored, key=lambda key: (len(set(key) - anchors), room(key))):
            if (
                room(key) >= relation.rows
                and uniqueness_surprise(relation.rows, map(chance, key)) >= needed
                and sample.distinct(key) == sample.rows
            ):
                if relation.distinct(key) == relation.rows:
                    if any(_only_breaks_ties(relation, traits, key, column) for column in set(key) - anchors):
                        return
                    yield relation.named(key)
                elif next(failures) == _CONFIRMATIONS and relation.distinct(columns) < relation.rows:
                    return


def _only_breaks_ties(relation: Relation, traits: Traits, key: Sequence[int], column: int) -> bool:
    """Whether the rest of a set tells so nearly all rows apart that any other column might have done the remainder."""
    ties = relation.rows - relation.distinct(set(key) - {column})
    is_time = _is_time(relation.names[column], traits)
    return not is_time and ties < _FEW_TIES * relation.rows and ties * collision_chance(relation, column) < MARGIN / 2


def alternate_keys(relation: Relation, traits: Traits, key: Columns, among: Names) -> tuple[Columns, ...]:
    """The other columns that are unique in many rows and named as a second identifier of the same thing."""
    if len(key) != 1 or relation.rows < _MANY_ROWS:
        return ()

    def is_alias(name: str) -> bool:
        *subject, last = words(name) or ("",)
        return last in _ALIASES and set(subject) <= set(stem(key[0]))

    aliases = filter(is_alias, traits.ordered(among - traits.nullable - set(key)))
    columns = relation.positions(aliases)
    return tuple(relation.named([c]) for c in columns if relation.counts[c] == relation.rows and relation.is_exact([c]))
