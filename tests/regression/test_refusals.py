"""Input that has no honest answer."""

import re
import subprocess

import pytest
from pytest import approx

import unjoin
from unjoin import UnjoinError

ROWS = [(i, i * i % 7, 0.1 * i + 0.3 * (i * i % 7), 5, i % 2, "ab"[i % 3 == 0], f"{i}.5") for i in range(1, 13)]
COLUMNS = {"a": "INTEGER", "b": "INTEGER", "c": "DOUBLE", "five": "INTEGER", "y": "INTEGER", "tag": "TEXT", "n": "TEXT"}

REFUSALS = [
    ("c is collinear with a and b", {"features": ["a", "b", "c"]}),
    ("c is collinear with a and b", {"features": ["a", "b", "c"], "logistic": True}),
    (r"five is constant \(5\)", {"features": ["a", "five"]}),
    ("target five is constant", {"target": "five", "features": "a"}),
    ("target a > 0 is constant", {"target": "a > 0", "features": "b", "logistic": True}),
    ("too few rows: 2 complete rows.*a and b", {"source": "SELECT * FROM t WHERE a < 3", "features": ["a", "b"]}),
    ("too few rows.*empty", {"source": "SELECT * FROM t WHERE a < 0", "features": "a"}),
    ("no group can be fitted: where a = 1, too few rows", {"features": "b", "by": "a"}),
    ("diverged.*along a;", {"features": "a", "method": "gradient-descent", "learning_rate": 1, "scale": False}),
    ("partly separated by a = 3,", {"features": ["b", "a = 3"], "logistic": True}),
    ("n is text, but holds mostly numbers, such as .1.5.; cast it", {"features": "n"}),
    ("tag is '[ab]' in the row .*not a number", {"target": "tag", "features": "a"}),
    (r"b is [24] in the row \(a=.*0 or 1", {"target": "b", "features": "a", "logistic": True}),
    ("holds mostly numbers, such as '.1.5'; strip", {"features": "'$' || n"}),
    ("holds mostly numbers, such as '1,200.5'; strip", {"features": "'1,200.5'"}),
    (r"a weight \(a - a\) above 0", {"features": "b", "weight": "a - a"}),
    (r"tag\[b\] is collinear with tag = 'a',", {"features": ["tag = 'a'", "tag"]}),
    ("weight cannot be negative", {"features": "b", "weight": "a - 2"}),
    ("sums up many rows", {"features": "sum(a)"}),
    ("not one expression", {"features": "a; DROP TABLE t"}),
    ("neither a column nor", {"features": "a) FROM t --"}),
    ("could write", {"features": "DELETE FROM t"}),
    ("not one query", {"source": "SELECT * FROM t; DROP TABLE t"}),
    ("could write", {"source": "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone"}),
    ("--theta has 1 value but the model has 2 terms", {"features": "a", "theta": [1]}),
    ("add --method gradient-descent", {"features": "a", "iterations": 5}),
]


def test_each_fault_is_named(site):
    site.create("t", COLUMNS, ROWS)
    with site.connect() as db:
        for message, options in REFUSALS:
            with pytest.raises(UnjoinError, match=message):
                db.regress.fit(**{"source": "t", "target": "y"} | options)
        misspelt = "`tagg`" if site.name == "spark" else '"tagg"'  # Spark takes "tagg" for a string
        with pytest.raises(UnjoinError, match='no column "tagg"; did you mean "tag"'):
            db.regress.fit("t", "y", f"{misspelt} * 2")
        assert db.regress.fit("t", "c", "CAST(n AS FLOAT)", weight="a - 1").rows_left_out == 1
        assert list(db.regress.fit("t", "c", "a", categorical="y").coefficients) == ["intercept", "a", "y[1]"]
    assert len(site.rows("t")) == 12


@pytest.mark.engines("sqlite", reason="only SQLite keeps text in a numeric column")
@pytest.mark.parametrize(
    "feature", ["x", "x * x", "coalesce(ln(x), 0)", "CAST(x AS REAL)", "x > 4", "iif(x < y, 1, 0)"]
)
@pytest.mark.parametrize("text", ["", "12abc"])
def test_text_in_a_numeric_column_is_never_a_zero(points, cli, feature, text):
    points.insert("points", [(text, 77)])
    for verb in (["fit"], ["cost", "--theta=0,1"]):
        outcome = cli("regress", *verb, points.target, "points", "--target", "y", "--feature", feature)
        assert outcome.refused(f"x is '{text}'", "y=77")
    with points.connect() as db:
        assert db.regress.fit("points", "y", f"1 * NULLIF(x, '{text}')").cost == approx(1.444256756757)


