"""The statements that mend rows. They find the rows when they run, so only `set_null` holds values from the data."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from sqlglot import exp

from unjoin import sql
from unjoin.audit.ways import Statement
from unjoin.checks.grouping import Grouping
from unjoin.checks.references import is_orphan, is_text_for_integers
from unjoin.engines import Engine
from unjoin.engines.ddl import Ddl, ddl_for
from unjoin.schema import Column, Family, Identity, Kind, Table, TableName, UniqueKey
from unjoin.text import fresh
from unjoin.theory import MVD, Request
from unjoin.theory.dependencies import Columns

_FILLERS = {Family.BOOLEAN: exp.false(), Family.DATE: sql.literal("1970-01-01")}
_FILLERS[Family.TIMESTAMP] = sql.literal("1970-01-01 00:00:00")


class Statements:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def _ddl(self) -> Ddl:
        return ddl_for(self._engine)

    def _of(self, table: Table, statement: exp.Expr | str, *, only_adds: bool = False) -> Statement:
        return Statement(table.name, self._ddl.text(statement) + ";", only_adds=only_adds)

    def update(self, table: Table, values: Mapping[str, exp.Expr], condition: exp.Expr) -> Statement:
        """The expressions know the table by its own name."""
        return self._of(table, sql.update(sql.table(table.name), values, condition))

    def set_null(self, table: Table, name: str, texts: Sequence[str]) -> Statement:
        condition = exp.In(this=sql.column(name, table.name.name), expressions=[*map(sql.literal, texts)])
        update = sql.update(sql.table(table.name), {name: exp.Null()}, condition)
        return Statement(table.name, self._engine.render(update) + ";", has_values=True)

    def rename(self, table: Table, name: str) -> Statement | None:
        """The column gets its table's name before its own. DuckDB alters no table that an index or a key depends on."""
        ddl, new = self._ddl, fresh(f"{table.name.name}_{name}", table.column_names)
        if not ddl.drops_parents and (table.indexes or table.foreign_keys or self._engine.catalog.inbound(table.name)):
            return None
        names = f"{ddl.quote(name)} TO {ddl.quote(ddl.fitted(new))}"
        return self._of(table, f"ALTER TABLE {ddl.table_name(table.name)} RENAME COLUMN {names}")

    def view_with(self, table: Table, name: str, value: exp.Expr) -> Statement:
        view = TableName(self._ddl.spare_name(f"{table.name.name}_with_{name}"), table.name.schema)
        rows = sql.rows_of(sql.table(table.name), None, exp.Star(), sql.aliased(value.copy(), name))
        return self._of(table, self._ddl.view_definition(view, rows))

    def delete_repeats(self, table: Table, columns: Columns) -> Statement | None:
        """The first row stays, of those that are identical in these columns. None where rows have no id."""
        ours, theirs = self._ddl.row_id(table, table.name.name), self._ddl.row_id(table, "t")
        if not (ours and theirs):
            return None
        firsts = sql.rows_of(sql.table(table.name, "t"), None, exp.Min(this=theirs))
        firsts.set("group", exp.Group(expressions=Grouping(self._engine, table).identities(columns, "t")))
        return self._of(table, sql.delete(sql.table(table.name), ours.isin(query=firsts).not_()))

    def number_nulls(self, table: Table, column: Column) -> Statement | None:
        """Each NULL becomes a value that no other row has."""
        if not (row := self._ddl.row_id(table, table.name.name)):
            return None
        named = sql.concatenated([sql.literal("row "), row])
        value = _greatest(table, column.name) + row if column.kind.numeric else named
        return self.update(table, {column.name: value}, sql.is_null(sql.column(column.name, table.name.name)))

    def add_parents(self, table: Table, link: Request) -> Statement | None:
        """None where the rows hold text, which may be no value of the key."""
        parent = self._engine.catalog.table(link.parent)
        if any(map(is_text_for_integers, map(table.column, link.columns), map(parent.column, link.parent_columns))):
            return None
        keys = map(sql.named, (sql.column(name, table.name.name) for name in link.columns), link.parent_columns)
        rows = sql.rows_of(sql.table(table.name), is_orphan(self._engine, table, link), *keys).distinct()
        return self._insert(parent, link.parent_columns, rows)

    def create_parent(self, table: Table, ours: Columns, name: TableName, theirs: Columns) -> Statement:
        ddl, types = self._ddl, (table.column(each).type for each in ours)
        columns = ", ".join(map("{} {} NOT NULL".format, map(ddl.quote, theirs), types))
        create = f"CREATE TABLE {ddl.table_name(name)} ({columns}, PRIMARY KEY {ddl.column_list(theirs)})"
        values = [sql.column(each, "t") for each in ours]
        rows = sql.rows_of(sql.table(table.name, "t"), sql.all_of(map(sql.not_null, values)), *values).distinct()
        return Statement(table.name, f"{ddl.text(create)};\n{ddl.text(sql.insert(name, theirs, rows))};")

    def add_combinations(self, table: Table, mvd: MVD, surrogates: Columns) -> Statement | None:
        """A column that is on neither side depends on the left one, so it comes with the first list."""

        def distinct(columns: Columns, alias: str) -> exp.Subquery:
            return sql.subquery(selected(columns).distinct(), alias)

        def selected(columns: Columns) -> exp.Select:
            return sql.rows_of(sql.table(table.name, "t"), None, *(sql.column(name, "t") for name in columns))

        given = tuple(c.name for c in table.columns if not c.generated and c.name not in surrogates)
        second = mvd.blocks[1]
        first = tuple(name for name in table.column_names if name not in second + surrogates)
        every = sql.rows_of(distinct(first, "a"), None, *(sql.column(n, "b" if n in second else "a") for n in given))
        every.join(
            distinct(mvd.lhs + second, "b"), on=Grouping(self._engine, table).same(mvd.lhs, "a", "b"), copy=False
        )
        return self._insert(table, given, every.except_(selected(given)), surrogates)

    def _insert(self, table: Table, given: Columns, rows: exp.Expr, numbered: Columns = ()) -> Statement | None:
        """A column that must have a value gets a filler. None if a constraint might refuse that."""
        values: dict[str, exp.Expr | None] = {name: sql.column(name, "missing") for name in given}
        for column in table.columns:
            is_filled = column.name in given or column.default is not None or column.generated or column.identity
            if not is_filled and (column.not_null or column.name in numbered):
                values[column.name] = _filler(table, column, given, is_key=column.name in numbered)
        if any(value is None for value in values.values()):
            return None
        if len(values) > len(given):
            rows = sql.rows_of(sql.subquery(rows, "missing"), None, *filter(None, values.values()))
        ddl, overrides = self._ddl, any(table.column(name).identity is Identity.ALWAYS for name in given)
        head = f"INSERT INTO {ddl.table_name(table.name)} {ddl.column_list(values)}"
        return self._of(table, f"{head}{' OVERRIDING SYSTEM VALUE' * overrides} {ddl.line(rows)}", only_adds=True)


def _greatest(table: Table, name: str) -> exp.Expr:
    greatest = exp.Coalesce(this=exp.Max(this=sql.column(name, "m")), expressions=[sql.literal(0)])
    return exp.Subquery(this=sql.rows_of(sql.table(table.name, "m"), None, greatest))


def _filler(table: Table, column: Column, given: Columns, *, is_key: bool) -> exp.Expr | None:
    """Text repeats the new row's key, a key gets the next number, and anything else is its type's zero."""
    is_key = is_key or any(column.name in key and not {*given} <= {*key} for key in table.keys)
    if any(column.name in each.columns for each in table.constraints if not isinstance(each, UniqueKey)):
        return None
    if column.kind in (Kind.TEXT, Kind.ANY) and column.datatype.family is not Family.ENUM:
        text = sql.concatenated([sql.as_text(sql.column(name, "missing")) for name in given])
        length = None if column.datatype.affinity else column.datatype.length
        return sql.call("substr", text, sql.literal(1), sql.literal(length)) if length else text
    if column.kind.numeric:
        return _greatest(table, column.name) + sql.numbering() if is_key else sql.literal(0)
    return None if is_key or column.datatype.family not in _FILLERS else _FILLERS[column.datatype.family].copy()
