"""Which row has the column names, if any has, and what stands above and just below it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from unjoin.errors import UnjoinError
from unjoin.sources.cells.spelling import BLANKS
from unjoin.sources.layout.rows import CODE, RULE, VALUES, Row, shape
from unjoin.sources.report import SetAsideLine
from unjoin.text.words import KEY_WORDS, words

HEAD_ROWS = 100
_LOOK_AHEAD = 30
_YEAR = re.compile(r"(1[6-9]|2[01])[0-9]{2}")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[%$€£°].{0,3}|[kmcµ]?[gmls](/\w+)?|usd|eur|gbp|units?|pcs|days?|years?|count|number|date|text"
)
_ADDRESS = re.compile(r"\S+@\S+\.\w+|https?://\S+")
_NAME_WORDS = KEY_WORDS | {
    *("name", "title", "type", "category", "city", "town", "country", "state", "address", "email", "phone", "date"),
    *("description", "status", "value", "label", "question", "item", "product", "customer", "region", "notes", "year"),
}


@dataclass(frozen=True)
class Heading:
    names: tuple[str, ...]
    start: int
    """The number of rows above the data."""
    above: tuple[Row, ...]
    """The header, the titles and the units, which a file that was printed or pieced together repeats."""
    shapes: tuple[str, ...]
    """Of each column: `number`, `date` or `text`."""
    never_blank: frozenset[int]
    set_aside: tuple[SetAsideLine, ...]
    notes: tuple[str, ...]

    def holds_values(self, place: int) -> bool:
        return place < len(self.shapes) and self.shapes[place] in VALUES

    @property
    def named(self) -> Sequence[int]:
        """The places of the columns, without those that are only a margin."""
        return [i for i, name in enumerate(self.names) if name] or range(len(self.names))

    @property
    def first(self) -> int:
        """The place of the first column that every row of data fills."""
        return min(self.never_blank, default=self.named[0])


def find_heading(head: Sequence[Row], line: int | None, origin: str) -> Heading:
    """`head` is the first rows, and `line` the one that the user says has the names."""
    rows = [row for row in head if not row.is_blank]
    if line is None:
        place, has_names = _find(rows)
    else:
        place, has_names = next((i for i, row in enumerate(rows) if row.line >= line), -1), line > 0
        if place < 0 or (has_names and rows[place].line != line):
            raise UnjoinError(f"{origin} has no row that starts at line {line}; give --header the line with the names")
    set_aside = [row.set_aside(origin, "a title") for row in rows[:place]]
    first = place + has_names
    while has_names and first < len(rows) - 1 and (what := _below_names(rows[first], rows[first + 1 :])):
        set_aside.append(rows[first].set_aside(origin, what))
        first += 1
    names, notes = [""] * usual_width(rows[first:] or rows), []
    if has_names:
        names = _with_groups(rows[place], rows[place - 1]) if place else rows[place].trimmed
    elif line is None:
        notes.append("No line has column names, so all are data. If one has, name it with --header")
    data = [row.trimmed for row in _data_like(rows[first:])]
    return Heading(
        tuple(names),
        head.index(rows[first - 1]) + 1 if first else 0,
        tuple(rows[:first]),
        _shapes(rows[first:], len(names)),
        frozenset(i for i in range(len(names)) if all(i < len(cells) and cells[i] for cells in data)),
        tuple(set_aside),
        tuple(notes),
    )


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. Lines with one, such as notes, count only where there are no others."""
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (width > 1 and 4 * widths[width] > widths[1], widths[width], width))


def _data_like(rows: Sequence[Row]) -> list[Row]:
    """Without those that may be notes or totals, unless that leaves too few."""
    several = [row for row in rows if len(row.filled) > 1 and row.total_label is None]
    labelled = [row for row in several if not row.is_bare_numbers]
    return labelled if 2 * len(labelled) > len(several) else several or list(rows)


