"""Robust and clustered errors, fixed effects and validation, against statsmodels with dummies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import unjoin
from tests.regression.frames import close, figures, least_squares, panel, store
from unjoin import UnjoinError
from unjoin.regression.reading import reader, streaming

in_process = pytest.mark.engines("sqlite", reason="this is the arithmetic, which no engine changes")
ROBUST = ("hc0", "hc1", "hc2", "hc3")


def codes(frame, *names):
    return np.column_stack([pd.factorize(frame[name])[0] for name in names]).squeeze()


def robust(model, kind):
    """statsmodels leaves the weights out of a weighted model's leverage, so the rows are scaled instead."""
    from statsmodels.regression.linear_model import OLS

    return OLS(model.wendog, model.wexog).fit(cov_type=kind.upper(), use_t=True)


def assert_same_tests(fit, expected):
    found = [figures(fit, name) for name in ("coefficient", "standard_error", "p_value", "lower", "upper")]
    wanted = np.column_stack([expected.params, expected.bse, expected.pvalues, expected.conf_int()])
    assert np.column_stack(found) == close(wanted[-len(fit.estimates) :])


@settings(max_examples=2)
@given(st.integers(1, 10**6))
def test_every_kind_of_error_of_a_linear_model(site, seed):
    frame = store(site, panel(seed))
    model = least_squares("y ~ x + age", frame, frame.w)
    with site.connect() as db:
        for kind in ROBUST:
            assert_same_tests(db.regress.fit("t", "y ~ x + age", weight="w", errors=kind).fit, robust(model, kind))
        for ways in (["firm", "year"], ["firm"]):
            fit = db.regress.fit("t", "y ~ x + age", weight="w", cluster=ways).fit
            expected = model.fit(cov_type="cluster", cov_kwds={"groups": codes(frame, *ways)}, use_t=True)
            assert figures(fit, "standard_error") == approx(expected.bse.to_numpy(), rel=1e-7, nan_ok=True)
    assert_same_tests(fit, expected)
    found = (fit.quality.f_statistic, fit.quality.f_p_value, fit.quality.aic, fit.quality.bic)
    assert found == close((expected.fvalue, expected.f_pvalue, expected.aic, expected.bic))


@settings(max_examples=1)
@given(st.integers(1, 10**6))
def test_every_kind_of_error_of_a_logistic_model(site, seed):
    from statsmodels.formula.api import logit

    frame = store(site, panel(seed))
    model = logit("won ~ x", frame)
    plain = model.fit(disp=0, tol=1e-14)
    variances = plain.predict() * (1 - plain.predict())
    working = least_squares("z ~ x", frame.assign(z=plain.fittedvalues + plain.resid_response / variances), variances)
    with site.connect() as db:
        for kind in ROBUST:
            fit = db.regress.fit("t", "won ~ x", logistic=True, errors=kind).fit
            assert figures(fit, "standard_error") == close(robust(working, kind).bse)
        fit = db.regress.fit("t", "won ~ x", logistic=True, cluster="firm").fit
    assert_same_tests(fit, model.fit(disp=0, tol=1e-14, cov_type="cluster", cov_kwds={"groups": codes(frame, "firm")}))
    assert (fit.quality.aic, fit.quality.bic) == close((plain.aic, plain.bic))


def clustered_as_in_fixest(fitted, frame, ways, coefficients):
    from statsmodels.stats.sandwich_covariance import cov_cluster, cov_cluster_2groups

    groups, count, rows = codes(frame, *ways), frame[ways].nunique().min(), len(frame)
    raw = cov_cluster(fitted, groups, False) if len(ways) == 1 else cov_cluster_2groups(fitted, groups, None, False)[0]
    return np.sqrt(np.diag(raw)[-2:] * count / (count - 1) * (rows - 1) / (rows - coefficients))


