"""Whether every row has its parent, by the engine's own `=`, as a foreign key would judge it."""

import re

from sqlglot import exp

from unjoin import sql
from unjoin.checks.dependency import CheckResult
from unjoin.checks.grouping import Grouping
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.schema import Catalog, Column, Kind, Table
from unjoin.text import fresh
from unjoin.theory import Request
from unjoin.theory.dependencies import Columns

_CONSTANT = re.compile(
    r"(?:CAST)?\(*(?:(?P<number>-?\d+)|'(?P<text>(?:[^']|'')*)')\)*(?:(?:::| AS )[\w (),]+)?", re.IGNORECASE
)
"""A number or a string, in any parentheses and casts that an engine puts around a default."""


def link_to(catalog: Catalog, columns: Columns, parent: Table, theirs: Columns) -> Request:
    return Request("link", columns, catalog.spelling(parent.name), theirs)


def is_text_for_integers(child: Column, parent: Column) -> bool:
    return child.kind is Kind.TEXT and parent.kind is Kind.INTEGER


def is_other_width(engine: Engine, child: Column, parent: Column) -> bool:
    """DuckDB links only integers of one width."""
    return child.kind is parent.kind is Kind.INTEGER and not engine.can_refer(child, parent)


def needs_retyping(engine: Engine, child: Column, parent: Column) -> bool:
    """Whether a column can refer to a key of integers once it has that type."""
    return is_other_width(engine, child, parent) or is_text_for_integers(child, parent)


def resolved_link(catalog: Catalog, table: Table, link: Request) -> Request:
    """With both ends spelled out as the catalog does, or raise with a suggestion."""
    if link.kind != "link" or not link.parent:
        raise UnjoinError(f'{link} is no link to a parent; write it like "link(a) -> parent(b)"')
    parent = catalog.table(link.parent)
    theirs = link.parent_columns or (parent.primary_key.columns if parent.primary_key else ())
    if len(theirs) != len(link.columns):
        raise UnjoinError(f'{parent.name} has no primary key that fits {link}; name its columns, as in "parent(b)"')
    ours = tuple(table.column(name).name for name in link.columns)
    return link_to(catalog, ours, parent, tuple(parent.column(name).name for name in theirs))


def orphans(engine: Engine, table: Table, link: Request) -> exp.Select:
    """The rows that match no parent. One with a NULL in the columns refers to nothing."""
    conditions = [exp.Not(this=sql.is_null(sql.column(name, "c"))) for name in link.columns]
    rows = sql.select(exp.Column(this=exp.Star(), table=sql.name("c"))).from_(sql.source(table, "c"), copy=False)
    parents = sql.each_once(engine.catalog.table(link.parent), link.parent_columns, "p")
    sql.left_join(rows, parents, _match(engine, table, link, "c", "p"))
    return rows.where(sql.all_of([*conditions, sql.is_null(sql.column(link.parent_columns[0], "p"))]), copy=False)


def is_orphan(engine: Engine, table: Table, link: Request) -> exp.Expr:
    """The same as a condition, for a statement on the table under its own name."""
    child = table.name.name
    alias = fresh("p", [child])
    match = _match(engine, table, link, child, alias)
    parents = sql.rows_of(sql.table(engine.catalog.table(link.parent).name, alias), match)
    filled = (sql.not_null(sql.column(name, child)) for name in link.columns)
    return sql.all_of([*filled, exp.Not(this=exp.Exists(this=parents))])


def _match(engine: Engine, table: Table, link: Request, child: str, parent: str) -> exp.Expr:
    """Where the engine would not compare text with integers, it compares their text, which cannot fail."""
    keys, conditions = map(engine.catalog.table(link.parent).column, link.parent_columns), []
    for ours, theirs in zip(map(table.column, link.columns), keys, strict=True):
        key: exp.Expr = sql.column(theirs.name, parent)
        if is_text_for_integers(ours, theirs) and not engine.can_refer(ours, theirs):
            key = sql.as_text(key)
        conditions.append(exp.EQ(this=key, expression=engine.unconverted(sql.column(ours.name, child))))
    return sql.all_of(conditions)


def orphan_default(engine: Engine, column: Column, parent: Table, key: str) -> str | None:
    """A column's default, if it is a constant that the parent's key lacks. No other default is safe to evaluate."""
    if not (found := _CONSTANT.fullmatch(column.default or "")):
        return None
    text = found["number"] or found["text"].replace("''", "'")
    is_equal = sql.as_text(sql.column(key, "p")).eq(sql.literal(text))
    is_present = engine.query(sql.rows_of(sql.source(parent, "p"), is_equal).limit(1))
    return None if is_present else text if column.kind.numeric else found["number"] or f"'{found['text']}'"


def orphans_text(engine: Engine, table: Table, link: Request) -> str:
    return engine.render(orphans(engine, table, link), pretty=True, copy=False) + ";"


def check_link(engine: Engine, table: Table, link: Request, *, witnesses: int = 5) -> CheckResult:
    """The witnesses are the values that the parent lacks, the commonest first."""
    query, columns = orphans(engine, table, link), link.columns
    text = orphans_text(engine, table, link)
    if not engine.query(query.limit(1)):
        return CheckResult(table.name, link, holds=True, sql=text)
    grouping = Grouping(engine, table)
    rows = grouping.spare("rows")
    groups = sql.subquery(grouping.grouped(sql.subquery(query, "o"), columns, sql.aliased(sql.count(), rows)), "g")
    [(values, count)] = engine.query(sql.select(sql.count(), sql.total(rows, "g")).from_(groups))
    shown = sql.select(*grouping.shown(columns, "g"), sql.column(rows, "g")).from_(groups)
    order = [-sql.column(rows, "g"), *grouping.identities(columns, "g")]
    first = engine.query(grouping.first(shown, order, witnesses)) if witnesses else []
    return CheckResult(
        table.name,
        link,
        holds=False,
        failing_groups=int(values),
        conflicting_rows=int(count),
        rows_to_change=int(count),
        witnesses=tuple(dict(zip(columns, row[:-1], strict=True)) for row in first),
        witness_counts=tuple(int(row[-1]) for row in first),
        sql=text,
    )
