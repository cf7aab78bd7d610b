"""Columns get one code for each identical value, in order of first appearance, however they are read."""

import math
import sqlite3
import threading
from contextlib import closing

import duckdb
import pytest

from tests import awkward
from tests.sites import DuckdbSite, SqliteSite
from unjoin.engines import arrow, open_engine
from unjoin.engines.duckdb import reading as duckdb_reading
from unjoin.engines.sqlite import ranges, reading
from unjoin.engines.sqlite.cells import ListDictionary
from unjoin.errors import QueryError

ODD_VALUES = [
    *dict.fromkeys(literal for pool in awkward.POOLS["sqlite"].values() for literal in pool),
    *("NULL", "7", "'7'", "x'37'", "7.0", "1e20", "-1e999", "-9223372036854775808", "-9223372036854775808.0"),
    *("''", "9223372036854775807", *(f"{(0x7FF8 << 48) + n}{dot}" for n in (0, 1024, 2048) for dot in ("", ".0"))),
    *("'nan'", "char(31)", "'a' || char(31) || 'b'", "'a' || char(0) || 'b'", "'a' || char(0) || 'c'", "char(1114111)"),
    *("CAST(x'fe74' AS TEXT)", "CAST(x'61ff' AS TEXT)", "CAST(x'c3' AS TEXT)", "x'fe'"),
]


@pytest.fixture
def by_ranges(monkeypatch):
    """Tiny ranges and samples, so that a small table meets every seam."""
    monkeypatch.setattr(reading, "_WORTH_RANGES", 0)
    monkeypatch.setattr(reading, "_SETUP_ROWS", 0)
    monkeypatch.setattr(reading, "_BATCH_CELLS", 0)
    monkeypatch.setattr(ranges, "_RANGE_BYTES", 500)
    monkeypatch.setattr(ranges, "_SAMPLED_ROWS", 1)


def assert_coded(coded, rows):
    """`repr` tells 1 from 1.0, and 0.0 from -0.0."""
    for column, codes, cells in zip(coded.columns, coded.codes, zip(*rows, strict=True), strict=True):
        distinct = list({repr(cell): cell for cell in cells}.values())
        assert list(map(repr, column.dictionary.values())) == list(map(repr, distinct)), column.name
        assert list(map(repr, column.dictionary.values(codes))) == list(map(repr, cells)), column.name
        assert column.null == (distinct.index(None) if None in distinct else -1)
        numbers = [float(value) if isinstance(value, int | float) else math.nan for value in distinct]
        assert repr(column.dictionary.numbers().tolist()) == repr(numbers)


def read(site, name="t"):
    with open_engine(site.target) as engine:
        return engine.read(engine.catalog.table(name))


@pytest.mark.parametrize("way", ["cells", pytest.param("ranges", marks=pytest.mark.needs_sqlite("3.40"))])
def test_sqlite_values_that_the_sample_did_not_foresee(tmp_path, request, way):
    if way == "ranges":
        request.getfixturevalue("by_ranges")
    site = SqliteSite(tmp_path)
    types = ["", "INTEGER", "REAL", "NUMERIC", "TEXT", "TEXT COLLATE RTRIM"]
    columns = [(declared, usual) for declared in types for usual in ("7", "'a'", "2.5")]
    site.create("t", {f"c{number}": declared for number, (declared, _) in enumerate(columns)})
    usual = ", ".join(value for _, value in columns)
    rows = [usual, *(row for odd in ODD_VALUES * 2 for row in (", ".join([odd] * len(columns)), usual, usual))]
    site.run(f"INSERT INTO t VALUES ({'), ('.join(rows)}); INSERT INTO t (rowid, c0) VALUES (1 << 62, 7)")
    coded = read(site)
    assert_coded(coded, site.rows("t"))
    assert isinstance(coded.columns[0].dictionary, ListDictionary) == (way == "cells")
    assert [column.exact for column in coded.columns[::3]] == [False, False, True, False, True, False]


@pytest.mark.needs_sqlite("3.40")
@pytest.mark.parametrize(("declared", "usual"), [("", "7"), ("INTEGER", "7"), ("REAL", "2.5"), ("NUMERIC", "2.5")])
def test_sqlite_numbers_with_one_odd_value_in_each_range(tmp_path, monkeypatch, by_ranges, declared, usual):
    monkeypatch.setattr(ranges, "_RANGE_BYTES", 40)
    monkeypatch.setattr(ranges, "_MOST_ARGUMENTS", 1)
    site = SqliteSite(tmp_path)
    site.create("t", {"a": declared, "b": "INTEGER"})
    values = [usual, *(value for odd in ODD_VALUES * 2 for value in (odd, usual, usual))]
    site.run(f"INSERT INTO t VALUES ({', 1), ('.join(values)}, 1)")
    assert_coded(read(site), site.rows("t"))


