"""A dependency that holds in all but a few rows.

This is what repetition leads to: one copy was mistyped, or a change missed some rows. It is reported where the
exceptions look like mistakes, because they are very few or their values are the usual ones nowhere. It is only a note
where the left side hardly ever repeats or identifies nothing (a date, a flag, prose, a blank, part of a foreign key),
or where the odd value is in use elsewhere and belongs to a handful of categories or a left side of two columns. Two
things can share a name, so under a name the odd value must also be a slip of spelling, or outnumbered four to one.

Correct the rows, which `unjoin check` lists. The planner can then split the table, so that it cannot happen again. If
the exceptions are real, reject the dependency in `unjoin.toml`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from unjoin.audit import offenders
from unjoin.audit.findings import Example, Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.samples import clipped
from unjoin.audit.scopes import EXAMPLES, FEW, Subject
from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.texts import is_sure_placeholder
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.near.conflicts import Conflict, NearFD
from unjoin.discovery.near.fds import near_fds
from unjoin.text import counted, fresh, listed
from unjoin.theory import FD
from unjoin.theory.dependencies import Columns, spell

_FEW_CATEGORIES = 5


@rule(Subject, Severity.WARNING, together="rows that should agree differ in {columns}", together_from=4, least_rows=FEW)
def near_dependency(subject: Subject) -> Iterator[Finding]:
    by_determinant: dict[tuple[Columns, Severity], list[NearFD]] = defaultdict(list)
    for near in _distinct_mistakes(subject):
        by_determinant[near.lhs, _severity(subject, near)].append(near)
    for (lhs, severity), misses in by_determinant.items():
        dependency = FD(lhs, tuple(near.rhs for near in misses))
        yield Finding(
            subject.table.name,
            dependency.columns,
            f"rows with the same {spell(lhs)} disagree on {listed(dependency.rhs, 4)}",
            tuple(
                f"{near.dependency} holds but for {counted(near.rows, 'row')}, "
                f"in {counted(near.groups, 'value')} of {spell(lhs)}."
                for near in misses
            ),
            "Correct the odd rows; then the planner can store each fact once.",
            command=subject.remedies.command("check", subject.table, str(dependency)),
            examples=tuple(row for near in misses[: EXAMPLES // 2] for row in _examples(near, len(misses) == 1)),
            offenders=tuple(
                each for near in misses for each in offenders.having(subject, _odd_cells(near), (near.rhs,), shown=lhs)
            ),
            rows=max(near.rows for near in misses),
            dependency=str(dependency),
            is_near_miss=severity is Severity.WARNING,
            severity=severity,
        )


def _distinct_mistakes(subject: Subject) -> Iterable[NearFD]:
    """One odd value can break the FDs of several left sides. The likeliest key speaks for them."""
    mistakes: dict[str, NearFD] = {}
    found = [near for near in near_fds(subject.relation) if near.suspicious]
    for near in sorted(found, key=lambda near: [subject.traits.rank(name) for name in near.lhs]):
        if near.rhs not in subject.traits.computed and not subject.is_rejected(near.dependency):
            mistakes.setdefault(repr((near.rhs, near.rows, [conflict.others for conflict in near.conflicts])), near)
    return mistakes.values()


def _severity(subject: Subject, near: NearFD) -> Severity:
    if not _identifies(subject.traits, near) or subject.repeats(near.lhs) < 0.1 * subject.rows:
        return Severity.NOTE
    values, conflict = subject.values[near.rhs], near.conflicts[0]
    is_unheard_of = any(values.texts.get(other) == rows for other, rows in conflict.others if isinstance(other, str))
    is_attribute = values.distinct > _FEW_CATEGORIES and len(near.lhs) == 1
    return Severity.WARNING if is_unheard_of or is_attribute else Severity.NOTE


def _identifies(traits: Traits, near: NearFD) -> bool:
    """Whether rows that agree on the left side are likely to be about one thing."""
    lhs = near.lhs
    if any(traits.unfit_for_key(name, alone=len(lhs) == 1) for name in lhs):
        return False
    if any(not key.isdisjoint(lhs) and not key.issubset(lhs) for key in traits.foreign_keys):
        return False
    conflicts = [each for each in near.conflicts if not any(map(is_sure_placeholder, each.lhs.values()))]
    is_name = any(traits.shapes[name] is Shape.LABEL and not traits.is_identifier(name) for name in lhs)
    return any(map(_is_plain_mistake, conflicts)) if is_name else bool(conflicts)


def _is_plain_mistake(conflict: Conflict) -> bool:
    odd, rows = conflict.others[0]
    if conflict.usual_rows >= 4 * rows:
        return True
    texts = [clipped(value.casefold()) for value in (conflict.usual, odd) if isinstance(value, str)]
    return len(texts) == 2 and SequenceMatcher(a=str(texts[0]), b=str(texts[1])).ratio() >= 0.85


def _examples(near: NearFD, is_alone: bool) -> Iterator[Example]:
    tally = fresh("rows", near.dependency.columns)
    for conflict in near.conflicts[: EXAMPLES // 2 if is_alone else 1]:
        for value, rows in ((conflict.usual, conflict.usual_rows), conflict.others[0]):
            yield {**conflict.lhs, near.rhs: clipped(value), tally: rows}


def _odd_cells(near: NearFD) -> Iterator[Example]:
    return ({**conflict.lhs, near.rhs: odd} for conflict in near.conflicts for odd, _ in conflict.others)
