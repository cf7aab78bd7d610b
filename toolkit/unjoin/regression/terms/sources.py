"""Where the rows come from: a table, a view, or a user's own SELECT that cannot write."""

import re
from dataclasses import dataclass, field, replace

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from unjoin import sql
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.schema import Column, Kind, Table, TableName

SOURCE = "source"
"""The source's alias in every query."""

_LONGEST = 100_000
_QUERY = re.compile(r"(?is)(\s|\(|--[^\n]*\n|/\*((?!\*/).)*\*/)*+(select|with|from|values)[\s(*\"]")
_WRITING = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Drop, exp.Alter, exp.QueryTransform)


@dataclass(frozen=True)
class Source:
    engine: Engine
    table: Table
    """Its name and columns."""
    relation: exp.Expr
    """What follows FROM."""
    _settled: dict[str, Column] = field(default_factory=dict)

    def select(self, *items: exp.Expr) -> exp.Select:
        return sql.select(*items).from_(self.relation.copy(), copy=False)

    def kind(self, value: exp.Expr) -> Kind:
        return self.engine.analytics.settled(self.select(sql.aliased(value, "value")))

    def column(self, name: str) -> Column:
        """The column that a user means. If it has no declared type, its kind is that of its values."""
        column = self.table.column(name)
        if column.kind is Kind.ANY and column.name not in self._settled:
            self._settled[column.name] = replace(column, kind=self.kind(sql.column(column.name, SOURCE)))
        return self._settled.get(column.name, column)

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


def mentions(view: Table, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", view.sql))


def find_source(engine: Engine, text: str) -> Source:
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
    return Source(engine, table, sql.table(table.name, SOURCE))


def query_source(engine: Engine, query: exp.Expr) -> Source:
    table = Table(TableName("the query"), tuple(engine.analytics.describe(query)), "view")
    return Source(engine, table, sql.subquery(query, SOURCE))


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