def test_sqlite_ranges_with_gaps_an_index_and_a_column_named_rowid(tmp_path, by_ranges):
    site = SqliteSite(tmp_path)
    site.create("t", {"ROWID": "TEXT", "x": "REAL"}, [(f"v{n * 37 % 101}", n / 8) for n in range(1500)])
    site.run("DELETE FROM t WHERE oid % 7 = 0 OR oid BETWEEN 200 AND 600; CREATE INDEX covering ON t (rowid)")
    assert_coded(read(site), site.rows("t"))


@pytest.mark.parametrize("options", ["PRAGMA encoding = 'UTF-16le'; {}", "{} WITHOUT ROWID"])
def test_sqlite_tables_that_have_no_ranges(tmp_path, by_ranges, options):
    (tmp_path / "site.sqlite").touch()
    site = SqliteSite(tmp_path)
    site.run(options.format("CREATE TABLE t (a INT PRIMARY KEY, b TEXT)"))
    site.insert("t", [(n, "é" * (n % 5)) for n in range(200)])
    assert_coded(read(site), site.rows("t"))


@pytest.mark.parametrize(
    ("encoding", "lone", "paired"), [("le", "00d86100", "00d861dc"), ("be", "d8000061", "d800dc61")]
)
def test_sqlite_utf16_with_an_unpaired_surrogate(tmp_path, encoding, lone, paired):
    (tmp_path / "site.sqlite").touch()
    site = SqliteSite(tmp_path)
    site.run(f"""
        PRAGMA encoding = 'UTF-16{encoding}'; CREATE TABLE t (a);
        INSERT INTO t VALUES (CAST(x'{lone}' AS TEXT)), (CAST(x'{paired}' AS TEXT)), (''), (x'61'), (1), ('1'), (NULL)
    """)
    assert read(site).columns[0].dictionary.values() == ["\udced\udca0\udc80a", "\U00010061", "", b"a", 1, "1", None]


