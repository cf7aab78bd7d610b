"""What bounds a search."""

import time
from dataclasses import dataclass

from unjoin.errors import UnjoinError


@dataclass(frozen=True)
class Limits:
    max_lhs: int | None = None
    """The most columns in a left side or a key."""
    deadline: float | None = None
    """When to stop, by `time.monotonic()`."""
    threads: int | None = None
    """By default, one for each processor that this process may use."""
    max_results: int = 10_000_000
    """The most FDs, or keys, to hold. Beyond 192 columns they must also fit in 256 MB, at a bit a column."""

    @classmethod
    def of(cls, max_lhs: int | None = None, time_limit: float | None = None, threads: int | None = None) -> "Limits":
        """Check a user's options, and start the clock."""
        if max_lhs is not None and max_lhs < 0:
            raise UnjoinError(f"a left side cannot have {max_lhs} columns; give --max-lhs 0 or more")
        if time_limit is not None and not time_limit > 0:
            raise UnjoinError(f"a time limit of {time_limit:g} leaves no time; give --time-limit in seconds, above 0")
        if threads is not None and threads < 1:
            raise UnjoinError(f"a search cannot run on {threads} threads; give --threads 1 or more")
        return cls(max_lhs, None if time_limit is None else time.monotonic() + time_limit, threads)

    @property
    def expired(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline
