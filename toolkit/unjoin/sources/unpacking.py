"""Compressed files and zip archives, unpacked into the workspace within limits."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from unjoin.errors import UnjoinError
from unjoin.sources.raw import File, Workspace

LARGEST = 100 * 10**9
ALWAYS_ALLOWED, MOST_EXPANSION = 250 * 10**6, 500
"""Past so many bytes, the contents may be at most so many times the size of the archive. Tables reach about 100."""
SUFFIX = re.compile(r"(?i)\.(gz|bz2|xz)$")

_COMPRESSIONS: dict[bytes, tuple[str, Callable[[Path], BufferedIOBase]]] = {
    rb"\x1f\x8b": ("gzip", gzip.GzipFile),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": ("bzip2", bz2.BZ2File),
    rb"\xfd7zXZ\0": ("xz", lzma.LZMAFile),
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def decompressed(file: File, workspace: Workspace) -> File:
    """The file, or a copy of it with its compression undone."""
    with file.path.open("rb") as stream:
        head = stream.read(10)
    for magic, (name, opener) in _COMPRESSIONS.items():
        if re.match(magic, head):
            try:
                with opener(file.path) as stream:
                    file = replace(file, path=_copied(stream, file, workspace))
            except (*_DAMAGE, OSError) as error:
                if getattr(error, "errno", None):
                    raise
                raise UnjoinError(f"{file.label} is not a whole {name} file; fetch or compress it again") from None
    return replace(file, name=SUFFIX.sub("", file.name))


def is_archive(file: File) -> bool:
    """Whether it is a zip file other than a workbook."""
    with file.path.open("rb") as stream:
        if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return False
    with opened_zip(file) as archive:
        return not any(name.lower().startswith(("xl/workbook.", "content.xml")) for name in archive.namelist())


@contextmanager
def opened_zip(file: File) -> Iterator[zipfile.ZipFile]:
    """No member gives more bytes than the archive's directory says, so the limit is known at once."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            _require_within(sum(member.file_size for member in archive.infolist()), file)
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise UnjoinError(f"{file.label} is a zip file with a password; unpack it first")
            yield archive
    except NotImplementedError:
        raise UnjoinError(f"{file.label} is packed in a way that Python cannot undo; unpack it first") from None
    except (*_DAMAGE, ValueError, OSError) as error:
        if getattr(error, "errno", None) not in (None, 22):  # a seek to an offset that is damaged is "invalid"
            raise
        raise UnjoinError(f"{file.label} is not a whole zip file or workbook; fetch or save it again") from None


def extracted(archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: File, workspace: Workspace) -> Path:
    """The copy has a name of our own, so that no member's name can lead out of the workspace."""
    with archive.open(member) as stream:
        return _copied(stream, file, workspace)


def _copied(stream: IO[bytes] | BufferedIOBase, file: File, workspace: Workspace) -> Path:
    with (path := workspace.scratch()).open("wb") as copy:
        while chunk := stream.read(2**20):
            _require_within(copy.tell() + len(chunk), file)
            copy.write(chunk)
    return path


def _require_within(size: int, file: File) -> None:
    if size > LARGEST:
        raise UnjoinError(f"{file.label} unpacks to more than {LARGEST // 10**9} GB; unpack it yourself first")
    if size > ALWAYS_ALLOWED and size > MOST_EXPANSION * file.path.stat().st_size:
        raise UnjoinError(
            f"{file.label} unpacks to over {MOST_EXPANSION} times its size; if it should, unpack it first"
        )
