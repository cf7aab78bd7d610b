"""The dependency basis of a left side: the finest blocks of columns that vary independently in each of its groups.

A *tie* is a set of columns that no MVD can separate unless its left side meets the set. The columns in which a row
differs from a nearest neighbour are one: were they in two blocks, swapping a block would give a nearer row. A few
small groups therefore tie all the columns together for most left sides. What stays apart is settled by counts.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.groups import Groups, values_per_group
from unjoin.discovery.limits import Limits
from unjoin.discovery.masks import joined, mask_of, members
from unjoin.discovery.memory import MemoryRelation, whole_groups
from unjoin.discovery.relation import Relation

_SAMPLED_GROUPS = 128
_SAMPLED_ROWS = 2048
_NEIGHBOURS = 8


@dataclass(frozen=True)
class Basis:
    """`lhs ->> block | block ...`. With fewer than two blocks, the FDs imply every MVD of this left side."""

    lhs: frozenset[int]
    determined: frozenset[int]
    """The other columns that the left side determines. They are in no block."""
    blocks: tuple[frozenset[int], ...]
    """In the order of their first columns."""

    @classmethod
    def of(cls, lhs: Iterable[int], columns: Iterable[int], masks: Iterable[int]) -> "Basis":
        left, blocks = frozenset(lhs), sorted((frozenset(members(mask)) for mask in masks), key=min)
        return cls(left, frozenset(columns).difference(left, *blocks), tuple(blocks))


def dependency_basis(relation: Relation, lhs: Iterable[int], columns: Iterable[int] | None = None) -> Basis:
    """The exact basis in the relation's distinct rows, or in its projection on `lhs` and `columns`."""
    left = frozenset(lhs)
    others = frozenset(range(len(relation.names)) if columns is None else columns) - left
    part = relation.covering(left | others)
    masks, _ = factor(part, part.positions(relation.named(left)), mask_of(part.positions(relation.named(others))))
    return Basis.of(left, others, (mask_of(relation.positions(part.named(members(mask)))) for mask in masks))


def factor(
    relation: Relation, lhs: Collection[int], columns: int, known: Iterable[int] = (), groups: Groups | None = None
) -> tuple[list[int], set[int]]:
    """The blocks into which a left side's groups factor, less the columns that it determines, and the ties met.

    Columns that a box ties are tied in the relation, and each box against the blocks so far ties more.
    `known` are ties within the columns. `groups` are those of the left side in the first box, if at hand.
    """
    blocks, ties = list(known), set[int]()

    def learn(box: MemoryRelation, groups: Groups | None = None) -> None:
        own, met = _factored(box, groups or box.groups(lhs), columns, blocks)
        blocks[:] = joined([*blocks, *own])
        ties.update(met)

    for place, box in enumerate(relation.boxes()):
        learn(box, None if place else groups)
    if untied := members(columns & ~sum(blocks)):
        for _ in relation.unproved([(frozenset(lhs), frozenset(untied))], Limits()):
            blocks += [1 << column for column in sorted({*untied} - {*relation.determined(lhs, untied)})]
    while len(blocks) > 1 and (against := relation.box_against(lhs, sorted(map(members, blocks)))):
        learn(against)
    return blocks, ties


def _factored(relation: MemoryRelation, groups: Groups, columns: int, known: list[int]) -> tuple[list[int], set[int]]:
    """As `factor`, in one box."""
    if groups.count == relation.rows or not columns:
        return [], set()
    sampled = groups.sizes > 1
    ties = nearest_ties(relation, groups, sampled, columns)
    blocks = joined([*known, *ties])
    if blocks == [columns]:
        return blocks, ties
    rows = np.flatnonzero(sampled[groups.of_row])
    group_of = groups.of_row[rows]
    leaders = groups.first_rows[group_of].astype(np.intp)

    def varying(block: int) -> NDArray[np.bool_]:
        differs = np.zeros(len(rows), np.bool_)
        for column in members(block):
            differs |= relation.codes[column].take(rows) != relation.codes[column].take(leaders)
        return np.bincount(group_of[differs], minlength=groups.count) > 0

    blocks += [1 << column for column in members(columns - sum(blocks)) if varying(1 << column).any()]
    while len(blocks) > 1:
        # A group in which only one block varies is a product already.
        doubtful = sum(map(varying, blocks), np.zeros(groups.count, np.int32)) > 1
        if not doubtful.any():
            break
        if not np.array_equal(doubtful, sampled):
            sampled = doubtful
            ties |= nearest_ties(relation, groups, sampled, columns)
        coarser = joined([*blocks, *ties])
        if len(coarser) == len(blocks):
            return _independent(relation, groups, doubtful, blocks), ties
        blocks = coarser
    return blocks, ties


