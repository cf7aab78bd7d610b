"""Finds a table's odd cells. A sample nominates the dependencies that nearly hold, and all the rows vote.

The likeliest keys go first, and each is judged with the cells before it mended. So by the turn of a customer's name,
the customer's number has already explained it, and two customers who share it are no mistake.
"""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.countable import Countable
from unjoin.discovery.dirt.causes import MOST_ODD, NearMiss, is_minority, is_most, misspelt_keys
from unjoin.discovery.dirt.facts import Cause, Dirt, Mending, OddCells
from unjoin.discovery.dirt.votes import Mask, Rows, Vote, has_malformed_codes, has_respellings
from unjoin.discovery.evidence import collision_chance
from unjoin.discovery.groups import Groups
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.ranked.determinants import NEARLY_AS_MANY, Determinants
from unjoin.discovery.ranked.judgement import is_heavily_repeated
from unjoin.discovery.ranked.nominees import SampledRows, Side

_PAIRS = 256
_FEWEST_REPEATS = 5
_NEARLY_ALL = 0.9
_ODD_PAIRS = 2 * MOST_ODD
"""Of the sampled pairs of rows: how many may differ, since a pair differs if either row is odd."""
_CLEARLY_ODD = MOST_ODD / 2
"""The same, where no blanks or typos are in sight to account for them."""
_LUCK = 2
"""The pairs that may differ in any sample."""
_MOST_COMPOSITES = 24
_KEPT_VOTES = 32
_KEPT_ENTITIES = 4


def dirt_in(relation: MemoryRelation, traits: Traits, spared: frozenset[str] = frozenset()) -> Dirt:
    """The odd cells of a whole table, but for those in the `spared` columns."""
    search = _Search(relation, traits, spared)
    if relation.rows > _FEWEST_REPEATS:
        search.run()
    dirt = Dirt(tuple(search.found), search.mending.finished())
    vars(search).clear()  # its caches refer to it, and would hold the table's rows until a garbage collection
    return dirt


def could_identify(relation: MemoryRelation, traits: Traits, column: int) -> bool:
    """Whether a column is tried as the key by which other columns' cells are judged."""
    name = relation.names[column]
    if traits.shapes[name] is Shape.PROSE:
        return is_heavily_repeated(relation.counts[column], relation.rows)
    return not traits.unfit_for_key(name) and name not in traits.sparse


def likeliest_first(keys: Iterable[int], relation: Countable, traits: Traits) -> list[int]:
    """The order in which keys are tried: by their rank, and then from the most values to the fewest."""
    return sorted(keys, key=lambda key: (traits.rank(relation.names[key])[:-1], -relation.counts[key]))


