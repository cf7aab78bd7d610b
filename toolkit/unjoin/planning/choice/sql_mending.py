"""The odd cells of a large table. A sample is judged as any table is, and SQL takes the vote among all the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from sqlglot import exp

from unjoin import sql
from unjoin.changes.split.usual import usual_values
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.dirt.facts import Cause, Dirt, Mended
from unjoin.discovery.dirt.search import dirt_in
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.witnesses import in_conflict
from unjoin.discovery.memory import MemoryRelation
from unjoin.engines.ddl import ddl_for
from unjoin.theory.dependencies import FD

_MOST_BROKEN = 32


class SqlMending:
    def __init__(self, relation: SqlRelation, traits: Traits) -> None:
        self._relation, self._traits = relation, traits
        self._mended: dict[frozenset[tuple[frozenset[str], str]], Mended] = {}

    def dirt(self, spared: frozenset[str]) -> Dirt:
        """The odd cells of the sample, and all the rows mended. A misspelt key stays, as a thing of its own."""
        found = dirt_in(self._sample(), self._traits, spared).found
        found = tuple(cells for cells in found if cells.cause is not Cause.MISSPELT_KEY)
        last_votes = {cells.column: cells for cells in found}.values()
        by_key = groupby(last_votes, lambda cells: cells.by)
        return Dirt(found, self.settled(FD(by, tuple(cells.column for cells in own)) for by, own in by_key).rows)

    def _sample(self) -> MemoryRelation:
        """The general one, and some groups in conflict for each FD whose odd cells are too rare to be in that."""
        relation = self._relation
        if not (broken := [*self._broken()][:_MOST_BROKEN]):
            return relation.held
        return relation.sampler.general(in_conflict(relation.sampler, broken)).relation

    def _broken(self) -> Iterator[tuple[frozenset[str], frozenset[str]]]:
        """The FDs of single columns that hold in the sample, and fail in the table."""
        relation, held, traits = self._relation, self._relation.held, self._traits
        names = (name for name in relation.names if not traits.unfit_for_key(name) and name not in traits.sparse)
        ranked = relation.positions(sorted(names, key=lambda name: (traits.rank(name)[:-1], -relation.count([name]))))
        keys = [key for key in ranked if 1 < held.counts[key] < held.rows and relation.counts[key] < relation.rows]
        explained, spoken_for = set[int](), set[int]()
        for key in (key for key in keys if key not in spoken_for):
            likely = sorted(held.closure([key]) - explained - {key})
            determined = relation.determined([key], likely)
            failing = {*likely}.difference(determined)
            explained |= failing | {key}
            # What the sample cannot tell from this key only seems to determine the rest of its entity.
            spoken_for.update(column for column in determined if held.counts[column] == held.counts[key])
            yield from ((frozenset(relation.named([key])), frozenset([name])) for name in relation.named(failing))

    def settled(self, fds: Iterable[FD]) -> Mended:
        """The rows in which each right side in turn has the usual values for its left side."""
        fds = [fd for fd in fds if fd.rhs]
        if not fds:
            return Mended(self._relation, {}, frozenset())
        if (which := frozenset((frozenset(fd.lhs), name) for fd in fds for name in fd.rhs)) not in self._mended:
            self._mended[which] = self._voted(fds)
        return self._mended[which]

    def _voted(self, fds: list[FD]) -> Mended:
        store, names = self._relation.store, self._relation.names
        table, dialect, same = store.table, ddl_for(store.engine), store.engine.same
        values: dict[str, exp.Expr] = {name: sql.column(name, "t") for name in store.names}
        joined, is_keyless = sql.select().from_(store.source()), dict[str, exp.Expr]()

        def rows() -> exp.Select:
            return joined.select(*sql.items({name: value.copy() for name, value in values.items()}))

        for number, fd in enumerate(fds):
            alias, is_stored = f"u{number}", is_keyless.keys().isdisjoint(fd.columns)
            usual = usual_values(dialect, table if is_stored else replace(table, query=rows(), type="view"), fd)
            # SQLite 3.40 takes a query with windows for one row, and would scan it for each row that it is joined to.
            no_rows = sql.rows_of(store.source(), exp.false(), *(sql.column(name, "t") for name in fd.columns))
            on = sql.all_of(same(table.column(n), values[n].copy(), sql.column(n, alias)) for n in fd.lhs)
            sql.left_join(joined, sql.subquery(sql.union_all([no_rows, usual]), alias), on)
            is_keyless |= {name: sql.all_of(sql.is_null(values[n].copy()) for n in fd.lhs) for name in fd.rhs}
            values |= {name: sql.column(name, alias) for name in fd.rhs}

        def totals(name: str) -> Iterator[exp.Expr]:
            differs = sql.negated(same(table.column(name), sql.column(name, "t"), values[name].copy()))
            yield sql.count_if(differs)
            yield sql.count_if(sql.all_of([differs.copy(), is_keyless[name], sql.not_null(values[name].copy())]))

        odd = store.ordered(is_keyless)
        [counts] = store.query(joined.select(*(total for name in odd for total in totals(name))))
        changes = {name: int(count) for name, count in zip(odd, counts[::2], strict=True) if count}
        guessed = frozenset(name for name, count in zip(odd, counts[1::2], strict=True) if count)
        return Mended(SqlRelation(store.changed_to(rows(), odd), names), changes, guessed)
