"""A plan as one HTML page, on which its reader accepts, rejects and renames."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from unjoin.documents import document
from unjoin.migration import Plan, TablePlan
from unjoin.migration.items import Item, Named
from unjoin.migration.previews import Rows
from unjoin.migration.proposal import Proposal
from unjoin.planning.design import ExplainedSplit
from unjoin.reports import diagrams, pages
from unjoin.reports import plan_wording as wording
from unjoin.reports.diagrams import Box, Diagram
from unjoin.reports.items import Described, described
from unjoin.reports.outlines import sql_of
from unjoin.reports.pages import Grid, slug
from unjoin.reports.steering_file import steering_file
from unjoin.schema import TableName
from unjoin.sources import reading_of
from unjoin.text import IN_PYTHON, command_line, fresh, printable
from unjoin.text.words import plural
from unjoin.theory import FD, MVD

_MOST_OPEN = 8
"""Changes, past which each begins folded."""


@dataclass(frozen=True)
class Card:
    """One change."""

    anchor: str
    change: Described
    before: tuple[str, Grid] | None
    after: Sequence[tuple[str, Grid]]
    """Rows, each under the name of their table."""

    @property
    def item(self) -> Item:
        return self.change.item


@dataclass(frozen=True)
class Section:
    """One table that changes."""

    plan: TablePlan
    drawn: tuple[Box, Diagram] | None
    cards: Sequence[Card]


def plan_page(plan: Plan) -> str:
    proposal, anchors = Proposal.of(plan), dict[Item, str]()
    sections = [_section(proposal, table, own, anchors) for table, own in described(plan)]
    names = {_id_of(anchor, named): (item, named) for item, anchor in reversed(anchors.items()) for named in item.makes}
    names = dict(reversed(names.items()))
    file = steering_file(plan, {anchor: item for item, anchor in anchors.items()}, names)
    arguments = [*plan.engine.arguments, *map(plan.catalog.spelling, plan.designs.named)]
    config = ["--config", "unjoin.toml"] * (arguments[0] == IN_PYTHON)  # which only the command line finds by itself
    normalize = command_line("normalize", arguments, [*config, "-o", "new.db"])
    rows = plan.designs.rows
    tables = [table for table in plan.catalog.select() if table.name in rows or not plan.designs.named]
    has_schema = len(tables) > 1
    return pages.render(
        "plan.html",
        plan=plan,
        wording=wording,
        plural=plural,
        grid_of=pages.grid,
        title=pages.title_of(plan.engine.label),
        is_redacted=plan.is_redacted,
        sections=sections,
        is_open=len(anchors) <= _MOST_OPEN,
        kinds=Counter(item.kind for item in anchors),
        new_tables=len({each.table for own in proposal.made.values() for each in own} - plan.catalog.by_name.keys()),
        tables=len(tables),
        skipped=plan.skipped,
        now=diagrams.schema(tables, rows, (), proposal) if has_schema else None,
        planned=diagrams.proposed_schema(tables, rows, (), proposal) if has_schema and plan.plans else None,
        cautions=[*reading.cautions()] if (reading := reading_of(plan.engine)) else [],
        id_of=_id_of,
        file=file,
        steering={
            "lines": document(file.lines),
            "changes": {anchor: _state(item, anchor, anchors) for item, anchor in anchors.items()},
            "names": {key: {"name": n.name, "isChosen": key in file.chosen} for key, (_, n) in names.items()},
            "exceptions": dict(_exceptions(sections)),
            "taken": sorted({*plan.catalog.object_names, *_new_names(plan)}),
        },
        again=command_line("plan", arguments, [*config, "-o", "plan.html"]),
        sql=sql_of(plan, command_line("plan", arguments, [*config, "-o", "migrations"]), normalize),
    )


def _id_of(anchor: str, named: Named) -> str:
    """A table that several changes make has one."""
    return printable(str(named.table)) if named.table else anchor


def _state(item: Item, anchor: str, anchors: Mapping[Item, str]) -> dict[str, object]:
    return {"within": item.within and anchors[item.within], "makes": [_id_of(anchor, each) for each in item.makes]}


def _exceptions(sections: Sequence[Section]) -> Iterator[tuple[str, list[str]]]:
    """Each table of exceptions, with the changes whose cells it has."""
    for section in sections:
        for table in (table for table in section.plan.tables if table.role == "exceptions"):
            yield printable(str(table.table)), [card.anchor for card in section.cards if card.item.odd]


def _new_names(plan: Plan) -> Iterator[str]:
    """Those that the reader cannot change."""
    for each in plan.plans:
        names = [table.name for table in each.tables if table.role in ("main", "exceptions")]
        yield from map(str.casefold, names + ([each.lineage.flat.name] if each.lineage else []))


def _section(proposal: Proposal, plan: TablePlan, changes: Sequence[Described], anchors: dict[Item, str]) -> Section:
    name, cards = plan.design.source.name, []
    drawn = diagrams.before(proposal, plan.design.table, plan.design.rows), diagrams.after(proposal, name)
    boxes = {box.name: box for box in drawn[1].boxes}
    for change in changes:
        item = change.item
        anchors[item] = fresh(f"{item.kind}.{slug(name)}.{pages.digest(*sorted(item.columns))}", anchors.values())
        cards.append(_card(proposal, anchors[item], change, boxes))
    return Section(plan, drawn if wording.is_divided(plan) else None, cards)


def _card(proposal: Proposal, anchor: str, change: Described, boxes: Mapping[str, Box]) -> Card:
    """A column has the colour that it has in the diagram."""
    if not (preview := change.preview):
        return Card(anchor, change, None, ())

    def name_of(table: TableName | None) -> str:
        return proposal.name_of(table) if table and table in proposal.tables else ""

    def colours(rows: Rows) -> dict[str, int]:
        box = boxes.get(name_of(rows.table))
        return {name: box.tints.get(name, box.tint) if box else 0 for name in rows.rows[0]}

    after = [rows for rows in preview.after if rows.rows]
    moved = {name: tint for rows in after for name, tint in colours(rows).items()}
    for name in preview.before.rows[0].keys() - moved.keys():  # it has another name or form in the last of the tables
        moved[name] = [0, *colours(after[-1]).values()][-1] if after else 0
    before, marks = preview.before, pages.repeats(preview.before.rows, _facts(change.item))
    old = pages.grid(before.rows, key=before.key, tints=moved, is_marked=marks)
    new = [(name_of(rows.table), pages.grid(rows.rows, key=rows.key, tints=colours(rows))) for rows in after]
    return Card(anchor, change, (str(before.table), old), new)


def _facts(item: Item) -> dict[str, Sequence[str]]:
    """For each column that a split will store once, the columns that it is stored with."""
    dependency = item.what.dependency if isinstance(item.what, ExplainedSplit) else None
    sides = (
        (dependency.rhs,) if isinstance(dependency, FD) else dependency.blocks if isinstance(dependency, MVD) else ()
    )
    return {name: dependency.lhs + side for side in sides for name in side} if dependency else {}
