"""The queries that copy rows from the source to the new tables."""

from collections.abc import Iterator

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Condition, Tables
from unjoin.changes.split.layout import Stored
from unjoin.changes.split.queries import Queries
from unjoin.sql import ordered, rows_of
from unjoin.sql.operations import CreateTemporary, Drop, Fill, Operation
from unjoin.theory.dependencies import Columns

_ID = "id"


class Copies(Queries):
    def rows(
        self, table: Stored, *, share: Condition | None = None, numbered: bool = True, chosen: exp.Expr | None = None
    ) -> exp.Select:
        """A table's rows, with its own column names. It reads the entities that have surrogates.

        Any one source row stands for each value of the key. Nothing here checks the others: the proof does.
        """
        row_id = self._row_id()
        within = share(self.old_alias) if share else exp.true()
        lookups = [entity for entity in self.layout.references(table) if entity.part.surrogate]
        if table is self.layout.main:
            query, order = rows_of(self.old()), [row_id] if row_id and lookups else []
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
        items += (sql.column(entity.handle[0], entity.alias) for entity in lookups)
        for entity in lookups:
            sql.left_join(query, self.table(entity), self.has_key(entity, self.old_value))
        query.set("expressions", items)
        return ordered(query, order)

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
            return self.dialect.any_value(self.old_value(name)) if key else self.old_value(name)

        query = self._distinct(table, *(sql.named(one_value(name), name) for name in table.part.columns))
        return sql.subquery(query if key else query.limit(1, copy=False), self.old_alias)

    def staged(self, tables: Tables) -> Iterator[Operation]:
        """Every table's rows. An entity chooses among the rows chosen for a wider one, which are kept for a while."""
        layout, main = self.layout, self.layout.main
        wider = [self._wider(table) for table in layout.built] if self._row_id() else []
        stages = [entity for entity in layout.entities if any(entity is other for other in wider)]
        if main and self._fills_main_first():
            yield Fill(tables[main.name], self.rows(main), layout.source)
        for entity in stages:
            yield CreateTemporary(self._stage(entity), self._choice(entity))
        for table in layout.built:
            chosen = self._kept(table) if table in stages else self._choice(table) if self._row_id() else None
            yield Fill(tables[table.name], self.rows(table, chosen=chosen))
        yield from (Drop("TABLE", self._stage(entity)) for entity in stages)
        if main and not self._fills_main_first():
            yield Fill(tables[main.name], self.rows(main), layout.source)

    def _wider(self, table: Stored) -> Stored | None:
        """The smallest entity among whose rows are all of this one's."""
        referrers = self.layout.referrers(table) if table.is_entity else ()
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
