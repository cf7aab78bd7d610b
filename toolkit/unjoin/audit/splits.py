"""The planner's dependencies as findings, so that an audit never disagrees with a plan."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from unjoin.audit import offenders
from unjoin.audit.findings import Example, Finding, Link, NormalForm, Severity
from unjoin.audit.remedies import Remedies
from unjoin.audit.samples import corners, most_repeated, rows_at
from unjoin.audit.scopes import EXAMPLES, Subject
from unjoin.audit.ways import Command, rejecting
from unjoin.discovery.relation import Relation
from unjoin.planning.design import Design
from unjoin.planning.outline import Piece, SetAside
from unjoin.schema import Decomposition, Role, Table, TableName
from unjoin.text import counted, listed
from unjoin.text.words import words
from unjoin.theory import FD, JD, MVD, Form
from unjoin.theory.dependencies import spell
from unjoin.theory.forms import broken_form

_BELOW = {
    Form.SECOND: NormalForm.FIRST,
    Form.THIRD: NormalForm.SECOND,
    Form.BOYCE_CODD: NormalForm.THIRD,
    Form.FOURTH: NormalForm.BOYCE_CODD,
}
_SHOWN_COLUMNS = 4


def violations(subject: Subject, form: Form) -> Iterator[Finding]:
    """A finding for each dependency that breaks this form and no lower one: split on, or real but blocked."""
    design = subject.design
    if design is None:
        return
    for step in design.splits if isinstance(design, Design) else ():
        if step.violates is form and not isinstance(step.dependency, JD):
            finding = _finding(subject, step.dependency, form, step.before)
            severity = Severity.NOTE if _is_dimension(subject.table) else Severity.WARNING
            yield replace(
                finding, command=subject.remedies.plan(subject.table), split=step.dependency, severity=severity
            )
    keys = (design.decomposition.parts[0].key if isinstance(design, Design) else design.key, *subject.table.keys)
    # What blocks one dependency blocks its variants too, so the one that breaks the lowest form stands for all.
    blocked = [(broken_form(aside.dependency, keys), aside) for aside in design.set_aside if _is_flaw(subject, aside)]
    lowest, aside = min(blocked, key=lambda pair: list(Form).index(pair[0]), default=(None, None))
    if aside and lowest is form and not isinstance(aside.dependency, JD):
        yield replace(_blocked(_finding(subject, aside.dependency, form, None), aside.reason), severity=Severity.NOTE)


def settled(
    finding: Finding,
    decomposition: Decomposition | None,
    obstacle: str | None,
    links: Iterable[Link],
    remedies: Remedies,
    together: Mapping[TableName, Collection[TableName]],
) -> Finding:
    """A split's finding, with what the plan makes of it once it has seen every table."""
    if obstacle:
        return _blocked(finding, obstacle)
    tables = tuple(sorted(together.get(finding.table, [finding.table])))

    def planning(*options: str) -> str | None:
        return finding.command and remedies.line(Command("plan", tables, (options,)))

    if others := [str(table) for table in tables if table != finding.table]:
        remedy = f"{finding.remedy} Plan it with {listed(others, 5)}, so that what they share is built once."
        finding = replace(finding, remedy=remedy, command=planning())
    parts = decomposition.parts if decomposition else ()
    homes = (
        part.existing for part in parts if part.existing and not part.shared and {*finding.columns} <= {*part.columns}
    )
    home = next(homes, None)
    if home and home.obstacle:
        remedy = f"These facts belong in {home.table}. A plan leaves them here, since {home.obstacle}."
        return replace(finding, remedy=remedy, command=None)
    if home:
        reusing = planning("--reuse", str(home.table))
        return replace(finding, remedy=f"Keep these facts only in {home.table}, and refer to it.", command=reusing)
    lhs = {*finding.split.lhs} if isinstance(finding.split, FD) else None
    if link := next((link for link in links if link.table == finding.table and {*link.columns} == lhs), None):
        remedy = f"These facts belong in {link.parent}. Failing that, give them their own table."
        both = Command("plan", tuple(sorted({*tables, link.parent})), (("--reuse", str(link.parent)),))
        return replace(finding, remedy=remedy, command=finding.command and remedies.line(both))
    return finding


def planned_together(designs: Iterable[Design]) -> dict[TableName, set[TableName]]:
    """For each table, those that shared entities connect it with. Planned apart, each would build its own."""
    together: dict[TableName, set[TableName]] = {}
    builders: dict[TableName, TableName] = {}
    for design in designs:
        own = design.source.name
        entities = (part.table for each in design.walk() for part in each.decomposition.parts if part.shared)
        others = {builders.setdefault(TableName(name, own.schema), own) for name in entities}
        group = {own}.union(*(together.get(other, ()) for other in others))
        together |= dict.fromkeys(group, group)
    return together


