"""Where the rows come from: a table, a view, or a user's own SELECT that cannot write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from unjoin import sql
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.regression.terms.paths import PathStep, Reached, Route, find_column, is_plain
from unjoin.schema import Column, Kind, Table, TableName
from unjoin.text import fresh

SOURCE = "source"
"""The source's alias in every query."""

_LONGEST = 100_000
_QUERY = re.compile(r"(?is)(\s|\(|--[^\n]*\n|/\*((?!\*/).)*\*/)*+(select|with|from|values)[\s(*\"]")
_WRITING = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Drop, exp.Alter, exp.QueryTransform)


@dataclass(frozen=True)
class ModelSource:
    engine: Engine
    table: Table
    """Its name and columns."""
    relation: exp.Expr
    """What follows FROM."""
    reached: dict[str, Reached] = field(default_factory=dict)
    """The columns of other tables that have been asked for, by the names that they have here."""
    joins: tuple[exp.Join, ...] = ()
    _settled: dict[str, Column] = field(default_factory=dict)

    def select(self, *items: exp.Expr) -> exp.Select:
        relation = _joined(self.table, self.reached) if self.reached else self.relation.copy()
        return exp.Select(expressions=list(items), from_=exp.From(this=relation), joins=[j.copy() for j in self.joins])

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.table.columns, *(replace(each.column, name=name) for name, each in self.reached.items()))

    def beyond(self, step: PathStep, key: str) -> "ModelSource":
        """The parent that a step leads to, with its key and, under their names here, the columns reached through it."""
        reached = {
            name: Reached(each.route[1:], each.column) for name, each in self.reached.items() if each.route[0] == step
        }
        reached[key] = Reached((), step.table.column(step.far_columns[0]))
        columns = tuple(replace(each.column, name=name) for name, each in reached.items())
        return ModelSource(self.engine, Table(step.name, columns), _joined(step.table, reached, is_whole=False))

    def holder(self, column: Column | None) -> "ModelSource":
        """The smallest source that has all of a column's values."""
        if column is None or column.name not in self.reached:
            return replace(self, reached={}) if column else self
        return self.beyond(self.reached[column.name].route[0], fresh("key", self.reached))

    def kind(self, value: exp.Expr) -> Kind:
        return self.engine.analytics.settled(self.select(sql.aliased(value, "value")))

    def column(self, name: str) -> Column:
        """The column that a user means. If it has no declared type, its kind is that of its values."""
        qualifier, _, last = name.rpartition(".")
        if not (column := self.find(name)) and qualifier and "." not in qualifier and self.find(last):
            self.engine.catalog.table(qualifier)  # if it is the table that is misspelt, this suggests another
        column = column or self.table.column(name)
        if column.kind is Kind.ANY and column.name not in self._settled:
            self._settled[column.name] = replace(column, kind=self.kind(sql.column(column.name, SOURCE)))
        return self._settled.get(column.name, column)

    def find(self, name: str) -> Column | None:
        """Its own column of that name, or else one that its foreign keys lead to."""
        if name.casefold() in map(str.casefold, self.table.column_names):
            return self.table.column(name)
        name = next((known for known in self.reached if known.casefold() == name.casefold()), name)
        catalog, (qualifier, _, last) = self.engine.catalog, name.rpartition(".")
        if found := self.reached.get(name) or find_column(catalog, self.table, name):
            found.route[-1].table.require_readable()
            self.reached[name] = found
            return replace(found.column, name=name)
        is_own = qualifier.rpartition(".")[2].casefold() == self.table.name.name.casefold()
        if qualifier and (is_own or isinstance(self.relation, exp.Subquery)):
            return self.find(last)
        named = next((table for table in catalog.tables if table.name.name.casefold() == qualifier.casefold()), None)
        if not named or not (is_plain(last) or last in named.column_names):
            return None
        if self.table.type == "view":
            return self._shown(named, last)
        raise UnjoinError(
            f"no declared foreign key leads from {self.table.name} to {named.name}; "
            "declare one, or join them in a SELECT"
        )

    def _shown(self, table: Table, name: str) -> Column:
        """A flat view's column for one of its tables', if no other of them could have given it."""
        column, tables = table.column(name), [t for t in self.engine.catalog.tables if t.type == "table"]
        owners = [t for t in tables if mentions(self.table, t.name.name) and column.name in t.column_names]
        if owners != [table]:
            raise UnjoinError(
                f"cannot tell which column of the view {self.table.name} is {table.name}.{column.name}; "
                "write it as the view names it, or fit on a table"
            )
        return self.table.column(name)

    def identifiers(self) -> list[str]:
        """Its one-column primary key. A view, such as a migration leaves, has those of its tables that stay unique."""
        is_view = self.table.type == "view"
        tables = (
            [t for t in self.engine.catalog.tables if mentions(self.table, t.name.name)] if is_view else [self.table]
        )
        keys = {table.primary_key.columns for table in tables if table.primary_key}
        names = [name for name in self.table.column_names if (name,) in keys]
        if not is_view or not names:
            return names
        counts = (exp.Count(this=exp.Distinct(expressions=[sql.column(name, SOURCE)])) for name in names)
        [(rows, *distinct)] = self.engine.query(self.select(sql.count(), *counts))
        return [name for name, count in zip(names, distinct, strict=True) if count == rows]


