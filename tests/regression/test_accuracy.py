"""Fits against statsmodels, closed forms and NIST's certified values."""

import csv
import json
import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx
from threadpoolctl import threadpool_limits

import unjoin
from unjoin.regression.reading import reader, streaming

COLUMNS = {"a": "DOUBLE", "b": "DOUBLE", "colour": "TEXT", "shop": "INTEGER", "w": "DOUBLE", "y": "DOUBLE"}
in_process = pytest.mark.engines("sqlite", reason="this is the arithmetic, which no engine changes")
on_duckdb = pytest.mark.engines("duckdb", reason="DuckDB makes the rows, and has threads and a cache of its own")


def draw(seed, count, *, logistic):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=count), random.normal(100, 5, count)
    colour, shop = random.choice(["blue", "green", "red"], count), random.choice([2, 10], count)
    score = 0.8 * a - 0.1 * (b - 100) + 0.5 * (colour == "red")
    y = random.logistic(score) > 0 if logistic else score + random.normal(size=count)
    return dict(zip(COLUMNS, (a, b, colour, shop, random.uniform(0.5, 3, count), y.astype(float)), strict=True))


def store(site, table):
    """Through one INSERT, which is far quicker than a statement a row."""
    site.create("t", COLUMNS)
    rows = zip(*(column.tolist() for column in table.values()), strict=True)
    cells = (", ".join(f"{cell:.17e}" if isinstance(cell, float) else repr(cell) for cell in row) for row in rows)
    site.run(f"INSERT INTO t VALUES ({'), ('.join(cells)}), (NULL, 1, 'unused', 2, 1, 1)")


def oracle(table, chosen, *, logistic, weighted, intercept):
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import WLS

    dummies = [table["colour"] == level for level in ["blue", "green", "red"][intercept:]]
    x = np.column_stack([*[np.ones(len(chosen))] * intercept, table["a"], table["b"], *dummies])[chosen]
    y, weights = table["y"][chosen], table["w"][chosen] if weighted else np.ones(chosen.sum())
    if logistic:
        return GLM(y, x, Binomial(), var_weights=weights).fit(tol=1e-14), weights
    return WLS(y, x, weights, hasconst=bool(intercept)).fit(), weights


def assert_agrees(fit, expected, weights, *, logistic):
    found = np.array([(e.coefficient, e.standard_error, e.p_value, e.lower, e.upper) for e in fit.estimates])
    wanted = np.column_stack([expected.params, expected.bse, expected.pvalues, expected.conf_int()])
    assert found == approx(wanted, rel=2e-6, abs=1e-9)
    if not logistic:
        figures = (fit.quality.r_squared, fit.quality.f_statistic, fit.quality.f_p_value, fit.cost)
        assert figures == approx(
            (expected.rsquared, expected.fvalue, expected.f_pvalue, expected.ssr / 2 / weights.sum())
        )
        return
    y, h = expected.model.endog == 1, expected.fittedvalues
    auc = weights[y] @ (h[y][:, None] > h[~y]) @ weights[~y] / weights[y].sum() / weights[~y].sum()
    assert fit.quality.auc == approx(auc, abs=fit.quality.auc_margin + 1e-12)
    assert fit.quality.accuracy == approx(np.average((h >= 0.5) == y, weights=weights))
    assert fit.quality.log_likelihood == approx(weights @ np.log(np.where(y, h, 1 - h)))


@settings(max_examples=3)
@example(seed=1, logistic=True, weighted=True, grouped=False, intercept=True, in_sql=True)
@example(seed=2, logistic=False, weighted=True, grouped=True, intercept=False, in_sql=True)
@example(seed=3, logistic=True, weighted=True, grouped=True, intercept=False, in_sql=False)
@given(st.integers(0, 10**6), *[st.booleans()] * 4, st.just(False))
def test_fits_agree_with_statsmodels(site, seed, logistic, weighted, grouped, intercept, in_sql):
    site.clear()
    store(site, table := draw(seed, 240, logistic=logistic))
    with site.connect() as db:
        db.engine.analytics.streams &= not (in_sql and site.name == "duckdb")
        options = {"weight": "w" if weighted else None, "by": ["shop"] * grouped, "intercept": intercept}
        model = db.regress.fit("t", "y", ["a", "b", "colour"], logistic=logistic, **options)
    assert (model.rows, model.rows_left_out) == (240, 1)
    assert [fit.group for fit in model.fits] == ([("2",), ("10",)] if grouped else [()])
    for fit in model.fits:
        chosen = table["shop"] == int(fit.group[0]) if grouped else np.full(240, True)
        expected = oracle(table, chosen, logistic=logistic, weighted=weighted, intercept=intercept)
        assert_agrees(fit, *expected, logistic=logistic)


