"""The table of exceptions: each cell that the other new tables do not give back, as it was, with its row's key.

Each row also has the usual value that it overrides. The flat view prefers it only while the other tables still give
that value, so it never hides a later write. To delete one of its rows is to accept what the other tables say.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import alias_of
from unjoin.changes.reshape.levels import Level, reference
from unjoin.changes.reshape.rebuilding import Rebuilt, is_unlike, old_cell
from unjoin.changes.steps import Values
from unjoin.schema import Column, Table, TableName, UniqueKey
from unjoin.schema.nesting import Scalar
from unjoin.schema.tables import EXCEPTION_COLUMNS
from unjoin.sql.dialect import Dialect
from unjoin.sql.scalars import replaced
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns

COLUMN, ORIGINAL = EXCEPTION_COLUMNS
USUAL = "usual_text"
OWN_COLUMNS = (COLUMN, ORIGINAL, USUAL)


@dataclass(frozen=True)
class Exceptions:
    name: TableName
    columns: Columns
    """The source's columns that it may have cells of."""
    key: Columns
    """The wide table's."""

    @property
    def reference(self) -> dict[str, str]:
        """Its own name for each column of the key."""
        return {name: fresh(name, OWN_COLUMNS) for name in self.key}

    def table(self, dialect: Dialect, wide: Table) -> Table:
        cells, keys = dialect.cells, map(reference, map(wide.column, self.key), self.reference.values())
        own = [Column.of(COLUMN, cells.type_of(Scalar.TEXT), not_null=True)]
        own += (Column.of(name, cells.kept_type) for name in (ORIGINAL, USUAL))
        return Table(self.name, (*keys, *own), primary_key=UniqueKey((*self.reference.values(), COLUMN), is_new=True))

    def rows(self, dialect: Dialect, level: Level, found: Rebuilt) -> exp.Select:
        """Given a query that reads the wide table."""
        keys = [sql.named(found.wide(theirs), ours) for theirs, ours in self.reference.items()]
        *values, is_odd = odd_cells(dialect, level, found, self.columns)
        has_key = (sql.not_null(found.wide(each)) for each in self.key if not level.split.source.column(each).not_null)
        query = found.selecting(*keys, *map(sql.aliased, values, OWN_COLUMNS))
        return sql.filtered(query, sql.all_of([*has_key, is_odd]))

    def of_row(self, dialect: Dialect, level: Level, wide: Values, *conditions: exp.Expr) -> exp.Select:
        is_own = sql.all_of([level.is_owner(dialect, wide, self.value, self.reference), *conditions])
        return sql.rows_of(sql.located(self.name, alias_of(self.name)), is_own, self.value(ORIGINAL))

    def has(self, dialect: Dialect, level: Level, wide: Values, column: str, cell: exp.Expr) -> exp.Expr:
        """That it keeps just this value for a cell of a row."""
        wanted = zip(EXCEPTION_COLUMNS, (dialect.cells.text(column), dialect.cells.kept(cell)), strict=True)
        return sql.exists(self.of_row(dialect, level, wide, *(sql.equal(self.value(n), own) for n, own in wanted)))

    def value(self, column: str) -> exp.Expr:
        return sql.column(column, alias_of(self.name))

    def _is_of(self, dialect: Dialect, column: str) -> exp.Expr:
        return sql.equal(self.value(COLUMN), dialect.cells.text(column))

    def _is_current(self, dialect: Dialect, found: Rebuilt, column: Column) -> exp.Expr:
        usual = dialect.cells.kept_again(self.value(USUAL), column, self._is_of(dialect, column.name))
        return dialect.equality.not_distinct(usual, dialect.cells.kept(found.cell(column.name)))

    def overridden(self, dialect: Dialect, level: Level, found: Rebuilt, column: str) -> exp.Select:
        """The keys of a column's exceptions that no longer count, and had more to them than spaces or an empty list."""
        original, usual = (
            replaced(sql.call("coalesce", self.value(name), sql.literal("")), (" ", "")) for name in (ORIGINAL, USUAL)
        )
        is_past = sql.negated(self._is_current(dialect, found, level.source.column(column)))
        has_more = sql.call("length", original) > len("[]"), original.neq(usual)
        own = self.of_row(dialect, level, found.wide, self._is_of(dialect, column), *has_more, is_past)
        shown = {ours: found.wide(theirs) for theirs, ours in self.reference.items()}
        shown[fresh("rows", shown)] = sql.literal(1)
        return sql.filtered(found.selecting(*sql.items(shown)), sql.exists(own))

    def preferred(self, dialect: Dialect, level: Level, found: Rebuilt) -> Values:
        def cell(name: str) -> exp.Expr:
            if name not in self.columns:
                return found.cell(name)
            column, is_named = level.source.column(name), self._is_of(dialect, name)
            kept = self.of_row(dialect, level, found.wide, is_named)
            current = self.of_row(dialect, level, found.wide, is_named.copy(), self._is_current(dialect, found, column))
            return dialect.cells.preferred(kept, current, found.cell(name), column)

        return cell


def odd_cells(
    dialect: Dialect, level: Level, found: Rebuilt, columns: Sequence[str]
) -> tuple[exp.Expr, exp.Expr, exp.Expr, exp.Expr]:
    """Make a query's rows cells, and give a cell's column, its old value, its usual one, and whether it is odd."""
    cells = dialect.cells
    tests = [is_unlike(dialect, level, found.cell, [name]) for name in columns]
    olds = [cells.kept(old_cell(level, name)) for name in columns]
    usuals = [cells.kept(found.cell(name)) for name in columns]
    if len(columns) == 1:
        return cells.text(columns[0]), olds[0], usuals[0], tests[0]
    joined = (alias_of(each.source.name) for each in level.walk())
    alias = fresh("cells", [*joined, *(table.alias for table in level.split.layout.tables)])
    numbers = ", ".join(f"({number})" for number in range(2, len(columns) + 1))
    places = sql.subquery(sql.verbatim(f"SELECT 1 AS place UNION ALL VALUES {numbers}"), alias)
    place = sql.column("place", alias)

    def chosen(values: Sequence[exp.Expr]) -> exp.Expr:
        return exp.Case(this=place.copy(), ifs=[exp.If(this=sql.literal(i), true=v) for i, v in enumerate(values, 1)])

    found.query.append("joins", exp.Join(this=places, kind="CROSS"))
    return chosen(list(map(cells.text, columns))), chosen(olds), chosen(usuals), chosen(tests)
