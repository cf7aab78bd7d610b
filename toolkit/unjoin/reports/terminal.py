"""The terminal. Everything printed passes through here, so that names and values stay text."""

import re
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from unjoin.text import in_quotes, printable

if TYPE_CHECKING:
    from unjoin.reports.diagrams import Diagram

Span = str | tuple[str, str]
"""Text, or text with a Rich style."""

_LONGEST_VALUE = 60
_NARROWEST_VALUE = 30
"""Values are wrapped to fit their row only while they keep this many cells."""
_GAP = "  "


def show_value(value: Any) -> str:
    """A value as a cell. Text is quoted only where it could pass for something else."""
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        text = f"x'{value.hex()}'"
    elif isinstance(value, str) and _could_mislead(value):
        text = in_quotes(value, "'")
    else:
        text = str(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def _could_mislead(text: str) -> bool:
    if not text or text != text.strip() or text.upper() == "NULL" or text.startswith(("'", "x'")):
        return True
    return text.lstrip("+-").replace(".", "", 1).isdigit()


_SHELL_LINE = re.compile(r"""(?:'[^']*'|"[^"]*"|.)+""")
_UP_TO_OPTION = re.compile(r"""(?:'[^']*'|"[^"]*"|(?! --).)+""")


class Screen:
    """Lines, paragraphs and tables that fit the terminal's width, or 80 columns when piped."""

    def __init__(self, file: TextIO | None = None, width: int | None = None) -> None:
        self._console = Console(file=file or sys.stdout, width=width, markup=False, highlight=False, emoji=False)
        self.width = self._console.width

    def line(self, *spans: Span, indent: int = 0) -> None:
        """One line, never wrapped: right for a command or anything that a user may copy."""
        parts = [(span, "") if isinstance(span, str) else span for span in spans]
        if self._console.is_terminal:
            text = Text.assemble(" " * indent, *((printable(words), style) for words, style in parts))
            self._console.print(text, soft_wrap=True)
        else:
            self._console.file.write((" " * indent + "".join(printable(words) for words, _ in parts)).rstrip() + "\n")

    def lines(self, texts: Iterable[str], *, indent: int = 0) -> None:
        """Plain lines, never wrapped, of which there may be millions."""
        margin = " " * indent
        self._console.file.writelines(f"{margin}{printable(text)}\n" for text in texts)

    def paragraph(self, text: str, *, indent: int = 0, hang: int = 0, style: str = "") -> None:
        """Prose, wrapped. Lines after the first are indented by `hang` more."""
        wrapper = textwrap.TextWrapper(
            max(self.width - indent, 20), subsequent_indent=" " * hang, break_long_words=False, break_on_hyphens=False
        )
        for line in wrapper.wrap(printable(text)):
            self.line((line, style), indent=indent)

    def listing(self, text: str, *, indent: int = 0, hang: int = 0, style: str = "") -> None:
        """A dependency or another list of names, which breaks only after a comma, a bar or an arrow."""
        lines = packed(re.split(r"(?<=[,|>]) ", printable(text)), self.width - indent - hang)
        for number, line in enumerate(lines):
            self.line((line, style), indent=indent + hang * bool(number))

    def hint(self, text: str, style: str = "dim") -> None:
        """What to type next."""
        self.paragraph(text, style=style)

    def diagram(self, diagram: "Diagram") -> None:
        """A terminal has no room for one."""

    def heading(self, text: str) -> None:
        self.paragraph(text, style="bold")

    def code(self, text: str, *, indent: int = 0) -> None:
        """SQL or shell text, line by line."""
        for line in text.split("\n"):
            self.line((line.expandtabs(4), "cyan"), indent=indent)

    def command(self, text: str, *, indent: int = 0) -> None:
        """Lines for a shell, each continued before an option where it is too long."""
        for line in _SHELL_LINE.findall(text):
            pieces = packed(map(str.strip, _UP_TO_OPTION.findall(line)), self.width - indent - 4)
            self.code(" \\\n  ".join(pieces), indent=indent)

    def table(
        self, headers: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[int] = (), indent: int = 0
    ) -> None:
        """Aligned cells, those in the `right` columns to the right. The widest columns wrap, between words."""
        grid = [[printable(cell) for cell in row] for row in (headers, *rows)]
        widths = _fitted(grid, self.width - indent)
        for number, row in enumerate(grid):
            cells, skipped = [], 0
            for lines, width in zip(map(_wrapped, row, widths), widths, strict=True):
                cells.append([""] * skipped + lines)
                if max(map(cell_len, lines), default=0) > width:  # so the cells after it start on the next line
                    skipped += len(lines)
            for depth in range(max(map(len, cells), default=0)):
                pieces = (lines[depth] if depth < len(lines) else "" for lines in cells)
                padded = (_padded(piece, widths[i], i in right) for i, piece in enumerate(pieces))
                if (text := _GAP.join(padded).rstrip()) or not depth:
                    self.line((text, "" if number else "dim"), indent=indent)

    def rows(self, rows: Sequence[Mapping[str, Any]], *, indent: int = 0) -> None:
        """Rows of data. Too many columns for one table are spread over several, whose rows are numbered."""
        if not rows:
            return
        names = list(rows[0])
        grid = [names, *([show_value(row[name]) for name in names] for row in rows)]
        bands = _bands([[*map(printable, row)] for row in grid], self.width - indent, len(str(len(rows))))
        is_numbered = len(bands) > 1 and len(rows) > 1
        for band in bands:
            if band[0]:
                self.line()
            headers, *cells = (
                [str(number or "#")] * is_numbered + [row[i] for i in band] for number, row in enumerate(grid)
            )
            numeric = [all(is_number(row[names[i]]) for row in rows) for i in band]
            right = [i for i, is_right in enumerate([True] * is_numbered + numeric) if is_right]
            self.table(headers, cells, right=right, indent=indent)


def is_number(value: Any) -> bool:
    return value is None or isinstance(value, int | float | Decimal)


def _widths(grid: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*grid, strict=True)]


