"""The search for minimal left sides: hit the differences seen so far, test the hitting sets, learn from the failures.

A minimal hitting set of some of the rows' differences that holds on all the rows is a minimal left side; one that fails
yields pairs of rows whose differences it does not hit. When none fails, all are known. This is the idea of HPIValid
(Birnick et al. 2020) and FDHits (Bleifuss et al. 2024), run in rounds, so that one partition serves the candidates of
every right side and no round depends on which thread did what.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from unjoin.discovery.complete import bitsets
from unjoin.discovery.complete.bitsets import Sets
from unjoin.discovery.complete.hitting import HITTING_SETS, ROW
from unjoin.discovery.complete.validation import Validator
from unjoin.discovery.memory import MemoryRelation
from unjoin.runtime.parallel import Workers
from unjoin.runtime.progress import Advance

_FEW_ROWS = 200
"""Up to here, comparing every pair of rows is the quickest way to start."""
_PAIRS_PER_CANDIDATE = 32
"""Every pair is compared once the candidates would cost more to test."""
_PAIR_WORDS = 1 << 22
"""But not if the differences could take more words than this."""
_EDGE_WORDS = 1 << 25
"""And they are not all kept if, over all the right sides, they come to more words than this."""
_SMALLEST_EDGES = 1 << 12
_SHALLOW = 4
"""Left sides this small have cheap candidates, which are always tested."""
_PROBE = 1 << 16
"""How many candidates to test, when there are too many, to see if they are mostly false."""


class Ending(Enum):
    SETTLED = auto()
    OUT_OF_TIME = auto()
    OUT_OF_ROOM = auto()


@dataclass(frozen=True)
class _Listing:
    sets: Sets
    truncated: bool
    """Whether there may be larger hitting sets than were asked for."""


class Hypergraph:
    """What is known of a relation's differences and of its minimal left sides, of which it holds at most `room`."""

    def __init__(
        self, relation: MemoryRelation, right_sides: Sequence[int], workers: Workers, room: int, advance: Advance
    ) -> None:
        self._rows = relation.rows
        self._validator = Validator(relation, workers)
        self._workers, self._room, self._advance = workers, room, advance
        self.edges = bitsets.none(len(relation.names))
        """Differences, smallest first. Once a search for keys is settled, every minimal one is among them."""
        self._is_seeded = self._has_compared = self._has_every_edge = relation.rows < 2
        self.bits = self._validator.bits
        self.proved = dict.fromkeys(right_sides, self.edges)
        self.unfinished = set(right_sides)
        """The right sides that may have more left sides than are proved."""

    def settle(self, most_columns: int, deadline: float, probes: int = 0) -> Ending:
        """Prove every minimal left side of up to so many columns.

        Too many candidates end the search, unless one of its `probes` finds that most of them are false.
        """
        self._workers.deadline = deadline
        if not self._is_seeded:
            self._seed()
        doubtful = sorted(self.unfinished)
        while doubtful:
            room = self._room - sum(len(self.proved[rhs]) for rhs in self.proved.keys() - doubtful)
            worth_testing = min(room, self._worth_testing(most_columns))
            listings = self._enumerate(doubtful, most_columns, worth_testing, worth_testing)
            if listings is not None:
                was_stopped = self._workers.stopped
                refuted = self._prove(listings)
                if was_stopped or self._workers.stopped:
                    return Ending.OUT_OF_TIME
                self._finish({rhs for rhs in doubtful if rhs not in refuted and not listings[rhs].truncated})
                doubtful = refuted
            elif worth_testing < room:
                self._compare_every_pair()
            elif probes and not self._has_every_edge and self._mostly_false(doubtful, most_columns):
                probes -= 1
            else:
                return Ending.OUT_OF_TIME if self._workers.stopped else Ending.OUT_OF_ROOM
        return Ending.SETTLED

    def forget_above(self, most_columns: int) -> None:
        """Drop the larger left sides."""
        for rhs, sets in self.proved.items():
            self.proved[rhs] = sets.compress(bitsets.sizes(sets) < most_columns + 1, axis=0)
            if len(self.proved[rhs]) < len(sets) and rhs not in self.unfinished:
                self.unfinished.add(rhs)
                self._advance(-1)

    def _finish(self, right_sides: set[int]) -> None:
        self.unfinished -= right_sides
        self._advance(len(right_sides))

    def _enumerate(
        self, right_sides: Sequence[int], most_columns: int, room: int, room_each: int
    ) -> dict[int, _Listing] | None:
        """Each right side's minimal hitting sets, or its first few. None if together they overflow `room`."""
        self._learn()
        edges, needed = self.edges, np.zeros(len(self.edges), np.bool_)
        held = np.zeros(len(self.bits) + 1, np.int64)

        def work(kernel: Callable[..., Any], rhs: int) -> _Listing:
            bit = ROW if rhs == ROW else int(self.bits[rhs])
            if held.sum() > room:
                return _Listing(edges[:0], truncated=True)
            listing = _Listing(*kernel(edges, bit, most_columns, room_each, room, held, needed, self._workers.stop))
            held[bit] = len(listing.sets)
            return listing

        listings = HITTING_SETS.map(self._workers, work, right_sides, len(edges) * len(right_sides))
        if held.sum() > room:
            return None
        # Once every edge is known none is learnt again, so it may go only if no right side at all needs it.
        if not self._workers.stopped and (not self._has_every_edge or len(right_sides) == len(self.proved)):
            self.edges = edges.compress(needed, axis=0)
        return dict(zip(right_sides, listings, strict=True))

    def _prove(self, listings: Mapping[int, _Listing]) -> list[int]:
        """Keep the candidates that hold, and return the right sides of the others."""
        fresh = {rhs: bitsets.without(listing.sets, self.proved[rhs]) for rhs, listing in listings.items()}
        valid = fresh if self._has_every_edge else self._validator.holding(fresh)
        for rhs, sets in valid.items():
            self.proved[rhs] = np.concatenate([self.proved[rhs], sets]) if len(self.proved[rhs]) else sets
        return [rhs for rhs in fresh if len(valid[rhs]) < len(fresh[rhs])]

    def _mostly_false(self, right_sides: Sequence[int], most_columns: int) -> bool:
        each = _PROBE // len(right_sides)
        listings = self._enumerate(right_sides, most_columns, _PROBE + len(right_sides), each) or {}
        valid = self._validator.holding({rhs: listing.sets for rhs, listing in listings.items()})
        return 2 * sum(map(len, valid.values())) < sum(len(listing.sets) for listing in listings.values())

    def _seed(self) -> None:
        self._is_seeded = True
        if self._rows <= _FEW_ROWS:
            self._compare_every_pair()
        else:
            self._validator.sample()

    def _worth_testing(self, most_columns: int) -> int:
        """How many candidates it is better to test than to compare every pair of rows."""
        pairs = self._rows * (self._rows - 1) // 2
        if self._has_compared or most_columns <= _SHALLOW or pairs * self.edges.shape[1] > _PAIR_WORDS:
            return self._room
        return pairs // _PAIRS_PER_CANDIDATE

    def _compare_every_pair(self) -> None:
        self._validator.compare_every_pair()
        sampled = self.edges
        self._learn()
        self._has_compared = True
        self._has_every_edge = self.edges.size * max(len(self.proved), 32) <= _EDGE_WORDS
        if not self._has_every_edge:
            self.edges = bitsets.smallest_first(np.concatenate([sampled, self.edges[:_SMALLEST_EDGES]]))

    def _learn(self) -> None:
        if news := self._validator.take_differences():
            self.edges = bitsets.smallest_first(bitsets.thinned(np.concatenate([self.edges, *news])))
