"""Files that unjoin writes: no more readable than their source, and whole or absent."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unjoin.storage.scratch import Scratch


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path in a private folder. What is written there becomes the file if the context ends well."""
    target = path.resolve()
    with Scratch(target.parent) as folder:
        draft = folder / target.name
        yield draft
        draft.replace(target)


def create_like(path: Path, model: Path) -> None:
    """Create an empty file with another's permissions, so that the data put in it is never more exposed."""
    path.touch(0o600, exist_ok=False)
    copy_permissions(model, path, extra=stat.S_IWUSR)


def copy_permissions(model: Path, path: Path, extra: int = 0) -> None:
    """Give a file another's group and mode. Where the group cannot be had, the new one gets no access."""
    status = model.stat()
    mode = stat.S_IMODE(status.st_mode) | extra
    if path.stat().st_gid != status.st_gid:
        try:
            os.chown(path, -1, status.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG
    path.chmod(mode)


def descriptor_of(path: Path) -> int | None:
    """One by which this process has a file open. To open and close it again would drop the process's locks on it."""
    wanted = path.stat()
    for entry in Path("/dev/fd").glob("*"):
        with suppress(OSError):  # the listing's own has closed, and some are not for reading
            if os.path.samestat(os.fstat(held := int(entry.name)), wanted) and os.pread(held, 1, 0):
                return held
    return None


def copy_held(source: Path, copy: Path) -> None:
    """Copy a file, and keep this process's locks on it."""
    if (held := descriptor_of(source)) is None:
        shutil.copyfile(source, copy)
        return
    with copy.open("wb") as file:
        while block := os.pread(held, 1 << 22, file.tell()):
            file.write(block)