@settings(max_examples=2)
@given(st.integers(1, 10**6))
def test_fixed_effects_are_dummies(site, seed):
    frame = store(site, panel(seed))
    model = least_squares("y ~ C(firm) + C(year) + x + age", frame, frame.w)
    expected, formula = model.fit(), "y ~ x + age | firm + year"
    with site.connect() as db:
        for ways, coefficients in [(["firm"], 2 + 6), (["firm", "year"], 2 + 1)]:
            found = figures(db.regress.fit("t", formula, weight="w", cluster=ways).fit, "standard_error")
            assert found == approx(clustered_as_in_fixest(expected, frame, ways, coefficients), rel=1e-7, nan_ok=True)
        for kind in ROBUST:
            assert_same_tests(db.regress.fit("t", formula, weight="w", errors=kind).fit, robust(model, kind))
        fitted = db.regress.fit("t", formula, weight="w")
        assert db.regress.evaluate(fitted).cost == approx(fitted.cost)
    assert_same_tests(fitted.fit, expected)
    quality = fitted.fit.quality
    assert (quality.r_squared, quality.adjusted_r_squared, quality.aic) == close(
        (expected.rsquared, expected.rsquared_adj, expected.aic)
    )


def test_a_panel_has_the_clustered_errors_of_pyfixest():
    """The figures are those of pyfixest 0.60, which is too slow to import. By default it drops singletons."""
    formula = "y ~ x1 + x2 | firm + month"
    expected = {
        "firm": [0.037335174180028886, 0.046658017766901316],
        "month": [0.025190999100037477, 0.021851071242999023],
        "firm + month": [0.03337003468805423, 0.03990383111629635],
    }
    singletons = "SELECT * FROM panel UNION ALL VALUES ('a', 0, 1, 2, 3), ('b', 1, 4, 5, 6), ('b', 9, 7, 8, 9)"
    with unjoin.connect(Path(__file__).with_name("panel.csv")) as db:
        for ways, errors in expected.items():
            for source in ("panel", singletons):
                fit = db.regress.fit(source, formula, cluster=ways).fit
                assert figures(fit, "coefficient") == close([1.9664630478627778, -0.9488992018467443])
                assert figures(fit, "standard_error") == close(errors)
    assert fit.clusters == {"firm": 1200, "month": 3} and "does not count 3 rows" in fit.notes[-1]


@settings(max_examples=1)
@given(st.integers(1, 10**6))
def test_fixed_effects_of_a_logistic_model_are_dummies(site, seed):
    from statsmodels.formula.api import glm
    from statsmodels.genmod.families import Binomial

    frame = panel(seed, 300)
    frame.loc[frame.firm == "f3", "won"] = 1
    mixed = store(site, frame).query("firm != 'f3'")
    expected = glm("won ~ C(firm) + C(year) + x + age", mixed, family=Binomial(), var_weights=mixed.w).fit(tol=1e-14)
    options = {"target": "won ~ x + age | firm + year", "logistic": True, "weight": "w"}
    with site.connect() as db:
        model = db.regress.fit("t", **options)
        assert db.regress.evaluate(model).cost == approx(model.cost)
        sandwich = db.regress.fit("t", **options, errors="hc3").fit
    assert_same_tests(model.fit, expected)
    assert model.rows == len(mixed) and f"{300 - len(mixed)} rows whose firm or year has only" in model.fit.notes[0]
    assert model.fit.quality.aic == close(-2 * mixed.w @ np.log(1 - abs(expected.resid_response)) + 2 * 18)
    working = mixed.assign(z=expected.predict(which="linear") + expected.resid_working)
    working = least_squares("z ~ C(firm) + C(year) + x + age", working, mixed.w * expected.mu * (1 - expected.mu))
    assert figures(sandwich, "standard_error") == close(robust(working, "hc3").bse[-2:])


@in_process
@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize(
    "effects", ["firm", "firm + half", "firm + year + town", "year + cohort + span", "town^year + firm"]
)
def test_effects_that_overlap_cost_their_rank(site, monkeypatch, effects):
    monkeypatch.setattr(streaming, "_HEAD_CELLS", 200)
    monkeypatch.setattr(reader, "batch_rows", lambda width: 32)
    frame = panel(4).assign(half=lambda t: t.year * 2 + (t.firm < "f4"), cohort=lambda t: t.age % 5)
    frame = store(site, frame.assign(span=frame.year - frame.cohort))
    dummies = " + ".join(f"C({name})" for name in effects.replace("^", "):C(").split(" + "))
    with site.connect() as db:
        assert_same_tests(db.regress.fit(f"y ~ x | {effects}").fit, least_squares(f"y ~ {dummies} + x", frame).fit())


