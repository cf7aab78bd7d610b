"""Text files as UTF-8."""

import codecs
import shutil
from pathlib import Path

from unjoin.errors import UnjoinError
from unjoin.sources.raw import File, Workspace

_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", "utf_16_le": "UTF-16", "utf_16_be": "UTF-16", "cp1252": "Windows-1252"}
"""charset-normalizer is right on Western text only when it is held to these."""
_CHUNK = 2**20
_SAMPLE = 2**16


def as_utf8(file: File, workspace: Workspace) -> tuple[Path, str]:
    """The file or a copy of it in UTF-8, and the name of its encoding."""
    encoding = workspace.options.encoding or _detected(file)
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


def undecodable(file: File, encoding: str) -> UnjoinError:
    return UnjoinError(f"{file.label} is not {encoding} text throughout; name its encoding with --encoding")


def _detected(file: File) -> str:
    if not (sample := _telling_bytes(file.path)):
        return "utf_8"
    from charset_normalizer import from_bytes

    # Almost any bytes are UTF-16 of a sort, and any that are UTF-8 are Windows-1252 too.
    allowed = ["utf_16", "utf_16_le", "utf_16_be"] if _is_wide(sample) else ["utf_8", "cp1252"]
    possible = from_bytes(sample, cp_isolation=allowed, threshold=10, preemptive_behaviour=False)
    if encodings := [each for match in possible for each in match.could_be_from_charset]:
        return "utf_8" if "utf_8" in encodings else encodings[0]
    raise undecodable(file, "UTF-8, UTF-16 or Windows-1252")


def _is_wide(head: bytes) -> bool:
    return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 4 * head[:200].count(0) > len(head[:200])


def _telling_bytes(path: Path) -> bytes:
    """The first lines that are not plain ASCII, however far down they are."""
    with path.open("rb") as stream:
        if _is_wide(head := stream.read(_SAMPLE)):
            return head[:-2] if len(head) == _SAMPLE and 0xD8 <= head[-1] <= 0xDB else head
        stream.seek(0)
        sample = b""
        while len(sample) < _SAMPLE and (chunk := stream.read(_CHUNK)):
            if not chunk.isascii():
                lines = (chunk + stream.readline(2**24)).splitlines(keepends=True)
                sample += b"".join(line for line in lines if not line.isascii())
        return sample