def _shapes(rows: Sequence[Row], width: int) -> tuple[str, ...]:
    rows = _data_like(rows[:_LOOK_AHEAD])
    counts = (Counter(filter(None, (shape(row.cells[i]) for row in rows if i < len(row.cells)))) for i in range(width))
    return tuple(max(count, key=lambda each: (count[each], each != "text"), default="") for count in counts)


def _find(rows: Sequence[Row]) -> tuple[int, bool]:
    """The place of the table's first row, and whether that has the names."""
    width = usual_width(rows)
    fullest = min(max(len(row.filled) for row in rows), width)
    wide = (i for i, row in enumerate(rows) if 2 * len(row.filled) > fullest and not _is_remark(row, width))
    place = next(wide, 0)
    if (
        place > 1
        and place >= len(rows) - 2
        and not _is_names(rows[place], rows[place + 1 :])
        and len(rows[0].cells) == 1
    ):
        place = 0  # not a table under many titles, but a list with a stray separator
    for later in range(place + 1, min(place + _LOOK_AHEAD, len(rows) - 1)):
        if _heads(rows[later], rows[place:later], rows[later + 1 :]):
            place = later
    row, below = rows[place], rows[place + 1 :]
    verdict = _is_names(row, below)
    if verdict is None and any(map(_is_name_word, row.filled)):
        verdict = True
    while not verdict and place and _adjoins(above := rows[place - 1], rows[place]):
        is_names = _is_names(above, rows[place:])
        if is_names is not False:
            is_sparse_header = not _is_remark(above, width) and all(map(_could_be_name, above.filled))
            return (place - 1, True) if is_sparse_header else (place, verdict is None)
        place, verdict = place - 1, False
    return place, verdict is not False


def _is_remark(row: Row, width: int) -> bool:
    first = row.filled[0]
    return bool(RULE.fullmatch(first)) or (first.startswith("#") and len(row.cells) != width)


def _adjoins(above: Row, row: Row) -> bool:
    return above.line + 1 == row.line and len(above.cells) == len(row.cells)


def _is_name_word(cell: str) -> bool:
    return 0 < len(named := words(cell)) <= 3 and named[-1] in _NAME_WORDS


def _could_be_name(cell: str) -> bool:
    return _is_name_word(cell) or (cell.isidentifier() and cell.islower())


def _heads(row: Row, above: Sequence[Row], below: Sequence[Row]) -> bool:
    """Whether the rows above are only titles, details of the export or names for groups of columns."""
    width, widest = len(set(row.filled)), max(len(set(each.filled)) for each in above)
    is_wider = width >= widest + (1 if width <= 3 or above[-1].line + 1 < row.line else 2)
    follows_details = width == widest == 2 and len(above) < 9 and above[-1].line + 1 < row.line
    follows_details = follows_details and all(shape(each.filled[0]) == "text" for each in above)
    is_repeat = any(row.trimmed == each.trimmed for each in above)
    if not (is_wider or follows_details) or is_repeat:
        return False
    verdict = _is_names(row, below)
    return bool(verdict) or (verdict is None and 2 * sum(map(_is_name_word, row.filled)) >= width)