class _Search:
    def __init__(self, relation: MemoryRelation, traits: Traits, spared: frozenset[str]) -> None:
        self.raw, self.traits, self.mending = relation, traits, Mending(relation)
        self.found: list[OddCells] = []
        self.varying = [c for c, count in enumerate(relation.counts) if 1 < count <= relation.rows - _FEWEST_REPEATS]
        self.targets = [c for c in self.varying if relation.names[c] not in spared]
        self._odd_pairs = np.array(
            [_ODD_PAIRS if relation.columns[c].null >= 0 else _CLEARLY_ODD for c in self.varying]
        )
        self.closures: dict[Side, set[int]] = {}
        """What each left side that has been tried determines, once mended."""
        self.near = functools.cache(self._near)
        self.vote = functools.lru_cache(_KEPT_VOTES)(self._vote)
        self.rows_of = functools.lru_cache(_KEPT_ENTITIES)(self._rows_of)
        self.is_misspelt = functools.cache(self._has_respellings)
        self.repeated = functools.cache(self._repeated)

    @functools.cached_property
    def _sample(self) -> MemoryRelation:
        return self.raw.sample()

    @functools.cached_property
    def _sampled_rows(self) -> NDArray[np.int32]:
        """The codes of the columns that vary, row by row, so that whole rows are quick to compare."""
        return np.ascontiguousarray(self._sample.codes[self.varying].T)

    @functools.cached_property
    def _spread(self) -> NDArray[np.float64]:
        """The chance that two rows differ, in each column that varies."""
        return np.array([1 - collision_chance(self.raw, column) for column in self.varying])

    def _has_respellings(self, column: int) -> bool:
        is_text = self.traits.shapes[self.raw.names[column]] is not Shape.MEASUREMENT
        return is_text and has_respellings(self.raw, column)

    def run(self) -> None:
        raw, traits = self.raw, self.traits
        keys = likeliest_first((c for c in self.varying if could_identify(raw, traits, c)), raw, traits)
        for key in keys:
            self._fill(key)
        for key in keys:
            if self.near((key,)) and not self._is_explained(key):
                self._respell(key)
                self._settle((key,))
        for place in traits.places(frozenset(raw.names)):
            self._settle(tuple(sorted(raw.positions(place))))
        for side in self._composites()[:_MOST_COMPOSITES]:
            self._settle(side)

    def _near(self, lhs: Side) -> list[int]:
        """The columns in which rows of a group seldom differ. Each sampled row is paired with the next of its group."""
        sample = self._sample
        groups = sample.groups(lhs)
        # NumPy sorts the narrowest integers by radix.
        rows = np.argsort(groups.of_row.astype(np.min_scalar_type(groups.count)), kind="stable")
        ordered = groups.of_row[rows]
        paired = np.flatnonzero((ordered[1:] == ordered[:-1]) & sample.known(lhs, groups)[ordered[1:]])
        if len(paired) < _FEWEST_REPEATS:
            return []
        paired = paired[:: len(paired) // _PAIRS + 1]
        differs = self._sampled_rows[rows[paired]] != self._sampled_rows[rows[paired + 1]]
        differing = differs.sum(axis=0, dtype=np.int16)
        by_chance = self._spread * len(paired)
        is_clear = differing <= np.maximum(self._odd_pairs * by_chance, _LUCK)
        # Typos in a nearly constant column make up most of its spread, so its pairs differ about as by chance.
        is_few = differing <= np.minimum(_ODD_PAIRS * len(paired), 2 * (by_chance + _LUCK))
        is_clear &= differing < by_chance / 2
        near = compress(zip(self.varying, is_clear.tolist(), strict=True), (is_clear | is_few).tolist())
        return [c for c, clear in near if c not in lhs and (clear or self.is_misspelt(c))]

    def _is_explained(self, column: int) -> bool:
        """Whether a key that has been tried names the same things: just the same, or nearly and with a better claim."""
        relation, names = self.mending.relation, self.raw.names
        for (key, *others), closure in self.closures.items():
            if column in closure and not others:
                ours, theirs = relation.distinct([column]), relation.distinct([key])
                if ours == theirs or (
                    ours >= NEARLY_AS_MANY * theirs and self.traits.outranks(names[key], names[column])
                ):
                    return True
        return False

    def _record(self, vote: Vote, variants: Mask, cause: Cause) -> None:
        rows, usual, relation = vote.rows_of(variants), vote.usual_codes(variants), vote.relation
        is_tied = np.isin(rows, vote.rows_of(variants & vote.is_tied))
        self.found.append(OddCells(relation.names[vote.column], relation.named(vote.by), cause, rows, usual, is_tied))
        self.mending.write(vote.column, rows, usual)
        self.vote.cache_clear()
        self.rows_of.cache_clear()

    def _fill(self, key: int) -> None:
        """Columns that are filled on the first row of a group alone. One of them must be text that nearly all have."""
        raw, shapes = self.raw, self.traits.shapes
        most = raw.counts[key]
        heads = [c for c, filled in self._filled.items() if filled <= most and c != key]
        anchors = [c for c in heads if self._filled[c] >= _NEARLY_ALL * most and raw.counts[c] > 2]
        anchors = [c for c in anchors if shapes[raw.names[c]] not in (Shape.MEASUREMENT, Shape.FLAG)]
        if not anchors or raw.columns[key].null >= 0:
            return
        groups = raw.groups([key])
        later = np.flatnonzero(groups.leaders != np.arange(raw.rows))
        heads = [c for c in heads if (raw.codes[c][later] == raw.columns[c].null).all()]
        is_repeated = groups.sizes > 1
        firsts = groups.first_rows[is_repeated]
        shown = (np.mean(raw.codes[c][firsts] != raw.columns[c].null) for c in anchors if c in heads)
        if len(firsts) < 2 or max(shown, default=0) < _NEARLY_ALL:
            return
        for column in heads:
            vote = Vote(self.mending.relation, [key], column)
            if len(vote.rows):
                self._record(vote, vote.is_odd, Cause.FILLED_ONCE)

    @functools.cached_property
    def _filled(self) -> dict[int, int]:
        """The rows that are not NULL, of each column that some are."""
        raw = self.raw
        return {c: raw.rows - raw.null_rows([c]) for c in self.targets if raw.columns[c].null >= 0}

    def _respell(self, key: int) -> None:
        """Each witness is asked of the rows as they are stored, which is all that a migration can do."""
        raw, names = self.raw, self.raw.names
        if key not in self.targets or self.mending.changes(key) or self.traits.shapes[names[key]] > Shape.LABEL:
            return
        if self.traits.twins[names[key]] and not self.traits.is_identifier(names[key]):
            return
        if not (self.is_misspelt(key) or 0 < raw.counts[key] - self.repeated(key) < self.repeated(key)):
            return
        attributes = [c for c in self.near((key,)) if self.traits.shapes[names[c]] is not Shape.NESTED]
        twins = [c for c in attributes if is_most(self.repeated(c), self.repeated(key)) and key in self.near((c,))]
        twins = [c for c in twins if not self.traits.outranks(names[c], names[key]) and (c,) not in self.closures]
        decided = np.zeros(raw.rows, np.bool_)
        for witness in [*((c,) for c in twins), *[tuple(attributes)] * (bool(twins) and len(attributes) > 1)]:
            vote = Vote(raw, witness, key)
            typed = misspelt_keys(vote, attributes) if 0 < vote.least_odd <= MOST_ODD * vote.repeats else None
            if typed is not None and not decided[vote.rows_of(typed)].all():
                decided[vote.rows_of(typed)] = True
                self._record(vote, typed, Cause.MISSPELT_KEY)

    def _repeated(self, column: int) -> int:
        """The values that several rows have, which few typos are."""
        return int(np.count_nonzero(self.raw.groups([column]).sizes > 1))

    def _settle(self, lhs: Side) -> None:
        """Typos go first, since the columns that they leave exact may be the evidence for the rest."""
        names, nominees = self.raw.names, self.near(lhs)
        known = set[int]().union(
            *(self.closures.get((c,), ()) for c in lhs if len(lhs) > 1 and not self._is_place(lhs))
        )
        nominees = [column for column in nominees if column not in known]
        closure = self.closures[lhs] = {*lhs, *known, *self.mending.relation.determined(lhs, nominees)}
        is_filled_once = any(each.cause is Cause.FILLED_ONCE and each.by == self.raw.named(lhs) for each in self.found)
        pending = [column for column in nominees if column not in closure and column in self.targets]
        pending = [c for c in pending if not self._is_likelier(c, lhs) and names[c] not in self.traits.computed]
        pending = [column for column in pending if not self._was_declined(column, lhs)]
        self._mend(lhs, pending, ())
        pending = [column for column in pending if column not in closure and not is_filled_once]
        cases = {c: self._case(lhs, c, closure, [other for other in pending if other != c]) for c in pending}
        if any(case and case.cause for case in cases.values()) and (
            self._has_entity(lhs, self.mending.relation, closure) or self._would_have_entity(lhs, cases)
        ):
            self._mend(lhs, pending, closure)

    def _mend(self, lhs: Side, pending: list[int], entity: Collection[int]) -> None:
        closure = self.closures[lhs]
        for column in pending:
            case = self._case(lhs, column, entity, [c for c in pending if c != column and c not in closure])
            if case and (cause := case.cause) and not self._undoes(vote := Vote(self.mending.relation, lhs, column)):
                self._record(vote, vote.is_odd, cause)
                closure.add(column)
            elif case and len(lhs) == 1 and self.is_misspelt(column) and case.reason is not None:
                wider = tuple(sorted((*lhs, case.reason)))  # what the reason leaves unexplained may still be typos
                self.closures.setdefault(wider, set(wider))
                self._mend(wider, [column], ())

    def _would_have_entity(self, lhs: Side, cases: Mapping[int, NearMiss | None]) -> bool:
        """Whether there is one once the slightest dirt is gone, as where every column of it has a few blanks."""
        closure, trial = self.closures[lhs], Mending(self.mending.relation)
        slight = {column: case for column, case in cases.items() if case and case.is_slight and case.cause}
        for column in slight:
            trial.settle(Vote(self.mending.relation, lhs, column))
        # A blank contradicts nothing, so it is no sign of namesakes either.
        is_agreed = all(case.is_blank_only for case in cases.values() if case)
        return bool(slight) and self._has_entity(lhs, trial.relation, {*closure, *slight}, is_agreed=is_agreed)

    def _undoes(self, vote: Vote) -> bool:
        """Whether taking the usual values would break a dependency on a likelier key."""
        codes = vote.relation.codes[vote.column].copy()
        codes[vote.rows_of(vote.is_odd)] = vote.usual_codes(vote.is_odd)
        owners = (lhs for lhs, closure in self.closures.items() if vote.column in closure and vote.column not in lhs)
        return any((codes != codes[vote.relation.groups(lhs).leaders]).any() for lhs in owners)

    def _is_place(self, lhs: Side) -> bool:
        return bool(self.traits.place(frozenset(self.raw.named(lhs))))

    def _was_declined(self, column: int, lhs: Side) -> bool:
        """Whether the column stayed out of an entity that a left side nearly identifies, as a postcode a customer."""
        relation = self.mending.relation
        others = (side for side, closure in self.closures.items() if column not in closure and closure.issuperset(lhs))
        return any(NEARLY_AS_MANY * relation.distinct(side) <= relation.distinct(lhs) for side in others if side != lhs)

    def _is_likelier(self, column: int, lhs: Side) -> bool:
        """Whether a column is the finer key, so that the conflicts are namesakes."""
        traits, names = self.traits, self.raw.names
        if len(lhs) > 1:
            return self.closures.get((column,), set()).issuperset(lhs)
        return traits.outranks(names[column], names[lhs[0]]) and lhs[0] in self.near((column,))

    def _rows_of(self, entity: Side) -> MemoryRelation:
        relation = self.mending.relation
        return relation.take(relation.groups(entity).first_rows)

    def _vote(self, lhs: Side, column: int, outer: Side) -> tuple[Vote, Rows | None] | None:
        """Among the rows of an outer entity, if one is given, with their weights. None if too many are odd."""
        relation, weights = self.mending.relation, None
        if outer:
            relation, weights = self.rows_of(outer), relation.groups(outer).sizes
        # A sample shows fewer of the odd rows than there are, since some are alone in it.
        if (sample := relation.sample()) is not relation:
            glance = Vote(sample, lhs, column)
            if glance.least_odd > _ODD_PAIRS * glance.repeats + _FEWEST_REPEATS:
                return None
        vote = Vote(relation, lhs, column)
        is_hopeless = vote.repeats < _FEWEST_REPEATS or vote.least_odd > max(1, MOST_ODD * vote.repeats)
        return None if is_hopeless else (vote, weights)

    def _case(self, lhs: Side, column: int, entity: Iterable[int], others: list[int]) -> NearMiss | None:
        """Where a finer entity has both sides, each of its rows has one vote: 40 sales to a customer are one fact."""
        relation = self.mending.relation
        outer = [
            side
            for side, closure in self.closures.items()
            if side != lhs and column not in side and {*lhs, column} <= closure
        ]
        if not (voted := self.vote(lhs, column, min(outer, key=relation.distinct, default=()))):
            return None
        vote, weights = voted
        exact = {c for c in self.closures[lhs] if not self.mending.changes(c)} if outer else set()
        if not self.traits.twins[relation.names[column]].isdisjoint(relation.named(exact)):
            return None  # a copy that has gone its own way is a record of the past
        is_mistyped = any(each.column == relation.names[column] and each.cause is Cause.MISSPELT for each in self.found)
        return NearMiss(vote, self.traits, relation.named(entity), others, weights, is_mistyped)

    def _has_entity(self, lhs: Side, relation: MemoryRelation, closure: set[int], *, is_agreed: bool = False) -> bool:
        traits, names = self.traits, frozenset(relation.named(lhs))
        if traits.place(names):
            return True
        columns = sorted(closure)
        one = Determinants(relation.only(columns), traits).judge(names) if len(columns) > len(lhs) else None
        if not one or replace(one, rival=None).doubt:
            return False
        # Two towns may share a name and a country. Only an attribute that few others have shows a thing to be the same.
        is_name = any(traits.shapes[name] > Shape.EMAIL and not traits.is_identifier(name) for name in names)
        return is_agreed or not is_name or not all(is_minority(relation.count([n]), one.count) for n in one.telling)

    def _shows_typos(self, column: int) -> bool:
        """Codes lie a slip apart by design, so one of them must also be of another form than the usual ones."""
        is_code = self.traits.shapes[self.raw.names[column]] is Shape.CODE
        return (not is_code or has_malformed_codes(self.raw, column)) and self.is_misspelt(column)

    def _composites(self) -> list[Side]:
        """Those among the columns that no single key has explained, if one of these seems to have typos."""
        raw, traits = self.raw, self.traits
        inner = {c for (key, *others), closure in self.closures.items() if not others for c in closure - {key}}
        outside = [column for column in self.varying if column not in inner]
        keys = {key for (key, *others), closure in self.closures.items() if not others and len(closure) > 1}
        ranked = sorted({*outside, *keys}, key=lambda c: traits.rank(raw.names[c]))
        usable = [column for column in ranked if not traits.unfit_for_key(raw.names[column], alone=False)]
        repeated = (c for c in outside if c in self.targets and raw.counts[c] <= _NEARLY_ALL * raw.rows)
        if len(usable) < 2 or not any(map(self._shows_typos, repeated)):
            return []
        sides = _Lenient(self.mending.relation).composites(usable, sorted({*outside, *usable}))
        sides.sort(key=lambda side: (len(side), sorted(map(usable.index, side))))
        return [tuple(sorted(side)) for side in sides]


class _Lenient(SampledRows):
    """A sample in which a few odd rows refute nothing."""

    def determined(self, groups: Groups, columns: Sequence[int]) -> list[int]:
        leaders, codes = groups.leaders, self.relation.codes
        rows = np.flatnonzero(leaders != np.arange(len(leaders)))
        rows = rows[:: len(rows) // _PAIRS + 1]
        if len(rows) < _FEWEST_REPEATS or not columns:
            return []
        own = np.array(columns, np.intp)
        differing = (codes[own[:, None], rows] != codes[own[:, None], leaders[rows]]).mean(axis=1)
        return list(own[differing <= _CLEARLY_ODD].tolist())
