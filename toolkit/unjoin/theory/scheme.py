"""A relation scheme: columns, and the dependencies that every instance must satisfy."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from unjoin.errors import UnjoinError
from unjoin.text import resolve, several
from unjoin.theory.dependencies import FD, JD, MVD, Columns, Dependency, Key
from unjoin.theory.syntax import parse, parse_names

Names = str | Iterable[str]
"""Column names: a collection of them, or text such as `"a, b"`."""


@dataclass(frozen=True)
class Scheme:
    """Build one with `Scheme.of`, which checks the names."""

    columns: Columns
    dependencies: tuple[Dependency, ...] = ()
    most_sets: int | None = field(default=None, compare=False, repr=False)
    """A search for keys or a chase, which can take exponential time, is refused past so many column sets or rows."""

    @classmethod
    def of(cls, columns: Names, dependencies: Iterable[str | Dependency] = ()) -> "Scheme":
        """
        >>> Scheme.of("street, city, zip", ["zip -> city"]).fds
        (FD(lhs=('zip',), rhs=('city',)),)
        """
        bare = cls(_listed(columns))
        stated = tuple(map(bare.dependency, several(dependencies)))
        for each in stated:
            if isinstance(each, MVD) and len(each.blocks) > 1 and len(each.columns) < len(bare.columns):
                raise UnjoinError(
                    f"{each} leaves out some columns, and what follows from an embedded MVD is undecidable; "
                    "put each of the other columns on one side of the |"
                )
            if isinstance(each, JD) and len(each.columns) < len(bare.columns):
                raise UnjoinError(
                    f"{each} leaves out some columns, and what follows from an embedded join dependency is "
                    "undecidable; put each of the other columns in a part"
                )
        return cls(bare.columns, stated)

    def dependency(self, dependency: str | Dependency) -> Dependency:
        """Read a dependency on these columns."""
        return (parse(dependency) if isinstance(dependency, str) else dependency).renamed(self._column)

    def subset(self, names: Names) -> frozenset[str]:
        return frozenset(map(self._column, _listed(names)))

    def ordered(self, names: Iterable[str]) -> Columns:
        return tuple(sorted(names, key=self._positions.__getitem__))

    def _column(self, name: str) -> str:
        return name if name in self._positions else resolve(name, self.columns, "column", "the scheme")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.columns)}

    @cached_property
    def known_blocks(self) -> dict[frozenset[str], list[frozenset[str]]]:
        """What `free_blocks` has worked out. Keys, forms and decompositions ask for the same left sides many times."""
        return {}

    @cached_property
    def fds(self) -> tuple[FD, ...]:
        """The stated FDs, each key as one."""
        stated = (each for each in self.dependencies if isinstance(each, FD | Key))
        return tuple(FD(each.columns, self.columns) if isinstance(each, Key) else each for each in stated)

    @cached_property
    def mvds(self) -> tuple[MVD, ...]:
        return tuple(each for each in self.dependencies if isinstance(each, MVD))

    @cached_property
    def jds(self) -> tuple[JD, ...]:
        return tuple(each for each in self.dependencies if isinstance(each, JD))


def _listed(names: Names) -> Columns:
    if isinstance(names, str):
        return parse_names(names) if names.strip() else ()
    return tuple(dict.fromkeys(names))
