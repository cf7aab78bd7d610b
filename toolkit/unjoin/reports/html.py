"""An audit as one HTML page, which needs nothing but itself."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePath

import jinja2

from unjoin.audit.findings import Audit, Example, Severity, TableReview
from unjoin.audit.rules import RULES
from unjoin.reports import audit as wording
from unjoin.reports import diagrams, pictures
from unjoin.reports.audit_rules import paragraphs
from unjoin.reports.terminal import show_value
from unjoin.schema import Role
from unjoin.text import counted, listed, printable

_MOST_BOXES = 150
"""In the diagram of the whole schema."""
_MOST_MIGRATED = 30
"""Split tables, past which nobody reads the script in a page."""


@dataclass(frozen=True)
class Cell:
    text: str
    is_null: bool
    is_number: bool
    part: int = 0
    repeats: bool = False
    """It says again what a row above has said, and the proposed design would store it once."""


def html(audit: Audit) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("unjoin.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else _visible(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        wording=wording, diagrams=diagrams, pictures=pictures, counted=counted, listed=listed, printable=printable
    )
    tallies: dict[object, Counter[Severity]] = {review.table.name: Counter() for review in audit.tables}
    for finding in audit.findings:
        for table in (finding.table, *finding.also_in):
            tallies[table][finding.severity] += 1
    return environment.get_template("audit.html").render(
        audit=audit,
        title=PurePath(audit.database).name if audit.path else audit.database,
        severities=list(Severity),
        split=[review for review in audit.tables if review.decomposition],
        normalized=sum(review.is_normalized for review in audit.tables),
        repetition=_repetition(audit.tables),
        anchors={str(review.table.name): f"table-{number}" for number, review in enumerate(audit.tables)},
        tallies=tallies,
        rules={name: paragraphs(RULES[name]) for name in dict.fromkeys(finding.rule for finding in audit.findings)},
        most_boxes=_MOST_BOXES,
        most_migrated=_MOST_MIGRATED,
        cells=_cells,
        sample=_sample,
        code_spans=re.compile("`").split,
        version=version("unjoin"),
    )


def _visible(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _repetition(reviews: Sequence[TableReview]) -> float:
    cells = [review.rows * len(review.table.columns) for review in reviews]
    return sum(own * review.repetition for own, review in zip(cells, reviews, strict=True)) / (sum(cells) or 1)


def _cell(value: object, part: int = 0, repeats: bool = False) -> Cell:
    return Cell(printable(show_value(value)), value is None, isinstance(value, int | float), part, repeats)


def _cells(rows: Sequence[Example]) -> list[list[Cell]]:
    return [[*map(_cell, row.values())] for row in rows]


def _sample(review: TableReview) -> list[list[Cell]]:
    if not review.decomposition:
        return _cells(review.sample)
    parts, owners = review.decomposition.parts, diagrams.owners(review.decomposition)
    seen = set()
    grid = []
    for row in review.sample:
        facts = [(number, repr([row[name] for name in part.columns])) for number, part in enumerate(parts)]
        repeated = {number for number, fact in facts if (number, fact) in seen and parts[number].role is not Role.MAIN}
        seen.update(facts)
        grid.append([_cell(value, owners.get(name, 0), owners.get(name) in repeated) for name, value in row.items()])
    return grid
