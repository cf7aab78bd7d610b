"""Repeating groups, and the steering of all that is nested."""

import json
import random
from datetime import date

import pytest

import unjoin
from tests.discovery.nests import held, in_columns
from unjoin.discovery.loading import relation_of
from unjoin.discovery.nested import nests_of
from unjoin.planning.nesting import chosen_nests
from unjoin.planning.options import steering_from
from unjoin.schema.nesting import RepeatingGroup, Slot

ROWS = range(40)


def numbers(*names):
    chance = random.Random(0)
    return {name: [chance.randint(0, 99) for _ in ROWS] for name in names}


def tapering(*names, empty=None):
    return {name: [f"v{row}" if row % 2**place == 0 else empty for row in ROWS] for place, name in enumerate(names)}


@pytest.mark.parametrize(
    ("names", "label", "field", "labels"),
    [
        (["1960", "1961", "1962"], "year", "value", [1960, 1961, 1962]),
        (["1960 [YR1960]", "1961 [YR1961]", "1962 [YR1962]"], "year", "value", [1960, 1961, 1962]),
        (["pop_2020", "pop_2010", "pop_2000"], "year", "pop", [2000, 2010, 2020]),
        (["X1990", "X1991", "X1992"], "year", "value", [1990, 1991, 1992]),
        (["Sales (2020)", "Sales (2021)", "Sales (2022)"], "year", "Sales", [2020, 2021, 2022]),
        (["jan", "feb", "mar"], "month", "value", [1, 2, 3]),
        (["AprilRain", "MayRain", "JuneRain"], "month", "Rain", [4, 5, 6]),
        (["2008-09", "2009-10", "2010-11"], "year", "value", ["2008-09", "2009-10", "2010-11"]),
        (["Q4 2019", "Q1 2020", "Q2 2020"], "quarter", "value", ["2019-Q4", "2020-Q1", "2020-Q2"]),
        (["sales_q1", "sales_q2", "sales_q3", "sales_q4"], "quarter", "sales", [1, 2, 3, 4]),
        (["Q4'23", "Q1 24", "Q2 '24"], "quarter", "value", ["2023-Q4", "2024-Q1", "2024-Q2"]),
        (["Q4 FY23", "Q1 FY24", "FY2024 Q2"], "quarter", "value", ["FY2023-Q4", "FY2024-Q1", "FY2024-Q2"]),
        (["4Q99", "1Q00", "2Q2000", "00Q3"], "quarter", "value", ["1999-Q4", "2000-Q1", "2000-Q2", "2000-Q3"]),
        (["2023-W52", "2024-W01", "2024-W02"], "week", "value", ["2023-W52", "2024-W01", "2024-W02"]),
        (["2010-14", "2015-19", "2020-24"], "period", "value", ["2010-14", "2015-19", "2020-24"]),
        (["31-Jan", "1-Feb", "2-Feb", "3-Feb"], "day", "value", ["01-31", "02-01", "02-02", "02-03"]),
        (["Jan-30", "Jan-31", "Feb-01"], "day", "value", ["01-30", "01-31", "02-01"]),
        (["Mar 14 sales", "Mar 15 sales", "Mar 16 sales"], "day", "sales", ["03-14", "03-15", "03-16"]),
        (["Dec 30th", "Dec 31st", "Jan 1st"], "day", "value", ["12-30", "12-31", "01-01"]),
        (["Mar-01", "Apr-01", "May-01"], "period", "value", ["Mar-01", "Apr-01", "May-01"]),
        (["Jan-10", "Jan-11", "Jan-12"], "period", "value", ["Jan-10", "Jan-11", "Jan-12"]),
        (["01_Jan", "02_Feb", "03_Mar"], "month", "value", [1, 2, 3]),
        (["dec1", "dec2", "dec3"], "position", "dec", [1, 2, 3]),
        (["wk1", "wk2", "wk3"], "week", "value", [1, 2, 3]),
        (["exam_1_mark", "exam_2_mark", "exam_3_mark"], "position", "exam_mark", [1, 2, 3]),
    ],
)
def test_the_names_give_the_label_and_the_field(names, label, field, labels):
    [group] = in_columns(numbers("id", *names))
    assert (group.label, group.fields, [slot.label for slot in group.slots]) == (label, (field,), labels)
    assert sorted(group.columns) == sorted(names)


