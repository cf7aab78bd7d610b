"""Files, frames, dumps and other databases, read into an engine with their types.

A format gives raw tables, `loading` gives their text its types, and `writing` makes a database of them.
Each part is imported when a target needs it, so that opening a database costs nothing here.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from unjoin.engines import Engine, find_engine, scheme_of
from unjoin.errors import UnjoinError
from unjoin.sources.options import ReadOptions
from unjoin.sources.patterns import is_pattern
from unjoin.sources.report import Reading

__all__ = ["open_source", "options_of", "reading_of", "split_sources"]


def open_source(target: object, memory_limit: int | None = None, options: ReadOptions | None = None) -> Engine:
    """Open whatever a user names, read-only."""
    options = options or ReadOptions()
    targets = list(target) if isinstance(target, list | tuple) else [target]
    names = [os.fspath(each) for each in targets if isinstance(each, str | os.PathLike)]
    if not names or len(names) < len(targets):
        if engine := find_engine(target, memory_limit):
            return engine
        from unjoin.sources.objects import open_object

        return open_object(target, memory_limit, options)
    for each, name in zip(targets, names, strict=True):
        is_many = not scheme_of(each) and (is_pattern(name) or Path(name).is_dir())
        engine = None if is_many else find_engine(each, memory_limit)
        if len(names) > 1 and (engine or scheme_of(each)):
            if engine:
                engine.close()
            raise UnjoinError(f"{name} is a database, which is read alone; name only it, or only data files")
        if engine:
            return engine
    from unjoin.sources.engine import SourceEngine

    if scheme_of(targets[0]):
        from unjoin.sources.reflection import reflected

        return SourceEngine(reflected(names[0]), memory_limit, options)
    from unjoin.sources.gathering import gathered

    return SourceEngine(gathered(names), memory_limit, options)


def reading_of(engine: Engine) -> Reading | None:
    """How the engine's source was read, unless it is a database that is used as it is."""
    if engine.is_database:
        return None
    from unjoin.sources.engine import SourceEngine

    return engine.reading if isinstance(engine, SourceEngine) else None


def options_of(engine: Engine) -> ReadOptions | None:
    """Those with which the engine's source was read, as they were given."""
    from unjoin.sources.engine import SourceEngine

    return engine.options if isinstance(engine, SourceEngine) else None


def split_sources(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """A command's arguments as its sources and its tables. A name that is no file is a table.

    So is a bare word after a database, or one that a source's own name begins with, whatever is in the folder.
    """
    first, *others = names
    sources, tables = [first], list[str]()
    for name in others:
        is_bare = not Path(name).suffix and len(Path(name).parts) == 1 and not name.endswith(("/", os.sep))
        is_there = os.path.lexists(name) or (is_pattern(name) and bool(re.search(r"(\.\w{1,8}|[/\\]\*+)$", name)))
        is_table = is_bare and (_holds_tables(first) or any(Path(each).name.startswith(f"{name}.") for each in sources))
        (sources if is_there and not is_table and not scheme_of(first) else tables).append(name)
    return sources, tables


def _holds_tables(name: str) -> bool:
    return Path(name).is_file() and Path(name).suffix.lower() not in (
        ".csv",
        ".tsv",
        ".json",
        ".jsonl",
        ".parquet",
        ".gz",
    )
