"""One audit, from reading the tables to ranking the findings."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from unjoin import sql
from unjoin.audit import baseline, rules, triage
from unjoin.audit.findings import Audit, Finding, Link, NormalForm, TableReview, Unreviewed
from unjoin.audit.remedies import Remedies
from unjoin.audit.samples import table_sample
from unjoin.audit.scopes import Subject, Survey
from unjoin.audit.splits import planned_together, settled
from unjoin.discovery.foreign.inclusion import Inclusion, ReferenceSearch
from unjoin.discovery.foreign.undeclared import undeclared_among
from unjoin.discovery.loading import relation_of
from unjoin.discovery.near.fds import MOST_COLUMN_PAIRS
from unjoin.engines import Engine
from unjoin.errors import QueryError
from unjoin.migration import prepare
from unjoin.migration.proposal import Proposal
from unjoin.planning.design import Design, Designs
from unjoin.planning.pending import Pending
from unjoin.planning.planner import Planner
from unjoin.planning.steering import Steering
from unjoin.runtime import progress
from unjoin.schema import Decomposition, Table, TableName
from unjoin.text import listed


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
        remedies = Remedies(engine, engine.catalog, steering.origin)
    audited = {str(each.table.name): each for each in audit.tables}
    skipped = {str(each.table) for each in audit.skipped}

    def is_unchecked(entry: baseline.Entry) -> bool:
        """Without names every table was looked for, so one that is neither audited nor skipped is gone."""
        review = audited.get(entry.table)
        return entry.is_beyond(review) if review else bool(names) or entry.table in skipped

    findings = [finding for finding in audit.findings if not triage.is_ignored(finding, steering.ignores)]
    if record_in:
        baseline.write(record_in, findings, is_unchecked)
        entries = [*map(baseline.Entry.of, findings)]
    new = baseline.new(findings, entries)
    absent = baseline.absent(audit.findings, [entry for entry in entries if entry.table in audited])
    unchecked = sum(map(is_unchecked, absent))
    return replace(
        audit,
        findings=tuple(map(remedies.completed, triage.ranked(new))),
        ignored=len(audit.findings) - len(findings),
        known=len(findings) - len(new),
        fixed=len(absent) - unchecked,
        unchecked=unchecked,
    )


def _audit(engine: Engine, names: Sequence[str], steering: Steering) -> Audit:
    """Every finding that is a cause, one column to a finding wherever it can be."""
    tables = engine.catalog.own(names)
    scan = _Scan(engine, tables, steering)
    engine.count_ahead(tables)
    with progress.task("Auditing", len(tables)) as advance:
        for table in tables:
            scan.visit(table)
            advance(1)
    read = [each.table for each in scan.reviews]
    inclusions = scan.references.found()
    undeclared = undeclared_among(inclusions, engine.catalog.by_name)
    survey = Survey(engine, read, {each.table.name: each.rows for each in scan.reviews}, undeclared, scan.remedies)
    designs = scan.planner.designs()
    plan = prepare(engine, designs) if designs.split else None
    obstacles = {each.table: each.reason for each in plan.skipped if not each.change} if plan else {}
    feasible = {
        each.source.name: each.decomposition for each in scan.planner.named if each.source.name not in obstacles
    }
    sharing = (each.decomposition for each in designs.split if any(part.shared for part in each.decomposition.parts))
    feasible |= {each.source.name: each for each in sharing if each.source.name in feasible}
    links = tuple(_links(read, inclusions))
    together = planned_together(designs.split)
    findings = [
        settled(found, feasible.get(found.table), obstacles.get(found.table), links, scan.remedies, together)
        if found.split
        else found
        for found in triage.causes(scan.findings + _findings(survey))
    ]
    return Audit(
        engine.label,
        tuple(findings),
        tuple(_rated(scan.reviews, findings, designs, feasible)),
        tuple(sorted([*scan.skipped, *(() if names else _unreadable_views(engine))], key=lambda each: each.table)),
        tuple(_unsearched(read, scan.caveats)),
        links=links,
        plan=plan if plan and plan.plans else None,
        proposal=Proposal.of(plan) if plan and plan.plans else None,
        is_database=engine.is_database,
        arguments=(*engine.arguments, *names),
        path=engine.path if engine.files else None,
    )


class _Scan:
    """What is learnt from the tables' rows. One table's are in memory at a time."""

    def __init__(self, engine: Engine, tables: Sequence[Table], steering: Steering) -> None:
        self._engine = engine
        decided = steering.by_table(engine.catalog, tables)
        self.remedies = Remedies(engine, engine.catalog, steering.origin)
        self._decided = {table.name: Pending(decided[table.name]).take(table) for table in tables}
        self.planner = Planner(
            engine,
            [table for table in tables if not table.unreadable],
            replace(steering, only=("split",), without=()),
            prove=False,
        )
        self.references = ReferenceSearch(engine)
        self.findings: list[Finding] = []
        self.reviews: list[TableReview] = []
        self.skipped: list[Unreviewed] = []
        self.caveats: dict[str, list[TableName]] = defaultdict(list)

    def visit(self, table: Table) -> None:
        if table.unreadable:
            self.skipped.append(Unreviewed(table.name, table.unreadable))
            return
        try:
            relation = relation_of(self._engine, table)
        except QueryError as error:
            self.skipped.append(Unreviewed(table.name, error.reason, quotes_rows=True))
            return
        if relation.caveat:
            self.caveats[relation.caveat].append(table.name)
        design = self.planner.add(table, relation)
        self.references.add(table, relation)
        decided = self._decided[table.name]
        self.findings += _findings(Subject(table, relation, design, decided.reject, self.remedies, decided.declined))
        lhs = design.splits[0].dependency.lhs if isinstance(design, Design) and design.splits else None
        self.reviews.append(TableReview(table, relation.rows, None, sample=table_sample(relation, lhs)))


def _findings(scope: Subject | Survey) -> list[Finding]:
    return [finding for rule in rules.RULES.values() for finding in rule.findings(scope)]


def _unreadable_views(engine: Engine) -> Iterator[Unreviewed]:
    """Views and virtual tables are audited only when named, but one that fails here is worth a mention."""
    for table in engine.catalog.tables:
        if table.unreadable and table.type != "table":
            yield Unreviewed(table.name, table.unreadable)
        elif table.type != "table":
            try:
                engine.query(sql.select(sql.verbatim("*")).from_(sql.table(table.name)).limit(0))
            except QueryError as error:
                yield Unreviewed(table.name, error.reason, quotes_rows=True)


def _rated(
    reviews: Sequence[TableReview],
    findings: Sequence[Finding],
    designs: Designs,
    feasible: Mapping[TableName, Decomposition],
) -> Iterator[TableReview]:
    forms: dict[TableName, list[NormalForm]] = defaultdict(list)
    for finding in findings:
        forms[finding.table].append(finding.form)
    nearly = {finding.table for finding in findings if finding.is_near_miss}
    unjudged = {each.table for each in designs.skipped}
    repetition = {design.source.name: _repetition(design) for design in designs.split}
    for each in reviews:
        name = each.table.name
        form = min([NormalForm[designs.form.name], *forms[name]], key=list(NormalForm).index)
        yield replace(
            each,
            normal_form=None if name in unjudged and form is not NormalForm.NONE else form,
            repetition=repetition.get(name, 0.0),
            has_near_misses=name in nearly,
            breaks_fifth=NormalForm.FOURTH in forms[name],
            decomposition=feasible.get(name),
        )


def _repetition(design: Design) -> float:
    before = design.rows * len(design.source.columns)
    after = sum(part.rows * len(part.columns) for part in design.decomposition.parts if not part.existing)
    return max(0.0, 1 - after / before) if before else 0.0


def _unsearched(tables: Sequence[Table], caveats: Mapping[str, Sequence[TableName]]) -> Iterator[str]:
    for caveat, large in caveats.items():
        subject = f"Each of {listed(large, 5)}" if large[1:] else str(large[0])
        yield f"{subject} {caveat}. Where a column's values were too many, the rules on values counted in a sample."
    if wide := [table.name for table in tables if math.comb(len(table.columns), 2) > MOST_COLUMN_PAIRS]:
        yield f"In {listed(wide, 5)}, near misses were sought on at most {MOST_COLUMN_PAIRS} pairs of columns."


def _links(tables: Sequence[Table], inclusions: Sequence[Inclusion]) -> Iterator[Link]:
    for table in tables:
        yield from (Link(table.name, key.columns, key.parent) for key in table.foreign_keys)
    yield from (Link(each.table, each.columns, each.parent, declared=False) for each in inclusions if not each.declared)
