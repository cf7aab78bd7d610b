"""A model of 10 features, against fetching the rows into pandas and fitting with scikit-learn.

Both sides are whole processes, imports included, and the best of up to three runs. unjoin runs `regress fit`, which
also gives standard errors, p-values and, for a logistic model, the confusion matrix and AUC; the baseline gives only
coefficients. The baseline's solver is whichever is fastest in this run on the first million rows, at its default
tolerance, and its frame is not copied again. Memory is each process's peak resident size. The features are
independent and of one scale, which suits scikit-learn's iterative solvers best.

`effects` fits 5 features to 5M rows, absorbs 100,000 firms and 1,000 markets, and clusters the errors by firm. Its
baseline fetches the rows and calls pyfixest. `star` fits 30 features, 10 in each of three parents of 100,000, 10,000
and 1,000 rows, to 10M facts. Its baseline is unjoin's own fit on the view that joins them. Both compare the answers.
"""

import json
import math
import subprocess
import sys
from functools import cache, partial

import duckdb

from benchmarks.harness import CACHE, Result, best_of, cached, process, unjoin
from benchmarks.inputs import from_query
from unjoin import connect

ROWS = {"duckdb": 10_000_000, "sqlite": 1_000_000}
FACTS = 10_000_000
FEATURES = [f"x{i}" for i in range(10)]
TARGETS = {"linear": "amount", "logistic": "outcome"}
SPEED_UPS = {("duckdb", "linear"): 4, ("duckdb", "logistic"): 2, ("sqlite", "linear"): 3}
SOLVERS = {
    "linear": ["LinearRegression(copy_X=False)"]
    + [f"Ridge(0, solver='{solver}', copy_X=False)" for solver in ("cholesky", "lsqr", "sparse_cg")],
    "logistic": [
        f"LogisticRegression(C=float('inf'), solver='{solver}')" for solver in ("lbfgs", "newton-cholesky", "newton-cg")
    ],
}

_FETCH = {
    "duckdb": "import duckdb\nframe = duckdb.connect({path!r}, read_only=True).execute({query!r}).df()",
    "sqlite": "import pandas, sqlite3\nframe = pandas.read_sql({query!r}, sqlite3.connect({path!r}))",
}
_LOAD = "from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge\n{fetch}\ny = frame.pop({y!r})\n"
_RACE = """
import time
def seconds(solver):
    rows, start = frame.copy(), time.perf_counter()
    eval(solver).fit(rows, y)
    return time.perf_counter() - start
print(min({solvers}, key=lambda solver: min(seconds(solver), seconds(solver))))
"""


PANEL_ROWS = 5_000_000
PARENTS = {"customers": 100_000, "products": 10_000, "shops": 1_000}
_PYFIXEST = """
import json, pyfixest
fit = pyfixest.feols({formula!r}, frame, vcov={{"CRV1": "firm"}}, copy_data=False, store_data=False, lean=True)
json.dump([*fit.coef(), *fit.se()], open({answer!r}, "w"))
"""


def uniform(seed):
    return f"(hash(i * 16 + {seed}) / 2 ** 64)"


def database(engine, rows):
    features = ", ".join(f"4 * {uniform(seed)} - 2 AS {name}" for seed, name in enumerate(FEATURES))
    score = " + ".join(f"{(i - 4.5) / 6:.3f} * {name}" for i, name in enumerate(FEATURES))
    query = (
        f"SELECT {features}, 3 + {score} + {uniform(10)} AS amount, "
        f"({uniform(11)} < 1 / (1 + exp(-0.3 - ({score}))))::INTEGER AS outcome FROM range({rows}) AS t(i)"
    )
    return from_query(f"regression-{rows}", engine, "points", query)


def loading(engine, path, kind, clause=""):
    query = f"SELECT {', '.join(FEATURES)}, {TARGETS[kind]} FROM points {clause}"
    return _LOAD.format(fetch=_FETCH[engine].format(path=str(path), query=query), y=TARGETS[kind])


@cache
def fastest_solver(kind, rows):
    script = loading("duckdb", database("duckdb", rows), kind, "LIMIT 1000000") + _RACE.format(solvers=SOLVERS[kind])
    return subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.strip()


def best(action):
    runs = []
    while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 8:
        runs.append(action())
    return min(runs)


def compare(engine, kind, rows):
    path, solver = database(engine, rows), fastest_solver(kind, rows)
    options = ["--target", TARGETS[kind], *(f"--feature={name}" for name in FEATURES)]
    options += ["--logistic"] if kind == "logistic" else []
    ours = best(lambda: unjoin("regress", "fit", path, "points", *options))
    theirs = best(lambda: process(sys.executable, "-c", f"{loading(engine, path, kind)}{solver}.fit(frame, y)"))
    case, has_target = f"{kind}, {engine}, {rows:,} rows", engine == "duckdb"
    yield Result(f"{case}: time", ours[0], theirs[0], SPEED_UPS.get((engine, kind)), note=solver)
    yield Result(f"{case}: memory", ours[1], theirs[1], 10 if has_target else None, unit="MB")


