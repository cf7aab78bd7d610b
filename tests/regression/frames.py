"""Seeded frames, stored on a site and fitted by statsmodels."""

import numpy as np
import pandas as pd
from pytest import approx

_TYPES = {"f": "DOUBLE", "i": "INTEGER", "O": "TEXT"}


def panel(seed, rows=150):
    random = np.random.default_rng(seed)
    firm, year = random.integers(0, 12, rows), random.integers(2001, 2007, rows)
    x, age = random.lognormal(size=rows) + firm / 6, random.integers(18, 70, rows)
    town, kind = random.choice(["Bath", "Leeds", "York"], rows), random.choice(["flat", "house"], rows)
    y = np.log(x) * (town == "York") + age / 30 + np.sin(firm) + random.normal(size=rows) * (1 + x / 3)
    columns = {"firm": [f"f{each}" for each in firm], "year": year, "town": town, "kind": kind, "x": x, "age": age}
    won = (random.logistic(x / 4 - 0.5) > 0).astype(int)
    return pd.DataFrame(columns | {"w": random.uniform(0.5, 3, rows), "y": y, "won": won})


def insert(site, name, frame):
    """Through one INSERT, which is far quicker than a statement a row."""

    def literal(cell):
        return "NULL" if pd.isna(cell) else f"{cell:.17e}" if isinstance(cell, float) else repr(cell)

    rows = (", ".join(map(literal, row)) for row in frame.astype(object).to_numpy().tolist())
    site.run(f"INSERT INTO {name} VALUES ({'), ('.join(rows)})")


def store(site, frame, name="t"):
    site.clear()
    site.create(name, {column: _TYPES[frame[column].dtype.kind] for column in frame})
    insert(site, name, frame)
    return frame


def least_squares(formula, frame, weights=1.0):
    from statsmodels.formula.api import wls

    return wls(formula, frame, weights=weights)


def close(expected):
    return approx(np.asarray(expected), rel=1e-7, abs=1e-10)


def figures(fit, name):
    return np.array([getattr(estimate, name) for estimate in fit.estimates], float)
