"""Finds the tables in rows of cells, as a CSV file or a sheet has them: among titles, totals and notes."""

import itertools
from collections.abc import Iterator

from unjoin.sources.layout.body import Body
from unjoin.sources.layout.heading import HEAD_ROWS, find_heading
from unjoin.sources.layout.rows import Row
from unjoin.sources.raw import RawColumn, RawTable, Spool, Workspace, require_narrow


def tables_in(rows: Iterator[Row], name: str, origin: str, format_: str, workspace: Workspace) -> Iterator[RawTable]:
    """The first table and any that are stacked below it. Those all have the same `name`."""
    header = workspace.options.header
    while True:
        rows = itertools.dropwhile(lambda row: row.is_blank, rows)
        head = list(itertools.islice(rows, HEAD_ROWS + (header or 0)))
        if not head:
            return
        heading = find_heading(head, header, origin)
        require_narrow(origin, len(heading.names))
        rows = itertools.chain(head[heading.start :], rows)
        body = Body(rows, heading, origin, keeps_totals=workspace.options.keep_totals)
        spool = Spool(workspace, origin)
        spool.extend(body)
        spool.drop(body.settle(spool.rows()))
        yield RawTable(
            name,
            (origin,),
            format_,
            tuple(map(RawColumn, heading.names)),
            spool.query(len(heading.names), empty_is_null=True),
            set_aside=(*heading.set_aside, *body.set_aside),
            notes=(*heading.notes, *body.notes),
        )
        rows, header = body.rest, None
