"""Places a diagram's boxes and arrows with Graphviz, which is given only sizes: the page draws the text itself."""

from collections import Counter
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from unjoin.errors import import_extra
from unjoin.reports.diagrams import Arrow, Box, Diagram
from unjoin.text import counted, printable

HEADER, ROW = 30, 20
"""Heights, in pixels."""
_CHARACTER = 7.3
"""The width of a 12 px monospaced character."""
_LONGEST_NAME = 32
_MARGIN = 6


@dataclass(frozen=True)
class PlacedBox:
    box: Box
    x: float
    y: float
    width: int
    height: int


@dataclass(frozen=True)
class PlacedArrow:
    arrow: Arrow
    path: str
    """SVG path data."""


@dataclass(frozen=True)
class Picture:
    width: float
    height: float
    boxes: tuple[PlacedBox, ...]
    arrows: tuple[PlacedArrow, ...]


def label(name: str) -> str:
    name = printable(name)
    return name if cell_len(name) <= _LONGEST_NAME else set_cell_size(name, _LONGEST_NAME - 1) + "…"


def lay_out(diagram: Diagram) -> Picture:
    graphviz = import_extra("pygraphviz", "html", "the HTML report")
    fan_in = max(Counter(arrow.parent for arrow in diagram.arrows).values(), default=0)
    graph = graphviz.AGraph(directed=True, strict=False, rankdir="LR", nodesep=0.25)
    graph.graph_attr["ranksep"] = min(max(0.55, 0.14 * fan_in), 2.5)
    nodes = {box.name: f"n{number}" for number, box in enumerate(diagram.boxes)}
    ports = {box.name: {field.name: f"f{row}" for row, field in enumerate(box.fields)} for box in diagram.boxes}
    for box in diagram.boxes:
        graph.add_node(nodes[box.name], shape="plain", label=_ports(box))
    for number, arrow in enumerate(diagram.arrows):
        graph.add_edge(
            nodes[arrow.child],
            nodes[arrow.parent],
            key=str(number),
            tailport=f"{ports[arrow.child].get(arrow.column, 'top')}:e",
            headport="top:e" if arrow.child == arrow.parent else "top:w",
            arrowhead="none",
        )
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(","))
        return round(x - left + _MARGIN, 1), round(top - y + _MARGIN, 1)

    boxes = []
    for box in diagram.boxes:
        (x, y), width, height = point(graph.get_node(nodes[box.name]).attr["pos"]), _width(box), _height(box)
        boxes.append(PlacedBox(box, round(x - width / 2, 1), round(y - height / 2, 1), width, height))
    arrows = []
    for number, arrow in enumerate(diagram.arrows):
        spline = graph.get_edge(nodes[arrow.child], nodes[arrow.parent], str(number)).attr["pos"]
        if spline:
            start, *rest = ("{},{}".format(*point(text)) for text in spline.split())
            arrows.append(PlacedArrow(arrow, f"M{start} C{' '.join(rest)}"))
    return Picture(round(right - left + 2 * _MARGIN), round(top - bottom + 2 * _MARGIN), tuple(boxes), tuple(arrows))


def _width(box: Box) -> int:
    title = cell_len(label(box.name)) + 0.9 * len(counted(box.rows, "row")) + 2
    fields = (cell_len(label(field.name)) + 7 for field in box.fields)
    return round(max(title, 18, *fields) * _CHARACTER) + 22


def _height(box: Box) -> int:
    return HEADER + ROW * (len(box.fields) + bool(box.hidden))


def _ports(box: Box) -> str:
    """An empty table of the box's size, with a port at each row."""
    heights = {"top": HEADER} | {f"f{row}": ROW for row in range(len(box.fields) + bool(box.hidden))}
    cells = (
        f'<TR><TD PORT="{port}" WIDTH="{_width(box)}" HEIGHT="{height}" FIXEDSIZE="TRUE"></TD></TR>'
        for port, height in heights.items()
    )
    return f'<<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0">{"".join(cells)}</TABLE>>'
