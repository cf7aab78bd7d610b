"""Workbooks, JSON, Parquet, archives and folders."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import zipfile
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unjoin
from tests.sites import DuckdbSite, SqliteSite
from tests.sources.support import only, reading, tables, written
from unjoin.sources import gathering, unpacking
from unjoin.sources.formats import json_records

FRAME = pd.DataFrame({"id": [1, 2], "name": ["Ann", "Bob"], "price": [1.234, 20.5]})
RIGHT = (("id", "name", "price"), [(1, "Ann", Decimal("1.234")), (2, "Bob", Decimal("20.5"))])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book if path is None else book.save(path) or path


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.xlsx", lambda path: FRAME.to_excel(path, index=False)),
        ("t.xlsx", lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=3)),
        ("t.ods", lambda path: FRAME.to_excel(path, index=False)),
        ("t.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("t.json", lambda path: FRAME.to_json(path, orient="records", indent=2)),
        ("t.json", lambda path: FRAME.to_json(path, orient="split")),
        ("t.json", FRAME.to_json),
        ("t.json", lambda path: path.write_text(json.dumps({"page": 1, "data": FRAME.to_dict("records")}))),
        ("t.json", lambda path: path.write_text(json.dumps(FRAME.to_dict("list")))),
        ("t.csv.zip", lambda path: FRAME.to_csv(path, index=False)),
        ("t.csv.bz2", lambda path: path.write_bytes(bz2.compress(FRAME.to_csv(index=False).encode()))),
        ("t.json.xz", lambda path: path.write_bytes(lzma.compress(FRAME.to_json(orient="records").encode()))),
        ("t.xls", lambda path: FRAME.to_csv(path, index=False, sep="\t")),
        ("t.dat", lambda path: FRAME.to_csv(path, index=False)),
    ],
)
def test_one_table_in_each_format(tmp_path, name, write):
    write(tmp_path / name)
    assert only(tmp_path / name) == RIGHT
    assert reading(tmp_path / name).tables[0].table == "t"


def test_a_workbook_has_a_table_to_a_sheet(tmp_path):
    orders = [
        ["Orders of 2024"],
        [],
        ["region", "code", "day", "at", "opens", "paid", "total"],
        ["North", "007", date(2024, 1, 31), datetime(2024, 1, 31, 10, 30), time(9), True, 5],
        [None, "012", date(2024, 2, 1), datetime(2024, 2, 1), time(9, 30), False, "#DIV/0!"],
        ["South", "013", "2024-02-02", None, None, True, "6"],
        ["Total", None, None, None, None, None, 11],
    ]
    book = workbook(None, Orders=orders, Empty=[], Staff=[["name"], ["Ann"]])
    book["Orders"].merge_cells("A4:A5")
    book.save(tmp_path / "shop.xlsx")
    found = tables(tmp_path / "shop.xlsx")
    assert [tuple(row.values())[1:] for row in found["Orders"]] == [
        ("North", "007", date(2024, 1, 31), datetime(2024, 1, 31, 10, 30), time(9), True, 5),
        ("North", "012", date(2024, 2, 1), datetime(2024, 2, 1), time(9, 30), False, None),
        ("South", "013", date(2024, 2, 2), None, None, True, 6),
    ]
    assert (found["Orders_exceptions"][0]["original_text"], found["Staff"]) == ("#DIV/0!", [{"name": "Ann"}])
    assert [each.line for each in reading(tmp_path / "shop.xlsx").tables[0].set_aside] == [1, 7]


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path, cli):
    book = workbook(None, Sheet1=[["a"], [1]])
    book["Sheet1"]["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    assert cli("inspect", tmp_path / "t.xlsx").refused("spans more than")


def test_json_keeps_its_digits_and_its_nested_values(tmp_path):
    text = '{"a": 12345678901234567890.10, "b": {"x": [1.50, "é"]}, "zip": 52601}\n{"c": "$5", "a": null}\n'
    assert only(written(tmp_path, text, "t.jsonl")) == (
        ("a", "b", "zip", "c"),
        [(Decimal("12345678901234567890.10"), '{"x":[1.50,"é"]}', 52601, None), (None, None, None, 5)],
    )


def test_each_array_of_a_document_is_a_table(tmp_path):
    path = written(tmp_path, '{"users": [{"id": 1}], "posts": [{"id": 2}, {"id": 3}], "version": 4}', "t.json")
    assert tables(path) == {"posts": [{"id": 2}, {"id": 3}], "users": [{"id": 1}]}
    assert "version" in reading(path).notes[0]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("chunk", range(1, 40))
def test_no_line_of_json_is_passed_over_where_a_chunk_ends(monkeypatch, chunk):
    monkeypatch.setattr(json_records, "_CHUNK", chunk)
    records = [{"v": letter} for letter in "abcdefghij"]
    lines = io.StringIO("\n".join(map(json.dumps, records)))
    assert list(json_records.JsonValues(lines, "t.json", 1000)) == records


@given(st.lists(VALUES, min_size=2, max_size=5), st.integers(1, 9), st.booleans())
def test_json_is_read_wherever_a_chunk_ends(tmp_path, monkeypatch, values, chunk, as_array):
    monkeypatch.setattr(json_records, "_CHUNK", chunk)
    records = [{"v": [value]} for value in values]
    text = json.dumps(records, indent=1) if as_array else "\n".join(map(json.dumps, records))
    assert [json.loads(cell) for (cell,) in only(written(tmp_path, text, "t.json"))[1]] == [[each] for each in values]


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from([*"{}[],:\n", '"a"', '"b":', '{"a":1}', "1", "1e999", "null", '"\\ud800"', '""']), max_size=14
    )
)
def test_any_json_is_read_or_refused(tmp_path, pieces):
    with suppress(unjoin.UnjoinError):
        assert tables(written(tmp_path, "".join(pieces), "t.json"))


@pytest.mark.parametrize("name", ["t.xlsx", "t.zip", "t.csv.gz"])
@given(st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_archive_is_read_or_refused(tmp_path, name, edits):
    path = tmp_path / name
    (FRAME.to_excel if name == "t.xlsx" else FRAME.to_csv)(path, index=False)
    content = bytearray(path.read_bytes())
    for place, byte in edits:
        content[int(place * len(content))] = byte
    with suppress(unjoin.UnjoinError):
        assert tables(written(tmp_path, bytes(content), name))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.jsonl", '{"a": 1}\n{"a": }\n', "line 2, is not valid JSON"),
        ("t.json", '[{"a": 1}, {"a": 2}', "not valid JSON"),
        ("t.json", '[{"a": 1, "a": 2}]', 'the key "a" twice'),
        ("t.json", '[{"a":' + "[" * 5000 + "]" * 5000 + "}]", "nested more than 100"),
        ("t.json", "[]", "no records"),
        ("t.pdf", "%PDF-1.7", "a PDF document"),
        ("t.xls", "<html><table>", "XML or HTML"),
        ("t.dump", "PGDMP\1\2", "pg_restore"),
        ("t.accdb", b"\0\1\0\0Standard ACE DB", "an Access database"),
        ("t.db.gz", gzip.compress(b"SQLite format 3\0"), "is a database"),
        ("t.parquet", b"PAR1\x15\x04", "damaged or truncated"),
        ("t.bin", bytes(range(256)), "is not a database, a workbook"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_is_named(tmp_path, cli, name, content, words):
    assert cli("inspect", written(tmp_path, content, name)).refused(words)


def test_an_archive_that_unpacks_to_too_much_is_refused(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED", 10**5)
    content = b"a\n" + b"1\n" * 10**6
    assert cli("inspect", zipped(tmp_path / "t.zip", **{"t.csv": content})).refused("500 times its size")
    assert cli("inspect", written(tmp_path, gzip.compress(content), "t.csv.gz")).refused("500 times its size")


FILES = {
    "sales_2.csv": "id,amount\n2,2.5\n",
    "sales_10.csv": "Amount;ID\n7;10\n",
    "staff.jsonl": '{"name": "Ann"}\n',
    "README.txt": "Hello, and welcome.\n",
    ".hidden.csv": "a\n1\n",
}
GATHERED = {"sales": [{"id": 2, "amount": Decimal("2.5")}, {"id": 10, "amount": 7}], "staff": [{"name": "Ann"}]}


def test_files_with_the_same_columns_are_one_table_by_folder_glob_or_archive(tmp_path):
    for name, content in FILES.items():
        written(tmp_path, content, f"exports/{name}")
    assert tables(tmp_path / "exports") == tables(zipped(tmp_path / "all.zip", **FILES)) == GATHERED
    assert tables(f"{tmp_path}/exp*/*.csv") == {"sales": GATHERED["sales"]}
    assert "README.txt" in reading(tmp_path / "exports").notes[0]
    assert tables(tmp_path / "exports", file_column="file")["sales"][1]["file"] == "sales_10.csv"


@pytest.mark.parametrize("path", ["{}.csv", "shop_{}_2024.csv", "{}/part-0.csv"])
def test_among_other_tables_files_with_unlike_names_stay_apart(tmp_path, path):
    for name, content in {"colors": "id,name\n1,red\n", "sizes": "id,name\n1,big\n", "stock": "n,m\n1,2\n"}.items():
        written(tmp_path, content, path.format(name))
    colors, sizes, _ = (rows for _, rows in sorted(tables(tmp_path).items()))
    assert (colors, sizes) == ([{"id": 1, "name": "red"}], [{"id": 1, "name": "big"}])


@pytest.mark.parametrize(("ends", "is_kept"), [("north south", True), ("feb jan", False), ("q1 q2", False)])
def test_among_other_tables_the_shares_of_one_keep_names_that_mean_something(tmp_path, ends, is_kept):
    names = [f"sales_{end}.csv" for end in ends.split()]
    for name in names:
        written(tmp_path, "n,m\n1,2\n", name)
    assert tables(tmp_path) == {"sales": [{"n": 1, "m": 2}] * 2}
    written(tmp_path, "id,name\n1,Ann\n", "staff.csv")
    assert [row.get("file") for row in tables(tmp_path)["sales"]] == (names if is_kept else [None, None])


def test_more_files_than_one_query_takes(tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "_AT_ONCE", 2)
    for number in range(7):
        written(tmp_path, f"n,m\n{number},x\n", f"days/{number}.csv")
    assert [row["n"] for row in tables(tmp_path / "days")["days"]] == [*range(7)]


def test_files_named_one_by_one_are_tables_of_their_own(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        written(tmp_path, content, name)
    sources = ["sales_2.csv", "sales_10.csv", "staff.jsonl"]
    outcome = cli("normalize", *sources, "staff", "-o", "all.sqlite")
    assert "glob in quotes" in " ".join(outcome.out.split())
    names = SqliteSite(tmp_path, "all").query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1")
    assert names == [("sales_10",), ("sales_2",), ("staff",)]
    assert cli("normalize", *sources, "stuff", "-o", "x.sqlite").refused('no table "stuff"')
    assert cli("normalize", *sources, "-o", "staff.jsonl", "--force").refused("the input itself")
    assert cli("normalize", "staff.jsonl", "all.sqlite", "-o", "x.sqlite").refused("read alone")
    assert cli("inspect", "nothing*.csv").refused("no file matches")


def test_partitioned_parquet(tmp_path):
    rows = "SELECT range AS n, 2020 + range % 2 AS year, nullif(['a/b', ''][range % 2 + 1], '') AS shop FROM range(4)"
    duckdb.sql(f"COPY ({rows}) TO '{tmp_path}/events' (FORMAT parquet, PARTITION_BY (year, shop))")
    assert sorted(only(tmp_path / "events")[1]) == duckdb.sql(rows).fetchall()
    assert [*tables(f"{tmp_path}/events/**/*.parquet")] == ["events"]


def test_parquet_keeps_its_types_unless_it_is_given_others(tmp_path):
    duckdb.sql("SELECT '$1,200' AS price, [1] AS tags, 1.50 AS fee").write_parquet(str(tmp_path / "t[1].parquet"))
    shutil.copy(tmp_path / "t[1].parquet", tmp_path / "t1.parquet")
    assert only(tmp_path / "t[1].parquet")[1] == [("$1,200", [1], Decimal("1.50"))]
    assert only(tmp_path / "t1.parquet", types={"*": "auto"})[1] == [(1200, [1], Decimal("1.50"))]
    FRAME.to_feather(tmp_path / "t.feather")
    assert only(tmp_path / "t.feather")[1] == [(1, "Ann", 1.234), (2, "Bob", 20.5)]


def test_a_new_duckdb_file_has_the_oldest_storage_version(tmp_path):
    rows = "".join(f"{i},{i % 5},Shop {i % 5},{i * 7}\n" for i in range(60))
    with unjoin.connect(written(tmp_path, "id,shop_id,shop_name,n\n" + rows)) as db:
        assert db.normalize(tmp_path / "new.duckdb").plan.plans
    query = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = 'new'"
    assert DuckdbSite(tmp_path, "new").query(query) == [("v1.0.0+",)]


def test_dates_before_1900_are_kept(tmp_path):
    dates, book = (
        [date(1809, 2, 12), date(1950, 1, 1), date(1564, 4, 23)],
        openpyxl.Workbook(),
    )
    book.active.append(["other"])
    book.active.append([-5])
    sheet = book.create_sheet("people")
    for row in ([], [None, "id", "born", "wakes"], *([None, n, day, time(6)] for n, day in enumerate(dates))):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with unjoin.connect(tmp_path / "t.xlsx") as db:
        assert db.engine.query("SELECT born, wakes FROM people") == [(day, time(6)) for day in dates]


def test_formulas_with_no_result_are_reported(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, "=A2*2"], [2, "=A3*2"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert "never computed" in reading(tmp_path / "t.xlsx").notes[0]


@pytest.mark.parametrize("german", [["1,5", "1.234"], ["1,5"] * 9])
def test_one_file_does_not_settle_the_decimal_mark_of_another(tmp_path, german):
    written(tmp_path, "id;price\n" + "".join(f"1;{cell}\n" for cell in german), "a.csv")
    written(tmp_path, "id,price\n3,1.234\n4,7.125\n", "b.csv")
    assert "--decimal-mark" in reading(tmp_path).tables[0].columns[1].doubt


def test_text_in_a_sheet_whose_mark_could_be_either_is_not_guessed_at(tmp_path):
    path = workbook(tmp_path / "t.xlsx", costs=[("shop", "cost"), ("a", 5), ("b", "29.734")])
    assert "--decimal-mark" in reading(path).tables[0].columns[1].doubt
    assert only(path, decimal_mark=",")[1] == [("a", 5), ("b", 29734)]


def test_a_nan_in_a_nested_value_makes_only_its_cell_an_exception(tmp_path, cli):
    level = "CASE n WHEN 7 THEN 'nan' WHEN 8 THEN '-inf' ELSE n + 0.5::DOUBLE END"
    values = f"n AS id, {{'note': 'a:NaN,' || n, 'level': {level}}} AS tank, MAP {{'k' || n % 9: {level}}} AS readings"
    duckdb.sql(f"SELECT {values} FROM range(40) AS t (n)").write_parquet(str(path := tmp_path / "t.parquet"))
    new = SqliteSite(tmp_path, "new")
    assert cli("normalize", path, "-o", new.path, "--force").status == cli("verify", path, new.path).status == 0
    found = new.query("SELECT tank_note, tank_level FROM t_records WHERE id IN (6, 7) ORDER BY id")
    assert found == [("a:NaN,6", 6.5), ("a:NaN,7", None)]
    assert new.query("SELECT readings FROM t WHERE id = 8") == [('{"k8":"-Infinity"}',)]
    assert new.query("SELECT count(*), count(reading_value) FROM t_readings") == [(40, 38)]


def test_a_nested_column_that_json_would_change_is_reported(tmp_path, cli):
    duckdb.sql("SELECT [-'nan'::DOUBLE] AS signed").write_parquet(str(path := tmp_path / "t.parquet"))
    assert "JSON would change some values of signed" in cli("normalize", path, "-o", tmp_path / "new.db").out


def test_nested_values_are_json_on_sqlite_where_that_keeps_them(tmp_path, cli):
    values = "{'town': 'Ely, UK', 'fee': 1.50} AS place, [0.12345678901234567890123] AS long, ['nan'::DOUBLE] AS odd"
    duckdb.sql(f"SELECT {values}").write_parquet(str(path := tmp_path / "t.parquet"))
    new, old = SqliteSite(tmp_path, "new"), SqliteSite(tmp_path, "old")
    told = cli("normalize", path, "-o", new.path, "--force", "--only", "split").out
    assert "Verified by counting: the copy has the same 1 row" in told
    [(town, long, odd)] = new.query("SELECT json_extract(place, '$.town'), long, odd FROM t")
    assert (town, long, odd) == ("Ely, UK", "[0.12345678901234567890123]", '["NaN"]')
    as_text = duckdb.sql(f"SELECT COLUMNS(*)::VARCHAR FROM '{path}'").fetchall()  # as the first release stored them
    old.create("t", dict.fromkeys(("place", "long", "odd"), "TEXT"), as_text)
    assert [cli("verify", path, each.path).status for each in (new, old)] == [0, 0]


def test_a_copy_of_a_database_is_not_named_as_another_engines(tmp_path, cli):
    assert cli("normalize", SqliteSite(tmp_path).path, "-o", tmp_path / "new.duckdb").refused("*.sqlite")


def test_sheets_with_the_same_columns_are_stacked_on_request(tmp_path):
    sheets = {
        "Jan": [["who", "hours"], ["Ann", 1]],
        "Staff": [["name"], ["Ann"]],
        "Feb": [["hours", "who"], [2, "Bob"]],
    }
    path = workbook(tmp_path / "timesheets.xlsx", **sheets)
    assert list(tables(path)) == ["Feb", "Jan", "Staff"]
    assert "--sheet-column" in reading(path).notes[0]
    assert tables(path, sheet_column="month") == {
        "timesheets": [{"who": "Ann", "hours": 1, "month": "Jan"}, {"who": "Bob", "hours": 2, "month": "Feb"}],
        "Staff": [{"name": "Ann"}],
    }
