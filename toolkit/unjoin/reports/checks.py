"""The results of check and verify."""

from collections.abc import Mapping, Sequence
from typing import Any

from unjoin.checks import CheckResult, Comparison, Verification
from unjoin.planning.assumptions import Assumptions
from unjoin.reports.terminal import Screen
from unjoin.text import counted, listed
from unjoin.theory import JD, MVD, Key, Request


def show_check(screen: Screen, result: CheckResult) -> None:
    if result.holds:
        screen.paragraph(f"{result.dependency} holds in {result.table}.", style="green")
        return
    screen.paragraph(f"{result.dependency} fails in {result.table}.", style="bold red")
    screen.paragraph(_failure(result))
    if isinstance(result.dependency, MVD | JD):
        _examples(screen, "Missing", result.witnesses, result.missing_rows, "more than " * result.more_missing)
    elif result.witnesses:
        screen.line()
        screen.line("In conflict:" if sum(result.witness_counts) == result.conflicting_rows else "For example:")
        screen.rows(result.counted_witnesses, indent=2)


def show_assumptions(screen: Screen, assumptions: Assumptions) -> None:
    for result in sorted(assumptions.results, key=lambda each: not each.holds):
        if not result.holds:
            screen.line()
        show_check(screen, result)
    failed, total = sum(not each.holds for each in assumptions.results), len(assumptions.results)
    screen.line()
    verdict = f"{failed} of {counted(total, 'assumption')} {'fails' if failed == 1 else 'fail'}"
    screen.paragraph(f"In {assumptions.config}, {verdict if failed else 'every assumption holds'}.", style="bold")


def _failure(result: CheckResult) -> str:
    dependency = result.dependency
    if isinstance(dependency, JD):
        return f"The join of its parts has {result.lack}."
    if isinstance(dependency, Request):
        lost = counted(result.conflicting_rows, "row has", "rows have")
        return f"{lost} no parent: {dependency.parent} lacks {counted(result.failing_groups, 'value')}."
    lhs = dependency.columns if isinstance(dependency, Key) else dependency.lhs
    where = f", for {counted(result.failing_groups, 'value')} of {listed(lhs)}" if lhs else ""
    if isinstance(dependency, MVD):
        return f"It implies {result.lack}{where}."
    return f"{counted(result.conflicting_rows, 'row')} conflict{where}; at least {result.rows_to_change:,} must change."


def show_verification(screen: Screen, result: Verification) -> None:
    rows = [(str(each.table), f"{each.rows:,}", _verdict(each)) for each in result.tables]
    screen.table(["table", "rows", "result"], rows, right=[1])
    for each in result.tables:
        _examples(screen, f"Lost from {each.table}", each.lost, each.lost_rows)
        _examples(screen, f"Invented in {each.table}", each.invented, each.invented_rows)
        if each.lost and repr(each.lost) == repr(each.invented):
            screen.paragraph("These rows differ in what their text hides, such as a type inside a VARIANT.", indent=2)
        elif changed := _changed_columns(each):
            screen.paragraph(f"These rows differ only in {listed(changed)}.", indent=2)
    screen.line()
    if result.identical:
        screen.line((f"Identical: {counted(sum(each.rows for each in result.tables), 'row')}.", "green"))
    else:
        differing = sum(not each.identical for each in result.tables)
        screen.line((f"Not identical: {differing} of {counted(len(result.tables), 'table')}.", "bold red"))


def _verdict(comparison: Comparison) -> str:
    if comparison.identical:
        return "identical"
    return comparison.problem or f"{comparison.lost_rows:,} lost, {comparison.invented_rows:,} invented"


def _changed_columns(comparison: Comparison) -> list[str]:
    """Where the lost and invented examples are the same rows but for a few columns, those columns."""
    lost, invented = comparison.lost, comparison.invented
    if not lost or len(lost) != len(invented):
        return []
    pairs = list(zip(lost, invented, strict=True))
    changed = [name for name in lost[0] if any(repr(old[name]) != repr(new[name]) for old, new in pairs)]
    return changed if 2 * len(changed) < len(lost[0]) else []


def _examples(screen: Screen, title: str, rows: Sequence[Mapping[str, Any]], total: int, bound: str = "") -> None:
    if rows:
        screen.line()
        screen.paragraph(f"{title}:" if len(rows) == total else f"{title} ({len(rows)} of {bound}{total:,}):")
        screen.rows(rows, indent=2)
