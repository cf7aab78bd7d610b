"""Short builders for sqlglot syntax trees. Names are always quoted and never parsed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlglot import exp

from unjoin.schema import Table, TableName

IS_DERIVED = "is derived"
"""Marks a subquery from which any column can be left out."""


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def column(text: str, table: str) -> exp.Column:
    """Always qualified: SQLite reads an unknown bare `"name"` as a string."""
    return exp.Column(this=name(text), table=name(table))


def table(table_name: TableName | str, alias: str = "") -> exp.Table:
    if isinstance(table_name, str):
        table_name = TableName(table_name)
    schemas = list(map(name, table_name.schemas))
    return exp.Table(
        this=name(table_name.name),
        db=exp.Dot.build(schemas) if len(schemas) > 1 else next(iter(schemas), None),
        alias=exp.TableAlias(this=name(alias)) if alias else None,
    )


def source(of: Table, alias: str = "") -> exp.Expr:
    """Where a table's rows are read, whether it is stored or derived."""
    if not of.query:
        return located(of.name, alias or of.name.name)
    rows = subquery(of.query.copy(), alias or of.name.name)
    rows.meta[IS_DERIVED] = True
    return rows


def each_once(of: Table, columns: Sequence[str], alias: str) -> exp.Expr:
    """The values that a table has in some columns, for a join that must not multiply rows."""
    if set(columns) in map(set, of.keys):
        return located(of.name, alias)
    values = rows_of(located(of.name, alias), None, *(column(each, alias) for each in columns))
    return subquery(values.distinct(copy=False), alias)


def subquery(query: exp.Expr, alias: str) -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=name(alias)))


def select(*items: exp.Expr) -> exp.Select:
    return exp.Select(expressions=list(items))


def left_join(query: exp.Select, source: exp.Expr, on: exp.Expr) -> exp.Select:
    """Changes the query. `Select.join` would parse the word "left" on each call."""
    query.append("joins", exp.Join(this=source, on=on, side="LEFT"))
    return query


def aliased(value: exp.Expr, alias: str) -> exp.Alias:
    return exp.Alias(this=value, alias=name(alias))


def literal(value: str | int | None) -> exp.Expr:
    if value is None:
        return exp.Null()
    return exp.Literal.string(value) if isinstance(value, str) else exp.Literal.number(value)


def call(function: str, *arguments: exp.Expr) -> exp.Expr:
    """A call of one engine's function, which sqlglot leaves as it is."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def verbatim(text: str) -> exp.Expr:
    """An expression from the engine's own catalog, untouched: a round trip through sqlglot can change its meaning."""
    return exp.Var(this=text)


def declared_type(text: str) -> exp.DataType:
    """A type from the engine's own catalog, untouched."""
    return exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=text)


def count() -> exp.Expr:
    return exp.Count(this=exp.Star())


def is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.Null())


def is_true(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.Boolean) and bool(condition.this)


def all_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return _chain(exp.And, [each for each in conditions if not is_true(each)]) or exp.true()


def any_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return _chain(exp.Or, list(conditions)) or exp.false()


_LONGEST_CHAIN = 64


def _chain(operator: Any, terms: Sequence[exp.Expr]) -> exp.Expr | None:
    """Join terms with AND or OR. Long chains are nested, since engines limit the depth of an expression."""
    if len(terms) > _LONGEST_CHAIN:
        runs = range(0, len(terms), _LONGEST_CHAIN)
        return _chain(operator, [exp.Paren(this=_chain(operator, terms[i : i + _LONGEST_CHAIN])) for i in runs])
    chain: exp.Expr | None = None
    for term in terms:
        if isinstance(term, exp.Connector) and not isinstance(term, operator):
            term = exp.Paren(this=term)
        chain = term if chain is None else operator(this=chain, expression=term)
    return chain


def as_text(value: exp.Expr) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.TEXT))


def cast(value: exp.Expr, declared: str) -> exp.Expr:
    return exp.Cast(this=value, to=declared_type(declared))


def create_as(kind: str, target: exp.Table, query: exp.Expr) -> exp.Create:
    return exp.Create(kind=kind, this=target, expression=query)


def insert(target: TableName, columns: Iterable[str], rows: exp.Expr) -> exp.Insert:
    return exp.Insert(this=exp.Schema(this=table(target), expressions=list(map(name, columns))), expression=rows)


