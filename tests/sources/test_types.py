"""What a column's cells are taken to mean."""

import csv
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unjoin
from tests.sources.support import only, reading, tables, written

D = Decimal


def table(folder, columns, separator=","):
    with (path := folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(file, delimiter=separator).writerows([f"r{i}" if i else "label", *row] for i, row in enumerate(rows))
    return path


def values(folder, columns, separator=",", **options):
    rows = tables(table(folder, columns, separator), header=1, **options)["t"]
    return {name: [row[name] for row in rows] for name in columns}


MEANINGS = {
    "whole": (["1", " -20 ", "+3"], [1, -20, 3]),
    "pandas": (["1.0", "", "12.0"], [1, None, 12]),
    "accounts": (["($1,200.50)", "$ 3", "$ -"], [D("-1200.50"), 3, 0]),
    "euros": (["1 200,50 €", "3,5 €", "7-"], [D("1200.50"), D("3.5"), -7]),
    "swiss": (["CHF 1'200.50", "CHF 3", "-CHF 4"], [D("1200.50"), 3, -4]),
    "lakhs": (["₹1,23,456.50", "₹3", "NULL"], [D("123456.50"), 3, None]),
    "share": (["12.5%", "-3 %", "0"], [D("0.125"), D("-0.03"), 0]),
    "exponents": (["2.6196e+02", "1E-3", ".5"], [D("261.96"), D("0.001"), D("0.5")]),
    "typeset": (["\u22125", "\uff11\uff12", "1\u00a0000"], [-5, 12, 1000]),
    "measured": (["0.30000000000000004", "4.37E-16", "-.92003259"], [0.30000000000000004, 4.37e-16, -0.92003259]),
    "flag": (["Yes", "no", "N/A"], [True, False, None]),
    "month": (["01", "02", "12"], [1, 2, 12]),
    "named": (
        ["31 Jan 2024", "Sept. 3rd, 2021", "1. März 2020"],
        [date(2024, 1, 31), date(2021, 9, 3), date(2020, 3, 1)],
    ),
    "short": (["25-Sep-21", "1-jan-68", "Tue, 2 Jan 2024"], [date(2021, 9, 25), date(1968, 1, 1), date(2024, 1, 2)]),
    "order_date": (["20240131", "20231201", "?"], [date(2024, 1, 31), date(2023, 12, 1), None]),
    "ship_date": (["45322", "43831", ""], [date(2024, 1, 31), date(2020, 1, 1), None]),
    "zoned": (
        ["2024-01-31T23:30:00-02:30", "2024-01-31T10:00:00.5Z", "2024-01-31 10:00 +0100"],
        [datetime(2024, 2, 1, 2), datetime(2024, 1, 31, 10, 0, 0, 500000), datetime(2024, 1, 31, 9)],
    ),
    "start_time": (["9:47", "10:12", "8:03"], [time(9, 47), time(10, 12), time(8, 3)]),
    "slot": (["09:00", "09:30", "10:15"], [time(9), time(9, 30), time(10, 15)]),
    "time": (["09:47", "14:12", "08:03"], [time(9, 47), time(14, 12), time(8, 3)]),
    "clock": (["12:05 AM", "1:30:15 pm", "23:59"], [time(0, 5), time(13, 30, 15), time(23, 59)]),
    "words": (["NA", " Ann ", "Zoe\u0308"], [None, "Ann", "Zoë"]),
}
CODES = {
    "padded": ["007", "12", "5"],
    "zip": ["52601", "90210", "10001"],
    "home_phone": ["2053258100", "2052743000", "2052743001"],
    "contact": ["+442079460000", "+12053258100", "+4930123456"],
    "card": ["4111111111111111", "5500000000000004", "4012888888881881"],
    "huge": ["1", "2", "123456789012345678901234567890"],
    "country": ["NA", "DE", "NO"],
    "answer": ["None", "Minor", "-"],
    "sex": ["F", "F", "F"],
    "vote": ["yes", "no", "maybe"],
    "invoice_no": ["536365", "536366", "C536379"],
    "release": ["1.2.10", "1.3.11", "2.1.12"],
    "version": ["1.1", "1.10", "1.2"],
    "section": ["1.1", "1.10", "1.2"],
    "part": ["1234", "12E3", "5678"],
    "cards": ["4111111111111111", "378282246310005", "4012888888881881"],
    "tag_ids": ["101,102", "103,104,105", "106"],
    "host": ["192.168.100.200", "172.116.254.101", "10.0.0.1"],
    "lap": ["12:30", "13:45", "25:10"],
    "mile_time": ["9:47", "10:12", "8:03"],
    "song": ["03:45", "04:12", "02:58"],
    "duration": ["13:45", "20:10", "15:00"],
    "verse": ["3:16", "1:10", "2:30"],
}


def test_each_spelling_has_its_meaning(tmp_path):
    found = values(tmp_path, {name: cells for name, (cells, _) in MEANINGS.items()})
    assert found == {name: meant for name, (_, meant) in MEANINGS.items()}


def test_codes_stay_text(tmp_path):
    assert values(tmp_path, CODES) == CODES


@pytest.mark.parametrize(
    ("separator", "columns", "first"),
    [
        (";", {"a": ["61.112", "45.500"], "b": ["0,75", "1"]}, 61112),
        (";", {"a": ["61.112", "45.500"], "b": ["0.75", "1"]}, D("61.112")),
        (";", {"a": ["61,112", "45,500"], "b": ["1.000.000", "1"]}, D("61.112")),
        (",", {"a": ["61,112", "45"]}, 61112),
        (",", {"a": ["61.112", "45"]}, D("61.112")),
        (",", {"a": ["01/02/2024", "03/04/2024"], "b": ["13/02/2024", "01/01/2024"]}, date(2024, 2, 1)),
        (",", {"a": ["01/02/2024", "03/04/2024"], "b": ["02/13/2024", "01/01/2024"]}, date(2024, 1, 2)),
        (";", {"a": ["01.02.2024", "03.04.2024"]}, date(2024, 2, 1)),
    ],
)
def test_the_file_settles_what_a_column_cannot(tmp_path, separator, columns, first):
    assert values(tmp_path, columns, separator)["a"][0] == first


@pytest.mark.parametrize(
    ("separator", "cells", "option"),
    [
        (";", ["61.112", "45.500"], "--decimal-mark"),
        ("\t", ["61,112", "45"], "--decimal-mark"),
        (",", ["01/02/2024", "03/04/2024"], "--date-order"),
        (",", ["13/02/2024", "02/13/2024", "01/02/2024"], "--date-order"),
        (",", ["24-01-15", "24-02-20", "23-12-31"], "--date-order ymd"),
    ],
)
def test_what_stays_ambiguous_is_not_guessed(tmp_path, separator, cells, option):
    assert values(tmp_path, {"a": cells}, separator) == {"a": cells}
    assert option in reading(tmp_path / "t.csv").tables[0].columns[1].doubt


@pytest.mark.parametrize(
    ("usual", "last", "first", "final"),
    [
        ("12", "1.255", 12, D("1.255")),
        ("12", "007", "12", "007"),
        ("12", "(1,200)", 12, -1200),
        ("12", "see note", 12, None),
        ("1.5", "12345678901234567890.5", D("1.5"), D("12345678901234567890.5")),
        ("1.234", "1.234,5", 1234, D("1234.5")),
        ("01/02/2024", "13/02/2024", date(2024, 2, 1), date(2024, 2, 13)),
        ("01/02/2024", "02/13/2024", date(2024, 1, 2), date(2024, 2, 13)),
        ("2024-01-31", "2024-01-31 10:00", datetime(2024, 1, 31), datetime(2024, 1, 31, 10)),
        ("2024-01-31", "2024-02-30", date(2024, 1, 31), None),
        ("yes", "maybe", "yes", "maybe"),
        ("", "5", None, 5),
    ],
)
def test_the_last_row_has_its_say(tmp_path, usual, last, first, final):
    found = values(tmp_path, {"a": [usual] * 1500 + [last]})["a"]
    assert (found[0], found[-1]) == (first, final)
    assert reading(tmp_path / "t.csv", header=1).tables[0].columns[1].odd == (final is None)


def test_words_at_the_top_do_not_make_a_column_text(tmp_path):
    found = tables(table(tmp_path, {"a": ["withheld"] * 1100 + [*map(str, range(9000))]}))
    assert (found["t"][-1]["a"], len(found["t_exceptions"])) == (8999, 1100)


def test_what_stays_text_is_remarked_on(tmp_path):
    path = table(tmp_path, {"size": ["1", "2", "<5", "<5"], "kind": ["Home", "Office", "home", "Home"]})
    _, size, kind = reading(path).tables[0].columns
    assert "--type" in size.how and '"Home" and "home"' in kind.how


def test_dates_among_counts_of_days_are_remarked_on(tmp_path):
    path = table(tmp_path, {"birthday": ["1897-04-09"] * 3 + [*map(str, range(3064, 3084))]})
    assert "not dates" in reading(path).tables[0].columns[1].how


def test_another_currency_is_not_added_in(tmp_path):
    found = tables(table(tmp_path, {"a": ["$1", "$2", "$3", "€4"]}))
    assert found["t_exceptions"] == [{"row_number": 4, "column_name": "a", "original_text": "€4"}]


def test_the_user_has_the_last_word(tmp_path, cli, monkeypatch):
    path = table(tmp_path, {"Zip": ["007", "12"], "When": ["2024|31|01", "x"], "Size": ["-999", "5"], "n": ["1", "2"]})
    options = {"types": {"zip": "int", "t.When": "%Y|%d|%m"}, "null": ["-999", "x"], "snake_case": True}
    right = (("label", "zip", "when", "size", "n"), [("r1", 7, date(2024, 1, 31), None, 1), ("r2", 12, None, 5, 2)])
    assert only(path, **options) == right
    settings_ = (
        '[read]\nnull = ["-999", "x"]\nsnake_case = true\n[read.types]\nzip = "text"\nwhen = "%Y|%d|%m"\nelse = "date"'
    )
    assert only(path, config=written(tmp_path, settings_, "unjoin.toml"), types={"zip": "integer"}) == right
    monkeypatch.chdir(tmp_path)
    columns = cli("plan", path, "--format", "json").json["reading"]["tables"][0]["columns"]
    assert [(each["name"], each["type"]) for each in columns[1:3]] == [("zip", "VARCHAR"), ("when", "DATE")]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--type", "amont=text"], 'did you mean "amount"'),
        (["--type", "amount=blob"], "choose text"),
        (["--type", "amount"], "zip=text"),
        (["--type", "amount=date"], "amount has no date"),
        (["--fill-down", "label,nothing"], "nothing"),
        (["--encoding", "klingon"], "no encoding"),
        (["--header", "9"], "line 9"),
        (["--separator", "ab"], "one character"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, cli, flags, words):
    assert cli("inspect", table(tmp_path, {"amount": ["1", "2"]}), *flags).refused(words)


def test_the_options_are_for_files(cli):
    assert cli("inspect", "fixtures/shop.sqlite", "--null", "x").refused("is a database", "--null")
    with pytest.raises(unjoin.UnjoinError, match="snake_case must be bool"):
        unjoin.connect("fixtures/shop.sqlite", snake_case="no")


@st.composite
def numbers(draw, mark):
    scale, group = (
        draw(st.sampled_from([0, 1, 2, 4])),
        draw(st.sampled_from(["", " ", "'", "," if mark == "." else "."])),
    )
    unit = draw(st.sampled_from(["{}", "${}", "{} €", "EUR {}", "{}%"]))
    negative = draw(st.sampled_from(["-{}", "({})", "{}-", "\u2212{}"]))

    def spelt(whole):
        value = D(whole).scaleb(-scale)
        text = unit.format(f"{abs(value):,f}".translate({ord(","): group, ord("."): mark}))
        return negative.format(text) if value < 0 else text, value / 100 if "%" in unit else value

    return st.integers(-(10**14), 10**14).map(spelt)


@st.composite
def moments(draw, order):
    numeric = ["%d/%m/%Y", "%d-%m-%y", "%d.%m.%Y"] if order == "dmy" else ["%m/%d/%Y", "%m-%d-%y"]
    day = draw(st.sampled_from([*numeric, "%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%a, %d %b %Y", "%d-%b-%y"]))
    clock = draw(st.sampled_from(["", " %H:%M:%S", " %I:%M:%S %p", "T%H:%M:%SZ"]))
    first, years = (1980, 40) if "%y" in day else (1950, 99)  # two digits leave a longer span in doubt
    seconds = st.integers(0, years * 365).flatmap(lambda days: st.integers(days * 86400 + 1, days * 86400 + 86399))
    instants = seconds.map(lambda count: datetime(first, 1, 1) + timedelta(seconds=count))
    return instants.map(lambda each: (each.strftime(day + clock), each if clock else each.date()))


@st.composite
def typed_tables(draw):
    mark, order = draw(st.sampled_from(".,")), draw(st.sampled_from(["dmy", "mdy"]))
    others = st.sampled_from(
        [
            st.floats(-1e12, 1e12).filter(bool).map(lambda each: (repr(each).replace(".", mark), D(repr(each)))),
            st.booleans().map(lambda each: (str(each).upper(), each)),
            st.times().map(lambda each: (each.isoformat(), each)),
            st.integers(0, 999).map(lambda each: (f"{each:05}", f"{each:05}")),
        ]
    )
    rows = draw(st.integers(1, 6))
    missing = st.sampled_from(["", "N/A", "NULL"]).map(lambda word: (word, None))
    columns = {"rate": [(f"0{mark}5", D("0.5"))] * rows}
    columns["day"] = [("13/01/2024" if order == "dmy" else "01/13/2024", date(2024, 1, 13))] * rows
    for i, cells in enumerate(draw(st.lists(numbers(mark) | moments(order) | others, min_size=4, max_size=8))):
        columns[f"c{i}"] = draw(st.lists(st.one_of(cells, cells, missing), min_size=rows, max_size=rows))
    return columns


@settings(max_examples=35)
@given(typed_tables(), st.sampled_from(",;\t"))
def test_typed_tables_in_any_spelling_come_back(tmp_path, columns, separator):
    found = values(tmp_path, {name: [text for text, _ in cells] for name, cells in columns.items()}, separator)
    exact = {name: [D(repr(each)) if isinstance(each, float) else each for each in own] for name, own in found.items()}
    assert exact == {name: [value for _, value in cells] for name, cells in columns.items()}


@settings(max_examples=30)
@given(st.lists(st.text("0123459.,-+()$%e/: ", min_size=1, max_size=9), min_size=1, max_size=12))
def test_any_cell_is_a_value_or_an_exception(tmp_path, cells):
    kinds = ("integer", "decimal", "float", "timestamp", "time")
    good = ("1", "1.5", "1.5", "2024-01-31 10:00", "10:00")
    path = table(tmp_path, {kind: [first, *cells] for kind, first in zip(kinds, good, strict=True)})
    found = tables(path, header=1, types={kind: kind for kind in kinds}, date_order="dmy", decimal_mark=".")
    odd = {(each["row_number"], each["column_name"]) for each in found.get("t_exceptions", ())}
    for number, (row, cell) in enumerate(zip(found["t"][1:], cells, strict=True), 2):
        for kind in kinds:
            assert (row[kind] is None) == (
                (number, kind) in odd or cell.strip() in ("", "-", "--", "---", ".", "..", "...")
            )


IMPOSSIBLE = {
    "9:30 AM": ["13:00 AM", "0:30 PM", "10:75", "10:00:61"],
    "2024-01-31 10:00:00": ["2024-01-31 13:00 AM", "2024-01-31 24:00:00", "2024-01-31 10:00+19:00", "2023-02-29 10:00"],
    "31/01/2024 10:00": ["31/01/2024 24:00", "31/04/2024 10:00", "00/01/2024 10:00", "31/01/2024 23:00 am"],
    "2024-01-31": ["2024-02-30", "2024-13-01", "0000-01-01", "2024-01-31 0:00 PM", "Mon, 2 Jan 2024", "31 Jun 2024"],
    "45322": ["60", "0"],
}


@pytest.mark.parametrize("usual", IMPOSSIBLE)
def test_impossible_times_and_dates_are_odd_cells(tmp_path, usual):
    cells = [usual] * 60 + IMPOSSIBLE[usual]
    found = tables(table(tmp_path, {"date": cells}), header=1)
    assert [row["original_text"] for row in found["t_exceptions"]] == IMPOSSIBLE[usual]
    assert [row["date"] is None for row in found["t"]] == [cell != usual for cell in cells]


@pytest.mark.parametrize("format_", ["%I:%M %p", "%H:%M %p"])
def test_a_given_format_reads_no_impossible_time(tmp_path, format_):
    read = values(tmp_path, {"at": ["9:30 AM", "13:00 AM", "24:00 PM", "9:60 AM"]}, types={"at": format_})
    assert read["at"] == [time(9, 30), None, None, None]


def test_a_count_of_days_is_read_or_remarked_on(tmp_path):
    path = table(tmp_path, {"taken_at": ["45322.5", "45323"], "issued": ["45322", "45323"]})
    _, taken, issued = reading(path).tables[0].columns
    assert (taken.type, issued.type) == ("TIMESTAMP", "BIGINT") and "--type" in issued.how


def test_an_identifier_keeps_its_points(tmp_path):
    text = "Artikelnr.;Menge;Preis\n365.026;1.200;0,50\n249.100;2.400;1,50\n"
    assert only(written(tmp_path, text))[1][0] == ("365.026", 1200, D("0.50"))
    assert only(written(tmp_path, "Part No,order_id\n12.10,101.00\n12.11,102.00\n"))[1][0] == ("12.10", 101)


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("released", [1928, 1939, 1948, 1951, 1977, 1999, 2008, 2016]),
        ("born", [1922, 1928, 1931, 1960]),
        ("maturity", [2031, 2040, 2049, 2052, 2056]),
        ("signed", [1960, 2005, 2048]),
    ],
)
def test_years_of_two_digits_that_follow_each_other_stay_together(tmp_path, name, years):
    found = values(tmp_path, {name: [f"25-Sep-{year % 100:02}" for year in years]})
    assert found[name] == [date(year, 9, 25) for year in years]


def test_days_that_may_be_counted_from_another_start_stay_numbers(tmp_path):
    assert values(tmp_path, {"date": ["16695", "19880"]}) == {"date": [16695, 19880]}
    assert "--type COLUMN=date" in reading(tmp_path / "t.csv").tables[0].columns[1].how
    assert values(tmp_path, {"date": ["16695", "19880"]}, types={"date": "date"})["date"][0] == date(1945, 9, 15)


@pytest.mark.parametrize(("other", "last"), [("0.75", "4,6"), ("0,75", D("4.6"))])
def test_a_rare_comma_is_no_decimal_mark_beside_decimal_points(tmp_path, other, last):
    assert values(tmp_path, {"a": ["11", "3", "4,6"], "b": [other, "1", "2"]})["a"][-1] == last
