"""The words for each change of a plan, which its page, its Markdown and its SARIF share."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from unjoin.changes.key import Surrogate
from unjoin.errors import QueryError, UnjoinError
from unjoin.migration import Plan, TablePlan
from unjoin.migration.items import Item, items_of
from unjoin.migration.previews import Preview, Previews, Row
from unjoin.planning.design import ChildDesign, ExplainedSplit
from unjoin.reports import plan_wording as wording
from unjoin.reports.audit import example_tables
from unjoin.schema import Part
from unjoin.text import counted
from unjoin.theory.dependencies import spell


@dataclass(frozen=True)
class Described:
    item: Item
    title: str
    sentences: tuple[str, ...]
    odd: tuple[str, ...]
    """How many of its cells go to the table of exceptions, a sentence for each column."""
    preview: Preview | None = None
    odd_cells: Sequence[Sequence[Row]] = ()


def described(plan: Plan, *, with_rows: bool = True) -> list[tuple[TablePlan, list[Described]]]:
    """Rows are shown where the source can still be read."""
    with ExitStack() as stack:
        try:
            is_wanted = with_rows and plan.plans and not plan.is_redacted
            previews = Previews(plan.life.ddl) if is_wanted and stack.enter_context(plan.reopened()) else None
        except UnjoinError:
            previews = None
        return [(each, [_described(each, item, previews) for item in items_of(plan, each)]) for each in plan.plans]


def _described(table: TablePlan, item: Item, previews: Previews | None) -> Described:
    title, *sentences = _words(item)
    title += f", in {item.design.source.name}" * (item.design is not table.design)
    odd = tuple(wording.odd_cells(table, item.odd))
    try:
        rows = (previews.of(item), [*example_tables(previews.odd_cells(item))]) if previews else (None, [])
    except QueryError:  # the table has changed since
        rows = None, []
    return Described(item, title, tuple(sentences), odd, *rows)


def _words(item: Item) -> Iterator[str]:
    """A title, and then sentences."""
    match change := item.what:
        case ExplainedSplit():
            yield from (str(change.dependency), wording.meaning(change), wording.evidence(change, label=""))
            for part in item.parts:
                if part.surrogate:
                    yield f"{part.table} also gets the number {part.spelling(part.surrogate)}, for rows to refer to."
        case Part():
            yield f"lookup({spell(change.key)})"
            yield f"Its {counted(change.rows, 'value')} move to a table, and rows refer to them by number."
        case ChildDesign():
            yield from (str(change.extraction), wording.extraction(change))
        case Surrogate():
            yield from (str(change), "No columns identify a row. The number also keeps the rows that repeat.")
        case _:
            yield from (str(change), *[f"{change.meaning}."] * bool(change.meaning))