@pytest.mark.not_on("sqlite", reason="SQLite has no NaN")
def test_a_nan_is_shown_and_not_taken_for_null(site):
    site.create("t", {"x": "DOUBLE", "y": "INTEGER"}, [(1, 1), (2, 3), (3, 4), (0, 77)])
    with site.connect() as db, pytest.raises(UnjoinError, match=r"y=77.*cannot be summed"):
        db.regress.fit("t", "y", "CASE WHEN x = 0 THEN CAST('NaN' AS FLOAT) ELSE x END")


def test_a_column_is_found_by_its_exact_name(site):
    odd = ["a - b", 'x"; --', "intercept"]
    rows = [(i, i * i, i % 3, 1 + 2 * i + 3 * i * i + 4 * (i % 3)) for i in range(8)]
    site.create("t", dict.fromkeys([*odd, "y"], "INTEGER"), rows)
    with site.connect() as db:
        assert db.regress.fit("t", "y", odd).coefficients == approx(
            dict(zip(["intercept_2", *odd], [1, 2, 3, 4], strict=True))
        )


def test_a_file_with_decimal_commas_is_read_as_numbers(tmp_path):
    (path := tmp_path / "t.csv").write_text("x;y\n1;3\n2,50;6,0\n4,25;9,5\n7;15\n")
    with unjoin.connect(path) as db:
        for source, feature in [("t", "x"), ("t", "abs(x)"), ("t", "1 * x"), ("SELECT * FROM t WHERE x > 2", "x")]:
            assert list(db.regress.fit(source, "y", feature).coefficients.values()) == approx([1, 2])
        with pytest.raises(UnjoinError, match="only read"):
            db.regress.fit("t", "y", name="m")


def test_the_remedy_for_a_date_counts_days(site):
    site.create("t", {"the $day": "DATE", "y": "INTEGER"})
    site.run("INSERT INTO t VALUES " + ", ".join(f"(date('2024-03-0{day}'), {2 * day})" for day in (1, 4, 9)))
    with site.connect() as db:
        with pytest.raises(UnjoinError, match="holds dates") as refusal:
            db.regress.fit("t", "y")
        quoted = re.search('".*"', str(refusal.value))[0]
        remedy = subprocess.check_output(f"printf %s {quoted}", shell=True, text=True)
        assert db.regress.fit("t", "y", remedy).coefficients[remedy] == approx(2)


def test_truth_words_are_a_logistic_target(site):
    site.create("t", {"y": "TEXT"}, [("True",), ("yes",), ("1",), ("FALSE",)])
    with site.connect() as db:
        assert db.regress.fit("t", "y", logistic=True).fit.estimates[0].odds_ratio == approx(3)


PRICES = [("9", "10", 1), ("15", "2", 4), ("100.50", "20", 3), ("2.25", "7", 8), ("31", "4.0", 6)]


@pytest.mark.engines("sqlite", reason="the others refuse to mix text with numbers")
def test_numbers_kept_as_text_are_computed_as_numbers(site):
    site.create("texts", {"price": "TEXT", "cost": "TEXT", "y": "INTEGER"}, PRICES)
    site.create("reals", {"price": "DOUBLE", "cost": "DOUBLE", "y": "INTEGER"}, PRICES)
    features = ["price > 10", "price BETWEEN 3 AND 20", "min(price, 12)", "trim(price) > 10", "price / cost"]
    with site.connect() as db:
        for feature in [
            *features,
            "cost = 4",
            "cost IN (2, 4)",
            "CASE WHEN price < y THEN 1 WHEN price < 20 THEN 2 ELSE 5 END",
        ]:
            found, expected = (db.regress.fit(table, "y", feature).coefficients for table in ("texts", "reals"))
            assert found == approx(expected)


def test_numbers_kept_as_text_are_not_compared_by_their_letters(site):
    site.create("t", {"price": "TEXT", "cost": "TEXT", "y": "INTEGER"}, PRICES)
    with site.connect() as db:
        with pytest.raises(UnjoinError, match=r"letter by letter; price is text, so write \w*CAST\(price AS"):
            db.regress.fit("t", "y", "price > cost")
        if site.name in ("duckdb", "postgresql"):
            with pytest.raises(UnjoinError, match=r"cannot be computed.*price is text, so write"):
                db.regress.fit("t", "y", "price > 10")