@in_process
@pytest.mark.parametrize(("logistic", "order"), [(False, "y"), (True, "y"), (True, "w")])
def test_rows_that_outgrow_memory_give_the_same_fit(site, monkeypatch, logistic, order):
    monkeypatch.setattr(streaming, "_HEAD_CELLS", 2000)
    monkeypatch.setattr(streaming.Held, "exactly_ranked", 100)
    monkeypatch.setattr(reader, "_HELD_CELLS", 9000)
    monkeypatch.setattr(reader, "batch_rows", lambda width: 300)
    store(site, table := draw(1, 2000, logistic=logistic))
    options = {"logistic": logistic, "weight": "w"}
    with site.connect() as db:
        whole = db.regress.fit(f"SELECT * FROM t ORDER BY {order}", "y", ["a", "b", "colour"], **options).fit
        grouped = db.regress.fit("t", "y", ["a", "b", "colour"], by="a > 0.5", **options).fits
    for fit, chosen in zip([whole, *grouped], [table["w"] > 0, table["a"] <= 0.5, table["a"] > 0.5], strict=True):
        expected = oracle(table, chosen, logistic=logistic, weighted=True, intercept=True)
        assert_agrees(fit, *expected, logistic=logistic)


@in_process
@pytest.mark.parametrize("method", [None, "gradient-descent"])
@pytest.mark.parametrize("logistic", [False, True])
def test_a_penalised_fit_is_where_the_penalised_gradient_vanishes(site, logistic, method):
    store(site, table := draw(2, 100, logistic=logistic))
    options = {"logistic": logistic, "l2": 3, "weight": "w"}
    with site.connect() as db:
        model = db.regress.fit("t", "y", ["a", "b", "2 * a"], method=method, **options)
        theta = np.array(list(model.coefficients.values()))
        assert db.regress.cost("t", "y", ["a", "b", "2 * a"], theta=theta, **options).cost == approx(model.cost)
    x = np.column_stack([np.ones(100), table["a"], table["b"], 2 * table["a"]])
    h = 1 / (1 + np.exp(-x @ theta)) if logistic else x @ theta
    assert x.T @ (table["w"] * (h - table["y"])) + 3 * theta * [0, 1, 1, 1] == approx(0, abs=1e-5)
    assert model.fit.converged and model.fit.estimates[1].p_value is None


