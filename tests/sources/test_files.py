import csv
import gzip
import io

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unjoin
from tests.sites import DuckdbSite, SqliteSite

CLEAN = 'id,name,price\n1,"Cole, A",1.50\n2,#2,\n'
ROWS = [("1", "Cole, A", "1.50"), ("2", "#2", None)]


def as_text(path):
    with unjoin.connect(path) as db:
        [table] = db.engine.catalog.tables
        return table, db.engine.query(f'SELECT COLUMNS(*)::VARCHAR FROM "{table.name}"')


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "id;name;price\n1;Cole, A;1.50\n2;#2;",
        "id\tname\tprice\n1\tCole, A\t1.50\n2\t#2\t\n",
        "Price list\n\n" + CLEAN,
        "Price list,,\n,,\n" + CLEAN + ",,\n\n",
        '"Price\nlist"\n' + CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n").replace("id", '"id\n"'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n2", "\n\n  \n2"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "my prices.csv").write_bytes(text.encode())
    table, rows = as_text(tmp_path / "my prices.csv")
    assert (str(table.name), table.column_names, rows) == ("my prices", ("id", "name", "price"), ROWS)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3, has fewer cells"),
        (b"a,b,c\n1,2,3\n4,5,6,7\n6,7,8\n", "line 3, has more cells"),
        (b"a,b,c\n0,1,2,3\n1,4,5,6\n", "line 2, has more cells"),
        (b'a,b\n"x,2\n3,4\n', "quote"),
        ("a,b\né,2\n".encode("latin-1"), "UTF-8"),
        (b"\n\n", "no header"),
        (b"Who,,Where,\nid,name,zip,city\n1,a,2,b\n", "two header rows"),
        (b"id,name,n\n1,a,2\nTotal,,2\n", '"Total" row'),
        (b"a," * 2001, "more than 2,000 columns"),
        (b"a,b\n1,2\r\n3,4\n", "line endings are mixed"),
        (b"Title\r\n\r\na,b\n1,2\n3,4\n", "line endings are mixed"),
        (b"a,b,c\n1,2,3\n;,|\n4,5,6\n", "line 3, has fewer cells"),
    ],
    ids=range(12),
)
def test_a_broken_file_names_its_fault(tmp_path, cli, content, words):
    (tmp_path / "t.csv").write_bytes(content)
    assert cli("inspect", tmp_path / "t.csv").refused(words)


def test_a_damaged_archive_is_refused(tmp_path, cli):
    stored = gzip.compress(b"a,b\n" + b"1,x\n" * 300_000 + b"2,last\n", compresslevel=0)
    (tmp_path / "t.csv.gz").write_bytes(stored.replace(b"last", b"lost"))
    assert cli("inspect", tmp_path / "t.csv.gz").refused("not a whole gzip file")


def test_long_questions_head_a_survey(tmp_path):
    header = tuple(f"{'Why? ' * 2000}{number}" for number in range(20))
    (tmp_path / "t.csv").write_text(",".join(header) + "\n" + ",".join("x" * 20))
    assert as_text(tmp_path / "t.csv")[0].column_names == header


ENDINGS = st.sampled_from(["\n", "\r\n"])
CELLS = st.text("x07.-,;|\t\"'\\ \n\ré\x1b", max_size=4)


def filled(rows):
    return [tuple(cell or None for cell in row) for row in rows if any(row)]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4),
    st.sampled_from([[], [["Title"], []], [["Two\nlines"]]]),
    st.sampled_from(["b", "b\nb", "b\r\nb", 'b"b']),
    st.sampled_from(",;\t|"),
    ENDINGS,
)
def test_what_a_program_wrote_is_read_cell_for_cell(tmp_path, rows, title, name, separator, ending):
    rows = [("p", "q", "r")] * 3 + rows
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL)
        writer.writerows([*title, ["a", name, "c"], *rows])
    table, read = as_text(tmp_path / "t.csv")
    assert (table.column_names, read) == (("a", name, "c"), filled(rows))


@settings(max_examples=40)
@given(ENDINGS, st.lists(st.tuples(st.integers(6, 60), st.sampled_from('",\n\r\0x\udcff')), min_size=1, max_size=2))
def test_a_damaged_file_is_refused_or_loses_no_cell(tmp_path, ending, edits):
    text = ending.join(["aa,b,c", 'p,"q,q",r', "s,t,u", '"v""",w,x', "y,z,1", "k,l,m", ""])
    for place, scrap in edits:
        text = text[:place] + scrap + text[place:]
    (tmp_path / "t.csv").write_bytes(text.encode(errors="surrogateescape"))
    try:
        _, read = as_text(tmp_path / "t.csv")
    except unjoin.UnjoinError:
        return
    _, *rows = filled(csv.reader(io.StringIO(text, newline="")))
    assert [[*filter(None, row)] for row in read] == [[*filter(None, row)] for row in rows]


