"""The rows of a large table as a migration would mend them, as a query."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from sqlglot import exp

from unjoin import sql
from unjoin.changes.split.usual import meant_keys, usual_values
from unjoin.discovery.dirt.facts import Mended
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.store import Store
from unjoin.engines.ddl import ddl_for
from unjoin.theory.dependencies import FD, Columns


@dataclass(frozen=True)
class _Join:
    votes: exp.Subquery
    on: exp.Expr
    needs: frozenset[int]
    """Its own number, and those of the earlier joins that its condition reads."""


class VotedRows:
    """A query of the table's rows, joined to the result of each vote."""

    def __init__(self, store: Store) -> None:
        self._store, self._dialect = store, ddl_for(store.engine)
        self._values: dict[str, exp.Expr] = {name: sql.column(name, "t") for name in store.names}
        self._joins: list[_Join] = []
        self._joined_by: dict[str, _Join] = {}
        """For each column with odd cells, the join that gives its value."""
        self._is_keyless: dict[str, exp.Expr] = {}

    def respell(self, key: str, witnesses: Sequence[Columns]) -> None:
        """The witnesses are asked as they are stored, so this comes before any other vote."""
        table, meant = self._store.table, self._store.grouping.spare("meant")
        stored = {name: sql.column(name, "t") for name in chain([key], *witnesses)}
        self._join(meant_keys(self._dialect, table, key, witnesses, meant), stored, {key: meant}, frozenset())

    def settle(self, fd: FD) -> None:
        table = self._store.table
        if self._needed_for(fd.columns):
            table = replace(table, query=self._rows(fd.columns), type="view")
        key = {name: self._values[name] for name in fd.lhs}
        self._is_keyless |= dict.fromkeys(fd.rhs, sql.all_of(sql.is_null(value.copy()) for value in key.values()))
        self._join(
            usual_values(self._dialect, table, fd), key, {name: name for name in fd.rhs}, self._needed_for(fd.lhs)
        )

    def _join(
        self, votes: exp.Select, by: Mapping[str, exp.Expr], taken: Mapping[str, str], needs: frozenset[int]
    ) -> None:
        """`by` has the values to match with the columns of the votes, and `taken` the column to give each odd one."""
        store, alias = self._store, f"u{len(self._joins)}"
        # SQLite 3.40 takes a query with windows for one row, and would scan it for each row that it is joined to.
        origins = {theirs: ours for ours, theirs in taken.items()}
        typed = {name: sql.column(origins.get(name, name), "t") for name in votes.named_selects}
        no_rows = sql.rows_of(store.source(), exp.false(), *sql.items(typed))
        on = sql.all_of(store.engine.same(store.table.column(n), by[n].copy(), sql.column(n, alias)) for n in by)
        join = _Join(sql.subquery(sql.union_all([no_rows, votes]), alias), on, needs | {len(self._joins)})
        self._joins.append(join)
        self._values |= {ours: sql.column(theirs, alias) for ours, theirs in taken.items()}
        self._joined_by |= dict.fromkeys(taken, join)

    def _needed_for(self, names: Iterable[str]) -> frozenset[int]:
        return frozenset[int]().union(*(self._joined_by[name].needs for name in names if name in self._joined_by))

    def _select(self, items: Iterable[exp.Expr], joins: Iterable[int]) -> exp.Select:
        query = sql.rows_of(self._store.source(), None, *items)
        for join in map(self._joins.__getitem__, sorted(joins)):
            sql.left_join(query, join.votes.copy(), join.on.copy())
        return query

    def _rows(self, names: Columns) -> exp.Select:
        """With only the joins that some columns need, or each vote would double the length of the next one's query."""
        return self._select(sql.items({name: self._values[name].copy() for name in names}), self._needed_for(names))

    def counted(self, names: Columns) -> Mended:
        store, odd = self._store, self._store.ordered(self._joined_by)

        def totals(name: str) -> Iterator[exp.Expr]:
            value, is_keyless = self._values[name], self._is_keyless.get(name, exp.false())
            differs = sql.negated(store.engine.same(store.table.column(name), sql.column(name, "t"), value.copy()))
            yield sql.count_if(differs)
            yield sql.count_if(sql.all_of([differs.copy(), is_keyless.copy(), sql.not_null(value.copy())]))

        [counts] = store.query(self._select(chain(*map(totals, odd)), self._needed_for(odd)))
        changes = {name: int(count) for name, count in zip(odd, counts[::2], strict=True) if count}
        guessed = frozenset(name for name, count in zip(odd, counts[1::2], strict=True) if count)
        return Mended(SqlRelation(store.changed_to(self._rows, odd), names), changes, guessed)
