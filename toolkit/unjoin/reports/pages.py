"""What the pages share: the templates, rows of data, and anchors. Every name and value passes through here as text."""

import functools
import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePath
from typing import Any
from urllib.parse import urlencode

import jinja2

from unjoin.reports import pictures
from unjoin.reports.terminal import is_number, show_value
from unjoin.text import counted, listed, printable

_PAPER = 100
"""Characters of a table that fit across a printed page."""


@dataclass(frozen=True)
class GridColumn:
    name: str
    tint: int
    is_key: bool
    is_number: bool


@dataclass(frozen=True)
class Cell:
    text: str
    is_null: bool
    is_marked: bool


@dataclass(frozen=True)
class Grid:
    columns: tuple[GridColumn, ...]
    rows: tuple[tuple[Cell, ...], ...]

    @property
    def is_wide(self) -> bool:
        widths = (max(len(c.name), *(len(row[i].text) for row in self.rows)) for i, c in enumerate(self.columns))
        return sum(width + 3 for width in widths) > _PAPER


def grid(
    rows: Sequence[Mapping[str, Any]],
    *,
    key: Collection[str] = (),
    tints: Mapping[str, int] | None = None,
    is_marked: Callable[[int, str], bool] = lambda row, column: False,
) -> Grid:
    """Some rows, of which there is at least one, all with the same columns."""
    columns = (
        GridColumn(name, (tints or {}).get(name, 0), name in key, all(is_number(row[name]) for row in rows))
        for name in rows[0]
    )
    cells = (
        tuple(Cell(printable(show_value(value)), value is None, is_marked(number, name)) for name, value in row.items())
        for number, row in enumerate(rows)
    )
    return Grid(tuple(columns), tuple(cells))


def repeats(rows: Sequence[Mapping[str, Any]], facts: Mapping[str, Sequence[str]]) -> Callable[[int, str], bool]:
    """Whether a cell says again what a row above has said. `facts` has the columns that each one is stored with."""

    def is_repeated(number: int, column: str) -> bool:
        said = [repr([row[name] for name in facts.get(column, ())]) for row in rows[: number + 1]]
        return column in facts and said[-1] in said[:-1]

    return is_repeated


def digest(*words: object) -> str:
    return hashlib.sha256(ascii([*map(str, words)]).encode()).hexdigest()[:8]


def slug(name: object) -> str:
    """A name as part of an anchor: itself if that is safe, and else something that no other name gives."""
    plain = re.sub(r"\W+", "_", str(name), flags=re.ASCII)[:40]
    return plain if plain == str(name) else f"{plain}-{digest(name)}"


def title_of(label: str) -> str:
    """A source's name, without the folders that lead to it."""
    return label if "://" in label or ", " in label else PurePath(label).name or label


def visible(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("unjoin.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else visible(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        pictures=pictures,
        counted=counted,
        listed=listed,
        printable=printable,
        visible=visible,
        slug=slug,
        query=lambda **facets: urlencode({facet: printable(value) for facet, value in facets.items()}),
        version=version("unjoin"),
    )
    environment.filters["printable"] = printable
    return environment
