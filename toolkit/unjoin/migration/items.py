"""A plan as the single changes that a reader judges, each with the statement that accepts or rejects it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from unjoin.changes import AddIndex, AddKey, AddLink, Change, DropIndex, Move
from unjoin.changes.key import Surrogate
from unjoin.changes.link import MISSING_PARENT
from unjoin.changes.steps import CellStep, Conversion
from unjoin.migration.plan import Plan, TablePlan
from unjoin.planning.consequences import refused_by
from unjoin.planning.design import ChildDesign, Design, ExplainedSplit
from unjoin.planning.naming import naming_of
from unjoin.planning.outline import Piece
from unjoin.planning.unfolding import nested_items
from unjoin.schema import Part, Role, Table, TableName
from unjoin.theory import Dependency, Key, Request
from unjoin.theory.dependencies import Columns, spell
from unjoin.theory.requests import DROP_INDEX

Statement = Dependency | Request


@dataclass(frozen=True)
class Named:
    """Something that a change makes, and that the user may name."""

    name: str
    """Empty for a constraint whose name is left to unjoin."""
    known_by: Columns | str
    """What stands for it under `names` in unjoin.toml. Empty if nothing can."""
    table: TableName | None = None
    """If it is a table."""


@dataclass(frozen=True, eq=False)
class Item:
    kind: str
    source: TableName
    what: ExplainedSplit | Part | ChildDesign | Conversion | Change
    """A part stands for a lookup."""
    design: Design
    """That of the table or the child which it works on."""
    statement: Statement | None = None
    """None if no statement can reject it."""
    can_assume: bool = True
    """False where to assume it would ask for something else than the plan has."""
    makes: tuple[Named, ...] = ()
    refuses: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    """The entities or factors that a split leaves."""
    together: Columns = ()
    """What must stay in one table if it is rejected. Or else weaker dependencies would take the same columns out."""
    within: "Item | None" = None
    """The change that makes the columns or the table which it works on."""

    @property
    def columns(self) -> Columns:
        match self.what:
            case ExplainedSplit(dependency):
                return dependency.columns
            case ChildDesign(extraction):
                return extraction.columns
        return getattr(self.what, "columns", ())

    @property
    def odd(self) -> Columns:
        """The columns that it leaves some cells of to the table of exceptions."""
        if isinstance(self.what, ExplainedSplit):
            return tuple(name for part in self.parts for name in part.odd if name in self.design.odd)
        is_of_cells = isinstance(self.what, ChildDesign | Conversion)
        return tuple(name for name in self.columns if is_of_cells and name in self.design.irregular)


def items_of(plan: Plan, table: TablePlan) -> list[Item]:
    """In the order in which they are made."""
    items = list(_moves(plan, table, table.design, None))
    for change in table.parts:
        if isinstance(change, Change) and not isinstance(change, Move):
            item = _declared(plan, table, change)
            makers = (each for each in reversed(items) if _gives(each, change, item.columns))
            items.append(replace(item, within=next(makers, None)))
    return items


def _steerable(item: Item, table: Table) -> Item:
    """A statement goes to the first table that has its columns, so none reaches a child's namesakes of them."""
    if item.design.table is table or not table.has(item.columns):
        return item
    makes = (replace(each, known_by=(each.name,)) if isinstance(each.known_by, str) else each for each in item.makes)
    return replace(item, statement=None, makes=tuple(makes))


def part_for(design: Design, piece: Piece) -> Part | None:
    """The part that is left of a piece in the end, unless it is divided into others."""
    parts = (part for part in design.decomposition.parts if part.role is piece.role)
    return next((part for part in parts if part.role is Role.MAIN or {*part.key} == {*piece.key}), None)


def _moves(plan: Plan, table: TablePlan, design: Design, parent: Item | None) -> Iterator[Item]:
    source, makers = table.design.source.name, dict[str, Item]()

    # A list's objects are taken apart with it.
    items = (
        [nest.columns for nest in nested_items(parent.what.extraction)]
        if parent and isinstance(parent.what, ChildDesign)
        else []
    )

    def within(columns: Columns) -> Item | None:
        return next((makers[name] for name in columns if name in makers), parent)

    for step in design.reshaping.conversions if design.reshaping else ():
        request = None if step.columns in items else _request(step)
        item = Item(step.kind, source, step, design, request, within=within(step.columns))
        yield (
            item := _numbering(plan, item, step)
            if isinstance(step, Surrogate)
            else _steerable(item, table.design.table)
        )
        makers |= {column.name: item for column in step.produced if column.name not in step.columns}
    split: set[Part] = set()
    for each in design.splits:
        pieces = (piece for piece in each.after if piece.role is Role.FACTOR or piece.key != each.before.key)
        parts = [part for piece in pieces if piece.role is not Role.MAIN and (part := part_for(design, piece))]
        split.update(parts)
        is_exact = design.odd.keys().isdisjoint(each.dependency.columns)
        item = Item("split", source, each, design, each.dependency, is_exact, within=within(each.dependency.columns))
        yield _steerable(_making(replace(item, together=_staying(design, parts)), parts), table.design.table)
    for part in (part for part in design.decomposition.parts if part.is_lookup and part not in split):
        yield _making(Item("split", source, part, design, within=within(part.key)), [part])
    for branch in design.branches:
        cells, name = branch.extraction, branch.design.source.name
        request = _request(cells)
        child = Named(name.name, str(request), name)
        needs, request = within(cells.columns + branch.owner), None if cells.columns in items else request
        item = Item(cells.kind, source, branch, design, request, makes=(child,), within=needs)
        item = replace(item, refuses=(f"in {name}, a repeated ({spell(branch.design.table.keys[0])})", MISSING_PARENT))
        yield (item := _steerable(item, table.design.table))
        yield from _moves(plan, table, branch.design, item)


