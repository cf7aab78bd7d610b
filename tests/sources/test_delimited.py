import csv
import gzip
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unjoin
from tests.sources.support import only, reading, tables, written
from unjoin.sources.formats import delimited

CLEAN = 'id,name,price\n1,"Cole, A",1.50\n2,#2,\n'
ROWS = [("1", "Cole, A", "1.50"), ("2", "#2", None)]


def as_text(path, **options):
    with unjoin.connect(path, **options) as db:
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
        (b"\n\n", "no header"),
        (b"a,b\n\x81\x8d,2\n", "--encoding"),
        (b"a," * 2001, "more than 2,000 columns"),
        (b"a,b,c\n1,2,3\n;,|\n4,5,6\n", "line 3, has fewer cells"),
    ],
    ids=range(8),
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
CELLS = st.text("x07.,;\t\"'\\ \n\ré\x1b", max_size=4)


def filled(rows):
    return [tuple(cell or None for cell in row) for row in rows if "".join(row).strip()]


@settings(max_examples=30)
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4),
    st.sampled_from([[], [["Title"], []], [["Two\nlines"]]]),
    st.sampled_from(["b", "b\nb", "b\r\nb", 'b"b']),
    st.sampled_from(",;\t|"),
    ENDINGS,
)
def test_what_a_program_wrote_is_read_cell_for_cell(tmp_path, rows, title, name, separator, ending):
    rows = [("p", "q", "r")] * 3 + rows + [("p", "q", "r")]  # a lone text after a gap at the end would be a footer
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL)
        writer.writerows([*title, ["a", name, "c"], *rows])
    table, read = as_text(tmp_path / "t.csv", types={"*": "text"})
    assert (table.column_names, read) == (("a", name, "c"), filled(rows))


@settings(max_examples=40)
@given(ENDINGS, st.lists(st.tuples(st.integers(6, 60), st.sampled_from('",\n\r\0x\udcff')), min_size=1, max_size=2))
def test_a_damaged_file_is_refused_or_loses_no_cell(tmp_path, ending, edits):
    text = ending.join(["aa,b,c", 'p,"q,q",r', "s,t,u", '"v""",w,x', "y,z,1", "k,l,m", ""])
    for place, scrap in edits:
        text = text[:place] + scrap + text[place:]
    text += f"{ending}n,o,p{ending}"  # a scrap on the last line would be a footer
    (tmp_path / "t.csv").write_bytes(text.encode(errors="surrogateescape"))
    try:
        _, read = as_text(tmp_path / "t.csv", types={"*": "text"}, header=1, encoding="utf-8")
    except unjoin.UnjoinError:
        return
    _, *rows = filled(csv.reader(io.StringIO(text, newline="")))
    assert [[*filter(None, row)] for row in read] == [[*filter(None, row)] for row in rows]


NAMES = ("id", "name", "n")
DATA = "1,Ann,5\n2,Bob,6\n"


@pytest.mark.parametrize(
    ("text", "set_aside"),
    [
        ("Exported by,Ann\nDate,2024-01-31\n\nid,name,n\n" + DATA, ["a title"] * 2),
        ("sep=,\n# a comment, with, three, commas\nid,name,n\n" + DATA, ["a title"] * 2),
        ("Who,,What\nid,name,n\n" + DATA, ["a title"]),
        ("id,name,n\n,,kg\n" + DATA, ["units or labels"]),
        ("```csv\nid,name,n\n" + DATA + "```\n", ["a title", "a rule"]),
        ("id,name,n\n----,----,----\n" + DATA + "\n(2 rows affected)\n", ["a rule", "a note"]),
        ("id,name,n\n" + DATA + ",Total,11\n", ["a total"]),
        ("id,name,n\n" + DATA + ",,11\n", ["a total"]),
        ("id,name,n\n" + DATA + "Total for 2024,,11\nPrepared by,Ann\n", ["a total", "a footer"]),
        ("id,name,n\n1,Ann,5\nSubtotal,,5\n\ufeffID,Name,N\n2,Bob,6\n", ["a total", "a repeated header"]),
        ('id  name n\n1   Ann  5\n2 "Bob"  6\n', []),
        ("id,name,n\r\n1,Ann,5\n2,Bob,6\r", []),
        ('id, name, n\n1, "Ann", 5\n2, "Bob", 6\n', []),
    ],
)
def test_what_is_not_data_is_set_aside(tmp_path, text, set_aside):
    path = written(tmp_path, text)
    assert only(path) == (NAMES, [(1, "Ann", 5), (2, "Bob", 6)])
    assert [each.what for each in reading(path).tables[0].set_aside] == set_aside


