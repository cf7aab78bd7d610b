"""The tables of several files: those with the same columns are one, if they came by folder, glob or archive."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import unquote

from unjoin.errors import UnjoinError
from unjoin.sources import formats
from unjoin.sources.cells.spelling import quoted
from unjoin.sources.file_names import is_piece, topics_of, words_of
from unjoin.sources.finding import find, unpacked
from unjoin.sources.raw import File, RawColumn, RawTable, Source, Workspace
from unjoin.text import fresh, in_quotes, listed

_AT_ONCE = 32
"""Files in one query. Each has buffers of its own."""
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Part = tuple[File, RawTable]


def gathered(names: Sequence[str]) -> Source:
    """The source that some paths, folders and globs make."""
    found = find(names)

    def read(workspace: Workspace) -> list[RawTable]:
        if found.passed_over:
            workspace.notes.append(f"Passed over {listed(found.passed_over, 8)}.")
        return _gather([member for file in found.files for member in unpacked(file, workspace)], workspace)

    return Source(listed(names, 3), read, tuple(file.path for file in found.files), tuple(names))


def _gather(files: Sequence[File], workspace: Workspace) -> list[RawTable]:
    read = [(file, _stacked(file, _read(file, workspace), workspace)) for file in files]
    topics = _topics(read)
    groups: dict[object, list[Part]] = {}
    for file, tables in read:
        for number, table in enumerate(tables):
            table = _with_place(file, table, workspace)
            # Two sheets of one workbook stay apart, since their names are all that tells their rows apart.
            twins = (
                [_signature(each) for each in tables[:number]].count(_signature(tables[number]))
                if file.collection
                else 0
            )
            is_alone = file.collection is None or table.keys is not None
            topic = (table.name or topics[file.label]) if file.label in topics else None
            key = (file.label, number) if is_alone else (file.collection, _signature(table), twins, topic)
            groups.setdefault(key, []).append((file, table))
    if not groups:
        raise UnjoinError(f"{workspace.engine.label} has no tables; check the path")
    _note_twins(list(groups.values()), workspace)
    sizes = Counter(parts[0][0].collection for parts in groups.values())
    return [
        replace(
            _united(_told_apart(parts, parts[0][0].label in topics, workspace), workspace),
            name=_name(parts, sizes[parts[0][0].collection] == 1),
        )
        for parts in groups.values()
    ]


def _topics(read: Sequence[tuple[File, list[RawTable]]]) -> dict[str, str]:
    """Only where a folder's files differ in their columns. In a whole database, colors and sizes may have the same."""
    topics = {}
    for collection in {file.collection for file, _ in read} - {None}:
        own = [(file, tables) for file, tables in read if tables and file.collection == collection]
        if len({frozenset(map(_signature, tables)) for _, tables in own}) > 1:
            topics.update(topics_of([file for file, _ in own]))
    return topics


def _told_apart(parts: Sequence[Part], is_among_others: bool, workspace: Workspace) -> list[RawTable]:
    """The shares of one table. Among other tables nobody chose to stack them, so names that differ are kept."""
    tables = [table for _, table in parts]
    if workspace.options.file_column or len({words_of(file) for file, _ in parts}) == 1:
        return tables
    stacked = f"{listed((file.label for file, _ in parts), 4)} have the same columns, and are one table."
    if not is_among_others:
        workspace.notes.append(f"{stacked} To keep each row's file, add --file-column NAME.")
        return tables
    name = fresh("file", (column.name for column in tables[0].columns))
    workspace.notes.append(f"{stacked} Its column {name} has each row's file.")
    return [_with_columns(table, {RawColumn(name, "VARCHAR"): _path(file)}) for file, table in parts]


def _path(file: File) -> str:
    return "/".join((*file.folders, file.name))


def _read(file: File, workspace: Workspace) -> list[RawTable]:
    """Among other files, a .txt file of one column is taken for prose."""
    tables = formats.read(file, workspace)
    if file.collection and formats.suffix_of(file.name) == "txt" and all(len(each.columns) == 1 for each in tables):
        workspace.notes.append(f"Passed over {file.label}, which has no columns.")
        return []
    return tables


def _stacked(file: File, tables: list[RawTable], workspace: Workspace) -> list[RawTable]:
    """A file's tables, with sheets that have the same columns as one if a column is asked for to tell them apart."""
    alike: dict[object, list[RawTable]] = {}
    for number, table in enumerate(tables):
        alike.setdefault(_signature(table) if _sheet(file, table) else number, []).append(table)
    found = []
    for sheets in alike.values():
        names = [_sheet(file, each) for each in sheets]
        if len(set(names)) > 1 and (column := workspace.options.sheet_column):
            labelled = [_with_columns(each, {RawColumn(column, "VARCHAR"): _sheet(file, each)}) for each in sheets]
            found.append(replace(_united(labelled, workspace), name=_shared_words([each.name for each in sheets])))
            continue
        if len(set(names)) > 1:
            workspace.notes.append(
                f"The sheets {listed(names, 4)} have the same columns. For one table, add --sheet-column NAME."
            )
        found += sheets
    return found if workspace.options.sheet_column else tables


def _sheet(file: File, table: RawTable) -> str:
    """The name of a table's sheet, or nothing if it is not from a workbook."""
    return table.origins[0].partition(f"{file.label}, sheet ")[2]


