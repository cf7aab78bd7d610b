"""Numbers, dates or flags in a column of text.

Text sorts `10` before `9` and `02/01/2020` before `12/31/2019`, sums go wrong or fail, and nothing refuses a value that
is no number at all. Identifiers are not reported, nor ISO dates on SQLite, which has no better type for them. It is a
warning where nearly all cells have one spelling. It is a note where many differ, and where they may be codes: whole
numbers of one width, or flags of one letter.

Give the column the type of its values.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.discovery.columns.typed import typed_text
from unjoin.engines.ddl import ddl_for
from unjoin.planning.obstacles import obstacle_to_retyping
from unjoin.sources import options_of, reading_of
from unjoin.sources.options import ReadOptions
from unjoin.text import clipped
from unjoin.theory import Request


@rule(Subject, Severity.WARNING, together="{columns} hold numbers, dates or flags as text", least_rows=8)
def stored_as_text(subject: Subject) -> Iterator[Finding]:
    engine, table = subject.remedies.engine, subject.table
    if engine.is_database and not subject.can_declare_keys:
        return
    options, reading = options_of(engine) or ReadOptions(), reading_of(engine)
    # A dump may be SQLite's.
    has_dates = engine.has_dates and (engine.is_database or not engine.declares_keys)
    taken = {name for each in subject.nests if not each.doubt for name in each.nest.columns}
    taken.update(*(each.columns for each in subject.declined if each.kind == "retype"))
    own = (each for each in reading.tables if each.table == table.name.name) if reading else ()
    taken.update(column.name for each in own for column in each.columns if column.is_kept_as_text)
    for name, values in subject.values.items():
        found = name not in taken and typed_text(engine.catalog, table, values, options.settled(), has_dates)
        if not found:
            continue
        doubt = found.doubt or obstacle_to_retyping(ddl_for(engine), table, name)
        evidence = f"{name}: {found.rows - found.odd:,} of {found.rows:,} values have one spelling."
        yield Finding(
            table.name,
            (name,),
            f"{name} holds {found.noun} as text",
            (f"A plan leaves {name}: {doubt}." if doubt else evidence,),
            "Give the column the type of its values.",
            examples=({"column": name, "value": clipped(found.example)},),
            rows=values.filled,
            changes=() if doubt else ((table.name, Request("retype", (name,))),),
            severity=Severity.WARNING if found.is_urgent and not doubt else Severity.NOTE,
        )
