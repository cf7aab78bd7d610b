"""Formulas against formulaic's own matrices and statsmodels."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tests.regression.frames import close, figures, least_squares, panel, store
from unjoin import UnjoinError

in_process = pytest.mark.engines("sqlite", reason="no engine has a part in this")


def assert_same_model(fit, formula, frame):
    from formulaic import model_matrix
    from statsmodels.regression.linear_model import OLS

    expected = OLS(*model_matrix(formula, frame)).fit()
    names = [re.sub(r"C\((\w+)[^\[]*|(?<=\[)T\.", r"\1", name).replace("Int", "int") for name in expected.params.index]
    order = [names.index(name) for name in fit.coefficients]
    assert sorted(order) == list(range(len(names)))
    assert figures(fit, "coefficient") == close(expected.params.iloc[order])
    assert figures(fit, "standard_error") == close(expected.bse.iloc[order])
    assert (fit.quality.aic, fit.quality.bic) == close((expected.aic, expected.bic))


@settings(max_examples=1)
@given(st.integers(1, 10**6))
def test_a_formula_means_what_it_does_in_statsmodels(site, seed):
    frame = store(site, panel(seed))
    formula = "y ~ log(x) * C(town, Treatment('York')) + poly(age, 2) + I(year / 7):kind"
    with site.connect() as db:
        assert_same_model((model := db.regress.fit("t", formula)).fit, formula, frame)
        found = sorted(row["prediction_upper"] for row in db.regress.predict(model).rows)
    expected = least_squares("y ~ np.log(x) * town + age + I(age**2) + year:kind", frame).fit()
    assert found == close(np.sort(expected.get_prediction().conf_int(obs=True)[:, 1]))


@in_process
@pytest.mark.parametrize(
    "terms",
    [
        "town * kind",
        "town:kind",
        "0 + town:kind",
        "town / x",
        "(town + kind + x)**2 - x:kind",
        "0 + x:town + C(year)",
        "scale(x) + center(age)",
    ],
)
def test_categories_are_coded_as_in_statsmodels(site, terms):
    frame = store(site, panel(1))
    with site.connect() as db:
        assert_same_model(db.regress.fit(f"y ~ {terms}").fit, f"y ~ {terms}", frame)


@pytest.mark.not_on("spark", reason="it keeps a model, and unjoin only reads there")
def test_a_truth_value_is_a_category_of_false_and_true(site):
    frame = panel(1, 60)[["x", "age", "y"]].assign(flag=np.arange(60) % 3 == 0)
    site.create("t", {"x": "DOUBLE", "age": "INTEGER", "y": "DOUBLE", "flag": "BOOLEAN"}, frame.astype(object).values)
    if site.name == "sqlite":
        site.run("UPDATE t SET flag = 'Yes' WHERE flag AND age > 40")
    expected = least_squares("y ~ flag + flag:x + I(x > 2):age", frame).fit()
    with site.connect() as db:
        model = db.regress.fit("t", "y ~ flag / x + I(x > 2):age", name="m")
        names = [name.replace("T.", "").replace("Int", "int").casefold() for name in expected.params.index]
        assert {n.casefold(): c for n, c in model.coefficients.items()} == approx(
            dict(zip(names, expected.params, strict=True))
        )
        assert db.regress.evaluate("m", "SELECT * FROM t").cost == approx(model.cost)
        [row] = db.regress.predict("m", values={"flag": "t", "x": frame.x[0], "age": frame.age[0]}).rows
        assert row["prediction"] == approx(expected.fittedvalues[0])
        assert list(db.regress.fit("t", "y ~ C(flag, ref=1)").coefficients) == ["intercept", "flag[false]"]
        assert list(db.regress.fit("t", "y ~ x | flag").fit.effects["flag"].keys() - {"true"}) == ["false"]


def test_a_level_with_an_exponent_is_a_number(site):
    site.create("t", {"rate": "DOUBLE", "y": "INTEGER"}, [(0.5, 4), (1e-7, 1), (1e-6, 2)] * 2)
    with site.connect() as db:
        assert list(db.regress.fit("t", "y ~ C(rate)").coefficients.values()) == approx([1, 1, 3])
        assert list(db.regress.fit("t", "y ~ C(rate, ref=1e-6)").coefficients.values()) == approx([2, -1, 2])


def test_each_function_has_one_meaning(site):
    site.create("t", {"n": "INTEGER", "class": "TEXT", "the day": "DATE", "y": "INTEGER"})
    site.run("INSERT INTO t VALUES (7, 'a)', date('1971-02-03'), 1), (7, 'b', date('1971-02-03'), 2)")
    meanings = {
        "I(n / 2)": 3.5,
        "I(n^2 + 1 / 2)": 49.5,
        "I(-n %% 4 + n // 2 + n^-1 + n**0.5)": 4 + 1 / 7 + 7**0.5,
        "I(log(n) + log10(n) + log2(n) + log1p(n))": np.log(56) + np.log10(7) + np.log2(7),
        "I(exp(-n) + np.sqrt(n) + ceil(n / 2) + abs(sin(n)))": np.exp(-7) + 7**0.5 + 4 + np.sin(7),
        "I(2 * n %% 4 + (2 * n) %% 4 + 3 * n %/% 2 %% 2)": 6 + 2 + 3,
        "I(log(n, base=49) + pmin(n, 2) + np.maximum(n, 2) + ifelse(class == 'b', 5, ceiling(n / 3)))": 12.5,
        "as.numeric(n > 1 & class %in% c('a)', 'B') | n == 0)": 1,
        "I(days(`the day`) + year(`the day`) * month(`the day`))": 398 + 1971 * 2,
    }
    with site.connect() as db:
        cost = db.regress.cost("t", f"y ~ 0 + {' + '.join(meanings)}", theta=[0] * len(meanings), rows=True)
        [row] = [row for row in cost.table if row["y"] == 1]
        assert list(row.values())[: len(meanings)] == approx(list(meanings.values()), rel=1e-12)
        with pytest.raises(UnjoinError, match=r"log\(y - 1\) is undefined in the row \(y=1"):
            db.regress.fit("t", "n ~ log(y - 1)")


@in_process
def test_what_is_no_formula_is_refused_and_never_run(site, tmp_path):
    store(site, panel(1, 30))
    site.run('ALTER TABLE t RENAME kind TO "home-town"')
    refusals = {
        f"y ~ open('{tmp_path / 'made'}', 'w')": "cannot compute open",
        f"{{__import__('os').mkdir('{tmp_path / 'made'}')}} ~ x": "cannot read",
        "y ~ x / 2": r"inside I\(\)",
        "y ~ x^2": r"like I\(x\^2\)",
        "y ~ x age": "backticks",
        "y ~ (x + age": "close each bracket",
        "y ~ x; DROP TABLE t": "no ;",
        "y ~ x | firm | year": "one list",
        "y ~ (x + age + w + year + won)^30": "too many interactions",
        "y ~ C(town, ref='Hull')": "choose a reference from Bath, Leeds and York",
        "y ~ poly(won, 2)": "more than 2 different values",
        "y ~ pmin(x)": r"like pmin\(x, y\)",
        "y ~ x + (1 | firm)": "no random effects",
        "y ~ 1 | firm": "add a feature before",
        "y ~ x + Home-Town": "write `home-town` in backticks",
        "y ~ agee": 'did you mean "age"',
        "y ~ log(town)": "which is not a number",
    }
    with site.connect() as db:
        for formula, message in refusals.items():
            with pytest.raises(UnjoinError, match=message):
                db.regress.fit("t", formula)
    assert not (tmp_path / "made").exists()


@in_process
def test_a_dot_is_the_other_columns_and_empty_cells_are_left_out(site):
    frame = panel(2).drop(columns=["firm", "w", "won"]).query("town != 'York' or kind != 'house'")
    store(site, frame)
    with site.connect() as db:
        assert list(db.regress.fit("log(x) ~ . - age - town - kind | year").coefficients) == ["y"]
        fit = db.regress.fit("y ~ town * kind").fit
    assert "town[York]:kind[house]" in fit.notes[0] and len(fit.estimates) == 5
    means = frame.groupby(["town", "kind"]).y.transform("mean")
    assert fit.quality.rmse == approx(np.sqrt(np.mean((frame.y - means) ** 2)))


def test_sql_that_would_surprise_is_refused_or_explained(points):
    with points.connect() as db:
        halves = "x / 2"
        if points.name in ("sqlite", "postgresql"):
            with pytest.raises(UnjoinError, match="would drop the remainder") as refusal:
                db.regress.fit("points", "y", halves)
            halves = re.search('write "(.*?)"', str(refusal.value))[1]
        fit = db.regress.fit("points", "y", [halves]).fit
        assert fit.coefficients[halves] == approx(2 * 147 / 148)
        [note] = db.regress.fit("points", "y", "log(x)").fit.notes
    assert ("natural logarithm, as" if points.name == "spark" else "base 10") in note


@pytest.mark.not_on("spark", reason="models are not kept on Spark")
def test_a_kept_formula_predicts_with_intervals(site, cli):
    frame = store(site, panel(3))
    formula = "y ~ np.log(x) * town + poly(age, 2)"
    shown = cli(
        "regress", "fit", site.target, formula, "--name=m", "--weight=w", "--errors=hc1", "--confidence=0.9"
    ).out
    assert cli("regress", "show", site.target, "m").out == shown and "natural logarithm" in shown
    fitted = least_squares(formula.replace("poly(age, 2)", "age + I(age**2)"), frame, frame.w).fit(
        cov_type="HC1", use_t=True
    )
    expected = fitted.get_prediction().summary_frame(alpha=0.1)[["mean", "obs_ci_lower", "obs_ci_upper"]]
    printed = site.shell("SELECT prediction, prediction_lower, prediction_upper FROM m_predictions ORDER BY x;").stdout
    assert np.array([line.split("|") for line in printed.split()], float) == close(expected.iloc[frame.x.argsort()])
    with site.connect() as db:
        [row] = db.regress.predict("m", values={name: frame[name][0] for name in ("x", "town", "age", "w")}).rows
    assert list(row.values())[-3:] == close(expected.iloc[0])
