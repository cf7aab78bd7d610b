"""Designing on dependencies that nearly hold: odd cells take the usual value, and the design is exact on those rows.

A migration holds no values, so it finds the usual ones again by query. Here the rows are mended just as it will mend
them, which gives the true counts and shows whether the design's keys survive.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from unjoin.discovery.columns.traits import Traits, traits_of
from unjoin.discovery.dirt.facts import Cause, Dirt, Mended, Mending
from unjoin.discovery.dirt.search import dirt_in
from unjoin.discovery.dirt.votes import Vote
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.planning.choice.sql_mending import SqlMending
from unjoin.planning.outline import Guidance, Outline, OutlineSplit, Piece, SetAside
from unjoin.schema import Role, Table
from unjoin.theory.dependencies import FD, Columns, Redundancy

_MOST_ROUNDS = 3
_MOST_WITNESSES = 3
_NO_ROWS = "it holds only once the odd cells are mended; `unjoin repair` does that, and then it splits"

Exact = Callable[[Relation, Guidance], Outline]


def outline_despite_dirt(relation: Relation, table: Table, guidance: Guidance, exact: Exact) -> Outline:
    """`exact` designs on some rows. A column whose mending the design cannot carry out is spared in the next round."""
    as_stored = _holding(guidance, relation)
    traits, spared = traits_of(relation, table), bound_columns(table, as_stored.assume)
    find, mend = _menders(relation, traits)
    for _ in range(_MOST_ROUNDS):
        dirt = find(spared)
        if not dirt.found:
            break
        outline = exact(dirt.mended, own := _holding(guidance, dirt.mended))
        if outline.has_factors and not _has_clean_sides(outline, dirt.columns, relation):
            if (unmended := exact(relation, as_stored)).has_factors:
                return unmended
            outline = _undivided(outline, exact(dirt.mended, replace(own, use_mvds=False, use_jds=False)))
            if outline.has_factors:
                break
        if len(outline.pieces) == 1:
            break
        outline = _with_whole_entities(outline, dirt, own)
        pieces = _lenient(outline.pieces, dirt)
        mended = mend(pieces)
        failed = mended.guessed.union(_failures(mended.rows, pieces, dirt.columns))
        if not failed:
            rows, odd = mended.rows, dict(mended.changes)
            pieces = _lenient(outline.pieces, dirt, odd)
            recounted = tuple(_recounted(piece, rows, odd) for piece in pieces)
            return replace(outline, pieces=recounted, odd=odd, mended=rows if odd else None)
        spared |= failed
    return exact(relation, as_stored)


def _menders(
    relation: Relation, traits: Traits
) -> tuple[Callable[[frozenset[str]], Dirt], Callable[[Sequence[Piece]], Mended]]:
    """What finds the odd cells outside some columns, and what mends the rows as a migration to some pieces would."""
    if isinstance(relation, SqlRelation):
        mending = SqlMending(relation, traits)
        return mending.dirt, lambda pieces: mending.mended(
            {piece.key[0]: piece.witnesses for piece in pieces if piece.witnesses},
            (FD(piece.key, _odd_attributes(piece)) for piece in pieces),
        )
    return partial(dirt_in, relation.held, traits), partial(_as_migrated, relation.held)


def _odd_attributes(piece: Piece) -> Columns:
    return tuple(name for name in piece.odd if name not in piece.key)


def _holding(guidance: Guidance, rows: Relation) -> Guidance:
    """An FD that is assumed because another role has it may hold only in the mended rows."""

    def holds(each: Redundancy) -> bool:
        return not isinstance(each, FD) or rows.count(each.lhs) == rows.count(each.columns)

    return replace(guidance, assume=tuple(filter(holds, guidance.assume)))


def bound_columns(table: Table, assumed: Sequence[Redundancy] = ()) -> frozenset[str]:
    """The columns that keep their values: the engine enforces or computes them, or the user has vouched for them."""
    references = (key.columns for key in table.foreign_keys)
    checks = (check.columns for check in table.checks if len(check.columns) > 1)
    generated = ((column.name, *column.inputs) for column in table.columns if column.generated)
    return frozenset[str]().union(*table.keys, *references, *checks, *generated, *(d.columns for d in assumed))


def _has_clean_sides(outline: Outline, dirty: frozenset[str], stored: Relation) -> bool:
    """Whether an exception could name its row by the keys of the factors."""
    sides = [piece for piece in outline.pieces if piece.role is Role.FACTOR]
    keys = {name for side in sides for name in side.key}
    joined_on = {name for one, other in combinations(sides, 2) for name in one.columns if name in other.columns}
    is_lossy = outline.dropped_columns or outline.drops_duplicates
    has_nulls = any(stored.null_rows([column]) for column in stored.positions(keys))
    return dirty.isdisjoint(keys | joined_on) and not is_lossy and not has_nulls


def _with_whole_entities(outline: Outline, dirt: Dirt, guidance: Guidance) -> Outline:
    """A column that is filled once for each entity is the entity's, even if the mending has left it constant."""
    main = outline.pieces[0]
    filled = [cells for cells in dirt.found if cells.cause is Cause.FILLED_ONCE and cells.column not in main.key]
    keys = {piece.key for piece in outline.pieces if piece.role is Role.ENTITY}
    homes = {cells.column: cells.by for cells in filled if cells.column in main.columns and cells.by in keys}
    held = set[str]().union(
        *guidance.together, *(each.columns for each in guidance.reject), *dict(guidance.pinned).values()
    )
    homes = {name: key for name, key in homes.items() if dirt.mended.count([name]) == 1 and name not in held}
    if not homes or outline.has_factors:
        return outline
    order = dirt.mended.names.index

    def completed(piece: Piece) -> Piece:
        own = [name for name, key in homes.items() if key == piece.key]
        kept = (name for name in piece.columns if name not in homes)
        return replace(piece, columns=tuple(sorted((*kept, *own), key=order)))

    def told(split: OutlineSplit) -> OutlineSplit:
        found = split.dependency
        own = [name for name, key in homes.items() if isinstance(found, FD) and key == found.lhs]
        if not own or not isinstance(found, FD):
            return split
        rhs = tuple(sorted((*found.rhs, *own), key=order))
        return replace(split, dependency=FD(found.lhs, rhs), after=tuple(map(completed, split.after)))

    return replace(outline, pieces=tuple(map(completed, outline.pieces)), splits=tuple(map(told, outline.splits)))


