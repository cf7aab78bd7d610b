"""The counting questions that discovery and planning ask of a table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from unjoin.discovery.countable import Countable, Sides
from unjoin.discovery.counts import Profile, Repeats, Shapes
from unjoin.discovery.limits import Limits
from unjoin.discovery.memory import Conflicts, MemoryRelation, Weighted
from unjoin.theory.dependencies import Columns


class Relation(Countable, Protocol):
    """Rows that can be counted and sampled.

    Single rows are seen only in samples, which refute and nominate. `MemoryRelation` is its own sample;
    `large.SqlRelation` leaves a table in its database.
    """

    # Counts

    @property
    def profiles(self) -> Sequence[Profile]: ...

    def proved_counts(self, sets: Sequence[Columns]) -> dict[Columns, int]:
        """As `count` for each set, if the counts come from SQL and so are proof; or else nothing."""

    def agreeing_pairs(self, column: int) -> int:
        """The ordered pairs of rows that agree in a column."""

    def commonest(self, column: int) -> int:
        """The most rows that share one value of a column."""

    def null_rows(self, columns: Iterable[int]) -> int:
        """How many rows are NULL in all of some columns."""

    def is_exact(self, columns: Iterable[int]) -> bool:
        """Whether a key on some columns would tell all their values apart."""

    def repeats(self, lhs: Iterable[int], determined: Sequence[int] = ()) -> Repeats:
        """The counts behind the evidence for an FD that holds."""

    def shapes(self, lhs: Iterable[int], blocks: Iterable[Iterable[int]]) -> Shapes:
        """The counts that test an MVD, in the distinct rows of its columns."""

    def joined_rows(self, parts: Sequence[frozenset[int]], most: int) -> int:
        """The size of the join of some projections, or `most` if that is less or the join costs too much."""

    def forced_rows(self, parts: Sequence[frozenset[int]]) -> tuple[int, float]:
        """The distinct rows whose every part is in another row too, and a bound on those that earlier rows predict.

        In a random order, a row is the first with its values for a part once in as many times as rows have them.
        """

    def tally(self, columns: Iterable[int], most: int | None = None) -> Weighted:
        """The distinct rows of some columns, or a sample if they are too many. `most` keeps the commonest, in order."""

    def conflicts(self, lhs: Iterable[int], rhs: int) -> Conflicts:
        """The groups that show how an FD fails."""

    # Other relations. Columns keep their order.

    def project(self, columns: Iterable[int], key: Iterable[int] | None = None) -> "Relation":
        """The distinct rows of some columns. A `key`, known to determine them, saves work."""

    def only(self, columns: Iterable[int]) -> "Relation":
        """Some columns of every row."""

    def covering(self, columns: Iterable[int]) -> "Relation":
        """The cheapest relation in which to study the distinct rows of some columns. It may have other columns too."""

    # Samples

    @property
    def held(self) -> MemoryRelation:
        """As many rows as can be looked at."""

    def sample(self) -> MemoryRelation:
        """Few rows, of which many meet another of their group."""

    def boxes(self) -> Sequence[MemoryRelation]:
        """Samples in which every MVD of the relation holds: all the rows made only of some chosen values."""

    def widest_box(self) -> MemoryRelation:
        """One box with as much of all the others as there is room for."""

    # Proof of what holds in the samples

    def unproved(self, fds: Iterable[Sides], limits: Limits) -> Iterator[Sides]:
        """Those that fail in the other rows, or that there was no time to test."""

    def hold_against(self, fds: Sequence[Sides]) -> bool:
        """Add to the rows held some that break these FDs, and say whether there was room."""

    def box_against(self, lhs: Iterable[int], blocks: Sequence[Sequence[int]]) -> MemoryRelation | None:
        """A new box that breaks an MVD, if it fails in the other rows."""


def distinct_rows(relation: Relation) -> Relation:
    everything = range(len(relation.names))
    return relation if relation.distinct(everything) == relation.rows else relation.project(everything)
