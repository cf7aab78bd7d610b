"""A table that stays in its database, and the counts that SQL has given of it. Every answer here is exact."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.discovery.large.summaries import Summary, summaries_of, summary_of
from unjoin.discovery.large.tallies import Tallies, Tally
from unjoin.discovery.memory import MemoryRelation
from unjoin.engines import Engine
from unjoin.engines.base import DIGESTS, Row
from unjoin.errors import UnjoinError
from unjoin.runtime import progress
from unjoin.runtime.memory import Lengths, footprint
from unjoin.schema import Column, Table
from unjoin.sql import union_all
from unjoin.theory.dependencies import Columns

Names = frozenset[str]

LEAST_ROWS = 8192
LEAST_BYTES = 32 << 20
"""So many rows may be read whatever the memory limit, if they take no more: fewer would make a poor sample."""

COLUMNS_AT_ONCE = 500
"""An engine limits the width of a query."""

SETS_AT_ONCE = 16
"""Of columns, that one statement counts."""

_FINEST = 4
_ALIKE = 0.98
_ROWS_AT_ONCE = 20_000_000
"""An engine may run the arms of a UNION side by side, so one statement groups no more rows than this."""


class Store:
    """Columns go by name here, so that all the projections of a table share what is known of it."""

    def __init__(self, engine: Engine, table: Table, rows: int, names: Columns) -> None:
        self.engine, self.rows, self.room = engine, rows, engine.room_to_search
        self.grouping = Grouping(engine, table)
        self.table, self.names = table, names
        self._positions = {name: position for position, name in enumerate(names)}
        self._distinct: dict[Names, int] = {frozenset(): 1}
        self._summaries: dict[str, Summary] = {}
        self._closures: dict[Names, Names] = {}
        self._exact: dict[str, bool] = {}
        self._changed_rows: Callable[[Columns], exp.Select] | None = None
        """Where values have been changed, what gives the cheapest query for some columns."""
        self.tallies = Tallies()
        self.is_counted_by_sql = True
        """Whether no count comes from rows that were read, so that the counts can serve as proof."""

    # Queries. In each, the table or what stands in for it is called t.

    def source(self, names: Collection[str] = ()) -> exp.Expr:
        """The rows, with at least the columns named, or with all."""
        if names and self._changed_rows:
            return sql.subquery(self._changed_rows(self.ordered(names)), "t")
        return sql.source(self.table, "t")

    def ordered(self, names: Collection[str]) -> Columns:
        return tuple(sorted(set(names), key=self._positions.__getitem__))

    def digest(self, names: Collection[str]) -> exp.Expr:
        return self.engine.digest(self.grouping.identities(self.ordered(names), "t")) if names else sql.literal(0)

    def by_chance(self, names: Collection[str], share: float) -> exp.Expr:
        """A condition for the rows that have any of a share of the values of some columns."""
        if share >= 1 or not names:
            return exp.true()
        values = [(self.table.column(name), sql.column(name, "t")) for name in self.ordered(names)]
        return self.engine.rough_digest(values) < int(share * DIGESTS)

    def chosen(self, where: exp.Expr, names: Collection[str]) -> exp.Expr:
        """Some columns of the rows that meet a condition on those, as a source."""
        values = (sql.column(name, "t") for name in self.ordered(names))
        return sql.subquery(sql.rows_of(self.source(names), where, *values), "t")

    def query(self, query: exp.Expr) -> list[Row]:
        with progress.task(f"Scanning {self.table.name}"):
            return self.engine.query(query)

    def batched(self, queries: Sequence[exp.Select]) -> list[list[Row]]:
        """The rows of each of some queries that have the same columns, from few statements."""
        size = 1 if self._changed_rows else max(1, min(SETS_AT_ONCE, _ROWS_AT_ONCE // self.rows))
        return [own for i in range(0, len(queries), size) for own in self.together(queries[i : i + size])]

    def together(self, queries: Sequence[exp.Select], **shared: exp.Expr) -> list[list[Row]]:
        """The rows of each query, from one statement. `shared` are subqueries that they may name."""
        arms = [
            sql.select(sql.literal(i), exp.Star()).from_(sql.subquery(query, "a"), copy=False)
            for i, query in enumerate(queries)
        ]
        statement = sql.select(exp.Star()).from_(sql.subquery(union_all(arms), "u"), copy=False)
        found: list[list[Row]] = [[] for _ in queries]
        for arm, *row in self.query(sql.with_(statement, shared)):
            found[arm].append(tuple(row))
        return found

    def read(self, names: Columns, rows: exp.Select) -> MemoryRelation:
        return MemoryRelation.of(self.engine.read(self.table, names, rows))

    def read_whole(self, names: Columns) -> MemoryRelation | None:
        """Every row of some columns, if they fit and the engine would take longer to group them."""
        if not self.engine.groups_by_sorting or self.table.query or self.size(names, self.rows) > self.room:
            return None
        self.make_room_to_search(names, self.rows)
        self.is_counted_by_sql = False
        return MemoryRelation.of(self.engine.read(self.table, names))

    def read_with(
        self, numbers: Sequence[str], names: Columns, rows: exp.Select
    ) -> tuple[MemoryRelation, list[NDArray[np.intp]]]:
        """Some rows, and the counts or digests that the query gives each."""
        datatype, width = self.engine.datatype(self.engine.count_type), len(names)
        wider = replace(self.table, columns=(*self.table.columns, *(Column.of(name, datatype) for name in numbers)))
        coded = self.engine.read(wider, (*names, *numbers), rows)
        extra = zip(coded.columns[width:], coded.codes[width:], strict=True)
        found = [np.array(column.dictionary.values(), np.intp).take(codes) for column, codes in extra]
        return MemoryRelation(coded.columns[:width], coded.codes[:width], dense=True), found

    def changed_to(self, rows: Callable[[Columns], exp.Select], names: Collection[str]) -> "Store":
        """The same rows with other values in some columns. What is known of the rest still holds."""
        other = Store(self.engine, replace(self.table, query=rows(self.names), type="view"), self.rows, self.names)
        other._changed_rows = rows
        other._distinct = {own: count for own, count in self._distinct.items() if own.isdisjoint(names)}
        other._summaries = {name: own for name, own in self._summaries.items() if name not in names}
        other._closures = {lhs: rhs.difference(names) for lhs, rhs in self._closures.items() if lhs.isdisjoint(names)}
        other.is_counted_by_sql = self.is_counted_by_sql
        for tally in self.tallies:
            if set(names).isdisjoint([*tally.rows.names, *(tally.grain or ())]):
                other.tallies.keep(tally)
        return other

    def changed(self) -> UnjoinError:
        return UnjoinError(f"{self.table.name} changed between two queries; try again while nothing writes to it")

    # Sizes

    def fits(self, names: Collection[str], rows: int) -> bool:
        """Whether so many rows of some columns can be read and searched."""
        return self._is_always_read(names, rows) or self.size(names, rows) <= self.room

    def _is_always_read(self, names: Collection[str], rows: int) -> bool:
        return rows <= LEAST_ROWS and footprint(rows, ((rows, s.lengths) for s in self.summaries(names))) <= LEAST_BYTES

    def make_room_to_keep(self, names: Collection[str], rows: int) -> bool:
        """Forget enough tallies for one more of so many rows, unless it is too large in any case."""
        size, room = self.size(names, rows), self._own_room // 2
        if fits := size <= room or self._is_always_read(names, rows):
            self.tallies.shrink_to(max(room, LEAST_BYTES) - size)
        return fits

    def make_room_to_search(self, names: Collection[str], rows: int) -> None:
        self.tallies.shrink_to(max(self._own_room, LEAST_BYTES) - self.size(names, rows))

    @property
    def _own_room(self) -> int:
        """With the engine's share of the limit, if it has no use for that."""
        return self.room if self.engine.shares_memory else 2 * self.room

    def size(self, names: Collection[str], rows: int) -> int:
        """The bytes that it takes to read and search so many rows, with all the values of some columns."""
        return footprint(rows, ((each.distinct, each.lengths) for each in self.summaries(names)))

    def capacity(self, names: Collection[str], room: int) -> int:
        """How many rows of some columns take so many bytes, were all their values different."""
        usual = (each.lengths.of(each.distinct) // each.distinct for each in self.summaries(names))
        return max(2, room // footprint(1, ((1, Lengths(length, length)) for length in usual)))

    def sample_rows(self, names: Collection[str], most: int) -> int:
        """How many rows of some columns a sample may have. Several are held at once."""
        least = min(LEAST_ROWS, self.capacity(names, LEAST_BYTES))
        return max(least, min(most, self.capacity(names, self.room // 4)))

    # Counts

    def distinct(self, names: Iterable[str]) -> int:
        return self.count([names])[0]

    def count(self, sets: Iterable[Iterable[str]]) -> list[int]:
        """The distinct values of each set of columns."""
        asked = [names if names in self._distinct else self.reduced(names) for names in map(frozenset, sets)]
        self.summaries([min(names) for names in asked if len(names) == 1])
        unknown = [names for names in dict.fromkeys(asked) if names not in self._distinct]
        groups = (self.grouping.grouped(self.source(own), self.ordered(own), sql.count(), keep=()) for own in unknown)
        counts = self.batched([sql.rows_of(sql.subquery(own, "g"), None, sql.count()) for own in groups])
        for names, [(count,)] in zip(unknown, counts, strict=True):
            self._note(names, int(count))
        return [self._distinct[names] for names in asked]

    def _note(self, names: Names, count: int) -> None:
        self._distinct[names] = count
        if count == self.rows:
            self._closures[names] = frozenset(self.names)
        elif count == 1:
            self.learn(frozenset(), names)

    def distinct_rows(self, names: Names) -> int:
        """As `distinct`, for many columns that probably tell all rows apart. Different digests prove that cheaply."""
        for likely in self._likely_keys(self.reduced(names)):
            self._try_digests(likely)
            if self._distinct.get(likely) == self.rows:
                break
        self._try_digests(self.reduced(names))
        return self.distinct(names)

    def _likely_keys(self, names: Names) -> Iterator[Names]:
        """A few of many columns, in which no two rows should agree by chance. Samples then hash only those.

        Columns with nearly as many values as each other often describe one thing, so at first only one is taken.
        """
        if names in self._distinct or len(names) <= 4 * _FINEST:
            return
        counts = {name: self.distinct([name]) for name in self.ordered(names)}
        finest = sorted(counts, key=lambda name: -counts[name])
        unlike = [finest[0], *(own for finer, own in pairwise(finest) if counts[own] < _ALIKE * counts[finer])]
        for some in (unlike[:_FINEST], finest[: 3 * _FINEST]):
            if math.prod(counts[name] for name in some) > self.rows**2:
                yield frozenset(some)

    def _try_digests(self, names: Names) -> None:
        if self.engine.groups_by_sorting and len(names) <= _FINEST:
            self.distinct(names)
        elif names not in self._distinct and len(names) > 2:
            digests = sql.select(sql.aliased(self.digest(names), "d")).distinct().from_(self.source(names))
            if self.query(sql.select(sql.count()).from_(sql.subquery(digests, "g")))[0][0] == self.rows:
                self._note(names, self.rows)

    # FDs

    def learn(self, lhs: Names, rhs: Names) -> None:
        self._closures[lhs] = self._closures.get(lhs, lhs) | rhs

    def known_closure(self, names: Names) -> Names:
        while (wider := names.union(*(own for lhs, own in self._closures.items() if lhs <= names))) != names:
            names = wider
        return names

    def reduced(self, names: Iterable[str]) -> Names:
        """Fewer columns that make the same groups, by the FDs proved so far."""
        kept = frozenset(names)
        for name in reversed(self.ordered(kept)):
            if kept in self._distinct:
                break
            if name in self.known_closure(kept - {name}):
                kept -= {name}
        return kept

    def hold(self, fds: Sequence[tuple[Names, Names]]) -> list[bool]:
        """Whether each left side determines all of its right side."""
        lefts = self.count(lhs for lhs, _ in fds)
        wholes = self.count(lhs | rhs for lhs, rhs in fds)
        verdicts = [left == whole for left, whole in zip(lefts, wholes, strict=True)]
        for (lhs, rhs), holds in zip(fds, verdicts, strict=True):
            if holds:
                self.learn(lhs, rhs)
        return verdicts

    def determined(self, lhs: Names, likely: Names) -> Names:
        """Those of some columns that a left side determines."""
        if not likely or self.hold([(lhs, likely)])[0]:
            return likely
        if len(likely) == 1:
            return frozenset()
        names = self.ordered(likely)
        runs = (names[i : i + COLUMNS_AT_ONCE] for i in range(0, len(names), COLUMNS_AT_ONCE))
        left = likely.difference(*(self._varying(lhs, some) for some in runs))
        if left != likely:
            return self.determined(lhs, left)
        return frozenset(name for name in names if self.determined(lhs, frozenset([name])))

    def _varying(self, lhs: Names, names: Columns) -> Names:
        """The columns whose tokens differ within some group, all found in one scan."""
        tokens = (self.engine.token(self.table.column(name), sql.column(name, "t")) for name in names)
        spans = (exp.Max(this=token) > exp.Min(this=token.copy()) for token in tokens)
        differs = (exp.case().when(span, sql.literal(1)).else_(sql.literal(0)) for span in spans)
        totals = (sql.aliased(value, f"c{i}") for i, value in enumerate(differs))
        groups = self.grouping.grouped(self.source([*lhs, *names]), self.ordered(lhs), *totals, keep=())
        widest = (exp.Max(this=sql.column(f"c{i}", "g")) for i in range(len(names)))
        [found] = self.query(sql.select(*widest).from_(sql.subquery(groups, "g")))
        return frozenset(name for name, gap in zip(names, found, strict=True) if gap)

    # Single columns

    def summary(self, name: str) -> Summary:
        return self.summaries([name])[0]

    def summaries(self, names: Collection[str]) -> list[Summary]:
        unknown = [name for name in dict.fromkeys(names) if name not in self._summaries]
        if self.engine.shares_scans and len(unknown) > 1:
            found = self._from_shared_scans(unknown)
        else:
            found = [row for [row] in self.batched([summary_of(self.grouping, self.source([n]), n) for n in unknown])]
        for name, row in zip(unknown, found, strict=True):
            self._summaries[name] = Summary.of(row)
            self._note(frozenset([name]), self._summaries[name].distinct)
        return [self._summaries[name] for name in names]

    def summarize(self, read: MemoryRelation, lengths: Mapping[str, Lengths]) -> None:
        """Take the summaries of some columns from all their rows, and keep the tallies of those with few values."""
        self.is_counted_by_sql = False
        for position, (name, coded) in enumerate(zip(read.names, read.columns, strict=True)):
            values, sizes = read.tally([position])
            self._summaries[name] = Summary.of_values(self.table.column(name), coded, sizes, lengths[name])
            self._note(frozenset([name]), values.rows)
            self._exact[name] = coded.exact
            if (size := self.size([name], values.rows)) <= self.room // (4 * len(self.names)):
                self.tallies.keep(Tally(values, sizes, None, size))

    def _from_shared_scans(self, names: Sequence[str]) -> list[Row]:
        """The last scan also counts the digests of whole rows, which `distinct_rows` would ask for next."""
        *runs, last = (names[i : i + SETS_AT_ONCE] for i in range(0, len(names), SETS_AT_ONCE))
        found = [row for some in runs for row in self.query(summaries_of(self.grouping, self.source(), some))]
        *rest, digests = self.query(summaries_of(self.grouping, self.source(), last, self.digest(self.names)))
        if digests[0] == self.rows:
            self._note(frozenset(self.names), self.rows)
        return found + rest

    def is_exact(self, name: str) -> bool:
        """As `CodedColumn.exact`, for what only the whole column can show."""
        if name not in self._exact:
            column, value = self.table.column(name), sql.column(name, "t")
            exact = True
            if (unkeyable := self.engine.unkeyable(column, value.copy())) is not None:
                exact = not self.query(sql.select(sql.count()).from_(self.chosen(unkeyable, [name])))[0][0]
            if exact and self.engine.identity(column, value) != [value]:
                told_apart = sql.rows_of(self.source([name]), None, exp.Count(this=exp.Distinct(expressions=[value])))
                exact = self.query(told_apart)[0][0] == self.distinct([name]) - bool(self.summary(name).nulls)
            self._exact[name] = exact
        return self._exact[name]
