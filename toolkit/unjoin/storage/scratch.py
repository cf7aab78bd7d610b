"""Private folders for work in progress. They may hold a copy of the data, so none may outlive its run.

A run holds a lock on each of its folders. The system releases that when the process ends, however it ends, which is how
a later run tells what a kill left behind. SQLite does the locking, since it does so alike on every system.
"""

import os
import shutil
import stat
import tempfile
import weakref
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from unjoin.text import file_uri

_PREFIX = ".unjoin-"
_LOCK = "lock"


class Scratch:
    """An empty folder at `path` that only its owner can read, inside `parent` or the temporary folder.

    It is removed by `close`, at the end of a `with` block, or else when it is collected or Python exits.
    """

    def __init__(self, parent: Path | None = None) -> None:
        import sqlite3

        sweep(parent)
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).absolute()
        locks: list[sqlite3.Connection] = []
        self._remove = weakref.finalize(self, _remove, folder, locks)
        with suppress(sqlite3.Error):  # where files cannot be locked, the folder is never taken for abandoned
            locks.append(sqlite3.connect(folder / _LOCK, check_same_thread=False))
            # The file stays empty until the lock is held.
            for setting in ("locking_mode = EXCLUSIVE", "journal_mode = OFF", "synchronous = OFF", "user_version = 1"):
                locks[0].execute(f"PRAGMA {setting}").fetchall()
        self.path = folder / "files"
        self.path.mkdir()

    def close(self) -> None:
        self._remove()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *exception: object) -> None:
        self.close()


def sweep(parent: Path | None = None) -> None:
    """Remove this user's folders in `parent`, or in the temporary folder, whose runs have died."""
    with suppress(OSError):
        parent = parent or Path(tempfile.gettempdir())
        for name in os.listdir(parent):  # noqa: PTH208 - there may be very many, and few are ours
            if name.startswith(_PREFIX) and _is_abandoned(parent / name):
                _remove(parent / name, [])


def _is_abandoned(folder: Path) -> bool:
    import sqlite3

    with suppress(OSError, sqlite3.Error):
        status = folder.lstat()
        is_ours = stat.S_ISDIR(status.st_mode) and (not hasattr(os, "geteuid") or status.st_uid == os.geteuid())
        if is_ours and (folder / _LOCK).stat().st_size:
            with closing(
                sqlite3.connect(f"{file_uri(folder.absolute() / _LOCK)}?mode=ro", timeout=0, uri=True)
            ) as lock:
                return bool(lock.execute("PRAGMA user_version").fetchall() == [(1,)])
    return False


def _remove(folder: Path, locks: list[Any]) -> None:
    """The lock's file goes last, so that a later run finishes a removal that was cut short."""
    for path in (folder / "files").rglob("*") if os.name == "nt" else ():
        with suppress(OSError):
            path.chmod(stat.S_IRWXU)  # Windows deletes no read-only file
    shutil.rmtree(folder / "files", ignore_errors=True)
    for lock in locks:
        lock.close()
    if not (folder / "files").exists():
        shutil.rmtree(folder, ignore_errors=True)
