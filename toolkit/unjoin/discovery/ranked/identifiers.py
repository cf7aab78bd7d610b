"""The keys that deserve enforcing. A wrong one blocks future writes, so being unique today is not enough."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

from unjoin.discovery.columns.shapes import Shape, is_calendar, is_period, stem
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import MARGIN, TELLING, collision_chance, is_unique, uniqueness_surprise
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
_CONFIRMATIONS = 3
"""After so many sets have failed on the whole table, it is worth asking whether any can succeed."""
_ALIASES = {"code", "email", "isbn", "sku", "slug", "symbol", "username", "uuid"}


def supported_key(
    relation: Relation, traits: Traits, among: Names, references: Names = frozenset(), shared: Names = frozenset()
) -> Columns:
    """The best key with evidence among some columns, or ().

    `references` are known to identify other things. `shared` is the left side of a factor, whose own columns follow it.
    """
    usable = [
        name
        for name in among - traits.nullable - traits.constant
        if name in references or not traits.unfit_for_key(name, alone=False)
    ]
    usable.sort(key=lambda name: (name not in references, traits.rank(name)))
    unique = [name for name in usable if relation.count([name]) == relation.rows]
    leading = traits.ordered(among - shared if relation.rows >= _FEW_ROWS else among)[:1]
    for name in unique:
        if _identifies_rows(name, traits, relation.rows, first=name in leading):
            return (name,)
    repeating = [name for name in usable if name not in unique][:_KEY_COLUMNS]
    codes = [name for name in unique if traits.shapes[name] is Shape.CODE and relation.rows >= TELLING]
    # Beside a column that numbers the rows, a code that nothing names as an identifier may be a hash or a token.
    if code := next((name for name in codes if traits.is_identifier(name) or not traits.surrogates), None):
        return (code,)
    return next(_composite_keys(relation, traits, repeating, references), ()) or _panel_key(relation, traits, among)


def _panel_key(relation: Relation, traits: Traits, among: Names) -> Columns:
    """A time with one or two other columns, of whose combinations most are present, and none twice."""
    names = traits.ordered(among - traits.nullable - traits.constant)
    times = [n for n in names if traits.shapes[n] is Shape.MOMENT or is_period(n) or is_calendar(n)][:_PANEL_COLUMNS]
    others = [name for name in names if name not in times and not traits.unfit_for_key(name)][:_PANEL_COLUMNS]
    for size in (1, 2) if relation.rows >= TELLING else ():
        for time, some in itertools.product(times, itertools.combinations(others, size)):
            counts = [relation.count([name]) for name in (time, *some)]
            is_grid = max(counts) < relation.rows <= math.prod(counts) <= _EMPTIEST_GRID * relation.rows
            if is_grid and is_unique(relation, relation.positions((time, *some))):
                return traits.ordered((time, *some))
    return ()


def link_key(relation: Relation, traits: Traits, among: Names, references: Sequence[Columns]) -> Columns:
    """The key of a table too small for evidence that links entities: their keys and, if those repeat, its dates."""
    linked = frozenset[str]().union(*references) & among
    if relation.rows >= TELLING or len(references) < 2:
        return ()
    for key in linked, linked | {name for name in among if traits.shapes[name] is Shape.MOMENT}:
        if traits.nullable.isdisjoint(key) and relation.count(key) == relation.rows:
            return traits.ordered(key)
    return ()


def _identifies_rows(name: str, traits: Traits, rows: int, *, first: bool) -> bool:
    if traits.is_identifier(name):
        return rows > 1 and (first or (rows >= _FEW_ROWS and traits.shapes[name] <= Shape.SERIAL))
    if name in traits.surrogates:
        return rows >= _FEW_ROWS
    return rows >= _MANY_ROWS and traits.shapes[name] <= (Shape.CODE if first else Shape.SERIAL)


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
                    yield relation.named(key)
                elif next(failures) == _CONFIRMATIONS and relation.distinct(columns) < relation.rows:
                    return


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
