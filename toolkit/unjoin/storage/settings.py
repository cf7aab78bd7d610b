"""unjoin.toml as a document. Each feature reads its own sections of it."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unjoin.errors import UnjoinError

LARGEST = 1_000_000
"""Bytes in the file."""
_DEEP_KEY = re.compile(r"^(?:[^.\n]*+\.){500}", re.MULTILINE)
"""tomllib takes quadratic time and memory over the parts of a dotted key."""


def settings_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
        if len(content) > LARGEST:
            raise UnjoinError(f"it is larger than {LARGEST:,} bytes; check that it is a steering file")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise UnjoinError(f"{error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise UnjoinError("it is not UTF-8 text; save it as UTF-8") from None


def parsed(text: str) -> dict[str, Any]:
    try:
        if not _DEEP_KEY.search(text):
            return tomllib.loads(text)
    except ValueError as error:
        raise UnjoinError(f"it is not valid TOML: {error}; correct it there") from None
    except RecursionError:
        pass
    raise UnjoinError("a line is nested too deeply, or has 500 dots; spread it over several lines")


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except UnjoinError as error:
        raise UnjoinError(f"{place}: {error}") from None
