"""Progress bars on standard error, which appear only once the work has taken a moment."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from unjoin.runtime.progress import Advance
from unjoin.text import printable

_PATIENCE = 0.4

_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    console=Console(stderr=True),
    transient=True,
    redirect_stdout=False,
)


@contextmanager
def bar(description: str, total: float | None) -> Iterator[Advance]:
    task = _bars.add_task(printable(description), total=total, visible=False)

    def appear() -> None:
        _bars.update(task, visible=True)
        _bars.start()

    timer = threading.Timer(_PATIENCE, appear)
    timer.start()
    try:
        yield lambda amount: _bars.advance(task, amount)
    finally:
        timer.cancel()
        timer.join()
        _bars.remove_task(task)
        if not _bars.tasks and _bars.live.is_started:
            _bars.stop()
