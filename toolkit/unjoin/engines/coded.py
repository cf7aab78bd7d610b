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


class CodeBuffer:
    """One column's codes while its length is unknown, in as few bytes each as will do."""

    def __init__(self) -> None:
        self._bytes = bytearray()  # one block, which unlike many small ones goes back to the system when freed
        self._type: np.dtype[Any] = np.dtype(np.uint8)

    def append(self, codes: Codes, bound: int) -> None:
        """Add codes that are all below `bound`."""
        if bound > 1 << 8 * self._type.itemsize:
            narrow, self._type = np.frombuffer(self._bytes, self._type), np.min_scalar_type(bound)
            self._bytes = bytearray(narrow.astype(self._type).data)
        self._bytes += codes.astype(self._type).data

    def copy_into(self, codes: Codes) -> None:
        """Move every code into its final place."""
        codes[:] = np.frombuffer(self._bytes, self._type)
        self._bytes = bytearray()
