"""Corrections as SQL: one statement for each column, with one line for each correction."""

import itertools
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.analytics import real
from unjoin.engines.ddl import ddl_for
from unjoin.repair.corrections import Correction, TableRepair
from unjoin.schema import Column, Family, Table, TableName
from unjoin.text import counted, fresh, printable
from unjoin.theory.dependencies import spell

_HEADER = """\
-- Written by unjoin repair, and not run. It overwrites values, and the most common one can be wrong, so review it.
-- Each line in a list is one correction. Delete the line to refuse it.
-- A line that is commented out is only a suggestion. Remove the dashes before it to accept it.
"""
_UNSAFE = re.compile(r"([\x01-\x1f\x7f]|\$(?=\{))")
"""A line break would end a comment, SQLite's shell drops a carriage return, and Spark expands ${name}."""


def script_of(engine: Engine, repairs: Sequence[TableRepair]) -> str:
    """An engine without transactions gets a mended table beside each old one."""
    is_in_place = ddl_for(engine).is_transactional
    writers = [_Writer(engine, engine.catalog.by_name[each.table], each) for each in repairs]
    statements = [text for each in writers for text in (each.updates() if is_in_place else each.copy())]
    return "\n".join([_HEADER, *(["BEGIN;\n", *statements, "COMMIT;\n"] if is_in_place else statements)])


class _Writer:
    def __init__(self, engine: Engine, table: Table, repair: TableRepair) -> None:
        self._engine, self._table = engine, table
        self._steps = [
            [*step]
            for corrections in (repair.corrections, repair.left)
            for _, step in itertools.groupby(corrections, lambda each: (each.column, *each.where))
        ]

    def updates(self) -> Iterator[str]:
        name = fresh("fix", [self._table.name.name])
        for step in self._steps:
            new = {step[0].column: self._typed(step[0].column, sql.column("new", name))}
            update = sql.update(sql.table(self._table.name, "t"), new, self._match(step, name), sql.table(name))
            yield f"{self._title(step)}WITH {self._list(step, name)}\n{self._engine.render(update)};\n"

    def copy(self) -> Iterator[str]:
        table, render, parts = self._table, self._engine.render, []
        rows = sql.table(table.name, "t")
        for number, step in enumerate(self._steps, 1):
            fixes, result = (fresh(f"{word}_{number}", [table.name.name]) for word in ("fix", "step"))
            column = step[0].column
            new = exp.Coalesce(
                this=self._typed(column, sql.column("new", fixes)), expressions=[sql.column(column, "t")]
            )
            cells = (sql.named(new if name == column else sql.column(name, "t"), name) for name in table.column_names)
            query = sql.left_join(sql.rows_of(rows, None, *cells), sql.table(fixes), self._match(step, fixes))
            parts.append(
                f"{self._title(step)}{self._list(step, fixes)},\n{render(sql.name(result))} AS ({render(query)})"
            )
            rows = sql.table(result, "t")
        taken = (each.name.name for each in self._engine.catalog.tables)
        target = self._engine.quoted(TableName(fresh(f"{table.name.name}_repaired", taken), table.name.schema))
        steps = ",\n\n".join(parts)
        yield f"CREATE TABLE {target} AS WITH\n{steps}\n{render(sql.rows_of(rows, None, exp.Star()))};\n"

    def _title(self, step: Sequence[Correction]) -> str:
        first = step[0]
        how = f"by {spell(first.where)}" if first.where else "by its spelling"
        what = "" if first.verdict.is_mended else ", left to you"
        return f"-- {printable(f'{self._table.name}.{first.column}, {how}{what}')}\n"

    def _list(self, step: Sequence[Correction], name: str) -> str:
        """It ends in a row that matches nothing, so that any other line can go."""
        render = self._engine.render
        names = [*(f"key_{number}" for number, _ in enumerate(step[0].where, 1)), "old", "new"]
        lines = [f"{render(sql.name(name))} ({', '.join(render(sql.name(each)) for each in names)}) AS (VALUES"]
        for each in step:
            values = ", ".join(
                render(_literal(value), copy=False) for value in (*each.where.values(), each.old, each.new)
            )
            why = f"{each.verdict}: {counted(each.rows, 'row')} against {each.usual_rows:,}"
            lines.append(f"  {'' if each.verdict.is_mended else '-- '}({values}), -- {why}")
        return "\n".join([*lines, f"  ({', '.join(['NULL'] * len(names))}))"])

    def _match(self, step: Sequence[Correction], fixes: str) -> exp.Expr:
        keys = (self._pair(name, f"key_{number}", fixes) for number, name in enumerate(step[0].where, 1))
        is_same = self._engine.not_distinct if any(each.old is None for each in step) else sql.equal
        return sql.all_of([*itertools.starmap(sql.equal, keys), is_same(*self._pair(step[0].column, "old", fixes))])

    def _pair(self, name: str, field: str, fixes: str) -> tuple[exp.Expr, exp.Expr]:
        """A cell and a listed value, in a form that no collation blurs."""
        column, theirs = self._table.column(name), self._typed(name, sql.column(field, fixes))
        return self._exact(column, sql.column(name, "t")), self._exact(column, theirs)

    def _exact(self, column: Column, value: exp.Expr) -> exp.Expr:
        return self._engine.identity(column, value)[0]

    def _typed(self, name: str, value: exp.Expr) -> exp.Expr:
        column = self._table.column(name)
        is_ready = column.datatype.affinity or column.datatype.family is Family.TEXT
        return value if is_ready else sql.cast(value, column.type)


def _literal(value: Any) -> exp.Expr:
    if value is None or isinstance(value, int):
        return exp.convert(value)
    if isinstance(value, float | Decimal):
        return real(value) if isinstance(value, float) else exp.Literal.number(f"{value:f}")
    pieces = (
        exp.Chr(expressions=[sql.literal(ord(piece))]) if number % 2 else sql.literal(piece)
        for number, piece in enumerate(_UNSAFE.split(str(value)))
        if piece or value == ""
    )
    return sql.concatenated(list(pieces))