@pytest.mark.parametrize(
    "last", ["Total Wine,,7", "Colgate Total,Leeds,7", "Total,Paris,7", "Cy,,", "\nCy,,", ",Hull,7", "Source,Hull,7"]
)
def test_data_that_looks_like_a_footer_stays(tmp_path, last):
    assert len(only(written(tmp_path, f"name,town,n\nAnn,Leeds,5\nBob,York,6\n{last}\n"))[1]) == 3


@pytest.mark.parametrize(
    "text",
    [
        "1,Ann,30\n2,Bob,40\n",
        "5.1,3.5,setosa\n4.9,3.0,setosa\n",
        "1,2,3\n4,5,6\n",
        "Ann,2019\nBob,2020\n",
        "Ann,ann@example.org\nBob,bob@example.org\n",
        "1,,,\n2,Bob,York,4\n",
        "7\n8\n",
    ],
)
def test_a_file_with_no_header_keeps_its_first_row(tmp_path, text):
    names, rows = only(written(tmp_path, text))
    assert (names[0], len(rows)) == ("column_1", 2)


@pytest.mark.parametrize("header", ["0,1,2", "question,1,2", "2020,country,1990", "2019,2020,2021"])
def test_years_and_series_name_columns(tmp_path, header):
    assert only(written(tmp_path, f"{header}\n4,5,6\n"))[0] == tuple(header.split(","))


def test_a_note_may_run_over_several_lines(tmp_path):
    path = written(tmp_path, "town,n,m\nLeeds,1,2\nYork,3,4\nNote: those who moved are,,\ncounted twice,,\n")
    assert len(only(path)[1]) == 2


def test_a_repeated_name_takes_that_of_its_group(tmp_path):
    path = written(tmp_path, ",Sales,,Cost,\nshop,Q1,Q2,Q1,Q2\nA,1,2,3,4\n")
    assert only(path)[0] == ("shop", "Sales Q1", "Sales Q2", "Cost Q1", "Cost Q2")


def test_a_table_below_another_is_one_of_its_own(tmp_path):
    found = tables(written(tmp_path, f"id,name,n\n{DATA}\ntown,size\nLeeds,8\nYork,2\n"))
    assert (len(found["t"]), found["t_2"][0]) == (2, {"town": "Leeds", "size": 8})


def test_lines_may_all_leave_out_their_last_empty_cells(tmp_path):
    assert only(written(tmp_path, "a,b,c\n1,x\n2,y\n3,z,9\n4,w\n"))[1][2:] == [(3, "z", 9), (4, "w", None)]


@pytest.mark.parametrize(
    ("text", "cell"), [('a\tb\n1\t"Weird" Al\n', '"Weird" Al'), ('a,b\n1,"say \\"no\\" now"\n', 'say "no" now')]
)
def test_other_ways_with_quotes(tmp_path, text, cell):
    assert only(written(tmp_path, text))[1] == [(1, cell)]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-8", "UTF-8"),
        ("utf-16", "UTF-16"),
        ("utf-8-sig", "UTF-8"),
        ("cp1252", "Windows-1252"),
    ],
)
@pytest.mark.parametrize("rows", [1, 60_000])
def test_the_encoding_is_found_and_named(tmp_path, encoding, name, rows):
    path = written(tmp_path, ("id,town\n" + "1,Leeds and Bradford\n" * rows + "2,Malmö €\n").encode(encoding))
    with unjoin.connect(path) as db:
        assert db.engine.query("SELECT town FROM t WHERE id = 2") == [("Malmö €",)]
        assert db.reading.tables[0].format == f"CSV, {name}"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("town", ["Leeds", "Malmö"])
def test_utf16_without_its_mark_is_given(tmp_path, encoding, town):
    path = written(tmp_path, f"id,town\n1,{town}\n".encode(encoding))
    with pytest.raises(unjoin.UnjoinError, match="--encoding"):
        only(path)
    assert only(path, encoding=encoding)[1] == [(1, town)]


def test_another_encoding_is_given(tmp_path):
    assert only(written(tmp_path, "id,town\n1,東京\n".encode("shift_jis")), encoding="shift_jis")[1] == [(1, "東京")]


@pytest.mark.parametrize(
    "middle",
    [
        *("", "\n", "  \n", ",,\n", " , ,\n", '7,"two\nlines",1\r\n', '7, "x",1\n', '7,"",1\n'),
        *("id,name,n\n", "ID, Name, N\n", "Subtotal,,9\n", "----,----,----\n", "Second half,,\n", ",,1650\n"),
        *("\ntown,county,size\n", "Summe,,1650\n", ",Ann and Bob total,1650\n", "2,TOTAL,1650\n"),
    ],
)
def test_a_large_file_is_read_as_a_small_one_is(tmp_path, monkeypatch, middle):
    path = written(tmp_path, "id,name,n\n" + DATA * 150 + middle + DATA * 150)
    small = tables(path), reading(path).tables[0].set_aside
    monkeypatch.setattr(delimited, "SMALL", 0)
    assert (tables(path), reading(path).tables[0].set_aside) == small