@pytest.mark.not_on("spark", reason="models are not kept on Spark")
def test_kept_effects_predict_in_plain_sql(site):
    frame = store(site, panel(5))
    with site.connect() as db:
        fitted = db.regress.fit("y ~ x | firm + year", by="kind", name="m")
        assert [fit.effects["firm"] for fit in db.regress.show("m").fits] == [
            approx(f.effects["firm"]) for f in fitted.fits
        ]
        assert "no prediction intervals: absorbed effects" in db.regress.predict("m", limit=1).note
        with pytest.raises(UnjoinError, match="never seen firm=new"):
            db.regress.predict("m", values={"x": 1, "firm": "new", "year": 2001, "kind": "flat"})
    parts = (least_squares("y ~ firm + C(year) + x", rows).fit().fittedvalues for _, rows in frame.groupby("kind"))
    expected = pd.concat(parts).sort_index().iloc[frame.x.argsort()]
    assert np.ravel(site.query("SELECT prediction FROM m_predictions ORDER BY x")) == close(expected)
    with site.connect() as db:
        db.regress.drop("m")
        assert [table.name.name for table in db.engine.catalog.tables] == ["t"]


@pytest.mark.engines("duckdb", reason="a large file's keys are coded by Arrow")
def test_many_levels_in_many_batches(site):
    site.run(
        "CREATE TABLE t AS SELECT nullif('f' || i * 7 % 30011, 'f3') AS firm, i // 1000 AS day, sin(i) AS x, "
        "2 * x + cos(i * 7 % 30011) + day + sin(i * i) / 1e4 AS y FROM range(150000) r(i)"
    )
    with site.connect() as db:
        model = db.regress.fit("y ~ x | firm + day", cluster="firm")
    assert model.coefficients == approx({"x": 2}, abs=1e-3) and model.fit.clusters == {"firm": 30010}
    assert model.fit.effects["firm"]["f2"] - model.fit.effects["firm"]["f9"] == approx(np.cos(2) - np.cos(9), abs=1e-2)


@in_process
def test_what_cannot_be_estimated_is_refused(site):
    store(site, panel(1))
    refusals = [
        (
            "I\\(year / 3\\) is collinear with the fixed effects of firm and year",
            "y ~ x + I(year / 3) | firm + year",
            {},
        ),
        ("collinear with x and the fixed effects", "y ~ x + I(x + year / 3) | firm + year", {}),
        ("leave nothing of year", "year ~ x | year", {}),
        ("leave nothing of year > 2003", "year > 2003 ~ x | year", {"logistic": True}),
        ("separated, wholly or partly", "age > 40 ~ age | firm", {"logistic": True}),
        ("separated, wholly or partly", "won ~ x + I(won & age > 60) | firm", {"logistic": True}),
        ("collinear with the fixed effects", "won ~ x + I(year / 3) | year", {"logistic": True}),
        ("one way or two", "y ~ x", {"cluster": "firm + year + town"}),
        ("not both", "y ~ x", {"cluster": "firm", "errors": "hc1"}),
        ("give a share", "y ~ x", {"holdout": 20}),
    ]
    with site.connect() as db:
        for message, formula, options in refusals:
            with pytest.raises(UnjoinError, match=message):
                db.regress.fit(formula, **options)


def test_the_holdout_and_the_folds_are_unseen_rows(site):
    frame = store(site, panel(6, 100))
    parts = np.array([-1] * 20 + [0, 1, 2, 3] * 20)
    np.random.RandomState(7).shuffle(parts)

    def error(train, test):
        fitted = least_squares("y ~ x + C(year)", frame[train]).fit()
        return np.sqrt(np.mean((frame[test].y - fitted.predict(frame[test])) ** 2))

    with site.connect() as db:
        for formula in ("y ~ x + C(year)", "y ~ x | year"):
            fit = db.regress.fit(formula, holdout=0.2, folds=4, seed=7).fit
            assert (fit.rows, fit.held_out.rows, fit.held_out.quality.rmse) == approx(
                (80, 20, error(parts >= 0, parts < 0))
            )
            expected = [error((parts >= 0) & (parts != fold), parts == fold) for fold in range(4)]
            assert [trial.quality.rmse for trial in fit.cross_validation] == approx(expected)