def test_timestamps_lose_no_digits(site):
    rows = [(1_700_000_000_000 + i, 3 * i + (-1) ** (i * (i + 1) // 2)) for i in range(40)]
    site.create("t", {"stamp": "BIGINT", "y": "BIGINT"}, rows)
    with site.connect() as db:
        slope = db.regress.fit("t", "y").coefficients["stamp"]
    assert slope == approx(np.polyfit(range(40), [y for _, y in rows], 1)[0], rel=1e-13)


@on_duckdb
def test_the_gap_between_two_timestamps_is_recovered_exactly(site):
    site.run(
        "CREATE TABLE t AS SELECT 1.7e12 + i * i % 97 AS began, began + i * 7 % 50 AS ended, sin(i) AS noise, "
        "ended - began + 1e9 AS y FROM range(25) r(i)"
    )
    with site.connect() as db:
        assert list(db.regress.fit("t", "y").coefficients.values()) == approx([1e9, -1, 1, 0], rel=1e-12, abs=1e-15)


@in_process
def test_a_wrong_value_after_the_first_rows_stops_the_fit(site, monkeypatch):
    monkeypatch.setattr(streaming, "_HEAD_CELLS", 500)
    monkeypatch.setattr(reader, "batch_rows", lambda width: 100)
    table = draw(4, 600, logistic=True)
    table["y"][-1] = 2
    store(site, table)
    with site.connect() as db:
        with pytest.raises(unjoin.UnjoinError, match="0 or 1"):
            db.regress.fit("t", "y", "a", logistic=True)
        descended = db.regress.fit("t", "y", "a", method="gradient-descent")
    assert list(descended.coefficients.values()) == approx(np.polyfit(table["a"], table["y"], 1)[::-1])


@on_duckdb
def test_a_scan_outlasts_its_memory_allowance(site, monkeypatch):
    site.run("CREATE TABLE t AS SELECT sin(i) AS x, 1 + 2 * sin(i) AS y FROM range(200000) r(i)")
    monkeypatch.setattr("unjoin.engines.duckdb.analytics._SCAN_MEGABYTES_A_COLUMN_AND_THREAD", -3.9)
    with site.connect() as db:
        db.engine.execute("SET threads = 2")
        model = db.regress.fit("t", "y")
        assert model.rows == 200_000 and list(model.coefficients.values()) == approx([1, 2])
        with pytest.raises(unjoin.UnjoinError, match=r"logarithm|cannot be summed"):
            db.regress.fit("t", "y", "ln(x + 0.9999)")


@in_process
def test_an_outlier_is_not_taken_for_separation(site):
    table = draw(3, 100, logistic=True)
    table["a"][0], table["y"][0] = 1e7, 1
    store(site, table)
    with site.connect() as db:
        found, without = (db.regress.fit(s, "y", "a", logistic=True) for s in ("t", "SELECT * FROM t WHERE a < 1e6"))
    assert found.coefficients == approx(without.coefficients)


def assert_certified(db, name, certified):
    features = [re.sub(r"x\^(\d+)", r"power(x, \1)", term) for term in certified["terms"] if term != "1"]
    fit = db.regress.fit(name, "y", features, intercept=certified["intercept"]).fit
    assert list(fit.coefficients.values()) == approx(
        certified["coefficients"], rel=1e-7 if name == "filip" else 1e-9, abs=0
    )
    assert [e.standard_error for e in fit.estimates] == approx(certified["std_errors"], rel=1e-6, abs=1e-13)


def test_nist_tables(site, data):
    sets, script = json.loads((data / "regression/certified.json").read_text()), []
    for name, certified in sets.items():
        header, *rows = csv.reader((data / "regression" / certified["file"]).read_text().splitlines())
        values = ", ".join(f"({', '.join(f'{float(cell):.17e}' for cell in row)})" for row in rows)
        columns = ", ".join(f"{column} DOUBLE" for column in header)
        script += [f"CREATE TABLE {name} ({columns})", f"INSERT INTO {name} VALUES {values}"]
    site.run(";\n".join(script))
    with site.connect() as db:
        for name, certified in sets.items():
            assert_certified(db, name, certified)


@pytest.mark.parametrize(("name", "streams"), [("filip", True), ("longley", False), ("wampler5", False)])
def test_nist_files(data, name, streams):
    certified = json.loads((data / "regression/certified.json").read_text())[name]
    with unjoin.connect(data / "regression" / certified["file"]) as db:
        db.engine.analytics.streams = streams
        assert_certified(db, name, certified)


@on_duckdb
def test_no_digit_depends_on_the_threads(site):
    site.run(
        "CREATE TABLE t AS SELECT i % 500 AS k, sin(i) AS x, sin(i) + cos(3 * i) AS y FROM range(260000) r(i);"
        "CREATE VIEW v AS SELECT k, sum(x * x) AS x, sum(y) AS y FROM t GROUP BY k"
    )
    results = []
    with site.connect() as db:
        for threads in (1, 4):
            db.engine.execute(f"SET threads = {threads}")
            with threadpool_limits(threads):
                fits = [db.regress.fit(source, "y", "x") for source in ("t", "v", "SELECT * FROM t WHERE k > 9")]
                results.append((fits, db.regress.cost("t", "y", "x", theta=[0.1, 0.3])))
            assert db.engine.scalar("SELECT current_setting('threads')") == threads
    assert results[0] == results[1]


@in_process
def test_any_scale_gives_the_same_tests_or_a_refusal(site):
    store(site, draw(5, 30, logistic=False))
    with site.connect() as db:
        plain = db.regress.fit("t", "y", "a").fit.estimates[1]
        scaled = db.regress.fit("t", "y * 1e100", "a * 1e-100").fit.estimates[1]
        assert (scaled.coefficient / 1e200, scaled.statistic) == approx((plain.coefficient, plain.statistic))
        for target, feature in [("y", "a * 1e-162"), ("y", "a * 1e-200"), ("y * 1e-163", "a"), ("y", "a * 1e140")]:
            with pytest.raises(unjoin.UnjoinError, match=r"1e.* is too (small|large) to square"):
                db.regress.fit("t", target, feature)


@pytest.mark.engines("sqlite", reason="its tables are read by ranges of rowids")
def test_ranges_with_gaps_nulls_and_numbers_as_text(site, monkeypatch):
    monkeypatch.setattr("unjoin.engines.sqlite.analytics.batch_rows", lambda width: 2)
    x, y = np.arange(40) % 7, np.sin(np.arange(40))
    ids = [-(2**63), *(i**3 for i in range(-19, 19)), 2**63 - 1]
    site.run("CREATE TABLE t (id INTEGER PRIMARY KEY, rowid, y REAL); CREATE INDEX covering ON t (y, rowid)")
    rows = [(ids[i], f"{x[i]}.0" if i == 20 else int(x[i]), float(y[i])) for i in range(40)]
    site.insert("t", [*rows, (2, None, 1.0), (3, 1, None)])
    with site.connect() as db:
        model = db.regress.fit("t", "y ~ rowid")
        held = [
            db.regress.fit(source, "y ~ rowid", holdout=0.3).cost for source in ("t", "SELECT * FROM t ORDER BY id")
        ]
        assert (model.rows, model.rows_left_out, held[0]) == approx((40, 2, held[1]))
        assert list(model.coefficients.values()) == approx(np.polyfit(x, y, 1)[::-1])
        site.run("UPDATE t SET y = 9e999 WHERE id = 1")
        with pytest.raises(unjoin.UnjoinError, match="cannot be summed"):
            db.regress.fit("t", "y ~ rowid")


@on_duckdb
def test_many_rows_need_no_t_distribution(site):
    from scipy import stats

    site.run("CREATE TABLE t AS SELECT i % 7 AS x, i % 3 AS z, sin(i) + 0.02 * x + z AS y FROM range(100003) r(i)")
    with site.connect() as db:
        slope = db.regress.fit("t", "y").fit.estimates[1]
    assert slope.p_value == approx(2 * stats.t.sf(slope.statistic, 100_000), rel=1e-9, abs=0)
    assert (slope.upper - slope.coefficient) / slope.standard_error == approx(stats.t.ppf(0.975, 100_000), rel=1e-10)