def panel():
    keys = "(hash(i, 'firm') % 100000)::INTEGER AS firm, (hash(i * 16 + 12) % 1000)::INTEGER AS market"
    features = ", ".join(f"{uniform(n)} + sin(firm * {n + 1}) + cos(market + {n}) AS x{n}" for n in range(5))
    target = f"x0 - 2 * x1 + x2 / 2 + cos(firm) + sin(market) + {uniform(9)} * (2 + sin(firm)) AS y"
    return from_query(
        "regression-panel", "duckdb", "panel", f"SELECT {keys}, {features}, {target} FROM range({PANEL_ROWS}) t(i)"
    )


def star():
    def build(path):
        with duckdb.connect(path) as database:
            for name, rows in PARENTS.items():
                columns = [f"{name[0]}{n}" for n in range(10)]
                database.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {' DOUBLE, '.join(columns)} DOUBLE)")
                values = ", ".join(map(uniform, range(10)))
                database.execute(f"INSERT INTO {name} SELECT i, {values} FROM range({rows}) t(i)")
            keys = ", ".join(f"{name}_id INTEGER REFERENCES {name}" for name in PARENTS)
            database.execute(f"CREATE TABLE sales ({keys}, quantity DOUBLE)")
            picks = ", ".join(f"hash(i * 16 + {n}) % {rows} AS k{n}" for n, rows in enumerate(PARENTS.values(), 11))
            quantity = f"hash(k11::BIGINT * 16) / 2 ** 64 + {uniform(15)}"
            database.execute(f"INSERT INTO sales SELECT {picks}, {quantity} FROM range({FACTS}) t(i)")
            joins = " ".join(f"LEFT JOIN {name} ON {name}.id = {name}_id" for name in PARENTS)
            shown = ", ".join(f"{name}.* EXCLUDE (id)" for name in PARENTS)
            database.execute(f"CREATE VIEW flat AS SELECT quantity, {shown} FROM sales {joins}")

    return cached("regression-star.duckdb", build)


def figures(*arguments):
    """The coefficients of a fit, then their standard errors."""
    command = [sys.executable, "-m", "unjoin", *map(str, arguments), "--format=json"]
    estimates = json.loads(subprocess.check_output(command))["estimates"]
    return [estimate[name] for name in ("coefficient", "standard_error") for estimate in estimates]


def agreement(ours, theirs):
    gap = max(abs(a / b - 1) for a, b in zip(ours, theirs, strict=True))
    return f"coefficients and errors agree to {math.floor(-math.log10(gap or 1e-16))} digits"


def fixed_effects():
    path, formula, answer = panel(), "y ~ x0 + x1 + x2 + x3 + x4 | firm + market", CACHE / "pyfixest.json"
    command = ("regress", "fit", path, "panel", formula, "--cluster=firm")
    script = _FETCH["duckdb"].format(path=str(path), query="FROM panel")
    script += _PYFIXEST.format(formula=formula, answer=str(answer))
    ours, theirs = best(lambda: unjoin(*command)), best(lambda: process(sys.executable, "-c", script))
    case, note = f"two fixed effects, {PANEL_ROWS:,} rows", agreement(figures(*command), json.loads(answer.read_text()))
    yield Result(f"{case}: time", ours[0], theirs[0], 3, note=note)
    yield Result(f"{case}: memory", ours[1], theirs[1], 5, unit="MB")


def across_keys():
    features = [(name, f"{name[0]}{n}") for name in PARENTS for n in range(10)]
    through = ("regress", "fit", star(), "sales", "quantity ~ " + " + ".join(map(".".join, features)))
    flat = ("regress", "fit", star(), "flat", "quantity ~ " + " + ".join(column for _, column in features))
    ours, theirs = best(lambda: unjoin(*through)), best(lambda: unjoin(*flat))
    case = f"star, {FACTS:,} facts"
    yield Result(f"{case}: time", ours[0], theirs[0], 5, note=agreement(figures(*through), figures(*flat)))
    yield Result(f"{case}: memory", ours[1], theirs[1], unit="MB")
    bare = best(lambda: unjoin(*through[:-1], "quantity ~ " + " + ".join(f"{name}_id" for name in PARENTS)))
    yield Result(f"{case}: the facts alone", bare[0], theirs[0], note="a process that fits their own four columns")
    with connect(star()) as db:
        ours, theirs = (best_of(partial(db.regress.fit, *command[-2:]), patience=8) for command in (through, flat))
    yield Result(f"{case}: the call alone", ours, theirs, 5, note="in a process that has its imports")


def run(*cases):
    """A case is `effects`, `star`, an engine, a kind of model or a number of rows."""
    others = {"effects": fixed_effects, "star": across_keys}
    if not cases or set(cases) - others.keys():
        rows = next((int(case) for case in cases if case.isdecimal()), None)
        for engine in [name for name in _FETCH if name in cases] or _FETCH:
            for kind in [name for name in TARGETS if name in cases] or TARGETS:
                yield from compare(engine, kind, rows or ROWS[engine])
    for name, case in others.items():
        if not cases or name in cases:
            yield from case()
