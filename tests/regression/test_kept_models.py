"""Models in the database, as other clients see them."""

import math

import numpy as np
import pytest
from pytest import approx

from tests.regression.frames import close, least_squares, panel, store
from unjoin import UnjoinError
from unjoin.regression.keeping import storage

pytestmark = pytest.mark.not_on("spark", reason="models are not kept on Spark")
same_everywhere = pytest.mark.not_on("duckdb", reason="nothing here is its own, and each opening of its file is slow")


def names(site):
    with site.connect() as db:
        return {table.name.name for table in db.engine.catalog.tables}


def test_the_view_follows_new_rows_in_the_plain_shell(points):
    with points.connect() as db:
        fitted = db.regress.fit("points", "y", method="gradient-descent", learning_rate=0.5, name="m")
        [kept] = db.regress.list()
    assert kept.coefficients == approx(fitted.coefficients, rel=1e-15) and kept.specification == fitted.specification
    assert kept.fit.history == approx(fitted.fit.history) and kept.fit.quality == fitted.fit.quality
    points.insert("points", [(6, 7)])
    printed = points.shell("SELECT * FROM m_predictions WHERE x = 6;").stdout
    assert list(map(float, printed.split("|")[:4])) == approx([6, 7, 6.662162162, 7 - 6.662162162])
    assert points.query("SELECT term FROM unjoin_coefficients ORDER BY position") == [("intercept",), ("x",)]
    if points.name == "duckdb":
        assert float(points.shell("SELECT m_predict(6);").stdout) == approx(6.662162162)


def test_a_logistic_view_has_the_class_and_its_probability(classes, cli):
    with classes.connect() as db:
        db.regress.fit("classes", "y", logistic=True, theta=[-3, -1, 1], name="m")
    classes.insert("classes", [(1, 9000, 1), (9000, 1, 0)])
    for x1, x2, _, prediction, probability in classes.rows("m_predictions"):
        assert (prediction, probability) == approx((int(x2 - x1 >= 3), (1 + math.tanh((x2 - x1 - 3) / 2)) / 2))
    confusion = cli("regress", "evaluate", classes.target, "m", "--format", "json").json["quality"]["confusion"]
    assert confusion == {"true_negative": 5, "false_positive": 1, "false_negative": 4, "true_positive": 2}


def test_each_group_and_level_has_its_own_prediction(site, cli):
    tags = ["it's", 'a "b"\n--', "A", "a"]
    rows = [(g, tags[t], x, g * x + t) for g in range(40) for t in range(g % 2, 4) for x in (1, 2)]
    site.create("t", {"g": "INTEGER", "tag": "TEXT", "x": "INTEGER", "y": "INTEGER"}, rows)
    assert "40 groups" in cli("regress", "fit", site.target, "t", "--target=y", "--by=g", "--name=a'b; c").out
    site.insert("t", [(99, "a", 1, 0), (1, "it's", 1, 0)])
    residuals = [row[5] for row in site.rows("a'b; c_predictions")]
    assert residuals.count(None) == 2 and [r for r in residuals if r is not None] == approx([0] * len(rows), abs=1e-9)
    predict = ("regress", "predict", site.target, "a'b; c", "--value=x=10.5", "--value=g=37")
    assert cli(*predict, "--value=tag=A", "--format=json").json["rows"][0]["prediction"] == approx(37 * 10.5 + 2)
    with site.connect() as db:
        [kept] = db.regress.list()
        for values, message in [({"tag": "it's"}, "never seen"), ({}, "also needs tag")]:
            with pytest.raises(UnjoinError, match=message):
                db.regress.predict(kept, values={"x": 1, "g": 37} | values)
        assert db.regress.evaluate(kept).rows_left_out == 2


