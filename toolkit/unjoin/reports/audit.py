"""An audit on the terminal, and the wording that all its formats share."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from unjoin.audit.findings import Audit, Example, Finding, Severity, Step, TableReview
from unjoin.reports import diagrams
from unjoin.reports.terminal import Screen
from unjoin.text import counted, listed

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "bold blue"}
_MOST_IN_FULL = 5
"""Findings of one rule. The rest get a line each."""
_MOST_LINES = 6
_MOST_CODE = 8
_MOST_TABLES = 40

TABLE_HEADERS = ("table", "rows", "normal form", "repetition")


def show_audit(screen: Screen, audit: Audit, *, everything: bool = False) -> None:
    """Errors and warnings in full and notes in a line each, unless `everything` is asked for."""
    screen.heading(f"{audit.database}: {extent(audit)}")
    for (severity, _), run in itertools.groupby(audit.findings, lambda found: (found.severity, found.rule)):
        findings = list(run)
        in_full = len(findings) if everything else 0 if severity is Severity.NOTE else _MOST_IN_FULL
        if in_full and len(findings) == in_full + 1:  # one line alone would look cut off
            in_full += 1
        for finding in findings[:in_full]:
            _finding(screen, finding, None if everything else _MOST_LINES)
        if rest := findings[in_full:]:
            _title(screen, rest[0])
            most = _MOST_LINES if severity is Severity.NOTE else _MOST_TABLES
            _paragraphs(screen, [f"{places(finding)}: {finding.message}" for finding in rest], most)
    _tables(screen, audit.tables, everything)
    if limits := caveats(audit):
        screen.line()
        for sentence in limits:
            screen.paragraph(sentence, hang=2)
    screen.line()
    screen.paragraph(verdict(audit), style=_STYLES[audit.findings[0].severity] if audit.findings else "bold green")
    if audit.findings and not everything:
        screen.hint("--all shows every finding in full; --explain RULE describes a rule.")


def _title(screen: Screen, finding: Finding) -> None:
    screen.line()
    screen.line((finding.severity, _STYLES[finding.severity]), "  ", (finding.rule, "dim"))


def _paragraphs(screen: Screen, texts: Sequence[str], most: int | None) -> None:
    for text in texts[:most]:
        screen.paragraph(text, indent=2, hang=2)
    if most and len(texts) > most:
        screen.line((f"... and {len(texts) - most:,} more", "dim"), indent=2)


def _finding(screen: Screen, finding: Finding, most: int | None) -> None:
    _title(screen, finding)
    screen.paragraph(f"{places(finding)}: {finding.message}", indent=2, hang=2, style="bold")
    if finding.dependency and not all(name in finding.message for name in finding.columns):
        screen.listing(finding.dependency, indent=2, hang=2, style="cyan")
    _paragraphs(screen, finding.evidence, most)
    for rows in example_tables(finding.examples[:most]):
        screen.rows(rows, indent=4)
    for each in finding.offenders if most is None else ():
        screen.paragraph("In these rows, for example:", indent=2)
        screen.rows(each.rows, indent=4)
    screen.paragraph(f"Fix: {finding.remedy}", indent=2)
    if finding.command:
        screen.command(finding.command, indent=4)
    if finding.sql and finding.choices:
        _step(screen, Step("sql", finding.sql), most is None, indent=4)
    elif finding.sql:
        pieces = finding.sql.split(";\n")
        shown = pieces[: most // 2] if most and len(pieces) > most // 2 + 1 else pieces
        screen.code(";\n".join(shown) + ";" * (shown is not pieces), indent=4)
        if shown is not pieces:
            screen.line((f"... and {len(pieces) - len(shown):,} more", "dim"), indent=4)
    for choice in finding.choices:
        screen.paragraph(f"- {choice.when}", indent=2, hang=2)
        for step in choice.steps:
            _step(screen, step, most is None, indent=6)


def _step(screen: Screen, step: Step, is_whole: bool, *, indent: int) -> None:
    """Whole or not at all, since half a script must not be run."""
    lines = step.text.count("\n") + 1
    if step.language == "shell":
        screen.command(step.text, indent=indent)
    elif is_whole or lines <= _MOST_CODE:
        screen.code(step.text, indent=indent)
    else:
        screen.line((f"({lines:,} lines of {step.language.upper()}, which --all shows)", "dim"), indent=indent)


def _tables(screen: Screen, reviews: Sequence[TableReview], everything: bool) -> None:
    shown = reviews
    if len(reviews) > _MOST_TABLES and not everything:
        flawed = (review for review in reviews if review.breaks_fifth or not review.is_normalized)
        shown = sorted(flawed, key=lambda review: -review.repetition * review.rows)[:_MOST_TABLES]
    if shown:
        screen.line()
        screen.table(TABLE_HEADERS, map(table_cells, shown), right=(1, 3))
    if len(shown) < len(reviews):
        forms = Counter(review.normal_form or "not judged" for review in reviews)
        screen.line()
        screen.paragraph(f"In all: {listed(f'{count:,} {form}' for form, count in forms.most_common())}.")


def table_cells(review: TableReview) -> tuple[str, ...]:
    form = review.normal_form or "not judged"
    if review.breaks_fifth and review.is_normalized:
        form += ", not 5NF"
    elif review.has_near_misses and review.is_normalized:
        form += ", with near misses"
    elif not review.rows and review.is_normalized:
        form += ", but no rows"
    return (str(review.table.name), f"{review.rows:,}", form, percent(review.repetition))


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def places(finding: Finding) -> str:
    return listed((finding.table, *finding.also_in), 3)


def example_tables(examples: Sequence[Example]) -> Iterator[list[Example]]:
    """Runs of examples that have the same columns."""
    return (list(rows) for _, rows in itertools.groupby(examples, tuple))


def extent(audit: Audit) -> str:
    return f"{counted(len(audit.tables), 'table')}, {counted(sum(review.rows for review in audit.tables), 'row')}"


def verdict(audit: Audit) -> str:
    counts = [counted(count, severity) for severity in Severity if (count := audit.count(severity))]
    sentence = listed(counts) or f"No {'new ' if audit.known or audit.unchecked else ''}findings"
    others = (
        (audit.known, "in the baseline"),
        (audit.fixed, "fixed since the baseline"),
        (audit.unchecked, "not checked for lack of rows"),
        (audit.ignored, "ignored"),
    )
    aside = ", ".join(f"{count:,} {words}" for count, words in others if count)
    return f"{sentence} ({aside})." if aside else f"{sentence}."


def caveats(audit: Audit) -> list[str]:
    """What the audit did not look at."""
    by_reason: dict[str, list[str]] = {}
    for skipped in audit.skipped:
        by_reason.setdefault(skipped.reason, []).append(str(skipped.table))
    return [*(f"Skipped {listed(names)}: {reason}" for reason, names in by_reason.items()), *audit.unsearched]


def designs(audit: Audit) -> Iterator[tuple[TableReview, diagrams.Box, diagrams.Diagram]]:
    """Each table that the plan divides, before and after."""
    proposal = audit.proposal
    for review in audit.tables:
        if proposal and proposal.divides(name := review.table.name):
            yield review, diagrams.before(proposal, review.table, review.rows), diagrams.after(proposal, name)


def schemas(audit: Audit) -> tuple[diagrams.Diagram, diagrams.Diagram | None]:
    """The audited tables as they are, and as the plan would leave them."""
    tables, rows = [each.table for each in audit.tables], {each.table.name: each.rows for each in audit.tables}
    guesses, proposal = [link for link in audit.links if not link.declared], audit.proposal
    now = diagrams.schema(tables, rows, guesses, proposal)
    return now, diagrams.proposed_schema(tables, rows, guesses, proposal) if proposal else None
