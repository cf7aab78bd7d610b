"""The proof of a reshaped table, and the rules that its old rows must keep."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Condition, Guard, Places, Rule, alias_of, spare_columns
from unjoin.changes.key import uniqueness
from unjoin.changes.reshape.exceptions import Exceptions, odd_cells
from unjoin.changes.reshape.following import owned
from unjoin.changes.reshape.levels import Level, converted, derived, original, originals, rows_at
from unjoin.changes.reshape.rebuilding import Rebuilt, is_unlike, rebuilt, round_trip
from unjoin.changes.split.proofs import PLACE
from unjoin.changes.split.queries import row
from unjoin.changes.steps import Values
from unjoin.sql import exists, rows_of
from unjoin.sql.dialect import Dialect, Written
from unjoin.sql.proof import differences, unpaired
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns, spell


@dataclass(frozen=True)
class Checks:
    dialect: Dialect
    level: Level
    exceptions: Exceptions | None

    @property
    def alias(self) -> str:
        return alias_of(self.level.source.name)

    def cells(self, found: Rebuilt) -> Values:
        """An old row, with its exceptions."""
        return self.exceptions.preferred(self.dialect, self.level, found) if self.exceptions else found.cell

    def backward(self, places: Places) -> exp.Select:
        found = rebuilt(self.dialect, self.level, replace(places, is_assigned=True))
        cell = self.cells(found)
        values = {name: cell(name) for name in self.level.source.column_names}
        for column in map(self.level.source.column, self.level.rebuilt):
            values[column.name] = self.dialect.cells.fitted(values[column.name], column)
        return found.selecting(*sql.items(values))

    def looked_up(self, places: Places, moved: Columns) -> exp.Select:
        """The main table is the source itself, so each row is compared with what it leads to."""
        dialect, level = self.dialect, self.level
        found = rebuilt(dialect, level, places, self._assigned() if places.is_assigned else self._converted())
        is_odd = is_unlike(dialect, level, self.cells(found), moved)
        place = dialect.row_id(level.source, self.alias) if dialect.takes_new_writes else None
        wrong = sql.filtered(found.selecting(*[sql.aliased(place, PLACE)] if place else ()), is_odd)
        if not place:
            return wrong
        # Only beside an application can a write have been missed since the tables were filled.
        tables = (each for each in owned(dialect, level, self.exceptions) if not each.is_shared)
        orphans = (rows_of(each.stored, each.is_orphan(dialect, level), exp.Null()) for each in tables)
        return rows_of(sql.subquery(sql.union_all([wrong, *orphans, *self._hidden(place)]), "t"), None, exp.Star())

    def _hidden(self, place: exp.Expr) -> Iterator[exp.Select]:
        """The rows whose children have missed a write, which an exception keeps the comparison from seeing."""
        dialect, level, exceptions = self.dialect, self.level, self.exceptions
        if not exceptions:
            return
        wide = level.wide(dialect)

        def has_one(alias: str) -> exp.Expr:
            return exists(exceptions.of_row(dialect, level, converted(dialect, level.conversions, row(alias))))

        odd = level.over(dialect, rows_at(dialect, level.source, None, has_one))
        for each in (each for each in owned(dialect, odd, None) if not each.is_shared):
            found = each.differing(dialect, exists(exceptions.of_row(dialect, level, each.owner_value)))
            is_wrong = exists(rows_of(sql.subquery(found, each.alias), each.is_of(dialect, level, row(self.alias))))
            yield rows_of(sql.source(wide, self.alias), is_wrong, place.copy())

    def _converted(self) -> exp.Select | None:
        """The wide table's rows. OFFSET has each cell converted once, however often the proof reads it.

        It also keeps out a condition for a few rows, so it needs a table that is proved by `_assigned` under a lock.
        """
        rows, main = self.level.wide(self.dialect).query, self.level.split.layout.tables[0]
        made = (column.name for each in self.level.conversions if each.consumed for column in each.produced)
        return rows.offset(0) if rows and self.dialect.alters and any(main.holds([name]) for name in made) else rows

    def _assigned(self) -> exp.Select | None:
        """The source once it has its new columns beside the old, under the names that the wide table has for both."""
        dialect, level, own = self.dialect, self.level, row(self.alias)
        if not any(each.consumed for each in level.conversions):
            return None
        spares = spare_columns(replace(level.split.lineage, source=level.source, retyped=level.retyped))
        values = originals(dialect, level.source, level.conversions)
        values |= {name: own(spares.get(name, name)) for name in level.split.layout.tables[0].all_columns}
        place = filter(None, [dialect.row_id(level.source, self.alias)])
        return rows_of(sql.located(level.source.name, self.alias), None, *place, *sql.items(values))

    def counted(self, places: Places) -> exp.Select:
        """With no main table to pair them by, each row must occur as often on both sides."""
        dialect, source = self.dialect, self.level.source
        old = sql.located(places.old.get(source.name, source.name), self.alias)
        rows = rows_of(old, None, *map(row(self.alias), source.column_names))
        return differences(
            dialect.equality, source.columns, rows, self.backward(places), shown=dialect.takes_new_writes
        )

    def paired(self, places: Places, share: Condition | None) -> exp.Select:
        """The old table stands beside what is left of it."""
        dialect, source = self.dialect, self.level.source
        level = self.level.over(dialect, rows_at(dialect, source, places.old[source.name]))
        joined = (table.alias for table in level.split.layout.tables)
        alias = fresh("source", (*joined, *(alias_of(child.name) for child in level.children)))
        old = sql.source(level.wide(dialect), alias)
        olds = {name: sql.column(original(source, level.conversions, name), alias) for name in source.column_names}
        if not (beside := dialect.pairing(level.split.source, level.key, old.copy(), self.alias)):
            return differences(
                dialect.equality, source.columns, rows_of(old, None, *olds.values()), self.backward(places)
            )
        found = rebuilt(dialect, self.level, replace(places, is_assigned=True))
        cell, within = self.cells(found), share or (lambda alias: exp.true())
        pairs = [(column, olds[column.name], cell(column.name)) for column in source.columns]
        found.query.set("joins", [beside, *found.query.args.get("joins", [])])
        main = sql.located(places.new.get(source.name, source.name), self.alias)
        counts = (sql.count_of(each, within(each.alias_or_name)) for each in (old, main))
        return unpaired(dialect, sql.filtered(found.query, within(self.alias)), pairs, list(counts))

    def suspects(self, places: Places, written: Written) -> exp.Expr:
        """A child's rows are written only with their old row, but they and its entities may serve others too."""
        level, alias = self.level, self.alias
        place = self.dialect.row_id(level.source, alias)
        assert place
        conditions: list[exp.Expr] = []
        for child in level.children:
            below = list(child.level.walk())
            conditions += (written.is_altered(table.name) for each in below for table in each.split.layout.entities)
            for each in below if level.is_shared(child) else ():
                owners, name = written.values(each.source.name, each.source.column_names[0]), child.owner[0]
                is_at_hand = level.split.layout.tables[0].holds([name])
                conditions.append(written.among(row(alias)(name), owners) if is_at_hand else exists(owners))
        source = sql.source(derived(level.source, self._assigned()), alias)
        arms = [rows_of(source.copy(), each, place.copy()) for each in conditions]
        own = level.split_over(self._assigned()).suspects(self.dialect, places, written)
        return sql.any_of([own, written.among(exp.column(PLACE), sql.union_all(arms))]) if arms else own

    def rules(self) -> Iterator[Rule]:
        dialect, level = self.dialect, self.level
        name, narrow = level.source.name, level.split.source
        is_sure = set(level.key) in map(set, level.source.keys) and all(narrow.column(n).not_null for n in level.key)
        if level.key and not level.surrogate and not is_sure:
            yield uniqueness(dialect, narrow, level.key, is_primary=True)
        for each in level.walk():
            yield from (replace(rule, table=name) for rule in each.split.rules(dialect))
            for key in () if each is level else each.source.uniques:
                yield replace(uniqueness(dialect, each.split.source, key.columns, is_primary=False), table=name)
        for column in (c for each in level.conversions for c in each.produced if each.consumed and c.not_null):
            gaps = rows_of(sql.source(level.wide(dialect), "t"), sql.is_null(row("t")(column.name)))
            shown = (*map(row("t"), level.key), sql.aliased(sql.literal(1), fresh("rows", level.key)))
            offenders = gaps.select(*shown, append=False, copy=False)
            yield from [Rule(name, f"the type of {spell([column.name])}", offenders)] * bool(self.exceptions)
        if self.exceptions or not level.doubtful:
            return
        says = f"the usual form of {spell(level.doubtful)}"
        yield Rule(name, says, irregular(dialect, level), Guard.PROOF)


def irregular(dialect: Dialect, level: Level) -> exp.Select:
    """The cells that would not come back if they were taken apart: each row's key, the column, the value, and a 1."""
    found = round_trip(dialect, level)
    column, cell, _, is_odd = odd_cells(dialect, level, found, level.doubtful)
    shown = [name for name in level.key if name in level.source.column_names]
    items = {name: found.wide(name) for name in shown}
    items |= {fresh("column", shown): column, fresh("value", shown): cell, fresh("rows", shown): sql.literal(1)}
    return sql.filtered(found.selecting(*sql.items(items)), is_odd)
