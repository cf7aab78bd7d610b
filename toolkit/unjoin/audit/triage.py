"""From everything that the rules found to what a reader needs: one finding for each cause, worst first."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from unjoin.audit.findings import Finding
from unjoin.audit.rules import RULES
from unjoin.planning.steering import Ignore
from unjoin.schema import TableName
from unjoin.text import listed, matches
from unjoin.theory import Key, Request

_WIDESPREAD = 3
"""Tables with the same finding on the same columns, from which it is taken for one convention."""
_CROWD = 8


def causes(findings: Sequence[Finding]) -> list[Finding]:
    """Leave out each finding that another in its table explains."""
    explained = defaultdict(list)
    for finding in findings:
        for symptom in RULES[finding.rule].explains:
            explained[finding.table, symptom].append({*finding.columns})
    return [f for f in findings if not any({*f.columns} <= cause for cause in explained.get((f.table, f.rule), ()))]


def is_ignored(finding: Finding, ignores: Iterable[Ignore]) -> bool:
    return any(
        _matches(ignore.rule, [finding.rule, finding.rule.replace("-", "_")])
        and _matches(ignore.table, [str(finding.table), finding.table.name])
        and _matches(ignore.column, finding.columns)
        for ignore in ignores
    )


def _matches(pattern: str | None, names: Iterable[str]) -> bool:
    return pattern is None or any(matches(pattern, name) for name in names)


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Merge the findings that read as one, and put the worst first."""
    crowds = _grouped(findings, lambda f: RULES[f.rule].crowd and not f.rows and (f.related,))
    merged = [one for group in crowds for one in ([_crowd(group)] if len(group) >= _CROWD else group)]
    groups, merged = _grouped(merged, lambda f: RULES[f.rule].together and (f.message, f.columns)), []
    for group in groups:
        widespread = len({finding.table for finding in group}) == len(group) >= _WIDESPREAD
        merged += [_across_tables(group)] if widespread else group
    groups, merged = _grouped(merged, lambda f: RULES[f.rule].together and (f.table, f.also_in)), []
    for group in groups:
        merged += [_in_one_table(group)] if len(group) >= RULES[group[0].rule].together_from else group
    order = list(RULES)
    return tuple(sorted(merged, key=lambda f: (f.severity.rank, order.index(f.rule), -f.rows, f.table, f.columns)))


def _grouped(findings: Iterable[Finding], key: Callable[[Finding], Hashable]) -> Iterable[list[Finding]]:
    """Those of one rule, severity and key. A finding whose key is false stands alone."""
    groups = defaultdict(list)
    for number, finding in enumerate(findings):
        groups[finding.rule, finding.severity, key(finding) or number].append(finding)
    return groups.values()


def _across_tables(group: Sequence[Finding]) -> Finding:
    first, *others = sorted(group, key=lambda finding: (-finding.rows, finding.table))
    return replace(
        first,
        also_in=tuple(sorted(other.table for other in others)),
        command=_lines(finding.command for finding in group),
        changes=_changes(group),
        ways=tuple(way for finding in group for way in finding.ways),
        sql=_lines(finding.sql for finding in group),
    )


def _crowd(group: Sequence[Finding]) -> Finding:
    """The evidence lists them, since the columns differ from table to table."""
    merged = _across_tables(group)
    message, remedy = RULES[merged.rule].crowd
    return replace(
        merged,
        also_in=tuple(sorted({*merged.also_in} - {merged.table})),
        message=message.format(count=len(group), related=merged.related),
        evidence=tuple(f"{finding.table}: {finding.message}." for finding in group),
        remedy=remedy,
    )


def _in_one_table(group: Sequence[Finding]) -> Finding:
    columns = tuple(dict.fromkeys(column for finding in group for column in finding.columns))
    return replace(
        group[0],
        columns=columns,
        message=RULES[group[0].rule].together.format(columns=listed(columns, 4)),
        evidence=tuple(dict.fromkeys(line for finding in group for line in finding.evidence)),
        sql=_lines(finding.sql for finding in group),
        command=_lines(finding.command for finding in group),
        changes=_changes(group),
        ways=tuple(way for finding in group for way in finding.ways),
        examples=tuple(example for finding in group for example in finding.examples),
        offenders=tuple(each for finding in group for each in finding.offenders),
        rows=max(finding.rows for finding in group),
        dependency=None,
        related=None,
    )


def _changes(group: Sequence[Finding]) -> tuple[tuple[TableName, Key | Request], ...]:
    return tuple(dict.fromkeys(change for finding in group for change in finding.changes))


def _lines(texts: Iterable[str | None]) -> str | None:
    return "\n".join(dict.fromkeys(filter(None, texts))) or None
