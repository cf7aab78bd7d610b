"""Columns as small integers: two cells get the same code exactly when their values are identical."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int32]


class Dictionary(ABC):
    """A column's distinct values, by code."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        """The values of some codes, or of all, as Python objects."""

    @abstractmethod
    def numbers(self) -> NDArray[np.float64]:
        """Each code's value as a float, NaN where it is not a number."""


@dataclass(frozen=True, eq=False)
class CodedColumn:
    name: str
    dictionary: Dictionary
    null: int
    """The code of NULL, or -1."""
    exact: bool
    """Whether the engine's own `=` tells all these values apart, so that a key on them means what we mean."""


@dataclass(frozen=True, eq=False)
class CodedTable:
    columns: tuple[CodedColumn, ...]
    codes: Codes
    """`codes[column, row]`. Each column uses every code from 0 to the length of its dictionary."""


class Tape:
    """One column's codes while its length is unknown: a batch at a time, each in as few bytes as will do."""

    def __init__(self) -> None:
        self._batches: list[NDArray[Any]] = []

    def append(self, codes: Codes, bound: int) -> None:
        self._batches.append(codes.astype(np.min_scalar_type(bound)))

    def unwind(self, codes: Codes) -> None:
        """Move every code into its final place."""
        if self._batches:
            np.concatenate(self._batches, out=codes, casting="unsafe")
        self._batches = []