def _joined(table: Table, reached: Mapping[str, Reached], *, is_whole: bool = True) -> exp.Expr:
    """A table with its parents' columns, looked up by LEFT JOIN on unique keys: no row is lost or doubled."""
    aliases: dict[Route, str] = {(): "t0"}
    query = sql.rows_of(sql.table(table.name, "t0"))
    for route in (each.route[: end + 1] for each in reached.values() for end in range(len(each.route))):
        if route not in aliases:
            step, near, far = route[-1], aliases[route[:-1]], aliases.setdefault(route, f"t{len(aliases)}")
            pairs = zip(step.far_columns, step.columns, strict=True)
            on = sql.all_of(sql.equal(sql.column(theirs, far), sql.column(ours, near)) for theirs, ours in pairs)
            sql.left_join(query, sql.table(step.name, far), on)
    own = [sql.column(name, "t0") for name in table.column_names if is_whole]
    more = (sql.aliased(sql.column(each.column.name, aliases[each.route]), name) for name, each in reached.items())
    query.set("expressions", [*own, *more])
    return sql.subquery(query, SOURCE)


def mentions(view: Table, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", view.sql))


def find_source(engine: Engine, text: str) -> ModelSource:
    """The table or view of that name, or else the query."""
    try:
        table = engine.catalog.table(text)
    except UnjoinError:
        if not _QUERY.match(text):
            raise
        query = parse(engine, text, "query")
        if not isinstance(query, exp.Query):
            raise UnjoinError("the query is not a SELECT; give a table, a view or one SELECT") from None
        return query_source(engine, query)
    table.require_readable()
    return ModelSource(engine, table, sql.table(table.name, SOURCE))


def query_source(engine: Engine, query: exp.Expr) -> ModelSource:
    table = Table(TableName("the query"), tuple(engine.analytics.describe(query)), "view")
    return ModelSource(engine, table, sql.subquery(query, SOURCE))


def parse(engine: Engine, text: str, noun: str) -> exp.Expr:
    """One query or expression of a user's, which only reads and gives the same rows each time."""
    if len(text) > _LONGEST:
        raise UnjoinError(f"the {noun} is longer than {_LONGEST:,} characters; put it in a view")
    try:
        trees = [tree for tree in sqlglot.parse(text, engine.dialect) if tree and not isinstance(tree, exp.Semicolon)]
        for tree in trees:
            engine.render(tree)
    except (SqlglotError, RecursionError):
        named = "a column" if noun == "expression" else "a table"
        raise UnjoinError(f'"{text}" is neither {named} nor a {engine.dialect} {noun}; check its spelling') from None
    if len(trees) != 1:
        raise UnjoinError(f'"{text}" is not one {noun}; give exactly one, with no semicolon inside')
    for node in trees[0].walk():
        node.comments = None
        called = node.name if isinstance(node, exp.Anonymous) else node.sql_name() if isinstance(node, exp.Func) else ""
        if isinstance(node, _WRITING) or re.fullmatch(engine.analytics.writing_functions, called.lower()):
            raise UnjoinError(f"the {noun} could write ({called or node.key.upper()}); give one that only reads")
        if isinstance(node, exp.Rand | exp.TableSample) and not node.args.get("seed"):
            raise UnjoinError(f"the {noun} is random, and a fit may read its rows twice; copy them to a table first")
    return trees[0]
