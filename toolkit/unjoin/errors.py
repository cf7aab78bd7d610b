"""The failures that users can act on."""

import importlib
from types import ModuleType


class UnjoinError(Exception):
    """A job could not be done. The message is one line: the cause, then the remedy."""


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
