"""A relation that is too large to read. It answers the same counting questions, by SQL on all the rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, compress, islice

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.checks.joining import JoinTest
from unjoin.checks.multivalued import MultivaluedTest
from unjoin.discovery.countable import Sides
from unjoin.discovery.counts import Profile, Repeats, Shapes
from unjoin.discovery.large.repeats import RepeatsQuery
from unjoin.discovery.large.samples import Drawn, Sampler
from unjoin.discovery.large.store import SETS_AT_ONCE, Names, Store
from unjoin.discovery.large.summaries import Summary, summary_of
from unjoin.discovery.large.tallies import Grain, Tally
from unjoin.discovery.large.witnesses import conflicts, fd_witnesses, mvd_witness
from unjoin.discovery.limits import Limits
from unjoin.discovery.memory import Conflicts, MemoryRelation, Weighted
from unjoin.discovery.ranked.nominees import FEW_REPEATS
from unjoin.discovery.relation import Relation
from unjoin.theory.dependencies import JD, MVD, Columns

_ENOUGH_VALUES = 64
_ENOUGH_REPEATS = 16 * FEW_REPEATS
_STRAY_ROWS = 16
"""An FD's distinct rows are still read whole if one in so many breaks it. They then show which columns do."""
_LEAST_ROOM = 200_000_000
"""The bytes to which a sample may grow by counterexamples, whatever the memory limit."""


