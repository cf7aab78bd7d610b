"""Loads one raw table into the engine: its names, its types, and the table of its odd cells."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.schema import Family, ForeignKey, Kind, Table, TableName, UniqueKey
from unjoin.schema.tables import EXCEPTION_COLUMNS, ROW_NUMBER
from unjoin.sources import blanks, regular_objects
from unjoin.sources.cells.spelling import BLANKS, Clues, among, quoted, trimmed
from unjoin.sources.converting import convert, counts_of, unread_cells
from unjoin.sources.evidence import CellEvidence
from unjoin.sources.naming import column_names
from unjoin.sources.options import ReadOptions, covers
from unjoin.sources.raw import DeclaredKeys, RawColumn, RawTable, Workspace
from unjoin.sources.report import ColumnReading, OddCell, TableReading
from unjoin.text import fresh, in_quotes, listed
from unjoin.text.words import KEY_WORDS, words

_EXAMPLES = 3
_CODE = "[A-Z]+[-_/]?[0-9][-_/0-9A-Z]*"
_ROWS_FOR_A_KEY = 20
"""Fewer may differ in a column by chance."""
_AS_DECLARED = {
    Family.INTEGER: "integer",
    Family.DECIMAL: "decimal",
    Family.FLOAT: "float",
    Family.ANY: "float",
    Family.TEXT: "text",
    Family.DATE: "date",
    Family.TIMESTAMP: "timestamp",
}


@dataclass(frozen=True)
class Loaded:
    reading: TableReading
    keys: Mapping[str, DeclaredKeys]
    """Of the table, and of its exceptions."""
    not_null: frozenset[str]


def load(raw: RawTable, workspace: Workspace, taken: set[str], like: Table | None = None) -> Loaded:
    """Create the table `raw.name`. `taken` has the names of all the others. With `like`, it gets that table's types."""
    engine, options, width = workspace.engine, workspace.options, len(raw.columns)
    names = column_names(raw, options)
    columns = {
        i: CellEvidence(clues, {})
        for i, (column, name) in enumerate(zip(raw.columns, names, strict=True))
        if (clues := _clues(raw, _like(column, name, like), name, options))
    }
    patterns = [pattern for text in options.fill_down for pattern in (text, *map(str.strip, text.split(",")))]
    filled = [i for i in range(width) if any(covers(p, raw.name, names[i], raw.columns[i].name) for p in patterns)]
    query = _prepared(raw, columns, filled, options)
    if not columns:
        cells = ", ".join(f"c{i} AS {in_quotes(name)}" for i, name in enumerate(names))
        kind = "VIEW" if raw.stays else "TABLE"
        engine.execute(f"CREATE {kind} {in_quotes(raw.name)} AS SELECT {cells} FROM ({query})")
        rows = engine.scalar(f"SELECT count(*) FROM {in_quotes(raw.name)}")
        typed = tuple(ColumnReading(name, column.type or "") for name, column in zip(names, raw.columns, strict=True))
        table = TableReading(raw.name, raw.origins, raw.format, rows, typed)
        return Loaded(_with_regular_objects(raw, workspace, table, kind), {}, frozenset())
    staged = in_quotes(workspace.fresh_name())
    with workspace.trusting(raw.unchecked):
        first = convert(workspace, query, width, columns, staged)
    readings = _readings(engine, staged, raw, names, columns)
    notes = [*raw.notes, *([f"Filled down {listed((names[i] for i in filled), 6)}"] if filled else [])]
    keys = _holding(engine, staged, raw.keys or DeclaredKeys(), names, notes)
    as_above = [] if raw.keys or filled or raw.format.startswith("JSON") else blanks.as_above(first.rows)
    table = TableReading(
        raw.name,
        raw.origins,
        raw.format,
        engine.scalar(f"SELECT count(*) FROM {staged}"),
        tuple(readings.values()),
        raw.set_aside,
        fresh(f"{raw.name}_exceptions", taken) if any(each.odd for each in readings.values()) else None,
        tuple(names[i] for i in as_above),
        tuple(notes),
    )
    not_null = frozenset(each.name for i, each in readings.items() if raw.columns[i].not_null and not each.odd)
    settled = _settle(engine, staged, table, {i: names[i] for i in readings}, columns, keys)
    return Loaded(_with_regular_objects(raw, workspace, table, "TABLE"), settled, not_null)


def _with_regular_objects(raw: RawTable, workspace: Workspace, table: TableReading, kind: str) -> TableReading:
    """Another database's text stays as it is, and so does any that is wanted as it was typed."""
    texts = [each for each in table.columns if each.type in ("VARCHAR", "JSON") and not each.is_kept_as_text]
    if raw.keys is not None or workspace.keeps_blanks or not texts:
        return table
    done = regular_objects.respell(workspace, table, texts, kind)
    notes = (f"{what} in {listed(names, 6)}" for what, names in done.items())
    respelt = tuple(dict.fromkeys(name for names in done.values() for name in names))
    return replace(table, notes=(*table.notes, *notes), respelt=respelt)


