"""A source as a SQLite file: numbers as numbers, dates as ISO text, and nested values as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.engines.sqlite.ddl import SqliteDdl, cascades
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.engines.sqlite.loading import insert, storable
from unjoin.runtime import progress
from unjoin.schema import Catalog, Column, Family, Kind, Table
from unjoin.schema.tables import EXCEPTION_COLUMNS
from unjoin.sources.cells.spelling import quoted
from unjoin.sources.writing.definitions import definition, indexes
from unjoin.storage.paths import create_like
from unjoin.text import fresh, in_quotes, listed

_AS_TEXT = {Family.DATE: "DATE", Family.TIME: "TIME", Family.TIMESTAMP: "TIMESTAMP"}
_NESTED = (Family.ARRAY, Family.STRUCT, Family.MAP)
_NO_JSON = "NaN|-?Infinity"
"""DuckDB writes these, and SQLite's functions refuse them."""
_TOKEN = rf'"(?:[^"\\]|\\.)*"|{_NO_JSON}|.'
_BATCH_BYTES, _FEW_ROWS = 2**22, 200
_TOO_LONG = "SQLite has no number for every digit of {}, so the longest values are text there. DuckDB has."
_PRINTED = "JSON would change some values of {}, so SQLite has them as DuckDB prints them. A DuckDB file keeps them."
_ROUNDED = "SQLite rounds the sixteenth or seventeenth digit of some values in {}, so {} keeps them in full."


@dataclass(frozen=True)
class _Stored:
    type: str
    """Declared so that SQLite changes no value. A column of numbers that no type holds whole has none."""
    value: str
    """DuckDB's SQL for it."""
    is_too_long: bool = False
    is_rounded: bool = False
    is_printed: bool = False


def write(source: DuckdbEngine, path: Path, like: Catalog | None) -> Iterator[str]:
    create_like(path, source.path)
    if any(column.datatype.time_zone for table in source.catalog.tables for column in table.columns):
        source.execute("SET TimeZone = 'UTC'")
    too_long, taken = [], {table.name.name for table in source.catalog.tables}
    with SqliteEngine(path) as copy, copy.transaction():
        for table in source.catalog.tables:
            twin = like.by_name.get(table.name) if like else None
            theirs = {column.name: column.datatype.affinity for column in twin.columns} if twin else {}
            columns = [_stored(source, table, column, theirs.get(column.name)) for column in table.columns]
            copy.execute(definition(table, [column.type for column in columns]))
            _fill(source, copy, table, columns)
            for statement in indexes(table):
                copy.execute(statement)
            too_long += [name for name, each in zip(table.column_names, columns, strict=True) if each.is_too_long]
            if printed := [name for name, each in zip(table.column_names, columns, strict=True) if each.is_printed]:
                yield _PRINTED.format(listed(printed, 6))
            if rounded := [column for column, each in zip(table.columns, columns, strict=True) if each.is_rounded]:
                _keep_digits(source, copy, table, rounded, name := fresh(table.rounded_name, taken))
                yield _ROUNDED.format(listed((column.name for column in rounded), 6), name)
        for trigger in (
            each for own in cascades.triggers(SqliteDdl(copy), source.catalog.tables).values() for each in own
        ):
            copy.execute(trigger.sql)
    if too_long:
        yield _TOO_LONG.format(listed(too_long, 6))


def _keep_digits(source: DuckdbEngine, copy: SqliteEngine, table: Table, rounded: Sequence[Column], name: str) -> None:
    """By the value that stands for each, so that it needs no key and is found wherever a split moves the column."""
    column_name, original_text = EXCEPTION_COLUMNS
    copy.execute(
        f"CREATE TABLE {in_quotes(name)} (value REAL NOT NULL, {column_name} TEXT NOT NULL, "
        f"{original_text} TEXT NOT NULL, PRIMARY KEY (value, {column_name}))"
    )
    for column in rounded:
        value = f"t.{in_quotes(column.name)}"
        query = (
            f"SELECT DISTINCT {_nearest(value)}, {quoted(column.name)}, rtrim(CAST({value} AS VARCHAR), '0') "
            f"FROM {source.quoted(table.name)} AS t WHERE NOT {_survives(value, column)} ORDER BY 1"
        )
        for columns in _batches(source, query, _BATCH_BYTES // 200):
            insert(copy, name, columns)


def _nearest(value: str) -> str:
    return f"CAST(CAST({value} AS VARCHAR) AS DOUBLE)"


def _survives(value: str, column: Column) -> str:
    return f"(TRY_CAST(CAST({_nearest(value)} AS VARCHAR) AS {column.type}) IS NOT DISTINCT FROM {value})"


def _as_json(value: str) -> str:
    """With NaN and the infinities as strings, which is how PostgreSQL writes them."""
    document = f"CAST(to_json({value}) AS VARCHAR)"
    token = f"""CASE WHEN regexp_full_match(token, '{_NO_JSON}') THEN '"' || token || '"' ELSE token END"""
    mended = f"array_to_string([{token} FOR token IN regexp_extract_all({document}, {quoted(_TOKEN)})], '')"
    return f"CASE WHEN regexp_matches({document}, '{_NO_JSON}') THEN {mended} ELSE {document} END"


def _stored(source: DuckdbEngine, table: Table, column: Column, theirs: str | None) -> _Stored:
    """`theirs` is the affinity that another SQLite database has for the column."""
    value, datatype, scale = f"t.{in_quotes(column.name)}", column.datatype, column.datatype.scale or 0
    text = f"CAST({value} AS VARCHAR)"

    def always(condition: str) -> bool:
        broken = f"{value} IS NOT NULL AND NOT coalesce({condition}, false)"
        return not source.query(f"SELECT 1 FROM {source.quoted(table.name)} AS t WHERE {broken} LIMIT 1")

    if column.kind is Kind.INTEGER or (column.kind is Kind.DECIMAL and not scale and theirs != "TEXT"):
        is_narrow = column.kind is Kind.INTEGER and (datatype.bits or 0) + datatype.unsigned <= 64
        fits = is_narrow or always(f"TRY_CAST({value} AS BIGINT) IS NOT NULL")
        return _Stored("INTEGER", f"CAST({value} AS BIGINT)") if fits else _Stored("", text, is_too_long=True)
    if column.kind is Kind.DECIMAL and theirs != "TEXT":
        near = _nearest(value)
        real = "NUMERIC" if theirs == "NUMERIC" else "REAL"
        if (datatype.precision or 0) <= 18 and always(f"abs({value}) < 1e{15 - scale}"):
            return _Stored(real, f"CAST({value} AS DOUBLE)")
        if always(_survives(value, column)):
            return _Stored(real, near)
        # A program printed these from doubles, and rounded a last digit its own way. As text they would not sort.
        is_measured = always(f"length(trim(replace({text}, '.', ''), '-0')) <= 17 AND abs({value}) < 1e9")
        stay_apart = f"SELECT count(DISTINCT {value}) = count(DISTINCT {near}) FROM {source.quoted(table.name)} AS t"
        if is_measured and source.scalar(stay_apart):
            return _Stored("REAL", near, is_rounded=True)
        return _Stored("", text, is_too_long=True)
    if column.kind is Kind.FLOAT:  # REAL would turn NaN into NULL, and -0.0 into 0.0
        is_plain = always(f"NOT isnan({value}) AND NOT ({value} = 0 AND signbit({value}))")
        return _Stored("REAL" if is_plain else "", value)
    if datatype.family in _NESTED and theirs != "TEXT":
        document = _as_json(value)
        is_whole = f"CAST(TRY_CAST(CAST({document} AS JSON) AS {column.type}) AS VARCHAR) = {text}"
        if not datatype.holds(Family.VARIANT, Family.UNION) and always(is_whole):
            return _Stored("TEXT", document)
        return _Stored("TEXT", text, is_printed=True)
    if column.kind is Kind.BOOLEAN:
        return _Stored("BOOLEAN", f"CAST({value} AS TINYINT)")
    return _Stored("BLOB", value) if column.kind is Kind.BLOB else _Stored(_AS_TEXT.get(datatype.family, "TEXT"), text)


def _fill(source: DuckdbEngine, copy: SqliteEngine, table: Table, stored: Sequence[_Stored]) -> None:
    query = f"SELECT {', '.join(each.value for each in stored)} FROM {source.quoted(table.name)} AS t"
    with progress.task(f"Copying {table.name}", source.count(table)) as advance:
        rows = _batch_rows(source, table)
        for columns in (batch for part in _parts(source, table, query, rows) for batch in _batches(source, part, rows)):
            for i, each in enumerate(stored):
                if not each.type:
                    columns[i] = [storable(value, as_number=True) for value in columns[i]]
            insert(copy, table.name.name, columns)
            advance(len(columns[0]))


def _batch_rows(source: DuckdbEngine, table: Table) -> int:
    long = [in_quotes(c.name) for c in table.columns if c.kind in (Kind.TEXT, Kind.OTHER, Kind.BLOB)]
    lengths = ", ".join(f"strlen(CAST({name} AS VARCHAR))" for name in long)
    longest = source.scalar(f"SELECT max(list_sum([{lengths}])) FROM {source.quoted(table.name)}") if long else 0
    return max(1, _BATCH_BYTES // (int(longest or 0) + 40 * len(table.columns)))


def _parts(source: DuckdbEngine, table: Table, query: str, rows: int) -> list[str]:
    """DuckDB holds 2,048 rows of a result at a time, however long they are, so long ones are asked for by number."""
    is_stored = source.query(f"FROM duckdb_tables() WHERE table_name = {quoted(table.name.name)}")
    if rows > _FEW_ROWS or not is_stored or "rowid" in map(str.lower, table.column_names):
        return [query]
    return [
        f"{query} WHERE rowid BETWEEN {first} AND {first + rows - 1}" for first in range(0, source.count(table), rows)
    ]


def _batches(source: DuckdbEngine, query: str, rows: int) -> Iterator[list[list[object]]]:
    with source.translating(), source.driver.sql(query).to_arrow_reader(rows) as reader:
        for batch in reader:
            yield [column.to_pylist() for column in batch.columns]
