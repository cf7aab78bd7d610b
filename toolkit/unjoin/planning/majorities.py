"""A script, for the user to review and run, that makes the rows satisfy the dependencies assumed of them."""

from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.checks.dependency import query, resolved
from unjoin.checks.grouping import Grouping
from unjoin.engines import Engine
from unjoin.schema import Table
from unjoin.text import printable
from unjoin.theory import FD, Dependency
from unjoin.theory.dependencies import Columns

_HEADER = """\
-- Written by unjoin, and not run. Review it first: it overwrites values, and the most common one can be wrong.
"""


def repair_script(engine: Engine, table: Table, dependencies: Sequence[Dependency]) -> str:
    """Majorities are found when the script runs, so it holds no values from the data."""
    dependencies = [resolved(table, each) for each in dependencies]
    updates = [
        (
            f"{FD(fd.lhs, (name,))}: take the most common value. Ties and NULLs are left to you.",
            _update(engine, table, fd.lhs, name),
        )
        for fd in dependencies
        if isinstance(fd, FD)
        for name in fd.rhs
        if name not in fd.lhs
    ]
    left = [(f"Left for you to decide: what still breaks {each}.", query(engine, table, each)) for each in dependencies]
    blocks = [f"-- {printable(why)}\n{engine.render(tree, pretty=True)};\n" for why, tree in (*updates, *left)]
    return "\n".join([_HEADER, *blocks])


def _update(engine: Engine, table: Table, lhs: Columns, name: str) -> exp.Update:
    grouping = Grouping(engine, table)
    rows, rank, peers = map(grouping.spare, ("rows", "rank", "peers"))
    variants = grouping.grouped(sql.table(table.name, "t"), (*lhs, name), sql.aliased(sql.count(), rows))
    group, size = grouping.identities(lhs, "v"), sql.column(rows, "v")
    by_size = exp.Order(expressions=[exp.Ordered(this=size, desc=True)])
    ranked = sql.select(
        *(sql.column(column, "v") for column in (*lhs, name)),
        sql.aliased(exp.Window(this=sql.call("RANK"), partition_by=group, order=by_size, over="OVER"), rank),
        sql.aliased(exp.Window(this=sql.count(), partition_by=[*group, size], over="OVER"), peers),
    ).from_(sql.subquery(variants, "v"))
    is_majority = [sql.column(each, "m").eq(1) for each in (rank, peers)]
    # Rows that lack the left side are not known to belong together, and NULL is no value to overwrite others with.
    is_known = [sql.is_null(sql.column(each, "m")).not_() for each in (*lhs, name)]
    differs = exp.Paren(this=grouping.same([name], "t", "m")).not_()
    return exp.Update(
        this=sql.table(table.name, "t"),
        expressions=[exp.EQ(this=sql.name(name), expression=sql.column(name, "m"))],
        from_=exp.From(this=sql.subquery(ranked, "m")),
        where=exp.Where(this=sql.all_of([*is_majority, *is_known, grouping.same(lhs, "t", "m"), differs])),
    )
