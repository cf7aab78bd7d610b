"""The failures that users can act on."""

import importlib
import re
import sys
from contextlib import suppress
from types import ModuleType

# A URL given where a path or a table belongs is repeated in the message, perhaps with its slashes merged.
_SECRET = re.compile(
    r"\b([a-z]\w+(?:\+\w+)?:/+[^\s:/]*:)\S+(?=@)|(\b\w*password=|[?&;]token=)(?!\.\.\.)(?:'[^']*'|\S+)",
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

    def __init__(self, message: str, reason: str, remedy: str = "") -> None:
        super().__init__(message)
        self.remedy = remedy
        self.reason = reason
        """The engine's own words."""


class LimitTooLow(MemoryError):
    """An engine has run out of the share of `memory_limit` that it was given, and the machine may have more."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error comes of a lack of memory, which may also keep a thread or a library from starting."""
    words = "can't start new thread|failed to map segment|std::bad_alloc|Out of Memory Error|Cannot allocate memory"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error)))


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        raise UnjoinError(f'{feature} needs the "{extra}" extra: run {_install_command(module, extra)}') from error


def _install_command(module: str, extra: str) -> str:
    """It names this very Python and the extra's own packages, so that it works however unjoin was installed."""
    from importlib import metadata, util

    packages = []
    with suppress(metadata.PackageNotFoundError):
        requirements = (line.partition(";") for line in metadata.requires("unjoin") or ())
        packages = [f'"{name.strip()}"' for name, _, marker in requirements if re.search(f"[\"']{extra}[\"']", marker)]
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    # An environment that uv made has no pip.
    install = f"{python} -m pip install" if util.find_spec("pip") else f"uv pip install --python {python}"
    return f"{install} {' '.join(packages) or module.partition('.')[0]}"
