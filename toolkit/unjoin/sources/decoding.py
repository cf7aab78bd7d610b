"""Text files as UTF-8."""

import shutil
from pathlib import Path

from unjoin.errors import UnjoinError
from unjoin.sources.raw import LONGEST_ROW, File, Workspace

_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
"""charset-normalizer is right on Western text only when it is held to these. The strictest is first."""
_PIECE = 2**20


def as_utf8(file: File, workspace: Workspace) -> tuple[Path, str]:
    """The file or a copy of it in UTF-8, and the name of its encoding."""
    encoding = encoding_of(file, workspace)
    name = _NAMES.get(encoding.replace("-", "_"), encoding)
    if name == "UTF-8":
        return file.path, name
    copy = workspace.scratch()
    try:
        with file.path.open(encoding=encoding, newline="") as old, copy.open("w", encoding="utf-8", newline="") as new:
            shutil.copyfileobj(old, new)
    except UnicodeError:
        raise undecodable(file, name) from None
    return copy, name


def encoding_of(file: File, workspace: Workspace) -> str:
    return workspace.options.encoding or _detected(file)


def undecodable(file: File, encoding: str) -> UnjoinError:
    return UnjoinError(f"{file.label} is not {encoding} text throughout; name its encoding with --encoding")


def _detected(file: File) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(_sample(file.path), cp_isolation=[*_NAMES], threshold=10, preemptive_behaviour=False)
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    if not possible:
        raise undecodable(file, "UTF-8, UTF-16 or Windows-1252")
    return min(possible, key=[*_NAMES].index)


def _sample(path: Path) -> bytes:
    """The first piece that is more than ASCII, in whole lines and an even number of bytes so that none is cut."""
    with path.open("rb") as stream:
        pieces = iter(lambda: stream.read(_PIECE) + stream.readline(LONGEST_ROW), b"")
        piece = next((each for each in pieces if not each.isascii()), b"")
    return piece + b"\n" * (len(piece) % 2)
