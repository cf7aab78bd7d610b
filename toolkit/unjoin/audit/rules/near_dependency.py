"""A dependency that holds in all but a few rows.

This is what repetition leads to: one copy was mistyped, or a change missed some rows. It is a warning in three cases.
The odd values are misspellings. Or a few rows disagree with the rest of their entity's, and the planner takes them for
mistakes. Or one of the planner's entities has a second value for something that is plainly its own, as a customer has
two addresses. Where nothing shows that the rows are about one thing, as two towns may share a name, it is a note.

For a warning, `unjoin repair` drafts the corrections as a script, or makes them in a copy of a data file. For a note,
`unjoin check` lists the rows. If the exceptions are real, reject the dependency in `unjoin.toml`.
"""

from collections import defaultdict
from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.conflicts import ConflictKind, Disagreement, disagreements
from unjoin.audit.findings import Example, Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import EXAMPLES, FEW, Subject
from unjoin.discovery.near.conflicts import NearFD
from unjoin.planning.choice.mending import bound_columns
from unjoin.text import clipped, counted, fresh, listed
from unjoin.theory import FD
from unjoin.theory.dependencies import Columns, spell

_REMEDIES = {
    ConflictKind.MISSPELT: "Correct the misspelt cells.",
    ConflictKind.OUTVOTED: "See which value is right in these rows, and correct the other.",
    ConflictKind.TWO_VALUES: "Correct the rows that are out of date. If both values are right, reject the dependency.",
    ConflictKind.CORRELATED: "See whether these rows are mistakes.",
}
_SWITCHED_OFF = " This script has a line for each, commented out unless it is a plain slip."
_BY_MAJORITY = " If the clear majority is right, this writes a copy with its values, and lists the ties."


@rule(Subject, Severity.WARNING, together="rows that should agree differ in {columns}", together_from=4, least_rows=FEW)
def near_dependency(subject: Subject) -> Iterator[Finding]:
    by_determinant: dict[tuple[Columns, Severity], list[Disagreement]] = defaultdict(list)
    for each in disagreements(subject):
        by_determinant[
            each.near.lhs, Severity.NOTE if each.ground is ConflictKind.CORRELATED else Severity.WARNING
        ].append(each)
    # The findings of a table share one script. A repair finds the other grounds by itself.
    warned = [each for (_, severity), found in by_determinant.items() if severity is Severity.WARNING for each in found]
    assumed = [each.near.dependency for each in warned if each.ground is ConflictKind.TWO_VALUES]
    bound = bound_columns(subject.table)
    for (lhs, severity), found in by_determinant.items():
        misses, ground = [each.near for each in found], found[0].ground
        dependency = FD(lhs, tuple(near.rhs for near in misses))
        # Two things may share a key, so the majority overwrites nothing unless the user says so.
        is_choice = ground is not ConflictKind.MISSPELT
        is_drafted = severity is Severity.WARNING and not bound.issuperset(dependency.rhs)
        repair = subject.remedies.repair(subject.table, assumed, majority=is_choice) if is_drafted else None
        how = _SWITCHED_OFF if subject.remedies.engine.is_database else _BY_MAJORITY
        check = subject.remedies.command("check", subject.table, str(dependency))
        yield Finding(
            subject.table.name,
            dependency.columns,
            f"rows with the same {spell(lhs)} disagree on {listed(dependency.rhs, 4)}",
            tuple(
                f"{near.dependency} holds but for {counted(near.rows, 'row')}, "
                f"in {counted(near.groups, 'value')} of {spell(lhs)}."
                for near in misses
            ),
            _REMEDIES[ground] + how * bool(is_choice and repair),
            command=repair or check,
            examples=tuple(row for near in misses[: EXAMPLES // 2] for row in _examples(near, len(misses) == 1)),
            offenders=tuple(
                each for near in misses for each in offenders.having(subject, _odd_cells(near), (near.rhs,), shown=lhs)
            ),
            rows=max(near.rows for near in misses),
            dependency=str(dependency),
            is_near_miss=severity is Severity.WARNING,
            severity=severity,
        )


def _examples(near: NearFD, is_alone: bool) -> Iterator[Example]:
    tally = fresh("rows", near.dependency.columns)
    for conflict in near.conflicts[: EXAMPLES // 2 if is_alone else 1]:
        for value, rows in ((conflict.usual, conflict.usual_rows), conflict.others[0]):
            yield {**conflict.lhs, near.rhs: clipped(value), tally: rows}


def _odd_cells(near: NearFD) -> Iterator[Example]:
    return ({**conflict.lhs, near.rhs: odd} for conflict in near.conflicts for odd, _ in conflict.others)