def _keys(table: RawTable) -> list[tuple[str, int]]:
    """What each column is matched by: its name, and its place among those of that name."""
    seen = Counter[str]()
    return [(name, seen.update([name]) or seen[name]) for name in (each.name.casefold() for each in table.columns)]


def _signature(table: RawTable) -> frozenset[object]:
    return frozenset(zip(_keys(table), (column.type is None for column in table.columns), strict=True))


def _with_place(file: File, table: RawTable, workspace: Workspace) -> RawTable:
    """With a column for each folder such as `year=2024`, and one for the file if that is asked for."""
    pairs = (folder.partition("=") for folder in file.folders if "=" in folder[1:])
    taken = {column.name.casefold() for column in table.columns}
    added = {RawColumn(unquote(key)): unquote(value) for key, _, value in pairs if unquote(key).casefold() not in taken}
    if name := workspace.options.file_column:
        added[RawColumn(name, "VARCHAR")] = _path(file)
    return _with_columns(table, added)


def _with_columns(table: RawTable, added: Mapping[RawColumn, str]) -> RawTable:
    if not added:
        return table
    values = (
        f"nullif({quoted(v)}, '{_NO_PARTITION}') AS c{i}" for i, v in enumerate(added.values(), len(table.columns))
    )
    return replace(table, columns=(*table.columns, *added), query=f"SELECT *, {', '.join(values)} FROM ({table.query})")


def _united(tables: Sequence[RawTable], workspace: Workspace) -> RawTable:
    first = tables[0]
    if len(tables) == 1:
        return first
    order, queries, columns = _keys(first), [], list(first.columns)
    for table in tables:
        places = {key: i for i, key in enumerate(_keys(table))}
        queries.append(
            f"SELECT {', '.join(f'c{places[key]} AS c{i}' for i, key in enumerate(order))} FROM ({table.query})"
        )
        columns = [_either(column, table.columns[places[key]]) for column, key in zip(columns, order, strict=True)]
    stays = all(table.stays for table in tables) and len(queries) <= _AT_ONCE
    unchecked = tuple(path for table in tables for path in table.unchecked)
    while len(queries) > _AT_ONCE:
        queries = [_staged(queries[i : i + _AT_ONCE], workspace, unchecked) for i in range(0, len(queries), _AT_ONCE)]
    return replace(
        first,
        origins=tuple(origin for table in tables for origin in table.origins),
        format="; ".join(dict.fromkeys(table.format for table in tables)),
        columns=tuple(columns),
        query=" UNION ALL ".join(queries),
        separator="".join(dict.fromkeys(table.separator for table in tables)),
        set_aside=tuple(line for table in tables for line in table.set_aside),
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        stays=stays,
        unchecked=unchecked,
    )


def _either(ours: RawColumn, theirs: RawColumn) -> RawColumn:
    declared = ours.declared or theirs.declared
    return replace(
        ours, declared=declared, mark=ours.mark or theirs.mark, is_numeric=ours.is_numeric and theirs.is_numeric
    )


def _staged(queries: Sequence[str], workspace: Workspace, unchecked: Sequence[str]) -> str:
    name = in_quotes(workspace.fresh_name())
    with workspace.trusting(unchecked):
        workspace.engine.execute(f"CREATE TEMP TABLE {name} AS {' UNION ALL '.join(queries)}")
    return f"FROM {name}"


def _name(parts: Sequence[Part], is_only: bool) -> str:
    """That of its sheet or file; for several files, what their names share, or else their folder's."""
    file, table = parts[0]
    stems = [PurePath(each.name).stem for each, _ in parts]
    if table.name and all(each.name == table.name for _, each in parts):
        return table.name
    if file.collection is None or (len(parts) == 1 and not is_piece(file)):
        return stems[0]
    common = [
        each[0]
        for each in zip(*(f.folders for f, _ in parts), strict=False)
        if len(set(each)) == 1 and "=" not in each[0]
    ]
    shared = "" if is_piece(file) else _shared_words(stems)
    return shared or (common[-1] if common else file.collection if is_only or is_piece(file) else stems[0])


def _shared_words(names: Sequence[str]) -> str:
    """The words with which all the names begin."""
    first = re.match(r"[^\W\d_]+(?:[ _-][^\W\d_]+)*(?=[\W\d_]|$)", names[0])
    words = re.split("(?=[ _-])", first[0]) if first else []
    while words and not all(re.match(re.escape("".join(words)) + r"(?![^\W\d_])", name) for name in names):
        words.pop()
    return re.sub("[ _-][a-zA-Z]$", "", "".join(words))  # as in sales_q1 and sales_q2


def _note_twins(groups: Sequence[Sequence[Part]], workspace: Workspace) -> None:
    """A shell expands a glob before we see it, and files with unlike names stay apart among other tables."""
    alike: dict[object, dict[str, None]] = {}
    for (file, table), *_ in groups:
        if table.keys is None and (file.collection is None or not table.name):
            alike.setdefault(_signature(table), {})[file.label] = None
    for labels in alike.values():
        if len(labels) > 1:
            workspace.notes.append(
                f"{listed(labels, 4)} have the same columns. For one table, give a glob in quotes that has just those."
            )