class SqlRelation(Relation):
    """With a `grain`, its rows are the distinct values of those columns, which determine the rest.

    Without, they are the table's own.
    """

    caveat = (
        "exceeds --memory-limit, so samples nominated what was tested, and alone judged formulas, copies and the look "
        "of values; each dependency was counted and proved on all the rows"
    )

    def __init__(self, store: Store, names: Columns, grain: Grain = None) -> None:
        self.store, self.names, self._grain = store, names, grain
        self.rows = store.rows if grain is None else store.distinct(grain)
        self._lent: MemoryRelation | None = None
        """What the sample of a wider relation has of these rows, if that is enough to stand for their own."""
        self._boxes: list[MemoryRelation] = []
        self._against_mvds: list[tuple[int, int]] = []
        """The digests of the rows that broke an MVD."""
        self._shapes: dict[tuple[Columns, ...], Shapes] = {}
        self._large: dict[Columns, SqlRelation] = {}
        self._last_read: Relation | None = None
        self._verdicts: dict[Names, dict[str, bool]] = {}
        """By left side and column, whether it determines that."""
        store.summaries(names)

    @cached_property
    def sampler(self) -> Sampler:
        self.distinct(range(len(self.names)))
        return Sampler(self.store, self.names, self.store.reduced(self.names))

    @cached_property
    def drawn(self) -> Drawn:
        return self.sampler.general()

    @property
    def held(self) -> MemoryRelation:
        return self._lent or self.drawn.relation

    def sample(self) -> MemoryRelation:
        return self.held

    @cached_property
    def profiles(self) -> Sequence[Profile]:
        return [self._profile(column) for column in range(len(self.names))]

    def _profile(self, column: int) -> Profile:
        name, count, some = self.names[column], self.counts[column], self.held.columns[column].dictionary
        if len(some) < min(count, _ENOUGH_VALUES):
            some = self.tally([column], _ENOUGH_VALUES)[0].columns[0].dictionary
        summary = self.store.summary(name)
        return Profile(name, count, bool(summary.nulls), some, summary.extremes)

    def source(self, names: Collection[str]) -> exp.Expr:
        """These rows for a query, with at least the columns named."""
        store = self.store
        if self._grain is None:
            return store.source(names)
        names = store.ordered(self._grain.union(names))
        return sql.subquery(store.grouping.grouped(store.source(names), names), "t")

    def agreeing_pairs(self, column: int) -> int:
        return self._summary(self.names[column]).pairs

    def commonest(self, column: int) -> int:
        return self._summary(self.names[column]).commonest

    def _summary(self, name: str) -> Summary:
        if self._grain is None:
            return self.store.summary(name)
        return Summary.of(self.store.query(summary_of(self.store.grouping, self.source([name]), name))[0])

    def distinct(self, columns: Iterable[int]) -> int:
        names = frozenset(self.named(columns))
        if len(names) > 1 and (rows := self.store.tallies.rows_with(names)):
            return rows.count(names)
        return self.store.distinct_rows(names) if len(names) == len(self.names) else self.store.distinct(names)

    def proved_counts(self, sets: Sequence[Columns]) -> dict[Columns, int]:
        return dict(zip(sets, self.store.count(sets), strict=True)) if self.store.is_counted_by_sql else {}

    def _entity(self, lhs: Names, rhs: Names) -> Tally | None:
        """The distinct rows of a left side and of what it determines among `rhs`, if that is nearly all and they fit.

        One scan tests, weighs and reads them.
        """
        store, names = self.store, self.store.ordered(lhs | rhs)
        if not lhs or not rhs or (count := self.count(lhs)) == self.rows:
            return None
        most = count + count // _STRAY_ROWS + _STRAY_ROWS
        if not store.make_room_to_keep(names, most):
            return None
        if not (read := self._read_for_entity(lhs, names, most)):
            return None
        rows, weights = read
        is_proved_by_sql = rows.rows == count
        if not is_proved_by_sql:
            rows, weights = rows.tally(rows.closure(rows.positions(lhs)), weights=weights)
        if is_proved_by_sql or not store.is_counted_by_sql:
            store.learn(lhs, frozenset(rows.names))
        store.tallies.keep(entity := Tally(rows, weights, self._grain, store.size(rows.names, rows.rows)))
        return entity

    def _read_for_entity(self, lhs: Names, names: Columns, most: int) -> Weighted | None:
        """Every row of some columns where that is quickest, or else their distinct rows unless those are too many."""
        store = self.store
        if self._grain is None and (whole := store.read_whole(names)):
            return whole, np.ones(whole.rows, np.intp)
        key = store.grouping.identities(store.ordered(lhs), "t")
        query = self._in_order(self._tallied(self.source(names), names).limit(most + 1, copy=False), key)
        rows, [weights] = store.read_with([store.grouping.spare("rows")], names, query)
        return (rows, weights) if rows.rows <= most else None

    def determined(self, lhs: Iterable[int], columns: Sequence[int]) -> list[int]:
        """Samples refute what they can, and the distinct rows at hand settle what they can, before SQL is asked."""
        lhs = frozenset(lhs)
        left, likely = frozenset(self.named(lhs)), self.named(self.held.closure(lhs).intersection(columns))
        verdicts = self._verdicts.setdefault(left, {})
        verdicts |= dict.fromkeys(self.store.known_closure(left), True)
        self._settle_from_tallies(left, likely)
        if unknown := frozenset(likely).difference(verdicts):
            possible = self._possible(left, unknown)
            whole = frozenset(name for name in likely if name in possible or verdicts.get(name))
            entity = self._entity(left, whole) if possible else None
            proved = entity.rows.names if entity else self.store.determined(left, possible)
            verdicts |= {name: name in proved for name in unknown}
        return sorted(self.positions(filter(verdicts.get, likely)))

    def _settle_from_tallies(self, lhs: Names, names: Collection[str]) -> None:
        verdicts = self._verdicts[lhs]
        for rows in (tally.rows for tally in self.store.tallies if lhs.issubset(tally.rows.names)):
            if asked := set(rows.names).intersection(names).difference(verdicts):
                found = rows.named(rows.determined(rows.positions(lhs), rows.positions(asked)))
                verdicts |= dict.fromkeys(asked, False) | dict.fromkeys(found, True)

    def _possible(self, lhs: Names, likely: Names) -> Names:
        """Those of some columns that neither their counts nor some whole groups of a left side rule out."""
        count, left = self.count(lhs), self.positions(lhs)
        possible = frozenset(name for name in likely if self.count([name]) <= count)
        if possible and count < self.rows and self.held.rows - self.held.distinct(left) < _ENOUGH_REPEATS:
            groups = self.sampler.groups(lhs, possible)
            return possible.intersection(groups.named(groups.closure(groups.positions(lhs))))
        return possible

    def project(self, columns: Iterable[int], key: Iterable[int] | None = None) -> Relation:
        """In memory, if it fits."""
        kept = sorted(set(columns))
        store, names, rows = self.store, self.named(kept), self.distinct(kept)
        if entity := store.tallies.rows_with(names):
            return entity.project(entity.positions(names))
        if store.fits(names, rows):
            if self._last_read is None or self._last_read.names != names:
                self._last_read = None  # freed before the next is read
                store.make_room_to_search(names, rows)
                query = self._in_order(self._tallied(store.source(names), names), self._key(names))
                self._last_read = store.read(names, query)
            return self._last_read
        if (names, rows) == (self.names, self.rows):
            return self
        if names not in self._large:
            self._large[names] = SqlRelation(store, names, store.reduced(names) if rows < store.rows else None)
            if rows == self.distinct(range(len(self.names))):
                self._lend_samples(self._large[names])
            else:
                self._large[names]._borrow(self.held.project(kept))
        return self._large[names]

    def _borrow(self, sample: MemoryRelation) -> None:
        """Another's sample saves a scan, if each column that repeats does so often enough in it."""
        repeating = (column for column, count in enumerate(self.counts) if count < self.rows)
        if all(sample.rows - sample.counts[column] >= _ENOUGH_REPEATS for column in repeating):
            self._lent = sample

    def _lend_samples(self, narrower: "SqlRelation") -> None:
        """The sample serves a projection that keeps every row. So does a box, if it has conditions only on its columns.

        A condition on a column is one on any column that determines it.
        """
        kept = self.positions(narrower.names)
        narrower.sampler = replace(self.sampler, names=narrower.names)
        if self._lent:
            narrower._lent = self._lent.only(kept)
        else:
            narrower.drawn = self.drawn.only(kept)
        if set(self.names) <= set[str]().union(*(self.store.known_closure(frozenset([n])) for n in narrower.names)):
            narrower._boxes = [box.only(kept) for box in self._boxes]

    def covering(self, columns: Iterable[int]) -> Relation:
        return self.project(columns)

    def only(self, columns: Iterable[int]) -> Relation:
        return SqlRelation(self.store, self.named(columns), self._grain)

    def tally(self, columns: Iterable[int], most: int | None = None) -> Weighted:
        """Where the values are too many, only a sample of them. Each still has its true count."""
        store, names = self.store, self.named(columns)
        count, number = self.count(names), store.grouping.spare("rows")
        source = self.source(names)
        # The caller makes Python objects of the values.
        if not most and not store.fits(names, 4 * count) and count > self.sampler.most_rows:
            some = sql.rows_of(source, store.by_chance(names, self.sampler.most_rows / count), exp.Star())
            source = sql.subquery(some, "t")
        elif known := store.tallies.weighted(names, self._grain):
            return known.rows.tally(known.rows.positions(names), most, known.weights)
        order = [*[-sql.column(number, "t")] * bool(most), *self._key(names)]
        query = self._in_order(self._tallied(source, names), order)
        rows, [weights] = store.read_with([number], names, query.limit(most) if most else query)
        return rows, weights

    def _tallied(self, source: exp.Expr, names: Columns) -> exp.Select:
        grouping = self.store.grouping
        return grouping.grouped(source, names, sql.aliased(sql.count(), grouping.spare("rows")))

    def _key(self, names: Columns) -> list[exp.Expr]:
        return self.store.grouping.identities(self.store.ordered(self.store.reduced(names)), "t")

    def _in_order(self, rows: exp.Select, order: Sequence[exp.Expr]) -> exp.Select:
        """GROUP BY gives its rows in any order, and the searches' own samples go by position.

        With a large LIMIT, DuckDB would sort them in a heap that it cannot spill.
        """
        terms = [exp.Ordered(this=term, nulls_first=True) for term in order]
        return sql.ordered(sql.rows_of(sql.subquery(rows, "t"), None, exp.Star()), terms)

    def null_rows(self, columns: Iterable[int]) -> int:
        names = self.named(columns)
        nulls = min((each.nulls for each in self.store.summaries(names)), default=self.rows)
        if not nulls or (len(names) < 2 and self._grain is None):
            return nulls
        absent = sql.all_of(sql.is_null(sql.column(name, "t")) for name in names)
        return int(self.store.query(sql.select(sql.count()).from_(self.source(names)).where(absent))[0][0])

    def is_exact(self, columns: Iterable[int]) -> bool:
        return all(self.held.columns[i].exact and self.store.is_exact(self.names[i]) for i in columns)

    def repeats(self, lhs: Iterable[int], determined: Sequence[int] = ()) -> Repeats:
        left, right = self.named(lhs), [self.names[column] for column in determined]
        known = self.store.tallies.weighted([*left, *right], self._grain)
        entity = known or self._entity(frozenset(left), frozenset(right))
        if entity and set(right).issubset(entity.rows.names):
            return entity.rows.repeats(entity.rows.positions(left), entity.rows.positions(right), entity.weights)
        return RepeatsQuery(self.store, self.source, left).repeats(right)

    def conflicts(self, lhs: Iterable[int], rhs: int) -> Conflicts:
        return conflicts(self.sampler, self.source(self.names), self.named(lhs), self.names[rhs])

    def shapes(self, lhs: Iterable[int], blocks: Iterable[Iterable[int]]) -> Shapes:
        store, left, own = self.store, self.named(lhs), list(map(self.named, blocks))
        if (asked := (left, *own)) not in self._shapes:
            # A block's key makes the same groups as the block.
            keys = (store.reduced(block + left).difference(left) or block for block in own)
            mvd = MVD(left, tuple(map(store.ordered, keys)))
            table = replace(store.table, columns=tuple(map(store.table.column, store.ordered(mvd.columns))))
            found = np.array(MultivaluedTest(Grouping(store.engine, table), mvd).shapes(), np.intp).T
            self._shapes[asked] = Shapes(found[0], found[1:-1], found[-1])
        return self._shapes[asked]

    def joined_rows(self, parts: Sequence[frozenset[int]], most: int) -> int:
        return JoinTest(self.store.grouping, JD(tuple(map(self.named, parts)))).joined_rows(most)

    def forced_rows(self, parts: Sequence[frozenset[int]]) -> tuple[int, float]:
        return JoinTest(self.store.grouping, JD(tuple(map(self.named, parts)))).forced_rows()

    def unproved(self, fds: Iterable[Sides], limits: Limits) -> Iterator[Sides]:
        store = self.store
        unknown = (fd for fd in fds for lhs, rhs in [self._by_name(fd)] if not rhs <= store.known_closure(lhs))
        while batch := list(islice(unknown, SETS_AT_ONCE)):
            tested = [] if limits.expired else [fd for fd in batch if fd[1] <= self.held.closure(fd[0])]
            held = set(compress(tested, store.hold(list(map(self._by_name, tested)))))
            yield from (fd for fd in batch if fd not in held)

    def _by_name(self, fd: Sides) -> tuple[Names, Names]:
        return frozenset(self.named(fd[0])), frozenset(self.named(fd[1]))

    def hold_against(self, fds: Sequence[Sides]) -> bool:
        rows = {*self.drawn.digests.tolist(), *fd_witnesses(self.sampler, map(self._by_name, fds))}
        if len(rows) == len(self.drawn.digests) and not self._lent:
            raise self.store.changed()
        if fits := len(rows) <= self.store.capacity(self.names, max(self.store.room, _LEAST_ROOM)):
            self.drawn, self._lent = self.sampler.named(rows), None
        return fits

    def boxes(self) -> Sequence[MemoryRelation]:
        self._boxes = self._boxes or [self.sampler.box(self.sampler.seeds(self.drawn), self.drawn)]
        return self._boxes

    def widest_box(self) -> MemoryRelation:
        """The rows that broke an MVD come first, since they lead to the rare near misses."""
        return self.sampler.box([*self._against_mvds, *self.sampler.seeds(self.drawn)], self.drawn)

    def box_against(self, lhs: Iterable[int], blocks: Sequence[Sequence[int]]) -> MemoryRelation | None:
        lhs = tuple(lhs)
        shapes = self.shapes(lhs, blocks)
        if np.array_equal(shapes.sides.prod(axis=0, dtype=np.float64), shapes.present):  # integers could overflow
            return None
        splits = ((block, {*chain(*blocks)} - {*block}) for block in blocks)
        pairs = (mvd_witness(self.sampler, *map(self.named, (lhs, *split))) for split in splits)
        if not (pair := next(filter(None, pairs), None)) or pair in self._against_mvds:
            raise self.store.changed()
        self._against_mvds.append(pair)
        self._boxes.append(self.sampler.box([pair]))
        return self._boxes[-1]