def _like(column: RawColumn, name: str, like: Table | None) -> RawColumn:
    if like is None or column.type or name not in like.column_names:
        return column
    datatype = like.column(name).datatype
    if datatype.affinity and datatype.kind is Kind.TEMPORAL:  # SQLite keeps them as they were written
        return replace(column, declared="text")
    return replace(
        column, declared=_AS_DECLARED.get(datatype.family, column.declared or "text"), scale=datatype.scale or 0
    )


def _clues(raw: RawTable, column: RawColumn, name: str, options: ReadOptions) -> Clues | None:
    """None for a column that has its type already, and keeps it."""
    given = options.type_of(raw.name, name, column.name)
    is_text = column.type == "VARCHAR" or column.declared == "text"
    if given == "auto" and not is_text:
        given = None
    if column.type and not given and not (is_text and options.null):
        return None
    declared = "text" if column.type else column.declared
    return Clues(
        name,
        words(column.name),
        wanted=None if given == "auto" else given or declared,
        is_declared=not given and declared is not None,
        scale=column.scale,
        mark=column.mark or ("." if column.type not in (None, "VARCHAR") else options.decimal_mark),
        order=options.date_order,
        separator=raw.separator,
        is_numeric=column.is_numeric,
    )


def _prepared(raw: RawTable, columns: Mapping[int, CellEvidence], filled: Sequence[int], options: ReadOptions) -> str:
    """The rows, with text in each of `columns`, and with the user's blanks filled and words for NULL taken out."""
    query = blanks.filled_down(raw.query, len(raw.columns), filled) if filled else raw.query
    cells = []
    for i, column in enumerate(raw.columns):
        cell = f"CAST(c{i} AS VARCHAR)" if column.type and i in columns else f"c{i}"
        if options.null and i in columns:
            cell = (
                f"CASE WHEN NOT {among(trimmed(cell), [text.strip(BLANKS) for text in options.null])} THEN {cell} END"
            )
        cells.append(f"{cell} AS c{i}")
    return f"SELECT {', '.join(cells)} FROM ({query})"


def _odd_cells(staged: str, columns: Mapping[int, CellEvidence]) -> str:
    """A query for the cells that were not read, and are not missing either."""
    missing = [quoted(f"{place} {text}") for place, column in enumerate(columns.values()) for text in column.missing]
    return f"{unread_cells(staged)} AND NOT list_contains([{', '.join(missing)}], place || ' ' || text)"


def _readings(
    engine: Engine, staged: str, raw: RawTable, names: Sequence[str], columns: Mapping[int, CellEvidence]
) -> dict[int, ColumnReading]:
    """By place. A column with neither a name nor a value is only a separator at the end of each line."""
    odd: dict[int, tuple[int, tuple[OddCell, ...]]] = {}
    if any(column.has_odd_cells for column in columns.values()):
        first = f"min_by([CAST(row AS VARCHAR), left(text, 200)], row, {_EXAMPLES})"
        for place, count, cells in engine.query(
            f"SELECT place, count(*), {first} FROM ({_odd_cells(staged, columns)}) GROUP BY ALL"
        ):
            odd[list(columns)[place]] = count, tuple(OddCell(int(row), text) for row, text in cells)
    unnamed = [i for i, column in enumerate(raw.columns) if not column.name and i not in odd]
    empty = {
        i for i, count in zip(unnamed, counts_of(engine, staged, [f"v{i}" for i in unnamed]), strict=True) if not count
    }
    readings = {}
    for i, name in enumerate(names):
        if (column := columns.get(i)) is None:
            readings[i] = ColumnReading(name, raw.columns[i].type or "")
        elif i not in empty or len(empty) == len(names):
            spelling, (count, examples) = column.spelling, odd.get(i, (0, ()))
            missing = tuple(dict.fromkeys(filter(None, (text.strip(BLANKS) for text in column.missing))))
            how = "" if column.clues.is_declared and "UTC" not in spelling.how else spelling.how
            is_kept = column.clues.is_forced("text")
            readings[i] = ColumnReading(name, spelling.type, how, missing, count, examples, spelling.doubt, is_kept)
            if count and not column.clues.is_declared and not engine.scalar(f"SELECT count(v{i}) FROM {staged}"):
                raise UnjoinError(
                    f'{name} has no {column.clues.wanted}, but "{examples[0].text}"; give it another --type'
                )
    return readings


