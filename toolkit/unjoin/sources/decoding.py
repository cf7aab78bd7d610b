"""Text files as UTF-8."""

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

    possible = from_bytes(sample, cp_isolation=list(_NAMES), threshold=10, preemptive_behaviour=False)
    encodings = [each for match in possible for each in match.could_be_from_charset]
    # Almost any bytes are UTF-16 of a sort, but a table in it has a NUL in each separator.
    ranked = [e for e in encodings if e.startswith("utf_16")] * (
        b"\0\0" not in sample[:2] and sample.count(0) > len(sample) / 20
    )
    if chosen := [*ranked, *(each for each in ("utf_8", "cp1252") if each in encodings)]:
        return chosen[0]
    raise undecodable(file, "UTF-8, UTF-16 or Windows-1252")


def _telling_bytes(path: Path) -> bytes:
    """The first lines that are not plain ASCII, however far down they are."""
    with path.open("rb") as stream:
        if b"\0" in (head := stream.read(_SAMPLE))[:200] and head.count(0) > len(head) / 20:
            return head[:-2] if len(head) == _SAMPLE and 0xD8 <= head[-1] <= 0xDB else head
        stream.seek(0)
        sample = b""
        while len(sample) < _SAMPLE and (chunk := stream.read(_CHUNK)):
            if not chunk.isascii():
                lines = (chunk + stream.readline(2**24)).splitlines(keepends=True)
                sample += b"".join(line for line in lines if not line.isascii())
        return sample