def _undivided(factored: Outline, outline: Outline) -> Outline:
    products = (split for split in factored.splits if not isinstance(split.dependency, FD))
    blocked = (SetAside(split.dependency, split.evidence, _NO_ROWS, blocked=True) for split in products)
    return replace(outline, set_aside=(*blocked, *outline.set_aside))


def _lenient(pieces: Sequence[Piece], dirt: Dirt, dirty: Collection[str] | None = None) -> list[Piece]:
    """The pieces with their odd columns. A row whose key is odd is led to another entity, so any of that may be."""
    dirty = dirt.columns if dirty is None else dirty
    odd, found = set[str](), [piece for piece in pieces if piece.role is Role.MAIN]
    for piece in pieces[len(found) :]:
        witnesses = _witnesses(piece, pieces, dirt) if set(piece.key).issubset(dirty) else ()
        attributes = set(piece.columns).difference(piece.key)
        odd |= set(piece.key) if witnesses else set()
        odd |= attributes.intersection(dirty) if odd.isdisjoint(piece.key) else attributes
        found.append(replace(piece, odd=tuple(name for name in piece.columns if name in odd), witnesses=witnesses))
    return found


def _witnesses(piece: Piece, pieces: Sequence[Piece], dirt: Dirt) -> tuple[Columns, ...]:
    """A row with a misspelt key finds its entity by the witnesses, so the entity must hold them itself."""
    holders = [other for other in pieces if not set(piece.key).isdisjoint(other.columns)]
    if len(piece.key) != 1 or holders != [pieces[0], piece] or pieces[0].role is not Role.MAIN:
        return ()
    own = set(piece.columns).difference(*(other.key for other in pieces))
    return tuple(filter(own.issuperset, dirt.witnesses.get(piece.key[0], ())))[:_MOST_WITNESSES]


