"""The unjoin.toml of a plan's page: all that steered the plan, and a line for each decision that a reader may make.

The page's script only chooses among these lines. The user's own file keeps its comments and its layout.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from unjoin.migration import Plan
from unjoin.migration.items import Item, Named, Statement
from unjoin.planning.recording import entry, section_for, with_steering
from unjoin.schema import TableName
from unjoin.sources import options_of
from unjoin.storage.settings import settings_text
from unjoin.text import fresh
from unjoin.theory import FD, MVD, Request
from unjoin.theory.requests import parse_statement


@dataclass(frozen=True)
class SettingLine:
    text: str
    change: str = ""
    """The change whose `verdict` calls for this line."""
    verdict: str = ""
    named: str = ""
    """What it names. The name goes before the text."""


@dataclass
class SteeringFile:
    lines: list[SettingLine] = field(default_factory=list)
    assumed: set[str] = field(default_factory=set)
    """The changes that are accepted already."""
    chosen: set[str] = field(default_factory=set)
    """What the user has named already."""


def steering_file(plan: Plan, items: Mapping[str, Item], names: Mapping[str, tuple[Item, Named]]) -> SteeringFile:
    """`items` and `names` go by the page's ids."""
    origin = plan.designs.steering.origin
    written = settings_text(Path(origin)) if origin else ""
    # A file with inline tables has no line of its own for each item, so its settings are laid out afresh.
    for text in (written, tomlkit.dumps(tomlkit.parse(written).unwrap())):
        if drafted := _Draft(plan, text).with_lines_for(items, names):
            return drafted
    raise AssertionError


class _Draft:
    def __init__(self, plan: Plan, text: str) -> None:
        self._plan, self._file = plan, SteeringFile()
        self._document = with_steering(text, plan.designs, plan.catalog, options_of(plan.engine))
        self._mark = fresh("slot", re.findall(r"slot\w*", tomlkit.dumps(self._document)))
        self._slots: list[SettingLine] = []

    def with_lines_for(self, items: Mapping[str, Item], names: Mapping[str, tuple[Item, Named]]) -> SteeringFile | None:
        for change, item in items.items():
            if item.statement:
                self._decide(change, item, item.statement)
        for key, (item, named) in names.items():
            if named.known_by:
                self._name(key, item, named)
        placed = 0
        for text in tomlkit.dumps(self._document).replace("\r\n", "\n").split("\n"):
            found = re.fullmatch(rf'(\s*)"?{self._mark}-(\d+)"?(,\s*(?:#.*)?| = .*)', text)
            self._file.lines.append(self._filled(found) if found else SettingLine(text))
            placed += bool(found) and text.count(f"{self._mark}-") == 1
        return self._file if placed == len(self._slots) else None

    def _filled(self, found: re.Match[str]) -> SettingLine:
        slot = self._slots[int(found[2])]
        text = found[3] if slot.named else found[1] + slot.text + found[3]
        return SettingLine(text, slot.change, slot.verdict, slot.named)

    def _slot(self, line: SettingLine) -> str:
        self._slots.append(line)
        return f"{self._mark}-{len(self._slots) - 1}"

    def _section(self, table: TableName) -> Any:
        return section_for(self._document, self._plan.catalog, table)

    def _decide(self, change: str, item: Item, statement: Statement) -> None:
        section = self._section(item.source)
        assumed, rejected = (entry(section, key, []) for key in ("assume", "reject"))
        for place, text in enumerate(assumed):
            if not text.startswith(f"{self._mark}-") and _is_about(parse_statement(text)[1], statement):
                assumed[place] = self._slot(SettingLine(_written(str(text)), change, "accept"))
                self._file.assumed.add(change)
        if change not in self._file.assumed:
            note = "# Accepted, though it cannot be assumed: " * (not item.can_assume)
            assumed.append(self._slot(SettingLine(note + _written(str(statement)), change, "accept")))
        rejected.append(self._slot(SettingLine(_written(str(statement)), change, "reject")))
        together = entry(section, "together", [])
        if item.together:
            together.append(self._slot(SettingLine(_written(list(item.together)), change, "reject")))
        for array in (assumed, rejected, together):
            array.multiline(len(array) > 0)

    def _name(self, key: str, item: Item, named: Named) -> None:
        names = entry(self._section(item.source), "names", tomlkit.table())
        known_by = named.known_by if isinstance(named.known_by, str) else list(named.known_by)
        if named.name in names:
            known_by = names.pop(named.name).unwrap()
            self._file.chosen.add(key)
        names[self._slot(SettingLine("", named=key))] = known_by


def _written(value: object) -> str:
    return str(tomlkit.item(value).as_string())


def _is_about(assumed: Statement, statement: Statement) -> bool:
    """Whether an assumption calls for a change, although it may name fewer of its columns."""

    def folded(columns: Sequence[str]) -> set[str]:
        return set(map(str.casefold, columns))

    if isinstance(assumed, MVD) and isinstance(statement, Request):  # from one row to many
        return statement.kind == "unpivot" and folded(assumed.blocks[0]) == folded(statement.columns)
    if type(assumed) is not type(statement) or getattr(assumed, "kind", "") != getattr(statement, "kind", ""):
        return False
    if isinstance(assumed, FD | MVD) and isinstance(statement, FD | MVD):
        return folded(assumed.lhs) == folded(statement.lhs)
    return folded(assumed.columns) == folded(statement.columns)
