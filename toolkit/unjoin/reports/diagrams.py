"""Tables and the references between them, as boxes and arrows that any format can draw."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from unjoin.audit.findings import Link, type_name
from unjoin.migration.proposal import Proposal
from unjoin.schema import Role, Table, TableName

_CHANGED, _NEW = 1, 2
"""Tints in the diagram of a whole schema."""


@dataclass(frozen=True)
class BoxColumn:
    name: str
    type: str
    is_key: bool = False
    parent: str = ""
    """The table that it refers to."""
    tint: int = 0
    goes_to: str = ""
    """The new table that takes it."""

    @property
    def marks(self) -> str:
        return " ".join(["PK"] * self.is_key + ["FK"] * bool(self.parent))


@dataclass(frozen=True)
class Box:
    name: str
    rows: int | None
    fields: tuple[BoxColumn, ...]
    tint: int = 0
    hidden: int = 0
    """Columns left out."""

    @property
    def tints(self) -> dict[str, int]:
        return {field.name: field.tint for field in self.fields}


@dataclass(frozen=True)
class Arrow:
    child: str
    column: str
    parent: str
    is_declared: bool = True
    is_join: bool = False
    """Between the factors of an MVD, where neither side is a key."""


@dataclass(frozen=True)
class Diagram:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...] = ()

    @property
    def links(self) -> list[tuple[str, str, bool]]:
        return [(arrow.child, arrow.parent, arrow.is_declared) for arrow in self.arrows]

    @property
    def has_guesses(self) -> bool:
        return not all(arrow.is_declared for arrow in self.arrows)

    def keys_only(self) -> "Diagram":
        def cut(box: Box) -> Box:
            kept = tuple(field for field in box.fields if field.marks)
            return replace(box, fields=kept, hidden=len(box.fields) - len(kept))

        return replace(self, boxes=tuple(map(cut, self.boxes)))

    def names_only(self) -> "Diagram":
        """With one arrow for all the references from one table to another."""
        arrows = {(each.child, each.parent): each for each in sorted(self.arrows, key=lambda each: each.is_declared)}
        return Diagram(tuple(replace(box, rows=None, fields=()) for box in self.boxes), tuple(arrows.values()))

    def components(self) -> list["Diagram"]:
        """The groups of boxes that arrows connect, largest first."""
        groups = {box.name: frozenset([box.name]) for box in self.boxes}
        for arrow in self.arrows:
            joined = groups[arrow.child] | groups[arrow.parent]
            groups |= dict.fromkeys(joined, joined)
        return [
            Diagram(
                tuple(box for box in self.boxes if box.name in names),
                tuple(arrow for arrow in self.arrows if arrow.child in names),
            )
            for names in sorted(dict.fromkeys(groups.values()), key=len, reverse=True)
        ]


def before(proposal: Proposal, source: Table, rows: int) -> Box:
    """An old table, each column in the colour of the table that it goes to."""
    made, tints = proposal.made[source.name], _tints(proposal, source.name)
    homes = {name: table.table for name, table in proposal.owners(source.name).items()}
    staying = proposal.tables[source.name].column_names if made[0].role is Role.MAIN else ()

    def placed(field: BoxColumn) -> BoxColumn:
        home = homes.get(field.name)
        leaves = home is not None and home != source.name and field.name not in staying
        return replace(field, tint=tints[home], goes_to=proposal.name_of(home) * leaves) if home else field

    box = _box(source, rows, _declared(source))
    return replace(box, fields=tuple(map(placed, box.fields)))


def after(proposal: Proposal, source: TableName) -> Diagram:
    """The tables that one old table becomes. A reference has the colour of its parent."""
    tints = {proposal.name_of(name): tint for name, tint in _tints(proposal, source).items()}
    boxes, arrows = [], list(_joins(proposal, source))
    for planned in proposal.made[source]:
        table = proposal.tables[planned.table]
        links = sorted(_declared(table), key=lambda link: str(link.parent) not in tints)
        box = _box(table, planned.rows, links)
        tint = tints[box.name]
        fields = tuple(replace(field, tint=tints.get(field.parent, tint)) for field in box.fields)
        boxes.append(replace(box, tint=tint, fields=fields))
        arrows += _arrows(links)
    return _connected(boxes, arrows)


def schema(
    tables: Iterable[Table], rows: Mapping[TableName, int], guesses: Sequence[Link], proposal: Proposal | None
) -> Diagram:
    """Some tables as they are. `guesses` are the foreign keys that are likely and not declared."""
    return _schema(tables, rows, guesses, lambda table: _CHANGED * bool(proposal and table.name in proposal.made))


def proposed_schema(
    tables: Iterable[Table], rows: Mapping[TableName, int], guesses: Sequence[Link], proposal: Proposal
) -> Diagram:
    """The same tables as a plan would leave them, and those that it adds."""
    old = [table.name for table in tables]
    made = {table.table: table for own in reversed(list(proposal.made.values())) for table in own}
    after = {name: proposal.tables[name] for name in (*old, *made) if name in made or name not in proposal.made}
    tints = {after[name].name: _CHANGED if name in proposal.made else _NEW * (name not in old) for name in made}
    counts = {name: table.rows for name, table in made.items()} | dict(rows)
    sizes = {table.name: counts[name] for name, table in after.items() if name in counts}

    def successor(source: TableName, columns: Sequence[str]) -> TableName | None:
        names = [table.table for table in proposal.made.get(source, ())] or [source]
        return next((after[n].name for n in names if n in after and {*columns} <= {*after[n].column_names}), None)

    ends = ((link, successor(link.table, link.columns), successor(link.parent, ())) for link in guesses)
    moved = [replace(link, table=child, parent=parent) for link, child, parent in ends if child and parent]
    drawn = _schema(after.values(), sizes, moved, lambda table: tints.get(table.name, 0))
    joins = (join for name in proposal.made for join in _joins(proposal, name))
    return _connected(drawn.boxes, [*drawn.arrows, *joins])


def _schema(
    tables: Iterable[Table], rows: Mapping[TableName, int], guesses: Sequence[Link], tint: Callable[[Table], int]
) -> Diagram:
    boxes, arrows = [], list[Arrow]()
    for table in sorted(tables, key=lambda table: str(table.name)):
        links = _declared(table)
        referring = {frozenset(link.columns) for link in links}
        links += (link for link in guesses if link.table == table.name and frozenset(link.columns) not in referring)
        boxes.append(replace(_box(table, rows.get(table.name), links), tint=tint(table)))
        arrows += _arrows(links)
    return _connected(boxes, arrows)


def _tints(proposal: Proposal, source: TableName) -> dict[TableName, int]:
    made = proposal.made[source]
    return {table.table: number for number, table in enumerate(made, made[0].role is not Role.MAIN)}


def _joins(proposal: Proposal, source: TableName) -> Iterable[Arrow]:
    factors = [table for table in proposal.made[source] if table.role is Role.FACTOR]
    for other in factors[1:]:
        shared = next((name for name in other.stored_columns if name in factors[0].stored_columns), "")
        yield Arrow(proposal.name_of(factors[0].table), shared, proposal.name_of(other.table), is_join=True)


def _declared(table: Table) -> list[Link]:
    return [Link(table.name, key.columns, key.parent) for key in table.foreign_keys]


def _arrows(links: Iterable[Link]) -> Iterable[Arrow]:
    return (Arrow(str(link.table), link.columns[0], str(link.parent), link.declared) for link in links)


def _box(table: Table, rows: int | None, links: Sequence[Link]) -> Box:
    key = table.primary_key.columns if table.primary_key else ()
    parents = {name: str(link.parent) for link in reversed(links) for name in link.columns}
    fields = (BoxColumn(c.name, type_name(c), c.name in key, parents.get(c.name, "")) for c in table.columns)
    return Box(str(table.name), rows, tuple(fields))


def _connected(boxes: Sequence[Box], arrows: Iterable[Arrow]) -> Diagram:
    """Without the arrows that lead out of it."""
    names = {box.name for box in boxes}
    return Diagram(tuple(boxes), tuple(dict.fromkeys(each for each in arrows if {each.child, each.parent} <= names)))
