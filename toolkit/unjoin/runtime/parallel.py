"""Threads for work that releases the GIL, under one flag that stops it all."""

import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

import numpy as np

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_HEARTBEAT = 0.1
"""Seconds between looks at the clock. A wait without end is deaf to Ctrl-C on Windows."""


def processors() -> int:
    """How many processors this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Worker threads. The calling thread only waits, so that it is free to hear Ctrl-C and to watch the clock."""

    def __init__(self, threads: int | None = None, *, watched: bool = False) -> None:
        """Only `watched` workers, whose work is long, start a thread to do the work of one."""
        self.threads = threads or processors()
        self.deadline = math.inf
        """By `time.monotonic()`."""
        self.stop = np.zeros(1, np.bool_)
        """Long work must look at `stop[0]` often, and return when it is set."""
        self._pool = ThreadPoolExecutor(self.threads, "unjoin") if watched or self.threads > 1 else None

    @property
    def stopped(self) -> bool:
        """Whether the latest `map` met its deadline before it was done."""
        return bool(self.stop[0])

    def map(self, work: Callable[[Item], Outcome], items: Sequence[Item], patience: float = math.inf) -> list[Outcome]:
        """The outcome of each item, in order. `stop` is set at the deadline, or after `patience` seconds."""
        deadline = min(self.deadline, time.monotonic() + patience)
        self.stop[0] = time.monotonic() >= deadline
        if not self._pool:
            return [work(item) for item in items]
        outcomes: dict[int, Outcome] = {}
        waiting = list(reversed(range(len(items))))

        def drain() -> None:
            while True:
                try:
                    position = waiting.pop()
                except IndexError:
                    return
                outcomes[position] = work(items[position])

        try:
            running = {self._pool.submit(drain) for _ in range(min(self.threads, len(items)))}
            while running:
                nap = _HEARTBEAT if self.stopped else min(_HEARTBEAT, deadline - time.monotonic())
                done, running = wait(running, nap, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if running and time.monotonic() >= deadline:
                    self.stop[0] = True
        except BaseException:
            waiting.clear()
            self.stop[0] = True
            raise
        return [outcomes[position] for position in range(len(items))]

    def run(self, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        return self.map(lambda job: job(), jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.shutdown()