@pytest.mark.parametrize(
    ("names", "days"),
    [
        ("1/22/20|1/23/20|1/24/20", "2020-01-22 2020-01-23 2020-01-24"),
        ("30/01/20|31/01/20|01/02/20", "2020-01-30 2020-01-31 2020-02-01"),
        ("1.2.2020|8.2.2020|1.3.2020", "2020-02-01 2020-02-08 2020-03-01"),
        ("x2020_01_02|x2020_01_03|x2020_01_04", "2020-01-02 2020-01-03 2020-01-04"),
        ("30-Dec-99|31-Dec-99|1-Jan-00", "1999-12-30 1999-12-31 2000-01-01"),
        ("May 30, 2021|May 31, 2021|June 1, 2021", "2021-05-30 2021-05-31 2021-06-01"),
        ("Nov-23|Dec-23|Jan-24", "2023-11-01 2023-12-01 2024-01-01"),
        ("Jan-23|Feb-23|Mar-23", "2023-01-01 2023-02-01 2023-03-01"),
        ("2019-12|2020-01|2020-02", "2019-12-01 2020-01-01 2020-02-01"),
        ("2019M12|2020M01|2020M02", "2019-12-01 2020-01-01 2020-02-01"),
        ("June 2019|June 2020|June 2021", "2019-06-01 2020-06-01 2021-06-01"),
        ("Jan '23|Jan '24|Jan '25", "2023-01-01 2024-01-01 2025-01-01"),
        ("31/12/21|31/12/22|31/12/23", "2021-12-31 2022-12-31 2023-12-31"),
        ("10/01/24|17/01/24|24/01/24", "2024-01-10 2024-01-17 2024-01-24"),
        ("2024-01-30 00:00:00|2024-01-31 00:00:00|2024-02-01 00:00:00", "2024-01-30 2024-01-31 2024-02-01"),
        ("2024-01-30 5:00 PM|2024-01-31 5:00 PM|2024-02-01 5:00 PM", None),
        ("1/1/20|2/1/20|3/1/20", None),
        ("20-01-22|20-01-23|20-01-24", None),
        ("2/28/21|2/29/21|3/1/21", None),
        ("Jan 15|Feb 15|Mar 15", None),
        ("12/31/45|12/31/50|12/31/55", None),
        ("12/31/40|12/31/70|12/31/00", None),
    ],
)
def test_headings_are_dates_if_they_have_one_reading(names, days):
    [group] = in_columns(numbers(*names.split("|")))
    expected = list(map(date.fromisoformat, days.split())) if days else names.split("|")
    assert [slot.label for slot in group.slots] == expected


def test_fields_that_repeat_together_are_one_group_though_a_slot_lacks_one():
    columns = tapering("phone", "phone2", "phone3", empty="") | tapering("kind1", "kind2", empty="")
    in_order = {name: columns[name] for name in ["phone", "kind1", "phone2", "kind2", "phone3"]}
    slots = Slot(1, ("phone", "kind1")), Slot(2, ("phone2", "kind2")), Slot(3, ("phone3", None))
    assert in_columns(in_order) == (RepeatingGroup("position", ("phone", "kind"), slots, is_blank_if_empty=True),)


def test_series_that_are_filled_apart_are_two_groups():
    pets = {name: values[::-1] for name, values in tapering("pet1", "pet2").items()}
    assert [group.fields for group in in_columns(tapering("car1", "car2") | pets)] == [("car",), ("pet",)]