def test_each_group_has_its_own_intervals(site):
    frame = store(site, panel(2).query("kind != 'flat' or town != 'York'"))
    with site.connect() as db:
        db.regress.fit("y ~ x * town", by="kind", name="m")
    for kind, rows in frame.sort_values("x").groupby("kind"):
        expected = least_squares("y ~ x * town", rows).fit().get_prediction().conf_int(obs=True)
        query = f"SELECT prediction_lower, prediction_upper FROM m_predictions WHERE kind = '{kind}' ORDER BY x"
        assert np.array(site.query(query)) == close(expected)


@same_everywhere
def test_a_group_without_an_answer_is_named_and_the_others_are_fitted(points, cli):
    points.insert("points", [(20, 1)])
    outcome = cli(
        "regress", "fit", points.target, "points", "--target=y", "--feature=x", "--by=x / 20 >= 1", "--name=m"
    )
    assert "1 group could not be fitted" in outcome.out and "(1 row): too few rows" in outcome.out
    assert points.query("SELECT x FROM m_predictions WHERE prediction IS NULL") == [(20,)]
    with points.connect() as db:
        [kept] = db.regress.list()
        assert kept.fits[0].coefficients["x"] == approx(147 / 148) and kept.skipped[0].rows == 1
        with pytest.raises(UnjoinError, match="was not fitted: too few rows"):
            db.regress.predict(kept, values={"x": 30})


def test_a_number_is_one_category_in_every_type(site):
    rows = [(rate, paid, 2 * rate + paid) for rate in (1.5, 10) for paid in (True, False)]
    site.create("t", {"rate": "DECIMAL(4,2)", "paid": "BOOLEAN", "y": "DOUBLE"}, rows)
    site.create("later", {"rate": "DOUBLE", "paid": "BOOLEAN"}, [(10.0, True)])
    with site.connect() as db:
        model = db.regress.fit("t", "y", "paid", categorical="rate", name="m")
        assert list(model.coefficients) == ["intercept", "paid", "rate[10]"]
        assert db.regress.predict("m", "later").rows[0]["prediction"] == approx(21)
        for rate, paid, expected in [("1.5", "no", 3), ("10.000", "TRUE", 21)]:
            assert db.regress.predict("m", values={"rate": rate, "paid": paid}).rows[0]["prediction"] == approx(
                expected
            )
        with pytest.raises(UnjoinError, match="write true or false"):
            db.regress.predict("m", values={"rate": 10, "paid": "maybe"})
        assert not model.macro or db.engine.scalar("SELECT m_predict(true, 10)") == approx(21)


def test_a_typed_value_has_the_type_of_its_column_in_a_query(site):
    rows = [(code, x, effect + x / 2) for effect, code in enumerate(["007", "7", "1.50"]) for x in (1.0, 2.5)]
    site.create("t", {"code": "TEXT", "x": "DOUBLE", "y": "DOUBLE"}, rows)
    with site.connect() as db:
        db.regress.fit("SELECT * FROM t", "y", "x / 2", categorical="code", name="m")
        for code, x, y in rows:
            assert db.regress.predict("m", values={"code": code, "x": x}).rows[0]["prediction"] == approx(y)


@same_everywhere
def test_predictions_for_a_wide_table_show_its_key_and_the_inputs(site, cli):
    site.run(f"CREATE TABLE t ({', '.join(f'c{i} INTEGER' for i in range(9))}, id INTEGER PRIMARY KEY)")
    site.insert("t", [range(10)])
    cli("regress", "fit", site.target, "t", "--target=c0", "--feature=c4", "--theta=1,2", "--name=m")
    header, row, note = cli("regress", "predict", site.target, "m").out.splitlines()
    assert (header.split(), row.split()) == (["id", "c4", "prediction"], ["9", "4", "9"]) and "8 other columns" in note


