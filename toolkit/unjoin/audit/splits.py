"""The planner's dependencies as findings, so that an audit never disagrees with a plan."""

from collections.abc import Iterator
from dataclasses import replace

from unjoin.audit.findings import Example, Finding, NormalForm, Severity
from unjoin.audit.samples import grouped_rows, most_repeated, rows_at
from unjoin.audit.scopes import EXAMPLES, Survey
from unjoin.discovery.relation import Relation
from unjoin.discovery.traits import traits_of
from unjoin.planning.outline import Piece, SetAside
from unjoin.schema import Role, Table
from unjoin.text import counted, listed
from unjoin.theory import FD, MVD, Form
from unjoin.theory.dependencies import spell
from unjoin.theory.forms import broken_form

_BELOW = {
    Form.SECOND: NormalForm.FIRST,
    Form.THIRD: NormalForm.SECOND,
    Form.BOYCE_CODD: NormalForm.THIRD,
    Form.FOURTH: NormalForm.BOYCE_CODD,
}
_SHOWN_COLUMNS = 4


def violations(survey: Survey, form: Form) -> Iterator[Finding]:
    """A finding for each dependency that breaks this form and no lower one: split on, or real but blocked."""
    designs, tables = survey.designs, survey.engine.catalog.by_name
    for design in designs.split:
        for step in design.splits:
            if step.violates is form:
                obstacle = survey.obstacles.get(design.source.name)
                yield _finding(survey, design.source, step.dependency, form, step.before, obstacle)
    outcomes = [(design.source, design.decomposition.parts[0].key, design.set_aside) for design in designs.split]
    outcomes += [(tables[each.table], each.key, each.set_aside) for each in designs.unsplit]
    for table, key, set_aside in outcomes:
        # What blocks one dependency blocks its variants too, so the one that breaks the lowest form stands for all.
        blocked = [(broken_form(a.dependency, (key, *table.keys)), a) for a in set_aside if _is_flaw(survey, table, a)]
        lowest, aside = min(blocked, key=lambda pair: list(Form).index(pair[0]), default=(None, None))
        if aside and lowest is form:
            yield replace(_finding(survey, table, aside.dependency, form, None, aside.reason), severity=Severity.NOTE)


def _is_flaw(survey: Survey, table: Table, aside: SetAside) -> bool:
    """Whether a dependency that causes no split is plainly real, is not rejected, and is not hidden by a surrogate."""
    dependency = aside.dependency
    if not aside.blocked or (isinstance(dependency, FD) and len(dependency.lhs) > 1):
        return False
    if any({*dependency.columns} <= {*key.columns} for key in table.foreign_keys):
        return False  # a fact about the parent
    dependents = {*dependency.columns} - {*dependency.lhs}
    rejected = (other for other in survey.rejected[table.name] if type(other) is type(dependency))
    if any(dependents & {*other.columns} for other in rejected):
        return False
    return isinstance(dependency, FD) or not traits_of(survey.relations[table.name], table).surrogates


def _finding(
    survey: Survey, table: Table, dependency: FD | MVD, form: Form, within: Piece | None, obstacle: str | None
) -> Finding:
    relation = survey.relations[table.name]
    if isinstance(dependency, FD):
        finding = _functional(table, relation, dependency, within)
    else:
        finding = _multivalued(table, relation, dependency)
    if obstacle:
        finding = replace(finding, remedy=f"{finding.remedy} The planner cannot: {obstacle.rstrip('.')}.")
    return replace(
        finding,
        command=None if obstacle else survey.remedies.plan(table),
        dependency=str(dependency),
        form=_BELOW[form],
    )


def _functional(table: Table, relation: Relation, dependency: FD, within: Piece | None) -> Finding:
    lhs, rhs = dependency.lhs, dependency.rhs
    facts = counted(relation.distinct(relation.positions(lhs)), "value")
    rows = within.rows if within else relation.rows
    holder = f"for each {spell(within.key)}" if within and within.role is Role.ENTITY else "in each row"
    if lhs:
        message = f"{listed(lhs)} {'determine' if lhs[1:] else 'determines'} {listed(rhs, 5)}"
        evidence = f"What belongs to {facts} of {spell(lhs)} is stored {rows:,} times, once {holder}."
    else:
        message, evidence = f"every row has the same {listed(rhs, 5)}", f"It is stored {rows:,} times, once {holder}."
    return Finding(
        table.name,
        dependency.columns,
        message,
        (evidence,),
        "Move these columns to a table of their own.",
        examples=most_repeated(relation, lhs + rhs[: max(1, _SHOWN_COLUMNS - len(lhs))], EXAMPLES - 1),
        rows=rows,
    )


def _multivalued(table: Table, relation: Relation, dependency: MVD) -> Finding:
    rows = relation.distinct(relation.positions(dependency.columns))
    sizes = " + ".join(f"{relation.distinct(relation.positions(dependency.lhs + b)):,}" for b in dependency.blocks)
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
    return rows_at(distinct, grouped_rows(distinct, dependency.lhs, EXAMPLES, EXAMPLES), shown)


def independence(dependency: MVD) -> str:
    blocks = listed(block[0] if len(block) == 1 else f"({listed(block, 2)})" for block in dependency.blocks)
    return f"{blocks} are independent" + (f" for each {listed(dependency.lhs)}" if dependency.lhs else "")
