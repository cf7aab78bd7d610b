"""Files that unjoin writes: no more readable than their source, and whole or absent."""

import os
import stat
from pathlib import Path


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
