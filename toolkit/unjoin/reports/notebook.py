"""A screen that writes HTML, so that a notebook shows a result in the terminal's words. It has no script."""

import io
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from unjoin.errors import UnjoinError
from unjoin.reports import pages, pictures
from unjoin.reports.diagrams import Diagram
from unjoin.reports.terminal import Screen, Span
from unjoin.text import printable

MOST_ROWS = 50
"""Of one table or list."""
_WIDTH = 160


class Notebook(Screen):
    def __init__(self) -> None:
        super().__init__(io.StringIO(), _WIDTH)
        self._blocks: list[tuple[str, int, object]] = []
        """Each has its kind, its indent and its content."""

    def html(self) -> str:
        return pages.render("notebook.html", blocks=self._blocks)

    def line(self, *spans: Span, indent: int = 0) -> None:
        parts = [(span, "") if isinstance(span, str) else span for span in spans]
        self._blocks.append(("line", indent, [(printable(words), style) for words, style in parts]))

    def lines(self, texts: Iterable[str], *, indent: int = 0) -> None:
        first = list(itertools.islice(texts, MOST_ROWS + 1))
        self.code("\n".join(map(printable, first[:MOST_ROWS])), indent=indent)
        self._cut(len(first), indent)

    def paragraph(self, text: str, *, indent: int = 0, hang: int = 0, style: str = "") -> None:
        self.line((text, style), indent=indent)

    def listing(self, text: str, *, indent: int = 0, hang: int = 0, style: str = "") -> None:
        self.line((text, style), indent=indent)

    def hint(self, text: str, style: str = "dim") -> None:
        """It speaks of the command line."""

    def code(self, text: str, *, indent: int = 0) -> None:
        self._blocks.append(("code", indent, text))

    def table(
        self, headers: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[int] = (), indent: int = 0
    ) -> None:
        columns = tuple(pages.GridColumn(name, 0, False, number in right) for number, name in enumerate(headers))
        cells = tuple(tuple(pages.Cell(printable(text), False, False) for text in row) for row in rows)
        self._grid(pages.Grid(columns, cells), len(cells), indent)

    def rows(self, rows: Sequence[Mapping[str, Any]], *, indent: int = 0) -> None:
        if rows:
            self._grid(pages.grid(rows[:MOST_ROWS]), len(rows), indent)

    def diagram(self, diagram: Diagram) -> None:
        """Without the html extra there are no arrows, and each reference names its parent."""
        try:
            placed = pictures.fitted(diagram)
        except UnjoinError:
            placed = None
        self._blocks.append(("picture", 0, placed) if placed else ("cards", 0, diagram.boxes[:MOST_ROWS]))

    def _grid(self, grid: pages.Grid, rows: int, indent: int) -> None:
        if grid.rows:
            self._blocks.append(("grid", indent, replace(grid, rows=grid.rows[:MOST_ROWS])))
        self._cut(rows, indent)

    def _cut(self, rows: int, indent: int) -> None:
        if rows > MOST_ROWS:
            self.paragraph(f"These are the first {MOST_ROWS}. to_pandas() gives them all.", indent=indent, style="dim")
