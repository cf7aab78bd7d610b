"""One audit, from reading the tables to ranking the findings."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from unjoin import progress
from unjoin.audit import baseline, rules, triage
from unjoin.audit.findings import Audit, Finding, Link, NormalForm, Skipped, TableReview
from unjoin.audit.remedies import Remedies
from unjoin.audit.samples import grouped_rows, rows_at
from unjoin.audit.scopes import Subject, Survey
from unjoin.discovery.near import MOST_COLUMN_PAIRS
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine, sql
from unjoin.errors import QueryError
from unjoin.migration import prepare
from unjoin.planning.design import Design
from unjoin.planning.guidance import spelled
from unjoin.planning.planner import Planner
from unjoin.planning.steering import Steering
from unjoin.schema import Table, TableName
from unjoin.text import listed

_SAMPLE_ROWS = 6


def review(
    engine: Engine,
    names: Sequence[str],
    steering: Steering,
    *,
    compare_with: Path | None = None,
    record_in: Path | None = None,
) -> Audit:
    """Audit the tables named, or all. `compare_with` is a baseline to read, and `record_in` one to write."""
    for ignore in steering.ignores:
        if ignore.rule and "*" not in ignore.rule:
            rules.find(ignore.rule)
    entries = baseline.read(compare_with) if compare_with else []
    with engine.snapshot():
        audit = _audit(engine, names, steering)
    audited = {str(each.table.name) for each in audit.tables}
    findings = [finding for finding in audit.findings if not triage.is_ignored(finding, steering.ignores)]
    if record_in:
        baseline.write(record_in, findings, audited if names else None)
        entries = [*map(baseline.Entry.of, findings)]
    new = baseline.new(findings, entries)
    present = {baseline.Entry.of(finding).identity for finding in audit.findings}
    return replace(
        audit,
        findings=triage.ranked(new),
        ignored=len(audit.findings) - len(findings),
        known=len(findings) - len(new),
        fixed=sum(entry.table in audited and entry.identity not in present for entry in entries),
    )


def _read(engine: Engine, table: Table) -> Relation:
    """The one place where an audit reads a table's rows. Every rule shares the result."""
    return Relation.of(engine.read(table))


def _audit(engine: Engine, names: Sequence[str], steering: Steering) -> Audit:
    """Every finding that is a cause, one column to a finding wherever it can be."""
    tables = engine.catalog.select(names)
    remedies = Remedies(engine, steering.origin)
    planner = Planner(engine, [table for table in tables if not table.unreadable], steering, prove=False)
    decided = steering.by_table(engine.catalog, tables)
    rejected = {table.name: spelled(table, decided[table.name]).reject for table in tables}
    skipped = [] if names else list(_unreadable_views(engine))
    relations: dict[TableName, Relation] = {}
    findings: list[Finding] = []
    with progress.task("Auditing", len(tables)) as advance:
        for table in tables:
            if table.unreadable:
                skipped.append(Skipped(table.name, table.unreadable))
                continue
            try:
                relation = relations[table.name] = _read(engine, table)
            except QueryError as error:
                skipped.append(Skipped(table.name, error.reason, quotes_rows=True))
            else:
                planner.add(table, relation)
                findings += _findings(Subject(table, relation, rejected[table.name], remedies))
            advance(1)
    designs = planner.designs()
    plan = prepare(engine, designs) if designs.split else None
    obstacles = {each.table: each.reason for each in plan.skipped} if plan else {}
    read = [table for table in tables if table.name in relations]
    survey = Survey(engine, read, relations, rejected, designs, obstacles, remedies)
    findings = triage.causes(findings + _findings(survey))
    return Audit(
        engine.label,
        tuple(findings),
        tuple(_reviews(survey, findings, plan.designs.split if plan else ())),
        tuple(sorted(skipped, key=lambda each: each.table)),
        tuple(_unsearched(read)),
        links=tuple(_links(survey)),
        plan=plan if plan and plan.plans and engine.is_database else None,
        path=engine.path,
    )


def _findings(scope: Subject | Survey) -> list[Finding]:
    return [finding for rule in rules.RULES.values() for finding in rule.findings(scope)]


def _unreadable_views(engine: Engine) -> Iterator[Skipped]:
    """Views and virtual tables are audited only when named, but one that fails here is worth a mention."""
    for table in engine.catalog.tables:
        if table.unreadable and table.type != "table":
            yield Skipped(table.name, table.unreadable)
        elif table.type != "table":
            try:
                engine.query(sql.select(sql.verbatim("*")).from_(sql.table(table.name)).limit(0))
            except QueryError as error:
                yield Skipped(table.name, error.reason, quotes_rows=True)


def _reviews(survey: Survey, findings: Sequence[Finding], feasible: Sequence[Design]) -> Iterator[TableReview]:
    forms: dict[TableName, list[NormalForm]] = defaultdict(list)
    for finding in findings:
        forms[finding.table].append(finding.form)
    nearly = {finding.table for finding in findings if finding.is_near_miss}
    sought = NormalForm[survey.designs.form.name]
    unjudged = {each.table for each in survey.designs.skipped}
    designs = {design.source.name: design for design in survey.designs.split}
    decompositions = {design.source.name: design.decomposition for design in feasible}
    for table in survey.tables:
        relation, design = survey.relations[table.name], designs.get(table.name)
        form = min([sought, *forms[table.name]], key=list(NormalForm).index)
        rows = grouped_rows(relation, design.splits[0].dependency.lhs, _SAMPLE_ROWS, 3) if design else ()
        yield TableReview(
            table,
            relation.rows,
            None if table.name in unjudged and form is not NormalForm.NONE else form,
            _repetition(design) if design else 0.0,
            table.name in nearly,
            decompositions.get(table.name),
            rows_at(relation, rows or range(min(relation.rows, _SAMPLE_ROWS)), table.column_names),
        )


def _repetition(design: Design) -> float:
    before = design.rows * len(design.source.columns)
    after = sum(part.rows * len(part.columns) for part in design.decomposition.parts if not part.existing)
    return max(0.0, 1 - after / before) if before else 0.0


def _unsearched(tables: Sequence[Table]) -> Iterator[str]:
    if wide := [table.name for table in tables if math.comb(len(table.columns), 2) > MOST_COLUMN_PAIRS]:
        yield f"In {listed(wide, 5)}, near misses were sought on at most {MOST_COLUMN_PAIRS} pairs of columns."


def _links(survey: Survey) -> Iterator[Link]:
    for table in survey.tables:
        yield from (Link(table.name, key.columns, key.parent) for key in table.foreign_keys)
    for found in survey.undeclared_references:
        yield Link(found.table, found.columns, found.parent, declared=False)
