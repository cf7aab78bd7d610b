"""The failures that users can act on."""

import importlib
import re
from types import ModuleType

# A URL given where a path or a table belongs is repeated in the message, perhaps with its slashes merged.
_SECRET = re.compile(
    r"\b(postgres(?:ql)?(?:\+\w+)?:/+[^\s:/]*:)\S+(?=@)|(\b\w*password=|[?&;]token=)(?!\.\.\.)(?:'[^']*'|\S+)",
    re.IGNORECASE,
)


def masked(message: str) -> str:
    """The message without the password or token of any connection string in it."""
    return _SECRET.sub(r"\1\2***", message)


class UnjoinError(Exception):
    """A job could not be done. The message is one line: the cause, then the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(masked(message))


class QueryError(UnjoinError):
    """The engine refused one statement, and the connection is still good."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason
        """The engine's own words."""


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnjoinError(
            f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" in the unjoin checkout'
        ) from error