def test_sqlite_gets_integers_beside_reals_as_numbers(tmp_path):
    rows = [("22", "22", "1"), ("-14.6", "14.60", "0.00001"), ("0.0001", "", "2"), ("", "3", "0.1234567890123456")]
    for name, own in {"t": rows, "changed": [("22.0", *rows[0][1:]), *rows[1:]]}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(map(",".join, [("plain", "padded", "fine"), *own])))
    with unjoin.connect(tmp_path / "t.csv") as db:
        for name in ("copy.sqlite", "copy.duckdb"):
            db.normalize(tmp_path / name)
            assert db.verify(tmp_path / name).identical
    copied = SqliteSite(tmp_path, "copy").rows("t")
    assert repr([row[0] for row in copied]) == "[22, -14.6, 0.0001, None]"
    assert [row[1:] for row in copied] == [row[1:] for row in filled(rows)]
    with unjoin.connect(tmp_path / "copy.sqlite") as db:
        assert db.verify(tmp_path / "changed.csv").tables[0].lost_rows == 1


COLUMNS = {
    "BIGINT": ["-1", "20"],
    "DOUBLE": ["1.5", "-0.0"],
    "DECIMAL(18,2)": ["1.50", "2.25"],
    "DATE": ["2024-01-31", "2024-02-29"],
    "TIMESTAMP": ["2024-01-31 10:00:00", "2024-01-31 10:00:00.5"],
    "VARCHAR padded": ["007", "12"],
    "VARCHAR mixed": ["22", "14.60"],
    "VARCHAR long": ["1", "123456789012345678901234567890"],
    "VARCHAR no such day": ["2024-02-28", "2024-02-30"],
    "VARCHAR words": ["true", " NA "],
}


def test_a_column_gets_a_type_only_if_every_value_reads_back(tmp_path):
    usual, last = zip(*COLUMNS.values(), strict=True)
    with gzip.open(tmp_path / "t.csv.gz", "wt", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *[usual] * 300, last])
    table, rows = as_text(tmp_path / "t.csv.gz")
    assert [column.type for column in table.columns] == [name.split()[0] for name in COLUMNS]
    assert rows == [*[usual] * 300, last]
    with unjoin.connect(tmp_path / "t.csv.gz") as db:
        for name in ("copy.sqlite", "copy.duckdb"):
            db.engine.copy_to(tmp_path / name)
            assert db.verify(tmp_path / name).identical
    for site in (SqliteSite, DuckdbSite):
        *_, copied = site(tmp_path, "copy").rows("t")
        assert [str(value).removesuffix("00000") for value in copied[:7]] == list(last[:7])


def test_parquet_and_a_name_that_looks_like_a_pattern(tmp_path, cli):
    for name, rows in (("t[1].parquet", 3), ("t1.parquet", 5)):
        duckdb.sql(f"SELECT range AS n, [range % 2] AS tags FROM range({rows})").write_parquet(str(tmp_path / name))
    assert cli("check", tmp_path / "t[1].parquet", "t[1]", "tags", "--format", "json").json["conflicting_rows"] == 2
    (tmp_path / "t1.parquet").write_bytes((tmp_path / "t1.parquet").read_bytes()[:40])
    assert cli("inspect", tmp_path / "t1.parquet").refused("truncated")


@pytest.mark.parametrize("first", ["1,Ann,30", "5.1,3.5,setosa", "Ann,Lee,7"])
def test_a_row_of_data_is_not_taken_for_the_header(tmp_path, cli, first):
    (tmp_path / "t.csv").write_text(f"{first}\n{first}\n")
    assert cli("inspect", tmp_path / "t.csv").refused("line 1", "add a header row")


@pytest.mark.parametrize("header", ["0,1,2", "question,1,2", "2020,country,1990"])
def test_years_and_series_name_columns(tmp_path, header):
    (tmp_path / "t.csv").write_text(f"{header}\n4,5,6\n")
    assert as_text(tmp_path / "t.csv")[0].column_names == tuple(header.split(","))


def test_two_files_are_compared_whatever_their_names(tmp_path, cli):
    for name, text in {"a": CLEAN, "b": CLEAN, "c": CLEAN.replace("Cole", "cole")}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    assert cli("verify", tmp_path / "a.csv", tmp_path / "b.csv").status == 0
    assert "1 lost, 1 invented" in cli("verify", tmp_path / "a.csv", tmp_path / "c.csv").out


@pytest.mark.parametrize(("usual", "word"), [("1.5", "nan"), ("1.5", "-inf"), ("2024-01-31", "infinity")])
def test_a_word_far_down_a_column_reaches_sqlite_as_typed(tmp_path, usual, word):
    (tmp_path / "t.csv").write_text("id,x\n" + "".join(f"{i},{usual}\n" for i in range(300)) + f"300,{word}\n")
    with unjoin.connect(tmp_path / "t.csv") as db:
        db.normalize(tmp_path / "new.sqlite")
    assert SqliteSite(tmp_path, "new").query("SELECT CAST(x AS TEXT) FROM t WHERE id = 300") == [(word,)]
