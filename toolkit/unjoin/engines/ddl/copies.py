"""The queries that copy rows: from the source to the new tables, and back."""

from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.layout import Stored
from unjoin.engines.ddl.queries import Queries, located
from unjoin.sql import insert, ordered, rows_of
from unjoin.theory.dependencies import Columns

_ID = "id"


class Copies(Queries):
    # Filling the new tables

    def fill_query(self, table: Stored) -> exp.Select:
        """A new table's rows, with its own column names. It reads the entities that have surrogates."""
        row_id = self.ddl.row_id(self.layout.source, self.old_alias)
        columns = self.writable(table.columns)
        lookups = [entity for entity in self.layout.references(table) if entity.part.surrogate]
        if table is self.layout.main:
            query, order = rows_of(self.old()), [row_id] if row_id and lookups else []
        elif row_id:
            query, order = rows_of(self.old(), row_id.isin(query=self._chosen(table), copy=True)), [row_id]
        else:
            query, order = rows_of(self.grouped(table, table.part.columns)), self.identities(self.identifying(table))
        items: list[exp.Expr] = []
        if table.part.surrogate:
            items.append(sql.aliased(_numbering([term.copy() for term in order]), table.part.surrogate))
        items += map(self.old_value, columns)
        items += (sql.column(entity.handle[0], entity.alias) for entity in lookups)
        for entity in lookups:
            condition = self.has_key(entity, {name: self.old_value(name) for name in entity.part.key})
            sql.left_join(query, self.table(entity), condition)
        query.set("expressions", items)
        return ordered(query, order)

    def fill(self, table: Stored) -> exp.Insert:
        query = self.fill_query(table)
        columns = [item.alias_or_name for item in query.expressions]
        hidden = self.ddl.hidden_id(self.layout.source) if table is self.layout.main else None
        if hidden and hidden == self.ddl.shared_id(self.layout):  # otherwise the new key is the row id
            columns.insert(0, hidden)
            query.set("expressions", [self.old_value(hidden), *query.expressions])
        return insert(table.name, columns, query)

    def _wider(self, table: Stored) -> Stored | None:
        """The smallest entity among whose rows are all of this one's."""
        referrers = self.layout.referrers(table) if table.is_entity else ()
        usable = (r for r in referrers if r.is_entity and r.is_built and (table.part.optional or not r.part.optional))
        return min(usable, key=lambda referrer: referrer.part.rows, default=None)

    def staged(self) -> list[Stored]:
        """The entities whose chosen rows are kept for a while, since others choose among them."""
        if not self.ddl.row_id(self.layout.source, ""):
            return []
        wider = [self._wider(table) for table in self.layout.built]
        return [entity for entity in self.layout.entities if any(entity is other for other in wider)]

    def stage_of(self, table: Stored) -> exp.Table:
        return self.ddl.temporary(f"unjoin rows {self.layout.tables.index(table)}")

    def fills_main_first(self) -> bool:
        """Its indexes then have the entities' keys in order, which spares sorting the source by each."""
        main = self.layout.main
        return bool(main and not main.surrogates and self.ddl.shared_id(self.layout))

    def choice(self, table: Stored) -> exp.Select:
        """The id of the first source row for each value of a table's key."""
        row_id = self.ddl.row_id(self.layout.source, self.old_alias)
        assert row_id
        wider = self._wider(table)
        among = row_id.isin(query=self._chosen(wider), copy=True) if wider else None
        main = self.layout.tables[0]
        if wider or not self.fills_main_first() or not main.holds(table.part.key):
            return self.distinct(table, sql.aliased(exp.Min(this=row_id), _ID), among=among)
        shared = self.old_value(self.ddl.shared_id(self.layout) or "")
        firsts = self.distinct(table, exp.Min(this=shared))
        firsts.set("from_", exp.From(this=located(self.places, main.name, self.old_alias)))
        return rows_of(self.old(), shared.isin(query=firsts, copy=True), sql.aliased(row_id, _ID))

    def _chosen(self, table: Stored) -> exp.Select:
        if table not in self.staged():
            return self.choice(table)
        stage = self.stage_of(table)
        return rows_of(stage, None, sql.column(_ID, stage.name))

    # Restoring the source

    def restored_rows(self) -> tuple[Columns, exp.Select]:
        """Some of the source's columns, and their values. A dropped surrogate is numbered afresh."""
        layout = self.layout
        columns = self.writable(layout.columns)
        items = [self.value(name) for name in columns]
        order = [self.ddl.main_row_id(layout)] if layout.main else []
        if layout.main and (hidden := self.ddl.hidden_id(layout.source)):
            columns, items = (hidden, *columns), [sql.column(hidden, layout.tables[0].alias), *items]
        for name in self.writable(layout.decomposition.dropped_columns):
            if layout.source.column(name).default is None:
                columns, items = (*columns, name), [*items, _numbering([])]
        return columns, ordered(self.joined(*items), list(filter(None, order)))


def _numbering(terms: Sequence[exp.Expr]) -> exp.Expr:
    return exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=list(terms) or [sql.literal(1)]), over="OVER")
