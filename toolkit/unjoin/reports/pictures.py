"""Places a diagram's boxes and arrows with Graphviz, which is given only sizes: the page draws the text itself."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len, set_cell_size

from unjoin.errors import import_extra
from unjoin.reports.diagrams import Arrow, Box, BoxColumn, Diagram
from unjoin.text import counted, printable

HEADER, ROW = 28, 20
"""Heights, in pixels."""
LANE = 26
"""Columns of a table, past which they stand in several lanes side by side."""
_MOST_LANES = 3
_CHARACTER, _SMALL_CHARACTER = 7.3, 6.7
"""The widths of monospaced characters of 12 px and 11 px."""
_LONGEST_NAME = 40
_MARGIN, _GAP = 2, 18
_PAGE = 1150
"""The width that a page has for a diagram."""
_WIDEST, _TALLEST = _PAGE / 0.85, 1300
"""Of a diagram that can be taken in whole, with text of 10 px."""
_BESIDE = 370
"""What the old table takes of the page, where it stands beside the new ones."""
_MOST_IN_FULL, _MOST_WITH_KEYS, _MOST_BOXES = 16, 40, 150

Point = tuple[float, float]


@dataclass(frozen=True)
class PlacedColumn:
    field: BoxColumn
    x: int
    y: int


@dataclass(frozen=True)
class PlacedBox:
    box: Box
    width: int
    height: int
    spots: tuple[PlacedColumn, ...]
    x: float = 0
    y: float = 0

    @property
    def room(self) -> int:
        """The characters that its name may have."""
        return int((self.width - 26 - len(size(self.box)) * _SMALL_CHARACTER) / _CHARACTER)


@dataclass(frozen=True)
class PlacedArrow:
    arrow: Arrow
    points: tuple[Point, ...]
    """Of a cubic spline."""

    @property
    def path(self) -> str:
        start, *rest = (f"{x:.1f},{y:.1f}" for x, y in self.points)
        return f"M{start} C{' '.join(rest)}"

    @property
    def tip(self) -> str:
        (x, y), is_loop = self.points[-1], self.arrow.child == self.arrow.parent
        return f"M{x:.1f},{y:.1f}l{8 if is_loop else -8},-3.5v7z"


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    boxes: tuple[PlacedBox, ...]
    arrows: tuple[PlacedArrow, ...]
    is_whole: bool = False
    """Whether it has every column."""


def label(name: str) -> str:
    name = printable(name)
    return name if cell_len(name) <= _LONGEST_NAME else set_cell_size(name, _LONGEST_NAME - 1) + "…"


def size(box: Box) -> str:
    return "" if box.rows is None else counted(box.rows, "row")


def fitted(diagram: Diagram) -> Picture | None:
    """With every column, or only keys, or only names: the most that can be read at once. None if it is too large."""
    tables = len(diagram.boxes)
    if tables > _MOST_BOXES:
        return None
    if tables <= _MOST_IN_FULL and (picture := lay_out(diagram)).width <= _WIDEST:
        return replace(picture, is_whole=True)
    brief = lay_out(diagram.keys_only()) if tables <= _MOST_WITH_KEYS else None
    if brief and brief.width <= _WIDEST and brief.height <= _TALLEST:
        return brief
    return lay_out(diagram.names_only())


def fits_beside(before: Box, after: Picture | None) -> bool:
    if after is None or 0.9 * after.width > _PAGE - _BESIDE:
        return False
    return len(before.fields) <= max(LANE, 1.4 * after.height / ROW)


def lay_out(diagram: Diagram) -> Picture:
    """Each connected group is laid out by itself, and the groups are set in rows like words."""
    groups = [*map(_connected, diagram.components())]
    first_alone = next((group for group in groups if not group.boxes[1:]), None)
    room = max([_PAGE, *(group.width for group in groups)])
    boxes, arrows, (left, top, right, bottom) = list[PlacedBox](), list[PlacedArrow](), (0, 0, 0, 0)
    for group in groups:
        if left + group.width > room or (left and group is first_alone):
            left, top = 0, bottom + _GAP
        boxes += (replace(box, x=round(box.x + left, 1), y=round(box.y + top, 1)) for box in group.boxes)
        arrows += (replace(each, points=tuple((x + left, y + top) for x, y in each.points)) for each in group.arrows)
        right, bottom = max(right, left + group.width), max(bottom, top + group.height)
        left += group.width + _GAP
    return Picture(right, bottom, tuple(boxes), tuple(arrows))


def _connected(diagram: Diagram) -> Picture:
    graphviz = import_extra("pygraphviz", "html", "a diagram")
    boxes = {box.name: _sized(box) for box in diagram.boxes}
    if not diagram.arrows:
        [alone] = boxes.values()
        placed = replace(alone, x=_MARGIN, y=_MARGIN)
        return Picture(alone.width + 2 * _MARGIN, alone.height + 2 * _MARGIN, (placed,), ())
    fan_in = max(Counter(arrow.parent for arrow in diagram.arrows).values())
    graph = graphviz.AGraph(directed=True, strict=False, rankdir="LR", nodesep=0.2)
    graph.graph_attr["ranksep"] = min(max(0.5, 0.07 * fan_in), 1.2)
    nodes = {name: f"n{number}" for number, name in enumerate(boxes)}
    for name, box in boxes.items():
        graph.add_node(nodes[name], shape="plain", label=_ports(box))
    for number, arrow in enumerate(diagram.arrows):
        row = next((f"y{spot.y}" for spot in boxes[arrow.child].spots if spot.field.name == arrow.column), "top")
        head = "top:e" if arrow.child == arrow.parent else "top:w"
        ends = {"tailport": f"{row}:e", "headport": head, "arrowhead": "none"}
        graph.add_edge(nodes[arrow.child], nodes[arrow.parent], key=str(number), **ends)
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.split(","))
        return x - left + _MARGIN, top - y + _MARGIN

    for name, box in boxes.items():
        x, y = point(graph.get_node(nodes[name]).attr["pos"])
        boxes[name] = replace(box, x=x - box.width / 2, y=y - box.height / 2)
    arrows = (
        PlacedArrow(arrow, tuple(map(point, spline.split())))
        for number, arrow in enumerate(diagram.arrows)
        if (spline := graph.get_edge(nodes[arrow.child], nodes[arrow.parent], str(number)).attr["pos"])
    )
    width, height = (round(extent + 2 * _MARGIN) for extent in (right - left, top - bottom))
    return Picture(width, height, tuple(boxes.values()), tuple(arrows))


def _sized(box: Box) -> PlacedBox:
    """A long table has its keys and references at the top, where arrows can reach them, and the rest in lanes."""
    lanes = min(math.ceil(len(box.fields) / LANE), _MOST_LANES)
    first = [field for field in box.fields if lanes < 2 or field.marks]
    others = [field for field in box.fields if lanes > 1 and not field.marks]
    depth, lane = math.ceil(len(others) / max(lanes, 1)), _widest(others)
    spots = [PlacedColumn(field, 0, HEADER + ROW * row) for row, field in enumerate(first)]
    spots += (
        PlacedColumn(f, lane * (n // depth), HEADER + ROW * (len(first) + n % depth)) for n, f in enumerate(others)
    )
    title = cell_len(label(box.name)) * _CHARACTER + len(size(box)) * _SMALL_CHARACTER + (34 if size(box) else 22)
    width = round(max(title, _widest(first), lanes * lane, 110 * bool(box.hidden)))
    return PlacedBox(box, width, HEADER + ROW * (len(first) + depth + bool(box.hidden)), tuple(spots))


def _widest(fields: Sequence[BoxColumn]) -> int:
    lengths = (cell_len(f"{label(field.name)} {field.marks}".rstrip()) for field in fields)
    return round(max((length * _CHARACTER + 22 for length in lengths), default=0))


def _ports(box: PlacedBox) -> str:
    """An empty table of the box's size, with a port at each row."""
    heights = {"top": HEADER} | {f"y{y}": ROW for y in range(HEADER, box.height, ROW)}
    cells = (
        f'<TR><TD PORT="{port}" WIDTH="{box.width}" HEIGHT="{height}" FIXEDSIZE="TRUE"></TD></TR>'
        for port, height in heights.items()
    )
    return f'<<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0">{"".join(cells)}</TABLE>>'
