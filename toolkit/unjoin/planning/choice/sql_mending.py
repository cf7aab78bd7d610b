"""The odd cells of a large table. A sample is judged as any table is, and SQL takes the vote among all the rows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby, islice

from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.dirt.facts import Cause, Dirt, Mended
from unjoin.discovery.dirt.search import could_identify, dirt_in, likeliest_first
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.witnesses import in_conflict
from unjoin.discovery.memory import MemoryRelation
from unjoin.planning.choice.voted_rows import VotedRows
from unjoin.schema import Kind
from unjoin.theory.dependencies import FD, Columns

_MOST_BROKEN = 32


Witnesses = Mapping[str, tuple[Columns, ...]]
"""For each misspelt key, the sets of columns that say which was meant."""


class SqlMending:
    def __init__(self, relation: SqlRelation, traits: Traits) -> None:
        self._relation, self._traits = relation, traits
        self._mended: dict[Hashable, Mended] = {}

    def dirt(self, spared: frozenset[str]) -> Dirt:
        """The odd cells of the sample, and all the rows mended."""
        dirt = dirt_in(self._sample, self._traits, spared)
        last_votes = {cells.column: cells for cells in dirt.found if cells.cause is not Cause.MISSPELT_KEY}
        by_key = groupby(last_votes.values(), lambda cells: cells.by)
        fds = (FD(by, tuple(cells.column for cells in own)) for by, own in by_key)
        return Dirt(dirt.found, self.mended(dirt.witnesses, fds).rows)

    @cached_property
    def _sample(self) -> MemoryRelation:
        """The general one, and some groups in conflict for each FD whose odd cells are too rare to be in that."""
        relation = self._relation
        broken = [(frozenset([relation.names[key]]), frozenset([relation.names[own]])) for key, own in self._broken()]
        if not broken:
            return relation.held
        return relation.sampler.general(in_conflict(relation.sampler, broken[:_MOST_BROKEN])).relation

    def _broken(self) -> Iterator[tuple[int, int]]:
        """The FDs between single columns that hold in the sample, and fail in the table."""
        relation, held, traits = self._relation, self._relation.held, self._traits
        repeating = (
            c for c, count in enumerate(relation.counts) if 1 < held.counts[c] < held.rows and count < relation.rows
        )
        keys = likeliest_first((c for c in repeating if could_identify(held, traits, c)), relation, traits)
        explained, spoken_for = set[int](), set[int]()
        for key in (key for key in keys if key not in spoken_for):
            likely = sorted(held.closure([key]) - explained - {key})
            determined = relation.determined([key], likely)
            failing = [column for column in likely if column not in determined]
            explained.update([key, *failing])
            yield from ((key, column) for column in failing)
            # What the sample cannot tell from this key only seems to determine the rest of its entity.
            twins = [column for column in keys if column in determined and held.counts[column] == held.counts[key]]
            spoken_for.update(twins)
            if relation.store.table.column(relation.names[key]).kind is Kind.TEXT:  # its further values may be typos
                yield from islice(((twin, key) for twin in twins if relation.counts[twin] < relation.counts[key]), 1)

    def mended(self, witnesses: Witnesses, fds: Iterable[FD]) -> Mended:
        """The rows in which some keys are respelt, and then each right side in turn has the usual values."""
        fds = [fd for fd in fds if fd.rhs]
        if not fds and not witnesses:
            return Mended(self._relation, {}, frozenset())
        which = frozenset(witnesses.items()), frozenset((frozenset(fd.lhs), name) for fd in fds for name in fd.rhs)
        if which not in self._mended:
            rows = VotedRows(self._relation.store)
            for key, own in witnesses.items():
                rows.respell(key, own)
            for fd in fds:
                rows.settle(fd)
            self._mended[which] = rows.counted(self._relation.names)
        return self._mended[which]