def _staying(design: Design, parts: list[Part]) -> Columns:
    """An entity's columns, with the key of the part that refers to it."""
    if len(parts) != 1 or parts[0].role is not Role.ENTITY:
        return ()
    everything, conversions = design.decomposition.parts, design.reshaping.conversions if design.reshaping else ()
    holder = next((part for part in everything if parts[0].name in part.references), everything[0])
    numbers = {each.column.name for each in conversions if isinstance(each, Surrogate)}
    key = holder.key if holder.key and numbers.isdisjoint(holder.key) else holder.columns
    return tuple(name for name in dict.fromkeys(key + parts[0].columns) if name not in numbers)


def _numbering(plan: Plan, item: Item, step: Surrogate) -> Item:
    """Statements call a surrogate by the name that was proposed for it."""
    name, labels = step.column.name, (each for table in plan.designs.steering.tables for each in table.labels)
    key = Key(next((each.columns for own, each in labels if (own, each.kind) == (name, "key")), (name,)))
    return replace(item, statement=key, can_assume=False, makes=(Named(name, str(key)),))


def _request(step: CellStep) -> Request | None:
    return Request(step.kind, step.columns) if step.columns else None


def _making(item: Item, parts: list[Part]) -> Item:
    """A table that has several roles goes by its own name, since to name one role would set that apart.

    So does one whose key is called as the list that it comes from, since that column stands for the child table.
    """
    decomposition, schema = item.design.decomposition, item.source.schema
    lists = (
        {name.casefold() for name in item.within.columns}
        if item.within and isinstance(item.within.what, ChildDesign)
        else set()
    )

    def named(part: Part) -> Named:
        choices = ([] if part.shared else [naming_of(decomposition, part, "").columns]) + [(part.table,)]
        known_by = next((each for each in choices if not lists.issuperset(map(str.casefold, each))), ())
        return Named(part.table, known_by, TableName(part.table, schema))

    built = [part for part in parts if part.shared or not part.existing]
    refusals = (refused_by(decomposition, decomposition.roles(part.table)[0]) for part in built)
    refuses = tuple(each for each in refusals if each in item.design.refuses)
    if any(part.role is Role.ENTITY for part in parts) and item.design.refuses:
        refuses += (MISSING_PARENT,)
    return replace(item, parts=tuple(parts), makes=tuple(map(named, built)), refuses=refuses)


def _declared(plan: Plan, table: TablePlan, change: Change) -> Item:
    """Where a kind is asked for by name, to assume one change of it would leave out the others."""
    can_assume = not plan.designs.steering.insists(change.kind)
    item = Item(change.kind, table.design.source.name, change, table.design, refuses=change.refuses)
    statement: Statement
    match change:
        case AddKey():
            statement, name = Key(change.columns), change.name
        case AddLink():
            statement, name = Request("link", change.columns), change.name
            if change.parent == change.old_parent and change.parent in plan.catalog.by_name and not change.like:
                parent = plan.catalog.spelling(change.parent)
                statement = replace(statement, parent=parent, parent_columns=change.parent_columns)
            else:
                can_assume = False
        case AddIndex():
            statement, name = Request("index", change.index.mentions), change.index.name
        case DropIndex():
            return replace(item, statement=Request(DROP_INDEX, (change.index.name,)), can_assume=can_assume)
        case _:
            return item
    known_by = str(Request(change.kind, statement.columns))
    makes = (Named(name or "", known_by),) * table.design.table.has(statement.columns)
    return replace(item, statement=statement, can_assume=can_assume, makes=makes)


def _gives(item: Item, change: Change, columns: Columns) -> bool:
    """Whether a change needs a column or a parent that an earlier one makes."""
    if isinstance(item.what, Conversion):
        return any(each.name in columns and each.name not in item.what.columns for each in item.what.produced)
    if isinstance(item.what, ChildDesign):
        return item.what.design.source.name == change.source.name
    return isinstance(change, AddLink) and any(each.table == change.parent for each in item.makes)
