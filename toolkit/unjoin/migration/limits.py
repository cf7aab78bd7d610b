"""What a change means for an application, in sentences for the plan."""

from collections.abc import Iterator

from unjoin.changes import Change, DropIndex, Move, Reshape
from unjoin.engines.ddl import Ddl
from unjoin.text import listed


def of(ddl: Ddl, change: Change) -> Iterator[str]:
    if isinstance(change, DropIndex) and ddl.keeps_row_ids:
        yield "A query that names a dropped index, with INDEXED BY, fails."
    if isinstance(change, Reshape) and (number := change.level.surrogate) and not ddl.is_copy:
        duty = "name its columns" if number.identity else "give it a value"
        yield f"Since {change.source.name} has the new column {number.name}, an INSERT must {duty}."
    if not isinstance(change, Move) or not change.lineage.moved:
        return
    lineage, name = change.lineage, change.source.name
    if not ddl.is_transactional:
        yield f"On Spark {name} stays as it is, no key is enforced, and the read-only view is {lineage.flat}."
        yield f"Run up.sql yourself, then: unjoin verify DB --table {name} --parts {lineage.flat}"
        return
    if lineage.flat == name:
        yield f"A read-only view replaces {name}: write to the new tables."
    elif gone := [each for each in lineage.moved if each not in lineage.retyped]:
        lost = f"{len(gone)} columns" if gone[9:] else listed(gone)
        yield f"{name} loses {lost}; the read-only view {lineage.flat} has its old shape."
    if lineage.retyped and lineage.flat != name:
        retyped = listed(lineage.retyped, 8)
        yield f"In {name}, compare and write {retyped} as the new type; the view {lineage.flat} has the old text."
        if ddl.alters:
            yield f"A retyped column comes last in {name}, so an INSERT must name its columns."
    if ddl.is_copy:
        return
    rebuilt = map(change.source.column, change.level.rebuilt if isinstance(change, Reshape) else ())
    if defaults := [column.name for column in rebuilt if column.default is not None]:
        yield f"A new row of {name} no longer gets the default of {listed(defaults)}: insert its items too."
    if not ddl.follows and lineage.flat != name:
        yield f"From apply until finish, that view stands in for {name}, whose rows are in a table of another name."
    if ddl.keeps_row_ids and lineage.main is None and ddl.row_id(change.source, ""):
        yield f"No new table has the rowids of {name}, so a revert after finish numbers the rows afresh."
    if ddl.alters and (surrogates := change.assignments(ddl, "NEW")):
        gained = listed(f"the new {each}" if each in lineage.retyped else each for each in surrogates)
        yield f"{name} gets {gained} only at finish, which updates every row; no new code can run before."
    if ddl.takes_new_writes and change.children:
        yield f"Until finish, {listed(change.children, 4)} cannot be written to: write the cells of {name}."
    if "ROW LEVEL SECURITY" in change.source.options:
        yield f"Under the policies of {name}, a role reads the new tables' rows that its own lead to, and writes none."
