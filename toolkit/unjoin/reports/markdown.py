"""An audit as Markdown with Mermaid diagrams, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from unjoin.audit.findings import Audit, Example, Finding
from unjoin.exports.mermaid import Attribute, Relationship, er_diagram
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
    yield f"# Audit of {escaped(audit.database)}"
    yield f"**{verdict(audit)}** {extent(audit)}."
    yield from map(escaped, caveats(audit))
    if audit.findings:
        yield "## Findings"
    for finding in audit.findings:
        yield from _finding(finding)
    yield "## Tables"
    yield _table(TABLE_HEADERS, map(table_cells, audit.tables), right=(1, 3))
    if audit.links and len(audit.tables) <= _MOST_BOXES:
        yield fenced_diagram(schemas(audit)[0].keys_only())
    for review, _, after in designs(audit):
        yield f"## Proposed design of {escaped(str(review.table.name))}"
        yield fenced_diagram(after)


def _finding(finding: Finding) -> Iterator[str]:
    yield f"### {escaped(places(finding))}: {escaped(finding.message)}"
    yield f"**{finding.severity}** `{finding.rule}`"
    yield bullets(finding.evidence)
    yield from map(rows, (*example_tables(finding.examples), *(each.rows for each in finding.offenders)))
    yield f"**Fix:** {escaped(finding.remedy)}"
    if finding.command:
        yield _fenced("sh", finding.command)
    if finding.sql:
        yield _fenced("sql", finding.sql)
    for choice in finding.choices:
        yield escaped(choice.when)
        yield from (_fenced(step.language, step.text) for step in choice.steps)


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(sentence)}" for sentence in sentences)


def rows(data: Sequence[Example]) -> str:
    return _table(list(data[0]), ([*map(show_value, row.values())] for row in data))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> str:
    rule = ["---:" if number in right else "---" for number in range(len(headers))]
    lines = [[*map(escaped, headers)], rule, *([*map(escaped, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _fenced(language: str, code: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", code)))
    return "\n".join([fence + language, *map(printable, code.split("\n")), fence])


def fenced_diagram(diagram: diagrams.Diagram) -> str:
    def line(arrow: diagrams.Arrow) -> Relationship:
        ends = "}o" + ("--" if arrow.is_declared else "..") + ("o{" if arrow.is_join else "||")
        return Relationship(arrow.child, ends, arrow.parent, arrow.column)

    boxes = {
        box.name: [Attribute(f.name, f.type, f.is_key, bool(f.parent)) for f in box.fields] for box in diagram.boxes
    }
    return _fenced("mermaid", er_diagram(boxes, map(line, diagram.arrows)))
