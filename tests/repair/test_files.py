"""The mended copy of a dirty file is the file that the clean rows would have made."""

import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import unjoin
from tests.repair import orders


def dirty():
    """Also with text among the numbers."""
    rows = orders.dirty()
    for row in (3, 40, 90):
        rows[row][4] = f"x{str(rows[row][4])[1:]}"
    return rows


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([orders.COLUMNS, *rows])
    return text.getvalue()


def records(rows):
    return [dict(zip(orders.COLUMNS, row, strict=True)) | {"tags": [None, {"a": True}]} for row in rows]


def broken(rows):
    return [[*row[:2], row[2].replace(" ", ' "&"\n'), *row[3:]] for row in rows]


WRITERS = {
    "plain.csv": lambda rows: delimited(rows, lineterminator="\n").encode(),
    "quoted.csv": lambda rows: delimited(broken(rows), quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "escaped.csv": lambda rows: delimited(broken(rows), doublequote=False, escapechar="\\").encode(),
    "western.csv": lambda rows: delimited(rows, delimiter=";").encode("cp1252"),
    "wide.tsv": lambda rows: ("\ufeff" + delimited(rows, delimiter="\t")).encode("utf-16-be"),
    "report.csv": lambda rows: f"Orders\n\n{delimited(rows[:99])}{delimited(rows[99:])}\nSource: a shop".encode(),
    "margin.csv": lambda rows: "".join(f",{line},\n" for line in delimited(rows).splitlines()).encode(),
    "lines.jsonl": lambda rows: "".join(json.dumps(each) + "\r\n" for each in records(rows)).encode(),
    "nested.json": lambda rows: json.dumps({"n": 1.50, "data": records(rows)}, indent=1, ensure_ascii=False).encode(),
    "split.json": lambda rows: json.dumps({"columns": orders.COLUMNS, "data": rows}).encode(),
}


def mended(source, target, *tables):
    with unjoin.connect(source) as db:
        return db.repair(*tables, output=target)


@pytest.mark.parametrize("name", WRITERS)
def test_only_the_mended_cells_differ(tmp_path, name):
    (source := tmp_path / name).write_bytes(WRITERS[name](dirty()))
    assert mended(source, target := tmp_path / f"new-{name}").cells == 11
    assert target.read_bytes() == WRITERS[name](orders.clean())


def test_a_large_file_with_its_compression_and_permissions(tmp_path):
    rest = orders.clean(12_000)[240:]
    (source := tmp_path / "a.csv.gz").write_bytes(gzip.compress(delimited(dirty() + rest).encode()))
    source.chmod(0o640)
    mended(source, target := tmp_path / "b.csv.gz")
    assert gzip.decompress(target.read_bytes()).decode() == delimited(orders.clean() + rest)
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("suffix", "write", "read"),
    [("parquet", pq.write_table, pq.read_table), ("arrow", pa.feather.write_feather, pa.feather.read_table)],
)
def test_columns_keep_their_types(tmp_path, suffix, write, read):
    def table(rows):
        whole = pa.Table.from_pylist([dict(zip(orders.COLUMNS, row, strict=True)) for row in rows])
        return whole.set_column(3, "city", whole["city"].dictionary_encode()).replace_schema_metadata({"by": "me"})

    rows = orders.dirty()
    rows[9][4] += 1
    write(table(rows), source := tmp_path / f"a.{suffix}")
    mended(source, target := tmp_path / f"b.{suffix}")
    assert read(target).to_pylist() == table(orders.clean()).to_pylist()
    assert read(target).schema.equals(read(source).schema, check_metadata=True)


def test_a_workbook_keeps_its_styles_and_its_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.create_sheet("orders"), book.create_sheet("others")):
        for row in ([], orders.COLUMNS, *dirty()):
            sheet.append([None, *row])
    book["orders"]["D16"].font = openpyxl.styles.Font(bold=True)
    book.save(source := tmp_path / "a.xlsx")
    mended(source, target := tmp_path / "b.xlsx", "orders")
    new = openpyxl.load_workbook(target)
    for name, rows in (("orders", orders.clean()), ("others", dirty())):
        assert [*map(list, new[name].iter_rows(min_row=3, min_col=2, values_only=True))] == rows
    assert (new["orders"]["D16"].font.bold, new["orders"]["D16"].value) == (True, "Becker Trading")


def test_a_folder_is_mended_file_by_file(tmp_path):
    names = {"2023/orders.csv": dirty(), "2024/orders.csv": orders.clean()}
    for name, rows in names.items():
        (path := tmp_path / "in" / name).parent.mkdir(parents=True)
        path.write_bytes(delimited(rows).encode())
    assert [table.cells for table in mended(tmp_path / "in", tmp_path / "out").tables] == [11, 0]
    assert {(tmp_path / "out" / name).read_bytes().decode() for name in names} == {delimited(orders.clean())}


def test_what_cannot_be_written_is_refused_and_leaves_nothing(tmp_path, cli):
    (tmp_path / "a.csv").write_text(delimited(dirty()))
    (tmp_path / "dump.sql").write_text("CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x');")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.csv", "a.csv")
    before = {*tmp_path.iterdir()}
    for source, target, message in (
        ("a.csv", "b.parquet", "ends in .csv"),
        ("a.csv", "a.csv", "the input itself"),
        ("a.csv", "nowhere/b.csv", "is not a folder"),
        ("a.zip", "b.zip", "unpack it"),
        ("dump.sql", "b.sql", "make a database of it"),
    ):
        outcome = cli("repair", tmp_path / source, "-o", tmp_path / target, "--force")
        assert (outcome.status, message in outcome.err, {*tmp_path.iterdir()}) == (2, True, before)
