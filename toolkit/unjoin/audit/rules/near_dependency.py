"""A dependency that holds in all but a few rows.

This is what repetition leads to: one copy was mistyped, or a change missed some rows. It is a warning in three cases.
The odd values are misspellings. Or a few rows disagree with the rest of their entity's, and the planner takes them for
mistakes. Or one of the planner's entities has a second value for something that is plainly its own, as a customer has
two addresses. Where nothing shows that the rows are about one thing, as two towns may share a name, it is a note.

`unjoin repair` drafts the corrections as a script, or makes them in a copy of a data file. Where the odd values could
be true, `--settle` lets the commonest win, and a tie has a choice for each side. If the exceptions are real, reject the
dependency in `unjoin.toml`.
"""

from collections import defaultdict
from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.conflicts import ConflictKind, Disagreement, disagreements
from unjoin.audit.findings import Example, Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import EXAMPLES, FEW, Subject
from unjoin.audit.ways import Command, Way, rejecting
from unjoin.discovery.dirt.votes import is_respelling
from unjoin.discovery.near.conflicts import NearFD
from unjoin.planning.choice.mending import bound_columns
from unjoin.text import clipped, counted, fresh, listed
from unjoin.theory import FD
from unjoin.theory.dependencies import Columns, spell

_REMEDIES = {
    ConflictKind.MISSPELT: "Correct the misspelt cells.",
    ConflictKind.OUTVOTED: "See which value is right in these rows, and correct the other.",
    ConflictKind.TWO_VALUES: "See whether some rows are out of date, or both values are right.",
    ConflictKind.CORRELATED: "See whether these rows are mistakes.",
}
_SETTLING = {"first": "If they are mistakes, give each the commonest value."}
_SETTLING_TIES = {
    "first": "If they are mistakes, give each the commonest value, and in a tie that of the earlier row.",
    "last": "Or the same, but in a tie take that of the later row.",
}


@rule(Subject, Severity.WARNING, together="rows that should agree differ in {columns}", together_from=4, least_rows=FEW)
def near_dependency(subject: Subject) -> Iterator[Finding]:
    by_determinant: dict[tuple[Columns, Severity], list[Disagreement]] = defaultdict(list)
    for each in disagreements(subject):
        severity = Severity.NOTE if each.ground is ConflictKind.CORRELATED else Severity.WARNING
        by_determinant[each.near.lhs, severity].append(each)
    table, remedies = subject.table, subject.remedies
    # The findings of a table may be merged, and their choices with them.
    may_tie = any(_may_tie(each.near) for found in by_determinant.values() for each in found)
    for (lhs, severity), found in by_determinant.items():
        misses = [each.near for each in found]
        dependency = FD(lhs, tuple(near.rhs for near in misses))
        is_plain = remedies.repairs_directly and all(_is_plain(subject, each) for each in found)
        repair = remedies.line(Command("repair", (table.name,), ())) if is_plain else None
        yield Finding(
            table.name,
            dependency.columns,
            f"rows with the same {spell(lhs)} disagree on {listed(dependency.rhs, 4)}",
            tuple(
                f"{near.dependency} holds but for {counted(near.rows, 'row')}, "
                f"in {counted(near.groups, 'value')} of {spell(lhs)}."
                for near in misses
            ),
            _REMEDIES[found[0].ground],
            command=repair or remedies.check(table, dependency),
            ways=() if repair else tuple(_ways(subject, dependency, may_tie)),
            examples=tuple(row for near in misses[: EXAMPLES // 2] for row in _examples(near, len(misses) == 1)),
            offenders=tuple(
                each for near in misses for each in offenders.having(subject, _odd_cells(near), (near.rhs,), shown=lhs)
            ),
            rows=max(near.rows for near in misses),
            dependency=str(dependency),
            is_near_miss=severity is Severity.WARNING,
            severity=severity,
        )


def _may_tie(near: NearFD) -> bool:
    """Only the clearest conflicts are at hand, so any other may be one."""
    return near.groups > len(near.conflicts) or any(each.usual_rows == each.others[0][1] for each in near.conflicts)


def _is_plain(subject: Subject, found: Disagreement) -> bool:
    """Whether a repair corrects every odd cell without being told."""
    near = found.near
    pairs = [(odd, rows, each) for each in near.conflicts for odd, rows in each.others]
    are_slips = all(
        isinstance(odd, str) and is_respelling(odd, each.usual) and 2 * rows <= each.usual_rows
        for odd, rows, each in pairs
    )
    is_all = sum(rows for _, rows, _ in pairs) == near.rows
    return (
        found.ground is ConflictKind.MISSPELT and are_slips and is_all and near.rhs not in bound_columns(subject.table)
    )


def _ways(subject: Subject, dependency: FD, may_tie: bool) -> Iterator[Way]:
    for side, when in (_SETTLING_TIES if may_tie else _SETTLING).items():
        options = (("--settle", side), ("--assume", str(dependency)))
        yield from subject.remedies.way(when, Command("repair", (subject.table.name,), options))
    yield rejecting(subject.table.name, dependency, "If the rows are right")


def _examples(near: NearFD, is_alone: bool) -> Iterator[Example]:
    tally = fresh("rows", near.dependency.columns)
    for conflict in near.conflicts[: EXAMPLES // 2 if is_alone else 1]:
        for value, rows in ((conflict.usual, conflict.usual_rows), conflict.others[0]):
            yield {**conflict.lhs, near.rhs: clipped(value), tally: rows}


def _odd_cells(near: NearFD) -> Iterator[Example]:
    return ({**conflict.lhs, near.rhs: odd} for conflict in near.conflicts for odd, _ in conflict.others)
