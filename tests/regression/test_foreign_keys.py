"""Fits across foreign keys, against the same fit on the flat view."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import unjoin
from tests.regression.frames import close, figures, insert, panel
from unjoin import UnjoinError
from unjoin.regression.reading import totalling
from unjoin.regression.terms import sources

pytestmark = pytest.mark.not_on("spark", reason="Spark has no foreign keys")

SCHEMA = """
CREATE TABLE regions (id INTEGER PRIMARY KEY, tax DOUBLE);
CREATE TABLE customers (id INTEGER PRIMARY KEY, segment TEXT, age DOUBLE, region_id INTEGER REFERENCES regions (id));
CREATE TABLE products (code TEXT PRIMARY KEY, price DOUBLE);
CREATE TABLE sales (
    customer_id INTEGER REFERENCES customers (id), product TEXT REFERENCES products (code), channel TEXT, w DOUBLE,
    quantity DOUBLE
);
CREATE VIEW flat AS SELECT s.*, segment, age, tax, price FROM sales s LEFT JOIN customers c ON c.id = customer_id
LEFT JOIN regions r ON r.id = region_id LEFT JOIN products ON code = product
"""
ORPHANS = "(23, 'p', 'x', 1, 1), (99, 'p', 'x', 1, 1), (1.5, 'p', 'x', 1, 1), (1, 'P', 'x', 1, 1)"


def fill(site, seed):
    """With optional keys, NULLs in parents, and first levels that only unused or incomplete rows have."""
    random = np.random.default_rng(seed)
    site.clear()
    site.run(SCHEMA)
    customers = [(i, "bcd"[i % 3], random.normal(40, 9), i % 4) for i in range(-3, 20)]
    customers += [(20, "a", None, 1), (21, "a", 3.0, None), (25, "a", 3.0, 2)]
    buyers, goods = random.choice([*range(-3, 22), None], 200), random.choice([*"pqrstu", None], 200)
    tables = {
        "regions": [(i, random.random()) for i in range(4)],
        "customers": customers,
        "products": [*((code, random.lognormal()) for code in "pqrst"), ("u", None)],
        "sales": [
            (buyer, good, "a" if good == "u" else "xy"[i % 2], 1 + random.random(), random.normal())
            for i, (buyer, good) in enumerate(zip(buyers, goods, strict=True))
        ],
    }
    for name, rows in tables.items():
        insert(site, name, pd.DataFrame(rows, dtype=object))
    if site.name == "sqlite":
        site.run(f"PRAGMA foreign_keys = OFF; INSERT INTO sales VALUES {ORPHANS}")


def assert_as_on_flat(db, formula, **options):
    ours, flat = db.regress.fit("sales", formula, **options), db.regress.fit("flat", formula, **options)
    assert (ours.rows, ours.rows_left_out) == (flat.rows, flat.rows_left_out)
    assert list(ours.fit.levels.values()) == list(flat.fit.levels.values())
    for name in ("coefficient", "standard_error"):
        assert figures(ours.fit, name) == close(figures(flat.fit, name))
    return ours


@pytest.mark.engines("duckdb", reason="the kernels see no engine")
def test_the_kernels_for_many_facts_give_the_sums_of_the_flat_view(site, monkeypatch):
    fill(site, 0)
    monkeypatch.setattr(totalling, "_WORTH_COMPILING", 0)
    formula = "quantity ~ log(products.price) + customers.segment * customers.age + channel + regions.tax"
    with site.connect() as db:
        for options in ({}, {"weight": "w"}, {"intercept": False}):
            assert_as_on_flat(db, formula, **options)


@settings(max_examples=2)
@given(st.integers(0, 10**6))
def test_the_sums_are_those_of_the_flat_view_without_its_join(site, seed):
    fill(site, seed)
    formula = "quantity ~ log(products.price) + customers.segment * customers.age + channel + regions.tax"
    joined, tables = sources._joined, set()
    with site.connect() as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "_joined", lambda t, *rest, **more: tables.add(t.name.name) or joined(t, *rest, **more))
        for options in ({}, {"weight": "w", "cluster": "customer_id"}, {"intercept": False, "errors": "hc3"}):
            assert_as_on_flat(db, formula, **options)
        assert_as_on_flat(db, "quantity ~ products.price | customer_id")
        assert tables == {"customers", "products"}
        assert_as_on_flat(db, "quantity ~ customers.age * products.price | customers.segment")
        assert_as_on_flat(db, "customers.age > 40.5 ~ quantity + tax", logistic=True)


def test_a_kept_model_follows_the_keys(site):
    fill(site, 1)
    with site.connect() as db:
        model = db.regress.fit("sales", "quantity", ["customers.age", "2 * products.price"], name="m")
        assert db.regress.evaluate("m", "flat").cost == approx(model.cost)
        [row] = db.regress.predict("m", values={"customers.age": 1, "price": 0.5}).rows
    assert row["prediction"] == approx(sum(model.coefficients.values()))
    [(rows, squares)] = site.query("SELECT count(*), avg(residual * residual) FROM m_predictions")
    assert (rows, squares / 2) == approx((model.rows + model.rows_left_out, model.cost))


@pytest.mark.engines("sqlite", reason="only the catalog has a part in this")
def test_a_key_is_one_column_at_both_its_ends(site):
    site.run(
        "CREATE TABLE towns (town TEXT PRIMARY KEY, size REAL); INSERT INTO towns VALUES ('a', 1), ('b', 2);"
        "CREATE TABLE shops (shop INTEGER PRIMARY KEY, town TEXT REFERENCES towns, size REAL);"
        "INSERT INTO shops VALUES (1, 'a', 5), (2, 'b', 9);"
        "CREATE TABLE sales (shop INTEGER REFERENCES shops, y REAL); INSERT INTO sales VALUES (1, 1), (2, 4);"
        "CREATE VIEW flat AS SELECT y, town, shops.size FROM sales JOIN shops USING (shop) JOIN towns USING (town)"
    )
    with site.connect() as db:
        assert db.regress.fit("sales", "y ~ town").coefficients == approx({"intercept": 1, "town[b]": 3})
        assert db.regress.fit("y ~ 0 + towns.size + town - town").coefficients == approx({"towns.size": 1.8})
        assert db.regress.fit("y ~ 0 + shop.size + town - town").coefficients == approx({"shop.size": 41 / 106})
        with pytest.raises(UnjoinError, match=r"which column of the view flat is towns\.size"):
            db.regress.fit("flat", "y ~ towns.size")


def test_a_path_that_is_ambiguous_or_multiplies_rows_is_refused(site):
    site.run(
        "CREATE TABLE ports (id INTEGER PRIMARY KEY, size INTEGER); CREATE TABLE crews (pay INTEGER);"
        "CREATE TABLE trips (origin INTEGER REFERENCES ports (id), goal INTEGER REFERENCES ports (id), days INTEGER);"
        "INSERT INTO ports VALUES (1, 1), (2, 5); INSERT INTO trips VALUES "
        "(1, 1, 5), (1, 2, 17), (2, 1, 13), (2, 2, 25)"
    )
    refusals = {
        "days ~ ports.size": "in 2 ways; write (origin.size or goal.size|goal.size or origin.size)",
        "size ~ trips.days": "multiply the rows.*fit on trips instead",
        "days ~ crews.pay": "no declared foreign key leads from trips to crews",
        "days ~ goal.sise": 'did you mean "size"',
    }
    with site.connect() as db:
        for formula, message in refusals.items():
            with pytest.raises(UnjoinError, match=message):
                db.regress.fit(formula)
        with pytest.raises(UnjoinError, match='no table "port"; did you mean "ports"'):
            db.regress.fit("trips", "origin", "2 * port.days")
        assert db.regress.cost("days ~ 0 + origin.size + goal.size", theta=[2, 3]).cost == 0
        assert list(db.regress.fit("days ~ origin.size + goal.size").coefficients.values()) == approx([0, 2, 3])


@pytest.mark.parametrize("suffix", ["sqlite", "duckdb"])
def test_a_fit_on_a_file_works_on_what_normalize_makes_of_it(tmp_path, cli, suffix):
    frame = panel(1).drop(columns="w").round(3)
    frame["staff"] = frame.firm.map(lambda firm: int(firm[1:]) ** 2 + 3)
    frame["day"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.age * 9, "D")).dt.strftime("%d %b %Y")
    frame.assign(x=frame.x.map("${:.2f}".format), won=frame.won.map({0: "no", 1: "yes"})).to_csv(
        file := tmp_path / "t.csv", index=False
    )
    new = tmp_path / f"new.{suffix}"
    assert cli("normalize", file, "-o", new, "--assume", "firm -> staff").status == 0
    fits = [("y ~ log(x) * town + I(staff / 2) + won + days(day) | year", ()), ("y", ["x", "staff", "won", "kind"])]
    with unjoin.connect(file) as before, unjoin.connect(new) as after:
        for fit in fits:
            assert after.regress.fit("t", *fit).coefficients == approx(before.regress.fit("t", *fit).coefficients)
        assert after.regress.fit(fits[0][0]).cost == approx(before.regress.fit(fits[0][0]).cost)
