"""An audit as Markdown with Mermaid diagrams, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from unjoin.audit.findings import Audit, Finding
from unjoin.exports.mermaid import Attribute, Line, er_diagram
from unjoin.reports import diagrams
from unjoin.reports.audit import (
    TABLE_HEADERS,
    caveats,
    designs,
    example_tables,
    extent,
    places,
    schemas,
    table_cells,
    verdict,
)
from unjoin.reports.terminal import show_value
from unjoin.text import printable

_MARKUP = re.compile(r"[\\`*\[\]<|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+>=]")
_MOST_BOXES = 60


def markdown(audit: Audit) -> str:
    return "\n\n".join(_blocks(audit)) + "\n"


def _blocks(audit: Audit) -> Iterator[str]:
    yield f"# Audit of {_text(audit.database)}"
    yield f"**{verdict(audit)}** {extent(audit)}."
    yield from map(_text, caveats(audit))
    if audit.findings:
        yield "## Findings"
    for finding in audit.findings:
        yield from _finding(finding)
    yield "## Tables"
    yield _table(TABLE_HEADERS, map(table_cells, audit.tables), right=(1, 3))
    if audit.links and len(audit.tables) <= _MOST_BOXES:
        yield _mermaid(schemas(audit)[0].keys_only())
    for review, _, after in designs(audit):
        yield f"## Proposed design of {_text(str(review.table.name))}"
        yield _mermaid(after)


def _finding(finding: Finding) -> Iterator[str]:
    yield f"### {_text(places(finding))}: {_text(finding.message)}"
    yield f"**{finding.severity}** `{finding.rule}`"
    yield "\n".join(f"- {_text(sentence)}" for sentence in finding.evidence)
    for rows in (*example_tables(finding.examples), *(each.rows for each in finding.offenders)):
        yield _table(list(rows[0]), ([*map(show_value, row.values())] for row in rows))
    yield f"**Fix:** {_text(finding.remedy)}"
    if finding.command:
        yield _fenced("sh", finding.command)
    if finding.sql:
        yield _fenced("sql", finding.sql)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> str:
    rule = ["---:" if number in right else "---" for number in range(len(headers))]
    lines = [[*map(_text, headers)], rule, *([*map(_text, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _fenced(language: str, code: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", code)))
    return "\n".join([fence + language, *map(printable, code.split("\n")), fence])


def _mermaid(diagram: diagrams.Diagram) -> str:
    def line(arrow: diagrams.Arrow) -> Line:
        ends = "}o" + ("--" if arrow.is_declared else "..") + ("o{" if arrow.is_join else "||")
        return Line(arrow.child, ends, arrow.parent, arrow.column)

    boxes = {
        box.name: [Attribute(f.name, f.type, f.is_key, bool(f.parent)) for f in box.fields] for box in diagram.boxes
    }
    return _fenced("mermaid", er_diagram(boxes, map(line, diagram.arrows)))
