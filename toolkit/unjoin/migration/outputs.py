"""Copies of a database, which appear whole or not at all and never take another file's place unasked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.storage.paths import copy_permissions
from unjoin.storage.scratch import Scratch

_SIDE_FILES = ("-wal", "-shm", "-journal", ".wal")


@contextmanager
def new_file(path: Path, engine: Engine, *, force: bool = False, remedy: str) -> Iterator[Path]:
    """Give a path in a private folder. What is written there becomes `path` if the context ends well."""
    if engine.path is None:
        raise UnjoinError(f"{engine.label} is not a file that can be copied; use the server's own tools for that")
    _require_free(path, engine.files, force, remedy)
    try:
        scratch = Scratch(path.parent)
    except OSError as error:
        raise UnjoinError(f"{path} cannot be written ({error.strerror}); name a file in a writable folder") from error
    with scratch as folder:
        draft = folder / path.name
        yield draft
        with draft.open("r+b") as file:  # Windows flushes only a handle that may write
            os.fsync(file.fileno())
        copy_permissions(engine.path, draft)
        _require_free(path, engine.files, force, remedy)
        for side_file in _side_files(path):
            side_file.unlink(missing_ok=True)
        draft.replace(path)


def _side_files(path: Path) -> list[Path]:
    return [Path(f"{path}{suffix}") for suffix in _SIDE_FILES]


def _require_free(path: Path, sources: tuple[Path, ...], force: bool, remedy: str) -> None:
    is_side_file = any(path.resolve() in _side_files(source.resolve()) for source in sources)
    if is_side_file or (path.exists() and any(map(path.samefile, sources))):
        raise UnjoinError(f"{path} is the input itself; name a new file, or change it in place with plan -o and apply")
    if path.exists() and not path.is_file():
        raise UnjoinError(f"{path} is not a regular file; name a file to write")
    # An engine would replay another database's log into the new file.
    for taken in (path, *_side_files(path)):
        if os.path.lexists(taken) and not force:
            raise UnjoinError(f"{taken} already exists; {remedy}")
