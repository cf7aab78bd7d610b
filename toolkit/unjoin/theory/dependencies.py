"""The four kinds of dependency. `str()` of each gives text that `parse` reads back."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from unjoin.text import in_quotes

Columns = tuple[str, ...]


def spell(names: Iterable[str]) -> str:
    """Write column names as a dependency does, quoting those that need it."""
    return ", ".join(name if _BARE.fullmatch(name) else in_quotes(name) for name in names)


_BARE = re.compile(r"\w+(?:[ .-]\w+)*")


@dataclass(frozen=True, slots=True)
class FD:
    """`lhs -> rhs`: rows that agree on the left side agree on the right."""

    lhs: Columns
    rhs: Columns

    @property
    def columns(self) -> Columns:
        return tuple(dict.fromkeys(self.lhs + self.rhs))

    def renamed(self, rename: Callable[[str], str]) -> "FD":
        return FD(_renamed(self.lhs, rename), _renamed(self.rhs, rename))

    def __str__(self) -> str:
        return f"{spell(self.lhs)} -> {spell(self.rhs)}".strip()


@dataclass(frozen=True, slots=True)
class MVD:
    """`lhs ->> block | block ...`: for each value of the left side, the blocks vary independently.

    A single block is independent of all the table's other columns. Several blocks speak only of the columns
    that they name, so where they leave some out the MVD is an embedded one.
    """

    lhs: Columns
    blocks: tuple[Columns, ...]

    @property
    def columns(self) -> Columns:
        return tuple(dict.fromkeys(sum(self.blocks, self.lhs)))

    def renamed(self, rename: Callable[[str], str]) -> "MVD":
        return MVD(_renamed(self.lhs, rename), tuple(_renamed(block, rename) for block in self.blocks))

    def spelled_out(self, columns: Iterable[str]) -> "MVD":
        """Name every block, given the table's columns, and leave the left side out of them."""
        blocks = self.blocks
        if len(blocks) == 1:
            blocks += (tuple(name for name in columns if name not in blocks[0]),)
        blocks = tuple(tuple(name for name in block if name not in self.lhs) for block in blocks)
        return MVD(self.lhs, tuple(filter(None, blocks)))

    def __str__(self) -> str:
        return f"{spell(self.lhs)} ->> {' | '.join(map(spell, self.blocks))}".strip()


@dataclass(frozen=True, slots=True, eq=False)
class JD:
    """`join(part | part ...)`: the rows are the natural join of their projections on the parts.

    It speaks only of the columns that it names. The order of the parts, and of their columns, makes no difference.
    """

    parts: tuple[Columns, ...]

    @property
    def columns(self) -> Columns:
        return tuple(dict.fromkeys(name for part in self.parts for name in part))

    @property
    def lhs(self) -> Columns:
        """The columns that every part has, as the sides of an MVD have its left side."""
        return tuple(name for name in self.columns if all(name in part for part in self.parts))

    def renamed(self, rename: Callable[[str], str]) -> "JD":
        return JD(tuple(_renamed(part, rename) for part in self.parts))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JD) and {*map(frozenset, self.parts)} == {*map(frozenset, other.parts)}

    def __hash__(self) -> int:
        return hash(frozenset(map(frozenset, self.parts)))

    def __str__(self) -> str:
        return f"join({' | '.join(map(spell, self.parts))})"


@dataclass(frozen=True, slots=True)
class Key:
    """`key(columns)`: no two rows agree on these columns."""

    columns: Columns

    def renamed(self, rename: Callable[[str], str]) -> "Key":
        return Key(_renamed(self.columns, rename))

    def __str__(self) -> str:
        return f"key({spell(self.columns)})"


Dependency = FD | MVD | JD | Key
Redundancy = FD | MVD | JD
"""A dependency on which a table can be split."""


def _renamed(names: Columns, rename: Callable[[str], str]) -> Columns:
    return tuple(dict.fromkeys(map(rename, names)))