def test_a_view_does_not_make_a_feature_of_its_tables_key(site):
    site.run(
        "CREATE TABLE shops (shop INTEGER PRIMARY KEY); INSERT INTO shops VALUES (1), (2);"
        "CREATE TABLE sales (id INTEGER PRIMARY KEY, shop INTEGER, y INTEGER);"
        "INSERT INTO sales VALUES (1, 1, 3), (2, 1, 4), (3, 2, 9), (4, 2, 7);"
        "CREATE VIEW joined AS SELECT * FROM sales JOIN shops USING (shop)"
    )
    with site.connect() as db:
        for source in ("sales", "joined"):
            assert db.regress.fit(source, "y").coefficients == approx({"intercept": -1, "shop": 4.5})


def test_a_model_that_a_view_reads_is_not_dropped(points, cli):
    cli("regress", "fit", points.target, "points", "--target=y", "--name=m")
    points.run("CREATE VIEW misses AS SELECT * FROM m_predictions WHERE residual > 1")
    assert cli("regress", "drop", points.target, "m").refused("read by the view misses")
    assert len(points.rows("misses")) == 3


@same_everywhere
def test_predict_and_evaluate_on_another_table(points, cli):
    points.create("later", {"y": "DOUBLE", "x": "DOUBLE"}, [(3, 1), (4, 5), (None, 2)])
    cli("regress", "fit", points.target, "SELECT * FROM points", "--target=y", "--theta=1,1", "--name=m")
    rows = cli("regress", "predict", points.target, "m", "later", "--format=json").json["rows"]
    assert [row["prediction"] for row in rows] == [2, 6, 3]
    found = cli("regress", "evaluate", points.target, "m", "later", "--format=json").json
    assert (found["rows"], found["rows_left_out"], found["cost"], found["quality"]["r_squared"]) == approx(
        (2, 1, 1.25, -9)
    )


def test_replacing_and_dropping(points, cli):
    fit = ("regress", "fit", points.target, "points", "--target=y", "--name=m")
    assert cli(*fit).status == 0 and cli(*fit).refused("--replace")
    assert cli(*fit, "--replace", "--theta=0,1").status == 0
    assert points.query("SELECT coefficient FROM unjoin_coefficients ORDER BY position") == [(0,), (1,)]
    assert "y ~ x" in cli("regress", "list", points.target).out
    assert cli("regress", "drop", points.target, "m").status == 0 and names(points) == {"points"}
    points.create("m_predictions", {"mine": "INTEGER"})
    assert cli(*fit, "--replace").refused("already has a m_predictions")


def test_a_failure_keeps_nothing(points, monkeypatch):
    monkeypatch.setattr(storage, "_insert", lambda engine, *_: engine.execute("SELECT nothing FROM nowhere"))
    with points.connect() as db, pytest.raises(UnjoinError):
        db.regress.fit("points", "y", name="m")
    assert names(points) == {"points"}


@same_everywhere
def test_a_newer_format_is_refused(points, cli):
    cli("regress", "fit", points.target, "points", "--target=y", "--name=m")
    points.run("UPDATE unjoin_models SET format = 3")
    for verb in ("predict", "drop"):
        assert cli("regress", verb, points.target, "m").refused("format 3", "upgrade")


@pytest.mark.engines("sqlite", "duckdb", reason="normalize copies a file")
def test_a_model_outlives_the_normalizing_of_its_source(site, cli):
    rows = [(i, f"c{i % 12}", f"town {i % 12 % 5}", 10 + i % 12 * 3, i * i % 17) for i in range(240)]
    site.create("sales", {"id": "INTEGER", "customer": "TEXT", "town": "TEXT", "age": "INTEGER", "y": "INTEGER"}, rows)
    cli("regress", "fit", site.target, "sales", "--target=y", "--feature=age", "--feature=town", "--name=m")
    assert "unjoin_" not in cli("audit", site.target).out
    new = site.path.with_stem("new")
    assert cli("normalize", site.target, "-o", new, "--assume", "sales: customer -> town, age").status == 0
    with site.sibling("new").connect() as db:
        assert db.engine.catalog.table("sales").type == "view"
        assert db.engine.catalog.table("unjoin_coefficients").type == "table"
    assert sorted(site.sibling("new").rows("m_predictions")) == sorted(site.rows("m_predictions"))