def _is_names(row: Row, below: Sequence[Row]) -> bool | None:
    """Whether a row names the columns below it or is one more row of them, where its cells tell."""
    cells, shapes = row.trimmed, _shapes(below, len(row.cells))
    columns = [
        [each.cells[i].strip(BLANKS) for each in below[:_LOOK_AHEAD] if i < len(each.cells)] for i in range(len(cells))
    ]
    unlike: list[int] = []
    alike: list[int] = []
    for i, (cell, usual) in enumerate(zip(cells, shapes, strict=True)):
        if (own := shape(cell)) and (usual not in ("", "text") or own != "text"):
            is_year = _YEAR.fullmatch(cell) and 2 * sum(map(bool, map(_YEAR.fullmatch, columns[i]))) < len(columns[i])
            is_odd_value = own == "text" and re.match("[<>~≤≥] ?[0-9]", cell)
            (unlike if is_year or (own != usual and not is_odd_value and usual) else alike).append(i)
    if len(alike) == 1 and shape(cells[alike[0]]) == "number" and _YEAR.fullmatch(cells[alike[0]]) and unlike:
        return True
    if not alike:
        return any(shape(cells[i]) != "number" or _YEAR.fullmatch(cells[i]) for i in unlike) or _is_text_names(
            cells, columns
        )
    if all(_YEAR.fullmatch(cells[i]) for i in alike) and (unlike or not below or not any(shapes[i] for i in alike)):
        return True
    numbers = [int(cells[i]) for i in alike if re.fullmatch("[0-9]{1,9}", cells[i])]
    is_series = len(numbers) == len(alike) > 1 and all(low < high for low, high in itertools.pairwise(numbers))
    counts_up = is_series and numbers == [*range(numbers[0], numbers[0] + len(numbers))]
    is_index = counts_up and numbers[0] == 0 and len(numbers) == len(row.filled) and not _counts_up(below)
    is_labelled = is_series and (bool(unlike) or any(map(_is_name_word, cells)))
    return is_index or is_labelled or len(unlike) > 2 * len(alike)


def _counts_up(rows: Sequence[Row]) -> bool:
    return [row.filled[0] for row in rows[:2]] == ["1", "2"]


def _is_text_names(cells: Sequence[str], columns: Sequence[Sequence[str]]) -> bool | None:
    """Among words: no name is an address, and few come again in their own columns."""
    rows = [list(row) for row in zip(*columns, strict=False)]
    if any(map(_is_name_word, cells)) or list(cells) in rows:
        return None
    again = sum(bool(cell) and cell in column for cell, column in zip(cells, columns, strict=True))
    is_address = any(
        _ADDRESS.fullmatch(c) and any(map(_ADDRESS.fullmatch, column)) for c, column in zip(cells, columns, strict=True)
    )
    return False if is_address or 3 * again >= len(cells) else None


def _below_names(row: Row, below: Sequence[Row]) -> str | None:
    """What a row between the names and the data is, if it is not data."""
    if row.is_rule:
        return "a rule"
    cells, shapes = row.trimmed, _shapes(below, len(row.cells))
    if set(row.filled) == {"-"} and "" in cells:  # no unit
        return "units or labels"
    over_values = [cell for cell, usual in zip(cells, shapes, strict=True) if usual in VALUES and shape(cell)]
    if CODE.fullmatch(cells[0]) and all(each.cells and CODE.fullmatch(each.trimmed[0]) for each in below[:3]):
        return None
    if not over_values or any(shape(cell) not in ("", "text") for cell in cells):
        return None
    has_words = any(
        shape(cell) and usual == "text" and not _UNIT.fullmatch(cell) for cell, usual in zip(cells, shapes, strict=True)
    )
    are_units = 2 * sum(map(bool, map(_UNIT.fullmatch, over_values))) >= len(over_values) or not has_words
    are_labels = len(set(over_values)) > 2 and not any(re.match("[<>~≤≥]", cell) for cell in over_values)
    return "units or labels" if are_units or are_labels else None


def _with_groups(header: Row, above: Row) -> list[str]:
    """A name that is blank or repeated takes that of the group above it, as Q1 under 2023 and Q1 under 2024 do."""
    names = header.trimmed
    if not _adjoins(above, header) or (len(above.filled) < 2 and above.trimmed[0]):
        return names
    counts = Counter(names)
    groups: Iterable[str] = itertools.accumulate(above.trimmed, lambda left, own: own or left)
    return [
        own if not name else f"{group} {name}".strip() if counts[name] > 1 else name
        for name, own, group in zip(names, above.trimmed, groups, strict=True)
    ]
