"""A table that stays in its database, and the counts that SQL has given of it. Every answer here is exact."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.discovery.relation import MemoryRelation, Weighted
from unjoin.engines import Engine
from unjoin.engines.base import Row
from unjoin.errors import UnjoinError
from unjoin.runtime import progress
from unjoin.runtime.memory import Lengths, footprint
from unjoin.schema import Column, Kind, Table
from unjoin.sql import union_all
from unjoin.theory.dependencies import Columns

Names = frozenset[str]

LEAST_ROWS = 8192
LEAST_BYTES = 32 << 20
"""So many rows may be read whatever the memory limit, if they take no more: fewer would make a poor sample."""

_MOST_ARMS = 16
_COLUMNS_AT_ONCE = 500
_ROWS_AT_ONCE = 20_000_000
"""An engine may run the arms of a UNION side by side, so one statement groups no more rows than this."""


def each_column(
    engine: Engine, source: exp.Expr, columns: Sequence[Column], totals: Callable[[Column], Sequence[exp.Expr]]
) -> Iterator[tuple[Column, Row]]:
    """The same few totals of each column, from as few scans as an engine's limit on a query's width allows."""
    for some in (columns[i : i + _COLUMNS_AT_ONCE] for i in range(0, len(columns), _COLUMNS_AT_ONCE)):
        with progress.task("Scanning the columns"):
            [row] = engine.query(sql.select(*(each for own in some for each in totals(own))).from_(source.copy()))
        width = len(row) // len(some)
        yield from ((column, row[width * i : width * (i + 1)]) for i, column in enumerate(some))


def _totals_of(groups: exp.Select) -> exp.Select:
    size = sql.column("n", "g")
    pairs = exp.Sum(this=exp.cast(size, "double") * exp.paren(size - 1))
    return sql.rows_of(sql.subquery(groups, "g"), None, sql.aliased(sql.count(), "groups"), sql.aliased(pairs, "pairs"))


@dataclass(frozen=True)
class Summary:
    nulls: int
    extremes: tuple[object, ...]


class Store:
    """Columns go by name here, so that all the projections of a table share what is known of it."""

    def __init__(self, engine: Engine, table: Table, rows: int, lengths: Mapping[str, Lengths]) -> None:
        self.engine, self.rows, self.room = engine, rows, engine.room_to_search
        self.grouping = Grouping(engine, table)
        self.table = table
        self._lengths = lengths
        self._positions = {name: position for position, name in enumerate(lengths)}
        self._distinct: dict[Names, int] = {frozenset(): 1}
        self._pairs: dict[str, int] = {}
        self._closures: dict[Names, Names] = {}
        self._exact: dict[str, bool] = {}

    # Queries. In each, the table or what stands in for it is called t.

    def source(self) -> exp.Expr:
        return sql.source(self.table, "t")

    def ordered(self, names: Collection[str]) -> Columns:
        return tuple(sorted(set(names), key=self._positions.__getitem__))

    def digest(self, names: Collection[str]) -> exp.Expr:
        return self.engine.digest(self.grouping.identities(self.ordered(names), "t")) if names else sql.literal(0)

    def chosen(self, where: exp.Expr) -> exp.Expr:
        """The rows that meet a condition, as a source."""
        values = (sql.column(name, "t") for name in self._lengths)
        return sql.subquery(sql.select(*values).from_(self.source()).where(where, copy=False), "t")

    def query(self, query: exp.Expr) -> list[Row]:
        with progress.task(f"Scanning {self.table.name}"):
            return self.engine.query(query)

    def batched(self, queries: Sequence[exp.Select]) -> list[list[Row]]:
        """The rows of each of some queries that have the same columns, from few statements."""
        size = max(1, min(_MOST_ARMS, _ROWS_AT_ONCE // self.rows))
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

    def read_with(self, number: str, names: Columns, rows: exp.Select) -> Weighted:
        """Some rows, and the count or digest that the query gives each."""
        extra = Column.of(number, self.engine.datatype(self.engine.count_type))
        wider = replace(self.table, columns=(*self.table.columns, extra))
        coded = self.engine.read(wider, (*names, number), rows)
        numbers = np.array(coded.columns[-1].dictionary.values(), np.intp).take(coded.codes[-1])
        return MemoryRelation(coded.columns[:-1], coded.codes[:-1], dense=True), numbers

    def changed_to(self, rows: exp.Select, names: Collection[str]) -> "Store":
        """The same rows with other values in some columns. What is known of the rest still holds."""
        other = Store(self.engine, replace(self.table, query=rows, type="view"), self.rows, self._lengths)
        other._distinct = {own: count for own, count in self._distinct.items() if own.isdisjoint(names)}
        other._pairs = {name: pairs for name, pairs in self._pairs.items() if name not in names}
        other._closures = {lhs: rhs.difference(names) for lhs, rhs in self._closures.items() if lhs.isdisjoint(names)}
        return other

    def changed(self) -> UnjoinError:
        return UnjoinError(f"{self.table.name} changed between two queries; try again while nothing writes to it")

    # Sizes

    def fits(self, names: Collection[str], rows: int) -> bool:
        """Whether so many rows of some columns can be read and searched."""
        lengths = [self._lengths[name] for name in names]
        if rows <= LEAST_ROWS and footprint(rows, ((rows, own) for own in lengths)) <= LEAST_BYTES:
            return True
        return footprint(rows, ((0, own) for own in lengths)) <= self.room and self.size(names, rows) <= self.room

    def size(self, names: Collection[str], rows: int) -> int:
        """The bytes that it takes to read and search so many rows, with all the values of some columns."""
        lengths = [self._lengths[name] for name in names]
        return footprint(rows, zip(self.count([name] for name in names), lengths, strict=True))

    def capacity(self, names: Collection[str], room: int) -> int:
        """How many rows of some columns take so many bytes, were all their values different."""
        usual = (self._lengths[name].of(count) // count for name in names for count in [self.distinct([name])])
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
        unknown = [names for names in dict.fromkeys(asked) if names not in self._distinct]
        if self.engine.shares_scans and len(unknown) > 1 and all(len(names) == 1 for names in unknown):
            runs = (unknown[i : i + _MOST_ARMS] for i in range(0, len(unknown), _MOST_ARMS))
            answers = [[row] for some in runs for row in self.query(self._counting_each(list(map(min, some))))]
        else:
            answers = self.batched([self._counting(self.source(), names) for names in unknown])
        for names, [(count, pairs)] in zip(unknown, answers, strict=True):
            self._note(names, int(count))
            if len(names) == 1:
                self._pairs[min(names)] = int(pairs or 0)
        return [self._distinct[names] for names in asked]

    def _counting(self, source: exp.Expr, names: Names) -> exp.Select:
        """The number of groups, and of ordered pairs of rows that share one."""
        groups = self.grouping.grouped(source, self.ordered(names), sql.aliased(sql.count(), "n"), keep=())
        return _totals_of(groups)

    def _counting_each(self, names: Sequence[str]) -> exp.Select:
        """The same for each of some columns in turn, from one scan."""
        sets = [
            {f"c{i}_{j}": term for j, term in enumerate(self.grouping.identities([name], "t"))}
            for i, name in enumerate(names)
        ]
        terms = sql.rows_of(self.source(), None, *(sql.aliased(t, alias) for own in sets for alias, t in own.items()))
        which = sql.aliased(sql.call("grouping_id"), "which")  # it has a 0 for each term grouped by, the first highest
        groups = sql.rows_of(sql.subquery(terms, "s"), None, which, sql.aliased(sql.count(), "n"))
        tuples = [exp.Tuple(expressions=[sql.column(alias, "s") for alias in own]) for own in sets]
        groups.set("group", exp.Group(grouping_sets=[exp.GroupingSets(expressions=tuples)]))
        return _totals_of(groups).group_by(sql.column("which", "g")).order_by(sql.column("which", "g"))

    def _note(self, names: Names, count: int) -> None:
        self._distinct[names] = count
        if count == self.rows:
            self._closures[names] = frozenset(self._lengths)
        elif count == 1:
            self.learn(frozenset(), names)

    def pairs(self, name: str, source: exp.Expr | None = None) -> int:
        """The ordered pairs of rows that agree in a column."""
        if source is None and self.distinct([name]) and name in self._pairs:
            return self._pairs[name]
        return int(self.query(self._counting(source or self.source(), frozenset([name])))[0][1] or 0)

    def distinct_rows(self, names: Names) -> int:
        """As `distinct`, for many columns that probably tell all rows apart. Different digests prove that cheaply."""
        names = self.reduced(names)
        if names not in self._distinct and len(names) > 2:
            digests = sql.select(sql.aliased(self.digest(names), "d")).distinct().from_(self.source())
            if self.query(sql.select(sql.count()).from_(sql.subquery(digests, "g")))[0][0] == self.rows:
                self._note(names, self.rows)
        return self.distinct(names)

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
        runs = (names[i : i + _COLUMNS_AT_ONCE] for i in range(0, len(names), _COLUMNS_AT_ONCE))
        left = likely.difference(*(self._varying(lhs, some) for some in runs))
        if left != likely:
            return self.determined(lhs, left)
        return frozenset(name for name in names if self.determined(lhs, frozenset([name])))

    def _varying(self, lhs: Names, names: Columns) -> Names:
        """The columns whose digests differ within some group, all found in one scan."""
        differs = [exp.Max(this=self.digest([name])) - exp.Min(this=self.digest([name])) for name in names]
        totals = (sql.aliased(value, f"c{i}") for i, value in enumerate(differs))
        groups = self.grouping.grouped(self.source(), self.ordered(lhs), *totals, keep=())
        widest = (exp.Max(this=sql.column(f"c{i}", "g")) for i in range(len(names)))
        [found] = self.query(sql.select(*widest).from_(sql.subquery(groups, "g")))
        return frozenset(name for name, gap in zip(names, found, strict=True) if gap)

    # Single columns

    @cached_property
    def summaries(self) -> Mapping[str, Summary]:
        """What one scan tells of every column. Only exact numbers have their extremes taken."""

        def totals(column: Column) -> list[exp.Expr]:
            value, has_ends = sql.column(column.name, "t"), column.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.ANY)
            ends = (end(this=value.copy()) if has_ends else exp.Null() for end in (exp.Min, exp.Max))
            return [exp.Count(this=value), *ends]

        found = each_column(self.engine, self.source(), list(map(self.table.column, self._lengths)), totals)
        return {column.name: Summary(self.rows - row[0], row[1:]) for column, row in found}

    def is_exact(self, name: str) -> bool:
        """As `CodedColumn.exact`, for what only the whole column can show."""
        if name not in self._exact:
            column, value = self.table.column(name), sql.column(name, "t")
            exact = True
            if (unkeyable := self.engine.unkeyable(column, value.copy())) is not None:
                exact = not self.query(sql.select(sql.count()).from_(self.chosen(unkeyable)))[0][0]
            if exact and self.engine.identity(column, value) != [value]:
                told_apart = sql.select(exp.Count(this=exp.Distinct(expressions=[value]))).from_(self.source())
                exact = self.query(told_apart)[0][0] == self.distinct([name]) - bool(self.summaries[name].nulls)
            self._exact[name] = exact
        return self._exact[name]
