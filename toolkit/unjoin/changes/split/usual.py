"""The source's rows with the usual value in each odd cell, from which the entities are filled.

A migration holds no values, so it takes the vote again by query. No choice here can lose anything: whatever the
entities end up with, each cell that differs from it is kept as an exception.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Decomposition, Kind, Part, Table
from unjoin.sql.dialect import Dialect
from unjoin.text import fresh
from unjoin.theory.dependencies import FD, Columns

_ALIAS = "votes"


def usual_source(dialect: Dialect, decomposition: Decomposition, part: Part) -> Table:
    """The table from which to read a part's columns, which is the source itself unless some of their cells are odd."""
    source = decomposition.source
    if not part.odd:
        return source
    return replace(source, query=usual_rows(dialect, decomposition, part, sql.source(source, _ALIAS)), type="view")


def usual_rows(dialect: Dialect, decomposition: Decomposition, part: Part, source: exp.Expr) -> exp.Select:
    """One row for each value of a part's key, with the usual values.

    The source is grouped once, and every vote is taken among those groups, which are few more than the entities.
    """
    voters, needed = [part], {*part.columns}
    for outer in reversed(decomposition.parts[: [each.name for each in decomposition.parts].index(part.name)]):
        if needed.intersection(outer.odd).difference(outer.key if not outer.witnesses else ()):
            voters.insert(0, outer)
            needed.update(outer.key, *outer.witnesses)
    votes = _Votes(dialect, decomposition.source, tuple(n for n in decomposition.source.column_names if n in needed))
    rows = votes.variants(source)
    for voter in voters:
        rows = votes.respelt(rows, voter.key[0], voter.witnesses) if voter.witnesses else rows
        if attributes := [name for name in voter.odd if name in needed and name not in voter.key]:
            rows = votes.settled(rows, voter.key, attributes)
    return votes.once_each(rows, part.key, part.columns)


def usual_values(dialect: Dialect, source: Table, fd: FD) -> exp.Select:
    """One row for each value of an FD's left side, with the values that `usual_rows` would give its right side."""
    votes = _Votes(dialect, source, fd.columns)
    rows = votes.settled(votes.variants(sql.source(source, _ALIAS)), fd.lhs, fd.rhs)
    return votes.once_each(rows, fd.lhs, fd.columns)


def meant_keys(dialect: Dialect, source: Table, key: str, witnesses: Sequence[Columns], meant: str) -> exp.Select:
    """One row for each value of a key and its witnesses, with the key that `usual_rows` would give it as `meant`."""
    names = tuple(dict.fromkeys([key, *(name for witness in witnesses for name in witness)]))
    rows = sql.rows_of(sql.source(source, _ALIAS), None, *map(_value, names), sql.aliased(_value(key), meant))
    wider = replace(source, columns=(*source.columns, replace(source.column(key), name=meant)))
    votes = _Votes(dialect, wider, (*names, meant))
    respelt = votes.respelt(votes.variants(sql.subquery(rows, _ALIAS)), meant, witnesses)
    return sql.rows_of(sql.subquery(respelt, _ALIAS), None, *map(_value, votes.columns))


def _value(name: str) -> exp.Expr:
    return sql.column(name, _ALIAS)