def _is_dimension(table: Table) -> bool:
    """Whether the table is named as a star schema's dimension, which repeats itself on purpose."""
    return not {"dim", "dimension"}.isdisjoint(words(table.name.name)[:1] + words(table.name.name)[-1:])


def _blocked(finding: Finding, obstacle: str) -> Finding:
    remedy = f"{finding.remedy} The planner cannot: {obstacle.rstrip('.')}."
    keeping = rejecting(finding.table, finding.dependency, "To keep the table as it is")
    return replace(finding, remedy=remedy, command=None, ways=(keeping,))


def _is_flaw(subject: Subject, aside: SetAside) -> bool:
    """Whether a dependency that causes no split is plainly real, is not rejected, and is not hidden by a surrogate."""
    dependency = aside.dependency
    if not aside.blocked or isinstance(dependency, JD) or (isinstance(dependency, FD) and len(dependency.lhs) > 1):
        return False
    if any({*dependency.columns} <= {*key.columns} for key in subject.table.foreign_keys):
        return False  # a fact about the parent
    dependents = {*dependency.columns} - {*dependency.lhs}
    if any(dependents & {*other.columns} for other in subject.rejected if type(other) is type(dependency)):
        return False
    return isinstance(dependency, FD) or not subject.traits.surrogates


def _finding(subject: Subject, dependency: FD | MVD, form: Form, within: Piece | None) -> Finding:
    if isinstance(dependency, FD):
        finding = _functional(subject, dependency, within)
        finding = replace(finding, offenders=offenders.repeating(subject, dependency.lhs, dependency.rhs))
    else:
        finding = _multivalued(subject.table, subject.relation, dependency)
    return replace(finding, dependency=str(dependency), form=_BELOW[form])


def _functional(subject: Subject, dependency: FD, within: Piece | None) -> Finding:
    table, relation, lhs, rhs = subject.table, subject.relation, dependency.lhs, dependency.rhs
    design = subject.design if isinstance(subject.design, Design) else None
    odd = {name: cells for name, cells in design.odd.items() if name in dependency.columns} if design else {}
    parts = design.decomposition.parts if design and not odd.keys().isdisjoint(lhs) else ()
    facts = counted(next((part.rows for part in parts if {*part.key} == {*lhs}), None) or relation.count(lhs), "value")
    exceptions = f"It holds but for {counted(sum(odd.values()), 'odd cell')}, which a plan keeps as exceptions."
    rows = within.rows if within else relation.rows
    holder = f"for each {spell(within.key)}" if within and within.role is Role.ENTITY else "in each row"
    if lhs:
        message = f"{listed(lhs)} {'determine' if lhs[1:] else 'determines'} {listed(rhs, 5)}"
        evidence = f"What belongs to {facts} of {spell(lhs)} is stored {rows:,} times, once {holder}."
        evidence = evidence if rows else f"What belongs to each value of {spell(lhs)} will be stored again {holder}."
    else:
        message, evidence = f"every row has the same {listed(rhs, 5)}", f"It is stored {rows:,} times, once {holder}."
    return Finding(
        table.name,
        dependency.columns,
        message,
        (evidence, exceptions) if odd else (evidence,),
        "Move these columns to a table of their own.",
        examples=most_repeated(relation, lhs + rhs[: max(1, _SHOWN_COLUMNS - len(lhs))], EXAMPLES - 1),
        rows=rows,
    )


def _multivalued(table: Table, relation: Relation, dependency: MVD) -> Finding:
    rows = relation.count(dependency.columns)
    sizes = " + ".join(f"{relation.count(dependency.lhs + b):,}" for b in dependency.blocks)
    return Finding(
        table.name,
        dependency.columns,
        independence(dependency),
        (f"Every combination is stored: {counted(rows, 'row')} say what {sizes} would.",),
        "Give each list a table of its own.",
        examples=combinations(relation, dependency),
        rows=rows,
    )


def combinations(relation: Relation, dependency: MVD) -> tuple[Example, ...]:
    shown = dependency.lhs + tuple(block[0] for block in dependency.blocks)
    distinct = relation.project(relation.positions(shown))
    return rows_at(distinct, corners(distinct.held, dependency.lhs, *shown[len(dependency.lhs) :][:2]), shown)


def independence(dependency: MVD) -> str:
    blocks = listed(block[0] if len(block) == 1 else f"({listed(block, 2)})" for block in dependency.blocks)
    return f"{blocks} are independent" + (f" for each {listed(dependency.lhs)}" if dependency.lhs else "")
