"""Columns that refer to another table, with no foreign key to say so.

Their names point at that table's key, or their values fit it too well for chance. Nothing stops a parent from being
deleted from under them. Where rows have already lost their parent, or the parent's key repeats, the finding shows them.
It is only a note where a trigger enforces the reference, or where there is [a doubt](discovery.md#foreign-keys) that
the parent is the right one. A table with no rows gets a note for a column that is named after just one table's primary
key, as `team_id` is. Eight or more to one parent share a finding.

Declare the foreign key. A plan does, with an index, once each row has exactly one parent. It retypes a column that
needs its key's type of integer.
"""

from collections.abc import Iterator
from dataclasses import replace

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity, type_name
from unjoin.audit.references import for_orphans, for_repeats
from unjoin.audit.rule import rule
from unjoin.audit.scopes import EXAMPLES, FEW, Survey
from unjoin.audit.ways import Command
from unjoin.checks.dependency import check
from unjoin.checks.references import link_to, needs_retyping, orphans
from unjoin.discovery.foreign.undeclared import UndeclaredForeignKey, named_as_references
from unjoin.engines.ddl import ddl_for
from unjoin.migration.amending import retyped
from unjoin.planning.obstacles import obstacle_to_retyping
from unjoin.text import counted
from unjoin.theory import Key, Request
from unjoin.theory.dependencies import spell


@rule(
    Survey,
    Severity.WARNING,
    crowd=("{count} columns refer to {related} with no foreign key", "Declare each of them."),
    explains=("inconsistent-type",),
    least_rows=FEW,
)
def undeclared_foreign_key(survey: Survey) -> Iterator[Finding]:
    tables, ddl = survey.engine.catalog.by_name, ddl_for(survey.engine)
    empty = [table for table in survey.tables if survey.rows.get(table.name) == 0]
    for found in (*survey.undeclared_references, *named_as_references(empty, tables)):
        link = link_to(survey.engine.catalog, found.columns, tables[found.parent], found.parent_columns)
        finding = _with_types(survey, _finding(found, link), found)
        if found.parent_repeats:
            finding = _with_repeats(survey, finding, found)
        elif found.orphan_rows:
            finding = _with_orphans(survey, finding, found, link)
        if not survey.engine.is_from_files and (why := ddl.obstacle_to_link(found.table, found.parent)):
            remedy = f"Have the application keep it so, since a foreign key {why}."
            finding = replace(finding, remedy=remedy, changes=(), ways=(), severity=Severity.NOTE)
        if found.doubt and found.values:
            why_not = f"A plan does not declare it, since {found.doubt}."
            finding = replace(finding, evidence=(*finding.evidence, why_not))
        yield finding


def _target(found: UndeclaredForeignKey) -> str:
    return f"{found.parent} ({spell(found.parent_columns)})"


def _constraint(found: UndeclaredForeignKey) -> str:
    return f"FOREIGN KEY ({spell(found.columns)}) REFERENCES {_target(found)}"


def _finding(found: UndeclaredForeignKey, link: Request) -> Finding:
    """As it is where nothing stands in the way."""
    evidence = f"Its values ({found.values:,} different) are all in {found.parent}, but nothing keeps it so."
    if not found.values:
        evidence = "It has no rows yet, so only the names say so."
    elif found.is_guarded:
        evidence = f"Its values are all in {found.parent}, and a trigger seems to keep it so."
    return Finding(
        found.table,
        found.columns,
        f"{spell(found.columns)} refers to {_target(found)} with no foreign key",
        (evidence,),
        f"Declare {_constraint(found)}.",
        changes=((found.table, link),),
        related=str(found.parent),
        severity=Severity.WARNING if found.is_sure and not found.is_guarded else Severity.NOTE,
    )


def _with_types(survey: Survey, finding: Finding, found: UndeclaredForeignKey) -> Finding:
    """A column that needs its key's type is retyped by the same plan, or else by a script before it."""
    table, parent = (survey.engine.catalog.by_name[name] for name in (found.table, found.parent))
    ours, theirs = table.column(found.columns[0]), parent.column(found.parent_columns[0])
    if not needs_retyping(survey.engine, ours, theirs):
        return finding
    types = f"{ours.name} is {type_name(ours)} and {theirs.name} is {type_name(theirs)}, so it must be retyped too."
    finding = replace(finding, evidence=(*finding.evidence, types))
    if obstacle := obstacle_to_retyping(ddl_for(survey.engine), table, ours.name):
        when = f"A plan cannot retype it ({obstacle}), but this does."
        ways = survey.remedies.way(when, retyped(table, ours, theirs), *_planning(survey, finding))
        return replace(finding, ways=ways, changes=()) if ways else finding
    return replace(finding, changes=((table.name, Request("retype", (ours.name,))), *finding.changes))


def _planning(survey: Survey, finding: Finding) -> Iterator[Command]:
    return filter(None, [survey.remedies.planning(*finding.changes)])


def _with_repeats(survey: Survey, finding: Finding, found: UndeclaredForeignKey) -> Finding:
    parent, key = survey.engine.catalog.by_name[found.parent], found.parent_columns
    repeats = check(survey.engine, parent, Key(key), witnesses=EXAMPLES)
    sharing = f"{counted(repeats.conflicting_rows, 'row')} of {found.parent} share their {spell(key)}"
    ways = for_repeats(survey.remedies, parent, key, *_planning(survey, finding))
    return replace(
        finding,
        evidence=(
            f"{counted(found.values, 'value')} match, but {sharing}, so no foreign key can refer to it.",
            *finding.evidence[1:],
        ),
        remedy=f"Make {spell(key)} unique in {found.parent}. Then declare {_constraint(found)}.",
        command=survey.remedies.check(parent, Key(key)),
        changes=(),
        ways=ways if found.is_sure else (),
        examples=repeats.counted_witnesses,
        rows=repeats.conflicting_rows,
    )


def _with_orphans(survey: Survey, finding: Finding, found: UndeclaredForeignKey, link: Request) -> Finding:
    engine, table = survey.engine, survey.engine.catalog.by_name[found.table]
    lost = counted(found.orphan_rows, "row has", "rows have")
    why = ", all with one value that seems to stand for none" * found.has_stand_in
    ways = for_orphans(survey.remedies, table, link, *_planning(survey, finding), mean_none=found.has_stand_in)
    return replace(
        finding,
        evidence=(f"{counted(found.values, 'value')} match, but {lost} no parent{why}.", *finding.evidence[1:]),
        remedy=f"Give the rows that the query lists a parent, or no reference. Then declare {_constraint(found)}.",
        sql=survey.remedies.query(orphans(engine, table, link)),
        changes=() if ways else finding.changes,
        ways=ways,
        examples=found.orphans[:EXAMPLES],
        offenders=offenders.selected(engine, table, orphans(engine, table, link), found.columns),
        rows=found.orphan_rows,
    )
