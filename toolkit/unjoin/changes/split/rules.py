"""What the old rows must satisfy for a split to be finished, each as a query that lists those that do not."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Guard, Rule
from unjoin.changes.key import uniqueness
from unjoin.changes.split.layout import Stored
from unjoin.changes.split.proofs import Proofs
from unjoin.changes.split.queries import row
from unjoin.schema import Part, Table, TableName
from unjoin.sql import negated, rows_of
from unjoin.sql.proof import differences, surplus_name
from unjoin.text import fresh
from unjoin.theory.dependencies import FD, JD, MVD, Columns, spell

Use = tuple[Table, Part]
"""A source, and a part of it."""


def _exact_columns(part: Part) -> dict[str, str]:
    """Those that have no exceptions, by their table's names."""
    return {part.spelling(name): name for name in part.columns if name not in part.odd}


class Rules(Proofs):
    def all(self, sharers: Mapping[TableName, Sequence[Use]]) -> Iterator[Rule]:
        layout, source = self.layout, self.layout.source
        if main := layout.main:
            natural = main.part.key if main.primary_key else ()
            for key in dict.fromkeys(filter(None, [natural, *main.part.uniques])):
                yield uniqueness(self.dialect, source, key, is_primary=key is natural)
            if not natural and main.uniques != main.part.uniques:
                yield uniqueness(self.dialect, source, main.part.key, is_primary=False)
        for table in layout.built:
            uses = (*((source, role.part) for role in layout.roles(table.name)), *sharers.get(table.name, ()))
            uses = tuple((owner, part) for owner, part in uses if set(part.odd).isdisjoint(part.key))
            for held in dict.fromkeys(frozenset(_exact_columns(part)) for _, part in uses):
                yield self._one_row_each(table, uses, [n for n in table.part.columns if table.spelling(n) in held])
            for key in (key for key in table.part.uniques if uses and set(key) != set(table.identifying)):
                yield self._one_row_each(table, uses, table.identifying, key)
        yield from map(self._contained, (table for table in layout.entities if table.is_foreign and not table.part.odd))
        if layout.factors:
            yield self._independent()

    def _rule(self, says: object, offenders: exp.Select) -> Rule:
        return Rule(self.layout.source.name, str(says), offenders, Guard.PROOF)

    def _arms(self, table: Stored, uses: Sequence[Use], columns: Columns) -> Iterator[exp.Select]:
        """Some of a table's columns, from each part that has them all."""
        for source, part in uses:
            theirs = _exact_columns(part)
            if theirs.keys() >= set(table.spelled(columns)):
                items = (sql.named(self.old_value(theirs[table.spelling(name)]), name) for name in columns)
                yield rows_of(sql.source(source, self.old_alias), None, *items)

    def _one_row_each(self, table: Stored, uses: Sequence[Use], held: Sequence[str], alternate: Columns = ()) -> Rule:
        """Each set of values that a key has, where it has several or is no key. The most common one may stay."""
        key = alternate or table.identifying
        columns = tuple(dict.fromkeys((*key, *held)))
        rows, place, kinds, wrong = (fresh(name, columns) for name in ("rows", "place", "kinds", "to change"))
        value = row(self.old_alias)
        arms = list(self._arms(table, uses, columns))
        variants = self.once_each(rows_of(sql.subquery(sql.union_all(arms), self.old_alias)), columns)
        variants.append("expressions", sql.aliased(sql.count(), rows))

        def over(function: exp.Expr, *order: exp.Expr) -> exp.Expr:
            own = [self.dialect.key_term(self.column(name), value(name)) for name in alternate]
            terms, ordering = own or self.key_terms(table, value), exp.Order(expressions=list(order)) if order else None
            return exp.Window(this=function, partition_by=terms, order=ordering, over="OVER")

        ties = self.dialect.equality.identities([(self.column(name), value(name)) for name in columns])
        rank = over(exp.RowNumber(), exp.Ordered(this=value(rows), desc=True), *ties)
        is_present = sql.all_of(sql.not_null(value(name)) for name in alternate)
        if table.is_entity and (table.part.optional or not table.part.surrogate) and not alternate:
            is_present = negated(sql.all_of(sql.is_null(value(name)) for name in columns))
        items = (*map(value, (*columns, rows)), sql.aliased(rank, place), sql.aliased(over(sql.count()), kinds))
        ranked = sql.subquery(rows_of(sql.subquery(variants, self.old_alias), is_present, *items), self.old_alias)
        admitted = exp.true() if alternate else self.admits(table, value)
        may_stay = sql.all_of([value(place).eq(1), admitted])
        count = exp.Case(ifs=[exp.If(this=may_stay, true=sql.literal(0))], default=value(rows))
        is_odd = sql.any_of([value(kinds) > 1, negated(admitted.copy())])
        offenders = rows_of(ranked, is_odd, *map(value, (*columns, rows)), sql.aliased(count, wrong))
        rest = columns[len(key) :]
        says = FD(key, rest) if rest else f"{spell(key)} can be the key of {table.name}"
        if rest and table.part.shared:
            says = f"{FD(table.spelled(key), table.spelled(rest))} in every use of {table.name}"
        return self._rule(says, sql.ordered(offenders, [*(term.copy() for term in ties)]))

    def _contained(self, table: Stored) -> Rule:
        columns = table.part.columns
        is_there = sql.all_of([self.has_key(table, self.old_value), self._is_kept((table,))])
        is_present = negated(sql.all_of(sql.is_null(self.old_value(name)) for name in columns))
        is_missing = sql.all_of([is_present, negated(sql.exists(rows_of(self.table(table), is_there)))])
        offenders = self.once_each(rows_of(self.old(), is_missing), columns)
        offenders.append("expressions", sql.aliased(sql.count(), fresh("rows", columns)))
        return self._rule(f"{table.name} has the same {spell(columns)}", offenders)

    def _independent(self) -> Rule:
        """The combinations that the old rows lack, and the rows that they have twice."""
        factors, equality = self.layout.factors, self.dialect.equality
        homes = {name: factor for factor in reversed(factors) for name in _exact_columns(factor.part)}
        names = tuple(name for name in self.layout.columns if name in homes)
        product = sql.select(*(sql.column(name, homes[name].alias) for name in names))
        for factor in factors:
            side = sql.subquery(
                self.once_each(rows_of(self.old()), own := tuple(_exact_columns(factor.part))), factor.alias
            )
            shared = ((self.column(n), homes[n].alias) for n in own if homes[n] is not factor)
            on = sql.all_of(equality.same(c, *(sql.column(c.name, a) for a in (factor.alias, b))) for c, b in shared)
            product = product.from_(side, copy=False) if factor is factors[0] else product.join(side, on, copy=False)
        old = rows_of(self.old(), None, *map(self.old_value, names))
        old = self.once_each(old, names) if self.layout.decomposition.drops_duplicates else old
        columns = list(map(self.column, names))
        found, surplus = differences(equality, columns, old, product, shown=True), row("t")(surplus_name(columns))
        missing = exp.Case(ifs=[exp.If(this=surplus < 0, true=sql.literal("missing"))], default=sql.literal("repeated"))
        verdict = sql.aliased(missing, fresh("is", names)), sql.aliased(exp.Abs(this=surplus), fresh("rows", names))
        offenders = rows_of(sql.subquery(found, "t"), None, *map(row("t"), names), *verdict)
        if not self.layout.is_product:
            return self._rule(JD(tuple(factor.part.columns for factor in factors)), offenders)
        lhs = tuple(name for name in names if all(name in factor.part.columns for factor in factors))
        blocks = tuple(tuple(n for n in names if homes[n] is factor and n not in lhs) for factor in factors)
        return self._rule(MVD(lhs, tuple(filter(None, blocks))), offenders)
