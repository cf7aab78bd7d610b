"""The final names of a source's tables, columns and indexes."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from unjoin.errors import UnjoinError
from unjoin.schema import ForeignKey, TableName, UniqueKey
from unjoin.sources.options import ReadOptions, covers
from unjoin.sources.raw import DeclaredKeys, RawTable
from unjoin.text import fresh, in_quotes, resolve
from unjoin.text.words import words


def _tidy(name: str, options: ReadOptions) -> str:
    name = name.replace("\0", "").encode(errors="surrogateescape").decode(errors="replace")
    return snake_cased(name) if options.snake_case else name


def snake_cased(name: str) -> str:
    return "_".join(words(re.sub("['\u2019]", "", name).replace("%", " percent "))) or name


def _distinct(names: Iterable[str], taken: dict[str, str]) -> list[str]:
    found = []
    for name in names:
        found.append(fresh(name, taken) if name.casefold() in taken else name)
        taken[found[-1].casefold()] = found[-1]
    return found


def column_names(raw: RawTable, options: ReadOptions) -> list[str]:
    """One with no name is `column_3`, and a name that comes again gets `_2`."""
    return _distinct((_tidy(each.name, options) or f"column_{i}" for i, each in enumerate(raw.columns, 1)), {})


def named(raws: Sequence[RawTable], options: ReadOptions) -> list[RawTable]:
    """The tables under names that differ, with keys that use those and the columns' final names."""
    taken: dict[str, str] = {}
    # SQLite keeps that prefix for itself.
    titles = _distinct((re.sub("(?i)^sqlite_", "sqlite ", _tidy(raw.name, options)) or "data" for raw in raws), taken)
    schemas = {
        (raw.origins[0], raw.name): (
            title,
            dict(zip((c.name for c in raw.columns), column_names(raw, options), strict=True)),
        )
        for raw, title in zip(raws, titles, strict=True)
        if raw.keys
    }

    def renamed(raw: RawTable, keys: DeclaredKeys) -> DeclaredKeys:
        def own(columns: Iterable[str | None], table: str = raw.name) -> tuple[str, ...]:
            return tuple(schemas[raw.origins[0], table][1][name or ""] for name in columns)

        def reference(key: ForeignKey) -> ForeignKey:
            parent = TableName(schemas[raw.origins[0], key.parent.name][0])
            return replace(
                key, columns=own(key.columns), parent=parent, parent_columns=own(key.parent_columns, key.parent.name)
            )

        return _renamed(keys, own, reference, _distinct((_tidy(each.name, options) for each in keys.indexes), taken))

    return [
        replace(raw, name=title, keys=raw.keys and renamed(raw, raw.keys))
        for raw, title in zip(raws, titles, strict=True)
    ]


def _renamed(
    keys: DeclaredKeys,
    own: Callable[[Iterable[str | None]], tuple[str, ...]],
    reference: Callable[[ForeignKey], ForeignKey],
    index_names: Sequence[str],
) -> DeclaredKeys:
    indexes = (
        replace(
            index,
            name=name,
            columns=(columns := own(index.columns)),
            mentions=columns,
            terms=tuple(map(in_quotes, columns)),
        )
        for index, name in zip(keys.indexes, index_names, strict=True)
    )
    return DeclaredKeys(
        keys.primary_key and UniqueKey(own(keys.primary_key.columns)),
        tuple(UniqueKey(own(key.columns)) for key in keys.uniques),
        tuple(map(reference, keys.foreign_keys)),
        tuple(indexes),
    )


def require_known(given: ReadOptions, raws: Sequence[RawTable], options: ReadOptions, label: str) -> None:
    """Each column in a flag must exist. unjoin.toml may serve other files too, so its columns need not."""
    if not given.types and not given.fill_down:
        return
    columns = [
        (raw.name, name, each.name)
        for raw in raws
        for name, each in zip(column_names(raw, options), raw.columns, strict=True)
    ]

    def is_known(pattern: str) -> bool:
        return any(covers(pattern, *column) for column in columns)

    lists = (part.strip() for text in given.fill_down if not is_known(text) for part in text.split(","))
    for pattern in (*(pattern for pattern, _ in given.types), *lists):
        if not is_known(pattern):
            resolve(pattern, list(dict.fromkeys(name for _, name, _ in columns)), "column", label)
            raise UnjoinError(f'{label} has no column "{pattern}"; see unjoin inspect')