def nearest_ties(relation: MemoryRelation, groups: Groups, among: NDArray[np.bool_], columns: int) -> set[int]:
    """The minimal differences between each group's first row and its others, in the smallest of some groups."""
    rows = np.flatnonzero(_smallest_groups(groups, among, _SAMPLED_GROUPS, _SAMPLED_ROWS)[groups.of_row])
    group_of = groups.of_row[rows]
    differs = relation.codes.take(rows, axis=1) != relation.codes.take(groups.first_rows[group_of], axis=1)
    packed = np.packbits(differs.T, axis=1, bitorder="little")
    packed &= np.frombuffer(columns.to_bytes(packed.shape[1], "little"), np.uint8)
    distance = np.bitwise_count(packed).sum(axis=1)
    order = np.lexsort((distance, group_of))
    order = order[distance[order] > 0]
    packed, group_of = packed[order], group_of[order]
    found: set[bytes] = set()
    for _ in range(_NEIGHBOURS):
        if not len(group_of):
            break
        nearest = packed[np.searchsorted(group_of, group_of)]
        found.update(nearest.view(f"V{packed.shape[1]}").ravel().tolist())
        elsewhere = (nearest & ~packed).any(axis=1)
        packed, group_of = packed[elsewhere], group_of[elsewhere]
    return {int.from_bytes(tie, "little") for tie in found}


def corner_ties(relation: MemoryRelation, columns: Sequence[int]) -> set[int]:
    """Pairs of columns in which some rows form an L: a rectangle that lacks a corner. No nearest neighbour shows it.

    A *line* is the rows that differ in one column only. In a product, the lines that cross one line are equally long.
    The rows must be distinct.
    """
    others = relation.groups(set(range(len(relation.names))).difference(columns))
    lines = list(_each_left_out([relation.groups([column]) for column in columns], others))
    lengths = np.array([own.sizes[own.of_row] for own in lines], np.int32)
    uneven = ((lengths != lengths.take(own.first_rows[own.of_row], axis=1)).any(axis=1) for own in lines)
    return {
        1 << one | 1 << columns[n]
        for one, found in zip(columns, uneven, strict=True)
        for n in np.flatnonzero(found).tolist()
    }


def _smallest_groups(groups: Groups, among: NDArray[np.bool_], most: int, rows: int) -> NDArray[np.bool_]:
    """Choose up to `most` of some groups, smallest first, stopping once they hold about `rows` rows."""
    candidates = np.flatnonzero(among)
    sizes = groups.sizes[candidates]
    if len(candidates) <= most and sizes.sum() <= rows:
        return among
    order = np.argpartition(sizes, most)[:most] if len(sizes) > most else np.arange(len(sizes))
    order = order[np.argsort(sizes[order])]
    chosen = np.zeros(groups.count, np.bool_)
    chosen[candidates[order[: np.searchsorted(np.cumsum(sizes[order]), rows) + 1]]] = True
    return chosen


def _independent(relation: MemoryRelation, groups: Groups, among: NDArray[np.bool_], atoms: Sequence[int]) -> list[int]:
    """Factor some groups by counts, one atom at a time.

    Each block of the atoms so far either stays independent of all the rest or merges with the new atom. Only the groups
    that the atom keeps from being products can tell, and only of the blocks that vary in them.
    """
    relation, groups = whole_groups(relation, groups, among)

    sizes = partial(values_per_group, groups)
    blocks: dict[int, tuple[Groups, NDArray[np.intp]]] = {}
    whole, present = groups, sizes(groups)
    for atom in atoms:
        own = groups.refined(relation.groups(members(atom)))
        whole = whole.refined(own)
        expected, present = present * sizes(own), sizes(whole)
        if len(broken := np.flatnonzero(expected != present)):
            suspects = {block: part for block, (part, values) in blocks.items() if (values[broken] > 1).any()}
            for block, rest in zip(suspects, _each_left_out(list(suspects.values()), own), strict=True):
                if (blocks[block][1] * sizes(rest) != present)[broken].any():
                    atom |= block
                    own = own.refined(blocks.pop(block)[0])
        blocks[atom] = own, sizes(own)
    return list(blocks)


def _each_left_out(parts: list[Groups], start: Groups) -> Iterator[Groups]:
    """For each part, `start` refined by all the other parts."""
    after = list(accumulate(reversed(parts[1:]), Groups.refined))
    for before in accumulate(parts[:-1], Groups.refined, initial=start):
        yield before.refined(after.pop()) if after else before