def test_every_connection_reads_the_snapshot(tmp_path, by_ranges):
    site = SqliteSite(tmp_path)
    rows = [(n,) for n in range(3000)]
    site.create("t", {"a": "INTEGER"}, rows)
    with closing(sqlite3.connect(site.path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        with open_engine(site.target) as engine, engine.snapshot():
            with engine.readers(2) as connections:
                assert len(connections) == 2
            writer.execute("UPDATE t SET a = -a")
            with engine.readers(2) as connections:
                assert connections == [engine.driver]
            assert_coded(engine.read(engine.catalog.table("t")), rows)


@pytest.fixture(params=["rows", "columns"])
def small_batches(monkeypatch, request):
    """Both of DuckDB's ways, and every shortcut of the coder, on a small table."""
    monkeypatch.setattr(duckdb_reading, "_WORTH_A_QUERY", 1 if request.param == "columns" else math.inf)
    monkeypatch.setattr(duckdb_reading, "_BATCH_CELLS", 0)
    monkeypatch.setattr(duckdb_reading, "_LEAST_BATCH_ROWS", 256)
    monkeypatch.setattr(duckdb_reading, "_COLUMN_BATCH_ROWS", 256)
    monkeypatch.setattr(arrow, "_MANY_VALUES", 8)


def test_duckdb_in_many_batches(tmp_path, small_batches):
    site = DuckdbSite(tmp_path)
    site.run("""
        CREATE TABLE t AS SELECT range AS id, nullif(range % 300, 299) AS late_null, 'v' || range // 3 AS text,
            (['0.0', '-0.0', NULL, '0.5'][range % 4 + 1])::DOUBLE AS zero, NULL::INTEGER AS nothing FROM range(5000);
        CREATE TABLE empty AS FROM t LIMIT 0
    """)
    coded = read(site)
    assert_coded(coded, site.rows("t"))
    assert [column.exact for column in coded.columns] == [True, True, True, False, True]
    assert read(site, "empty").codes.shape == (5, 0)


def test_duckdb_narrow_ranges_and_runs(tmp_path, small_batches):
    values = [
        *("n % 90 - 45", "(n % 256 - 128)::TINYINT", "(n % 256)::UTINYINT", "n // 5 * 1000003", "n * n * (n // 900)"),
        *("9223372036854775807 - n % 70", "n % 70 - 9223372036854775807 - 1", "18446744073709551615::UBIGINT - n % 70"),
        *("((n % 300 - 150) / 100)::DECIMAL(9, 2)", "(n % 3 * 18446744073709551616 + n % 50)::DECIMAL(38, 0)"),
        *("DATE '1969-12-01' + (n % 99)::INT", "make_timestamp(n % 99)", "'v' || if(n < 900, n // 4, n % 77)"),
        "([0.0::DOUBLE, '-0.0'::DOUBLE, (n // 9)::DOUBLE])[n // 3 % 3 + 1]",
    ]
    values += [f"if({nulls}, NULL, {value})" for nulls in ("n % 41 < 2", "n < 600") for value in values]
    site = DuckdbSite(tmp_path)
    columns = ", ".join(f"{value} AS c{number}" for number, value in enumerate(values))
    site.run(f"CREATE TABLE t AS SELECT {columns} FROM range(1500) AS numbers (n)")
    coded = read(site)
    for column, codes, cells in zip(coded.columns, coded.codes, zip(*site.rows("t"), strict=True), strict=True):
        numbers = {}
        assert codes.tolist() == [numbers.setdefault(repr(cell), len(numbers)) for cell in cells], column.name
        assert (len(column.dictionary), column.null) == (len(numbers), numbers.get("None", -1))
        assert all(map(str.startswith, map(str, column.dictionary.values(codes)), map(str, cells))), column.name


@pytest.mark.parametrize(("file", "schema"), [("main", "s"), ("s", "s"), ('a.b"c', "main")])
def test_duckdb_cursors_find_the_table(tmp_path, small_batches, file, schema):
    with duckdb.connect(tmp_path / "made.duckdb") as database:
        database.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE TABLE {schema}.t AS FROM range(3)")
    with open_engine((tmp_path / "made.duckdb").rename(tmp_path / f"{file}.duckdb")) as engine:
        assert_coded(engine.read(engine.catalog.tables[0]), [(0,), (1,), (2,)])


def test_duckdb_is_read_by_rows_where_scans_may_differ(tmp_path):
    site = DuckdbSite(tmp_path)
    site.create("t", {"a": "INTEGER"})
    with open_engine(site.target) as engine:
        assert engine.steady_database()
        with engine.writing():
            assert not engine.steady_database()
        engine.execute("SET preserve_insertion_order = false")
        assert not engine.steady_database()


def test_ids_that_rise_until_one_repeats(tmp_path, small_batches):
    site = DuckdbSite(tmp_path)
    site.run("""
        CREATE TABLE t AS SELECT range AS id, 'n' || id AS name, id % 11000 AS late, 'n' || late AS late_name,
            id - (id >= 2048)::INTEGER AS at_the_seam, nullif(id, 11500) AS late_null FROM range(12000)
    """)
    assert_coded(read(site), site.rows("t"))


def test_duckdb_infinite_dates(tmp_path):
    site = DuckdbSite(tmp_path)
    site.create("t", {"day": "DATE", "moment": "TIMESTAMP"}, [("infinity", "infinity"), ("-infinity", "-infinity")])
    assert [column.dictionary.values() for column in read(site).columns] == [["infinity", "-infinity"]] * 2


def test_a_null_union_is_null(tmp_path):
    site = DuckdbSite(tmp_path)
    site.run("""
        CREATE TABLE t (u UNION(a INTEGER, b INTEGER));
        INSERT INTO t VALUES (union_value(a := 1)); INSERT INTO t VALUES (union_value(b := 1));
        INSERT INTO t VALUES (NULL)
    """)
    coded = read(site)
    assert (coded.codes.tolist(), coded.columns[0].null) == ([[0, 1, 2]], 2)


@pytest.mark.parametrize("make", [SqliteSite, DuckdbSite])
def test_one_thread_reads_alone(tmp_path, monkeypatch, by_ranges, small_batches, make):
    monkeypatch.setattr(duckdb_reading, "_WORTH_THREADS", 0)
    started, start = [], threading.Thread.start
    monkeypatch.setattr("threading.Thread.start", lambda thread: (started.append(thread.name), start(thread)))
    site = make(tmp_path)
    rows = [(n % 7, f"v{n}") for n in range(300)]
    site.create("t", {"a": "INTEGER", "b": "TEXT"}, rows)
    with open_engine(site.target) as engine, engine.limited_to(1):
        assert_coded(engine.read(engine.catalog.table("t")), rows)
        assert make is SqliteSite or engine.scalar("SELECT current_setting('threads')") == 1
    assert not [name for name in started if name.startswith("unjoin")]


def test_duckdb_failing_halfway_is_reported(tmp_path):
    site = DuckdbSite(tmp_path)
    site.run("CREATE VIEW t AS SELECT if(range < 3000000, 1::BIGINT, error('bad row')) AS a FROM range(3000001)")
    with pytest.raises(QueryError, match="bad row"):
        read(site)
