"""Whether two sets of columns describe one entity: in two roles, as a home and an away team, or in two tables.

Names pair the columns and values decide. Fingerprints of the rows nominate, and SQL counts.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.schema import Column, Table
from unjoin.text.words import Words, words
from unjoin.theory.dependencies import Columns

_LEAST_BITS = 4
"""Three keys that agree on one of three names each are enough, and so are four that agree on a flag."""
_FEW_KEYS = 3
"""Fewer may be stock entries, such as 0 for "unknown", that unrelated code lists have in common."""
_LEAST_SHARE = 0.02
_ARMS_AT_ONCE = 100
"""SQLite lets a UNION have 500."""
_UNKNOWN = 0

Hashes = NDArray[np.int64]


# Names


def terms(name: str) -> Words:
    """
    >>> terms("team1Name")
    ('team', '1', 'name')
    """
    return tuple(term for word in words(name) for term in re.findall(r"\d+|\D+", word))


def role_words(ours: Columns, *others: Columns) -> Words:
    """The words that all of some columns have, and that not all of the others do.

    >>> role_words(("home_team_id", "home_team_name"), ("away_team_id", "away_team_name"))
    ('home',)
    """
    own = [name for name in ours if not all(name in other for other in others)]
    theirs = [name for other in others for name in other if name not in ours]
    common = (word for word in (terms(own[0]) if own else ()) if all(word in terms(name) for name in own))
    return tuple(word for word in common if not all(word in terms(name) for name in theirs))


def stem(name: str, role: Words) -> Words:
    return tuple(word for word in terms(name) if word not in role)


def paired_by_name(ours: Columns, theirs: Columns) -> dict[str, str]:
    """Our column for each of theirs that has the same name but for its role.

    >>> paired_by_name(("zip", "city"), ("ship_city", "ship_zip"))
    {'ship_city': 'city', 'ship_zip': 'zip'}
    """
    our_role, their_role = role_words(ours, theirs), role_words(theirs, ours)
    by_stem = {stem(name, our_role): name for name in ours}
    found = ((name, name if name in ours else by_stem.get(stem(name, their_role))) for name in theirs)
    return {name: own for own, name in {own: name for name, own in found if own}.items()}


def paired(ours: Sequence[Column], theirs: Sequence[Column]) -> dict[str, str] | None:
    """Our column for each of theirs, of the same type: by name, and then in order if neither has one to spare."""
    mine, others = ({column.name: column for column in side} for side in (ours, theirs))
    pairs = paired_by_name(tuple(mine), tuple(others))
    spare, lacking = [n for n in mine if n not in pairs.values()], [n for n in others if n not in pairs]
    if len(spare) == len(lacking):
        pairs |= zip(lacking, spare, strict=True)
    is_whole = len(pairs) == len(others)
    return pairs if is_whole and all(is_one_type(mine[own], others[name]) for name, own in pairs.items()) else None


def is_one_type(one: Column, other: Column) -> bool:
    return (one.type.upper(), one.collation, one.governed) == (other.type.upper(), other.collation, other.governed)


# Values


def is_convincing(shared: int, keys: int, values: int) -> bool:
    """Whether it is no accident that `shared` keys agree, of `keys` in the smaller set, on one of `values` values."""
    is_enough = shared >= keys * (_LEAST_SHARE if shared >= _FEW_KEYS else 0.5)
    return is_enough and shared * math.log2(max(values, 1)) >= _LEAST_BITS


@dataclass(frozen=True)
class Fingerprints:
    """Hashes of an entity's rows, in the order of its keys' hashes. The row of the NULL key is left out."""

    keys: Hashes
    values: Mapping[str, Hashes]

    @classmethod
    def of(cls, whole: Relation, key: Columns, columns: Columns) -> "Fingerprints":
        relation = whole.covering(whole.positions(columns)).held
        groups = relation.groups(relation.positions(key))
        rows = groups.first_rows[relation.known(relation.positions(key), groups)]

        def hashes(column: int) -> Hashes:
            codes, places = np.unique(relation.codes[column][rows], return_inverse=True)
            values = relation.columns[column].dictionary.values(codes)
            return np.fromiter(map(hash, map(repr, values)), np.int64)[places]

        return cls.ordered(key, dict(zip(columns, map(hashes, relation.positions(columns)), strict=True)))

    @classmethod
    def ordered(cls, key: Columns, values: Mapping[str, Hashes]) -> "Fingerprints":
        keys = np.zeros_like(values[key[0]])
        for name in key:
            keys = keys * 1_000_003 + values[name]
        keys, rows = np.unique(keys, return_index=True)
        return cls(keys, {name: own[rows] for name, own in values.items()})

    def beside(self, key: Columns, other: "Fingerprints", pairs: Mapping[str, str]) -> tuple["Fingerprints", int]:
        """The rows of both, and how many keys they disagree about. `pairs` gives our name for each of its columns."""
        theirs = Fingerprints.ordered(key, {own: other.values[name] for name, own in pairs.items()})
        _, here, there = np.intersect1d(self.keys, theirs.keys, assume_unique=True, return_indices=True)
        differs, unknown = np.zeros(len(here), np.bool_), np.full_like(theirs.keys, _UNKNOWN)
        for name, own in theirs.values.items():
            left, right = self.values[name][here], own[there]
            differs |= (left != right) & (left != _UNKNOWN) & (right != _UNKNOWN)
        both = {name: np.concatenate([own, theirs.values.get(name, unknown)]) for name, own in self.values.items()}
        return Fingerprints.ordered(key, both), int(np.count_nonzero(differs))


@dataclass(frozen=True)
class Agreement:
    keys: int
    """In all the sets together."""
    conflicts: int
    """The keys that have more than one row."""


def agreement(engine: Engine, sides: Sequence[tuple[Table, Columns]], key_width: int, *, as_key: bool) -> Agreement:
    """Compare some sets of columns that are paired by position and begin with their keys.

    With `as_key`, keys are compared as a constraint would: NULL is none, and 'a' may be 'A'.
    """
    first, names = sides[0]

    def items(own: Columns) -> tuple[list[exp.Expr], list[exp.Expr]]:
        cells = [(first.column(name), sql.column(theirs, "t")) for name, theirs in zip(names, own, strict=True)]
        exact = [term for cell in cells for term in engine.identity(*cell)]
        keys = cells[:key_width]
        return [term for c, value in keys for term in ([value] if as_key else engine.identity(c, value))], exact

    def arm(table: Table, own: Columns) -> exp.Select:
        is_known = sql.all_of(sql.not_null(sql.column(name, "t")) for name in own[: key_width * as_key])
        listed = (sql.aliased(term.copy(), f"c{i}") for i, term in enumerate(t for some in items(own) for t in some))
        return sql.rows_of(sql.source(table, "t"), is_known, *listed).distinct(copy=False)

    def distinct(arms: Iterable[exp.Expr]) -> exp.Select:
        return sql.rows_of(sql.subquery(sql.union_all(list(arms)), "t"), None, exp.Star()).distinct(copy=False)

    arms = [arm(*side) for side in sides]
    rows = distinct(distinct(arms[i : i + _ARMS_AT_ONCE]) for i in range(0, len(arms), _ARMS_AT_ONCE))
    keys = sql.rows_of(sql.subquery(rows, "t"), None, sql.aliased(sql.count(), "kinds"))
    keys = keys.group_by(*(sql.column(f"c{i}", "t") for i in range(len(items(names)[0]))), copy=False)
    counts = sql.rows_of(sql.subquery(keys, "t"), None, sql.count(), sql.count_if(sql.column("kinds", "t") > 1))
    [(total, conflicts)] = engine.query(counts)
    return Agreement(int(total), int(conflicts))
