"""An audit as Markdown with Mermaid diagrams, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from unjoin.audit.findings import Audit, Finding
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
from unjoin.text import fresh, printable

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
    nodes = {box.name: f"t{number}" for number, box in enumerate(diagram.boxes)}
    lines = ["erDiagram"]
    for box in diagram.boxes:
        lines.append(f'  {nodes[box.name]}["{_quotable(box.name)}"] {{')
        for field in box.fields:
            marks = ", ".join(mark for mark, applies in (("PK", field.is_key), ("FK", field.parent)) if applies)
            name = _word(field.name)
            comment = f'"{_quotable(field.name)}"' if name != field.name else ""
            lines.append("    " + " ".join(filter(None, [_word(field.type.partition("(")[0]), name, marks, comment])))
        lines.append("  }")
    for arrow in diagram.arrows:
        line = ("--" if arrow.is_declared else "..") + ("o{" if arrow.is_join else "||")
        lines.append(f'  {nodes[arrow.child]} }}o{line} {nodes[arrow.parent]} : "{_quotable(arrow.column)}"')
    return _fenced("mermaid", "\n".join(lines))


def _word(text: str) -> str:
    """Mermaid's attributes are bare words, so a name that is not one is repeated in a comment."""
    word = re.sub(r"\W", "_", text, flags=re.ASCII)
    return fresh(word, ["PK", "FK", "UK"]) if re.match("[A-Za-z_]", word) else f"_{word}"


def _quotable(text: str) -> str:
    return re.sub(r"[^\w .,/?()-]|(?<=direction) ", lambda match: f"#{ord(match[0])};", printable(text)) or " "
