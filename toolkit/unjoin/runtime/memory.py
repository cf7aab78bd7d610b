"""Sizes of memory, as users write them and as the machine has them."""

import math
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from unjoin.errors import UnjoinError

_SIZE = re.compile(r"(?i)\s*(\d{1,18}(?:\.\d{1,18})?)\s*(?:([kmgt])(i?)b?|b)\s*")
_CGROUP_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ASSUMED = 8 * 10**9
"""Where the system does not say."""

_ROW_BYTES = 64
_CELL_BYTES = 8
_VALUE_BYTES = 32
"""What reading and searching take at their peak: for a row, a cell, and a distinct value beside twice its length."""
_BATCH_ROWS = 1 << 18
_LONG = 4096
"""The bytes from which a value is long."""


def parse_size(size: str | int) -> int:
    """Bytes, from a number of them or from text such as 2GB or 512MiB."""
    count = size if type(size) is int else 0
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        number, prefix, binary = match.groups("")
        count = int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix.lower() or " "))
    if count < 1:
        raise UnjoinError(f"{size!r} is not an amount of memory; give --memory-limit a size such as 2GB or 500MB")
    return count


@cache
def machine_memory() -> int:
    """The physical memory, or the container's share of it."""
    sizes = []
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in _CGROUP_FILES:
        with suppress(OSError, ValueError):  # absent, or "max"
            sizes.append(int(Path(name).read_text()))
    return min(sizes, default=_ASSUMED)


def peak_memory() -> float:
    """The most bytes that this process has held so far. Windows does not say."""
    if sys.platform == "win32":
        return math.inf
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@dataclass(frozen=True)
class Lengths:
    """About how many bytes a column's values take: in all its rows, and the longest."""

    total: int
    longest: int

    def of(self, values: int) -> int:
        """The most that so many of the values can take."""
        return min(self.total, values * self.longest)


def footprint(rows: int, columns: Iterable[tuple[int, Lengths]]) -> int:
    """The bytes needed to read and search some rows, given each column's number of values."""
    needed = rows * _ROW_BYTES
    for values, lengths in columns:
        # An engine hands over a batch of rows with every repeat spelled out, which matters only for long values.
        held = max(values, min(rows, _BATCH_ROWS)) if lengths.longest >= _LONG else values
        needed += rows * _CELL_BYTES + values * _VALUE_BYTES + 2 * lengths.of(held)
    return needed
