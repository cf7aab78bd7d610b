"""Facts about pairs stored as every combination that they allow, which breaks fifth normal form.

Suppose that an agent who represents a company and sells a kind of product always sells that company's product of the
kind. A table of (agent, company, product) is then the join of three tables of pairs, although no two of them will do.
One new pair takes several rows, and a forgotten row contradicts the rest.

It is a note, since a plan stops at fourth normal form, and `unjoin plan --form 5nf` splits the table. With
`form = "5nf"` in unjoin.toml it is a warning. Only rows that the dependency forces count as evidence, because a sparse
table satisfies many by chance.
"""

from collections.abc import Iterator
from dataclasses import replace

from unjoin.audit.findings import Finding, NormalForm, Severity
from unjoin.audit.rule import rule
from unjoin.audit.samples import most_repeated
from unjoin.audit.scopes import EXAMPLES, FEW, Subject
from unjoin.discovery.evidence import Evidence
from unjoin.planning.choice.joins import BEYOND_FOURTH
from unjoin.planning.choice.remainder import DUPLICATES, REJECTED
from unjoin.planning.design import Design
from unjoin.text import counted, listed
from unjoin.theory import JD
from unjoin.theory.dependencies import spell
from unjoin.theory.hypergraph import cyclic_core


@rule(Subject, Severity.WARNING, explains=("missing-combination",), least_rows=FEW)
def join_dependency(subject: Subject) -> Iterator[Finding]:
    design, table, remedies = subject.design, subject.table, subject.remedies
    for step in design.splits if isinstance(design, Design) else ():
        if isinstance(step.dependency, JD):
            finding = _finding(subject, step.dependency, step.evidence)
            yield replace(finding, command=remedies.plan(table), split=step.dependency)
    for aside in design.set_aside if design else ():
        if isinstance(aside.dependency, JD) and aside.reason != REJECTED:
            finding = replace(_finding(subject, aside.dependency, aside.evidence), severity=Severity.NOTE)
            flags = ("--drop-duplicates",) * (aside.reason == DUPLICATES)
            flags += ("--drop-surrogate",) * ("--drop-surrogate" in aside.reason)
            command = remedies.plan(table, "--form", "5nf", *flags) if flags or aside.reason == BEYOND_FOURTH else None
            but = f" The planner cannot as it is: {aside.reason}." * (aside.reason != BEYOND_FOURTH)
            yield replace(finding, remedy=finding.remedy + but, command=command)


def _finding(subject: Subject, jd: JD, evidence: Evidence | None) -> Finding:
    relation = subject.relation
    rows, sizes = relation.count(jd.columns), " + ".join(f"{relation.count(part):,}" for part in jd.parts)
    forced = f" {evidence.supporting_rows:,} of them follow from the others." if evidence else ""
    return Finding(
        subject.table.name,
        jd.columns,
        f"its rows are the join of {listed(f'({spell(part)})' for part in jd.parts)}",
        (f"Every combination that those allow is stored: {counted(rows, 'row')} say what {sizes} would.{forced}",),
        "Give each part a table of its own.",
        examples=most_repeated(relation, jd.parts[0][:EXAMPLES], EXAMPLES - 1),
        rows=rows,
        dependency=str(jd),
        form=NormalForm.FOURTH if cyclic_core(jd.parts) else NormalForm.BOYCE_CODD,
    )