def _as_migrated(relation: MemoryRelation, pieces: Sequence[Piece]) -> Mended:
    """Each table, from the outside in, has its key respelt and takes the usual values for it."""
    mending = Mending(relation)
    for piece in pieces:
        key = relation.positions(piece.key)
        for witness in reversed(piece.witnesses):
            _respell(mending, key[0], relation.positions(witness))
        for column in relation.positions(_odd_attributes(piece)):
            mending.settle(Vote(mending.relation, key, column))
    changes = {name: n for column, name in enumerate(relation.names) if (n := mending.changes(column))}
    guessed = frozenset(_guessed(relation, mending.relation, pieces))
    return Mended(mending.finished(), changes, guessed)


def _respell(mending: Mending, key: int, witness: Sequence[int]) -> None:
    """Give each row the key that its witness points to, by the rule of `changes.split.usual`."""
    stored = mending.original
    _, by_witness, pairs = groups = [stored.groups(columns) for columns in ([key], witness, [key, *witness])]
    own, theirs, both = (each.sizes[each.of_row] for each in groups)
    leads = (2 * both > np.maximum(own, theirs)) | ((2 * both == own) & (own == theirs))
    leads &= stored.known([key, *witness], pairs)[pairs.of_row]
    meant = np.full(by_witness.count, -1, np.int32)
    meant[by_witness.of_row[leads]] = stored.codes[key][leads]
    rows = np.flatnonzero((meant[by_witness.of_row] >= 0) & ~leads & ((2 * both != theirs) | (both == own)))
    mending.write(key, rows, meant[by_witness.of_row[rows]])


def _failures(rows: Relation, pieces: Sequence[Piece], dirty: frozenset[str]) -> Iterator[str]:
    """The dirty columns of whatever does not hold in the rows that the migration would store."""
    odd = {name for piece in pieces if not piece.witnesses for name in piece.odd}
    for piece in pieces:
        if piece.role is Role.MAIN and not odd.isdisjoint(piece.columns):
            yield from dirty.intersection(piece.columns) or dirty
        expected = rows.rows if piece.role is Role.MAIN else rows.count(piece.columns)
        if piece.key and rows.count(piece.key) != expected:
            yield from dirty.intersection(piece.key) or dirty.intersection(piece.columns) or dirty


def _guessed(stored: MemoryRelation, rows: MemoryRelation, pieces: Sequence[Piece]) -> Iterator[str]:
    for piece in (piece for piece in pieces if piece.odd):
        is_keyless = np.all([rows.codes[c] == rows.columns[c].null for c in rows.positions(piece.key)], axis=0)
        for name, column in zip(piece.odd, rows.positions(piece.odd), strict=True) if is_keyless.any() else ():
            was, now = stored.codes[column][is_keyless], rows.codes[column][is_keyless]
            yield from [name] if ((was != now) & (now != rows.columns[column].null)).any() else ()


def _recounted(piece: Piece, rows: Relation, odd: Collection[str]) -> Piece:
    """A misspelt key cannot stay in the main table's own. A tie may go another way in SQL, so none is a second key."""
    if piece.role is Role.MAIN:
        return replace(piece, key=piece.key if set(odd).isdisjoint(piece.key) else ())
    alternates = tuple(key for key in piece.alternate_keys if set(piece.odd).isdisjoint(key))
    is_numbered = piece.is_numbered or bool(piece.witnesses)
    return replace(piece, rows=rows.count(piece.key), alternate_keys=alternates, is_numbered=is_numbered)
