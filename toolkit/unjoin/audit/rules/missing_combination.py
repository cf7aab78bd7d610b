"""Independent lists from which a few combinations are missing.

Nearly every size of a product comes in each of its colours, but a few rows are absent. Either someone forgot them,
which is how a table that breaks fourth normal form goes wrong, or they are real exceptions. Where the whole table is
one such grid, as a dense link table is, the gaps are usually its point, and this is only a note.

Add the rows, as the finding's SQL does, and the planner can split the table. If the gaps are real, reject the
dependency in `unjoin.toml`.
"""

from collections.abc import Iterator, Sequence

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import EXAMPLES, FEW, Subject
from unjoin.audit.splits import independence
from unjoin.audit.ways import rejecting
from unjoin.discovery.limits import Limits
from unjoin.discovery.near.mvds import NearMVD, near_mvds, near_mvds_behind
from unjoin.text import counted

_REPEATS = 0.25
"""Of the rows. In a product of two lists each column repeats in about half or more, and this leaves room for gaps."""


@rule(Subject, Severity.WARNING, least_rows=FEW)
def missing_combination(subject: Subject) -> Iterator[Finding]:
    for near in _closest(subject):
        if subject.is_rejected(near.dependency):
            return
        table, remedies = subject.table, subject.remedies
        adding = remedies.statements.add_combinations(table, near.dependency, near.behind)
        yield Finding(
            table.name,
            near.dependency.columns,
            f"{independence(near.dependency)}, but for {counted(near.missing_rows, 'missing row')}",
            (f"Its {counted(subject.rows, 'row')} hold every other combination.",),
            "See whether the missing rows were forgotten.",
            command=remedies.check(table, near.dependency),
            ways=(
                *remedies.way("If they were, add them. A plan can then split the table.", adding),
                rejecting(table.name, near.dependency, "If the gaps are real"),
            ),
            examples=tuple(near.witnesses[:EXAMPLES]),
            rows=near.missing_rows,
            dependency=str(near.dependency),
            is_near_miss=bool(near.lhs),
            severity=Severity.WARNING if near.lhs else Severity.NOTE,
        )


def _closest(subject: Subject) -> Sequence[NearMVD]:
    """A surrogate key hides a near miss as it hides an MVD."""
    surrogates = subject.traits.ordered(subject.traits.surrogates)
    if not surrogates:
        return near_mvds(subject.relation)[:1]
    if any(subject.repeats((name,)) < _REPEATS * subject.rows for name in subject.values if name not in surrogates):
        return ()  # the usual table: some column hardly repeats, so there is no product
    return [near for near in near_mvds_behind(subject.relation, surrogates, Limits()) if near.lhs][:1]