# sqlglot's own builders and operators copy the trees that they are given. These do not.


def rows_of(source: exp.Expr, condition: exp.Expr | None = None, *items: exp.Expr) -> exp.Select:
    return filtered(exp.Select(expressions=list(items or [literal(1)]), from_=exp.From(this=source)), condition)


def filtered(query: exp.Select, condition: exp.Expr | None) -> exp.Select:
    if condition is not None and not is_true(condition):
        query.set("where", exp.Where(this=condition))
    return query


def ordered(query: exp.Select, terms: Sequence[exp.Expr]) -> exp.Select:
    query.set("order", exp.Order(expressions=list(terms)) if terms else None)
    return query


def union_all(queries: Sequence[exp.Expr]) -> exp.Expr:
    combined = queries[0]
    for query in queries[1:]:
        combined = exp.Union(this=combined, expression=query, distinct=False)
    return combined


def with_(query: exp.Select, subqueries: Mapping[str, exp.Expr]) -> exp.Select:
    for alias, each in subqueries.items():
        query.with_(exp.TableAlias(this=name(alias)), each, copy=False)
    return query


def equal(left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return exp.EQ(this=left, expression=right)


def exists(query: exp.Expr) -> exp.Expr:
    return exp.Exists(this=query)


def negated(condition: exp.Expr) -> exp.Expr:
    if isinstance(condition, exp.NullSafeEQ):
        return exp.NullSafeNEQ(this=condition.this, expression=condition.expression)
    if isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Column | exp.Tuple | exp.Subquery):
        return exp.Is(this=condition.this, expression=exp.Not(this=condition.expression))
    return exp.Not(this=condition if isinstance(condition, exp.Exists) else exp.Paren(this=condition))


def total(text: str, alias: str) -> exp.Expr:
    return exp.Sum(this=column(text, alias))


def count_if(condition: exp.Expr) -> exp.Expr:
    return exp.Count(this=exp.Case(ifs=[exp.If(this=condition, true=literal(1))]))


def count_of(source: exp.Expr, condition: exp.Expr | None = None) -> exp.Expr:
    return exp.Subquery(this=rows_of(source, condition, count()))


def named(value: exp.Expr, text: str) -> exp.Expr:
    """An item of a select list, with an alias only if it needs one."""
    return value if isinstance(value, exp.Column) and value.name == text else aliased(value, text)


def not_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=verbatim("NOT NULL"))


def located(target: TableName | exp.Expr, alias: str) -> exp.Expr:
    """A table, with an alias only if it needs one."""
    found = table(target) if isinstance(target, TableName) else target.copy()
    found.set("alias", exp.TableAlias(this=name(alias)) if found.name != alias else None)
    return found


def update(
    target: exp.Expr, values: Mapping[str, exp.Expr], condition: exp.Expr, source: exp.Expr | None = None
) -> exp.Update:
    settings = [equal(exp.Column(this=name(text)), value) for text, value in values.items()]
    return exp.Update(
        this=target, expressions=settings, from_=source and exp.From(this=source), where=exp.Where(this=condition)
    )


def delete(target: exp.Expr, condition: exp.Expr) -> exp.Delete:
    return exp.Delete(this=target, where=exp.Where(this=condition))


def numbering(terms: Sequence[exp.Expr] = ()) -> exp.Expr:
    return exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=list(terms) or [literal(1)]), over="OVER")


def items(values: Mapping[str, exp.Expr]) -> list[exp.Expr]:
    """A select list."""
    return [named(value, text) for text, value in values.items()]


def case(condition: exp.Expr, value: exp.Expr, otherwise: exp.Expr | None = None) -> exp.Expr:
    return exp.Case(ifs=[exp.If(this=condition, true=value)], default=otherwise)


def concatenated(texts: Sequence[exp.Expr]) -> exp.Expr:
    """NULL if any of them is."""
    chain = _chain(exp.DPipe, texts)
    assert chain
    return chain


def is_set(value: exp.Expr) -> exp.Expr:
    """Unlike IS NOT NULL on PostgreSQL, it holds for a composite value that has some NULLs."""
    return exp.Not(this=exp.Paren(this=is_null(value)))
