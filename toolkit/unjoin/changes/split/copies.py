"""The queries that copy rows from the source to the new tables."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Condition, Tables
from unjoin.changes.split.layout import Stored
from unjoin.changes.split.queries import Queries
from unjoin.changes.split.usual import usual_rows
from unjoin.schema import TableName
from unjoin.sql import ordered, rows_of
from unjoin.sql.operations import CreateTemporary, Drop, Fill, Operation, Run
from unjoin.theory.dependencies import Columns

_ID = "id"
Choice = Callable[[Stored], exp.Expr | None]
"""The ids of the source's rows that stand for a table's, if they are known."""


class Copies(Queries):
    def rows(
        self, table: Stored, *, share: Condition | None = None, numbered: bool = True, chosen: exp.Expr | None = None
    ) -> exp.Select:
        """A table's rows, with its own column names. It reads the entities that have surrogates.

        Any one source row stands for each value of the key. Nothing here checks the others: the proof does.
        A table with odd columns takes a vote among all the rows, whatever share is asked for.
        """
        row_id = self._row_id()
        within = share(self.old_alias) if share else exp.true()
        lookups = [entity for entity in self.layout.references(table) if entity.part.surrogate]
        if table is self.layout.main:
            query, order = rows_of(self.old()), [row_id] if row_id and lookups else []
        elif table.part.odd:
            usual = usual_rows(self.dialect, self.layout.decomposition, table.part, self.old())
            query = rows_of(sql.subquery(usual, self.old_alias), self.admits(table, self.old_value))
            order = self.key_terms(table, self.old_value)
        elif not (chosen or self.places.old) and self._is_all_key(table):
            is_wanted = sql.all_of([within, self.admits(table, self.old_value)])
            query, order = rows_of(self.old(), is_wanted).distinct(copy=False), []
        elif row_id:
            chosen = chosen or self._distinct(table, exp.Min(this=self._row_id()), among=within)
            query = rows_of(self.old(), self.dialect.has_row_id(row_id, chosen))
            order = [row_id] if numbered and (table.part.surrogate or self.places.old) else []
        else:
            query, order = rows_of(self._grouped(table)), self.key_terms(table, self.old_value)
        items: list[exp.Expr] = []
        if table.part.surrogate and numbered:
            items.append(sql.aliased(sql.numbering([term.copy() for term in order]), table.part.surrogate))
        items += map(self.old_value, self.writable(table.columns))
        items += (sql.named(self.value(entity.handle[0], entity), entity.handle[0]) for entity in lookups)
        for entity in lookups:
            sql.left_join(query, self.table(entity), self.is_meant(entity, self.old_value))
        query.set("expressions", items)
        return ordered(query, order)

    def _is_all_key(self, table: Stored) -> bool:
        """Then DISTINCT gives its rows, which SQLite does without sorting the source."""
        is_key = table.part.enforceable and {*table.identifying} == {*self.writable(table.all_columns)}
        return is_key and all(self.dialect.is_plain(self.column(name)) for name in table.identifying)

    def forward(self, table: Stored, chosen: exp.Expr | None = None) -> exp.Select:
        """The rows of one role, under its table's names."""
        rows = self.rows(table, chosen=chosen)
        named = [sql.named(item.unalias(), table.spelling(item.alias_or_name)) for item in rows.expressions]
        rows.set("expressions", named)
        return rows

    def additions(self, name: TableName, choose: Choice = lambda role: None) -> Iterator[exp.Expr]:
        """The keys that a shared table still lacks, from each role but the one that `forward` has filled it from."""
        roles = self.layout.roles(name)
        return (self._addition(role, choose(role)) for role in roles[roles[0].is_built :] if role.part.shared)

    def _addition(self, role: Stored, chosen: exp.Expr | None) -> exp.Expr:
        is_absent = sql.negated(sql.exists(rows_of(self.table(role), self.has_key(role, self.old_value))))
        if chosen or role.part.odd or not self._row_id():
            rows = self.rows(role, chosen=chosen).where(is_absent, copy=False)
        else:  # most rows add nothing, and need not be grouped
            rows = self.rows(role, share=lambda alias: is_absent)
        if role.part.surrogate:
            last = rows_of(self.table(role), None, exp.Max(this=self.value(role.part.surrogate, role)))
            before = exp.Coalesce(this=exp.Subquery(this=last), expressions=[sql.literal(0)])
            rows.expressions[0].set("this", exp.Add(this=before, expression=rows.expressions[0].this))
        return sql.insert(role.name, role.spelled(item.alias_or_name for item in rows.expressions), rows)

    def _row_id(self) -> exp.Expr | None:
        source = self.layout.source
        row_id = self.dialect.row_id(source, self.old_alias)
        return None if row_id and source.query and row_id.name not in source.query.named_selects else row_id

    def _distinct(self, table: Stored, *items: exp.Expr, among: exp.Expr | None = None) -> exp.Select:
        query = rows_of(self.old(), sql.all_of([among or exp.true(), self.admits(table, self.old_value)]), *items)
        terms = self.key_terms(table, self.old_value)
        return query.group_by(*terms, copy=False) if terms else query

    def _grouped(self, table: Stored) -> exp.Expr:
        """The source cut down to one row a key, where rows have no ids."""
        key: Columns = table.identifying

        def one_value(name: str) -> exp.Expr:
            if name in key:
                return self.dialect.equality.representative(self.column(name), self.old_value(name))
            return self.dialect.any_value(self.column(name), self.old_value(name)) if key else self.old_value(name)

        query = self._distinct(table, *(sql.named(one_value(name), name) for name in table.part.columns))
        return sql.subquery(query if key else query.limit(1, copy=False), self.old_alias)

    def staged(self, tables: Tables) -> Iterator[Operation]:
        """Every table's rows. An entity chooses among the rows chosen for a wider one, which are kept for a while."""
        layout, main = self.layout, self.layout.main
        wider = [self._wider(table) for table in layout.tables if table.is_built] if self._row_id() else []
        stages = [entity for entity in layout.entities if any(entity is other for other in wider)]
        if main and self._fills_main_first():
            yield Fill(tables[main.name], self.rows(main), layout.source)
        for entity in stages:
            yield CreateTemporary(self._stage(entity), self._choice(entity))

        def choose(table: Stored) -> exp.Select | None:
            return self._kept(table) if table in stages else self._choice(table) if self._row_id() else None

        for table in layout.used:
            if table.is_built:
                yield Fill(tables[table.name], self.forward(table, choose(table)))
            yield from map(Run, self.additions(table.name, choose))
        yield from (Drop("TABLE", self._stage(entity)) for entity in stages)
        if main and not self._fills_main_first():
            yield Fill(tables[main.name], self.rows(main), layout.source)

    def _wider(self, table: Stored) -> Stored | None:
        """The smallest entity among whose rows are all of this one's."""
        referrers = self.layout.referrers(table) if table.is_entity and not table.part.odd else ()
        usable = (r for r in referrers if r.is_entity and r.is_built and (table.part.optional or not r.part.optional))
        return min(usable, key=lambda referrer: referrer.part.rows, default=None)

    def _stage(self, table: Stored) -> exp.Table:
        return self.dialect.temporary(f"unjoin rows {self.layout.tables.index(table)}")

    def _kept(self, table: Stored) -> exp.Select:
        stage = self._stage(table)
        return rows_of(stage, None, sql.column(_ID, stage.name))

    def _fills_main_first(self) -> bool:
        """Its indexes then have the entities' keys in order, which spares sorting the source by each."""
        main = self.layout.main
        return bool(main and not main.surrogates and self.dialect.keeps_row_ids and self._row_id())

    def _choice(self, table: Stored) -> exp.Select:
        """The id of the first source row for each value of a table's key."""
        row_id, wider, main = self._row_id(), self._wider(table), self.layout.tables[0]
        assert row_id
        among = row_id.isin(query=self._kept(wider), copy=True) if wider else None
        firsts = self._distinct(table, sql.aliased(exp.Min(this=row_id), _ID), among=among)
        if not wider and self._fills_main_first() and main.holds(table.part.key):
            firsts.set("from_", exp.From(this=sql.located(self.table(main), self.old_alias)))
        return firsts
