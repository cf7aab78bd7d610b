"""An audit as one HTML page, which needs nothing but itself."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from unjoin.audit.baseline import Entry
from unjoin.audit.findings import Audit, Finding, Offenders, Severity, TableReview
from unjoin.audit.rules import RULES
from unjoin.reports import audit as wording
from unjoin.reports import diagrams, pages
from unjoin.reports.audit_rules import paragraphs
from unjoin.reports.outlines import REDACTED, Sql, sql_of
from unjoin.reports.pages import Grid, slug
from unjoin.schema import Role
from unjoin.text import command_line, fresh, printable

_NOTES_SHOWN = 3
"""Of one rule. The rest are folded."""


@dataclass(frozen=True)
class ShownFinding:
    finding: Finding
    anchor: str

    @property
    def aliases(self) -> list[str]:
        """Its anchor for each of its tables, whole and then without the columns."""
        whole = [anchor_of(replace(self.finding, table=table)) for table in (self.finding.table, *self.finding.also_in)]
        return [*whole, *(each.rpartition(".")[0] for each in whole)]

    @property
    def facets(self) -> dict[str, list[str]]:
        finding = self.finding
        tables = [printable(str(table)) for table in (finding.table, *finding.also_in)]
        return {"severity": [finding.severity], "rule": [finding.rule], "table": tables}

    @property
    def examples(self) -> list[Grid]:
        return [*map(pages.grid, wording.example_tables(self.finding.examples))]

    @property
    def offenders(self) -> list[Grid]:
        return [*map(_marked, self.finding.offenders)]

    @property
    def extent(self) -> str:
        finding = self.finding
        is_all = sum(len(each.rows) for each in finding.offenders) == finding.rows and not finding.offenders[1:]
        return f"{'All' if is_all else 'Some'} of those in {finding.table}."


def _marked(offenders: Offenders) -> Grid:
    return pages.grid(offenders.rows, key=offenders.key, is_marked=lambda _, name: name in offenders.wrong)


def anchor_of(finding: Finding) -> str:
    """Made of what a baseline knows a finding by, so that it is the same in the next audit."""
    entry = Entry.of(finding)
    return f"{entry.rule}.{slug(entry.table)}.{pages.digest(entry.related, *entry.columns)}"


def audit_page(audit: Audit) -> str:
    anchors: list[str] = []
    for finding in audit.findings:
        anchors.append(fresh(anchor_of(finding), anchors))
    shown = [*map(ShownFinding, audit.findings, anchors)]
    tallies: dict[object, Counter[Severity]] = {review.table.name: Counter() for review in audit.tables}
    for finding in audit.findings:
        for table in (finding.table, *finding.also_in):
            tallies[table][finding.severity] += 1
    now, planned = wording.schemas(audit)
    return pages.render(
        "audit.html",
        audit=audit,
        wording=wording,
        title=pages.title_of(audit.database),
        is_redacted=audit.is_redacted,
        severities=list(Severity),
        runs=list(_runs(shown)),
        facets={"severity": list(Severity)}
        | {facet: sorted({value for each in shown for value in each.facets[facet]}) for facet in ("rule", "table")},
        designs=list(wording.designs(audit)),
        now=now if now.boxes[1:] else None,
        planned=planned,
        repetition=_repetition(audit.tables),
        tallies=tallies,
        sample=partial(_sample, audit),
        sql=_sql(audit),
        rules={name: paragraphs(RULES[name]) for name in dict.fromkeys(finding.rule for finding in audit.findings)},
    )


def _runs(shown: Sequence[ShownFinding]) -> Iterator[tuple[list[ShownFinding], list[ShownFinding]]]:
    for (severity, _), group in itertools.groupby(shown, lambda each: (each.finding.severity, each.finding.rule)):
        run = list(group)
        is_folded = severity is Severity.NOTE and len(run) > _NOTES_SHOWN + 1
        yield (run[:_NOTES_SHOWN], run[_NOTES_SHOWN:]) if is_folded else (run, [])


def _repetition(reviews: Sequence[TableReview]) -> float:
    cells = [review.rows * len(review.table.columns) for review in reviews]
    return sum(own * review.repetition for own, review in zip(cells, reviews, strict=True)) / (sum(cells) or 1)


def _sample(audit: Audit, review: TableReview, before: diagrams.Box | None = None) -> Grid:
    key = review.table.primary_key.columns if review.table.primary_key else ()
    if not before or not audit.proposal:
        return pages.grid(review.sample, key=key)
    homes = audit.proposal.owners(review.table.name).items()
    facts = {name: table.columns for name, table in homes if table.role in (Role.ENTITY, Role.FACTOR)}
    return pages.grid(review.sample, key=key, tints=before.tints, is_marked=pages.repeats(review.sample, facts))


def _sql(audit: Audit) -> Sql:
    splits = command_line("plan", audit.arguments, ["--only", "split", "-o", "migrations"])
    normalize = command_line("normalize", audit.arguments, ["-o", "new.db"])
    if audit.plan:
        return sql_of(audit.plan, splits, normalize)
    if audit.proposal:
        return Sql(REDACTED, splits if audit.is_database else normalize)
    note = "The audit proposes no split, so it has no script. This shows every change that can be made, with its SQL:"
    return Sql(note, command_line("plan", audit.arguments, ["-o", "plan.html"]))