@dataclass(frozen=True)
class _Votes:
    """Each query has the same columns, and the number of old rows that its row stands for."""

    dialect: Dialect
    source: Table
    columns: Columns

    def variants(self, source: exp.Expr) -> exp.Select:
        equality, alias = self.dialect.equality, source.alias_or_name
        cells = [(self.source.column(name), sql.column(name, alias)) for name in self.columns]
        values = {column.name: equality.representative(column, value.copy()) for column, value in cells}
        query = sql.rows_of(source, None, *sql.items({**values, self._spare("tally"): sql.count()}))
        return query.group_by(*equality.identities(cells), copy=False)

    def settled(self, rows: exp.Select, key: Columns, attributes: Sequence[str]) -> exp.Select:
        """The commonest value that is not blank wins, then the commoner in the whole column, then the least.

        Rows with no key belong to nothing, so for them NULL wins.
        """
        tallies, winners = dict[str, exp.Expr](), {}
        for number, name in enumerate(attributes):
            here, overall = self._spare(f"here_{number}"), self._spare(f"overall_{number}")
            tallies |= {here: self._tally(*key, name), overall: self._tally(name)}
            is_keyless = sql.all_of(sql.is_null(_value(each)) for each in key)
            loses = self._is_blank(name)
            if not any(self.source.column(each).not_null for each in key):
                loses = sql.case(is_keyless, sql.not_null(_value(name)), loses)
            order = [loses, _most(here), _most(overall), *self._terms([name])]
            winners[name] = self._over(exp.FirstValue(this=_value(name)), key, order)
        return self._with(self._with(rows, tallies), winners)

    def respelt(self, rows: exp.Select, key: str, witnesses: Sequence[Columns]) -> exp.Select:
        """A key gives way to another if that and the row's witness each have most of the other's rows.

        Half will do against a key that has no other rows.
        """
        own, tallies, meant = self._spare("own"), dict[str, exp.Expr](), []
        for number, witness in enumerate(witnesses):
            both, theirs = self._spare(f"both_{number}"), self._spare(f"theirs_{number}")
            tallies |= {both: self._tally(key, *witness), theirs: self._tally(*witness)}
            is_known = (sql.negated(self._is_blank(name)) for name in witness)
            is_most = sql.all_of(_value(both) * 2 > _value(each) for each in (own, theirs))
            is_half = sql.all_of((_value(both) * 2).eq(_value(each)) for each in (own, theirs))
            leader = sql.case(sql.all_of([*is_known, sql.any_of([is_most, is_half])]), _value(key))
            first = self._over(exp.FirstValue(this=leader), witness, [_most(both), _most(own)])
            may_yield = sql.any_of([(_value(both) * 2).neq(_value(theirs)), _value(both).eq(_value(own))])
            meant.append(sql.case(may_yield, exp.Nullif(this=first, expression=_value(key))))
        tallied = self._with(rows, {own: self._tally(key), **tallies})
        return self._with(tallied, {key: exp.Coalesce(this=meant[0], expressions=[*meant[1:], _value(key)])})

    def once_each(self, rows: exp.Select, key: Columns, columns: Columns) -> exp.Select:
        place = self._spare("place")
        ranked = self._with(rows, {place: self._over(exp.RowNumber(), key, [_most(self._spare("tally"))])})
        return sql.rows_of(sql.subquery(ranked, _ALIAS), _value(place).eq(1), *map(_value, columns))

    def _with(self, rows: exp.Select, values: Mapping[str, exp.Expr]) -> exp.Select:
        """The rows with some other values, which are computed in the same query unless they need one of its windows."""
        known = {item.alias_or_name: item.unalias() for item in rows.expressions}
        if any(known[each.name].find(exp.Window) for value in values.values() for each in value.find_all(exp.Column)):
            rows, known = sql.rows_of(sql.subquery(rows, _ALIAS)), {name: _value(name) for name in known}

        def expanded(node: exp.Expr) -> exp.Expr:
            return known[node.name].copy() if isinstance(node, exp.Column) else node

        items = {name: known[name] for name in (*self.columns, self._spare("tally"))}
        rows.set("expressions", sql.items(items | {name: each.transform(expanded) for name, each in values.items()}))
        return rows

    def _spare(self, name: str) -> str:
        return fresh(name, self.columns)

    def _terms(self, names: Iterable[str]) -> list[exp.Expr]:
        return self.dialect.equality.identities([(self.source.column(name), _value(name)) for name in names])

    def _over(self, function: exp.Expr, by: Iterable[str], order: Sequence[exp.Expr] = ()) -> exp.Expr:
        ordering = exp.Order(expressions=list(order)) if order else None
        return exp.Window(this=function, partition_by=self._terms(by), order=ordering, over="OVER")

    def _tally(self, *names: str) -> exp.Expr:
        return self._over(exp.Sum(this=_value(self._spare("tally"))), names)

    def _is_blank(self, name: str) -> exp.Expr:
        is_text = self.source.column(name).kind in (Kind.TEXT, Kind.ANY)
        return sql.any_of([sql.is_null(_value(name)), *[sql.as_text(_value(name)).eq("")] * is_text])


def _most(tally: str) -> exp.Expr:
    return exp.Ordered(this=_value(tally), desc=True)
