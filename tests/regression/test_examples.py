"""The lecture notes' figures."""

import math

import pytest
from pytest import approx

keeps_models = pytest.mark.not_on("spark", reason="models are not kept on Spark")


def test_squared_error_costs(points):
    figures = {(0, 0): (282, 23.5), (0, 1): (20, 5 / 3), (1, 1): (18, 1.5)}
    figures[26 / 37, 147 / 148] = (17.331081081081, 1.444256756757)
    with points.connect() as db:
        for theta, expected in figures.items():
            cost = db.regress.cost("points", "y", "x", theta=theta)
            assert (cost.total, cost.cost) == approx(expected, rel=1e-12)


def test_the_normal_equation_and_gradient_descent_agree(points, cli):
    command = ("regress", "fit", points.target, "points", "--target", "y", "--format", "json")
    descent = ("--method", "gradient-descent")
    for options in ((), descent, (*descent, "--no-scale", "--learning-rate", 0.04, "--iterations", 3000)):
        fitted = cli(*command, *options).json
        assert list(fitted["coefficients"].items()) == [("intercept", approx(26 / 37)), ("x", approx(147 / 148))]
        assert fitted["cost"] == approx(1.444256756757) and fitted["converged"]
    assert len(fitted["history"]) == 3001 and fitted["history"][0] == approx(23.5)


def test_one_step_of_descent_is_the_formula_and_says_that_it_is_unfinished(points):
    with points.connect() as db:
        options = {"learning_rate": 0.01, "iterations": 1, "scale": False}
        fit = db.regress.fit("points", "y", method="gradient-descent", **options).fit
    assert fit.coefficients == approx({"intercept": 0.01 * 36 / 6, "x": 0.01 * 241 / 6})
    assert not fit.converged and fit.estimates[0].p_value is None and "not converged" in fit.notes[0]


def test_predictions_of_fitted_and_given_lines(points):
    with points.connect() as db:
        for theta, x, expected in [(None, 6, 6.662162162162), ((0.93, 0.92), 6, 6.45), ((50, 0.1), 1250, 175)]:
            model = db.regress.fit("points", "y", theta=theta)
            assert db.regress.predict(model, values={"x": x}).rows[0]["prediction"] == approx(expected, rel=1e-12)


@keeps_models
def test_house_prices_from_coefficients_alone(site, cli):
    site.create("houses", {"area": "INTEGER", "price": "DOUBLE"}, [(1000, None), (1250, None), (1500, None)])
    assert cli("regress", "fit", site.target, "houses", "--target=price", "--theta=50,0.1", "--name=m").status == 0
    assert site.query("SELECT prediction FROM m_predictions ORDER BY area") == [(150,), (175,), (200,)]


@pytest.mark.parametrize(
    ("theta", "scores", "total", "wrong"),
    [
        ("-3,-1,1", [-2, -2, -1, -1, 0, -4, -2, -1, -1, 0], 11.0382750722, 5),
        ("-29,4,3", [-19, -12, -9, -2, -13, 3, 9, 5, 12, 1], 0.4957537573, 0),
    ],
)
def test_log_losses(classes, cli, theta, scores, total, wrong):
    command = ("regress", "cost", classes.target, "classes", "--target", "y", "--logistic", f"--theta={theta}")
    cost = cli(*command, "--rows", "--format", "json").json
    assert (cost["total"], cost["cost"]) == approx((total, total / 10), rel=1e-10)
    assert cost["misclassified"] == wrong
    assert sorted(row["score"] for row in cost["table"]) == sorted(scores)
    assert all(row["h"] == approx(1 / (1 + math.exp(-row["score"]))) for row in cost["table"])
    assert f"Misclassified: {wrong}" in cli(*command, "--rows").out
    with classes.connect() as db:
        query = db.regress.cost_sql("classes", "y", theta=list(map(float, theta.split(","))), logistic=True)
        assert db.engine.scalar(query) == approx(total / 10, rel=1e-10)


def test_separated_classes_fit_only_with_a_penalty(classes, cli):
    command = ("regress", "fit", classes.target, "classes", "--target", "y", "--logistic")
    assert cli(*command).refused("separated by x1 and x2", "--l2")
    assert cli(*command, "--method", "gradient-descent").refused("separated")
    assert cli(*command, "--l2", 0.1, "--format", "json").json["quality"]["accuracy"] == 1


def test_log_loss_is_exact_at_extreme_scores(site):
    rows = [(-5000, 1), (5000, 1), (40, 1), (-20, 0), (800, 0)]
    site.create("t", {"x": "DOUBLE", "y": "INTEGER"}, rows)
    with site.connect() as db:
        table = db.regress.cost("t", "y", theta=[0, 1], logistic=True, rows=True).table
    expected = {-5000: 5000, 5000: 0, 40: math.exp(-40), -20: math.log1p(math.exp(-20)), 800: 800}
    assert {row["x"]: row["cost"] for row in table} == approx(expected, rel=1e-14, abs=0)
