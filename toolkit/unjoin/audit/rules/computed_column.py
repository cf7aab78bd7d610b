"""A column that can be calculated from others in its row.

A stored total goes stale when a statement changes the price and forgets it. This is not a reason to split the table,
and the planner makes no lookup table of it. Columns that the engine generates are not reported. The finding's
query has the formula, which was run on every row.

Make it a generated column, or calculate it in a view.
"""

from collections.abc import Iterator
from dataclasses import replace

from unjoin import sql
from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.discovery.columns.calculation import confirmed
from unjoin.text import counted, listed

_WHEN = "If the formula will never change, drop the column and read it from a view."


@rule(Subject, Severity.NOTE, least_rows=FEW)
def computed_column(subject: Subject) -> Iterator[Finding]:
    engine, table = subject.remedies.engine, subject.table
    for name, formula in subject.traits.computed.items() if subject.rows else ():
        if table.column(name).generated or not (found := confirmed(engine, table, name, formula)):
            continue
        inputs = listed(formula.inputs)
        text = f"a fixed formula of {inputs}" if found.has_values else engine.render(found.expression)
        rows = f"all {counted(found.rows, 'row')}" + " that have a value" * (found.rows < subject.rows)
        view = subject.remedies.statements.view_with(table, name, found.expression)
        yield Finding(
            table.name,
            (*formula.inputs, name),
            f"{name} is computed from {inputs}",
            (f"It follows {text}{'' if found.is_exact else ' to within a cent'} in {rows}, but nothing keeps it so.",),
            "Make it a generated column, or calculate it in a view.",
            sql=subject.remedies.query(sql.rows_of(sql.table(table.name), None, sql.aliased(found.expression, name))),
            sql_has_values=found.has_values,
            ways=subject.remedies.dropping(table, name, _WHEN, replace(view, has_values=found.has_values)),
            offenders=offenders.leading(subject, (*formula.inputs, name), (name,)),
            rows=subject.rows,
        )