def test_a_fault_deep_in_a_large_file_has_its_line(tmp_path, cli):
    path = written(tmp_path, "id,name,n\n" + DATA * 20_000 + "3,Cy\n" + DATA * 20_000)
    assert cli("inspect", path).refused("line 40002, has fewer cells")


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from([*',,,;\t"\n\n\r \0#', "1", "2.5", "a", "id", "Total", "2020", "----", "\xff"]), max_size=30
    )
)
def test_any_text_is_read_or_refused(tmp_path, pieces):
    with suppress(unjoin.UnjoinError):
        assert tables(written(tmp_path, "".join(pieces).encode("latin-1")))


def test_two_files_are_compared_whatever_their_names(tmp_path, cli):
    for name, text in {"a": CLEAN, "b": CLEAN, "c": CLEAN.replace("Cole", "cole")}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    assert cli("verify", tmp_path / "a.csv", tmp_path / "b.csv").status == 0
    assert "1 lost, 1 invented" in cli("verify", tmp_path / "a.csv", tmp_path / "c.csv").out


@pytest.mark.parametrize("cell", ["x" * 2**22, '"' + "x\n" * 2**21 + '"'], ids=["line", "lines"])
@pytest.mark.parametrize("after", [0, 1, 10_000])
def test_a_very_long_row_is_not_dropped(tmp_path, cell, after):
    path = written(tmp_path, "id,name,n\n" + DATA * 100 + f"3,{cell},7\n" + DATA * after)
    assert reading(path).tables[0].rows == 201 + 2 * after


@pytest.mark.parametrize(
    "text",
    [
        "company,revenue,town\nShell,10,London\nTotal,30,\nEni,5,Rome\n",
        "function,arguments,gives\navg,2,float\nsum,1,\nmax,1,any\n",
        "title,year\nJaws,1975\nAlien,1979\nEnd of Days,\n",
        "title,author,year\nJaws,Benchley,1975\nDune,Herbert,1965\nPage 3 Murders,Lal,\n",
        "id,name,n\n1,Ann,3\n2,Bob,4\nA7,Cy,\n",
        "id,name,n\n1,Ann,3\nA7,,\n2,Bob,4\n",
        "id,height,weight,bmi\nA1,refused,absent,withheld\nA2,170,70,24\nA3,180,81,25\n",
    ],
)
def test_rows_that_only_resemble_totals_notes_or_labels_stay(tmp_path, text):
    [table] = reading(written(tmp_path, text)).tables
    assert (table.rows, table.set_aside) == (3, ())


def test_a_wide_file_is_read_in_slices_under_a_low_memory_limit(tmp_path):
    rows = [[1000 * row + i for i in range(700)] for row in range(1, 5)]
    rows[2][600] = "<5"
    lines = [[f"name_{i}" for i in range(700)], *rows]
    path = written(tmp_path, "".join(",".join(map(str, line)) + "\n" for line in lines))
    found = tables(path, memory_limit="500MB", header=1)
    rows[2][600] = None
    assert [[*row.values()][1:] for row in found["t"]] == rows
    assert found["t_exceptions"] == [{"row_number": 3, "column_name": "name_600", "original_text": "<5"}]


@pytest.mark.parametrize(("top", "bottom"), [("Journal;\nStand 2026;\n\n", ""), ("Kasse, Mai\n", "Summe;;75,00\n")])
def test_ragged_titles_and_totals_do_not_make_a_decimal_comma_the_separator(tmp_path, top, bottom):
    lines = "".join(f"A{n};0,25;2,50\n" for n in range(30))
    names, rows = only(written(tmp_path, f"{top}Artikel;Preis;Betrag\n{lines}{bottom}"))
    assert (names, len(rows), float(rows[0][2])) == (("Artikel", "Preis", "Betrag"), 30, 2.5)


def test_an_interval_is_no_list_of_python(tmp_path):
    path = tmp_path / "bands.csv"
    path.write_text("id,band\n" + "".join(f'{n},"[{n}, {n + 5})"\n' for n in range(30)))
    with unjoin.connect(path) as db:
        assert db.engine.query("SELECT band FROM bands WHERE id = 18") == [("[18, 23)",)]