def _longest_words(grid: Sequence[Sequence[str]]) -> list[int]:
    return _widths([[max(cell.split(" "), key=cell_len) for cell in row] for row in grid])


def _bands(grid: Sequence[Sequence[str]], room: int, digits: int) -> list[list[int]]:
    """The columns in runs that each fit the room, beside a row number of so many digits if there are several."""
    widths = _widths(grid)
    least = (max(min(width, _NARROWEST_VALUE), word) for width, word in zip(widths, _longest_words(grid), strict=True))
    if sum(width + len(_GAP) for width in least) - len(_GAP) <= room:
        return [list(range(len(widths)))]
    bands: list[list[int]] = []
    left = 0
    for column, width in enumerate(widths):
        if len(_GAP) + width > left:
            bands.append([])
            left = room - digits
        bands[-1].append(column)
        left -= len(_GAP) + width
    return bands


def _wrapped(cell: str, width: int) -> list[str]:
    """A list breaks after its commas, so that a name with a space in it stays whole."""
    if cell_len(cell) <= width:
        return [cell]
    items = re.split("(?<=,) ", cell)
    if max(map(cell_len, items)) <= width:
        return packed(items, width)
    return packed(cell.split(" "), width)


def packed(pieces: Iterable[str], width: int) -> list[str]:
    """As few lines as hold the pieces, none of which is broken."""
    lines: list[str] = []
    for piece in pieces:
        if lines and cell_len(lines[-1]) + cell_len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _fitted(grid: Sequence[Sequence[str]], room: int) -> list[int]:
    """Narrow the widest columns until the row fits, but none below 12 cells, nor below its longest word if possible."""
    widths, words = _widths(grid), _longest_words(grid)
    room -= len(_GAP) * (len(widths) - 1)
    for floors in (words, [0] * len(widths)):
        for cap in range(max(room, 12), 11, -1):
            fitted = [min(width, max(cap, floor)) for width, floor in zip(widths, floors, strict=True)]
            if sum(fitted) <= room:
                return fitted
    return fitted
