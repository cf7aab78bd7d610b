"""Progress of long work. The library reports it; only the command line shows it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_display: ContextVar[Display] = ContextVar("display", default=lambda description, total: nullcontext(lambda _: None))


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work. The context gives a function that takes each amount done, from any thread."""
    return _display.get()(description, total)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the tasks begun inside this context to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def checked_by(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` at each step of the tasks begun inside this context. It stops the work by raising."""
    outer = _display.get()

    @contextmanager
    def display(description: str, total: float | None) -> Iterator[Advance]:
        with outer(description, total) as advance:

            def step(amount: float) -> None:
                check()
                advance(amount)

            yield step

    with shown_by(display):
        yield