@pytest.mark.parametrize(
    "columns",
    [
        numbers("score1", "score2", "team1", "team2"),
        tapering("address1", "address2", "address3"),
        numbers("q1", "q2", "q3", "q4"),
        numbers("00:00", "01:00", "02:00"),
        numbers("Q1-11", "Q1-12", "Q1-13"),
        numbers("pm10", "pm25", "co2", "sales_2020", "sales_2021"),
        {f"kind{n}": [int(row % 3 == n - 1) for row in ROWS] for n in (1, 2, 3)},
        {month: [int(row % 4 == n) for row in ROWS] for n, month in enumerate(["feb", "mar", "apr"])},
        {f"trend_{n}": [row * (row % 3 == n - 1) for row in ROWS] for n in (1, 2, 3)},
        {f"growth_{n}": [(row - n) ** 2 % 97 for row in ROWS] for n in (1, 2, 3)},
        {f"reading{n}": [row + 100**n for row in ROWS] for n in (1, 2, 3)},
        {f"category{n}": ["c" * n + str(row % 2**n) if row >= 5 * n else None for row in ROWS] for n in (1, 2, 3)},
        numbers("2020", "2021") | {"2022": [0.5] * 40, "2023": ["high"] * 40},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_other_numbered_columns_stay(columns):
    assert in_columns(columns) == ()


def test_amounts_that_fall_due_in_one_month_are_a_group():
    assert in_columns({month: [row * (row % 3 == n) for row in ROWS] for n, month in enumerate(["jan", "feb", "mar"])})


@pytest.mark.parametrize(("separator", "is_list"), [(", ", True), ("/", False)])
def test_a_few_lists_of_what_other_rows_hold_alone(separator, is_list):
    chance, crops = random.Random(0), ["wheat", "barley", "maize", "lentil", "clover", "millet"]
    cells = [separator.join(chance.sample(crops, 1 if row % 30 else chance.randint(2, 3))) for row in range(600)]
    assert bool(in_columns({"crop": cells})) == is_list


def test_integers_go_with_text_and_an_empty_column_with_anything():
    [group] = in_columns(numbers("2020") | {"2021": ["open"] * 40, "2022": [None] * 40})
    assert group.columns == ("2020", "2021", "2022")


@pytest.mark.parametrize(
    ("statement", "label", "fields", "labels"),
    [
        ("unpivot(q1, q2, q3)", "position", ("value",), [1, 2, 3]),
        ("unpivot(team1, team2, score1, score2)", "position", ("team", "score"), [1, 2]),
        ("unpivot(north, south)", "name", ("value",), ["north", "south"]),
    ],
)
def test_an_assumed_group_needs_no_evidence(statement, label, fields, labels):
    columns = numbers("q1", "q2", "q3", "team1", "team2", "score1", "score2", "north", "south")
    [group] = in_columns(columns, statement)
    assert (group.label, group.fields, [slot.label for slot in group.slots]) == (label, fields, labels)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["tags", "car1"]),
        ({"reject": "unpivot(car2)"}, ["tags"]),
        ({"reject": "unnest(tags)", "assume": "unpivot(q1, q2)"}, ["car1", "q1"]),
        ({"reject": "unnest(car1)"}, ["tags", "car1"]),
        ({"without": "unnest", "assume": "unnest(tags)"}, ["car1"]),
    ],
)
def test_steering_chooses_among_the_nests(options, expected):
    tags = {"tags": [json.dumps(["a"] * (row % 3)) for row in ROWS]}
    steering = steering_from(options)
    table, relation = held(tags | tapering("car1", "car2") | numbers("q1", "q2"))
    decided = next(iter(steering.tables), unjoin.planning.steering.TableSteering())
    assert [nest.columns[0] for nest in chosen_nests(table, relation, steering, decided)] == expected


@pytest.mark.parametrize("name", ["mines.csv.gz", "pdo_wine.csv.gz", "shopify_products.csv.gz", "tenth_circuit.csv.gz"])
def test_the_children_of_real_files_are_found(data, name):
    children = json.loads((data / "flat/designs.json").read_text())[name]["children"]
    with unjoin.connect(data / "flat" / name) as db:
        table = db.engine.catalog.tables[0]
        found = [set(nest.columns) for nest in nests_of(table, relation_of(db.engine, table))]
    assert all(set(child) in found for child in children)


@pytest.mark.parametrize("name", ["databases/northwind", "databases/world", "designed/gravity", "designed/gtfs"])
def test_sound_databases_have_none(data, name):
    with unjoin.connect(data / f"{name}.sqlite") as db:
        tables = [table for table in db.engine.catalog.tables if table.type == "table"]
        assert not [nest for table in tables for nest in nests_of(table, relation_of(db.engine, table))]
