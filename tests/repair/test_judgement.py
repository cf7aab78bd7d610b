"""Which cells are corrected, which are listed, and which are not mistakes at all."""

import random

import pyarrow as pa
import pytest

import unjoin
from benchmarks import bench_repair
from tests.repair import orders


def searched(rows, names=orders.COLUMNS, **options):
    with unjoin.connect(pa.table(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))) as db:
        [table] = db.repair(**options).tables
    return [{each.old: (each.new, each.verdict) for each in side} for side in (table.corrections, table.left)]


def alone(common, rare):
    return searched([(n, value) for n, value in enumerate(common * 40 + rare)], ("id", "kind"))


def test_clean_rows_are_left_alone():
    assert searched(orders.clean()) == [{}, {}]


def test_a_mistyped_key_is_told_by_the_rest_of_its_row():
    rows = orders.dirty()
    rows[0][1], rows[14][1] = "Cx01", "C1x5"
    made, left = searched(rows)
    assert (made["Cx01"][0], made["C1x5"][0], left) == ("C101", "C115", {})


def test_a_tie_a_blank_and_another_value_are_left_to_the_user():
    rows = orders.dirty()
    rows += [[300 + n, "C900", name, "Lisbon", 5, "returned", 1] for n, name in enumerate(["Meyer Ltd", "Meier Ltd"])]
    rows[1][2], rows[2][2] = None, "Northern Lights"
    made, left = searched(rows)
    assert len(made) == 8
    assert left == {
        "Meyer Ltd": ("Meier Ltd", "tied"),
        None: ("Becker Trading", "blank"),
        "Northern Lights": ("Castillo Trading", "different"),
    }
    made, left = searched(rows, majority=True)
    assert (made["Northern Lights"], {*left}) == (("Castillo Trading", "outvoted"), {"Meyer Ltd", None})


def test_what_another_column_explains_is_no_mistake():
    """One branch has its own variant of every product's label."""
    chance, goods = random.Random(1), ["kettle", "toaster", "blender", "griddle", "steamer", "juicer"]
    rows = [[f"B{b}", f"P{p}", f"{'uk' if b == 7 else 'us'}-{goods[p]}"] for b in range(60) for p in range(6)]
    for row in chance.sample([row for row in rows if row[0] != "B7"], 16):
        row[2] = row[2][:-2] + chance.choice("qxzw") + row[2][-1]
    made, _ = searched(rows, ("branch_id", "product_id", "label"))
    assert made
    assert not [old for old in made if old.startswith("uk")]


@pytest.mark.parametrize(
    ("common", "typed", "meant"),
    [
        (["pending", "approved"], "aproved", "approved"),
        (["North", "South"], "north ", "North"),
        (["3 nights", "14 nights"], "21 nigths", "21 nights"),
    ],
)
def test_a_rare_spelling_of_a_common_value(common, typed, meant):
    assert alone(common, [typed]) == [{typed: (meant, "misspelt")}, {}]


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        (["Iraq", "Peru"], ["Iran"]),
        (["Class A", "Class B"], ["Class C"]),
        (["grade B+", "other"], ["grade B-"]),
        (["5 mg", "20 mg"], ["5 kg"]),
        (["2 seasons", "3 seasons"], ["1 season"]),
        (["12 nights", "3 nights"], ["1x nights"]),
        (["USD", "EUR"], ["USN", "EUA", "EUX"]),
        (["decibel", "decibels"], ["decibell"]),
        (["Johnson", "Williams"], ["Johnston", "Okafor", "Tanaka", "Silva"]),
    ],
)
def test_a_rare_value_that_may_be_right(common, rare):
    assert alone(common, rare)[0] == {}


def test_a_near_namesake_with_a_number_of_its_own():
    rows = [(n, 1 + n % 3, ["Johnson", "Williams", "Okafor"][n % 3]) for n in range(90)] + [(90, 4, "Johnston")]
    assert searched(rows, ("id", "customer_id", "name")) == [{}, {}]


def test_a_rejected_dependency_corrects_nothing_and_an_assumed_one_does(tmp_path):
    rows = [("A", "Fontaine"), ("A", "Fontaine"), ("A", "Fontaime"), ("B", "Okafor")]
    config = tmp_path / "unjoin.toml"
    config.write_text('[tables.data]\nassume = ["code -> name"]\n')
    assert searched(rows, ("code", "name")) == [{}, {}]
    assert searched(rows, ("code", "name"), config=config)[0] == {"Fontaime": ("Fontaine", "misspelt")}
    rows = orders.clean()
    rows[9][4] += 1
    config.write_text('[tables.data]\nreject = ["customer_id -> phone", "customer_name -> phone"]\n')
    assert [len(searched(rows, config=each)[0]) for each in (None, config)] == [1, 0]


def test_the_hospital_benchmark(data, tmp_path):
    clean, dirty = (bench_repair.rows_of(data / f"tables/hospital_{name}.csv.gz") for name in ("clean", "dirty"))
    assert bench_repair.mended(clean, tmp_path)[1] == clean
    cells = [*zip(*map(bench_repair.cells, (clean, dirty, bench_repair.mended(dirty, tmp_path)[1])), strict=True)]
    changed = [right == got for right, typed, got in cells if typed != got]
    assert sum(changed) >= 0.99 * len(changed)
    assert 2 * sum(changed) >= 0.94 * (len(changed) + sum(right != typed for right, typed, _ in cells))


def test_a_majority_makes_no_rare_town_a_typo(data):
    with unjoin.connect(data / "tables/superstore.csv.gz") as db:
        [table] = db.repair(majority=True).tables
    assert [each.old for each in table.corrections if each.column == "City"] == ["Encinitas"]
