"""A relation that is too large to read. It answers the same counting questions, by SQL on all the rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.large.samples import Drawn, Sampler, below
from unjoin.discovery.large.store import Names, Store
from unjoin.discovery.ranked.nominees import FEW_REPEATS
from unjoin.discovery.relation import Groups, Relation
from unjoin.engines.coded import CodedColumn, Codes, Dictionary
from unjoin.theory.dependencies import Columns

_ENOUGH_VALUES = 64


@dataclass(frozen=True)
class _Glimpse(Dictionary):
    """Stands for a column's values where their look is judged: their true number and extremes, and some of them."""

    some: Dictionary
    count: int
    extremes: tuple[object, ...]

    def __len__(self) -> int:
        return self.count

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[object]:
        """No particular values, but as many different ones as there are codes, if so many are at hand."""
        return self.some.values(None if codes is None else range(min(len(codes), len(self.some))))

    def numbers(self) -> NDArray[np.float64]:
        ends = [float(end) for end in self.extremes if isinstance(end, int | float | Decimal)]
        return np.union1d(self.some.numbers(), ends)


class LargeRelation(Relation):
    """It has no `codes`, and so no `groups`: whatever looks at single rows goes through `held`.

    With a `grain`, its rows are the distinct values of those columns, which determine the rest. Without, they are the
    table's own.
    """

    is_sampled = True

    def __init__(self, store: Store, names: Columns, grain: Names | None = None) -> None:
        self.store, self.names, self._grain = store, names, grain
        self.rows = store.rows if grain is None else store.distinct(grain)
        self.pairs: list[tuple[int, int]] = []
        """The digests of rows that broke an MVD."""
        self.boxes: list[Relation] = []
        """The samples read so far that keep every MVD."""
        self.shapes: dict[tuple[Names, ...], list[list[int]]] = {}
        """Of the groups, for each MVD tested: its left side, then its blocks."""
        self._large: dict[Columns, LargeRelation] = {}
        self._last_read: Relation | None = None
        self._refuted: set[tuple[Names, str]] = set()
        store.count([name] for name in names)

    @cached_property
    def sampler(self) -> Sampler:
        self.distinct(range(len(self.names)))
        return Sampler(self.store, self.names, self.store.reduced(self.names))

    @cached_property
    def drawn(self) -> Drawn:
        return self.sampler.general()

    @property
    def held(self) -> Relation:
        return self.drawn.relation

    @cached_property
    def columns(self) -> tuple[CodedColumn, ...]:  # type: ignore[override]
        return tuple(map(self._whole, self.held.columns))

    def _whole(self, sampled: CodedColumn) -> CodedColumn:
        profile, count = self.store.profiles[sampled.name], self.store.distinct([sampled.name])
        if len(sampled.dictionary) < min(count, _ENOUGH_VALUES):
            sampled = self.tally(self.positions([sampled.name]), _ENOUGH_VALUES)[0].columns[0]
        dictionary = _Glimpse(sampled.dictionary, count, profile.extremes)
        return replace(sampled, dictionary=dictionary, null=0 if profile.nulls else -1)

    def source(self, names: Collection[str]) -> exp.Expr:
        """These rows for a query, with at least the columns named."""
        store = self.store
        if self._grain is None:
            return store.source()
        return sql.subquery(store.grouping.grouped(store.source(), store.ordered(self._grain.union(names))), "t")

    def agreeing_pairs(self, column: int) -> int:
        name = self.names[column]
        return self.store.pairs(name, None if self._grain is None else self.source([name]))

    def distinct(self, columns: Iterable[int]) -> int:
        names = frozenset(self.named(columns))
        return self.store.distinct_rows(names) if len(names) == len(self.names) else self.store.distinct(names)

    def determined(self, lhs: Iterable[int], columns: Sequence[int], groups: Groups | None = None) -> list[int]:
        """Samples refute what they can before SQL is asked."""
        lhs = frozenset(lhs)
        store, left = self.store, frozenset(self.named(lhs))
        likely = frozenset(self.named(self.held.closure(lhs).intersection(columns)))
        unknown = frozenset(n for n in likely - store.known_closure(left) if (left, n) not in self._refuted)
        if unknown:
            count = store.distinct(left)
            possible = frozenset(name for name in unknown if store.distinct([name]) <= count)
            if possible and count < self.rows and self.held.rows - self.held.distinct(lhs) < 16 * FEW_REPEATS:
                possible &= frozenset(self.named(self.sampler.groups(left).closure(lhs)))
            self._refuted.update((left, name) for name in unknown - store.determined(left, possible))
        return sorted(self.positions(likely & store.known_closure(left)))

    def project(self, columns: Iterable[int]) -> Relation:
        """In memory, if it fits."""
        kept = sorted(set(columns))
        store, names, rows = self.store, self.named(kept), self.distinct(kept)
        if store.fits(names, rows):
            if self._last_read is None or self._last_read.names != names:
                self._last_read = None  # freed before the next is read
                self._last_read = store.read(names, self._in_order(self._tallied(store.source(), names), names, rows))
            return self._last_read
        if (names, rows) == (self.names, self.rows):
            return self
        if names not in self._large:
            self._large[names] = LargeRelation(store, names, store.reduced(names) if rows < store.rows else None)
        return self._large[names]

    def only(self, columns: Iterable[int]) -> Relation:
        return LargeRelation(self.store, self.named(columns), self._grain)

    def tally(self, columns: Iterable[int], most: int | None = None) -> tuple[Relation, NDArray[np.intp]]:
        """Where the values are too many, only a sample of them. Each still has its true count."""
        store, names = self.store, self.named(columns)
        count, number = store.distinct(names), store.grouping.spare("rows")
        source = self.source(names)
        # The caller makes Python objects of the values.
        if not most and not store.fits(names, 4 * count) and count > self.sampler.most_rows:
            some = (
                sql.select(exp.Star()).from_(source).where(below(store.digest(names), self.sampler.most_rows / count))
            )
            source = sql.subquery(some, "t")
        first = [-sql.column(number, "t")] if most else []
        return store.read_with(number, names, self._in_order(self._tallied(source, names), names, most or count, first))

    def _tallied(self, source: exp.Expr, names: Columns) -> exp.Select:
        grouping = self.store.grouping
        return grouping.grouped(source, names, sql.aliased(sql.count(), grouping.spare("rows")))

    def _in_order(self, rows: exp.Select, names: Columns, most: int, first: Sequence[exp.Expr] = ()) -> exp.Select:
        """GROUP BY gives its rows in any order, and the searches' own samples go by position."""
        query, grouping = sql.select(exp.Star()).from_(sql.subquery(rows, "t")), self.store.grouping
        key = self.store.ordered(self.store.reduced(names))
        return grouping.first(query, [*first, *grouping.identities(key, "t")], most)

    def null_rows(self, columns: Iterable[int]) -> int:
        names = self.named(columns)
        nulls = min((self.store.profiles[name].nulls for name in names), default=self.rows)
        if not nulls or (len(names) < 2 and self._grain is None):
            return nulls
        absent = sql.all_of(sql.is_null(sql.column(name, "t")) for name in names)
        return int(self.store.query(sql.select(sql.count()).from_(self.source(names)).where(absent))[0][0])

    def is_exact(self, columns: Iterable[int]) -> bool:
        return all(self.held.columns[i].exact and self.store.is_exact(self.names[i]) for i in columns)
