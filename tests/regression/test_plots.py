import numpy as np
import pytest
from pytest import approx

from unjoin.regression.scoring.plots import sketch


def test_lines_and_residuals_are_where_the_model_puts_them(points):
    with points.connect() as db:
        model = db.regress.fit("points", "y", ["x", "x * x"], theta=[1, 0, 0.5])
        _, curve, straight = sketch(db.engine, model, None, None, [[0, 1, 0]]).series
        _, residuals = sketch(db.engine, model, "residuals", None, []).series
    assert curve.y == approx(1 + curve.x**2 / 2) and straight.y == approx(straight.x)
    assert sorted(residuals.y) == approx([-33.5, -30.5, -9.5, -5.5, -2, 1])


def test_the_boundary_marks_the_wrong_side(classes):
    with classes.connect() as db:
        model = db.regress.fit("classes", "y", logistic=True, theta=[-3, -1, 1])
        *_, rings, boundary = sketch(db.engine, model, None, None, []).series
    assert sorted(zip(rings.x, rings.y, strict=True)) == [(1, 4), (4, 6), (5, 4), (5, 6), (5, 7)]
    assert np.allclose(boundary.heights, boundary.y[:, None] - boundary.x - 3)


@pytest.mark.engines("sqlite", reason="drawing does not touch the engine")
def test_pictures_are_written(classes, cli, tmp_path):
    cli("regress", "fit", classes.target, "classes", "--target=y", "--logistic", "--l2=1", "--name=m")
    plot = ("regress", "plot", classes.target, "m", "-o")
    for kind, name, mark in [
        ("boundary", "a.png", b"PNG"),
        ("sigmoid", "b.svg", b"<svg"),
        ("cost", "c.svg", b"cost J"),
    ]:
        assert cli(*plot, tmp_path / name, "--kind", kind).status == 0
        assert mark in (tmp_path / name).read_bytes()
    assert cli(*plot, tmp_path / "d.png", "--kind=line").refused("come from one column")
    assert cli(*plot, tmp_path / "d.gif").refused("*.png")


def test_text_that_is_cast_to_numbers_is_an_axis(site):
    site.create("t", {"x": "TEXT", "y": "INTEGER"}, [("1", 3), ("2.50", 6), ("10", 21)])
    with site.connect() as db:
        model = db.regress.fit("t", "y", "CAST(x AS FLOAT)")
        with db.engine.snapshot():
            points, line = sketch(db.engine, model, None, None, ()).series
    assert sorted(points.x) == [1, 2.5, 10] and line.y == approx(1 + 2 * line.x, rel=1e-6)


def test_each_level_has_its_line(site):
    rows = [(kind, x, slope * x + x * x) for slope, kind in enumerate("abc") for x in range(1, 6)]
    site.create("t", {"kind": "TEXT", "x": "INTEGER", "y": "INTEGER"}, rows)
    with site.connect() as db:
        lines = sketch(db.engine, db.regress.fit("t", "y ~ poly(x, 2) * kind"), None, None, ()).series[1::2]
    assert [line.label for line in lines] == ["kind is a", "kind is b", "kind is c"]
    assert all(line.y == approx(slope * line.x + line.x**2) for slope, line in enumerate(lines))


@pytest.mark.engines("sqlite", reason="they are drawn from the same rows as the other plots")
def test_roc_and_qq(classes):
    from scipy import stats

    with classes.connect() as db:
        model = db.regress.fit("classes", "y ~ x2", logistic=True)
        curve, _ = sketch(db.engine, model, "roc", None, ()).series
        _, line = sketch(db.engine, model, "line", None, ()).series
        points, _ = sketch(db.engine, db.regress.fit("classes", "x1 ~ 1"), "qq", None, ()).series
    assert [*zip(curve.x, curve.y, strict=True)][:4] == [(0, 0), (0, 0.2), (0, 0.8), (0.2, 0.8)]
    assert np.trapezoid(curve.y, curve.x) == approx(model.fit.quality.auc)
    assert line.y == approx(stats.logistic.cdf(np.polyval([*model.coefficients.values()][::-1], line.x)))
    assert points.y == approx(stats.zscore([1, 1, 2, 2, 3, 3, 4, 5, 5, 5]))
    assert points.x == approx(stats.norm.ppf(np.arange(0.05, 1, 0.1)))