def _holding(engine: Engine, staged: str, keys: DeclaredKeys, names: Sequence[str], notes: list[str]) -> DeclaredKeys:
    """Without the declared keys that the rows break, each of which gets a note."""

    def holds(columns: Sequence[str | None], *, is_primary: bool = False) -> bool:
        values = [f"v{names.index(name or '')}" for name in columns]
        whole = " AND ".join(f"{value} IS NOT NULL" for value in values)
        rows = "count(*)" if is_primary else f"count(*) FILTER ({whole})"
        if engine.scalar(f"SELECT count(DISTINCT ({', '.join(values)})) FILTER ({whole}) = {rows} FROM {staged}"):
            return True
        notes.append(f"The rows break the key ({', '.join(map(str, columns))}), so it is left out")
        return False

    return replace(
        keys,
        primary_key=keys.primary_key if keys.primary_key and holds(keys.primary_key.columns, is_primary=True) else None,
        uniques=tuple(key for key in keys.uniques if holds(key.columns)),
        indexes=tuple(replace(index, unique=index.unique and holds(index.columns)) for index in keys.indexes),
    )


def _settle(
    engine: Engine,
    staged: str,
    table: TableReading,
    names: Mapping[int, str],
    columns: Mapping[int, CellEvidence],
    keys: DeclaredKeys,
) -> dict[str, DeclaredKeys]:
    """Give the rows their table's name and their columns' names, and move the odd cells to the exceptions."""
    values = {name: f"v{i}" for i, name in names.items()}
    if table.exceptions and not keys.primary_key:
        own_key = _own_key(engine, staged, table, values)
        keys = replace(keys, primary_key=UniqueKey((own_key or fresh(ROW_NUMBER, values),)))
        values = values if own_key else {fresh(ROW_NUMBER, values): "rowid + 1"} | values
    settled = {table.table: keys}
    if table.exceptions and keys.primary_key:
        key = keys.primary_key.columns
        own = [fresh(name, EXCEPTION_COLUMNS) for name in key]
        titles = ", ".join(quoted(names.get(i, "")) for i in columns)
        cells = [f"t.{values[name]} AS {in_quotes(alias)}" for name, alias in zip(key, own, strict=True)]
        cells += [f"[{titles}][place + 1] AS {EXCEPTION_COLUMNS[0]}", f"text AS {EXCEPTION_COLUMNS[1]}"]
        engine.execute(
            f"CREATE TABLE {in_quotes(table.exceptions)} AS SELECT {', '.join(cells)} "
            f"FROM ({_odd_cells(staged, columns)}) JOIN {staged} AS t ON t.rowid = row - 1 ORDER BY row, place"
        )
        parent = ForeignKey(tuple(own), TableName(table.table), key, None, "CASCADE", "CASCADE", is_owner=True)
        settled[table.exceptions] = DeclaredKeys(UniqueKey((*own, EXCEPTION_COLUMNS[0])), foreign_keys=(parent,))
    _rename(engine, staged, table, values)
    return settled


def _own_key(engine: Engine, staged: str, table: TableReading, values: Mapping[str, str]) -> str | None:
    """The first column, if it is an identifier of the rows: one odd cell should not cost a table its key."""
    first = table.columns[0]
    if first.type not in ("BIGINT", "VARCHAR") or table.rows < _ROWS_FOR_A_KEY:
        return None
    name, value = first.name.casefold(), values[first.name]
    is_named_so = name in ("index", "idx", "row") or name.endswith("#")
    is_named_so = is_named_so or not KEY_WORDS.isdisjoint(words(first.name)[-1:])
    is_key = f"count(DISTINCT {value}) = count(*)"
    if not is_named_so and first.type == "VARCHAR":
        is_key += f" AND bool_and(regexp_full_match({value}, '{_CODE}'))"
    elif not is_named_so:
        return None
    return first.name if engine.scalar(f"SELECT {is_key} FROM {staged}") else None


def _rename(engine: Engine, staged: str, table: TableReading, values: Mapping[str, str]) -> None:
    """In place where that is quicker than a copy: each ALTER takes time in proportion to the columns."""
    name = in_quotes(table.table)
    is_in_place = table.rows > 20 * len(values) ** 2 and "rowid + 1" not in values.values()
    if not is_in_place or any(re.fullmatch(r"(?i)v\d+|unread", each) for each in values):
        cells = ", ".join(f"{staged}.{value} AS {in_quotes(title)}" for title, value in values.items())
        engine.execute(f"CREATE TABLE {name} AS SELECT {cells} FROM {staged}; DROP TABLE {staged}")
        return
    titles = {value: in_quotes(title) for title, value in values.items()}
    present = (column for column, *_ in engine.query(f"DESCRIBE {staged}"))
    actions = [f"RENAME {column} TO {titles[column]}" if column in titles else f"DROP {column}" for column in present]
    engine.execute("; ".join(f"ALTER TABLE {staged} {action}" for action in (*actions, f"RENAME TO {name}")))
