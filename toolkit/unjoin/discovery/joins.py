"""The join dependency of some columns that no MVD or key implies, and the evidence that it is design.

Splitting a part into its subsets can only enlarge the join. So the search starts from the largest sets of columns that
repeat, and splits each part for as long as the join stays the table. A cycle that is left is what no MVD can say.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import MARGIN, Evidence
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.theory.dependencies import JD
from unjoin.theory.hypergraph import components, cyclic_core, maximal, shared

MOST_COLUMNS = 6
"""Not counting those that one other column determines. A search tests each set of them at most once."""
_LEAST_SHARE = 0.1
_BOX_ROWS = 1 << 13
_SPARSEST = 4
"""The join of all the parts but one is counted up to so many times the table's rows."""

Names = frozenset[str]


@dataclass(frozen=True)
class Join:
    dependency: JD
    evidence: Evidence
    is_supported: bool


def join_dependency(relation: Relation, traits: Traits, among: Names) -> Join | None:
    """The one that the distinct rows of some columns satisfy, if the search finds any."""
    leaders = _leaders(relation, traits, among)
    if len(leaders) < 3:
        return None
    covering = relation.covering(relation.positions(among))
    parts = _finest(covering, frozenset(leaders))
    if not (core := cyclic_core(parts)):
        return None
    # An ear says what an MVD would, and that is judged by itself.
    whole, inner = list(core), shared(core)
    for ear in components(parts, frozenset(leaders) - inner):
        reach = inner.intersection(name for part in parts if part & ear for name in part)
        whole[next(i for i, part in enumerate(core) if reach <= part)] |= ear
    evidence = join_evidence(covering, core)
    candidates = math.comb(len(leaders), len(leaders) // 2)  # about the logarithm of the number of hypergraphs
    is_measured = any(traits.shapes[name] == Shape.MEASUREMENT for name in inner - traits.declared)
    is_supported = evidence.share >= _LEAST_SHARE and evidence.surprise >= candidates + MARGIN and not is_measured
    spread = (part.union(*map(leaders.__getitem__, part)) for part in whole)
    return Join(jd_of(_once_each(list(spread), inner, among), traits), evidence, is_supported)


def jd_of(parts: Iterable[Names], traits: Traits) -> JD:
    """With the parts, and their columns, in the table's order."""
    return JD(tuple(sorted(map(traits.ordered, parts), key=lambda part: [traits.position[name] for name in part])))


def _leaders(relation: Relation, traits: Traits, among: Names) -> dict[str, Names]:
    """The columns that no other one determines, each with those that it does. Nothing if there can be no search."""
    waiting = relation.finest_first(relation.positions(sorted(among, key=traits.rank)))
    # Every value in a forced row repeats.
    if len(waiting) < 3 or relation.counts[waiting[0]] > (1 - _LEAST_SHARE / 2) * relation.rows:
        return {}
    leaders: dict[str, Names] = {}
    while waiting:
        if len(leaders) == MOST_COLUMNS:
            return {}
        leader, *others = waiting
        determined = relation.determined([leader], others) if others else []
        leaders[relation.names[leader]] = frozenset(relation.named(determined))
        waiting = [column for column in others if column not in determined]
    return leaders


def _once_each(parts: list[Names], joining: Names, among: Names) -> list[Names]:
    """Leave each column that the parts need not share in the first that has it, and a constant in the first part."""
    parts[0] |= among.difference(*parts)
    return [part - (frozenset[str]().union(*parts[:i]) - joining) for i, part in enumerate(parts)]


def _finest(relation: Relation, columns: Names) -> list[Names]:
    """Parts whose join is the table, none of which can be split. Nothing if no parts that repeat will do."""
    start, box = _repeating(relation, columns), _box(relation, columns)
    if box.rows == relation.rows or len(columns) == 3:
        return _refined(start, [box] if box is relation else [box, relation])
    # With more columns the tests are many, so the box alone nominates. A sparse one satisfies anything.
    parts = _refined(start, [box])
    is_tested = cyclic_core(parts) and box.forced_rows([frozenset(box.positions(part)) for part in parts])[0]
    return parts if is_tested and holds(relation, parts) else []


def _refined(parts: list[Names], relations: Sequence[Relation]) -> list[Names]:
    """Split each part, the widest first, wherever the join stays exact in all the relations."""

    def is_exact(tried: Sequence[Names]) -> bool:
        return all(holds(relation, tried) for relation in relations)

    if not is_exact(parts):
        return []
    needed: set[Names] = set()
    while waiting := [part for part in parts if part not in needed and len(part) > 1]:
        widest = max(waiting, key=len)
        finer = maximal([*(part for part in parts if part != widest), *(widest - {name} for name in sorted(widest))])
        if is_exact(finer):
            parts = finer
        else:
            needed.add(widest)
    return parts


def _repeating(relation: Relation, columns: Names) -> list[Names]:
    """The largest sets of the columns in which two different rows of a sample agree, and each column by itself."""
    sample = relation.sample()
    sample = sample.project(sample.positions(columns))
    found: list[Names] = []
    for size in range(len(columns) - 1, 0, -1):
        for part in map(frozenset, itertools.combinations(sample.names, size)):
            if not any(part < other for other in found) and (size == 1 or sample.count(part) < sample.rows):
                found.append(part)
    return found


def _box(relation: Relation, columns: Names) -> MemoryRelation:
    """Few rows, in which every join dependency of the relation holds: all those with some values of one column."""
    box = relation.boxes()[0]
    if box.rows <= 2 * _BOX_ROWS:
        return box
    finest = max(sorted(columns), key=lambda name: relation.count([name]))
    step = min(box.rows // _BOX_ROWS, relation.count([finest]) // 4 + 1)
    return box.take(np.flatnonzero(box.codes[box.names.index(finest)] % step == 0))


def holds(relation: Relation, parts: Sequence[Names]) -> bool:
    """Whether the distinct rows of some parts' columns are their join."""
    rows = relation.count(frozenset[str]().union(*parts))
    return relation.joined_rows([frozenset(relation.positions(part)) for part in parts], rows + 1) == rows


def join_evidence(relation: Relation, parts: Sequence[Names]) -> Evidence:
    """The evidence for a join dependency that holds, in the distinct rows of its columns.

    Only a forced row tests it: one whose values for each part are in other rows too. Each that the rows before it
    predict might have been absent, as often as rows are absent from the join of all the parts but one.
    """
    sets = [frozenset(relation.positions(part)) for part in parts]
    rows, sizes = relation.distinct(frozenset[int]().union(*sets)), list(map(relation.distinct, sets))
    forced, predicted = relation.forced_rows(sets)
    if not forced:
        return Evidence(rows, 0, 0, 0, 0.0)
    fewer = ([*sets[:i], *sets[i + 1 :], *(frozenset([column]) for column in part)] for i, part in enumerate(sets))
    possible = min(relation.joined_rows(maximal(others), _SPARSEST * rows) for others in fewer)
    repeated = rows * len(frozenset[int]().union(*sets)) - sum(n * len(p) for n, p in zip(sizes, sets, strict=True))
    return Evidence(rows, min(sizes), forced, max(0, repeated), round(predicted * math.log2(possible / rows), 3))
